/* The structured IR. Tuples, complex numbers, structs and array views are gone by now: what is left is real scalars,
 * flat memories, and blocks of statements. Expressions have no effects, are immutable, and may be shared. */
#ifndef KRN_IR_IR_H
#define KRN_IR_IR_H

#include "frontend/settings.h"
#include "frontend/syntax.h"
#include "ir/assumption.h"
#include "ir/derivation.h"
#include "support/report.h"
#include "support/text.h"

struct interval {
    wide_int low, high; /* empty if low > high */
};

enum variable_role {
    VARIABLE_NAMED,     /* the user's */
    VARIABLE_TEMPORARY, /* may be folded into its use */
    VARIABLE_PARAMETER, /* never assigned */
    VARIABLE_COUNTER    /* set by its loop alone, and read only inside it */
};

struct variable {
    const char *name;
    krn_type type;
    int width; /* lanes of a vector; 0 for a scalar */
    enum variable_role role;
    int id;

    const struct whole *whole; /* NULL, or the struct or vector of the source that it is a number of */
    int place;                 /* among that one's numbers */
    bool is_argument;          /* it holds, or is part of, what an inlined helper was passed */
    bool adds_in_any_order;    /* as a sum of floats, it may round differently from one schedule to another */

    /* During inference. */
    const void *owner;         /* the Python variable that it is a part of */
    const struct expr *latest; /* the value that it was last given */

    /* Of a kernel's parameter. */
    enum { SOURCE_VALUE, SOURCE_EXTENT, SOURCE_STRIDE, SOURCE_OFFSET, SOURCE_GRID } source;
    int fact;
    int64_t divisor;
    bool is_untyped; /* a Python float */

    /* From usage_count. */
    int assignments, reads;
    struct expr *definition; /* if it has one assignment, and every read follows that in the same block */
    bool settled;            /* and that definition would give the same value wherever the variable is read */

    struct interval range;        /* from ranges_annotate */
    struct interval limit;        /* known by other means to hold all its values that matter */
    struct variable *replacement; /* while block_clone runs */
};

static inline bool variable_is_assignable(const struct variable *variable)
{
    switch (variable->role) {
    case VARIABLE_NAMED:
    case VARIABLE_TEMPORARY:
        return true;
    case VARIABLE_PARAMETER:
    case VARIABLE_COUNTER:
        break;
    }
    return false;
}

enum space { SPACE_GLOBAL, SPACE_SHARED, SPACE_DYNAMIC_SHARED, SPACE_PRIVATE, SPACE_CONSTANT };

enum { SPACE_COUNT = SPACE_CONSTANT + 1 };

/* A flat run of elements. An access of another type, as to a record's field, reinterprets the address. */
struct memory {
    const char *name;
    enum space space;
    krn_type type;
    int id;
    int64_t length;    /* where it is known when compiling */
    int argument;      /* of a global memory, or -1 for a table that the runtime uploads */
    const void *data;  /* of a table */
    int alignment;     /* in bytes, where an access needs more than the element's own */
    bool is_scheduled; /* a step has made it, so the user does not know its name */
    bool exclusive;    /* no other memory overlaps it where either is written */
    bool restricted;   /* and the vendor's compiler may be told so */
    int call_loops[4]; /* the identities of those around the helper or the expression that makes it, which start it anew
                        */
    bool is_value;     /* an expression made it, or a helper that has returned */
    bool is_unnamed;   /* such a one that no variable of the user's has held */
    bool is_filled;    /* all its elements are assigned where it is made */
    bool is_transient; /* a private one that is declared where it is first used, since no trip of a loop around all its
                          uses reads what an earlier trip stored */
    bool is_zeroed;    /* such a one that starts at zero instead, outside all those loops, as a variable may */
    bool is_in_state;  /* a shared or local array that has moved there: its offsets count the bytes of kernel.state */
    bool is_reshaped;  /* a view has joined its axes, so a subscript may pass its own extent */
    bool aliased;      /* from find_aliases: its bytes may be written as one type and used as another */

    const struct compound *compound; /* NULL, or what the source takes its elements for */

