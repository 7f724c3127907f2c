/* The code of a tiled loop. Shared memory has two sides: the trips read one, while the next tile goes into the other.
 */
#include <stdlib.h>

#include "ir/schedule/steps/tile/tile.h"

enum {
    MOST_FETCHED = 128 /* values that one thread holds for the next tile */,
    ADJACENT = 4 /* lanes in a wide load */
};

enum { MOST_UNROLLED = 8 /* trips. The vendor decides for more */ };

/* Where a value lies in shared memory. Values of one type and set of axes share an array: by side, trip, value and
 * position. A position is a logical thread's place in the block, along those axes. */
struct layout {
    struct memory *memory;
    int64_t start, trip_pitch, positions;
    bool walks_trips; /* the value's load finds neighbouring elements in neighbouring trips */
};

struct tiler {
    struct scheduler *scheduler;
    struct arena *arena;
    struct tiling *tiling;
    struct layout *layouts; /* by value */
    int trips;
    struct position position;
    struct expr *thread, *start, *step;
};

static struct expr *number(const struct tiler *tiler, int64_t value)
{
    return expr_int64(tiler->arena, value);
}

static struct expr *with(const struct tiler *tiler, struct expr *left, enum op op, int64_t right)
{
    /* A remainder needs no earlier one by a multiple of its divisor, and a thread's index none by the block's size. */
    if (op == OP_MODULO && expr_is_op(left, OP_MODULO) && left->operands[1]->range.low % right == 0)
        return with(tiler, left->operands[0], op, right);
    if (op == OP_MODULO && left == tiler->thread && right >= together_threads(tiler->scheduler))
        return left;
    return op == OP_MODULO && right == 1 ? number(tiler, 0) : expr_binary(tiler->arena, op, left, number(tiler, right));
}

static struct expr *sum(const struct tiler *tiler, struct expr *left, struct expr *right)
{
    return expr_binary(tiler->arena, OP_ADD, left, right);
}

/* ---- The layout ---- */

/* The positions along a physical axis, which are 1 where the value does not follow it. */
static int64_t extent_of(const struct scheduler *scheduler, unsigned axes, int axis)
{
    const struct mapping *mapping = &scheduler->mapping;
    return axes >> mapping->order[axis] & 1 ? mapping->block[axis] * mapping->lanes[axis] : 1;
}

static bool moves_by_little(const struct expr *expr, void *counter)
{
    struct polynomial offset;
    if (expr->kind != EXPR_LOAD || !polynomial_of(expr->operands[0], false, &offset))
        return false;
    int64_t step = polynomial_take(&offset, counter);
    return step && llabs(step) < WARP;
}

static void lay_out(struct tiler *tiler, int first)
{
    const struct tiled_value *values = tiler->tiling->values.items, *own = &values[first];
    struct layout layout = {.positions = 1};
    for (int axis = 0; axis < 3; axis++)
        layout.positions *= extent_of(tiler->scheduler, own->axes, axis);
    /* One wide access more in each row spreads a transposing store over the banks. */
    int64_t wide = WIDEST_ACCESS / type_size(own->value->type);
    int64_t pitch = layout.positions == 1 ? 1 : (layout.positions + wide - 1) / wide * wide;
    for (int i = first; i < tiler->tiling->values.count; i++)
        layout.trip_pitch += values[i].axes == own->axes && values[i].value->type == own->value->type ? pitch : 0;
    if (layout.trip_pitch > 2)
        layout.trip_pitch = (layout.trip_pitch + wide - 1) / wide * wide + (layout.positions > 1 ? wide : 0);
    layout.memory = together_memory(tiler->scheduler, arena_format(tiler->arena, "%s.tile", own->reader->name),
                                    own->value->type, 2 * layout.trip_pitch * tiler->trips);
    struct expr *counter = expr_variable(tiler->arena, tiler->tiling->loop->variable);
    for (int i = first; i < tiler->tiling->values.count; i++)
        if (values[i].axes == own->axes && values[i].value->type == own->value->type) {
            layout.walks_trips = expr_find(values[i].value, moves_by_little, counter);
            tiler->layouts[i] = layout;
            layout.start += pitch;
        }
}

/* Along a physical axis, a thread's lanes lie in runs that one wide load takes, and neighbouring threads' runs touch.
 */
