/* Inference copies a struct's numbers into each helper that it inlines, and out again. This makes one variable of a
 * number and its copy, as a register allocator does.
 *
 *     self.x = ray.x
 *     item = self.x + step       =>      ray.x = ray.x + step
 *     self.x = item
 *     ray.x = self.x
 *
 * Two variables *clash* if one is assigned while the other is live, other than by a copy of that other. Those that do
 * not clash hold the same value wherever both are needed, so one can serve for both. */
#include "ir/analysis/interval.h"
#include "ir/analysis/live.h"
#include "ir/compound.h"
#include "ir/passes/polish/polish.h"

enum {
    MOST_JOINED = 512,      /* variables in one round, which bounds the table of clashes */
    MOST_VARIABLES = 16384, /* in the kernel. Finding the live ones takes their number times the branches */
    MOST_ROUNDS = 4         /* joining turns other assignments into copies, which no longer clash */
};

/* Of two that are joined, the one that the reader knows better stays. */
enum standing { STANDING_HIDDEN, STANDING_HIDDEN_PART, STANDING_ARGUMENT, STANDING_NAMED };

struct joiner {
    struct kernel *kernel;
    bool takes_arrays;
    int *numbers; /* by variable: its place in `members`, counted from 1 */
    LIST(struct variable *) members;
    LIST(const struct stmt *) copies;
    bool *clashes;           /* by two members */
    struct variable **heirs; /* by member: the variable that has taken its place, or NULL */
};

static enum standing standing_of(const struct variable *variable)
{
    if (polish_is_nameless(variable))
        return variable->whole ? STANDING_HIDDEN_PART : STANDING_HIDDEN;
    return variable->whole && variable->is_argument ? STANDING_ARGUMENT : STANDING_NAMED;
}

static bool is_part(const struct joiner *joiner, const struct variable *variable)
{
    return (variable->is_argument && strchr(variable->name, '.')) ||
           (variable->whole && (joiner->takes_arrays || variable->whole->compound->kind != COMPOUND_ARRAY));
}

/* Each of the user's names stays, except that a helper's struct becomes the caller's. */
static bool may_join(const struct variable *one, const struct variable *other)
{
    enum standing first = standing_of(one), second = standing_of(other);
    return first < STANDING_ARGUMENT || second < STANDING_ARGUMENT || text_equal(one->name, other->name) ||
           (one->whole && other->whole && (first == STANDING_ARGUMENT || second == STANDING_ARGUMENT));
}

static struct variable *source_of(const struct stmt *stmt)
{
    return stmt->kind == STMT_ASSIGN && stmt->operands[0]->kind == EXPR_VARIABLE ? stmt->operands[0]->variable : NULL;
}

static void enrol(struct joiner *joiner, struct variable *variable)
{
    if (joiner->numbers[variable->id])
        return;
    PUSH(joiner->kernel->arena, joiner->members, variable);
    joiner->numbers[variable->id] = joiner->members.count;
}

static bool note_copy(const struct stmt *stmt, void *state)
{
    struct joiner *joiner = state;
    struct variable *source = source_of(stmt), *copy = stmt->variable;
    if (!source || !variable_is_assignable(source) || source->type != copy->type || source->width != copy->width ||
        (!is_part(joiner, source) && !is_part(joiner, copy)) || !may_join(source, copy))
        return false;
    struct kernel *kernel = joiner->kernel;
    if (!joiner->numbers)
        joiner->numbers = NEW_ARRAY(kernel->arena, int, kernel->variables.count);
    enrol(joiner, source);
    enrol(joiner, copy);
    PUSH(kernel->arena, joiner->copies, stmt);
    return joiner->members.count >= MOST_JOINED;
}

static bool *clash_of(const struct joiner *joiner, int one, int other)
{
    return &joiner->clashes[one < other ? one * joiner->members.count + other : other * joiner->members.count + one];
}

static void note_clashes(const struct stmt *stmt, const bool *live, void *state)
{
    const struct joiner *joiner = state;
    int own = joiner->numbers[stmt->variable->id] - 1;
    for (int i = 0; own >= 0 && i < joiner->members.count; i++)
        if (live[joiner->members.items[i]->id] && joiner->members.items[i] != source_of(stmt))
            *clash_of(joiner, own, i) = true;
}

