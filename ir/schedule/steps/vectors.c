/* Lanes as vector types, for a CPU. Where lanes part ways, all of them go on, and a mask says which count.
 *
 *     if x[i] > 0:              taken = x[first:first + 16] > 0
 *         y[i] = x[i]     =>    if any(taken):
 *                                   store x[first:first + 16] to y[first:first + 16] where taken
 *
 * Legal where threads do not work together, and every statement has a vector form. */
#include <stdlib.h>

#include "ir/analysis/interval.h"
#include "ir/schedule/scheduler.h"

enum { MOST_INTERLEAVED = 4 /* elements of a point or a pixel */ };

/* A statement that only some lanes take part in. */
struct level {
    const struct stmt *stmt;
    struct variable *active;
    struct variable *looping; /* of a loop, where `active` lasts for one trip */
    const struct level *outer;
};

struct vectoriser {
    struct kernel *kernel;
    struct arena *arena;
    const struct lanes *lanes;
    int axis;
    struct varying varying;
    struct variable **vectors; /* by variable */
    struct block *block;       /* where statements go */
    struct position position;
};

/* ---- What has no vector form ---- */

static bool lacks_vector_form(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->type == KRN_FLOAT16 || expr->kind == EXPR_CALL ||
           (expr->kind == EXPR_LOAD && (expr->memory->space == SPACE_PRIVATE || expr->type != expr->memory->type));
}

static bool is_obstacle(const struct stmt *stmt, void *varying)
{
    for (int i = 0; i < stmt->count; i++)
        if (expr_find(stmt->operands[i], lacks_vector_form, NULL) ||
            (stmt->kind == STMT_RANGE && varying_expr(varying, stmt->operands[i])))
            return true;
    return stmt->kind == STMT_EFFECT ||
           (stmt->memory && (stmt->memory->space == SPACE_PRIVATE || stmt->operands[1]->type != stmt->memory->type));
}

/* A counter's bounds are the same for all lanes, so it is too, even where they leave its loop apart. */
static void find_varying(struct kernel *kernel, struct block *block, const struct lanes *lanes, struct varying *varying)
{
    lanes_find_varying(kernel, block, lanes, varying);
    for (int i = 0; i < varying->variable_count; i++)
        varying->variables[i] &= kernel->variables.items[i]->role != VARIABLE_COUNTER;
}

/* ---- Expressions ---- */

static struct expr *splat(struct vectoriser *vectoriser, struct expr *value)
{
    return value->width ? value : expr_pack(vectoriser->arena, VECTOR_WIDTH, 1, &value);
}

static struct variable *hold_in(struct vectoriser *vectoriser, const char *name, struct expr *value)
{
    struct variable *variable = ir_variable(vectoriser->kernel, name, value->type, VARIABLE_NAMED);
    variable->width = value->width;
    block_assign(vectoriser->arena, vectoriser->block, vectoriser->position, variable, value);
    return variable;
}

static struct expr *hold(struct vectoriser *vectoriser, const char *name, struct expr *value)
{
    return value->count ? expr_variable(vectoriser->arena, hold_in(vectoriser, name, value)) : value;
}

static struct variable *vector_of(struct vectoriser *vectoriser, const struct variable *scalar)
{
    struct variable **vector = &vectoriser->vectors[scalar->id];
    if (!*vector) {
        *vector = ir_variable_like(vectoriser->kernel, scalar, scalar->name);
        (*vector)->width = VECTOR_WIDTH;
        (*vector)->limit = interval_join(scalar->range, (struct interval){0, 0});
    }
    return *vector;
}

static struct expr *within(struct vectoriser *vectoriser, struct expr *mask, struct expr *condition)
{
    condition = splat(vectoriser, condition);
    return mask ? expr_binary(vectoriser->arena, OP_AND, mask, condition) : condition;
}

static struct expr *widen(struct vectoriser *vectoriser, struct expr *expr, struct expr *mask);

static bool is_varying(const struct expr *expr, void *vectoriser)
{
    return varying_expr(&((struct vectoriser *)vectoriser)->varying, expr);
}

/* Where the lanes' elements lie: `stride` apart from `first` on, or where the stride is 0, at the lanes of `first`. */
struct places {
    struct expr *first;
    int64_t stride;
};

/* Only strides up to `farthest` are reported as such. */
static struct places find_places(struct vectoriser *vectoriser, struct expr *offset, struct expr *mask,
                                 int64_t farthest)
{
    struct arena *arena = vectoriser->arena;
    struct polynomial rest;
    int64_t stride =
        polynomial_of(offset, false, &rest) ? polynomial_take(&rest, vectoriser->lanes->index[vectoriser->axis]) : 0;
    if (!stride || (stride != 1 && (mask || llabs(stride) > farthest)) ||
        polynomial_find(&rest, is_varying, vectoriser) || offset->loads)
        return (struct places){hold(vectoriser, "offsets", splat(vectoriser, widen(vectoriser, offset, mask))), 0};
    struct expr *along =
        expr_binary(arena, OP_MULTIPLY, expr_int64(arena, stride), vectoriser->lanes->first[vectoriser->axis]);
    return (struct places){expr_binary(arena, OP_ADD, widen(vectoriser, polynomial_expr(arena, &rest), mask), along),
                           stride};
}

