/* Drives the kernels of sort_gpu.krn. */
#include "runtime/devices/device.h"
#include "runtime/operations/sort.h"

extern const char prelude_sort_gpu[];

enum {
    SHORT_TILE = 8 * BLOCK, /* as in sort_gpu.krn */
    DIGITS = 256,
    MOST_ITEMS = 32,
    FEWEST_ITEMS = 4,
    UNSCANNED_TILES = 32, /* in a row, up to which each block adds up the table itself */
    MASK_BYTES = 4 * DIGITS * BLOCK / 32,
    DECLARED_BYTES = 10 * 1024 /* of shared memory in sort_move, at most */
};

static void sort_short_rows(const struct sort *sort)
{
    struct side in = sort->in, out = sort->out;
    int levels = 0;
    while (1 << levels < sort->length)
        levels++;
    task_launch(sort->task, "sort_short_rows", krn_blocks(divide_up(sort->rows, SHORT_TILE >> levels), BLOCK),
                TASK_ARGS(side_arg(&in.keys), side_arg(&in.values), side_arg(&out.keys), side_arg(&out.values),
                          krn_i64(sort->length), krn_i32(levels)));
}

/* The shared memory that an element takes. */
static int64_t staged_bytes(const struct side *to, const struct side *from)
{
    int64_t value = from->values.memory ? from->values.layout.element_size : (int64_t)sizeof(uint32_t);
    return from->keys.layout.element_size + (to->values.memory ? value : 0);
}

/* For each thread. A larger tile is stored in longer runs, but two must fit on a compute unit. */
static int64_t count_items(const struct sort *sort)
{
    const struct task *task = sort->task;
    int64_t shared = task->device->description.target.shared_bytes / (task->is_cuda ? 2 : 1) - DECLARED_BYTES;
    bool is_long = sort->length > (int64_t)MOST_ITEMS / 2 * BLOCK * UNSCANNED_TILES;
    int64_t items = task->is_cuda && is_long && sort->in.keys.layout.element_size <= 4 ? MOST_ITEMS : MOST_ITEMS / 2;
    while (items > FEWEST_ITEMS && items * BLOCK * staged_bytes(&sort->out, &sort->in) > shared)
        items /= 2;
    return items;
}

static void sort_by_digit(const struct sort *sort, struct side to, struct side from, krn_array table, int digit)
{
    int64_t tiles = table.layout.shape[2], items = count_items(sort);
    krn_grid grid = krn_blocks(sort->rows * tiles, BLOCK);
    krn_arg length = krn_i64(sort->length), shift = krn_i32(8 * digit);
    task_launch(sort->task, "sort_count", grid,
                TASK_ARGS(side_arg(&table), side_arg(&from.keys), length, shift, constant_arg(items)));
    if (tiles > UNSCANNED_TILES)
        sort_sum_up(sort, &table);
    grid.shared_bytes = larger(items * BLOCK * staged_bytes(&to, &from), MASK_BYTES);
    task_launch(sort->task, "sort_move", grid,
                TASK_ARGS(side_arg(&from.keys), side_arg(&from.values), side_arg(&to.keys), side_arg(&to.values),
                          side_arg(&table), length, shift, constant_arg(items), constant_arg(tiles > UNSCANNED_TILES)));
}

/* Passes go to a spare side and back. Their number is even, or 1, so the last ends in the output. */
static void sort_by_digits(const struct sort *sort)
{
    struct side from = sort->in, back = sort->out, spare = {0};
    krn_type key_type = from.keys.memory->type;
    int passes = type_size(key_type);
    bool has_indices = back.values.memory && !from.values.memory;
    if (passes == 1 && back.keys.memory && arrays_overlap(&from.keys, &back.keys))
        from.keys = task_copy(sort->task, &from.keys, &from.keys);
    if (passes == 1 && from.values.memory && arrays_overlap(&from.values, &back.values))
        from.values = task_copy(sort->task, &from.values, &from.values);
    if (passes > 1)
        spare.keys = sort_spare(sort, key_type);
    if (passes > 1 && back.values.memory)
        spare.values = sort_spare(sort, has_indices ? KRN_UINT32 : back.values.memory->type);
    if (passes > 2 && has_indices)
        back = (struct side){back.keys.memory ? back.keys : sort_spare(sort, key_type), sort_spare(sort, KRN_UINT32)};
    krn_array table = sort_table(sort, DIGITS, divide_up(sort->length, count_items(sort) * BLOCK));
    for (int pass = 0; pass < passes; pass++) {
        struct side to = pass == passes - 1 ? sort->out : pass % 2 ? back : spare;
        sort_by_digit(sort, to, from, table, pass);
        from = to;
    }
}

void sort_on_gpu(const struct sort *sort)
{
    sort->task->more_text = prelude_sort_gpu;
    if (sort->length <= SHORT_TILE)
        sort_short_rows(sort);
    else
        sort_by_digits(sort);
}