static struct expr *place_along(const struct tiler *tiler, int axis, struct expr *thread, struct expr *lane)
{
    const struct mapping *mapping = &tiler->scheduler->mapping;
    int run = ADJACENT;
    while (mapping->lanes[axis] % run)
        run /= 2;
    struct expr *runs = with(tiler, with(tiler, lane, OP_FLOOR_DIVIDE, run), OP_MULTIPLY, mapping->block[axis] * run);
    return sum(tiler, sum(tiler, with(tiler, thread, OP_MULTIPLY, run), runs), with(tiler, lane, OP_MODULO, run));
}

static struct expr *offset_of(const struct tiler *tiler, const struct layout *layout, struct expr *side,
                              struct expr *trip, struct expr *place)
{
    struct expr *row = sum(tiler, with(tiler, side, OP_MULTIPLY, tiler->trips), trip);
    return with(tiler, sum(tiler, with(tiler, row, OP_MULTIPLY, layout->trip_pitch), place), OP_ADD, layout->start);
}

/* ---- Fetching ---- */

struct fetched {
    struct expr *indices[3]; /* by logical axis */
    const struct variable *counter;
    struct expr *trip;
};

static struct expr *for_fetched(struct expr *expr, void *state)
{
    const struct fetched *fetched = state;
    if (expr->kind == EXPR_THREAD)
        return fetched->indices[expr->thread.axis];
    return expr->kind == EXPR_VARIABLE && expr->variable == fetched->counter ? fetched->trip : expr;
}

/* Fills in the logical indices of a position, and returns its place. */
static struct expr *locate(const struct tiler *tiler, unsigned axes, struct expr *position, struct fetched *fetched)
{
    const struct mapping *mapping = &tiler->scheduler->mapping;
    struct expr *place = number(tiler, 0);
    int64_t radix = 1;
    for (int axis = 0; axis < 3; radix *= extent_of(tiler->scheduler, axes, axis++)) {
        int64_t extent = extent_of(tiler->scheduler, axes, axis);
        struct expr *along = with(tiler, with(tiler, position, OP_FLOOR_DIVIDE, radix), OP_MODULO, extent);
        fetched->indices[mapping->order[axis]] =
            sum(tiler, with(tiler, expr_thread(tiler->arena, THREAD_GROUP, axis), OP_MULTIPLY, extent), along);
        bool is_spread = mapping->spread[axis];
        int64_t fastest = is_spread ? mapping->block[axis] : mapping->lanes[axis];
        struct expr *low = with(tiler, along, OP_MODULO, fastest), *high = with(tiler, along, OP_FLOOR_DIVIDE, fastest);
        bool is_one_run = !is_spread && ADJACENT % mapping->lanes[axis] == 0;
        along = is_one_run ? along : place_along(tiler, axis, is_spread ? low : high, is_spread ? high : low);
        place = sum(tiler, place, with(tiler, along, OP_MULTIPLY, radix));
    }
    return place;
}

/* The threads take a value's elements in turns. One that is beyond the tile, or the loop, gets what nobody reads. */
static void fetch_value(const struct tiler *tiler, int index, struct expr *first, struct expr *side,
                        struct block *loads, struct block *stores)
{
    struct scheduler *scheduler = tiler->scheduler;
    const struct tiled_value *value = &tiler->tiling->values.items[index];
    const struct layout *layout = &tiler->layouts[index];
    int64_t threads = together_threads(scheduler), elements = layout->positions * tiler->trips;
    int64_t fastest = layout->walks_trips ? tiler->trips : layout->positions;
    for (int64_t ahead = 0; ahead < elements; ahead += threads) {
        struct expr *element = with(tiler, tiler->thread, OP_ADD, ahead % fastest);
        struct expr *low = with(tiler, element, OP_MODULO, fastest);
        struct expr *high = with(tiler, with(tiler, element, OP_FLOOR_DIVIDE, fastest), OP_ADD, ahead / fastest);
        struct expr *trip = layout->walks_trips ? low : high;
        struct fetched fetched = {.counter = tiler->tiling->loop->variable};
        fetched.trip =
            sum(tiler, tiler->start, expr_binary(tiler->arena, OP_MULTIPLY, sum(tiler, first, trip), tiler->step));
        struct expr *place = locate(tiler, value->axes, layout->walks_trips ? high : low, &fetched);
        struct block *load = loads, *store = stores;
        if (ahead + threads > elements) {
            struct expr *exists = with(tiler, tiler->thread, OP_LESS, elements - ahead);
            load = &block_if(tiler->arena, loads, tiler->position, exists)->body;
            store = &block_if(tiler->arena, stores, tiler->position, exists)->body;
        }
        struct expr *next = together_name(
            scheduler, load, arena_format(tiler->arena, "%s.next", value->reader->name),
            value_with_safe_loads(scheduler->kernel, expr_rewrite(tiler->arena, value->value, for_fetched, &fetched)));
        block_store(tiler->arena, store, tiler->position, layout->memory, offset_of(tiler, layout, side, trip, place),
                    next);
        block_mark_copy(scheduler->kernel, &(struct block){loads->last, loads->last}, "turn", ahead / threads);
        block_mark_copy(scheduler->kernel, &(struct block){stores->last, stores->last}, "turn", ahead / threads);
    }
}

