/* Turns a body that calls itself into a loop with a stack. */
#ifndef KRN_IR_RESUME_H
#define KRN_IR_RESUME_H

#include "ir/ir.h"

struct resume_site {
    struct stmt *marker;  /* a scope that stands for the call. What it holds runs first */
    struct block passing; /* assigns the parameters */
    struct position position;
    bool is_tail; /* nothing follows it */
};

/* A private memory that the body declares. Its offsets add `base`, which the loop assigns. */
struct resume_frame {
    struct memory *memory;
    struct variable *base;
    bool is_passed; /* to a call */
};

struct resume {
    struct block body;
    struct position position;
    struct variable *depth;
    const struct variable *serials; /* or NULL. The body assigns it, and a return must not put it back */
    LIST(struct resume_site) sites; /* in the order of the text */
    int frame_count;
    const struct resume_frame *frames;
    LIST(struct resume_frame) stacks; /* that the loop has made, whose bases are the caller's to assign */
};

struct block resume_build(struct kernel *kernel, struct resume *resume);

#endif
