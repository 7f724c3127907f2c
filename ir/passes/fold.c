/* Runs a block that is larger than the device's on fewer threads. Kernels are written for CUDA's 1024, and some OpenCL
 * devices stop at 256.
 *
 *     tile[t] = a[i]                     tile[t] = a[i]            # lane 0 has the thread's own t
 *     barrier()               =>         tile[t_1] = a[i_1]        # lane 1 has t + 256
 *     out[i] = tile[511 - t]             barrier()
 *                                        out[i] = tile[511 - t]
 *                                        out[i_1] = tile[511 - t_1]
 *
 * A block's threads are numbered in a line, and each physical thread runs several of them, its lanes. A lane has
 * variables and local arrays of its own, and runs all the way to the next barrier before the next lane starts. That is
 * an order that the device could have chosen, so it is always legal. It needs every thread to reach every barrier, and
 * so comes after lift_barriers. */
#include "ir/passes/passes.h"

static const struct position nowhere;

struct folder {
    struct kernel *kernel;
    struct arena *arena;
    int lanes, lane;
    struct expr *sides[3];    /* of the logical block */
    struct expr *(*local)[3]; /* by lane: its index in that block */
    int variable_count;
    struct variable **variables; /* by id, then by lane */
    struct memory **memories;
};

/* The threads that one physical block must be able to run, or 0 if the device takes the launch's block as it is. */
static int64_t threads_to_fold(struct kernel *kernel)
{
    const struct request *request = kernel->request;
    if (request->purpose == PURPOSE_EXPORT || kernel->plan.remapped)
        return 0;
    /* The general variant has not completed its launch. */
    int64_t *facts = arena_copy(kernel->arena, kernel->facts, sizeof *facts * (size_t)kernel->fact_count);
    if (size_rules_apply(&kernel->plan.rules, request->target, facts) ||
        !target_folds_block(request->target, facts + FACT_BLOCK))
        return 0;
    if (request->purpose == PURPOSE_GENERAL)
        return target_folded_threads(request->target);
    for (int axis = 0; axis < 3; axis++)
        kernel->block[axis] = kernel_fix(kernel, FACT_BLOCK + axis);
    return kernel->block[0] * kernel->block[1] * kernel->block[2];
}

static struct expr *block_side(struct kernel *kernel, int axis)
{
    if (kernel->block[axis])
        return expr_int64(kernel->arena, kernel->block[axis]);
    struct variable *side = ir_grid_parameter(kernel, FACT_BLOCK + axis);
    side->range = (struct interval){1, FOLDED_THREADS};
    return expr_variable(kernel->arena, side);
}

/* Lanes past the block's end have an index along z that is past it too. */
static void dismiss_spare_lanes(struct kernel *kernel)
{
    struct arena *arena = kernel->arena;
    struct block body = {0};
    struct expr *is_spare =
        expr_binary(arena, OP_GREATER_EQUAL, expr_thread(arena, THREAD_LOCAL, 2), block_side(kernel, 2));
    block_add(arena, &block_if(arena, &body, nowhere, is_spare)->body, STMT_RETURN, nowhere, 0, NULL);
    block_splice(&body, kernel->entry->body);
    kernel->entry->body = body;
    usage_count(kernel);
}

/* ---- One lane's copy ---- */

/* Counters and parameters are the same for all lanes, and a clone's own variables belong to one already. */
static struct variable *own_variable(struct folder *folder, struct variable *variable)
{
    if (!folder->lane || variable->id >= folder->variable_count || variable->role == VARIABLE_PARAMETER ||
        variable->role == VARIABLE_COUNTER)
        return variable;
    struct variable **own = &folder->variables[variable->id * folder->lanes + folder->lane];
    return *own = *own ? *own : ir_variable_like(folder->kernel, variable, variable->name);
}

static struct memory *own_memory(struct folder *folder, struct memory *memory)
{
    if (!folder->lane || memory->space != SPACE_PRIVATE)
        return memory;
    struct memory **own = &folder->memories[memory->id * folder->lanes + folder->lane];
    return *own = *own ? *own : ir_memory(folder->kernel, memory->name, SPACE_PRIVATE, memory->type, memory->length);
}

static struct expr *own_expr(struct expr *expr, void *state)
{
    struct folder *folder = state;
    if (expr->kind == EXPR_THREAD)
        return query_in_block(folder->arena, expr, folder->sides[expr->thread.axis],
                              folder->local[folder->lane][expr->thread.axis]);
    if (expr->kind == EXPR_LOAD)
        return expr_load(folder->arena, own_memory(folder, expr->memory), expr->type, expr->width, expr->operands[0]);
    return expr->kind == EXPR_VARIABLE ? expr_variable(folder->arena, own_variable(folder, expr->variable)) : expr;
}

/* A lane that returns must not end the others, so with a label it leaves that scope. */
static void make_own(struct folder *folder, const struct block *block, int label)
{
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        for (int i = 0; i < stmt->count; i++)
            stmt->operands[i] = expr_rewrite(folder->arena, stmt->operands[i], own_expr, folder);
        stmt->variable = stmt->variable ? own_variable(folder, stmt->variable) : NULL;
        stmt->memory = stmt->memory ? own_memory(folder, stmt->memory) : NULL;
        if (stmt->kind == STMT_RETURN) {
            stmt->kind = STMT_LEAVE;
            stmt->label = label;
        }
        make_own(folder, &stmt->body, label);
        make_own(folder, &stmt->otherwise, label);
    }
}

