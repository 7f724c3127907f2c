#include "cli/display/print.h"

#include <stdlib.h>
#include <string.h>

#include "cli/display/column.h"
#include "cli/memory.h"
#include "cli/report.h"

/* NumPy's defaults: past THRESHOLD elements, only EDGE_ITEMS at each end of an axis are shown. */
enum { THRESHOLD = 1000, EDGE_ITEMS = 3, LINE_WIDTH = 75 };

/* The elements of an array, or of a record's field. */
struct block {
    struct shape shape;
    int64_t strides[KRN_MAX_RANK];
    size_t element_size;
};

struct printer {
    const struct ndarray *array;
    const struct field *fields; /* an array of numbers counts as one of records with one field */
    size_t field_count;
    struct column *columns; /* one for each field */
    void (*observe)(struct column *column, struct number number);
    int margin; /* the width of "NAME = " */
};

static struct block make_block(const struct shape *shape, bool fortran_order, size_t element_size)
{
    struct block block = {.shape = *shape, .element_size = element_size};
    shape_strides(shape, fortran_order, block.strides);
    return block;
}

static struct block field_block(const struct field *field)
{
    return make_block(&field->shape, false, krn_type_size(field->type));
}

static const unsigned char *step(const struct block *block, int axis, const unsigned char *data, int64_t index)
{
    return data + (size_t)(index * block->strides[axis]) * block->element_size;
}

/* Whether "..." stands at this index, for it and those up to the last few. */
static bool is_gap(const struct block *block, int axis, int64_t index)
{
    return index == EDGE_ITEMS && block->shape.extents[axis] - EDGE_ITEMS > EDGE_ITEMS &&
           shape_count(&block->shape) > THRESHOLD;
}

static int64_t next_index(const struct block *block, int axis, int64_t index)
{
    return is_gap(block, axis, index) ? block->shape.extents[axis] - EDGE_ITEMS : index + 1;
}

/* ---- Finding the widths ---- */

static void observe_elements(const struct printer *printer, const struct block *block, int axis,
                             const unsigned char *data)
{
    if (axis < block->shape.rank) {
        for (int64_t index = 0; index < block->shape.extents[axis]; index = next_index(block, axis, index)) {
            if (!is_gap(block, axis, index))
                observe_elements(printer, block, axis + 1, step(block, axis, data, index));
        }
        return;
    }
    for (size_t which = 0; which < printer->field_count; which++) {
        const struct field *field = &printer->fields[which];
        for (size_t index = 0; index < shape_count(&field->shape); index++)
            printer->observe(&printer->columns[which],
                             number_load(data + field->offset + index * krn_type_size(field->type), field->type));
    }
}

/* ---- One element ---- */

static void print_field(const struct column *column, const struct block *block, int axis, const unsigned char *data,
                        FILE *file)
{
    if (axis == block->shape.rank) {
        column_print(column, number_load(data, column->type), file);
        return;
    }
    fputc('[', file);
    for (int64_t index = 0; index < block->shape.extents[axis]; index = next_index(block, axis, index)) {
        fputs(index ? ", " : "", file);
        if (is_gap(block, axis, index))
            fputs("...", file);
        else
            print_field(column, block, axis + 1, step(block, axis, data, index), file);
    }
    fputc(']', file);
}

static char *element_text(const struct printer *printer, const unsigned char *data)
{
    struct draft draft;
    FILE *file = draft_open(&draft);
    bool is_record = printer->array->type == KRN_RECORD;
    fputs(is_record ? "(" : "", file);
    for (size_t which = 0; which < printer->field_count; which++) {
        struct block block = field_block(&printer->fields[which]);
        fputs(which ? ", " : "", file);
        print_field(&printer->columns[which], &block, 0, data + printer->fields[which].offset, file);
    }
    if (is_record)
        fputs(printer->field_count == 1 ? ",)" : ")", file);
    return draft_close(&draft);
}

/* ---- Rows and brackets ---- */

static void print_row(const struct printer *printer, const struct block *block, const unsigned char *data)
{
    int axis = block->shape.rank - 1;
    int indent = printer->margin + block->shape.rank;
    int room = LINE_WIDTH - block->shape.rank; /* the rest is for closing brackets */
    int position = indent;
    int owed_spaces = 0; /* held back, since a line does not end in them */
    for (int64_t index = 0; index < block->shape.extents[axis]; index = next_index(block, axis, index)) {
        char *word =
            is_gap(block, axis, index) ? format_text("...") : element_text(printer, step(block, axis, data, index));
        int length = (int)strlen(word);
        if (index && position + 1 + length > room) {
            putchar('\n');
            position = owed_spaces = indent;
        } else if (index) {
            position++;
            owed_spaces++;
        }
        int visible = length;
        while (visible && word[visible - 1] == ' ')
            visible--;
        printf("%*s%.*s", owed_spaces, "", visible, word);
        owed_spaces = length - visible;
        position += length;
        free(word);
    }
    printf("%*s", owed_spaces, "");
}

static void print_axis(const struct printer *printer, const struct block *block, int axis, const unsigned char *data)
{
    putchar('[');
    if (axis == block->shape.rank - 1) {
        print_row(printer, block, data);
    } else {
        for (int64_t index = 0; index < block->shape.extents[axis]; index = next_index(block, axis, index)) {
            if (index)
                printf("%.*s%*s", block->shape.rank - 1 - axis, "\n\n\n\n\n\n\n", printer->margin + axis + 1, "");
            if (is_gap(block, axis, index))
                fputs("...", stdout);
            else
                print_axis(printer, block, axis + 1, step(block, axis, data, index));
        }
    }
    putchar(']');
}

static int character_count(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xC0) != 0x80;
    return count;
}

void print_array(const char *name, const struct ndarray *array)
{
    printf("%s = ", name);
    if (shape_count(&array->shape) == 0) {
        puts("[]");
        return;
    }
    struct field whole = {.type = array->type};
    struct printer printer = {
        .array = array,
        .fields = array->type == KRN_RECORD ? array->fields : &whole,
        .field_count = array->type == KRN_RECORD ? array->field_count : 1,
        .margin = character_count(name) + (int)strlen(" = "),
    };
    printer.columns = allocate(printer.field_count, sizeof *printer.columns);
    for (size_t which = 0; which < printer.field_count; which++)
        printer.columns[which].type = printer.fields[which].type;

    struct block block = make_block(&array->shape, array->fortran_order, array->element_size);
    printer.observe = column_survey;
    observe_elements(&printer, &block, 0, array->data);
    printer.observe = column_measure;
    observe_elements(&printer, &block, 0, array->data);

    if (array->shape.rank) {
        print_axis(&printer, &block, 0, array->data);
    } else {
        char *word = element_text(&printer, array->data);
        fputs(word + strspn(word, " "), stdout);
        free(word);
    }
    putchar('\n');
    free(printer.columns);
}
