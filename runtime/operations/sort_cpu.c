/* Drives the kernels of sort_cpu.krn. */
#include "runtime/operations/sort.h"

extern const char prelude_sort_cpu[];

enum {
    THREADS_PER_UNIT = 4,
    SHORTEST_SPLIT = 1 << 16, /* row, where there are too few to keep the cores busy */
    LONGEST_WHOLE = 1 << 19,  /* row, beyond which the cache cannot hold it */
    BUCKET_BYTES = 1 << 18,
    MOST_BUCKETS = 1024, /* as in sort_cpu.krn */
    SAMPLES_PER_BUCKET = 32,
    BINS_PER_BUCKET = 64
};

static int64_t count_buckets(const struct sort *sort, const struct side *spare)
{
    int64_t bytes = sort->length * (spare->keys.layout.element_size + spare->values.layout.element_size), count = 16;
    while (count < MOST_BUCKETS && (count * BUCKET_BYTES < bytes || count < sort->task->units * THREADS_PER_UNIT))
        count *= 2;
    return count;
}

static void sort_in_buckets(const struct sort *sort, struct side *in, struct side *spare, struct side *out)
{
    struct task *task = sort->task;
    int64_t count = count_buckets(sort, spare), parts = divide_up(task->units * THREADS_PER_UNIT, sort->rows);
    int64_t samples = count * SAMPLES_PER_BUCKET, bins = count * BINS_PER_BUCKET;
    krn_array buckets = task_temporary(task, NULL, KRN_UINT16, 2, (int64_t[]){sort->rows, bins});
    krn_array spreads = task_temporary(task, NULL, KRN_UINT64, 2, (int64_t[]){sort->rows, 2});
    krn_array table = sort_table(sort, count, parts);
    krn_arg keys = side_arg(&in->keys), length = krn_i64(sort->length);
    task_launch(task, "sort_plan", krn_blocks(sort->rows, 1),
                TASK_ARGS(side_arg(&buckets), side_arg(&spreads), keys, length, krn_i64(count), krn_i64(samples)));
    task_launch(task, "sort_count_buckets", krn_blocks(sort->rows * parts, 1),
                TASK_ARGS(side_arg(&table), side_arg(&buckets), side_arg(&spreads), keys, length));
    sort_sum_up(sort, &table);
    task_launch(task, "sort_split", krn_blocks(sort->rows * parts, 1),
                TASK_ARGS(side_arg(&spare->keys), side_arg(&spare->values), side_arg(&table), side_arg(&buckets),
                          side_arg(&spreads), keys, side_arg(&in->values), length));
    task_launch(task, "sort_buckets", krn_blocks(sort->rows * count, 1),
                TASK_ARGS(side_arg(&out->keys), side_arg(&out->values), side_arg(&spare->keys),
                          side_arg(&spare->values), side_arg(&table), length));
}

void sort_on_cpu(const struct sort *sort)
{
    struct task *task = sort->task;
    struct side in = sort->in, out = sort->out, spare = {.keys = sort_spare(sort, in.keys.memory->type)};
    if (!out.keys.memory)
        out.keys = sort_spare(sort, in.keys.memory->type);
    if (out.values.memory)
        spare.values = sort_spare(sort, out.values.memory->type);
    task->more_text = prelude_sort_cpu;
    int64_t threads = task->units * THREADS_PER_UNIT;
    if (sort->length > (sort->rows < threads ? SHORTEST_SPLIT : LONGEST_WHOLE))
        sort_in_buckets(sort, &in, &spare, &out);
    else
        task_launch(task, "sort_rows", krn_blocks(smaller(sort->rows, threads * THREADS_PER_UNIT), 1),
                    TASK_ARGS(side_arg(&out.keys), side_arg(&out.values), side_arg(&spare.keys),
                              side_arg(&spare.values), side_arg(&in.keys), side_arg(&in.values),
                              krn_i64(sort->length)));
}
