/* A launcher's parameters for the kernel's arguments. An array is a pointer or a buffer, then its extents, and then its
 * strides unless its type makes it dense. */
#include "codegen/standalone/launcher.h"

struct term term_number(struct arena *arena, int64_t value)
{
    const char *text = value == INT64_MIN ? "INT64_MIN" : arena_format(arena, "%lld", (long long)value);
    return (struct term){text, true, value, KRN_INT64};
}

const char *term_wide(struct arena *arena, struct term term)
{
    return term.type == KRN_INT64 ? term.text : arena_format(arena, "(int64_t)%s", term.text);
}

const char *host_type(krn_type type)
{
    static const char *const names[] = {"void",     "bool",     "int8_t",   "int16_t", "int32_t", "int64_t", "uint8_t",
                                        "uint16_t", "uint32_t", "uint64_t", "float",   "float",   "double"};
    return names[type_working(type_part(type))];
}

static const char *claim(struct launcher *launcher, const char *owner, const char *ending)
{
    return names_claim(&launcher->scope, arena_format(launcher->arena, "%s%s", owner, ending), false);
}

static struct term add_number(struct launcher *launcher, krn_type type, const char *owner, const char *ending)
{
    const char *name = claim(launcher, owner, ending);
    PUSH(launcher->arena, launcher->parameters, arena_format(launcher->arena, "%s %s", host_type(type), name));
    return (struct term){.text = name, .type = type_working(type)};
}

/* ---- Structs and vectors ---- */

static const char *extents_of(struct arena *arena, const struct record_field *field)
{
    struct text text = {.arena = arena};
    for (int axis = 0; axis < field->rank; axis++)
        text_format(&text, "[%lld]", (long long)field->shape[axis]);
    text_add(&text, type_is_complex(field->type) ? "[2]" : "");
    return text_string(&text);
}

/* A tuple's fields are named by their numbers. */
static const char **member_names(struct arena *arena, const struct record *record)
{
    const char **names = NEW_ARRAY(arena, const char *, record->field_count);
    struct printer scope = {.arena = arena};
    for (int i = 0; i < record->field_count; i++) {
        const char *name = record->fields[i].name;
        names[i] =
            names_claim(&scope, *name >= '0' && *name <= '9' ? arena_format(arena, "item%s", name) : name, false);
    }
    return names;
}

static bool holds_numbers(const struct record_field *field)
{
    return field_element_count(field) && (!field->record || record_number_count(field->record));
}

static void write_members(struct text *out, const struct record *record, int depth)
{
    const char **names = member_names(out->arena, record);
    for (int i = 0; i < record->field_count; i++) {
        const struct record_field *field = &record->fields[i];
        if (!holds_numbers(field))
            continue;
        text_repeat(out, ' ', 4 * depth);
        if (field->record) {
            text_add(out, "struct {\n");
            write_members(out, field->record, depth + 1);
            text_repeat(out, ' ', 4 * depth);
        }
        text_format(out, "%s %s%s;\n", field->record ? "}" : host_type(field->type), names[i],
                    extents_of(out->arena, field));
    }
}

static struct term *read_members(struct arena *arena, struct term *fact, const struct record *record, const char *path);

/* These fill in one fact for each number, and return the next. */
static struct term *read_field(struct arena *arena, struct term *fact, const struct record_field *field, int axis,
                               const char *path)
{
    if (axis < field->rank) {
        for (int i = 0; i < field->shape[axis]; i++)
            fact = read_field(arena, fact, field, axis + 1, arena_format(arena, "%s[%d]", path, i));
        return fact;
    }
    if (field->record)
        return read_members(arena, fact, field->record, path);
    bool is_complex = type_is_complex(field->type);
    for (int part = 0; part <= is_complex; part++)
        *fact++ = (struct term){.text = is_complex ? arena_format(arena, "%s[%d]", path, part) : path,
                                .type = type_working(type_part(field->type))};
    return fact;
}

static struct term *read_members(struct arena *arena, struct term *fact, const struct record *record, const char *path)
{
    const char **names = member_names(arena, record);
    for (int i = 0; i < record->field_count; i++)
        if (holds_numbers(&record->fields[i]))
            fact = read_field(arena, fact, &record->fields[i], 0, arena_format(arena, "%s.%s", path, names[i]));
    return fact;
}

