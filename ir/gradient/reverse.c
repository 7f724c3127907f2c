/* Reverse mode within one thread. The adjoint of a block first computes the block's values again, and then goes through
 * its items from the last to the first.
 *
 *     v = x[i]                      v = x[i]
 *     y[j] = sin(v)       =>        d_w = atomic.exch(d_y, j, 0)
 *                                   atomic.add(d_x, i, d_w * cos(v))
 *
 * Both accesses are atomic, since other threads may load the same element, or store the same value to it. adjoint.c
 * makes them plain, or turns them into gathers, where it can. Barriers keep their places, so a block's threads undo
 * their phases in the opposite order. */
#include "ir/gradient/single.h"

#include "ir/analysis/dependence.h"

struct adjoint {
    struct expr *value; /* NULL for 0 */
    /* Nothing in the kernel can have masked one that comes straight from a shadow. Where that is the adjoint of a sum
     * of products, they are multiplied plainly, which keeps the adjoint of a matrix product as fast as the product. */
    enum { MAY_BE_MASKED, STRAIGHT, STRAIGHT_TO_SUM } origin;
};

/* What one side of a branch, or one trip, adds to the variables from outside it. */
struct scope {
    int first_variable;
    LIST(struct change_of_adjoint {
        struct variable *variable;
        struct adjoint adjoint; /* the outer one until the scope ends, and then its own part */
        const struct scope *outer;
    })
    changes;
};

struct reverser {
    const struct single *single;
    struct deriver *deriver;
    struct arena *arena;
    struct sweep sweep;
    struct adjoint *adjoints;     /* by variable */
    const struct scope **changed; /* by variable: the innermost scope that has set its outer adjoint aside */
    struct scope *scope;
    int loops; /* around the item at hand */
    struct adjoint_code code;
};

static void reverse_items(struct reverser *reverser, struct pen pen, const struct items *items);

static bool is_light(const struct expr *expr)
{
    return !expr->count || ((expr_is_op(expr, OP_CAST) || expr_is_op(expr, OP_NEGATE)) && is_light(expr->operands[0]));
}

static const char *adjoint_name(const struct reverser *reverser, const struct variable *variable)
{
    return arena_format(reverser->arena, "d.%s", variable->name);
}

static void add_to(struct reverser *reverser, struct pen pen, const struct expr *leaf, struct adjoint term)
{
    if (!term.value || !single_is_active(reverser->single, leaf))
        return;
    struct variable *variable = leaf->variable;
    struct adjoint *adjoint = &reverser->adjoints[variable->id];
    struct scope *scope = reverser->scope;
    if (scope && variable->id < scope->first_variable && reverser->changed[variable->id] != scope) {
        PUSH(pen.arena, scope->changes,
             ((struct change_of_adjoint){variable, *adjoint, reverser->changed[variable->id]}));
        reverser->changed[variable->id] = scope;
        adjoint->value = NULL;
    }
    term.value = expr_cast(pen.arena, type_working(variable->type), term.value);
    if (adjoint->value)
        term = (struct adjoint){expr_binary(pen.arena, OP_ADD, adjoint->value, term.value), MAY_BE_MASKED};
    if (!is_light(term.value))
        term.value = pen_name(pen, adjoint_name(reverser, variable),
                              variable->role == VARIABLE_TEMPORARY ? VARIABLE_TEMPORARY : VARIABLE_NAMED, term.value);
    *adjoint = term;
}

static struct adjoint adjoint_of(const struct reverser *reverser, const struct variable *variable)
{
    return reverser->adjoints[variable->id];
}

static void close_scope(struct reverser *reverser, struct scope *scope, struct scope *outer)
{
    for (int i = 0; i < scope->changes.count; i++) {
        struct change_of_adjoint *change = &scope->changes.items[i];
        struct adjoint own = adjoint_of(reverser, change->variable);
        reverser->adjoints[change->variable->id] = change->adjoint;
        reverser->changed[change->variable->id] = change->outer;
        change->adjoint = own;
    }
    reverser->scope = outer;
}

static struct expr *new_adjoint(const struct reverser *reverser, const struct variable *variable)
{
    return expr_variable(reverser->arena, ir_variable(reverser->deriver->kernel, adjoint_name(reverser, variable),
                                                      type_working(variable->type), VARIABLE_NAMED));
}

