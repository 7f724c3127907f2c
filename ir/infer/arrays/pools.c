/* Keeps arrays past the end of the trip or the call that made them, with all their sharing.
 *
 * A home holds one variable's elements, so two names for one array come apart there. A *pool* is a memory with a *slot*
 * for each view that goes through the meeting. An array's whole memory moves to a free slot, once, and each view of it
 * keeps its strides and its place within it. Nothing can tell that from the array staying where it was.
 *
 *     while ...:                     while ...:
 *         a = a + 1          =>          new = pool[a.slot] + 1
 *         b = a[::-1]                    a.slot = b.slot = a slot that no other view is in
 *                                        pool[a.slot][:] = new
 *
 * Its subscripts are never constants, so a loop has pools only once homes have been found not to serve. */
#include "ir/infer/arrays/arrays.h"

struct pool {
    struct memory *memory;
    struct expr *base; /* of this call's slots, in a recursive function */
    int64_t room;      /* of a slot */
    krn_type element;
};

static const char *key_of_pool(struct inference *inference, const struct memory *memory)
{
    return arena_format(inference->arena, "pool %d", memory->id);
}

/* The length of one array's part of the memory. */
static int64_t room_of(struct inference *inference, const struct memory *memory)
{
    const struct meeting *meeting = memory->meeting;
    const struct pool *pool = meeting ? map_get(&meeting->homes, key_of_pool(inference, memory)) : NULL;
    return pool ? pool->room : memory->length > 0 ? memory->length : 1;
}

static struct pool *make_pool(struct inference *inference, struct meeting *meeting, krn_type unit, krn_type element)
{
    struct block *outer = inference->block;
    inference->block = &(struct block){0};
    const struct value *array = array_new(inference, "kept", (struct declared_type){.element = unit},
                                          &(struct shape){1, {value_integer(inference, 1)}});
    inference->block = outer;
    struct pool pool = {array->view.memories[0], array->items[VIEW_OFFSET]->expr, 1, element};
    memset(pool.memory->call_loops, 0, sizeof pool.memory->call_loops);
    pool.memory->meeting = meeting;
    struct pool *kept = arena_copy(inference->arena, &pool, sizeof pool);
    map_put(inference->arena, &meeting->homes, key_of_pool(inference, pool.memory), kept);
    return kept;
}

/* The pool that the view's memory with this index is, or moves to. NULL if it stays where it is. */
static struct pool *pool_for(struct inference *inference, struct meeting *meeting, const struct view *view, int index)
{
    const struct memory *memory = view->memories[index];
    if (memory->meeting == meeting)
        return map_get(&meeting->homes, key_of_pool(inference, memory));
    if (meeting->source ? memory->meeting != meeting->source : !memory->is_value || memory->birth <= meeting->since)
        return NULL;
    krn_type element = view_element_in(view, index);
    const char *key = arena_format(inference->arena, "pool of %d %d", (int)memory->type, (int)element);
    struct pool *pool = map_get(&meeting->homes, key);
    if (!pool)
        map_put(inference->arena, &meeting->homes, key, pool = make_pool(inference, meeting, memory->type, element));
    int64_t room = room_of(inference, memory), step = memory->alignment ? memory->alignment : 1;
    room = (room + step - 1) / step * step;
    pool->room = room > pool->room ? room : pool->room;
    pool->memory->alignment = memory->alignment ? memory->alignment : pool->memory->alignment;
    return pool;
}

static const char *key_of_frame(struct inference *inference, const struct memory *memory)
{
    return arena_format(inference->arena, "frame %d", memory->id);
}

void pools_spare_callers(struct inference *inference, struct meeting *meeting, const struct memory *memory,
                         struct expr *frame)
{
    map_put(inference->arena, &meeting->homes, key_of_frame(inference, memory), frame);
}