static void add_struct(struct launcher *launcher, int index)
{
    struct arena *arena = launcher->arena;
    const struct version *exported = launcher->kernel->exported;
    const struct argument_use *use = &exported->artifact->arguments[index];
    const struct record *record = exported->artifact->given[index].record;
    const char *class = exported->parts.arguments[index].description, *name = claim(launcher, use->parameter, "");
    struct text definition = {.arena = arena};
    text_add(&definition, "struct " OWN_NAME " {\n");
    write_members(&definition, record, 1);
    text_add(&definition, "};\n\n");
    const char *wanted = arena_format(arena, "%s_value", class && text_is_c_name(class) ? class : name);
    const char *type = merge_define(&launcher->unit->structs, wanted, text_string(&definition));
    PUSH(arena, launcher->parameters, arena_format(arena, "struct %s %s", type, name));
    read_members(arena, launcher->facts + use->fact, record, name);
}

static void add_vector(struct launcher *launcher, const struct argument *given, const struct argument_use *use)
{
    struct arena *arena = launcher->arena;
    const char *name = claim(launcher, use->parameter, "");
    PUSH(arena, launcher->parameters,
         arena_format(arena, "const %s %s[%d]", host_type(given->type), name, given->width));
    read_field(arena, launcher->facts + use->fact,
               &(struct record_field){.type = given->type, .rank = 1, .shape = {given->width}}, 0, name);
}

/* ---- Arrays ---- */

static struct term product(struct arena *arena, struct term left, struct term right)
{
    if (left.is_known && right.is_known)
        return term_number(arena, saturate((wide_int)left.value * right.value));
    if ((left.is_known && left.value == 1) || (right.is_known && right.value == 1))
        return left.is_known ? right : left;
    return (struct term){.text = arena_format(arena, "%s * %s", left.text, right.text), .type = KRN_INT64};
}

/* The axes from the one whose elements are neighbours outwards. A vector's components come first in either order. */
static int axis_in_order(int step, int rank, bool has_vectors, bool is_fortran)
{
    return !is_fortran || (has_vectors && !step) ? rank - 1 - step : step - has_vectors;
}

static bool is_dense(const int64_t *shape, int rank, bool has_vectors, bool is_fortran)
{
    wide_int stride = 1;
    for (int step = 0; step < rank; step++) {
        int axis = axis_in_order(step, rank, has_vectors, is_fortran);
        if (shape[rank + axis] != stride)
            return false;
        stride *= shape[axis] ? shape[axis] : 1;
    }
    return true;
}

static void add_layout(struct launcher *launcher, int index)
{
    struct arena *arena = launcher->arena;
    const struct version *exported = launcher->kernel->exported;
    const struct argument_use *use = &exported->artifact->arguments[index];
    const struct argument_parts *parts = &exported->parts.arguments[index];
    const int64_t *sample = exported->parts.facts + use->fact + ARRAY_SHAPE;
    struct term *shape = launcher->facts + use->fact + ARRAY_SHAPE, *strides = shape + use->rank;
    int rank = use->rank, own_rank = rank - parts->has_vectors;
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = parts->is_stated[axis] ? term_number(arena, sample[axis])
                                             : add_number(launcher, KRN_INT64, use->parameter,
                                                          own_rank == 1   ? ".size"
                                                          : own_rank == 2 ? (axis ? ".columns" : ".rows")
                                                                          : arena_format(arena, ".shape%d", axis));
    bool is_c = is_dense(sample, rank, parts->has_vectors, false);
    bool is_fortran = !is_c && is_dense(sample, rank, parts->has_vectors, true);
    struct term dense = term_number(arena, 1);
    for (int step = 0; step < rank; step++) {
        int axis = axis_in_order(step, rank, parts->has_vectors, is_fortran);
        strides[axis] = dense;
        dense = product(arena, shape[axis], dense);
    }
    for (int axis = 0; !is_c && !is_fortran && axis < own_rank; axis++)
        strides[axis] = add_number(launcher, KRN_INT64, use->parameter,
                                   own_rank == 1 ? ".stride" : arena_format(arena, ".stride%d", axis));
    const char *layout = !is_c && !is_fortran ? "with strides in elements"
                         : rank < 2           ? "contiguous"
                         : is_c               ? "in C order"
                                              : "in Fortran order";
    text_format(&launcher->comment, "//   %s: %s, %s\n", launcher->arrays[index], parts->description, layout);
}

