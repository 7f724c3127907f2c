/* Inference runs a function's syntax abstractly. A Python value is a tree whose shape is known when compiling and
 * whose leaves are IR expressions, so tuples, complex numbers and views cost nothing when the kernel runs. */
#ifndef KRN_IR_INFER_INFERENCE_H
#define KRN_IR_INFER_INFERENCE_H

#include "ir/infer.h"

enum value_kind {
    VALUE_ERROR,    /* has been reported, and spreads silently */
    VALUE_CONFLICT, /* paths met with these two items, which is an error only if it is read */
    VALUE_SCALAR,
    VALUE_COMPLEX,   /* real, imaginary */
    VALUE_VECTOR,    /* components */
    VALUE_TUPLE,     /* items; a struct has a class. See objects/objects.h for those that can change */
    VALUE_ARRAY,     /* see VIEW_* */
    VALUE_LAZY,      /* the operands of an array expression; see arrays/arrays.h */
    VALUE_TIME,      /* the count; text is NumPy's name for its type */
    VALUE_OPTIONAL,  /* whether it is not None, the value */
    VALUE_STATIC,    /* an object with no run-time part: None, a string, a type, a function, a module */
    VALUE_CLOSURE,   /* an inner def or a lambda; its defaults */
    VALUE_METHOD,    /* the owner, then the function if it is the user's; else text names it */
    VALUE_PARTIAL,   /* a function, then some of its arguments */
    VALUE_SUPER,     /* the object; its class has the ancestors that are still to be searched */
    VALUE_SLICE,     /* start, stop, step */
    VALUE_RANGE,     /* start, stop, step */
    VALUE_ZIP,       /* sequences */
    VALUE_ENUMERATE, /* sequence, start */
    VALUE_INDICES,   /* the extents of np.ndindex */
    VALUE_FORMAT     /* the pieces of an f-string */
};

/* An array's items: the id of its memory, its offset, its shape, then its strides. */
enum { VIEW_WHICH, VIEW_OFFSET, VIEW_SHAPE };

/* An index, and the extent that it subscripted on the way to a view. */
struct subscript {
    struct expr *index, *extent;
    const struct subscript *earlier;
};

struct view {
    struct declared_type type; /* a rank of 0 is one element, not yet loaded */
    int memory_count;          /* more than one where paths met with different arrays */
    unsigned char odd_bits; /* of a field: the low bits of its offset and of its records' sizes, and the highest bit */
    bool unaligned;         /* a field of a packed record */
    struct memory **memories;
    const krn_type *elements; /* of each memory, where they differ. Else NULL */
    const struct home *home;  /* in a template: where each path must put its array */
    const struct subscript *subscripts;
};

struct value {
    enum value_kind kind;
    krn_type type; /* of a number, or of a vector's components or a range's items */
    bool weak;     /* a float that takes the type of any other float that it meets */
    bool is_list;
    bool is_from_record; /* a struct that is an argument or a record's copy */
    bool is_unnamed;     /* such a struct, whose class was found by its fields alone, so an annotation overrules it */
    int count;
    struct value **items;
    const struct origins *origins; /* of an object, whose identity follows its items */
    int64_t bound;                 /* on an extent that is no constant, or 0 if none is known */
    struct expr *expr;             /* of a scalar. NULL in a template, where the leaf has yet to be given a variable */
    struct variable *home;         /* holds this constant too */
    union {
        const struct object *object;
        const struct class_object *class;
        const char *text;
        const char **names; /* of a partial function's items; NULL for those by position */
        const struct lazy *lazy;
        struct view view;
        struct {
            const struct node *node;
            struct activation *activation;
        } closure;
    };
};

/* Control that arrives at a meeting point. Conversions for it go at the end of `block`. */
struct edge {
    const struct locals *variables;
    struct value *result;
    struct block *block;
    struct position position;
};

struct edges {
    LIST(struct edge) list;
};

/* A place where paths meet. */
struct meeting {
    struct position position;
    bool is_loop;
    bool is_pooled;               /* its arrays go to pools, not to homes */
    int since;                    /* what has a later birth was made in the loop */
    const struct meeting *source; /* if not NULL, only the arrays in that one's pools move */
    struct map homes;
};

struct loop_context {
    struct edges breaks, continues;
    int break_label, continue_label; /* the latter is 0 unless the loop is unrolled */
    struct loop_context *outer;      /* in the same function */
};

