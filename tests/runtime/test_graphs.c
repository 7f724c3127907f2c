/* Graphs, and changing the arguments of a prepared launch, on each device. */
#include "tests/runtime/harness.h"

#include <math.h>
#include <pthread.h>

/* Ragged, and large enough to be remapped. */
enum { LENGTH = 100003 };

static const char source[] = "@kernel\n"
                             "def digit(values, last):\n"
                             "    i = grid(1)\n"
                             "    values[i] = values[i] * 10 + last\n"
                             "@kernel\n"
                             "def shift(new, old, last):\n"
                             "    i = grid(1)\n"
                             "    new[i] = old[i - 1] + last\n"
                             "@kernel\n"
                             "def picky(values, limit):\n"
                             "    i = grid(1)\n"
                             "    assert values[i] < limit, 'too large'\n"
                             "    values[i] += 1\n"
                             "@kernel\n"
                             "def apply(values, function):\n"
                             "    values[grid(1)] = function(values[grid(1)])\n";

static const char add[] = "lambda a, b: int32(a + b)";

static krn_module *module;

static int set_up(void **state)
{
    (void)state;
    module = load(source);
    return 0;
}

static int tear_down(void **state)
{
    krn_module_free(module);
    return forget_error(state);
}

static void digit(krn_stream *stream, krn_array *values, int32_t last)
{
    krn_submit(stream, module, "digit", krn_automatic(), ARGS(krn_array_arg(values), krn_i32(last)), &error);
}

static krn_array *sum_of(krn_array *one, krn_arg other)
{
    krn_array *sum = NULL;
    krn_elementwise(device, NULL, add, ARGS(krn_array_arg(one), other), &sum, &error);
    return sum;
}

static void end(krn_graph *graph)
{
    krn_graph_end(graph, &error);
    assert_no_error();
}

static void start(krn_graph *graph)
{
    krn_graph_start(graph, device, &error);
    assert_no_error();
}

TEST(nothing_runs_until_the_graph_starts_and_then_in_order)
{
    krn_array *values = counting(device, 3), *copy = counting(device, 3);
    krn_stream *stream = krn_stream_new(device, &error);
    krn_launch *launch =
        krn_prepare(stream, module, "digit", krn_automatic(), ARGS(krn_array_arg(values), krn_i32(3)), &error);
    assert_int_equal(krn_device_property(device, KRN_DEVICE_IS_RECORDING), 0);
    krn_graph *graph = krn_graph_begin(device, &error);
    assert_int_equal(krn_device_property(stream, KRN_DEVICE_IS_RECORDING), 1);
    digit(device, values, 1);
    digit(stream, values, 2);
    krn_assign(stream, copy, krn_array_arg(values), &error);
    krn_start(launch, &error);
    krn_submit(device, module, "digit", krn_threads(0), ARGS(krn_array_arg(values), krn_i32(9)), &error);
    end(graph);
    krn_launch_free(launch);
    assert_elements(values, 0, 1, 2);
    start(graph);
    assert_elements(values, 123, 1123, 2123);
    assert_elements(copy, 12, 112, 212);
    krn_graph_start(graph, stream, &error);
    krn_graph_free(graph);
    assert_elements(values, 123123, 1123123, 2123123);
    krn_close(stream);
    FREE_ARRAYS(values, copy);
}

TEST(a_graph_keeps_its_arrays_and_its_module)
{
    krn_module *own = load(source);
    krn_array *input = counting(device, 3), *output = counting(device, 3);
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_submit(device, own, "shift", krn_automatic(), ARGS(krn_array_arg(output), krn_array_arg(input), krn_i32(5)),
               &error);
    end(graph);
    krn_array_free(input);
    krn_module_free(own);
    krn_array *stranger = krn_array_new(device, KRN_INT32, 1, INTS(3), &error);
    start(graph);
    assert_elements(output, 7, 5, 6);
    krn_graph_free(graph);
    FREE_ARRAYS(output, stranger);
}

TEST(arrays_that_are_made_while_recording_are_made_afresh_at_each_start)
{
    krn_array *values = counting(device, LENGTH), *total = NULL;
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_array *fresh = krn_array_new(device, KRN_INT32, 1, INTS(3), &error), *more = sum_of(values, krn_i32(1));
    digit(device, fresh, 7);
    krn_reduce(device, NULL, "max", more, KRN_ALL_AXES, NULL, &total, &error);
    krn_assign(device, values, krn_array_arg(more), &error);
    krn_array_free(more);
    end(graph);
    assert_elements(total, 0);
    for (int i = 0; i < 3; i++) {
        start(graph);
        assert_elements(fresh, 7, 7, 7);
        assert_elements(total, LENGTH + i);
    }
    krn_graph_free(graph);
    FREE_ARRAYS(values, total, fresh);
}

