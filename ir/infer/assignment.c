/* Assignment: to names, to elements and fields in memory, and to the parts of lists, structs and vectors. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

/* A target, with all that it needs evaluated. */
struct destination {
    const struct node *node;
    struct destination *owner; /* of a subscript or an attribute */
    struct value *key;         /* of a subscript */
    struct value *value;       /* what it holds now, once that has been asked for. An element in memory is its view */
};

static struct value *current_value(struct inference *inference, struct destination *destination)
{
    const struct node *node = destination->node;
    if (!destination->value)
        destination->value = !destination->owner ? infer_place(inference, node)
                             : destination->key
                                 ? subscript_value(inference, destination->owner->value, destination->key, node)
                                 : infer_attribute(inference, destination->owner->value, node);
    if (destination->value->kind == VALUE_OPTIONAL)
        destination->value = destination->value->items[1];
    infer_show(inference, node, destination->value);
    return destination->value;
}

static struct destination *find_destination(struct inference *inference, const struct node *node)
{
    struct destination *destination = NEW(inference->arena, struct destination);
    destination->node = node;
    if (node->kind != NODE_SUBSCRIPT &&
        (node->kind != NODE_ATTRIBUTE || activation_is_outside(inference->activation, node)))
        return destination;
    infer_descend(inference);
    struct destination *owner = destination->owner = find_destination(inference, node_child(node, 0));
    inference->depth--;
    owner->value = value_shorten(inference, lazy_force(inference, current_value(inference, owner)));
    if (node->kind == NODE_SUBSCRIPT)
        destination->key =
            value_present(inference, infer_after(inference, infer_expression, node_child(node, 1), &owner->value, 1));
    if (destination->key && value_is_static(destination->key, OBJECT_STRING) && owner->value->kind == VALUE_TUPLE &&
        owner->value->class && !find_special(inference, owner->value, "__getitem__")) {
        destination->node = field_by_name(inference, node, destination->key);
        destination->key = NULL;
    }
    return destination;
}

static void store(struct inference *inference, struct destination *destination, struct value *value);

static const struct node *root_of(const struct node *target)
{
    while (target->kind == NODE_SUBSCRIPT || target->kind == NODE_ATTRIBUTE)
        target = node_child(target, 0);
    return target;
}

static void bind_name(struct inference *inference, const struct node *name, struct value *value)
{
    infer_show(inference, name, value);
    if (activation_slot(inference->activation, name->text) >= 0)
        infer_bind(inference, name->text, value);
    else
        infer_fail(inference, name->position, "store it in an array that is passed in",
                   "'%s' is outside the function, so it cannot be assigned here", name->text);
}

/* ---- Parts of a value in registers ---- */

/* The tuple or the vector with one item replaced. An index that is known only when the kernel runs chooses for each. */
static struct value *with_item(struct inference *inference, struct value *owner, const struct destination *destination,
                               struct value *value)
{
    struct arena *arena = inference->arena;
    struct expr *index = tuple_position(inference, owner, destination->key, destination->node);
    if (!index)
        return value_error;
    struct value *changed = value_with_items(inference, owner);
    if (expr_is_integer(index)) {
        changed->items[index->range.low] = value;
        return changed;
    }
    index = infer_hold(inference, index, "index");
    value = value_hold(inference, value, "item");
    for (int i = 0; i < owner->count; i++) {
        changed->items[i] =
            value_select(inference, expr_binary(arena, OP_EQUAL, index, expr_int64(arena, i)), value, owner->items[i]);
        if (changed->items[i]->kind == VALUE_CONFLICT)
            return infer_fail(inference, destination->node->position, "index it by a constant",
                              "%s cannot take the place of %s at an index that is known only when the kernel runs",
                              value_describe(inference, value), value_describe(inference, owner->items[i]));
    }
    return changed;
}

/* The positions that a slice or a swizzle names, as a tuple. NULL after an error, and where it is neither. */
static struct value *positions_of(struct inference *inference, int count, const struct destination *destination)
{
    struct value *all = value_new(inference, VALUE_VECTOR, count, NULL);
    for (int i = 0; i < count; i++)
        all->items[i] = value_integer(inference, i);
    if (!destination->key)
        return vector_attribute(inference, all, destination->node->text);
    struct value *picked = tuple_index(inference, all, destination->key, destination->node);
    return picked == value_error ? NULL : picked;
}

