/* NumPy's .npy format: a magic string, a version, the header's length, a Python dictionary, and the elements. */
#include <stdlib.h>
#include <string.h>

#include "cli/files/formats.h"
#include "cli/memory.h"
#include "cli/report.h"
#include "cli/values/literal.h"
#include "cli/values/record_kind.h"

static const char magic[] = "\x93NUMPY";

enum { MAGIC_BYTES = sizeof magic - 1, HEADER_ALIGNMENT = 64, MAX_HEADER_BYTES = 1 << 20, MAX_RECORD_BYTES = 1 << 30 };

static char type_letter(krn_type type)
{
    if (type_is_signed(type))
        return 'i';
    return "bufc"[type_kind(type)];
}

/* By record_kind. */
static const char kind_letters[] = " MmSU";

/* ---- Reading ---- */

struct reader {
    const char *path;
    struct ndarray *array;
    struct field element; /* whose fields are the array's */
    bool has_big_endian;
};

/* A type string such as "<f4" or "<M8[D]". */
struct type_code {
    bool big_endian;
    char letter;
    size_t size;      /* in bytes or in characters; 0 if the string gives none */
    const char *unit; /* whatever follows */
};

static struct type_code parse_type_code(const char *text)
{
    struct type_code code = {.big_endian = *text == '>'};
    text += *text && strchr("<>|=", *text);
    code.letter = *text;
    text += *text != '\0';
    code.unit = text + strspn(text, "0123456789");
    code.size = code.unit > text ? strtoull(text, NULL, 10) : 0;
    return code;
}

static enum record_kind kind_of_code(struct type_code code)
{
    struct time_unit unit;
    for (enum record_kind kind = RECORD_DATE; kind <= RECORD_TEXT; kind++) {
        if (kind_letters[kind] == code.letter &&
            (kind <= RECORD_DURATION ? code.size == sizeof(int64_t) && time_unit_parse(code.unit, &unit)
                                     : code.size && code.size <= MAX_RECORD_BYTES / sizeof(uint32_t) && !*code.unit))
            return kind;
    }
    return RECORD_PLAIN;
}

static bool read_type_code(struct reader *reader, const char *text, struct field *element)
{
    struct type_code code = parse_type_code(text);
    reader->has_big_endian |= code.big_endian;
    if (kind_of_code(code) != RECORD_PLAIN) {
        record_make(element, kind_of_code(code), code.unit, code.size);
        element->fields->is_big_endian = code.big_endian;
        return true;
    }
    for (krn_type type = KRN_BOOL; type <= KRN_COMPLEX128 && !*code.unit; type++) {
        if (type_letter(type) != code.letter || krn_type_size(type) != code.size)
            continue;
        element->type = type;
        element->element_size = code.size;
        element->is_big_endian = code.big_endian;
        return true;
    }
    if (code.letter == 'O')
        return FAIL(reader->path, "the array holds pickled Python objects; save an array of numbers");
    if (code.letter == 'V' && code.size == 2)
        return FAIL(reader->path,
                    "the element type '%.40s' is raw bytes. If they are bfloat16, which .npy lacks, save them as "
                    "float32, and pass FILE.npy:bfloat16",
                    text);
    return FAIL(reader->path, "the element type '%.40s' is not a number, a time or a string that krn can read", text);
}

static bool read_shape(const struct reader *reader, const struct literal *literal, struct shape *shape)
{
    if (!literal_is_sequence(literal))
        return FAIL(reader->path, "the header is damaged: a shape is not a tuple");
    if (literal->count > KRN_MAX_RANK)
        return FAIL(reader->path, "the array has %zu axes, and the most is %d", literal->count, KRN_MAX_RANK);
    for (shape->rank = 0; shape->rank < (int)literal->count; shape->rank++) {
        const struct literal *item = &literal->items[shape->rank];
        if (item->kind != LITERAL_NUMBER || item->number.kind != NUMBER_INTEGER || item->number.real < 0 ||
            !number_fits(item->number, KRN_INT64))
            return FAIL(reader->path, "the header is damaged: a shape holds something that is no extent");
        shape->extents[shape->rank] = (int64_t)item->number.magnitude;
    }
    return true;
}