/* The kernel counts a complex number's parts and a record's bytes, so those are one more axis. */
static void add_view(struct launcher *launcher, int index)
{
    struct arena *arena = launcher->arena;
    const struct argument_use *use = &launcher->kernel->versions[0]->artifact->arguments[index];
    const struct term *shape = launcher->facts + use->fact + ARRAY_SHAPE;
    int rank = use->rank + (use->units > 1 || !use->rank);
    struct term units = term_number(arena, use->units);
    struct text extents = {.arena = arena}, strides = {.arena = arena};
    for (int axis = 0; axis < rank; axis++) {
        text_format(&extents, "%s%s", axis ? ", " : "", axis < use->rank ? shape[axis].text : units.text);
        text_format(&strides, "%s%s", axis ? ", " : "",
                    axis < use->rank ? product(arena, shape[use->rank + axis], units).text : "1");
    }
    bool is_read = false, is_written = false;
    for (int i = 0; i < launcher->kernel->version_count; i++) {
        is_read |= launcher->kernel->versions[i]->artifact->arguments[index].read;
        is_written |= launcher->kernel->versions[i]->artifact->arguments[index].written;
    }
    launcher->unit->most_axes = rank > launcher->unit->most_axes ? rank : launcher->unit->most_axes;
    PUSH(arena, launcher->views,
         arena_format(arena, "{%s, %s, %lld, %d, {%s}, {%s}}", launcher->arrays[index],
                      is_written ? "KRN_IS_WRITTEN"
                      : is_read  ? "KRN_IS_READ"
                                 : "KRN_IS_UNUSED",
                      (long long)(use->element_size / use->units), rank, text_string(&extents), text_string(&strides)));
}

/* The host has no one type for a half or a complex number. A record has the kernel's struct, if there is one. */
static const char *pointer_type(const struct launcher *launcher, int index)
{
    const struct version *first = launcher->kernel->versions[0];
    const struct artifact *artifact = first->artifact;
    krn_type type = artifact->given[index].type;
    for (int i = 0; type == KRN_RECORD && i < artifact->parameter_count; i++) {
        const char *declared = first->parts.parameters[i].type;
        const char *spelled = cuda_host_spelling(launcher->arena, first, declared);
        if (artifact->parameters[i].kind == PARAMETER_ARRAY && !text_equal(spelled, declared) &&
            artifact->parameters[i].fact == artifact->arguments[index].fact + ARRAY_OFFSET && !strstr(spelled, "krn_"))
            return spelled;
    }
    bool is_written = false;
    for (int i = 0; i < launcher->kernel->version_count; i++)
        is_written |= launcher->kernel->versions[i]->artifact->arguments[index].written;
    return arena_format(launcher->arena, "%s%s *", is_written ? "" : "const ",
                        type_is_real(type) && !type_is_half(type) ? host_type(type) : "void");
}

static void add_array(struct launcher *launcher, int index)
{
    struct arena *arena = launcher->arena;
    const struct argument_use *use = &launcher->kernel->exported->artifact->arguments[index];
    const char *name = launcher->arrays[index] = claim(launcher, use->parameter, "");
    bool is_cuda = launcher->unit->is_cuda;
    launcher->pointer_types[index] = is_cuda ? pointer_type(launcher, index) : "cl_mem ";
    PUSH(arena, launcher->parameters, arena_format(arena, "%s%s", launcher->pointer_types[index], name));
    launcher->facts[use->fact + (is_cuda ? ARRAY_BUFFER : ARRAY_OFFSET)] = term_number(arena, 0);
    launcher->facts[use->fact + (is_cuda ? ARRAY_OFFSET : ARRAY_BUFFER)] =
        (struct term){.text = arena_format(arena, "(intptr_t)%s", name), .type = KRN_INT64};
    add_layout(launcher, index);
    add_view(launcher, index);
}

void parameters_add_arguments(struct launcher *launcher)
{
    const struct artifact *artifact = launcher->kernel->exported->artifact;
    launcher->arrays = NEW_ARRAY(launcher->arena, const char *, artifact->argument_count);
    launcher->pointer_types = NEW_ARRAY(launcher->arena, const char *, artifact->argument_count);
    for (int i = 0; i < artifact->argument_count; i++) {
        const struct argument *given = &artifact->given[i];
        const struct argument_use *use = &artifact->arguments[i];
        struct term *facts = launcher->facts + use->fact;
        if (given->kind == ARGUMENT_ARRAY) {
            add_array(launcher, i);
        } else if (given->kind == ARGUMENT_STRUCT && record_number_count(given->record)) {
            add_struct(launcher, i);
        } else if (given->kind == ARGUMENT_VECTOR) {
            add_vector(launcher, given, use);
        } else if (given->kind == ARGUMENT_SCALAR && type_is_complex(given->type)) {
            facts[0] = add_number(launcher, type_part(given->type), use->parameter, ".real");
            facts[1] = add_number(launcher, type_part(given->type), use->parameter, ".imag");
        } else if (given->kind == ARGUMENT_SCALAR) {
            facts[0] = add_number(launcher, given->type, use->parameter, "");
        }
    }
}
