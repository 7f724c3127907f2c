/* Many threads at one device. cmocka cannot fail from another thread, so workers count what went wrong. */
#include "tests/runtime/harness.h"
#include "tests/runtime/spy.h"

#include <pthread.h>

enum { THREADS = 8, ROUNDS = 25 };

static const char add[] = "@kernel\n"
                          "def add(values, amount):\n"
                          "    assert amount > 0, 'nothing to add'\n"
                          "    values[grid(1)] += amount\n";

struct worker {
    pthread_t thread;
    int number, mistakes;
    krn_module *module;
    krn_array *shared;
};

static void run_workers(void *(*work)(void *), krn_module *module, krn_array *shared)
{
    struct worker workers[THREADS];
    int mistakes = 0;
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.number = i, .module = module, .shared = shared};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        mistakes += workers[i].mistakes;
    }
    assert_int_equal(mistakes, 0);
}

static void *start_many(void *context)
{
    struct worker *worker = context;
    int32_t amount = 100 + worker->number, result[2] = {0};
    krn_error *failure = NULL;
    krn_array *values = krn_array_new(device, KRN_INT32, 1, INTS(2), &failure);
    krn_launch *launch = krn_prepare(device, worker->module, NULL, krn_automatic(),
                                     ARGS(krn_array_arg(values), krn_i32(amount)), &failure);
    for (int i = 0; i < ROUNDS; i++)
        krn_start(launch, &failure);
    krn_array_read(values, result, sizeof result, &failure);
    worker->mistakes = failure || result[0] != ROUNDS * amount || result[1] != ROUNDS * amount;
    krn_error_free(failure);
    krn_launch_free(launch);
    krn_array_free(values);
    return NULL;
}

TEST(threads_share_one_compilation_but_not_arguments)
{
    krn_module *module = load(add);
    spy_reset_counts();
    run_workers(start_many, module, NULL);
    assert_int_equal(spy.compilations, 1);
    krn_module_free(module);
}

static void *fail_if_odd(void *context)
{
    struct worker *worker = context;
    bool fails = worker->number % 2;
    int32_t value = 0;
    for (int i = 0; i < ROUNDS; i++)
        worker->mistakes += krn_run(device, worker->module, NULL, krn_automatic(),
                                    ARGS(krn_host(KRN_INT32, &value, 1), krn_i32(fails ? 0 : 2)),
                                    NULL) != (fails ? KRN_ERROR_KERNEL : KRN_OK);
    worker->mistakes += value != (fails ? 0 : 2 * ROUNDS);
    return NULL;
}

TEST(a_run_reports_its_own_fault)
{
    krn_module *module = load(add);
    run_workers(fail_if_odd, module, NULL);
    krn_module_free(module);
}

static void *write_own_elements(void *context)
{
    struct worker *worker = context;
    krn_array *own = krn_array_view(worker->shared, worker->number, 1, INTS(2), INTS(THREADS), NULL);
    for (int32_t i = 1; i <= ROUNDS; i++)
        worker->mistakes += krn_array_write(own, (int32_t[]){i, -i}, 8, NULL) != KRN_OK;
    krn_array_free(own);
    return NULL;
}

TEST(writes_to_interleaved_views_are_all_kept)
{
    int32_t result[2 * THREADS];
    krn_array *shared = counting(device, 2 * THREADS);
    run_workers(write_own_elements, NULL, shared);
    krn_array_read(shared, result, sizeof result, &error);
    assert_no_error();
    for (int i = 0; i < 2 * THREADS; i++)
        assert_int_equal(result[i], i < THREADS ? ROUNDS : -ROUNDS);
    krn_array_free(shared);
}

static void *load_run_and_free(void *context)
{
    struct worker *worker = context;
    int32_t value = 0;
    for (int i = 0; i < 2; i++) {
        krn_module *module = krn_load_text("own.krn", add, strlen(add), NULL, NULL);
        krn_run(device, module, NULL, krn_automatic(), ARGS(krn_host(KRN_INT32, &value, 1), krn_i32(3)), NULL);
        krn_module_free(module);
    }
    worker->mistakes = value != 6;
    return NULL;
}

TEST(modules_come_and_go_on_many_threads)
{
    run_workers(load_run_and_free, NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_one_compilation_but_not_arguments),
        cmocka_unit_test(a_run_reports_its_own_fault),
        cmocka_unit_test(writes_to_interleaved_views_are_all_kept),
        cmocka_unit_test(modules_come_and_go_on_many_threads),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
