/* The compiler's entry points. Each is safe from any thread, and expects no error to be pending. */
#ifndef KRN_CODEGEN_COMPILER_H
#define KRN_CODEGEN_COMPILER_H

#include "codegen/artifact.h"
#include "frontend/settings.h"
#include "support/digest.h"
#include "support/error.h"

/* A file's text, its settings, and the files that it imports, each read once. */
struct program;

/* Copies the text, or reads the file at `path` if `text` is NULL. The settings must outlive the program. */
struct program *program_new(const char *path, const char *text, size_t length, const struct settings *settings,
                            krn_error **error);

struct kernel_entry {
    const char *name;
    int line;
    bool is_vectorized; /* and so no kernel. These come last */
};

const struct kernel_entry *program_kernels(const struct program *program, int *count);

/* Of all that the program gives a compilation, and of this build of krn, but not of the files that it imports. */
struct digest program_digest(const struct program *program);

/* Whether the files that an artifact was compiled from, perhaps by another process, are still as they were. */
bool program_confirms(struct program *program, const struct artifact *artifact);

void program_free(struct program *program);

/* A typical GPU, for when there is no device to ask. */
const struct target *compiler_typical_target(enum language language);

const struct target *compiler_typical_cpu(void);

/* The request's facts may hold FACT_AUTOMATIC. The artifact fits them once they are completed. Remarks go to `notes`,
 * which may be NULL. */
struct artifact *compiler_compile(struct program *program, const struct request *request, krn_error **notes,
                                  krn_error **error);

/* Checks a kernel's syntax and names, with no types. Says whether the file declares a type or a default for every
 * parameter, in which case it can be compiled for PURPOSE_EXPORT with no arguments. */
krn_status compiler_resolve(struct program *program, const char *kernel, bool *fully_typed, krn_error **error);

struct check_instance {
    krn_arg *args;
    size_t count;
    int signature;      /* as a request's */
    struct place place; /* of its comment, if it has one */
    const char *note;   /* that tells it from the others in an error, or NULL */
};

struct check_plan {
    struct arena *arena;
    LIST(struct check_instance) instances;
    struct diagnostic untyped; /* the note that says why there are none */
};

/* Lists the arguments with which the file asks for a kernel to be checked: those of each `# krn: check` comment, or
 * none at all, once for each signature, if it declares every type. For a kernel with no such comment, it also checks
 * the syntax and the names. */
krn_status compiler_plan_check(struct program *program, const char *kernel, struct check_plan *plan, krn_error **error);

/* As krn_inquire. */
char *compiler_inquire(const char *question, const krn_document *documents, size_t count, int line, int column,
                       const struct settings *settings, krn_error **error);

/* Checks a schedule's text, with no kernel. */
krn_status compiler_check_schedule(const char *text, krn_error **error);

/* One kernel's share of the arguments that were given for a whole file, in the order of its parameters. */
struct share {
    LIST(struct argument) arguments;
    LIST(int64_t) facts;
    bool has_types; /* some have no value */
};

/* It starts with the grid's facts. */
struct share share_start(struct arena *arena, const int64_t *facts);

/* Gives the parameter the argument at this index, or with -1 the type that the file declares. */
void share_add(struct arena *arena, struct share *share, const struct request *all, int index, const char *parameter);

struct kernel_parameters {
    struct arena *arena;
    LIST(const char *) names;
};

krn_status compiler_parameters(struct program *program, const char *kernel, struct kernel_parameters *parameters,
                               krn_error **error);

#endif