/* One item for each position. NULL after an error. */
static struct value *spread_over(struct inference *inference, const struct value *positions, struct value *value,
                                 const struct node *target)
{
    struct value *items = value->kind == VALUE_SCALAR
                              ? tuple_repeat(inference, value_new(inference, VALUE_TUPLE, 1, &value),
                                             value_integer(inference, positions->count))
                              : sequence_unpack(inference, value, positions->count, target->position);
    if (items && items->count == positions->count)
        return items;
    infer_fail(inference, target->position, NULL, "%s cannot be stored in '%s', which has %d places",
               value_describe(inference, value), infer_quote(inference, target), positions->count);
    return NULL;
}

static struct value *with_items(struct inference *inference, struct value *owner, const struct value *positions,
                                struct value *value, const struct node *target)
{
    struct value *items = spread_over(inference, positions, value, target),
                 *changed = value_with_items(inference, owner);
    for (int i = 0; items && i < items->count; i++)
        changed->items[positions->items[i]->expr->range.low] = items->items[i];
    return items ? changed : value_error;
}

static struct value *changed_vector(struct inference *inference, struct value *vector, struct destination *destination,
                                    struct value *value)
{
    bool is_single = destination->key && destination->key->kind != VALUE_SLICE;
    struct value *positions = is_single ? NULL : positions_of(inference, vector->count, destination);
    if (!is_single && !positions)
        return destination->key ? value_error : current_value(inference, destination);
    if (positions && positions->kind == VALUE_SCALAR)
        destination->key = positions;
    if (positions && positions->kind != VALUE_SCALAR)
        vector = with_items(inference, vector, positions, value, destination->node);
    else if (value->kind == VALUE_SCALAR)
        vector = with_item(inference, vector, destination, number_cast(inference, value, vector->type, false));
    else
        return infer_fail(inference, destination->node->position, NULL,
                          "%s cannot be stored in '%s', which is one component", value_describe(inference, value),
                          infer_quote(inference, destination->node));
    for (int i = 0; i < vector->count; i++) {
        if (vector->items[i]->kind != VALUE_SCALAR)
            return infer_fail(inference, destination->node->position, NULL, "a vector cannot hold %s",
                              value_describe(inference, vector->items[i]));
        vector->items[i] = number_cast(inference, vector->items[i], vector->type, false);
    }
    return vector;
}

/* A vector is a value, as in C, so its holder is given a new one. */
static void store_in_vector(struct inference *inference, struct destination *destination, struct value *value)
{
    const struct activation *activation = inference->activation;
    const struct node *holder = destination->owner->node;
    int slot = holder->kind == NODE_NAME ? activation_slot(activation, holder->text) : -1;
    if (activation->caller && slot >= 0 && slot < node_child(activation->node, 0)->children.count) {
        infer_fail(inference, destination->node->position, "return the new value instead",
                   "'%s' is passed by value, so its caller would not see this change", holder->text);
        return;
    }
    if (value->kind == VALUE_SCALAR)
        infer_show(inference, destination->node, destination->owner->value->items[0]);
    struct value *changed = changed_vector(inference, destination->owner->value, destination, value);
    if (changed != value_error)
        store(inference, destination->owner,
              slot >= 0 && changed->count > 1 && !value_is_number(value) ? value_snapshot(inference, changed, "next")
                                                                         : changed);
}

