/* Prints lowered IR as CUDA C or OpenCL C. It knows only spelling. */
#ifndef KRN_CODEGEN_PRINT_PRINTER_H
#define KRN_CODEGEN_PRINT_PRINTER_H

#include "codegen/artifact.h"
#include "ir/ir.h"
#include "support/map.h"

/* What differs between the two languages, apart from the helpers. */
struct dialect_table {
    const char *types[KRN_FLOAT64 + 1];
    const char *spaces[SPACE_COUNT]; /* before a pointer's type */
    const char *suffix64, *function, *kernel, *restrict_word, *shared, *table;
};

/* Where a variable is declared: just before a statement, or as part of it. */
struct declaration {
    struct variable *variable; /* or else a transient array, or a group of variables */
    const struct memory *memory;
    struct group *group;
    enum declaration_form { DECLARE_IN_PLACE, DECLARE_BARE, DECLARE_ZEROED } form;
    struct declaration *next;
};

struct entry_names {
    const char *usual;
    const char *for_nvcc; /* where its headers have the usual one. Else NULL */
    bool is_changed;      /* the usual one is not the source's */
};

struct printer {
    struct arena *arena;
    struct kernel *kernel;
    bool is_cuda;
    const struct dialect_table *dialect;
    struct text *out;

    struct entry_names entry;
    struct map taken;            /* names in scope */
    LIST(const char *) in_scope; /* the same, in order */
    const char **variable_names, **memory_names, **function_names;

    struct compounds *compounds;

    struct map helper_names;
    struct text helpers;
    bool uses_subgroups;
    bool uses_float64, uses_int64_atomics, uses_votes, uses_grid_barrier, prints;
    LIST(struct fault_site) fault_sites;

    struct declaration **declarations;  /* by statement, in the order of the text */
    const struct place_in_text **homes; /* by variable and then by memory, for declarations_place */
    int statement, line;
    struct position position; /* of the latest statement of the user's */

    struct {
        bool separates_threads, guards_loops, in_guarded_loop, in_function;
        bool is_tangled, has_lost_threads;
        int barrier_loop_depth; /* of the innermost loop with a barrier that is being printed, or 0 */
    } pocl;

    struct {
        bool in_shared, in_global; /* whether races are looked for there */
    } races;
};

/* What the runtime must pass, in order. */
struct signature {
    LIST(struct parameter) parameters;
    LIST(const char *) declarations;
    LIST(const char *) remarks;
};

/* ---- source.c ---- */

/* Fills in the artifact's source, entry, parameters and fault sites, all in the kernel's arena. */
void print_kernel(struct kernel *kernel, struct artifact *artifact);

void print_array_declaration(struct printer *printer, const struct memory *memory, const char *prefix);

/* ---- signature.c ---- */

/* Those that stand for the arguments, the grid and the tables. */
struct signature signature_of_kernel(struct printer *printer);

/* `remark` is the parameter's line in the comment on top, or NULL. */
void signature_add(struct printer *printer, struct signature *signature, struct parameter parameter,
                   const char *declaration, const char *remark);

/* Names a parameter that is a number, and returns its declaration. */
const char *signature_declare_value(struct printer *printer, const struct variable *variable);

/* ---- banner.c ---- */

void print_banner(struct printer *printer, const struct signature *signature);

/* As Python, with every operation but the outermost in brackets. */
const char *formula_text(const struct kernel *kernel, struct formula formula);

/* ---- pocl.c ---- */

/* Decides which workarounds the kernel needs, before anything is printed. */
void pocl_prepare(struct printer *printer);
void pocl_begin_kernel(struct printer *printer);
void pocl_follow_barrier(struct printer *printer, int depth);

/* The first lines of a helper that must not be inlined. */
const char *pocl_stay_out_of_line(const struct printer *printer);

/* Goes before and after each statement. */
void pocl_isolate_loop(struct printer *printer, const struct stmt *stmt, int depth);

/* Likewise, and nearer to the statement. */
void pocl_pin_barrier(struct printer *printer, const struct stmt *stmt, bool is_after, int depth);

