/* Python's own builtins: conversions and sequences. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

static struct value *call_int(struct inference *inference, const struct call *call)
{
    struct value *value = call->values[0] ? call->values[0] : value_integer(inference, 0);
    value = value->kind == VALUE_TIME ? value->items[0] : value;
    if (value->kind != VALUE_SCALAR)
        return builtin_refuse(inference, call, 0, "a real number");
    bool keeps = inference->dialect == DIALECT_NUMBA ? type_is_integer(value->type) : value->type == KRN_UINT64;
    return keeps ? value : number_cast(inference, value, KRN_INT64, false);
}

static struct value *call_float(struct inference *inference, const struct call *call)
{
    struct value *value = call->values[0] ? call->values[0] : value_integer(inference, 0);
    if (value_is_static(value, OBJECT_STRING)) {
        const struct object *parsed = library_call(inference->frontend, "builtins.float", ONE_ARGUMENT(value->object));
        value =
            parsed ? value_literal(inference, expr_real(inference->arena, KRN_FLOAT64, parsed->number.real)) : value;
    }
    return value->kind == VALUE_SCALAR ? number_to_float(inference, value)
                                       : builtin_refuse(inference, call, 0, "a real number");
}

static struct value *call_bool(struct inference *inference, const struct call *call)
{
    struct expr *truth = infer_truth(inference, call->values[0], call->position);
    return truth ? value_scalar(inference, truth, false) : value_error;
}

static struct value *call_complex(struct inference *inference, const struct call *call)
{
    struct value *parts[2];
    if (call->values[0] && call->values[0]->kind == VALUE_COMPLEX && !call->values[1])
        return inference->numba_floats ? number_cast(inference, call->values[0], KRN_COMPLEX128, false)
                                       : call->values[0];
    for (int i = 0; i < 2; i++) {
        parts[i] =
            call->values[i] ? call->values[i] : value_scalar(inference, expr_boolean(inference->arena, false), false);
        if (parts[i]->kind != VALUE_SCALAR)
            return builtin_refuse(inference, call, i, "real numbers");
    }
    const struct value *common = number_promote(inference, parts[0], parts[1]);
    common = type_is_whole(common->type) ? number_to_float(inference, parts[0]) : common;
    krn_type type = type_working(common->type);
    return value_complex(inference, number_cast(inference, parts[0], type, common->weak),
                         number_cast(inference, parts[1], type, common->weak));
}

static struct value *call_len(struct inference *inference, const struct call *call)
{
    struct value *own = value_has_axes(call->values[0])
                            ? array_shape(call->values[0]).extents[0]
                            : call_special(inference, "__len__", 1, call->values, call->position);
    if (own)
        return own;
    struct expr *length = sequence_length(inference, call->values[0]);
    return length ? value_scalar(inference, length, false) : builtin_refuse(inference, call, 0, "an array or a tuple");
}

static struct value *call_range(struct inference *inference, const struct call *call)
{
    struct value *range = value_new(inference, VALUE_RANGE, 3,
                                    (struct value *[]){value_integer(inference, 0), NULL, value_integer(inference, 1)});
    range->type = inference->dialect == DIALECT_NUMBA ? KRN_UINT64 : KRN_INT64;
    for (int i = 0; i < 3 && call->values[i]; i++) {
        /* In Numba, bounds that are all unsigned give unsigned items. */
        range->type = type_is_unsigned(call->values[i]->type) ? range->type : KRN_INT64;
        call->values[i] = number_as_bound(inference, call->values[i]);
        if (!value_is_whole(call->values[i]))
            return infer_fail(inference, call->position,
                              call->values[i]->kind == VALUE_SCALAR ? "divide with //, or convert with int()" : NULL,
                              "'%s' takes integers, not %s", call->name, value_describe(inference, call->values[i]));
        range->items[call->values[1] ? i : 1] = number_cast(inference, call->values[i], KRN_INT64, false);
    }
    return expr_is_value(range->items[2]->expr, 0)
               ? infer_fail(inference, call->position, NULL, "the step of a range cannot be 0")
               : range;
}

static struct value *call_iterator(struct inference *inference, const struct call *call)
{
    struct value *iterator = value_new(inference, (enum value_kind)call->builtin->detail, call->count, call->values);
    bool counts = iterator->kind == VALUE_ENUMERATE;
    if (!call->count)
        return value_new(inference, VALUE_TUPLE, 0, NULL);
    for (int i = 0; i < (counts ? 1 : call->count); i++)
        if (!sequence_length(inference, call->values[i]))
            return builtin_refuse(inference, call, i, "an array, a tuple or a range");
    if (counts && call->values[1] && !value_is_whole(call->values[1]))
        return builtin_refuse(inference, call, 1, "an integer to start from");
    if (counts)
        iterator->items[1] =
            call->values[1] ? number_cast(inference, call->values[1], KRN_INT64, false) : value_integer(inference, 0);
    return iterator;
}

