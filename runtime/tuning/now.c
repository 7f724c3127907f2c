#include "runtime/tuning/now.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/modules/module.h"
#include "runtime/tuning/contest.h"
#include "runtime/tuning/copies.h"
#include "runtime/tuning/tuner.h"

/* A short launch is repeated for about this long, where that does the same work again. */
#define BATCH_SECONDS 5e-4
enum { MOST_REPEATS = 32 };

struct krn_tuning {
    size_t count, winner;
    struct {
        char *schedule, *failure;
        double seconds;
    } rows[MOST_CANDIDATES];
};

struct session {
    krn_device *queue;
    struct family *family;
    struct progress progress;
    struct contest contest;
    struct copies copies;
};

static void report_progress(const struct session *session, int loaded)
{
    const struct contest *contest = &session->contest;
    if (session->progress.report)
        session->progress.report(session->progress.state, loaded + contest->judged, contest->count + MOST_ROUNDS);
}

/* The launch's own fault buffer must not see what a trial does. */
static krn_status launch_on_copies(struct session *session, const struct variant *variant, int repeats,
                                   struct stopwatch *stopwatch, krn_error **error)
{
    uint64_t *room = malloc(variant_room(variant));
    struct dispatch dispatch = {.stopwatch = stopwatch};
    krn_status status = variant_take_over(session->queue, variant, session->copies.facts, room, &dispatch, error);
    dispatch.facts = NULL;
    for (int i = 0; status == KRN_OK && i < variant->artifact->parameter_count; i++)
        if (variant->artifact->parameters[i].kind == PARAMETER_FAULT)
            room[i] = session->copies.fault_buffer.bits;
    if (status == KRN_OK)
        status = queue_launch(session->queue, &dispatch, repeats, error);
    free(room);
    return status;
}

static krn_status take_turn(struct session *session, int index, krn_error **error)
{
    struct contest *contest = &session->contest;
    bool repeats_alike = !session->copies.reads_own_writes;
    double seconds = contest_seconds(contest, 0);
    int repeats = repeats_alike && seconds > 0 ? (int)fmin(ceil(BATCH_SECONDS / seconds), MOST_REPEATS) : 1;
    krn_status status = repeats_alike ? KRN_OK : copies_fill(&session->copies, error);
    if (status != KRN_OK)
        return status;
    struct stopwatch stopwatch = {0};
    krn_error *failure = NULL;
    if (launch_on_copies(session, contest->candidates[index].variant, repeats, &stopwatch, &failure) == KRN_OK) {
        contest_record(contest, index, stopwatch, 1.0 / repeats);
    } else {
        stopwatch_forget(session->queue->root, &stopwatch);
        contest_drop(contest, index, failure);
    }
    return KRN_OK;
}

/* Unlike queue_wait, it leaves the faults of the program's own launches for the program. */
static krn_status finish(krn_device *queue, krn_error **error)
{
    krn_status status = interrupt_await_queue(queue, error);
    return status == KRN_OK ? queue->backend->finish(queue->context, error) : status;
}

static krn_status race(struct session *session, krn_error **error)
{
    struct contest *contest = &session->contest;
    krn_status status = KRN_OK;
    enum contest_state state = CONTEST_GOES_ON;
    while (status == KRN_OK && (state = contest_judge(contest, session->queue->root)) == CONTEST_GOES_ON) {
        report_progress(session, contest->count);
        int round = contest->handed_out;
        for (int index; status == KRN_OK && contest->handed_out == round && (index = contest_next(contest)) >= 0;)
            status = take_turn(session, index, error);
        status = status == KRN_OK ? finish(session->queue, error) : status;
    }
    if (status != KRN_OK || state == CONTEST_IS_OVER)
        return status;
    krn_error *failure = contest->candidates[0].failure;
    contest->candidates[0].failure = NULL;
    return failure_hand_over(failure, error);
}

