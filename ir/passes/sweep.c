/* On a CPU, has one physical thread run each block of a kernel that was cut at its grid barriers. The cut puts every
 * other barrier under a branch, and such a kernel is some 30 times slower once its barriers are made uniform and PoCL's
 * optimiser is off. Here those barriers become sites too, as in suspension.h, and none is left for the driver.
 *
 *     tile[t] = a[i]                     while some thread of the block waits:
 *     barrier()               =>             for t in range(threads):
 *     out[i] = tile[0]                           run thread t to its next barrier
 *
 * Each trip of the outer loop is a "sweep". Places, homes and local arrays are arrays with an entry for each thread. */
#include "ir/passes/passes.h"
#include "ir/passes/suspension.h"

static const struct position nowhere;

struct sweeper {
    struct kernel *kernel;
    struct arena *arena;
    int64_t threads;
    struct expr *thread, *local[3]; /* its number in the block, and its indices */
    int own_memories;               /* those with a lesser id were there before */
    struct memory *votes;           /* for the barrier that this sweep leads to, and for the one before */
    int label;                      /* of the scope around one thread's run */
};

static bool is_warp_operation(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_effect(stmt, EFFECT_WARP);
}

/* Each thread's stretch of a local array is padded, since a record's fields need more alignment than its bytes. */
static int64_t padded_length(const struct memory *memory)
{
    return state_aligned(memory->length * type_size(memory->type)) / type_size(memory->type);
}

/* The block must be known, and all its arrays fit on the stack, even if every variable should need a home. */
static bool can_sweep(const struct kernel *kernel, int64_t threads)
{
    const struct target *target = kernel->request->target;
    int64_t bytes = declared_bytes(kernel, SPACE_PRIVATE) + (int64_t)sizeof(int64_t);
    for (int i = 0; i < kernel->variables.count; i++)
        bytes += kernel->variables.items[i]->assignments ? (int64_t)sizeof(int64_t) : 0;
    return threads > 0 && bytes <= target->block_private_bytes / threads &&
           !block_find(&kernel->entry->body, is_warp_operation, NULL);
}

/* ---- Votes ---- */

static struct expr *load_votes(const struct sweeper *sweeper, int index)
{
    return expr_load(sweeper->arena, sweeper->votes, KRN_INT32, 0, expr_int64(sweeper->arena, index));
}

static void store_votes(const struct sweeper *sweeper, struct block *block, int index, struct expr *value)
{
    block_store(sweeper->arena, block, nowhere, sweeper->votes, expr_int64(sweeper->arena, index), value);
}

static void split_vote(struct stmt *vote, void *state)
{
    const struct sweeper *sweeper = state;
    struct arena *arena = sweeper->arena;
    if (!stmt_is_effect(vote, EFFECT_BARRIER_COUNT) || !vote->variable)
        return;
    struct block parts = {0};
    store_votes(sweeper, &parts, 0,
                expr_binary(arena, OP_ADD, load_votes(sweeper, 0), expr_cast(arena, KRN_INT32, vote->operands[0])));
    block_effect(arena, &parts, vote->position, EFFECT_BARRIER, 0, NULL);
    block_assign(arena, &parts, vote->position, vote->variable,
                 expr_cast(arena, vote->variable->type, load_votes(sweeper, 1)));
    stmt_replace(vote, parts);
}

/* ---- One thread's run ---- */

static struct home new_home(const struct sweeper *sweeper, const char *name, krn_type type)
{
    name = arena_format(sweeper->arena, "%s_of", name);
    return (struct home){type, ir_memory(sweeper->kernel, name, SPACE_PRIVATE, type, sweeper->threads),
                         sweeper->thread};
}

static bool is_local_array(const struct sweeper *sweeper, const struct memory *memory)
{
    return memory->space == SPACE_PRIVATE && memory->id < sweeper->own_memories;
}

static struct expr *own_offset(const struct sweeper *sweeper, const struct memory *memory, struct expr *offset)
{
    struct arena *arena = sweeper->arena;
    return expr_address(arena, OP_ADD,
                        expr_address(arena, OP_MULTIPLY, sweeper->thread, expr_int64(arena, padded_length(memory))),
                        expr_cast(arena, KRN_INT64, offset));
}

static struct expr *own_expr(struct expr *expr, void *state)
{
    const struct sweeper *sweeper = state;
    struct arena *arena = sweeper->arena;
    if (expr->kind == EXPR_THREAD)
        return query_in_block(arena, expr, expr_int64(arena, sweeper->kernel->block[expr->thread.axis]),
                              sweeper->local[expr->thread.axis]);
    if (expr->kind == EXPR_LOAD && is_local_array(sweeper, expr->memory))
        return expr_load(arena, expr->memory, expr->type, expr->width,
                         own_offset(sweeper, expr->memory, expr->operands[0]));
    return expr;
}

static void own_stmt(struct stmt *stmt, void *state)
{
    const struct sweeper *sweeper = state;
    if (stmt->memory && is_local_array(sweeper, stmt->memory))
        stmt->operands[0] = own_offset(sweeper, stmt->memory, stmt->operands[0]);
    if (stmt->kind == STMT_RETURN) {
        stmt->kind = STMT_LEAVE;
        stmt->label = sweeper->label;
    }
}

static void find_indices(struct sweeper *sweeper)
{
    struct arena *arena = sweeper->arena;
    struct expr *rest = sweeper->thread;
    int64_t covered = 1;
    for (int axis = 0; axis < 3; axis++) {
        struct expr *side = expr_int64(arena, sweeper->kernel->block[axis]);
        covered *= sweeper->kernel->block[axis];
        sweeper->local[axis] = expr_is_value(side, 1)        ? expr_int64(arena, 0)
                               : covered == sweeper->threads ? rest
                                                             : expr_binary(arena, OP_REMAINDER, rest, side);
        rest = expr_binary(arena, OP_DIVIDE, rest, side);
    }
}

