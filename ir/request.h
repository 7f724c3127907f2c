/* What one compilation is asked for: a target, the types of the arguments, and the facts of one launch. */
#ifndef KRN_IR_REQUEST_H
#define KRN_IR_REQUEST_H

#include "support/type.h"

enum language { LANGUAGE_CUDA, LANGUAGE_OPENCL };

/* What an OpenCL device has for warp operations: nothing, NVIDIA's instructions, or Intel's subgroups of 32. */
enum warp_support { WARPS_NONE, WARPS_PTX, WARPS_SUBGROUPS };

/* All that the compiler knows of a device. */
struct target {
    enum language language;
    const char *name; /* for diagnostics */
    bool is_cpu;
    bool has_float64, has_int64_atomics;
    bool has_wide_vectors;               /* a CPU with AVX-512, which also scatters, and converts 64-bit lanes */
    bool may_be_old_pocl, may_be_pocl_7; /* each of which has faults to work around */
    bool finds_races;                    /* so the kernel's threads and accesses stay the user's, and are labelled */
    int architecture;                    /* CUDA's compute capability, such as 90; else 0 */
    enum warp_support warps;
    int compute_units;
    int64_t block_threads, block_limit[3], grid_limit[3];
    int64_t stated_block_threads;              /* a larger limit, for a kernel whose text states its block; else 0 */
    int64_t static_shared_bytes, shared_bytes; /* for one block: declared in the kernel, and in all */
    int64_t thread_private_bytes;              /* private arrays of one thread */
    int64_t block_private_bytes;               /* of one block, where they share a stack; else 0 */
    int64_t parameter_bytes;
};

static inline int64_t target_stated_threads(const struct target *target)
{
    return target->stated_block_threads > target->block_threads ? target->stated_block_threads : target->block_threads;
}

/* Kernels are written for CUDA's largest block, so where a device's is smaller, each of its threads runs several. */
enum { FOLDED_THREADS = 1024, MOST_FOLDS = 16 };

/* The largest block that the device runs, folded or not. */
static inline int64_t target_folded_threads(const struct target *target)
{
    int64_t own = target_stated_threads(target);
    return own >= FOLDED_THREADS ? own : own * MOST_FOLDS < FOLDED_THREADS ? own * MOST_FOLDS : FOLDED_THREADS;
}

/* Whether a block with these three sides runs only once it is folded. */
static inline bool target_folds_block(const struct target *target, const int64_t *block)
{
    wide_int threads = (wide_int)block[0] * block[1];
    return target->block_threads < FOLDED_THREADS && threads <= FOLDED_THREADS &&
           threads * block[2] > target->block_threads && threads * block[2] <= target_folded_threads(target);
}

enum argument_kind {
    ARGUMENT_SCALAR,
    ARGUMENT_ARRAY,
    ARGUMENT_EXPRESSION,
    ARGUMENT_TYPE,
    ARGUMENT_STRUCT,
    ARGUMENT_VECTOR
};

/* The part of an argument that a variant always depends on. Unused members are zero. */
struct argument {
    enum argument_kind kind;
    const char *name; /* NULL if passed by position */
    krn_type type;
    bool untyped;   /* a Python float or complex number, or a struct whose float64 and complex128 fields are */
    bool is_sample; /* only its type was given, so its facts are made up */
    int rank;
    int width; /* of a vector, whose components have the type */
    const struct record *record;
    const char *text; /* of an expression or a type; NULL for the type that the file declares, if it does */
};

/* The rest of a launch is one array of int64, its facts: those of the grid, then those of each argument in turn. */
enum {
    FACT_SIZE = 0,      /* logical threads along x, y and z; FACT_AUTOMATIC where the size rule decides */
    FACT_BLOCK = 3,     /* threads in a logical block; FACT_AUTOMATIC where the caller gave none */
    FACT_SHARED = 6,    /* bytes of dynamic shared memory */
    FACT_ARGUMENTS = 7, /* where the first argument's facts start */
    FACT_AUTOMATIC = -1
};

/* A scalar has two facts: an integer's value, or the bits of two doubles, the real and the imaginary part. A struct or
 * a vector has one such fact for each of its real numbers, in the order of its fields and in C order. An array has
 * these, then its shape, then its strides in elements. */
enum {
    ARRAY_BUFFER = 0, /* the cl_mem; 0 on CUDA */
    ARRAY_OFFSET = 1, /* of the first element, in bytes; on CUDA, its address */
    ARRAY_SHAPE = 2
};

static inline int argument_fact_count(const struct argument *argument)
{
    if (argument->kind == ARGUMENT_STRUCT || argument->kind == ARGUMENT_VECTOR)
        return argument->record ? (int)record_number_count(argument->record) : argument->width;
    return argument->kind == ARGUMENT_ARRAY ? ARRAY_SHAPE + 2 * argument->rank
                                            : 2 * (argument->kind == ARGUMENT_SCALAR);
}

static inline bool argument_has_floats(const struct argument *argument)
{
    if (argument->kind == ARGUMENT_EXPRESSION || argument->kind == ARGUMENT_TYPE)
        return false;
    return argument->record ? record_has_floats(argument->record) : type_is_float(type_part(argument->type));
}

enum purpose {
    PURPOSE_LAUNCH,  /* tuned to the facts, with a plan that may remap threads */
    PURPOSE_GENERAL, /* fits every launch with these argument types */
    PURPOSE_EXPORT   /* tuned to the arguments, for other code to launch; the grid's facts are not read */
};

struct request {
    const char *kernel; /* NULL for the file's only one */
    const char *driver; /* NULL, or the text in which the kernel stands, in place of the file */
    const struct target *target;
    enum purpose purpose;
    /* What an argument that is only a type stands for: a modest array, or a large one. The last kind is large too,
     * and has the variant assume no alignment and no whole blocks, even of arguments that have values. */
    enum samples { SAMPLES_MODEST, SAMPLES_ALIGNED, SAMPLES_RAGGED, SAMPLES_UNALIGNED } samples;
    bool wants_ir;         /* print the IR in place of C */
    bool wants_candidates; /* list the schedules that are worth timing, and apply none */
    bool wants_guess;      /* take the chooser's schedule, whatever the settings force */
    bool has_launcher;     /* that may round an exported kernel's size up to whole blocks */
    const char *schedule;  /* NULL for the one that the settings force, or else the chooser's */
    int signature;         /* 0 for any of the kernel's signatures, or else the one to take, counted from 1 */
    int argument_count;
    const struct argument *arguments;
    const int64_t *facts;
    struct kernel_parts *parts; /* NULL, or where the printer also leaves the kernel in parts, for a whole file */
};

#endif
