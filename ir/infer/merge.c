/* Variables and meeting points. Each leaf of a Python variable has one IR variable, its home, for each type that it
 * takes. Where paths meet, each converts its leaves into the homes of the type that they share. */
#include "ir/infer/inference.h"

static bool is_fixed(const struct expr *expr)
{
    return expr->kind == EXPR_CONSTANT || (expr->kind == EXPR_VARIABLE && expr->variable->role == VARIABLE_PARAMETER);
}

static const char *part_name(struct inference *inference, const struct value *value, int index, const char *name)
{
    struct arena *arena = inference->arena;
    if (value->kind == VALUE_COMPLEX)
        return arena_format(arena, "%s.%s", name, index ? "imag" : "real");
    if (value->kind == VALUE_OPTIONAL)
        return index ? name : arena_format(arena, "%s.is_set", name);
    if (value->kind == VALUE_VECTOR && value->count <= 4)
        return arena_format(arena, "%s.%c", name, "xyzw"[index]);
    if (value->kind == VALUE_TUPLE && value->class)
        return arena_format(arena, "%s.%s", name, value->class->fields.items[index]);
    if (value->kind != VALUE_ARRAY)
        return arena_format(arena, "%s.%d", name, index);
    int axis = index - VIEW_SHAPE, rank = value->view.type.rank;
    if (axis < 0)
        return arena_format(arena, "%s.%s", name, index == VIEW_WHICH ? "which" : "offset");
    return arena_format(arena, "%s.%s%d", name, axis < rank ? "shape" : "stride", axis % rank);
}

/* A slot of -1 asks for a new temporary. */
static struct variable *find_home(struct inference *inference, int slot, const char *name, krn_type type)
{
    struct activation *activation = inference->activation;
    if (slot < 0)
        return ir_variable(inference->kernel, name, type, VARIABLE_TEMPORARY);
    struct variable **by_type = map_get(&activation->homes, name);
    if (!by_type) {
        by_type = NEW_ARRAY(inference->arena, struct variable *, TYPE_COUNT);
        map_put(inference->arena, &activation->homes, name, by_type);
    }
    if (!by_type[type]) {
        by_type[type] =
            ir_variable(inference->kernel, name, type, activation->is_prelude ? VARIABLE_TEMPORARY : VARIABLE_NAMED);
        by_type[type]->owner = &activation->names[slot];
    }
    return by_type[type];
}

static void assign_home(struct inference *inference, struct block *block, struct position position,
                        struct variable *home, struct expr *value)
{
    block_assign(inference->arena, block, position, home, value);
    /* Size rules look through variables that only ever take one expression. */
    bool only = !home->assignments++ || (home->definition && expr_equal(home->definition, value));
    home->definition = only ? value : NULL;
}

static struct value *move_home(struct inference *inference, struct value *value, int slot, const char *name,
                               bool nested)
{
    if (value->kind != VALUE_SCALAR) {
        struct value *copy = value->count ? value_with_items(inference, value) : value;
        for (int i = 0; i < value->count; i++)
            if (value->items[i]->kind != VALUE_SCALAR || !is_fixed(value->items[i]->expr))
                copy->items[i] =
                    move_home(inference, value->items[i], slot, part_name(inference, value, i, name), true);
        return copy;
    }
    struct variable *home = find_home(inference, slot, name, value->type);
    if (value->expr->kind != EXPR_VARIABLE || value->expr->variable != home)
        assign_home(inference, inference->block, inference->position, home, value->expr);
    bool known = value->expr->kind == EXPR_CONSTANT && !nested;
    struct value *leaf =
        value_scalar(inference, known ? value->expr : expr_variable(inference->arena, home), value->weak);
    leaf->home = home;
    return leaf;
}

void infer_bind(struct inference *inference, const char *name, struct value *value)
{
    int slot = activation_slot(inference->activation, name);
    infer_set(inference, slot, move_home(inference, value, slot, name, false));
}

static struct value *open_leaves(struct inference *inference, struct value *value, bool all)
{
    if (value->kind == VALUE_CONFLICT ||
        (value->kind == VALUE_SCALAR ? !value->expr || (!all && is_fixed(value->expr)) : !value->count))
        return value;
    struct value *copy = value_with_items(inference, value);
    copy->expr = NULL;
    copy->home = NULL;
    for (int i = 0; i < value->count; i++)
        copy->items[i] = open_leaves(inference, value->items[i], all && value->kind != VALUE_ARRAY);
    return copy;
}

struct value *value_open(struct inference *inference, struct value *value)
{
    return open_leaves(inference, value, true);
}

static bool same_static(const struct object *left, const struct object *right)
{
    if (left->kind == OBJECT_FUNCTION && right->kind == OBJECT_FUNCTION)
        return left->function.syntax == right->function.syntax;
    if (left->kind == OBJECT_MODULE && right->kind == OBJECT_MODULE)
        return left->module == right->module;
    return object_equal(left, right) == 1;
}

