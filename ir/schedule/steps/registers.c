/* Turns a short local array into variables, after unrolling the loops that index it. Such a thread can have lanes.
 *
 *     for q in range(2):              own_0 = f[i, 0]
 *         own[q] = f[i, q]     =>     own_1 = f[i, 1]
 *
 * Legal for an array whose subscripts are then all constants. One of up to 4 elements may have any, which choose among
 * the variables. Where no array qualifies, the loops stay as they were. */
#include "ir/analysis/interval.h"
#include "ir/schedule/scheduler.h"

enum { LONGEST_CHOSEN = 4, LARGEST_BODY = 6000 /* nodes */, MOST_ROUNDS = 4 };

static bool is_candidate(const struct memory *memory)
{
    return memory->space == SPACE_PRIVATE && memory->length <= LONGEST_IN_REGISTERS && memory_is_used(memory);
}

/* Outer loops go first, since an inner one's bounds may follow from their counters. A loop is left whole where no loose
 * subscript reads what it assigns. `room` counts nodes down. */
struct unroller {
    struct kernel *kernel;
    wide_int room;
};

static bool reads_assigned(const struct expr *expr, void *view)
{
    return expr->kind == EXPR_VARIABLE && loop_assigns(view, expr->variable);
}

static bool moves_subscript(struct unroller *unroller, const struct stmt *loop)
{
    struct loop_view view = loop_view_of(unroller->kernel, loop);
    struct accesses accesses = accesses_in(unroller->kernel->arena, &loop->body);
    for (int i = 0; i < accesses.list.count; i++)
        if (is_candidate(accesses.list.items[i].memory) &&
            expr_find(accesses.list.items[i].offset, reads_assigned, &view))
            return true;
    return false;
}

static bool unroll_block(struct unroller *unroller, struct block *block)
{
    bool any = false;
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        wide_int size = flatten_is_possible(stmt) ? interval_trips(stmt) * block_size(&stmt->body) : INTERVAL_HUGE;
        if (size <= unroller->room && interval_trips(stmt) <= LONGEST_IN_REGISTERS && moves_subscript(unroller, stmt)) {
            unroller->room -= size;
            flatten_loop(unroller->kernel, block, stmt);
            any = true;
            continue;
        }
        any |= unroll_block(unroller, &stmt->body);
        any |= unroll_block(unroller, &stmt->otherwise);
        block_append(block, stmt);
    }
    return any;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    struct kernel *kernel = scheduler->kernel;
    if (!declared_bytes(kernel, SPACE_PRIVATE))
        return false;
    struct block original = block_clone(kernel, kernel->entry->body, true);
    struct unroller unroller = {.kernel = kernel, .room = LARGEST_BODY};
    for (int round = 0; round < MOST_ROUNDS && unroll_block(&unroller, &kernel->entry->body); round++) {
        clean_up(kernel);
        simplify(kernel);
    }
    bool any = arrays_become_variables(kernel, is_candidate, LONGEST_CHOSEN);
    if (!any)
        kernel->entry->body = original;
    clean_up(kernel);
    scheduler->has_fresh_ranges = false;
    return any;
}

const struct step_class registers_step = {.name = "registers", .example = "registers", .apply = apply};