    /* For the checks. */
    bool starts_unset;       /* the user has declared it, with no values */
    bool is_shadow;          /* it says which elements of another are set */
    int rank;                /* of the array that it was made for, which has these strides and this length */
    const int64_t *strides;  /* in the memory's elements */
    int64_t declared_length; /* of one call's array, where those of a recursion share the memory */

    /* During inference. */
    int birth;           /* of a private one: later ones have greater numbers */
    bool is_being_made;  /* so any other view of it is of another call's part */
    const void *meeting; /* whose home it is */
    const char *key;     /* which names it again when inference starts anew */

    /* From usage_count. */
    int loads, stores, atomics;
    int prefetches; /* which count among the loads too */
};

static inline bool memory_is_used(const struct memory *memory)
{
    return memory->loads || memory->stores || memory->atomics;
}

static inline bool memory_is_shared(const struct memory *memory)
{
    return memory->space == SPACE_SHARED || memory->space == SPACE_DYNAMIC_SHARED;
}

enum op {
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,       /* as in C; an integer divisor is never 0, nor -1 under the lowest value */
    OP_REMAINDER,    /* likewise */
    OP_FLOOR_DIVIDE, /* as in Python, on integers, but 0 for a zero divisor */
    OP_MODULO,       /* likewise */
    OP_SHIFT_LEFT,   /* by less than the width */
    OP_SHIFT_RIGHT,
    OP_BIT_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_MIN, /* of floats, the one that is not NaN */
    OP_MAX,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_AND, /* these three evaluate only the operands that decide */
    OP_OR,
    OP_SELECT,
    OP_NOT,
    OP_NEGATE,
    OP_INVERT,
    OP_ABS,
    OP_CAST,
    OP_BITCAST,
    OP_WRAP,  /* index, extent: a negative index counts from the end */
    OP_FUSED, /* a * b + c of floats, rounded once */
    OP_PACK,  /* makes a vector of its operands, or of one repeated */
    OP_LANE,  /* vector, constant lane */
    OP_ANY    /* whether any lane of a vector of booleans is true */
};

enum { OP_COUNT = OP_ANY + 1 };

enum op_trait {
    TRAIT_ARITHMETIC = 1 << 0, /* computes a number from numbers of the same type */
    TRAIT_BITWISE = 1 << 1,    /* works on each bit alone, so it serves booleans too */
    TRAIT_WIDENED = 1 << 2,    /* its operands have 32 bits or more, since C would widen others */
    TRAIT_OVERFLOWS = 1 << 3,  /* an integer result may wrap, unless the node is `exact` */
    TRAIT_LOW_BITS = 1 << 4,   /* the low bits of its result follow from those of its operands */
    TRAIT_COMPOUND = 1 << 5,   /* it has a form that assigns, as + has += */
    TRAIT_COMPARISON = 1 << 6,
    TRAIT_ORDERING = 1 << 7, /* a comparison other than == and != */
    TRAIT_SHORT_CIRCUITS = 1 << 8
};

/* This table and the others like it are in traits.c. */
extern const struct op_row {
    const char *name;
    unsigned traits;
    enum op opposite; /* of a comparison, where no operand is NaN */
} op_table[OP_COUNT];

static inline const char *op_name(enum op op)
{
    return op_table[op].name;
}

static inline bool op_has(enum op op, enum op_trait trait)
{
    return op_table[op].traits & trait;
}

static inline bool op_is_comparison(enum op op)
{
    return op_has(op, TRAIT_COMPARISON);
}

static inline bool op_is_ordering(enum op op)
{
    return op_has(op, TRAIT_ORDERING);
}

/* Whether it is an ordering that puts its left operand first. */
static inline bool op_is_less(enum op op)
{
    return op == OP_LESS || op == OP_LESS_EQUAL;
}

/* These are logical until map_threads has run, and physical after. */
enum thread_query {
    THREAD_GLOBAL,
    THREAD_LOCAL,
    THREAD_GROUP,
    THREAD_BLOCK_SIZE,
    THREAD_GROUP_COUNT,
    THREAD_GRID_SIZE
};

enum { THREAD_QUERY_COUNT = THREAD_GRID_SIZE + 1 };

