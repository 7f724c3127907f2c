/* What follows a dot. */
#include <ctype.h>

#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

enum { MOST_NAMED = 8 /* fields, in a hint */ };

int vector_component(const char *name)
{
    static const char letters[] = "xyzw", digits[] = "0123456789abcdef";
    if (name[0] && !name[1] && strchr(letters, name[0]))
        return (int)(strchr(letters, name[0]) - letters);
    const char *digit = name[0] == 's' && name[1] && !name[2] ? strchr(digits, tolower((unsigned char)name[1])) : NULL;
    return digit ? (int)(digit - digits) : -1;
}

static struct value *builtin_method(struct inference *inference, struct value *owner, const char *name)
{
    struct value *method = value_new(inference, VALUE_METHOD, 1, &owner);
    method->text = name;
    return owner == value_error ? owner : method;
}

#define ARRAY_METHODS \
    "sum prod min max mean var std argmin argmax any all fill reshape ravel flatten transpose copy astype dot sort " \
    "argsort searchsorted cumsum cumprod trace diagonal clip round conj conjugate"
#define NUMBER_METHODS "conjugate conj view item bit_count astype copy"

const char attributes_of_arrays[] =
    "shape size ndim strides dtype itemsize nbytes T real imag flat view " ARRAY_METHODS;

/* NULL for any other name. These need only the shape and the type, so a lazy array has them too. */
static struct value *array_property(struct inference *inference, struct value *array, const struct node *node)
{
    const char *name = node->text;
    struct arena *arena = inference->arena;
    struct declared_type type = array_type(array);
    struct shape shape = array_shape(array);
    if (text_equal(name, "shape"))
        return value_new(inference, VALUE_TUPLE, shape.rank, shape.extents);
    if (text_equal(name, "ndim"))
        return value_integer(inference, type.rank);
    if (text_in_words(name, "size itemsize nbytes")) {
        struct expr *count = expr_int64(arena, 1);
        for (int axis = 0; name[0] != 'i' && axis < shape.rank; axis++)
            count = expr_address(arena, OP_MULTIPLY, count, shape.extents[axis]->expr);
        return name[0] == 's'
                   ? value_with_bound(inference, value_scalar(inference, count, false), shape_capacity(&shape))
                   : value_scalar(inference,
                                  expr_binary(arena, OP_MULTIPLY, count, expr_int64(arena, element_bytes(type))),
                                  false);
    }
    if (text_equal(name, "T"))
        return array_transpose(inference, array);
    type.rank = 0;
    if (text_equal(name, "dtype"))
        return value_static(inference, object_type(arena, type));
    return text_in_words(name, ARRAY_METHODS)
               ? builtin_method(inference, lazy_settle(inference, array, node->position), name)
               : NULL;
}

static struct value *layout_property(struct inference *inference, struct value *array, const struct node *node)
{
    if (!text_in_words(node->text, "strides flat view"))
        return NULL;
    if ((array = lazy_force(inference, array)) == value_error || text_equal(node->text, "view"))
        return builtin_method(inference, array, "array_view");
    if (text_equal(node->text, "flat"))
        return view_reshape(inference, array,
                            value_new(inference, VALUE_TUPLE, 1, (struct value *[]){value_integer(inference, -1)}),
                            node->position);
    struct value *tuple = value_new(inference, VALUE_TUPLE, array->view.type.rank, NULL);
    struct expr *unit = expr_int64(inference->arena, type_size(array->view.memories[0]->type));
    for (int axis = 0; axis < tuple->count; axis++)
        tuple->items[axis] =
            value_scalar(inference, expr_binary(inference->arena, OP_MULTIPLY, view_stride(array, axis), unit), false);
    return tuple;
}

struct value *view_components(struct inference *inference, struct value *view)
{
    struct declared_type type = view->view.type;
    if (!type.rank)
        return type.width ? view_of_components(inference, view) : NULL;
    if (type.rank > 1 || type.width || !type_is_real(type.element))
        return NULL;
    return array_short_length(inference, view, UNROLLED_SIZE) >= 0 ? view : NULL;
}