static struct value *changed_struct(struct inference *inference, struct value *owner, const struct node *target,
                                    struct value *value)
{
    int field = class_field(owner->class, target->text);
    if (field < 0 && class_lookup(inference->frontend, owner->class, target->text))
        return infer_fail(inference, target->position,
                          "assign a field, or call a method; a property's setter is not run",
                          "'%s' is a property, a method or a constant of %s, which a kernel cannot assign",
                          target->text, owner->class->name);
    if (field < 0)
        return infer_fail(inference, target->position, attribute_hint(inference, owner, target->text),
                          "%s has no field '%s' to assign", owner->class->name, target->text);
    struct value *changed = value_with_items(inference, owner);
    if ((changed->items[field] = field_conform(inference, owner->class, field, value)))
        return changed->items[field] == value_error ? value_error : changed;
    return infer_fail(inference, target->position, NULL, "%s cannot be stored in '%s', which is declared as %s",
                      value_describe(inference, value), infer_quote(inference, target),
                      type_describe(inference->arena, field_type(owner->class, field)));
}

static void store_in_object(struct inference *inference, struct destination *destination, struct value *value)
{
    struct value *owner = destination->owner->value, *changed;
    const struct node *target = destination->node;
    value = lazy_settle(inference, value, target->position);
    if (value == value_error)
        return;
    if (!destination->key) {
        changed = changed_struct(inference, owner, target, value);
    } else if (destination->key->kind == VALUE_SLICE) {
        struct value *positions = positions_of(inference, owner->count, destination);
        changed = positions ? with_items(inference, owner, positions, value, target) : value_error;
    } else {
        changed = with_item(inference, owner, destination, value);
    }
    if (changed != value_error)
        object_change(inference, owner, changed, target->position);
}

/* ---- Places in memory ---- */

static bool is_picked(const struct destination *destination)
{
    const struct value *key = destination->key;
    return key && value_has_axes(destination->owner->value) && (value_has_axes(key) || key->is_list);
}

/* a[i].xy = v, and a[a < 0] = 0. False for any other target. */
static bool store_scattered(struct inference *inference, struct destination *destination, struct value *value)
{
    struct value *owner = destination->owner->value, *key = destination->key;
    const struct node *target = destination->node;
    if (key && is_picked(destination)) {
        bool is_mask =
            value_has_axes(key) && array_type(key).element == KRN_BOOL && array_type(key).rank == owner->view.type.rank;
        if (is_mask && value_is_number(value))
            call_prelude(inference, "array_store_where", 3, (struct value *[]){owner, key, value}, target->position);
        else
            infer_fail(inference, target->position, "store one element at a time, or write a[:] = np.where(mask, b, a)",
                       "through an array of indices or a mask, a kernel can store only one number, and only by a mask "
                       "of the array's shape");
        return true;
    }
    if (key || !target->text[1] || vector_component(target->text) >= 0 || owner->view.type.record)
        return false;
    struct value *components = view_components(inference, owner);
    struct value *positions =
        components ? positions_of(inference, (int)value_bound(components->items[VIEW_SHAPE]), destination) : NULL;
    struct value *items = positions ? spread_over(inference, positions, value, target) : NULL;
    items = items ? value_snapshot(inference, items, "stored") : NULL;
    for (int i = 0; items && i < items->count; i++)
        view_store(inference, view_row(inference, value_hold(inference, components, "at"), positions->items[i]->expr),
                   items->items[i], target);
    return positions;
}

static void refuse_store(struct inference *inference, const struct destination *destination)
{
    const struct value *owner = destination->owner ? destination->owner->value : NULL;
    const char *target = infer_quote(inference, destination->node), *hint = NULL,
               *cause = "it is no variable, element or field";
    if (!owner || activation_is_outside(inference->activation, root_of(destination->node))) {
        cause = "what a kernel reads from outside itself is a constant";
        hint = "change a copy, or store it in an array that is passed in";
    } else if (owner->kind == VALUE_TUPLE && owner->is_list) {
        cause = "this list is a constant";
        hint = "copy it with list(...)";
    } else if (owner->kind == VALUE_TUPLE) {
        cause = owner->class ? "a struct's fields are assigned by name" : "a tuple cannot change";
        hint = owner->class ? NULL : "make it a list or an array";
    } else if (value_is_number(owner)) {
        cause = "a number cannot change in part";
        hint = "assign the whole number";
    }
    infer_fail(inference, destination->node->position, hint, "'%s' cannot be assigned to, since %s", target, cause);
}