/* NULL, or a function that gives a zero, which must be combined with the operation's result by `^`. */
const char *pocl_hide_wrap(struct printer *printer, const struct expr *expr);

/* Goes before each loop. */
void pocl_keep_loop_scalar(struct printer *printer, const struct stmt *loop, int depth);

/* Returns whether it has printed an `if`, whose body the loop is then. */
bool pocl_guard_loop(struct printer *printer, const struct stmt *loop, int depth);

/* ---- places.c ---- */

/* Goes before a function's head. */
void places_begin(struct printer *printer, const struct function *function);

void places_note(struct printer *printer, struct position position);

/* Goes before each line. It prints nothing unless the kernel `has_lines`. */
void places_print(struct printer *printer);

/* ---- races.c ---- */

void races_prepare(struct printer *printer);

/* What goes before and after an element. It is "" unless the device finds races. */
const char *races_label(struct printer *printer, const struct memory *memory);

/* False if it has printed nothing, since the atomic needs no label. */
bool races_print_atomic(struct printer *printer, const struct stmt *stmt);

/* ---- c_library.c ---- */

/* A macro with no parameters spoils every use of its name, and one with parameters that of a function. */
bool c_library_has_constant(const char *name);
bool c_library_has_macro(const char *name);

/* Whether nvcc refuses a kernel of this name, and whether it may refuse anything else at the file's scope. */
bool c_library_refuses_function(const char *name);
bool c_library_declares(const char *name);

/* ---- names.c ---- */

/* An identifier like `wanted` that means nothing else here, until names_release. */
const char *names_claim(struct printer *printer, const char *wanted, bool at_file_scope);
void names_release(struct printer *printer, int count);

/* The same, where the C library's names do not matter. Programs rely on what this gives, so that must not change. */
const char *names_claim_public(struct printer *printer, const char *wanted, bool at_file_scope);

/* Claims the kernel's name, and fills in `entry`. */
void names_claim_entry(struct printer *printer);

/* Writes what must precede the kernel, and returns the name to define it under. */
const char *names_begin_entry(struct printer *printer);

/* Text that is safe inside a string literal. */
void print_escaped(struct text *text, const char *string, size_t length);

/* ---- lines.c ---- */

/* Breaks the line that is being written, if it is long. */
void lines_fold_last(struct text *text);

/* ---- declarations.c ---- */

struct declaration **declarations_place(struct printer *printer, const struct block *body);

/* ---- expressions.c ---- */

enum precedence {
    PRECEDENCE_CONVERTED, /* as ANY, where C converts the value to the right type by itself */
    PRECEDENCE_ANY,
    PRECEDENCE_OR,
    PRECEDENCE_AND,
    PRECEDENCE_BITS,
    PRECEDENCE_COMPARISON,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_UNARY,
    PRECEDENCE_POSTFIX
};

const char *type_spelling(struct printer *printer, krn_type type, int width);

/* The type of an element in memory. */
static inline krn_type storage_type(krn_type type)
{
    return type == KRN_BOOL ? KRN_UINT8 : type_is_half(type) ? KRN_UINT16 : type;
}

const char *storage_spelling(struct printer *printer, krn_type type, int width);

/* The same, for an access to this memory. Where that is aliased, the type is exempt from C's rule that one object has
 * one type. */
const char *element_spelling(struct printer *printer, const struct memory *memory, krn_type type, int width);

/* The function that reads one type's bits as another, where neither is a float of 16 bits. */
const char *reinterpretation(struct printer *printer, krn_type from, krn_type to, int width);

/* Most of the output is made of such pieces, and printf would take a tenth of the compiler's time. */
void print_between(struct printer *printer, const char *before, const char *text, const char *after);

/* In parentheses if it binds less tightly than `least`. */
void print_expr(struct printer *printer, const struct expr *expr, enum precedence least);
void print_arguments(struct printer *printer, int count, struct expr *const *operands);

/* ---- elements.c ---- */

