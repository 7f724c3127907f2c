/* Completes a launch that lacks a grid or a block. */
#include "ir/assumption.h"

static wide_int combine(const struct formula_step *step, wide_int left, wide_int right)
{
    wide_int floor = right ? left / right - (left % right != 0 && (left < 0) != (right < 0)) : 0;
    switch (step->kind) {
    case FORMULA_ADD:
        return left + right;
    case FORMULA_SUBTRACT:
        return left - right;
    case FORMULA_MULTIPLY:
        return left * right;
    case FORMULA_FLOOR_DIVIDE:
        return floor;
    case FORMULA_MODULO:
        return right ? left - floor * right : 0;
    case FORMULA_MIN:
        return left < right ? left : right;
    case FORMULA_MAX:
        return left > right ? left : right;
    case FORMULA_AGREE:
        return left == right ? left : -1;
    case FORMULA_NUMBER:
    case FORMULA_FACT:
        break;
    }
    return 0;
}

/* Saturates, and gives 0 for a division by zero. */
static int64_t formula_evaluate(struct formula formula, const int64_t *facts)
{
    int64_t stack[FORMULA_LONGEST] = {0};
    int depth = 0;
    for (const struct formula_step *step = formula.steps; step < formula.steps + formula.count; step++) {
        if (step->kind == FORMULA_NUMBER || step->kind == FORMULA_FACT) {
            stack[depth++] = step->kind == FORMULA_FACT ? facts[step->operand] : step->operand;
        } else if (depth >= 2) {
            depth--;
            stack[depth - 1] = saturate(combine(step, stack[depth - 1], stack[depth]));
        }
    }
    return stack[0];
}

static void choose_block(const struct size_rules *rules, const struct target *target, int64_t *facts)
{
    static const int64_t shapes[3][3] = {{256, 1, 1}, {16, 16, 1}, {8, 8, 4}};
    const int64_t *size = facts + FACT_SIZE, *shape = shapes[size[2] > 1 ? 2 : size[1] > 1];
    int64_t *block = facts + FACT_BLOCK, most = target->block_threads;
    if (target->block_private_bytes && rules->private_bytes > target->block_private_bytes / most)
        most = target->block_private_bytes / rules->private_bytes;
    for (int axis = 0; axis < 3; axis++) {
        bool shorter = size[axis] < shape[axis] && size[axis] > 0 && (rules->needs_whole_blocks || size[axis] == 1);
        block[axis] = shorter ? size[axis] : shape[axis];
        block[axis] = block[axis] < target->block_limit[axis] ? block[axis] : target->block_limit[axis];
    }
    for (int axis = 2; axis >= 0; axis--)
        while (block[0] * block[1] * block[2] > most && block[axis] > 1)
            block[axis] /= 2;
    for (int axis = 0; rules->fits_block_to_size && axis < 3; axis++)
        while (size[axis] % block[axis])
            block[axis]--;
}

const char *size_rules_apply(const struct size_rules *rules, const struct target *target, int64_t *facts)
{
    if (facts[FACT_SIZE] == FACT_AUTOMATIC) {
        for (int axis = 0; axis < 3; axis++)
            if (!rules->has_size || (facts[FACT_SIZE + axis] = formula_evaluate(rules->size[axis], facts)) < 0)
                return rules->no_size_reason;
    }
    if (facts[FACT_BLOCK] == FACT_AUTOMATIC && rules->has_block) {
        for (int axis = 0; axis < 3; axis++)
            if ((facts[FACT_BLOCK + axis] = formula_evaluate(rules->block[axis], facts)) < 1)
                return "its block rule gives less than one thread";
    } else if (facts[FACT_BLOCK] == FACT_AUTOMATIC) {
        choose_block(rules, target, facts);
    }
    if (rules->needs_whole_blocks && !question_answer(&(struct assumption){.question = QUESTION_WHOLE}, facts, NULL, 0))
        return "its threads work together, so its size must be a whole number of blocks (round it up, and let the "
               "extra threads do nothing)";
    return NULL;
}
