/* One compiled form of a kernel, loaded on a device, which is always a root. */
#ifndef KRN_RUNTIME_VARIANTS_VARIANT_H
#define KRN_RUNTIME_VARIANTS_VARIANT_H

#include "runtime/backend.h"
#include "runtime/references.h"
#include "support/system.h"

/* A binary or a buffer. Variants with the same source share a binary, and those with the same table its buffer. */
struct holding {
    struct references users;
    union buffer thing;
};

struct variant {
    struct artifact *artifact;
    void *binary;
    union buffer fault_buffer; /* no buffer if the kernel cannot fail */

    /* For messages, the type of each argument's parameter in a hand-written kernel. NULL where that is not known. */
    const char *const *declared_types;

    /* The family's own. It keeps a variant that has no users until it needs the room. */
    const struct family *family;
    struct variant *next;
    atomic_int users;
    bool is_guess; /* it is what its launches compile to, as opposed to a candidate or a stand-in */

    /* The queue's own. */
    krn_device *started_on;
    struct variant *next_started, *next_captured;
    bool is_captured;
    bool may_hold_fault;  /* in its fault buffer */
    bool is_excused;      /* another of its family has reported a fault in this wait */
    krn_error **claimant; /* where its fault goes, while a krn_run waits for it without the lock */

    struct holding *held_binary;
    struct holding *buffers[]; /* for each parameter, the one that the runtime supplies, if any */
};

struct call;

/* It has nothing on the device yet. Takes the artifact, even if it fails. */
struct variant *variant_new(struct artifact *artifact, krn_error **error);

/* Shares what it can with another, which must not be freed meanwhile. */
void variant_borrow(struct variant *variant, const struct variant *lender);

/* Builds and uploads the rest. Only a hand-written kernel needs the call. */
krn_status variant_load(krn_device *device, struct variant *variant, const struct call *call, krn_error **error);

/* The device must not be running it. */
void variant_free(krn_device *device, struct variant *variant);

static inline struct variant *variant_use(struct variant *variant)
{
    atomic_fetch_add_explicit(&variant->users, 1, memory_order_relaxed);
    return variant;
}

/* Accepts NULL. */
static inline void variant_drop(struct variant *variant)
{
    if (variant)
        atomic_fetch_sub_explicit(&variant->users, 1, memory_order_release);
}

/* ---- Launching it ---- */

/* The room that a dispatch needs for its parameters, which is never 0. */
size_t variant_room(const struct variant *variant);

/* Fills in all but the geometry. The parameters' values are the first cells of `room`. */
void variant_dispatch(const struct variant *variant, const int64_t *facts, uint64_t *room, struct dispatch *dispatch);

/* The same with the geometry, for a variant that may or may not be able to take the launch over from another. */
krn_status variant_take_over(krn_device *device, const struct variant *variant, const int64_t *facts, uint64_t *room,
                             struct dispatch *dispatch, krn_error **error);

#endif
