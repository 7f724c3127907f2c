#include "ir/analysis/dependence.h"

#include <stdlib.h>

/* ---- Two accesses ---- */

bool memories_overlap(const struct memory *one, const struct memory *other)
{
    return one == other || (one->space == other->space && !(one->exclusive && other->exclusive));
}

enum relation dependence_relate(const struct access *one, const struct access *other, struct polynomial *gap)
{
    if (!memories_overlap(one->memory, other->memory))
        return RELATION_APART;
    if (one->memory != other->memory || !one->is_known || !other->is_known)
        return RELATION_UNKNOWN;
    *gap = other->place;
    return polynomial_add(gap, &one->place, -1) ? RELATION_GAP : RELATION_UNKNOWN;
}

bool dependence_distance(const struct access *one, const struct access *other, int64_t *distance)
{
    int64_t gap;
    if (one->memory != other->memory || !one->is_known || !other->is_known ||
        !polynomial_same_terms(&one->place, &other->place) ||
        __builtin_sub_overflow(other->place.constant, one->place.constant, &gap) || gap == INT64_MIN)
        return false;
    *distance = gap;
    return true;
}

bool dependence_is_same(const struct access *one, const struct access *other)
{
    int64_t distance = 0;
    return dependence_distance(one, other, &distance) && !distance;
}

/* No array that is written repeats its elements, so a stride is not 0 where two subscripts along it are in use. */
bool dependence_is_distinct(const struct access *one, krn_type type, const struct access *other, krn_type other_type)
{
    struct polynomial gap;
    enum relation relation = dependence_relate(one, other, &gap);
    if (relation != RELATION_GAP)
        return relation == RELATION_APART;
    const struct memory *memory = one->memory;
    if (!gap.count)
        return (wide_int)llabs(gap.constant) * type_size(memory->type) >=
               type_size(gap.constant > 0 ? type : other_type);
    const struct expr *atom = gap.terms[0].atoms[0];
    return gap.count == 1 && !gap.constant && gap.terms[0].degree == 1 && atom->kind == EXPR_VARIABLE &&
           atom->variable->role == VARIABLE_PARAMETER && atom->variable->source == SOURCE_STRIDE &&
           type == memory->type && other_type == type;
}

bool dependence_only_combines(struct arena *arena, const struct block *block, const struct memory *memory)
{
    struct accesses accesses = accesses_in(arena, block);
    const struct stmt *first = NULL;
    enum op op;
    for (int i = 0; i < accesses.list.count; i++) {
        const struct access *access = &accesses.list.items[i];
        if (access->memory != memory)
            continue;
        first = first ? first : access->stmt;
        if (!access->writes || !stmt_is_atomic(access->stmt) || access->stmt->variable ||
            access->stmt->effect != first->effect || !effect_combiner(first->effect, &op))
            return false;
    }
    return memory->exclusive;
}

/* ---- Two trips ---- */

struct trips {
    const struct expr *counter;
    bool *is_assigned; /* by variable: in the loop */
};

static bool note_assignment(const struct stmt *stmt, void *state)
{
    const struct trips *trips = state;
    if (stmt->variable)
        trips->is_assigned[stmt->variable->id] = true;
    return false;
}

static bool changes(const struct expr *expr, void *state)
{
    const struct trips *trips = state;
    return expr->kind == EXPR_LOAD || (expr->kind == EXPR_VARIABLE && trips->is_assigned[expr->variable->id]);
}

/* Whether it is the counter times a constant other than 0, plus what the loop does not change. */
static bool steps_with(struct trips *trips, struct polynomial value)
{
    return polynomial_take(&value, trips->counter) && !polynomial_find(&value, changes, trips);
}

static bool is_unchanged(struct trips *trips, struct expr *expr)
{
    struct polynomial value;
    return polynomial_of(expr, false, &value) && !polynomial_find(&value, changes, trips);
}

/* Whether no two trips give the access the same element. The offset of `a[k, j]` multiplies the counter by a stride
 * that is not known, but no array that is written repeats its elements, so it is enough that one subscript moves. */
static bool moves_with(struct trips *trips, const struct access *access)
{
    if (access->is_known && steps_with(trips, access->place))
        return true;
    struct subscripts subscripts;
    if (!access_subscripts(access, &subscripts))
        return false;
    int moving = 0;
    for (int i = 0; i < subscripts.count; i++) {
        struct polynomial index;
        if (subscripts.strides[i] && !is_unchanged(trips, subscripts.strides[i]))
            return false;
        if (polynomial_of(subscripts.indices[i], false, &index) && steps_with(trips, index))
            moving++;
        else if (!is_unchanged(trips, subscripts.indices[i]))
            return false;
    }
    return moving == 1;
}

