/* Plans on a copy of the kernel, and then either assembles the new mapping or goes back to the original. */
#include "ir/remap/remap.h"

/* Threads for each compute unit, below which a launch lasts no longer than it takes to start. */
enum { WORTH_REMAPPING = 128, WORTH_REMAPPING_ON_CPU = 1024 };

/* The most that remapping may multiply the estimate of a CPU's compile time by, in percent. The promise to users is
 * 300, and the rest is room for the estimate's error. */
enum { MOST_COMPILE_COST = 250 };

static const struct position nowhere;

bool remap_fills(struct remapper *remapper, int64_t threads)
{
    struct kernel *kernel = remapper->kernel;
    return remapper->always ||
           kernel_ask(kernel, QUESTION_THREADS, 0, threads * kernel->request->target->compute_units);
}

/* Leaves one logical index for each axis: the block's own where threads cooperate, and else the grid's. */
static struct expr *in_terms_of_index(struct expr *expr, void *state)
{
    struct remapper *remapper = state;
    struct arena *arena = remapper->arena;
    if (expr->kind != EXPR_THREAD)
        return expr;
    int axis = expr->thread.axis;
    struct expr *block = expr_int64(arena, remapper->kernel->block[axis]), *index = remapper->lanes.index[axis];
    if (!remapper->live[axis] && expr->thread.query != THREAD_BLOCK_SIZE)
        return expr_int64(arena, expr->thread.query > THREAD_GROUP);
    switch (expr->thread.query) {
    case THREAD_GLOBAL:
        return remapper->cooperative
                   ? expr_binary(arena, OP_ADD,
                                 expr_binary(arena, OP_MULTIPLY, expr_thread(arena, THREAD_GROUP, axis), block), index)
                   : index;
    case THREAD_LOCAL:
        return remapper->cooperative ? index : expr_binary(arena, OP_MODULO, index, block);
    case THREAD_GROUP:
        return remapper->cooperative ? expr : expr_binary(arena, OP_FLOOR_DIVIDE, index, block);
    case THREAD_BLOCK_SIZE:
        return block;
    case THREAD_GROUP_COUNT:
        return expr_binary(
            arena, OP_FLOOR_DIVIDE,
            expr_binary(arena, OP_ADD, threads_along(remapper->kernel, axis), expr_int64(arena, block->range.low - 1)),
            block);
    case THREAD_GRID_SIZE:
        break;
    }
    return threads_along(remapper->kernel, axis);
}

static bool replace_return(const struct stmt *found, void *label)
{
    struct stmt *stmt = (struct stmt *)found;
    if (stmt->kind == STMT_RETURN) {
        stmt->kind = STMT_LEAVE;
        stmt->label = *(int *)label;
    }
    return false;
}

/* A copy of the kernel as the work of one logical thread: it never returns, and does nothing beyond the grid. */
static struct block logical_thread(struct remapper *remapper)
{
    struct kernel *kernel = remapper->kernel;
    struct arena *arena = remapper->arena;
    struct expr *inside = expr_boolean(arena, true);
    for (int axis = 0; axis < 3; axis++)
        if (remapper->live[axis] && !remapper->cooperative)
            inside = expr_binary(arena, OP_AND, inside,
                                 expr_binary(arena, OP_LESS, remapper->lanes.index[axis], threads_along(kernel, axis)));
    struct block thread = {0};
    struct stmt *scope =
        block_add(arena, &block_if(arena, &thread, nowhere, inside)->body, STMT_SCOPE, nowhere, 0, NULL);
    scope->body = block_clone(kernel, kernel->entry->body, true);
    scope->label = ++kernel->labels;
    block_find(&scope->body, replace_return, &scope->label);
    block_rewrite(arena, &scope->body, in_terms_of_index, remapper);
    return thread;
}

static void refresh(struct kernel *kernel)
{
    clean_up(kernel);
    ranges_annotate(kernel);
}

/* Leaves the kernel's body as the code that lanes would run. Returns the edge's code where threads do not cooperate. */
static struct block prepare(struct remapper *remapper)
{
    struct kernel *kernel = remapper->kernel;
    struct block *body = &kernel->entry->body, edge = {0};
    *body = logical_thread(remapper);
    refresh(kernel);
    if (remapper->cooperative) {
        interior_split_regions(remapper, body);
    } else {
        edge = block_clone(kernel, *body, true);
        PUSH(remapper->arena, remapper->regions, interior_make(remapper, body));
    }
    clean_up(kernel);
    if (remapper->effort == EFFORT_FULL && unroll_short_loops(kernel, body))
        clean_up(kernel);
    ranges_annotate(kernel);
    tidy_functions(kernel);
    sink_stores(kernel, body);
    usage_count(kernel);
    return edge;
}

/* ---- Assembling ---- */

static struct expr *permute_group(struct expr *expr, void *state)
{
    const struct remapper *remapper = state;
    for (int axis = 0; expr->kind == EXPR_THREAD && axis < 3; axis++)
        if (remapper->schedule.order[axis] == expr->thread.axis)
            return expr_thread(remapper->arena, expr->thread.query, axis);
    return expr;
}