/* A variable is 0 until it is assigned, and must not have the last thread's value. */
static void clear_variables(struct kernel *kernel, const struct block *block, struct block *clearing, bool *is_cleared)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        struct variable *variable = stmt->variable;
        if (variable && variable_is_assignable(variable) && !variable->definition && !is_cleared[variable->id]) {
            is_cleared[variable->id] = true;
            block_assign(kernel->arena, clearing, nowhere, variable, expr_zero(kernel->arena, variable->type));
        }
        clear_variables(kernel, &stmt->body, clearing, is_cleared);
        clear_variables(kernel, &stmt->otherwise, clearing, is_cleared);
    }
}

/* Takes the kernel's body, once it has been suspended. */
static struct block one_run(struct sweeper *sweeper)
{
    struct kernel *kernel = sweeper->kernel;
    struct block *body = &kernel->entry->body, run = {0};
    usage_count(kernel);
    clear_variables(kernel, body, &run, NEW_ARRAY(sweeper->arena, bool, kernel->variables.count));
    find_indices(sweeper);
    sweeper->label = ++kernel->labels;
    block_rewrite(sweeper->arena, body, own_expr, sweeper);
    block_change(body, own_stmt, sweeper);
    for (int i = 0; i < sweeper->own_memories; i++) {
        struct memory *memory = kernel->memories.items[i];
        memory->length = is_local_array(sweeper, memory) ? padded_length(memory) * sweeper->threads : memory->length;
    }
    struct stmt *scope = block_add(sweeper->arena, &run, STMT_SCOPE, nowhere, 0, NULL);
    scope->label = sweeper->label;
    scope->body = *body;
    return run;
}

/* ---- The block ---- */

static struct block *for_each_thread(const struct sweeper *sweeper, struct block *block, struct variable *counter)
{
    struct arena *arena = sweeper->arena;
    return &block_range(arena, block, nowhere, counter, expr_int64(arena, 0), expr_int64(arena, sweeper->threads),
                        expr_int64(arena, 1))
                ->body;
}

static struct block all_sweeps(const struct sweeper *sweeper, struct home place, struct block run)
{
    struct arena *arena = sweeper->arena;
    struct expr *zero = expr_zero(arena, KRN_INT32);
    struct variable *counter = ir_variable(sweeper->kernel, "thread", KRN_INT64, VARIABLE_COUNTER);
    struct variable *flag = ir_variable(sweeper->kernel, "some_wait", KRN_BOOL, VARIABLE_NAMED);
    struct expr *some_wait = expr_variable(arena, flag);
    struct block whole = {0};
    block_store(arena, for_each_thread(sweeper, &whole, counter), nowhere, place.memory, expr_variable(arena, counter),
                zero);
    store_votes(sweeper, &whole, 0, zero);
    block_assign(arena, &whole, nowhere, flag, expr_boolean(arena, true));
    struct block *sweep = &block_add(arena, &whole, STMT_WHILE, nowhere, 1, &some_wait)->body;
    store_votes(sweeper, sweep, 1, load_votes(sweeper, 0));
    store_votes(sweeper, sweep, 0, zero);
    block_assign(arena, sweep, nowhere, flag, expr_boolean(arena, false));
    struct block *each = for_each_thread(sweeper, sweep, sweeper->thread->variable);
    block_splice(each, run);
    struct expr *waits = expr_binary(arena, OP_NOT_EQUAL, expr_load(arena, place.memory, place.type, 0, place.offset),
                                     expr_integer(arena, place.type, PLACE_ENDED));
    block_assign(arena, each, nowhere, flag, expr_binary(arena, OP_BIT_OR, some_wait, waits));
    return whole;
}

void sweep_blocks(struct kernel *kernel)
{
    struct arena *arena = kernel->arena;
    int64_t *block = kernel->block;
    if (!kernel->state || !kernel->request->target->is_cpu || !block_find(&kernel->entry->body, test_is_barrier, NULL))
        return;
    struct sweeper sweeper = {.kernel = kernel, .arena = arena, .own_memories = kernel->memories.count};
    sweeper.threads = saturate((wide_int)saturate((wide_int)block[0] * block[1]) * block[2]);
    if (!can_sweep(kernel, sweeper.threads))
        return;
    sweeper.votes = ir_memory(kernel, "votes", SPACE_PRIVATE, KRN_INT32, 2);
    block_change(&kernel->entry->body, split_vote, &sweeper);
    usage_count(kernel);
    struct suspension suspension = suspension_start(kernel, test_is_barrier);
    sweeper.thread = expr_variable(arena, ir_variable(kernel, "thread", KRN_INT64, VARIABLE_COUNTER));
    suspension.place = new_home(&sweeper, "place", suspension.place.type);
    for (int i = 0; i < suspension.variable_count; i++)
        if (suspension.homes[i].type != TYPE_NONE)
            suspension.homes[i] = new_home(&sweeper, kernel->variables.items[i]->name, suspension.homes[i].type);
    suspension_finish(&suspension);
    kernel->entry->body = all_sweeps(&sweeper, suspension.place, one_run(&sweeper));

    kernel->plan.remapped = kernel->is_folded = true;
    for (int axis = 0; axis < 3; axis++) {
        kernel->plan.axes[axis] = (struct axis_plan){axis, 1, block[axis], 0};
        block[axis] = 1;
    }
    kernel_explain(kernel, nowhere, "sweeping", true, "one physical thread runs each block of %lld",
                   (long long)sweeper.threads);
    clean_up(kernel);
}
