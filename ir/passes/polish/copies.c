/* Computes a value in the variable that it is then copied to.
 *
 *     next = y + dy                    y = y + dy                 total = 0.0                  beads = 0.0
 *     x = x + dx         =>            x = x + dx                 for ...: total += t    =>    for ...: beads += t
 *     y = next                                                    beads = total
 *
 * On the left, nothing in between may use `y`. On the right, `beads` has no other assignment and `total` no later one,
 * so the two are equal wherever `beads` is read. */
#include "ir/compound.h"
#include "ir/passes/polish/polish.h"

enum { LOOK_AHEAD = 12 /* statements, in which a temporary's use is sought */, LARGEST_MOVED = 10 /* nodes */ };

struct merger {
    struct kernel *kernel;
    int *assignments, *reads;  /* by variable: those above the statement at hand */
    struct variable **renamed; /* by variable */
    bool has_renamed;
};

static struct variable *copied_by(const struct stmt *stmt)
{
    if (stmt->kind != STMT_ASSIGN || stmt->operands[0]->kind != EXPR_VARIABLE)
        return NULL;
    struct variable *source = stmt->operands[0]->variable;
    return source->width == stmt->variable->width && variable_is_assignable(source) ? source : NULL;
}

/* A dropped statement is an empty scope. */
static bool is_simple(const struct stmt *stmt)
{
    return stmt->kind == STMT_ASSIGN || stmt->kind == STMT_STORE || (stmt->kind == STMT_SCOPE && !stmt->body.first);
}

static bool uses(const struct stmt *stmt, const struct variable *variable)
{
    for (int i = 0; i < stmt->count; i++)
        if (expr_reads(stmt->operands[i], variable))
            return true;
    return stmt->variable == variable;
}

static void assign_early(struct stmt *stmt, void *unused)
{
    (void)unused;
    const struct variable *temporary = stmt->variable;
    if (stmt->kind != STMT_ASSIGN || temporary->reads != 1 || !temporary->definition)
        return;
    struct stmt *copy = stmt->next;
    for (int seen = 0; copy && copied_by(copy) != temporary; copy = copy->next)
        if (++seen == LOOK_AHEAD || !is_simple(copy))
            return;
    if (!copy || (temporary->role != VARIABLE_TEMPORARY && !text_equal(temporary->name, copy->variable->name)))
        return;
    for (const struct stmt *between = stmt->next; between != copy; between = between->next)
        if (uses(between, copy->variable))
            return;
    stmt->variable = copy->variable;
    polish_drop(copy);
}

/* The parts of a struct are computed one after another, and only then used, so clean_up cannot fold them. */
static void compute_at_use(struct stmt *stmt, void *state)
{
    const struct kernel *kernel = state;
    const struct variable *temporary = stmt->variable;
    if (stmt->kind != STMT_ASSIGN || !polish_is_nameless(temporary) || temporary->reads != 1 ||
        !temporary->definition || (temporary->whole && temporary->whole->compound->kind != COMPOUND_STRUCT) ||
        temporary->width)
        return;
    struct expr *value = stmt->operands[0];
    if (value->size > LARGEST_MOVED || polish_may_fuse(kernel, value))
        return;
    struct stmt *user = stmt->next;
    for (int seen = 0; user && is_simple(user) && seen < LOOK_AHEAD; user = user->next, seen++) {
        for (int i = 0; i < user->count; i++) {
            if (expr_reads(user->operands[i], temporary)) {
                user->operands[i] = expr_substitute(kernel->arena, user->operands[i], temporary, value);
                polish_drop(stmt);
                return;
            }
        }
        if (user->variable ? expr_reads(value, user->variable) : user->memory && value->loads)
            return;
    }
}

static bool count_read(const struct expr *expr, void *reads)
{
    if (expr->kind == EXPR_VARIABLE)
        ((int *)reads)[expr->variable->id]++;
    return false;
}

/* A variable that the user named gives way only where it is a total that is now done with, and no part of a struct. */
static bool may_lose_name(const struct merger *merger, const struct variable *source, const struct variable *copy)
{
    return source->role == VARIABLE_TEMPORARY ||
           (source->owner && copy->owner && copy->role == VARIABLE_NAMED && !source->definition &&
            merger->reads[source->id] == source->reads && !strchr(source->name, '.'));
}

static void merge_copy(struct stmt *stmt, void *state)
{
    struct merger *merger = state;
    for (int i = 0; i < stmt->count; i++)
        expr_find(stmt->operands[i], count_read, merger->reads);
    if (!stmt->variable)
        return;
    merger->assignments[stmt->variable->id]++;
    struct variable *source = copied_by(stmt), *copy = stmt->variable;
    if (!source || !copy->definition || merger->assignments[source->id] != source->assignments)
        return;
    if (!source->definition && (copy->role == VARIABLE_TEMPORARY || text_equal(copy->name, source->name)))
        merger->renamed[copy->id] = source;
    else if (!merger->renamed[source->id] && may_lose_name(merger, source, copy))
        merger->renamed[source->id] = copy;
    else
        return;
    merger->has_renamed = true;
    polish_drop(stmt);
}

static struct variable *final_name(const struct merger *merger, struct variable *variable)
{
    while (merger->renamed[variable->id])
        variable = merger->renamed[variable->id];
    return variable;
}

static struct expr *rename_read(struct expr *expr, void *state)
{
    const struct merger *merger = state;
    return expr->kind == EXPR_VARIABLE && merger->renamed[expr->variable->id]
               ? expr_variable(merger->kernel->arena, final_name(merger, expr->variable))
               : expr;
}

static void rename_in(struct stmt *stmt, void *state)
{
    const struct merger *merger = state;
    for (int i = 0; i < stmt->count; i++)
        stmt->operands[i] = expr_rewrite(merger->kernel->arena, stmt->operands[i], rename_read, state);
    if (stmt->variable)
        stmt->variable = final_name(merger, stmt->variable);
}

void polish_fold_temporaries(struct kernel *kernel)
{
    FOR_EACH_FUNCTION (kernel, each)
        block_change(&(*each)->body, compute_at_use, kernel);
}

void polish_merge_copies(struct kernel *kernel)
{
    int count = kernel->variables.count;
    struct merger merger = {.kernel = kernel,
                            .assignments = NEW_ARRAY(kernel->arena, int, count),
                            .reads = NEW_ARRAY(kernel->arena, int, count),
                            .renamed = NEW_ARRAY(kernel->arena, struct variable *, count)};
    FOR_EACH_FUNCTION (kernel, each) {
        block_change(&(*each)->body, assign_early, NULL);
        block_change(&(*each)->body, merge_copy, &merger);
        if (merger.has_renamed)
            block_change(&(*each)->body, rename_in, &merger);
    }
}
