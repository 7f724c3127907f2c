/* `text % values` and `text.format(values)`, where the text is a constant. The parser turns an f-string's field that
 * has a specifier into the latter. */
#include <ctype.h>
#include <stdlib.h>

#include "ir/infer/format.h"

struct formatter {
    struct inference *inference;
    struct arena *arena;
    struct position position;
    bool is_percent;
    int count;
    struct value **values;
    const char **names;
    int next;        /* of the values that are taken in turn */
    bool is_indexed; /* a field has named its value by number */
    struct pieces pieces;
};

struct field {
    struct value *value;
    bool as_string, is_quoted; /* by !s and !r, or %s and %r */
    const char *specifier;
    const char *written; /* the specifier as the user has it */
};

static bool fail(const struct formatter *formatter, const char *hint, const char *message)
{
    infer_fail(formatter->inference, formatter->position, hint, "%s", message);
    return false;
}

static bool refuse(const struct formatter *formatter, const struct field *field, const char *hint)
{
    return fail(formatter, hint,
                arena_format(formatter->arena, "%s cannot be printed with the format '%s'",
                             value_describe(formatter->inference, field->value), field->written));
}

static void add_text(struct formatter *formatter, const char *text, size_t length)
{
    PUSH(formatter->arena, formatter->pieces.list,
         (struct piece){.text = arena_string(formatter->arena, text, length)});
}

/* As Python's repr. */
static const char *quoted(struct arena *arena, const char *string)
{
    struct text text = {.arena = arena};
    char quote = strchr(string, '\'') && !strchr(string, '"') ? '"' : '\'';
    text_append(&text, &quote, 1);
    for (; *string; string++) {
        if (strchr("\n\r\t", *string))
            text_format(&text, "\\%c", *string == '\n' ? 'n' : *string == '\r' ? 'r' : 't');
        else if (iscntrl((unsigned char)*string))
            text_format(&text, "\\x%02x", (unsigned)*string);
        else
            text_format(&text, "%s%c", *string == quote || *string == '\\' ? "\\" : "", *string);
    }
    text_append(&text, &quote, 1);
    return text_string(&text);
}

/* A value that has no numbers is laid out when compiling. */
static bool add_constant(struct formatter *formatter, const struct field *field, const struct specifier *specifier,
                         const struct pieces *pieces)
{
    bool is_string = value_is_static(field->value, OBJECT_STRING) || field->value->kind == VALUE_FORMAT;
    bool is_numeric = (specifier->type && specifier->type != 's') || specifier->sign || specifier->alternate;
    if (is_numeric && (is_string || field->value->kind == VALUE_STATIC))
        return refuse(formatter, field, "text takes an alignment and a width, as in >8 or %8s");
    struct text text = {.arena = formatter->arena};
    for (int i = 0; i < pieces->list.count; i++)
        text_add(&text, pieces->list.items[i].text);
    const char *shown = is_string && field->is_quoted ? quoted(text.arena, text_string(&text)) : text_string(&text);
    shown = is_numeric ? shown : specifier_pad(text.arena, specifier, shown);
    add_text(formatter, shown, strlen(shown));
    return true;
}

/* A number that is turned into text before it is padded goes to the left, and a boolean is then a word. */
static const char *as_string(struct arena *arena, const struct specifier *specifier, krn_type type)
{
    char align = (char)(specifier->align && specifier->align != '=' ? specifier->align : '<');
    return arena_format(arena, "%s%c%d%s", specifier->fill, align, specifier->width, type == KRN_BOOL ? "s" : "");
}

/* NULL, or why the specifier does not suit the value as a whole. */
static const char *why_not(const struct field *field, const struct specifier *specifier)
{
    const struct value *value = field->value;
    if (field->as_string && ((specifier->type && specifier->type != 's') || specifier->precision >= 0 ||
                             specifier->sign || specifier->alternate))
        return "give the number a format of its own, as in .3f, with no conversion to a string";
    if (value->kind == VALUE_FORMAT || (field->as_string && value->kind != VALUE_SCALAR))
        return "its length is not known when compiling, so give each of its numbers a width";
    if (value->kind == VALUE_COMPLEX && (specifier->width || !specifier->type || !strchr("eEfFgG", specifier->type)))
        return "write f, e or g with no width, or format .real and .imag apart";
    return NULL;
}