static struct expr *or_zero(struct arena *arena, struct expr *value, krn_type type)
{
    return value ? value : expr_zero(arena, type);
}

/* Adds the value that a variable which is assigned in several places has now. */
static void add_present(struct reverser *reverser, struct pen pen, struct expr *leaf, struct expr *variable)
{
    add_to(reverser, pen, leaf,
           (struct adjoint){pen_name(pen, variable->variable->name, VARIABLE_TEMPORARY, variable), MAY_BE_MASKED});
}

/* ---- Branches and loops ---- */

/* Takes the part out of the scope. */
static struct adjoint take_part(struct scope *scope, const struct variable *variable)
{
    struct adjoint part = {0};
    for (int i = 0; i < scope->changes.count; i++)
        if (scope->changes.items[i].variable == variable) {
            part = scope->changes.items[i].adjoint;
            scope->changes.items[i].adjoint.value = NULL;
        }
    return part;
}

static void reverse_branch(struct reverser *reverser, struct pen pen, const struct item *item)
{
    struct stmt *branch =
        block_if(pen.arena, pen.block, pen.position, sweep_name(&reverser->sweep, item->stmt.operands[0]));
    struct pen pens[] = {pen_in(pen, &branch->body), pen_in(pen, &branch->otherwise)};
    struct scope scopes[2] = {{.first_variable = item->first_variable}, {.first_variable = item->first_variable}};
    struct scope *outer = reverser->scope;
    for (int side = 0; side < 2; side++) {
        reverser->scope = &scopes[side];
        for (int i = 0; i < item->merges.count; i++)
            add_to(reverser, pens[side], item->merges.items[i].sides[side],
                   adjoint_of(reverser, item->merges.items[i].result));
        reverse_items(reverser, pens[side], side ? &item->otherwise : &item->body);
        close_scope(reverser, &scopes[side], outer);
    }
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < scopes[side].changes.count; i++) {
            struct variable *variable = scopes[side].changes.items[i].variable;
            struct adjoint parts[] = {take_part(&scopes[0], variable), take_part(&scopes[1], variable)};
            struct expr *leaf = expr_variable(pen.arena, variable);
            if (!parts[0].value && !parts[1].value)
                continue;
            if (parts[0].value && parts[1].value && expr_equal(parts[0].value, parts[1].value)) {
                add_to(reverser, pen, leaf, parts[0]);
                continue;
            }
            struct expr *merged = new_adjoint(reverser, variable);
            for (int j = 0; j < 2; j++)
                pen_assign(pens[j], merged, or_zero(pen.arena, parts[j].value, merged->type));
            add_present(reverser, pen, leaf, merged);
        }
}

/* The adjoint of a value that the trips pass on. */
struct carried_adjoint {
    struct expr *variable, *in_trip;
    bool is_steady; /* no trip changes it, as in a sum */
};

static struct carried_adjoint *carry_adjoints(struct reverser *reverser, struct pen before, struct pen trip,
                                              const struct item *loop)
{
    struct carried_adjoint *all = NEW_ARRAY(reverser->arena, struct carried_adjoint, loop->merges.count);
    for (int i = 0; i < loop->merges.count; i++) {
        const struct merge *merge = &loop->merges.items[i];
        struct adjoint last = adjoint_of(reverser, merge->result);
        if (!last.value && !reverser->single->is_active[merge->head->id])
            continue;
        all[i].variable = new_adjoint(reverser, merge->head);
        pen_assign(before, all[i].variable, or_zero(reverser->arena, last.value, all[i].variable->type));
        all[i].in_trip = pen_name(trip, all[i].variable->variable->name, VARIABLE_TEMPORARY, all[i].variable);
        add_to(reverser, trip, merge->sides[1],
               (struct adjoint){all[i].in_trip, last.value && last.origin ? STRAIGHT_TO_SUM : MAY_BE_MASKED});
    }
    return all;
}

