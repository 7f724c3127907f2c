#include "ir/assumption.h"

static bool is_whole(const int64_t *facts)
{
    for (int axis = 0; axis < 3; axis++)
        if (facts[FACT_SIZE + axis] % facts[FACT_BLOCK + axis])
            return false;
    return true;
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