/* One call of a function, under inference. */
struct activation {
    const char *name;
    const struct node *node;
    struct site site;
    struct activation *caller, *enclosing;
    struct position call_position;
    const struct call *call;
    struct value **defaults; /* of a closure */
    bool is_prelude, is_comprehension, is_recursive;
    bool unrolls_all;            /* its loops, however long */
    bool has_failed;             /* a prelude's function has refused its arguments, and goes no further */
    const struct node *returned; /* what the `return` at hand gives */
    int birth;

    struct map slots; /* a local's name to its place in `names` */
    int local_count;
    const char **names;
    const struct locals *variables;     /* NULL where control cannot be */
    struct value *passed;               /* the objects among its arguments, as they came, or NULL */
    int passed_slot;                    /* holds them as they are now. A slot for each depth of loops follows it */
    LIST(const struct value *) changed; /* the objects that it has changed */
    struct map homes, local_arrays;
    struct const_map loop_heads;
    struct loop_context *loop;
    struct edges returns;
    int return_label;
};

/* A call of block.sum or its kin, whose code waits for collectives_place. */
struct collective {
    const char *name;
    struct stmt *marker;
    struct stmt *stand_in; /* of a scan: it shows the analyses that the results differ between threads */
    struct variable *is_present;
    struct block for_some; /* reads is_present */
    struct block for_all;  /* shorter code for when no thread is absent, if there is any */
};

/* A shared array of the collectives, whose length follows the block's. */
struct block_array {
    struct memory *memory;
    int threads_for_each;
};

/* What outlasts one start of inference. */
struct lessons {
    struct map learnt; /* as a set */
    struct map preludes;
    int guess; /* at a short extent of an argument of which only the type is known */
};

struct fixed_extent {
    const struct expr *constant;
    struct variable *parameter;
};

/* For the identities of objects that one expression may make many times. Each IR function has its own. */
struct serials {
    struct block *start;
    struct variable *last;
    int repeats; /* the loops and recursive calls around the code at hand */
};

struct inference {
    struct arena *arena;
    struct kernel *kernel;
    struct frontend *frontend;
    enum dialect dialect;
    bool numba_floats; /* literals are float64, and an integer widens a float32 */
    bool inlines_all;

    struct activation *activation;
    struct block *block;
    struct position position; /* of the user's statement at hand */
    const char *target_name;  /* of the assignment at hand, to name a new array by */
    int errors, depth;
    int slope_depth; /* of the calls of prelude_with_slope */
    int clock;       /* numbers the births of arrays, objects, loops and calls */
    int copies;      /* of the code at hand, that unrolling in the preludes makes */

    struct lessons *lessons;
    struct map new_lessons;
    bool restart;      /* it has learnt something, or an argument turned out to hold vectors */
    bool is_abandoned; /* and going on would take long */
    bool has_assumed_disjoint;
    const char *guessed; /* the axis that took the guess, or NULL */
    LIST(struct fixed_extent) fixed_extents;

    LIST(struct array_event *) array_events;
    bool has_copies;
    bool is_storing; /* an array, whose lazy value has been noted as read */
    struct serials *serials;
    int object_changes;
    struct classes stand_ins;              /* for the classes of records */
    const struct classes *visible_classes; /* NULL until they are needed */
    struct recursion *recursion;           /* the innermost function with a stack */

    struct map functions, shared_arrays, tables;
    LIST(const struct subscript *) stores; /* for the size rule */

    struct fold *fold; /* the collective at hand */
    LIST(struct collective) collectives;
    LIST(struct block_array) block_arrays;
};

struct call {
    struct position position;
    const struct node *node; /* NULL for a call that krn makes itself */
    const char *name;
    int count;
    struct value **values;
    const char **names; /* NULL, or NULL for each that is passed by position */
    const struct builtin *builtin;
    const char *path, *builtin_name; /* the name is the last part of the path */
    struct value **changed;          /* if not NULL, it gets a tuple of the objects that the function has changed */
};

/* A function that krn knows. Its handler gets the arguments in the order of `parameters`, NULL where one is left out.
 */
struct builtin {
    const char *libraries; /* each ends in a dot */
    const char *names;
    const char *parameters; /* names; one that ends in ? is optional, and * takes any number */
    struct value *(*handler)(struct inference *inference, const struct call *call);
    int detail;
    const char *text;
};