static void reverse_loop(struct reverser *reverser, struct pen pen, const struct item *loop)
{
    struct arena *arena = pen.arena;
    struct block code = {0};
    struct pen trip = pen_in(pen, &code);
    struct trip_place place = reverser->sweep.place;
    struct reversal reversal = {.trip = history_open(&reverser->sweep, &trip, loop)};
    struct scope scope = {.first_variable = loop->first_variable}, *outer = reverser->scope;
    reversal.loop = code.last;
    reverser->scope = &scope;
    struct carried_adjoint *carried = carry_adjoints(reverser, pen, trip, loop);
    reverser->loops++;
    reverse_items(reverser, trip, &loop->body);
    reverser->loops--;
    close_scope(reverser, &scope, outer);
    reverser->sweep.place = place;
    for (int i = 0; i < loop->merges.count; i++) {
        struct expr *next = adjoint_of(reverser, loop->merges.items[i].head).value;
        carried[i].is_steady = carried[i].variable && next && expr_equal(next, carried[i].in_trip);
        if (!carried[i].variable || carried[i].is_steady)
            continue;
        pen_assign(trip, carried[i].variable, or_zero(arena, next, carried[i].variable->type));
        PUSH(arena, reversal.carried, carried[i].variable->variable);
    }
    struct expr **sums = NEW_ARRAY(arena, struct expr *, scope.changes.count);
    for (int i = 0; i < scope.changes.count; i++) {
        sums[i] = new_adjoint(reverser, scope.changes.items[i].variable);
        pen_assign(pen, sums[i], expr_zero(arena, sums[i]->type));
        pen_assign(trip, sums[i], expr_binary(arena, OP_ADD, sums[i], scope.changes.items[i].adjoint.value));
    }
    block_splice(pen.block, code);
    for (int i = 0; i < scope.changes.count; i++)
        add_present(reverser, pen, expr_variable(arena, scope.changes.items[i].variable), sums[i]);
    for (int i = 0; i < loop->merges.count; i++) {
        const struct merge *merge = &loop->merges.items[i];
        if (carried[i].is_steady)
            add_to(reverser, pen, merge->sides[0], adjoint_of(reverser, merge->result));
        else if (carried[i].variable)
            add_present(reverser, pen, merge->sides[0], carried[i].variable);
    }
    PUSH(arena, reverser->code.reversals, reversal);
}

/* ---- Memory ---- */

static void reverse_load(struct reverser *reverser, struct pen pen, const struct expr *load, struct expr *change)
{
    struct memory *shadow = derived(reverser->deriver, load->memory)->shadow;
    struct expr *offset = sweep_shadow_offset(&reverser->sweep, load->memory, load->operands[0]);
    if (shadow->space != SPACE_PRIVATE) {
        krn_type type = derived(reverser->deriver, load->memory)->flags & DERIVE_WIDE ? shadow->type : load->type;
        pen_atomic(pen, EFFECT_ATOMIC_ADD, shadow, offset, expr_cast(pen.arena, type, change), NULL);
        return;
    }
    struct expr *old = expr_cast(pen.arena, change->type, expr_load(pen.arena, shadow, load->type, 0, offset));
    block_store(pen.arena, pen.block, pen.position, shadow, offset,
                expr_cast(pen.arena, load->type, expr_binary(pen.arena, OP_ADD, old, change)));
}

/* The value takes the element's adjoint. Unless it was added, what the element held before gets none. */
static void reverse_write(struct reverser *reverser, struct pen pen, const struct item *item)
{
    const struct derived_memory *known = derived(reverser->deriver, item->stmt.memory);
    struct expr *value = item->stmt.operands[1];
    if (!known->shadow || !type_is_float(value->type))
        return;
    struct expr *offset = sweep_shadow_offset(&reverser->sweep, item->stmt.memory, item->stmt.operands[0]);
    struct expr *zero = expr_zero(pen.arena, value->type), *taken = NULL;
    const char *name = arena_format(pen.arena, "%s.value", known->shadow->name);
    bool adds = item->accumulates || stmt_is_atomic(&item->stmt), is_active = single_is_active(reverser->single, value);
    if (is_active && !adds && !known->is_stored_once && known->shadow->space != SPACE_PRIVATE) {
        taken = pen_atomic(pen, EFFECT_ATOMIC_EXCHANGE, known->shadow, offset, zero, name);
    } else {
        if (is_active)
            taken =
                pen_name(pen, name, VARIABLE_TEMPORARY, expr_load(pen.arena, known->shadow, value->type, 0, offset));
        if (!adds && !(known->is_stored_once && (known->flags & DERIVE_KEPT)))
            block_store(pen.arena, pen.block, pen.position, known->shadow, offset, zero);
    }
    add_to(reverser, pen, value,
           (struct adjoint){taken, known->shadow->space != SPACE_GLOBAL ? MAY_BE_MASKED
                                   : adds && reverser->loops            ? STRAIGHT_TO_SUM
                                                                        : STRAIGHT});
}