/* An entry is (name, type) or (name, type, shape), and the name may be (title, name). */
static const char *field_name(const struct literal *entry)
{
    if (!literal_is_sequence(entry) || entry->count < 2 || entry->count > 3)
        return NULL;
    const struct literal *name = &entry->items[0];
    return name->kind == LITERAL_TUPLE && name->count == 2 ? name->items[1].string : name->string;
}

static bool read_type(struct reader *reader, const struct literal *description, struct field *element);

static bool read_field(struct reader *reader, const struct literal *entry, struct field *record)
{
    const char *name = field_name(entry);
    const struct literal *type = name ? &entry->items[1] : NULL;
    if (!name || (!type->string && type->kind != LITERAL_LIST))
        return FAIL(reader->path, "the header is damaged: a field is not a name and a type");

    struct type_code code = parse_type_code(type->string ? type->string : "");
    struct field padding = {.element_size = code.size}, *field = &padding;
    /* A field joins its record first, so that it is freed after a failure. */
    if (*name || code.letter != 'V' || *code.unit) {
        field = &record->fields[record->field_count++];
        *field = (struct field){.name = copy_text(name, strlen(name)), .offset = record->element_size};
        if (!read_type(reader, type, field))
            return false;
    }
    size_t bytes = 0;
    if (entry->count == 3 && !read_shape(reader, &entry->items[2], &field->shape))
        return false;
    if (field->element_size > MAX_RECORD_BYTES || !shape_bytes(&field->shape, field->element_size, &bytes) ||
        bytes > MAX_RECORD_BYTES - record->element_size)
        return FAIL(reader->path, "the field '%.80s' makes a record larger than %d bytes", name, MAX_RECORD_BYTES);
    record->element_size += bytes;
    return true;
}

static bool read_type(struct reader *reader, const struct literal *description, struct field *element)
{
    if (description->kind == LITERAL_STRING)
        return read_type_code(reader, description->string, element);
    if (description->kind != LITERAL_LIST)
        return FAIL(reader->path, "the header is damaged: 'descr' is neither a type nor a list of fields");
    element->type = KRN_RECORD;
    element->fields = allocate(description->count, sizeof *element->fields);
    for (size_t index = 0; index < description->count; index++) {
        if (!read_field(reader, &description->items[index], element))
            return false;
    }
    return (element->field_count && element->element_size) || FAIL(reader->path, "the records hold no numbers");
}

static bool read_description(struct reader *reader, const struct literal *description)
{
    struct field *element = &reader->element;
    bool done = read_type(reader, description, element);
    reader->array->type = element->type;
    reader->array->element_size = element->element_size;
    reader->array->fields = element->fields;
    reader->array->field_count = element->field_count;
    return done;
}

static const struct literal *look_up(const struct reader *reader, const struct literal *header, const char *key)
{
    for (size_t index = 0; index < header->count; index += 2) {
        if (header->items[index].string && strcmp(header->items[index].string, key) == 0)
            return &header->items[index + 1];
    }
    report(reader->path, "the header is damaged: it has no '%s'", key);
    return NULL;
}

static bool read_dictionary(struct reader *reader, const struct literal *header)
{
    if (header->kind != LITERAL_DICTIONARY)
        return FAIL(reader->path, "the header is damaged: it is not a dictionary");
    const struct literal *description = look_up(reader, header, "descr");
    const struct literal *order = description ? look_up(reader, header, "fortran_order") : NULL;
    const struct literal *shape = order ? look_up(reader, header, "shape") : NULL;
    if (!shape)
        return false;
    if (order->kind != LITERAL_NUMBER || order->number.kind != NUMBER_BOOL)
        return FAIL(reader->path, "the header is damaged: 'fortran_order' is neither True nor False");
    reader->array->fortran_order = order->number.magnitude;
    return read_description(reader, description) && read_shape(reader, shape, &reader->array->shape) &&
           ndarray_check_size(reader->array, reader->path);
}

