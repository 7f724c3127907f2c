/* Has a block take all its threads' slots from a counter at once.
 *
 *     slot = atomic.add(count, 0, 1)    =>    own = atomic.add(taken, 0, 1), in shared memory
 *                                             one thread: first = atomic.add(count, 0, taken)
 *                                             slot = first + own
 *
 * Legal where that add of integers is all that the kernel does to the array, at an element that is the same for every
 * thread. The results are those of an order in which the threads could have arrived. */
#include "ir/analysis/interval.h"
#include "ir/schedule/scheduler.h"

struct search {
    const char *name;
    struct stmt *atomic;
};

static void find_atomic(struct stmt *stmt, void *state)
{
    struct search *search = state;
    if (stmt_is_atomic(stmt) && stmt->memory->space == SPACE_GLOBAL && text_equal(stmt->memory->name, search->name))
        search->atomic = stmt;
}

static struct stmt *atomic_on(struct scheduler *scheduler, const char *name)
{
    struct search search = {name, NULL};
    block_change(&scheduler->kernel->entry->body, find_atomic, &search);
    return search.atomic;
}

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    const struct stmt *atomic = atomic_on(scheduler, step->array);
    if (!atomic)
        return "no argument of that name is the target of an atomic";
    const struct memory *memory = atomic->memory;
    scheduler->culprit = atomic->position;
    if (atomic->effect != EFFECT_ATOMIC_ADD || !atomic->variable || !type_is_integer(atomic->variable->type))
        return "the atomic is not an add of integers whose result is used";
    if (memory->atomics > 1 || memory->loads || memory->stores || !memory->exclusive)
        return "the array is also used elsewhere, or overlaps another";
    if (!value_from_parameters(scheduler->arena, atomic->operands[0]))
        return "the element may differ from thread to thread";
    return together_check(scheduler, step);
}

static struct stmt *add_atomic(struct arena *arena, struct block *block, const struct stmt *like, struct memory *memory,
                               struct expr *offset, struct expr *value)
{
    struct stmt *atomic =
        block_effect(arena, block, like->position, EFFECT_ATOMIC_ADD, 2, (struct expr *[]){offset, value});
    atomic->memory = memory;
    return atomic;
}

static struct block *first_thread_only(struct scheduler *scheduler, struct block *block)
{
    struct arena *arena = scheduler->arena;
    return &block_if(arena, block, (struct position){0},
                     expr_binary(arena, OP_EQUAL, together_thread(scheduler), expr_int64(arena, 0)))
                ->body;
}

/* A GPU's shared memory adds 32 bits far faster than 64, or than fewer. A narrow counter's sum may wrap. */
static krn_type counting_type(const struct scheduler *scheduler, const struct stmt *atomic)
{
    wide_int takers = together_threads(scheduler) * mapping_lanes(&scheduler->mapping);
    struct interval sum = interval_multiply(atomic->operands[1]->range, (struct interval){0, takers});
    krn_type type = atomic->variable->type;
    return interval_fits(sum, KRN_INT32) ? KRN_INT32 : type_size(type) < 4 ? KRN_UINT32 : type;
}

/* `taken` holds the block's sum. Where that may be 0 though threads have come, it also counts them. */
static void share_atomic(struct scheduler *scheduler, struct stmt *atomic)
{
    struct arena *arena = scheduler->arena;
    struct position position = atomic->position;
    krn_type type = atomic->variable->type, counting = counting_type(scheduler, atomic);
    const char *name = atomic->memory->name;
    bool counts_threads = counting != KRN_INT32 || atomic->operands[1]->range.low < 1;
    struct memory *taken = together_memory(scheduler, arena_format(arena, "%s.taken", name), counting, 2);
    struct memory *first = together_memory(scheduler, arena_format(arena, "%s.first", name), type, 1);
    struct expr *zero = expr_int64(arena, 0), *last = expr_int64(arena, counts_threads);

    struct block own = {0}, whole = {0};
    struct variable *place = ir_variable(scheduler->kernel, "place", counting, VARIABLE_NAMED);
    add_atomic(arena, &own, atomic, taken, zero, expr_cast(arena, counting, atomic->operands[1]))->variable = place;
    if (counts_threads)
        add_atomic(arena, &own, atomic, taken, last, expr_integer(arena, counting, 1));
    struct stmt *marker = together_marker(scheduler, &own);
    krn_type wide = type_size(type) < 4 ? KRN_UINT32 : type;
    struct expr *slot = expr_binary(arena, OP_ADD, expr_cast(arena, wide, expr_load(arena, first, type, 0, zero)),
                                    expr_cast(arena, wide, expr_variable(arena, place)));
    block_assign(arena, &own, position, atomic->variable, expr_cast(arena, type, slot));

    together_barrier(scheduler, &whole);
    struct block *start = first_thread_only(scheduler, &scheduler->opening);
    struct block *leader = first_thread_only(scheduler, &whole);
    schedule_remark(arena, whole.last, "One thread takes all the block's slots from %s.", name);
    struct expr *sums[2];
    /* A vendor's compiler may let every thread make a plain load early, which race checkers report. */
    for (int i = 0; i <= counts_threads; i++) {
        struct stmt *reset = add_atomic(arena, leader, atomic, taken, expr_int64(arena, i), expr_zero(arena, counting));
        reset->effect = EFFECT_ATOMIC_EXCHANGE;
        reset->variable = ir_variable(scheduler->kernel, i ? "takers" : "slots", counting, VARIABLE_NAMED);
        sums[i] = expr_variable(arena, reset->variable);
        block_store(arena, start, position, taken, expr_int64(arena, i), expr_zero(arena, counting));
    }
    struct expr *any = expr_binary(arena, OP_NOT_EQUAL, sums[counts_threads], expr_zero(arena, counting));
    struct block *taking = &block_if(arena, leader, position, any)->body;
    struct variable *old = ir_variable(scheduler->kernel, "old", type, VARIABLE_NAMED);
    add_atomic(arena, taking, atomic, atomic->memory, value_from_parameters(arena, atomic->operands[0]),
               expr_cast(arena, type, sums[0]))
        ->variable = old;
    block_store(arena, taking, position, first, zero, expr_variable(arena, old));
    together_barrier(scheduler, &whole);
    PUSH(arena, scheduler->markers, (struct marker){marker, whole});
    kernel_explain(scheduler->kernel, position, "tickets", true, "a block takes its slots from '%s' at once", name);
    stmt_replace(atomic, own);
}

static const char *finish(struct scheduler *scheduler)
{
    struct kernel *kernel = scheduler->kernel;
    for (int i = 0; i < scheduler->unfinished.count; i++)
        share_atomic(scheduler, atomic_on(scheduler, scheduler->unfinished.items[i].array));
    together_barrier(scheduler, &scheduler->opening);
    together_lift(scheduler);
    clean_up(kernel);
    return mapping_lanes(&scheduler->mapping) > 1 && together_has_vote(scheduler)
               ? "lanes may not agree on the trips of a loop around it"
               : NULL;
}

const struct step_class tickets_step = {.name = "tickets",
                                        .example = "tickets(count)",
                                        .values = {VALUE_ARRAY_NAME},
                                        .moves_threads = true,
                                        .needs_ranges = true,
                                        .check = check,
                                        .apply = together_defer,
                                        .finish = finish};