static struct value *call_ndindex(struct inference *inference, const struct call *call)
{
    const struct value *shape = call->count == 1 && call->values[0]->kind == VALUE_TUPLE ? call->values[0] : NULL;
    struct value *indices =
        value_new(inference, VALUE_INDICES, shape ? shape->count : call->count, shape ? shape->items : call->values);
    for (int i = 0; i < indices->count; i++) {
        if (!value_is_whole(indices->items[i]))
            return builtin_refuse(inference, call, shape ? 0 : i, "a shape");
        struct expr *extent = expr_cast(inference->arena, KRN_INT64, indices->items[i]->expr);
        indices->items[i] = value_scalar(
            inference, expr_binary(inference->arena, OP_MAX, extent, expr_int64(inference->arena, 0)), false);
    }
    return indices;
}

static struct value *call_slice(struct inference *inference, const struct call *call)
{
    struct value *none = value_none(inference), *parts[] = {none, none, none};
    for (int i = 0; i < 3 && call->values[i]; i++)
        parts[call->values[1] ? i : 1] = call->values[i];
    return value_new(inference, VALUE_SLICE, 3, parts);
}

static struct value *call_reversed(struct inference *inference, const struct call *call)
{
    struct value *sequence = call->values[0], *none = value_none(inference);
    if (sequence->kind == VALUE_RANGE) {
        sequence = value_with_items(inference, value_hold(inference, sequence, "bound"));
        sequence->type = KRN_INT64;
        struct expr *last = expr_binary(inference->arena, OP_SUBTRACT, sequence_length(inference, sequence),
                                        expr_int64(inference->arena, 1));
        struct value *back = infer_unary(inference, OPERATOR_NEGATE, sequence->items[2], call->position);
        struct value *bounds[] = {sequence_item(inference, sequence, last, call->position),
                                  infer_binary(inference, OPERATOR_ADD, sequence->items[0], back, call->position),
                                  back};
        memcpy(sequence->items, bounds, sizeof bounds);
        return sequence;
    }
    struct value *backward =
        value_new(inference, VALUE_SLICE, 3, (struct value *[]){none, none, value_integer(inference, -1)});
    if (!call->node || (sequence->kind != VALUE_TUPLE && !value_has_axes(sequence)))
        return builtin_refuse(inference, call, 0, "an array, a tuple or a range");
    return subscript_value(inference, sequence, backward, call->node);
}

static struct value *call_tuple(struct inference *inference, const struct call *call)
{
    struct value *tuple = sequence_unpack(inference, call->values[0], -1, call->position);
    return tuple ? value_new(inference, VALUE_TUPLE, tuple->count, tuple->items)
                 : builtin_refuse(inference, call, 0, "a sequence of fixed length");
}

static bool is_instance(struct inference *inference, const struct value *value, const struct object *class)
{
    static const struct {
        const char *paths;
        krn_type first, last;
    } families[] = {
        {"numpy.integer numba.Integer", KRN_INT8, KRN_UINT64},
        {"numpy.floating numba.Float", KRN_FLOAT16, KRN_FLOAT64},
        {"numpy.number numba.Number", KRN_INT8, KRN_COMPLEX128},
    };
    struct declared_type type;
    if (class->kind == OBJECT_CLASS)
        return value_class(inference, value) && class_derives(value_class(inference, value), &class->class);
    if (type_from_object(class, &type))
        return value_is_number(value) &&
               (value->type == type.element || (value->type == KRN_BOOL && object_is_path(class, "builtins.int")));
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (text_in_words(class->text, families[i].paths))
            return value_is_number(value) && type_working(value->type) >= families[i].first &&
                   type_working(value->type) <= families[i].last;
    if (object_is_path(class, "numpy.ndarray"))
        return value->kind == VALUE_ARRAY || value->kind == VALUE_LAZY;
    return value->kind == VALUE_TUPLE && value->is_list == object_is_path(class, "builtins.list");
}

/* How many of the classes that a record may have derive from one of these. */
static int count_instances(const struct classes *choices, struct value *const *classes, int count)
{
    int instances = 0;
    for (int choice = 0; choice < choices->list.count; choice++) {
        bool is_one = false;
        for (int i = 0; i < count; i++)
            is_one |= value_is_static(classes[i], OBJECT_CLASS) &&
                      class_derives(choices->list.items[choice], &classes[i]->object->class);
        instances += is_one;
    }
    return instances;
}

