/* One compiled variant of a kernel: all that the runtime sees of a compilation. It is immutable, and none of the
 * functions that read it allocates, except to report an error. */
#ifndef KRN_CODEGEN_ARTIFACT_H
#define KRN_CODEGEN_ARTIFACT_H

#include <stdatomic.h>

#include "frontend/source.h"
#include "ir/assumption.h"
#include "ir/derivation.h"
#include "support/error.h"

enum parameter_kind {
    PARAMETER_VALUE,  /* a number */
    PARAMETER_ARRAY,  /* a device address on CUDA, a cl_mem on OpenCL */
    PARAMETER_SHARED, /* OpenCL's dynamic shared memory: pass geometry.shared_bytes, or 1 if that is 0, and NULL */
    PARAMETER_DATA,   /* the runtime passes a buffer that holds `data` */
    PARAMETER_FAULT,  /* the runtime passes a buffer of FAULT_WORDS uint64, zeroed at first and after each fault */
    PARAMETER_STATE   /* the runtime passes a buffer of geometry.state_bytes: see `struct round_plan` */
};

/* One parameter of the emitted kernel. */
struct parameter {
    enum parameter_kind kind;
    krn_type type;   /* of a value, whose size is that of the parameter */
    int fact;        /* that it is made from */
    int64_t divisor; /* of an integer fact, such as an offset in bytes that the kernel wants in elements */
    const void *data;
    size_t data_size;
};

static inline size_t parameter_size(const struct parameter *parameter)
{
    return parameter->kind == PARAMETER_VALUE ? (size_t)type_size(parameter->type) : sizeof(uint64_t);
}

/* A kernel that fails makes the first word of its fault buffer non-zero, and fills the rest. */
enum { FAULT_SITE = 0, FAULT_THREAD = 1, FAULT_VALUES = 4, FAULT_WORDS = FAULT_VALUES + 2 * KRN_MAX_RANK };

struct fault_site {
    struct place place;
    const char *message;   /* each byte 1 stands for the next value */
    const char *exception; /* the name of its class; NULL in format 1 of `krn build` */
};

/* Starts the label of an access, which codegen/print/races.c describes. */
#define RACE_LABEL "krn "

/* What a compilation learnt of a path while it followed imports. */
struct finding {
    enum path_question question;
    const char *path, *answer;
};

/* The runtime defines one of these on PoCL, before version 7 or from then on, for the workarounds in pocl.c. The
 * first has the major version as its value. */
#define OLD_POCL_MACRO "KRN_OLD_POCL"
#define POCL_7_MACRO "KRN_POCL_7"

enum { ARTIFACT_MOST_FOLDERS = 32 };

struct artifact {
    struct arena arena;
    struct target target;
    const char *kernel; /* the user's name */
    struct place place;
    const char *entry; /* the name in `source` */
    const char *source;

    const void *image;                 /* a cubin that was built ahead of time, or NULL */
    const struct bundle_kernel *built; /* that it is a variant of, or NULL */

    bool handwritten; /* so a vendor's complaints are about the user's own text */
    int folder_count; /* where its #include lines look */
    const char *const *folders;

    const char *schedule;      /* NULL if it is hand-written, or from format 1 of `krn build` */
    const char *why_untunable; /* NULL where other schedules may be tried */
    int candidate_count;       /* of their texts, where the request wanted them */
    const char **candidates;
    int finding_count;
    struct finding *findings;

    bool is_candidate; /* in tuning, so its binary is not yet worth an effort to save */

    /* NULL unless the tuner's thread builds it. Once it is set, the build may stop. */
    atomic_bool *cancellation;

    bool is_general;    /* it fits every launch with these types */
    bool is_fused;      /* its source spells out each fused product, so the vendor's compiler must fuse no others */
    bool fast_math;     /* the vendor's compiler may use its fast approximations */
    bool has_lines;     /* its source has #line directives, which the vendor's compiler is to keep */
    bool is_debuggable; /* and so are its variables, at the cost of its speed */
    bool cooperative;   /* it synchronises the whole grid, so on CUDA all its blocks must be resident */
    bool tangled;       /* it has a barrier that a branch or a jump leads around */
    bool prints;        /* it calls printf */
    bool is_repeatable; /* running it again on the same arrays leaves the same values, and prints nothing */
    int max_registers;  /* 0 for no limit */
    int64_t static_shared_bytes, private_bytes;

    int argument_count, fact_count, parameter_count, assumption_count, fault_site_count;
    struct argument_use *arguments;
    struct parameter *parameters;
    struct assumption *assumptions;
    struct fault_site *fault_sites;
    struct launch_plan plan;
    struct argument *given; /* the types of the arguments, with no names or text */
    krn_type result_type;   /* that an array operation's driver names */
};

/* The physical launch. No thread runs if any extent of the grid is 0. */
struct geometry {
    int64_t grid[3], block[3];
    int64_t shared_bytes;
    int64_t threads, state_bytes; /* of a kernel that runs in rounds. The threads are the logical ones */
};

/* Replaces FACT_AUTOMATIC in the grid's facts. The outcome is the same for every variant of one kernel and one list of
 * argument types. */
krn_status artifact_complete(const struct artifact *artifact, int64_t *facts, krn_error **error);

/* Whether the variant is right for a launch with these completed facts: its requirements hold. */
bool artifact_allows(const struct artifact *artifact, const int64_t *facts);

/* Whether it is the one that they would be compiled to: its preferences hold too. */
bool artifact_fits(const struct artifact *artifact, const int64_t *facts);

/* How many of its assumptions do not hold. */
int artifact_misfits(const struct artifact *artifact, const int64_t *facts);

/* Whether the launch's block is too large for this variant, and not for one that the compiler could fold. */
bool artifact_must_fold(const struct artifact *artifact, const int64_t *facts);

/* Lays out a launch that fits, and checks it against the target's limits. */
krn_status artifact_geometry(const struct artifact *artifact, const int64_t *facts, struct geometry *geometry,
                             krn_error **error);

/* Writes each PARAMETER_VALUE and PARAMETER_ARRAY at the start of its own cell, and leaves the other cells alone. */
void artifact_pack(const struct artifact *artifact, const int64_t *facts, uint64_t *cells);

/* In a site's message, a byte 1 may be followed by a form: a byte 3, and strides that each follow a space. The value is
 * then an offset, and is shown as an index. This writes that, and returns what follows the form. */
enum { FAULT_INDEX_SIZE = 24 * KRN_MAX_RANK };
const char *artifact_write_index(const char *form, int64_t offset, char index[FAULT_INDEX_SIZE]);

/* Reports what a fault buffer holds. */
krn_status artifact_report_fault(const struct artifact *artifact, const uint64_t *words, krn_error **error);

/* Copies all that a new artifact borrows into its own arena. */
void artifact_keep_parts(struct artifact *artifact);

/* With parts of its own. NULL if memory ran out. */
struct artifact *artifact_copy(const struct artifact *artifact);

/* Accepts NULL. */
void artifact_free(struct artifact *artifact);

#endif
