/* What every schedule that moves threads does. Before its steps, the body becomes the work of one logical thread. After
 * those that fill in the mapping, that work is laid on physical threads:
 *
 *     if i < n:                   first_x = blockIdx.x * 256 + threadIdx.x * 2
 *         y[i] = x[i]      =>     the work of the logical threads first_x and first_x + 1
 */
#include "ir/schedule/scheduler.h"

/* Of the resident blocks, this many go to each axis but the last. */
enum { RESIDENT_SIDE = 8 };

enum { USUAL_THREADS = 128 };

static const struct position nowhere;

/* ---- Opening ---- */

/* Leaves one logical index for each axis: the block's own where threads cooperate, and else the grid's. */
static struct expr *in_terms_of_index(struct expr *expr, void *state)
{
    struct scheduler *scheduler = state;
    struct arena *arena = scheduler->arena;
    if (expr->kind != EXPR_THREAD)
        return expr;
    int axis = expr->thread.axis;
    struct expr *block = expr_int64(arena, scheduler->kernel->block[axis]), *index = scheduler->lanes.index[axis];
    if (!scheduler->live[axis] && expr->thread.query != THREAD_BLOCK_SIZE)
        return expr_int64(arena, !query_tells_threads_apart(expr->thread.query));
    switch (expr->thread.query) {
    case THREAD_GLOBAL:
        return scheduler->cooperative
                   ? expr_binary(arena, OP_ADD,
                                 expr_binary(arena, OP_MULTIPLY, expr_thread(arena, THREAD_GROUP, axis), block), index)
                   : index;
    case THREAD_LOCAL:
        return scheduler->cooperative ? index : expr_binary(arena, OP_MODULO, index, block);
    case THREAD_GROUP:
        return scheduler->cooperative ? expr : expr_binary(arena, OP_FLOOR_DIVIDE, index, block);
    case THREAD_BLOCK_SIZE:
        return block;
    case THREAD_GROUP_COUNT:
        return expr_binary(
            arena, OP_FLOOR_DIVIDE,
            expr_binary(arena, OP_ADD, threads_along(scheduler->kernel, axis), expr_int64(arena, block->range.low - 1)),
            block);
    case THREAD_GRID_SIZE:
        break;
    }
    return threads_along(scheduler->kernel, axis);
}

static void replace_return(struct stmt *stmt, void *label)
{
    if (stmt->kind == STMT_RETURN) {
        stmt->kind = STMT_LEAVE;
        stmt->label = *(int *)label;
    }
}

/* A copy of the kernel as the work of one logical thread: it never returns, and does nothing beyond the grid. */
static struct block logical_thread(struct scheduler *scheduler)
{
    struct kernel *kernel = scheduler->kernel;
    struct arena *arena = scheduler->arena;
    struct expr *inside = expr_boolean(arena, true);
    for (int axis = 0; axis < 3; axis++)
        if (scheduler->live[axis] && !scheduler->cooperative)
            inside =
                expr_binary(arena, OP_AND, inside,
                            expr_binary(arena, OP_LESS, scheduler->lanes.index[axis], threads_along(kernel, axis)));
    struct block thread = {0};
    struct stmt *scope =
        block_add(arena, &block_if(arena, &thread, nowhere, inside)->body, STMT_SCOPE, nowhere, 0, NULL);
    scope->body = block_clone(kernel, kernel->entry->body, true);
    scope->label = ++kernel->labels;
    block_change(&scope->body, replace_return, &scope->label);
    block_rewrite(arena, &scope->body, in_terms_of_index, scheduler);
    return thread;
}

static bool is_index_along(const struct expr *expr, void *axis)
{
    return expr->kind == EXPR_THREAD && expr->thread.axis == *(int *)axis;
}

/* A schedule that is forced on a kernel of two axes must also serve the launch in which one happens to be 1 long. */
static bool is_live(const struct scheduler *scheduler, int axis)
{
    return !kernel_require(scheduler->kernel, QUESTION_EQUALS, FACT_SIZE + axis, 1) ||
           (scheduler->divides[axis] && block_find_expr(&scheduler->kernel->entry->body, is_index_along, &axis));
}