/* A short last axis serves as a vector. That changes the argument's shape everywhere, so inference starts again. */
static struct value *last_axis_as_vector(struct inference *inference, const struct value *array,
                                         const struct node *node)
{
    const struct memory *memory = array->view.memories[0];
    struct kernel *kernel = inference->kernel;
    if (memory->argument < 0 || array->view.type.rank != 1 || kernel->given[memory->argument].record ||
        kernel->given[memory->argument].rank < 2)
        return NULL;
    const struct argument_use *use = &kernel->uses[memory->argument];
    int64_t width = kernel->facts[use->fact + ARRAY_SHAPE + use->rank - 1];
    if (kernel->arguments[memory->argument].vector_width || width < 1 || width > 16)
        return inference->restart ? value_error : NULL;
    kernel->arguments[memory->argument].vector_width = (int)width;
    kernel->arguments[memory->argument].first_component = node->position;
    inference->restart = true;
    return value_error;
}

/* .x of a short row is a place, and .xy a vector. */
static struct value *row_attribute(struct inference *inference, struct value *row, const char *name)
{
    int component = vector_component(name);
    bool is_swizzle = strlen(name) <= 4 && !name[strspn(name, "xyzw")];
    row = component >= 0 || is_swizzle ? lazy_force(inference, row) : NULL;
    struct value *components = row && row != value_error ? view_components(inference, row) : NULL;
    if (!components)
        return row == value_error ? row : NULL;
    if (component >= 0)
        return component < value_bound(components->items[VIEW_SHAPE])
                   ? view_row(inference, components, expr_int64(inference->arena, component))
                   : NULL;
    struct value *items = sequence_unpack(inference, components, -1, inference->position);
    struct value *vector = value_new(inference, VALUE_VECTOR, items->count, items->items);
    vector->type = components->view.type.element;
    return vector_attribute(inference, vector, name);
}

static struct value *record_attribute(struct inference *inference, struct value *array, const struct node *node)
{
    struct value *found = record_time_name(array->view.type.record) ? NULL : view_field(inference, array, node->text);
    if (found || array->view.type.rank)
        return found;
    found = class_member(inference, value_class(inference, array), array, node);
    return found ? found : text_in_words(node->text, "copy dtype") ? array_property(inference, array, node) : NULL;
}

static struct value *array_attribute_value(struct inference *inference, struct value *array, const struct node *node)
{
    struct declared_type type = array_type(array), part = {.element = type_part(type.element), .rank = type.rank};
    int component = vector_component(node->text);
    bool is_view = array->kind == VALUE_ARRAY;
    /* As in Numba, a field hides an attribute of the same name only in one record. */
    struct value *found = type.rank ? array_property(inference, array, node) : NULL;
    found = !found && type.rank ? layout_property(inference, array, node) : found;
    if (!found && type.record && is_view)
        found = record_attribute(inference, array, node);
    if (!found && !type.rank && node_child(node, 0)->kind == NODE_NAME && text_in_words(node->text, "shape size"))
        found = array_property(inference, array, node);
    if (found || type.record)
        return found;
    if (is_view && type_is_complex(type.element) && text_in_words(node->text, "real imag"))
        return view_part(inference, array, part, node->text[0] == 'i' ? type_size(part.element) : 0);
    if (type.rank && text_in_words(node->text, "real imag"))
        return builtin_call(
            inference, node->text[0] == 'i' ? "numpy.imag" : "numpy.real",
            &(struct call){.position = node->position, .name = node->text, .count = 1, .values = &array});
    if (is_view && component >= 0 && component < type.width)
        return view_part(inference, array, part, (int64_t)component * type_size(part.element));
    found = is_view && component >= 0 && !type.width ? last_axis_as_vector(inference, array, node) : NULL;
    /* A guess at the row's length would not make the array one of vectors, as a launch will. */
    int argument = is_view ? array->view.memories[0]->argument : -1;
    bool needs_guess = component >= 0 && argument >= 0 && inference->kernel->given[argument].is_sample && type.rank &&
                       !value_is_constant(array->items[VIEW_SHAPE]);
    return found || type.rank != 1 || needs_guess ? found : row_attribute(inference, array, node->text);
}

