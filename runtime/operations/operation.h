/* What the array operations share. */
#ifndef KRN_RUNTIME_OPERATIONS_OPERATION_H
#define KRN_RUNTIME_OPERATIONS_OPERATION_H

#include "runtime/arrays/array.h"
#include "runtime/launches/launch.h"

enum {
    LONGEST_GRID_AXIS = 65535, /* along y and z, on every device */
    SHORTEST_ROW = 32          /* below this, threads along x would idle */
};

/* The module itself, or for NULL an empty one that the device keeps. NULL after an error. */
krn_module *operation_module(krn_device *device, krn_module *module, krn_error **error);

/* Whether the array is there, and the device can use it now. */
bool operation_admits(const krn_device *device, const krn_array *array, const char *what, bool writes,
                      krn_error **error);

/* A new array over the memory of a well formed krn_host argument. */
krn_array *operation_wrap_host(const krn_arg *arg, krn_error **error);

/* The type that the order's kernel names with _result. TYPE_NONE after an error. */
krn_type operation_result_type(const struct launch_order *order, krn_error **error);

/* A new array of the device, in C order, with the same elements. */
krn_array *operation_copy(krn_device *device, const krn_array *array, krn_error **error);

/* Copies without a kernel, where the elements are alike and lie alike. Says in `*is_done` whether it could. */
krn_status operation_transfer(krn_device *device, const krn_array *to, const krn_array *from, bool *is_done,
                              krn_error **error);

#endif