/* Whether two values differ in their leaves at most, and for arrays in their memories. */
static bool same_form(const struct value *left, const struct value *right)
{
    if (left->kind != right->kind || left->count != right->count)
        return false;
    if (left->kind == VALUE_ARRAY) {
        const struct view *one = &left->view, *other = &right->view;
        return one->type.element == other->type.element && one->type.width == other->type.width &&
               record_equal(one->type.record, other->type.record) && one->unaligned == other->unaligned &&
               one->memories[0]->type == other->memories[0]->type;
    }
    return left->kind == VALUE_STATIC    ? same_static(left->object, right->object)
           : left->kind == VALUE_CLOSURE ? left->closure.node == right->closure.node
           : left->kind == VALUE_METHOD  ? text_equal(left->text, right->text)
                                         : left->kind != VALUE_TUPLE || left->class == right->class;
}

static void add_memories(struct inference *inference, struct view *view, const struct view *other)
{
    struct memory **all = NEW_ARRAY(inference->arena, struct memory *, view->memory_count + other->memory_count);
    memcpy(all, view->memories, sizeof(struct memory *) * (size_t)view->memory_count);
    view->memories = all;
    frontend_spend(inference->frontend, (int64_t)(view->memory_count + other->memory_count) * other->memory_count / 16);
    for (int i = 0; i < other->memory_count; i++) {
        bool known = false;
        for (int j = 0; j < view->memory_count; j++)
            known |= all[j] == other->memories[i];
        if (!known)
            all[view->memory_count++] = other->memories[i];
    }
}

static struct value *as_optional(struct inference *inference, struct value *value)
{
    bool none = value_is_static(value, OBJECT_NONE);
    struct value *is_set = value_scalar(inference, expr_boolean(inference->arena, !none), false);
    return value->kind == VALUE_OPTIONAL
               ? value
               : value_new(inference, VALUE_OPTIONAL, 2, (struct value *[]){is_set, none ? NULL : value});
}

static struct value *unify_numbers(struct inference *inference, struct value *left, struct value *right)
{
    if (left->kind == VALUE_SCALAR && right->kind == VALUE_SCALAR && left->expr && right->expr &&
        left->weak == right->weak && expr_equal(left->expr, right->expr))
        return left->home == right->home ? left : value_scalar(inference, left->expr, left->weak);
    return number_unify(inference, left, right);
}

struct value *value_unify(struct inference *inference, struct value *left, struct value *right)
{
    if (left == right)
        return left;
    /* An error may come from a first look at a loop, before the types had settled. */
    if (!left || !right || left == value_error || right == value_error) {
        struct value *known = !left || (left == value_error && right) ? right : left;
        known = open_leaves(inference, known, false);
        return known->home ? value_scalar(inference, known->expr, known->weak) : known;
    }
    if (left->kind == VALUE_CONFLICT || right->kind == VALUE_CONFLICT)
        return left->kind == VALUE_CONFLICT ? left : right;
    if (value_is_number(left) && value_is_number(right))
        return unify_numbers(inference, left, right);
    if (!same_form(left, right) && (left->kind == VALUE_OPTIONAL || right->kind == VALUE_OPTIONAL ||
                                    value_is_static(left, OBJECT_NONE) || value_is_static(right, OBJECT_NONE)))
        return value_unify(inference, as_optional(inference, left), as_optional(inference, right));
    struct value *both = same_form(left, right) ? value_with_items(inference, left) : NULL;
    for (int i = 0; both && i < both->count; i++)
        if ((both->items[i] = value_unify(inference, left->items[i], right->items[i]))->kind == VALUE_CONFLICT)
            both = NULL;
    if (both && both->kind == VALUE_ARRAY)
        add_memories(inference, &both->view, &right->view);
    if (both && both->kind == VALUE_VECTOR)
        both->type = both->items[0]->type;
    return both ? both : value_new(inference, VALUE_CONFLICT, 2, (struct value *[]){left, right});
}

struct value *value_give_homes(struct inference *inference, struct value *template, int slot, const char *name)
{
    if (template->kind == VALUE_SCALAR && !template->expr) {
        struct variable *home = find_home(inference, slot, name, template->type);
        struct value *leaf = value_scalar(inference, expr_variable(inference->arena, home), template->weak);
        leaf->home = home;
        return leaf;
    }
    if (!template->count || template->kind == VALUE_CONFLICT)
        return template;
    struct value *copy = value_with_items(inference, template);
    for (int i = 0; i < copy->count; i++)
        if (!copy->items[i]->expr)
            copy->items[i] = value_give_homes(inference, copy->items[i], slot, part_name(inference, copy, i, name));
    return copy;
}

/* Gives a value the form of a template that it went into. */
static struct value *reform(struct inference *inference, const struct value *template, struct value *from)
{
    if (value_is_number(template))
        return number_cast(inference, from, template->type, template->weak);
    return template->kind == VALUE_OPTIONAL ? as_optional(inference, from) : from;
}