static bool read_exactly(FILE *file, const char *path, void *data, size_t length)
{
    if (fread(data, 1, length, file) == length)
        return true;
    if (ferror(file))
        return fail_to_read(path);
    return FAIL(path, "the file is cut short: it ends within the .npy header");
}

static char *latin1_to_utf8(const char *text)
{
    unsigned char *result = allocate(2 * strlen(text) + 1, 1);
    unsigned char *next = result;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at >= 0x80)
            *next++ = 0xC0 | *at >> 6;
        *next++ = *at >= 0x80 ? *at & 0xBF : *at;
    }
    return (char *)result;
}

/* The dictionary's text in UTF-8, or NULL. */
static char *read_header_text(FILE *file, const char *path)
{
    unsigned char start[MAGIC_BYTES + 2];
    if (!read_exactly(file, path, start, sizeof start))
        return NULL;
    if (memcmp(start, magic, MAGIC_BYTES) != 0) {
        bool archive = start[0] == 'P' && start[1] == 'K';
        report(path, "this is not a .npy file%s", archive ? " but an archive; end its name in .npz" : "");
        return NULL;
    }
    int version = start[MAGIC_BYTES];
    if (version < 1 || version > 3 || start[MAGIC_BYTES + 1] != 0) {
        report(path, "version %d.%d of the .npy format is unknown", version, start[MAGIC_BYTES + 1]);
        return NULL;
    }
    uint32_t length = 0;
    if (!read_exactly(file, path, &length, version == 1 ? 2 : 4))
        return NULL;
    if (length > MAX_HEADER_BYTES) {
        report(path, "the header is damaged: it claims to be %zu bytes long", (size_t)length);
        return NULL;
    }
    char *bytes = allocate((size_t)length + 1, 1);
    char *text = NULL;
    if (read_exactly(file, path, bytes, length)) {
        if (strlen(bytes) < length)
            report(path, "the header is damaged: it holds a NUL byte");
        else
            text = version == 3 ? copy_text(bytes, length) : latin1_to_utf8(bytes);
    }
    free(bytes);
    return text;
}

static bool read_header(struct reader *reader, FILE *file)
{
    char *text = read_header_text(file, reader->path);
    if (!text)
        return false;
    struct literal header;
    const char *fault = literal_parse(text, &header);
    bool done = fault ? FAIL(reader->path, "the header is damaged at character %td", fault - text + 1)
                      : read_dictionary(reader, &header);
    literal_free(&header);
    free(text);
    return done;
}

static void reverse_bytes(unsigned char *bytes, size_t size)
{
    for (size_t low = 0; low < size / 2; low++) {
        unsigned char kept = bytes[low];
        bytes[low] = bytes[size - 1 - low];
        bytes[size - 1 - low] = kept;
    }
}

static void swap_elements(const struct field *element, unsigned char *data, size_t count)
{
    size_t bytes = count * element->element_size;
    size_t size = element->is_big_endian ? krn_type_size(type_component(element->type)) : 0;
    for (size_t start = 0; size && start < bytes; start += size)
        reverse_bytes(data + start, size);
    for (size_t which = 0; which < element->field_count; which++) {
        const struct field *field = &element->fields[which];
        size_t own_count = shape_count(&field->shape);
        for (size_t start = field->offset; own_count && start < bytes; start += element->element_size)
            swap_elements(field, data + start, own_count);
    }
}

static bool read_elements(const struct reader *reader, FILE *file)
{
    struct ndarray *array = reader->array;
    size_t bytes = ndarray_bytes(array);
    size_t length = 0;
    if (!read_up_to(file, reader->path, bytes, &array->data, &length))
        return false;
    if (length < bytes)
        return FAIL(reader->path, "the file is cut short: it has %zu of the array's %zu bytes", length, bytes);
    if (fgetc(file) != EOF)
        return FAIL(reader->path,
                    "the file goes on after the array's %zu bytes: it is damaged, or holds several arrays", bytes);
    if (ferror(file))
        return fail_to_read(reader->path);

    if (reader->has_big_endian)
        swap_elements(&reader->element, array->data, shape_count(&array->shape));
    return true;
}