/* An editor's view of inference. */
struct watcher {
    void (*starts)(struct watcher *watcher); /* perhaps again, which voids what it has seen of this kernel */

    /* After an expression or a target has got its value, and with no value before a statement. */
    void (*sees)(struct watcher *watcher, struct inference *inference, const struct node *node,
                 const struct value *value);
    bool allows_result; /* a helper is being inferred as if it were a kernel */
};

static inline void infer_show(struct inference *inference, const struct node *node, const struct value *value)
{
    struct watcher *watcher = inference->frontend->watcher;
    if (watcher)
        watcher->sees(watcher, inference, node, value);
}

/* ---- value.c ---- */

extern struct value *const value_error;

/* Reports an error with the chain of calls, and returns value_error. */
struct value *infer_fail(struct inference *inference, struct position position, const char *hint, const char *format,
                         ...) PRINTF_LIKE(4, 5);
void infer_report(struct inference *inference, krn_status status, struct position position, const char *hint,
                  const char *message);

/* The position itself, or in a prelude that of the user's call. The second reports there in its own words. */
struct position infer_users_position(const struct inference *inference, struct position position);
void infer_fail_at_call(struct inference *inference, struct position position, const char *hint, const char *message);

/* Counts one more level of nesting, which the caller takes off `depth` again. */
void infer_descend(struct inference *inference);

const char *infer_quote(const struct inference *inference, const struct node *node);

struct value *value_new(struct inference *inference, enum value_kind kind, int count, struct value *const *items);
struct value *value_with_items(struct inference *inference, const struct value *model);

/* For a use that None would not suit: takes the value, and each item of a tuple or a list, to be what else it may be.
 */
struct value *value_present(struct inference *inference, struct value *value);

struct value *value_scalar(struct inference *inference, struct expr *expr, bool weak);
struct value *value_integer(struct inference *inference, wide_int number);
struct value *value_complex(struct inference *inference, struct value *real, struct value *imaginary);
struct value *value_static(struct inference *inference, const struct object *object);
struct value *value_none(struct inference *inference);

/* A float with no type of its own, as the dialect takes it. */
struct value *value_literal(struct inference *inference, struct expr *expr);

/* `node` is what named the object, for diagnostics. */
struct value *value_from_object(struct inference *inference, const struct object *object, const struct node *node);

static inline bool value_is_number(const struct value *value)
{
    return value->kind == VALUE_SCALAR || value->kind == VALUE_COMPLEX;
}

static inline bool value_is_whole(const struct value *value)
{
    return value->kind == VALUE_SCALAR && type_is_whole(value->type);
}

static inline bool value_is_constant(const struct value *value)
{
    return value_is_whole(value) && value->expr && expr_is_integer(value->expr);
}

/* The most that a whole number can be, where it is a constant or an extent of something short. Else -1. */
static inline int64_t value_bound(const struct value *value)
{
    return value_is_constant(value) ? saturate(value->expr->range.low) : value->bound ? value->bound : -1;
}

struct value *value_with_bound(struct inference *inference, struct value *value, int64_t bound);

/* Its items, and an object's identity. */
static inline int value_part_count(const struct value *value)
{
    return value->count + (value->origins != NULL);
}

static inline bool value_is_static(const struct value *value, enum object_kind kind)
{
    return value->kind == VALUE_STATIC && value->object->kind == kind;
}

/* An expression that is cheap to repeat, and that no later store can change. */
struct expr *infer_hold(struct inference *inference, struct expr *expr, const char *name);
struct value *value_hold(struct inference *inference, struct value *value, const char *name);

/* A value that no later assignment can change either. */
struct value *value_snapshot(struct inference *inference, struct value *value, const char *name);

/* Holds what has grown too large or too deep, however helpers, slices and tuples have nested it. */
struct expr *infer_shorten(struct inference *inference, struct expr *expr);
struct value *value_shorten(struct inference *inference, struct value *value);

/* Copies each leaf that passes the test into a temporary. */
struct value *value_spill(struct inference *inference, struct value *value, const char *name, expr_test *test,
                          void *state);

/* ---- describe.c ---- */

/* Such as "float32[:, :]" or "a function". */
const char *value_describe(struct inference *inference, const struct value *value);

/* ---- lessons.c ---- */

/* A lesson is a text that names the same thing at each start. */
const char *lesson_about(struct inference *inference, const char *topic, struct position position);
bool lesson_is_learnt(const struct inference *inference, const char *lesson);

