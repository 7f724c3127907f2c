/* Writes a gather: lays its threads over the shadow's elements, and has each deliver its sums. */
#include "ir/gradient/gather_writer.h"
#include "ir/passes/passes.h"

enum {
    GPU_THREADS_PER_UNIT = 16384, /* that a chunked gather aims at: enough for tiles with many lanes */
    CPU_THREADS_PER_UNIT = 512,
    MOST_CHUNKS = 65535
};

static struct expr *extent_of(const struct writer *writer, int axis)
{
    return expr_variable(writer->arena, writer->kernel->arguments[writer->gather->memory->argument].shape[axis]);
}

static struct expr *count_chunks(const struct writer *writer, struct expr *elements)
{
    struct arena *arena = writer->arena;
    const struct target *target = writer->kernel->request->target;
    int64_t wanted = (int64_t)target->compute_units * (target->is_cpu ? CPU_THREADS_PER_UNIT : GPU_THREADS_PER_UNIT);
    struct expr *worth = gather_most_shares(writer), *most = expr_int64(arena, MOST_CHUNKS);
    if (formula_can_hold(worth))
        most = expr_binary(arena, OP_MIN, most, worth);
    struct expr *filling = expr_binary(arena, OP_FLOOR_DIVIDE, expr_int64(arena, wanted), elements);
    return at_least_one(arena, expr_binary(arena, OP_MIN, most, filling));
}

/* Gives each of the array's axes to one of the grid's. A tile needs the two factors of a product on different ones. */
static int grid_axis_of(const struct writer *writer, int place, int count)
{
    if (writer->gather->is_chunked)
        return !place && count > 1;
    if (derived(writer->gatherer->deriver, writer->gather->memory)->flags & DERIVE_LONG)
        return 0;
    return count - 1 - place < 2 ? count - 1 - place : 2;
}

static void lay_out_threads(struct writer *writer, struct pen *pen)
{
    struct arena *arena = writer->arena;
    LIST(int) axes = {0};
    struct expr *sizes[3], *rests[3], *elements = expr_int64(arena, 1), *inside = expr_boolean(arena, true);
    for (int axis = 0; axis < KRN_MAX_RANK; axis++)
        if (writer->gather->has_threads[axis])
            PUSH(arena, axes, axis);
    for (int i = 0; i < 3; i++) {
        sizes[i] = elements;
        rests[i] = expr_thread(arena, THREAD_GLOBAL, i);
    }
    for (int i = 0; i < axes.count; i++) {
        struct expr **size = &sizes[grid_axis_of(writer, i, axes.count)];
        *size = expr_binary(arena, OP_MULTIPLY, *size, extent_of(writer, axes.items[i]));
        elements = expr_binary(arena, OP_MULTIPLY, elements, extent_of(writer, axes.items[i]));
    }
    if (writer->gather->is_chunked) {
        int axis = axes.count > 1 ? 2 : 1;
        sizes[axis] = count_chunks(writer, elements);
        writer->chunks = threads_along(writer->kernel, axis);
        writer->chunk = pen_name(*pen, "chunk", VARIABLE_NAMED, rests[axis]);
        inside = expr_binary(arena, OP_LESS, writer->chunk, writer->chunks);
    }
    for (int i = axes.count - 1; i >= 0; i--) {
        int along = grid_axis_of(writer, i, axes.count);
        bool is_first = !i || grid_axis_of(writer, i - 1, axes.count) != along;
        struct expr *extent = extent_of(writer, axes.items[i]), *element = writer->gather->element[axes.items[i]];
        pen_assign(*pen, element, is_first ? rests[along] : expr_binary(arena, OP_MODULO, rests[along], extent));
        rests[along] = expr_binary(arena, OP_FLOOR_DIVIDE, rests[along], extent);
        inside = is_first ? expr_binary(arena, OP_AND, expr_binary(arena, OP_LESS, element, extent), inside) : inside;
    }
    pen_guard(pen, inside);
    struct size_rules *rules = &writer->kernel->plan.rules;
    *rules = (struct size_rules){.has_size = true, .no_size_reason = "its size is negative"};
    for (int i = 0; i < 3; i++)
        rules->size[i] = formula_of(arena, sizes[i]);
}

/* A fixed subscript may be out of bounds where no thread got to the site. */
static void deliver(const struct writer *writer, struct pen pen, const struct total *total)
{
    struct arena *arena = writer->arena;
    const struct gather *gather = writer->gather;
    struct memory *shadow = derived(writer->gatherer->deriver, gather->memory)->shadow;
    const struct kernel_argument *argument = &writer->kernel->arguments[gather->memory->argument];
    struct expr *units = expr_int64(arena, writer->kernel->uses[gather->memory->argument].units);
    struct expr *offset = arguments_element(writer->gatherer->deriver, shadow, expr_int64(arena, 0));
    for (int axis = 0; axis < total->inversion->rank; axis++) {
        struct expr *subscript = gather->has_threads[axis] ? gather->element[axis] : total->inversion->subscripts[axis];
        struct expr *stride = expr_address(arena, OP_MULTIPLY, expr_variable(arena, argument->strides[axis]), units);
        offset = expr_address(arena, OP_ADD, offset, expr_subscript(arena, subscript, stride));
        if (!gather->has_threads[axis])
            pen_guard(&pen,
                      expr_binary(arena, OP_AND, expr_binary(arena, OP_LESS_EQUAL, expr_int64(arena, 0), subscript),
                                  expr_binary(arena, OP_LESS, subscript, extent_of(writer, axis))));
    }
    offset = expr_address(arena, OP_ADD, offset, expr_int64(arena, total->inversion->inner));
    struct expr *sum = total->sum;
    if (!gather->assigns && !gather->is_chunked)
        sum = expr_binary(arena, OP_ADD, expr_cast(arena, sum->type, expr_load(arena, shadow, total->type, 0, offset)),
                          sum);
    if (gather->is_chunked)
        pen_atomic(pen, EFFECT_ATOMIC_ADD, shadow, offset, expr_cast(arena, total->type, sum), NULL);
    else
        block_store(arena, pen.block, pen.position, shadow, offset, expr_cast(arena, total->type, sum));
}

void gather_write(const struct gatherer *gatherer, struct gather *gather)
{
    struct kernel *kernel = gatherer->deriver->kernel;
    struct writer writer = {.gatherer = gatherer, .gather = gather, .kernel = kernel, .arena = kernel->arena};
    struct block body = {0}, sums = {0};
    struct pen pen = pen_at(gatherer->deriver, &body, (struct position){0});
    lay_out_threads(&writer, &pen);
    for (int i = 0; i < gather->groups.count; i++)
        gather_write_group(&writer, &gather->groups.items[i], &sums);
    for (int i = 0; i < writer.totals.count; i++)
        pen_assign(pen, writer.totals.items[i].sum, expr_zero(kernel->arena, writer.totals.items[i].sum->type));
    block_splice(pen.block, sums);
    for (int i = 0; i < writer.totals.count; i++)
        deliver(&writer, pen, &writer.totals.items[i]);
    kernel->entry->body = body;
    kernel->is_as_written = false;
}
