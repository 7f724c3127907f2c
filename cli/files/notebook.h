/* Jupyter notebooks. The library is given their code cells as one text, and what it says of that text's lines is turned
 * back into cells and lines. Only the last notebook that was read is remembered. */
#ifndef KRN_CLI_FILES_NOTEBOOK_H
#define KRN_CLI_FILES_NOTEBOOK_H

#include <stdbool.h>

bool notebook_is_named(const char *path);

/* The code, which the caller frees; or NULL, with the reason in *fault, which the caller frees. */
char *notebook_read(const char *path, char **fault);

/* Cells count from 1, those with no code too. The cell is 0, and the line unchanged, in any file but the notebook. */
struct cell_line {
    int cell, line;
};

struct cell_line notebook_locate(const char *file, int line);

/* A copy of the library's text, with "FILE:cell N:LINE" for each of the notebook's "FILE:LINE". */
char *notebook_relocate(const char *text);

#endif
