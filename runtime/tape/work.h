/* The computation of one derivative from a tape. After an error, which it keeps, each function does nothing. */
#ifndef KRN_RUNTIME_TAPE_WORK_H
#define KRN_RUNTIME_TAPE_WORK_H

#include "runtime/tape/tape.h"

/* A version of a region's values, or of their adjoints. It is copied before it is written, if others use it too. */
struct image {
    int users;
    struct stretch stretch;
    struct buffer_place place;
    bool is_borrowed;        /* from the program or from a save */
    bool is_handed_over;     /* as a result, so another result needs a copy */
    struct image *twin;      /* the tangents, or NULL while they are zero */
    struct lineage *lineage; /* of the launch that has last been replayed into it, or NULL */
};

/* See spares.c. */
struct lineage {
    int first;      /* entry */
    bool is_shared; /* with a later entry */
    LIST(struct image *) spares;
};

struct region_work {
    struct image *value;     /* at the entry that a replay has got to; NULL if it still is as the epoch began */
    struct image *shadow;    /* NULL while it is zero */
    struct image *start;     /* the direction of a source */
    struct lineage *lineage; /* of the latest write, while lineages are found */
    int last_write;
    bool is_source, is_varied, is_useful, has_shadow;
    bool is_wanted, is_held; /* while replays are marked */
    bool is_loaded;          /* it is in the list of those that may have a value */
};

/* A float argument whose derivative is wanted. */
struct number_source {
    const char *name;
    int count; /* of real numbers */
    bool is_scalar, is_useful;
    struct image *sums, *direction;
};

struct use_work {
    struct region_work *region;
    bool was_varied, is_useful; /* the region, before the entry and after it */
    bool is_last;               /* no later entry of the replay needs the region's value */
    struct image *held;         /* for the adjoint */
    struct lineage *lineage;    /* of what it writes, or NULL */
};

struct entry_work {
    struct use_work *uses;
    struct number_source **numbers; /* by argument */
    bool is_active, is_replayed;
    int64_t cost; /* bytes that its replay adds to those that are held */
    struct derivation derivation;
    struct adjoint_plan plan;
};

struct work {
    krn_tape *tape;
    krn_device *queue;
    struct arena arena, scratch;
    jmp_buf escape;
    krn_error *failure;
    bool has_tangents;
    int epoch_start; /* the entry that an unloaded region's value is from */
    struct entry_work *entries;
    LIST(struct image *) images;
    LIST(struct region *) loaded;
    LIST(struct lineage *) lineages; /* that have had spares */
    int64_t spare_bytes;
};

/* An array of a launch that the work makes, which lasts until the scratch arena is cleared. */
struct lent {
    struct memory memory;
    krn_array array;
};

static inline bool use_has_floats(const struct use *use)
{
    return use->record ? record_has_floats(use->record) : type_is_float(type_part(use->type));
}

static inline krn_type work_number_type(const struct work *work)
{
    return work->queue->description.target.has_float64 ? KRN_FLOAT64 : KRN_FLOAT32;
}

/* What the entry's plan says of an argument. */
static inline unsigned entry_needs(const struct entry_work *entry, int argument)
{
    return (unsigned)(entry->plan.needs[argument] - PLAN_LETTER);
}

/* ---- images.c ---- */

/* With one user. It has no memory after an error. `model` may be NULL. */
struct image *image_new(struct work *work, struct stretch stretch, const struct region *model, bool is_zeroed);
struct image *image_borrow(struct work *work, struct stretch stretch, struct buffer_place place);
struct image *image_retain(struct image *image);

/* Accepts NULL, and leaves it. */
void image_release(struct work *work, struct image **image);

/* Sets a stretch of it from a copy, or to zeros if that has no memory. */
void image_fill(struct work *work, struct image *image, struct stretch stretch, struct buffer_place from);

/* Adds a number or an array to the use's elements in it. */
void image_add(struct work *work, struct image *image, const struct use *use, krn_arg value);

/* Makes it one that may be written, twin and all. */
void image_own(struct work *work, struct image **image);

/* The use's array within an image. Without one it has only a layout, and a place of its own. */
krn_array *image_view(struct work *work, const struct image *image, const struct use *use);

/* As the region is now in the replay. */
struct image **region_value(struct work *work, struct region *region);

/* What the program's own array holds. */
struct image *region_live(struct work *work, struct region *region);

/* ---- spares.c ---- */

/* Once the entries have their plans. */
void spares_find_lineages(struct work *work);

/* Whether an image that has lost its last user becomes a spare. */
bool spares_keep(struct work *work, struct image *image);

/* With one user, or NULL. The lineage may be NULL. */
struct image *spares_take(struct work *work, struct lineage *lineage);

/* Frees spares, so that they add nothing to the most that the tape has held. */
void spares_make_room(struct work *work, int64_t bytes);

/* ---- flow.c ---- */

/* Finds what lies between the sources and the outputs, which are marked already. */
void flow_find(struct work *work);

/* Gives each active launch its plan. */
void flow_plan_adjoints(struct work *work);

/* ---- launches.c ---- */

/* Runs the entry again, on the regions' values. */
void entry_replay(struct work *work, int index);

/* Moves the adjoints of what it wrote to those of what it read. */
void entry_reverse(struct work *work, int index);

void entry_find_plan(struct work *work, int index);

/* ---- replay.c ---- */

/* Runs the whole tape backwards. */
void replay_backward(struct work *work);

/* Runs it forwards, until the regions that are wanted have their last values. */
void replay_forward(struct work *work);

#endif
