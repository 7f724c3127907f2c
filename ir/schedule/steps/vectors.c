/* Lanes as vector types, for a CPU. Where lanes part ways, all of them go on, and a mask says which count.
 *
 *     if x[i] > 0:              taken = x[first:first + 16] > 0
 *         y[i] = x[i]     =>    if any(taken):
 *                                   store x[first:first + 16] to y[first:first + 16] where taken
 *
 * A thread may run several vectors, side by side or as the lanes of another axis. Their statements are then copied as
 * for any lanes, before they are widened.
 *
 * Legal where threads do not work together, and every statement has a vector form. The files of vectors/ make those. */
#include "ir/schedule/vectors/vectoriser.h"

enum {
    MOST_VECTORS = 8,
    LARGEST_LOCAL_ARRAYS = 1024, /* bytes of a logical thread's, so that a vector's stay in the first cache */
    LARGEST_VECTOR_EDGE = 400    /* nodes */
};

/* No other axis has so many lanes. */
static int vector_axis(const struct lanes *lanes)
{
    return lanes->count[0] >= VECTOR_WIDTH ? 0 : lanes->count[1] >= VECTOR_WIDTH ? 1 : 2;
}

/* One lane for each of a thread's vectors. Their indices stay in terms of the first vector's. */
static struct lanes vectors_as_lanes(struct arena *arena, const struct lanes *lanes)
{
    struct lanes vectors = *lanes;
    memcpy(vectors.first, lanes->index, sizeof vectors.first);
    vectors.count[vector_axis(lanes)] /= VECTOR_WIDTH;
    vectors.step[vector_axis(lanes)] = expr_int64(arena, VECTOR_WIDTH);
    return vectors;
}

/* The analyses work on the kernel's body, and on logical indices, though the limits are by now the physical ones. False
 * for an edge whose guards, which the check did not see, leave it no vector form. */
static bool prepare(struct kernel *kernel, struct block *block, const struct lanes *lanes)
{
    int64_t limits[3];
    memcpy(limits, kernel->size_limit, sizeof limits);
    for (int axis = 0; axis < 3; axis++)
        kernel->size_limit[axis] = SMALL_LIMIT;
    kernel->entry->body = *block;
    usage_count(kernel);
    measure_ranges(kernel);
    bool has_form = !vectors_obstacle(kernel, lanes, vector_axis(lanes));
    if (has_form)
        vectors_prepare(kernel, lanes, vector_axis(lanes));
    memcpy(kernel->size_limit, limits, sizeof limits);
    *block = kernel->entry->body;
    return has_form;
}

static bool counts_apart(const struct stmt *stmt, void *varying)
{
    return stmt->kind == STMT_RANGE && varying_variable(varying, stmt->variable);
}

static struct block one_after_another(struct kernel *kernel, struct block block, const struct lanes *lanes)
{
    struct lanes one_vector = *lanes;
    for (int axis = 0; axis < 3; axis++)
        one_vector.count[axis] = axis == vector_axis(lanes) ? VECTOR_WIDTH : 1;
    return loop_over_lanes(kernel, block, &one_vector);
}

/* False if the block's stack would not hold them. */
static bool widen_local_arrays(struct vectoriser *vectoriser)
{
    for (int i = 0, count = vectoriser->kernel->memories.count; i < count; i++) {
        const struct memory *memory = vectoriser->kernel->memories.items[i];
        if (memory->space == SPACE_PRIVATE && memory_is_used(memory) &&
            !(vectoriser->arrays[i] = vector_array(vectoriser, memory->name, memory->type, memory->length)))
            return false;
    }
    return true;
}

