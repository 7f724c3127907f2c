/* A family holds the variants of one kernel for one list of argument types, on one device. */
#ifndef KRN_RUNTIME_VARIANTS_FAMILY_H
#define KRN_RUNTIME_VARIANTS_FAMILY_H

#include "runtime/launches/call.h"
#include "runtime/variants/store.h"
#include "runtime/variants/variant.h"

/* What runs the launches of one class of sizes that fit one variant. */
struct slot {
    struct slot *next;
    uint64_t size_class;
    uint64_t last_used;      /* by the family's clock */
    struct variant *variant; /* the guess, until tuning has found a better one */
    struct tuner *tuner;     /* NULL if it is not tuned */
    atomic_int users;        /* launches that take part in its tuning, and the worker */
    atomic_bool is_settled;  /* its variant will not change */
};

enum { MOST_SLOTS = 64, REMEMBERED_MISSES = 256 };

/* A launch that got a stand-in: a variant that is right for it, but was not made for it. */
struct miss {
    uint64_t signature;
    uint64_t first_seen; /* by the family's clock */
    int count;
};

struct family {
    struct family *next;
    struct arena arena;
    uint64_t hash;
    krn_device *device;
    krn_module *module;
    const char *kernel, *driver;
    int argument_count;
    const struct argument *arguments;

    /* Held only for moments. */
    struct lock lock;
    const struct artifact *model; /* the first variant's, which completes every launch */
    struct variant *variants;     /* the newest first */
    struct slot *slots;           /* likewise */
    int variant_count, slot_count;
    uint64_t clock; /* counts launches */

    /* Held by a launch that no slot takes, so that each variant compiles once. It comes before the other lock. */
    struct lock compiling;
    struct store store;
    krn_type result_type;
    struct kept_plan *plans;
    int guesses;       /* that were made so far */
    uint64_t misses;   /* since the latest */
    uint64_t patience; /* the misses that earn a variant, though none of them repeats */
    struct miss recent[REMEMBERED_MISSES];
};

/* ---- family.c ---- */

/* NULL if memory ran out. */
struct family_table *family_table_new(void);

/* It lives until its module or its device goes. NULL after an error. */
struct family *family_for_call(krn_device *device, krn_module *module, const char *kernel, const struct call *call,
                               krn_error **error);

struct request family_request(const struct family *family, const int64_t *facts, enum purpose purpose);

/* The family's variant for an artifact, which it takes, with one more user. It loads one if there is none like it. Only
 * a hand-written kernel needs the call. NULL after an error. */
struct variant *family_add(struct family *family, struct artifact *artifact, const struct call *call,
                           krn_error **error);

/* Frees the oldest variants that have no users, if there are many. It then waits for the device, so no lock may be
 * held.
 */
void family_sweep(struct family *family, krn_device *queue);

/* Whether it has so many variants that tuning should add none. */
bool family_is_full(struct family *family);

/* The type of the value that an array operation's driver names with _result. It is compiled once, and never built. */
krn_type family_result_type(krn_device *device, krn_module *module, const char *kernel, const struct call *call,
                            krn_error **error);

/* The text of the plan that the name asks for, which lasts as long as the family. NULL after an error. */
const char *family_adjoint_plan(krn_device *device, krn_module *module, const char *name, const struct call *call,
                                krn_error **error);

void family_release_module(krn_device *device, const krn_module *module);

/* The device must be idle. */
void family_table_free(krn_device *device);

/* ---- slot.c ---- */

/* Launches whose sizes lie between the same powers of two, with the same block, have the same class. */
uint64_t slot_size_class(const struct family *family, const int64_t *facts);

/* The same for launches that no question could tell apart, whatever their numbers and wherever their arrays lie.
 * The family must have a variant. */
uint64_t slot_signature(const struct family *family, const int64_t *facts);

/* These three need the family's lock. The first gives NULL if no slot takes the launch. */
struct slot *slot_find(const struct family *family, uint64_t size_class, const int64_t *facts);

/* Whether a new slot would displace none that has been used since that time. */
bool slot_has_room(const struct family *family, uint64_t since);

/* NULL if memory ran out. */
struct slot *slot_add(struct family *family, uint64_t size_class, struct variant *variant, bool is_tuned);

void slot_free(struct family *family, struct slot *slot);

/* Makes the variant that of the slot's later launches. */
void slot_promote(struct family *family, struct slot *slot, struct variant *variant);

/* The same for a launch that no longer takes part in tuning, if its slot has settled and is still there. */
void slot_replace(struct family *family, const int64_t *facts, struct variant *variant);

/* The slot's variant, with one more user. */
struct variant *slot_variant(struct family *family, struct slot *slot);

/* ---- selection.c ---- */

struct selection {
    struct variant *variant;
    struct slot *slot; /* NULL unless it is still being tuned */
    bool is_stand_in;
};

/* With the last, a launch gets the general variant, and keeps it. */
enum stand_in { STAND_IN_ALLOWED, STAND_IN_REFUSED, STAND_IN_GENERAL };

/* Finds or compiles a variant that is right for the call, completes the call's facts, and lays out the launch. It may
 * wait for `queue`. `error` must not be NULL. */
krn_status selection_make(struct selection *selection, struct family *family, krn_device *queue,
                          const struct call *call, enum stand_in stand_in, struct geometry *geometry,
                          krn_error **error);

void selection_release(struct selection *selection);

#endif
