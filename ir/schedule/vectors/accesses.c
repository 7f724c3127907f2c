/* The vector form of loads and stores. */
#include <stdlib.h>

#include "ir/analysis/interval.h"
#include "ir/schedule/vectors/vectoriser.h"

enum {
    MOST_INTERLEAVED = 4, /* elements of a point or a pixel */
    MOST_STREAMS = 8,
    BYTES_AHEAD = 512, /* of a stream. Twice as far slows `saxpy` by a sixth */
    LONG_COLUMN = 64,  /* trips */
    TRIPS_AHEAD = 6    /* no more, since rows a power of two apart share the eight places of one set of the cache */
};

/* Where the lanes' elements lie: `stride` apart from `first` on, or where the stride is 0, at the lanes of `first`. */
struct places {
    struct memory *memory;
    struct expr *first;
    int64_t stride;
    bool is_in_tile;
};

struct memory *vector_array(struct vectoriser *vectoriser, const char *name, krn_type type, int64_t length)
{
    int64_t bytes = length * VECTOR_WIDTH * type_size(type);
    if (bytes > vectoriser->room)
        return NULL;
    vectoriser->room -= bytes;
    struct memory *memory = ir_memory(vectoriser->kernel, name, SPACE_PRIVATE, type, length * VECTOR_WIDTH);
    memory->alignment = CACHE_LINE;
    return memory;
}

/* The load is a vector's, since `combine` would join a scalar's with others, and not of booleans, which become a
 * comparison. */
void vector_prefetch(struct vectoriser *vectoriser, struct memory *memory, struct expr *offset)
{
    krn_type type = memory->type == KRN_BOOL ? KRN_UINT8 : memory->type;
    struct expr *load = expr_load(vectoriser->arena, memory, type, VECTOR_WIDTH, offset);
    block_effect(vectoriser->arena, vectoriser->block, vectoriser->position, EFFECT_PREFETCH, 1, &load);
}

/* The lanes' copies of an element lie side by side. */
static struct places places_in_local_array(struct vectoriser *vectoriser, const struct memory *memory,
                                           struct expr *offset, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *element = expr_cast(arena, KRN_INT64, widen(vectoriser, offset, mask));
    struct expr *width = expr_int64(arena, VECTOR_WIDTH);
    struct memory *array = vectoriser->arrays[memory->id];
    if (!element->width)
        return (struct places){array, expr_address(arena, OP_MULTIPLY, element, width), 1, false};
    element = expr_address(arena, OP_MULTIPLY, element, vector_splat(vectoriser, width));
    element = expr_address(arena, OP_ADD, element, vector_lane_numbers(vectoriser));
    return (struct places){array, vector_hold(vectoriser, "offsets", element), 0, false};
}

/* Only strides up to `farthest` are reported as such. */
static struct places find_places(struct vectoriser *vectoriser, struct memory *memory, krn_type type,
                                 struct expr *offset, struct expr *mask, int64_t farthest)
{
    struct arena *arena = vectoriser->arena;
    if (memory->space == SPACE_PRIVATE)
        return places_in_local_array(vectoriser, memory, offset, mask);
    struct expr *place = NULL;
    struct memory *tile = rows_find(vectoriser, memory, offset, &place);
    if (tile)
        return (struct places){tile, place, 1, true};
    struct polynomial rest;
    int64_t stride =
        polynomial_of(offset, false, &rest) ? polynomial_take(&rest, vectoriser->lanes->index[vectoriser->axis]) : 0;
    bool is_dense = stride == 1 && type == memory->type;
    if (!stride || (!is_dense && (mask || stride == 1 || llabs(stride) > farthest)) ||
        polynomial_find(&rest, vector_differs, vectoriser)) {
        struct expr *offsets = vector_splat(vectoriser, widen(vectoriser, offset, mask));
        return (struct places){memory, vector_hold(vectoriser, "offsets", offsets), 0, false};
    }
    struct expr *along =
        expr_binary(arena, OP_MULTIPLY, expr_int64(arena, stride), vectoriser->lanes->first[vectoriser->axis]);
    struct expr *first = expr_binary(arena, OP_ADD, widen(vectoriser, polynomial_expr(arena, &rest), mask), along);
    return (struct places){memory, first->loads ? vector_hold(vectoriser, "offset", first) : first, stride, false};
}

