/* The information is DWARF, of version 2 to 4, in two sections of .b8 to .b64 directives. `.debug_info` is a tree of
 * entries, each a code and then values. `.debug_abbrev` says, for each code, what kind of entry it is, and which
 * attributes follow in which forms. A kernel's entry has a child for each parameter, which refers to its type's entry.
 */
#include "runtime/cuda/debug_info.h"

#include <stdlib.h>

#include "support/text.h"

/* DWARF's own numbers. */
enum {
    TAG_ARRAY = 0x01,
    TAG_CLASS = 0x02,
    TAG_ENUMERATION = 0x04,
    TAG_PARAMETER = 0x05,
    TAG_POINTER = 0x0f,
    TAG_REFERENCE = 0x10,
    TAG_STRUCT = 0x13,
    TAG_TYPEDEF = 0x16,
    TAG_BASE = 0x24,
    TAG_CONST = 0x26,
    TAG_FUNCTION = 0x2e,
    TAG_VOLATILE = 0x35,
    TAG_RESTRICT = 0x37
};
enum {
    ATTRIBUTE_NAME = 0x03,
    ATTRIBUTE_SIZE = 0x0b,
    ATTRIBUTE_FIRST_ADDRESS = 0x11,
    ATTRIBUTE_ENCODING = 0x3e,
    ATTRIBUTE_TYPE = 0x49,
    ATTRIBUTE_LINKAGE_NAME = 0x6e,
    ATTRIBUTE_OLD_LINKAGE_NAME = 0x2007
};
enum {
    ENCODING_BOOL = 2,
    ENCODING_FLOAT = 4,
    ENCODING_SIGNED = 5,
    ENCODING_SIGNED_CHAR = 6,
    ENCODING_UNSIGNED_CHAR = 8
};
enum { UNIT_HEADER_BYTES = 11, LONGEST_TYPE_CHAIN = 64 };

/* After a failure, reads give 0. */
struct cursor {
    const unsigned char *at, *end;
    bool has_failed;
};

struct abbreviation {
    uint64_t code, tag;
    bool has_children;
    struct cursor attributes;
};

struct entry {
    uint64_t tag; /* 0 ends a list of children */
    bool has_children, has_code;
    const char *name, *linkage_name;
    uint64_t type, size, encoding;
};

struct reader {
    struct cursor info;
    LIST(struct abbreviation) abbreviations;
};

/* ---- Bytes ---- */

/* A label counts as 0, since no attribute that matters here holds one. */
static struct cursor assemble(struct arena *arena, const char *ptx, const char *section)
{
    struct text bytes = {.arena = arena};
    const char *at = strstr(ptx, section);
    const char *end = at ? strchr(at, '}') : NULL;
    while (end && (at = strstr(at, "\n.b")) && at < end) {
        char *next = NULL;
        size_t size = strtoul(at + 3, &next, 10) / 8;
        for (at = next; *at == ' ' || *at == ','; at += 1 + strcspn(at + 1, ",\n")) {
            uint64_t value = strtoull(at + 1, NULL, 0);
            text_append(&bytes, (const char *)&value, size < sizeof value ? size : sizeof value);
        }
    }
    const unsigned char *start = (const unsigned char *)text_string(&bytes);
    return (struct cursor){start, start + bytes.length, false};
}

static const unsigned char *take(struct cursor *cursor, uint64_t size)
{
    cursor->has_failed |= size > (uint64_t)(cursor->end - cursor->at);
    if (cursor->has_failed)
        return NULL;
    cursor->at += size;
    return cursor->at - size;
}

