/* Forward mode: the kernel runs as it does, with a tangent beside each active value.
 *
 *     y[i] = sin(x[i])      =>      y[i] = sin(x[i])
 *                                   t_y[i] = t_x[i] * cos(x[i]) */
#include "ir/gradient/single.h"

struct expr *tangent_of(const struct sweep *sweep, struct expr *leaf)
{
    struct expr *tangent = leaf->kind == EXPR_VARIABLE ? sweep->tangents[leaf->variable->id] : NULL;
    return tangent ? tangent : expr_zero(sweep->single->deriver->arena, type_working(leaf->type));
}

static void set_tangent(struct sweep *sweep, struct pen pen, const struct variable *variable, struct expr *value)
{
    sweep->tangents[variable->id] = pen_name(pen, arena_format(pen.arena, "t.%s", variable->name),
                                             variable->role == VARIABLE_TEMPORARY ? VARIABLE_TEMPORARY : VARIABLE_NAMED,
                                             expr_cast(pen.arena, type_working(variable->type), value));
}

static void follow_operation(struct sweep *sweep, struct pen pen, const struct variable *variable,
                             const struct expr *value)
{
    krn_type type = type_working(variable->type);
    struct expr *node = sweep_node(sweep, value), *sum = NULL;
    for (int i = 0; i < value->count; i++) {
        if (!single_is_active(sweep->single, value->operands[i]))
            continue;
        struct expr *change = expr_cast(pen.arena, type, tangent_of(sweep, value->operands[i]));
        struct expr *term = rule_apply(pen, node, sweep->names[variable->id], i, change, false);
        sum = !term ? sum : sum ? expr_binary(pen.arena, OP_ADD, sum, term) : term;
    }
    if (sum)
        set_tangent(sweep, pen, variable, sum);
}

/* A store, an atomic or a shuffle does the same to the tangent as it has just done to the value. */
static void repeat_effect(struct sweep *sweep, struct pen pen, const struct stmt *source, struct memory *shadow)
{
    struct stmt *copy = arena_copy(pen.arena, pen.block->last, sizeof *copy);
    copy->operands = arena_copy(pen.arena, copy->operands, sizeof(struct expr *) * (size_t)copy->count);
    copy->operands[1] = expr_cast(pen.arena, source->operands[1]->type, tangent_of(sweep, source->operands[1]));
    copy->memory = shadow;
    if (shadow)
        copy->operands[0] = sweep_shadow_offset(sweep, source->memory, source->operands[0]);
    if (copy->variable)
        copy->variable = ir_variable(pen.kernel, "t.old", copy->variable->type, VARIABLE_TEMPORARY);
    block_append(pen.block, copy);
    if (copy->variable)
        set_tangent(sweep, pen, source->variable, expr_variable(pen.arena, copy->variable));
}

void tangent_follow(struct sweep *sweep, struct pen pen, const struct item *item)
{
    const struct deriver *deriver = sweep->single->deriver;
    const struct stmt *stmt = &item->stmt;
    if (stmt->memory && derived(deriver, stmt->memory)->shadow && type_is_float(stmt->operands[1]->type)) {
        if (stmt->kind == STMT_STORE || stmt->effect != EFFECT_ATOMIC_ADD ||
            single_is_active(sweep->single, stmt->operands[1]))
            repeat_effect(sweep, pen, stmt, derived(deriver, stmt->memory)->shadow);
        return;
    }
    if (!stmt->variable || !sweep->single->is_active[stmt->variable->id])
        return;
    const struct expr *value = stmt->operands[0];
    if (item_is_shuffle(item))
        repeat_effect(sweep, pen, stmt, NULL);
    else if (value->kind == EXPR_LOAD)
        set_tangent(sweep, pen, stmt->variable,
                    expr_load(pen.arena, derived(deriver, value->memory)->shadow, value->type, 0,
                              sweep_shadow_offset(sweep, value->memory, value->operands[0])));
    else
        follow_operation(sweep, pen, stmt->variable, value);
}

void derive_forward(struct deriver *deriver)
{
    struct kernel *kernel = deriver->kernel;
    struct single single = single_from_kernel(deriver);
    if (!activity_find(&single))
        return;
    struct sweep sweep = sweep_start(&single);
    struct pen pen = pen_at(deriver, &kernel->entry->body, kernel->entry->position);
    sweep.kind = SWEEP_TANGENTS;
    for (int i = 0; i < kernel->entry->parameters.count; i++) {
        const struct variable *parameter = kernel->entry->parameters.items[i];
        struct memory *shadow;
        struct expr *place = arguments_place_of_number(deriver, parameter, &shadow);
        if (place)
            set_tangent(&sweep, pen, parameter, expr_load(pen.arena, shadow, shadow->type, 0, place));
    }
    sweep_items(&sweep, pen, &single.items);
    kernel->entry->name = arena_format(deriver->arena, "%s_tangent", kernel->entry->name);
}
