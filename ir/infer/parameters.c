/* Matches arguments to parameters, and converts them to declared types. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

/* `index` counts the parameters that have a default. */
static struct value *default_value(struct inference *inference, const struct node *node, int index)
{
    struct activation *activation = inference->activation;
    if (activation->enclosing)
        return activation->defaults[index];
    /* Python evaluates a default once, where the function is defined. */
    struct site site = activation->site;
    site.late = false;
    return value_from_object(inference, frontend_evaluate(inference->frontend, site, node), node);
}

static void refuse_call(struct inference *inference, const struct call *call, const char *hint, const char *message)
{
    struct activation *activation = inference->activation;
    inference->activation = activation->caller;
    infer_report(inference, activation->caller ? KRN_ERROR_SOURCE : KRN_ERROR_ARGUMENT, call->position, hint, message);
    inference->activation = activation;
}

static void match_keyword(struct inference *inference, const struct call *call, int index, struct value **values)
{
    const struct activation *activation = inference->activation;
    const struct node *parameters = node_child(activation->node, 0);
    struct suggestion suggestion = {.wanted = call->names[index]};
    frontend_spend(inference->frontend, 8 * (int64_t)parameters->children.count);
    for (int i = 0; i < parameters->children.count; i++) {
        const struct node *parameter = node_child(parameters, i);
        if (parameter->op)
            continue;
        suggestion_offer(&suggestion, parameter->text);
        if (!text_equal(parameter->text, suggestion.wanted))
            continue;
        if (values[i])
            refuse_call(inference, call, NULL,
                        arena_format(inference->arena, "'%s' is given '%s' twice", activation->name, parameter->text));
        values[i] = call->values[index];
        return;
    }
    refuse_call(inference, call, suggestion_hint(&suggestion, inference->arena),
                arena_format(inference->arena, "'%s' has no parameter '%s'", activation->name, suggestion.wanted));
}

struct value **call_match(struct inference *inference, const struct call *call)
{
    const struct activation *activation = inference->activation;
    const struct node *parameters = node_child(activation->node, 0);
    int count = parameters->children.count, positional = 0, used = 0;
    struct value **values = NEW_ARRAY(inference->arena, struct value *, count + 1);
    while (positional < call->count && !(call->names && call->names[positional]))
        positional++;
    for (int i = 0; i < count; i++) {
        const struct node *parameter = node_child(parameters, i);
        if (parameter->op == OPERATOR_MULTIPLY && parameter->text) {
            values[i] = value_new(inference, VALUE_TUPLE, positional - used, call->values + used);
            used = positional;
        }
        if (parameter->op)
            break;
        values[i] = used < positional ? call->values[used++] : NULL;
    }
    if (used < positional)
        refuse_call(inference, call, NULL,
                    arena_format(inference->arena, "'%s' takes %d %s, but is given %d", activation->name, used,
                                 used == 1 ? "argument" : "arguments", positional));
    for (int i = positional; i < call->count; i++)
        if (call->names[i])
            match_keyword(inference, call, i, values);
        else
            refuse_call(inference, call, NULL, "an argument without a name follows one with a name");
    for (int i = 0, defaults = 0; i < count; i++) {
        const struct node *parameter = node_child(parameters, i);
        if (parameter->op == OPERATOR_POWER) /* it gathers nothing, since an unknown name is refused */
            values[i] = value_from_object(inference, object_new(inference->arena, OBJECT_DICTIONARY), parameter);
        if (!values[i] && node_child(parameter, 1))
            values[i] = default_value(inference, node_child(parameter, 1), defaults);
        defaults += node_child(parameter, 1) != NULL;
        if (!values[i] && !parameter->op)
            refuse_call(
                inference, call,
                activation->caller ? NULL : arena_format(inference->arena, "pass it as %s=VALUE", parameter->text),
                arena_format(inference->arena, "'%s' is missing the argument '%s'", activation->name, parameter->text));
        values[i] = values[i] ? values[i] : value_error;
    }
    return values;
}

/* Arithmetic widens a vector of integers, so it must be able to go back to any type of them. */
static struct value *conform_vector(struct inference *inference, struct value *vector, krn_type type)
{
    if (vector->type == type || !type_is_integer(vector->type) || !type_is_integer(type))
        return vector->type == type ? vector : NULL;
    struct value *converted = value_with_items(inference, vector);
    converted->type = type;
    for (int i = 0; i < converted->count; i++)
        converted->items[i] = number_cast(inference, vector->items[i], type, false);
    return converted;
}

