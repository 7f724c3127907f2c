/* Copies of the program's data: to a device, from it and within it. They count in its profile. */
#ifndef KRN_RUNTIME_DEVICES_COPY_H
#define KRN_RUNTIME_DEVICES_COPY_H

#include "runtime/backend.h"

/* With `waits`, the host's memory is free again when it returns. Each function accepts 0 bytes. */
krn_status copy_start(krn_device *queue, const struct copying *copying, bool waits, krn_error **error);

/* These two wait. */
krn_status copy_to_device(krn_device *queue, union buffer buffer, int64_t offset, const void *data, int64_t bytes,
                          krn_error **error);
krn_status copy_to_host(krn_device *queue, union buffer buffer, int64_t offset, void *data, int64_t bytes,
                        krn_error **error);

/* As the back end's `zero`. */
krn_status copy_zeroes(krn_device *queue, union buffer buffer, size_t bytes, bool is_idle, krn_error **error);

#endif
