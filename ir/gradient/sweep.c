/* Writes the items out as statements, in one of three ways. A sweep that *records* runs the kernel, and has each trip
 * of an opaque loop save what it alone can know. A *replay* computes values again from what was saved, and changes no
 * memory. The third runs the kernel with a tangent beside each active value. */
#include "ir/gradient/single.h"

/* Loops with more trips than this in all keep their frames on the stack. */
enum { MOST_PRIVATE_TRIPS = 32 };

struct sweep sweep_start(const struct single *single)
{
    struct arena *arena = single->deriver->arena;
    return (struct sweep){.single = single,
                          .names = NEW_ARRAY(arena, struct expr *, single->variable_count),
                          .kept = NEW_ARRAY(arena, struct expr *, single->variable_count),
                          .tangents = NEW_ARRAY(arena, struct expr *, single->variable_count),
                          .place = {expr_int64(arena, 0), 1}};
}

static struct expr *read_name(struct expr *expr, void *names)
{
    struct expr *name = expr->kind == EXPR_VARIABLE ? ((struct expr **)names)[expr->variable->id] : NULL;
    return name ? name : expr;
}

struct expr *sweep_name(const struct sweep *sweep, struct expr *expr)
{
    return expr_rewrite(sweep->single->deriver->arena, expr, read_name, sweep->names);
}

struct expr *sweep_node(const struct sweep *sweep, const struct expr *node)
{
    struct expr *copy = expr_copy(sweep->single->deriver->arena, node);
    for (int i = 0; i < node->count; i++)
        copy->operands[i] = sweep_name(sweep, node->operands[i]);
    return copy;
}

struct expr *sweep_shadow_offset(const struct sweep *sweep, const struct memory *memory, struct expr *offset)
{
    const struct deriver *deriver = sweep->single->deriver;
    return expr_address(deriver->arena, OP_ADD, expr_cast(deriver->arena, KRN_INT64, sweep_name(sweep, offset)),
                        derived(deriver, memory)->shift);
}

struct trip_place trip_place_within(struct arena *arena, struct trip_place outer, const struct item *loop,
                                    struct expr *trip)
{
    struct expr *limit = loop->stmt.kind == STMT_RANGE ? loop->stmt.operands[0] : NULL;
    if (!outer.index || !limit || !expr_is_integer(limit) || limit->range.low < 1 ||
        limit->range.low * outer.count > MOST_PRIVATE_TRIPS)
        return (struct trip_place){0};
    return (struct trip_place){expr_binary(arena, OP_ADD, expr_binary(arena, OP_MULTIPLY, outer.index, limit), trip),
                               outer.count * (int64_t)limit->range.low};
}

static void give_name(struct sweep *sweep, struct pen pen, const struct variable *variable, struct expr *value)
{
    sweep->names[variable->id] = pen_name(pen, variable->name, variable->role, value);
}

/* Outside all loops the variable itself lasts until the replay. */
static void record(struct sweep *sweep, struct arena *arena, const struct variable *variable)
{
    if (sweep->kind != SWEEP_RECORDS)
        return;
    sweep->kept[variable->id] = sweep->names[variable->id];
    if (sweep->frame)
        PUSH(arena, sweep->frame->values, ((struct saved_value){variable, sweep->names[variable->id], NULL}));
}

static void sweep_plain(struct sweep *sweep, struct pen pen, const struct item *item)
{
    const struct variable *variable = item->stmt.variable;
    if (sweep->kind == SWEEP_REPLAYS && item->is_opaque) {
        give_name(sweep, pen, variable, sweep->kept[variable->id]);
        return;
    }
    if (item->stmt.kind == STMT_ASSIGN) {
        give_name(sweep, pen, variable, sweep_name(sweep, item->stmt.operands[0]));
    } else if (sweep->kind != SWEEP_REPLAYS) {
        struct stmt *copy = arena_copy(pen.arena, &item->stmt, sizeof *copy);
        copy->operands = NEW_ARRAY(pen.arena, struct expr *, copy->count);
        for (int i = 0; i < copy->count; i++)
            copy->operands[i] = sweep_name(sweep, item->stmt.operands[i]);
        if (variable) {
            copy->variable = ir_variable_like(pen.kernel, variable, variable->name);
            sweep->names[variable->id] = expr_variable(pen.arena, copy->variable);
        }
        block_append(pen.block, copy);
    }
    if (variable && item->is_opaque)
        record(sweep, pen.arena, variable);
    if (sweep->kind == SWEEP_TANGENTS)
        tangent_follow(sweep, pen, item);
}

/* ---- Merges. Each has a *carrier*, the variable that both sides assign, and after all those one for its tangent ----
 */

static struct expr **new_carriers(const struct sweep *sweep, struct pen pen, const struct item *item)
{
    int count = item->merges.count;
    struct expr **carriers = NEW_ARRAY(pen.arena, struct expr *, 2 * count);
    for (int i = 0; i < count; i++) {
        const struct variable *result = item->merges.items[i].result;
        carriers[i] = expr_variable(pen.arena, ir_variable(pen.kernel, result->name, result->type, VARIABLE_NAMED));
        const struct variable *head = item->merges.items[i].head;
        const bool *is_active = sweep->single->is_active;
        if (sweep->kind != SWEEP_TANGENTS || !(is_active[result->id] || (head && is_active[head->id])))
            continue;
        const char *name = arena_format(pen.arena, "t.%s", result->name);
        carriers[count + i] =
            expr_variable(pen.arena, ir_variable(pen.kernel, name, type_working(result->type), VARIABLE_NAMED));
    }
    return carriers;
}

