#include "runtime/profile/profiler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/profile/profile.h"
#include "support/text.h"

enum {
    MOST_SPELLS = 1 << 20, /* in a trace, whose file is then over 100 MB */
    PENDING_TO_READ = 64   /* so that asking after events is a small part of a launch's cost */
};

/* Work that is queued, and whose events have not been read. */
struct pending {
    struct pending *next;
    struct row *row;
    uint64_t lane;
    double bytes;
    struct timing timing;
};

struct profiler {
    struct lock lock;
    krn_profile *profile;
    struct pending *first, **last;
    unsigned added;

    /* A driver gives only the time between two events, and CUDA only to 7 digits. So each is measured from the latest
     * that was read. */
    void *anchor;
    double anchor_seconds, opened_at;
};

static krn_profile *profile_new(const krn_device *root, bool has_trace, krn_error **error)
{
    krn_profile *profile = calloc(1, sizeof *profile);
    if (!profile) {
        error_out_of_memory(error);
        return NULL;
    }
    snprintf(profile->device_id, sizeof profile->device_id, "%s", root->id);
    snprintf(profile->device_name, sizeof profile->device_name, "%s", root->description.name);
    profile->process = 1 + root->description.index + (root->backend == &cuda_backend ? 0 : BACKEND_MOST_DEVICES);
    profile->has_trace = has_trace;
    return profile;
}

void krn_profile_free(krn_profile *profile)
{
    if (profile)
        arena_free(&profile->arena);
    free(profile);
}

krn_status profiler_open(krn_device *root, enum profile_mode mode, krn_error **error)
{
    if (mode == PROFILE_OFF)
        return KRN_OK;
    struct profiler *profiler = root->profiler = calloc(1, sizeof *profiler);
    if (!profiler)
        return error_out_of_memory(error);
    lock_create(&profiler->lock);
    profiler->last = &profiler->first;
    if (!(profiler->profile = profile_new(root, mode == PROFILE_TRACE, error)))
        return KRN_ERROR_MEMORY;
    krn_status status = root->backend->record(root->context, &profiler->anchor, error);
    if (status == KRN_OK)
        status = root->backend->reach(root->context, profiler->anchor, NULL, error);
    profiler->opened_at = system_seconds();
    return status;
}

static void forget(const krn_device *root, const struct timing *timing)
{
    if (timing->start)
        root->backend->forget(root->context, timing->start);
    if (timing->end)
        root->backend->forget(root->context, timing->end);
}

/* ---- With the lock held ---- */

/* A function's text may open with a comment, which then stands for it. */
static const char *name_of(struct arena *arena, const struct row *row)
{
    const char *text = row->function;
    if (text && text[0] == '#') {
        text += strspn(text, "# ");
        text = arena_string(arena, text, strcspn(text, "\n"));
    }
    return text ? arena_format(arena, "%s(%s)", row->kernel, text) : row->kernel;
}

static struct row *find_row(krn_profile *profile, const struct row *wanted)
{
    for (int i = profile->rows.count - 1; i >= 0; i--) {
        struct row *row = profile->rows.items[i];
        if (row->sums.activity == wanted->sums.activity && text_equal(row->kernel, wanted->kernel) &&
            text_equal(row->function, wanted->function) && text_equal(row->sums.schedule, wanted->sums.schedule))
            return row;
    }
    jmp_buf escape;
    struct arena *arena = &profile->arena;
    arena->escape = &escape;
    if (setjmp(escape))
        return NULL;
    struct row *row = arena_copy(arena, wanted, sizeof *row);
    row->kernel = arena_keep(arena, row->kernel);
    row->function = arena_keep(arena, row->function);
    row->sums.schedule = arena_keep(arena, row->sums.schedule);
    row->sums.name = name_of(arena, row);
    PUSH(arena, profile->rows, row);
    return row;
}

static bool trace(krn_profile *profile, const struct spell *spell)
{
    jmp_buf escape;
    profile->arena.escape = &escape;
    if (setjmp(escape))
        return false;
    PUSH(&profile->arena, profile->trace, *spell);
    return true;
}

