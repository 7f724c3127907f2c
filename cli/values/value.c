#include "cli/values/value.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/files/formats.h"
#include "cli/memory.h"
#include "cli/report.h"
#include "cli/values/generate.h"

enum { MAX_PLACE_LENGTH = 100 };

static const char states_prefix[] = "xoroshiro:";

size_t name_length(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    if (isdigit(*at) || *at == '.')
        return 0;
    while (isalnum(*at) || *at == '_' || *at == '.' || *at >= 0x80)
        at++;
    return (size_t)((const char *)at - text);
}

/* ---- Parsing ---- */

/* Matches "float32", or a vector such as "float32x2". */
static bool is_scalar_type(const char *text)
{
    const char *lanes = strrchr(text, 'x');
    if (lanes && lanes[1] && !lanes[1 + strspn(lanes + 1, "0123456789")] && type_named(text, (size_t)(lanes - text)))
        return true;
    return type_named(text, strlen(text));
}

/* Matches "NAME[:, ::1]" and the like, whatever the name: the library knows more types than there are elements. With a
 * fixed extent the name must be a type's, since TABLE[:, 3] is an expression. */
static bool is_array_type(const char *text)
{
    const char *axes = text + name_length(text);
    char *name = copy_text(text, (size_t)(axes - text));
    bool is_known = is_scalar_type(name);
    free(name);
    return axes > text && *axes == '[' && (is_known || strchr(axes, ':')) &&
           strcmp(axes + 1 + strspn(axes + 1, is_known ? ":, 0123456789" : ":,1 "), "]") == 0;
}

/* What follows "cl." or any other module's name. */
static const char *without_module(const char *text)
{
    const char *dot = memrchr(text, '.', name_length(text));
    return dot ? dot + 1 : text;
}

/* Matches Clyther's "cl.global_memory('f')". The library reads what is in the brackets. */
static bool is_clyther_memory(const char *text)
{
    const char *name = without_module(text);
    return (strstr(name, "global_memory(") == name || strstr(name, "constant_memory(") == name) &&
           name[strlen(name) - 1] == ')';
}

/* Matches "c_int" and "cl.cl_float2", but not a name of the file's own such as "c_scale". */
static bool is_clyther_number(const char *text)
{
    static const char stems[] = " bool byte ubyte char uchar short ushort int uint long ulong longlong ulonglong "
                                "size_t ssize_t half float double ";
    const char *name = without_module(text), *stem = strchr(name, '_');
    if (!stem || (strstr(name, "c_") != name && strstr(name, "cl_") != name))
        return false;
    size_t length = strcspn(++stem, "0123456789");
    char *word = format_text(" %.*s ", (int)length, stem);
    bool is_known = !strchr(stem, ' ') && strstr(stems, word) && !stem[length + strspn(stem + length, "0123456789")];
    free(word);
    return is_known;
}

static bool parse_scalar(struct value *value, struct number number, krn_type type)
{
    bool untyped = !type && !kind_is_whole(number.kind);
    if (untyped)
        type = number.kind == NUMBER_REAL ? KRN_FLOAT64 : KRN_COMPLEX128;
    else if (!type && number.kind == NUMBER_BOOL)
        type = KRN_BOOL;
    else if (!type)
        type = !number_fits(number, KRN_INT64) && number_fits(number, KRN_UINT64) ? KRN_UINT64 : KRN_INT64;
    if (!check_typed_number(number, type, value->place))
        return false;

    if (untyped) {
        value->arg = krn_untyped(type, number.real, number.imaginary);
    } else if (!kind_is_whole(type_kind(type))) {
        krn_type part = type_component(type);
        value->arg = krn_floating(type, round_to_type(number.real, part), round_to_type(number.imaginary, part));
    } else {
        int64_t bits = 0;
        number_store(&bits, KRN_INT64, number);
        value->arg = krn_integer(type, bits);
    }
    return true;
}

static bool parse_random_states(struct value *value, const char *text)
{
    struct ndarray *array = &value->array;
    uint64_t count = 0;
    if (!scan_count(&text, INT64_MAX, &count) || *text++ != ':' || !scan_count(&text, UINT64_MAX, &value->seed) ||
        *text)
        return FAIL(value->place, "random states are written xoroshiro:COUNT:SEED, with two whole numbers");
    value->is_array = value->is_random_states = true;
    *array = (struct ndarray){.type = KRN_RECORD, .shape = {1, {(int64_t)count}}, .field_count = 2};
    array->fields = allocate(array->field_count, sizeof *array->fields);
    for (size_t index = 0; index < array->field_count; index++) {
        array->fields[index] = (struct field){.name = format_text("s%zu", index),
                                              .offset = array->element_size,
                                              .type = KRN_UINT64,
                                              .element_size = sizeof(uint64_t)};
        array->element_size += sizeof(uint64_t);
    }
    return ndarray_check_size(array, value->place);
}