/* False if memory ran out. */
static bool add_row(krn_tuning *tuning, const char *schedule, const char *failure, double seconds)
{
    size_t row = tuning->count++;
    tuning->rows[row].seconds = seconds;
    return (tuning->rows[row].schedule = strdup(schedule)) &&
           (!failure || (tuning->rows[row].failure = strdup(failure)));
}

static krn_status tabulate(const struct contest *contest, krn_tuning *tuning, krn_error **error)
{
    tuning->winner = (size_t)contest_winner(contest);
    for (int i = 0; i < contest->count; i++) {
        const krn_error *failure = contest->candidates[i].failure;
        if (!add_row(tuning, contest->candidates[i].schedule, failure ? failure_reason(failure) : NULL,
                     contest_seconds(contest, i)))
            return error_out_of_memory(error);
    }
    return KRN_OK;
}

static krn_status hold_contest(struct session *session, const struct call *call, struct variant *incumbent,
                               krn_tuning *tuning, krn_error **error)
{
    struct contest *contest = &session->contest;
    krn_status status = contest_list(contest, session->family, call->facts, error);
    const char *obstacle = status == KRN_OK ? contest->listing->why_untunable : NULL;
    if (obstacle)
        return add_row(tuning, incumbent->artifact->schedule, obstacle, 0) ? KRN_OK : error_out_of_memory(error);
    if (status == KRN_OK)
        status = copies_make(&session->copies, session->queue, call, incumbent->artifact, error);
    for (int i = 0; status == KRN_OK && i < contest->count; i++) {
        report_progress(session, i);
        status = interrupt_ask(session->queue->root, "tuning", error);
        if (status == KRN_OK)
            contest_load(contest, i, session->family, call->facts, incumbent, NULL);
    }
    if (status == KRN_OK)
        status = race(session, error);
    return status == KRN_OK ? tabulate(contest, tuning, error) : status;
}

krn_tuning *tuning_run(krn_device *queue, struct family *family, const struct call *call, struct variant *incumbent,
                       struct progress progress, struct variant **winner, krn_error **error)
{
    *winner = NULL;
    krn_tuning *tuning = calloc(1, sizeof *tuning);
    struct session *session = calloc(1, sizeof *session);
    krn_error *failure = NULL;
    if (!tuning || !session) {
        free(tuning);
        free(session);
        error_out_of_memory(error);
        return NULL;
    }
    session->queue = session->copies.queue = queue;
    session->family = family;
    session->progress = progress;
    if (hold_contest(session, call, incumbent, tuning, &failure) == KRN_OK && session->contest.judged) {
        *winner = variant_use(session->contest.candidates[tuning->winner].variant);
        tuner_remember(family, slot_size_class(family, call->facts), *winner);
    }
    copies_free(&session->copies);
    contest_clear(&session->contest, queue->root);
    free(session);
    if (failure_hand_over(failure, error) == KRN_OK)
        return tuning;
    krn_tuning_free(tuning);
    return NULL;
}

/* ---- The table ---- */

size_t krn_tuning_count(const krn_tuning *tuning)
{
    return tuning ? tuning->count : 0;
}

size_t krn_tuning_winner(const krn_tuning *tuning)
{
    return tuning ? tuning->winner : 0;
}

const char *krn_tuning_schedule(const krn_tuning *tuning, size_t index)
{
    return index < krn_tuning_count(tuning) ? tuning->rows[index].schedule : "";
}

double krn_tuning_seconds(const krn_tuning *tuning, size_t index)
{
    return index < krn_tuning_count(tuning) ? tuning->rows[index].seconds : 0;
}

const char *krn_tuning_failure(const krn_tuning *tuning, size_t index)
{
    return index < krn_tuning_count(tuning) ? tuning->rows[index].failure : NULL;
}

void krn_tuning_free(krn_tuning *tuning)
{
    for (size_t i = 0; i < krn_tuning_count(tuning); i++) {
        free(tuning->rows[i].schedule);
        free(tuning->rows[i].failure);
    }
    free(tuning);
}
