/* A long step is spoilt by curvature and kinks, and a short one by rounding, and only the kernel knows where each
 * begins. So every step gets a *doubt*, from the gap between its one-sided slopes, from the rounding of the results,
 * and from what the steps beside it give. The gradient is wrong only if it lies outside the least doubt, and no other
 * step speaks for it. */
#include "cli/gradient/ladder.h"

#include <math.h>

enum { MOST_RUNGS = 9, LOOSENESS = 30 /* of a doubt that still confirms a gradient, in tolerances */ };

/* Steps are powers of two, so that a float can mostly be moved by just that much. */
static const struct precision {
    krn_type type;
    double longest_step, ratio;
    int rungs, likeliest;
    double tolerance;
} precisions[] = {
    {KRN_FLOAT64, 0x1p-4, 16, 9, 4, 1e-7},
    {KRN_FLOAT32, 0x1p-3, 4, 9, 3, 2e-4},
    {KRN_FLOAT16, 0x1p-1, 2, 8, 3, 5e-3},
    {KRN_BFLOAT16, 0x1p-1, 2, 6, 2, 1.5e-2},
};

struct ladder {
    const struct precision *precision;
    double typical;
    struct difference rungs[MOST_RUNGS]; /* from the longest step */
    double doubts[MOST_RUNGS];
    double blurs[MOST_RUNGS]; /* the doubts, were the kernel known to be smooth */
};

static double step_of(const struct ladder *ladder, int rung)
{
    return ladder->precision->longest_step / pow(ladder->precision->ratio, rung);
}

static double gap_of(const struct difference *difference)
{
    return difference->measured - difference->by_tape;
}

/* The tape rounds too, so a gradient that nearly cancels is judged beside the others. */
static double size_of(const struct ladder *ladder, const struct difference *difference)
{
    return fmax(difference->size, ladder->typical / 16);
}

static double tolerance_of(const struct ladder *ladder, const struct difference *difference)
{
    return ladder->precision->tolerance * size_of(ladder, difference);
}

/* Results of a few units in the last place could agree by chance. */
static bool is_close(const struct ladder *ladder, const struct difference *difference)
{
    double tolerance = tolerance_of(ladder, difference);
    return difference->has_moved && fabs(gap_of(difference)) <= tolerance &&
           difference->rounding <= LOOSENESS * tolerance;
}

static struct judgement conclude(const struct ladder *ladder, int rung, enum outcome outcome)
{
    const struct difference *difference = &ladder->rungs[rung];
    double gap = fabs(gap_of(difference)), size = fmax(size_of(ladder, difference), fabs(difference->by_tape));
    return (struct judgement){.outcome = outcome,
                              .is_close = gap <= tolerance_of(ladder, difference),
                              .step = step_of(ladder, rung),
                              .by_tape = difference->by_tape,
                              .measured = difference->measured,
                              .error = gap == 0 ? 0 : gap / size};
}

/* Returns the rung with the least, or -1. A step that moves no result, where a longer one does, may be too short to be
 * seen, and so counts only as a neighbour. */
static int find_doubts(struct ladder *ladder)
{
    int best = -1, count = ladder->precision->rungs;
    for (int rung = 0; rung < count; rung++) {
        const struct difference *own = &ladder->rungs[rung];
        double spread = -1;
        for (int other = rung - 1; other <= rung + 1; other += 2)
            if (other >= 0 && other < count && ladder->rungs[other].is_valid)
                spread = fmax(spread, fabs(ladder->rungs[other].measured - own->measured));
        bool counts = own->has_moved && spread >= 0;
        ladder->blurs[rung] = counts ? 2 * own->rounding + 2 * spread : INFINITY;
        ladder->doubts[rung] = ladder->blurs[rung] + 3 * own->bend;
        if (counts && (best < 0 || ladder->doubts[rung] < ladder->doubts[best]))
            best = rung;
    }
    return best;
}

/* A kernel may round inside far more than its results show, and short steps then agree on a false slope. */
static bool is_contradicted(const struct ladder *ladder, int best)
{
    const struct difference *rungs = ladder->rungs;
    double gap = gap_of(&rungs[best]);
    bool is_steady = true;
    for (int rung = 0; rung < best; rung++) {
        double apart = fabs(gap_of(&rungs[rung]) - gap);
        if (apart > ladder->doubts[rung] + ladder->doubts[best] && fabs(gap_of(&rungs[rung])) < fabs(gap) / 2)
            return true;
        is_steady &= !rungs[rung].is_valid || apart < fabs(gap) / 4;
    }
    return !is_steady && ladder->doubts[best] > rungs[best].size / 4;
}