static void store(struct inference *inference, struct destination *destination, struct value *value)
{
    const struct node *target = destination->node;
    struct value *owner = destination->owner ? destination->owner->value : NULL, *key = destination->key;
    if (target->kind == NODE_NAME) {
        bind_name(inference, target, value);
        return;
    }
    if (owner == value_error || key == value_error)
        return;
    if (owner && key &&
        call_special(inference, "__setitem__", 3, (struct value *[]){owner, key, value}, target->position))
        return;
    bool is_own = owner && !activation_is_outside(inference->activation, root_of(target));
    if (is_own && owner->origins && (key ? owner->is_list : owner->class != NULL)) {
        infer_show(inference, target, value);
        store_in_object(inference, destination, value);
        return;
    }
    value = value_present(inference, value);
    if (is_own && owner->kind == VALUE_VECTOR) {
        if (value != value_error)
            store_in_vector(inference, destination, value);
    } else if (!owner || owner->kind != VALUE_ARRAY || value == value_error ||
               !store_scattered(inference, destination, value)) {
        struct value *place = current_value(inference, destination);
        if (place->kind == VALUE_ARRAY)
            view_store(inference, place, value, target);
        else if (place != value_error && value != value_error)
            refuse_store(inference, destination);
    }
}

/* ---- Statements ---- */

/* What the earlier targets of one assignment may change. */
struct hazard {
    struct inference *inference;
    LIST(const void *) owners;
    bool stores;
    bool changes_object; /* which any variable may hold */
    int leaves;          /* seen so far; the first is read before anything is written */
};

static void note_owner(struct hazard *hazard, const struct node *target)
{
    struct activation *activation = hazard->inference->activation;
    const struct node *root = root_of(target);
    int slot = root->kind == NODE_NAME ? activation_slot(activation, root->text) : -1;
    const struct value *value = slot >= 0 && root != target ? locals_get(activation->variables, slot) : NULL;
    if (slot >= 0 && (!value || value->kind != VALUE_ARRAY))
        PUSH(hazard->inference->arena, hazard->owners, &activation->names[slot]);
    hazard->stores |= root != target;
    hazard->changes_object |= value && value->kind == VALUE_TUPLE;
    for (int i = 0; (target->kind == NODE_TUPLE || target->kind == NODE_LIST || target->kind == NODE_STAR) &&
                    i < target->children.count;
         i++)
        note_owner(hazard, node_child(target, i));
}

static bool is_overwritten(const struct expr *expr, void *state)
{
    const struct hazard *hazard = state;
    frontend_spend(hazard->inference->frontend, hazard->owners.count / STEPS_FOR_A_NODE);
    for (int i = 0; expr->kind == EXPR_VARIABLE && expr->variable->owner && i < hazard->owners.count; i++)
        if (expr->variable->owner == hazard->owners.items[i] || hazard->changes_object)
            return true;
    return expr->kind == EXPR_LOAD && hazard->stores;
}

static bool is_endangered(const struct expr *expr, void *state)
{
    struct hazard *hazard = state;
    return hazard->leaves++ && expr_find(expr, is_overwritten, state);
}

/* The leaves are assigned one by one, so any that an earlier one would change is saved first: a, b = b, a. */
static struct value *protect(struct inference *inference, const struct node *target, struct value *value)
{
    /* The first leaf is never in danger. A vector's or a struct's is saved too, so that the output keeps their order.
     */
    struct hazard hazard = {.inference = inference,
                            .leaves = value->kind == VALUE_VECTOR || (value->kind == VALUE_TUPLE && value->class)};
    /* A store of an array sees to its own overlap. */
    if (!value->count || (value_has_axes(value) && target->kind == NODE_SUBSCRIPT))
        return value;
    note_owner(&hazard, target);
    return value_spill(inference, value, "next", is_endangered, &hazard);
}

static bool is_store(const struct node *target)
{
    return target->kind == NODE_SUBSCRIPT || target->kind == NODE_ATTRIBUTE;
}

