/* The C types of compounds. */
#include "codegen/print/compounds.h"

static const struct c_type *find_type(const struct printer *printer, const struct compound *compound)
{
    for (int i = 0; i < printer->compounds->types.count; i++)
        if (compound_equal(printer->compounds->types.items[i].compound, compound))
            return &printer->compounds->types.items[i];
    return NULL;
}

/* In memory, CUDA's vectors of two and four need more alignment than an array has. CUDA 13 deprecates its widest ones.
 * OpenCL's would have padding, and would keep a CPU's driver from making vectors across threads. */
static bool is_built_in(const struct printer *printer, const struct compound *compound, bool is_stored)
{
    return printer->is_cuda && compound->kind == COMPOUND_VECTOR && compound->type != KRN_BOOL &&
           !type_is_half(compound->type) &&
           (compound->count == 3 || (!is_stored && compound->count <= 4 && compound->size < 32));
}

static bool has_float64(const struct compound *compound)
{
    bool found = compound->type == KRN_FLOAT64;
    for (int64_t i = 0; !found && i < (compound->kind == COMPOUND_ARRAY ? 1 : compound->count); i++)
        found = has_float64(compound->members[i].compound);
    return found;
}

bool compound_is_printable(const struct printer *printer, const struct compound *compound)
{
    return printer->kernel->request->target->has_float64 || !has_float64(compound);
}

static const char *wanted_name(struct arena *arena, const struct compound *compound)
{
    if (compound->kind == COMPOUND_COMPLEX)
        return krn_type_name(compound->type == KRN_FLOAT32 ? KRN_COMPLEX64 : KRN_COMPLEX128);
    if (compound->kind == COMPOUND_VECTOR)
        return arena_format(arena, "%sx%d", krn_type_name(compound->type), (int)compound->count);
    return compound->name;
}

const char *compound_spelling(struct printer *printer, const struct compound *compound)
{
    return compound->kind == COMPOUND_NUMBER ? type_spelling(printer, compound->type, 0)
                                             : find_type(printer, compound)->name;
}

static void declare(struct printer *printer, struct text *out, const struct compound *compound, const char *name,
                    bool is_stored)
{
    const struct compound *element = compound;
    while (element->kind == COMPOUND_ARRAY)
        element = element->members->compound;
    text_format(out, "%s %s",
                is_stored && element->kind == COMPOUND_NUMBER ? storage_spelling(printer, element->type, 0)
                                                              : compound_spelling(printer, element),
                name);
    for (; compound != element; compound = compound->members->compound)
        text_format(out, "[%lld]", (long long)compound->count);
}

void compound_declare(struct printer *printer, struct text *out, const struct compound *compound, const char *name)
{
    declare(printer, out, compound, name, false);
}

/* C would leave a gap by itself up to the next multiple of `alignment`, and no further. */
static void pad(struct printer *names, struct text *out, int64_t from, int64_t to, int64_t alignment)
{
    if (to - from >= alignment)
        text_format(out, "    char %s[%lld];\n", names_claim(names, "padding", false), (long long)(to - from));
}

static const char *write_members(struct printer *printer, struct printer *names, const struct c_type *type,
                                 bool is_stored)
{
    const struct compound *compound = type->compound;
    struct text out = {.arena = printer->arena};
    if (compound->kind != COMPOUND_STRUCT) {
        text_add(&out, " ");
        declare(printer, &out, compound->members->compound, type->member_names[0], is_stored);
        for (int i = 1; i < compound->count; i++)
            text_format(&out, ", %s", type->member_names[i]);
        return arena_format(printer->arena, "%s; ", text_string(&out));
    }
    text_add(&out, "\n");
    int64_t end = 0;
    for (int i = 0; i < compound->count; i++) {
        const struct member *member = &compound->members[i];
        pad(names, &out, end, member->offset, member->compound->alignment);
        text_add(&out, "    ");
        declare(printer, &out, member->compound, type->member_names[i], is_stored);
        text_add(&out, ";\n");
        end = member->offset + member->compound->size;
    }
    pad(names, &out, end, compound->size, compound->alignment);
    return text_string(&out);
}

void compound_define(struct printer *printer, const struct compound *compound, bool is_stored)
{
    struct arena *arena = printer->arena;
    while (compound->kind == COMPOUND_ARRAY)
        compound = compound->members->compound;
    if (compound->kind == COMPOUND_NUMBER || find_type(printer, compound))
        return;
    struct c_type type = {compound, NULL, NEW_ARRAY(arena, const char *, compound->count)};
    /* In C++ a member would hide a type of its name from the members after it. */
    struct printer names = {.arena = arena};
    for (int i = 0; i < compound->count; i++)
        compound_define(printer, compound->members[i].compound, is_stored);
    for (int i = 0; i < printer->compounds->types.count; i++)
        names_claim(&names, printer->compounds->types.items[i].name, false);
    for (int i = 0; i < compound->count; i++)
        type.member_names[i] = names_claim(&names, compound->members[i].name, false);
    if (is_built_in(printer, compound, is_stored)) {
        type.name = type_spelling(printer, compound->type, (int)compound->count);
    } else {
        const char *members = write_members(printer, &names, &type, is_stored);
        type.name = names_claim(printer, wanted_name(arena, compound), true);
        text_format(&printer->helpers, "typedef struct {%s} %s;\n\n", members, type.name);
    }
    PUSH(arena, printer->compounds->types, type);
}

/* Takes the inner indices that count whole elements of this array. */
static struct expr *index_in(struct arena *arena, const struct compound *array, int64_t constant,
                             const struct location *location, unsigned *taken)
{
    struct expr *index = expr_integer(arena, location ? location->element->type : KRN_INT32, 0);
    int64_t stride = array->members->compound->size;
    for (int i = 0; location && i < location->inner_count; i++)
        if (!(*taken & 1U << i) && location->inner[i].stride % stride == 0) {
            *taken |= 1U << i;
            index = location_add(arena, index, location->inner[i].index, location->inner[i].stride / stride);
        }
    return location_add(arena, index, expr_integer(arena, index->type, 1), constant);
}

void compound_print_path(struct printer *printer, const struct compound *compound, int64_t place,
                         const struct compound *until, const struct location *location)
{
    unsigned taken = 0;
    while (compound != until && compound->kind != COMPOUND_NUMBER) {
        int64_t index = compound_step(compound, &place);
        if (compound->kind == COMPOUND_ARRAY) {
            text_add(printer->out, "[");
            print_expr(printer, index_in(printer->arena, compound, index, location, &taken), PRECEDENCE_CONVERTED);
            text_add(printer->out, "]");
        } else {
            print_between(printer, ".", find_type(printer, compound)->member_names[index], "");
        }
        compound = compound_part(compound, index);
    }
}
