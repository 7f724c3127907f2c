#include "frontend/object.h"

#include "support/text.h"

const struct object *arguments_get(const struct arguments *arguments, int position, const char *name)
{
    for (int i = 0; i < arguments->count; i++)
        if (arguments->names[i] ? text_equal(arguments->names[i], name) : i == position)
            return arguments->values[i];
    return NULL;
}

struct object *object_new(struct arena *arena, enum object_kind kind)
{
    struct object *object = NEW(arena, struct object);
    object->kind = kind;
    return object;
}

struct object *object_unbound(struct arena *arena, struct position position, const char *format, ...)
{
    struct object *object = object_new(arena, OBJECT_UNBOUND);
    va_list arguments;
    va_start(arguments, format);
    object->unbound = (struct unbound){.reason = arena_format_list(arena, format, arguments), .position = position};
    va_end(arguments);
    return object;
}

const struct object *object_number(struct arena *arena, struct number number)
{
    struct object *object = object_new(arena, OBJECT_NUMBER);
    object->number = number;
    return object;
}

const struct object *object_integer(struct arena *arena, wide_int value)
{
    return object_number(arena, (struct number){.type = KRN_INT64, .untyped = true, .integer = value});
}

const struct object *object_boolean(struct arena *arena, bool value)
{
    return object_number(arena, (struct number){.type = KRN_BOOL, .untyped = true, .integer = value});
}

const struct object *object_text(struct arena *arena, enum object_kind kind, const char *text)
{
    struct object *object = object_new(arena, kind);
    object->text = text;
    return object;
}

const struct object *object_type(struct arena *arena, struct declared_type type)
{
    struct object *object = object_new(arena, OBJECT_TYPE);
    object->type = type;
    return object;
}

const struct object *object_deferred(struct arena *arena, const struct object *callee,
                                     const struct arguments *arguments, struct position position)
{
    for (int i = 0; i < arguments->count; i++)
        if (arguments->values[i]->kind == OBJECT_UNBOUND)
            return NULL;
    struct object *object = object_new(arena, OBJECT_DEFERRED);
    size_t bytes = sizeof(void *) * (size_t)arguments->count;
    object->partial = (struct partial_call){
        callee,
        {arguments->count, arena_copy(arena, arguments->values, bytes), arena_copy(arena, arguments->names, bytes)},
        position};
    return object;
}

struct object *object_tuple(struct arena *arena, int count)
{
    struct object *object = object_new(arena, OBJECT_TUPLE);
    object->tuple.count = count;
    object->tuple.items = NEW_ARRAY(arena, const struct object *, count);
    return object;
}

bool object_is_path(const struct object *object, const char *path)
{
    return object->kind == OBJECT_PATH && text_equal(object->text, path);
}

int object_truth(const struct object *object)
{
    if (object->kind == OBJECT_NUMBER)
        return (int)number_convert(object->number, KRN_BOOL).integer;
    if (object->kind == OBJECT_STRING)
        return object->text[0] != '\0';
    if (object->kind == OBJECT_TUPLE || object->kind == OBJECT_DICTIONARY)
        return object->tuple.count != 0;
    if (object_is_unbound(object) || object->kind == OBJECT_ARRAY || object->kind == OBJECT_PATH ||
        object->kind == OBJECT_DEFERRED)
        return -1;
    return object->kind != OBJECT_NONE;
}

static int compare(const struct object *left, const struct object *right, int64_t *steps, int depth)
{
    struct declared_type one, other;
    struct number same;
    /* Tuples may share their items, and so be far larger than the text that made them. */
    *steps += 4 + (left->kind == OBJECT_STRING ? (int64_t)strlen(left->text) / 64 : 0);
    if (*steps > LIMIT_STEPS || depth > LIMIT_NESTING || object_is_unbound(left) || object_is_unbound(right))
        return -1;
    if (left->kind == OBJECT_NONE || right->kind == OBJECT_NONE)
        return left->kind == right->kind;
    if ((left->kind == OBJECT_TYPE || right->kind == OBJECT_TYPE) && type_from_object(left, &one) &&
        type_from_object(right, &other))
        return one.element == other.element && one.rank == other.rank && one.width == other.width;
    if (left->kind == OBJECT_DEFERRED || right->kind == OBJECT_DEFERRED)
        return -1;
    if (left->kind == OBJECT_PATH || right->kind == OBJECT_PATH)
        return left->kind == right->kind && text_equal(left->text, right->text) ? 1 : -1;
    if (left->kind != right->kind)
        return left->kind == OBJECT_ARRAY || right->kind == OBJECT_ARRAY ? -1 : 0;
    if (left->kind == OBJECT_NUMBER)
        return number_binary(OPERATOR_EQUAL, left->number, right->number, &same) ? (int)same.integer : -1;
    if (left->kind == OBJECT_STRING)
        return text_equal(left->text, right->text);
    if (left->kind == OBJECT_MODULE)
        return left->module == right->module;
    if (left->kind == OBJECT_FUNCTION && left->function.syntax == right->function.syntax)
        return 1;
    if (left->kind != OBJECT_TUPLE)
        return left == right ? 1 : -1;
    int equal = left->tuple.count == right->tuple.count;
    for (int i = 0; i < left->tuple.count && equal == 1; i++)
        equal = compare(left->tuple.items[i], right->tuple.items[i], steps, depth + 1);
    return equal;
}

int object_equal(const struct object *left, const struct object *right)
{
    return compare(left, right, &(int64_t){0}, 0);
}

int object_equal_counted(const struct object *left, const struct object *right, int64_t *steps)
{
    return compare(left, right, steps, 0);
}
