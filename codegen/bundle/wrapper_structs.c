/* The structs in the header of `krn build`.
 *
 * A struct's tag holds a hash of its name and its layout, and has a guard of its own. So two headers that hold the same
 * struct declare one type, under each one's prefix, and no name can be one that the program has given its own struct.
 */
#include <stdlib.h>

#include "codegen/bundle/wrapper.h"

const char *wrapper_c_type(krn_type type)
{
    static const char *const types[] = {NULL,      "bool",     "int8_t",   "int16_t",  "int32_t",  "int64_t",
                                        "uint8_t", "uint16_t", "uint32_t", "uint64_t", "uint16_t", "float",
                                        "double",  "float",    "double",   "void",     "uint16_t"};
    _Static_assert(COUNT_OF(types) == TYPE_COUNT, "one for each type");
    return types[type];
}

const char *wrapper_constant(struct arena *arena, krn_type type)
{
    char *name = arena_format(arena, "KRN_%s", krn_type_name(type));
    for (char *at = name; *at; at++)
        *at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
    return name;
}

const char *wrapper_spell(struct arena *arena, const char *text)
{
    struct text name = {.arena = arena};
    bool has_gap = false;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_digit = *at >= '0' && *at <= '9', is_letter = (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';
        if (is_digit || is_letter || *at >= 0x80) {
            text_add(&name, name.length ? has_gap ? "_" : "" : is_digit ? "item" : "");
            text_format(&name, *at < 0x80 ? "%c" : *at >= 0xC0 || !name.length ? "u%02x" : "%02x", *at);
        }
        has_gap = !is_digit && !is_letter && *at < 0x80;
    }
    return name.length ? text_string(&name) : "unnamed";
}

/* ---- Members ---- */

/* The keywords of C and C++, and the macros and types that a program is likely to have. A member may have any other
 * name, such as `min`, though a kernel's variable may not. */
static const char reserved[] =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class "
    "co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype "
    "default "
    "delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long "
    "mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch "
    "template this thread_local throw true try typedef typeid typename typeof union unsigned using virtual void "
    "volatile wchar_t while xor xor_eq int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t I complex "
    "imaginary noreturn errno stdin stdout stderr linux unix NULL EOF NAN INFINITY";

struct member {
    const struct record_field *field;
    const struct struct_names *inner; /* or NULL */
    const char *name;                 /* NULL where C has no place for it */
    size_t bytes, alignment;
};

struct members {
    struct member *items; /* by offset */
    int count;
    bool is_packed;
    size_t alignment;
    struct map names;
};

static const char *claim_member(struct arena *arena, struct map *names, const char *wanted)
{
    const char *stem = wrapper_spell(arena, wanted), *name = stem;
    if (text_in_words(stem, reserved) || c_library_has_constant(stem))
        name = arena_format(arena, "%s_", stem);
    for (int number = 2; map_get(names, name); number++)
        name = arena_format(arena, "%s_%d", stem, number);
    map_put(arena, names, name, names);
    return name;
}

static int compare_members(const void *left, const void *right)
{
    const struct record_field *one = ((const struct member *)left)->field,
                              *other = ((const struct member *)right)->field;
    return one->offset != other->offset ? (one->offset > other->offset) - (one->offset < other->offset)
                                        : (one > other) - (one < other);
}

static struct members members_of(const struct wrapper *wrapper, const struct bundle_struct *declared)
{
    const struct record *record = declared->record;
    struct members members = {NEW_ARRAY(wrapper->arena, struct member, record->field_count), record->field_count,
                              .alignment = 1};
    for (int i = 0; i < members.count; i++) {
        const struct record_field *field = &record->fields[i];
        const struct struct_names *inner = field->record ? &wrapper->structs[declared->inner[i]] : NULL;
        members.items[i] =
            (struct member){field, inner, NULL, field_element_size(field) * (size_t)field_element_count(field),
                            inner ? inner->alignment : krn_type_size(type_part(field->type))};
    }
    qsort(members.items, (size_t)members.count, sizeof *members.items, compare_members);
    size_t end = 0;
    for (struct member *member = members.items; member < members.items + members.count; member++) {
        if (!member->bytes || member->field->offset < end)
            continue;
        /* NumPy's times and strings are records of one field, whose name says which. */
        bool is_wrapped = members.count == 1 && strpbrk(member->field->name, "<[");
        member->name = claim_member(wrapper->arena, &members.names, is_wrapped ? "value" : member->field->name);
        end = member->field->offset + member->bytes;
        members.is_packed |= member->field->offset % member->alignment || record->size % member->alignment;
        members.alignment = member->alignment > members.alignment ? member->alignment : members.alignment;
    }
    members.alignment = members.is_packed ? 1 : members.alignment;
    return members;
}

/* A gap that the compiler leaves by itself gets no member, so that an initialiser lists only the fields. */
static void write_padding(struct wrapper *wrapper, struct members *members, size_t end, size_t next, size_t alignment)
{
    if (next - end >= (members->is_packed ? 1 : alignment))
        text_format(wrapper->out, "    unsigned char %s[%zu];\n",
                    claim_member(wrapper->arena, &members->names, arena_format(wrapper->arena, "padding%zu", end)),
                    next - end);
}