static struct expr *place_of_lane(struct arena *arena, struct places places, int lane)
{
    return places.stride ? expr_binary(arena, OP_ADD, places.first, expr_int64(arena, (wide_int)places.stride * lane))
                         : expr_lane(arena, places.first, lane);
}

static struct expr *widen_load(struct vectoriser *vectoriser, const struct expr *load, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    if (!varying_expr(&vectoriser->varying, load)) {
        struct expr *value = expr_load(arena, load->memory, load->type, 0, widen(vectoriser, load->operands[0], mask));
        return mask ? expr_select(arena, expr_unary(arena, OP_ANY, mask), value, expr_zero(arena, load->type)) : value;
    }
    struct places places = find_places(vectoriser, load->operands[0], mask, INT64_MAX);
    if (mask)
        return expr_masked_load(arena, load->memory, load->type, places.first, mask);
    if (places.stride == 1)
        return expr_load(arena, load->memory, load->type, VECTOR_WIDTH, places.first);
    struct expr *lanes[VECTOR_WIDTH];
    for (int lane = 0; lane < VECTOR_WIDTH; lane++)
        lanes[lane] = expr_load(arena, load->memory, load->type, 0, place_of_lane(arena, places, lane));
    return expr_pack(arena, VECTOR_WIDTH, VECTOR_WIDTH, lanes);
}

static bool may_trap(const struct expr *expr)
{
    return (expr_is_op(expr, OP_DIVIDE) || expr_is_op(expr, OP_REMAINDER)) && type_is_whole(expr->type) &&
           expr->operands[1]->kind != EXPR_CONSTANT;
}

static bool needs_mask(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD || may_trap(expr) || expr_has_domain(expr);
}

/* A lane that does not count holds any value. 1 is one that neither traps as a divisor nor sends a function down its
 * slow path. */
static struct expr *one_unless(struct vectoriser *vectoriser, struct expr *mask, struct expr *value, bool is_vector)
{
    struct arena *arena = vectoriser->arena;
    struct expr *one = expr_cast(arena, value->type, expr_int64(arena, 1));
    return is_vector ? expr_select(arena, mask, splat(vectoriser, value), splat(vectoriser, one))
                     : expr_select(arena, expr_unary(arena, OP_ANY, mask), value, one);
}

static struct expr *widen_leaf(struct vectoriser *vectoriser, struct expr *expr)
{
    struct arena *arena = vectoriser->arena;
    if (expr->kind == EXPR_VARIABLE && varying_variable(&vectoriser->varying, expr->variable))
        return expr_variable(arena, vector_of(vectoriser, expr->variable));
    if (expr->kind != EXPR_THREAD)
        return expr;
    struct expr *first = vectoriser->lanes->first[expr->thread.axis], *steps[VECTOR_WIDTH];
    if (expr->thread.axis != vectoriser->axis)
        return first;
    for (int lane = 0; lane < VECTOR_WIDTH; lane++)
        steps[lane] = expr_int64(arena, lane);
    return expr_binary(arena, OP_ADD, splat(vectoriser, first), expr_pack(arena, VECTOR_WIDTH, VECTOR_WIDTH, steps));
}

/* A scalar where the value is the same for all lanes. `mask` is NULL where all of them count. */
static struct expr *widen(struct vectoriser *vectoriser, struct expr *expr, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    if (!expr->count)
        return widen_leaf(vectoriser, expr);
    if (expr->kind == EXPR_LOAD)
        return widen_load(vectoriser, expr, mask);
    struct expr *operands[3] = {0};
    bool decides = expr_short_circuits(expr), is_vector = false;
    for (int i = 0; i < expr->count; i++) {
        struct expr *own_mask = mask;
        if (decides && i && expr_find(expr->operands[i], needs_mask, NULL)) {
            operands[0] = hold(vectoriser, "decided", operands[0]);
            own_mask = within(vectoriser, mask,
                              expr->op != OP_OR && i == 1 ? operands[0] : expr_unary(arena, OP_NOT, operands[0]));
        }
        operands[i] = widen(vectoriser, expr->operands[i], own_mask);
        is_vector |= operands[i]->width > 0;
    }
    if (mask && may_trap(expr))
        operands[1] = one_unless(vectoriser, mask, operands[1], is_vector);
    for (int i = 0; mask && expr_has_domain(expr) && i < expr->count; i++)
        operands[i] = operands[i]->width ? one_unless(vectoriser, mask, operands[i], true) : operands[i];
    for (int i = 0; is_vector && i < expr->count; i++)
        operands[i] = splat(vectoriser, operands[i]);

    return expr_rebuild(arena, expr, operands);
}

