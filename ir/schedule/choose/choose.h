/* Proposes schedules. It tries steps out on copies, so all that it changes of a kernel are its preferences and its
 * explanations. A poor choice costs only speed. */
#ifndef KRN_IR_SCHEDULE_CHOOSE_CHOOSE_H
#define KRN_IR_SCHEDULE_CHOOSE_CHOOSE_H

#include "ir/schedule/schedule.h"

/* The best guess. It also finds whether the kernel is tunable. */
struct schedule choose_schedule(struct kernel *kernel);

/* Fills in the kernel's candidates: the guess, the user's mapping, and then others, likeliest first. All are legal. */
void choose_candidates(struct kernel *kernel);

#endif