extern const struct query_row {
    const char *name;
    bool tells_threads_apart, varies_in_block;
} query_table[THREAD_QUERY_COUNT];

/* Whether it gives a position, not a size. */
static inline bool query_tells_threads_apart(enum thread_query query)
{
    return query_table[query].tells_threads_apart;
}

static inline bool query_varies_in_block(enum thread_query query)
{
    return query_table[query].varies_in_block;
}

/* The operands that a driver's vector form of a function is given. Such forms choose one method for all their lanes, so
 * a value that needs a special method can spoil its neighbours' results. Every other value is computed by itself. */
enum domain {
    DOMAIN_ALL,    /* the function is one instruction, or moves bits */
    DOMAIN_FINITE, /* zero and the normal numbers */
    DOMAIN_NORMAL, /* for a function that takes its operand's exponent apart, or is singular at zero */
    DOMAIN_ANGLE,  /* as DOMAIN_FINITE, but only while a short reduction by pi is enough */
    DOMAIN_MODULUS /* a normal divisor, and a quotient whose whole part a float holds with bits to spare */
};

/* A function that both targets have. */
struct math_function {
    const char *names; /* in Python's math, and after a dot in NumPy */
    int arity;
    enum { RULE_FLOAT, RULE_FLOAT_TEST, RULE_SPECIAL } rule;
    const char *cuda32, *cuda64, *opencl;
    enum domain domain;
};

enum expr_kind { EXPR_CONSTANT, EXPR_VARIABLE, EXPR_THREAD, EXPR_OPERATION, EXPR_MATH, EXPR_LOAD, EXPR_CALL };

/* Nodes take half of a compilation's memory, so the members are ordered to fill 64 bytes. */
struct expr {
    enum expr_kind kind;
    krn_type type;
    short width;        /* lanes of a vector; 0 for a scalar */
    short count;        /* of operands */
    short depth;        /* of the tree */
    bool exact;         /* integer arithmetic that cannot overflow */
    bool address : 1;   /* part of an element's offset, which is within its array wherever it matters */
    bool subscript : 1; /* such a part that is a subscript times the stride of its axis */
    bool loads : 1;     /* it or an operand reads memory */
    unsigned hash;
    int size; /* nodes in the tree */
    union {
        double real;
        struct variable *variable;
        struct {
            enum thread_query query;
            int axis;
        } thread;
        enum op op;
        const struct math_function *math;
        struct memory *memory; /* the operands are the offset, in its elements, and perhaps a mask */
        struct function *function;
    };
    struct interval range; /* of a whole type. A constant's value is `low` */
    struct expr *operands[];
};

enum effect {
    /* memory; offset, value; the result is the old value */
    EFFECT_ATOMIC_ADD,
    EFFECT_ATOMIC_AND,
    EFFECT_ATOMIC_OR,
    EFFECT_ATOMIC_XOR,
    EFFECT_ATOMIC_MIN,
    EFFECT_ATOMIC_MAX,
    EFFECT_ATOMIC_NAN_MIN,
    EFFECT_ATOMIC_NAN_MAX,
    EFFECT_ATOMIC_INCREMENT,
    EFFECT_ATOMIC_DECREMENT,
    EFFECT_ATOMIC_EXCHANGE,
    EFFECT_ATOMIC_READ,    /* the value is 0 */
    EFFECT_ATOMIC_COMPARE, /* offset, expected, value */
    EFFECT_BARRIER,
    EFFECT_BARRIER_COUNT, /* predicate; the result is how many threads gave true */
    EFFECT_GRID_BARRIER,  /* on OpenCL, whether the thread has come to it or only passes it with its block */
    EFFECT_FENCE,         /* fence */
    EFFECT_PREFETCH,      /* a load that is not made, and whose element need not exist. Only for a CPU */
    EFFECT_TRANSPOSE, /* memory; offset, a load, a length. Copies that many elements of 16 rows, whose starts are one of
                         the two offsets, to or from as many vectors at the other. Only for a CPU */
    EFFECT_WARP,      /* warp; the operands that its row describes */
    EFFECT_HAS_FAILED, /* the result is whether any thread has recorded a fault */
    EFFECT_PRINT,      /* text. A byte 1 is the next operand; a byte 2 starts its conversion, or doubled is itself */
    EFFECT_FAULT       /* likewise; the thread's three indices come first, and the thread returns next */
};

