/* A tape, for the files of this folder alone.
 *
 * It is a list of *entries*, which are launches and writes from the host. It knows an array by where its bytes lie,
 * since a program may wrap the same memory many times, and arrays that overlap make up one *region*.
 *
 * The entries fall into *epochs* of equal length. A region is *saved* before an epoch first overwrites it, so what it
 * held when any epoch began can be put together again, and the epoch's launches can then be replayed from there. Epochs
 * start with one entry each, and double in length whenever the saves outgrow half of the budget. */
#ifndef KRN_RUNTIME_TAPE_TAPE_H
#define KRN_RUNTIME_TAPE_TAPE_H

#include "runtime/devices/device.h"
#include "runtime/launches/prepared.h"

/* Bytes of the host, of a CUDA device or of one of OpenCL's buffers. */
struct stretch {
    uint64_t space; /* one of those below, or the buffer */
    uint64_t start, end;
};

enum { SPACE_OF_ADDRESSES, SPACE_OF_HOST };

/* Bytes on the device. Their place in the memory has the alignment of what they are a copy of. */
struct buffer_place {
    struct memory *memory;
    int64_t offset;
};

struct save {
    int entry; /* that it was made before */
    struct stretch stretch;
    struct buffer_place copy; /* with no memory for zeros */
};

struct region {
    struct region *merged; /* NULL, or one that it has become a part of */
    struct stretch stretch;
    LIST(struct memory *) memories; /* of the program, which the tape keeps alive. None on the host, or once dropped */
    LIST(struct save) saves;        /* in the order of their entries */
    int first_entry, last_entry, writes;
    bool is_temporary;      /* it is one array that was made on the tape, so a replay can make it again */
    atomic_bool is_spoiled; /* it has been changed behind the tape's back */
    krn_type type;          /* of the first array in it, which the rest describe too */
    const struct record *record;
    const char *parameter, *kernel; /* NULL where only array operations and copies have used it */
    struct region_work *work;       /* while a derivative is computed */
};

/* An array of an entry. */
struct use {
    int argument;
    struct region *region;
    struct stretch stretch;
    struct layout layout;
    krn_type type;
    const struct record *record;
    bool reads, writes;
    bool was_blank;             /* its memory was made on the tape, and nothing had been put in it */
    struct buffer_place result; /* a copy of what it wrote, where the entry cannot be replayed */
};

struct entry {
    struct family *family; /* NULL for a write. The tape keeps its module alive */
    int64_t grid[FACT_ARGUMENTS];
    krn_arg *args; /* whose arrays are not valid */
    int use_count;
    struct use *uses;
    bool is_repeatable, has_barriers;
    bool is_stray; /* a write that the program has made to a host array, which may have used the old values */
};

/* What a host array held after the last launch on it. */
struct host_copy {
    struct stretch stretch;
    char *bytes;
};

struct krn_tape {
    krn_tape *next;
    krn_device *queue; /* for the derivatives: the one that was given, unless others have had work too */
    uintptr_t thread;
    _Atomic enum { TAPE_RECORDING, TAPE_PAUSED, TAPE_ENDED } state;
    krn_error *failure; /* why it gives no derivative */
    struct arena arena;
    jmp_buf escape;

    LIST(struct entry) entries;
    LIST(struct region *) regions; /* all that were ever made */
    LIST(struct region *) index;   /* those that the program may still use, by place */
    LIST(struct host_copy) host_copies;
    LIST(krn_module *) modules;
    bool is_in_entry;            /* the last one has been begun, and its work is yet to be queued */
    bool has_empty_work;         /* which leaves no entry, so it may be what joins a source to an output */
    atomic_bool may_have_failed; /* one of its kernels has a check */
    atomic_bool has_failed;      /* and a fault has been reported since */

    int epoch;      /* entries in each */
    int64_t budget; /* that was given, or 0 */
    int64_t rewritten_bytes, largest_bytes, unreviewed_bytes;
    int64_t bytes, most_bytes; /* that the tape has allocated, or alone keeps alive */
    int64_t kept_bytes;        /* the second kind, at the last review */
};

static inline uint64_t stretch_bytes(struct stretch stretch)
{
    return stretch.end - stretch.start;
}

static inline bool stretch_holds(struct stretch outer, struct stretch inner)
{
    return outer.space == inner.space && outer.start <= inner.start && inner.end <= outer.end;
}

static inline bool stretches_meet(struct stretch one, struct stretch other)
{
    return one.space == other.space && one.start < other.end && other.start < one.end;
}

static inline const void *stretch_on_host(struct stretch stretch)
{
    return (const void *)(uintptr_t)stretch.start; // NOLINT(performance-no-int-to-ptr)
}

/* ---- record.c ---- */

/* `when` ends the sentence. */
krn_status tape_report_spoiled(const struct region *region, const char *when, krn_error **error);

/* ---- regions.c ---- */

/* Notes a change in each of the root's tapes but one, which may be NULL. */
void tapes_spoil(krn_device *root, const krn_tape *spared, struct stretch stretch);

struct stretch stretch_of_array(const krn_array *array);

/* Of a launch's array. */
struct stretch stretch_of_operand(const struct operand *operand);

struct region *region_root(struct region *region);

/* The first in the index that meets the stretch, or NULL. */
struct region *region_find(const krn_tape *tape, struct stretch stretch);

/* The region that holds the stretch, which is made or grown if need be. `memory` is the program's, or NULL on the host.
 */
struct region *region_take(krn_tape *tape, struct stretch stretch, struct memory *memory);

/* Lets the program's memory go, and takes the region out of the index. */
void region_drop(krn_tape *tape, struct region *region);

/* Where the program has the stretch, which lies in a region of the device. */
struct buffer_place region_place(const struct region *region, struct stretch stretch);

/* ---- saves.c ---- */

/* Room for the stretch, that counts among the tape's bytes. Its memory is NULL after an error. */
struct buffer_place tape_allocate(krn_tape *tape, krn_device *queue, struct stretch stretch, const struct region *model,
                                  bool is_zeroed, krn_error **error);
void tape_release(krn_tape *tape, struct buffer_place *place);

krn_status tape_copy(krn_device *queue, struct buffer_place to, struct buffer_place from, uint64_t bytes,
                     krn_error **error);

/* A copy of what the use's array holds now. */
struct buffer_place tape_snapshot(krn_tape *tape, krn_device *queue, const struct use *use, krn_error **error);

/* Saves the use's bytes before the last entry, unless this epoch has. */
krn_status tape_save(krn_tape *tape, krn_device *queue, const struct use *use, bool is_blank, krn_error **error);

int64_t tape_budget(const krn_tape *tape);

/* Lengthens the epochs until what the tape holds is within half of its budget, or it has just one. */
void tape_review(krn_tape *tape);

#endif