static uint64_t take_fixed(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const unsigned char *bytes = take(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

/* Seven bits to a byte, the lowest first. The top bit says that more follow. */
static uint64_t take_variable(struct cursor *cursor)
{
    uint64_t value = 0, byte = 0x80;
    for (int shift = 0; byte & 0x80; shift += 7) {
        byte = take_fixed(cursor, 1);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
    }
    return value;
}

/* Gives a number, or sets `*text`, or skips a block. */
static uint64_t take_value(struct cursor *cursor, uint64_t form, const char **text)
{
    /* By DWARF's number for the form: the size of a number, or of a block's length. */
    static const unsigned char numbers[] = {[0x01] = 8, [0x05] = 2, [0x06] = 4, [0x07] = 8, [0x0b] = 1, [0x0c] = 1,
                                            [0x11] = 1, [0x12] = 2, [0x13] = 4, [0x14] = 8, [0x17] = 4};
    static const unsigned char blocks[] = {[0x03] = 2, [0x04] = 4, [0x0a] = 1};
    enum { STRING = 0x08, BLOCK = 0x09, SIGNED = 0x0d, UNSIGNED = 0x0f, REFERENCE = 0x15, EXPRESSION = 0x18, PRESENT };
    if (form < COUNT_OF(numbers) && numbers[form])
        return take_fixed(cursor, numbers[form]);
    if (form == SIGNED || form == UNSIGNED || form == REFERENCE)
        return take_variable(cursor);
    if (form < COUNT_OF(blocks) && blocks[form])
        take(cursor, take_fixed(cursor, blocks[form]));
    else if (form == BLOCK || form == EXPRESSION)
        take(cursor, take_variable(cursor));
    else if (form == STRING)
        *text = (const char *)take(cursor, strlen((const char *)cursor->at) + 1);
    else
        cursor->has_failed |= form != PRESENT;
    return 0;
}

/* ---- Entries ---- */

static void read_abbreviations(struct reader *reader, struct arena *arena, struct cursor cursor)
{
    for (uint64_t code; (code = take_variable(&cursor));) {
        struct abbreviation abbreviation = {.code = code, .tag = take_variable(&cursor)};
        abbreviation.has_children = take_fixed(&cursor, 1);
        abbreviation.attributes = cursor;
        for (uint64_t attribute = 1; attribute; take_variable(&cursor))
            attribute = take_variable(&cursor);
        PUSH(arena, reader->abbreviations, abbreviation);
    }
}

/* Codes count from 1. */
static struct entry read_entry(const struct reader *reader, struct cursor *cursor)
{
    uint64_t code = take_variable(cursor);
    if (!code)
        return (struct entry){0};
    if (code > (uint64_t)reader->abbreviations.count || reader->abbreviations.items[code - 1].code != code) {
        cursor->has_failed = true;
        return (struct entry){0};
    }
    struct abbreviation abbreviation = reader->abbreviations.items[code - 1];
    struct entry entry = {.tag = abbreviation.tag, .has_children = abbreviation.has_children};
    for (uint64_t attribute; (attribute = take_variable(&abbreviation.attributes));) {
        const char *text = NULL;
        uint64_t number = take_value(cursor, take_variable(&abbreviation.attributes), &text);
        entry.has_code |= attribute == ATTRIBUTE_FIRST_ADDRESS;
        if (attribute == ATTRIBUTE_NAME)
            entry.name = text;
        else if (attribute == ATTRIBUTE_LINKAGE_NAME || attribute == ATTRIBUTE_OLD_LINKAGE_NAME)
            entry.linkage_name = text;
        else if (attribute == ATTRIBUTE_TYPE)
            entry.type = number;
        else if (attribute == ATTRIBUTE_SIZE)
            entry.size = number;
        else if (attribute == ATTRIBUTE_ENCODING)
            entry.encoding = number;
    }
    return entry;
}

/* No type, which is void, has the tag 0. */
static struct entry read_type(const struct reader *reader, uint64_t offset)
{
    struct cursor cursor = reader->info;
    return offset && take(&cursor, offset) ? read_entry(reader, &cursor) : (struct entry){0};
}

/* ---- Parameters ---- */

static krn_type number_type(const struct entry *type)
{
    if (type->size != 1 && type->size != 2 && type->size != 4 && type->size != 8)
        return TYPE_NONE;
    if (type->tag == TAG_ENUMERATION)
        return type_integer((int)type->size, true);
    if (type->encoding == ENCODING_FLOAT)
        return type->size == 8 ? KRN_FLOAT64 : type->size == 4 ? KRN_FLOAT32 : TYPE_NONE;
    if (type->encoding >= ENCODING_SIGNED && type->encoding <= ENCODING_UNSIGNED_CHAR)
        return type_integer((int)type->size, type->encoding <= ENCODING_SIGNED_CHAR);
    return type->encoding == ENCODING_BOOL ? KRN_BOOL : TYPE_NONE;
}

/* Follows the type through typedefs, qualifiers, one pointer and the axes of what that points to. */
static struct declaration declare(const struct reader *reader, const struct entry *parameter)
{
    struct declaration declaration = {.kind = PARAMETER_VALUE, .name = parameter->name};
    struct entry type = read_type(reader, parameter->type);
    for (int step = 0; step < LONGEST_TYPE_CHAIN; step++, type = read_type(reader, type.type)) {
        bool is_pointer = type.tag == TAG_POINTER || type.tag == TAG_REFERENCE;
        if (is_pointer && declaration.kind == PARAMETER_VALUE)
            declaration = (struct declaration){.kind = PARAMETER_ARRAY, .name = parameter->name};
        else if (type.tag == TAG_CONST)
            declaration.is_const = declaration.kind == PARAMETER_ARRAY;
        else if (type.tag == TAG_TYPEDEF)
            declaration.spelling = declaration.spelling ? declaration.spelling : type.name;
        else if (type.tag != TAG_VOLATILE && type.tag != TAG_RESTRICT && type.tag != TAG_ARRAY)
            break;
    }
    if (!declaration.spelling)
        declaration.spelling = type.name ? type.name : type.tag ? "an unnamed type" : "void";
    /* An enum's values are numbers, but an array for a pointer to one may have either sign. */
    if (type.tag == TAG_BASE || (type.tag == TAG_ENUMERATION && declaration.kind == PARAMETER_VALUE)) {
        declaration.type = number_type(&type);
        declaration.is_character = text_equal(type.name, "char");
    } else if ((type.tag == TAG_STRUCT || type.tag == TAG_CLASS) && type.name) {
        signature_knows_type(&declaration, type.name);
    }
    return declaration;
}

void debug_info_read(struct arena *arena, const char *ptx, const char *entry, struct signature *signature)
{
    struct reader reader = {.info = assemble(arena, ptx, ".section\t.debug_info")};
    read_abbreviations(&reader, arena, assemble(arena, ptx, ".section\t.debug_abbrev"));
    struct cursor cursor = reader.info;
    take(&cursor, UNIT_HEADER_BYTES);
    struct entry kernel = {0};
    while (!cursor.has_failed && !(kernel.tag == TAG_FUNCTION && kernel.has_code &&
                                   text_equal(kernel.linkage_name ? kernel.linkage_name : kernel.name, entry)))
        kernel = read_entry(&reader, &cursor);

    LIST(struct declaration) parameters = {0};
    for (int depth = kernel.has_children; depth > 0 && !cursor.has_failed;) {
        struct entry child = read_entry(&reader, &cursor);
        if (depth == 1 && child.tag == TAG_PARAMETER)
            PUSH(arena, parameters, declare(&reader, &child));
        depth += child.tag ? child.has_children : -1;
    }
    *signature = (struct signature){!cursor.has_failed, parameters.count, parameters.items};
}
