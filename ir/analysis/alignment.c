#include "ir/analysis/alignment.h"

static int64_t residue_of(struct kernel *kernel, const struct polynomial *value, const struct loop_nest *loops,
                          int64_t modulus);

static int64_t expr_residue(struct kernel *kernel, struct expr *expr, const struct loop_nest *loops, int64_t modulus)
{
    struct polynomial value;
    return polynomial_of(expr, false, &value) ? residue_of(kernel, &value, loops, modulus) : -1;
}

/* The modulus is a power of two. */
static int64_t atom_residue(struct kernel *kernel, const struct expr *atom, const struct loop_nest *loops,
                            int64_t modulus)
{
    const struct variable *variable = atom->kind == EXPR_VARIABLE ? atom->variable : NULL;
    if (modulus == 1)
        return 0;
    if (variable && variable->role == VARIABLE_PARAMETER)
        return kernel_require(kernel, QUESTION_MULTIPLE, variable->fact,
                              modulus * (variable->divisor ? variable->divisor : 1))
                   ? 0
                   : -1;
    for (; variable && loops; loops = loops->outer)
        if (loops->loop->variable == variable)
            return expr_residue(kernel, loops->loop->operands[2], loops->outer, modulus)
                       ? -1
                       : expr_residue(kernel, loops->loop->operands[0], loops->outer, modulus);
    return -1;
}

static int64_t residue_of(struct kernel *kernel, const struct polynomial *value, const struct loop_nest *loops,
                          int64_t modulus)
{
    uint64_t sum = (uint64_t)value->constant;
    for (const struct term *term = value->terms; term < value->terms + value->count; term++) {
        uint64_t coefficient = (uint64_t)term->coefficient, power = coefficient & -coefficient;
        int64_t needed = power >= (uint64_t)modulus ? 1 : modulus / (int64_t)power, residue = -1;
        for (int i = 0; residue && i < term->degree; i++)
            residue = atom_residue(kernel, term->atoms[i], loops, needed);
        if (residue < 0 || (residue && term->degree > 1))
            return -1;
        sum += coefficient * (uint64_t)residue;
    }
    return (int64_t)(sum % (uint64_t)modulus);
}

/* An OpenCL buffer starts aligned, and the view's offset is part of the polynomial. */
int alignment_residue(struct kernel *kernel, const struct memory *memory, const struct polynomial *offset,
                      const struct loop_nest *loops, int bytes)
{
    int64_t residue = residue_of(kernel, offset, loops, bytes / type_size(memory->type));
    bool has_address = memory->argument >= 0 && kernel->request->target->language == LANGUAGE_CUDA;
    if (residue >= 0 && has_address &&
        !kernel_require(kernel, QUESTION_MULTIPLE, kernel->uses[memory->argument].fact + ARRAY_OFFSET, bytes))
        return -1;
    return (int)residue;
}
