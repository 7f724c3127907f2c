#include "runtime/tuning/tuner.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/tuning/contest.h"

/* The device time that a slot must have used before candidates are compiled. A GPU's compile on a core that would be
 * idle, and a CPU's on the cores that run the kernel. */
#define GPU_SECONDS_TO_EARN 0.25
#define CPU_SECONDS_TO_EARN 5.0

/* Launches take part if each of their sizes is within this share of the usual one. */
#define SIZE_TOLERANCE 0.125

enum {
    MOST_STRANGERS = 64, /* launches of other sizes in a row, after which those become the usual ones */
    MOST_RESTARTS = 8,
    MOST_LOST_LOOKS = 3,
    LOOK_GROWTH = 4 /* the launches grow by at most this factor from one look at their time to the next */
};

enum phase {
    PHASE_WATCHING,  /* a launch is timed now and then, to see what the slot has used */
    PHASE_EARNED,    /* the worker is busy with something else */
    PHASE_COMPILING, /* the worker has the contest */
    PHASE_RACING,
    PHASE_DECIDED, /* the winner runs, and waits for the worker to store it */
    PHASE_ENDED
};

struct tuner {
    struct family *family;
    struct slot *slot;
    struct lock lock; /* comes before the family's */
    enum phase phase;
    bool has_turn; /* one at a time */

    uint64_t launches, next_look;
    struct stopwatch look;
    uint64_t looked_at; /* the launches by the end of the look before */
    double seconds_used;
    int lost_looks;

    struct contest *contest;
    int strangers, restarts;
    int fact_count;
    int64_t facts[]; /* of the usual launch */
};

struct tuner *tuner_new(struct family *family, struct slot *slot, const struct artifact *guess)
{
    struct tuner *tuner = calloc(1, sizeof *tuner + sizeof *tuner->facts * (size_t)guess->fact_count);
    if (!tuner)
        return NULL;
    tuner->family = family;
    tuner->slot = slot;
    tuner->next_look = 2; /* a first launch is slower than the rest, and may be the only one */
    tuner->fact_count = guess->fact_count;
    lock_create(&tuner->lock);
    return tuner;
}

static void release_events(krn_device *root, struct tuner *tuner)
{
    stopwatch_forget(root, &tuner->look);
    if (tuner->contest)
        contest_clear(tuner->contest, root);
    free(tuner->contest);
    tuner->contest = NULL;
}

void tuner_free(krn_device *root, struct tuner *tuner)
{
    if (!tuner)
        return;
    release_events(root, tuner);
    lock_destroy(&tuner->lock);
    free(tuner);
}

/* A turn that is under way still needs its candidate, and calls this again. */
static void end(struct tuner *tuner)
{
    tuner->phase = PHASE_ENDED;
    tuner->slot->is_settled = true;
    if (!tuner->has_turn)
        release_events(tuner->family->device, tuner);
}

/* ---- On the worker's thread ---- */

void tuner_remember(struct family *family, uint64_t size_class, const struct variant *winner)
{
    krn_device *root = family->device;
    store_write(family, winner->artifact, true, size_class);
    if (root->backend->keep)
        root->backend->keep(root->context, winner->binary);
}

static void store_winner(void *state)
{
    struct tuner *tuner = state;
    struct variant *winner = slot_variant(tuner->family, tuner->slot);
    tuner_remember(tuner->family, tuner->slot->size_class, winner);
    variant_drop(winner);
    tuner->slot->users--;
}

static void compile_candidates(void *state)
{
    struct tuner *tuner = state;
    struct family *family = tuner->family;
    krn_device *root = family->device;
    atomic_bool *is_cancelled = &root->worker.is_cancelled;
    if (root->backend->ignore_captures)
        root->backend->ignore_captures(root->context);
    struct variant *incumbent = slot_variant(family, tuner->slot);
    struct contest *contest = calloc(1, sizeof *contest);
    krn_error *failure = NULL;
    if (contest)
        contest_list(contest, family, tuner->facts, &failure);
    krn_error_free(failure);
    for (int i = 0; contest && i < contest->count && !*is_cancelled; i++) {
        contest_load(contest, i, family, tuner->facts, incumbent, is_cancelled);
        if (contest->candidates[i].variant != incumbent)
            workers_outrank_compiler();
    }
    variant_drop(incumbent);

    lock_acquire(&tuner->lock);
    tuner->contest = contest;
    if (contest && !*is_cancelled && tuner->phase == PHASE_COMPILING)
        tuner->phase = PHASE_RACING;
    else
        end(tuner);
    lock_release(&tuner->lock);
    tuner->slot->users--;
}

/* ---- On a launching thread, with the lock ---- */

static bool hand_to_worker(struct tuner *tuner, void (*job)(void *state))
{
    tuner->slot->users++;
    bool has_started = worker_start(&tuner->family->device->worker, tuner->family->module, job, tuner);
    tuner->slot->users -= !has_started;
    return has_started;
}

/* Takes the launches since the look before to have been as long as this one. */
static void account_for(struct tuner *tuner, double seconds)
{
    double due = tuner->family->device->description.target.is_cpu ? CPU_SECONDS_TO_EARN : GPU_SECONDS_TO_EARN;
    tuner->seconds_used += seconds * (double)(tuner->launches - tuner->looked_at);
    tuner->looked_at = tuner->launches;
    double wanted = fmin((due - tuner->seconds_used) / seconds, (LOOK_GROWTH - 1) * (double)tuner->launches);
    if (tuner->seconds_used >= due)
        tuner->phase = PHASE_EARNED;
    else
        tuner->next_look = tuner->launches + (uint64_t)wanted;
}