/* An extent that the type states becomes a constant. */
static struct value *conform_shape(struct inference *inference, struct value *array, const int64_t *stated)
{
    struct shape shape = array_shape(array);
    for (int axis = 0; axis < shape.rank; axis++) {
        struct value *extent = value_integer(inference, stated[axis]);
        struct expr *differ =
            stated[axis] < 0 ? NULL : extents_differ(inference, shape.extents[axis]->expr, extent->expr);
        if (differ && expr_is_value(differ, 1))
            return NULL;
        if (differ) {
            infer_fault(inference, differ, inference->position, "ValueError",
                        "ValueError: an axis has \1 elements, where its type says \1", 2,
                        (struct expr *[]){shape.extents[axis]->expr, extent->expr});
            shape.extents[axis] = value_is_constant(shape.extents[axis]) ? shape.extents[axis] : extent;
        }
    }
    return array_with_shape(inference, array, &shape);
}

/* An array whose last axis has a vector's components, as an array of vectors. NULL if it has another length. */
static struct value *rows_as_vectors(struct inference *inference, struct value *array, struct declared_type type)
{
    struct arena *arena = inference->arena;
    int64_t stated[KRN_MAX_RANK];
    struct expr *strides[KRN_MAX_RANK];
    for (int axis = 0; axis <= type.rank; axis++) {
        stated[axis] = axis < type.rank ? -1 : type.width;
        strides[axis] = view_stride(array, axis);
    }
    if (!(array = conform_shape(inference, array, stated)))
        return NULL;
    struct expr *dense = expr_int64(arena, type_size(type.element) / type_size(array->view.memories[0]->type));
    infer_fault(inference, expr_binary(arena, OP_NOT_EQUAL, strides[type.rank], dense), inference->position,
                "ValueError", "ValueError: an array of vectors must have a contiguous last axis", 0, NULL);
    array = view_with_layout(inference, array, type.rank, array->items + VIEW_SHAPE, strides);
    array->view.type.width = type.width;
    return array;
}

/* The class that a struct or an array's records are known to have, or NULL. */
static const struct class_object *named_class(struct inference *inference, const struct value *value)
{
    if (value->kind == VALUE_TUPLE)
        return value->is_unnamed ? NULL : value->class;
    if (value->kind != VALUE_ARRAY || !value->view.type.record)
        return NULL;
    return value->view.type.class ? value->view.type.class
                                  : record_named_class(inference, value->view.type.record, NULL);
}

static struct value *conform_array(struct inference *inference, struct value *array, struct declared_type type)
{
    struct declared_type own = array_type(array);
    if (type.width && !own.width && own.rank == type.rank + 1 && own.element == type.element &&
        array->kind == VALUE_ARRAY && !array->view.elements)
        return (array = rows_as_vectors(inference, array, type)) ? conform_array(inference, array, type) : NULL;
    if (own.element != type.element || own.rank != type.rank || own.width != type.width ||
        (type.class && record_misfit(inference, own.record, type.class)))
        return NULL;
    if (type.class && array->kind == VALUE_ARRAY) {
        /* As in Python, what is of a class that derives from the declared one keeps its own methods. */
        const struct class_object *class = named_class(inference, array);
        array = value_with_items(inference, array);
        array->view.type.class = class && class_is_a(class, type.class) ? class : type.class;
    } else if (type_class(type) && array->kind == VALUE_ARRAY && !named_class(inference, array)) {
        array = value_with_items(inference, array);
        array->view.type.record = record_with_class(inference->arena, own.record,
                                                    record_named_class(inference, own.record, type_class(type)));
    }
    return type.shape ? conform_shape(inference, array, type.shape) : array;
}

struct value *value_conform(struct inference *inference, struct value *value, struct declared_type type)
{
    if (value == value_error)
        return value;
    value = value_present(inference, view_load(inference, value));
    bool is_row = value_has_axes(value) && array_type(value).rank == 1 && !array_type(value).width &&
                  type_is_real(array_type(value).element);
    if (type.width && !type.rank && (is_row || value->kind == VALUE_TUPLE)) {
        struct value *items = sequence_unpack(inference, value, type.width, inference->position);
        bool fits = items && items->count == type.width;
        for (int i = 0; fits && i < items->count; i++)
            fits = items->items[i]->kind == VALUE_SCALAR;
        return fits ? call_type(inference, type,
                                &(struct call){.position = inference->position, .count = 1, .values = &items})
                    : NULL;
    }
    if (type.shape && (value->kind == VALUE_TUPLE || value->kind == VALUE_VECTOR))
        value = array_copy(inference, value, &type, inference->position);
    if (value->kind == VALUE_ARRAY || value->kind == VALUE_LAZY)
        return conform_array(inference, value, type);
    if (!type.rank && record_time_name(type.record))
        return time_convert(inference, value, record_time_name(type.record));
    if (!type.rank && (type.class || type.record))
        return struct_conform(inference, type.class ? type.class : record_class(inference, type.record, NULL), value);
    if (type.rank || !type.element)
        return value == value_error ? value : NULL;
    if (type.width)
        return value->kind == VALUE_VECTOR && value->count == type.width
                   ? conform_vector(inference, value, type.element)
                   : NULL;
    if (value->kind == VALUE_SCALAR || (value->kind == VALUE_COMPLEX && type_is_complex(type.element)))
        return number_cast(inference, value, type.element, false);
    return NULL;
}