enum { EFFECT_COUNT = EFFECT_FAULT + 1 };

extern const struct effect_row {
    const char *name;
    bool is_atomic, is_barrier, combines;
    enum op combiner;
} effect_table[EFFECT_COUNT];

/* Whether it is an atomic whose updates may be combined in any order. If so, `*op` becomes the operation that does it.
 */
static inline bool effect_combiner(enum effect effect, enum op *op)
{
    if (effect_table[effect].combines)
        *op = effect_table[effect].combiner;
    return effect_table[effect].combines;
}

/* The threads that see the accesses before a fence ahead of those after it. */
enum fence_scope { FENCE_BLOCK, FENCE_DEVICE, FENCE_SYSTEM };

enum { FENCE_SCOPE_COUNT = FENCE_SYSTEM + 1 };

extern const char *const fence_names[FENCE_SCOPE_COUNT];

enum warp_operation {
    WARP_LANE,
    WARP_LANES_BELOW,
    WARP_ACTIVE_LANES,
    WARP_SLEEP,
    WARP_BARRIER,
    WARP_SHUFFLE,
    WARP_SHUFFLE_UP,
    WARP_SHUFFLE_DOWN,
    WARP_SHUFFLE_XOR,
    WARP_BALLOT,
    WARP_ANY,
    WARP_ALL,
    WARP_AGREE,
    WARP_MATCH_ANY
};

enum { WARP_OPERATION_COUNT = WARP_MATCH_ANY + 1 };

extern const struct warp_row {
    const char *name;
    krn_type result;  /* or none. An operation that takes a value and names no type here gives another lane's value */
    bool takes_mask;  /* its first operand names the lanes that take part */
    bool takes_value; /* the operand after the mask is a number, not a vote */
} warp_table[WARP_OPERATION_COUNT];

struct block {
    struct stmt *first, *last;
};

enum stmt_kind {
    STMT_ASSIGN, /* variable; value */
    STMT_STORE,  /* memory; offset, value, and perhaps a mask, as for expr_masked_load */
    STMT_EFFECT, /* variable, if there is a result */
    STMT_IF,     /* condition; body, otherwise */
    STMT_WHILE,  /* condition; body */
    STMT_RANGE,  /* variable; start, stop, step, as Python's range, which the body does not change; body */
    STMT_FOR,    /* variable; start, condition, next value, as in C; body. Only after lower_loops */
    STMT_BREAK,
    STMT_CONTINUE,
    STMT_RETURN, /* the value, in a function */
    STMT_SCOPE,  /* body; label, or 0 if nothing leaves it */
    STMT_LEAVE   /* goes to the end of the scope with this label */
};

enum { STMT_KIND_COUNT = STMT_LEAVE + 1 };

extern const struct stmt_row {
    const char *name;
    bool is_loop, is_jump;
} stmt_table[STMT_KIND_COUNT];

struct stmt {
    enum stmt_kind kind;
    enum effect effect;
    int label;
    int identity;      /* of a loop of the source, which its copies keep; else 0 */
    bool rolled;       /* a loop that the vendor's compiler should not unroll */
    bool is_unrolled;  /* one that it should unroll whole */
    int trips_at_once; /* one that it should unroll by so many, or 0 */
    bool is_split;     /* a branch between an interior and its edge, or a loop that is such an edge */
    bool is_marker;    /* a barrier that stands for the code of a whole block, while a schedule is applied */
    bool diverges;     /* from varying_find: threads may take different paths through it */
    struct position position;
    struct stmt *next;
    struct variable *variable;
    struct memory *memory;
    union { /* of an effect */
        const char *text;
        enum fence_scope fence;
        enum warp_operation warp;
    };
    const char *exception;               /* of a fault: the name of its class */
    const char *remark;                  /* NULL, or a comment of one line that is printed above it */
    const struct repetition *repetition; /* NULL, or which copy it is */
    struct block body, otherwise;
    int count;
    struct expr **operands;
};

