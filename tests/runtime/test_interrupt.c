/* Waits that the program gives up. The work must go on, and its results and faults must still arrive. */
#include "tests/runtime/harness.h"

/* Far longer than the 20 ms after which a wait first asks, on any device. */
enum { MANY_STEPS = 100000000 };

static const char text[] = "@kernel\n"
                           "def churn(values: int32[::1], steps: int64, fails: int32):\n"
                           "    x = int64(values[0])\n"
                           "    for step in range(steps):\n"
                           "        x = ((x ^ (x >> 3)) * 5 + 1) & 0xFFFFFF\n"
                           "    values[0] = x\n"
                           "    assert not fails, 'as asked'\n"
                           "@kernel\n"
                           "def speak(values: int32[::1]):\n"
                           "    if values[0] < 0:\n"
                           "        print(values[0])\n";

struct answers {
    int gives_up, questions, will_print;
};

static int answer(void *state, int will_print)
{
    struct answers *answers = state;
    answers->questions++;
    answers->will_print = will_print;
    return answers->gives_up;
}

static int32_t churned(void)
{
    static int32_t x;
    for (int step = x ? MANY_STEPS : 0; step < MANY_STEPS; step++)
        x = ((x ^ (x >> 3)) * 5 + 1) & 0xFFFFFF;
    return x;
}

static void start_churning(krn_device *queue, krn_module *module, krn_array *values, int fails)
{
    krn_submit(queue, module, "churn", krn_blocks(1, 1),
               ARGS(krn_array_arg(values), krn_i64(MANY_STEPS), krn_i32(fails)), &error);
    assert_no_error();
}

TEST(every_wait_can_be_given_up_and_the_result_still_comes)
{
    struct answers answers = {.gives_up = true};
    krn_module *module = load(text);
    krn_array *values = counting(device, 1);
    krn_stream *stream = krn_stream_new(device, &error);
    int32_t host = 7;
    /* Loading a kernel may wait for the device, so all are loaded before there is any work. */
    krn_run(device, module, "speak", krn_blocks(1, 1), ARGS(krn_host(KRN_INT32, &host, 1)), &error);
    start_churning(stream, module, values, false);
    krn_event *event = krn_event_record(stream, &error);
    krn_set_interrupt(device, answer, &answers, &error);
    assert_no_error();

    assert_int_equal(krn_wait(stream, NULL), KRN_ERROR_INTERRUPTED);
    assert_int_equal(krn_event_wait(event, NULL), KRN_ERROR_INTERRUPTED);
    assert_int_equal(krn_array_read(values, &host, sizeof host, NULL), KRN_ERROR_INTERRUPTED);
    assert_int_equal(krn_array_write(values, &host, sizeof host, NULL), KRN_ERROR_INTERRUPTED);
    krn_run(device, module, "speak", krn_blocks(1, 1), ARGS(krn_host(KRN_INT32, &host, 1)), &error);
    assert_error(KRN_ERROR_INTERRUPTED, "goes on with its work");
    assert_int_equal(host, 7);
    assert_int_equal(answers.questions, 5);

    answers.gives_up = false;
    assert_int_equal(krn_wait(device, NULL), KRN_OK);
    assert_elements(values, churned());
    krn_set_interrupt(device, NULL, NULL, &error);
    krn_event_free(event);
    krn_close(stream);
    krn_array_free(values);
    krn_module_free(module);
}

TEST(what_is_freed_after_a_wait_was_given_up_lasts_until_the_work_ends)
{
    struct answers answers = {.gives_up = true};
    krn_module *module = load(text);
    krn_array *values = counting(device, 1);
    krn_array *pinned = krn_array_new_in(device, KRN_MEMORY_PINNED, KRN_INT32, NULL, 1, INTS(1), &error);
    krn_stream *stream = krn_stream_new(device, &error);
    krn_set_interrupt(device, answer, &answers, &error);
    start_churning(stream, module, values, true);
    krn_assign(stream, pinned, krn_array_arg(values), &error);
    assert_no_error();

    FREE_ARRAYS(pinned, values);
    krn_module_free(module);
    krn_close(stream);
    assert_int_equal(answers.questions, 1);

    answers.gives_up = false;
    krn_wait(device, &error);
    assert_error(KRN_ERROR_KERNEL, "as asked");
    krn_set_interrupt(device, NULL, NULL, &error);
}

TEST(the_fault_of_an_interrupted_run_comes_at_the_next_wait)
{
    struct answers answers = {.gives_up = true};
    krn_module *module = load(text);
    krn_array *values = counting(device, 1);
    krn_set_interrupt(device, answer, &answers, &error);
    krn_run(device, module, "churn", krn_blocks(1, 1), ARGS(krn_array_arg(values), krn_i64(MANY_STEPS), krn_i32(1)),
            &error);
    assert_error(KRN_ERROR_INTERRUPTED, "given up");
    krn_set_interrupt(device, NULL, NULL, &error);
    krn_wait(device, &error);
    assert_string_equal(krn_error_part(error, 0, KRN_PART_EXCEPTION), "AssertionError");
    assert_error(KRN_ERROR_KERNEL, "as asked");
    assert_elements(values, churned());
    krn_array_free(values);
    krn_module_free(module);
}

TEST(the_program_is_told_of_output_to_come)
{
    struct answers answers = {.gives_up = true};
    krn_module *module = load(text);
    krn_array *values = counting(device, 1);
    krn_run(device, module, "speak", krn_blocks(1, 1), ARGS(krn_array_arg(values)), &error);
    start_churning(device, module, values, false);
    krn_set_interrupt(device, answer, &answers, &error);
    assert_int_equal(krn_wait(device, NULL), KRN_ERROR_INTERRUPTED);
    assert_false(answers.will_print);
    /* NVIDIA's OpenCL does not return from the launch of a kernel that prints until it has run. */
    krn_submit(device, module, "speak", krn_blocks(1, 1), ARGS(krn_array_arg(values)), &error);
    start_churning(device, module, values, false);
    assert_int_equal(krn_wait(device, NULL), KRN_ERROR_INTERRUPTED);
    assert_true(answers.will_print);
    krn_set_interrupt(device, NULL, NULL, &error);
    assert_int_equal(krn_wait(device, &error), KRN_OK);
    krn_array_free(values);
    krn_module_free(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_wait_can_be_given_up_and_the_result_still_comes),
        cmocka_unit_test(what_is_freed_after_a_wait_was_given_up_lasts_until_the_work_ends),
        cmocka_unit_test(the_fault_of_an_interrupted_run_comes_at_the_next_wait),
        cmocka_unit_test(the_program_is_told_of_output_to_come),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
