/* Arrays as values. There are two forms:
 *
 * - A *lazy* array is an elementwise expression that has not been computed: a function, and operands that are all
 *   broadcast to one shape. A store or a loop computes its elements where it needs them.
 * - A *new* array is a view of a private memory that its expression made. It is an array like any other, so names share
 *   it as they do in NumPy. Where its subscripts are all constants, it becomes variables before any other pass runs. */
#ifndef KRN_IR_INFER_ARRAYS_ARRAYS_H
#define KRN_IR_INFER_ARRAYS_ARRAYS_H

#include "ir/infer/inference.h"

/* In elements. */
enum {
    UNROLLED_SIZE = 16, /* work on an array of this size has no loop, and such an extent is always compiled in */
    EAGER_SIZE = 64,    /* a lazy array of this size is computed as soon as it has a name */
    LONGEST_FIXED = 256 /* an argument's extent that is compiled in because a new array needs it */
};

/* Each extent is a whole number, whose bound says how much room its axis needs. */
struct shape {
    int rank;
    struct value *extents[KRN_MAX_RANK];
};

struct lazy {
    struct value *function; /* NULL for the operator */
    enum python_operator op;
    const char *name;
    struct position position;
    enum dialect dialect;
    bool numba_floats;
    struct declared_type element;
    struct memory *watch; /* stands for it in copies.c, once it may outlast a store */
    const char *lesson;   /* that has it computed at that point instead */
};

static inline bool value_is_lazy(const struct value *value)
{
    return value->kind == VALUE_LAZY;
}

/* A lazy array, or a view with an axis. */
static inline bool value_has_axes(const struct value *value)
{
    return value->kind == VALUE_LAZY || (value->kind == VALUE_ARRAY && value->view.type.rank);
}

/* That, or a vector or a tuple, which serve as arrays. */
static inline bool value_has_items(const struct value *value)
{
    return value_has_axes(value) || value->kind == VALUE_VECTOR || value->kind == VALUE_TUPLE;
}

/* ---- extents.c ---- */

/* Of a value that has axes. */
struct shape array_shape(const struct value *array);
struct declared_type array_type(const struct value *array);

/* The most elements that it can have, or -1. */
int64_t shape_capacity(const struct shape *shape);

/* Its elements, if every extent is a constant; else -1. */
int64_t shape_constant_size(const struct shape *shape);

const char *shape_describe(struct inference *inference, const struct shape *shape);

/* An extent that the user gave, with `bound`, or if that is -1 with any that its expression shows. */
struct value *extent_with_limit(struct inference *inference, struct value *extent, int64_t bound,
                                struct position position);

/* Has the next start compile in those extents of arguments, of up to `longest`, on which the number depends. False if
 * there are none. A wish is dropped where the launch is not known, and a need is not. */
enum urgency { EXTENT_WISHED, EXTENT_NEEDED };
bool extent_fix(struct inference *inference, const struct value *number, int64_t longest, enum urgency urgency);

/* The same for each extent. One with a bound is not needed. */
bool shape_fix(struct inference *inference, const struct shape *shape, int64_t longest, enum urgency urgency);

/* The first extent, if it is a constant of up to `most`. Else -1, and it may have learnt to make it one. */
int array_short_length(struct inference *inference, const struct value *array, int most);

/* The value of an argument's extent, which is a constant if that has been learnt. */
struct value *extent_of_argument(struct inference *inference, int argument, int axis, struct variable *parameter);

/* The parameter that such a constant stands for, or else NULL. */
struct expr *extent_as_given(struct inference *inference, const struct expr *extent);

/* Whether it is short, and NumPy would have to copy it to give it another shape. */
bool view_has_gaps(struct inference *inference, const struct value *view);

/* Whether two extents differ, and whether one is 1. Where they are the arguments' own, the variant answers. */
struct expr *extents_differ(struct inference *inference, struct expr *one, struct expr *other);
struct expr *extent_is_one(struct inference *inference, struct expr *extent);

/* ---- new.c ---- */

