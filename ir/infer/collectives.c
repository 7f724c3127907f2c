/* Puts the code of block.sum and its kin, the collectives, where every thread of the block runs it.
 *
 *     if i < n:                            taken = i < n
 *         total = block.sum(a[i])    =>    if taken: given = a[i]
 *         out[i] = total                   folded = the sum of (given if taken else -0.0)
 *                                          if taken: out[i] = folded
 *
 * Until the whole kernel is inferred, a call is only a vote, its marker. If some threads could miss one, the pass that
 * makes barriers uniform turns the control flow around it into flags, and the vote then says who came. */
#include "ir/infer/inference.h"
#include "ir/passes/passes.h"
#include "ir/schedule/scheduler.h"

/* A warp operation does not wait for a lane that has returned, but would for one that stays to serve a collective. */
static void refuse_waits_for_returned_lanes(struct inference *inference)
{
    bool returned = false;
    const struct stmt *waiting = NULL;
    for (const struct stmt *stmt = inference->kernel->entry->body.first; stmt; stmt = stmt->next) {
        returned |= stmt_find(stmt, test_is_split_return, NULL) != NULL;
        waiting = waiting || !returned ? waiting : stmt_find(stmt, test_waits_for_lanes, NULL);
        if (waiting && stmt_has_barrier(stmt)) {
            infer_fail(inference, waiting->position, "keep those threads in the kernel, and guard their work with 'if'",
                       "this warp operation would wait for threads that have returned, since they stay for '%s'",
                       inference->collectives.items[0].name);
            return;
        }
    }
}

/* A thread that fails ends the launch's worth anyway, so beside warp operations it really leaves. */
static void set_returns_after_faults(struct arena *arena, struct block *block, bool returns)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        set_returns_after_faults(arena, &stmt->body, returns);
        set_returns_after_faults(arena, &stmt->otherwise, returns);
        block_append(block, stmt);
        if (stmt_is_effect(stmt, EFFECT_FAULT) && rest.first && rest.first->kind == STMT_RETURN)
            block_take(&rest);
        if (stmt_is_effect(stmt, EFFECT_FAULT) && returns)
            block_add(arena, block, STMT_RETURN, stmt->position, 0, NULL);
    }
}

/* Whether some threads could miss a marker, which they now all reach. */
static bool gather_threads(struct inference *inference)
{
    struct kernel *kernel = inference->kernel;
    struct block *body = &kernel->entry->body;
    usage_count(kernel);
    tidy_functions(kernel);
    usage_count(kernel);
    bool has_warps = block_find(body, test_waits_for_lanes, NULL);
    if (has_warps)
        set_returns_after_faults(kernel->arena, body, false);
    bool diverges = barriers_diverge(kernel, false);
    if (diverges) {
        refuse_waits_for_returned_lanes(inference);
        struct scheduler scheduler = scheduler_start(kernel, false);
        together_lift(&scheduler);
    }
    if (has_warps)
        set_returns_after_faults(kernel->arena, body, true);
    return diverges;
}

/* The variant for a launch is compiled for that launch's block. Any other must have room for the device's largest. */
static int64_t most_threads(const struct kernel *kernel)
{
    const struct request *request = kernel->request;
    int64_t *facts = arena_copy(kernel->arena, kernel->facts, sizeof *facts * (size_t)kernel->fact_count);
    if (request->purpose != PURPOSE_LAUNCH || kernel->settings->unoptimized ||
        size_rules_apply(&kernel->plan.rules, request->target, facts))
        return target_folded_threads(request->target);
    int64_t threads = 1, most = LARGEST_BLOCK;
    for (int axis = 0; axis < 3; axis++)
        threads = facts[FACT_BLOCK + axis] > most / threads ? most : threads * facts[FACT_BLOCK + axis];
    return threads;
}

/* What `krn build` stores is compiled for a typical device, and a CPU runs larger blocks than that. */
int64_t collectives_limit(const struct kernel *kernel)
{
    const struct target *target = kernel->request->target;
    bool is_for_any_driver = target->may_be_old_pocl && target->may_be_pocl_7;
    return kernel->request->purpose == PURPOSE_GENERAL && is_for_any_driver ? target_folded_threads(target) : 0;
}

/* The threads go on afterwards, since PoCL would not optimise a kernel that returns ahead of a barrier. */
static void refuse_larger_blocks(struct inference *inference, int64_t limit)
{
    struct arena *arena = inference->arena;
    struct function *entry = inference->kernel->entry;
    const struct collective *first = inference->collectives.items;
    struct expr *threads = expr_int64(arena, 1);
    for (int axis = 0; axis < 3; axis++)
        threads = expr_binary(arena, OP_MULTIPLY, threads, expr_thread(arena, THREAD_BLOCK_SIZE, axis));
    struct block check = {0};
    inference->block = &check;
    inference->activation = &(struct activation){0};
    infer_fault(inference, expr_binary(arena, OP_GREATER, threads, expr_int64(arena, limit)), first->marker->position,
                "ValueError",
                arena_format(arena, "'%s' was built for blocks of at most %d threads", first->name, (int)limit), 0,
                NULL);
    inference->activation = NULL;
    inference->block = &entry->body;
    set_returns_after_faults(arena, &check, false);
    block_splice(&check, entry->body);
    entry->body = check;
}

bool collectives_place(struct inference *inference)
{
    struct kernel *kernel = inference->kernel;
    if (!inference->collectives.count)
        return true;
    kernel->plan.rules.needs_whole_blocks = true;
    bool some_are_absent = gather_threads(inference);
    for (int i = 0; i < inference->collectives.count; i++) {
        const struct collective *collective = &inference->collectives.items[i];
        struct block code = {0};
        block_assign(kernel->arena, &code, collective->marker->position, collective->is_present,
                     collective->marker->operands[0]);
        block_splice(&code, some_are_absent || !collective->for_all.first ? collective->for_some : collective->for_all);
        stmt_replace(collective->marker, code);
        if (collective->stand_in)
            stmt_replace(collective->stand_in, (struct block){0});
    }
    if (collectives_limit(kernel))
        refuse_larger_blocks(inference, collectives_limit(kernel));
    int64_t threads = most_threads(kernel);
    for (int i = 0; i < inference->block_arrays.count; i++) {
        const struct block_array *array = &inference->block_arrays.items[i];
        array->memory->length = (threads + array->threads_for_each - 1) / array->threads_for_each;
    }
    return !inference->errors;
}