static struct expr *warp_operation(struct pen pen, enum warp_operation warp, krn_type type, int count,
                                   struct expr *const *operands)
{
    struct stmt *stmt = block_effect(pen.arena, pen.block, pen.position, EFFECT_WARP, count, operands);
    stmt->warp = warp;
    stmt->variable = ir_variable(pen.kernel, warp_table[warp].name, type, VARIABLE_NAMED);
    return expr_variable(pen.arena, stmt->variable);
}

/* Any number of lanes may have read one lane's value, so each lane asks all the others in turn. */
static void reverse_shuffle(struct reverser *reverser, struct pen pen, const struct stmt *shuffle, struct expr *change)
{
    struct arena *arena = pen.arena;
    struct expr *mask = sweep_name(&reverser->sweep, shuffle->operands[0]);
    struct expr *distance = sweep_name(&reverser->sweep, shuffle->operands[2]);
    struct expr *lane = warp_operation(pen, WARP_LANE, KRN_INT32, 0, NULL);
    struct expr *present =
        warp_operation(pen, WARP_BALLOT, KRN_UINT32, 2, (struct expr *[]){mask, expr_boolean(arena, true)});
    struct expr *giver = warp_operation(pen, shuffle->warp, KRN_INT32, 3, (struct expr *[]){mask, lane, distance});
    struct expr *sum = pen_name(pen, "d.shuffled", VARIABLE_NAMED, expr_zero(arena, change->type));
    struct pen loop = pen;
    struct expr *other = pen_loop(&loop, "other", expr_int64(arena, 0), expr_int64(arena, WARP));
    struct expr *from = expr_cast(arena, distance->type, other);
    struct expr *its_giver = warp_operation(loop, WARP_SHUFFLE, KRN_INT32, 3, (struct expr *[]){mask, giver, from});
    struct expr *its_change =
        warp_operation(loop, WARP_SHUFFLE, change->type, 3, (struct expr *[]){mask, change, from});
    struct expr *bit = expr_binary(arena, OP_SHIFT_RIGHT, present, expr_cast(arena, KRN_UINT32, other));
    bit = expr_binary(arena, OP_BIT_AND, bit, expr_integer(arena, KRN_UINT32, 1));
    pen_guard(&loop, expr_binary(arena, OP_AND, expr_cast(arena, KRN_BOOL, bit),
                                 expr_binary(arena, OP_EQUAL, its_giver, lane)));
    pen_assign(loop, sum, expr_binary(arena, OP_ADD, sum, its_change));
    add_present(reverser, pen, shuffle->operands[1], sum);
}

/* ---- Items ---- */

static void reverse_operation(struct reverser *reverser, struct pen pen, const struct stmt *stmt,
                              struct adjoint adjoint)
{
    const struct expr *value = stmt->operands[0];
    struct expr *node = sweep_node(&reverser->sweep, value), *result = reverser->sweep.names[stmt->variable->id];
    bool is_plain =
        adjoint.origin == STRAIGHT_TO_SUM && (expr_is_op(value, OP_FUSED) || expr_is_op(value, OP_MULTIPLY));
    bool is_square = (expr_is_op(value, OP_FUSED) || expr_is_op(value, OP_MULTIPLY)) &&
                     expr_equal(value->operands[0], value->operands[1]);
    for (int i = is_square; i < value->count; i++) {
        if (!single_is_active(reverser->single, value->operands[i]) || !activity_passes(reverser->single, value, i))
            continue;
        struct expr *change =
            is_square && i == 1 ? expr_binary(pen.arena, OP_ADD, adjoint.value, adjoint.value) : adjoint.value;
        struct expr *term = rule_apply(pen, node, result, i, change, is_plain);
        add_to(reverser, pen, value->operands[i],
               (struct adjoint){term, is_light(term) ? adjoint.origin : MAY_BE_MASKED});
    }
}

