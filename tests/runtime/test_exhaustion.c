/* Buffers that a CPU device allows, but that the host cannot back. PoCL aborts where it finds that out too late. */
#include "tests/runtime/harness.h"

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LARGE = 256 << 20, ROOM = 128 << 20 };

static struct rlimit usual;

/* A skipped test frees nothing, so each calls this first. */
static void need_host_memory(void)
{
    if (krn_device_property(device, KRN_DEVICE_IS_GPU) || krn_device_property(device, KRN_DEVICE_ARRAY_BYTES) < LARGE)
        SKIP("the device's memory is not the host's, or is small");
    if (getenv("KRN_SANITIZED"))
        SKIP("a sanitizer needs address space of its own");
}

/* Leaves room for small things only. */
static void limit_memory(void)
{
    char pages[64] = "";
    FILE *status = fopen("/proc/self/statm", "r");
    assert_non_null(status);
    assert_non_null(fgets(pages, sizeof pages, status));
    fclose(status);
    assert_int_equal(getrlimit(RLIMIT_AS, &usual), 0);
    struct rlimit tight = {strtoull(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE) + ROOM, usual.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_AS, &tight), 0);
}

static void assert_exhausted(void)
{
    assert_int_equal(setrlimit(RLIMIT_AS, &usual), 0);
    assert_error(KRN_ERROR_MEMORY, "no room for 268435456 bytes");
    krn_array *small = counting(device, 2);
    assert_elements(small, 0, 1);
    krn_array_free(small);
}

TEST(an_array_of_each_kind)
{
    need_host_memory();
    int last = krn_device_property(device, KRN_DEVICE_HAS_UNIFIED_MEMORY) ? KRN_MEMORY_UNIFIED : KRN_MEMORY_PINNED;
    for (int kind = KRN_MEMORY_DEVICE; kind <= last; kind++) {
        limit_memory();
        krn_array *array = krn_array_new_in(device, (krn_memory)kind, KRN_UINT8, NULL, 1, INTS(LARGE), &error);
        krn_wait(device, &error);
        krn_array_free(array);
        assert_exhausted();
    }
}

TEST(the_copy_of_a_host_argument)
{
    need_host_memory();
    krn_module *module = load("@kernel\ndef k(a):\n    a[0] = 1\n");
    krn_array *host = krn_array_new(NULL, KRN_UINT8, 1, INTS(LARGE), &error);
    limit_memory();
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_array_arg(host)), &error);
    assert_exhausted();
    krn_array_free(host);
    krn_module_free(module);
}

TEST(the_result_of_an_operation)
{
    need_host_memory();
    krn_array *one = counting(device, 1), *many = krn_array_broadcast(one, 1, INTS(LARGE / 4), &error), *out = NULL;
    limit_memory();
    krn_elementwise(device, NULL, "lambda x: x", ARGS(krn_array_arg(many)), &out, &error);
    assert_exhausted();
    FREE_ARRAYS(one, many, out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_array_of_each_kind),
        cmocka_unit_test(the_copy_of_a_host_argument),
        cmocka_unit_test(the_result_of_an_operation),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