static void add_memory(struct view *view, krn_type *elements, struct memory *memory, krn_type element)
{
    for (int i = 0; i < view->memory_count; i++)
        if (view->memories[i] == memory)
            return;
    elements[view->memory_count] = element;
    view->memories[view->memory_count++] = memory;
}

/* The view in the memories that it may have after the move. Its leaves are still the old ones. */
static struct value *with_pools(struct inference *inference, struct meeting *meeting, const struct value *array)
{
    const struct view *old = &array->view;
    struct value *moved = value_with_items(inference, array);
    krn_type *elements = NEW_ARRAY(inference->arena, krn_type, 2 * old->memory_count);
    moved->view.memories = NEW_ARRAY(inference->arena, struct memory *, 2 * old->memory_count);
    moved->view.memory_count = 0;
    moved->view.elements = old->elements ? elements : NULL;
    frontend_spend(inference->frontend, (int64_t)old->memory_count * (16 + old->memory_count) / 16);
    for (int i = 0; i < old->memory_count; i++) {
        const struct pool *pool = pool_for(inference, meeting, old, i);
        if (!pool || map_get(&meeting->homes, key_of_frame(inference, old->memories[i])))
            add_memory(&moved->view, elements, old->memories[i], view_element_in(old, i));
        if (pool)
            add_memory(&moved->view, elements, pool->memory, pool->element);
    }
    return moved;
}

static bool has_pool(struct inference *inference, struct meeting *meeting, const struct value *array)
{
    bool has = false;
    for (int i = 0; i < array->view.memory_count; i++)
        has |= pool_for(inference, meeting, &array->view, i) != NULL;
    return has;
}

struct value *pools_widen(struct inference *inference, struct meeting *meeting, struct value *template)
{
    if (!has_pool(inference, meeting, template))
        return template;
    template = with_pools(inference, meeting, template);
    template->items[VIEW_OFFSET] = value_open(inference, value_integer(inference, 0));
    template->items[VIEW_WHICH] = template->view.memory_count > 1
                                      ? template->items[VIEW_OFFSET]
                                      : value_integer(inference, template->view.memories[0]->id);
    return template;
}

/* ---- The move ---- */

/* A view that may be in a pool, or move to it. */
struct tenant {
    const struct value *array;
    struct value *moved;
    struct pool *pool;
    struct variable *slot; /* -1 while it has none */
    struct expr *moves;    /* whether it has yet to go there */
    struct expr *start;    /* of its array's part of the memory that it is in */
};

struct move {
    struct inference *inference;
    struct meeting *meeting;
    LIST(struct tenant) tenants;
};

static struct expr *is_in(struct arena *arena, const struct value *array, int index)
{
    return array->view.memory_count == 1 ? expr_boolean(arena, true)
                                         : expr_binary(arena, OP_EQUAL, array->items[VIEW_WHICH]->expr,
                                                       expr_int64(arena, array->view.memories[index]->id));
}

