/* NAME=VALUE: from its text to an argument of the library, and an array's way back. Functions report their failures. */
#ifndef KRN_CLI_VALUES_VALUE_H
#define KRN_CLI_VALUES_VALUE_H

#include "cli/values/ndarray.h"

enum value_use {
    VALUE_FOR_LAUNCH,
    VALUE_FOR_BINDING,
    VALUE_FOR_TYPE /* a TYPE is allowed too, and no array's elements are needed */
};

struct value {
    char *name;
    char *place; /* the operand, shortened for messages */
    krn_arg arg; /* an array's is complete after value_upload */
    bool is_array;
    struct ndarray array;
    bool is_random_states;
    uint64_t seed;
    krn_array *storage; /* the elements in the order that `array` has them */
    krn_array *view;    /* the same, with Fortran's strides where `array` has those */
};

/* Reads "NAME=VALUE", which must outlive the value. The value starts zeroed, and is to be freed even on failure. */
bool value_parse(struct value *value, const char *operand, enum value_use use);

/* Moves an array's elements to the device, or to the library's host memory if that is NULL. */
bool value_upload(struct value *value, krn_device *device);

/* Fetches the elements into `array`. */
bool value_download(struct value *value);

void value_free(struct value *value);

/* The length of the Python name, dots included, with which the text begins. */
size_t name_length(const char *text);

#endif