/* A value of the kind that the node has, found without evaluating it. NULL if it is in no variable's tuples. */
static const struct value *peek(struct inference *inference, const struct node *node)
{
    int slot = node->kind == NODE_NAME ? activation_slot(inference->activation, node->text) : -1;
    const struct value *owner = slot >= 0        ? locals_get(inference->activation->variables, slot)
                                : is_store(node) ? peek(inference, node_child(node, 0))
                                                 : NULL;
    owner = owner && owner->kind == VALUE_OPTIONAL ? owner->items[1] : owner;
    if (slot >= 0 || !owner || owner->kind != VALUE_TUPLE || !owner->count)
        return slot >= 0 ? owner : NULL;
    if (node->kind == NODE_ATTRIBUTE) {
        int field = owner->class ? class_field(owner->class, node->text) : -1;
        return field >= 0 ? owner->items[field] : NULL;
    }
    const struct node *key = node_child(node, 1);
    const struct object *index =
        key->kind == NODE_NUMBER ? frontend_evaluate(inference->frontend, inference->activation->site, key) : NULL;
    const struct value *number = index ? value_from_object(inference, index, key) : NULL;
    bool is_known = number && value_is_constant(number) && value_bound(number) < owner->count;
    return owner->items[is_known ? value_bound(number) : 0];
}

/* An item of a list, or a field of a struct, only comes to refer to an array or a record. */
static bool is_store_to_memory(struct inference *inference, const struct node *target)
{
    const struct value *owner = is_store(target) ? peek(inference, node_child(target, 0)) : NULL;
    return is_store(target) && !(owner && owner->kind == VALUE_TUPLE);
}

/* p[0], p[1] = p[1], p[0]. In NumPy the right side is two views, so the first store changes what the second one stores.
 */
static struct value *read_before_stores(struct inference *inference, const struct node *target, struct value *tuple)
{
    const struct node *first_root = NULL;
    tuple = value_with_items(inference, tuple);
    for (int i = 0; i < tuple->count; i++) {
        struct value *item = tuple->items[i];
        const struct node *own = node_child(target, i), *root = root_of(own);
        int slot =
            first_root && first_root->kind == NODE_NAME ? activation_slot(inference->activation, first_root->text) : -1;
        const struct value *earlier = slot >= 0 ? locals_get(inference->activation->variables, slot) : NULL;
        bool is_exposed = first_root && is_store_to_memory(inference, own) && item->kind == VALUE_ARRAY;
        bool is_same_array = is_exposed && earlier && earlier->kind == VALUE_ARRAY &&
                             earlier->view.memories[0] == item->view.memories[0];
        if (is_exposed && !item->view.type.rank && inference->dialect != DIALECT_NUMBA)
            tuple->items[i] = record_read(inference, item);
        else if (is_same_array && !inference->activation->is_prelude)
            report_add(inference->kernel->report, KRN_OK, target->position,
                       "to swap them, write .copy() after each on the right",
                       arena_format(inference->arena, "as in NumPy, the right side holds views, so a swap loses one %s",
                                    item->view.type.rank ? "row" : "record"));
        first_root = !first_root && is_store_to_memory(inference, own) ? root : first_root;
    }
    return tuple;
}

static void assign_to(struct inference *inference, const struct node *target, struct value *value);

static void assign_items(struct inference *inference, const struct node *target, struct value *value)
{
    int count = target->children.count, star = -1, changes = inference->object_changes;
    for (int i = 0; i < count; i++)
        star = node_child(target, i)->kind == NODE_STAR ? i : star;
    struct value *tuple =
        value == value_error ? NULL : sequence_unpack(inference, value, star < 0 ? count : -1, target->position);
    if (value != value_error && (!tuple || (star < 0 ? tuple->count != count : tuple->count < count - 1))) {
        infer_fail(inference, target->position,
                   value_is_whole(value) ? "grid(n) gives n indices, and grid(1) a plain integer" : NULL,
                   "%s%s cannot be unpacked into %d names", value_describe(inference, value),
                   tuple && value_has_axes(value) ? arena_format(inference->arena, " of %d items", tuple->count) : "",
                   count);
        tuple = NULL;
    }
    tuple = tuple && star < 0 ? read_before_stores(inference, target, tuple) : tuple;
    for (int i = 0; i < count; i++) {
        int surplus = tuple ? tuple->count - count : 0;
        struct value *item = !tuple      ? value_error
                             : i == star ? list_make(inference, surplus + 1, tuple->items + i)
                                         : tuple->items[i > star && star >= 0 ? i + surplus : i];
        item = inference->object_changes == changes ? item : value_refresh(inference, item);
        assign_to(inference, i == star ? node_child(node_child(target, i), 0) : node_child(target, i), item);
    }
}

