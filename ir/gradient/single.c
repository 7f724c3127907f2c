/* Puts a kernel in the form of single.h.
 *
 *     s = 0                          loop k < n, with s1 = 0 at first and s3 after a trip, which leaves s4:
 *     for k in range(n):     =>          v = a[k]
 *         s += sin(a[k])                 w = sin(v)
 *                                        s3 = s1 + w */
#include "ir/gradient/single.h"

#include "ir/analysis/loop.h"

enum { MOST_COMPARED = 64 }; /* of the latest values, among which an equal one is sought */

struct converter {
    struct deriver *deriver;
    struct arena *arena;
    struct expr **values; /* by variable of the source: a leaf, or NULL while it is still 0 */
    int variable_count;
    struct items *items;
    struct position position;
    LIST(const struct item *) known; /* the assignments in scope that could be made again */
};

static struct item *add_item(struct converter *converter, enum stmt_kind kind, int count, struct expr *const *operands)
{
    struct item *item = NEW(converter->arena, struct item);
    item->stmt =
        (struct stmt){.kind = kind,
                      .position = converter->position,
                      .count = count,
                      .operands = arena_copy(converter->arena, operands, sizeof(struct expr *) * (size_t)count)};
    item->first_variable = converter->deriver->kernel->variables.count;
    PUSH(converter->arena, converter->items->list, item);
    return item;
}

static struct variable *new_like(const struct converter *converter, const struct variable *model)
{
    return ir_variable(converter->deriver->kernel, model->name, model->type, model->role);
}

static bool is_mutable_load(const struct expr *expr, void *deriver)
{
    return expr->kind == EXPR_LOAD && derived(deriver, expr->memory)->is_mutable;
}

/* `model` is NULL for a part of an expression. */
static struct expr *hold(struct converter *converter, struct expr *value, const struct variable *model)
{
    if (!value->count && !(model && value->kind == EXPR_THREAD))
        return value;
    for (int i = converter->known.count - 1; i >= 0 && converter->known.count - i <= MOST_COMPARED; i--)
        if (expr_equal(converter->known.items[i]->stmt.operands[0], value))
            return expr_variable(converter->arena, converter->known.items[i]->stmt.variable);
    struct item *item = add_item(converter, STMT_ASSIGN, 1, &value);
    const char *name =
        value->kind == EXPR_LOAD ? arena_format(converter->arena, "%s.value", value->memory->name) : "part";
    item->stmt.variable = model ? new_like(converter, model)
                                : ir_variable(converter->deriver->kernel, name, value->type, VARIABLE_TEMPORARY);
    item->is_opaque = is_mutable_load(value, converter->deriver);
    if (!item->is_opaque)
        PUSH(converter->arena, converter->known, item);
    return expr_variable(converter->arena, item->stmt.variable);
}

static struct expr *value_of(const struct converter *converter, struct variable *variable)
{
    return variable->role == VARIABLE_PARAMETER ? expr_variable(converter->arena, variable)
           : converter->values[variable->id]    ? converter->values[variable->id]
                                                : expr_zero(converter->arena, variable->type);
}

static struct expr *read_value(struct expr *expr, void *converter)
{
    return expr->kind == EXPR_VARIABLE ? value_of(converter, expr->variable) : expr;
}

struct nesting {
    struct items *items;
    int known;
};

static struct nesting enter(struct converter *converter, struct items *items)
{
    struct nesting outer = {converter->items, converter->known.count};
    converter->items = items;
    return outer;
}

static void leave(struct converter *converter, struct nesting outer, struct item *item)
{
    for (int i = 0; i < converter->items->list.count; i++)
        item->is_opaque |= converter->items->list.items[i]->is_opaque;
    converter->items = outer.items;
    converter->known.count = outer.known;
}

static struct expr *convert(struct converter *converter, struct expr *expr, const struct variable *model);

static struct expr *convert_to_leaf(struct converter *converter, struct expr *expr, const struct variable *model)
{
    return hold(converter, convert(converter, expr, model), model);
}

/* Only the side that is chosen may be computed, since its loads need not exist otherwise. */
static struct expr *convert_choice(struct converter *converter, struct expr *expr, const struct variable *model)
{
    struct arena *arena = converter->arena;
    struct expr *condition = convert(converter, expr->operands[0], NULL);
    struct expr *sides[] = {expr->op == OP_OR ? expr_boolean(arena, true) : expr->operands[1],
                            expr->op == OP_AND ? expr_boolean(arena, false) : expr->operands[expr->count - 1]};
    struct item *item = add_item(converter, STMT_IF, 1, &condition);
    struct merge merge = {0};
    for (int side = 0; side < 2; side++) {
        struct nesting outer = enter(converter, side ? &item->otherwise : &item->body);
        merge.sides[side] = convert_to_leaf(converter, sides[side], NULL);
        leave(converter, outer, item);
    }
    merge.result = model ? new_like(converter, model)
                         : ir_variable(converter->deriver->kernel, "chosen", expr->type, VARIABLE_TEMPORARY);
    PUSH(arena, item->merges, merge);
    return expr_variable(arena, merge.result);
}

