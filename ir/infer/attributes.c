/* What follows a dot. */
#include <ctype.h>

#include "ir/infer/inference.h"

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
    return method;
}

static struct value *class_member(struct inference *inference, const struct class_object *class, struct value *owner,
                                  const struct node *node)
{
    const struct object *member =
        class && class->frame ? frontend_lookup_here(inference->frontend, frame_end(class->frame), node->text) : NULL;
    if (!member || member->kind != OBJECT_FUNCTION || member->function.marks.is_static)
        return member ? value_from_object(inference, member, node) : NULL;
    struct value *method =
        value_new(inference, VALUE_METHOD, 2, (struct value *[]){owner, value_static(inference, member)});
    if (!member->function.marks.is_property)
        return method;
    return call_value(inference, method, &(struct call){.position = node->position, .name = node->text});
}

/* A record has the methods of the file's class with the same fields. */
static const struct class_object *class_of_record(struct inference *inference, const struct record *record)
{
    struct frame *module = inference->frontend->main;
    for (int i = module->scope->bindings.count - 1; i >= 0; i--) {
        const struct binding *binding = module->scope->bindings.items[i];
        if (!binding->scope || binding->scope->kind != SCOPE_CLASS)
            continue;
        const struct object *object = frontend_binding_value(inference->frontend, module, binding);
        bool same = object->kind == OBJECT_CLASS && object->class.fields.count == record->field_count;
        for (int field = 0; same && field < record->field_count; field++)
            same = text_equal(object->class.fields.items[field], record->fields[field].name);
        if (same)
            return &object->class;
    }
    return NULL;
}

static struct value *array_property(struct inference *inference, struct value *array, const struct node *node)
{
    const char *name = node->text;
    struct declared_type type = array->view.type;
    struct arena *arena = inference->arena;
    if (text_in_words(name, "shape strides")) {
        struct value *tuple = value_new(inference, VALUE_TUPLE, type.rank, array->items + VIEW_SHAPE);
        struct expr *unit = expr_int64(arena, type_size(array->view.memories[0]->type));
        for (int axis = 0; name[1] == 't' && axis < type.rank; axis++)
            tuple->items[axis] =
                value_scalar(inference, expr_binary(arena, OP_MULTIPLY, view_stride(array, axis), unit), false);
        return tuple;
    }
    if (text_equal(name, "size"))
        return value_scalar(inference, view_size(inference, array), false);
    if (text_equal(name, "ndim"))
        return value_integer(inference, type.rank);
    if (text_in_words(name, "itemsize nbytes")) {
        int bytes = type.record ? (int)type.record->size : type_size(type.element) * (type.width ? type.width : 1);
        struct expr *count = name[0] == 'n' ? view_size(inference, array) : expr_int64(arena, 1);
        return value_scalar(inference, expr_binary(arena, OP_MULTIPLY, count, expr_int64(arena, bytes)), false);
    }
    if (text_equal(name, "flat"))
        return view_reshape(inference, array,
                            value_new(inference, VALUE_TUPLE, 1, (struct value *[]){value_integer(inference, -1)}),
                            node);
    if (text_equal(name, "view"))
        return builtin_method(inference, array, "array_view");
    if (text_equal(name, "T"))
        return view_transpose(inference, array);
    type.rank = 0;
    if (text_equal(name, "dtype"))
        return value_static(inference, object_type(arena, type));
    return text_in_words(name, "sum prod min max mean var std argmin argmax any all fill reshape ravel transpose")
               ? builtin_method(inference, array, name)
               : NULL;
}

/* A short last axis serves as a vector. That changes the argument's shape everywhere, so inference starts again. */
static struct value *last_axis_as_vector(struct inference *inference, const struct value *array)
{
    const struct memory *memory = array->view.memories[0];
    struct kernel *kernel = inference->kernel;
    if (memory->argument < 0 || array->view.type.rank != 1 || array->view.type.record ||
        kernel->given[memory->argument].rank < 2)
        return NULL;
    const struct argument_use *use = &kernel->uses[memory->argument];
    int64_t width = kernel->facts[use->fact + ARRAY_SHAPE + use->rank - 1];
    if (kernel->arguments[memory->argument].vector_width || width < 1 || width > 16)
        return inference->restart ? value_error : NULL;
    kernel->arguments[memory->argument].vector_width = (int)width;
    inference->restart = true;
    return value_error;
}