/* ---- Statements ---- */

static void widen_store(struct vectoriser *vectoriser, const struct stmt *store, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *value = splat(vectoriser, widen(vectoriser, store->operands[1], mask));
    struct places places = find_places(vectoriser, store->operands[0], mask, MOST_INTERLEAVED);
    /* A store for each lane is slow to compile, and pays only where combine_accesses can join it with others. */
    if (!places.stride && !mask)
        mask = splat(vectoriser, expr_boolean(arena, true));
    if (value->type == KRN_BOOL)
        value = expr_cast(arena, KRN_UINT8, value);
    if (mask || places.stride == 1) {
        struct expr *operands[] = {places.first, value, mask};
        block_add(arena, vectoriser->block, STMT_STORE, store->position, mask ? 3 : 2, operands)->memory =
            store->memory;
        return;
    }
    value = hold(vectoriser, "stored", value);
    for (int lane = 0; lane < VECTOR_WIDTH; lane++)
        block_store(arena, vectoriser->block, store->position, store->memory, place_of_lane(arena, places, lane),
                    expr_lane(arena, value, lane));
}

static void widen_assignment(struct vectoriser *vectoriser, const struct stmt *stmt, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *value = widen(vectoriser, stmt->operands[0], mask);
    struct variable *variable = stmt->variable;
    if (varying_variable(&vectoriser->varying, variable)) {
        variable = vector_of(vectoriser, variable);
        value = splat(vectoriser, value);
        /* One with a definition is read only under this mask. */
        value = mask && !stmt->variable->definition ? expr_select(arena, mask, value, expr_variable(arena, variable))
                                                    : value;
    }
    block_assign(arena, vectoriser->block, stmt->position, variable, value);
}

/* The lanes that jump sit out all that they leave. */
static void widen_jump(struct vectoriser *vectoriser, const struct stmt *jump, const struct level *level)
{
    struct arena *arena = vectoriser->arena;
    struct expr *staying = hold(vectoriser, "staying", expr_unary(arena, OP_NOT, expr_variable(arena, level->active)));
    for (; level; level = level->outer) {
        bool is_target = jump->kind == STMT_LEAVE ? level->stmt->label == jump->label : level->looping != NULL;
        struct variable *masks[] = {level->active, is_target && jump->kind == STMT_CONTINUE ? NULL : level->looping};
        for (int i = 0; i < 2 && masks[i]; i++)
            block_assign(arena, vectoriser->block, jump->position, masks[i],
                         expr_binary(arena, OP_AND, expr_variable(arena, masks[i]), staying));
        if (is_target)
            return;
    }
}

static void widen_block(struct vectoriser *vectoriser, struct block *target, const struct block *block,
                        const struct level *level);

static void widen_if_any(struct vectoriser *vectoriser, const struct block *block, const struct level *level)
{
    struct arena *arena = vectoriser->arena;
    struct stmt *any = block_if(arena, vectoriser->block, level->stmt->position,
                                expr_unary(arena, OP_ANY, expr_variable(arena, level->active)));
    widen_block(vectoriser, &any->body, block, level);
}

static void widen_loop(struct vectoriser *vectoriser, const struct stmt *loop, struct expr *mask,
                       const struct level *outer)
{
    struct arena *arena = vectoriser->arena;
    struct block *block = vectoriser->block;
    struct expr *bounds[3] = {expr_boolean(arena, true)};
    for (int i = 0; loop->kind == STMT_RANGE && i < 3; i++)
        bounds[i] = hold(vectoriser, "bound", widen(vectoriser, loop->operands[i], mask));
    struct level level = {loop, NULL,
                          loop->diverges ? hold_in(vectoriser, "looping",
                                                   within(vectoriser, NULL, mask ? mask : expr_boolean(arena, true)))
                                         : NULL,
                          outer};
    struct stmt *copy = block_add(arena, block, loop->kind, loop->position, loop->count, bounds);
    copy->variable = loop->variable;
    vectoriser->block = &copy->body;
    struct expr *looping = level.looping ? expr_variable(arena, level.looping) : NULL;
    struct expr *goes_on =
        loop->kind == STMT_WHILE ? widen(vectoriser, loop->operands[0], looping) : expr_boolean(arena, true);
    if (looping) {
        if (loop->kind == STMT_WHILE)
            block_assign(arena, &copy->body, loop->position, level.looping, within(vectoriser, looping, goes_on));
        goes_on = expr_unary(arena, OP_ANY, looping);
    }
    block_add(arena, &block_if(arena, &copy->body, loop->position, expr_unary(arena, OP_NOT, goes_on))->body,
              STMT_BREAK, loop->position, 0, NULL);
    level.active = looping ? hold_in(vectoriser, "in_trip", looping) : NULL;
    widen_block(vectoriser, &copy->body, &loop->body, looping ? &level : NULL);
    vectoriser->block = block;
}