static struct expr *place_of_lane(struct arena *arena, struct places places, int lane)
{
    return places.stride ? expr_binary(arena, OP_ADD, places.first, expr_int64(arena, (wide_int)places.stride * lane))
                         : expr_lane(arena, places.first, lane);
}

/* Whether all lanes of the place exist, and are this thread's own. */
static bool is_whole(struct vectoriser *vectoriser, struct places places, struct expr *mask)
{
    return places.memory->space == SPACE_PRIVATE && places.stride == 1 &&
           (places.is_in_tile || expr_is_value(vector_any(vectoriser, mask), 1));
}

/* The fields of a point that a block is sure to load, relative to one of them. */
struct fields {
    const struct memory *memory;
    struct polynomial place;
    int64_t stride, least, most;
};

static void find_fields(struct fields *fields, const struct expr *expr)
{
    for (int i = 0; expr->loads && i < (expr_short_circuits(expr) ? 1 : expr->count); i++)
        find_fields(fields, expr->operands[i]);
    struct polynomial place;
    if (expr->kind != EXPR_LOAD || expr->memory != fields->memory || !polynomial_of(expr->operands[0], false, &place) ||
        !polynomial_same_terms(&place, &fields->place))
        return;
    int64_t field = (fields->place.constant % fields->stride + fields->stride) % fields->stride;
    wide_int distance = (wide_int)place.constant - fields->place.constant;
    if (distance >= -field && distance < fields->stride - field) {
        fields->least = distance < fields->least ? (int64_t)distance : fields->least;
        fields->most = distance > fields->most ? (int64_t)distance : fields->most;
    }
}

/* One field of 16 points or pixels, from a few whole vectors. These span the other fields that are known to exist, so
 * that the loads for all of them are the same, and are made once. */
static struct expr *load_interleaved(struct vectoriser *vectoriser, struct places places, const struct expr *load)
{
    struct arena *arena = vectoriser->arena;
    struct fields fields = {.memory = load->memory, .stride = llabs(places.stride)};
    if (polynomial_of(load->operands[0], false, &fields.place) && polynomial_is_steady(&fields.place))
        for (const struct stmt *stmt = vectoriser->source->first; stmt && !stmt_escapes(stmt); stmt = stmt->next)
            for (int i = 0; i < stmt->count; i++)
                find_fields(&fields, stmt->operands[i]);
    int64_t end = (VECTOR_WIDTH - 1) * fields.stride + fields.most + 1, start = fields.least - VECTOR_WIDTH;
    struct expr *lowest = place_of_lane(arena, places, places.stride < 0 ? VECTOR_WIDTH - 1 : 0);
    struct expr *lanes[VECTOR_WIDTH], *part = NULL;
    for (int lane = 0; lane < VECTOR_WIDTH; lane++) {
        if (!part || lane * fields.stride >= start + VECTOR_WIDTH) {
            start = start + VECTOR_WIDTH < end - VECTOR_WIDTH ? start + VECTOR_WIDTH : end - VECTOR_WIDTH;
            part = expr_load(arena, load->memory, load->type, VECTOR_WIDTH,
                             expr_binary(arena, OP_ADD, lowest, expr_int64(arena, start)));
            part = vector_hold(vectoriser, "part", part);
        }
        lanes[places.stride < 0 ? VECTOR_WIDTH - 1 - lane : lane] =
            expr_lane(arena, part, (int)(lane * fields.stride - start));
    }
    return expr_pack(arena, VECTOR_WIDTH, VECTOR_WIDTH, lanes);
}

static struct expr *load_from(struct vectoriser *vectoriser, struct places places, krn_type type, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    if (mask && !is_whole(vectoriser, places, mask))
        return expr_masked_load(arena, places.memory, type, places.first, mask);
    if (places.stride == 1)
        return expr_load(arena, places.memory, type, VECTOR_WIDTH, places.first);
    struct expr *lanes[VECTOR_WIDTH];
    for (int lane = 0; lane < VECTOR_WIDTH; lane++)
        lanes[lane] = expr_load(arena, places.memory, type, 0, place_of_lane(arena, places, lane));
    return expr_pack(arena, VECTOR_WIDTH, VECTOR_WIDTH, lanes);
}

/* ---- Loads whose places seldom change ---- */

static bool assigns(const struct stmt *stmt, void *variable)
{
    return stmt->variable == variable;
}

