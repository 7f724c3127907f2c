/* Runs a story once for each allocation and each driver call in it, with that one failing.
 *
 * Where a single call fails, the step that meets it is tried again on the same objects. It must then work, and the
 * story must launch the same code and read the same data as it does undisturbed. Where every later call fails too, the
 * story just runs out. Either way the error must blame neither the user nor krn, and nothing may leak. */
#ifndef KRN_TESTS_RUNTIME_SWEEP_H
#define KRN_TESTS_RUNTIME_SWEEP_H

#include "tests/runtime/harness.h"

/* What a story passes to each call. In some runs it is NULL. */
extern krn_error **errors;

/* `call` is an expression that is true where it worked. */
#define STEP(call) \
    do \
        sweep_begin(); \
    while (sweep_repeats((call) != 0, KRN_OK, #call))

/* For a call that returns a status. */
#define DO(call) STEP(sweep_returns(call, KRN_OK))

/* The same, where that status is the right answer. */
#define REFUSED(status, call) \
    do \
        sweep_begin(); \
    while (sweep_repeats(sweep_returns(call, status), status, #call))

void sweep_begin(void);
bool sweep_returns(krn_status returned, krn_status wanted);
bool sweep_repeats(bool worked, krn_status wanted, const char *step);

/* Data that must be the same in every run that gets so far. */
void sweep_note(const void *data, size_t size);
void sweep_note_text(const char *text);

/* A story frees all that it makes. */
void sweep(void (*story)(void));

/* For a story that tunes, where most failures only drop a candidate. They need give no error, and other code may be
 * launched after them. But no step may fail because of an earlier one, or of the worker. */
void sweep_tolerantly(void (*story)(void));

/* Fails the test, and says which call was failing. */
void sweep_require(bool holds, const char *problem);

/* The drivers' functions that have been made to fail, by a sweep or otherwise. A note of NULL is ignored. */
void sweep_note_failure(const char *function);
bool sweep_has_failed(const char *function);

void sweep_print_totals(void);

#endif
