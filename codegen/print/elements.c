/* Elements of arrays, and pointers to them. */
#include "codegen/print/printer.h"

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

void print_element(struct printer *printer, const struct memory *memory, krn_type type, int width,
                   const struct expr *offset)
{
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

void print_pointer(struct printer *printer, const struct memory *memory, krn_type type, const struct expr *offset)
{
    if (!is_stored_as(memory, type)) {
        print_cast_pointer(printer, memory, storage_spelling(printer, type, 0), offset);
        return;
    }
    text_add(printer->out, "&");
    print_element(printer, memory, type, 0, offset);
}
