#include "cli/display/print.h"

#include <stdlib.h>
#include <string.h>

#include "cli/display/column.h"
#include "cli/display/words.h"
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

/* How an array's elements are spelled, or those of a field. */
struct style {
    const struct field *element;
    enum record_kind kind;
    struct column column; /* for numbers */
    int time_width;
    struct style *fields; /* NULL but for a plain record */
};

struct printer {
    struct style style;
    void (*observe)(struct column *column, struct number number);
    int margin; /* the width of "NAME = " */
};

static struct style style_new(const struct field *element)
{
    struct style style = {.element = element, .kind = record_kind(element), .column.type = element->type};
    if (element->type == KRN_RECORD && style.kind == RECORD_PLAIN)
        style.fields = allocate(element->field_count, sizeof *style.fields);
    for (size_t which = 0; style.fields && which < element->field_count; which++)
        style.fields[which] = style_new(&element->fields[which]);
    return style;
}

static void style_free(struct style *style)
{
    for (size_t which = 0; style->fields && which < style->element->field_count; which++)
        style_free(&style->fields[which]);
    free(style->fields);
}

static int character_count(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xC0) != 0x80;
    return count;
}

static struct block make_block(const struct shape *shape, bool fortran_order, size_t element_size)
{
    struct block block = {.shape = *shape, .element_size = element_size};
    shape_strides(shape, fortran_order, block.strides);
    return block;
}

static struct block field_block(const struct field *field)
{
    return make_block(&field->shape, false, field->element_size);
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

static void observe_element(const struct printer *printer, struct style *style, const unsigned char *data)
{
    if (style->element->type != KRN_RECORD)
        printer->observe(&style->column, number_load(data, style->element->type));
    if (style->kind == RECORD_DATE || style->kind == RECORD_DURATION) {
        char *word = word_of(style->element, data);
        style->time_width = (int)strlen(word) > style->time_width ? (int)strlen(word) : style->time_width;
        free(word);
    }
    for (size_t which = 0; style->fields && which < style->element->field_count; which++) {
        const struct field *field = &style->element->fields[which];
        for (size_t index = 0; index < shape_count(&field->shape); index++)
            observe_element(printer, &style->fields[which], data + field->offset + index * field->element_size);
    }
}

static void observe_elements(struct printer *printer, const struct block *block, int axis, const unsigned char *data)
{
    if (axis == block->shape.rank) {
        observe_element(printer, &printer->style, data);
        return;
    }
    for (int64_t index = 0; index < block->shape.extents[axis]; index = next_index(block, axis, index)) {
        if (!is_gap(block, axis, index))
            observe_elements(printer, block, axis + 1, step(block, axis, data, index));
    }
}

/* ---- One element ---- */

static void print_element(const struct style *style, const unsigned char *data, FILE *file);

static void print_field(const struct style *style, const struct block *block, int axis, const unsigned char *data,
                        FILE *file)
{
    if (axis == block->shape.rank) {
        print_element(style, data, file);
        return;
    }
    fputc('[', file);
    for (int64_t index = 0; index < block->shape.extents[axis]; index = next_index(block, axis, index)) {
        fputs(index ? ", " : "", file);
        if (is_gap(block, axis, index))
            fputs("...", file);
        else
            print_field(style, block, axis + 1, step(block, axis, data, index), file);
    }
    fputc(']', file);
}

static void print_element(const struct style *style, const unsigned char *data, FILE *file)
{
    const struct field *element = style->element;
    if (element->type != KRN_RECORD) {
        column_print(&style->column, number_load(data, element->type), file);
    } else if (!style->fields) {
        char *word = word_of(element, data);
        fprintf(file, "%*s", style->time_width, word);
        free(word);
    } else {
        for (size_t which = 0; which < element->field_count; which++) {
            struct block block = field_block(&element->fields[which]);
            fputs(which ? ", " : "(", file);
            print_field(&style->fields[which], &block, 0, data + element->fields[which].offset, file);
        }
        fputs(element->field_count == 1 ? ",)" : ")", file);
    }
}

static char *element_text(const struct printer *printer, const unsigned char *data)
{
    struct draft draft;
    print_element(&printer->style, data, draft_open(&draft));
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
        if (index && position + 1 + character_count(word) > room) {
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
        position += character_count(word);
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

void print_array(const char *name, const struct ndarray *array)
{
    printf("%s = ", name);
    if (shape_count(&array->shape) == 0) {
        puts("[]");
        return;
    }
    struct field element = ndarray_element(array);
    struct printer printer = {.style = style_new(&element), .margin = character_count(name) + (int)strlen(" = ")};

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
    style_free(&printer.style);
}