static void widen_stmt(struct vectoriser *vectoriser, const struct stmt *stmt, const struct level *level)
{
    struct arena *arena = vectoriser->arena;
    struct expr *mask = level ? expr_variable(arena, level->active) : NULL;
    vectoriser->position = stmt->position;
    if (stmt->kind == STMT_ASSIGN) {
        widen_assignment(vectoriser, stmt, mask);
    } else if (stmt_is_loop(stmt)) {
        widen_loop(vectoriser, stmt, mask, level);
    } else if (!stmt->diverges) {
        struct expr *operands[2];
        for (int i = 0; i < stmt->count; i++)
            operands[i] = widen(vectoriser, stmt->operands[i], NULL);
        struct stmt *copy = block_add(arena, vectoriser->block, stmt->kind, stmt->position, stmt->count, operands);
        copy->label = stmt->label;
        copy->memory = stmt->memory;
        widen_block(vectoriser, &copy->body, &stmt->body, NULL);
        widen_block(vectoriser, &copy->otherwise, &stmt->otherwise, NULL);
    } else if (stmt->kind == STMT_STORE) {
        widen_store(vectoriser, stmt, mask);
    } else if (stmt->kind == STMT_IF || stmt->kind == STMT_SCOPE) {
        struct expr *holds = stmt->count ? widen(vectoriser, stmt->operands[0], mask) : expr_boolean(arena, true);
        struct level taken = {stmt, hold_in(vectoriser, "taken", within(vectoriser, mask, holds)), NULL, level};
        struct level skipped = {
            stmt,
            hold_in(vectoriser, "skipped",
                    within(vectoriser, mask, expr_unary(arena, OP_NOT, expr_variable(arena, taken.active)))),
            NULL, level};
        widen_if_any(vectoriser, &stmt->body, &taken);
        widen_if_any(vectoriser, &stmt->otherwise, &skipped);
    } else if (level) {
        widen_jump(vectoriser, stmt, level);
    }
}

static void widen_block(struct vectoriser *vectoriser, struct block *target, const struct block *block,
                        const struct level *level)
{
    struct block *outer = vectoriser->block;
    vectoriser->block = target;
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        widen_stmt(vectoriser, stmt, level);
    vectoriser->block = outer;
}

struct block vectorise(struct kernel *kernel, struct block block, const struct lanes *lanes)
{
    struct vectoriser vectoriser = {.kernel = kernel,
                                    .arena = kernel->arena,
                                    .lanes = lanes,
                                    .vectors = NEW_ARRAY(kernel->arena, struct variable *, kernel->variables.count)};
    while (vectoriser.axis < 2 && lanes->count[vectoriser.axis] == 1)
        vectoriser.axis++;
    find_varying(kernel, &block, lanes, &vectoriser.varying);
    struct block vectorised = {0};
    widen_block(&vectoriser, &vectorised, &block, NULL);
    return vectorised;
}

/* ---- The step ---- */

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    if (!scheduler->is_cpu)
        return "only a CPU has vector lanes";
    if (scheduler->cooperative)
        return "the driver vectorises a block's threads itself";
    if (mapping_lanes(&scheduler->mapping) > 1)
        return "it cannot go with other lanes";
    if (lanes_check_axis(scheduler, step->values[0]))
        return lanes_check_axis(scheduler, step->values[0]);
    struct block *body = &scheduler->kernel->entry->body;
    struct lanes along = scheduler->lanes;
    for (int axis = 0; axis < 3; axis++)
        along.count[axis] = axis == step->values[0] ? VECTOR_WIDTH : 1;
    struct varying varying;
    find_varying(scheduler->kernel, body, &along, &varying);
    const struct stmt *obstacle = block_find(body, is_obstacle, &varying);
    if (!obstacle)
        return NULL;
    scheduler->culprit = obstacle->position;
    return "this has no vector form";
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    scheduler->mapping.lanes[mapping_place_of(&scheduler->mapping, step->values[0])] = VECTOR_WIDTH;
    scheduler->mapping.vectors = true;
    return true;
}

const struct step_class vectors_step = {.name = "vectors",
                                        .example = "vectors(x)",
                                        .values = {VALUE_AXIS},
                                        .moves_threads = true,
                                        .needs_ranges = true,
                                        .check = check,
                                        .apply = apply};
