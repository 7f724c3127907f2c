/* A few floats are each moved alone. Of many, a sample is, and then all are moved at once along a few directions. Where
 * a direction disagrees, halving it finds the element that is most to blame. */
#include "cli/gradient/survey.h"

#include <math.h>
#include <stdlib.h>

#include "cli/memory.h"
#include "cli/values/generate.h"

enum { FEW_FLOATS = 32, RANDOM_ELEMENTS = 4 };

/* The first makes the most of an error that all elements share, and the last of those that would cancel in it. The
 * first two move each float in proportion to itself, so that none crosses 0, where a root or a logarithm ends. */
enum direction { DIRECTION_ALIGNED, DIRECTION_RELATIVE, DIRECTION_EVEN, DIRECTION_COUNT };

struct surveyor {
    struct trial *trial;
    struct subject *source;
    double *direction;
    double typical_value, typical_gradient;
    uint64_t state;
    struct judgement worst[OUTCOME_MISMATCH + 1];
    size_t elements[OUTCOME_MISMATCH + 1]; /* of those; SIZE_MAX for a direction */
    struct survey survey;
};

/* The geometric mean of those that are finite and not 0, which a few huge ones do not sway. 0 if there are none. */
static double typical_of(const double *numbers, size_t count)
{
    double exponents = 0, counted = 0;
    for (size_t index = 0; index < count; index++) {
        bool counts = isfinite(numbers[index]) && numbers[index] != 0;
        exponents += counts ? ilogb(numbers[index]) : 0;
        counted += counts;
    }
    return counted > 0 ? exp2(exponents / counted) : 0;
}

/* A power of two near the float, or near the typical one if that is larger and may be taken. */
static double scale_of(const struct surveyor *surveyor, size_t index, bool is_relative)
{
    double size = fabs(surveyor->source->given[index]);
    size = is_relative && size > 0 ? size : fmax(size, surveyor->typical_value);
    return isfinite(surveyor->source->given[index]) ? ldexp(1, ilogb(size)) : 0;
}

static void note(struct surveyor *surveyor, struct judgement judgement, size_t element)
{
    enum outcome outcome = judgement.outcome;
    surveyor->survey.probe_count++;
    if (surveyor->survey.counts[outcome]++ && !(judgement.error > surveyor->worst[outcome].error))
        return;
    surveyor->worst[outcome] = judgement;
    surveyor->elements[outcome] = element;
}

static struct judgement judge_element(struct surveyor *surveyor, size_t index)
{
    struct probe probe = {surveyor->source, surveyor->direction, index, index + 1, false};
    surveyor->direction[index] = scale_of(surveyor, index, false);
    return ladder_judge(surveyor->trial, &probe, surveyor->typical_gradient);
}

static bool is_over(const struct surveyor *surveyor)
{
    return surveyor->trial->error || surveyor->survey.counts[OUTCOME_MISMATCH];
}

/* The ends, where a kernel has its boundaries, and the gradient that is largest, or is not finite. */
static void try_sample(struct surveyor *surveyor)
{
    const double *gradient = surveyor->source->gradient;
    size_t count = surveyor->source->floats.count, largest = 0;
    for (size_t index = 0; index < count && isfinite(gradient[largest]); index++)
        largest = fabs(gradient[index]) <= fabs(gradient[largest]) ? largest : index;
    size_t sample[3 + RANDOM_ELEMENTS] = {largest, 0, count - 1};
    for (size_t index = 0; index < 3 + RANDOM_ELEMENTS && !is_over(surveyor); index++) {
        size_t element = index < 3 ? sample[index] : (size_t)(next_random(&surveyor->state) % count);
        if (!index || element != largest)
            note(surveyor, judge_element(surveyor, element), element);
    }
}

static void lay_direction(struct surveyor *surveyor, enum direction kind)
{
    const struct subject *source = surveyor->source;
    for (size_t index = 0; index < source->floats.count; index++) {
        uint64_t bits = next_random(&surveyor->state);
        double gradient = source->gradient[index];
        bool falls = kind == DIRECTION_ALIGNED && gradient != 0 ? gradient < 0 : bits & 1;
        double length = (0.5 + (double)(bits >> 12) * 0x1p-53) * scale_of(surveyor, index, kind != DIRECTION_EVEN);
        surveyor->direction[index] = !isfinite(gradient) ? 0 : falls ? -length : length;
    }
}

