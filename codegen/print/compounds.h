/* Shows structs, vectors, complex numbers and short arrays as the user wrote them. ir/compound.h says what is known of
 * them. A vendor's compiler takes them apart again, so they change no machine code. */
#ifndef KRN_CODEGEN_PRINT_COMPOUNDS_H
#define KRN_CODEGEN_PRINT_COMPOUNDS_H

#include "codegen/print/printer.h"
#include "ir/compound.h"

/* A variable of the output that holds several of the IR's. */
struct group {
    const struct whole *whole;
    const struct compound *compound; /* the whole's, with the types that its variables have come to have */
    struct variable **variables;     /* by place; NULL for a number that is never used */
    int count;                       /* of those that are */
    const struct block *block;       /* where it is first assigned */
    const char *name;                /* once it is declared */
    struct group *earlier;           /* of the same whole */
};

struct c_type {
    const struct compound *compound;
    const char *name;
    const char **member_names;
};

struct compounds {
    bool *has_elements;    /* by memory: whether its pointer has its compound's type */
    struct group **groups; /* by variable, or NULL */
    LIST(struct c_type) types;
};

/* ---- compound_types.c ---- */

/* False where the device lacks a type of its numbers, which the kernel may never use. */
bool compound_is_printable(const struct printer *printer, const struct compound *compound);

/* Defines the type, if it is new. All that are `is_stored` in arrays must come first, since only they need an exact
 * layout. */
void compound_define(struct printer *printer, const struct compound *compound, bool is_stored);

/* Of one that is defined, and is no array. */
const char *compound_spelling(struct printer *printer, const struct compound *compound);

/* Such as "float3 corners[4]". */
void compound_declare(struct printer *printer, struct text *out, const struct compound *compound, const char *name);

/* Such as ".speed.x", for the number at this place. It ends early at `until`, if that holds the number. The inner
 * indices of `location`, which may be NULL, join those of the arrays on the way. */
void compound_print_path(struct printer *printer, const struct compound *compound, int64_t place,
                         const struct compound *until, const struct location *location);

/* ---- groups.c ---- */

void groups_prepare(struct printer *printer);

/* Prints its declaration, with no value, and names its variables. */
void group_declare(struct printer *printer, struct group *group);

static inline struct group *group_of(const struct printer *printer, const struct variable *variable)
{
    return printer->compounds->groups[variable->id];
}

/* ---- elements.c ---- */

static inline bool memory_has_elements(const struct printer *printer, const struct memory *memory)
{
    return printer->compounds->has_elements[memory->id];
}

/* Where an access to such a memory lies. Returns the number's place. */
int64_t element_locate(struct printer *printer, const struct memory *memory, struct expr *offset, krn_type type,
                       struct location *location);

/* ---- joins.c ---- */

/* Prints the assignments to several numbers of one compound as one, from this statement on. `declared` is NULL, or a
 * group that is to be declared here. Returns how many statements that stands for, or 0 with nothing printed. */
int print_joined(struct printer *printer, const struct stmt *stmt, struct group *declared);

#endif