/* An empty view may start beyond its array, so it takes no slot, and only goes to the start of the pool. */
static void add_tenant(struct move *move, const struct value *array, struct value *moved, struct pool *pool)
{
    struct inference *inference = move->inference;
    struct arena *arena = inference->arena;
    struct expr *offset = array->items[VIEW_OFFSET]->expr, *slot = expr_int64(arena, -1), *start = expr_int64(arena, 0);
    struct expr *has_elements = expr_binary(arena, OP_GREATER, view_size(inference, array), start);
    struct expr *leaves = expr_boolean(arena, false);
    for (int i = 0; i < array->view.memory_count; i++) {
        const struct memory *memory = array->view.memories[i];
        if (pool_for(inference, move->meeting, &array->view, i) != pool)
            continue;
        struct expr *is_here = is_in(arena, array, i), *room = expr_int64(arena, room_of(inference, memory));
        struct expr *frame = map_get(&move->meeting->homes, key_of_frame(inference, memory));
        if (memory == pool->memory) {
            slot = expr_select(
                arena, expr_binary(arena, OP_AND, is_here, has_elements),
                expr_binary(arena, OP_FLOOR_DIVIDE, expr_binary(arena, OP_SUBTRACT, offset, pool->base), room), slot);
            continue;
        }
        struct expr *own = expr_binary(arena, OP_MULTIPLY, expr_binary(arena, OP_FLOOR_DIVIDE, offset, room), room);
        start = infer_hold(inference, expr_select(arena, is_here, own, start), "start");
        is_here =
            frame ? expr_binary(arena, OP_AND, is_here, expr_binary(arena, OP_GREATER_EQUAL, offset, frame)) : is_here;
        leaves = infer_hold(inference, expr_binary(arena, OP_OR, leaves, is_here), "leaves");
    }
    struct tenant tenant = {array,
                            moved,
                            pool,
                            ir_variable(inference->kernel, "slot", KRN_INT64, VARIABLE_NAMED),
                            infer_hold(inference, expr_binary(arena, OP_AND, leaves, has_elements), "moves"),
                            start};
    block_assign(arena, inference->block, inference->position, tenant.slot, slot);
    PUSH(arena, move->tenants, tenant);
    struct expr *places[] = {[VIEW_WHICH] = expr_int64(arena, pool->memory->id), [VIEW_OFFSET] = pool->base};
    for (int i = 0; i < VIEW_SHAPE; i++)
        moved->items[i] = value_scalar(inference, expr_select(arena, leaves, places[i], moved->items[i]->expr), false);
}

static struct value *find_tenants(struct move *move, struct value *value)
{
    struct inference *inference = move->inference;
    if (!value || !value->count || value->kind == VALUE_CONFLICT || value->kind == VALUE_LAZY)
        return value;
    if (value->kind != VALUE_ARRAY) {
        struct value *copy = value_with_items(inference, value);
        for (int i = 0; i < value->count; i++)
            copy->items[i] = find_tenants(move, value->items[i]);
        return copy;
    }
    if (!has_pool(inference, move->meeting, value))
        return value;
    value = value_snapshot(inference, value, "view");
    struct value *moved = with_pools(inference, move->meeting, value);
    for (int i = 0; i < moved->view.memory_count; i++)
        if (moved->view.memories[i]->meeting == move->meeting)
            add_tenant(move, value, moved, pool_for(inference, move->meeting, &moved->view, i));
    return moved;
}

/* The offset in the pool of the tenant's slot. */
static struct expr *slot_start(struct arena *arena, const struct tenant *tenant)
{
    return expr_binary(
        arena, OP_ADD, tenant->pool->base,
        expr_binary(arena, OP_MULTIPLY, expr_variable(arena, tenant->slot), expr_int64(arena, tenant->pool->room)));
}

static void take_free_slot(const struct move *move, const struct tenant *tenant, struct block *block)
{
    struct inference *inference = move->inference;
    struct arena *arena = inference->arena;
    struct position position = inference->position;
    struct expr *slot = expr_variable(arena, tenant->slot);
    struct block *search =
        &block_add(arena, block, STMT_WHILE, position, 1, (struct expr *[]){expr_boolean(arena, true)})->body;
    block_assign(arena, search, position, tenant->slot, expr_binary(arena, OP_ADD, slot, expr_int64(arena, 1)));
    int64_t length = tenant->pool->room;
    for (const struct tenant *other = move->tenants.items; other < move->tenants.items + move->tenants.count; other++) {
        if (other == tenant || other->pool != tenant->pool)
            continue;
        struct expr *is_taken = expr_binary(arena, OP_EQUAL, slot, expr_variable(arena, other->slot));
        block_add(arena, &block_if(arena, search, position, is_taken)->body, STMT_CONTINUE, position, 0, NULL);
        length += tenant->pool->room;
    }
    block_add(arena, search, STMT_BREAK, position, 0, NULL);
    tenant->pool->memory->length = length > tenant->pool->memory->length ? length : tenant->pool->memory->length;
}

