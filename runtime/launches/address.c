#include "runtime/launches/address.h"

#include <stdlib.h>

bool address_parse(struct address *address, const char *text, krn_error **error)
{
    const char *dot = strrchr(text, '.'), *bracket = strchr(text, '[');
    size_t digits = bracket ? strspn(bracket + 1, "0123456789") : 0;
    *address =
        dot ? (struct address){.kernel = text, .name = dot + 1, .kernel_length = (size_t)(dot - text), .index = -1}
            : (struct address){.name = text, .index = -1};
    if (digits && bracket[1 + digits] == ']' && bracket + 2 + digits == dot) {
        address->kernel_length = (size_t)(bracket - text);
        address->index = strtol(bracket + 1, NULL, 10);
    } else if (bracket) {
        error_set(error, KRN_ERROR_ARGUMENT, "'%s' is not of the form KERNEL[INDEX].NAME, with INDEX from 0", text);
        return false;
    }
    return true;
}

/* The parameters of an array operation's kernels are not the program's to name. */
int address_find(struct address *address, const struct family *family)
{
    const char *kernel = family->model->kernel;
    bool is_other = address->kernel && (strlen(kernel) != address->kernel_length ||
                                        memcmp(kernel, address->kernel, address->kernel_length) != 0);
    if (family->driver || is_other || (address->launches++ != address->index && address->index >= 0))
        return -1;
    int index = family->argument_count - 1;
    while (index >= 0 && !text_equal(family->model->arguments[index].parameter, address->name))
        index--;
    address->matches += index >= 0;
    return index;
}

krn_status address_check_found(const struct address *address, const char *holder, krn_error **error)
{
    int length = (int)address->kernel_length;
    if (address->matches)
        return KRN_OK;
    if (address->kernel && address->launches <= (address->index < 0 ? 0 : address->index))
        return error_set(error, KRN_ERROR_ARGUMENT, "the %s has %ld launch%s of '%.*s'", holder, address->launches,
                         address->launches == 1 ? "" : "es", length, address->kernel);
    return error_at(
        error, KRN_ERROR_ARGUMENT, NULL,
        "a default that was not passed is compiled in; Python lays a tuple p flat, as p_0, p_1 and so on; for an "
        "array operation, keep the number on the device",
        "no launch%s%.*s%s in the %s was given an argument '%s'", address->kernel ? " of '" : "", length,
        address->kernel ? address->kernel : "", address->kernel ? "'" : "", holder, address->name);
}
