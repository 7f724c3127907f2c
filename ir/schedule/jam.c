/* Lanes as copies of each statement. Threads are unordered, so any interleaving of their statements is one that the
 * device could have chosen. What is the same for all lanes runs once, and that includes each barrier. */
#include "ir/analysis/interval.h"
#include "ir/schedule/scheduler.h"

static const char *const lane_names[] = {"lane_x", "lane_y", "lane_z"};

static bool is_lane_index(const struct expr *expr, void *state)
{
    const struct lanes *lanes = state;
    for (int axis = 0; !expr->count && axis < 3; axis++)
        if (lanes->count[axis] > 1 && expr_equal(expr, lanes->index[axis]))
            return true;
    return false;
}

void lanes_find_varying(struct kernel *kernel, struct block *block, const struct lanes *lanes, struct varying *varying)
{
    *varying = (struct varying){.is_source = is_lane_index, .state = arena_copy(kernel->arena, lanes, sizeof *lanes)};
    varying_find(kernel, block, varying);
}

struct jammer {
    struct kernel *kernel;
    struct arena *arena;
    const struct lanes *lanes;
    struct varying varying;
    struct expr ***copies;      /* by variable, then by lane */
    struct expr *(*indices)[3]; /* by lane */
    int lane;
    uint64_t present; /* a bit for each lane that runs the block at hand */
};

struct expr *lanes_distance(struct arena *arena, const struct lanes *lanes, int axis)
{
    return expr_binary(arena, OP_SUBTRACT, lanes->index[axis], lanes->first[axis]);
}

/* What lanes_distance has become, once its index is a lane's. */
static struct expr *fold_distance(const struct jammer *jammer, struct expr *expr)
{
    for (int axis = 0; expr_is_op(expr, OP_SUBTRACT) && axis < 3; axis++) {
        const struct expr *index = jammer->indices[jammer->lane][axis], *first = jammer->lanes->first[axis];
        if (index && expr_equal(expr->operands[1], first) && expr_equal(expr->operands[0], index))
            return index->count ? index->operands[1] : expr_int64(jammer->arena, 0);
    }
    return expr;
}

static struct expr *copy_of(struct jammer *jammer, struct variable *variable)
{
    if (lanes_total(jammer->lanes) == 1)
        return expr_variable(jammer->arena, variable);
    struct expr ***copies = &jammer->copies[variable->id];
    if (!*copies)
        *copies = NEW_ARRAY(jammer->arena, struct expr *, lanes_total(jammer->lanes));
    if (!(*copies)[jammer->lane])
        (*copies)[jammer->lane] =
            expr_variable(jammer->arena, ir_variable_like(jammer->kernel, variable, variable->name));
    return (*copies)[jammer->lane];
}

/* Such a variable is not worth a copy in each lane. */
static bool is_bare_index(const struct variable *variable)
{
    return variable->settled && variable->definition->kind == EXPR_THREAD;
}

static struct expr *for_lane(struct expr *expr, void *state)
{
    struct jammer *jammer = state;
    if (jammer->copies && expr->kind == EXPR_VARIABLE && is_bare_index(expr->variable))
        expr = expr->variable->definition;
    for (int axis = 0; !expr->count && axis < 3; axis++)
        if (jammer->lanes->index[axis] && expr_equal(expr, jammer->lanes->index[axis]))
            return jammer->indices[jammer->lane][axis];
    return expr->kind == EXPR_VARIABLE && varying_variable(&jammer->varying, expr->variable)
               ? copy_of(jammer, expr->variable)
               : fold_distance(jammer, expr);
}

static void assign_copy(struct stmt *stmt, void *state)
{
    struct jammer *jammer = state;
    if (stmt->variable && varying_variable(&jammer->varying, stmt->variable))
        stmt->variable = copy_of(jammer, stmt->variable)->variable;
}

/* The lanes of `unroll` are a loop's trips. */
static void mark_lane(const struct jammer *jammer, struct stmt *copy, int lane)
{
    const struct lanes *lanes = jammer->lanes;
    for (int axis = 0; axis < 3; lane /= lanes->count[axis++])
        if (lanes->count[axis] > 1)
            block_mark_copy(jammer->kernel, &(struct block){copy, copy},
                            lanes->index[axis]->kind == EXPR_THREAD ? lane_names[axis] : "trip",
                            lane % lanes->count[axis]);
}

