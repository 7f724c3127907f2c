/* The vector form of statements. Where lanes part ways, all of them go on, and a mask says which count. */
#include "ir/schedule/vectors/vectoriser.h"

/* Running a branch of up to this many nodes for no lane costs less than a test that is hard to predict. */
enum { LARGEST_UNTESTED = 48 };

static void widen_assignment(struct vectoriser *vectoriser, const struct stmt *stmt, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *value = widen(vectoriser, stmt->operands[0], mask);
    struct variable *variable = stmt->variable;
    if (varying_variable(&vectoriser->varying, variable)) {
        variable = vector_of(vectoriser, variable);
        value = vector_splat(vectoriser, value);
        value = stmt->diverges ? expr_select(arena, mask, value, expr_variable(arena, variable)) : value;
    }
    block_assign(arena, vectoriser->block, stmt->position, variable, value);
}

/* The lanes that jump sit out all that they leave. */
static void widen_jump(struct vectoriser *vectoriser, const struct stmt *jump, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *staying = vector_hold(vectoriser, "staying", expr_unary(arena, OP_NOT, mask));
    for (struct level *level = vectoriser->level; level; level = level->outer) {
        bool is_target = jump->kind == STMT_LEAVE ? level->stmt->label == jump->label : level->looping != NULL;
        struct variable *masks[] = {level->active, is_target && jump->kind == STMT_CONTINUE ? NULL : level->looping};
        for (int i = 0; i < 2 && masks[i]; i++)
            block_assign(arena, vectoriser->block, jump->position, masks[i],
                         expr_binary(arena, OP_AND, expr_variable(arena, masks[i]), staying));
        level->has_any = false;
        if (is_target)
            return;
    }
}

static bool is_costly_node(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD || expr->kind == EXPR_MATH || expr_is_op(expr, OP_DIVIDE) ||
           expr_is_op(expr, OP_REMAINDER) || expr_is_op(expr, OP_FLOOR_DIVIDE) || expr_is_op(expr, OP_MODULO);
}

static bool is_costly_stmt(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->memory || stmt_is_loop(stmt);
}

static void widen_side(struct vectoriser *vectoriser, const struct block *block, struct level *level)
{
    struct arena *arena = vectoriser->arena;
    struct block *target = vectoriser->block;
    level->has_any = block_size(block) > LARGEST_UNTESTED || block_find(block, is_costly_stmt, NULL) ||
                     block_find_expr(block, is_costly_node, NULL);
    if (level->has_any) {
        struct expr *any = expr_unary(arena, OP_ANY, expr_variable(arena, level->active));
        target = &block_if(arena, target, level->stmt->position, any)->body;
    }
    widen_block(vectoriser, target, block, level);
}

static void widen_branch(struct vectoriser *vectoriser, const struct stmt *stmt, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *holds = stmt->count ? widen(vectoriser, stmt->operands[0], mask) : expr_boolean(arena, true);
    struct level taken = {.stmt = stmt, .outer = vectoriser->level}, skipped = taken;
    taken.active = vector_hold_in(vectoriser, "taken", vector_within(vectoriser, mask, holds));
    struct expr *others = expr_unary(arena, OP_NOT, expr_variable(arena, taken.active));
    skipped.active = vector_hold_in(vectoriser, "skipped", vector_within(vectoriser, mask, others));
    widen_side(vectoriser, &stmt->body, &taken);
    widen_side(vectoriser, &stmt->otherwise, &skipped);
}

/* One that all the lanes which reach it take alike. With no lane, its operands mean nothing. */
static void widen_in_step(struct vectoriser *vectoriser, const struct stmt *stmt, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *operands[3] = {0};
    for (int i = 0; i < stmt->count; i++)
        operands[i] = widen(vectoriser, stmt->operands[i], mask);
    struct stmt *copy = block_add(arena, vectoriser->block, stmt->kind, stmt->position, stmt->count, operands);
    copy->label = stmt->label;
    widen_block(vectoriser, &copy->body, &stmt->body, vectoriser->level);
    widen_block(vectoriser, &copy->otherwise, &stmt->otherwise, vectoriser->level);
}