static void keep_apart(const struct joiner *joiner, int member)
{
    for (int i = 0; i < joiner->members.count; i++)
        *clash_of(joiner, member, i) = true;
}

static bool keep_counter_apart(const struct stmt *stmt, void *state)
{
    const struct joiner *joiner = state;
    if (stmt_is_loop(stmt) && stmt->variable && joiner->numbers[stmt->variable->id])
        keep_apart(joiner, joiner->numbers[stmt->variable->id] - 1);
    return false;
}

/* A variable that may be read unassigned holds a zero that no statement shows, so it is left alone. */
static void find_clashes(struct joiner *joiner, const struct function *function)
{
    int count = joiner->members.count;
    joiner->clashes = NEW_ARRAY(joiner->kernel->arena, bool, count *count);
    const bool *is_unassigned = live_at_assignments(joiner->kernel, function, note_clashes, joiner);
    for (int i = 0; i < count; i++)
        if (is_unassigned[joiner->members.items[i]->id])
            keep_apart(joiner, i);
    block_find(&function->body, keep_counter_apart, joiner);
}

static struct variable *heir_of(const struct joiner *joiner, struct variable *variable)
{
    while (joiner->numbers[variable->id] && joiner->heirs[joiner->numbers[variable->id] - 1])
        variable = joiner->heirs[joiner->numbers[variable->id] - 1];
    return variable;
}

/* False if they must stay apart, or are one already. */
static bool join(const struct joiner *joiner, struct variable *one, struct variable *other)
{
    bool stays = standing_of(one) != standing_of(other) ? standing_of(one) > standing_of(other) : one->id < other->id;
    struct variable *heir = stays ? one : other, *gone = stays ? other : one;
    int kept = joiner->numbers[heir->id] - 1, lost = joiner->numbers[gone->id] - 1;
    if (heir == gone || *clash_of(joiner, kept, lost) || !may_join(heir, gone))
        return false;
    for (int i = 0; i < joiner->members.count; i++)
        *clash_of(joiner, kept, i) |= *clash_of(joiner, lost, i);
    heir->range = interval_join(heir->range, gone->range);
    heir->limit = interval_join(heir->limit, gone->limit);
    joiner->heirs[lost] = heir;
    return true;
}

static struct expr *read_heir(struct expr *expr, void *state)
{
    const struct joiner *joiner = state;
    struct variable *heir = expr->kind == EXPR_VARIABLE ? heir_of(joiner, expr->variable) : NULL;
    return heir && heir != expr->variable ? expr_variable(joiner->kernel->arena, heir) : expr;
}

static void use_heirs(struct stmt *stmt, void *state)
{
    const struct joiner *joiner = state;
    for (int i = 0; i < stmt->count; i++)
        stmt->operands[i] = expr_rewrite(joiner->kernel->arena, stmt->operands[i], read_heir, state);
    if (stmt->variable)
        stmt->variable = heir_of(joiner, stmt->variable);
    if (stmt->variable && source_of(stmt) == stmt->variable)
        polish_drop(stmt);
}

static bool join_once(struct kernel *kernel, struct function *function)
{
    /* The copies of a schedule's local arrays must stay alike, to become loops again. */
    struct joiner joiner = {.kernel = kernel, .takes_arrays = text_equal(kernel->schedule, "none")};
    block_find(&function->body, note_copy, &joiner);
    if (!joiner.copies.count)
        return false;
    find_clashes(&joiner, function);
    joiner.heirs = NEW_ARRAY(kernel->arena, struct variable *, joiner.members.count);
    bool has_joined = false;
    for (int i = 0; i < joiner.copies.count; i++) {
        const struct stmt *copy = joiner.copies.items[i];
        has_joined |= join(&joiner, heir_of(&joiner, copy->variable), heir_of(&joiner, source_of(copy)));
    }
    if (has_joined)
        block_change(&function->body, use_heirs, &joiner);
    return has_joined;
}

void polish_join_structs(struct kernel *kernel)
{
    bool has_joined = false;
    FOR_EACH_FUNCTION (kernel, each)
        for (int round = 0;
             round < MOST_ROUNDS && kernel->variables.count <= MOST_VARIABLES && join_once(kernel, *each); round++)
            has_joined = true;
    if (has_joined)
        usage_count(kernel);
}