static void assign_to(struct inference *inference, const struct node *target, struct value *value)
{
    if (target->kind == NODE_TUPLE || target->kind == NODE_LIST) {
        assign_items(inference, target, value);
        return;
    }
    struct later later;
    later_begin(inference, &later);
    struct destination *destination = find_destination(inference, target);
    later_end(inference, &later, &value, 1);
    store(inference, destination, value);
}

void infer_assign(struct inference *inference, const struct node *target, struct value *value)
{
    assign_to(inference, target, protect(inference, target, value));
}

void infer_assignment(struct inference *inference, const struct node *node)
{
    int targets = node->children.count - 1;
    const struct node *first = node_child(node, 0);
    inference->target_name = first->kind == NODE_NAME ? first->text : NULL;
    struct value *value = (targets > 1              ? infer_optional
                           : inference->target_name ? infer_passed
                           : is_store(first)        ? infer_unsettled
                                                    : infer_optional)(inference, node_child(node, targets));
    inference->target_name = NULL;
    if (targets > 1)
        value = value_snapshot(inference, value, "value");
    for (int i = 0; i < targets; i++)
        infer_assign(inference, node_child(node, i), value);
}

void infer_augmented(struct inference *inference, const struct node *node)
{
    const struct node *target = node_child(node, 0);
    struct destination *destination = find_destination(inference, target);
    if (is_picked(destination)) {
        infer_fail(inference, target->position, "use a loop, or for a mask write a[:] = np.where(mask, a + b, a)",
                   "'%s' is a copy, which cannot be updated in place", infer_quote(inference, target));
        return;
    }
    struct value *place = lazy_force(inference, current_value(inference, destination)), *unused = value_error;
    place = value_has_axes(place) ? value_spill(inference, place, "at", test_loads, NULL) : place;
    struct value *earlier[] = {place, view_load(inference, place),
                               destination->owner ? destination->owner->value : unused,
                               destination->key ? destination->key : unused};
    struct value *operands[] = {NULL,
                                infer_after(inference, infer_operand, node_child(node, 1), earlier, COUNT_OF(earlier))};
    operands[0] = earlier[1];
    if (operands[0]->kind != VALUE_TUPLE)
        operands[1] = value_present(inference, operands[1]);
    if (operands[0] == value_error || operands[1] == value_error) {
        if (target->kind == NODE_NAME && place->kind != VALUE_ARRAY)
            bind_name(inference, target, value_error);
        return;
    }
    if (place->is_list && place->origins && node->op == OPERATOR_ADD) {
        list_extend(inference, operands[0], operands[1], node->position);
        return;
    }
    struct value *result = call_class_operator(inference, node->op, 2, operands, true, node->position);
    result = result ? result : infer_binary(inference, node->op, operands[0], operands[1], node->position);
    if (value_has_axes(place) && value_has_axes(result) && type_is_whole(array_type(place).element) &&
        !type_is_whole(array_type(result).element)) {
        infer_fail(inference, node->position, "make it an array of floats, or write a[:] = a + b to truncate",
                   "'%s' holds integers, so as in NumPy it cannot be updated in place with floats",
                   infer_quote(inference, target));
        return;
    }
    /* An array changes in place, and so does a record, unless a name holds it. */
    if (place->kind == VALUE_ARRAY && !(target->kind == NODE_NAME && value_class(inference, place))) {
        view_store(inference, earlier[0], result, target);
        return;
    }
    if (destination->owner)
        destination->owner->value = value_refresh(inference, earlier[2]);
    destination->key = destination->key ? earlier[3] : NULL;
    result = target->kind == NODE_NAME ? lazy_settle(inference, result, node->position) : result;
    store(inference, destination, protect(inference, target, result));
}
