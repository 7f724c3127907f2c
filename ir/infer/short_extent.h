#ifndef KRN_IR_INFER_SHORT_EXTENT_H
#define KRN_IR_INFER_SHORT_EXTENT_H

#include "ir/infer/inference.h"

/* The extent of a view's first axis, or -1 if it is over `most` or not known when compiling. An argument's extent is
 * compiled in, so a launch with another needs another variant. */
int short_extent(struct inference *inference, const struct value *array, int most);

#endif