static struct value *array_attribute_value(struct inference *inference, struct value *array, const struct node *node)
{
    struct declared_type type = array->view.type, part = {.element = type_part(type.element), .rank = type.rank};
    int component = vector_component(node->text);
    /* As in Numba, a field hides an attribute of the same name only in one record. */
    struct value *found = type.rank ? array_property(inference, array, node) : NULL;
    if (!found && type.record)
        found = view_field(inference, array, node->text);
    if (!found && type.record && !type.rank)
        found = class_member(inference, class_of_record(inference, type.record), array, node);
    if (!found && !type.rank && node_child(node, 0)->kind == NODE_NAME && text_in_words(node->text, "shape size"))
        found = array_property(inference, array, node);
    if (found)
        return found;
    if (type_is_complex(type.element) && text_in_words(node->text, "real imag"))
        return view_part(inference, array, part, node->text[0] == 'i' ? type_size(part.element) : 0);
    if (component >= 0 && component < type.width)
        return view_part(inference, array, part, (int64_t)component * type_size(part.element));
    return component >= 0 && !type.width ? last_axis_as_vector(inference, array) : NULL;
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
    return text_in_words(name, "conjugate conj view item bit_count") ? builtin_method(inference, number, name) : NULL;
}

/* .x, or several at once as in .xy. */
static struct value *vector_attribute(struct inference *inference, struct value *vector, const char *name)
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

static const char *attribute_hint(struct inference *inference, const struct value *owner, const char *name)
{
    static const char *const array_names[] = {"shape", "size", "ndim", "strides", "dtype"};
    struct suggestion suggestion = {.wanted = name};
    const struct record *record = owner->kind == VALUE_ARRAY ? owner->view.type.record : NULL;
    for (int i = 0; record && i < record->field_count; i++)
        suggestion_offer(&suggestion, record->fields[i].name);
    for (size_t i = 0; owner->kind == VALUE_ARRAY && i < COUNT_OF(array_names); i++)
        suggestion_offer(&suggestion, array_names[i]);
    for (int i = 0; owner->kind == VALUE_TUPLE && owner->class && i < owner->count; i++)
        suggestion_offer(&suggestion, owner->class->fields.items[i]);
    if (!suggestion.best && text_in_words(name, "append extend insert pop copy"))
        return "a kernel cannot allocate; use a local array and a count";
    if (owner->kind == VALUE_ARRAY && owner->view.type.rank == 1 && !record && vector_component(name) >= 0)
        return "an array of vectors has a last axis of up to 16; as a type, write float32x2[:] or the like";
    if ((!suggestion.best || text_equal(name, "astype")) && owner->kind == VALUE_ARRAY && owner->view.type.rank &&
        !record)
        return "work on one element at a time, in a loop";
    return suggestion_hint(&suggestion, inference->arena);
}

struct value *infer_attribute(struct inference *inference, struct value *owner, const struct node *node)
{
    struct value *found = owner->kind == VALUE_ARRAY ? array_attribute_value(inference, owner, node) : NULL;
    if (found || owner == value_error)
        return found ? found : owner;
    owner = view_load(inference, owner);
    if (value_is_number(owner))
        found = number_attribute(inference, owner, node->text);
    else if (owner->kind == VALUE_VECTOR)
        found = vector_attribute(inference, owner, node->text);
    for (int i = 0; owner->kind == VALUE_TUPLE && owner->class && i < owner->count; i++)
        if (text_equal(owner->class->fields.items[i], node->text))
            return owner->items[i];
    if (owner->kind == VALUE_TUPLE)
        found = text_equal(node->text, "index") && !owner->class ? builtin_method(inference, owner, node->text)
                                                                 : class_member(inference, owner->class, owner, node);
    if (value_is_static(owner, OBJECT_STRING) && text_equal(node->text, "format"))
        return builtin_method(inference, owner, node->text);
    if (owner->kind == VALUE_STATIC) {
        const struct object *member =
            frontend_attribute(inference->frontend, owner->object, node->text, node->position);
        if (member->kind != OBJECT_UNBOUND || member->unbound.name)
            found = value_from_object(inference, member, node);
    }
    if (found)
        return found;
    return infer_fail(inference, node->position, attribute_hint(inference, owner, node->text),
                      "'%s' is %s, which has no '%s'", infer_quote(inference, node_child(node, 0)),
                      value_describe(inference, owner), node->text);
}