static struct value *call_isinstance(struct inference *inference, const struct call *call)
{
    struct value *classes = call->values[1], *subject = call->values[0];
    bool may_be_none = subject->kind == VALUE_OPTIONAL, found = false;
    for (int i = 0; i < (classes->kind == VALUE_TUPLE ? classes->count : 1); i++) {
        const struct value *class = classes->kind == VALUE_TUPLE ? classes->items[i] : classes;
        bool is_family =
            value_is_static(class, OBJECT_PATH) &&
            (text_in_words(class->object->text, TYPE_FAMILIES) ||
             text_in_words(class->object->text,
                           "builtins.tuple builtins.list builtins.int builtins.float builtins.bool builtins.complex"));
        if (!is_family && !value_is_static(class, OBJECT_TYPE) && !value_is_static(class, OBJECT_CLASS))
            return builtin_refuse(inference, call, 1, "a type or a tuple of types");
        found |= is_instance(inference, may_be_none ? subject->items[1] : subject, class->object);
    }
    const struct class_object *own = value_class(inference, may_be_none ? subject->items[1] : subject);
    int instances = !own                           ? 0
                    : classes->kind == VALUE_TUPLE ? count_instances(&own->choices, classes->items, classes->count)
                                                   : count_instances(&own->choices, &classes, 1);
    if (instances && instances < own->choices.list.count)
        return class_refuse_choice(inference, own, call->name, call->position);
    found |= instances > 0;
    return found && may_be_none ? subject->items[0]
                                : value_scalar(inference, expr_boolean(inference->arena, found), false);
}

static struct value *call_type_of(struct inference *inference, const struct call *call)
{
    const struct class_object *class = value_class(inference, call->values[0]);
    if (class && class->choices.list.count > 1)
        return class_refuse_choice(inference, class, call->name, call->position);
    if (class && class_itself(class)->frame)
        return value_static(inference, class_itself(class)->frame->class);
    if (!value_is_number(call->values[0]) && call->values[0]->kind != VALUE_VECTOR)
        return builtin_refuse(inference, call, 0, "a number, a vector or a struct");
    return value_static(inference, object_type(inference->arena, element_type_of(inference, call->values[0])));
}

/* A function of a type or a string, which the front end works out. */
static struct value *call_on_static(struct inference *inference, const struct call *call)
{
    const struct value *type = call->values[0];
    const struct object *result = type->kind == VALUE_STATIC && call->node
                                      ? library_call(inference->frontend, call->path, ONE_ARGUMENT(type->object))
                                      : NULL;
    return result ? value_from_object(inference, result, call->node)
                  : builtin_refuse(inference, call, 0, call->builtin->text);
}

static struct value *call_identity(struct inference *inference, const struct call *call)
{
    (void)inference;
    return call->values[0];
}

/* An array operation's driver asks what type the user's function gives. */
static struct value *call_result(struct inference *inference, const struct call *call)
{
    if (!inference->kernel->request->driver || !value_is_number(call->values[0]))
        return infer_fail(inference, call->position, NULL, "the function must give a number, not %s",
                          value_describe(inference, call->values[0]));
    inference->kernel->result_type = call->values[0]->type;
    return value_none(inference);
}

const struct builtin python_builtins[] = {
    {"krn.", "_result", "x", call_result, 0, NULL},
    {"builtins.", "int", "x?", call_int, 0, NULL},
    {"builtins.", "float", "x?", call_float, 0, NULL},
    {"builtins. operator.", "bool truth", "x", call_bool, 0, NULL},
    {"builtins.", "complex", "real? imag?", call_complex, 0, NULL},
    {"builtins.", "len", "sequence", call_len, 0, NULL},
    {"builtins. numba.", "range xrange prange", "start stop? step?", call_range, 0, NULL},
    {"builtins.", "enumerate", "iterable start?", call_iterator, VALUE_ENUMERATE, NULL},
    {"builtins.", "zip", "*", call_iterator, VALUE_ZIP, NULL},
    {"numpy.", "ndindex", "*", call_ndindex, 0, NULL},
    {"builtins.", "slice", "start stop? step?", call_slice, 0, NULL},
    {"builtins.", "reversed", "sequence", call_reversed, 0, NULL},
    {"builtins.", "tuple", "iterable", call_tuple, 0, NULL},
    {"builtins.", "isinstance", "x class", call_isinstance, 0, NULL},
    {"builtins. numba.", "type typeof", "x", call_type_of, 0, NULL},
    {"numpy.", "finfo iinfo dtype", "type", call_on_static, 0, "a number's type"},
    {"builtins.", "ord", "c", call_on_static, 0, "one ASCII character"},
    {"method.", "item", "self", call_identity, 0, NULL},
    {"builtins.", "print", "*", builtin_print, 0, NULL},
    {"numba. numba.cuda.", "literal_unroll literally", "x", call_identity, 0, NULL},
    {"numba.cuda.const.", "array_like", "ndarray", call_identity, 0, NULL},
    {0},
};