/* The kernel, or a helper that only computes a number from numbers. All other helpers are inlined. */
struct function {
    const char *name;
    struct position position;
    int id; /* of a helper: its place among the kernel's functions */
    krn_type result;
    LIST(struct variable *) parameters;
    struct block body;
    int calls; /* from usage_count */
};

/* One argument as the kernel sees it. */
struct kernel_argument {
    struct memory *memory;
    struct variable *offset, *shape[KRN_MAX_RANK], *strides[KRN_MAX_RANK];
    const char *description;          /* of its type */
    const struct class_object *class; /* that its parameter is declared to have, or NULL */
    struct position first_component;  /* the .x that made it an array of vectors, if no type did */
    const int64_t *stated_shape;      /* from a type such as float32[:, 3], where -1 is any extent; else NULL */
    int vector_width;                 /* where the array's last axis is read as .x and .y */
};

/* Where a fault is reported that has no exception of its own, and whose last operand is the number of its site. */
struct check_site {
    struct position position;
    const char *exception, *text;
};

struct kernel {
    struct arena *arena;
    struct arena *scratch; /* for copies that are thrown away, which their maker frees */
    struct report *report;
    const struct request *request;
    const struct settings *settings;

    struct function *entry;
    LIST(struct function *) functions; /* callees first, so the entry is last */
    LIST(struct variable *) variables;
    LIST(struct memory *) memories;
    LIST(struct check_site) check_sites;
    int labels;
    bool fast_math;
    bool has_lines;     /* its output names the user's files and lines, for the vendor's tools */
    const char *folder; /* then the one that those files' paths start from, or NULL */
    bool is_fused;      /* by fuse_products, so the vendor's compiler must fuse no more */
    int max_registers;
    int occupying_blocks; /* that must fit on a compute unit, or 0 */
    bool is_as_written;   /* an array operation's driver takes no schedule */
    krn_type result_type; /* that an array operation's driver names */

    /* Of a derivative. `request` then has only the source's arguments. */
    const struct derivation *derivation;
    const struct request *derived_request;
    bool is_being_derived;    /* so nothing may ask about the launch */
    const char *adjoint_plan; /* where that was wanted, and then no other pass runs */

    bool is_unrepeatable; /* it prints, or reads an atomic's result, so running it again would show */

    int argument_count, fact_count;
    struct argument *given; /* the request's arguments, with made-up ones in place of bare types */
    struct kernel_argument *arguments;
    struct argument_use *uses;
    int64_t *facts; /* of the launch at hand */
    LIST(struct assumption) assumptions;
    bool small;
    bool counts_objects;  /* it makes lists or structs in a loop, each with a number of its own */
    bool has_finer_units; /* an argument's offsets count something smaller than its elements, so none is small */

    struct launch_plan plan;
    struct memory *state;  /* of a kernel that runs in rounds; else NULL */
    bool is_folded;        /* each physical block is a line of threads that runs one logical block */
    bool emulates_warps;   /* so it has barriers, though its launch need not be whole blocks */
    bool takes_turns;      /* and does so as turns.c describes */
    int64_t block[3];      /* the logical block where it is compiled in, else 0 */
    int64_t sides[2];      /* after `unflatten`: of the logical axes but the last, which were all x. Else 0 */
    int64_t size_limit[3]; /* on the grid's threads */
    LIST(const char *) explanations;
    LIST(int) loop_lines; /* of the source, before any pass has removed a loop */

    const char *schedule;          /* the text of the one that was applied */
    const char *why_untunable;     /* NULL where others would give the same bits, and may be tried */
    LIST(const char *) candidates; /* where the request wants them */
    bool is_trial;                 /* a copy on which the chooser tries steps out */
    LIST(const char *) dumps;      /* of the IR, after the passes and steps that the settings name */
};

/* ---- kernel.c ---- */

struct variable *ir_variable(struct kernel *kernel, const char *name, krn_type type, enum variable_role role);
struct variable *ir_variable_like(struct kernel *kernel, const struct variable *model, const char *name);
struct memory *ir_memory(struct kernel *kernel, const char *name, enum space space, krn_type type, int64_t length);

/* The kernel's parameter that holds one of the grid's facts. */
struct variable *ir_grid_parameter(struct kernel *kernel, int fact);

