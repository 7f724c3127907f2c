/* The sorts that a CPU and a GPU each have their own form of. */
#ifndef KRN_RUNTIME_OPERATIONS_SORT_H
#define KRN_RUNTIME_OPERATIONS_SORT_H

#include "runtime/operations/task.h"

/* Arrays of real numbers on the device, with one axis and no gaps. One that is absent has no memory. */
struct side {
    krn_array keys, values;
};

/* Each row of `length` keys goes from `in` to `out`. An array of `out` is that of `in`, or overlaps no other. Where
 * only `out` has values, they are the keys' indices in their row, and then it may lack keys. */
struct sort {
    struct task *task;
    int64_t rows, length;
    struct side in, out;
};

void sort_on_cpu(const struct sort *sort);
void sort_on_gpu(const struct sort *sort);

/* None for an array that is absent. */
static inline krn_arg side_arg(krn_array *array)
{
    return optional_arg(array->memory ? array : NULL);
}

/* A temporary as long as the keys. */
static inline krn_array sort_spare(const struct sort *sort, krn_type type)
{
    return task_vector(sort->task, type, sort->rows * sort->length);
}

/* A temporary table[row, bucket, part] of counts. */
static inline krn_array sort_table(const struct sort *sort, int64_t buckets, int64_t parts)
{
    return task_temporary(sort->task, NULL, KRN_INT32, 3, (int64_t[]){sort->rows, buckets, parts});
}

/* Turns such a table's counts into places in the row. */
static inline void sort_sum_up(const struct sort *sort, const krn_array *table)
{
    task_sum_up(sort->task, task_source(sort->task, table, (struct axes){1, 3}, VIEW_ANY), 1, true);
}

#endif