static void fetch_tile(const struct tiler *tiler, struct expr *first, struct expr *side, struct block *block,
                       struct block *stores)
{
    struct block loads = {0};
    bool is_first = expr_is_value(first, 0);
    for (int i = 0; i < tiler->tiling->values.count; i++)
        fetch_value(tiler, i, first, side, &loads, stores);
    schedule_remark(tiler->arena, loads.first, "Fetch this thread's share of the %s tile.",
                    is_first ? "first" : "next");
    schedule_remark(tiler->arena, stores->first, "Put %s shared memory.",
                    is_first ? "it in" : "the next tile in the other side of");
    block_splice(block, loads);
    together_barrier(tiler->scheduler, stores);
}

/* ---- The trips ---- */

static struct expr *own_place(const struct tiler *tiler, unsigned axes)
{
    const struct scheduler *scheduler = tiler->scheduler;
    const struct mapping *mapping = &scheduler->mapping;
    struct expr *place = number(tiler, 0);
    int64_t radix = 1;
    for (int axis = 0; axis < 3; radix *= extent_of(scheduler, axes, axis++)) {
        int logical = mapping->order[axis];
        if (extent_of(scheduler, axes, axis) == 1)
            continue;
        struct expr *lane =
            mapping->lanes[axis] == 1
                ? number(tiler, 0)
                : expr_binary(tiler->arena, OP_FLOOR_DIVIDE, lanes_distance(tiler->arena, &scheduler->lanes, logical),
                              scheduler->lanes.step[logical]);
        struct expr *along = place_along(tiler, axis, expr_thread(tiler->arena, THREAD_LOCAL, axis), lane);
        place = sum(tiler, place, with(tiler, along, OP_MULTIPLY, radix));
    }
    return place;
}

/* With no inner loop, CUDA's compiler saves registers by moving the next tile's loads down to their stores, unless
 * `occupy` has told it how many it may use. */
static bool unrolling_pays(const struct scheduler *scheduler)
{
    const struct kernel *kernel = scheduler->kernel;
    return kernel->request->target->language == LANGUAGE_CUDA ? kernel->occupying_blocks > 0 : !scheduler->is_cpu;
}

/* Each value is loaded just before the first statement that reads it. */
static void add_trips(const struct tiler *tiler, struct block *block, struct expr *first, struct expr *side,
                      struct expr *count)
{
    struct kernel *kernel = tiler->scheduler->kernel;
    const struct tiling *tiling = tiler->tiling;
    struct variable *trip = ir_variable(kernel, "trip", KRN_INT64, VARIABLE_COUNTER);
    struct stmt *loop =
        block_range(tiler->arena, block, tiler->position, trip, number(tiler, 0), count, number(tiler, 1));
    loop->rolled = !expr_is_integer(count);
    schedule_remark(tiler->arena, loop, "Run %s, from shared memory.",
                    loop->rolled ? "the trips that do not fill a tile" : "this tile's trips");
    loop->is_unrolled = !loop->rolled && tiler->trips <= MOST_UNROLLED && unrolling_pays(tiler->scheduler);
    struct expr *number_in_loop = sum(tiler, first, expr_variable(tiler->arena, trip));
    struct expr *counter =
        together_name(tiler->scheduler, &loop->body, tiling->loop->variable->name,
                      sum(tiler, tiler->start, expr_binary(tiler->arena, OP_MULTIPLY, number_in_loop, tiler->step)));
    struct block rest = block_clone(kernel, tiling->loop->body, true);
    block_substitute(tiler->arena, &rest, tiling->loop->variable, counter);
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        struct block alone = {stmt, stmt};
        for (int i = 0; i < tiling->values.count; i++) {
            const struct tiled_value *value = &tiling->values.items[i];
            if (!block_reads(&alone, value->reader))
                continue;
            struct expr *offset = offset_of(tiler, &tiler->layouts[i], side, expr_variable(tiler->arena, trip),
                                            own_place(tiler, value->axes));
            struct expr *loaded =
                together_name(tiler->scheduler, &loop->body, value->reader->name,
                              expr_load(tiler->arena, tiler->layouts[i].memory, value->value->type, 0, offset));
            block_substitute(tiler->arena, &alone, value->reader, loaded);
            block_substitute(tiler->arena, &rest, value->reader, loaded);
        }
        block_append(&loop->body, stmt);
    }
}

