/* The file formats of arrays. Each function reports its own failure, at `path`. */
#ifndef KRN_CLI_FILES_FORMATS_H
#define KRN_CLI_FILES_FORMATS_H

#include <errno.h>
#include <stdio.h>

#include "cli/values/ndarray.h"

enum format { FORMAT_UNKNOWN, FORMAT_NPY, FORMAT_NPZ, FORMAT_PNG, FORMAT_JPEG };

/* By the path's ending, in either case. The first is for a file to write, and JPEG is only read. */
enum format format_of(const char *path);
enum format format_of_input(const char *path);

/* Which array of an archive to read. */
struct member {
    const char *name;
    bool is_default; /* the user named none, so an archive's only array serves too */
};

/* The array is to be freed even after a failure. */
bool format_read(const char *path, struct member member, struct ndarray *array);

/* The errno of a stream whose bytes do not decompress, or do not match their checksum. */
enum { DAMAGED_DATA = EBADMSG };

/* Reports errno, and returns false. */
bool fail_to_read(const char *path);

/* Reads until the file ends or `limit` bytes are in. Memory grows with what arrives, so that a damaged header cannot
 * ask for a great deal. The caller frees the data, even after a failure. */
bool read_up_to(FILE *file, const char *path, size_t limit, unsigned char **data, size_t *length);

/* A writer leaves it to the caller to look for the stream's errors. */
bool npy_read(FILE *file, const char *path, struct ndarray *array);
bool npy_can_hold(const char *path, const struct ndarray *array);
void npy_write(FILE *file, const struct ndarray *array);

struct named_array {
    const char *name;
    const struct ndarray *array;
};

/* The file must be one that can seek. The writer reports nothing, and leaves the cause in errno. */
bool npz_read(FILE *file, const char *path, struct member member, struct ndarray *array);
bool npz_write(FILE *file, const struct named_array *members, size_t count);

bool jpeg_file_read(FILE *file, const char *path, struct ndarray *array);

bool image_read(FILE *file, const char *path, struct ndarray *array);
bool image_can_hold(const char *path, const struct ndarray *array);
bool image_write(FILE *file, const char *path, const struct ndarray *array);

#endif
