/* Tells a vendor's compiler the user's file and line of each line of the output, for its profiler and its debugger. A
 * directive holds for one line only, since C counts on from it. */
#include "codegen/print/printer.h"

void places_note(struct printer *printer, struct position position)
{
    if (position.source && !position.source->is_prelude)
        printer->position = position;
}

void places_begin(struct printer *printer, const struct function *function)
{
    printer->position = (struct position){0};
    places_note(printer, function->position);
    places_print(printer);
}

void places_print(struct printer *printer)
{
    const struct kernel *kernel = printer->kernel;
    if (!kernel->has_lines || kernel->request->target->finds_races)
        return;
    struct origin origin = printer->position.source ? position_origin(printer->position) : (struct origin){"<krn>", 1};
    /* A tool may run in another folder. A name in angle brackets is no path. */
    bool is_relative = kernel->folder && *origin.file != '/' && *origin.file != '<';
    char *path =
        arena_format(printer->arena, "%s%s%s", is_relative ? kernel->folder : "", is_relative ? "/" : "", origin.file);
    /* NVIDIA's assembler refuses a name with a double quote, even an escaped one. */
    for (char *quote = path; (quote = strchr(quote, '"'));)
        *quote = '\'';
    text_format(printer->out, "#line %d \"", origin.line);
    print_escaped(printer->out, path, strlen(path));
    text_add(printer->out, "\"\n");
}
