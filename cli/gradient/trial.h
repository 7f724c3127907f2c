/* The launches of `krn check --gradient`: one on a tape, and then others with an argument moved a little. The *loss* is
 * the sum of all floats that the kernel writes, each times its seed. */
#ifndef KRN_CLI_GRADIENT_TRIAL_H
#define KRN_CLI_GRADIENT_TRIAL_H

#include "cli/commands/call.h"
#include "cli/gradient/floats.h"

/* An argument. A number is held as an array of rank 0. Each list of doubles has one for each of its floats. */
struct subject {
    struct value *value;
    struct floats floats;
    bool is_source, is_written;
    unsigned char *bytes; /* for what goes to the device or comes from it. Those that were given are the value's */
    double *given, *gradient, *raised, *lowered; /* of a source; the last two are as the last launches had it */
    double *seed, *result, *above, *below;       /* of what is written; likewise */
};

struct trial {
    struct call *call;
    const struct invocation *invocation;
    struct subject *subjects; /* one for each of the call's values */
    krn_type coarsest;        /* of the floats that are written */
    bool has_results;         /* that are finite */
    bool has_lost_results;    /* that are not, and so have a seed of 0 */
    double all_rounding;      /* what the rounding of every result together does to the loss */
    krn_error *error;
    const char *refusal; /* why there is nothing to check, or NULL */
};

/* Launches the kernel on a tape, and fetches the results and the gradients. If that fails, the trial has an error or a
 * refusal, or else the failure was reported. It is to be freed either way. */
bool trial_start(struct trial *trial, struct call *call, const struct invocation *invocation);

/* A way to move the floats of a source from `first` to before `end`: each by the step times its item of `direction`. */
struct probe {
    struct subject *source;
    const double *direction;
    size_t first, end;
    bool is_aligned; /* with the gradient, so that its terms add up and do not cancel */
};

/* Each is a rate of change of the loss: by the element where the probe has just one, and else by the step. */
struct difference {
    bool is_valid;  /* the step moved the source, and the kernel neither failed nor lost a result */
    bool has_moved; /* a result */
    double by_tape, measured;
    double size;     /* of the terms that `measured` is the sum of */
    double bend;     /* half the gap between the slopes on either side, which a kink or noise opens */
    double lean;     /* the same with its sign, so that those slopes are `measured` plus and minus this */
    double rounding; /* of the results that moved */
    double all_rounding;
};

/* Two launches. It is not valid after an error. */
struct difference trial_measure(struct trial *trial, const struct probe *probe, double step);

void trial_free(struct trial *trial);

#endif