/* Has inference start again once it has ended. False if an earlier start has learnt that already. */
bool lesson_learn(struct inference *inference, const char *lesson);
void lessons_take_effect(struct inference *inference);

/* Whether the code may take it that no two arguments share memory. The variant then requires that. */
bool infer_assumes_disjoint(struct inference *inference);
void lessons_confirm_disjoint(struct inference *inference);

/* ---- names.c ---- */

/* Explains a name with no value, for inference and for resolve_kernel. `locals` has `local_count` more candidates. */
struct report_item explain_unbound(struct frontend *frontend, const struct unbound *unbound, const struct node *node,
                                   struct site site, const char *const *locals, int local_count);

/* Explains a library's name that krn does not know. */
struct report_item explain_path(struct frontend *frontend, const char *path, const struct node *node);

struct value *infer_name(struct inference *inference, const struct node *node);

/* Learns what would let the two values of a VALUE_CONFLICT meet. False if nothing would. */
bool conflict_learn(struct inference *inference, const struct value *conflict);

/* Whether they hold lists of different lengths in the same place. */
bool lists_differ(const struct value *one, const struct value *other);

/* Its place in the activation's variables, or -1. */
int activation_slot(const struct activation *activation, const char *name);

/* Whether the node is a name from outside the function and those around it, or a chain of attributes on one. */
bool activation_is_outside(const struct activation *activation, const struct node *node);

/* Lists a function's parameters and the names that it assigns. */
void activation_find_locals(struct arena *arena, struct activation *activation);

/* ---- locals.c ---- */

struct slots {
    LIST(int) list;
};

/* A variable's value is NULL until it is assigned. */
const struct locals *locals_new(struct arena *arena, int count);
struct value *locals_get(const struct locals *locals, int slot);
const struct locals *locals_with(struct arena *arena, const struct locals *locals, int slot, struct value *value);

void slots_add_differences(struct arena *arena, struct slots *slots, const struct locals *one,
                           const struct locals *other);

/* Also drops those that repeat. */
void slots_sort(struct slots *slots);

/* Gives a variable of the current activation a value, as it is. */
static inline void infer_set(struct inference *inference, int slot, struct value *value)
{
    inference->activation->variables = locals_with(inference->arena, inference->activation->variables, slot, value);
}

/* ---- merge.c ---- */

/* Gives a Python variable a value. */
void infer_bind(struct inference *inference, const char *name, struct value *value);

/* A template that can hold both. NULL stands for a variable with no value yet. */
struct value *value_unify(struct inference *inference, struct value *left, struct value *right);

/* The template of a value whose leaves all need variables. */
struct value *value_open(struct inference *inference, struct value *value);

/* The same, but its constants and the kernel's parameters stay. */
struct value *value_loosen(struct inference *inference, struct value *value);

/* The value, or the first part of it, that passes the test. NULL if none does, and for NULL. */
const struct value *value_find(const struct value *value, bool (*test)(const struct value *));

/* Fits a template to a meeting: gives its new arrays their homes, and at a loop's head settles its objects' origins. */
struct value *value_meet(struct inference *inference, struct value *template, struct meeting *meeting,
                         const char *name);

struct value *value_give_homes(struct inference *inference, struct value *template, int slot, const char *name);

/* Notes that a template's homes will take this value, so that extent_fix can find the arguments' extents behind them.
 */
void value_trace(struct inference *inference, const struct value *template, const struct value *from);

void value_transfer(struct inference *inference, struct block *block, const struct value *template, struct value *from);
bool value_same(const struct value *left, const struct value *right);

/* Leaves a place for conversions in the current block, and records the variables as they are. */
void edges_add(struct inference *inference, struct edges *edges, struct value *result);

/* Makes the variables after the meeting point current. */
void edges_merge(struct inference *inference, const struct edges *edges);

/* The same after a loop, whose counter can no longer be read. `target` is the slot that it stood in, or -1. */
void edges_merge_after_loop(struct inference *inference, const struct edges *edges, const struct variable *counter,
                            int target);
struct value *edges_merge_results(struct inference *inference, const struct edges *edges, const char *name);

/* `condition ? one : other`, without a branch. */
struct value *value_select(struct inference *inference, struct expr *condition, struct value *one, struct value *other);

/* ---- operators.c ---- */