static struct trips trips_of(struct kernel *kernel, const struct stmt *loop)
{
    struct trips trips = {expr_variable(kernel->arena, loop->variable),
                          NEW_ARRAY(kernel->arena, bool, kernel->variables.count)};
    stmt_find(loop, note_assignment, &trips);
    return trips;
}

bool dependence_moves_with(struct kernel *kernel, const struct stmt *loop, const struct access *access)
{
    struct trips trips = trips_of(kernel, loop);
    return moves_with(&trips, access);
}

/* Either all use one offset, which moves, or they lie closer together than a trip moves them, as a row's fields do. */
bool dependence_is_per_trip(struct kernel *kernel, const struct stmt *loop, const struct memory *memory)
{
    struct trips trips = trips_of(kernel, loop);
    struct accesses accesses = accesses_in(kernel->arena, &loop->body);
    const struct access *first = NULL;
    int64_t low = 0, high = 0, distance = 0;
    for (int i = 0; i < accesses.list.count; i++) {
        const struct access *access = &accesses.list.items[i];
        if (access->memory != memory)
            continue;
        first = first ? first : access;
        if (!moves_with(&trips, access) || !dependence_distance(first, access, &distance))
            return false;
        low = distance < low ? distance : low;
        high = distance > high ? distance : high;
    }
    if (low == high)
        return memory->exclusive;
    struct polynomial place = first->place;
    struct interval step = loop->operands[2]->range;
    wide_int least = step.low > 0 ? step.low : step.high < 0 ? -step.high : 0;
    return memory->exclusive && steps_with(&trips, place) &&
           least * llabs(polynomial_take(&place, trips.counter)) > (wide_int)high - low;
}

/* One without a definition may be read before it is assigned, or after the loop. */
static bool carries_value(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->variable && !stmt->variable->definition;
}

/* Trips are independent in a memory that is written if they all use one offset, which moves with the counter. */
const struct stmt *dependence_between_trips(struct kernel *kernel, const struct stmt *loop)
{
    struct trips trips = trips_of(kernel, loop);
    struct accesses accesses = accesses_in(kernel->arena, &loop->body);
    for (int i = 0; i < accesses.list.count; i++) {
        const struct access *access = &accesses.list.items[i], *first = accesses.list.items;
        const struct memory *memory = access->memory;
        if (memory->exclusive && !memory->stores && !memory->atomics)
            continue;
        while (first->memory != memory)
            first++;
        if (!memory->exclusive || !moves_with(&trips, access) || !dependence_is_same(first, access))
            return access->stmt;
    }
    return block_find(&loop->body, carries_value, NULL);
}

/* ---- Two threads ---- */

/* The stride of the subscript that is just this index, with 1 for a part that has none. NULL if there is no such. */
static struct expr *stride_of_index(struct arena *arena, const struct access *access, const struct expr *index)
{
    struct subscripts subscripts;
    if (!access_subscripts(access, &subscripts))
        return NULL;
    for (int i = 0; i < subscripts.count; i++) {
        struct polynomial value;
        if (polynomial_of(subscripts.indices[i], false, &value) && polynomial_take(&value, index) == 1 &&
            !value.count && !value.constant)
            return subscripts.strides[i] ? subscripts.strides[i] : expr_int64(arena, 1);
    }
    return NULL;
}

/* A view can add to a subscript in a part of its own, as a[1:][i] does, so the offset's other parts must differ only in
 * constants smaller than the stride, or along other axes. */
static bool stays_in_row(const struct access *one, const struct access *other, const struct expr *stride)
{
    int64_t distance = 0;
    if (dependence_distance(one, other, &distance))
        return !distance || !expr_is_integer(stride) || llabs(distance) < stride->range.low;
    struct subscripts parts[2];
    if (expr_is_value(stride, 1) || !access_subscripts(one, &parts[0]) || !access_subscripts(other, &parts[1]))
        return false;
    int along = 0;
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < parts[side].count; i++)
            along += parts[side].strides[i] ? expr_equal(parts[side].strides[i], stride)
                                            : expr_is_integer(parts[side].indices[i]) && expr_is_integer(stride) &&
                                                  parts[side].indices[i]->range.low >= stride->range.low;
    return along == 2;
}

bool dependence_is_private_to_threads(struct kernel *kernel, const struct memory *memory)
{
    struct accesses accesses = accesses_in(kernel->arena, &kernel->entry->body);
    for (int axis = 0; axis < 3; axis++) {
        struct expr *index = expr_thread(kernel->arena, THREAD_GLOBAL, axis), *stride = NULL;
        const struct access *first = NULL;
        if (axis && kernel_require(kernel, QUESTION_EQUALS, FACT_SIZE + axis, 1))
            continue;
        for (int i = 0; i < accesses.list.count; i++) {
            const struct access *access = &accesses.list.items[i];
            if (access->memory != memory)
                continue;
            struct expr *own = stride_of_index(kernel->arena, access, index);
            if (!own || (first && (!expr_equal(own, stride) || !stays_in_row(first, access, stride))))
                return false;
            first = first ? first : access;
            stride = own;
        }
    }
    return memory->space == SPACE_GLOBAL && memory->exclusive;
}

