/* Joins the variables of a copy, so that a sum in a loop again looks as the schedule's steps expect.
 *
 *     before = total
 *     after = before + x      =>      total = total + x
 *     total = after
 *
 * Legal unless one of the two is given another value while the other's is still needed. */
#include "ir/analysis/live.h"
#include "ir/gradient/gradient.h"
#include "ir/passes/passes.h"

/* The table of conflicts takes the square of this. Copies beyond it stay, which only costs speed. */
enum { MOST_JOINED = 2048 };

struct joiner {
    struct arena *arena;
    int *places;    /* by variable: 1 more than its place in the list, or 0 */
    bool *is_bound; /* by variable: a range reads it, and its body must not change it */
    LIST(struct variable *) variables;
    LIST(const struct stmt *) copies;
    bool *conflicts;
    int *joined_to;
};

static bool mark_bound(const struct expr *expr, void *state)
{
    if (expr->kind == EXPR_VARIABLE)
        ((struct joiner *)state)->is_bound[expr->variable->id] = true;
    return false;
}

static bool note_bounds(const struct stmt *stmt, void *joiner)
{
    for (int i = 0; stmt->kind == STMT_RANGE && i < stmt->count; i++)
        expr_find(stmt->operands[i], mark_bound, joiner);
    return false;
}

static struct variable *copied_by(const struct stmt *stmt)
{
    return stmt->kind == STMT_ASSIGN && stmt->operands[0]->kind == EXPR_VARIABLE ? stmt->operands[0]->variable : NULL;
}

static bool note_copy(const struct stmt *stmt, void *state)
{
    struct joiner *joiner = state;
    struct variable *sides[] = {stmt->variable, copied_by(stmt)};
    if (!sides[1] || !variable_is_assignable(sides[1]) || (sides[0]->settled && sides[1]->settled) ||
        joiner->is_bound[sides[0]->id] || joiner->is_bound[sides[1]->id])
        return false;
    for (int side = 0; side < 2; side++)
        if (!joiner->places[sides[side]->id]) {
            PUSH(joiner->arena, joiner->variables, sides[side]);
            joiner->places[sides[side]->id] = joiner->variables.count;
        }
    PUSH(joiner->arena, joiner->copies, stmt);
    return joiner->variables.count >= MOST_JOINED;
}

static bool *conflict(const struct joiner *joiner, int one, int other)
{
    return &joiner->conflicts[one < other ? one * joiner->variables.count + other
                                          : other * joiner->variables.count + one];
}

static void note_conflicts(const struct stmt *stmt, const bool *live, void *state)
{
    const struct joiner *joiner = state;
    int place = joiner->places[stmt->variable->id] - 1;
    for (int i = 0; place >= 0 && i < joiner->variables.count; i++)
        if (live[joiner->variables.items[i]->id] && joiner->variables.items[i] != copied_by(stmt))
            *conflict(joiner, place, i) = true;
}

static int root_of(const struct joiner *joiner, const struct variable *variable)
{
    int place = joiner->places[variable->id] - 1;
    while (joiner->joined_to[place])
        place = joiner->joined_to[place] - 1;
    return place;
}

static void join(struct joiner *joiner, const struct stmt *copy)
{
    int kept = root_of(joiner, copy->variable), dropped = root_of(joiner, copied_by(copy));
    if (kept == dropped || *conflict(joiner, kept, dropped))
        return;
    if (joiner->variables.items[dropped]->role == VARIABLE_NAMED) {
        joiner->variables.items[kept]->name = joiner->variables.items[dropped]->name;
        joiner->variables.items[kept]->role = VARIABLE_NAMED;
    }
    joiner->variables.items[kept]->adds_in_any_order &= joiner->variables.items[dropped]->adds_in_any_order;
    joiner->joined_to[dropped] = kept + 1;
    for (int i = 0; i < joiner->variables.count; i++)
        *conflict(joiner, kept, i) |= *conflict(joiner, dropped, i);
}

static struct expr *read_joined(struct expr *expr, void *state)
{
    const struct joiner *joiner = state;
    return expr->kind == EXPR_VARIABLE && joiner->places[expr->variable->id]
               ? expr_variable(joiner->arena, joiner->variables.items[root_of(joiner, expr->variable)])
               : expr;
}

static void assign_joined(struct stmt *stmt, void *state)
{
    const struct joiner *joiner = state;
    if (stmt->variable && joiner->places[stmt->variable->id])
        stmt->variable = joiner->variables.items[root_of(joiner, stmt->variable)];
}

void join_copies(struct kernel *kernel)
{
    struct arena *arena = kernel->arena;
    struct block *body = &kernel->entry->body;
    struct joiner joiner = {.arena = arena,
                            .places = NEW_ARRAY(arena, int, kernel->variables.count),
                            .is_bound = NEW_ARRAY(arena, bool, kernel->variables.count)};
    usage_count(kernel);
    block_find(body, note_bounds, &joiner);
    block_find(body, note_copy, &joiner);
    joiner.conflicts = NEW_ARRAY(arena, bool, joiner.variables.count *joiner.variables.count);
    joiner.joined_to = NEW_ARRAY(arena, int, joiner.variables.count);
    live_at_assignments(kernel, kernel->entry, note_conflicts, &joiner);
    /* The later copies are those at the ends of loops and branches, which matter most. */
    for (int i = joiner.copies.count - 1; i >= 0; i--)
        join(&joiner, joiner.copies.items[i]);
    block_rewrite(arena, body, read_joined, &joiner);
    block_change(body, assign_joined, &joiner);
    clean_up(kernel);
}
