/* Shares a loop's trips out among several physical threads, its members, as though the counter were one more axis.
 *
 *     count[k] += 1                       if member == 0: count[k] += 1
 *     for d in range(n):          =>      for d in range(member, n, 32):
 *         out[i, d] = x[i, d]                 out[i, d] = x[i, d]
 *
 * Every member computes the rest of the thread for itself, and the first makes its stores. Legal where no trip depends
 * on another, and no array that is written is used in two places, of which each loop is one and the rest another.
 * Atomics whose order is open may be anywhere. */
#include "ir/schedule/scheduler.h"

enum { MOST_MEMBERS = 256 };

static bool carries_value(const struct stmt *stmt, void *body)
{
    return (stmt->variable && !variable_is_local_to(stmt->variable, body)) || stmt_orders_threads(stmt);
}

static int count_accesses(struct arena *arena, const struct block *block, const struct memory *memory)
{
    struct accesses accesses = accesses_in(arena, block);
    int count = 0;
    for (int i = 0; i < accesses.list.count; i++)
        count += accesses.list.items[i].memory == memory;
    return count;
}

static bool orders_threads(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_orders_threads(stmt);
}

const char *axis_obstacle(struct scheduler *scheduler, const struct stmt *loop)
{
    struct kernel *kernel = scheduler->kernel;
    struct block *whole = &kernel->entry->body, body = loop->body;
    if (!loop_has_direction(loop) || stmt_escapes(loop) || block_has_loop_jump(&body, STMT_BREAK))
        return "the loop is not a range that runs to its end";
    for (int i = 0; i < 3; i += 2)
        if (!interval_fits(loop->operands[i]->range, KRN_INT32))
            return "the loop's start or step may not fit in 32 bits";
    if (block_find(&body, carries_value, &body))
        return "a value passes from one trip to the next, or out of the loop";
    if (block_find(whole, orders_threads, NULL))
        return "the kernel has a check, or uses an atomic's result";
    bool is_nested = stmt_enclosing_loop(whole, loop);
    struct loop_view view = loop_view_of(kernel, loop);
    for (int i = 0; i < kernel->memories.count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        int inside = count_accesses(kernel->arena, &body, memory);
        if (!(memory->stores || memory->atomics) || dependence_only_combines(kernel->arena, whole, memory) ||
            (memory->space == SPACE_PRIVATE ? !loop_writes(&view, memory) : !inside && memory->exclusive))
            continue;
        if (memory->space == SPACE_PRIVATE || is_nested || inside < memory->loads + memory->stores + memory->atomics ||
            !dependence_is_per_trip(kernel, loop, memory))
            return arena_format(kernel->arena, "two trips, or a trip and the rest, may use one element of '%s'",
                                memory->name);
    }
    return NULL;
}

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    int members = step->values[1];
    if (members < 1 || members > MOST_MEMBERS)
        return arena_format(scheduler->arena, "it takes 1 to %d members", MOST_MEMBERS);
    if (together_check(scheduler, step))
        return together_check(scheduler, step);
    if (scheduler->unfinished.count && members != scheduler->mapping.members)
        return "another line has a different number of members";
    return together_check_line(scheduler, step->values[0], axis_obstacle);
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    scheduler->mapping.members = step->values[1];
    return together_defer(scheduler, step);
}

/* Returns a load outside the loops of what the first member writes there, which the others could see too late. */
static const struct stmt *share_out(struct scheduler *scheduler, struct block *block, struct expr *member)
{
    struct arena *arena = scheduler->arena;
    const struct stmt *culprit = NULL;
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; !culprit && (stmt = block_take(&rest));) {
        struct block *place = block;
        if (together_step_for(scheduler, stmt)) {
            struct expr *step = stmt->operands[2];
            stmt->operands[0] =
                expr_binary(arena, OP_ADD, stmt->operands[0], expr_binary(arena, OP_MULTIPLY, member, step));
            stmt->operands[2] = expr_binary(arena, OP_MULTIPLY, step, expr_int64(arena, scheduler->mapping.members));
            kernel_explain(scheduler->kernel, stmt->position, "loop to axis", true, "%d threads share out the trips",
                           scheduler->mapping.members);
        } else if (stmt->memory && stmt->memory->space != SPACE_PRIVATE) {
            culprit = stmt->memory->loads ? stmt : NULL;
            place = &block_if(arena, block, stmt->position, expr_binary(arena, OP_EQUAL, member, expr_int64(arena, 0)))
                         ->body;
        } else if (!(culprit = share_out(scheduler, &stmt->body, member))) {
            culprit = share_out(scheduler, &stmt->otherwise, member);
        }
        block_append(place, stmt);
    }
    return culprit;
}

static const char *finish(struct scheduler *scheduler)
{
    struct arena *arena = scheduler->arena;
    struct expr *member = together_name(scheduler, &scheduler->opening, "member",
                                        expr_binary(arena, OP_MODULO, expr_thread(arena, THREAD_LOCAL, 0),
                                                    expr_int64(arena, scheduler->mapping.members)));
    const struct stmt *culprit = share_out(scheduler, &scheduler->kernel->entry->body, member);
    /* The edge is left whole to the first member. */
    struct block edge = {0};
    block_if(arena, &edge, (struct position){0}, expr_binary(arena, OP_EQUAL, member, expr_int64(arena, 0)))->body =
        scheduler->edge;
    scheduler->edge = edge;
    scheduler->culprit = culprit ? culprit->position : scheduler->culprit;
    return culprit ? "an array is both read and written outside the loop" : NULL;
}

const struct step_class axis_step = {.name = "axis",
                                     .example = "axis(line 12,32)",
                                     .values = {VALUE_LINE, VALUE_NUMBER},
                                     .moves_threads = true,
                                     .needs_ranges = true,
                                     .check = check,
                                     .apply = apply,
                                     .finish = finish};