/* The type in which two numbers meet in arithmetic, as a template. */
struct value *number_promote(struct inference *inference, const struct value *left, const struct value *right);

/* The same where paths meet, which keeps narrow integers narrow. */
struct value *number_unify(struct inference *inference, const struct value *left, const struct value *right);

/* A complex number converts only to a complex type, or to bool. */
struct value *number_cast(struct inference *inference, struct value *value, krn_type type, bool weak);

/* The float that a number becomes in a math function. */
struct value *number_to_float(struct inference *inference, struct value *value);

/* Numba truncates a float where it bounds a range or a slice, or places an atomic. Other values stay as they are. */
struct value *number_as_bound(struct inference *inference, struct value *value);

/* NULL after an error. */
struct expr *infer_truth(struct inference *inference, struct value *value, struct position position);

/* An operator on structs, arrays or times. NULL where it is none of those, or they do not have it. */
struct value *operator_on_others(struct inference *inference, enum python_operator op, int count,
                                 struct value *const *operands, struct position position);

struct value *infer_unary(struct inference *inference, enum python_operator op, struct value *operand,
                          struct position position);
struct value *infer_binary(struct inference *inference, enum python_operator op, struct value *left,
                           struct value *right, struct position position);

/* ---- compare.c ---- */

struct value *infer_compare(struct inference *inference, enum python_operator op, struct value *left,
                            struct value *right, struct position position);

/* ---- expressions.c ---- */

struct value *infer_expression(struct inference *inference, const struct node *node);

/* Keeps a value that may be None as it is. */
struct value *infer_optional(struct inference *inference, const struct node *node);

/* Likewise, and keeps an array with no axes an array, for another name to hold. */
struct value *infer_passed(struct inference *inference, const struct node *node);

/* Keeps an array's element unloaded, as a place to store to. */
struct value *infer_place(struct inference *inference, const struct node *node);

/* These leave an array expression lazy, for an operation or a store that uses it at once. */
struct value *infer_unsettled(struct inference *inference, const struct node *node);
struct value *infer_operand(struct inference *inference, const struct node *node);

/* The node of owner.name, for owner["name"]. */
const struct node *field_by_name(struct inference *inference, const struct node *subscript, const struct value *name);

/* owner[index], as a place where it is in memory. */
struct value *subscript_value(struct inference *inference, struct value *owner, struct value *index,
                              const struct node *node);

/* If the code between these two has effects, they first save the values that Python has computed already. */
struct later {
    struct block block, *outer;
    int since, object_changes;
    const struct locals *variables;
    const struct activation *activation;
};

void later_begin(struct inference *inference, struct later *later);
void later_end(struct inference *inference, struct later *later, struct value **earlier, int earlier_count);

/* Runs `infer` between them. */
struct value *infer_after(struct inference *inference, struct value *(*infer)(struct inference *, const struct node *),
                          const struct node *node, struct value **earlier, int earlier_count);

/* ---- attributes.c ---- */

struct value *infer_attribute(struct inference *inference, struct value *owner, const struct node *node);

/* The index of .x, .s3 and their kin, or -1. */
int vector_component(const char *name);

/* One component, or a vector of several as in .xy. NULL for any other name. */
struct value *vector_attribute(struct inference *inference, struct value *vector, const char *name);

/* A vector in memory, or a row of a few elements, as an array of constant length. NULL for any other view. */
struct value *view_components(struct inference *inference, struct value *view);

/* The names that may follow the value and a dot, as words, apart from fields and the methods of a class or a list. */
const char *attributes_of_value(struct inference *inference, const struct value *value);
extern const char attributes_of_arrays[];

const char *attribute_hint(struct inference *inference, const struct value *owner, const char *name);

/* ---- views.c ---- */

struct value *view_new(struct inference *inference, struct memory *memory, struct declared_type type);

/* A view in C order of a memory of its own, whose type and length it sets. */
struct value *view_dense(struct inference *inference, const char *name, enum space space, struct declared_type type,
                         const int64_t *shape);
struct value *view_index(struct inference *inference, struct value *array, struct value *index,
                         const struct node *node);

struct value *view_with_layout(struct inference *inference, const struct value *array, int rank,
                               struct value *const *extents, struct expr *const *strides);

/* A vector in memory as an array of its components. */
struct value *view_of_components(struct inference *inference, const struct value *vector);