/* With no values yet. Every extent must have a bound. With no name, it takes that of the first variable to hold it. */
struct value *array_new(struct inference *inference, const char *name, struct declared_type element,
                        const struct shape *shape);

/* Starts a private memory anew on each trip of the loops around `from`, and gives each recursive call its own. */
void array_begin_life(struct inference *inference, struct value *array, const struct activation *from);

/* Whether every extent has a bound. If not, it has learnt one, or reported an error. */
bool shape_require(struct inference *inference, const struct shape *shape, struct position position);

/* A new array with the elements of an array, a vector or nested tuples. `element` is NULL to keep their type. */
struct value *array_copy(struct inference *inference, struct value *source, const struct declared_type *element,
                         struct position position);

/* A vector or nested tuples as an array. Any other value stays. */
struct value *array_from(struct inference *inference, struct value *value, struct position position);

/* The type of an array that holds such elements. It has no element if none can. */
struct declared_type element_type_of(struct inference *inference, const struct value *element);

/* ---- lazy.c ---- */

/* An operator or a function on operands of which at least one has axes. */
struct value *lazy_new(struct inference *inference, struct lazy operation, int count, struct value *const *operands);

/* That of a vector, or of an array of floats, to which a vector beside it widens. Else bool, which widens nothing. */
krn_type firm_type(const struct value *value);

/* The same on vectors, which gives a vector at once. */
struct value *vector_map(struct inference *inference, struct lazy operation, int count, struct value *const *operands);

typedef struct value *view_changer(struct inference *inference, struct value *view, void *state);

/* Applies the change to a view, or to each view that a lazy array reads. One with no axes left is computed. */
struct value *array_map_views(struct inference *inference, struct value *array, view_changer *change, void *state);

/* The same elements, repeated to fill the shape, which they must suit. */
struct value *array_broadcast(struct inference *inference, struct value *array, const struct shape *shape);

/* The same elements, with other expressions for the same extents. */
struct value *array_with_shape(struct inference *inference, struct value *array, const struct shape *shape);

/* Steps along the first `count` axes. The result is a place, where it is an element of a view. */
struct value *array_at(struct inference *inference, struct value *array, int count, struct expr *const *indices);

/* Makes a lazy array fit to outlast stores. Any other value stays. */
struct value *lazy_settle(struct inference *inference, struct value *value, struct position position);

/* Makes it a view, which may be stored to. */
struct value *lazy_force(struct inference *inference, struct value *value);

/* Notes that its elements are read here. */
void lazy_note_read(struct inference *inference, const struct value *value);

/* ---- assign.c, overlap.c ---- */

/* place[...] = value, for a place that has axes. */
void array_assign(struct inference *inference, struct value *place, struct value *value, const struct node *target);

/* Stores element by element, in C order, whatever overlaps. The value has the place's shape, or is one element. */
void array_store_each(struct inference *inference, struct value *place, struct value *value, const struct node *target);

/* Whether a store to an element of the place could change another element of the value. */
bool arrays_may_overlap(struct inference *inference, const struct value *place, const struct value *value);

/* The same, where any two arguments might be one array. */
bool views_may_share(const struct value *place, const struct value *value);

/* Stores a value of the place's shape that may overlap it, as if all its elements had been read first. */
void array_store_overlapping(struct inference *inference, struct value *place, struct value *value,
                             const struct node *target);

/* ---- homes.c ---- */

/* Whether the two have the same elements, laid out in the same units. */
bool views_are_alike(const struct view *one, const struct view *other);

/* A view can be of real numbers of several types, but not of these, since a complex number's parts lie by its type. */
bool view_is_mixed_complex(const struct value *value);

bool value_is_new_array(const struct value *value);

/* A view of either array, or NULL if there can be none. Its leaves are the caller's to unify. */
struct value *array_unify(struct inference *inference, struct value *left, struct value *right);

/* Gives the array of a template its home, if it is to have one. */
struct value *array_find_home(struct inference *inference, struct value *template, struct meeting *meeting,
                              const char *name);