TEST(a_long_graph_uses_the_memory_of_freed_arrays_again)
{
    krn_array *first = counting(device, 4), *last = view_1d(first, 0, 4, 1);
    krn_trim(device, &error);
    krn_graph *graph = krn_graph_begin(device, &error);
    for (int i = 0; i < 50; i++) {
        krn_array *next = sum_of(last, krn_i32(1));
        krn_array_free(last);
        last = next;
    }
    end(graph);
    start(graph);
    assert_elements(last, 50, 51, 52, 53);
    /* The result has memory of its own, so it can become the input. */
    krn_graph_replace(graph, (krn_array *[]){first, last}, (krn_array *[]){last, first}, 2, &error);
    start(graph);
    assert_elements(first, 100, 101, 102, 103);
    assert_elements(last, 50, 51, 52, 53);
    krn_graph_free(graph);
    assert_int_equal(krn_device_property(device, KRN_DEVICE_POOLED_BYTES), 2 * 16);
    FREE_ARRAYS(first, last);
}

TEST(pinned_memory_is_read_and_written_at_each_start)
{
    krn_array *pinned = krn_array_new_in(device, KRN_MEMORY_PINNED, KRN_INT32, NULL, 1, INTS(2), &error);
    krn_array *values = counting(device, 2);
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_assign(device, values, krn_array_arg(pinned), &error);
    digit(device, values, 1);
    krn_assign(device, pinned, krn_array_arg(values), &error);
    end(graph);
    for (int32_t i = 2; i < 4; i++) {
        krn_array_write(pinned, (int32_t[]){i, -i}, 8, &error);
        start(graph);
        assert_elements(pinned, 10 * i + 1, -10 * i + 1);
    }
    krn_graph_free(graph);
    FREE_ARRAYS(pinned, values);
}

TEST(a_number_changes_in_every_launch_of_one_kernel_or_in_one)
{
    krn_array *values = counting(device, 1), *other = counting(device, 1);
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_assign(device, values, krn_i32(0), &error);
    digit(device, values, 1);
    digit(device, values, 2);
    krn_submit(device, module, "shift", krn_automatic(),
               ARGS(krn_array_arg(other), krn_named("last", krn_i32(0)), krn_named("old", krn_array_arg(values))),
               &error);
    end(graph);
    const struct {
        const char *parameter;
        int32_t number, expected;
    } changes[] = {{"last", 3, 36}, {"digit.last", 4, 47}, {"digit[1].last", 5, 48}, {"shift[0].last", -45, 0}};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        krn_graph_set(graph, changes[i].parameter, krn_i64(changes[i].number), &error);
        start(graph);
        assert_elements(other, changes[i].expected);
    }
    krn_graph_free(graph);
    FREE_ARRAYS(values, other);
}

TEST(a_start_that_is_queued_keeps_the_number_that_it_had)
{
    krn_array *values = counting(device, LENGTH), *head = view_1d(values, 0, 2, 1);
    krn_graph *graph = krn_graph_begin(device, &error);
    digit(device, values, 0);
    end(graph);
    for (int last = 1; last <= 4; last++) {
        krn_graph_set(graph, "last", krn_i32(last), &error);
        start(graph);
    }
    assert_elements(head, 1234, 11234);
    krn_graph_free(graph);
    FREE_ARRAYS(values, head);
}

TEST(two_arrays_are_swapped_with_their_views_and_copies)
{
    krn_array *old = counting(device, LENGTH), *next = counting(device, LENGTH), *seen = counting(device, 2);
    krn_array *corner = view_1d(next, 5, 2, 1), *ends = view_1d(next, 0, 2, LENGTH - 1);
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_submit(device, module, "shift", krn_automatic(), ARGS(krn_array_arg(next), krn_array_arg(old), krn_i32(100)),
               &error);
    krn_assign(device, ends, krn_i32(-1), &error);
    krn_assign(device, seen, krn_array_arg(corner), &error);
    end(graph);
    for (int step = 1; step <= 4; step++) {
        start(graph);
        assert_elements(seen, 5 + 99 * step, 6 + 99 * step);
        krn_graph_replace(graph, (krn_array *[]){old, next}, (krn_array *[]){next, old}, 2, &error);
    }
    krn_array *head = view_1d(old, 0, 3, 1);
    assert_elements(head, -1, 99, 199);
    krn_graph_free(graph);
    FREE_ARRAYS(old, next, seen, corner, ends, head);
}