/* Whether this launch is to be timed. */
static bool watch(struct tuner *tuner)
{
    if (!tuner->look.has_launched)
        return true;
    double seconds = 0;
    switch (stopwatch_read(tuner->family->device, &tuner->look, &seconds)) {
    case READING_IS_READY:
        account_for(tuner, seconds);
        break;
    case READING_IS_PENDING:
        tuner->next_look = tuner->launches + tuner->launches / 16;
        break;
    case READING_IS_LOST:
        if (++tuner->lost_looks == MOST_LOST_LOOKS)
            end(tuner);
        break;
    }
    return false;
}

static bool is_near(int64_t size, int64_t usual)
{
    return fabs((double)size - (double)usual) <= SIZE_TOLERANCE * (double)usual;
}

/* The usual launch's threads over this one's, or 0 if their times cannot be compared. */
static double scale_to_usual(const struct tuner *tuner, const int64_t *facts)
{
    const struct family *family = tuner->family;
    double scale = 1;
    for (int axis = 0; axis < 3; axis++)
        scale *= is_near(facts[FACT_SIZE + axis], tuner->facts[FACT_SIZE + axis])
                     ? (double)tuner->facts[FACT_SIZE + axis] / (double)facts[FACT_SIZE + axis]
                     : 0;
    for (int i = 0, fact = FACT_ARGUMENTS; i < family->argument_count;
         fact += argument_fact_count(&family->arguments[i++]))
        for (int at = fact + ARRAY_SHAPE; at < fact + ARRAY_SHAPE + family->arguments[i].rank; at++)
            scale *= is_near(facts[at], tuner->facts[at]);
    return scale;
}

static void make_usual(struct tuner *tuner, const int64_t *facts)
{
    memcpy(tuner->facts, facts, sizeof *facts * (size_t)tuner->fact_count);
}

static void meet_stranger(struct tuner *tuner, const int64_t *facts)
{
    if (++tuner->strangers < MOST_STRANGERS)
        return;
    tuner->strangers = 0;
    make_usual(tuner, facts);
    contest_restart(tuner->contest, tuner->family->device);
    if (++tuner->restarts == MOST_RESTARTS)
        end(tuner);
}

/* Whether this launch is a candidate's turn. */
static bool race(struct tuner *tuner, const int64_t *facts, struct turn *turn)
{
    struct contest *contest = tuner->contest;
    switch (contest_judge(contest, tuner->family->device)) {
    case CONTEST_IS_VOID:
        end(tuner);
        return false;
    case CONTEST_IS_OVER:
        slot_promote(tuner->family, tuner->slot, contest->candidates[contest_winner(contest)].variant);
        tuner->phase = PHASE_DECIDED;
        return false;
    case CONTEST_GOES_ON:
        break;
    }
    turn->candidate = contest_next(contest);
    if (turn->candidate < 0)
        return false;
    turn->variant = contest->candidates[turn->candidate].variant;
    turn->scale = scale_to_usual(tuner, facts);
    if (turn->scale > 0 && artifact_allows(turn->variant->artifact, facts)) {
        tuner->strangers = 0;
        return true;
    }
    meet_stranger(tuner, facts);
    return false;
}

static bool advance(struct tuner *tuner, const int64_t *facts, struct turn *turn)
{
    bool is_timed =
        tuner->phase == PHASE_WATCHING ? watch(tuner) : tuner->phase == PHASE_RACING && race(tuner, facts, turn);
    if (tuner->phase == PHASE_EARNED) {
        make_usual(tuner, facts);
        if (family_is_full(tuner->family))
            end(tuner);
        else if (hand_to_worker(tuner, compile_candidates))
            tuner->phase = PHASE_COMPILING;
    }
    if (tuner->phase == PHASE_DECIDED && hand_to_worker(tuner, store_winner))
        end(tuner);
    return is_timed;
}

static bool count_launch(struct tuner *tuner)
{
    return ++tuner->launches >= tuner->next_look && !tuner->has_turn && tuner->phase != PHASE_COMPILING;
}

bool tuner_wants_turn(struct tuner *tuner, const int64_t *facts)
{
    lock_acquire(&tuner->lock);
    bool is_wanted = count_launch(tuner) && advance(tuner, facts, &(struct turn){0});
    lock_release(&tuner->lock);
    return is_wanted;
}

/* An event in a capture would become a part of the program's graph, and asking after one would spoil it. */
bool tuner_begin_turn(struct tuner *tuner, krn_device *queue, const int64_t *facts, struct turn *turn)
{
    lock_acquire(&tuner->lock);
    *turn = (struct turn){0};
    bool is_timed = count_launch(tuner) && !device_is_capturing(queue) && advance(tuner, facts, turn);
    tuner->has_turn |= is_timed;
    lock_release(&tuner->lock);
    return is_timed;
}

void tuner_end_turn(struct tuner *tuner, struct turn *turn)
{
    lock_acquire(&tuner->lock);
    tuner->has_turn = false;
    if (tuner->phase == PHASE_WATCHING && turn->stopwatch.has_launched) {
        tuner->look = turn->stopwatch;
    } else if (tuner->phase == PHASE_RACING && turn->stopwatch.has_launched) {
        contest_record(tuner->contest, turn->candidate, turn->stopwatch, turn->scale);
    } else {
        stopwatch_forget(tuner->family->device, &turn->stopwatch);
        if (tuner->phase == PHASE_RACING)
            contest_drop(tuner->contest, turn->candidate, NULL);
        else if (tuner->phase == PHASE_ENDED)
            end(tuner);
    }
    lock_release(&tuner->lock);
}

void tuner_overrule(struct tuner *tuner, struct variant *winner)
{
    lock_acquire(&tuner->lock);
    slot_promote(tuner->family, tuner->slot, winner);
    end(tuner);
    lock_release(&tuner->lock);
}