static bool add_field(struct formatter *formatter, const struct field *field)
{
    struct specifier specifier;
    const char *hint = specifier_parse(formatter->arena, field->specifier, &specifier);
    if (hint)
        return refuse(formatter, field, hint);
    bool is_plain = field->as_string ? !specifier.width && specifier.precision < 0 && !specifier.sign &&
                                           (!specifier.type || specifier.type == 's')
                                     : !*field->specifier;
    bool pads_number = !is_plain && field->as_string && field->value->kind == VALUE_SCALAR;
    const char *own = is_plain      ? NULL
                      : pads_number ? as_string(formatter->arena, &specifier, field->value->type)
                                    : field->specifier;
    struct pieces pieces = {0};
    if (!pieces_add(formatter->inference, &pieces, field->value, own)) {
        pieces_refuse(formatter->inference, field->value, "a format", formatter->position);
        return false;
    }
    if (!pieces.numbers)
        return add_constant(formatter, field, &specifier, &pieces);
    if (own && (hint = why_not(field, &specifier)))
        return refuse(formatter, field, hint);
    for (int i = 0; i < pieces.list.count; i++) {
        const struct piece *piece = &pieces.list.items[i];
        if (own && piece->number && !(pads_number && piece->number->type == KRN_BOOL)) {
            specifier_parse(formatter->arena, own, &specifier);
            if ((hint = specifier_check(&specifier, piece->number->type, formatter->is_percent)))
                return refuse(formatter, field, hint);
        }
        PUSH(formatter->arena, formatter->pieces.list, *piece);
    }
    return true;
}

static struct value *string_value(struct inference *inference, const char *text)
{
    return value_static(inference, object_text(inference->arena, OBJECT_STRING, text));
}

static struct value *finish(struct formatter *formatter)
{
    struct inference *inference = formatter->inference;
    struct value *string = value_new(inference, VALUE_FORMAT, formatter->pieces.list.count, NULL);
    for (int i = 0; i < formatter->pieces.list.count; i++) {
        const struct piece *piece = &formatter->pieces.list.items[i];
        string->items[i] = piece->number ? piece->number : string_value(inference, piece->text);
        if (piece->number && piece->specifier)
            string->items[i] = value_new(
                inference, VALUE_FORMAT, 3,
                (struct value *[]){value_none(inference), string_value(inference, piece->specifier), piece->number});
    }
    return string;
}

/* These return NULL after an error. */

static struct value *value_at(struct formatter *formatter, long index)
{
    if (index < formatter->count && !(formatter->names && formatter->names[index]))
        return formatter->values[index];
    fail(formatter, NULL, "the format has more fields than it is given values");
    return NULL;
}

/* What a value inside a specifier puts there. */
static const char *nested_text(struct formatter *formatter, const struct value *value)
{
    if (value && value_is_constant(value))
        return arena_format(formatter->arena, "%lld", (long long)value->expr->range.low);
    if (value && value_is_static(value, OBJECT_STRING))
        return value->object->text;
    if (value)
        fail(formatter, "use a literal, or a constant from outside the kernel",
             "a width or a precision must be a constant integer");
    return NULL;
}

/* ---- The % operator ---- */

static const char *read_percent_count(struct formatter *formatter, const char **at)
{
    size_t length = **at == '*' ? 1 : strspn(*at, "0123456789");
    const char *text = arena_string(formatter->arena, *at, length);
    *at += length;
    return *text == '*' ? nested_text(formatter, value_at(formatter, formatter->next++)) : text;
}

/* `start` is at the percent sign. Returns what follows the conversion. */
static const char *add_conversion(struct formatter *formatter, const char *start)
{
    struct arena *arena = formatter->arena;
    const char *flags = arena_string(arena, start + 1, strspn(start + 1, "#0- +")), *at = start + 1 + strlen(flags);
    const char *width = read_percent_count(formatter, &at), *precision = "";
    bool has_precision = *at == '.';
    at += has_precision;
    if (!width || (has_precision && !(precision = read_percent_count(formatter, &at))))
        return NULL;
    at += *at && strchr("hlL", *at);
    struct field field = {.written = arena_string(arena, start, (size_t)(at - start) + (*at != 0)),
                          .as_string = *at == 's' || *at == 'r',
                          .is_quoted = *at == 'r'};
    if (!*at || !strchr("diuoxXeEfFgGcsr", *at)) {
        fail(formatter, *at == '(' ? "use an f-string" : "end it with d, x, f, e, g or s; for a percent sign, write %%",
             arena_format(arena, "'%s' is not a format that a kernel knows", field.written));
        return NULL;
    }
    if (!(field.value = value_at(formatter, formatter->next++)))
        return NULL;
    bool is_left = strchr(flags, '-') || *width == '-', is_number = !field.as_string;
    const char *align = is_left ? "<" : is_number && strchr(flags, '0') ? "0=" : ">";
    const char *sign = !is_number ? "" : strchr(flags, '+') ? "+" : strchr(flags, ' ') ? " " : "";
    field.specifier = arena_format(arena, "%s%s%s%s%s%s%c", align, sign, is_number && strchr(flags, '#') ? "#" : "",
                                   width + strspn(width, "-0"), has_precision ? ".0" : "", precision,
                                   field.as_string     ? 's'
                                   : strchr("iu", *at) ? 'd'
                                                       : *at);
    return add_field(formatter, &field) ? at + 1 : NULL;
}

static int count_conversions(const char *text)
{
    int count = 0;
    for (; (text = strchr(text, '%')); text += text[1] == '%' ? 2 : 1)
        count += text[1] != '%';
    return count;
}