/* The first variant may rely on whole, aligned and contiguous runs. */
TEST(an_array_of_another_size_stride_or_alignment_gets_code_that_is_right_for_it)
{
    krn_array *aligned = counting(device, 1 << 17), *values = counting(device, LENGTH);
    krn_array *views[] = {view_1d(values, 1, LENGTH - 1, 1), view_1d(values, 0, 0, 1), view_1d(values, 0, 2, 2)};
    krn_array *head = view_1d(values, 0, 4, 1), *tail = view_1d(values, LENGTH - 1, 1, 1);
    krn_arg args[] = {krn_array_arg(aligned), krn_i32(1)};
    krn_launch *launch = krn_prepare(device, module, "digit", krn_automatic(), args, 2, &error);
    krn_graph *graph = krn_graph_begin(device, &error);
    digit(device, aligned, 2);
    end(graph);
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        krn_launch_set(launch, 0, krn_array_arg(views[i]), &error);
        krn_graph_set(graph, "values", krn_array_arg(views[i]), &error);
        krn_array_free(views[i]);
        krn_start(launch, &error);
        start(graph);
    }
    assert_elements(head, 12, 112, 21212, 312);
    assert_elements(tail, 100 * (LENGTH - 1) + 12);
    krn_launch_free(launch);
    krn_graph_free(graph);
    FREE_ARRAYS(aligned, values, head, tail);
}

TEST(a_prepared_launch_converts_a_new_number_and_takes_new_host_memory)
{
    float first = 1, second = 2;
    krn_launch *launch =
        krn_prepare(device, module, "digit", krn_automatic(), ARGS(krn_host_f32(&first, 1), krn_f32(1)), &error);
    const krn_arg numbers[] = {krn_i64(3), krn_f64(0.1), krn_untyped(KRN_FLOAT64, -INFINITY, 0)};
    const float expected[] = {23, 20.0F + 0.1F, -INFINITY};
    krn_launch_set(launch, 0, krn_host_f32(&second, 1), &error);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        second = 2;
        krn_launch_set(launch, 1, numbers[i], &error);
        krn_start(launch, &error);
        assert_no_error();
        assert_true(second == expected[i] && first == 1);
    }
    krn_launch_free(launch);
}

TEST(a_change_that_is_refused_leaves_all_as_it_was)
{
    krn_array *values = counting(device, 4), *longer = counting(device, 5), *twin = counting(device, 4);
    krn_array *floats = krn_array_new(device, KRN_FLOAT32, 1, INTS(4), &error), *host = counting(NULL, 4);
    krn_array *part = view_1d(values, 0, 2, 1), *gapped = view_1d(values, 0, 2, 2), *copy = counting(device, 4);
    krn_array *read_only = krn_array_read_only(twin, &error);
    krn_graph *graph = krn_graph_begin(device, &error);
    digit(device, values, 1);
    krn_submit(device, module, "digit", krn_automatic(), ARGS(krn_array_arg(values), krn_integer(KRN_INT8, 2)), &error);
    krn_submit(device, module, "apply", krn_automatic(), ARGS(krn_array_arg(values), krn_expression("abs")), &error);
    krn_assign(device, copy, krn_array_arg(values), &error);
    end(graph);
    const struct {
        const char *parameter;
        krn_arg value;
        const char *message;
    } changes[] = {{"last", krn_i32(300), "'last' of 'digit' is of int8, which cannot hold the new int32"},
                   {"last", krn_f32(1), "is of int32, which cannot hold the new float32"},
                   {"last", krn_array_arg(values), "is a number, and the new value is not"},
                   {"values", krn_array_arg(floats), "is an array of int32 and rank 1, but the new one is of float32"},
                   {"values", krn_array_arg(host), "'values' of 'digit' is a host array"},
                   {"values", krn_array_arg(read_only), "is written, but is read-only"},
                   {"values", krn_array_arg(NULL), "is a NULL array"},
                   {"function", krn_expression("min"), "is compiled in"},
                   {"lost", krn_i32(1), "no launch in the graph was given an argument 'lost'"},
                   {"apply.last", krn_i32(1), "no launch of 'apply' in the graph was given an argument 'last'"},
                   {"digit[2].last", krn_i32(1), "the graph has 2 launches of 'digit'"},
                   {"digits.last", krn_i32(1), "the graph has 0 launches of 'digits'"}};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        krn_graph_set(graph, changes[i].parameter, changes[i].value, &error);
        assert_error(KRN_ERROR_ARGUMENT, changes[i].message);
    }
    const struct {
        krn_array *before, *after;
        const char *message;
    } pairs[] = {
        {values, longer, "another shape"}, {values, floats, "another type"}, {values, host, "both be on"},
        {part, part, "uses a larger one"}, {gapped, gapped, "gaps"},         {twin, values, "uses none"},
        {values, read_only, "read-only"},  {copy, read_only, "read-only"},   {copy, values, "overlap its input"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        krn_graph_replace(graph, &pairs[i].before, &pairs[i].after, 1, &error);
        assert_error(KRN_ERROR_ARGUMENT, pairs[i].message);
    }
    start(graph);
    assert_elements(copy, 12, 112, 212, 312);
    krn_graph_free(graph);
    FREE_ARRAYS(values, longer, twin, floats, host, part, gapped, copy, read_only);
}

