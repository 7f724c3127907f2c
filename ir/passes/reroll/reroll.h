/* What the parts of the pass that turns copies back into loops share. reroll.c has its picture. */
#ifndef KRN_IR_PASSES_REROLL_REROLL_H
#define KRN_IR_PASSES_REROLL_REROLL_H

#include "ir/passes/passes.h"
#include "ir/repetition.h"
#include "support/map.h"

/* Nodes in a loop's trips together. A vendor's compiler may refuse to unroll more, and would then keep the arrays in
 * memory. Each loop has two trips or more, so this bounds their nesting too. */
enum { LARGEST_LOOP = 1 << 13, DEEPEST_LOOPS = 14 };

/* The counter of a loop over the rows of a window. */
#define ROW "row"

/* The variables of one name and type, as the elements of an array. A vector, or a word of narrow elements, is several.
 */
struct family {
    struct memory *memory;
    LIST(struct variable *) members; /* by element; NULL in a gap */
    struct variable *result;         /* of the atomics that assign its members, for now */
    int first;                       /* the number of its first element among those of all families */
};

/* What the pass knows of a variable that was there before it. */
struct membership {
    struct family *family; /* NULL for one that stays a variable */
    int element;           /* its first */
    bool is_fresh;         /* nothing reads it but what follows its first assignment in the same block */
};

/* What a new loop is to be shown as counting. */
struct meaning {
    const char *name; /* or NULL */
    int start;
};

struct roller {
    struct kernel *kernel;
    struct arena *arena;
    int first_memory;  /* the families' memories come from here on, in order */
    int first_counter; /* and so do the counters of the new loops, among the variables */
    LIST(struct family *) families;
    struct map names;                    /* of the families */
    LIST(struct membership) memberships; /* by variable */
    LIST(struct meaning) meanings;       /* by new counter */
    int elements;                        /* of all families */
    int64_t patience;                    /* nodes that may still be compared, which keeps the search linear */
};

/* A subscript of a family: a constant, and a multiple of each of some new counters. */
struct subscript {
    int64_t constant;
    int count;
    struct subscript_term {
        struct variable *counter;
        int64_t step;
    } terms[DEEPEST_LOOPS];
};

static inline struct family *family_of(const struct roller *roller, const struct memory *memory)
{
    int index = memory ? memory->id - roller->first_memory : -1;
    return index >= 0 && index < roller->families.count ? roller->families.items[index] : NULL;
}

static inline bool is_new_array(const struct roller *roller, const struct memory *memory)
{
    return memory && memory->id >= roller->first_memory;
}

static inline bool is_new_loop(const struct roller *roller, const struct stmt *stmt)
{
    return stmt->kind == STMT_FOR && stmt->variable && stmt->variable->id >= roller->first_counter;
}

/* A new loop counts from 0, until counters_name. */
static inline int trips_of(const struct variable *counter)
{
    return (int)counter->range.high + 1;
}

/* ---- prepare.c ---- */

/* Makes the copies in the kernel alike, and cleans up. */
void copies_prepare(struct roller *roller);

/* Puts in place what stmt_replace has left in scopes. A remark passes to the next statement that there is. */
void scopes_dissolve(struct block *block);

/* Whether a step has made the variable, and ended its name so. */
bool variable_is_named(const struct variable *variable, const char *ending);

/* The offset as a sum that ends with its one constant, if it has any. */
struct expr *offset_with_constant_last(struct arena *arena, struct expr *offset);

/* ---- windows.c ---- */

/* Gathers the loads of each array in a stretch of statements that has no control flow, and gives their variables
 * elements in the order of the addresses. */
void windows_gather(struct roller *roller, struct block *block);

int64_t common_divisor(int64_t one, int64_t other);

/* Whether the vendor's code for its operands may branch, as that of a division does. */
bool stmt_hides_branch(const struct stmt *stmt);
bool test_hides_branch(const struct expr *expr, void *unused);

/* ---- words.c ---- */

/* Some of the bytes of a variable, which may be a vector, or hold narrow elements in words. */
struct piece {
    struct variable *variable; /* NULL if the expression is no such thing */
    int start, size;           /* in bytes */
};