static void reverse_item(struct reverser *reverser, struct pen pen, const struct item *item)
{
    const struct stmt *stmt = &item->stmt;
    struct adjoint adjoint = stmt->variable ? adjoint_of(reverser, stmt->variable) : (struct adjoint){0};
    if (stmt->kind == STMT_IF) {
        reverse_branch(reverser, pen, item);
    } else if (stmt_is_loop(stmt)) {
        reverse_loop(reverser, pen, item);
    } else if (stmt->memory) {
        reverse_write(reverser, pen, item);
    } else if (stmt_is_barrier(stmt)) {
        block_effect(pen.arena, pen.block, pen.position,
                     stmt->effect == EFFECT_GRID_BARRIER ? EFFECT_GRID_BARRIER : EFFECT_BARRIER, 0, NULL);
    } else if (stmt_is_effect(stmt, EFFECT_WARP) && stmt->warp == WARP_BARRIER) {
        warp_operation(pen, WARP_BARRIER, KRN_BOOL, 1,
                       (struct expr *[]){sweep_name(&reverser->sweep, stmt->operands[0])});
        pen.block->last->variable = NULL;
    } else if (adjoint.value && item_is_shuffle(item)) {
        reverse_shuffle(reverser, pen, stmt, adjoint.value);
    } else if (adjoint.value && stmt->operands[0]->kind == EXPR_LOAD) {
        reverse_load(reverser, pen, stmt->operands[0], adjoint.value);
    } else if (adjoint.value) {
        reverse_operation(reverser, pen, stmt, adjoint);
    }
}

static void reverse_items(struct reverser *reverser, struct pen pen, const struct items *items)
{
    sweep_items(&reverser->sweep, pen, items);
    for (int i = items->list.count - 1; i >= 0; i--) {
        pen.position = items->list.items[i]->stmt.position;
        reverse_item(reverser, pen, items->list.items[i]);
    }
}

static bool list_barrier(const struct stmt *stmt, void *state)
{
    struct reverser *reverser = state;
    if (stmt_is_barrier(stmt) || (stmt_is_effect(stmt, EFFECT_WARP) && stmt->warp == WARP_BARRIER))
        PUSH(reverser->arena, reverser->code.barriers, stmt);
    return false;
}

struct adjoint_code reverse_kernel(const struct single *single)
{
    struct deriver *deriver = single->deriver;
    struct arena *arena = deriver->arena;
    struct function *entry = deriver->kernel->entry;
    struct reverser reverser = {.single = single,
                                .deriver = deriver,
                                .arena = arena,
                                .sweep = sweep_start(single),
                                .adjoints = NEW_ARRAY(arena, struct adjoint, single->variable_count),
                                .changed = NEW_ARRAY(arena, const struct scope *, single->variable_count)};
    reverser.code.recording = block_add(arena, &entry->body, STMT_SCOPE, entry->position, 0, NULL);
    reverser.code.backward = block_add(arena, &entry->body, STMT_SCOPE, entry->position, 0, NULL);
    sweep_items(&reverser.sweep, pen_at(deriver, &reverser.code.recording->body, entry->position), &single->items);
    struct pen pen = pen_at(deriver, &reverser.code.backward->body, (struct position){0});
    reverser.sweep.kind = SWEEP_REPLAYS;
    activity_zero_shadows(deriver, pen);
    reverse_items(&reverser, pen, &single->items);
    for (int i = 0; i < entry->parameters.count; i++) {
        const struct variable *parameter = entry->parameters.items[i];
        struct memory *shadow;
        struct expr *place = arguments_place_of_number(deriver, parameter, &shadow);
        struct expr *sum = adjoint_of(&reverser, parameter).value;
        if (place && sum)
            pen_atomic(pen, EFFECT_ATOMIC_ADD, shadow, place, expr_cast(arena, shadow->type, sum), NULL);
    }
    block_find(pen.block, list_barrier, &reverser);
    return reverser.code;
}
