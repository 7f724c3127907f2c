/* An operation of several launches. It keeps its first error, and after one every function here does nothing but give
 * a placeholder, so a driver reads as a plain list of steps. Views are values, and last until the task ends. */
#ifndef KRN_RUNTIME_OPERATIONS_TASK_H
#define KRN_RUNTIME_OPERATIONS_TASK_H

#include "runtime/operations/operation.h"

enum {
    BLOCK = 256, /* threads, as in shared.krn */
    MOST_HELD = 32,
    MOST_RESULTS = 2
};

/* Axes from `first` up to `end`. A kernel sees them as the middle one of a[outer, :, inner]. */
struct axes {
    int first, end;
};

struct task {
    krn_device *device;
    krn_module *module;
    const char *text, *more_text; /* of its kernels, which follows shared.krn; the second may be NULL */
    krn_error *failure;
    bool is_cpu, is_cuda;
    int64_t units; /* the device's compute units */

    int held_count, result_count, delivery_count;
    krn_array *held[MOST_HELD];
    struct {
        krn_array **place, *made;
    } results[MOST_RESULTS];
    struct {
        krn_array to, from;
    } deliveries[MOST_RESULTS];
    struct memory nothing; /* of the placeholders, which claims to be on the host since it has no device */
};

/* False if the device is NULL or an error is pending. Otherwise task_end must follow. The module may be NULL. */
bool task_begin(struct task *task, krn_device *device, krn_module *module, const char *text, krn_error **error);

/* Copies what was computed in place of a target, hands over the new results, and frees the temporaries. */
krn_status task_end(struct task *task, krn_error **error);

/* ---- Checks, which say whether the task may go on ---- */

/* Reports a bad argument, and gives false. */
bool task_refuse(struct task *task, const char *format, ...) PRINTF_LIKE(2, 3);

bool task_has(struct task *task, const void *object, const char *what);
bool task_admits(struct task *task, const krn_array *array, const char *what, bool writes);

/* An array to read, which holds no records. */
bool task_admits_numbers(struct task *task, const krn_array *array, const char *what);

/* The place for a result, and the array that may be there. */
bool task_admits_output(struct task *task, krn_array *const *out, const char *what);

/* The same for an array that must hold indices up to `highest`. */
bool task_admits_indices(struct task *task, krn_array *const *out, const char *what, int64_t highest);

bool task_admits_number(struct task *task, const krn_arg *number, const char *what);

/* Whether the type is an integer's, and the real number is outside its range. NaN is. */
bool number_is_beyond(const krn_arg *number, krn_type type);

/* Whether elements of that type, with the layout `record`, can be stored in the array. */
bool task_can_store(struct task *task, const krn_array *to, const char *what, krn_type type,
                    const struct record *record);

/* For an axis as the API takes it. */
bool task_find_axes(struct task *task, const struct layout *layout, int axis, struct axes *axes);

/* ---- Arrays ---- */

/* Keeps an array, which may be NULL after an error, until the task ends. */
krn_array task_hold(struct task *task, krn_array *array);

/* In C order, and not zeroed. The model, which may be NULL, gives the layout of a record. */
krn_array task_temporary(struct task *task, const krn_array *model, krn_type type, int rank, const int64_t *shape);

static inline krn_array task_vector(struct task *task, krn_type type, int64_t length)
{
    return task_temporary(task, NULL, type, 1, &length);
}

/* A temporary with the array's elements, which are converted to those of `model`. */
krn_array task_copy(struct task *task, const krn_array *array, const krn_array *model);

/* `*out` if it has this shape, or else a new array that the task's end puts there. */
krn_array task_result(struct task *task, krn_array **out, const char *what, const krn_array *model, krn_type type,
                      const struct layout *shape);

/* A temporary of the target's shape, with the elements of `model`, which is copied to the target when the task ends. */
krn_array task_stand_in(struct task *task, const krn_array *target, const krn_array *model);

enum view_need {
    VIEW_ANY = 0,
    VIEW_PACKED = 1, /* in C order, with no gaps */
    VIEW_APART = 2,  /* a temporary in any case, as where arrays overlap */
    VIEW_FILLED = 4  /* a target of which the kernels may leave some alone */
};

/* The array on the device, as a[outer, :, inner]. It is a temporary where the array's own memory cannot serve. */
krn_array task_source(struct task *task, const krn_array *array, struct axes axes, unsigned needs);
krn_array task_target(struct task *task, const krn_array *array, struct axes axes, unsigned needs);

/* ---- Work ---- */

void task_assign(struct task *task, krn_array target, krn_arg source);

/* Replaces integers with their running sums along an axis. */
void task_sum_up(struct task *task, krn_array counts, int axis, bool is_exclusive);

void task_launch(struct task *task, const char *kernel, krn_grid grid, const krn_arg *args, size_t count);

/* The type that the kernel names with _result. */
krn_type task_ask(struct task *task, const char *kernel, const krn_arg *args, size_t count);

#define TASK_ARGS(...) (krn_arg[]){__VA_ARGS__}, sizeof((krn_arg[]){__VA_ARGS__}) / sizeof(krn_arg)

/* The type that a function of two values gives for two of this type. */
krn_type task_folded_type(struct task *task, const char *function, krn_type type);

/* A number from 0 to 32 that is compiled in. */
krn_arg constant_arg(int64_t number);

/* None for NULL. */
static inline krn_arg optional_arg(krn_array *array)
{
    return array ? krn_array_arg(array) : krn_expression("None");
}

/* ---- Shapes ---- */

static inline int64_t smaller(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

static inline int64_t larger(int64_t one, int64_t other)
{
    return one > other ? one : other;
}

static inline int64_t divide_up(int64_t count, int64_t divisor)
{
    return (count + divisor - 1) / divisor;
}

static inline struct axes axes_all(const struct layout *layout)
{
    return (struct axes){0, layout->rank};
}

/* The elements along those axes. */
int64_t axes_size(const struct layout *layout, struct axes axes);

/* The layout with the axes of `middle`, which may be NULL, in place of those. The caller checks that they fit. */
struct layout axes_replace(const struct layout *layout, struct axes axes, const struct layout *middle);

/* Those axes alone. */
struct layout axes_pick(const struct layout *layout, struct axes axes);

/* One axis of an array of several, where the others have one element; or all the elements of a packed one. */
krn_array view_flat(krn_array array);

#endif