static struct value *number_attribute(struct inference *inference, struct value *number, const char *name)
{
    bool is_complex = number->kind == VALUE_COMPLEX;
    if (text_in_words(name, "real value"))
        return is_complex ? number->items[0] : number;
    if (text_equal(name, "imag"))
        return is_complex ? number->items[1]
                          : value_scalar(inference, expr_zero(inference->arena, number->type), number->weak);
    if (text_equal(name, "dtype"))
        return value_static(inference, object_type(inference->arena, (struct declared_type){.element = number->type}));
    if (text_equal(name, "ndim"))
        return value_integer(inference, 0);
    return text_in_words(name, NUMBER_METHODS) ? builtin_method(inference, number, name) : NULL;
}

struct value *vector_attribute(struct inference *inference, struct value *vector, const char *name)
{
    int single = vector_component(name);
    if (single >= 0)
        return single < vector->count ? vector->items[single] : NULL;
    if (strlen(name) > 4 || name[strspn(name, "xyzw")])
        return NULL;
    struct value *picked = value_new(inference, VALUE_VECTOR, (int)strlen(name), NULL);
    picked->type = vector->type;
    for (int i = 0; i < picked->count; i++)
        if (!(picked->items[i] = vector_attribute(inference, vector, (char[]){name[i], '\0'})))
            return NULL;
    return picked;
}

static struct value *vector_property(struct inference *inference, struct value *vector, const struct node *node)
{
    struct value *found = vector_attribute(inference, vector, node->text);
    if (found || text_in_words(node->text, "sort fill"))
        return found;
    if (text_in_words(node->text, ARRAY_METHODS))
        return builtin_method(inference, vector, node->text);
    return text_in_words(node->text, "shape size ndim dtype")
               ? array_property(inference, array_from(inference, vector, node->position), node)
               : NULL;
}

static struct value *time_attribute(struct inference *inference, struct value *time, const char *name)
{
    if (text_equal(name, "dtype"))
        return value_static(inference, object_type(inference->arena, record_of_time(inference->arena, time->text)));
    if (text_equal(name, "view"))
        return builtin_method(inference, time->items[0], name);
    return text_equal(name, "ndim")     ? value_integer(inference, 0)
           : text_equal(name, "astype") ? builtin_method(inference, time, name)
                                        : NULL;
}

static struct value *tuple_attribute(struct inference *inference, struct value *tuple, const struct node *node)
{
    int field = tuple->class ? class_field(tuple->class, node->text) : -1;
    if (field >= 0 && value_is_unset(tuple->items[field]))
        return infer_fail(inference, node->position,
                          "assign it in __init__, and annotate it if the object is an argument",
                          "the field '%s' is read before it has a value", node->text);
    if (field >= 0)
        return tuple->items[field];
    if (tuple->is_list && text_in_words(node->text, LIST_METHODS))
        return builtin_method(inference, tuple, arena_format(inference->arena, "list.%s", node->text));
    struct value *member = class_member(inference, tuple->class, tuple, node);
    return member ? member
           : text_in_words(node->text, tuple->class ? "copy" : "index count")
               ? builtin_method(inference, tuple, node->text)
               : NULL;
}

static struct value *static_attribute(struct inference *inference, struct value *owner, const struct node *node)
{
    if (owner->object->kind == OBJECT_STRING && text_equal(node->text, "format"))
        return builtin_method(inference, owner, node->text);
    if (owner->object->kind == OBJECT_CLASS)
        return class_member(inference, &owner->object->class, owner, node);
    const struct object *member = frontend_attribute(inference->frontend, owner->object, node->text, node->position);
    return member->kind != OBJECT_UNBOUND || member->unbound.name ? value_from_object(inference, member, node) : NULL;
}

const char *attributes_of_value(struct inference *inference, const struct value *value)
{
    if (value_has_axes(value))
        return attributes_of_arrays;
    const struct declared_type *element = value->kind == VALUE_ARRAY ? &value->view.type : NULL;
    int width = element ? element->width : value->kind == VALUE_VECTOR ? value->count : 0;
    if (width)
        return arena_format(inference->arena, "%.*s shape size ndim dtype sum prod min max mean dot astype copy",
                            width < 4 ? 2 * width : 7, "x y z w");
    if (value->kind == VALUE_TIME || (element && record_time_name(element->record)))
        return "dtype view astype";
    if ((element && element->record) || (value->kind == VALUE_TUPLE && value->class))
        return "copy";
    if (element || value_is_number(value))
        return "real imag dtype " NUMBER_METHODS;
    return value->kind == VALUE_TUPLE ? "index count" : "";
}