/* A float becomes a leaf. No derivative passes through anything else, so that stays whole if it can. */
static struct expr *convert(struct converter *converter, struct expr *expr, const struct variable *model)
{
    bool is_float = type_is_float(expr->type);
    if (!expr->count || (!is_float && !expr_find(expr, is_mutable_load, converter->deriver)))
        return expr_rewrite(converter->arena, expr, read_value, converter);
    if (expr_short_circuits(expr) && (expr->operands[1]->count || expr->operands[expr->count - 1]->count))
        return convert_choice(converter, expr, model);
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(converter->arena, expr, few);
    for (int i = 0; i < expr->count; i++)
        operands[i] =
            (is_float && expr->kind != EXPR_LOAD ? convert_to_leaf : convert)(converter, expr->operands[i], NULL);
    struct expr *node = expr_rebuild(converter->arena, expr, operands);
    return is_float || node->kind == EXPR_LOAD ? hold(converter, node, model) : node;
}

static void convert_block(struct converter *converter, const struct block *block);

struct assigned {
    struct arena *arena;
    bool *is_listed;
    LIST(struct variable *) list;
};

static bool note_assigned(const struct stmt *stmt, void *state)
{
    struct assigned *assigned = state;
    struct variable *variable = stmt->variable;
    if (variable && variable_is_assignable(variable) && !variable->definition && variable->reads &&
        !assigned->is_listed[variable->id]) {
        assigned->is_listed[variable->id] = true;
        PUSH(assigned->arena, assigned->list, variable);
    }
    return false;
}

/* Those that may be read outside the part that assigns them. */
static struct assigned assigned_in(const struct converter *converter, const struct stmt *stmt)
{
    struct assigned assigned = {.arena = converter->arena,
                                .is_listed = NEW_ARRAY(converter->arena, bool, converter->variable_count)};
    stmt_find(stmt, note_assigned, &assigned);
    return assigned;
}

static void convert_branch(struct converter *converter, const struct stmt *stmt)
{
    struct expr *condition = convert(converter, stmt->operands[0], NULL);
    struct item *item = add_item(converter, STMT_IF, 1, &condition);
    struct assigned assigned = assigned_in(converter, stmt);
    struct merge *merges = NEW_ARRAY(converter->arena, struct merge, assigned.list.count);
    struct expr **before = NEW_ARRAY(converter->arena, struct expr *, assigned.list.count);
    for (int i = 0; i < assigned.list.count; i++)
        before[i] = value_of(converter, assigned.list.items[i]);
    for (int side = 0; side < 2; side++) {
        struct nesting outer = enter(converter, side ? &item->otherwise : &item->body);
        convert_block(converter, side ? &stmt->otherwise : &stmt->body);
        leave(converter, outer, item);
        for (int i = 0; i < assigned.list.count; i++) {
            merges[i].sides[side] = value_of(converter, assigned.list.items[i]);
            converter->values[assigned.list.items[i]->id] = before[i];
        }
    }
    for (int i = 0; i < assigned.list.count; i++) {
        merges[i].result = new_like(converter, assigned.list.items[i]);
        converter->values[assigned.list.items[i]->id] = expr_variable(converter->arena, merges[i].result);
        PUSH(converter->arena, item->merges, merges[i]);
    }
}

/* It may be negative where there are none. */
static struct expr *count_trips(struct arena *arena, struct expr **bounds)
{
    struct expr *zero = expr_int64(arena, 0), *step = bounds[2];
    struct expr *rising = expr_binary(arena, OP_SUBTRACT, bounds[1], bounds[0]);
    struct expr *falling = expr_binary(arena, OP_SUBTRACT, bounds[0], bounds[1]);
    if (expr_is_value(step, 1) || expr_is_value(step, -1))
        return step->range.low > 0 ? rising : falling;
    struct expr *rises = expr_binary(arena, OP_GREATER, step, zero), *size = expr_unary(arena, OP_ABS, step);
    struct expr *last =
        expr_binary(arena, OP_SUBTRACT, expr_select(arena, rises, rising, falling), expr_int64(arena, 1));
    struct expr *trips =
        expr_binary(arena, OP_ADD, expr_binary(arena, OP_FLOOR_DIVIDE, last, size), expr_int64(arena, 1));
    return expr_select(arena, expr_binary(arena, OP_EQUAL, step, zero), zero, trips);
}

static struct merge start_merge(struct converter *converter, const struct variable *model, struct expr *first)
{
    return (struct merge){new_like(converter, model), new_like(converter, model), {first, NULL}};
}