static struct expr *named(struct remapper *remapper, struct block *block, const char *name, struct expr *value)
{
    struct variable *variable = ir_variable(remapper->kernel, name, value->type, VARIABLE_NAMED);
    block_assign(remapper->arena, block, nowhere, variable, value);
    return expr_variable(remapper->arena, variable);
}

/* Each physical block takes one stretch of the blocks that the axis would need. */
static struct stmt *loop_over_blocks(struct remapper *remapper, struct block *block, int axis)
{
    struct arena *arena = remapper->arena;
    const struct schedule *schedule = &remapper->schedule;
    struct expr *one = expr_int64(arena, 1),
                *covered = expr_int64(arena, schedule->block[axis] * schedule->lanes[axis]);
    struct expr *last = expr_binary(arena, OP_SUBTRACT, threads_along(remapper->kernel, schedule->order[axis]), one);
    last = named(remapper, block, "last_block", expr_binary(arena, OP_FLOOR_DIVIDE, last, covered));
    struct expr *share = expr_binary(arena, OP_FLOOR_DIVIDE, last, expr_thread(arena, THREAD_GROUP_COUNT, axis));
    share = named(remapper, block, "share", expr_binary(arena, OP_ADD, share, one));
    struct expr *start = named(remapper, block, "first_block",
                               expr_binary(arena, OP_MULTIPLY, expr_thread(arena, THREAD_GROUP, axis), share));
    struct expr *stop =
        expr_binary(arena, OP_MIN, expr_binary(arena, OP_ADD, start, share), expr_binary(arena, OP_ADD, last, one));
    struct variable *counter =
        ir_variable(remapper->kernel, arena_format(arena, "block_%c", 'x' + axis), KRN_INT64, VARIABLE_COUNTER);
    struct stmt *loop =
        block_range(arena, block, nowhere, counter, start, named(remapper, block, "end_block", stop), one);
    loop->rolled = true;
    return loop;
}

/* Assigns the first lane's indices, and returns the block in which the lanes run. */
static struct block *add_prologue(struct remapper *remapper, struct block *block)
{
    struct arena *arena = remapper->arena;
    const struct schedule *schedule = &remapper->schedule;
    for (int axis = 2; axis >= 0; axis--) {
        struct expr *group = remapper->cooperative ? expr_int64(arena, 0) : expr_thread(arena, THREAD_GROUP, axis);
        if (schedule->most[axis]) {
            struct stmt *loop = loop_over_blocks(remapper, block, axis);
            group = expr_variable(arena, loop->variable);
            block = &loop->body;
        }
        struct expr *lanes = expr_int64(arena, schedule->lanes[axis]), *local = expr_thread(arena, THREAD_LOCAL, axis);
        struct expr *start =
            expr_binary(arena, OP_MULTIPLY, group, expr_int64(arena, schedule->block[axis] * schedule->lanes[axis]));
        local = schedule->spread[axis] ? local : expr_binary(arena, OP_MULTIPLY, local, lanes);
        block_assign(arena, block, nowhere, remapper->lanes.first[schedule->order[axis]]->variable,
                     expr_binary(arena, OP_ADD, start, local));
    }
    return block;
}

static void adopt_schedule(struct remapper *remapper)
{
    struct kernel *kernel = remapper->kernel;
    const struct schedule *schedule = &remapper->schedule;
    kernel->plan.remapped = true;
    remapper->lanes.fastest = schedule->order[0];
    for (int axis = 0; axis < 3; axis++) {
        int logical = schedule->order[axis];
        struct variable *first =
            ir_variable(kernel, arena_format(kernel->arena, "first_%c", 'x' + logical), KRN_INT64, VARIABLE_NAMED);
        remapper->lanes.first[logical] = expr_variable(kernel->arena, first);
        remapper->lanes.count[logical] = schedule->lanes[axis];
        remapper->lanes.step[logical] = expr_int64(kernel->arena, schedule->spread[axis] ? schedule->block[axis] : 1);
        kernel->plan.axes[axis] = (struct axis_plan){
            logical, schedule->block[axis], schedule->block[axis] * schedule->lanes[axis], schedule->most[axis]};
        kernel->block[axis] = schedule->block[axis];
        kernel->size_limit[axis] = SMALL_LIMIT / schedule->lanes[axis] + schedule->block[axis];
    }
}