static void add(krn_profile *profile, struct row *row, int count, struct spell spell)
{
    row->sums.count += count;
    row->sums.seconds += spell.seconds;
    row->sums.bytes += spell.bytes;
    spell.row = row;
    profile->untraced += profile->has_trace && (profile->trace.count == MOST_SPELLS || !trace(profile, &spell));
}

static bool read_events(krn_device *root, struct pending *pending)
{
    struct profiler *profiler = root->profiler;
    const struct backend *backend = root->backend;
    struct timing *timing = &pending->timing;
    double seconds = 0, since_anchor = 0;
    if ((timing->start ? backend->measure(root->context, timing->start, timing->end, &seconds, NULL)
                       : backend->duration(root->context, timing->end, &seconds, NULL)) != KRN_OK ||
        backend->measure(root->context, profiler->anchor, timing->end, &since_anchor, NULL) != KRN_OK)
        return false;
    void *older = profiler->anchor;
    profiler->anchor = timing->end;
    timing->end = older;
    profiler->anchor_seconds += since_anchor;
    add(profiler->profile, pending->row, 1,
        (struct spell){NULL, pending->lane, profiler->anchor_seconds - seconds, seconds, pending->bytes});
    return true;
}

static void drop_first(krn_device *root)
{
    struct profiler *profiler = root->profiler;
    struct pending *pending = profiler->first;
    if (!(profiler->first = pending->next))
        profiler->last = &profiler->first;
    forget(root, &pending->timing);
    free(pending);
}

/* Without `waits` it stops at the first piece of work that has not ended. */
static void read_pending(krn_device *root, bool waits)
{
    struct profiler *profiler = root->profiler;
    for (; profiler->first; drop_first(root)) {
        bool reached = true;
        krn_status status =
            root->backend->reach(root->context, profiler->first->timing.end, waits ? NULL : &reached, NULL);
        if (status == KRN_OK && !reached)
            return;
        profiler->profile->untimed += status != KRN_OK || !read_events(root, profiler->first);
    }
}

/* ---- Timing ---- */

void profiler_close(krn_device *root)
{
    struct profiler *profiler = root->profiler;
    if (!profiler)
        return;
    while (profiler->first)
        drop_first(root);
    forget(root, &(struct timing){.end = profiler->anchor});
    krn_profile_free(profiler->profile);
    lock_destroy(&profiler->lock);
    free(profiler);
}

/* An event would become a part of a graph that the program is capturing. */
struct timing profiler_begin(krn_device *queue, bool is_launch)
{
    struct timing timing = {.is_wanted = queue->root->profiler && !device_is_capturing(queue)};
    if (timing.is_wanted && !(is_launch && queue->backend->duration))
        queue->backend->record(queue->context, &timing.start, NULL);
    return timing;
}

static void end(krn_device *queue, struct timing *timing, krn_status status, const struct row *wanted, double bytes)
{
    krn_device *root = queue->root;
    struct profiler *profiler = root->profiler;
    if (timing->start && status == KRN_OK)
        queue->backend->record(queue->context, &timing->end, NULL);
    struct pending *pending = timing->end && status == KRN_OK ? malloc(sizeof *pending) : NULL;
    lock_acquire(&profiler->lock);
    struct row *row = pending ? find_row(profiler->profile, wanted) : NULL;
    if (row) {
        *pending = (struct pending){NULL, row, queue->serial, bytes, *timing};
        *profiler->last = pending;
        profiler->last = &pending->next;
    } else {
        free(pending);
        forget(root, timing);
        profiler->profile->untimed += status == KRN_OK;
    }
    if (++profiler->added % PENDING_TO_READ == 0)
        read_pending(root, false);
    lock_release(&profiler->lock);
}

static struct row row_of(const struct dispatch *dispatch)
{
    const struct artifact *artifact = dispatch->artifact;
    return (struct row){{.activity = KRN_ACTIVITY_KERNEL, .schedule = artifact->schedule ? artifact->schedule : ""},
                        artifact->kernel,
                        dispatch->function};
}