static void convert_trip(struct converter *converter, const struct stmt *loop, struct item *item)
{
    struct block body = loop->body;
    const struct stmt *last = body.last;
    bool breaks = last && last->kind == STMT_IF && last->body.first && last->body.first->kind == STMT_BREAK;
    if (breaks) {
        struct block rest = body;
        body = (struct block){0};
        for (struct stmt *stmt; (stmt = block_take(&rest)) != last;)
            block_append(&body, stmt);
    }
    convert_block(converter, &body);
    if (breaks)
        item->stops = convert(converter, last->operands[0], NULL);
}

static void convert_loop(struct converter *converter, const struct stmt *loop)
{
    struct arena *arena = converter->arena;
    bool is_range = loop->kind == STMT_RANGE;
    struct expr *bounds[3] = {0}, *limit = NULL;
    for (int i = 0; is_range && i < 3; i++)
        bounds[i] = hold(converter, expr_cast(arena, KRN_INT64, convert(converter, loop->operands[i], NULL)), NULL);
    if (is_range)
        limit = hold(converter, count_trips(arena, bounds), NULL);
    struct item *item = add_item(converter, loop->kind, is_range, &limit);
    struct assigned assigned = assigned_in(converter, loop);
    for (int i = 0; i < assigned.list.count; i++) {
        struct variable *variable = assigned.list.items[i];
        struct merge merge = start_merge(converter, variable, value_of(converter, variable));
        item->condition = !is_range && variable == loop->operands[0]->variable ? i : item->condition;
        converter->values[variable->id] = expr_variable(arena, merge.head);
        PUSH(arena, item->merges, merge);
    }
    struct nesting outer = enter(converter, &item->body);
    if (is_range) {
        bool is_plain = expr_is_value(bounds[0], 0) && expr_is_value(bounds[2], 1);
        item->stmt.variable = ir_variable(converter->deriver->kernel, is_plain ? loop->variable->name : "trip",
                                          KRN_INT64, VARIABLE_COUNTER);
        struct expr *moved = expr_binary(arena, OP_MULTIPLY, expr_variable(arena, item->stmt.variable), bounds[2]);
        converter->values[loop->variable->id] =
            hold(converter, expr_cast(arena, loop->variable->type, expr_binary(arena, OP_ADD, bounds[0], moved)),
                 &(struct variable){.name = loop->variable->name, .type = loop->variable->type});
    }
    convert_trip(converter, loop, item);
    for (int i = 0; i < assigned.list.count; i++) {
        item->merges.items[i].sides[1] = value_of(converter, assigned.list.items[i]);
        converter->values[assigned.list.items[i]->id] = expr_variable(arena, item->merges.items[i].result);
    }
    item->trips = limit;
    if (!is_range || item->stops) {
        struct merge count =
            start_merge(converter, &(struct variable){.name = "trips", .type = KRN_INT64}, expr_int64(arena, 0));
        count.sides[1] =
            hold(converter, expr_binary(arena, OP_ADD, expr_variable(arena, count.head), expr_int64(arena, 1)), NULL);
        PUSH(arena, item->merges, count);
        item->trips = expr_variable(arena, count.result);
    }
    leave(converter, outer, item);
}

static void convert_effect(struct converter *converter, const struct stmt *stmt)
{
    struct expr **operands = NEW_ARRAY(converter->arena, struct expr *, stmt->count);
    for (int i = 0; i < stmt->count; i++)
        operands[i] = convert(converter, stmt->operands[i], NULL);
    struct item *item = add_item(converter, stmt->kind, 0, NULL);
    item->stmt = *stmt;
    item->stmt.operands = operands;
    item->stmt.variable = NULL;
    item->accumulates = stmt->kind == STMT_STORE && expr_find(stmt->operands[1], test_is_kept, NULL);
    if (!stmt->variable || !stmt->variable->reads)
        return;
    item->is_opaque = true;
    item->stmt.variable = new_like(converter, stmt->variable);
    converter->values[stmt->variable->id] = expr_variable(converter->arena, item->stmt.variable);
}

static void convert_block(struct converter *converter, const struct block *block)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        converter->position = stmt->position;
        if (stmt->kind == STMT_ASSIGN)
            converter->values[stmt->variable->id] = convert_to_leaf(converter, stmt->operands[0], stmt->variable);
        else if (stmt->kind == STMT_IF)
            convert_branch(converter, stmt);
        else if (stmt_is_loop(stmt))
            convert_loop(converter, stmt);
        else if (stmt->kind == STMT_SCOPE)
            convert_block(converter, &stmt->body);
        else
            convert_effect(converter, stmt);
    }
}

struct single single_from_kernel(struct deriver *deriver)
{
    struct kernel *kernel = deriver->kernel;
    struct single single = {.deriver = deriver};
    struct converter converter = {.deriver = deriver,
                                  .arena = deriver->arena,
                                  .values = NEW_ARRAY(deriver->arena, struct expr *, kernel->variables.count),
                                  .variable_count = kernel->variables.count,
                                  .items = &single.items};
    convert_block(&converter, &kernel->entry->body);
    single.variable_count = kernel->variables.count;
    kernel->entry->body = (struct block){0};
    return single;
}
