/* Values as text, for print and for the message of a fault. */
#include "ir/infer/inference.h"

enum { MOST_PRINTED = 32 }; /* CUDA's limit for one printf */

static void add_literal(struct formatted *formatted, const char *text)
{
    for (; *text; text++)
        text_append(&formatted->text, *text == 1 ? " " : text, 1);
}

/* A tuple of the three axes for threadIdx and its kin. Any other value stays. */
static struct value *spread_axes(struct inference *inference, struct value *value)
{
    const char *name = value_is_static(value, OBJECT_PATH) ? text_after(value->object->text, "numba.cuda.") : NULL;
    if (!name || !text_in_words(name, "threadIdx blockIdx blockDim gridDim"))
        return value;
    struct value *axes = value_new(inference, VALUE_TUPLE, 3, NULL);
    for (int axis = 0; axis < axes->count; axis++)
        axes->items[axis] =
            builtin_value(inference, arena_format(inference->arena, "%s.%c", value->object->text, "xyz"[axis]));
    return axes;
}

bool value_format(struct inference *inference, struct value *value, struct formatted *formatted)
{
    value = spread_axes(inference, value);
    if (value->kind == VALUE_SCALAR) {
        text_add(&formatted->text, "\1");
        PUSH(inference->arena, formatted->operands, value->expr);
        return true;
    }
    if (value_is_static(value, OBJECT_STRING) || value_is_static(value, OBJECT_NONE)) {
        add_literal(formatted, value->object->kind == OBJECT_NONE ? "None" : value->object->text);
        return true;
    }
    bool bare = value->kind == VALUE_FORMAT, is_complex = value->kind == VALUE_COMPLEX;
    bool shown = bare || is_complex || value->kind == VALUE_TUPLE || value->kind == VALUE_VECTOR;
    for (int i = 0; shown && i < value->count; i++) {
        text_add(&formatted->text, bare ? "" : !i ? "(" : is_complex ? " + " : ", ");
        shown = value_format(inference, value->items[i], formatted);
    }
    text_add(&formatted->text, bare ? "" : is_complex ? "j)" : value->count == 1 ? ",)" : value->count ? ")" : "()");
    return shown;
}

struct value *builtin_print(struct inference *inference, const struct call *call)
{
    struct formatted formatted = {.text = {.arena = inference->arena}};
    const char *separator = " ", *end = "\n";
    int count = call->count;
    for (; count && call->names && call->names[count - 1]; count--) {
        const char *name = call->names[count - 1];
        if (!text_in_words(name, "sep end") || !value_is_static(call->values[count - 1], OBJECT_STRING))
            return infer_fail(inference, call->position, NULL,
                              "'print' takes only 'sep' and 'end' by name, each a string");
        *(name[0] == 's' ? &separator : &end) = call->values[count - 1]->object->text;
    }
    for (int i = 0; i < count; i++) {
        add_literal(&formatted, i ? separator : "");
        if (!value_format(inference, call->values[i], &formatted))
            return builtin_refuse(inference, call, i, "numbers, strings and tuples");
    }
    add_literal(&formatted, end);
    if (formatted.operands.count > MOST_PRINTED)
        return infer_fail(inference, call->position, "print them in several calls", "'print' takes up to %d numbers",
                          MOST_PRINTED);
    block_effect(inference->arena, inference->block, inference->position, EFFECT_PRINT, formatted.operands.count,
                 formatted.operands.items)
        ->text = text_string(&formatted.text);
    return value_none(inference);
}

struct value *format_percent(struct inference *inference, struct value *text, struct value *operand,
                             struct position position)
{
    return infer_fail(inference, position, FORMAT_HINT, "'%%' does not apply to %s and %s",
                      value_describe(inference, text), value_describe(inference, operand));
}

static struct value *call_format(struct inference *inference, const struct call *call)
{
    return infer_fail(inference, call->position, FORMAT_HINT, "a string has no 'format' in a kernel");
}

const struct builtin format_builtins[] = {
    {"method.", "format", "*", call_format, 0, NULL},
    {0},
};
