/* The steps make copies of statements, for lanes and for trips, so that each can be optimised by itself. A reader wants
 * the loops, and a GPU's compiler makes the same code of either.
 *
 *     total = fma(a, b, total)                   #pragma unroll
 *     total_1 = fma(a, b_1, total_1)      =>     for lane in range(4):
 *     total_2 = fma(a, b_2, total_2)                 total[lane] = fma(a, b[lane], total[lane])
 *     total_3 = fma(a, b_3, total_3)
 *
 * 1. prepare.c and windows.c clear away what makes copies differ, such as a wide load among them.
 * 2. families.c makes the variables of each name the elements of an array. Now copies differ only in integers.
 * 3. runs.c finds the copies whose integers go up in equal steps, by match.c. Unrolling such a loop gives them back.
 * 4. join.c joins neighbouring loops, and this file unrolls again those that are no shorter than their copies.
 * 5. arrays.c keeps as arrays only the elements that a loop indexes. reads.c and counters.c give the last touches.
 *
 * unrolling.c keeps the vendor's own unrolling as it was, and replay.c checks the result. If that is no shorter, the
 * copies stay. A CPU's driver is left its copies, since it may make vectors of a short loop in place of those that krn
 * wrote. */
#include "ir/passes/reroll/reroll.h"
#include "support/system.h"

enum {
    FEWEST_STATEMENTS = 4, /* in one block, for the pass to be worth trying */
    MOST_NODES = 1 << 16,  /* in the kernel. Nobody reads a larger one, and this pass could take it past its memory */
    PATIENCE = 64          /* comparisons for each node of the kernel */
};

/* The copy shares its variables and expressions with the block. */
static struct block copy_statements(struct arena *arena, const struct block *block)
{
    struct block copies = {0};
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        struct stmt *copy = arena_copy(arena, stmt, sizeof *stmt);
        copy->operands = arena_copy(arena, stmt->operands, sizeof(struct expr *) * (size_t)stmt->count);
        copy->body = copy_statements(arena, &stmt->body);
        copy->otherwise = copy_statements(arena, &stmt->otherwise);
        block_append(&copies, copy);
    }
    return copies;
}

static void unroll(struct roller *roller, struct block *block, const struct stmt *loop)
{
    for (int trip = 0; trip < trips_of(loop->variable); trip++) {
        struct block copy = copy_statements(roller->arena, &loop->body);
        block_substitute(roller->arena, &copy, loop->variable, expr_integer(roller->arena, KRN_INT32, trip));
        if (copy.first && !trip && loop->remark)
            copy.first->remark = loop->remark;
        block_splice(block, copy);
    }
}

static void unroll_needless(struct roller *roller, struct block *block)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        unroll_needless(roller, &stmt->body);
        unroll_needless(roller, &stmt->otherwise);
        if (is_new_loop(roller, stmt) && !loop_saves_lines(trips_of(stmt->variable), block_lines(&stmt->body)))
            unroll(roller, block, stmt);
        else
            block_append(block, stmt);
    }
}

/* Copies come from one line of the source. */
static bool may_have_copies(const struct block *block)
{
    unsigned char seen[64] = {0};
    int repeats = 0;
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        unsigned char *count = &seen[stmt_shape(stmt) % COUNT_OF(seen)];
        repeats += *count ? stmt_lines(stmt) : 0;
        *count = 1;
        if (repeats >= FEWEST_STATEMENTS - 1 || may_have_copies(&stmt->body) || may_have_copies(&stmt->otherwise))
            return true;
    }
    return false;
}

static bool test_is_new_loop(const struct stmt *stmt, void *roller)
{
    return is_new_loop(roller, stmt);
}

/* False if that has made no loop. */
static bool make_loops(struct roller *roller, struct block *body)
{
    copies_prepare(roller);
    unrolling_foresee(roller);
    families_enter(roller);
    roller->first_counter = roller->kernel->variables.count;
    runs_roll(roller, body);
    unroll_needless(roller, body);
    if (!block_find(body, test_is_new_loop, roller))
        return false;
    families_leave(roller);
    reads_improve(roller);
    unrolling_settle(roller);
    counters_name(roller);
    clean_up(roller->kernel);
    return true;
}

void reroll_copies(struct kernel *kernel)
{
    const struct target *target = kernel->request->target;
    struct block *body = &kernel->entry->body, copies = *body;
    if (target->is_cpu || target->may_be_old_pocl || target->may_be_pocl_7 || target->finds_races || kernel->state ||
        !may_have_copies(body))
        return;
    int size = block_size(body);
    if (size > MOST_NODES)
        return;
    struct roller roller = {.kernel = kernel,
                            .arena = kernel->arena,
                            .first_memory = kernel->memories.count,
                            .patience = (int64_t)PATIENCE * size};
    *body = copy_statements(kernel->arena, body);
    bool has_loops = make_loops(&roller, body);
    if (has_loops && system_environment("KRN_VERIFY"))
        passes_report(kernel, "reroll_copies", replay_fault(&roller, &copies, body));
    int declarations = kernel->memories.count - roller.first_memory - roller.families.count;
    if (!has_loops || block_lines(body) + declarations >= block_lines(&copies)) {
        *body = copies;
        usage_count(kernel);
    }
}
