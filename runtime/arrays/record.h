/* The layout of a struct, as the user describes it. */
#ifndef KRN_RUNTIME_ARRAYS_RECORD_H
#define KRN_RUNTIME_ARRAYS_RECORD_H

#include "support/arena.h"
#include "support/type.h"

struct krn_record {
    struct arena arena;
    struct record layout;
    int field_capacity;
    int inner_depth;  /* 0 while no field is a record */
    int inner_fields; /* of the records within it, at any depth */
};

#endif