static void copy_to_slot(const struct move *move, const struct tenant *tenant, struct block *block)
{
    struct inference *inference = move->inference;
    struct arena *arena = inference->arena;
    struct position position = inference->position;
    const struct view *view = &tenant->array->view;
    for (int i = 0; i < view->memory_count; i++) {
        struct memory *memory = view->memories[i];
        if (memory == tenant->pool->memory || pool_for(inference, move->meeting, view, i) != tenant->pool)
            continue;
        struct variable *counter = ir_variable(inference->kernel, "element", KRN_INT64, VARIABLE_COUNTER);
        struct expr *index = expr_variable(arena, counter);
        struct stmt *loop = block_range(arena, &block_if(arena, block, position, is_in(arena, tenant->array, i))->body,
                                        position, counter, expr_int64(arena, 0),
                                        expr_int64(arena, room_of(inference, memory)), expr_int64(arena, 1));
        block_store(arena, &loop->body, position, tenant->pool->memory,
                    expr_binary(arena, OP_ADD, slot_start(arena, tenant), index),
                    expr_load(arena, memory, memory->type, 0, expr_binary(arena, OP_ADD, tenant->start, index)));
    }
}

/* It shares the slot of an earlier view of the same array, or else takes the array to a free one. */
static void move_in(const struct move *move, const struct tenant *tenant)
{
    struct inference *inference = move->inference;
    struct arena *arena = inference->arena;
    struct position position = inference->position;
    struct block *block = &block_if(arena, inference->block, position, tenant->moves)->body;
    frontend_spend(inference->frontend, (int64_t)move->tenants.count * STEPS_FOR_A_NODE);
    for (const struct tenant *other = move->tenants.items; other < tenant; other++) {
        if (other->pool != tenant->pool)
            continue;
        struct expr *is_same = expr_binary(
            arena, OP_AND,
            expr_binary(arena, OP_EQUAL, other->array->items[VIEW_WHICH]->expr, tenant->array->items[VIEW_WHICH]->expr),
            expr_binary(arena, OP_EQUAL, other->start, tenant->start));
        block_assign(arena, &block_if(arena, block, position, expr_binary(arena, OP_AND, other->moves, is_same))->body,
                     position, tenant->slot, expr_variable(arena, other->slot));
    }
    struct expr *is_first = expr_binary(arena, OP_LESS, expr_variable(arena, tenant->slot), expr_int64(arena, 0));
    block = &block_if(arena, block, position, is_first)->body;
    take_free_slot(move, tenant, block);
    copy_to_slot(move, tenant, block);
    struct expr *within = expr_binary(arena, OP_SUBTRACT, tenant->array->items[VIEW_OFFSET]->expr, tenant->start);
    struct expr *offset =
        expr_select(arena, tenant->moves, expr_binary(arena, OP_ADD, slot_start(arena, tenant), within),
                    tenant->moved->items[VIEW_OFFSET]->expr);
    tenant->moved->items[VIEW_OFFSET] = value_scalar(inference, offset, false);
    for (int i = 0; i < VIEW_SHAPE; i++)
        tenant->moved->items[i] = value_snapshot(inference, tenant->moved->items[i], "kept");
}

struct value *pools_move(struct inference *inference, struct meeting *meeting, struct value *value)
{
    struct move move = {.inference = inference, .meeting = meeting};
    value = find_tenants(&move, value);
    for (int i = 0; i < move.tenants.count; i++)
        if (!expr_is_value(move.tenants.items[i].moves, 0))
            move_in(&move, &move.tenants.items[i]);
    return value;
}

static const char pools_lesson[] = "arrays are pooled";

bool pools_learn(struct inference *inference)
{
    return lesson_learn(inference, pools_lesson);
}

bool pools_are_learnt(const struct inference *inference)
{
    return inference->lessons->learnt.count && lesson_is_learnt(inference, pools_lesson);
}