struct value *format_percent(struct inference *inference, struct value *text, struct value *operand,
                             struct position position)
{
    const char *at = text->object->text;
    bool has_items = operand->kind == VALUE_TUPLE || operand->kind == VALUE_VECTOR;
    bool spreads = has_items && ((operand->kind == VALUE_TUPLE && !operand->class) || count_conversions(at) > 1);
    struct formatter formatter = {.inference = inference,
                                  .arena = inference->arena,
                                  .position = position,
                                  .is_percent = true,
                                  .count = spreads ? operand->count : 1,
                                  .values = spreads ? operand->items : &operand};
    while (at && *at) {
        size_t length = strcspn(at, "%");
        bool is_doubled = at[length] && at[length + 1] == '%';
        add_text(&formatter, at, length + is_doubled);
        at += length;
        at = is_doubled ? at + 2 : *at ? add_conversion(&formatter, at) : at;
    }
    if (at && formatter.next < formatter.count)
        return infer_fail(inference, position, NULL, "the format has fewer fields than it is given values");
    return at ? finish(&formatter) : value_error;
}

/* ---- The method ---- */

static struct value *read_name(struct formatter *formatter, const char **at)
{
    const char *name = arena_string(formatter->arena, *at, strcspn(*at, "!:{}"));
    *at += strlen(name);
    bool is_number = *name && !name[strspn(name, "0123456789")];
    formatter->is_indexed |= is_number;
    formatter->next += !*name;
    if (formatter->is_indexed && formatter->next) {
        fail(formatter, NULL, "the format numbers some of its fields, but not all");
        return NULL;
    }
    if (is_number || !*name)
        return value_at(formatter, is_number ? strtol(name, NULL, 10) : formatter->next - 1);
    for (int i = 0; formatter->names && i < formatter->count; i++)
        if (text_equal(formatter->names[i], name))
            return formatter->values[i];
    fail(formatter, strpbrk(name, ".[") ? "pass that part by itself, or use an f-string" : NULL,
         arena_format(formatter->arena, "the format is given no value named '%s'", name));
    return NULL;
}

static const char *close_field(struct formatter *formatter, const char *at)
{
    if (*at != '}')
        fail(formatter, "a field is {name!r:specifier}, with each part optional; for a brace, write {{",
             "a field of the format is malformed, or never closed");
    return *at == '}' ? at + 1 : NULL;
}

/* `at` is just inside the brace. Returns what follows the field. */
static const char *add_braces(struct formatter *formatter, const char *at)
{
    struct field field = {.value = read_name(formatter, &at)};
    if (!field.value)
        return NULL;
    field.as_string = at[0] == '!' && (at[1] == 's' || at[1] == 'r');
    field.is_quoted = field.as_string && at[1] == 'r';
    at += field.as_string ? 2 : 0;
    struct text specifier = {.arena = formatter->arena};
    bool has_specifier = *at == ':';
    for (at += has_specifier; has_specifier && *at && *at != '}';) {
        if (*at++ != '{') {
            text_append(&specifier, at - 1, 1);
            continue;
        }
        const char *nested = nested_text(formatter, read_name(formatter, &at));
        if (!nested || !(at = close_field(formatter, at)))
            return NULL;
        text_add(&specifier, nested);
    }
    field.specifier = field.written = text_string(&specifier);
    at = close_field(formatter, at);
    return at && add_field(formatter, &field) ? at : NULL;
}

static struct value *call_method(struct inference *inference, const struct call *call)
{
    struct formatter formatter = {.inference = inference,
                                  .arena = inference->arena,
                                  .position = call->position,
                                  .count = call->count - 1,
                                  .values = call->values + 1,
                                  .names = call->names ? call->names + 1 : NULL};
    const char *at = call->values[0]->object->text;
    while (at && *at) {
        size_t length = strcspn(at, "{}");
        bool is_doubled = at[length] && at[length + 1] == at[length];
        add_text(&formatter, at, length + is_doubled);
        at += length;
        if (*at == '}' && !is_doubled)
            return infer_fail(inference, call->position, "for a brace, write }}", "a '}' in the format closes nothing");
        at = is_doubled ? at + 2 : *at ? add_braces(&formatter, at + 1) : at;
    }
    return at ? finish(&formatter) : value_error;
}

static struct value *call_function(struct inference *inference, const struct call *call)
{
    struct formatter formatter = {.inference = inference, .arena = inference->arena, .position = call->position};
    if (call->values[1] && !value_is_static(call->values[1], OBJECT_STRING))
        return builtin_refuse(inference, call, 1, "a constant string for the specifier");
    const char *specifier = call->values[1] ? call->values[1]->object->text : "";
    struct field field = {.value = call->values[0], .specifier = specifier, .written = specifier};
    return add_field(&formatter, &field) ? finish(&formatter) : value_error;
}

const struct builtin format_builtins[] = {
    {"method.", "format", "*", call_method, 0, NULL},
    {"builtins.", "format", "value format_spec?", call_function, 0, NULL},
    {0},
};
