/* A question about a launch's facts, with the answer that a variant was compiled for. */
#ifndef KRN_IR_ASSUMPTION_H
#define KRN_IR_ASSUMPTION_H

#include "ir/request.h"

/* Where one argument's facts are, and what the kernel does with it. */
struct argument_use {
    const char *parameter; /* the name in the kernel */
    bool is_array, read, written;
    int fact, rank;
    int64_t element_size;
    int64_t units; /* elements of the flat memory in one of the array: 2 for a complex number, and bytes for a record */
};

/* An integer computed from facts, in postfix order. */
struct formula_step {
    enum {
        FORMULA_NUMBER,
        FORMULA_FACT,
        FORMULA_ADD,
        FORMULA_SUBTRACT,
        FORMULA_MULTIPLY,
        FORMULA_FLOOR_DIVIDE,
        FORMULA_MODULO,
        FORMULA_MIN,
        FORMULA_MAX,
        FORMULA_AGREE /* the value of both operands, or -1 if they differ */
    } kind;
    int64_t operand;
};

enum { FORMULA_LONGEST = 64 };

struct formula {
    int count;
    struct formula_step *steps;
};

static inline int64_t saturate(wide_int value)
{
    return value > INT64_MAX ? INT64_MAX : value < INT64_MIN ? INT64_MIN : (int64_t)value;
}

/* Below this, extents, strides, spans, launch sizes and integer arguments are "small". */
#define SMALL_LIMIT ((int64_t)1 << 30)

enum question {
    QUESTION_EQUALS,      /* facts[fact] == number */
    QUESTION_AT_MOST,     /* facts[fact] <= number */
    QUESTION_MULTIPLE,    /* facts[fact] is a multiple of number, a power of two */
    QUESTION_SAME,        /* facts[fact] == facts[number] */
    QUESTION_WHOLE,       /* the grid is whole blocks */
    QUESTION_THREADS,     /* the grid has at least `number` threads */
    QUESTION_SMALL,       /* the grid and every array are small */
    QUESTION_SMALL_VALUE, /* facts[fact] is small, either side of zero */
    QUESTION_DISJOINT     /* no array that is written shares memory with another that is used */
};

/* Without a requirement the variant is wrong. Without a preference it is only slower than another would be. */
struct assumption {
    enum question question;
    bool answer, is_required;
    int fact;
    int64_t number;
};

/* Whatever their answers, and whether or not they are required. */
static inline bool question_is_same(const struct assumption *one, const struct assumption *other)
{
    return one->question == other->question && one->fact == other->fact && one->number == other->number;
}

bool question_answer(const struct assumption *question, const int64_t *facts, const struct argument_use *uses,
                     int use_count);

/* How a launch without a grid, or without a block, gets one. */
struct size_rules {
    bool has_size, has_block;
    bool needs_whole_blocks;
    bool fits_block_to_size; /* any block will do, if it divides the size */
    struct formula size[3], block[3];
    const char *no_size_reason; /* why the size rule is missing, or can come out negative */
    int64_t private_bytes;      /* of one thread, which can limit a block */
};

/* Replaces FACT_AUTOMATIC in the grid's facts. Returns NULL, or what is wrong with the grid. */
const char *size_rules_apply(const struct size_rules *rules, const struct target *target, int64_t *facts);

/* How logical threads are laid on one physical axis. */
struct axis_plan {
    int logical_axis;
    int64_t block;   /* physical threads in a block */
    int64_t covered; /* logical threads that such a block runs; 0 for those of one logical block, of any size */
    int64_t most;    /* blocks, where the kernel loops over the rest; else 0 */
};

/* Dynamic shared memory that a checked kernel wants after the launch's own, if that has at most `limit` bytes. */
struct shared_tail {
    int64_t bytes;
    int64_t grain; /* unless it is 0, there is one more byte for each so many of the launch's */
    int64_t limit;
};

/* How a kernel runs whose grid barriers are the ends of launches: see ir/passes/grid_barriers.c. Its state starts with
 * a head, whose first int32 is set once a thread has failed, and an int32 for each thread, its place. These start as 0.
 */
struct round_plan {
    int64_t thread_bytes; /* of state, with the place; 0 for a kernel that is launched once */
    int64_t block_bytes;  /* beside the launch's dynamic shared memory */
    int count;            /* of rounds that is always enough; 0 where they go on until every place is PLACE_ENDED */
};

enum { STATE_HEAD_BYTES = 16, STATE_ALIGNMENT = 16, PLACE_ENDED = -1 };

/* The state has room for a block's threads, and for its dynamic shared bytes, rounded up like this. */
static inline int64_t state_aligned(int64_t count)
{
    return (count + STATE_ALIGNMENT - 1) / STATE_ALIGNMENT * STATE_ALIGNMENT;
}

struct launch_plan {
    struct size_rules rules;
    struct shared_tail tail;
    bool remapped; /* if not, the logical grid is the physical one */
    struct axis_plan axes[3];
    struct round_plan rounds;
};

#endif