/* One step along the first axis, with an index that is known to be in bounds. */
struct value *view_row(struct inference *inference, struct value *array, struct expr *index);

/* The same elements seen as a part of each, `bytes` into it. */
struct value *view_part(struct inference *inference, const struct value *array, struct declared_type type,
                        int64_t bytes);
const struct record_field *record_find_field(const struct record *record, const char *name);
struct value *view_field(struct inference *inference, struct value *array, const char *name);
struct value *view_reshape(struct inference *inference, struct value *array, struct value *shape,
                           struct position position);
struct value *view_transpose(struct inference *inference, struct value *array);
struct expr *view_size(struct inference *inference, const struct value *array);

/* The number of items in range(start, stop, step). */
struct expr *range_length(struct inference *inference, struct expr *start, struct expr *stop, struct expr *step);

/* Whether it is () or ..., the indices of an array with no axes. */
static inline bool selects_all(const struct value *index)
{
    return (index->kind == VALUE_TUPLE && !index->count) || value_is_static(index, OBJECT_ELLIPSIS);
}

static inline struct expr *view_extent(const struct value *array, int axis)
{
    return array->items[VIEW_SHAPE + axis]->expr;
}

static inline struct expr *view_stride(const struct value *array, int axis)
{
    return array->items[VIEW_SHAPE + array->view.type.rank + axis]->expr;
}

static inline krn_type view_element_in(const struct view *view, int memory)
{
    return view->elements ? view->elements[memory] : view->type.element;
}

static inline int64_t element_bytes(struct declared_type type)
{
    return type.record ? (int64_t)type.record->size : (int64_t)type_size(type.element) * (type.width ? type.width : 1);
}

/* ---- access.c ---- */

/* Loads a view of rank 0, except a record, which stays a reference. Any other value is returned as it is. */
struct value *view_load(struct inference *inference, struct value *value);
void view_store(struct inference *inference, struct value *place, struct value *value, const struct node *target);

void view_refuse_store(struct inference *inference, const struct value *place, const struct value *value,
                       const struct node *target);

/* A record as a new struct. Any other value stays. */
struct value *record_read(struct inference *inference, struct value *value);

/* Whether the memory with this index is the one meant, given that no earlier one is. */
struct expr *view_is_in(struct arena *arena, const struct value *place, int index);

/* The block in which a view's memory with this index is the one meant. Call it for each index in turn. */
struct block *view_branch(struct inference *inference, const struct value *place, int index, struct block **rest);

/* Emits a fault under a condition. Each byte 1 in the message stands for a value. */
void infer_fault(struct inference *inference, struct expr *condition, struct position position, const char *exception,
                 const char *message, int count, struct expr *const *values);

/* The name in the definition of the class that a `raise` names, whatever alias it goes by there. */
const char *infer_exception_name(struct inference *inference, const struct node *node);

/* ---- sequences.c ---- */

/* NULL if the value is no sequence. */
struct expr *sequence_length(struct inference *inference, struct value *sequence);
struct value *sequence_item(struct inference *inference, struct value *sequence, struct expr *index,
                            struct position position);
struct value *tuple_index(struct inference *inference, struct value *tuple, struct value *index,
                          const struct node *node);

/* The item's place from the start, after any check. NULL after an error. */
struct expr *tuple_position(struct inference *inference, const struct value *tuple, const struct value *index,
                            const struct node *node);

/* NULL unless the count is a small constant. */
struct value *tuple_repeat(struct inference *inference, struct value *tuple, const struct value *count);

/* The items of a sequence, as a tuple. `expected` is how many an array is taken to have, or -1. NULL if it cannot. */
struct value *sequence_unpack(struct inference *inference, struct value *sequence, int expected,
                              struct position position);

/* ---- statements.c, assignment.c, loops.c ---- */

void infer_statement(struct inference *inference, const struct node *node);
void infer_assign(struct inference *inference, const struct node *target, struct value *value);
void infer_assignment(struct inference *inference, const struct node *node);
void infer_augmented(struct inference *inference, const struct node *node);
void infer_loop(struct inference *inference, const struct node *node);
void infer_loop_jump(struct inference *inference, const struct node *node);

/* ---- calls.c ---- */

struct value *infer_call(struct inference *inference, const struct node *node);
struct value *call_value(struct inference *inference, struct value *callee, struct call *call);

