#include "runtime/launches/grid.h"

#include <inttypes.h>

#include "support/error.h"

static const char axis_names[] = "xyz";

static bool product_fits(const int64_t *extents)
{
    wide_int plane = (wide_int)extents[0] * extents[1];
    return extents[2] == 0 || (plane <= INT64_MAX && plane * extents[2] <= INT64_MAX);
}

static krn_status describe_block(const krn_grid *grid, int64_t *block, krn_error **error)
{
    /* A count of blocks means nothing without their size. */
    bool automatic = !grid->block[0] && !grid->block[1] && !grid->block[2] && grid->kind != KRN_GRID_BLOCKS;
    for (int axis = 0; axis < 3; axis++) {
        if (!automatic && grid->block[axis] < 1)
            return error_set(error, KRN_ERROR_ARGUMENT, "a block needs at least 1 thread along %c, not %" PRId64,
                             axis_names[axis], grid->block[axis]);
        block[axis] = automatic ? FACT_AUTOMATIC : grid->block[axis];
    }
    if (!product_fits(grid->block))
        return error_set(error, KRN_ERROR_ARGUMENT, "the block has more threads than 64 bits can count");
    return KRN_OK;
}

static krn_status describe_size(const krn_grid *grid, int64_t *size, krn_error **error)
{
    bool in_blocks = grid->kind == KRN_GRID_BLOCKS, fits = true;
    for (int axis = 0; axis < 3; axis++) {
        if (grid->count[axis] < 0)
            return error_set(error, KRN_ERROR_ARGUMENT, "the grid has a negative number of %s along %c: %" PRId64,
                             in_blocks ? "blocks" : "threads", axis_names[axis], grid->count[axis]);
        wide_int threads = (wide_int)grid->count[axis] * (in_blocks ? grid->block[axis] : 1);
        fits = fits && threads <= INT64_MAX;
        size[axis] = fits ? (int64_t)threads : 0;
    }
    if (!fits || !product_fits(size))
        return error_set(error, KRN_ERROR_ARGUMENT, "the grid has more threads than 64 bits can count");
    return KRN_OK;
}

krn_status grid_describe(const krn_grid *grid, int64_t *facts, krn_error **error)
{
    if (grid->kind != KRN_GRID_AUTOMATIC && grid->kind != KRN_GRID_THREADS && grid->kind != KRN_GRID_BLOCKS)
        return error_set(error, KRN_ERROR_ARGUMENT, "the grid was not made by one of the functions in krn.h");
    if (grid->shared_bytes < 0 || grid->shared_bytes > INT32_MAX)
        return error_set(error, KRN_ERROR_ARGUMENT, "a block cannot have %" PRId64 " bytes of shared memory",
                         grid->shared_bytes);
    facts[FACT_SHARED] = grid->shared_bytes;
    for (int axis = 0; axis < 3; axis++)
        facts[FACT_SIZE + axis] = FACT_AUTOMATIC;
    krn_status status = describe_block(grid, facts + FACT_BLOCK, error);
    if (status != KRN_OK || grid->kind == KRN_GRID_AUTOMATIC)
        return status;
    return describe_size(grid, facts + FACT_SIZE, error);
}