static void fill_carriers(const struct sweep *sweep, struct pen pen, const struct item *item, int side,
                          struct expr *const *carriers)
{
    for (int i = 0; i < item->merges.count; i++) {
        struct expr *value = item->merges.items[i].sides[side];
        pen_assign(pen, carriers[i], sweep_name(sweep, value));
        if (sweep->kind == SWEEP_TANGENTS && carriers[item->merges.count + i])
            pen_assign(pen, carriers[item->merges.count + i], tangent_of(sweep, value));
    }
}

static void read_carriers(struct sweep *sweep, struct pen pen, const struct item *item, bool is_head,
                          struct expr *const *carriers)
{
    for (int i = 0; i < item->merges.count; i++) {
        const struct variable *variable = is_head ? item->merges.items[i].head : item->merges.items[i].result;
        struct expr *tangent = sweep->kind == SWEEP_TANGENTS ? carriers[item->merges.count + i] : NULL;
        give_name(sweep, pen, variable, carriers[i]);
        if (tangent)
            sweep->tangents[variable->id] = pen_name(pen, tangent->variable->name, VARIABLE_NAMED, tangent);
        if (item->is_opaque && stmt_is_loop(&item->stmt))
            record(sweep, pen.arena, variable);
    }
}

static void sweep_branch(struct sweep *sweep, struct pen pen, const struct item *item)
{
    struct expr **carriers = new_carriers(sweep, pen, item);
    struct stmt *branch = block_if(pen.arena, pen.block, pen.position, sweep_name(sweep, item->stmt.operands[0]));
    for (int side = 0; side < 2; side++) {
        struct pen inside = pen_in(pen, side ? &branch->otherwise : &branch->body);
        sweep_items(sweep, inside, side ? &item->otherwise : &item->body);
        fill_carriers(sweep, inside, item, side, carriers);
    }
    read_carriers(sweep, pen, item, false, carriers);
}

void sweep_trip(struct sweep *sweep, struct pen pen, const struct item *loop, struct expr *trip,
                struct expr *const *carriers)
{
    if (loop->stmt.variable)
        sweep->names[loop->stmt.variable->id] = trip;
    read_carriers(sweep, pen, loop, true, carriers);
    sweep_items(sweep, pen, &loop->body);
    fill_carriers(sweep, pen, loop, 1, carriers);
}

/* A frame is saved at its trip's end, after those of the loops inside, so that the adjoint meets it first. */
static void save_frame(const struct sweep *sweep, struct pen pen)
{
    for (int i = 0; i < sweep->frame->values.count; i++) {
        struct saved_value *saved = &sweep->frame->values.items[i];
        saved->slot = ir_memory(pen.kernel, arena_format(pen.arena, "%s.saved", saved->variable->name), SPACE_PRIVATE,
                                saved->value->type, sweep->place.count);
        block_store(pen.arena, pen.block, pen.position, saved->slot,
                    sweep->place.index ? sweep->place.index : expr_int64(pen.arena, 0), saved->value);
    }
}

static void sweep_loop(struct sweep *sweep, struct pen pen, struct item *loop)
{
    struct arena *arena = pen.arena;
    struct expr **carriers = new_carriers(sweep, pen, loop), *trip = NULL;
    struct pen inside = pen;
    fill_carriers(sweep, pen, loop, 0, carriers);
    if (loop->stmt.kind == STMT_RANGE)
        trip = pen_loop(&inside, loop->stmt.variable->name, expr_int64(arena, 0),
                        sweep_name(sweep, loop->stmt.operands[0]));
    else
        inside.block = &block_add(arena, pen.block, STMT_WHILE, pen.position, 1, &carriers[loop->condition])->body;
    struct sweep own = *sweep;
    bool records = sweep->kind == SWEEP_RECORDS && loop->is_opaque;
    if (records) {
        own.frame = loop->frame = NEW(arena, struct frame_of_trip);
        own.place = trip_place_within(arena, sweep->place, loop, trip);
    }
    sweep_trip(&own, inside, loop, trip, carriers);
    if (records)
        save_frame(&own, inside);
    if (loop->stops) {
        pen_guard(&inside, sweep_name(sweep, loop->stops));
        block_add(arena, inside.block, STMT_BREAK, pen.position, 0, NULL);
    }
    read_carriers(sweep, pen, loop, false, carriers);
}

void sweep_items(struct sweep *sweep, struct pen pen, const struct items *items)
{
    for (int i = 0; i < items->list.count; i++) {
        struct item *item = items->list.items[i];
        pen.position = item->stmt.position;
        if (item->stmt.kind == STMT_IF) {
            sweep_branch(sweep, pen, item);
        } else if (!stmt_is_loop(&item->stmt)) {
            sweep_plain(sweep, pen, item);
        } else if (sweep->kind != SWEEP_REPLAYS || !item->is_opaque) {
            sweep_loop(sweep, pen, item);
        } else {
            for (int j = 0; j < item->merges.count; j++)
                give_name(sweep, pen, item->merges.items[j].result, sweep->kept[item->merges.items[j].result->id]);
        }
    }
}
