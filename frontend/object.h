/* Python's values, as far as they can be worked out from a file's text. Objects are immutable. */
#ifndef KRN_FRONTEND_OBJECT_H
#define KRN_FRONTEND_OBJECT_H

#include "frontend/outline.h"
#include "frontend/syntax.h"
#include "support/type.h"

/* Whose typing rules a kernel follows. */
enum dialect { DIALECT_NONE, DIALECT_KRN, DIALECT_NUMBA, DIALECT_CLYTHER };

/* Where a name is read. */
struct site {
    struct frame *frame;
    int token; /* bindings before it have run */
    const struct guard *guard;
    bool late; /* in the body of a function defined here, which runs after later bindings too */
};

struct number {
    krn_type type;
    bool untyped; /* one of Python's own: its type is bool, int64, float64 or complex128, and an int may be wider */
    wide_int integer;
    double real, imaginary;
};

/* What a type's name, an annotation or a part of a signature says. */
struct declared_type {
    krn_type element;
    int width;               /* of a vector such as float32x2; else 0 */
    int rank;                /* 0 for a scalar */
    char order;              /* of an array: 'C', 'F', or 'A' for any */
    unsigned char alignment; /* of a record, where it is a field of an aligned one */
    const struct record *record;
    const int64_t *shape;             /* of an array such as float32[:, 3], where -1 is any extent; else NULL */
    const struct class_object *class; /* that gives records their methods, and their fields' kinds */
};

struct constant_array {
    krn_type type;
    const struct record *record;
    int rank;
    int64_t shape[KRN_MAX_RANK], size;
    const void *data; /* in C order */
    void *room;       /* the same bytes, in an array that has just been allocated and is being filled */
};

/* What decorators have said of a function. */
struct marks {
    enum dialect dialect;
    bool is_kernel, is_vectorized, is_task, is_static, is_of_class, is_property, fast_math, lineinfo;
    int max_registers;
    const struct object *signatures;   /* a tuple */
    const struct object *size, *block; /* a function, a number or a tuple */
};

struct function_object {
    const char *name;
    struct position position;
    struct site closure;
    const struct scope *scope; /* NULL for a lambda */
    struct function_syntax {
        const struct node *header, *whole;
        bool has_been_searched; /* for imports */
        struct frame *imports;  /* holds the names that it imports, if any */
    } * syntax;                 /* filled on demand, and shared by decorated copies */
    struct marks marks;
};

struct classes {
    LIST(const struct class_object *) list;
};

static inline bool classes_have(const struct classes *classes, const struct class_object *class)
{
    for (int i = 0; i < classes->list.count; i++)
        if (classes->list.items[i] == class)
            return true;
    return false;
}

struct class_object {
    const char *name;
    struct frame *frame; /* of its body; NULL for a named tuple made by a call */
    bool is_enumeration;
    bool has_constructor;
    LIST(const struct class_object *) ancestors; /* in the order in which a name is looked for */
    LIST(const char *) fields;
    LIST(const struct object *) field_types; /* NULL where there is none */
    int declared_count;                      /* these fields come first, and only a method assigns the others */
    struct declared_type layout;             /* as a C struct. It has no element if a field has no fixed type */

    /* Of a class that inference has made to stand in for a record's: see ir/infer/objects/record_classes.c. */
    struct classes choices;
    bool is_mixed; /* which choice it is depends on the path that the kernel takes */
};

static inline struct declared_type class_as_type(const struct class_object *class)
{
    return (struct declared_type){
        .element = KRN_RECORD, .record = class->layout.record, .class = class, .alignment = class->layout.alignment};
}

/* The class that the type names, or else that which its record came with. NULL if there is neither. */
static inline const struct class_object *type_class(struct declared_type type)
{
    return type.class || !type.record ? type.class : type.record->class;
}

struct arguments {
    int count;
    const struct object **values;
    const char **names; /* NULL for those passed by position, which come first */
};

/* A function with some of its arguments, or a call that only a kernel can make. */
struct partial_call {
    const struct object *callee;
    struct arguments arguments;
    struct position position;
};

struct unbound {
    const char *name;   /* NULL until the value reaches a name */
    const char *reason; /* NULL if the name is defined nowhere */
    struct position position;
    const struct constant_array *form; /* of a host array, without data */
    bool is_too_large;                 /* an integer that has outgrown krn's arithmetic */
    bool is_unusable;                  /* the Python package knows the value, and `reason` says what it is */
};