void value_transfer(struct inference *inference, struct block *block, const struct value *template, struct value *from)
{
    if (!from || from == template || from == value_error || template == value_error || template->kind == VALUE_CONFLICT)
        return;
    if (template->kind == VALUE_SCALAR &&
        (template->expr->kind != EXPR_VARIABLE || from->home == template->expr->variable))
        return;
    from = reform(inference, template, from);
    if (template->kind == VALUE_SCALAR && !expr_equal(template->expr, from->expr))
        assign_home(inference, block, (struct position){0}, template->expr->variable, from->expr);
    for (int i = 0; i < template->count; i++)
        value_transfer(inference, block, template->items[i], from->items[i]);
}

bool value_same(const struct value *left, const struct value *right)
{
    if (left == right || !left || !right)
        return left == right;
    if (left->kind == VALUE_CONFLICT || !same_form(left, right))
        return left->kind == VALUE_CONFLICT && right->kind == VALUE_CONFLICT;
    bool same = left->weak == right->weak && (left->kind != VALUE_SCALAR || expr_equal(left->expr, right->expr)) &&
                (left->kind != VALUE_ARRAY || left->view.memory_count == right->view.memory_count);
    for (int i = 0; same && i < left->count; i++)
        same = value_same(left->items[i], right->items[i]);
    return same;
}

void edges_add(struct inference *inference, struct edges *edges, struct value *result)
{
    struct activation *activation = inference->activation;
    if (!activation->variables)
        return;
    struct stmt *place = block_add(inference->arena, inference->block, STMT_SCOPE, (struct position){0}, 0, NULL);
    PUSH(inference->arena, edges->list, (struct edge){activation->variables, result, &place->body});
}

static void merge_slot(struct inference *inference, const struct edges *edges, int slot, const struct variable *ended)
{
    const struct edge *all = edges->list.items;
    struct value *first = locals_get(all[0].variables, slot), *merged = first, *previous = first;
    frontend_spend(inference->frontend, edges->list.count);
    for (int i = 1; i < edges->list.count; i++) {
        struct value *value = locals_get(all[i].variables, slot);
        merged = value == previous ? merged : value_unify(inference, merged, value);
        previous = value;
    }
    if (merged && ended && merged->expr && expr_reads(merged->expr, ended))
        merged = value_open(inference, merged);
    if (merged == first)
        return;
    merged = value_give_homes(inference, merged, slot, inference->activation->names[slot]);
    for (int i = 0; i < edges->list.count; i++)
        value_transfer(inference, all[i].block, merged, locals_get(all[i].variables, slot));
    infer_set(inference, slot, merged);
}

void edges_merge_after_loop(struct inference *inference, const struct edges *edges, const struct variable *counter,
                            int target)
{
    const struct edge *all = edges->list.items;
    inference->activation->variables = edges->list.count ? all[0].variables : NULL;
    struct slots slots = {0};
    if (edges->list.count && target >= 0)
        PUSH(inference->arena, slots.list, target);
    for (int i = 1; i < edges->list.count; i++)
        slots_add_differences(inference->arena, &slots, all[i - 1].variables, all[i].variables);
    slots_sort(&slots);
    for (int i = 0; i < slots.list.count; i++)
        merge_slot(inference, edges, slots.list.items[i], counter);
}

void edges_merge(struct inference *inference, const struct edges *edges)
{
    edges_merge_after_loop(inference, edges, NULL, -1);
}

struct value *edges_merge_results(struct inference *inference, const struct edges *edges, const char *name)
{
    struct value *merged = NULL;
    for (int i = 0; i < edges->list.count; i++) {
        if (edges->list.items[i].result == value_error)
            return value_error;
        merged = value_unify(inference, merged, edges->list.items[i].result);
    }
    if (!merged)
        return value_none(inference);
    merged = value_give_homes(inference, open_leaves(inference, merged, false), -1, name);
    for (int i = 0; i < edges->list.count; i++)
        value_transfer(inference, edges->list.items[i].block, merged, edges->list.items[i].result);
    return merged;
}

static struct value *select_into(struct inference *inference, struct expr *condition, struct value *template,
                                 struct value *one, struct value *other)
{
    /* The side that is None has no value, so either will do. */
    if (!one || !other)
        return one ? reform(inference, template, one) : other ? reform(inference, template, other) : template;
    one = reform(inference, template, one);
    other = reform(inference, template, other);
    if (template->kind == VALUE_SCALAR)
        return value_scalar(inference, expr_select(inference->arena, condition, one->expr, other->expr),
                            template->weak);
    struct value *chosen = value_with_items(inference, template);
    for (int i = 0; i < chosen->count; i++)
        chosen->items[i] = select_into(inference, condition, template->items[i], one->items[i], other->items[i]);
    return chosen;
}

struct value *value_select(struct inference *inference, struct expr *condition, struct value *one, struct value *other)
{
    if (one == value_error || other == value_error)
        return value_error;
    struct value *template = value_unify(inference, one, other);
    if (template->kind == VALUE_CONFLICT)
        return template;
    return select_into(inference, template->count ? infer_hold(inference, condition, "chosen") : condition, template,
                       one, other);
}
