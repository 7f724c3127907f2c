/* What the rest of the runtime does in place of its work, while this thread records a graph. */
#ifndef KRN_RUNTIME_GRAPHS_RECORD_H
#define KRN_RUNTIME_GRAPHS_RECORD_H

#include "runtime/arrays/array.h"
#include "runtime/launches/launch.h"

krn_status graph_add_launch(krn_graph *graph, const struct launch_order *order, krn_error **error);

/* Of arrays as array_copying takes them. */
krn_status graph_add_copy(krn_graph *graph, const krn_array *to, const krn_array *from, krn_error **error);

/* The memory of an array that was made in this recording and has been freed, with one more owner, or NULL. A long
 * graph then needs no more memory than its work would have on its own. */
struct memory *graph_reuse_memory(krn_graph *graph, krn_type type, const struct record *record, int64_t bytes);

/* For each array of the device's memory that is made. */
krn_status graph_add_array(krn_graph *graph, const krn_array *array, bool zeroed, krn_error **error);

#endif