/* A variable that is given a value only under a branch is taken to keep it for most trips. */
static bool changes_often(const struct expr *expr, void *state)
{
    const struct stmt *loop = ((const struct surrounding *)state)->loop;
    if (expr->kind != EXPR_VARIABLE)
        return expr->kind == EXPR_LOAD;
    const struct stmt *assignment = stmt_find(loop, assigns, expr->variable);
    if (assignment && expr->variable->definition)
        return expr_find(expr->variable->definition, changes_often, state);
    for (const struct stmt *stmt = loop->body.first; assignment && stmt; stmt = stmt->next)
        if (stmt->kind != STMT_IF && stmt_find(stmt, assigns, expr->variable))
            return true;
    return assignment == loop;
}

bool vector_is_never_written(const struct vectoriser *vectoriser, const struct memory *memory)
{
    const struct kernel *kernel = vectoriser->kernel;
    for (int i = 0; i < kernel->memories.count; i++) {
        const struct memory *other = kernel->memories.items[i];
        if ((other->stores || other->atomics) && memories_overlap(memory, other))
            return false;
    }
    return true;
}

/* As in `if x[i, k] > x[i, best]`, where comparing the offsets with the last ones costs far less than the loads. */
static struct expr *load_if_moved(struct vectoriser *vectoriser, struct places places, krn_type type, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *nowhere = vector_splat(vectoriser, expr_integer(arena, KRN_INT32, INT32_MIN));
    struct expr *offsets = expr_cast(arena, KRN_INT32, places.first);
    struct variable *last = vector_lasting(vectoriser, "loaded_from", nowhere);
    struct variable *value = vector_lasting(vectoriser, "loaded", vector_splat(vectoriser, expr_zero(arena, type)));
    struct expr *moved =
        vector_within(vectoriser, mask, expr_binary(arena, OP_NOT_EQUAL, offsets, expr_variable(arena, last)));
    struct stmt *branch = block_if(arena, vectoriser->block, vectoriser->position, expr_unary(arena, OP_ANY, moved));
    block_assign(arena, &branch->body, vectoriser->position, value, load_from(vectoriser, places, type, mask));
    block_assign(arena, &branch->body, vectoriser->position, last,
                 mask ? expr_select(arena, mask, offsets, nowhere) : offsets);
    return expr_variable(arena, value);
}

/* ---- Prefetches ---- */

/* The stride of an array's axis by which the place moves in each trip, or NULL. */
static struct expr *stride_of_trips(const struct polynomial *place, const struct stmt *loop)
{
    for (const struct term *term = place->terms; term < place->terms + place->count; term++)
        for (int i = 0; term->degree == 2 && term->coefficient == 1 && i < 2; i++) {
            struct expr *counter = term->atoms[i], *stride = term->atoms[!i];
            if (counter->kind == EXPR_VARIABLE && counter->variable == loop->variable &&
                stride->kind == EXPR_VARIABLE && stride->variable->role == VARIABLE_PARAMETER)
                return stride;
        }
    return NULL;
}

/* A processor does not foresee a walk whose every trip lies in another row, and soon in another page. */
static void prefetch_column(struct vectoriser *vectoriser, struct places places, const struct expr *load)
{
    struct arena *arena = vectoriser->arena;
    const struct stmt *loop = vectoriser->loops->loop;
    struct polynomial place;
    bool is_long = loop->kind == STMT_RANGE && expr_is_value(loop->operands[2], 1) &&
                   interval_trips(loop) >= LONG_COLUMN && !block_find(&loop->body, test_is_loop, NULL);
    struct expr *stride =
        is_long && polynomial_of(load->operands[0], false, &place) ? stride_of_trips(&place, loop) : NULL;
    if (!stride || vectoriser->prefetched == loop)
        return;
    stride = expr_binary(arena, OP_MULTIPLY, expr_cast(arena, KRN_INT64, stride), expr_int64(arena, TRIPS_AHEAD));
    struct expr *ahead = expr_binary(arena, OP_ADD, places.first, stride);
    int length = vectoriser->lanes->count[vectoriser->axis];
    for (int further = 0; further < length; further += CACHE_LINE / type_size(load->type))
        vector_prefetch(vectoriser, load->memory, expr_binary(arena, OP_ADD, ahead, expr_int64(arena, further)));
    vectoriser->prefetched = loop;
}

