/* How many threads run where the caller does not say: by the kernel's own rule, or by what it stores to. */
#include "ir/infer/arrays/arrays.h"

struct formula_builder {
    struct inference *inference;
    struct arena *arena;
    LIST(struct formula_step) steps;
};

static void add_step(struct formula_builder *builder, int kind, int64_t operand)
{
    PUSH(builder->arena, builder->steps, (struct formula_step){kind, operand});
}

static const struct expr *look_through(const struct expr *expr)
{
    for (int depth = 0; depth < FORMULA_LONGEST; depth++) {
        if (expr->kind == EXPR_VARIABLE && expr->variable->definition)
            expr = expr->variable->definition;
        else if (expr_is_op(expr, OP_CAST) && expr->type == KRN_INT64 && type_is_whole(expr->operands[0]->type))
            expr = expr->operands[0];
    }
    return expr;
}

static bool add_formula(struct formula_builder *builder, const struct expr *expr)
{
    expr = look_through(expr);
    /* A rule serves all the kernel's variants, so it reads an extent that this one has compiled in. */
    expr = extent_as_given(builder->inference, expr) ? extent_as_given(builder->inference, expr) : expr;
    /* Clyther's / is guarded against a divisor that no size has. */
    if (expr_is_op(expr, OP_SELECT) && expr_is_op(expr->operands[1], OP_DIVIDE) &&
        expr_is_op(expr->operands[2], OP_MULTIPLY) && expr->operands[1]->operands[1] == expr->operands[2]->operands[1])
        expr = expr->operands[1];
    if (!type_is_whole(expr->type) || builder->steps.count >= FORMULA_LONGEST / 2)
        return false;
    if (expr->kind == EXPR_CONSTANT)
        add_step(builder, FORMULA_NUMBER, (int64_t)expr->range.low);
    else if (expr->kind == EXPR_VARIABLE && expr->variable->role == VARIABLE_PARAMETER)
        add_step(builder, FORMULA_FACT, expr->variable->fact);
    else if (expr_is_op(expr, OP_NEGATE))
        return add_formula(builder, expr_binary(builder->arena, OP_SUBTRACT, expr_zero(builder->arena, expr->type),
                                                expr->operands[0]));
    else if (formula_kind_of(expr) && add_formula(builder, expr->operands[0]) &&
             add_formula(builder, expr->operands[1]))
        add_step(builder, formula_kind_of(expr), 0);
    else
        return false;
    return builder->steps.count <= FORMULA_LONGEST;
}

static struct formula finish(struct formula_builder *builder)
{
    if (!builder->steps.count)
        add_step(builder, FORMULA_NUMBER, 1);
    return (struct formula){builder->steps.count, builder->steps.items};
}

/* A rule's parameters take the kernel's arguments of the same name, else of the same position. */
static struct value *call_rule(struct inference *inference, const struct object *rule, struct value **parameters)
{
    const struct node *header = function_header(inference->frontend, &rule->function),
                      *own = node_child(inference->activation->node, 0);
    struct call call = {.position = rule->function.position, .name = rule->function.name};
    call.values = NEW_ARRAY(inference->arena, struct value *, header ? node_child(header, 0)->children.count : 0);
    for (; header && call.count < node_child(header, 0)->children.count; call.count++) {
        const struct node *parameter = node_child(node_child(header, 0), call.count);
        int index = call.count;
        for (int i = 0; i < own->children.count; i++)
            index = text_equal(node_child(own, i)->text, parameter->text) ? i : index;
        if (parameter->op || index >= own->children.count)
            break;
        call.values[call.count] = parameters[index];
    }
    return call_value(inference, value_static(inference, rule), &call);
}

static bool read_rule(struct inference *inference, const struct object *rule, struct value **parameters,
                      struct formula formulas[3], const char *what)
{
    struct block scratch = {0}, *outer = inference->block;
    bool inlines_all = inference->inlines_all;
    inference->block = &scratch;
    inference->inlines_all = true;
    struct value *value = rule->kind == OBJECT_FUNCTION
                              ? call_rule(inference, rule, parameters)
                              : value_from_object(inference, rule, inference->activation->node);
    inference->block = outer;
    inference->inlines_all = inlines_all;
    int count = value->kind == VALUE_TUPLE ? value->count : 1;
    bool valid = count >= 1 && count <= 3;
    for (int axis = 0; valid && axis < 3; axis++) {
        struct formula_builder builder = {.inference = inference, .arena = inference->arena};
        const struct value *item = axis >= count ? NULL : value->kind == VALUE_TUPLE ? value->items[axis] : value;
        valid = !item || (value_is_whole(item) && add_formula(&builder, item->expr));
        formulas[axis] = finish(&builder);
    }
    if (!valid && value != value_error)
        infer_fail(inference,
                   rule->kind == OBJECT_FUNCTION ? rule->function.position : inference->activation->node->position,
                   "use shapes, sizes and integer arguments, with + - * // % min and max",
                   "a %s rule must give one to three integers", what);
    return valid;
}

static bool uses_axis(const struct expr *expr, void *axis)
{
    return expr->kind == EXPR_THREAD && expr->thread.axis == *(int *)axis &&
           query_tells_threads_apart(expr->thread.query);
}

static bool is_users_index(const struct stmt *stmt, void *axis)
{
    for (int i = stmt->kind == STMT_EFFECT && stmt->effect == EFFECT_FAULT ? 3 : 0; i < stmt->count; i++)
        if (expr_find(stmt->operands[i], uses_axis, axis))
            return true;
    return false;
}

/* Every extent that the axis's bare index subscripts in a store. A launch checks that they agree. */
static bool add_stored_extents(struct inference *inference, struct formula_builder *builder, int axis)
{
    LIST(const struct expr *) extents = {0};
    for (int i = 0; i < inference->stores.count; i++)
        for (const struct subscript *at = inference->stores.items[i]; at; at = at->earlier) {
            const struct expr *index = look_through(at->index);
            bool is_new =
                index->kind == EXPR_THREAD && index->thread.query == THREAD_GLOBAL && index->thread.axis == axis;
            for (int known = 0; is_new && known < extents.count; known++)
                is_new = !expr_equal(extents.items[known], at->extent);
            if (!is_new)
                continue;
            if (!add_formula(builder, at->extent))
                return false;
            if (extents.count)
                add_step(builder, FORMULA_AGREE, 0);
            PUSH(inference->arena, extents, at->extent);
        }
    return extents.count;
}

void infer_size_rules(struct inference *inference, const struct marks *marks, struct value **parameters)
{
    struct size_rules *rules = &inference->kernel->plan.rules;
    rules->has_block = marks->block && marks->block->kind != OBJECT_NONE &&
                       read_rule(inference, marks->block, parameters, rules->block, "block");
    if (marks->size && marks->size->kind != OBJECT_NONE) {
        rules->has_size = read_rule(inference, marks->size, parameters, rules->size, "size");
        rules->no_size_reason = "its size rule gives a negative number";
        return;
    }
    bool any = marks->is_task, missing = false;
    for (int axis = 0; axis < 3; axis++) {
        struct formula_builder builder = {.inference = inference, .arena = inference->arena};
        bool used = !marks->is_task && block_find(&inference->kernel->entry->body, is_users_index, &axis);
        missing |= used && !add_stored_extents(inference, &builder, axis);
        any |= used;
        rules->size[axis] = finish(&builder);
    }
    rules->has_size = any && !missing;
    rules->no_size_reason = rules->has_size ? "it stores to arrays of different extents, so it needs a size"
                                            : "no store shows how many threads it needs, so it needs a size";
}
