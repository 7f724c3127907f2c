/* Elements of arrays, and pointers to them. */
#include "ir/passes/elements.h"
#include "codegen/print/compounds.h"

static void try_access(const struct access_form *access, void *state)
{
    struct printer *printer = state;
    struct location location;
    bool *has_elements = &printer->compounds->has_elements[access->memory->id];
    *has_elements = *has_elements &&
                    location_of(printer->arena, access->memory, access->offset, NULL, NULL, &location) &&
                    access_names_member(access, &location);
}

/* C takes two different members for different bytes, so no other array may overlap one that has members. */
static void elements_prepare(struct printer *printer)
{
    const struct kernel *kernel = printer->kernel;
    bool *has_elements = printer->compounds->has_elements;
    if (!kernel_has_compound_arrays(kernel) || kernel->request->target->finds_races)
        return;
    for (int i = 0; i < kernel->memories.count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        has_elements[i] = memory->compound && memory_is_used(memory) && memory->exclusive && !memory->is_in_state &&
                          memory->space != SPACE_DYNAMIC_SHARED && compound_is_printable(printer, memory->compound);
    }
    visit_compound_accesses(kernel, try_access, printer);
    for (int i = 0; i < kernel->memories.count; i++)
        if (has_elements[i])
            compound_define(printer, kernel->memories.items[i]->compound, true);
}

void compounds_prepare(struct printer *printer)
{
    printer->compounds = NEW(printer->arena, struct compounds);
    printer->compounds->has_elements = NEW_ARRAY(printer->arena, bool, printer->kernel->memories.count);
    printer->compounds->groups = NEW_ARRAY(printer->arena, struct group *, printer->kernel->variables.count);
    elements_prepare(printer);
    groups_prepare(printer);
}

const char *memory_spelling(struct printer *printer, const struct memory *memory, int64_t *length)
{
    if (!memory_has_elements(printer, memory))
        return element_spelling(printer, memory, memory->type, 0);
    int64_t units = memory->compound->size / type_size(memory->type);
    if (length)
        *length = (*length + units - 1) / units;
    return compound_spelling(printer, memory->compound);
}

int64_t element_locate(struct printer *printer, const struct memory *memory, struct expr *offset, krn_type type,
                       struct location *location)
{
    location_of(printer->arena, memory, offset, NULL, NULL, location);
    return location_place(memory->compound, location, type);
}

static void print_member(struct printer *printer, const struct memory *memory, krn_type type, int width,
                         struct expr *offset)
{
    struct location location;
    int64_t place = element_locate(printer, memory, offset, type, &location);
    if (width)
        text_format(printer->out, "*(%s%s%s *)&", printer->dialect->spaces[memory->space],
                    memory->stores || memory->atomics ? "" : "const ", element_spelling(printer, memory, type, width));
    print_between(printer, "", printer->memory_names[memory->id], "[");
    print_expr(printer, location.element, PRECEDENCE_CONVERTED);
    text_add(printer->out, "]");
    if (!width || place || location.inner_count)
        compound_print_path(printer, memory->compound, place, NULL, &location);
}

static void print_sum(struct printer *printer, const struct memory *memory, const struct expr *offset)
{
    text_add(printer->out, printer->memory_names[memory->id]);
    if (expr_is_value(offset, 0))
        return;
    text_add(printer->out, " + ");
    print_expr(printer, offset, PRECEDENCE_PRODUCT);
}

static void print_cast_pointer(struct printer *printer, const struct memory *memory, const char *type,
                               const struct expr *offset)
{
    bool is_constant = !memory->stores && !memory->atomics;
    text_format(printer->out, "(%s%s%s *)(", printer->dialect->spaces[memory->space], is_constant ? "const " : "",
                type);
    print_sum(printer, memory, offset);
    text_add(printer->out, ")");
}

static bool is_stored_as(const struct memory *memory, krn_type type)
{
    return type == memory->type || (type == KRN_UINT8 && memory->type == KRN_BOOL);
}

void print_element(struct printer *printer, const struct memory *memory, krn_type type, int width, struct expr *offset)
{
    if (memory_has_elements(printer, memory)) {
        print_member(printer, memory, type, width, offset);
        return;
    }
    const char *label = races_label(printer, memory);
    text_add(printer->out, label);
    if (width || !is_stored_as(memory, type)) {
        text_add(printer->out, "*");
        print_cast_pointer(printer, memory, element_spelling(printer, memory, type, width), offset);
    } else {
        text_add(printer->out, printer->memory_names[memory->id]);
        text_add(printer->out, "[");
        print_expr(printer, offset, PRECEDENCE_CONVERTED);
        text_add(printer->out, "]");
    }
    text_add(printer->out, label);
}

void print_pointer(struct printer *printer, const struct memory *memory, krn_type type, struct expr *offset)
{
    if (!is_stored_as(memory, type) && !memory_has_elements(printer, memory)) {
        print_cast_pointer(printer, memory, storage_spelling(printer, type, 0), offset);
        return;
    }
    text_add(printer->out, "&");
    print_element(printer, memory, type, 0, offset);
}