TEST(a_kernels_failure_is_reported_once_by_the_next_wait)
{
    krn_array *values = counting(device, 3);
    krn_stream *stream = krn_stream_new(device, &error);
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_submit(device, module, "picky", krn_automatic(), ARGS(krn_array_arg(values), krn_i32(5)), &error);
    end(graph);
    for (int i = 0; i < 3; i++)
        start(graph);
    assert_elements(values, 3, 4, 5);
    krn_graph_start(graph, stream, &error);
    assert_no_error();
    krn_wait(stream, &error);
    assert_error(KRN_ERROR_KERNEL, "too large");
    krn_graph_set(graph, "limit", krn_i32(9), &error);
    start(graph);
    assert_elements(values, 5, 6, 6);
    krn_graph_free(graph);
    krn_close(stream);
    krn_array_free(values);
}

TEST(what_cannot_be_recorded_is_refused_and_the_rest_is_kept)
{
    int32_t data[2] = {0};
    double seconds = 0;
    krn_array *values = counting(device, 2), *host = counting(NULL, 2);
    krn_arg args[] = {krn_array_arg(values), krn_i32(1)};
    krn_launch *launch = krn_prepare(device, module, "digit", krn_automatic(), args, 2, &error);
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_array_read(values, data, sizeof data, &error);
    assert_error(KRN_ERROR_ARGUMENT, "a read to the host cannot be recorded in a graph");
    krn_array_write(values, data, sizeof data, &error);
    assert_error(KRN_ERROR_ARGUMENT, "a write from the host cannot");
    krn_array_map(values, KRN_READ, &error);
    assert_error(KRN_ERROR_ARGUMENT, "mapping an array cannot");
    krn_wait(device, &error);
    assert_error(KRN_ERROR_ARGUMENT, "a wait for the device cannot");
    krn_run(device, module, "digit", krn_automatic(), args, 2, &error);
    assert_error(KRN_ERROR_ARGUMENT, "use krn_submit");
    krn_time(launch, 1, &seconds, &error);
    assert_error(KRN_ERROR_ARGUMENT, "timing cannot");
    krn_tune(launch, NULL, NULL, &error);
    assert_error(KRN_ERROR_ARGUMENT, "tuning cannot");
    krn_event_record(device, &error);
    assert_error(KRN_ERROR_ARGUMENT, "an event cannot");
    krn_assign(device, values, krn_array_arg(host), &error);
    assert_error(KRN_ERROR_ARGUMENT, "a copy from host memory that is not pinned cannot");
    krn_assign(device, host, krn_array_arg(values), &error);
    assert_error(KRN_ERROR_ARGUMENT, "a read to host memory that is not pinned cannot");
    digit(device, host, 1);
    assert_error(KRN_ERROR_ARGUMENT, "argument 'values' of 'digit' is a host array");
    assert_null(sum_of(values, krn_array_arg(host)));
    assert_error(KRN_ERROR_ARGUMENT, "an operation on a host array cannot");
    assert_null(krn_graph_begin(device, &error));
    assert_error(KRN_ERROR_ARGUMENT, "another recording cannot");
    krn_graph_start(graph, device, &error);
    assert_error(KRN_ERROR_ARGUMENT, "still being recorded");
    digit(device, values, 4);
    end(graph);
    start(graph);
    assert_elements(values, 4, 14);
    krn_graph_end(graph, &error);
    assert_error(KRN_ERROR_ARGUMENT, "already ended");
    krn_graph_free(graph);
    krn_launch_free(launch);
    FREE_ARRAYS(values, host);
}