static struct expr *side_of(const struct tiler *tiler, struct block *block, struct expr *first)
{
    return together_name(tiler->scheduler, block, "side",
                         with(tiler, with(tiler, first, OP_FLOOR_DIVIDE, tiler->trips), OP_BIT_AND, 1));
}

static bool is_whole_tiles(const struct tiler *tiler, struct expr *stop)
{
    return expr_is_value(tiler->start, 0) && expr_is_value(tiler->step, 1) && stop->range.low >= 0 &&
           !(tiler->trips & (tiler->trips - 1)) && divide_is_multiple(tiler->scheduler->kernel, stop, tiler->trips);
}

const char *tiling_build(struct scheduler *scheduler, struct block *block, struct tiling *tiling, int trips)
{
    struct arena *arena = scheduler->arena;
    struct stmt *loop = tiling->loop;
    struct tiler tiler = {.scheduler = scheduler,
                          .arena = arena,
                          .tiling = tiling,
                          .layouts = NEW_ARRAY(arena, struct layout, tiling->values.count),
                          .trips = trips,
                          .position = loop->position,
                          .thread = together_name(scheduler, block, "thread", together_thread(scheduler)),
                          .start = value_from_parameters(arena, loop->operands[0]),
                          .step = value_from_parameters(arena, loop->operands[2])};
    int64_t fetched = 0, threads = together_threads(scheduler);
    for (int i = 0; i < tiling->values.count; i++) {
        if (!tiler.layouts[i].memory)
            lay_out(&tiler, i);
        fetched += (tiler.layouts[i].positions * trips + threads - 1) / threads;
    }
    if (fetched > MOST_FETCHED)
        return arena_format(arena, "each thread would fetch %lld values for a tile, and %d is the most",
                            (long long)fetched, MOST_FETCHED);
    preload_loop(scheduler->kernel, loop, true);
    struct expr *zero = number(&tiler, 0);
    struct expr *count =
        together_name(scheduler, block, "trips", value_from_parameters(arena, loop_trips(arena, loop)));
    struct block stores = {0};
    fetch_tile(&tiler, zero, zero, block, &stores);
    block_splice(block, stores);

    struct variable *tile = ir_variable(scheduler->kernel, "tile", KRN_INT64, VARIABLE_COUNTER);
    struct stmt *tiles = block_range(arena, block, loop->position, tile, zero,
                                     with(&tiler, count, OP_SUBTRACT, trips - 1), number(&tiler, trips));
    tiles->rolled = true;
    struct expr *first = expr_variable(arena, tile), *side = side_of(&tiler, &tiles->body, first);
    stores = (struct block){0};
    fetch_tile(&tiler, with(&tiler, first, OP_ADD, trips), with(&tiler, side, OP_BIT_XOR, 1), &tiles->body, &stores);
    add_trips(&tiler, &tiles->body, first, side, number(&tiler, trips));
    block_splice(&tiles->body, stores);

    if (!is_whole_tiles(&tiler, loop->operands[1])) {
        struct expr *left = with(&tiler, count, OP_MODULO, trips);
        first = together_name(scheduler, block, "last_tile",
                              with(&tiler, with(&tiler, count, OP_FLOOR_DIVIDE, trips), OP_MULTIPLY, trips));
        add_trips(&tiler, block, first, side_of(&tiler, block, first), left);
    }
    return NULL;
}
