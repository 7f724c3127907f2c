/* Copies of host arrays on a device, for one launch. Arrays that overlap on the host share a buffer, and overlap in
 * the same way there. */
#ifndef KRN_RUNTIME_LAUNCHES_STAGE_H
#define KRN_RUNTIME_LAUNCHES_STAGE_H

#include "runtime/launches/call.h"

struct stage {
    struct stage *next;
    int64_t bytes;
    struct block *block;
};

struct staging {
    struct stage *stages; /* NULL where no array is on the host */
    char *scratch;        /* room for the span of any written view that has gaps */
};

/* Gives each host operand a stage and an offset in it. The module and the kernel serve to name an argument. */
krn_status stage_plan(struct staging *staging, struct call *call, struct arena *arena, krn_module *module,
                      const char *kernel, krn_error **error);

krn_status stage_allocate(struct staging *staging, krn_device *device, krn_error **error);

/* Sets aside what stage_download needs, so that it allocates nothing. */
void stage_reserve(struct staging *staging, const struct call *call, const struct artifact *artifact,
                   struct arena *arena);

/* The arrays that the kernel uses go in, and those that it writes come back. */
krn_status stage_upload(const struct call *call, const struct artifact *artifact, krn_device *device,
                        krn_error **error);
krn_status stage_download(const struct staging *staging, const struct call *call, const struct artifact *artifact,
                          krn_device *device, krn_error **error);

void stage_release(struct staging *staging, krn_device *device);

#endif