/* These ask about the launch at hand, and record the answer in the variant. */

/* Whether it holds. The code may rely on a yes, which becomes a requirement. A no is a preference. */
bool kernel_require(struct kernel *kernel, enum question question, int fact, int64_t number);

/* The same for the opposite: whether it fails to hold. */
bool kernel_require_not(struct kernel *kernel, enum question question, int fact, int64_t number);

/* Whether it holds. Only speed may rest on either answer. */
bool kernel_prefer(struct kernel *kernel, enum question question, int fact, int64_t number);

/* The logical threads along an axis, in the launch at hand. */
int64_t kernel_threads(const struct kernel *kernel, int axis);

/* Whether the fact belongs to an argument of which `krn build` was given only the type. */
bool kernel_has_made_up(const struct kernel *kernel, int fact);

/* Requires a fact's present value, and returns it. */
int64_t kernel_fix(struct kernel *kernel, int fact);

/* Records what a rewrite did, or why it did not, for --explain. */
void kernel_explain(struct kernel *kernel, struct position position, const char *rewrite, bool made, const char *format,
                    ...) PRINTF_LIKE(5, 6);

/* ---- formula.c ---- */

/* The step for an operation, or 0. */
int formula_kind_of(const struct expr *expr);

/* Whether it is a short expression of parameters, as the next one needs. */
bool formula_can_hold(const struct expr *expr);

struct formula formula_of(struct arena *arena, const struct expr *expr);

/* ---- copy.c ---- */

/* A kernel that can be rewritten with no effect on this one. It needs fresh usage counts, and has them. */
struct kernel *kernel_copy(const struct kernel *kernel, struct arena *arena);

/* ---- expr.c. Constructors fold constants and drop operations that change nothing. ---- */

/* For a basic, flooring, shift, bitwise, equality or order operator. */
enum op op_of_operator(enum python_operator python);

struct expr *expr_integer(struct arena *arena, krn_type type, wide_int value);
struct expr *expr_real(struct arena *arena, krn_type type, double value);
struct expr *expr_zero(struct arena *arena, krn_type type);
struct expr *expr_variable(struct arena *arena, struct variable *variable);
struct expr *expr_thread(struct arena *arena, enum thread_query query, int axis);
struct expr *expr_load(struct arena *arena, struct memory *memory, krn_type type, int width, struct expr *offset);
struct expr *expr_cast(struct arena *arena, krn_type type, struct expr *operand);
struct expr *expr_bitcast(struct arena *arena, krn_type type, struct expr *operand);
struct expr *expr_unary(struct arena *arena, enum op op, struct expr *operand);
struct expr *expr_binary(struct arena *arena, enum op op, struct expr *left, struct expr *right);
struct expr *expr_select(struct arena *arena, struct expr *condition, struct expr *one, struct expr *other);
struct expr *expr_fused(struct arena *arena, struct expr *left, struct expr *right, struct expr *addend);
struct expr *expr_math(struct arena *arena, const struct math_function *math, krn_type type, struct expr **operands);
struct expr *expr_call(struct arena *arena, struct function *function, struct expr **operands);
struct expr *expr_pack(struct arena *arena, int width, int count, struct expr **operands);
struct expr *expr_lane(struct arena *arena, struct expr *vector, int lane);

/* Loads the lanes that `mask` names, and gives 0 for the others, whose elements need not exist. The offset is a vector
 * with one for each lane, or a scalar where the lanes are consecutive. */
struct expr *expr_masked_load(struct arena *arena, struct memory *memory, krn_type type, struct expr *offset,
                              struct expr *mask);

/* Arithmetic on offsets and extents. */
struct expr *expr_address(struct arena *arena, enum op op, struct expr *left, struct expr *right);

/* The distance to the element at `index` along an axis with that stride. */
struct expr *expr_subscript(struct arena *arena, struct expr *index, struct expr *stride);

/* Room for a node's operands: `few` where they fit, since most nodes are rebuilt unchanged. */
enum { FEW_OPERANDS = 4 };
static inline struct expr **expr_operand_room(struct arena *arena, const struct expr *expr,
                                              struct expr *few[FEW_OPERANDS])
{
    return expr->count <= FEW_OPERANDS ? few : NEW_ARRAY(arena, struct expr *, expr->count);
}