static void assemble(struct remapper *remapper, struct block edge)
{
    struct kernel *kernel = remapper->kernel;
    struct arena *arena = remapper->arena;
    const struct lanes *lanes = &remapper->lanes;
    struct block work = kernel->entry->body, whole = {0};
    if (!remapper->is_cpu) {
        unroll_long_loops(kernel, &work, remapper->schedule.lanes[0] * remapper->schedule.lanes[1]);
        kernel->entry->body = work;
        usage_count(kernel);
    }
    adopt_schedule(remapper);
    work = (remapper->schedule.vectors ? vectorise : jam_lanes)(kernel, work, lanes);
    struct block *inner = add_prologue(remapper, &whole);
    if (remapper->cooperative) {
        for (int i = 0; i < remapper->regions.count; i++)
            block_substitute(arena, &work, remapper->regions.items[i]->flag,
                             interior_condition(remapper, remapper->regions.items[i]));
        block_rewrite(arena, &work, permute_group, remapper);
        block_splice(inner, work);
    } else {
        struct stmt *branch = block_if(arena, inner, nowhere, interior_condition(remapper, remapper->regions.items[0]));
        branch->body = work;
        branch->otherwise = loop_over_lanes(kernel, edge, lanes);
    }
    private_targets_apply(remapper, &whole);
    kernel->entry->body = whole;
    tidy_functions(kernel);
    usage_count(kernel);
}

/* What can be done for each thread by itself. */
static void improve_in_place(struct kernel *kernel)
{
    struct block *body = &kernel->entry->body;
    usage_count(kernel);
    if (kernel->request->target->is_cpu)
        return;
    if (unroll_short_loops(kernel, body))
        clean_up(kernel);
    ranges_annotate(kernel);
    unroll_long_loops(kernel, body, 1);
    tidy_functions(kernel);
    usage_count(kernel);
    combine_accesses(kernel);
}

static bool is_open_to_remapping(struct remapper *remapper)
{
    struct kernel *kernel = remapper->kernel;
    const char *reason = NULL;
    if (kernel->request->purpose != PURPOSE_LAUNCH)
        reason = kernel->request->purpose == PURPOSE_EXPORT ? "no launch was given"
                                                            : "this variant assumes nothing about the launch";
    else if (kernel->settings->remap == REMAP_NEVER)
        reason = "it is switched off";
    else if (!kernel->small)
        reason = "an array or the grid has 2^30 elements or more";
    else if (mapping_is_visible(kernel))
        return false;
    else if (!remap_fills(remapper, remapper->is_cpu ? WORTH_REMAPPING_ON_CPU : WORTH_REMAPPING))
        reason = "the launch is too small to fill the device";
    if (reason)
        kernel_explain(kernel, nowhere, "remapping", false, "%s", reason);
    return !reason;
}

/* Leaves the kernel's own mapping, and returns false, where no other is better. */
static bool attempt(struct remapper remapper)
{
    struct kernel *kernel = remapper.kernel;
    struct block original = kernel->entry->body;
    private_targets_find(&remapper);
    struct block edge = prepare(&remapper);
    struct survey survey = survey_kernel(&remapper);
    if (!schedule_choose(&remapper, &survey)) {
        kernel->entry->body = original;
        improve_in_place(kernel);
        return false;
    }
    assemble(&remapper, edge);
    if (!remapper.is_cpu || remapper.schedule.vectors)
        combine_accesses(kernel);
    return true;
}

/* An attempt works on a copy of the body, so it is undone by putting back what it changed of the kernel. */
static bool attempt_within_budget(struct remapper *remapper)
{
    struct kernel *kernel = remapper->kernel;
    const struct kernel before = *kernel;
    struct block original = kernel->entry->body;
    int64_t budget = compile_cost(kernel) * MOST_COMPILE_COST / 100;
    for (;; remapper->effort++) {
        if (!attempt(*remapper))
            return false;
        if (remapper->effort == EFFORT_NO_LANES || compile_cost(kernel) <= budget)
            return true;
        kernel->entry->body = original;
        kernel->plan = before.plan;
        kernel->explanations.count = before.explanations.count;
        memcpy(kernel->block, before.block, sizeof kernel->block);
        memcpy(kernel->size_limit, before.size_limit, sizeof kernel->size_limit);
        usage_count(kernel);
    }
}

bool remap(struct kernel *kernel)
{
    struct remapper remapper = {.kernel = kernel,
                                .arena = kernel->arena,
                                .always = kernel->settings->remap == REMAP_ALWAYS,
                                .is_cpu = kernel->request->target->is_cpu,
                                .cooperative = kernel->plan.rules.needs_whole_blocks};
    if (!is_open_to_remapping(&remapper))
        return false;
    for (int axis = 0; axis < 3; axis++) {
        remapper.live[axis] = !kernel_ask(kernel, QUESTION_EQUALS, FACT_SIZE + axis, 1);
        remapper.lanes.index[axis] =
            expr_thread(kernel->arena, remapper.cooperative ? THREAD_LOCAL : THREAD_GLOBAL, axis);
        remapper.lanes.count[axis] = 2; /* so that the survey sees what could differ between lanes */
    }
    if (remapper.is_cpu && !remapper.live[1] && !remapper.live[2]) {
        ranges_annotate(kernel);
        if (make_stride_contiguous(kernel)) {
            usage_count(kernel);
            return false;
        }
    }
    if (remapper.cooperative && barriers_diverge(kernel, false)) {
        kernel_explain(kernel, nowhere, "remapping", false, "some threads skip a barrier");
        return false;
    }
    return remapper.is_cpu && !remapper.always ? attempt_within_budget(&remapper) : attempt(remapper);
}
