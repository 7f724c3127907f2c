#include "runtime/tuning/contest.h"

#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/modules/module.h"

/* The first round only warms caches and drivers up, and its times count for no winner. Up to the last heat, each round
 * is judged before the next starts, so that a very slow candidate takes few of the program's launches. */
enum { HEATS = 3, FEWEST_ROUNDS = 4 };

#define LONG_LAUNCH_SECONDS 0.02 /* which is timed well enough in the fewest rounds */
#define HOPELESS_RATIO 4.0       /* to the best, in the first round */
#define SLOW_RATIO 1.2           /* to the best, in every later heat */
#define WINNING_RATIO 0.985      /* to the guess, by the median of the rounds */
#define WINNING_SHARE 0.75       /* of the rounds, in which it must beat the guess */

/* ---- Stopwatches ---- */

void stopwatch_forget(krn_device *root, struct stopwatch *stopwatch)
{
    if (stopwatch->start)
        root->backend->forget(root->context, stopwatch->start);
    if (stopwatch->end)
        root->backend->forget(root->context, stopwatch->end);
    *stopwatch = (struct stopwatch){0};
}

enum reading stopwatch_read(krn_device *root, struct stopwatch *stopwatch, double *seconds)
{
    const struct backend *backend = root->backend;
    bool is_reached = false;
    bool is_sound = stopwatch->end && backend->reach(root->context, stopwatch->end, &is_reached, NULL) == KRN_OK;
    if (is_sound && !is_reached)
        return READING_IS_PENDING;
    is_sound = is_sound && backend->measure(root->context, stopwatch->start, stopwatch->end, seconds, NULL) == KRN_OK;
    stopwatch_forget(root, stopwatch);
    return is_sound && *seconds >= 0 ? READING_IS_READY : READING_IS_LOST;
}

/* ---- Entering ---- */

krn_status contest_list(struct contest *contest, struct family *family, const int64_t *facts, krn_error **error)
{
    struct request request = family_request(family, facts, PURPOSE_LAUNCH);
    request.wants_candidates = true;
    const struct artifact *listing = contest->listing = module_compile(family->module, &request, NULL, error);
    if (!listing)
        return krn_error_status(*error);
    contest->count = listing->candidate_count < MOST_CANDIDATES ? listing->candidate_count : MOST_CANDIDATES;
    contest->rounds = MOST_ROUNDS;
    for (int i = 0; i < contest->count; i++)
        contest->candidates[i].schedule = listing->candidates[i];
    return KRN_OK;
}

void contest_drop(struct contest *contest, int index, krn_error *failure)
{
    struct candidate *candidate = &contest->candidates[index];
    krn_error_free(candidate->failure);
    candidate->failure = failure;
    candidate->is_out = true;
}

static bool has_asked(const struct artifact *artifact, const struct assumption *question)
{
    for (int i = 0; i < artifact->assumption_count; i++)
        if (question_is_same(&artifact->assumptions[i], question))
            return true;
    return false;
}

/* A forced schedule asks little of a launch. Without the guess's preferences, a winner would also take launches that
 * were never timed, and that have a better guess of their own. False if memory ran out. */
static bool inherit_preferences(struct artifact *artifact, const struct artifact *guess)
{
    jmp_buf escape;
    artifact->arena.escape = &escape;
    if (setjmp(escape))
        return false;
    struct assumption *all =
        NEW_ARRAY(&artifact->arena, struct assumption, artifact->assumption_count + guess->assumption_count);
    for (int i = 0; i < artifact->assumption_count; i++)
        all[i] = artifact->assumptions[i];
    artifact->assumptions = all;
    for (int i = 0; i < guess->assumption_count; i++) {
        struct assumption preference = guess->assumptions[i];
        preference.is_required = false;
        if (!has_asked(artifact, &preference))
            all[artifact->assumption_count++] = preference;
    }
    return true;
}

void contest_load(struct contest *contest, int index, struct family *family, const int64_t *facts,
                  struct variant *incumbent, atomic_bool *cancellation)
{
    struct candidate *candidate = &contest->candidates[index];
    if (text_equal(candidate->schedule, incumbent->artifact->schedule)) {
        candidate->variant = variant_use(incumbent);
        return;
    }
    struct request request = family_request(family, facts, PURPOSE_LAUNCH);
    request.schedule = candidate->schedule;
    krn_error *failure = NULL;
    struct artifact *artifact = module_compile(family->module, &request, NULL, &failure);
    if (artifact && artifact_fits(incumbent->artifact, facts) && !inherit_preferences(artifact, incumbent->artifact)) {
        artifact_free(artifact);
        error_out_of_memory(&failure);
    } else if (artifact) {
        artifact->is_candidate = true;
        artifact->cancellation = cancellation;
        candidate->variant = family_add(family, artifact, NULL, &failure);
    }
    if (!candidate->variant)
        contest_drop(contest, index, failure);
}

/* ---- Turns ---- */

static int count_waiting(const struct contest *contest)
{
    int count = 0;
    for (int i = 0; i < contest->count; i++)
        count += !contest->candidates[i].is_out && !contest->candidates[i].has_run;
    return count;
}

static void close_full_round(struct contest *contest)
{
    if (count_waiting(contest) || contest->handed_out == contest->rounds)
        return;
    contest->handed_out++;
    for (int i = 0; i < contest->count; i++)
        contest->candidates[i].has_run = false;
}

/* The order is shuffled, since a program's launches may be light and heavy in a pattern of their own. */
int contest_next(struct contest *contest)
{
    int waiting = count_waiting(contest);
    if (!waiting || contest->handed_out == contest->rounds ||
        (contest->judged < HEATS && contest->handed_out > contest->judged))
        return -1;
    contest->shuffle = hash_mix(contest->shuffle, 1);
    for (int i = 0, rest = (int)(contest->shuffle >> 48) % waiting;; i++)
        if (!contest->candidates[i].is_out && !contest->candidates[i].has_run && !rest--)
            return i;
}