static void add_for_each_lane(struct folder *folder, struct block *folded, struct block stretch)
{
    for (folder->lane = 0; stretch.first && folder->lane < folder->lanes; folder->lane++) {
        struct stmt *scope = block_add(folder->arena, folded, STMT_SCOPE, nowhere, 0, NULL);
        scope->body = block_clone(folder->kernel, stretch, false);
        scope->label = ++folder->kernel->labels;
        make_own(folder, &scope->body, scope->label);
    }
    folder->lane = 0;
}

/* ---- What all lanes do together ---- */

/* The lanes vote in turn, and each is told the sum. */
static void add_vote(struct folder *folder, struct block *folded, const struct stmt *vote)
{
    struct arena *arena = folder->arena;
    struct expr *sum = expr_zero(arena, vote->variable->type);
    for (folder->lane = 0; folder->lane < folder->lanes; folder->lane++) {
        struct expr *holds = expr_rewrite(arena, vote->operands[0], own_expr, folder);
        struct variable *count = ir_variable(folder->kernel, "count", sum->type, VARIABLE_NAMED);
        block_effect(arena, folded, vote->position, EFFECT_BARRIER_COUNT, 1, &holds)->variable = count;
        sum = expr_binary(arena, OP_ADD, sum, expr_variable(arena, count));
    }
    for (folder->lane = 0; folder->lane < folder->lanes; folder->lane++)
        block_assign(arena, folded, vote->position, own_variable(folder, vote->variable), sum);
    folder->lane = 0;
}

/* A statement that holds a barrier, or jumps past one, goes the same way in all lanes. So lane 0 decides for them. */
static struct block fold_block(struct folder *folder, struct block block, bool is_outermost)
{
    struct block folded = {0}, stretch = {0};
    const struct stmt *last_barrier = NULL;
    for (const struct stmt *stmt = block.first; is_outermost && stmt; stmt = stmt->next)
        last_barrier = stmt_has_barrier(stmt) ? stmt : last_barrier;
    bool is_past_barriers = is_outermost && !last_barrier;
    for (struct stmt *stmt; (stmt = block_take(&block));) {
        if (is_past_barriers || !(stmt_has_barrier(stmt) || stmt_escapes(stmt))) {
            block_append(&stretch, stmt);
            continue;
        }
        is_past_barriers = stmt == last_barrier;
        add_for_each_lane(folder, &folded, stretch);
        stretch = (struct block){0};
        if (stmt_is_effect(stmt, EFFECT_BARRIER_COUNT) && stmt->variable) {
            add_vote(folder, &folded, stmt);
            continue;
        }
        for (int i = 0; i < stmt->count; i++)
            stmt->operands[i] = expr_rewrite(folder->arena, stmt->operands[i], own_expr, folder);
        stmt->body = fold_block(folder, stmt->body, false);
        stmt->otherwise = fold_block(folder, stmt->otherwise, false);
        block_append(&folded, stmt);
    }
    add_for_each_lane(folder, &folded, stretch);
    return folded;
}

static void add_indices(struct folder *folder, struct block *body, int64_t physical)
{
    struct arena *arena = folder->arena;
    for (int lane = 0; lane < folder->lanes; lane++) {
        struct expr *rest = expr_binary(arena, OP_ADD, expr_thread(arena, THREAD_LOCAL, 0),
                                        expr_int64(arena, (wide_int)lane * physical));
        for (int axis = 0; axis < 3; axis++) {
            struct variable *index =
                ir_variable(folder->kernel, arena_format(arena, "thread_%c", 'x' + axis), KRN_INT64, VARIABLE_NAMED);
            block_assign(arena, body, nowhere, index,
                         axis < 2 ? expr_binary(arena, OP_MODULO, rest, folder->sides[axis]) : rest);
            folder->local[lane][axis] = expr_variable(arena, index);
            rest = expr_binary(arena, OP_FLOOR_DIVIDE, rest, folder->sides[axis]);
        }
    }
}

void fold_large_blocks(struct kernel *kernel)
{
    struct arena *arena = kernel->arena;
    int64_t threads = threads_to_fold(kernel), most = target_stated_threads(kernel->request->target);
    if (!threads)
        return;
    int lanes = (int)((threads + most - 1) / most);
    int64_t physical = (threads + lanes - 1) / lanes;
    if (!kernel->block[0] || lanes * physical > threads) {
        dismiss_spare_lanes(kernel);
        lift_barriers(kernel);
    }
    struct folder folder = {.kernel = kernel, .arena = arena, .lanes = lanes};
    for (int axis = 0; axis < 3; axis++)
        folder.sides[axis] = block_side(kernel, axis);
    folder.variable_count = kernel->variables.count;
    folder.variables = NEW_ARRAY(arena, struct variable *, kernel->variables.count * lanes);
    folder.memories = NEW_ARRAY(arena, struct memory *, kernel->memories.count * lanes);
    folder.local = arena_allocate(arena, sizeof *folder.local * (size_t)lanes);
    struct block body = {0};
    add_indices(&folder, &body, physical);
    block_splice(&body, fold_block(&folder, kernel->entry->body, true));
    kernel->entry->body = body;

    kernel->plan.remapped = true;
    for (int axis = 0; axis < 3; axis++) {
        kernel->plan.axes[axis] = (struct axis_plan){axis, axis ? 1 : physical, kernel->block[axis], 0};
        kernel->block[axis] = axis ? 1 : physical;
    }
    kernel->is_folded = true;
    kernel_explain(kernel, nowhere, "folding", true, "%lld physical threads run each block of up to %lld",
                   (long long)physical, (long long)threads);
    clean_up(kernel);
}