void placement_open(struct scheduler *scheduler)
{
    struct kernel *kernel = scheduler->kernel;
    for (int axis = 0; axis < 3; axis++) {
        scheduler->live[axis] = is_live(scheduler, axis);
        scheduler->lanes.index[axis] =
            expr_thread(kernel->arena, scheduler->cooperative ? THREAD_LOCAL : THREAD_GLOBAL, axis);
        scheduler->lanes.count[axis] = 2; /* so that checks see all that could differ between lanes */
    }
    kernel->entry->body = logical_thread(scheduler);
    clean_up(kernel);
    scheduler->has_fresh_ranges = false;
}

/* ---- The physical grid ---- */

/* The physical threads along an axis, members and owners included. */
static int64_t side_of(const struct mapping *mapping, int axis)
{
    return axis ? mapping->block[axis] : mapping->block[0] * mapping->members + mapping->owners;
}

/* With no `block` step, a block runs the threads of one of the user's, or as many as its members leave room for. */
static const char *complete_block(struct scheduler *scheduler)
{
    const struct kernel *kernel = scheduler->kernel;
    const struct target *target = kernel->request->target;
    struct mapping *mapping = &scheduler->mapping;
    int64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        int logical = mapping->order[axis];
        int64_t side = scheduler->live[logical] ? kernel->facts[FACT_BLOCK + logical] : 1;
        if ((mapping->members > 1 || mapping->owners) && !scheduler->cooperative)
            side = axis || side == 1 || mapping->members > USUAL_THREADS ? 1 : USUAL_THREADS / mapping->members;
        if (!mapping->block[axis])
            mapping->block[axis] = (side + mapping->lanes[axis] - 1) / mapping->lanes[axis];
        if (mapping->owners)
            mapping->owners = (int)((mapping->block[0] + WARP - 1) / WARP * WARP);
        if (side_of(mapping, axis) > target->block_limit[axis])
            return arena_format(scheduler->arena, "a block would have %lld threads along %c%s, and %s allows %lld",
                                (long long)side_of(mapping, axis), 'x' + axis,
                                mapping->members > 1 && !axis ? ", counting each of 'block' with its members" : "",
                                target->name, (long long)target->block_limit[axis]);
        threads *= side_of(mapping, axis);
    }
    return threads <= target_stated_threads(target)
               ? NULL
               : arena_format(scheduler->arena, "a block would have %lld threads, and %s allows %lld",
                              (long long)threads, target->name, (long long)target_stated_threads(target));
}

static bool is_last_live(const struct scheduler *scheduler, int axis)
{
    for (axis++; axis < 3; axis++)
        if (scheduler->live[scheduler->mapping.order[axis]])
            return false;
    return true;
}

/* Blocks loop where they are to stay resident, or where there would be more than the device can launch. */
static const char *plan_grid(struct scheduler *scheduler)
{
    struct kernel *kernel = scheduler->kernel;
    const struct target *target = kernel->request->target;
    const struct mapping *mapping = &scheduler->mapping;
    int64_t resident = (int64_t)target->compute_units * mapping->resident;
    for (int axis = 0; axis < 3; axis++) {
        struct axis_plan *plan = &kernel->plan.axes[axis];
        *plan = (struct axis_plan){mapping->order[axis], side_of(mapping, axis),
                                   mapping->block[axis] * mapping->lanes[axis], 0};
        int64_t reach = saturate((wide_int)target->grid_limit[axis] * plan->covered);
        if (!scheduler->live[plan->logical_axis] || kernel->sides[0])
            continue;
        if (mapping->resident) {
            plan->most = is_last_live(scheduler, axis) || resident < RESIDENT_SIDE ? resident : RESIDENT_SIDE;
            resident /= plan->most;
        } else if (reach < SMALL_LIMIT &&
                   !kernel_require(kernel, QUESTION_AT_MOST, FACT_SIZE + plan->logical_axis, reach)) {
            plan->most = target->grid_limit[axis];
        }
        if (scheduler->cooperative && plan->most)
            return arena_format(scheduler->arena, "there would be more blocks along %c than %s allows", 'x' + axis,
                                target->name);
    }
    kernel->plan.remapped = true;
    return NULL;
}

/* ---- Closing ---- */

static struct expr *permute_group(struct expr *expr, void *state)
{
    const struct scheduler *scheduler = state;
    for (int axis = 0; expr->kind == EXPR_THREAD && axis < 3; axis++)
        if (scheduler->mapping.order[axis] == expr->thread.axis)
            return expr_thread(scheduler->arena, expr->thread.query, axis);
    return expr;
}