/* Decides which arrays and variables are shown as structs and vectors, and defines their types. */
void compounds_prepare(struct printer *printer);

/* The type that its pointer or its declaration has. A `length` that is not NULL comes to count those. */
const char *memory_spelling(struct printer *printer, const struct memory *memory, int64_t *length);

/* An element that may be assigned, and a pointer to one. */
void print_element(struct printer *printer, const struct memory *memory, krn_type type, int width, struct expr *offset);
void print_pointer(struct printer *printer, const struct memory *memory, krn_type type, struct expr *offset);

/* ---- statements.c, effects.c ---- */

void print_body(struct printer *printer, const struct block *body);
void print_effect(struct printer *printer, const struct stmt *stmt, int depth);

/* ---- helpers.c: each defines its function on first use, and returns its name ---- */

/* True the first time that it is given a name, whose definition the caller then adds to `helpers`. */
bool helper_is_new(struct printer *printer, const char *name);

const char *helper(struct printer *printer, const char *name, krn_type type, int width);

/* These take a 16-bit float's bits to the float that holds it, and a number of type `from` to such bits. */
const char *helper_from_half(struct printer *printer, krn_type half);
const char *helper_to_half(struct printer *printer, krn_type half, krn_type from);

/* Rounds a number to bfloat16, and gives the float that holds it. */
const char *helper_round_bfloat(struct printer *printer, krn_type from);

/* A built-in function where there is one. */
const char *helper_atomic(struct printer *printer, enum effect effect, krn_type type, enum space space);

/* ---- warps.c ---- */

/* For an OpenCL device that has the operation. */
const char *warp_helper(struct printer *printer, enum warp_operation operation);

/* ---- cpu_math.c ---- */

/* Whether krn has a form of its own of this function for the target. */
bool cpu_math_has(const struct printer *printer, const struct expr *call);

/* That form, or else the driver's. Unless it `is_total`, it must be given only operands of the function's domain. */
const char *cpu_math_helper(struct printer *printer, const struct expr *call, bool *is_total);

/* ---- vector_helpers.c: what a CPU's vectors need beyond OpenCL's own functions ---- */

/* The type of a vector that may lie at any element of an array of any type. */
const char *unaligned_vector(struct printer *printer, krn_type type, int width);

/* Opens a conversion to a vector of this type. The operand and a closing bracket follow. */
void print_conversion_start(struct printer *printer, krn_type type, int width);

/* A function that says whether any lane is true, for a comparison's outcome in integers of this type. */
const char *any_lane_helper(struct printer *printer, krn_type type, int width);

/* A function like the one that is called, in which no lane's result depends on another lane. A scalar needs it only
 * where `cpu_math_has` the function. */
const char *math_helper(struct printer *printer, const struct expr *call);

/* Prints a vector that is made of other vectors' lanes. False, with nothing printed, if it is not of that kind. */
bool print_shuffle(struct printer *printer, const struct expr *pack);

void print_prefetch(struct printer *printer, const struct expr *load);

/* A function that rounds as the call does, in one instruction where the processor has that. NULL for any other call. */
const char *rounding_helper(struct printer *printer, const struct expr *call);

/* OpenCL cannot index a vector by a variable, so a loop over lanes goes through an array, `NAME_lanes`. */
void add_lanes(struct printer *printer, struct text *out, const char *name, krn_type type, int width);

/* A function is written apart, since what it uses must be defined before it. */
void add_function(struct printer *printer, const struct text *function);

/* ---- vector_integers.c ---- */

/* A function for a division or a conversion that a CPU would otherwise make lane by lane, or NULL. */
const char *vector_integer_helper(struct printer *printer, const struct expr *expr);

/* ---- transpositions.c ---- */

void print_transposition(struct printer *printer, const struct stmt *stmt);

/* ---- masked_accesses.c ---- */

/* The operands are those of a masked load or of a masked store. */
void print_masked_access(struct printer *printer, const struct memory *memory, krn_type type, int count,
                         struct expr *const *operands);

#endif