static void write_members(struct wrapper *wrapper, struct members *members, size_t size)
{
    struct text *out = wrapper->out;
    size_t end = 0;
    for (const struct member *member = members->items; member < members->items + members->count; member++) {
        const struct record_field *field = member->field;
        if (!member->name) {
            text_format(out, "    /* %s, at byte %zu, %s */\n", wrapper_spell(wrapper->arena, field->name),
                        field->offset, member->bytes ? "overlaps another field" : "is empty");
            continue;
        }
        write_padding(wrapper, members, end, field->offset, member->alignment);
        text_format(out, "    %s%s %s", member->inner ? "struct " : "",
                    member->inner ? member->inner->tag : wrapper_c_type(field->type), member->name);
        for (int axis = 0; axis < field->rank; axis++)
            text_format(out, "[%lld]", (long long)field->shape[axis]);
        text_add(out, type_is_complex(field->type) ? "[2];" : ";");
        if (type_is_complex(field->type) || type_is_half(field->type))
            text_format(out, " /* %s */", krn_type_name(field->type));
        text_add(out, "\n");
        end = field->offset + member->bytes;
    }
    write_padding(wrapper, members, end, size, members->alignment);
}

/* ---- Declarations ---- */

static const char *tag_of(const struct wrapper *wrapper, const struct bundle_struct *declared)
{
    struct digest digest = {0};
    digest_add_record(&digest, declared->record);
    for (int i = 0; i < declared->record->field_count; i++)
        if (declared->record->fields[i].record)
            digest_add_text(&digest, wrapper->structs[declared->inner[i]].tag);
    return arena_format(wrapper->arena, "krn_%s_%08x", wrapper_spell(wrapper->arena, declared->name),
                        (unsigned)digest.low);
}

static void declare_struct(struct wrapper *wrapper, const struct bundle_struct *declared, struct struct_names *names)
{
    struct text *out = wrapper->out;
    struct members members = members_of(wrapper, declared);
    const char *tag = names->tag = tag_of(wrapper, declared);
    names->alignment = members.alignment;
    text_format(out, "\ntypedef struct %s %s;\nconst struct krn_record *%s(struct krn_error **error);\n", tag,
                names->type, names->record);
    text_format(out, "#ifndef KRN_HAS_%s\n#define KRN_HAS_%s\n%sstruct %s {\n", tag, tag,
                members.is_packed ? "#pragma pack(push, 1)\n" : "", tag);
    write_members(wrapper, &members, declared->record->size);
    text_format(out, "};\n%sKRN_ASSERT_LAYOUT(sizeof(%s) == %zu);\n", members.is_packed ? "#pragma pack(pop)\n" : "",
                names->type, declared->record->size);
    for (const struct member *member = members.items; member < members.items + members.count; member++)
        if (member->name)
            text_format(out, "KRN_ASSERT_LAYOUT(offsetof(%s, %s) == %zu);\n", names->type, member->name,
                        member->field->offset);
    text_format(out,
                "#ifdef __cplusplus\n"
                "extern \"C++\" inline const struct krn_record *krn_record_of(const %s *, struct krn_error **error)\n"
                "{\n    return %s(error);\n}\n#endif\n#endif\n",
                names->type, names->record);
}

void wrapper_declare_structs(struct wrapper *wrapper)
{
    if (wrapper->bundle->structs.count)
        text_add(
            wrapper->out,
            "\n#ifndef KRN_ASSERT_LAYOUT\n"
            "#if defined(__cplusplus) && __cplusplus >= 201103L\n"
            "#define KRN_ASSERT_LAYOUT(test) static_assert(test, \"the kernels have another layout\")\n"
            "#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L\n"
            "#define KRN_ASSERT_LAYOUT(test) _Static_assert(test, \"the kernels have another layout\")\n"
            "#else\n"
            "#define KRN_ASSERT_LAYOUT(test) extern char krn_kernels_have_another_layout[(test) ? 1 : -1]\n"
            "#endif\n#endif\n\n"
            "/* Each struct has a function that gives its record, for krn_array_new_records. Do not free that. */\n"
            "struct krn_record;\n");
    for (int i = 0; i < wrapper->bundle->structs.count; i++)
        declare_struct(wrapper, &wrapper->bundle->structs.items[i], &wrapper->structs[i]);
}

/* ---- Records ---- */

static void write_field(struct wrapper *wrapper, const struct record_field *field, int inner)
{
    struct text *out = wrapper->out;
    text_format(out, "    failed |= krn_record_add%s(made, \"", field->record ? "_record" : "");
    print_escaped(out, field->name, strlen(field->name));
    text_format(out, "\", %zu, %s, %d, (int64_t[]){", field->offset,
                field->record ? arena_format(wrapper->arena, "%s(error)", wrapper->structs[inner].record)
                              : wrapper_constant(wrapper->arena, field->type),
                field->rank);
    for (int axis = 0; axis < field->rank || !axis; axis++)
        text_format(out, "%s%lld", axis ? ", " : "", (long long)field->shape[axis]);
    text_add(out, "}, error);\n");
}

void wrapper_define_records(struct wrapper *wrapper)
{
    for (int i = 0; i < wrapper->bundle->structs.count; i++) {
        const struct bundle_struct *declared = &wrapper->bundle->structs.items[i];
        text_format(wrapper->out,
                    "\nconst krn_record *%s(krn_error **error)\n{\n    static _Atomic(krn_record *) kept;\n"
                    "    krn_record *known = kept;\n    if (known)\n        return known;\n"
                    "    krn_record *made = krn_record_new(%zu, error);\n    unsigned failed = 0;\n",
                    wrapper->structs[i].record, declared->record->size);
        for (int field = 0; field < declared->record->field_count; field++)
            write_field(wrapper, &declared->record->fields[field], declared->inner[field]);
        text_add(wrapper->out, "    if (!failed && atomic_compare_exchange_strong(&kept, &known, made))\n"
                               "        return made;\n    krn_record_free(made);\n    return known;\n}\n");
    }
}
