/* What the array operations refuse. test_against_numpy.py and test_algorithms.py check what they compute. */
#include "tests/runtime/harness.h"
#include "tests/runtime/spy.h"

static const char sum[] = "lambda a, b: a + b";

TEST(shapes_that_do_not_broadcast_change_nothing)
{
    krn_array *three = counting(device, 3), *four = counting(device, 4), *made = NULL;
    krn_elementwise(device, NULL, sum, ARGS(krn_array_arg(three), krn_named("b", krn_array_arg(four))), &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "argument 'b' has the shape (4,), which does not broadcast to (3,)");
    krn_elementwise(device, NULL, sum, ARGS(krn_i32(1), krn_array_arg(four)), &three, &error);
    assert_error(KRN_ERROR_ARGUMENT, "argument 2 has the shape (4,)");
    krn_assign(device, three, krn_array_arg(four), &error);
    assert_error(KRN_ERROR_ARGUMENT, "the source has the shape (4,)");
    krn_reduce(device, NULL, sum, four, 0, NULL, &three, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the output has the shape (3,), but the result has ()");
    krn_reduce(device, NULL, sum, four, 1, NULL, &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "axis 1 is out of range");
    assert_null(made);
    assert_elements(three, 0, 1, 2);
    FREE_ARRAYS(three, four);
}

TEST(null_handles_and_arrays_of_another_device_are_named)
{
    krn_device *other = krn_open(krn_device_id(device), NULL, &error);
    krn_array *own = counting(device, 3), *foreign = counting(other, 3), *made = NULL;
    krn_elementwise(device, NULL, sum, ARGS(krn_array_arg(own), krn_array_arg(foreign)), &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "argument 2 is an array of another krn_device");
    krn_assign(device, foreign, krn_i32(1), &error);
    assert_error(KRN_ERROR_ARGUMENT, "the target is an array of another krn_device");
    krn_elementwise(device, NULL, sum, ARGS(krn_array_arg(own), krn_array_arg(NULL)), &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "argument 2 is a NULL array");
    krn_assign(device, NULL, krn_i32(1), &error);
    assert_error(KRN_ERROR_ARGUMENT, "target");
    krn_reduce(device, NULL, sum, NULL, 0, NULL, &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "array");
    krn_reduce(device, NULL, NULL, own, 0, NULL, &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "function");
    assert_null(made);
    FREE_ARRAYS(own, foreign);
    krn_close(other);
}

TEST(a_bad_function_is_the_users_error)
{
    krn_module *module = load("def pair(x):\n    return x, x\ndef typo(x):\n    return math.sqr(x)\n");
    krn_array *a = counting(device, 3), *made = NULL;
    krn_elementwise(device, module, "pair", ARGS(krn_array_arg(a)), &made, &error);
    assert_error(KRN_ERROR_SOURCE, "must give a number");
    krn_elementwise(device, module, "typo", ARGS(krn_array_arg(a)), &a, &error);
    assert_error(KRN_ERROR_SOURCE, "test.krn:4:");
    krn_reduce(device, module, "pair", a, 0, NULL, &made, &error);
    assert_contains(krn_error_message(error), "'pair' takes 1 argument, but is given 2");
    assert_error(KRN_ERROR_SOURCE, "");
    krn_elementwise(device, module, "pair", ARGS(krn_named("x=1)\n    print(", krn_array_arg(a))), &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "a name that is not one of Python's");
    assert_null(made);
    krn_array_free(a);
    krn_module_free(module);
}

TEST(nothing_is_reduced_only_with_an_initial_value)
{
    krn_array *empty = counting(device, 0), *made = NULL;
    krn_reduce(device, NULL, "max", empty, KRN_ALL_AXES, NULL, &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "needs an initial value");
    krn_reduce(device, NULL, "max", empty, KRN_ALL_AXES, (krn_arg[]){krn_i32(-5)}, &made, &error);
    assert_elements(made, -5);
    FREE_ARRAYS(empty, made);
}

TEST(a_repeated_operation_compiles_nothing)
{
    krn_array *a = counting(device, 5);
    for (int round = 0; round < 2; round++) {
        krn_array *doubled = NULL, *total = NULL;
        spy_reset_counts();
        krn_elementwise(device, NULL, sum, ARGS(krn_array_arg(a), krn_array_arg(a)), &doubled, &error);
        krn_reduce(device, NULL, sum, doubled, 0, NULL, &total, &error);
        int64_t value = 0;
        krn_array_read(total, &value, sizeof value, &error);
        assert_no_error();
        assert_int_equal(value, 20);
        FREE_ARRAYS(doubled, total);
    }
    assert_int_equal(spy.compilations, 0);
    krn_array_free(a);
}

TEST(records_are_copied_between_views)
{
    krn_array *states = krn_array_new_random_states(device, 4, 1, 0, &error);
    krn_array *reversed = krn_array_slice(states, 0, KRN_NONE, KRN_NONE, -1, &error);
    uint64_t before[4][2], after[4][2];
    krn_array_read(reversed, before, sizeof before, &error);
    krn_assign(device, states, krn_array_arg(reversed), &error);
    krn_array_read(states, after, sizeof after, &error);
    assert_no_error();
    assert_memory_equal(before, after, sizeof after);
    FREE_ARRAYS(states, reversed);
}

TEST(the_algorithms_name_what_does_not_fit)
{
    krn_array *three = counting(device, 3), *many = counting(device, 200), *empty = counting(device, 0), *made = NULL;
    krn_array *reals = krn_array_new(device, KRN_FLOAT32, 1, INTS(3), &error);
    krn_array *mask = krn_array_new(device, KRN_BOOL, 1, INTS(3), &error);
    krn_array *bytes = krn_array_new(device, KRN_INT8, 1, INTS(200), &error);
    krn_array *states = krn_array_new_random_states(device, 3, 1, 0, &error);
    krn_array *vast = krn_array_view(three, 0, 1, INTS((int64_t)1 << 31), INTS(0), &error);
    krn_scan(device, NULL, sum, three, 0, &many, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the output has the shape (200,), but the result has (3,)");
    krn_scan_exclusive(device, NULL, sum, three, 0, krn_array_arg(three), &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the initial value is not a number");
    krn_scan_exclusive(device, NULL, sum, three, 0, krn_untyped(KRN_COMPLEX128, 0, 1), &reals, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the output holds float32, and cannot take complex128");
    krn_sort(device, states, 0, &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the array holds records, where numbers are needed");
    krn_sort(device, three, 1, &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "axis 1 is out of range");
    krn_sort(device, three, 0, NULL, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the place for the output is NULL");
    krn_sort(device, vast, 0, &made, &error);
    assert_error(KRN_ERROR_UNSUPPORTED, "up to 2147483647 elements along its axis, not 2147483648");
    krn_argsort(device, three, 0, &reals, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the output holds float32, where integers are needed");
    krn_argsort(device, many, 0, &bytes, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the output holds int8, but must have room for 199");
    krn_sort_by_key(device, three, many, 0, &made, &many, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the values have the shape (200,), but the keys have (3,)");
    krn_sort_by_key(device, three, states, 0, &made, &reals, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the output of values holds float32, and cannot take records");
    krn_sort_by_key(device, three, three, 0, &three, &(krn_array *){three}, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the sorted keys and the sorted values overlap");
    krn_argmax(device, empty, 0, &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "no elements, so none is the greatest");
    krn_select(device, three, three, &made, NULL, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the mask holds int32, where booleans are needed");
    krn_select(device, many, mask, &made, NULL, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the mask has the shape (3,), which is not the start of the array's, (200,)");
    krn_nonzero(device, mask, &made, three, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the count must be an array of one element");
    krn_gather(device, three, reals, 0, &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the indices are float32, where integers are needed");
    krn_scatter(device, three, three, 0, krn_array_arg(many), &error);
    assert_error(KRN_ERROR_ARGUMENT, "the source has the shape (200,), which does not broadcast to (3,)");
    krn_scatter(device, vast, three, 0, krn_i32(1), &error);
    assert_error(KRN_ERROR_ARGUMENT, "the target is a broadcast view");
    krn_map_reduce(device, NULL, sum, sum, ARGS(krn_array_arg(three), krn_array_arg(many)), 0, NULL, &made, &error);
    assert_error(KRN_ERROR_ARGUMENT, "argument 2 has the shape (200,), which does not broadcast to (3,)");
    assert_null(made);
    assert_elements(three, 0, 1, 2);
    FREE_ARRAYS(three, many, empty, reals, mask, bytes, states, vast);
}

TEST(an_index_out_of_bounds_is_an_index_error)
{
    krn_array *three = counting(device, 3), *indices = counting(device, 4);
    krn_scatter(device, three, indices, 0, krn_i32(9), &error);
    assert_no_error();
    krn_wait(device, &error);
    assert_string_equal(krn_error_part(error, 0, KRN_PART_EXCEPTION), "IndexError");
    assert_string_equal(krn_error_part(error, 0, KRN_PART_FILE), "");
    assert_error(KRN_ERROR_KERNEL, "index 3 is out of bounds for an axis of 3 elements");
    assert_elements(three, 9, 9, 9);
    FREE_ARRAYS(three, indices);
}

TEST(ragged_sizes_share_their_kernels)
{
    for (int64_t length = 5001; length < 6000; length += 37) {
        krn_array *a = counting(device, length), *indices = NULL;
        spy_reset_counts();
        krn_sort(device, a, 0, &a, &error);
        krn_nonzero(device, a, &indices, NULL, &error);
        assert_no_error();
        assert_int_equal(krn_array_shape(indices)[0], length - 1);
        assert_true(length == 5001 || spy.compilations == 0);
        FREE_ARRAYS(a, indices);
    }
}

static void run_each_algorithm(krn_array *a, krn_array *mask, krn_array **made)
{
    krn_map_reduce(device, NULL, sum, sum, ARGS(krn_array_arg(a), krn_array_arg(a)), 0, NULL, &made[0], &error);
    krn_argmin(device, a, 0, &made[1], &error);
    krn_scan(device, NULL, sum, a, 0, &made[2], &error);
    krn_sort_by_key(device, a, mask, 0, &made[3], &made[4], &error);
    krn_select(device, a, mask, &made[5], NULL, &error);
    krn_gather(device, a, a, 0, &made[6], &error);
    krn_scatter(device, a, a, 0, krn_array_arg(a), &error);
}

TEST(the_algorithms_survive_each_failed_allocation)
{
    krn_array *a = counting(device, 70000), *mask = krn_array_new(NULL, KRN_BOOL, 1, INTS(70000), &error);
    /* The first round compiles, and has no failure. */
    for (int failure = 0; !failure || spy.allocations >= failure - 1; failure++) {
        krn_array *made[7] = {NULL};
        spy_reset_counts();
        spy.first_failure = spy.last_failure = failure;
        run_each_algorithm(a, mask, made);
        spy.first_failure = spy.last_failure = 0;
        assert_error(error && failure ? KRN_ERROR_MEMORY : KRN_OK, "");
        harness_free_arrays(made, COUNT_OF(made));
    }
    FREE_ARRAYS(a, mask);
}

TEST(a_graph_replays_the_algorithms)
{
    krn_array *a = counting(device, 5), *places = counting(device, 3), *made = NULL;
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_nonzero(device, a, &made, NULL, &error);
    assert_error(KRN_ERROR_ARGUMENT, "a selection whose size is not known");
    krn_graph_end(graph, NULL);
    krn_graph_free(graph);
    graph = krn_graph_begin(device, &error);
    krn_sort(device, a, 0, &a, &error);
    krn_nonzero(device, a, &places, NULL, &error);
    krn_scan(device, NULL, sum, a, 0, &a, &error);
    krn_graph_end(graph, &error);
    krn_array_write(a, (int32_t[]){3, 0, -3, 0, 1}, 5 * sizeof(int32_t), &error);
    krn_graph_start(graph, device, &error);
    assert_elements(a, -3, -3, -3, -2, 1);
    assert_elements(places, 0, 3, 4);
    krn_graph_start(graph, device, &error);
    assert_elements(a, -3, -6, -9, -11, -10);
    assert_elements(places, 0, 1, 2);
    krn_graph_free(graph);
    FREE_ARRAYS(a, places);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_that_do_not_broadcast_change_nothing),
        cmocka_unit_test(null_handles_and_arrays_of_another_device_are_named),
        cmocka_unit_test(a_bad_function_is_the_users_error),
        cmocka_unit_test(nothing_is_reduced_only_with_an_initial_value),
        cmocka_unit_test(a_repeated_operation_compiles_nothing),
        cmocka_unit_test(records_are_copied_between_views),
        cmocka_unit_test(the_algorithms_name_what_does_not_fit),
        cmocka_unit_test(an_index_out_of_bounds_is_an_index_error),
        cmocka_unit_test(ragged_sizes_share_their_kernels),
        cmocka_unit_test(the_algorithms_survive_each_failed_allocation),
        cmocka_unit_test(a_graph_replays_the_algorithms),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
