/* Variables and meeting points. Each leaf of a Python variable has one IR variable, its home, for each type that it
 * takes. Where paths meet, each converts its leaves into the homes of the type that they share. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/compounds.h"
#include "ir/infer/objects/objects.h"

static bool is_fixed(const struct expr *expr)
{
    return expr->kind == EXPR_CONSTANT || (expr->kind == EXPR_VARIABLE && expr->variable->role == VARIABLE_PARAMETER);
}

static const char *part_name(struct inference *inference, const struct value *value, int index, const char *name)
{
    struct arena *arena = inference->arena;
    if (index == value->count)
        return arena_format(arena, "%s.identity", name);
    if (value->kind == VALUE_TIME)
        return name;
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

static bool is_helpers_parameter(const struct activation *activation, int slot)
{
    return activation->caller && activation->node && slot < node_child(activation->node, 0)->children.count;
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
        by_type[type] = ir_variable(inference->kernel, name, type,
                                    activation->is_prelude || slot == activation->passed_slot ? VARIABLE_TEMPORARY
                                                                                              : VARIABLE_NAMED);
        by_type[type]->owner = &activation->names[slot];
        by_type[type]->is_argument = slot == activation->passed_slot || is_helpers_parameter(activation, slot);
    }
    return by_type[type];
}

enum { MOST_TRACED = 256 /* nodes, since definitions may share their parts */ };

struct trace {
    struct arena *arena;
    struct variable *home;
    int visited;
};

static bool trace_extents(const struct expr *expr, void *state)
{
    struct trace *trace = state;
    struct variable *variable = expr->kind == EXPR_VARIABLE ? expr->variable : NULL;
    const struct expr *known = trace->home->latest, *value = !variable          ? NULL
                                                             : variable->latest ? variable->latest
                                                                                : variable->definition;
    if (++trace->visited > MOST_TRACED)
        return true;
    if (value && variable != trace->home)
        return expr_find(value, trace_extents, trace);
    if (variable && variable->source == SOURCE_EXTENT && !expr_reads(known, variable))
        trace->home->latest = expr_binary(trace->arena, OP_ADD, expr_copy(trace->arena, known),
                                          expr_cast(trace->arena, KRN_INT64, expr_variable(trace->arena, variable)));
    return false;
}

/* A home's `latest` is a sum of the arguments' extents that any of its values has depended on. The values themselves
 * would not do, since a loop's variables depend on each other. */
static void trace_home(struct inference *inference, struct variable *home, const struct expr *value)
{
    if (!home->latest)
        home->latest = expr_int64(inference->arena, 0);
    if (type_is_integer(home->type))
        expr_find(value, trace_extents, &(struct trace){inference->arena, home, 0});
}

void value_trace(struct inference *inference, const struct value *template, const struct value *from)
{
    if (!template || !from || template == from || template->kind == VALUE_CONFLICT)
        return;
    if (template->kind == VALUE_OPTIONAL && from->kind != VALUE_OPTIONAL)
        value_trace(inference, template->items[1], from);
    else if (template->kind == VALUE_SCALAR && template->home && from->kind == VALUE_SCALAR)
        trace_home(inference, template->home, from->expr);
    for (int i = 0; template->kind == from->kind && template->count == from->count && i < from->count; i++)
        value_trace(inference, template->items[i], from->items[i]);
}

static void assign_home(struct inference *inference, struct block *block, struct position position,
                        struct variable *home, struct expr *value)
{
    block_assign(inference->arena, block, position, home, value);
    /* Size rules look through variables that only ever take one expression. */
    bool only = !home->assignments++ || (home->definition && expr_equal(home->definition, value));
    home->definition = only ? value : NULL;
    trace_home(inference, home, value);
}

static void name_new_array(const struct inference *inference, const struct value *array, const char *name)
{
    struct memory *memory = array->view.memories[0];
    /* An array that is declared in a tuple or an argument is not given its variable's name at first. */
    bool is_unnamed = memory->is_unnamed || (memory->starts_unset && text_equal(memory->name, "buffer"));
    if (is_unnamed && !inference->activation->is_prelude && !inference->activation->is_comprehension) {
        memory->name = name;
        memory->is_unnamed = false;
    }
}

