/* The adjoint of a trip needs the values that the trip started with. There are three ways to have them, and whatever
 * the adjoint turns out not to need is dropped later, so a sum keeps no history at all.
 *
 * - An opaque loop has saved a frame for each trip, while the kernel was recorded.
 * - Any other loop runs again. If it is short, it first saves every trip's values in private arrays.
 * - A long one keeps checkpoints there. To reach a trip it goes half of the way from the last checkpoint, and sets
 *   another, until the rest fit. So n trips take fixed memory, and about n * log2(n / CHECKPOINTS) / 2 more. */
#include "ir/gradient/single.h"

enum { CHECKPOINTS = 48 };

/* The values that a loop carries, with a private array for each. */
struct state {
    int count;
    struct expr **carriers;
    struct memory **slots;
};

static struct state start_state(const struct sweep *sweep, struct pen pen, const struct item *loop, int64_t length)
{
    int count = loop->merges.count;
    struct state state = {count, NEW_ARRAY(pen.arena, struct expr *, count),
                          NEW_ARRAY(pen.arena, struct memory *, count)};
    for (int i = 0; i < count; i++) {
        const struct merge *merge = &loop->merges.items[i];
        state.carriers[i] = pen_name(pen, merge->head->name, VARIABLE_NAMED, sweep_name(sweep, merge->sides[0]));
        state.slots[i] = ir_memory(pen.kernel, arena_format(pen.arena, "%s.saved", merge->head->name), SPACE_PRIVATE,
                                   merge->head->type, length);
    }
    return state;
}

static void save_state(struct pen pen, const struct state *state, struct expr *place)
{
    for (int i = 0; i < state->count; i++)
        block_store(pen.arena, pen.block, pen.position, state->slots[i], place, state->carriers[i]);
}

static struct expr *saved_in(struct pen pen, struct memory *slot, struct expr *place)
{
    return expr_load(pen.arena, slot, slot->type, 0, place);
}

static struct expr *plus(struct pen pen, struct expr *value, int step)
{
    return expr_binary(pen.arena, OP_ADD, value, expr_int64(pen.arena, step));
}

struct checkpoints {
    struct state state;
    struct memory *trips; /* that each is the start of */
    struct expr *top;
};

/* Leaves the state at the start of `trip` in the carriers, and takes its checkpoint off. */
static void reach_trip(struct sweep *sweep, struct pen pen, const struct item *loop,
                       const struct checkpoints *checkpoints, struct expr *trip)
{
    struct arena *arena = pen.arena;
    const struct state *state = &checkpoints->state;
    struct expr *top = checkpoints->top;
    for (int i = 0; i < state->count; i++)
        pen_assign(pen, state->carriers[i], saved_in(pen, state->slots[i], top));
    struct expr *reached = pen_name(pen, "reached", VARIABLE_NAMED, saved_in(pen, checkpoints->trips, top));
    struct expr *is_behind = expr_binary(arena, OP_LESS, reached, trip);
    struct pen leg = pen_in(pen, &block_add(arena, pen.block, STMT_WHILE, (struct position){0}, 1, &is_behind)->body);
    struct expr *gap = pen_name(leg, "gap", VARIABLE_NAMED, expr_binary(arena, OP_SUBTRACT, trip, reached));
    struct expr *fits =
        expr_binary(arena, OP_LESS, expr_binary(arena, OP_ADD, top, gap), expr_int64(arena, CHECKPOINTS));
    struct expr *half = expr_binary(arena, OP_SHIFT_RIGHT, plus(pen, gap, 1), expr_int64(arena, 1));
    struct expr *goal =
        pen_name(leg, "goal", VARIABLE_NAMED,
                 expr_binary(arena, OP_ADD, reached, expr_select(arena, fits, expr_int64(arena, 1), half)));
    struct pen step = leg;
    step.position = (struct position){0};
    struct expr *repeated = pen_loop(&step, "repeated", reached, goal);
    sweep_trip(sweep, step, loop, repeated, state->carriers);
    pen_assign(leg, top, plus(pen, top, 1));
    pen_assign(leg, reached, goal);
    block_store(arena, leg.block, pen.position, checkpoints->trips, top, goal);
    save_state(leg, state, top);
    pen_assign(pen, top, plus(pen, top, -1));
}

