/* Names an argument of recorded launches: "NAME", "KERNEL.NAME" or "KERNEL[INDEX].NAME". */
#ifndef KRN_RUNTIME_LAUNCHES_ADDRESS_H
#define KRN_RUNTIME_LAUNCHES_ADDRESS_H

#include "runtime/variants/family.h"

struct address {
    const char *kernel, *name; /* the first is NULL for any kernel, and is not terminated */
    size_t kernel_length;
    long index;    /* -1 for all its launches */
    long launches; /* of that kernel, that have been offered so far */
    long matches;
};

/* It borrows the text. False after an error. */
bool address_parse(struct address *address, const char *text, krn_error **error);

/* Offers the next launch, which is of this family. Gives the index of the argument that the address names, or -1. */
int address_find(struct address *address, const struct family *family);

/* Reports an address that has named nothing. `holder` is "graph" or "tape". */
krn_status address_check_found(const struct address *address, const char *holder, krn_error **error);

#endif