/* The same, after loading the elements and unwrapping the values that a builtin cannot take as they are. */
struct value *call_with_values(struct inference *inference, struct value *callee, struct call *call);

/* Calls the function that an activation, not yet entered, describes. */
struct value *call_activation(struct inference *inference, struct activation *prepared, const struct call *call,
                              const struct object *signatures);

/* Sets up an activation and makes it current. */
void activation_enter(struct inference *inference, struct activation *activation);

/* Starts the count of an IR function's objects, at the head of the current block. */
void serials_begin(struct inference *inference);

/* Another for the same call, not yet entered. */
struct activation *activation_like(struct inference *inference, const struct activation *model);

/* Infers the current activation's body into the current block, and returns its result. */
struct value *activation_infer_body(struct inference *inference, struct value **values, const struct object *signature,
                                    struct value **changed);

/* The function that a comprehension stands for. */
const struct node *comprehension_function(struct arena *arena, const struct node *comprehension);

/* ---- recursion.c ---- */

bool recursion_is_known(struct inference *inference, const struct node *function);
bool recursion_learn(struct inference *inference, const struct node *function);

/* Takes the place of the current activation's body. */
struct value *call_recursive(struct inference *inference, struct value **values, const struct object *signature);

/* Within a recursive function, gives a private array that has just been made a place for each depth. */
void recursion_give_frames(struct inference *inference, struct value *array);

/* ---- partial.c ---- */

struct value *call_partial(struct inference *inference, struct value *partial, const struct call *call);

/* For an OBJECT_PARTIAL or an OBJECT_DEFERRED. */
struct value *value_from_partial(struct inference *inference, const struct object *object, const struct node *node);

/* ---- overloads.c ---- */

#define OVERLOADED "krn._overloaded"

/* The program's own "function", "method" or "attribute" of a name that krn does not know. Else NULL. */
struct value *overload_find(struct inference *inference, const char *kind, const char *name, struct position position);
struct value *overload_attribute(struct inference *inference, struct value *owner, const struct node *node);

/* ---- times.c. Each gives NULL where NumPy has no such operation. ---- */

struct value *time_new(struct inference *inference, const char *name, struct value *count);

/* From another time, or from a whole number. */
struct value *time_convert(struct inference *inference, struct value *value, const char *name);

struct value *time_unify(struct inference *inference, struct value *left, struct value *right);
struct value *time_operator(struct inference *inference, enum python_operator op, struct value *left,
                            struct value *right);

/* OP_NEGATE or OP_ABS. */
struct value *time_signed(struct inference *inference, struct value *span, enum op op);

/* ---- constructors.c, objects/methods.c ---- */

struct value *call_type(struct inference *inference, struct declared_type type, struct call *call);
struct value *call_class(struct inference *inference, const struct object *object, const struct call *call);

/* ---- parameters.c ---- */

/* Matches arguments to the current activation's parameters, and fills in defaults. */
struct value **call_match(struct inference *inference, const struct call *call);

/* Converts to a declared type. NULL if the value does not suit it. */
struct value *value_conform(struct inference *inference, struct value *value, struct declared_type type);

void call_refuse_type(struct inference *inference, struct position position, const struct node *parameter,
                      const struct value *value, struct declared_type type);

/* Converts the arguments to the signature that suits them best, and returns it; NULL after an error. */
const struct object *call_apply_signature(struct inference *inference, const struct object *signatures,
                                          struct value **values, struct position position);

/* NULL if the value does not suit `*type`, which is what the annotation, if there is one, declares. */
struct value *conform_to_annotation(struct inference *inference, const struct node *annotation, struct value *value,
                                    struct declared_type *type);

/* Converts to a parameter's annotation, in the dialects that obey one. */
struct value *call_apply_annotation(struct inference *inference, const struct node *parameter, struct value *value,
                                    struct position position);

/* ---- builtins.c, and a file of handlers for each table ---- */

/* What isinstance takes beside single types. */
#define TYPE_FAMILIES "numpy.ndarray numpy.integer numpy.floating numpy.number numba.Integer numba.Float numba.Number"

/* What marks a function. These mean nothing inside a kernel. */
#define DECORATORS "krn.kernel krn.vectorize numba.cuda.jit clyther.kernel"

/* The library of what only ir/prelude/block.krn calls. No import can spell it. */
#define BLOCK_TOOLS "<block>"

