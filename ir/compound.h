/* The IR has only numbers. A compound says which of them the user wrote as one struct, vector, complex number or short
 * array, so that the output can show them as one. No pass relies on it. */
#ifndef KRN_IR_COMPOUND_H
#define KRN_IR_COMPOUND_H

#include "ir/ir.h"

enum compound_kind { COMPOUND_NUMBER, COMPOUND_COMPLEX, COMPOUND_VECTOR, COMPOUND_STRUCT, COMPOUND_ARRAY };

struct member {
    const char *name; /* NULL in an array */
    const struct compound *compound;
    int64_t offset; /* in bytes */
};

struct compound {
    enum compound_kind kind;
    krn_type type;          /* of a number, or of the parts of a vector or a complex number */
    const char *name;       /* of a struct's class */
    int64_t count;          /* of members, or of an array's elements */
    struct member *members; /* an array has one, which stands for all */
    int64_t numbers;        /* in all. A number's place is its index among them */
    int64_t size, alignment;
    bool has_gaps;
};

/* One value of the source, whose numbers are variables. */
struct whole {
    const char *name;
    const struct compound *compound;
};

const struct compound *compound_number(struct arena *arena, krn_type type);

/* A complex type gives its two parts, and a width gives a vector. */
const struct compound *compound_of_type(struct arena *arena, krn_type type, int width);

const struct compound *compound_array(struct arena *arena, const struct compound *element, int64_t count);

/* It keeps the members. With a `size` of 0 it lays them out as C would. Otherwise they have their offsets, and the
 * result is NULL if no plain C struct can have those. */
const struct compound *compound_struct(struct arena *arena, const char *name, int count, struct member *members,
                                       int64_t size);

/* For a private array whose elements become variables, in order. NULL if those are only its bytes. */
const struct whole *whole_of_array(struct arena *arena, const struct memory *memory);

bool compound_equal(const struct compound *one, const struct compound *other);

/* The index of the member that holds the number at `*place`, which becomes its place within that member. */
int64_t compound_step(const struct compound *compound, int64_t *place);

static inline const struct compound *compound_part(const struct compound *compound, int64_t index)
{
    return compound->members[compound->kind == COMPOUND_ARRAY ? 0 : index].compound;
}

/* ---- location.c ---- */

enum { MOST_INNER_INDICES = 4 };

/* An offset into an array of compounds, taken apart: element * size + bytes + the sum of index * stride. */
struct location {
    struct expr *element;
    int64_t bytes;
    int inner_count;
    struct inner_index {
        struct expr *index;
        int64_t stride; /* in bytes */
    } inner[MOST_INNER_INDICES];
};

/* Gives the parts of a variable's value, or false if it is to be taken as it is. */
typedef bool location_opener(struct variable *variable, struct location *parts, void *state);

/* `open` may be NULL. The bytes that result are less than the compound's size, and not negative. */
bool location_of(struct arena *arena, const struct memory *memory, struct expr *offset, location_opener *open,
                 void *state, struct location *location);

/* sum + times * term, as arithmetic on offsets. */
struct expr *location_add(struct arena *arena, struct expr *sum, struct expr *term, int64_t times);

/* The offset again, in the memory's own units. */
struct expr *location_offset(struct arena *arena, const struct memory *memory, const struct location *location);

/* The place of the number of this type that lies there, where each inner index is 0. It is -1 if there is none, or if
 * an inner index belongs to no array around that number. */
int64_t location_place(const struct compound *compound, const struct location *location, krn_type type);

#endif
