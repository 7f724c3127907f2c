/* Shares a loop's trips out among several physical threads, its members, as though the counter were one more axis.
 *
 *     count[k] += 1                       if member == 0: count[k] += 1
 *     for d in range(n):          =>      for d in range(member, n, 32):
 *         out[i, d] = x[i, d]                 out[i, d] = x[i, d]
 *
 * Every member computes the rest of the thread for itself, and the first makes its stores. Legal where no trip depends
 * on another, and no array that is written is used in two places, of which each loop is one and the rest another.
 * Atomics whose order is open may be anywhere, and so may the loads of an array that is filled before a barrier. */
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
    return stmt_orders_threads(stmt) && !stmt_is_effect(stmt, EFFECT_BARRIER);
}

static bool is_load_of(const struct expr *expr, void *memory)
{
    return expr->kind == EXPR_LOAD && memories_overlap(expr->memory, memory);
}

static bool is_write_to(const struct stmt *stmt, void *memory)
{
    return stmt->memory && memories_overlap(stmt->memory, memory);
}

/* Whether a barrier in the kernel's own sequence follows all the memory's stores, and precedes all its loads. */
static bool is_filled_first(const struct kernel *kernel, struct memory *memory)
{
    enum { FILLING, FILLED, IN_USE } phase = FILLED;
    for (const struct stmt *stmt = kernel->entry->body.first; stmt; stmt = stmt->next) {
        struct stmt room;
        struct block alone = block_of_one(stmt, &room);
        bool loads = block_find_expr(&alone, is_load_of, memory);
        bool writes = stmt_find(stmt, is_write_to, memory);
        if ((loads && (writes || phase == FILLING)) || (writes && phase == IN_USE))
            return false;
        phase = loads ? IN_USE : writes ? FILLING : phase == FILLING && stmt_is_barrier(stmt) ? FILLED : phase;
    }
    return true;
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
    const struct stmt *carrier = block_find(&body, carries_value, &body);
    if (carrier) {
        scheduler->culprit = carrier->position;
        return "a value passes from one trip to the next, or out of the loop";
    }
    if (block_find(whole, orders_threads, NULL))
        return "the kernel has a check, or uses an atomic's result";
    bool is_nested = stmt_enclosing_loop(whole, loop);
    struct loop_view view = loop_view_of(kernel, loop);
    for (int i = 0; i < kernel->memories.count; i++) {
        struct memory *memory = kernel->memories.items[i];
        int inside = count_accesses(kernel->arena, &body, memory);
        if (!(memory->stores || memory->atomics) || dependence_only_combines(kernel->arena, whole, memory) ||
            (memory->space == SPACE_PRIVATE
                 ? !loop_writes(&view, memory) || loop_renews(loop, memory)
                 : (!inside && memory->exclusive) || (!loop_writes(&view, memory) && is_filled_first(kernel, memory))))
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
    const char *conflict = together_check(scheduler, step);
    if (conflict)
        return conflict;
    if (scheduler->unfinished.count && members != scheduler->mapping.members)
        return "another line has a different number of members";
    return together_check_line(scheduler, step->values[0], axis_obstacle);
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    scheduler->mapping.members = step->values[1];
    return together_defer(scheduler, step);
}

static struct block *first_member_only(struct arena *arena, struct block *block, struct expr *member)
{
    return &block_if(arena, block, (struct position){0}, expr_binary(arena, OP_EQUAL, member, expr_int64(arena, 0)))
                ->body;
}

static bool has_member_for_each_trip(struct scheduler *scheduler, const struct stmt *loop)
{
    const struct expr *stop = value_from_parameters(scheduler->arena, loop->operands[1]);
    return stop && stop->kind == EXPR_VARIABLE && expr_is_value(loop->operands[0], 0) &&
           expr_is_value(loop->operands[2], 1) && !block_has_loop_jump(&loop->body, STMT_CONTINUE) &&
           kernel_require(scheduler->kernel, QUESTION_AT_MOST, stop->variable->fact, scheduler->mapping.members);
}

static void share_loop(struct scheduler *scheduler, struct stmt *loop, struct expr *member)
{
    struct arena *arena = scheduler->arena;
    if (has_member_for_each_trip(scheduler, loop)) {
        struct block once = {0};
        block_substitute(arena, &loop->body, loop->variable, member);
        block_if(arena, &once, loop->position, expr_binary(arena, OP_LESS, member, loop->operands[1]))->body =
            loop->body;
        stmt_replace(loop, once);
        return;
    }
    struct expr *step = loop->operands[2];
    loop->operands[0] = expr_binary(arena, OP_ADD, loop->operands[0], expr_binary(arena, OP_MULTIPLY, member, step));
    loop->operands[2] = expr_binary(arena, OP_MULTIPLY, step, expr_int64(arena, scheduler->mapping.members));
}

/* Returns a store outside the loops that the other members might load before the first has made it. */
static const struct stmt *share_out(struct scheduler *scheduler, struct block *block, struct expr *member)
{
    struct arena *arena = scheduler->arena;
    const struct stmt *culprit = NULL;
    for (struct stmt *stmt = block->first; stmt && !culprit; stmt = stmt->next) {
        if (together_step_for(scheduler, stmt)) {
            kernel_explain(scheduler->kernel, stmt->position, "loop to axis", true, "%d threads share out the trips",
                           scheduler->mapping.members);
            schedule_remark(arena, stmt, "%d threads share out this loop's trips.", scheduler->mapping.members);
            share_loop(scheduler, stmt, member);
        } else if (stmt->memory && stmt->memory->space != SPACE_PRIVATE) {
            culprit = stmt->memory->loads && !is_filled_first(scheduler->kernel, stmt->memory) ? stmt : NULL;
            struct block guarded = {0};
            block_append(first_member_only(arena, &guarded, member), arena_copy(arena, stmt, sizeof *stmt));
            stmt_replace(stmt, guarded);
        } else if (!(culprit = share_out(scheduler, &stmt->body, member))) {
            culprit = share_out(scheduler, &stmt->otherwise, member);
        }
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
    *first_member_only(arena, &edge, member) = scheduler->edge;
    scheduler->edge = edge;
    tidy_functions(scheduler->kernel);
    usage_count(scheduler->kernel);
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