bool npy_read(FILE *file, const char *path, struct ndarray *array)
{
    struct reader reader = {.path = path, .array = array};
    return read_header(&reader, file) && read_elements(&reader, file);
}

/* ---- Writing ---- */

bool npy_can_hold(const char *path, const struct ndarray *array)
{
    return array->type != KRN_BFLOAT16 ||
           FAIL(path,
                "the .npy format has no bfloat16; store the result in an array of float32, which holds it exactly");
}

static void write_type(FILE *header, const struct field *element);

static void write_shape(FILE *header, const struct shape *shape)
{
    char *text = shape_text(shape);
    fputs(text, header);
    free(text);
}

static void write_padding(FILE *header, size_t bytes)
{
    if (bytes)
        fprintf(header, "('', '|V%zu'), ", bytes);
}

static void write_fields(FILE *header, const struct field *record)
{
    size_t end = 0;
    fputc('[', header);
    for (const struct field *field = record->fields; field < record->fields + record->field_count; field++) {
        write_padding(header, field->offset - end);
        fputs("('", header);
        for (const char *at = field->name; *at; at++)
            fprintf(header, "%s%c", *at == '\'' || *at == '\\' ? "\\" : "", *at);
        fputs("', ", header);
        write_type(header, field);
        if (field->shape.rank) {
            fputs(", ", header);
            write_shape(header, &field->shape);
        }
        fputs("), ", header);
        end = field->offset + shape_count(&field->shape) * field->element_size;
    }
    write_padding(header, record->element_size - end);
    fputc(']', header);
}

static void write_type(FILE *header, const struct field *element)
{
    enum record_kind kind = record_kind(element);
    if (kind == RECORD_DATE || kind == RECORD_DURATION)
        fprintf(header, "'<%c8%s'", kind_letters[kind], record_unit_text(element));
    else if (kind != RECORD_PLAIN)
        fprintf(header, "'%c%c%zu'", kind == RECORD_BYTES ? '|' : '<', kind_letters[kind],
                shape_count(&element->fields->shape));
    else if (element->type == KRN_RECORD)
        write_fields(header, element);
    else
        fprintf(header, "'%c%c%zu'", element->element_size == 1 ? '|' : '<', type_letter(element->type),
                element->element_size);
}

static char *header_text(const struct ndarray *array)
{
    struct draft draft;
    FILE *header = draft_open(&draft);
    fputs("{'descr': ", header);
    struct field element = ndarray_element(array);
    write_type(header, &element);
    fprintf(header, ", 'fortran_order': %s, 'shape': ", array->fortran_order ? "True" : "False");
    write_shape(header, &array->shape);
    fputs(", }", header);
    return draft_close(&draft);
}

/* The oldest version that can hold the header: 2 has room for a long one, and 3 for UTF-8. */
static int version_for(const char *header)
{
    for (const char *at = header; *at; at++) {
        if ((unsigned char)*at >= 0x80)
            return 3;
    }
    return strlen(header) + HEADER_ALIGNMENT > UINT16_MAX ? 2 : 1;
}

void npy_write(FILE *file, const struct ndarray *array)
{
    char *header = header_text(array);
    int version = version_for(header);
    size_t length_bytes = version == 1 ? 2 : 4;
    size_t before = MAGIC_BYTES + 2 + length_bytes;
    uint32_t length = (uint32_t)(((before + strlen(header)) / HEADER_ALIGNMENT + 1) * HEADER_ALIGNMENT - before);
    fprintf(file, "%s%c%c", magic, version, 0);
    fwrite(&length, 1, length_bytes, file);
    fprintf(file, "%-*s\n", (int)length - 1, header);
    fwrite(array->data, 1, ndarray_bytes(array), file);
    free(header);
}