/* Vectorises code in which the index along the vector's axis stands for 16 neighbours. */
static struct block widen_code(struct kernel *kernel, struct block block, const struct lanes *lanes)
{
    struct arena *arena = kernel->arena;
    if (!prepare(kernel, &block, lanes))
        return one_after_another(kernel, block, lanes);
    /* A quarter each for the interior and the edge, and the rest for the driver. */
    int64_t room =
        kernel->request->target->block_private_bytes / 4 / kernel->block[0] / kernel->block[1] / kernel->block[2];
    struct vectoriser vectoriser = {.kernel = kernel,
                                    .arena = arena,
                                    .lanes = lanes,
                                    .axis = vector_axis(lanes),
                                    .vectors = NEW_ARRAY(arena, struct variable *, kernel->variables.count),
                                    .arrays = NEW_ARRAY(arena, struct memory *, kernel->memories.count),
                                    .room = room};
    vectors_find_varying(kernel, &block, lanes, vectoriser.axis, &vectoriser.varying);
    if (block_find(&block, counts_apart, &vectoriser.varying) || !widen_local_arrays(&vectoriser))
        return one_after_another(kernel, block, lanes);
    struct block widened = {0};
    widen_block(&vectoriser, &widened, &block, NULL);
    block_splice(&vectoriser.opening, widened);
    return vectoriser.opening;
}

struct block vectorise(struct kernel *kernel, struct block block, const struct lanes *lanes)
{
    struct lanes vectors = vectors_as_lanes(kernel->arena, lanes);
    if (lanes_total(&vectors) == 1)
        return widen_code(kernel, block, lanes);
    kernel->entry->body = vectors_free_atomics(kernel, block);
    usage_count(kernel);
    return widen_code(kernel, jam_lanes(kernel, kernel->entry->body, &vectors), lanes);
}

/* Masks are slow to compile. They pay where threads loop, and every row has an edge, or the one edge is wide. */
static struct block widen_edge(struct scheduler *scheduler)
{
    struct kernel *kernel = scheduler->kernel;
    const struct lanes *lanes = &scheduler->lanes;
    bool is_common =
        scheduler->live[0] + scheduler->live[1] + scheduler->live[2] > 1 || lanes_total(lanes) > VECTOR_WIDTH;
    if (!is_common || !block_find(&scheduler->edge, test_is_loop, NULL) ||
        block_size(&scheduler->edge) > LARGEST_VECTOR_EDGE)
        return loop_over_lanes(kernel, scheduler->edge, lanes);
    struct lanes vectors = vectors_as_lanes(kernel->arena, lanes);
    return widen_code(kernel, loop_over_lanes(kernel, scheduler->edge, &vectors), lanes);
}

/* A block's last threads may lie wholly beyond each row, and would otherwise test every lane. */
struct block vectorise_edge(struct scheduler *scheduler)
{
    int axis = vector_axis(&scheduler->lanes);
    struct expr *is_within =
        expr_binary(scheduler->arena, OP_LESS, scheduler->lanes.first[axis], threads_along(scheduler->kernel, axis));
    struct block edge = {0};
    block_if(scheduler->arena, &edge, (struct position){0}, is_within)->body = widen_edge(scheduler);
    return edge;
}

/* ---- The step ---- */

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    int axis = step->values[0], count = step->values[1], in_all = count * mapping_lanes(&scheduler->mapping);
    if (!scheduler->is_cpu)
        return "only a CPU has vector lanes";
    if (scheduler->cooperative)
        return "the driver vectorises a block's threads itself";
    if (lanes_check_axis(scheduler, axis))
        return lanes_check_axis(scheduler, axis);
    if (count < 1 || in_all > MOST_VECTORS)
        return arena_format(scheduler->arena, "a thread takes 1 to %d vectors, with those of other lanes",
                            MOST_VECTORS);
    const char *reason = count > 1 ? lanes_check_body(scheduler) : NULL;
    if (reason)
        return reason;
    if (declared_bytes(scheduler->kernel, SPACE_PRIVATE) > LARGEST_LOCAL_ARRAYS)
        return "each thread has large local arrays";
    const struct stmt *obstacle = vectors_obstacle(scheduler->kernel, &scheduler->lanes, axis);
    if (!obstacle)
        return NULL;
    scheduler->culprit = obstacle->position;
    return "this has no vector form";
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    scheduler->mapping.lanes[mapping_place_of(&scheduler->mapping, step->values[0])] = VECTOR_WIDTH * step->values[1];
    scheduler->mapping.vectors = true;
    return true;
}

const struct step_class vectors_step = {.name = "vectors",
                                        .example = "vectors(x)",
                                        .values = {VALUE_AXIS, VALUE_OR_ONE},
                                        .moves_threads = true,
                                        .needs_ranges = true,
                                        .check = check,
                                        .apply = apply};
