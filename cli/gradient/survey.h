/* Checks the gradient by one argument, with a number of launches that hardly grows with its size. */
#ifndef KRN_CLI_GRADIENT_SURVEY_H
#define KRN_CLI_GRADIENT_SURVEY_H

#include "cli/gradient/ladder.h"

struct survey {
    enum outcome outcome; /* of the whole */
    int counts[OUTCOME_MISMATCH + 1], probe_count;
    struct judgement worst; /* of the probes with that outcome */
    bool has_element;       /* or else that probe moved them all */
    size_t element;
    bool is_blurred; /* a mismatch that only shows along a direction, and to which that element adds most */
};

/* It means nothing if the trial then has an error. */
struct survey survey_source(struct trial *trial, struct subject *source);

#endif