static struct value *move_home(struct inference *inference, struct value *value, int slot, const char *name,
                               bool nested)
{
    if (value->kind == VALUE_LAZY)
        return value_snapshot(inference, value, "operand");
    if (value->kind == VALUE_ARRAY)
        name_new_array(inference, value, name);
    if (value->kind != VALUE_SCALAR) {
        struct value *copy = value_part_count(value) ? value_with_items(inference, value) : value;
        for (int i = 0; i < value_part_count(value); i++)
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
    leaf->bound = value->bound;
    return leaf;
}

void infer_bind(struct inference *inference, const char *name, struct value *value)
{
    int slot = activation_slot(inference->activation, name);
    value = move_home(inference, value, slot, name, false);
    compound_note_homes(inference, value, slot, name);
    infer_set(inference, slot, value);
}

/* A lazy array has no template: it either is the same on all paths, or must be computed. */
static bool has_leaves(const struct value *value)
{
    return value_part_count(value) && value->kind != VALUE_CONFLICT && value->kind != VALUE_LAZY;
}

static struct value *open_leaves(struct inference *inference, struct value *value, bool all)
{
    if (value->kind == VALUE_SCALAR ? !value->expr || (!all && is_fixed(value->expr)) : !has_leaves(value))
        return value;
    struct value *copy = value_with_items(inference, value);
    copy->expr = NULL;
    copy->home = NULL;
    if (value->kind == VALUE_ARRAY)
        copy->view.home = NULL;
    for (int i = 0; i < value_part_count(value); i++)
        copy->items[i] = open_leaves(inference, value->items[i], all && value->kind != VALUE_ARRAY && i < value->count);
    return copy;
}

struct value *value_open(struct inference *inference, struct value *value)
{
    return open_leaves(inference, value, true);
}

struct value *value_loosen(struct inference *inference, struct value *value)
{
    return open_leaves(inference, value, false);
}

const struct value *value_find(const struct value *value, bool (*test)(const struct value *))
{
    const struct value *found = value && test(value) ? value : NULL;
    for (int i = 0; value && !found && value->kind != VALUE_ARRAY && i < value->count; i++)
        found = value_find(value->items[i], test);
    return found;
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
    for (int i = 0; left->kind == VALUE_PARTIAL && i < left->count; i++)
        if (!text_equal(left->names[i], right->names[i]))
            return false;
    return left->kind == VALUE_ARRAY                                ? views_are_alike(&left->view, &right->view)
           : left->kind == VALUE_STATIC                             ? same_static(left->object, right->object)
           : left->kind == VALUE_CLOSURE                            ? left->closure.node == right->closure.node
           : left->kind == VALUE_METHOD || left->kind == VALUE_TIME ? text_equal(left->text, right->text)
           : left->kind == VALUE_TUPLE                              ? left->class == right->class
                                                                    : left->kind != VALUE_LAZY;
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
    int64_t one = value_bound(left), other = value_bound(right),
            bound = one < 0 || other < 0 ? 0
                    : one > other        ? one
                                         : other;
    if (left->kind != VALUE_SCALAR || right->kind != VALUE_SCALAR || !left->expr || !right->expr ||
        left->weak != right->weak || !expr_equal(left->expr, right->expr))
        return value_with_bound(inference, number_unify(inference, left, right), bound);
    if (left->home == right->home && left->bound == right->bound)
        return left;
    return value_with_bound(inference, value_scalar(inference, left->expr, left->weak), bound);
}

static struct value *conflict_between(struct inference *inference, struct value *left, struct value *right)
{
    return value_new(inference, VALUE_CONFLICT, 2, (struct value *[]){left, right});
}

static struct value *unify_parts(struct inference *inference, struct value *left, struct value *right)
{
    struct value *both = left->kind == VALUE_ARRAY && right->kind == VALUE_ARRAY ? array_unify(inference, left, right)
                         : same_form(left, right)
                             ? value_with_items(inference, right->origins ? object_stand_in(inference, left) : left)
                             : NULL;
    if (!both)
        return conflict_between(inference, left, right);
    const struct value *other = both->origins ? object_stand_in(inference, right) : right;
    for (int i = 0; i < value_part_count(both); i++) {
        both->items[i] = value_unify(inference, both->items[i], other->items[i]);
        if (both->items[i]->kind == VALUE_CONFLICT)
            return both->kind == VALUE_TUPLE && (both->class || both->is_list)
                       ? both->items[i]
                       : conflict_between(inference, left, right);
    }
    /* Each round of a loop makes new memories, so a bound on their ids would never settle. */
    if (both->kind == VALUE_ARRAY && both->items[VIEW_WHICH]->bound)
        both->items[VIEW_WHICH] = value_open(inference, value_integer(inference, 0));
    if (both->origins)
        both->origins = origins_join(inference, both->origins, other->origins);
    if (both->kind == VALUE_VECTOR)
        both->type = both->items[0]->type;
    both->is_list |= right->is_list;
    both->is_from_record |= right->is_from_record;
    both->is_unnamed &= right->is_unnamed;
    return both;
}

static bool is_missing(const struct value *value)
{
    return !value || value == value_error || value_is_unset(value);
}

struct value *value_unify(struct inference *inference, struct value *left, struct value *right)
{
    if (left == right)
        return left;
    /* An error may come from a first look at a loop, before the types had settled. */
    if (is_missing(left) || is_missing(right)) {
        struct value *known = value_loosen(inference, !left || (is_missing(left) && right) ? right : left);
        if (known->kind != VALUE_CONFLICT && value_find(known, value_is_lazy))
            return conflict_between(inference, known, known);
        return known->home ? value_scalar(inference, known->expr, known->weak)
                           : value_unify(inference, known, value_absent(inference, known));
    }
    if (left->kind == VALUE_CONFLICT || right->kind == VALUE_CONFLICT)
        return left->kind == VALUE_CONFLICT ? left : right;
    if (value_is_number(left) && value_is_number(right))
        return unify_numbers(inference, left, right);
    if (same_form(left, right))
        return unify_parts(inference, left, right);
    if (left->kind == VALUE_OPTIONAL || right->kind == VALUE_OPTIONAL || value_is_static(left, OBJECT_NONE) ||
        value_is_static(right, OBJECT_NONE))
        return value_unify(inference, as_optional(inference, left), as_optional(inference, right));
    struct value *joined =
        left->kind == VALUE_TUPLE && right->kind == VALUE_TUPLE ? structs_join(inference, left, right) : NULL;
    if (joined) {
        right = value_with_items(inference, right);
        right->class = joined->class;
        return unify_parts(inference, joined, right);
    }
    struct value *time =
        left->kind == VALUE_TIME && right->kind == VALUE_TIME ? time_unify(inference, left, right) : NULL;
    return time ? time : unify_parts(inference, left, right);
}

struct value *value_meet(struct inference *inference, struct value *template, struct meeting *meeting, const char *name)
{
    if (template->kind == VALUE_ARRAY)
        return array_find_home(inference, template, meeting, name);
    if (!has_leaves(template) || value_is_number(template) || template->kind == VALUE_VECTOR)
        return template;
    struct value *copy = value_with_items(inference, template);
    for (int i = 0; i < copy->count; i++) {
        if (copy->items[i]->kind != VALUE_SCALAR)
            copy->items[i] = value_meet(inference, copy->items[i], meeting, part_name(inference, copy, i, name));
        if (copy->items[i]->kind == VALUE_CONFLICT)
            return copy->items[i];
    }
    if (copy->origins && meeting->is_loop)
        copy->origins = origins_at_head(inference, copy->origins, meeting->since);
    return copy;
}

static struct value *give_homes(struct inference *inference, struct value *template, int slot, const char *name)
{
    if (template->kind == VALUE_SCALAR && !template->expr) {
        struct variable *home = find_home(inference, slot, name, template->type);
        struct value *leaf = value_scalar(inference, expr_variable(inference->arena, home), template->weak);
        leaf->home = home;
        leaf->bound = template->bound;
        return leaf;
    }
    if (!has_leaves(template))
        return template;
    struct value *copy = value_with_items(inference, template);
    for (int i = 0; i < value_part_count(copy); i++)
        if (!copy->items[i]->expr)
            copy->items[i] = give_homes(inference, copy->items[i], slot, part_name(inference, copy, i, name));
    return copy;
}

struct value *value_give_homes(struct inference *inference, struct value *template, int slot, const char *name)
{
    struct value *value = give_homes(inference, template, slot, name);
    compound_note_homes(inference, value, slot, name);
    return value;
}

/* Gives a value the form of a template that it went into. */
static struct value *reform(struct inference *inference, const struct value *template, struct value *from)
{
    if (value_is_number(template))
        return number_cast(inference, from, template->type, template->weak);
    if (template->kind == VALUE_TIME)
        return time_convert(inference, from, template->text);
    return template->kind == VALUE_OPTIONAL ? as_optional(inference, from)
           : template->origins              ? object_stand_in(inference, from)
                                            : from;
}

static void transfer(struct inference *inference, const struct value *template, struct value *from)
{
    if (is_missing(from) && (template->kind == VALUE_TUPLE || template->kind == VALUE_OPTIONAL))
        from = value_absent(inference, value_with_items(inference, template));
    if (is_missing(from) || from == template || (template->kind != VALUE_SCALAR && !has_leaves(template)))
        return;
    if (template->kind == VALUE_SCALAR &&
        (template->expr->kind != EXPR_VARIABLE || from->home == template->expr->variable))
        return;
    from = template->kind == VALUE_ARRAY && template->view.home ? array_go_home(inference, template, from)
                                                                : reform(inference, template, from);
    if (template->kind == VALUE_SCALAR && !expr_equal(template->expr, from->expr))
        assign_home(inference, inference->block, (struct position){0}, template->expr->variable, from->expr);
    for (int i = 0; i < value_part_count(template); i++)
        transfer(inference, template->items[i], from->items[i]);
}

void value_transfer(struct inference *inference, struct block *block, const struct value *template, struct value *from)
{
    struct block *outer = inference->block;
    inference->block = block;
    transfer(inference, template, from);
    inference->block = outer;
}

static bool same_memories(const struct view *one, const struct view *other)
{
    int shared = 0;
    for (int i = 0; i < one->memory_count; i++)
        for (int j = 0; j < other->memory_count; j++)
            shared += one->memories[i] == other->memories[j];
    return shared == one->memory_count && shared == other->memory_count;
}

bool value_same(const struct value *left, const struct value *right)
{
    if (left == right || !left || !right)
        return left == right;
    if (left->kind == VALUE_CONFLICT || !same_form(left, right))
        return left->kind == VALUE_CONFLICT && right->kind == VALUE_CONFLICT;
    bool same =
        left->weak == right->weak && left->bound == right->bound && origins_equal(left->origins, right->origins) &&
        (left->kind != VALUE_SCALAR || expr_equal(left->expr, right->expr)) &&
        (left->kind != VALUE_ARRAY ||
         (same_memories(&left->view, &right->view) && type_class(left->view.type) == type_class(right->view.type)));
    for (int i = 0; same && i < value_part_count(left); i++)
        same = value_same(left->items[i], right->items[i]);
    return same;
}

void edges_add(struct inference *inference, struct edges *edges, struct value *result)
{
    struct activation *activation = inference->activation;
    if (!activation->variables)
        return;
    struct stmt *place = block_add(inference->arena, inference->block, STMT_SCOPE, (struct position){0}, 0, NULL);
    PUSH(inference->arena, edges->list,
         (struct edge){activation->variables, result, &place->body, inference->position});
}

static struct meeting *meeting_here(struct inference *inference)
{
    struct meeting *meeting = NEW(inference->arena, struct meeting);
    meeting->position = inference->position;
    return meeting;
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
    if (!merged || merged == first)
        return;
    const char *name = inference->activation->names[slot];
    merged = value_give_homes(inference, value_meet(inference, merged, meeting_here(inference), name), slot, name);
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

/* A check blames the statement that reads an element, so one that reads a result stays at its `return`. */
static void keep_read_in_place(struct stmt *stmt, void *position)
{
    if (stmt->kind != STMT_ASSIGN || stmt->position.source || !stmt->operands[0]->loads)
        return;
    stmt->position = *(const struct position *)position;
    stmt->variable->role = VARIABLE_NAMED;
}

struct value *edges_merge_results(struct inference *inference, const struct edges *edges, const char *name)
{
    struct value *merged = NULL;
    for (int i = 0; i < edges->list.count; i++) {
        struct value *result = edges->list.items[i].result;
        if (result == value_error)
            return value_error;
        merged = merged ? value_unify(inference, merged, result) : value_loosen(inference, result);
    }
    if (!merged)
        return value_none(inference);
    merged = value_give_homes(
        inference, value_meet(inference, value_loosen(inference, merged), meeting_here(inference), name), -1, name);
    for (int i = 0; i < edges->list.count; i++) {
        struct edge *edge = &edges->list.items[i];
        value_transfer(inference, edge->block, merged, edge->result);
        if (inference->kernel->settings->checked)
            block_change(edge->block, keep_read_in_place, &edge->position);
    }
    return merged;
}

static struct value *select_into(struct inference *inference, struct expr *condition, struct value *template,
                                 struct value *one, struct value *other)
{
    if (!value_part_count(template) && template->kind != VALUE_SCALAR)
        return template;
    if (is_missing(one) && is_missing(other))
        return template;
    /* The side that is None has no value, so the other's will do. */
    one = is_missing(one) ? value_absent(inference, other) : one;
    other = is_missing(other) ? value_absent(inference, one) : other;
    if (one == other)
        return reform(inference, template, one);
    one = reform(inference, template, one);
    other = reform(inference, template, other);
    if (template->kind == VALUE_SCALAR)
        return value_with_bound(
            inference,
            value_scalar(inference, expr_select(inference->arena, condition, one->expr, other->expr), template->weak),
            template->bound);
    struct value *chosen = value_with_items(inference, template);
    for (int i = 0; has_leaves(chosen) && i < value_part_count(chosen); i++)
        chosen->items[i] = select_into(inference, condition, template->items[i], one->items[i], other->items[i]);
    return chosen;
}

struct value *value_select(struct inference *inference, struct expr *condition, struct value *one, struct value *other)
{
    if (one == value_error || other == value_error)
        return value_error;
    struct value *template = value_unify(inference, one, other);
    if (template->kind == VALUE_CONFLICT)
        conflict_learn(inference, template);
    if (template->kind == VALUE_CONFLICT || value_find(template, view_is_mixed_complex))
        return template->kind == VALUE_CONFLICT ? template : conflict_between(inference, one, other);
    return select_into(inference, template->count ? infer_hold(inference, condition, "chosen") : condition, template,
                       one, other);
}