/* A node like `model` over other operands. It may fold into something else. */
struct expr *expr_rebuild(struct arena *arena, struct expr *model, struct expr **operands);

/* A copy of the node alone, whose flags and range the caller may set before sharing it. */
struct expr *expr_copy(struct arena *arena, const struct expr *expr);

bool expr_equal(const struct expr *left, const struct expr *right);

static inline struct expr *expr_int64(struct arena *arena, wide_int value)
{
    return expr_integer(arena, KRN_INT64, value);
}

static inline struct expr *expr_boolean(struct arena *arena, bool value)
{
    return expr_integer(arena, KRN_BOOL, value);
}

static inline bool expr_is_op(const struct expr *expr, enum op op)
{
    return expr->kind == EXPR_OPERATION && expr->op == op;
}

/* Whether its first operand decides which of the others are evaluated. */
static inline bool expr_short_circuits(const struct expr *expr)
{
    return expr->kind == EXPR_OPERATION && op_has(expr->op, TRAIT_SHORT_CIRCUITS);
}

/* Whether it calls a function whose vector form serves only some values. */
static inline bool expr_has_domain(const struct expr *expr)
{
    return expr->kind == EXPR_MATH && expr->math->domain != DOMAIN_ALL;
}

static inline bool expr_is_integer(const struct expr *expr)
{
    return expr->kind == EXPR_CONSTANT && type_is_whole(expr->type);
}

static inline bool expr_is_value(const struct expr *expr, wide_int value)
{
    return expr_is_integer(expr) && expr->range.low == value;
}

static inline struct interval interval_of_type(krn_type type)
{
    return (struct interval){type_lowest(type), type_highest(type)};
}

static inline bool interval_fits(struct interval range, krn_type type)
{
    return range.low >= type_lowest(type) && range.high <= type_highest(type);
}

/* ---- stmt.c ---- */

/* Appends a statement, whose operands are copied. */
struct stmt *block_add(struct arena *arena, struct block *block, enum stmt_kind kind, struct position position,
                       int count, struct expr *const *operands);
struct stmt *block_assign(struct arena *arena, struct block *block, struct position position, struct variable *variable,
                          struct expr *value);
struct stmt *block_if(struct arena *arena, struct block *block, struct position position, struct expr *condition);
struct stmt *block_range(struct arena *arena, struct block *block, struct position position, struct variable *counter,
                         struct expr *start, struct expr *stop, struct expr *step);
struct stmt *block_store(struct arena *arena, struct block *block, struct position position, struct memory *memory,
                         struct expr *offset, struct expr *value);
struct stmt *block_effect(struct arena *arena, struct block *block, struct position position, enum effect effect,
                          int count, struct expr *const *operands);
void block_append(struct block *block, struct stmt *stmt);
void block_splice(struct block *block, struct block other);

/* Makes the statement a scope that holds the block, which the next tidying dissolves. */
void stmt_replace(struct stmt *stmt, struct block block);

/* Removes and returns the first statement, or NULL. */
struct stmt *block_take(struct block *block);

/* Whether control never reaches the block's end. */
bool block_jumps(const struct block *block);

/* A block of this statement and none after it, to read or to clone. `room` holds a shallow copy. */
static inline struct block block_of_one(const struct stmt *stmt, struct stmt *room)
{
    *room = *stmt;
    room->next = NULL;
    return (struct block){room, room};
}

/* A deep copy, with fresh labels and counters, and fresh variables for those with a definition inside. `closed` says
 * that nothing after the block reads those of its outermost level. */
struct block block_clone(struct kernel *kernel, struct block block, bool closed);

static inline bool stmt_is_loop(const struct stmt *stmt)
{
    return stmt_table[stmt->kind].is_loop;
}

static inline bool stmt_is_jump(const struct stmt *stmt)
{
    return stmt_table[stmt->kind].is_jump;
}

static inline bool stmt_is_atomic(const struct stmt *stmt)
{
    return stmt->kind == STMT_EFFECT && effect_table[stmt->effect].is_atomic;
}