/* The expression's value is that piece's: in its own type, or as an unsigned integer where the type is wider. */
struct piece piece_of(const struct expr *expr);

/* The value of that type that starts at that byte of the variable. */
struct expr *piece_expr(struct arena *arena, struct variable *variable, int start, krn_type type);

/* Rewrites each element in the value of a store to the memory, in order. NULL if that is no wide store of them. */
struct expr *lanes_rewrite(struct arena *arena, const struct memory *memory, struct expr *value, expr_rewriter *rewrite,
                           void *state);

/* ---- families.c ---- */

struct membership *membership_of(struct roller *roller, const struct variable *variable);
struct family *family_named(struct roller *roller, const char *name, krn_type type);
void family_place(struct roller *roller, struct family *family, struct variable *variable, int element);

/* How many of the family's elements a value of that type and width covers. */
int family_span(const struct family *family, krn_type type, int width);

/* Turns the variables into their families' elements. */
void families_enter(struct roller *roller);

struct subscript subscript_of(const struct expr *offset);
int64_t subscript_step(const struct subscript *subscript, const struct variable *counter);
struct expr *subscript_expr(struct arena *arena, const struct subscript *subscript);

/* Visits each value that the subscript takes, with the trip of `counter` in which it does. */
typedef void element_visitor(int element, int trip, void *state);
void subscript_visit(const struct subscript *subscript, const struct variable *counter, element_visitor *visit,
                     void *state);

/* Signed arithmetic that is known not to overflow, or unsigned. */
struct expr *exact_binary(struct arena *arena, enum op op, struct expr *left, struct expr *right);

/* ---- match.c ---- */

/* The integers in which a copy may differ from its model, in the order of the model's text. */
typedef LIST(int64_t) blanks;

/* A rewriter, whose state is an arena: `i + 2 - 1` becomes `i + 1`. */
struct expr *add_constants_up(struct expr *expr, void *arena);

/* Equal for statements that may match. */
unsigned stmt_shape(const struct stmt *stmt);

/* Whether `copy` is `model` with other integers, which it then appends. */
bool stmt_matches(struct roller *roller, const struct stmt *model, const struct stmt *copy, blanks *values);

/* How each blank follows a counter. */
struct progression {
    struct variable *counter;
    const int64_t *starts, *steps;
    int next;
};

/* Rewrites the model, so that each trip computes what its copy did. */
void stmt_generalise(struct roller *roller, struct stmt *model, struct progression *progression);

/* ---- runs.c ---- */

/* Makes a loop of each run of copies, however short. */
void runs_roll(struct roller *roller, struct block *block);

/* About how many lines of text they take. */
int stmt_lines(const struct stmt *stmt);
int block_lines(const struct block *block);

/* Whether a loop is no longer than its trips, of so many lines each, would be. */
bool loop_saves_lines(int trips, int lines);

/* ---- join.c ---- */

/* Makes one loop of neighbours that have the same trips. */
void loops_join(struct roller *roller, struct block *block);

/* ---- arrays.c ---- */

/* Turns each family into the arrays that the loops need, and the rest of it into variables again. */
void families_leave(struct roller *roller);

/* ---- reads.c ---- */

void reads_improve(struct roller *roller);

/* ---- unrolling.c ---- */

/* Notes in each loop how far the vendor's compiler would unroll it as it is now. */
void unrolling_foresee(struct roller *roller);

/* Keeps that note only where the loop has come to read a new array. */
void unrolling_settle(struct roller *roller);

/* ---- counters.c ---- */

struct meaning *meaning_of(struct roller *roller, const struct variable *counter);

/* Of a loop whose first and last trips are these copies. */
struct meaning meaning_between(const struct repetition *first, const struct repetition *last, int trips);

/* Gives each new loop its name and its start. */
void counters_name(struct roller *roller);

/* ---- replay.c ---- */

/* NULL, or how the two differ. */
const char *replay_fault(const struct roller *roller, const struct block *copies, const struct block *loops);

#endif
