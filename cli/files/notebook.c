#include "cli/files/notebook.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/memory.h"
#include "cli/report.h"

static struct {
    const char *path;
    int count;
    int *first_lines; /* of each cell, in the joined text */
} notebook;

bool notebook_is_named(const char *path)
{
    const char *ending = strrchr(path, '.');
    return ending && strcasecmp(ending, ".ipynb") == 0;
}

/* A cell magic hands the cell to another language or to a file, except those that only watch it run. */
static bool is_python(const char *code)
{
    static const char *const watchers[] = {"time", "timeit", "capture", "prun"};
    code += strspn(code, " \t\r\n");
    if (strncmp(code, "%%", 2) != 0)
        return true;
    size_t length = strcspn(code + 2, " \t\r\n");
    for (size_t i = 0; i < sizeof watchers / sizeof *watchers; i++)
        if (strlen(watchers[i]) == length && strncmp(code + 2, watchers[i], length) == 0)
            return true;
    /* This saves a module, which the notebook then runs or imports. */
    const char *end = code + strcspn(code, "\r\n");
    while (end[-1] == ' ')
        end--;
    return (strncmp(code, "%%writefile ", 12) == 0 || strncmp(code, "%%file ", 7) == 0) &&
           strncmp(end - 3, ".py", 3) == 0;
}

/* The source is a string or a list of them. NULL if it is anything else. */
static char *cell_code(const json_t *cell)
{
    const json_t *source = json_object_get(cell, "source");
    source = source ? source : json_object_get(cell, "input"); /* before version 4 */
    bool valid = json_is_string(source) || json_is_array(source);
    struct draft draft;
    FILE *stream = draft_open(&draft);
    for (size_t i = 0; valid && i < (json_is_array(source) ? json_array_size(source) : 1); i++) {
        const char *piece = json_string_value(json_is_array(source) ? json_array_get(source, i) : source);
        valid = piece;
        fputs(piece ? piece : "", stream);
    }
    char *code = draft_close(&draft);
    if (valid)
        return code;
    free(code);
    return NULL;
}

/* Returns how many lines it wrote. As IPython does, it takes the first line's indentation off them all. */
static int write_cell(FILE *stream, const char *code)
{
    const char *first = code + strspn(code, " \t\r\n"), *margin = first;
    while (margin > code && (margin[-1] == ' ' || margin[-1] == '\t'))
        margin--;
    size_t indent = (size_t)(first - margin);
    int lines = 0;
    for (; *code; lines++) {
        code += strncmp(code, margin, indent) == 0 ? indent : 0;
        size_t length = strcspn(code, "\r\n");
        fwrite(code, 1, length, stream);
        fputc('\n', stream);
        code += length;
        code += code[0] == '\r' && code[1] == '\n' ? 2 : code[0] != '\0';
    }
    return lines;
}

static char *join_cells(const char *path, const json_t *cells, char **fault)
{
    struct draft draft;
    FILE *stream = draft_open(&draft);
    /* JSON is UTF-8 whatever a cell's coding line says, and the first one counts. */
    fputs("# coding: utf-8\n", stream);
    free(notebook.first_lines);
    notebook.count = 0;
    notebook.path = path;
    notebook.first_lines = allocate(json_array_size(cells), sizeof(int));
    for (int line = 2; !*fault && (size_t)notebook.count < json_array_size(cells);) {
        const json_t *cell = json_array_get(cells, (size_t)notebook.count);
        const char *type = json_string_value(json_object_get(cell, "cell_type"));
        char *code = !type ? NULL : strcmp(type, "code") == 0 ? cell_code(cell) : copy_text("", 0);
        notebook.first_lines[notebook.count++] = line;
        if (!code)
            *fault = format_text("cell %d of the notebook has no type or no source", notebook.count);
        else if (is_python(code))
            line += write_cell(stream, code);
        free(code);
    }
    char *text = draft_close(&draft);
    if (!*fault)
        return text;
    free(text);
    return NULL;
}

char *notebook_read(const char *path, char **fault)
{
    *fault = NULL;
    FILE *file = fopen(path, "rb");
    if (!file) {
        *fault = format_text("cannot read it: %s", strerror(errno));
        return NULL;
    }
    int first = fgetc(file);
    if (first != 0xEF || fgetc(file) != 0xBB || fgetc(file) != 0xBF) /* a byte-order mark */
        ungetc(first, file);
    json_error_t failure;
    json_t *root = json_loadf(file, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &failure);
    fclose(file);
    const json_t *cells = json_object_get(root, "cells");
    cells = cells ? cells : json_object_get(json_array_get(json_object_get(root, "worksheets"), 0), "cells");
    if (!root)
        *fault = format_text("this is not a notebook: at line %d of its JSON, %s", failure.line, failure.text);
    else if (!json_is_array(cells))
        *fault = format_text("this is not a notebook: it has no list of cells");
    char *text = *fault ? NULL : join_cells(path, cells, fault);
    json_decref(root);
    return text;
}

struct cell_line notebook_locate(const char *file, int line)
{
    int cell = notebook.path && file && strcmp(file, notebook.path) == 0 ? notebook.count : 0;
    while (cell && notebook.first_lines[cell - 1] > line)
        cell--;
    return (struct cell_line){cell, cell ? line - notebook.first_lines[cell - 1] + 1 : line};
}

/* Reads the number at *at, and steps over it. */
static int read_line_number(const char **at)
{
    char *end;
    long line = strtol(*at, &end, 10);
    *at = end;
    return (int)line;
}

char *notebook_relocate(const char *text)
{
    struct draft draft;
    size_t path_length = notebook.path ? strlen(notebook.path) : 0;
    FILE *stream = draft_open(&draft);
    int cited = 0; /* the notebook's line that a diagnostic is at, whose number the quoted line repeats */
    for (const char *at = text; *at;) {
        bool starts_line = at == text || at[-1] == '\n';
        const char *after = at;
        if (starts_line && cited && read_line_number(&after) == cited && strncmp(after, " | ", 3) == 0) {
            fprintf(stream, "%5d", notebook_locate(notebook.path, cited).line);
            at = after;
        }
        cited = starts_line ? 0 : cited;
        if (path_length && strncmp(at, notebook.path, path_length) == 0 && at[path_length] == ':' &&
            isdigit((unsigned char)at[path_length + 1])) {
            at += path_length + 1;
            int line = read_line_number(&at);
            struct cell_line place = notebook_locate(notebook.path, line);
            fprintf(stream, "%s:cell %d:%d", notebook.path, place.cell, place.line);
            cited = starts_line ? line : cited;
        } else {
            fputc(*at++, stream);
        }
    }
    return draft_close(&draft);
}