/* An element that a view repeats counts once. */
static double bytes_of(const struct dispatch *dispatch)
{
    const struct artifact *artifact = dispatch->artifact;
    double total = 0;
    for (int i = 0; i < artifact->argument_count; i++) {
        const struct argument_use *use = &artifact->arguments[i];
        if (!use->is_array)
            continue;
        const int64_t *shape = dispatch->facts + use->fact + ARRAY_SHAPE, *strides = shape + use->rank;
        double bytes = (double)use->element_size * (use->read + use->written);
        for (int axis = 0; axis < use->rank; axis++)
            bytes *= strides[axis] || !shape[axis] ? (double)shape[axis] : 1;
        total += bytes;
    }
    return total;
}

void profiler_end_launch(krn_device *queue, struct timing *timing, krn_status status, const struct dispatch *dispatch)
{
    struct row row = row_of(dispatch);
    if (timing->is_wanted)
        end(queue, timing, status, &row, bytes_of(dispatch));
}

void profiler_end_copy(krn_device *queue, struct timing *timing, krn_status status, const char *name, size_t bytes)
{
    if (timing->is_wanted)
        end(queue, timing, status, &(struct row){{.activity = KRN_ACTIVITY_COPY, .schedule = ""}, name, NULL},
            (double)bytes);
}

static void add_ended(struct profiler *profiler, struct row wanted, int count, struct spell spell)
{
    spell.start = system_seconds() - profiler->opened_at - spell.seconds;
    lock_acquire(&profiler->lock);
    struct row *row = find_row(profiler->profile, &wanted);
    if (row)
        add(profiler->profile, row, count, spell);
    else
        profiler->profile->untimed += count;
    lock_release(&profiler->lock);
}

void profiler_add_launches(krn_device *queue, const struct dispatch *dispatch, int count, double seconds)
{
    if (queue->root->profiler)
        add_ended(queue->root->profiler, row_of(dispatch), count,
                  (struct spell){.lane = queue->serial, .seconds = seconds, .bytes = count * bytes_of(dispatch)});
}

void profiler_add_compile(krn_device *queue, const char *kernel, const char *note, double began)
{
    if (queue->root->profiler)
        add_ended(queue->root->profiler,
                  (struct row){{.activity = KRN_ACTIVITY_COMPILE, .schedule = note}, kernel, NULL}, 1,
                  (struct spell){.lane = LANE_OF_HOST, .seconds = system_seconds() - began});
}

/* ---- Handing it over ---- */

static int compare_times(const void *left, const void *right)
{
    double one = (*(struct row *const *)left)->sums.seconds, other = (*(struct row *const *)right)->sums.seconds;
    return (one < other) - (one > other);
}

krn_profile *krn_profile_take(krn_device *device, krn_error **error)
{
    if (!failure_admits(device, "device", error) || recording_refuses(device, "taking the profile", NULL, error))
        return NULL;
    krn_device *root = device->root;
    struct profiler *profiler = root->profiler;
    if (!profiler) {
        error_at(error, KRN_ERROR_ARGUMENT, NULL, "open it with the option 'profile', or under KRN_PROFILE=1",
                 "%s is not being profiled", root->id);
        return NULL;
    }
    krn_profile *next = interrupt_await_queue(root, error) == KRN_OK ? profile_new(root, false, error) : NULL;
    if (!next)
        return NULL;
    lock_acquire(&profiler->lock);
    read_pending(root, true);
    krn_profile *profile = profiler->profile;
    next->has_trace = profile->has_trace;
    profiler->profile = next;
    lock_release(&profiler->lock);
    if (profile->rows.count)
        qsort(profile->rows.items, (size_t)profile->rows.count, sizeof(struct row *), compare_times);
    return profile;
}

const krn_profile_row *krn_profile_at(const krn_profile *profile, size_t index)
{
    static const krn_profile_row empty = {.name = "", .schedule = ""};
    if (!profile)
        return index ? NULL : &empty;
    return index < (size_t)profile->rows.count ? &profile->rows.items[index]->sums : NULL;
}
