/* Walks backwards with a set of variables, which a read adds to and an assignment takes from. */
#include "ir/analysis/live.h"

/* A loop or a scope around the statement at hand, with what is live where its jumps lead. */
struct exit {
    const struct stmt *stmt;
    const bool *after, *next_trip;
    const struct exit *outer;
};

struct walker {
    const struct reentry *reentry; /* or NULL, and then there is a visitor */
    live_visitor *visit;
    void *state;
    struct arena *arena;
    size_t count; /* of variables */
    bool **at_sites;
    LIST(bool *) sets; /* the first `used` belong to the statements around the one at hand, and the rest are free */
    int used;
    bool is_rough; /* in a loop whose next trip is not yet known */
};

/* The copy lasts until the statement at hand has been walked. */
static bool *copy_set(struct walker *walker, const bool *set)
{
    if (walker->used == walker->sets.count)
        PUSH(walker->arena, walker->sets, NEW_ARRAY(walker->arena, bool, walker->count));
    return memcpy(walker->sets.items[walker->used++], set, sizeof *set * walker->count);
}

static void add_set(const struct walker *walker, bool *set, const bool *other)
{
    for (size_t i = 0; i < walker->count; i++)
        set[i] |= other[i];
}

static bool add_read(const struct expr *expr, void *set)
{
    if (expr->kind == EXPR_VARIABLE)
        ((bool *)set)[expr->variable->id] = true;
    return false;
}

static void add_operands(const struct stmt *stmt, bool *set)
{
    for (int i = 0; i < stmt->count; i++)
        expr_find(stmt->operands[i], add_read, set);
}

static void walk_jump(const struct walker *walker, const struct stmt *jump, const struct exit *exit, bool *live)
{
    memset(live, 0, sizeof *live * walker->count);
    for (; exit && jump->kind != STMT_RETURN; exit = exit->outer) {
        if (jump->kind == STMT_LEAVE ? exit->stmt->label == jump->label : stmt_is_loop(exit->stmt)) {
            add_set(walker, live, jump->kind == STMT_CONTINUE ? exit->next_trip : exit->after);
            return;
        }
    }
}

static void walk_block(struct walker *walker, const struct block *block, const struct exit *outer, bool *live);

/* One walk finds all that is live at the start of a trip, since a later trip reads nothing that the first could not.
 * Only the sites or visits within need a second, which starts from that. */
static void walk_loop(struct walker *walker, const struct stmt *loop, const struct exit *outer, bool *live)
{
    struct exit exit = {loop, copy_set(walker, live), live, outer};
    bool was_rough = walker->is_rough;
    add_operands(loop, live);
    bool *in_trip = copy_set(walker, live);
    walker->is_rough = true;
    walk_block(walker, &loop->body, &exit, in_trip);
    walker->is_rough = was_rough;
    add_set(walker, live, in_trip);
    if (loop->variable)
        live[loop->variable->id] = false;
    if (!was_rough && (walker->visit || reentry_last_site(walker->reentry, &loop->body)))
        walk_block(walker, &loop->body, &exit, copy_set(walker, live));
}

static void walk_stmt(struct walker *walker, const struct stmt *stmt, const struct exit *outer, bool *live)
{
    int site = walker->reentry ? reentry_number(walker->reentry, stmt) : 0, used = walker->used;
    if (site) {
        add_set(walker, walker->at_sites[site - 1], live);
    } else if (stmt_is_loop(stmt)) {
        walk_loop(walker, stmt, outer, live);
    } else if (stmt_is_jump(stmt)) {
        walk_jump(walker, stmt, outer, live);
    } else if (stmt->kind == STMT_SCOPE) {
        walk_block(walker, &stmt->body, &(struct exit){stmt, copy_set(walker, live), NULL, outer}, live);
    } else if (stmt->kind == STMT_IF) {
        bool *otherwise = copy_set(walker, live);
        walk_block(walker, &stmt->body, outer, live);
        walk_block(walker, &stmt->otherwise, outer, otherwise);
        add_set(walker, live, otherwise);
    } else if (stmt->variable) {
        if (walker->visit && !walker->is_rough)
            walker->visit(stmt, live, walker->state);
        live[stmt->variable->id] = false;
    }
    add_operands(stmt, live);
    walker->used = used;
}

/* Turns what is live after the block into what is live before it. */
static void walk_block(struct walker *walker, const struct block *block, const struct exit *outer, bool *live)
{
    LIST(const struct stmt *) stmts = {0};
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        PUSH(walker->arena, stmts, stmt);
    while (stmts.count)
        walk_stmt(walker, stmts.items[--stmts.count], outer, live);
}

bool **live_at_sites(const struct reentry *reentry)
{
    struct kernel *kernel = reentry->kernel;
    struct walker walker = {.reentry = reentry,
                            .arena = kernel->arena,
                            .count = (size_t)kernel->variables.count,
                            .at_sites = NEW_ARRAY(kernel->arena, bool *, reentry->sites.count)};
    for (int i = 0; i < reentry->sites.count; i++)
        walker.at_sites[i] = NEW_ARRAY(kernel->arena, bool, kernel->variables.count);
    walk_block(&walker, &kernel->entry->body, NULL, NEW_ARRAY(kernel->arena, bool, kernel->variables.count));
    return walker.at_sites;
}

bool *live_at_assignments(struct kernel *kernel, const struct function *function, live_visitor *visit, void *state)
{
    struct walker walker = {
        .visit = visit, .state = state, .arena = kernel->arena, .count = (size_t)kernel->variables.count};
    bool *live = NEW_ARRAY(kernel->arena, bool, kernel->variables.count);
    walk_block(&walker, &function->body, NULL, live);
    return live;
}
