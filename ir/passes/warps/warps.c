/* Gives an OpenCL kernel CUDA's warp operations, in the fastest of these forms that is sure to be right:
 *
 *     NVIDIA's instructions    on its GPUs, unless threads must stay behind for a barrier
 *     subgroups of 32          where the device has them, and each warp's lanes stay together
 *     lockstep.c               where the whole block stays together, but for threads that return
 *     turns.c                  under any control flow
 *
 * The first two leave operations on 32 bits for the printer. A lane's number is always worked out from its indices. */
#include "ir/passes/warps/warps.h"

#include "ir/analysis/visibility.h"
#include "ir/infer/inference.h"

enum form { FORM_NATIVE, FORM_LOCKSTEP, FORM_THINNING_LOCKSTEP, FORM_TURNS };

static bool is_warp_operation(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_effect(stmt, EFFECT_WARP);
}

static int64_t fixed_threads(const struct kernel *kernel)
{
    return kernel->block[0] * kernel->block[1] * kernel->block[2];
}

static void find_indices(struct warps *warps)
{
    struct arena *arena = warps->arena;
    const int64_t *block = warps->kernel->block;
    struct expr *thread = expr_int64(arena, 0), *threads = expr_int64(arena, 1);
    for (int axis = 0; axis < 3; axis++) {
        struct expr *index = block[axis] == 1 ? expr_int64(arena, 0) : expr_thread(arena, THREAD_LOCAL, axis);
        struct expr *side = block[axis] ? expr_int64(arena, block[axis]) : expr_thread(arena, THREAD_BLOCK_SIZE, axis);
        thread = expr_binary(arena, OP_ADD, thread, expr_binary(arena, OP_MULTIPLY, index, threads));
        threads = expr_binary(arena, OP_MULTIPLY, threads, side);
    }
    warps->threads = threads;
    warps->thread = warps_name(warps, &warps->start, "thread", thread);
    warps->lane = warps_name(warps, &warps->start, "lane", warps_apply(warps, OP_BIT_AND, warps->thread, WARP - 1));
    warps->warp = warps_apply(warps, OP_SHIFT_RIGHT, warps->thread, 5);
    warps->first = warps_apply(warps, OP_BIT_AND, warps->thread, -WARP);
    struct expr *length = warps_apply(warps, OP_MIN, expr_binary(arena, OP_SUBTRACT, threads, warps->first), WARP);
    warps->length = block[0] && fixed_threads(warps->kernel) % WARP == 0
                        ? expr_int64(arena, WARP)
                        : warps_name(warps, &warps->start, "warp_length", length);
}

/* CUDA lets a sleep be as short as none. */
static void replace_lone_operation(struct stmt *stmt, void *state)
{
    const struct warps *warps = state;
    struct arena *arena = warps->arena;
    if (!is_warp_operation(stmt, NULL) || test_joins_lanes(stmt, NULL))
        return;
    struct block code = {0};
    struct expr *bit = expr_binary(arena, OP_SHIFT_LEFT, expr_int64(arena, 1), warps->lane);
    struct expr *result = stmt->warp == WARP_LANE ? warps->lane : warps_apply(warps, OP_SUBTRACT, bit, 1);
    if (stmt->variable)
        block_assign(arena, &code, stmt->position, stmt->variable, expr_cast(arena, stmt->variable->type, result));
    stmt_replace(stmt, code);
}

/* ---- The device's own operations ---- */

static struct expr *operate_on_word(const struct warps *warps, struct block *code, const struct stmt *stmt,
                                    struct expr **operands, struct expr *word)
{
    operands[1] = expr_cast(warps->arena, KRN_UINT32, word);
    struct stmt *effect = block_effect(warps->arena, code, stmt->position, EFFECT_WARP, stmt->count, operands);
    effect->warp = stmt->warp;
    effect->variable = ir_variable(warps->kernel, "word", KRN_UINT32, VARIABLE_NAMED);
    return expr_variable(warps->arena, effect->variable);
}

static void cut_into_words(const struct warps *warps, struct block *block)
{
    struct arena *arena = warps->arena;
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        cut_into_words(warps, &stmt->body);
        cut_into_words(warps, &stmt->otherwise);
        if (!is_warp_operation(stmt, NULL) || !warp_table[stmt->warp].takes_value)
            continue;
        struct block code = {0};
        krn_type type = type_integer(type_size(stmt->operands[1]->type), false);
        struct expr *operands[] = {stmt->operands[0], NULL, stmt->operands[stmt->count - 1]};
        struct expr *bits = warps_name(warps, &code, "bits", warps_offer(warps, stmt, type));
        struct expr *found = operate_on_word(warps, &code, stmt, operands, bits);
        if (type == KRN_UINT64) {
            struct expr *high =
                operate_on_word(warps, &code, stmt, operands, warps_apply(warps, OP_SHIFT_RIGHT, bits, 32));
            found = stmt->warp == WARP_MATCH_ANY
                        ? expr_binary(arena, OP_BIT_AND, found, high)
                        : expr_binary(arena, OP_BIT_OR, expr_cast(arena, type, found),
                                      warps_apply(warps, OP_SHIFT_LEFT, expr_cast(arena, type, high), 32));
        }
        warps_conclude(warps, &code, stmt, found, stmt->operands[0]);
        stmt_replace(stmt, code);
    }
}

/* ---- Emulation ---- */

static bool passes_64_bits(const struct stmt *stmt, void *unused)
{
    return is_warp_operation(stmt, unused) && stmt->count > 1 && type_size(stmt->operands[1]->type) == 8;
}

