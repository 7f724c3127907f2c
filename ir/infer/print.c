/* Values as text, for print and for the message of a fault. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/format.h"

enum {
    MOST_PRINTED = 32, /* CUDA's limit for one printf */
    MOST_FORMATS = 256 /* among which one print chooses */
};

static void add_text(struct inference *inference, struct pieces *pieces, const char *text)
{
    PUSH(inference->arena, pieces->list, (struct piece){.text = text});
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

static bool add_complex(struct inference *inference, struct pieces *pieces, struct value *value, const char *specifier)
{
    struct arena *arena = inference->arena;
    add_text(inference, pieces, specifier ? "" : "(");
    pieces_add(inference, pieces, value->items[0], specifier);
    add_text(inference, pieces, specifier ? "" : " + ");
    /* With a specifier, the imaginary part's sign stands between the two. */
    struct specifier parsed;
    const char *imaginary = specifier;
    if (specifier && !specifier_parse(arena, specifier, &parsed))
        imaginary = arena_format(arena, "+%s.%d%c", parsed.alternate ? "#" : "",
                                 parsed.precision < 0 ? 6 : parsed.precision, parsed.type ? parsed.type : 'f');
    pieces_add(inference, pieces, value->items[1], imaginary);
    add_text(inference, pieces, specifier ? "j" : "j)");
    return true;
}

/* A tuple, a vector or a struct. */
static bool add_items(struct inference *inference, struct pieces *pieces, struct value *value, const char *specifier)
{
    const struct class_object *class = value->kind == VALUE_TUPLE ? value->class : NULL;
    add_text(inference, pieces, class ? class->name : "");
    add_text(inference, pieces, value->is_list ? "[" : "(");
    for (int i = 0; i < value->count; i++) {
        add_text(inference, pieces, i ? ", " : "");
        add_text(inference, pieces, class ? arena_format(inference->arena, "%s=", class->fields.items[i]) : "");
        if (!pieces_add(inference, pieces, value->items[i], specifier))
            return false;
    }
    add_text(inference, pieces,
             value->is_list                                             ? "]"
             : value->count == 1 && !class && value->kind != VALUE_TIME ? ",)"
                                                                        : ")");
    return true;
}

static bool add_record(struct inference *inference, struct pieces *pieces, struct value *value, const char *specifier)
{
    const struct record *record = value->view.type.record;
    add_text(inference, pieces, "(");
    for (int i = 0; i < record->field_count; i++) {
        const char *name = record->fields[i].name;
        add_text(inference, pieces, arena_format(inference->arena, "%s%s=", i ? ", " : "", name));
        struct value *field = view_field(inference, value, name);
        if (!field || !pieces_add(inference, pieces, field, specifier))
            return false;
    }
    add_text(inference, pieces, ")");
    return true;
}

/* As NumPy lays it out, but with no padding to line up the columns. `depth` counts the brackets that are open. */
static bool add_array(struct inference *inference, struct pieces *pieces, struct value *array, const char *specifier,
                      int depth)
{
    int length = array_short_length(inference, array, MOST_PRINTED);
    if (length < 0)
        return false;
    bool has_rows = array_type(array).rank > 1;
    add_text(inference, pieces, "[");
    for (int i = 0; i < length && pieces->numbers <= MOST_PRINTED; i++) {
        struct value *row = array_at(inference, array, 1, (struct expr *[]){expr_int64(inference->arena, i)});
        add_text(inference, pieces, !i ? "" : has_rows ? arena_format(inference->arena, "\n%*s", depth + 1, "") : " ");
        frontend_spend(inference->frontend, 1);
        if (has_rows ? !add_array(inference, pieces, row, specifier, depth + 1)
                     : !pieces_add(inference, pieces, row, specifier))
            return false;
    }
    add_text(inference, pieces, "]");
    return true;
}

static bool add_string(struct inference *inference, struct pieces *pieces, struct value *string)
{
    if (string->count && value_is_static(string->items[0], OBJECT_NONE))
        return pieces_add(inference, pieces, string->items[2], string->items[1]->object->text);
    for (int i = 0; i < string->count; i++)
        if (!pieces_add(inference, pieces, string->items[i], NULL))
            return false;
    return true;
}

bool pieces_add(struct inference *inference, struct pieces *pieces, struct value *value, const char *specifier)
{
    value = view_load(inference, spread_axes(inference, value));
    if (value->kind == VALUE_SCALAR) {
        PUSH(inference->arena, pieces->list, (struct piece){.number = value, .specifier = specifier});
        pieces->numbers++;
        return true;
    }
    if (value_is_static(value, OBJECT_STRING) || value_is_static(value, OBJECT_NONE)) {
        add_text(inference, pieces, value->object->kind == OBJECT_NONE ? "None" : value->object->text);
        return true;
    }
    if (value->kind == VALUE_FORMAT)
        return add_string(inference, pieces, value);
    if (value->kind == VALUE_COMPLEX)
        return add_complex(inference, pieces, value, specifier);
    if (value->kind == VALUE_TIME) {
        add_text(inference, pieces, value->text);
        return add_items(inference, pieces, value, specifier);
    }
    if (value->kind == VALUE_ARRAY || value->kind == VALUE_LAZY)
        return value_has_axes(value) ? add_array(inference, pieces, value, specifier, 0)
                                     : add_record(inference, pieces, value, specifier);
    return (value->kind == VALUE_TUPLE || value->kind == VALUE_VECTOR) &&
           add_items(inference, pieces, value, specifier);
}

/* The part of a tuple or an f-string that cannot be shown. */
static struct value *culprit_in(struct inference *inference, struct value *value)
{
    for (int i = 0; (value->kind == VALUE_TUPLE || value->kind == VALUE_FORMAT) && i < value->count; i++)
        if (!pieces_add(inference, &(struct pieces){0}, value->items[i], NULL))
            return culprit_in(inference, value->items[i]);
    return value;
}

struct value *pieces_refuse(struct inference *inference, struct value *value, const char *name,
                            struct position position)
{
    value = culprit_in(inference, value);
    if (value_has_axes(value))
        return infer_fail(inference, position, "print its elements in a loop",
                          "%s takes an array only if its shape is known when compiling, with up to %d numbers, not %s",
                          name, MOST_PRINTED, value_describe(inference, value));
    return infer_fail(inference, position, NULL, "%s takes numbers, strings, tuples, structs and short arrays, not %s",
                      name, value_describe(inference, value));
}

/* A fault's message has only plain decimal integers, so it drops a width, and takes no other specifier. */
bool value_format(struct inference *inference, struct value *value, struct formatted *formatted)
{
    struct pieces pieces = {0};
    if (!pieces_add(inference, &pieces, value, NULL))
        return false;
    for (const struct piece *piece = pieces.list.items; piece < pieces.list.items + pieces.list.count; piece++) {
        struct specifier specifier = {0};
        if (piece->specifier)
            specifier_parse(inference->arena, piece->specifier, &specifier);
        if (specifier.type && specifier.type != 'd')
            return false;
        if (piece->number)
            PUSH(inference->arena, formatted->operands, piece->number->expr);
        for (const char *at = piece->number ? "\1" : piece->text; *at; at++)
            text_append(&formatted->text, *at == 1 && !piece->number ? " " : at, 1);
    }
    return true;
}

/* One printf for each combination of the pieces' spellings, since the output of two could be parted by another
 * thread's.
 */
struct printing {
    int count;
    const struct spellings *pieces;
    const struct spelling **chosen;
};

static void add_print(struct inference *inference, const struct printing *printing, struct block *block)
{
    struct text text = {.arena = inference->arena};
    struct expr *operands[MOST_PRINTED];
    int count = 0;
    for (int i = 0; i < printing->count; i++) {
        text_add(&text, printing->chosen[i]->text);
        if (printing->chosen[i]->operand)
            operands[count++] = printing->chosen[i]->operand;
    }
    frontend_spend(inference->frontend, printing->count);
    block_effect(inference->arena, block, inference->position, EFFECT_PRINT, count, operands)->text =
        text_string(&text);
}

static void choose_spellings(struct inference *inference, const struct printing *printing, int first,
                             struct block *block)
{
    for (int i = first; i < printing->count; i++) {
        const struct spellings *piece = &printing->pieces[i];
        for (int way = 0; way < piece->list.count - 1; way++) {
            printing->chosen[i] = &piece->list.items[way];
            struct stmt *branch =
                block_if(inference->arena, block, inference->position, printing->chosen[i]->condition);
            choose_spellings(inference, printing, i + 1, &branch->body);
            block = &branch->otherwise;
        }
        printing->chosen[i] = &piece->list.items[piece->list.count - 1];
    }
    add_print(inference, printing, block);
}

static struct value *print_pieces(struct inference *inference, const struct pieces *pieces, struct position position)
{
    int count = pieces->list.count, formats = 1;
    if (pieces->numbers > MOST_PRINTED)
        return infer_fail(inference, position, "print them in several calls", "'print' takes up to %d numbers",
                          MOST_PRINTED);
    struct spellings *spellings = NEW_ARRAY(inference->arena, struct spellings, count);
    for (int i = 0; i < count; i++) {
        spellings[i] = piece_spellings(inference, &pieces->list.items[i]);
        if ((formats *= spellings[i].list.count) > MOST_FORMATS)
            return infer_fail(inference, position,
                              "print them in several calls, or make the numbers unsigned and pad them with zeros",
                              "'print' has too many numbers whose layout depends on their value, as with '%s'",
                              pieces->list.items[i].specifier);
    }
    struct printing printing = {count, spellings, NEW_ARRAY(inference->arena, const struct spelling *, count)};
    choose_spellings(inference, &printing, 0, inference->block);
    return value_none(inference);
}

struct value *builtin_print(struct inference *inference, const struct call *call)
{
    struct pieces pieces = {0};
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
        add_text(inference, &pieces, i ? separator : "");
        if (!pieces_add(inference, &pieces, call->values[i], NULL))
            return pieces_refuse(inference, call->values[i], "'print'", call->position);
    }
    add_text(inference, &pieces, end);
    return print_pieces(inference, &pieces, call->position);
}
