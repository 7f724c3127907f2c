/* The file formats of arrays. Each function reports its own failure, at `path`. */
#ifndef KRN_CLI_FILES_FORMATS_H
#define KRN_CLI_FILES_FORMATS_H

#include <stdio.h>

#include "cli/values/ndarray.h"

enum format { FORMAT_UNKNOWN, FORMAT_NPY, FORMAT_PNG };

/* By the path's ending, in either case. */
enum format format_of(const char *path);

/* The array is to be freed even after a failure. */
bool format_read(const char *path, struct ndarray *array);

/* Reads until the file ends or `limit` bytes are in. Memory grows with what arrives, so that a damaged header cannot
 * ask for a great deal. The caller frees the data, even after a failure. */
bool read_up_to(FILE *file, const char *path, size_t limit, unsigned char **data, size_t *length);

/* A writer leaves it to the caller to look for the stream's errors. */
bool npy_read(FILE *file, const char *path, struct ndarray *array);
bool npy_can_hold(const char *path, const struct ndarray *array);
void npy_write(FILE *file, const struct ndarray *array);

bool image_read(FILE *file, const char *path, struct ndarray *array);
bool image_can_hold(const char *path, const struct ndarray *array);
bool image_write(FILE *file, const char *path, const struct ndarray *array);

#endif
