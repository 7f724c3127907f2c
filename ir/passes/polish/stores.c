/* Drops an assignment that every path overwrites, or ends after, before it reads the variable.
 *
 *     total = 0
 *     total = a[i]       =>      total = a[i]
 *
 * It walks backwards with the set of live variables. A loop is walked once, since all that it reads, and all that is
 * live where it may jump to, is taken to be live between its trips. */
#include "ir/passes/polish/polish.h"

/* A loop or a scope around the statement at hand, with what is live where its jumps lead. */
struct exit {
    const struct stmt *stmt;
    const uint64_t *live;
    const struct exit *outer;
};

struct sweeper {
    struct arena *arena;
    int *bits; /* by variable: its place in a set, counted from 1. Those with one value need none */
    size_t words;
    bool *is_read;             /* by variable, for those */
    LIST(struct stmt *) stmts; /* of every open block */
    LIST(uint64_t *) sets;     /* the first `used` belong to the statements around the one at hand */
    int used;
};

static uint64_t *copy_set(struct sweeper *sweeper, const uint64_t *set)
{
    if (sweeper->used == sweeper->sets.count)
        PUSH(sweeper->arena, sweeper->sets, NEW_ARRAY(sweeper->arena, uint64_t, sweeper->words));
    return memcpy(sweeper->sets.items[sweeper->used++], set, sizeof *set * sweeper->words);
}

static void add_reads(const struct sweeper *sweeper, const struct expr *expr, uint64_t *live)
{
    if (expr->kind == EXPR_VARIABLE) {
        int bit = sweeper->bits[expr->variable->id];
        live[bit / 64] |= (uint64_t)1 << bit % 64;
        sweeper->is_read[expr->variable->id] = true;
    }
    for (int i = 0; i < expr->count; i++)
        add_reads(sweeper, expr->operands[i], live);
}

static void add_operands(const struct sweeper *sweeper, const struct stmt *stmt, uint64_t *live)
{
    for (int i = 0; i < stmt->count; i++)
        add_reads(sweeper, stmt->operands[i], live);
}

static void add_set(const struct sweeper *sweeper, const uint64_t *set, uint64_t *live)
{
    for (size_t i = 0; i < sweeper->words; i++)
        live[i] |= set[i];
}

/* Whether the variable was live, which it is not before an assignment. */
static bool kill(const struct sweeper *sweeper, const struct variable *variable, uint64_t *live)
{
    int bit = sweeper->bits[variable->id];
    bool was_live = bit ? live[bit / 64] >> bit % 64 & 1 : sweeper->is_read[variable->id];
    live[bit / 64] &= ~((uint64_t)1 << bit % 64);
    return was_live;
}

/* Adds what is live where the jump leads, if that is one of these exits. */
static void add_target(const struct sweeper *sweeper, const struct stmt *jump, const struct exit *exit, uint64_t *live)
{
    for (; exit && jump->kind != STMT_RETURN; exit = exit->outer) {
        if (jump->kind == STMT_LEAVE ? exit->stmt->label == jump->label : stmt_is_loop(exit->stmt)) {
            add_set(sweeper, exit->live, live);
            return;
        }
    }
}

struct trips {
    const struct sweeper *sweeper;
    const struct exit *outer;
    uint64_t *live; /* between them */
};

static bool add_to_trips(const struct stmt *stmt, void *state)
{
    const struct trips *trips = state;
    add_operands(trips->sweeper, stmt, trips->live);
    if (stmt->kind == STMT_LEAVE)
        add_target(trips->sweeper, stmt, trips->outer, trips->live);
    return false;
}

static void sweep_block(struct sweeper *sweeper, const struct block *block, const struct exit *outer, uint64_t *live);

static void sweep_stmt(struct sweeper *sweeper, struct stmt *stmt, const struct exit *outer, uint64_t *live)
{
    int used = sweeper->used;
    if (stmt_is_loop(stmt)) {
        stmt_find(stmt, add_to_trips, &(struct trips){sweeper, outer, live});
        sweep_block(sweeper, &stmt->body, &(struct exit){stmt, live, outer}, copy_set(sweeper, live));
    } else if (stmt_is_jump(stmt)) {
        memset(live, 0, sizeof *live * sweeper->words);
        add_target(sweeper, stmt, outer, live);
    } else if (stmt->kind == STMT_SCOPE && stmt->body.first) {
        sweep_block(sweeper, &stmt->body, &(struct exit){stmt, copy_set(sweeper, live), outer}, live);
    } else if (stmt->kind == STMT_IF) {
        uint64_t *otherwise = copy_set(sweeper, live);
        sweep_block(sweeper, &stmt->body, outer, live);
        sweep_block(sweeper, &stmt->otherwise, outer, otherwise);
        add_set(sweeper, otherwise, live);
    } else if (stmt->kind == STMT_ASSIGN && !kill(sweeper, stmt->variable, live)) {
        polish_drop(stmt);
    }
    add_operands(sweeper, stmt, live);
    sweeper->used = used;
}

/* Turns what is live after the block into what is live before it. */
static void sweep_block(struct sweeper *sweeper, const struct block *block, const struct exit *outer, uint64_t *live)
{
    int base = sweeper->stmts.count;
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        PUSH(sweeper->arena, sweeper->stmts, stmt);
    while (sweeper->stmts.count > base)
        sweep_stmt(sweeper, sweeper->stmts.items[--sweeper->stmts.count], outer, live);
}

void polish_drop_dead_stores(struct kernel *kernel)
{
    int count = 0;
    struct sweeper sweeper = {.arena = kernel->arena,
                              .bits = NEW_ARRAY(kernel->arena, int, kernel->variables.count),
                              .is_read = NEW_ARRAY(kernel->arena, bool, kernel->variables.count)};
    for (int i = 0; i < kernel->variables.count; i++)
        if (kernel->variables.items[i]->assignments && !kernel->variables.items[i]->definition)
            sweeper.bits[i] = ++count;
    sweeper.words = (size_t)count / 64 + 1;
    FOR_EACH_FUNCTION (kernel, each)
        sweep_block(&sweeper, &(*each)->body, NULL, NEW_ARRAY(kernel->arena, uint64_t, sweeper.words));
}
