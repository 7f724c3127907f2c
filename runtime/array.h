/* Arrays, and the memory that views of them share. */
#ifndef KRN_RUNTIME_ARRAY_H
#define KRN_RUNTIME_ARRAY_H

#include "runtime/backend.h"
#include "runtime/layout.h"
#include "runtime/references.h"
#include "support/system.h"

struct memory {
    struct references owners; /* arrays and launches */
    krn_device *device;       /* NULL for host memory */
    union buffer buffer;
    char *host;
    int64_t bytes;
    krn_type type;
    const struct record *record;
    struct arena arena; /* holds the record */
    struct lock lock;   /* held by a write, which may put back the gaps of a view */
};

struct krn_array {
    struct memory *memory;
    int64_t offset; /* of the first element, in bytes */
    struct layout layout;
};

struct memory *memory_retain(struct memory *memory);

/* Accepts NULL. */
void memory_release(struct memory *memory);

#endif
