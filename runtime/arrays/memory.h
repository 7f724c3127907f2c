/* The memory that an array and its views share. */
#ifndef KRN_RUNTIME_ARRAYS_MEMORY_H
#define KRN_RUNTIME_ARRAYS_MEMORY_H

#include "runtime/backend.h"
#include "runtime/references.h"
#include "support/system.h"

enum memory_state { MEMORY_READY, MEMORY_MAPPED, MEMORY_WITH_GL };

struct mapping {
    char *host;
    int64_t start, bytes;
    bool writes, is_copy;
};

struct memory {
    struct references owners; /* arrays and launches */
    krn_device *device;       /* a root; NULL for host memory that is not pinned */
    struct allocation allocation;
    struct block *block; /* that the allocation is, if it came from the pool */
    char *host;          /* if it is on the host, so that a launch copies it */
    int64_t start, end;  /* the bytes of the buffer that views may reach */
    krn_type type;
    const struct record *record;
    struct arena arena; /* holds the record */
    struct lock lock;   /* held by a write, which may put back the gaps of a view */

    atomic_bool is_blank; /* it was made while a tape recorded, and nothing has been put in it since */
    _Atomic(enum memory_state) state;
    struct mapping mapping;
    unsigned gl_buffer;

    /* Called last of all. */
    void (*give_back)(void *owner);
    void *owner;
};

/* With no bytes yet. NULL after an error. */
struct memory *memory_new(krn_device *device, krn_type type, const struct record *record, krn_error **error);

/* Gives it bytes of its own: with no device, plain host memory. Unless they are zeroed, the first work on them must be
 * on `queue`. */
krn_status memory_allocate(struct memory *memory, krn_device *queue, krn_memory kind, int64_t bytes, bool zeroed,
                           krn_error **error);

struct memory *memory_retain(struct memory *memory);

/* Accepts NULL. */
void memory_release(struct memory *memory);

/* Why a kernel or a copy may not use it now, to follow "is", or NULL. */
static inline const char *memory_hindrance(const struct memory *memory)
{
    enum memory_state state = atomic_load_explicit(&memory->state, memory_order_relaxed);
    return state == MEMORY_READY    ? NULL
           : state == MEMORY_MAPPED ? "mapped: call krn_array_unmap first"
                                    : "OpenGL's: call krn_gl_acquire first";
}

/* Ends its mapping. */
krn_status memory_unmap(struct memory *memory, krn_error **error);

#endif