static struct stmt *add_loop(struct vectoriser *vectoriser, const struct surrounding *here, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    const struct stmt *loop = here->loop;
    struct expr *bounds[3] = {expr_boolean(arena, true)};
    for (int i = 0; loop->kind == STMT_RANGE && i < 3; i++)
        bounds[i] = vector_hold(vectoriser, "bound", widen(vectoriser, loop->operands[i], mask));
    /* With no lane, the bounds could be anything. */
    vectoriser->block = &block_if(arena, vectoriser->block, loop->position, vector_any(vectoriser, mask))->body;
    if (here->tiles)
        return rows_add_loops(vectoriser, here->tiles, bounds[0], bounds[1]);
    struct stmt *copy = block_add(arena, vectoriser->block, loop->kind, loop->position, loop->count, bounds);
    copy->variable = loop->variable;
    copy->rolled = loop->rolled;
    return copy;
}

static void widen_loop(struct vectoriser *vectoriser, const struct stmt *loop, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct block *block = vectoriser->block;
    struct surrounding here = {loop, rows_plan(vectoriser, loop), vectoriser->loops};
    struct level level = {.stmt = loop, .has_any = true, .outer = vectoriser->level};
    struct expr *goes_on = expr_boolean(arena, true);
    if (loop->diverges)
        level.looping = vector_hold_in(vectoriser, "looping", vector_within(vectoriser, mask, goes_on));
    struct block *body = vectoriser->block = &add_loop(vectoriser, &here, mask)->body;
    vectoriser->loops = &here;
    struct expr *looping = level.looping ? expr_variable(arena, level.looping) : NULL;
    if (loop->kind == STMT_WHILE)
        goes_on = widen(vectoriser, loop->operands[0], looping);
    if (looping) {
        block_assign(arena, body, loop->position, level.looping, vector_within(vectoriser, looping, goes_on));
        goes_on = expr_unary(arena, OP_ANY, looping);
    }
    block_add(arena, &block_if(arena, body, loop->position, expr_unary(arena, OP_NOT, goes_on))->body, STMT_BREAK,
              loop->position, 0, NULL);
    level.active = looping ? vector_hold_in(vectoriser, "in_trip", looping) : NULL;
    widen_block(vectoriser, body, &loop->body, looping ? &level : level.outer);
    vectoriser->loops = here.outer;
    vectoriser->block = block;
}

/* Returns the last statement that it has dealt with. */
static const struct stmt *widen_stmt(struct vectoriser *vectoriser, const struct stmt *stmt)
{
    struct expr *mask = vectoriser->level ? expr_variable(vectoriser->arena, vectoriser->level->active) : NULL;
    vectoriser->position = stmt->position;
    const struct stmt *last = widen_shared_atomics(vectoriser, stmt, mask);
    if (last)
        return last;
    if (stmt->kind == STMT_ASSIGN)
        widen_assignment(vectoriser, stmt, mask);
    else if (stmt->kind == STMT_STORE)
        widen_store(vectoriser, stmt, mask);
    else if (stmt->kind == STMT_EFFECT)
        widen_atomic(vectoriser, stmt, mask);
    else if (stmt_is_loop(stmt))
        widen_loop(vectoriser, stmt, mask);
    else if (!stmt->diverges)
        widen_in_step(vectoriser, stmt, mask);
    else if (stmt_is_jump(stmt))
        widen_jump(vectoriser, stmt, mask);
    else
        widen_branch(vectoriser, stmt, mask);
    return stmt;
}

void widen_block(struct vectoriser *vectoriser, struct block *target, const struct block *block, struct level *level)
{
    struct block *outer_block = vectoriser->block;
    struct level *outer_level = vectoriser->level;
    const struct block *outer_source = vectoriser->source;
    vectoriser->block = target;
    vectoriser->level = level;
    vectoriser->source = block;
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        stmt = widen_stmt(vectoriser, stmt);
    vectoriser->block = outer_block;
    vectoriser->level = outer_level;
    vectoriser->source = outer_source;
}