/* Copies `from` to the template's home, and gives the view whose leaves are then to be transferred. */
struct value *array_go_home(struct inference *inference, const struct value *template, struct value *from);

/* Copies aside the arrays in `from` that another variable's transfer to this meeting would overwrite. */
struct value *arrays_step_aside(struct inference *inference, const struct meeting *meeting,
                                const struct value *template, struct value *from);

/* ---- pools.c ---- */

/* Has every loop of the next start use pools, and no meeting copy to a home. False if an earlier start has learnt that.
 */
bool pools_learn(struct inference *inference);
bool pools_are_learnt(const struct inference *inference);

/* The template of an array, as it is once those that were made since the meeting began have moved. */
struct value *pools_widen(struct inference *inference, struct meeting *meeting, struct value *template);

/* Makes that move for all the arrays in a value, which must hold every view of them that lives on. */
struct value *pools_move(struct inference *inference, struct meeting *meeting, struct value *value);

/* What lies in the memory before the offset `frame` belongs to a recursive function's callers, and does not move. */
void pools_spare_callers(struct inference *inference, struct meeting *meeting, const struct memory *memory,
                         struct expr *frame);

/* ---- copies.c ---- */

/* Notes that a memory holds a new array from here on. */
void copies_note_birth(struct inference *inference, struct memory *memory);

/* Notes that the memory stands for those that `source` reads, and returns the block for the code that copies them. If
 * a store could tell them apart, `lesson` is learnt. */
struct block *copies_note(struct inference *inference, struct memory *memory, const struct value *source,
                          const char *lesson);

void copies_note_read(struct inference *inference, struct memory *memory);

/* Follows the inference of the whole kernel. It may learn, or report an error. */
void copies_check(struct inference *inference);

/* ---- builtin_arrays.c, builtin_matrices.c, elementwise.c ---- */

/* NULL unless the call is of an elementwise function, on arrays or on vectors. */
struct value *elementwise_call(struct inference *inference, const char *path, struct call *call);
bool builtin_is_elementwise(const char *path);

/* NULL unless an operand has axes, and the operator is an elementwise one or @. */
struct value *array_operator(struct inference *inference, enum python_operator op, int count,
                             struct value *const *operands, struct position position);

/* Calls a function of the prelude with vectors and tuples as arrays. Where one was a vector, so is a short result. */
struct value *call_on_arrays(struct inference *inference, const char *name, int count, struct value *const *values,
                             struct position position);

/* Does that for a row of a table. Its detail has a bit for each argument that must be an array. */
struct value *builtin_on_sequences(struct inference *inference, const struct call *call);

struct value *array_product(struct inference *inference, struct value *left, struct value *right,
                            struct position position);
struct value *array_transpose(struct inference *inference, struct value *array);

/* Converts each element of an array, or each component of a vector. */
struct value *array_convert_each(struct inference *inference, struct value *sequence, struct declared_type type,
                                 const struct call *call);

/* array[index], where the index is a mask or an array of integers. */
struct value *array_pick(struct inference *inference, struct value *array, struct value *index,
                         const struct node *node);

/* The element type that an argument names. False after an error. */
bool builtin_element_type(struct inference *inference, const struct call *call, int index, struct declared_type *type);

/* ---- retype.c ---- */

/* array.view(type) */
struct value *view_retype(struct inference *inference, struct value *array, struct declared_type type,
                          struct position position);

/* The same elements of an argument, each as the integer that its first bytes make. */
struct value *view_of_first_bytes(struct inference *inference, struct value *array, krn_type element);

/* ---- loose_signature.c ---- */

/* A kernel's arguments, with each array of integers as its signature declares it. Check them once the body is known. */
struct value **loose_signature_apply(struct inference *inference, const struct object *signatures, struct value **given,
                                     int count);
void loose_signature_check(struct inference *inference, const struct node *parameters, struct value *const *given,
                           struct value *const *values);

/* The type in whose elements a memory counts its offsets: its own, unless it is viewed as a narrower one. */
krn_type memory_unit(struct inference *inference, const char *key, krn_type own);

#endif