static struct stmt *stmt_for_lane(struct jammer *jammer, struct stmt *stmt)
{
    struct stmt *copy = block_clone(jammer->kernel, (struct block){stmt, stmt}, false).first;
    stmt_rewrite(jammer->arena, copy, for_lane, jammer);
    stmt_change(copy, assign_copy, jammer);
    mark_lane(jammer, copy, jammer->lane);
    return copy;
}

/* Stores can merge only if they come one after another. */
static int fastest_axis(const struct lanes *lanes, const struct stmt *stmt)
{
    struct polynomial offset;
    if (stmt->kind == STMT_STORE && polynomial_of(stmt->operands[0], false, &offset))
        for (int axis = 0; axis < 3; axis++)
            if (lanes->count[axis] > 1 && polynomial_take(&offset, lanes->index[axis]) == 1)
                return axis;
    return lanes->fastest;
}

/* Lanes are numbered with x fastest. */
static int lane_in_turn(const struct lanes *lanes, int fastest, int turn)
{
    int place[3];
    for (int depth = 0; depth < 3; depth++) {
        int axis = (fastest + depth) % 3;
        place[axis] = turn % lanes->count[axis];
        turn /= lanes->count[axis];
    }
    return place[0] + lanes->count[0] * (place[1] + lanes->count[1] * place[2]);
}

/* Lanes that compute one value share it, as those of a row do its index. */
static bool repeats_lane(struct jammer *jammer, const struct stmt *stmt, const struct stmt *copy,
                         const struct stmt *earlier)
{
    for (; stmt->kind == STMT_ASSIGN && stmt->variable->definition && earlier; earlier = earlier->next)
        if (expr_equal(earlier->operands[0], copy->operands[0])) {
            jammer->copies[stmt->variable->id][jammer->lane] = expr_variable(jammer->arena, earlier->variable);
            return true;
        }
    return false;
}

static struct block jam_block(struct jammer *jammer, struct block block);

static bool is_present(const struct jammer *jammer, int lane)
{
    return jammer->present >> lane & 1;
}

/* Lanes whose conditions are the same share a branch. False, with nothing done, if no two are. */
static bool share_branch(struct jammer *jammer, struct block *jammed, const struct stmt *branch)
{
    int total = lanes_total(jammer->lanes);
    struct expr **conditions = NEW_ARRAY(jammer->arena, struct expr *, total);
    uint64_t *sharers = NEW_ARRAY(jammer->arena, uint64_t, total), present = jammer->present;
    bool is_shared = false;
    for (int lane = 0; lane < total; lane++) {
        if (!is_present(jammer, lane))
            continue;
        jammer->lane = lane;
        conditions[lane] = expr_rewrite(jammer->arena, branch->operands[0], for_lane, jammer);
        int first = 0;
        while (!conditions[first] || !expr_equal(conditions[first], conditions[lane]))
            first++;
        sharers[first] |= (uint64_t)1 << lane;
        is_shared |= first != lane;
    }
    for (int lane = 0; is_shared && lane < total; lane++) {
        if (!sharers[lane])
            continue;
        jammer->present = sharers[lane];
        struct stmt *copy = block_if(jammer->arena, jammed, branch->position, conditions[lane]);
        copy->remark = branch->remark;
        copy->repetition = branch->repetition;
        mark_lane(jammer, copy, lane);
        copy->body = jam_block(jammer, branch->body);
        copy->otherwise = jam_block(jammer, branch->otherwise);
    }
    jammer->present = present;
    return is_shared;
}