/* Returns the assignment of the trip's number. */
static struct stmt *open_backwards(struct sweep *sweep, struct pen *pen, const struct item *loop)
{
    struct expr *trips = sweep_name(sweep, loop->trips);
    struct expr *done = pen_loop(pen, "done", expr_int64(pen->arena, 0), trips);
    pen_name(*pen, loop->stmt.variable ? loop->stmt.variable->name : "trip", VARIABLE_NAMED,
             expr_binary(pen->arena, OP_SUBTRACT, plus(*pen, trips, -1), done));
    return pen->block->last;
}

static struct stmt *open_recorded(struct sweep *sweep, struct pen *pen, const struct item *loop)
{
    struct stmt *trip = open_backwards(sweep, pen, loop);
    sweep->place = trip_place_within(pen->arena, sweep->place, loop, expr_variable(pen->arena, trip->variable));
    struct expr *place = sweep->place.index ? sweep->place.index : expr_int64(pen->arena, 0);
    for (int i = loop->frame->values.count - 1; i >= 0; i--) {
        const struct saved_value *saved = &loop->frame->values.items[i];
        sweep->kept[saved->variable->id] = sweep->names[saved->variable->id] =
            pen_name(*pen, saved->variable->name, VARIABLE_TEMPORARY, saved_in(*pen, saved->slot, place));
    }
    return trip;
}

static struct stmt *open_short(struct sweep *sweep, struct pen *pen, const struct item *loop, int64_t length)
{
    struct state state = start_state(sweep, *pen, loop, length);
    struct pen again = *pen;
    struct expr *repeated = pen_loop(&again, "repeated", expr_int64(pen->arena, 0), sweep_name(sweep, loop->trips));
    save_state(again, &state, repeated);
    sweep_trip(sweep, again, loop, repeated, state.carriers);
    struct stmt *trip = open_backwards(sweep, pen, loop);
    for (int i = 0; i < state.count; i++)
        sweep->names[loop->merges.items[i].head->id] =
            pen_name(*pen, loop->merges.items[i].head->name, VARIABLE_TEMPORARY,
                     saved_in(*pen, state.slots[i], expr_variable(pen->arena, trip->variable)));
    return trip;
}

static struct stmt *open_long(struct sweep *sweep, struct pen *pen, const struct item *loop)
{
    struct expr *zero = expr_int64(pen->arena, 0);
    struct checkpoints checkpoints = {start_state(sweep, *pen, loop, CHECKPOINTS),
                                      ir_memory(pen->kernel, "checkpoint_trips", SPACE_PRIVATE, KRN_INT64, CHECKPOINTS),
                                      pen_name(*pen, "checkpoint", VARIABLE_NAMED, zero)};
    save_state(*pen, &checkpoints.state, zero);
    block_store(pen->arena, pen->block, pen->position, checkpoints.trips, zero, zero);
    struct stmt *trip = open_backwards(sweep, pen, loop);
    reach_trip(sweep, *pen, loop, &checkpoints, expr_variable(pen->arena, trip->variable));
    for (int i = 0; i < loop->merges.count; i++)
        sweep->names[loop->merges.items[i].head->id] =
            pen_name(*pen, loop->merges.items[i].head->name, VARIABLE_TEMPORARY, checkpoints.state.carriers[i]);
    return trip;
}

struct stmt *history_open(struct sweep *sweep, struct pen *pen, const struct item *loop)
{
    struct expr *zero = expr_int64(pen->arena, 0);
    struct trip_place alone = trip_place_within(pen->arena, (struct trip_place){zero, 1}, loop, zero);
    struct stmt *trip = loop->is_opaque ? open_recorded(sweep, pen, loop)
                        : alone.index   ? open_short(sweep, pen, loop, alone.count)
                                        : open_long(sweep, pen, loop);
    if (loop->stmt.variable)
        sweep->names[loop->stmt.variable->id] = expr_variable(pen->arena, trip->variable);
    return trip;
}
