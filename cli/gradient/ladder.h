/* Judges one probe by its differences over a ladder of steps. */
#ifndef KRN_CLI_GRADIENT_LADDER_H
#define KRN_CLI_GRADIENT_LADDER_H

#include "cli/gradient/trial.h"

/* All but the first and the last leave the question open. */
enum outcome { OUTCOME_OK, OUTCOME_KINK, OUTCOME_NOISY, OUTCOME_UNDEFINED, OUTCOME_MISMATCH };

struct judgement {
    enum outcome outcome;
    bool is_close; /* it agrees within the tolerance, and not just within what the differences leave open */
    double step;   /* that it rests on, or 0 if none was valid */
    double by_tape, measured;
    double error; /* their gap, as a part of their size */
};

/* `typical` is the size of the source's gradients. A gap that is tiny beside it does not count. */
struct judgement ladder_judge(struct trial *trial, const struct probe *probe, double typical);

#endif