/* The text of a VALUE, parted from the ":TYPE" at its end. */
struct spelling {
    const char *whole;
    char *body;
    const char *suffix; /* NULL if there is none */
    krn_type type;      /* 0 if the suffix names none */
    const char *member; /* of an archive, after the body's end; or NULL */
};

/* FILE.npz:MEMBER or FILE.npz:MEMBER:TYPE. A member's name may be any text, so only a known type is taken off it. */
static struct spelling split_member(const char *text, const char *colon)
{
    const char *last = strrchr(colon, ':');
    struct spelling spelling = {.whole = text, .type = type_named(last + 1, strlen(last + 1))};
    spelling.suffix = spelling.type ? last + 1 : NULL;
    spelling.body = copy_text(text, spelling.type ? (size_t)(last - text) : strlen(text));
    if (spelling.body[colon - text]) {
        spelling.body[colon - text] = '\0';
        spelling.member = spelling.body + (colon - text) + 1;
    }
    return spelling;
}

static struct spelling split_type(const char *text)
{
    const char *colon = strrchr(text, ':'), *archive = strcasestr(text, ".npz:");
    if (archive)
        return split_member(text, strchr(archive, ':'));
    struct spelling spelling = {.whole = text};
    if (colon && colon[1] && !colon[1 + name_length(colon + 1)] && format_of_input(text) == FORMAT_UNKNOWN) {
        spelling.suffix = colon + 1;
        spelling.type = type_named(spelling.suffix, strlen(spelling.suffix));
    }
    spelling.body = copy_text(text, spelling.suffix ? (size_t)(colon - text) : strlen(text));
    return spelling;
}

static bool parse_file(struct value *value, const struct spelling *spelling)
{
    const char *path = spelling->body;
    struct member member = {spelling->member ? spelling->member : value->name, !spelling->member};
    if (!format_read(path, member, &value->array))
        return false;
    bool is_image = format_of_input(path) == FORMAT_PNG || format_of_input(path) == FORMAT_JPEG;
    double white = value->array.from_16_bit_image ? UINT16_MAX : UINT8_MAX;
    return !spelling->type || ndarray_convert(&value->array, spelling->type, is_image ? white : 1, path);
}

/* Whatever is no number, list, rule or file is for the compiler to evaluate, unless it is plainly a slip. */
static bool parse_expression(struct value *value, const struct spelling *spelling, const char *fault)
{
    const char *body = spelling->body;
    if (strchr(body, '.') && access(body, F_OK) == 0)
        return FAIL(value->place, "only .npy, .npz, .png and .jpg files can be read as arrays");
    if (body[0] == '[' && fault && (spelling->suffix || !*fault)) {
        if (!*fault)
            return FAIL(value->place, "the list has no closing bracket");
        return FAIL(value->place, "expected a number, a comma or a bracket at '%.20s'", fault);
    }
    if (spelling->suffix && !strstr(body, "lambda"))
        return FAIL(value->place,
                    "'%.80s' is not a number, a list, an array's file, or zeros, ones, arange or "
                    "random with a shape, so it takes no ':%s'",
                    body, spelling->suffix);
    value->arg = krn_expression(spelling->whole);
    return true;
}

static bool parse_spelling(struct value *value, const struct spelling *spelling, enum value_use use)
{
    const char *body = spelling->body;
    struct literal literal;
    const char *fault = literal_parse(body, &literal);
    bool is_number = !fault && literal.kind == LITERAL_NUMBER;
    bool is_list = !fault && literal.kind == LITERAL_LIST;
    bool is_file = format_of_input(body) != FORMAT_UNKNOWN;
    value->is_array = is_list || is_file || generate_knows(body);

    bool done = false;
    if (!is_number && !value->is_array)
        done = parse_expression(value, spelling, fault);
    else if (spelling->suffix && !spelling->type)
        report(value->place,
               "'%s' is not a type; the types are bool, int8 to int64, uint8 to uint64, float16, "
               "bfloat16, float32, float64, complex64 and complex128",
               spelling->suffix);
    else if (is_number)
        done = parse_scalar(value, literal.number, spelling->type);
    else if (is_list)
        done = generate_from_list(&literal, spelling->type, &value->array, value->place);
    else if (is_file)
        done = parse_file(value, spelling);
    else
        done =
            generate_from_rule(body, spelling->type, value->name, use != VALUE_FOR_TYPE, &value->array, value->place);
    literal_free(&literal);
    return done;
}