/* Long steps see a staircase as a slope. A short one then agrees with the tape, on one side at least. */
static bool is_on_stairs(const struct ladder *ladder, int best)
{
    double margin = fabs(gap_of(&ladder->rungs[best])) / 8, rounding = ladder->rungs[best].rounding;
    for (int rung = best + 1; rung < ladder->precision->rungs; rung++) {
        const struct difference *own = &ladder->rungs[rung];
        rounding *= ladder->precision->ratio;
        bool is_uneven = !own->has_moved || fabs(own->lean) > 4 * margin;
        if (own->is_valid && is_uneven && rounding < margin && fabs(fabs(gap_of(own)) - fabs(own->lean)) < margin)
            return true;
    }
    return false;
}

/* The least doubt favours short steps, whose last digits are noise. */
static int sharpest_near(const struct ladder *ladder, int best)
{
    int sharpest = best;
    for (int rung = 0; rung < best; rung++)
        if (ladder->blurs[rung] < ladder->blurs[sharpest] &&
            fabs(ladder->rungs[rung].measured - ladder->rungs[best].measured) <= ladder->doubts[best])
            sharpest = rung;
    return sharpest;
}

/* Curvature closes the gap between the one-sided slopes as the step shrinks, and noise widens it. */
static bool is_at_kink(const struct ladder *ladder)
{
    for (int rung = 1; rung < ladder->precision->rungs; rung++) {
        const struct difference *own = &ladder->rungs[rung], *longer = own - 1;
        if (own->bend > 10 * own->rounding && fabs(own->bend - longer->bend) < own->bend / 10 &&
            fabs(gap_of(own)) <= 3 * own->bend)
            return true;
    }
    return false;
}

/* No result moves, as for a float that the kernel does not use, or one on a flat stretch. */
static struct judgement judge_still(const struct ladder *ladder, int rung, bool is_sure)
{
    const struct difference *still = &ladder->rungs[rung];
    double claimed = fabs(still->by_tape);
    if (claimed <= tolerance_of(ladder, still))
        return conclude(ladder, rung, OUTCOME_OK);
    return conclude(ladder, rung, is_sure && !(claimed <= 2 * still->all_rounding) ? OUTCOME_MISMATCH : OUTCOME_NOISY);
}

static struct judgement weigh(struct ladder *ladder)
{
    int best = find_doubts(ladder), longest = -1, longest_still = -1;
    for (int rung = ladder->precision->rungs - 1; rung >= 0; rung--) {
        longest = ladder->rungs[rung].is_valid ? rung : longest;
        longest_still = ladder->rungs[rung].is_valid && !ladder->rungs[rung].has_moved ? rung : longest_still;
    }
    if (best < 0 && longest_still < 0)
        return (struct judgement){.outcome = OUTCOME_UNDEFINED};
    if (best < 0)
        return judge_still(ladder, longest_still, longest_still == longest);
    const struct difference *own = &ladder->rungs[best];
    double gap = fabs(gap_of(own)), doubt = ladder->doubts[best], tolerance = tolerance_of(ladder, own);
    /* The kernel may compute in float32, whatever it is given. */
    bool is_sharp = doubt <= LOOSENESS * fmax(tolerance, precisions[1].tolerance * size_of(ladder, own));
    if (!isfinite(own->by_tape))
        return conclude(ladder, best, is_sharp ? OUTCOME_MISMATCH : OUTCOME_UNDEFINED);
    if (gap > doubt + tolerance + 2 * own->all_rounding && !is_contradicted(ladder, best))
        return conclude(ladder, sharpest_near(ladder, best),
                        is_on_stairs(ladder, best) ? OUTCOME_KINK : OUTCOME_MISMATCH);
    if (is_sharp && gap <= doubt + tolerance)
        return conclude(ladder, best, OUTCOME_OK);
    if (longest_still > best && own->by_tape == 0)
        return judge_still(ladder, longest_still, false);
    return conclude(ladder, best, is_at_kink(ladder) ? OUTCOME_KINK : OUTCOME_NOISY);
}

struct judgement ladder_judge(struct trial *trial, const struct probe *probe, double typical)
{
    struct ladder ladder = {.precision = precisions, .typical = typical};
    while (ladder.precision->type != float_coarser(trial->coarsest, probe->source->floats.coarsest))
        ladder.precision++;
    /* A gradient that is right mostly shows so at the first step that is tried. */
    for (int tried = 0; tried < ladder.precision->rungs; tried++) {
        int rung = !tried ? ladder.precision->likeliest : tried - (tried <= ladder.precision->likeliest);
        const struct difference *own = &ladder.rungs[rung];
        ladder.rungs[rung] = trial_measure(trial, probe, step_of(&ladder, rung));
        if (is_close(&ladder, own) || (!rung && own->is_valid && !own->has_moved && own->by_tape == 0))
            return conclude(&ladder, rung, OUTCOME_OK);
    }
    struct judgement judgement = weigh(&ladder);
    /* A seed of 0 does not keep a lost result's NaN out of the gradient. */
    if (trial->has_lost_results && !isfinite(judgement.by_tape))
        judgement.outcome = OUTCOME_UNDEFINED;
    return judgement;
}
