#include "ir/assumption.h"

static int64_t saturate(wide_int value)
{
    return value > INT64_MAX ? INT64_MAX : value < INT64_MIN ? INT64_MIN : (int64_t)value;
}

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

int64_t formula_evaluate(struct formula formula, const int64_t *facts)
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

static bool is_whole(const int64_t *facts)
{
    for (int axis = 0; axis < 3; axis++)
        if (facts[FACT_SIZE + axis] % facts[FACT_BLOCK + axis])
            return false;
    return true;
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
    if (rules->needs_whole_blocks && !is_whole(facts))
        return "its threads work together, so its size must be a whole number of blocks";
    return NULL;
}

/* The bytes that an array can touch, from its buffer's start. Empty for an empty array. */
static void find_span(const struct argument_use *use, const int64_t *facts, wide_int *start, wide_int *end)
{
    const int64_t *shape = facts + use->fact + ARRAY_SHAPE, *strides = shape + use->rank;
    *start = facts[use->fact + ARRAY_OFFSET];
    *end = *start + use->element_size;
    for (int axis = 0; axis < use->rank; axis++) {
        if (!shape[axis]) {
            *end = *start;
            return;
        }
        wide_int reach = (wide_int)saturate((wide_int)(shape[axis] - 1) * strides[axis]) * use->element_size;
        *(reach < 0 ? start : end) += reach;
    }
}

static bool is_small_value(wide_int value)
{
    return value > -SMALL_LIMIT && value < SMALL_LIMIT;
}

/* Offsets count the elements of the flat memory, which for a record are bytes. */
static bool is_small_array(const struct argument_use *use, const int64_t *facts)
{
    const int64_t *shape = facts + use->fact + ARRAY_SHAPE;
    wide_int start, end, size = 1;
    find_span(use, facts, &start, &end);
    for (int axis = 0; axis < use->rank; axis++) {
        size *= shape[axis] ? shape[axis] : 1;
        if (!is_small_value(size) || !is_small_value((wide_int)shape[use->rank + axis] * use->units))
            return false;
    }
    if (facts[use->fact + ARRAY_BUFFER])
        start = 0; /* OpenCL passes the buffer, and the offset counts from there */
    return end - start < (wide_int)SMALL_LIMIT * (use->element_size / use->units);
}

static bool is_small(const int64_t *facts, const struct argument_use *uses, int use_count)
{
    for (int axis = 0; axis < 3; axis++)
        if (!is_small_value((wide_int)facts[FACT_SIZE + axis] + facts[FACT_BLOCK + axis]))
            return false;
    for (int i = 0; i < use_count; i++)
        if (uses[i].is_array && !is_small_array(&uses[i], facts))
            return false;
    return true;
}

static bool is_disjoint(const int64_t *facts, const struct argument_use *uses, int use_count)
{
    for (int i = 0; i < use_count; i++) {
        if (!uses[i].written)
            continue;
        wide_int start, end, other_start, other_end;
        find_span(&uses[i], facts, &start, &end);
        for (int j = 0; j < use_count; j++) {
            if (j == i || !(uses[j].read || uses[j].written) || (j < i && uses[j].written) ||
                facts[uses[i].fact + ARRAY_BUFFER] != facts[uses[j].fact + ARRAY_BUFFER])
                continue;
            find_span(&uses[j], facts, &other_start, &other_end);
            if (start < other_end && other_start < end && start < end && other_start < other_end)
                return false;
        }
    }
    return true;
}

bool question_answer(const struct assumption *question, const int64_t *facts, const struct argument_use *uses,
                     int use_count)
{
    int64_t value = facts[question->fact];
    switch (question->question) {
    case QUESTION_EQUALS:
        return value == question->number;
    case QUESTION_AT_MOST:
        return value <= question->number;
    case QUESTION_MULTIPLE:
        return (value & (question->number - 1)) == 0;
    case QUESTION_SAME:
        return value == facts[question->number];
    case QUESTION_WHOLE:
        return is_whole(facts);
    case QUESTION_THREADS:
        return (wide_int)saturate((wide_int)facts[FACT_SIZE] * facts[FACT_SIZE + 1]) * facts[FACT_SIZE + 2] >=
               question->number;
    case QUESTION_SMALL:
        return is_small(facts, uses, use_count);
    case QUESTION_SMALL_VALUE:
        return is_small_value(value);
    case QUESTION_DISJOINT:
        return is_disjoint(facts, uses, use_count);
    }
    return false;
}