/* Each physical block takes one stretch of the blocks that the axis would need. */
static struct stmt *loop_over_blocks(struct scheduler *scheduler, struct block *block, int axis)
{
    struct arena *arena = scheduler->arena;
    const struct mapping *mapping = &scheduler->mapping;
    struct expr *one = expr_int64(arena, 1), *covered = expr_int64(arena, mapping->block[axis] * mapping->lanes[axis]);
    struct expr *last = expr_binary(arena, OP_SUBTRACT, threads_along(scheduler->kernel, mapping->order[axis]), one);
    last = together_name(scheduler, block, "last_block", expr_binary(arena, OP_FLOOR_DIVIDE, last, covered));
    struct expr *share = expr_binary(arena, OP_FLOOR_DIVIDE, last, expr_thread(arena, THREAD_GROUP_COUNT, axis));
    share = together_name(scheduler, block, "share", expr_binary(arena, OP_ADD, share, one));
    struct expr *start = together_name(scheduler, block, "first_block",
                                       expr_binary(arena, OP_MULTIPLY, expr_thread(arena, THREAD_GROUP, axis), share));
    /* There are no more physical blocks than the axis needs. */
    start->variable->limit = (struct interval){0, INT32_MAX - 1};
    struct expr *stop =
        expr_binary(arena, OP_MIN, expr_binary(arena, OP_ADD, start, share), expr_binary(arena, OP_ADD, last, one));
    struct variable *counter =
        ir_variable(scheduler->kernel, arena_format(arena, "block_%c", 'x' + axis), KRN_INT64, VARIABLE_COUNTER);
    struct stmt *loop =
        block_range(arena, block, nowhere, counter, start, together_name(scheduler, block, "end_block", stop), one);
    loop->rolled = true;
    schedule_remark(arena, loop, "Each block goes over its own stretch of the launch along %c.",
                    'x' + mapping->order[axis]);
    return loop;
}

static void remark_on_lanes(const struct scheduler *scheduler, struct stmt *first)
{
    const struct mapping *mapping = &scheduler->mapping;
    struct text text = {.arena = scheduler->arena};
    for (int axis = 0; axis < 3; axis++)
        if (mapping->lanes[axis] > 1)
            text_format(&text, "%s%d along %c", text.length ? " by " : "", mapping->lanes[axis],
                        'x' + mapping->order[axis]);
    if (text.length)
        schedule_remark(scheduler->arena, first, "This thread runs several of the source's threads, its lanes: %s.",
                        text_string(&text));
}

/* Assigns the first lane's indices, and returns the block in which the lanes run. */
static struct block *add_prologue(struct scheduler *scheduler, struct block *block)
{
    struct arena *arena = scheduler->arena;
    const struct mapping *mapping = &scheduler->mapping;
    struct stmt *first = NULL;
    for (int axis = 2; axis >= 0; axis--) {
        struct expr *group = scheduler->cooperative ? expr_int64(arena, 0) : expr_thread(arena, THREAD_GROUP, axis);
        if (scheduler->kernel->plan.axes[axis].most) {
            struct stmt *loop = loop_over_blocks(scheduler, block, axis);
            group = expr_variable(arena, loop->variable);
            block = &loop->body;
        }
        struct expr *lanes = expr_int64(arena, mapping->lanes[axis]), *local = expr_thread(arena, THREAD_LOCAL, axis);
        struct expr *start =
            expr_binary(arena, OP_MULTIPLY, group, expr_int64(arena, mapping->block[axis] * mapping->lanes[axis]));
        if (!axis && !mapping->owners)
            local = expr_binary(arena, OP_FLOOR_DIVIDE, local, expr_int64(arena, mapping->members));
        local = mapping->spread[axis] ? local : expr_binary(arena, OP_MULTIPLY, local, lanes);
        block_assign(arena, block, nowhere, scheduler->lanes.first[mapping->order[axis]]->variable,
                     expr_binary(arena, OP_ADD, start, local));
        first = first || !scheduler->live[mapping->order[axis]] ? first : block->last;
    }
    remark_on_lanes(scheduler, first);
    return block;
}

