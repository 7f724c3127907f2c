/* What the array operations refuse. test_against_numpy.py checks what they compute. */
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_that_do_not_broadcast_change_nothing),
        cmocka_unit_test(null_handles_and_arrays_of_another_device_are_named),
        cmocka_unit_test(a_bad_function_is_the_users_error),
        cmocka_unit_test(nothing_is_reduced_only_with_an_initial_value),
        cmocka_unit_test(a_repeated_operation_compiles_nothing),
        cmocka_unit_test(records_are_copied_between_views),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