static inline bool stmt_is_barrier(const struct stmt *stmt)
{
    return stmt->kind == STMT_EFFECT && effect_table[stmt->effect].is_barrier;
}

/* Whether another thread's stores may become visible at it, or this one's to others. */
static inline bool stmt_orders_threads(const struct stmt *stmt)
{
    return stmt->kind == STMT_EFFECT && (!stmt_is_atomic(stmt) || stmt->variable);
}

/* ---- walk.c ---- */

typedef struct expr *expr_rewriter(struct expr *expr, void *state);
typedef bool expr_test(const struct expr *expr, void *state);
typedef bool stmt_test(const struct stmt *stmt, void *state);
typedef void stmt_changer(struct stmt *stmt, void *state);

/* Rewrites operands first. A node whose operands stay the same is not copied. */
struct expr *expr_rewrite(struct arena *arena, struct expr *expr, expr_rewriter *rewrite, void *state);
void stmt_rewrite(struct arena *arena, struct stmt *stmt, expr_rewriter *rewrite, void *state);
void block_rewrite(struct arena *arena, const struct block *block, expr_rewriter *rewrite, void *state);

/* Visits each statement, and then those inside it. `change` may alter anything of its statement but `next`. */
void stmt_change(struct stmt *stmt, stmt_changer *change, void *state);
void block_change(struct block *block, stmt_changer *change, void *state);

struct expr *expr_substitute(struct arena *arena, struct expr *expr, const struct variable *variable,
                             struct expr *value);
void block_substitute(struct arena *arena, const struct block *block, const struct variable *variable,
                      struct expr *value);

/* These stop at the first node that passes the test, and return it. A test that never passes visits all, in order. */
const struct expr *expr_find(const struct expr *expr, expr_test *test, void *state);
const struct stmt *stmt_find(const struct stmt *stmt, stmt_test *test, void *state);
const struct stmt *block_find(const struct block *block, stmt_test *test, void *state);

/* The first statement with an expression that passes. */
const struct stmt *block_find_expr(const struct block *block, expr_test *test, void *state);

/* Tests for the searches above. */
bool test_loads(const struct expr *expr, void *unused);
bool test_loads_private(const struct expr *expr, void *unused);
bool test_is_barrier(const struct stmt *stmt, void *unused);
bool test_is_call(const struct expr *expr, void *unused);
bool test_is_jump(const struct stmt *stmt, void *unused);
bool test_is_loop(const struct stmt *stmt, void *unused);
bool test_is_split_return(const struct stmt *stmt, void *unused); /* one that only some threads may take */
bool test_is_stmt(const struct stmt *stmt, void *wanted);
bool test_waits_for_lanes(const struct stmt *stmt, void *unused); /* a warp operation with a mask */
bool test_writes(const struct stmt *stmt, void *memory);

bool expr_reads(const struct expr *expr, const struct variable *variable);
bool block_reads(const struct block *block, const struct variable *variable);
bool stmt_is_effect(const struct stmt *stmt, enum effect effect);

/* Whether it has one value for as long as its variables are in scope. Needs usage_count. */
bool expr_is_steady(const struct expr *expr);

bool stmt_has_barrier(const struct stmt *stmt);
int block_size(const struct block *block);

/* Whether a jump in the statement goes to somewhere outside it. */
bool stmt_escapes(const struct stmt *stmt);

/* The outermost loop in the block that holds the statement, or NULL. */
const struct stmt *stmt_enclosing_loop(const struct block *block, const struct stmt *stmt);

/* Whether a break or a continue, as `kind` says, belongs to the loop around this block. */
bool block_has_loop_jump(const struct block *block, enum stmt_kind kind);

/* ---- usage.c ---- */

/* Fills in the members marked "from usage_count", and what the kernel does with each argument. */
void usage_count(struct kernel *kernel);

/* After a rewrite that has changed the values of assignments, but not where variables are assigned or read. */
void block_refresh_definitions(struct block *block);

/* ---- verify.c, dump.c ---- */

/* NULL, or what is wrong. */
const char *ir_verify(const struct kernel *kernel);

const char *ir_dump(const struct kernel *kernel);

#endif
