/* What the compiler's own files share about a program. */
#ifndef KRN_CODEGEN_PROGRAM_H
#define KRN_CODEGEN_PROGRAM_H

#include "codegen/compiler.h"
#include "frontend/frontend.h"

/* One piece of work on a program, with an arena of its own. */
struct job {
    struct arena arena, scratch;
    struct report report;
    struct frontend frontend;
    struct program *program;
    LIST(struct finding) findings;
};

/* Opens the program's file, runs `work` unless that failed, and delivers the diagnostics: to `notes` if none is an
 * error. The arena is gone on return. */
krn_status program_run(struct program *program, void (*work)(struct job *job, void *state), void *state,
                       krn_error **notes, krn_error **error);

/* A program whose files are these documents, where they have its paths. They must outlive it, and have plain newlines
 * and two NULs after their text, which its sources share. It has no list of kernels. NULL if memory ran out. */
struct program *program_of_documents(const krn_document *documents, int count, int main,
                                     const struct settings *settings);

#endif
