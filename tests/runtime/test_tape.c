/* Tapes from C. The Python tests have more kernels, but cannot run under the sanitizers. */
#include "tests/runtime/harness.h"

#include <math.h>

static const char source[] = "@kernel\n"
                             "def grow(new, old, rate):\n"
                             "    i = grid(1)\n"
                             "    new[i] = old[i] + rate * old[i] * old[i]\n"
                             "@kernel\n"
                             "def search(x):\n"
                             "    i = grid(1)\n"
                             "    while x[i] < 100:\n"
                             "        x[i] *= x[i]\n";

enum { COUNT = 67, STEPS = 200 };

static krn_module *module;
static krn_array *states[2];

static int set_up(void **state)
{
    (void)state;
    double first[COUNT];
    for (int i = 0; i < COUNT; i++)
        first[i] = 2 + i / 100.0;
    module = load(source);
    for (int i = 0; i < 2; i++) {
        states[i] = krn_array_new(device, KRN_FLOAT64, 1, INTS(COUNT), &error);
        krn_assign(device, states[i], krn_host(KRN_FLOAT64, first, COUNT), &error);
    }
    return error != NULL;
}

static int tear_down(void **state)
{
    FREE_ARRAYS(states[0], states[1]);
    krn_module_free(module);
    return forget_error(state);
}

static krn_tape *record_growth(int64_t budget, int steps)
{
    krn_tape *tape = krn_tape_begin(device, budget, &error);
    for (int step = 0; step < steps; step++)
        krn_run(device, module, "grow", krn_automatic(), KRN_ARGS(states[1 - step % 2], states[step % 2], 0.001),
                &error);
    krn_tape_end(tape, &error);
    assert_no_error();
    return tape;
}

/* It frees the array. */
static void expect(krn_array *array, const double *wanted, int count)
{
    double got[COUNT];
    krn_array_read(array, got, sizeof *got * (size_t)count, &error);
    assert_no_error();
    for (int i = 0; i < count; i++)
        assert_true(fabs(got[i] / wanted[i] - 1) < 1e-11);
    krn_array_free(array);
}

static void check_growth(int64_t budget)
{
    double slopes[COUNT], curves[COUNT], by_rate = 0;
    for (int i = 0; i < COUNT; i++) {
        double x = 2 + i / 100.0, own_by_rate = 0;
        slopes[i] = 1;
        curves[i] = 0;
        for (int step = 0; step < STEPS; step++) {
            own_by_rate = own_by_rate * (1 + 0.002 * x) + x * x;
            curves[i] = curves[i] * (1 + 0.002 * x) + 0.002 * slopes[i] * slopes[i];
            slopes[i] *= 1 + 0.002 * x;
            x += 0.001 * x * x;
        }
        by_rate += own_by_rate;
    }
    krn_tape *tape = record_growth(budget, STEPS);
    krn_array *results[2];
    krn_arg one[] = {krn_f64(1)};
    krn_tape_gradient(tape, KRN_ARGS(states[0]), one, KRN_ARGS(states[0], krn_parameter("rate")), results, &error);
    expect(results[0], slopes, COUNT);
    expect(results[1], &by_rate, 1);
    assert_true(!budget || krn_tape_bytes(tape) < 2 * budget);
    krn_tape_tangent(tape, KRN_ARGS(states[0]), KRN_ARGS(states[0]), one, results, &error);
    expect(results[0], slopes, COUNT);
    krn_tape_hessian_product(tape, KRN_ARGS(states[0]), one, KRN_ARGS(states[0]), one, results, &error);
    expect(results[0], curves, COUNT);
    krn_tape_free(tape);
}

TEST(a_simulation_has_all_three_derivatives)
{
    check_growth(0);
}

TEST(a_small_budget_changes_none_of_them)
{
    check_growth((int64_t)sizeof(double) * 12 * COUNT);
}

TEST(a_loop_of_unknown_length_keeps_a_stack)
{
    double slopes[COUNT];
    for (int i = 0; i < COUNT; i++)
        slopes[i] = 8 * pow(2 + i / 100.0, 7);
    krn_tape *tape = krn_tape_begin(device, 0, &error);
    krn_array *gradient;
    krn_run(device, module, "search", krn_automatic(), KRN_ARGS(states[0]), &error);
    krn_tape_end(tape, &error);
    krn_tape_gradient(tape, KRN_ARGS(states[0]), (krn_arg[]){krn_f64(1)}, KRN_ARGS(states[0]), &gradient, &error);
    krn_tape_free(tape);
    expect(gradient, slopes, COUNT);
}

TEST(a_write_after_the_end_is_caught_and_gives_no_array)
{
    krn_tape *tape = record_growth(0, 1);
    krn_array *gradient = states[0];
    krn_array_write(states[0], (double[COUNT]){0}, sizeof(double[COUNT]), &error);
    krn_tape_gradient(tape, KRN_ARGS(states[1]), (krn_arg[]){krn_f64(1)}, KRN_ARGS(states[0]), &gradient, &error);
    assert_error(KRN_ERROR_ARGUMENT, "'old' of 'grow' has been changed behind the tape's back");
    assert_null(gradient);
    krn_tape_free(tape);
}

TEST(bad_calls_are_errors)
{
    krn_array *gradient;
    assert_null(krn_tape_begin(device, -1, &error));
    assert_error(KRN_ERROR_ARGUMENT, "cannot be negative");
    krn_tape_gradient(NULL, KRN_ARGS(states[1]), NULL, KRN_ARGS(states[0]), &gradient, &error);
    assert_error(KRN_ERROR_ARGUMENT, "tape");
    krn_tape *tape = record_growth(0, 1);
    krn_tape_end(tape, &error);
    assert_error(KRN_ERROR_ARGUMENT, "has ended already");
    krn_tape_gradient(tape, KRN_ARGS(states[1]), NULL, KRN_ARGS(0.001), &gradient, &error);
    assert_error(KRN_ERROR_ARGUMENT, "source 1 is not an array");
    krn_tape_gradient(tape, KRN_ARGS(states[1]), NULL, KRN_ARGS(krn_parameter("old")), &gradient, &error);
    assert_error(KRN_ERROR_ARGUMENT, "'old' of 'grow' is an array");
    krn_tape_free(tape);
    krn_tape_free(NULL);
}

#define WITH_STATES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STATES(a_simulation_has_all_three_derivatives),
        WITH_STATES(a_small_budget_changes_none_of_them),
        WITH_STATES(a_loop_of_unknown_length_keeps_a_stack),
        WITH_STATES(a_write_after_the_end_is_caught_and_gives_no_array),
        WITH_STATES(bad_calls_are_errors),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
