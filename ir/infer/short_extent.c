#include "ir/infer/short_extent.h"

int short_extent(struct inference *inference, const struct value *array, int most)
{
    struct kernel *kernel = inference->kernel;
    const struct expr *extent = view_extent(array, 0);
    if (expr_is_integer(extent))
        return extent->range.low <= most ? (int)extent->range.low : -1;
    bool is_fact = extent->kind == EXPR_VARIABLE && extent->variable->source == SOURCE_EXTENT;
    if (!is_fact || kernel_has_made_up(kernel, extent->variable->fact) ||
        !kernel_require(kernel, QUESTION_AT_MOST, extent->variable->fact, most))
        return -1;
    return (int)kernel_fix(kernel, extent->variable->fact);
}
