/* Saving files so that a failure leaves existing files as they were. Each function reports its own failure. */
#ifndef KRN_CLI_FILES_OUTPUT_H
#define KRN_CLI_FILES_OUTPUT_H

#include "cli/files/formats.h"

struct output {
    const char *path;            /* as the user gave it */
    const struct ndarray *array; /* or NULL, for these bytes */
    struct named_array *members; /* of a .npz file, of which `array` is the first */
    size_t member_count;
    const char *bytes;
    size_t size;
    enum format format;
    char *target;    /* the regular file to replace; NULL for a pipe, a device or an open descriptor */
    char *temporary; /* while one exists */
    bool is_standard_output;
};

/* Whether the path names a pipe, a device or an open descriptor, which takes .npy data unless its name is
 * another format's. */
bool output_is_stream(const char *path);

/* Checks what can be known before a launch. The array needs no data yet. The output starts zeroed. */
bool output_plan(struct output *output, const char *path, const struct ndarray *array);

/* Names an array that a planned .npz file is to hold. */
bool output_add_member(struct output *output, const char *name, const struct ndarray *array);

bool output_plan_bytes(struct output *output, const char *path, const char *bytes, size_t size);

/* Whether two that are planned would replace one file. */
bool output_same_file(const struct output *one, const struct output *other);

/* Writes each file beside its target, and renames them once all are complete. */
bool output_write_all(struct output *outputs, size_t count);

void output_free(struct output *output);

#endif
