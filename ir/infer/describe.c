/* What messages call a value. */
#include "ir/infer/arrays/arrays.h"

enum { MOST_LISTED = 8 };

static const char *describe_static(struct inference *inference, const struct object *object)
{
    if (object->kind == OBJECT_TYPE)
        return arena_format(inference->arena, "the type %s", type_describe(inference->arena, object->type));
    if (object->kind == OBJECT_PATH)
        return arena_format(inference->arena, "'%s'", object->text);
    if (object->kind == OBJECT_CLASS)
        return arena_format(inference->arena, "the class %s", object->class.name);
    if (object->kind == OBJECT_FUNCTION)
        return arena_format(inference->arena, "the function '%s'", object->function.name);
    return object->kind == OBJECT_NONE         ? "None"
           : object->kind == OBJECT_UNBOUND    ? "a field with no value yet"
           : object->kind == OBJECT_STRING     ? "a string"
           : object->kind == OBJECT_MODULE     ? "a module"
           : object->kind == OBJECT_DICTIONARY ? "a dictionary"
                                               : "a Python object";
}

/* A field of records counts its strides in bytes, so it cannot stand in one variable with a plain array. */
static const char *describe_array(struct arena *arena, const struct value *array)
{
    const struct view *view = &array->view;
    bool is_field = !view->type.record && view->odd_bits;
    struct declared_type type = view->type;
    int64_t extents[KRN_MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++)
        extents[axis] =
            value_is_constant(array->items[VIEW_SHAPE + axis]) ? value_bound(array->items[VIEW_SHAPE + axis]) : -1;
    type.shape = view->memories[0]->is_value ? extents : NULL;
    return arena_format(arena, "%s%s%s", type_describe(arena, type), view->type.rank || view->type.record ? "" : "[()]",
                        !is_field         ? ""
                        : view->unaligned ? " in packed records"
                                          : " in records");
}

const char *value_describe(struct inference *inference, const struct value *value)
{
    struct text text = {.arena = inference->arena};
    switch (value->kind) {
    case VALUE_SCALAR:
    case VALUE_COMPLEX:
        return !value->weak ? krn_type_name(value->type) : value->kind == VALUE_SCALAR ? "float" : "complex";
    case VALUE_VECTOR:
        return type_describe(text.arena, (struct declared_type){.element = value->type, .width = value->count});
    case VALUE_ARRAY:
        return describe_array(inference->arena, value);
    case VALUE_LAZY:
        return type_describe(text.arena, array_type(value));
    case VALUE_TIME:
        return value->text;
    case VALUE_TUPLE:
        if (value->class)
            return value->class->name;
        if (value->is_list)
            return arena_format(text.arena, "a list of %d %s", value->count, value->count == 1 ? "item" : "items");
        for (int i = 0; i < value->count && i <= MOST_LISTED; i++)
            text_format(&text, "%s%s", i ? ", " : "",
                        i < MOST_LISTED ? value_describe(inference, value->items[i]) : "...");
        return arena_format(text.arena, "(%s%s)", text_string(&text), value->count == 1 ? "," : "");
    case VALUE_OPTIONAL:
        return arena_format(text.arena, "%s or None", value_describe(inference, value->items[1]));
    case VALUE_STATIC:
        return describe_static(inference, value->object);
    case VALUE_CLOSURE:
    case VALUE_METHOD:
    case VALUE_PARTIAL:
        return "a function";
    case VALUE_SUPER:
        return "the object's ancestors";
    case VALUE_SLICE:
        return "a slice";
    case VALUE_RANGE:
        return "a range";
    case VALUE_ZIP:
    case VALUE_ENUMERATE:
    case VALUE_INDICES:
        return "an iterator";
    case VALUE_FORMAT:
        return "a string";
    case VALUE_ERROR:
    case VALUE_CONFLICT:
        break;
    }
    return "a value of no one type";
}