static void name_lanes(struct scheduler *scheduler)
{
    struct kernel *kernel = scheduler->kernel;
    const struct mapping *mapping = &scheduler->mapping;
    scheduler->lanes.fastest = mapping->order[0];
    for (int axis = 0; axis < 3; axis++) {
        int logical = mapping->order[axis];
        struct variable *first =
            ir_variable(kernel, arena_format(kernel->arena, "first_%c", 'x' + logical), KRN_INT64, VARIABLE_NAMED);
        scheduler->lanes.first[logical] = expr_variable(kernel->arena, first);
        scheduler->lanes.count[logical] = mapping->lanes[axis];
        scheduler->lanes.step[logical] = expr_int64(kernel->arena, mapping->spread[axis] ? mapping->block[axis] : 1);
        kernel->block[axis] = side_of(mapping, axis);
        kernel->size_limit[axis] =
            (SMALL_LIMIT / mapping->lanes[axis] / mapping->block[axis] + 1) * kernel->block[axis];
    }
}

static void explain_lanes(struct scheduler *scheduler)
{
    const struct mapping *mapping = &scheduler->mapping;
    struct text text = {.arena = scheduler->arena};
    for (int axis = 0; axis < 3; axis++)
        if (mapping->lanes[axis] > 1)
            text_format(&text, "%s %d %s along %c", text.length ? " by" : "each thread runs", mapping->lanes[axis],
                        mapping_has_vectors(mapping, axis) ? "vector lanes"
                        : mapping->spread[axis]            ? "evenly spaced threads"
                                                           : "neighbours",
                        'x' + mapping->order[axis]);
    if (text.length)
        kernel_explain(scheduler->kernel, nowhere, scheduler->cooperative ? "coarsening between barriers" : "lanes",
                       true, "%s", text_string(&text));
}

static const char *finish_steps(struct scheduler *scheduler)
{
    const char *refusal =
        scheduler->unfinished.count ? step_classes[scheduler->unfinished.items[0].kind]->finish(scheduler) : NULL;
    if (!refusal && scheduler->shares_quotients && mapping_lanes(&scheduler->mapping) > 1 && !scheduler->cooperative)
        divide_among_lanes(scheduler);
    return refusal;
}

static const char *check_shared_memory(const struct scheduler *scheduler)
{
    const struct target *target = scheduler->kernel->request->target;
    int64_t bytes = declared_bytes(scheduler->kernel, SPACE_SHARED);
    return !scheduler->unfinished.count || bytes <= target->static_shared_bytes
               ? NULL
               : arena_format(scheduler->arena,
                              "a block would need %lld bytes of shared memory, and %s allows %lld; take a smaller "
                              "block, or fewer trips",
                              (long long)bytes, target->name, (long long)target->static_shared_bytes);
}

const char *placement_close(struct scheduler *scheduler)
{
    struct kernel *kernel = scheduler->kernel;
    struct arena *arena = scheduler->arena;
    const char *refusal = complete_block(scheduler);
    if (refusal || (refusal = plan_grid(scheduler)))
        return refusal;
    name_lanes(scheduler);
    explain_lanes(scheduler);
    if ((refusal = finish_steps(scheduler)))
        return refusal;
    const struct lanes *lanes = &scheduler->lanes;
    struct block work = (scheduler->mapping.vectors ? vectorise : jam_lanes)(kernel, kernel->entry->body, lanes);
    for (int i = 0; i < scheduler->markers.count; i++)
        stmt_replace(scheduler->markers.items[i].barrier, scheduler->markers.items[i].code);
    struct block whole = scheduler->opening, *inner = add_prologue(scheduler, &whole);
    if (scheduler->cooperative) {
        for (int i = 0; i < scheduler->regions.count; i++)
            block_substitute(arena, &work, scheduler->regions.items[i]->flag,
                             split_condition(scheduler, scheduler->regions.items[i]));
        block_rewrite(arena, &work, permute_group, scheduler);
    }
    if (scheduler->cooperative || !scheduler->regions.count) {
        block_splice(inner, work);
    } else {
        struct stmt *branch = block_if(arena, inner, nowhere, split_condition(scheduler, scheduler->regions.items[0]));
        branch->body = work;
        branch->otherwise =
            scheduler->mapping.vectors ? vectorise_edge(scheduler) : loop_over_lanes(kernel, scheduler->edge, lanes);
        split_remark(scheduler, branch, !scheduler->mapping.vectors && lanes_total(lanes) > 1);
    }
    block_splice(&whole, scheduler->closing);
    kernel->entry->body = whole;
    tidy_functions(kernel);
    usage_count(kernel);
    if (kernel->sides[0] && (refusal = unflatten_plan(scheduler)))
        return refusal;
    return check_shared_memory(scheduler);
}
