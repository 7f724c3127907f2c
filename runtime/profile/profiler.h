/* Times a device's work for its profile. No function here waits for that work, and each does nothing on a device that
 * is not profiled. Work that cannot be timed is still done, and the profile says how much of it there was. */
#ifndef KRN_RUNTIME_PROFILE_PROFILER_H
#define KRN_RUNTIME_PROFILE_PROFILER_H

#include "runtime/backend.h"

krn_status profiler_open(krn_device *root, enum profile_mode mode, krn_error **error);
void profiler_close(krn_device *root);

/* The events around one piece of work. A launch that has an event of its own needs no other. */
struct timing {
    bool is_wanted;
    void *start, *end;
};

struct timing profiler_begin(krn_device *queue, bool is_launch);

/* `status` is that of queueing the work. */
void profiler_end_launch(krn_device *queue, struct timing *timing, krn_status status, const struct dispatch *dispatch);
void profiler_end_copy(krn_device *queue, struct timing *timing, krn_status status, const char *name, size_t bytes);

/* For launches that have just ended, and were timed by other means. */
void profiler_add_launches(krn_device *queue, const struct dispatch *dispatch, int count, double seconds);

/* For work on the host that has just ended. `began` is from system_seconds. */
void profiler_add_compile(krn_device *queue, const char *kernel, const char *note, double began);

#endif