void contest_record(struct contest *contest, int index, struct stopwatch stopwatch, double scale)
{
    struct candidate *candidate = &contest->candidates[index];
    candidate->samples[contest->handed_out] = (struct sample){.stopwatch = stopwatch, .scale = scale};
    candidate->has_run = true;
    close_full_round(contest);
}

/* ---- Judging ---- */

static int compare_numbers(const void *left, const void *right)
{
    double one = *(const double *)left, other = *(const double *)right;
    return (one > other) - (one < other);
}

static double median(double *numbers, int count)
{
    qsort(numbers, (size_t)count, sizeof *numbers, compare_numbers);
    return (numbers[(count - 1) / 2] + numbers[count / 2]) / 2;
}

double contest_seconds(const struct contest *contest, int index)
{
    const struct candidate *candidate = &contest->candidates[index];
    double seconds[MOST_ROUNDS];
    int count = 0;
    for (int round = candidate->timed > 1; round < candidate->timed; round++)
        seconds[count++] = candidate->samples[round].seconds;
    return count && !candidate->failure ? median(seconds, count) : 0;
}

static double least_seconds(const struct candidate *candidate)
{
    double least = candidate->samples[0].seconds;
    for (int round = 1; round < candidate->timed; round++)
        least = candidate->samples[round].seconds < least ? candidate->samples[round].seconds : least;
    return least;
}

/* The guess always stays, since the others are measured against it. */
static void put_out_slower(struct contest *contest, double ratio)
{
    double best = least_seconds(&contest->candidates[0]);
    for (int i = 1; i < contest->count; i++)
        if (!contest->candidates[i].is_out && least_seconds(&contest->candidates[i]) < best)
            best = least_seconds(&contest->candidates[i]);
    for (int i = 1; i < contest->count; i++)
        contest->candidates[i].is_out |= least_seconds(&contest->candidates[i]) > ratio * best;
}

/* Whether all its times are in. */
static bool read_round(struct contest *contest, krn_device *root)
{
    for (int i = 0; i < contest->count; i++) {
        struct candidate *candidate = &contest->candidates[i];
        struct sample *sample = &candidate->samples[contest->judged];
        if (candidate->is_out || candidate->timed > contest->judged)
            continue;
        enum reading reading = stopwatch_read(root, &sample->stopwatch, &sample->seconds);
        if (reading == READING_IS_PENDING)
            return false;
        krn_error *failure = NULL;
        if (reading == READING_IS_LOST) {
            error_set(&failure, KRN_ERROR_DEVICE, "the driver could not time it");
            contest_drop(contest, i, failure);
        }
        sample->seconds *= sample->scale;
        candidate->timed++;
    }
    return true;
}

static bool has_rival(const struct contest *contest)
{
    for (int i = 1; i < contest->count; i++)
        if (!contest->candidates[i].is_out)
            return true;
    return false;
}

enum contest_state contest_judge(struct contest *contest, krn_device *root)
{
    close_full_round(contest);
    while (contest->judged < contest->handed_out && read_round(contest, root)) {
        contest->judged++;
        /* A CPU's driver may make its machine code during a first launch. */
        if (contest->judged == 1 + root->description.target.is_cpu)
            put_out_slower(contest, HOPELESS_RATIO);
        if (contest->judged == HEATS) {
            put_out_slower(contest, SLOW_RATIO);
            contest->rounds = contest_seconds(contest, 0) > LONG_LAUNCH_SECONDS ? FEWEST_ROUNDS : MOST_ROUNDS;
        }
    }
    if (!contest->count || contest->candidates[0].is_out)
        return CONTEST_IS_VOID;
    return contest->judged == contest->rounds || (contest->judged >= HEATS && !has_rival(contest)) ? CONTEST_IS_OVER
                                                                                                   : CONTEST_GOES_ON;
}

/* The median of its time over the guess's, or 1 if it does not beat the guess often enough. */
static double ratio_to_guess(const struct contest *contest, int index)
{
    double ratios[MOST_ROUNDS];
    int count = 0, wins = 0;
    for (int round = 1; round < contest->judged; round++) {
        double guess = contest->candidates[0].samples[round].seconds;
        ratios[count] = guess > 0 ? contest->candidates[index].samples[round].seconds / guess : 1;
        wins += ratios[count++] < 1;
    }
    return count && wins >= WINNING_SHARE * count ? median(ratios, count) : 1;
}

int contest_winner(const struct contest *contest)
{
    int winner = 0;
    double best = WINNING_RATIO;
    for (int i = 1; i < contest->count; i++) {
        double ratio = contest->candidates[i].is_out ? 1 : ratio_to_guess(contest, i);
        winner = ratio < best ? i : winner;
        best = ratio < best ? ratio : best;
    }
    return winner;
}

/* ---- Ending ---- */

void contest_restart(struct contest *contest, krn_device *root)
{
    for (int i = 0; i < contest->count; i++) {
        struct candidate *candidate = &contest->candidates[i];
        for (int round = 0; round < MOST_ROUNDS; round++)
            stopwatch_forget(root, &candidate->samples[round].stopwatch);
        candidate->timed = 0;
        candidate->has_run = false;
    }
    contest->handed_out = contest->judged = 0;
}

void contest_clear(struct contest *contest, krn_device *root)
{
    contest_restart(contest, root);
    for (int i = 0; i < contest->count; i++) {
        variant_drop(contest->candidates[i].variant);
        krn_error_free(contest->candidates[i].failure);
    }
    artifact_free(contest->listing);
    *contest = (struct contest){0};
}
