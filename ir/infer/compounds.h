/* Notes which variables and elements the user wrote as one value, for the printer. */
#ifndef KRN_IR_INFER_COMPOUNDS_H
#define KRN_IR_INFER_COMPOUNDS_H

#include "ir/infer/inference.h"

/* Marks the homes in a value that has just been given them under this name. `slot` is -1 for temporaries. */
void compound_note_homes(struct inference *inference, const struct value *value, int slot, const char *name);

/* The same for the temporaries that hold its numbers, which are the variables from the id `first` on. */
void compound_note_temporaries(struct inference *inference, const struct value *value, int first, const char *name);

/* NULL for a plain number, and for a record that is no plain C struct. */
const struct compound *compound_of_element(struct inference *inference, struct declared_type type);

#endif