enum { MOST_FOLLOWED = 256 /* stores, so that the search takes linear time */ };

/* The stores that no barrier has followed on every path. */
struct stores {
    struct kernel *kernel;
    LIST(struct access) list;
    int since;
    const struct stmt *current, *culprit;
    struct expr *global, *local[3]; /* the thread's indices */
};

/* Whether no other thread of the block stores to this element. */
static bool is_threads_own(const struct stores *stores, const struct access *store)
{
    struct polynomial place = store->place;
    bool is_own = polynomial_is_steady(&place);
    for (int axis = 0; is_own && axis < 3; axis++)
        is_own = stores->kernel->block[axis] == 1 || polynomial_take(&place, stores->local[axis]);
    return is_own;
}

static bool is_extent(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_THREAD || (expr->kind == EXPR_VARIABLE && expr->variable->role == VARIABLE_PARAMETER);
}

/* A thread may well read back a part of a global array that is all its own. So only an element that plainly belongs to
 * another thread of the warp counts. */
static bool is_neighbours(const struct stores *stores, const struct access *store, const struct polynomial *gap)
{
    struct polynomial place = store->place;
    return (gap->count || gap->constant) && llabs(gap->constant) <= WARP && !polynomial_find(gap, is_extent, NULL) &&
           (polynomial_take(&place, stores->global) == 1 || polynomial_take(&place, stores->local[0]) == 1);
}

static bool passes_value(const struct stores *stores, const struct access *store, const struct access *load)
{
    struct polynomial gap;
    bool is_shared = memory_is_shared(load->memory);
    switch (dependence_relate(store, load, &gap)) {
    case RELATION_APART:
        return false;
    case RELATION_GAP:
        return is_shared ? gap.count || gap.constant || !is_threads_own(stores, store)
                         : is_neighbours(stores, store, &gap);
    case RELATION_UNKNOWN:
        break;
    }
    return is_shared;
}

static bool reads_from_another(const struct expr *expr, void *state)
{
    const struct stores *stores = state;
    int count = stores->list.count;
    if (expr->kind != EXPR_LOAD || count == stores->since)
        return false;
    struct access load = access_of_load(stores->current, expr);
    for (int i = count - 1; i >= stores->since; i--) {
        if (count - i > MOST_FOLLOWED)
            return memory_is_shared(load.memory);
        if (passes_value(stores, &stores->list.items[i], &load))
            return true;
    }
    return false;
}

/* A loop is read twice, for what one trip leaves to the next. Inner loops have been by then, so once is enough. */
static void follow_stores(struct stores *stores, const struct block *block, bool again)
{
    for (const struct stmt *stmt = block->first; stmt && !stores->culprit; stmt = stmt->next) {
        stores->current = stmt;
        for (int i = 0; i < stmt->count; i++)
            if (expr_find(stmt->operands[i], reads_from_another, stores))
                stores->culprit = stmt;
        if (stmt_is_barrier(stmt))
            stores->since = stores->list.count;
        else if (stmt->kind == STMT_STORE && stmt->memory->space != SPACE_PRIVATE && stmt->memory->loads)
            PUSH(stores->kernel->arena, stores->list, access_of_write(stmt));
        int before = stores->since, count = stores->list.count;
        follow_stores(stores, &stmt->body, again);
        if (stmt_is_loop(stmt) && !again)
            follow_stores(stores, &stmt->body, true);
        /* The body may not have run, and then its barriers have not ended what came before. */
        if (before < count &&
            !(stmt->kind == STMT_RANGE && expr_is_value(stmt->operands[0], 0) && stmt->operands[1]->range.low > 0))
            stores->since = before;
        int after_body = stores->since, stored = stores->list.count;
        follow_stores(stores, &stmt->otherwise, again);
        if (after_body < stored)
            stores->since = after_body;
    }
}

const struct stmt *dependence_between_threads(struct kernel *kernel)
{
    struct stores stores = {.kernel = kernel, .global = expr_thread(kernel->arena, THREAD_GLOBAL, 0)};
    for (int axis = 0; axis < 3; axis++)
        stores.local[axis] = expr_thread(kernel->arena, THREAD_LOCAL, axis);
    follow_stores(&stores, &kernel->entry->body, false);
    return stores.culprit;
}