/* Every statement under a branch that diverges is copied, so such a block can be jammed more than once. */
static struct block jam_block(struct jammer *jammer, struct block block)
{
    struct block jammed = {0};
    for (struct stmt *stmt = block.first, *next; stmt; stmt = next) {
        next = stmt->next;
        if (stmt->kind == STMT_ASSIGN && is_bare_index(stmt->variable))
            continue;
        bool is_copied =
            stmt->diverges || (stmt->kind == STMT_ASSIGN && varying_variable(&jammer->varying, stmt->variable));
        if (!is_copied) {
            jammer->lane = 0;
            for (int i = 0; i < stmt->count; i++)
                stmt->operands[i] = expr_rewrite(jammer->arena, stmt->operands[i], for_lane, jammer);
            stmt->body = jam_block(jammer, stmt->body);
            stmt->otherwise = jam_block(jammer, stmt->otherwise);
            block_append(&jammed, stmt);
            continue;
        }
        if (stmt->kind == STMT_IF && share_branch(jammer, &jammed, stmt))
            continue;
        /* Every lane loads before any stores, so that in-place kernels get wide accesses too. */
        struct block copies = {0}, stores = {0};
        int fastest = fastest_axis(jammer->lanes, stmt);
        for (int turn = 0; turn < lanes_total(jammer->lanes); turn++) {
            jammer->lane = lane_in_turn(jammer->lanes, fastest, turn);
            if (!is_present(jammer, jammer->lane))
                continue;
            struct stmt *copy = stmt_for_lane(jammer, stmt);
            copy->remark = copies.first || stores.first ? NULL : copy->remark;
            if (repeats_lane(jammer, stmt, copy, copies.first))
                continue;
            bool writes = copy->kind == STMT_STORE || (stmt_is_atomic(copy) && !copy->variable);
            if (writes && copy->operands[1]->loads) {
                struct variable *value =
                    ir_variable(jammer->kernel, "stored", copy->operands[1]->type, VARIABLE_TEMPORARY);
                block_assign(jammer->arena, &copies, copy->position, value, copy->operands[1])->repetition =
                    copy->repetition;
                copy->operands[1] = expr_variable(jammer->arena, value);
            }
            block_append(writes ? &stores : &copies, copy);
        }
        block_splice(&jammed, copies);
        block_splice(&jammed, stores);
    }
    return jammed;
}

static struct expr *lane_index(struct arena *arena, const struct lanes *lanes, int axis, struct expr *lane)
{
    return expr_binary(arena, OP_ADD, lanes->first[axis], expr_binary(arena, OP_MULTIPLY, lane, lanes->step[axis]));
}

struct block jam_lanes(struct kernel *kernel, struct block block, const struct lanes *lanes)
{
    struct arena *arena = kernel->arena;
    struct jammer jammer = {.kernel = kernel,
                            .arena = arena,
                            .lanes = lanes,
                            .present = UINT64_MAX,
                            .copies = NEW_ARRAY(arena, struct expr **, kernel->variables.count)};
    jammer.indices = arena_allocate(arena, sizeof *jammer.indices * (size_t)lanes_total(lanes));
    for (int lane = 0; lane < lanes_total(lanes); lane++)
        for (int axis = 0, rest = lane; axis < 3 && lanes->index[axis]; rest /= lanes->count[axis++])
            jammer.indices[lane][axis] = lane_index(arena, lanes, axis, expr_int64(arena, rest % lanes->count[axis]));
    lanes_find_varying(kernel, &block, lanes, &jammer.varying);
    return jam_block(&jammer, block);
}

/* Few threads run the edge, so it is better small than fast. */
static void keep_rolled(struct stmt *stmt, void *unused)
{
    (void)unused;
    if (stmt->kind == STMT_RANGE && expr_is_integer(stmt->operands[1]) && interval_trips(stmt) > 3 &&
        !block_find_expr(&stmt->body, test_loads_private, NULL))
        stmt->rolled = true;
}

struct block loop_over_lanes(struct kernel *kernel, struct block block, const struct lanes *lanes)
{
    struct arena *arena = kernel->arena;
    struct block looped = {0}, *inner = &looped;
    struct expr *zero = expr_int64(arena, 0), **indices = NEW_ARRAY(arena, struct expr *, 3);
    for (int depth = 2; depth >= 0; depth--) {
        int axis = (lanes->fastest + depth) % 3;
        struct expr *lane = zero;
        if (lanes->count[axis] > 1) {
            struct variable *counter = ir_variable(kernel, lane_names[axis], KRN_INT64, VARIABLE_COUNTER);
            struct stmt *loop = block_range(arena, inner, (struct position){0}, counter, zero,
                                            expr_int64(arena, lanes->count[axis]), expr_int64(arena, 1));
            loop->rolled = true;
            inner = &loop->body;
            lane = expr_variable(arena, counter);
        }
        indices[axis] = lane_index(arena, lanes, axis, lane);
    }
    struct jammer jammer = {
        .kernel = kernel, .arena = arena, .lanes = lanes, .indices = (struct expr * (*)[3]) indices};
    block_rewrite(arena, &block, for_lane, &jammer);
    if (lanes_total(lanes) > 1)
        block_change(&block, keep_rolled, NULL);
    block_splice(inner, block);
    return looped;
}