enum object_kind {
    OBJECT_UNBOUND,
    OBJECT_HOST_ARRAY, /* unbound, but with a known type and shape */
    OBJECT_NONE,
    OBJECT_ELLIPSIS,
    OBJECT_NUMBER,
    OBJECT_STRING,
    OBJECT_TUPLE,
    OBJECT_DICTIONARY, /* its items are key, value, key, value */
    OBJECT_SLICE,      /* its items are start, stop and step */
    OBJECT_ARRAY,
    OBJECT_TYPE,
    OBJECT_SIGNATURE, /* its items are the result's type, or NULL, and the parameters' */
    OBJECT_PATH,      /* something of a library, by its dotted name, such as numba.cuda.grid */
    OBJECT_MODULE,
    OBJECT_FUNCTION,
    OBJECT_DECORATOR,
    OBJECT_CLASS,
    OBJECT_PARTIAL, /* from functools.partial */
    OBJECT_DEFERRED /* a vector, a time, or what a constructor makes. Inference makes the call where a kernel reads it
                     */
};

struct object {
    enum object_kind kind;
    union {
        struct unbound unbound;
        struct number number;
        const char *text; /* of a string or a path */
        struct {
            int count;
            const struct object **items;
            bool is_list;
            const struct class_object *class; /* of a struct or a named tuple */
        } tuple;
        struct constant_array array;
        struct declared_type type;
        struct frame *module;
        struct function_object function;
        struct marks decorator;
        struct class_object class;
        struct partial_call partial;
    };
};

#define ONE_ARGUMENT(value) (&(struct arguments){1, (const struct object *[]){value}, (const char *[]){NULL}})

/* The argument at this position or with this name, or NULL. */
const struct object *arguments_get(const struct arguments *arguments, int position, const char *name);

struct object *object_new(struct arena *arena, enum object_kind kind);
struct object *object_unbound(struct arena *arena, struct position position, const char *format, ...) PRINTF_LIKE(3, 4);
const struct object *object_number(struct arena *arena, struct number number);
const struct object *object_integer(struct arena *arena, wide_int value);
const struct object *object_boolean(struct arena *arena, bool value);
const struct object *object_text(struct arena *arena, enum object_kind kind, const char *text);
const struct object *object_type(struct arena *arena, struct declared_type type);

const struct object *object_deferred(struct arena *arena, const struct object *callee,
                                     const struct arguments *arguments, struct position position);

/* The caller fills the items. */
struct object *object_tuple(struct arena *arena, int count);

static inline bool object_is_integer(const struct object *object)
{
    return object && object->kind == OBJECT_NUMBER && type_is_whole(object->number.type);
}

static inline bool object_is_unbound(const struct object *object)
{
    return object->kind == OBJECT_UNBOUND || object->kind == OBJECT_HOST_ARRAY;
}

/* The type and shape of a constant array or a host array, else NULL. */
static inline const struct constant_array *object_form(const struct object *object)
{
    return object->kind == OBJECT_ARRAY        ? &object->array
           : object->kind == OBJECT_HOST_ARRAY ? object->unbound.form
                                               : NULL;
}

bool object_is_path(const struct object *object, const char *path);

/* 1, 0, or -1 where it cannot be told. */
int object_truth(const struct object *object);
int object_equal(const struct object *left, const struct object *right);

/* The same, and adds the work that it took to `*steps`. */
int object_equal_counted(const struct object *left, const struct object *right, int64_t *steps);

/* ---- number.c ---- */

/* False for an integer too large to hold. */
bool number_parse(const char *text, struct number *number);
struct number number_real(double value);
struct number number_convert(struct number number, krn_type type);
struct number number_read(krn_type type, const void *data);
void number_write(struct number number, krn_type type, void *data);

/* Python's arithmetic, and NumPy's where an operand is typed. False where Python would raise, or the result is too
 * large to hold. */
bool number_unary(enum python_operator op, struct number operand, struct number *result);
bool number_binary(enum python_operator op, struct number left, struct number right, struct number *result);

/* ---- type_name.c ---- */

/* Fills in the type that a library's dotted name stands for, if it is one. */
bool type_from_path(const char *path, struct declared_type *type);

/* Accepts a type, a class with fields, Python's int, float, bool and complex, and a string such as "f4". */
bool type_from_object(const struct object *object, struct declared_type *type);

const char *type_describe(struct arena *arena, struct declared_type type);

/* ---- records.c. A type with no element stands for a layout that cannot be worked out. ---- */

/* What np.dtype makes of a list of fields, a dictionary of them, or the name of a time. */
struct declared_type record_of_description(struct arena *arena, const struct object *description, bool is_aligned);

/* A datetime64 or a timedelta64 is a record of one int64, whose field has NumPy's name for the type. */
struct declared_type record_of_time(struct arena *arena, const char *name);

/* That name, or NULL for any other record, and for NULL. */
const char *record_time_name(const struct record *record);

#endif