static double gap_over(struct surveyor *surveyor, size_t first, size_t end, double step)
{
    struct probe probe = {surveyor->source, surveyor->direction, first, end, false};
    struct difference difference = trial_measure(surveyor->trial, &probe, step);
    double gap = fabs(difference.measured - difference.by_tape);
    return end - first == 1 ? gap * fabs(surveyor->direction[first]) : gap;
}

static size_t find_culprit(struct surveyor *surveyor, double step)
{
    size_t first = 0, end = surveyor->source->floats.count;
    while (end - first > 1 && !surveyor->trial->error) {
        size_t middle = first + (end - first) / 2;
        if (gap_over(surveyor, first, middle, step) >= gap_over(surveyor, middle, end, step))
            end = middle;
        else
            first = middle;
    }
    return first;
}

/* Many kinks at once can pass for a mismatch, so one stands only if its culprit alone does not explain it. */
static void try_direction(struct surveyor *surveyor, enum direction kind)
{
    lay_direction(surveyor, kind);
    struct probe probe = {surveyor->source, surveyor->direction, 0, surveyor->source->floats.count,
                          kind == DIRECTION_ALIGNED};
    struct judgement along = ladder_judge(surveyor->trial, &probe, 0);
    if (along.is_close || along.step == 0) {
        note(surveyor, along, SIZE_MAX);
        return;
    }
    size_t culprit = find_culprit(surveyor, along.step);
    struct judgement alone = judge_element(surveyor, culprit);
    surveyor->survey.is_blurred = along.outcome == OUTCOME_MISMATCH && alone.outcome == OUTCOME_NOISY;
    if (alone.outcome == OUTCOME_MISMATCH || surveyor->survey.is_blurred) {
        note(surveyor, surveyor->survey.is_blurred ? along : alone, culprit);
        return;
    }
    if (along.outcome == OUTCOME_MISMATCH || (along.outcome == OUTCOME_NOISY && alone.outcome == OUTCOME_KINK))
        along.outcome = alone.outcome == OUTCOME_KINK ? OUTCOME_KINK : OUTCOME_NOISY;
    note(surveyor, along, SIZE_MAX);
}

/* One mismatch decides. Otherwise it is the most frequent outcome. */
static enum outcome outcome_of(const struct survey *survey)
{
    enum outcome most = OUTCOME_OK;
    for (enum outcome outcome = OUTCOME_OK; outcome < OUTCOME_MISMATCH; outcome++)
        most = survey->counts[outcome] > survey->counts[most] ? outcome : most;
    return survey->counts[OUTCOME_MISMATCH] ? OUTCOME_MISMATCH : most;
}

struct survey survey_source(struct trial *trial, struct subject *source)
{
    size_t count = source->floats.count;
    double typical_value = typical_of(source->given, count);
    /* A sum that starts at 0 must move by enough to be seen in its result. */
    if (typical_value == 0 && source->result)
        typical_value = typical_of(source->result, count);
    struct surveyor surveyor = {.trial = trial,
                                .source = source,
                                .direction = allocate(count, sizeof(double)),
                                .typical_value = typical_value > 0 ? typical_value : 1,
                                .typical_gradient = typical_of(source->gradient, count),
                                .state = 1};
    for (size_t index = 0; count <= FEW_FLOATS && index < count && !trial->error; index++)
        note(&surveyor, judge_element(&surveyor, index), index);
    if (count > FEW_FLOATS)
        try_sample(&surveyor);
    for (enum direction kind = DIRECTION_ALIGNED; count > FEW_FLOATS && kind < DIRECTION_COUNT && !is_over(&surveyor);
         kind++)
        try_direction(&surveyor, kind);
    free(surveyor.direction);
    struct survey survey = surveyor.survey;
    survey.outcome = outcome_of(&survey);
    survey.worst = surveyor.worst[survey.outcome];
    survey.element = surveyor.elements[survey.outcome];
    survey.has_element = survey.element != SIZE_MAX;
    return survey;
}