static void refuse_larger_blocks(struct warps *warps, struct position position)
{
    struct block *failing =
        warps_if(warps, &warps->start, warps_apply(warps, OP_GREATER, warps->threads, warps->most_threads));
    warps_fault(warps, failing, position, "ValueError",
                arena_format(warps->arena, "this warp operation was built for blocks of at most %d threads",
                             (int)warps->most_threads));
}

static void check_room(struct kernel *kernel, struct position position, int64_t own_bytes)
{
    const struct target *target = kernel->request->target;
    int64_t bytes = declared_bytes(kernel, SPACE_SHARED);
    if (bytes > target->static_shared_bytes)
        report_add(kernel->report, KRN_ERROR_UNSUPPORTED, position, "use smaller shared arrays, or a smaller block",
                   arena_format(kernel->arena,
                                "warp operations need %lld bytes of shared memory here, beside the kernel's own %lld, "
                                "but %s allows %lld in all",
                                (long long)(bytes - own_bytes), (long long)own_bytes, target->name,
                                (long long)target->static_shared_bytes));
}

static void emulate(struct warps *warps, enum form form, struct position position)
{
    struct kernel *kernel = warps->kernel;
    bool is_wide = block_find(&kernel->entry->body, passes_64_bits, NULL);
    warps->most_threads = kernel->block[0] ? fixed_threads(kernel) : target_folded_threads(kernel->request->target);
    warps->values = warps_array(warps, "warp_values", is_wide ? KRN_UINT64 : KRN_UINT32, 1);
    if (collectives_limit(kernel))
        refuse_larger_blocks(warps, position);
    kernel->emulates_warps = true;
    if (form == FORM_TURNS)
        warps_emulate_by_turns(warps);
    else
        warps_emulate_in_lockstep(warps, form == FORM_THINNING_LOCKSTEP);
}

/* ---- The choice ---- */

static bool acts(const struct stmt *stmt, void *unused)
{
    (void)unused;
    if (stmt->kind == STMT_STORE)
        return stmt->memory->space != SPACE_PRIVATE;
    if (stmt_is_effect(stmt, EFFECT_ATOMIC_COMPARE))
        return !expr_equal(stmt->operands[1], stmt->operands[2]);
    return stmt_is_atomic(stmt) && (stmt->effect == EFFECT_ATOMIC_AND || stmt->effect == EFFECT_ATOMIC_EXCHANGE ||
                                    !expr_is_value(stmt->operands[1], 0));
}

/* A CPU runs a block's threads one after another, so one that only watches for a later one must give it a turn. A loop
 * that takes a lock or a ticket ends without that, and faster. */
static bool only_watches(const struct stmt *loop, void *kernel)
{
    return loop->kind == STMT_WHILE && !block_find(&loop->body, acts, NULL) && visibility_may_spin(kernel, loop);
}

/* A thread that stays to reach a barrier, as OpenCL demands, would keep its warp waiting. */
static bool suits_device(const struct warps *warps)
{
    struct kernel *kernel = warps->kernel;
    const struct target *target = kernel->request->target;
    const int64_t *block = kernel->block;
    if (target->warps == WARPS_NONE || barriers_diverge(kernel, false))
        return false;
    if (target->warps == WARPS_PTX)
        return true;
    /* OpenCL does not say which threads make a subgroup. A CPU's lie along x, and a GPU's may be tiles. */
    return block[0] && block[0] % WARP == 0 && fixed_threads(kernel) <= target->block_threads &&
           (target->is_cpu || block[0] == fixed_threads(kernel)) && warps_lanes_stay_together(warps);
}

/* On a CPU, a shuffle in a subgroup takes several times as long as one through shared memory. */
static enum form choose_form(const struct warps *warps)
{
    bool is_native = suits_device(warps);
    if (is_native && !warps->kernel->request->target->is_cpu)
        return FORM_NATIVE;
    return warps_block_stays_together(warps) ? FORM_LOCKSTEP
           : warps_block_only_thins(warps)   ? FORM_THINNING_LOCKSTEP
           : is_native                       ? FORM_NATIVE
                                             : FORM_TURNS;
}

void lower_warps(struct kernel *kernel)
{
    static const char *const reasons[] = {
        [FORM_NATIVE] = "they are the device's own",
        [FORM_LOCKSTEP] = "they are emulated in lockstep",
        [FORM_THINNING_LOCKSTEP] = "they are emulated in lockstep, which some threads leave",
        [FORM_TURNS] = "they are emulated by turns, since threads may not make them together",
    };
    struct block *body = &kernel->entry->body;
    const struct target *target = kernel->request->target;
    const struct stmt *first = block_find(body, test_joins_lanes, NULL);
    if (!first && (target->is_cpu || target->finds_races) && !kernel->plan.remapped)
        first = block_find(body, only_watches, kernel);
    if (target->language == LANGUAGE_CUDA || !(first || block_find(body, is_warp_operation, NULL)))
        return;
    struct position position = first ? first->position : kernel->entry->position;
    for (int axis = 0; first && kernel->request->purpose == PURPOSE_LAUNCH && axis < 3; axis++)
        kernel->block[axis] = kernel_fix(kernel, FACT_BLOCK + axis);

    struct warps warps = {.kernel = kernel, .arena = kernel->arena};
    int64_t own_bytes = declared_bytes(kernel, SPACE_SHARED);
    enum form form = first ? choose_form(&warps) : FORM_NATIVE;
    if (first)
        kernel_explain(kernel, position, "warp operations", true, "%s", reasons[form]);
    find_indices(&warps);
    if (form == FORM_NATIVE)
        cut_into_words(&warps, body);
    else
        emulate(&warps, form, position);
    block_change(body, replace_lone_operation, &warps);
    block_splice(&warps.start, *body);
    *body = warps.start;
    clean_up(kernel);
    check_room(kernel, position, own_bytes);
}