const char *attribute_hint(struct inference *inference, const struct value *owner, const char *name)
{
    static const char *const array_names[] = {"shape", "size", "ndim", "strides", "dtype"};
    struct suggestion suggestion = {.wanted = name};
    const struct record *record = owner->kind == VALUE_ARRAY ? owner->view.type.record : NULL;
    bool is_array = value_has_axes(owner) && !record, is_tuple = owner->kind == VALUE_TUPLE && !owner->class;
    struct text fields = {.arena = inference->arena};
    int count = record ? record->field_count : owner->kind == VALUE_TUPLE && owner->class ? owner->count : 0;
    for (int i = 0; i < count; i++) {
        const char *field = record ? record->fields[i].name : owner->class->fields.items[i];
        suggestion_offer(&suggestion, field);
        text_format(&fields, "%s%s",
                    i > MOST_NAMED ? ""
                    : i            ? ", "
                                   : "its fields are ",
                    i > MOST_NAMED    ? ""
                    : i == MOST_NAMED ? "..."
                                      : field);
    }
    for (size_t i = 0; value_has_axes(owner) && i < COUNT_OF(array_names); i++)
        suggestion_offer(&suggestion, array_names[i]);
    if (count)
        return suggestion.best ? suggestion_hint(&suggestion, inference->arena) : text_string(&fields);
    if (text_in_words(name, "append extend insert pop remove") && (is_array || is_tuple))
        return owner->is_list ? "a list's length cannot depend on the data; use a local array and a count"
               : is_tuple     ? "make it a list"
                              : "an array cannot grow; use a list, or keep a count";
    if ((is_array || owner->kind == VALUE_VECTOR) &&
        text_in_words(name, "norm length normalized normalize cross inverse determinant"))
        return "call a function: np.linalg.norm, normalize, np.cross, np.linalg.inv or np.linalg.det";
    if (is_tuple && (text_in_words(name, ARRAY_METHODS) || text_in_words(name, "shape size T")))
        return "make it an array with np.array(...)";
    if (is_array && array_type(owner).rank == 1 && !value_is_constant(array_shape(owner).extents[0]) &&
        !name[strspn(name, "xyzw")])
        return "an array of vectors has a last axis of up to 16; as a type, write float32x2[:] or the like";
    return !suggestion.best && is_array ? "work on one element at a time, in a loop"
                                        : suggestion_hint(&suggestion, inference->arena);
}

static struct value *find_attribute(struct inference *inference, struct value *owner, const struct node *node)
{
    struct value *found = NULL;
    switch (owner->kind) {
    case VALUE_SCALAR:
    case VALUE_COMPLEX:
        return number_attribute(inference, owner, node->text);
    case VALUE_VECTOR:
        return vector_property(inference, owner, node);
    case VALUE_TIME:
        return time_attribute(inference, owner, node->text);
    case VALUE_TUPLE:
        return tuple_attribute(inference, owner, node);
    case VALUE_STATIC:
        return static_attribute(inference, owner, node);
    case VALUE_SUPER:
        found = class_member(inference, owner->class, owner, node);
        return !found && text_equal(node->text, "__init__") ? builtin_method(inference, owner, node->text) : found;
    default:
        return NULL;
    }
}

struct value *infer_attribute(struct inference *inference, struct value *owner, const struct node *node)
{
    struct value *found =
        owner->kind == VALUE_ARRAY || owner->kind == VALUE_LAZY ? array_attribute_value(inference, owner, node) : NULL;
    if (found || owner == value_error)
        return found ? found : owner;
    owner = view_load(inference, owner);
    if ((found = find_attribute(inference, owner, node)) || (found = overload_attribute(inference, owner, node)))
        return found;
    return infer_fail(inference, node->position, attribute_hint(inference, owner, node->text),
                      "'%s' is %s, which has no '%s'", infer_quote(inference, node_child(node, 0)),
                      value_describe(inference, owner), node->text);
}