TEST(an_error_or_freeing_ends_the_recording)
{
    krn_array *values = counting(device, 1);
    krn_graph *graph = krn_graph_begin(device, &error);
    digit(device, values, 1);
    krn_wait(device, &error);
    krn_graph_end(graph, &error);
    assert_error(KRN_ERROR_ARGUMENT, "a wait for the device cannot");
    krn_graph_start(graph, device, &error);
    assert_error(KRN_ERROR_ARGUMENT, "its recording failed");
    krn_graph_free(graph);
    graph = krn_graph_begin(device, &error);
    digit(device, values, 2);
    krn_graph_free(graph);
    digit(device, values, 3);
    assert_elements(values, 3);
    krn_array_free(values);
}

TEST(a_graph_may_be_empty_or_hold_another)
{
    krn_array *values = counting(device, 1);
    krn_graph *graphs[3];
    for (int i = 0; i < 3; i++) {
        graphs[i] = krn_graph_begin(device, &error);
        for (int repeat = 0; repeat < i; repeat++)
            start(graphs[i - 1]);
        if (i)
            digit(device, values, i);
        end(graphs[i]);
    }
    start(graphs[0]);
    krn_graph_free(graphs[0]);
    krn_graph_free(graphs[1]);
    start(graphs[2]);
    assert_elements(values, 112);
    krn_graph_free(graphs[2]);
    krn_array_free(values);
}

static void *run_digit(void *values)
{
    int32_t first = 0;
    krn_run(device, module, "digit", krn_automatic(), ARGS(krn_array_arg(values), krn_i32(8)), NULL);
    krn_array_read(values, &first, sizeof first, NULL);
    return first == 8 ? values : NULL;
}

TEST(another_thread_works_on_while_one_records)
{
    krn_array *values = counting(device, 1);
    krn_graph *graph = krn_graph_begin(device, &error);
    digit(device, values, 1);
    pthread_t thread;
    void *outcome = NULL;
    assert_true(pthread_create(&thread, NULL, run_digit, values) == 0 && pthread_join(thread, &outcome) == 0 &&
                outcome);
    end(graph);
    start(graph);
    assert_elements(values, 81);
    krn_graph_free(graph);
    krn_array_free(values);
}

TEST(a_kernel_that_synchronises_its_grid_is_recorded)
{
    krn_module *own = load("@kernel\ndef turn(a):\n    x = a[grid(1) - 1]\n    grid_barrier()\n    a[grid(1)] = x\n");
    krn_array *values = counting(device, 4), *other = counting(device, 4);
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_submit(device, own, NULL, krn_blocks(4, 1), ARGS(krn_array_arg(values)), &error);
    end(graph);
    for (int i = 0; i < 5; i++) {
        start(graph);
        if (i == 2)
            krn_graph_set(graph, "a", krn_array_arg(other), &error);
    }
    assert_elements(values, 1, 2, 3, 0);
    assert_elements(other, 2, 3, 0, 1);
    krn_graph_free(graph);
    krn_module_free(own);
    FREE_ARRAYS(values, other);
}

#define WITH_MODULE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_MODULE(nothing_runs_until_the_graph_starts_and_then_in_order),
        WITH_MODULE(a_graph_keeps_its_arrays_and_its_module),
        WITH_MODULE(arrays_that_are_made_while_recording_are_made_afresh_at_each_start),
        WITH_MODULE(a_long_graph_uses_the_memory_of_freed_arrays_again),
        WITH_MODULE(pinned_memory_is_read_and_written_at_each_start),
        WITH_MODULE(a_number_changes_in_every_launch_of_one_kernel_or_in_one),
        WITH_MODULE(a_start_that_is_queued_keeps_the_number_that_it_had),
        WITH_MODULE(two_arrays_are_swapped_with_their_views_and_copies),
        WITH_MODULE(an_array_of_another_size_stride_or_alignment_gets_code_that_is_right_for_it),
        WITH_MODULE(a_prepared_launch_converts_a_new_number_and_takes_new_host_memory),
        WITH_MODULE(a_change_that_is_refused_leaves_all_as_it_was),
        WITH_MODULE(a_kernels_failure_is_reported_once_by_the_next_wait),
        WITH_MODULE(what_cannot_be_recorded_is_refused_and_the_rest_is_kept),
        WITH_MODULE(an_error_or_freeing_ends_the_recording),
        WITH_MODULE(a_graph_may_be_empty_or_hold_another),
        WITH_MODULE(another_thread_works_on_while_one_records),
        WITH_MODULE(a_kernel_that_synchronises_its_grid_is_recorded),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
