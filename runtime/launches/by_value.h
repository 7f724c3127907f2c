/* The real numbers of a struct or a vector that is passed by value. Each becomes one fact. */
#ifndef KRN_RUNTIME_LAUNCHES_BY_VALUE_H
#define KRN_RUNTIME_LAUNCHES_BY_VALUE_H

#include "codegen/artifact.h"

struct number_place {
    uint32_t offset;
    krn_type type;
};

/* In the order of the facts. */
struct number_places {
    int count;
    struct number_place items[STRUCT_MOST_NUMBERS];
};

static inline bool argument_is_by_value(const struct argument *argument)
{
    return argument->kind == ARGUMENT_STRUCT || argument->kind == ARGUMENT_VECTOR;
}

/* These take only such an argument, which argument_describe has passed. */

void by_value_places(const struct argument *argument, struct number_places *places);

size_t by_value_size(const struct argument *argument);

/* The number at a place of the argument's data, as a scalar argument. */
krn_arg by_value_number(const krn_arg *arg, struct number_place place);

void by_value_fill_facts(const krn_arg *arg, const struct argument *argument, int64_t *facts);

/* Whether the two have their numbers under the same names and subscripts, whatever the types and the offsets. */
bool by_value_same_form(const struct argument *one, const struct argument *other);

/* Gives the argument its own copy of the data. It then borrows only the fields of the description's record. */
void by_value_keep(struct arena *arena, krn_arg *arg, const struct argument *argument);

#endif