bool value_parse(struct value *value, const char *operand, enum value_use use)
{
    size_t length = strcspn(operand, "=");
    const char *text = operand + length + 1;
    value->name = copy_text(operand, length);
    value->place = format_text("%.*s%s", MAX_PLACE_LENGTH, operand, strlen(operand) > MAX_PLACE_LENGTH ? "..." : "");

    if (!text[strspn(text, " ")])
        return FAIL(value->place, "the value is missing");
    if (strncmp(text, states_prefix, strlen(states_prefix)) == 0)
        return parse_random_states(value, text + strlen(states_prefix));
    bool is_array = is_array_type(text) || is_clyther_memory(text);
    if (use == VALUE_FOR_TYPE && (is_array || is_scalar_type(text) || is_clyther_number(text))) {
        value->arg = krn_typed(text);
        return true;
    }
    if (use == VALUE_FOR_LAUNCH && is_array)
        return FAIL(value->place, "this is a type, and a launch needs a value, such as zeros:4x4:float32 or data.npy");

    struct spelling spelling = split_type(text);
    bool done = parse_spelling(value, &spelling, use);
    free(spelling.body);
    return done;
}

/* ---- To and from the library ---- */

static krn_record *new_record(const struct field *element, krn_error **error)
{
    krn_record *record = krn_record_new(element->element_size, error);
    for (const struct field *field = element->fields; field < element->fields + element->field_count; field++) {
        const struct shape *shape = &field->shape;
        krn_record *inner = field->type == KRN_RECORD ? new_record(field, error) : NULL;
        if (inner)
            krn_record_add_record(record, field->name, field->offset, inner, shape->rank, shape->extents, error);
        else
            krn_record_add(record, field->name, field->offset, field->type, shape->rank, shape->extents, error);
        krn_record_free(inner);
    }
    return record;
}

static krn_array *new_storage(const struct value *value, krn_device *device, krn_error **error)
{
    const struct ndarray *array = &value->array;
    if (value->is_random_states)
        return krn_array_new_random_states(device, array->shape.extents[0], value->seed, 0, error);

    /* An array in Fortran order is the transpose of one in C order. */
    struct shape shape = array->shape;
    for (int axis = 0; array->fortran_order && axis < shape.rank; axis++)
        shape.extents[axis] = array->shape.extents[shape.rank - 1 - axis];
    if (array->type != KRN_RECORD)
        return krn_array_new(device, array->type, shape.rank, shape.extents, error);

    struct field element = ndarray_element(array);
    krn_record *record = new_record(&element, error);
    krn_array *storage = krn_array_new_records(device, record, shape.rank, shape.extents, error);
    krn_record_free(record);
    return storage;
}

/* The library does not know which operand an array came from. */
static bool report_at_value(const struct value *value, krn_error *error)
{
    if (error)
        fprintf(stderr, "%s: ", value->place);
    return report_if_failed(error);
}

bool value_upload(struct value *value, krn_device *device)
{
    if (!value->is_array)
        return true;
    struct ndarray *array = &value->array;
    krn_error *error = NULL;
    value->storage = new_storage(value, device, &error);
    if (array->data)
        krn_array_write(value->storage, array->data, ndarray_bytes(array), &error);
    free(array->data);
    array->data = NULL;
    if (array->fortran_order) {
        int64_t strides[KRN_MAX_RANK] = {0};
        shape_strides(&array->shape, true, strides);
        value->view = krn_array_view(value->storage, 0, array->shape.rank, array->shape.extents, strides, &error);
    }
    value->arg = krn_array_arg(value->view ? value->view : value->storage);
    return report_at_value(value, error);
}

bool value_download(struct value *value)
{
    if (!ndarray_allocate(&value->array, value->place))
        return false;
    krn_error *error = NULL;
    krn_array_read(value->storage, value->array.data, ndarray_bytes(&value->array), &error);
    return report_at_value(value, error);
}

void value_free(struct value *value)
{
    krn_array_free(value->view);
    krn_array_free(value->storage);
    ndarray_free(&value->array);
    free(value->place);
    free(value->name);
}