/* A thread with no loop is followed by its neighbour. The processor foresees that too, but not far enough ahead. */
static void prefetch_stream(struct vectoriser *vectoriser, struct places places, struct expr *offset)
{
    struct arena *arena = vectoriser->arena;
    struct stream stream = {.memory = places.memory};
    if (vectoriser->loops || places.memory->space != SPACE_GLOBAL || places.stride < 1 ||
        places.stride > MOST_INTERLEAVED || vectoriser->streams.count == MOST_STREAMS ||
        !polynomial_of(offset, false, &stream.place))
        return;
    for (int i = 0; i < vectoriser->streams.count; i++)
        if (vectoriser->streams.items[i].memory == stream.memory &&
            polynomial_same_terms(&vectoriser->streams.items[i].place, &stream.place))
            return;
    PUSH(arena, vectoriser->streams, stream);
    int size = type_size(places.memory->type);
    for (int further = 0; further < VECTOR_WIDTH * places.stride; further += CACHE_LINE / size)
        vector_prefetch(vectoriser, places.memory,
                        expr_binary(arena, OP_ADD, places.first, expr_int64(arena, BYTES_AHEAD / size + further)));
}

/* ---- The whole ---- */

struct expr *widen_load(struct vectoriser *vectoriser, const struct expr *load, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *offset = load->operands[0];
    if (!vector_differs(load, vectoriser))
        return expr_select(arena, vector_any(vectoriser, mask),
                           expr_load(arena, load->memory, load->type, 0, widen(vectoriser, offset, mask)),
                           expr_zero(arena, load->type));
    struct places places = find_places(vectoriser, load->memory, load->type, offset, mask, INT64_MAX);
    struct surrounding loops = vectoriser->loops ? *vectoriser->loops : (struct surrounding){0};
    if (!mask)
        prefetch_stream(vectoriser, places, offset);
    if (places.stride == 1 && places.memory->space == SPACE_GLOBAL && !mask && loops.loop)
        prefetch_column(vectoriser, places, load);
    if (places.stride && places.stride != 1 && llabs(places.stride) <= MOST_INTERLEAVED &&
        load->type == load->memory->type && load->type != KRN_BOOL)
        return load_interleaved(vectoriser, places, load);
    bool seldom_moves = !places.stride && loops.loop && vector_is_never_written(vectoriser, load->memory) &&
                        !expr_find(offset, changes_often, &loops);
    return (seldom_moves ? load_if_moved : load_from)(vectoriser, places, load->type, mask);
}

void widen_store(struct vectoriser *vectoriser, const struct stmt *store, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *offset = store->operands[0], *value = widen(vectoriser, store->operands[1], mask);
    if (!value->width && store->memory->space != SPACE_PRIVATE && !vector_differs(offset, vectoriser)) {
        offset = widen(vectoriser, offset, mask);
        struct stmt *branch = block_if(arena, vectoriser->block, store->position, vector_any(vectoriser, mask));
        block_store(arena, &branch->body, store->position, store->memory, offset, value);
        return;
    }
    value = vector_splat(vectoriser, value);
    struct places places = find_places(vectoriser, store->memory, value->type, offset, mask, MOST_INTERLEAVED);
    if (!mask)
        prefetch_stream(vectoriser, places, offset);
    if (mask && is_whole(vectoriser, places, mask)) {
        value = expr_select(arena, mask, value, load_from(vectoriser, places, value->type, NULL));
        mask = NULL;
    }
    /* A store for each lane is slow to compile, and pays only where `combine` can join it with others. */
    if (!places.stride && !mask)
        mask = vector_splat(vectoriser, expr_boolean(arena, true));
    if (value->type == KRN_BOOL)
        value = expr_cast(arena, KRN_UINT8, value);
    if (mask) {
        struct expr *operands[] = {places.first, value, mask};
        block_add(arena, vectoriser->block, STMT_STORE, store->position, 3, operands)->memory = places.memory;
    } else if (places.stride == 1) {
        block_store(arena, vectoriser->block, store->position, places.memory, places.first, value);
    } else {
        value = vector_hold(vectoriser, "stored", value);
        for (int lane = 0; lane < VECTOR_WIDTH; lane++)
            block_store(arena, vectoriser->block, store->position, places.memory, place_of_lane(arena, places, lane),
                        expr_lane(arena, value, lane));
    }
}