/* Lower is better, and -1 is no match. `*unsuited` becomes the first parameter that does not match. */
static int signature_cost(struct inference *inference, const struct object *signature, struct value **values,
                          int *unsuited)
{
    int cost = 0;
    for (int i = 1; i < signature->tuple.count; i++) {
        const struct object *type = signature->tuple.items[i];
        const struct value *value = values[i - 1];
        if (type->kind != OBJECT_TYPE || !type->type.element)
            continue;
        if (!value_conform(inference, values[i - 1], type->type)) {
            *unsuited = i - 1;
            return -1;
        }
        if ((value_is_number(value) || value->kind == VALUE_VECTOR) && value->type != type->type.element)
            cost += type_promote(value->type, type->type.element) == type->type.element ? 1 : 100;
        const struct class_object *class = named_class(inference, value);
        if (class && type_class(type->type) && class_itself(class) != type_class(type->type))
            cost += class_is_a(class, type_class(type->type)) ? 1 : 100;
        /* Of two signatures that both lose something, take the one that keeps a fraction. */
        if (value_is_number(value) && !type_is_whole(value->type) && type_is_whole(type->type.element))
            cost += 10;
    }
    return cost;
}

void call_refuse_type(struct inference *inference, struct position position, const struct node *parameter,
                      const struct value *value, struct declared_type type)
{
    bool are_records = type.class && value->kind == VALUE_ARRAY && value->view.type.record;
    refuse_call(inference, &(struct call){.position = inference->activation->caller ? position : parameter->position},
                are_records ? record_misfit(inference, value->view.type.record, type.class) : NULL,
                arena_format(inference->arena, "'%s' of '%s' is declared as %s, but is given %s", parameter->text,
                             inference->activation->name, type_describe(inference->arena, type),
                             value_describe(inference, value)));
}

const struct object *call_apply_signature(struct inference *inference, const struct object *signatures,
                                          struct value **values, struct position position)
{
    const struct node *parameters = node_child(inference->activation->node, 0);
    const struct object *best = NULL, *signature = NULL;
    int lowest = 0, unsuited = 0;
    for (int i = 0; i < signatures->tuple.count; i++) {
        signature = signatures->tuple.items[i];
        if (signature->tuple.count - 1 != parameters->children.count) {
            infer_fail(inference, inference->activation->node->position, NULL,
                       "the signature of '%s' has %d types for %d parameters", inference->activation->name,
                       signature->tuple.count - 1, parameters->children.count);
            return NULL;
        }
        int cost = signature_cost(inference, signature, values, &unsuited);
        if (cost >= 0 && (!best || cost < lowest)) {
            best = signature;
            lowest = cost;
        }
    }
    if (!best && signature)
        call_refuse_type(inference, position, node_child(parameters, unsuited), values[unsuited],
                         signature->tuple.items[unsuited + 1]->type);
    for (int i = 1; best && i < best->tuple.count; i++)
        if (best->tuple.items[i]->kind == OBJECT_TYPE && best->tuple.items[i]->type.element)
            values[i - 1] = value_conform(inference, values[i - 1], best->tuple.items[i]->type);
    return best;
}

struct value *conform_to_annotation(struct inference *inference, const struct node *annotation, struct value *value,
                                    struct declared_type *type)
{
    if (!annotation || inference->dialect == DIALECT_NUMBA)
        return value;
    const struct object *object = frontend_evaluate(inference->frontend, inference->activation->site, annotation);
    object = frontend_unquote_type(inference->frontend, object);
    if (object->kind == OBJECT_UNBOUND)
        return value_from_object(inference, object, annotation);
    /* Python's own `float` asks for a float, but for no one precision. */
    if (object_is_path(object, "builtins.float") && value->kind == VALUE_SCALAR)
        return number_to_float(inference, value);
    if (!type_from_object(object, type))
        return value;
    /* As in Python, a class only says what is meant, unless it is given records, or a struct of no named class. */
    bool is_hint = object->kind == OBJECT_CLASS && (value->kind != VALUE_TUPLE || (value->class && !value->is_unnamed));
    struct value *suited = is_hint && value->kind != VALUE_ARRAY ? value : value_conform(inference, value, *type);
    return !suited && object->kind == OBJECT_CLASS ? value : suited;
}

struct value *call_apply_annotation(struct inference *inference, const struct node *parameter, struct value *value,
                                    struct position position)
{
    if (value->kind == VALUE_ERROR)
        return value;
    struct declared_type type = {0};
    struct value *suited = conform_to_annotation(inference, node_child(parameter, 0), value, &type);
    if (!suited)
        call_refuse_type(inference, position, parameter, value, type);
    return suited ? suited : value_error;
}