extern const struct builtin python_builtins[], thread_builtins[], number_builtins[], block_builtins[],
    derivative_builtins[], random_builtins[], atomic_builtins[], bfloat_builtins[], format_builtins[], array_builtins[],
    matrix_builtins[], list_builtins[], class_builtins[], time_builtins[], partial_builtins[], overload_builtins[];

/* All of those, and then NULL. */
extern const struct builtin *const builtin_tables[];

/* The paths that only lead to builtins, as words. */
extern const char builtin_libraries[];

/* NULL for a math function, and for a path that is no builtin. */
const struct builtin *builtin_row(const char *path);

struct value *builtin_call(struct inference *inference, const char *path, struct call *call);
void builtin_suggest(struct arena *arena, const char *prefix, struct suggestion *suggestion);

/* How many inputs one of NumPy's elementwise functions has, or 0 for any other builtin. */
int builtin_ufunc_arity(const char *path);

/* Whether it is the function for one of Python's operators. */
bool builtin_is_operator(const char *path);
struct value *builtin_operator(struct inference *inference, const struct call *call);

/* Puts the arguments in the order of the builtin's parameters, and drops those left out at the end. False after an
 * error. */
bool builtin_order_arguments(struct inference *inference, const char *path, struct call *call);

/* A value such as cuda.threadIdx.x, or NULL. */
struct value *builtin_value(struct inference *inference, const char *path);

/* NULL if the path is no math function. */
struct value *math_call(struct inference *inference, const char *path, struct call *call);
bool math_exists(const char *path);
const struct math_function *math_of_path(const char *path);
const struct math_function *math_at(size_t index); /* NULL after the table's end */
void math_suggest(struct arena *arena, struct suggestion *suggestion);
struct value *math_apply(struct inference *inference, const char *name, struct value **values);

/* Reports that an argument is not what the builtin wants. */
struct value *builtin_refuse(struct inference *inference, const struct call *call, int index, const char *wanted);

/* ---- collectives.c ---- */

enum { LARGEST_BLOCK = 1 << 15 }; /* in threads, and more than any device runs */

/* The most threads that the collectives serve, where a device might launch more. Else 0. */
int64_t collectives_limit(const struct kernel *kernel);

/* Follows the inference of the whole kernel. False after an error. */
bool collectives_place(struct inference *inference);

/* ---- prelude.c ---- */

struct value *prelude_function(struct inference *inference, const char *name);

/* Whether its short loops are unrolled. */
bool prelude_is_of_arrays(const struct source *source);

/* The row's text, with the builtin's own name for a %s. */
const char *prelude_name(struct inference *inference, const struct call *call);

struct value *call_prelude(struct inference *inference, const char *name, int count, struct value **values,
                           struct position position);

/* Calls the prelude's function that the row's text names. The detail says what
 * the arguments become first. */
enum { TAKES_ANY, TAKES_FLOATS, TAKES_COMPLEX };
struct value *builtin_from_prelude(struct inference *inference, const struct call *call);

/* In a kernel that is differentiated: the result of a prelude's function, with the derivative that slopes.krn declares.
 */
struct value *prelude_with_slope(struct inference *inference, const char *name, int count, struct value **values,
                                 struct value *result);

/* ---- print.c ---- */

#define FORMAT_HINT "list the parts, as in print(\"n is\", n), or use an f-string"

/* Appends a value as print shows it, with a byte 1 for each number. False if it cannot be shown. */
struct formatted {
    struct text text;
    LIST(struct expr *) operands;
};

bool value_format(struct inference *inference, struct value *value, struct formatted *formatted);

/* `text % operand`, where the text is a string. */
struct value *format_percent(struct inference *inference, struct value *text, struct value *operand,
                             struct position position);

struct value *builtin_print(struct inference *inference, const struct call *call);

/* ---- arguments.c, argument_values.c, size_rule.c ---- */

/* Settles the kernel's arguments and their facts. False after an error. */
bool arguments_prepare(struct kernel *kernel, struct frontend *frontend, const struct found_kernel *found);
struct value *argument_value(struct inference *inference, int index, const char *name);

/* The parameter that holds an array's ARRAY_BUFFER or ARRAY_OFFSET, as a number. */
struct variable *argument_address(struct inference *inference, int index, int part);

/* `parameters` are the values of the kernel's parameters, in the current activation's order. */
void infer_size_rules(struct inference *inference, const struct marks *marks, struct value **parameters);

#endif
