/* What differs between the lanes of a vector. This is finer than analysis/varying.c, since lanes run in step: a value
 * that they all compute alike under a mask is still one scalar, so long as no other lane reads it later. */
#include "ir/schedule/vectors/vectoriser.h"

/* A round passes a difference back over one assignment, so a long chain of them would take quadratic time. */
enum { MOST_ROUNDS = 64 };

struct enclosure {
    struct stmt *stmt;
    const struct block *block;
    const struct enclosure *outer;
};

/* A variable's home is the block that assigns it before any other mention, and holds all of those. The lanes that have
 * not entered that block will never read what it assigns. */
struct home {
    bool is_seen;
    const struct block *block; /* NULL for none */
};

struct search {
    struct varying *varying;
    struct home *homes; /* by variable */
    const struct enclosure *here;
    bool changed, gives_up;
};

static void mention(struct search *search, const struct variable *variable, bool assigns)
{
    struct home *home = &search->homes[variable->id];
    if (!home->is_seen)
        *home = (struct home){true, assigns && search->here ? search->here->block : NULL};
    const struct enclosure *open = search->here;
    while (open && open->block != home->block)
        open = open->outer;
    home->block = open ? home->block : NULL;
}

static bool mention_read(const struct expr *expr, void *search)
{
    if (expr->kind == EXPR_VARIABLE)
        mention(search, expr->variable, false);
    return false;
}

static void find_homes(struct search *search, const struct block *block, const struct enclosure *outer)
{
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        search->here = outer;
        stmt->diverges = false;
        for (int i = 0; i < stmt->count; i++)
            expr_find(stmt->operands[i], mention_read, search);
        if (stmt->variable)
            mention(search, stmt->variable, true);
        find_homes(search, &stmt->body, &(struct enclosure){stmt, &stmt->body, outer});
        find_homes(search, &stmt->otherwise, &(struct enclosure){stmt, &stmt->otherwise, outer});
    }
    search->here = NULL;
}

static void mark(struct search *search, bool *flag, bool holds)
{
    search->changed |= holds && !*flag;
    *flag |= holds;
}

/* Whether anything diverges between here and that block, or for NULL anywhere. */
static bool diverges_within(const struct enclosure *outer, const struct block *block)
{
    for (; outer && outer->block != block; outer = outer->outer)
        if (outer->stmt->diverges)
            return true;
    return false;
}

/* A jump that only some take splits the lanes in all that it leaves. */
static void mark_jump(struct search *search, struct stmt *jump, const struct enclosure *outer)
{
    const struct enclosure *end = outer;
    for (bool is_target = false; end && !is_target; end = end->outer) {
        is_target = jump->kind == STMT_LEAVE ? end->stmt->label == jump->label : stmt_is_loop(end->stmt);
        jump->diverges |= end->stmt->diverges;
    }
    for (; jump->diverges && outer != end; outer = outer->outer)
        mark(search, &outer->stmt->diverges, true);
}

static void mark_block(struct search *search, const struct block *block, const struct enclosure *outer)
{
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        bool differs = stmt->kind == STMT_EFFECT || (search->gives_up && stmt->kind == STMT_ASSIGN);
        for (int i = 0; !differs && i < stmt->count; i++)
            differs = varying_expr(search->varying, stmt->operands[i]);
        if (stmt_is_jump(stmt))
            mark_jump(search, stmt, outer);
        else if (stmt->variable && !stmt_is_loop(stmt))
            stmt->diverges = diverges_within(outer, search->homes[stmt->variable->id].block);
        else
            /* With no lane left, nothing might ever end a `while`. */
            mark(search, &stmt->diverges, differs || (stmt->kind == STMT_WHILE && diverges_within(outer, NULL)));
        if (stmt->variable)
            mark(search, &search->varying->variables[stmt->variable->id],
                 differs || (stmt->diverges && !stmt_is_loop(stmt)));
        mark_block(search, &stmt->body, &(struct enclosure){stmt, &stmt->body, outer});
        mark_block(search, &stmt->otherwise, &(struct enclosure){stmt, &stmt->otherwise, outer});
    }
}

static bool is_index(const struct expr *expr, void *index)
{
    return !expr->count && expr_equal(expr, index);
}

void vectors_find_varying(struct kernel *kernel, const struct block *block, const struct lanes *lanes, int axis,
                          struct varying *varying)
{
    int count = kernel->variables.count;
    *varying = (struct varying){.is_source = is_index,
                                .state = lanes->index[axis],
                                .variables = NEW_ARRAY(kernel->arena, bool, count),
                                .variable_count = count};
    struct search search = {.varying = varying, .homes = NEW_ARRAY(kernel->arena, struct home, count), .changed = true};
    find_homes(&search, block, NULL);
    for (int round = 0; search.changed; round++) {
        search.changed = false;
        search.gives_up = round >= MOST_ROUNDS;
        mark_block(&search, block, NULL);
    }
}
