/* The CUDA back end's calls, against a mock driver and the real NVRTC. */
#include "tests/runtime/harness.h"
#include "tests/runtime/mock_cuda.h"
#include "tests/runtime/spy.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>

#include "runtime/cuda/nvrtc.h"

static struct mock_cuda *cuda;

static const char add[] = "from numba import cuda\n"
                          "@cuda.jit\n"
                          "def add(values, amount):\n"
                          "    values[cuda.grid(1)] += amount\n";

static int open_device(void **state)
{
    (void)state;
    *cuda = (struct mock_cuda){0};
    *spy.mock = (struct mock){0};
    device = krn_open("cuda", NULL, NULL);
    return device ? 0 : -1;
}

/* Every test must give back all that it took from the driver. */
static int close_device(void **state)
{
    (void)state;
    krn_close(device);
    krn_error_free(error);
    error = NULL;
    return spy.mock->handles ? -1 : 0;
}

static krn_module *load_for_nvrtc(const char *text)
{
    if (!nvrtc_is_installed())
        SKIP("NVRTC is not installed");
    return load_with(text, "remap", "never");
}

static krn_status run_add(krn_device *on, krn_module *module, krn_grid grid)
{
    static float values[1024];
    return krn_run(on, module, NULL, grid, ARGS(krn_host_f32(values, COUNT_OF(values)), krn_f32(1)), &error);
}

TEST(devices_are_counted_and_described)
{
    assert_string_equal(krn_device_id(device), "cuda:0");
    assert_string_equal(krn_device_name(device), "Mock GPU 0");
    assert_int_equal(krn_device_property(device, KRN_DEVICE_IS_GPU), 1);
    assert_int_equal(krn_device_property(device, KRN_DEVICE_COMPUTE_UNITS), MOCK_MULTIPROCESSORS);
    assert_int_equal(krn_device_property(device, KRN_DEVICE_MEMORY_BYTES), (int64_t)8 << 30);
    assert_int_equal(krn_device_property(device, KRN_DEVICE_FREE_BYTES), (int64_t)5 << 30);
    assert_int_equal(krn_device_property(device, KRN_DEVICE_SHARED_BYTES), MOCK_OPT_IN_SHARED_BYTES);
    assert_int_equal(krn_device_property(device, KRN_DEVICE_BLOCK_THREADS), 1024);
    assert_null(krn_open("cuda:2", NULL, &error));
    assert_error(KRN_ERROR_DEVICE, "no device cuda:2");
}

TEST(memory_is_zeroed_copied_and_limited)
{
    krn_array *zeros = krn_array_new(device, KRN_INT32, 1, INTS(3), &error), *none = counting(device, 0);
    krn_array *base = counting(device, 6), *view = view_1d(base, 5, 2, -3);
    assert_elements(zeros, 0, 0, 0);
    assert_elements(view, 5, 2);
    assert_null(krn_array_new(device, KRN_INT8, 1, INTS((int64_t)1 << 40), &error));
    assert_error(KRN_ERROR_MEMORY, "no room for 1099511627776 bytes");
    krn_array *all[] = {zeros, none, base, view};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        krn_array_free(all[i]);
}

/* The value that the last launch passed for its first parameter of this kind and type. */
static const void *passed(enum parameter_kind kind, krn_type type)
{
    const struct artifact *artifact = spy.last_artifact;
    for (int i = 0; i < artifact->parameter_count; i++)
        if (artifact->parameters[i].kind == kind && (kind != PARAMETER_VALUE || artifact->parameters[i].type == type))
            return cuda->last.parameters[i];
    fail_msg("the kernel has no such parameter");
    return NULL;
}

TEST(a_start_is_one_launch_of_a_cubin)
{
    krn_module *module = load_for_nvrtc(add);
    krn_array *base = counting(device, 100), *values = view_1d(base, 4, 96, 1);
    krn_launch *launch =
        krn_prepare(device, module, NULL, krn_blocks(3, 32), ARGS(krn_array_arg(values), krn_f32(2.5f)), &error);
    spy.mock->calls = 0;
    krn_start(launch, &error);
    assert_no_error();
    assert_int_equal(spy.mock->calls, 2); /* the other asks which context is current */
    assert_false(cuda->loaded_ptx);
    assert_memory_equal(cuda->last.grid, ((unsigned[]){3, 1, 1}), sizeof cuda->last.grid);
    assert_memory_equal(cuda->last.block, ((unsigned[]){32, 1, 1}), sizeof cuda->last.block);
    assert_memory_equal(passed(PARAMETER_VALUE, KRN_FLOAT32), &(float){2.5f}, sizeof(float));
    const int32_t *address = NULL;
    memcpy(&address, passed(PARAMETER_ARRAY, KRN_INT32), sizeof address);
    assert_int_equal(address[0], 4);

    double seconds = 0;
    krn_time(launch, 5, &seconds, &error);
    assert_no_error();
    assert_true(fabs(seconds - 0.002) < 1e-9);
    krn_launch_free(launch);
    krn_array_free(values);
    krn_array_free(base);
    krn_module_free(module);
}

TEST(a_device_newer_than_nvrtc_gets_ptx)
{
    krn_module *module = load_for_nvrtc(add);
    krn_device *newer = krn_open("cuda:1", NULL, &error);
    run_add(newer, module, krn_blocks(1, 32));
    assert_no_error();
    assert_true(cuda->loaded_ptx);
    krn_close(newer);
    assert_int_equal(cuda->live_modules, 0);
    krn_module_free(module);
}

static void *run_on_new_thread(void *module)
{
    run_add(device, module, krn_blocks(1, 32));
    return NULL;
}

TEST(any_thread_may_launch_and_the_hosts_context_stays_current)
{
    krn_module *module = load_for_nvrtc(add);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_on_new_thread, module), 0);
    pthread_join(thread, NULL);
    assert_no_error();
    cuda_context own = cuda->last.context, hosts = NULL, current = NULL;

    const struct cuda_driver *driver = cuda_driver_get(NULL);
    driver->cuDevicePrimaryCtxRetain(&hosts, 1);
    driver->cuCtxSetCurrent(hosts);
    run_add(device, module, krn_blocks(1, 32));
    driver->cuCtxGetCurrent(&current);
    driver->cuCtxSetCurrent(NULL);
    driver->cuDevicePrimaryCtxRelease_v2(1);
    assert_no_error();
    assert_ptr_equal(cuda->last.context, own);
    assert_ptr_equal(current, hosts);
    krn_module_free(module);
}

TEST(variants_with_one_source_share_a_binary)
{
    krn_module *module = load_for_nvrtc(add);
    const char *sources[6];
    int distinct = 0, count = 0;
    for (int block = 1; block <= (int)COUNT_OF(sources); block++) {
        run_add(device, module, krn_blocks(1, block));
        assert_no_error();
        bool is_new = true;
        for (int i = 0; i < count; i++)
            is_new = is_new && strcmp(sources[i], spy.last_artifact->source) != 0;
        sources[count++] = spy.last_artifact->source;
        distinct += is_new;
    }
    assert_int_equal(cuda->modules_loaded, distinct);
    krn_module_free(module);
    assert_int_equal(cuda->live_modules, 0);
}

TEST(large_shared_memory_is_asked_for)
{
    krn_module *module = load_for_nvrtc("from numba import cuda, float32\n"
                                        "@cuda.jit\n"
                                        "def k(values, amount):\n"
                                        "    tile = cuda.shared.array(0, float32)\n"
                                        "    tile[cuda.threadIdx.x] = amount\n"
                                        "    cuda.syncthreads()\n"
                                        "    values[0] = tile[1]\n");
    krn_grid grid = krn_blocks(1, 32);
    grid.shared_bytes = MOCK_OPT_IN_SHARED_BYTES;
    run_add(device, module, grid);
    assert_no_error();
    assert_int_equal(cuda->last.shared_bytes, MOCK_OPT_IN_SHARED_BYTES);
    krn_module_free(module);
}

TEST(a_block_must_fit_in_the_registers)
{
    krn_module *module = load_for_nvrtc(add);
    cuda->block_threads = 256;
    run_add(device, module, krn_blocks(1, 512));
    assert_error(KRN_ERROR_UNSUPPORTED, "a block can have 256 threads on Mock GPU 0, not 512");
    assert_int_equal(spy.mock->launches, 0);
    krn_module_free(module);
}

TEST(a_grid_that_synchronises_must_be_resident)
{
    krn_module *module = load_for_nvrtc("from numba import cuda\n"
                                        "@cuda.jit\n"
                                        "def k(values, amount):\n"
                                        "    values[cuda.grid(1)] = amount\n"
                                        "    cuda.cg.this_grid().sync()\n");
    run_add(device, module, krn_blocks(MOCK_MULTIPROCESSORS * MOCK_RESIDENT_BLOCKS, 32));
    assert_no_error();
    assert_true(cuda->last.cooperative);
    run_add(device, module, krn_blocks(MOCK_MULTIPROCESSORS * MOCK_RESIDENT_BLOCKS + 1, 32));
    assert_error(KRN_ERROR_UNSUPPORTED, "all its 9 blocks must run at once, but Mock GPU 0 holds only 8");
    krn_module_free(module);
}

TEST(the_count_of_resident_blocks_holds_for_a_variant_that_needs_more_room)
{
    krn_module *module = load_for_nvrtc("@kernel\ndef k(values):\n    values[grid(1)] = 1\n    grid_barrier()\n");
    static float values[3 * MOCK_MULTIPROCESSORS + 1];
    krn_arg argument = krn_host_f32(values, COUNT_OF(values));
    cuda->resident_blocks = 1;
    krn_launch *launch = krn_prepare(device, module, NULL, krn_blocks(1, 1), &argument, 1, &error);
    cuda->resident_blocks = 3;
    int64_t blocks = krn_launch_property(launch, KRN_KERNEL_RESIDENT_BLOCKS, &error);
    assert_int_equal(blocks, 3 * MOCK_MULTIPROCESSORS);
    krn_run(device, module, NULL, krn_blocks(blocks, 1), &argument, 1, &error);
    assert_no_error();
    assert_int_equal(cuda->last.grid[0], blocks);
    krn_run(device, module, NULL, krn_blocks(blocks + 1, 1), &argument, 1, &error);
    assert_error(KRN_ERROR_UNSUPPORTED, "all its 13 blocks must run at once");
    krn_launch_free(launch);
    krn_module_free(module);
}

TEST(fast_math_and_register_limits_reach_nvrtc)
{
    krn_module *module = load_for_nvrtc("from numba import cuda\n"
                                        "@cuda.jit\n"
                                        "def exact(a): a[0] /= a[1]\n"
                                        "@cuda.jit(fastmath=True, max_registers=40)\n"
                                        "def fast(a): a[0] /= a[1]\n");
    char *exact = krn_emit(device, module, "exact", "ptx", NULL, ARGS(krn_typed("float32[:]")), &error);
    char *fast = krn_emit(device, module, "fast", "ptx", NULL, ARGS(krn_typed("float32[:]")), &error);
    assert_no_error();
    assert_contains(exact, "div.rn.f32");
    assert_contains(exact, ".target sm_90");
    assert_contains(fast, ".ftz.f32");
    assert_null(strstr(fast, "div.rn"));
    krn_run(device, module, "fast", krn_blocks(1, 1), ARGS(krn_host_f32((float[]){1, 2}, 2)), &error);
    assert_no_error();
    assert_int_equal(spy.last_artifact->max_registers, 40);
    krn_text_free(exact);
    krn_text_free(fast);
    krn_module_free(module);
}

TEST(a_hand_written_kernel_gets_its_arguments_by_name_and_type)
{
    static const char text[] = "__global__ void k(double amount) {}";
    if (!nvrtc_is_installed())
        SKIP("NVRTC is not installed");
    krn_module *module = krn_load_text("own.cu", text, strlen(text), NULL, &error);
    krn_launch *launch =
        krn_prepare(device, module, NULL, krn_threads(1), ARGS(krn_named("amount", krn_i32(3))), &error);
    krn_start(launch, &error);
    assert_no_error();
    assert_true(*(const double *)cuda->last.parameters[0] == 3);
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_host_f32(&(float){1}, 1)), &error);
    assert_error(KRN_ERROR_ARGUMENT, "argument 'amount' of 'k' is an array of float32, but the kernel takes double");
    krn_launch_free(launch);
    krn_module_free(module);
}

TEST(a_crash_suggests_checked_code)
{
    krn_module *module = load_for_nvrtc(add);
    cuda->crash = CUDA_ILLEGAL_ADDRESS;
    run_add(device, module, krn_blocks(1, 32));
    assert_contains(krn_error_message(error), "illegal memory access");
    assert_error(KRN_ERROR_DEVICE, "--checked");
    krn_module_free(module);
}

TEST(every_error_that_spoils_the_context_says_so)
{
    static const cuda_result fatal[] = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        cuda_driver_report(fatal[i], "wait", &error);
        assert_error(KRN_ERROR_DEVICE, "this process can no longer use the device");
    }
    cuda_driver_report(720, "launch", &error);
    assert_error(KRN_ERROR_DEVICE, "CUDA could not launch");
}

TEST(a_fault_that_could_not_be_read_is_not_blamed_on_a_later_launch)
{
    krn_module *module = load_for_nvrtc("@kernel\ndef k(n):\n    assert n > 0, 'too small'\n");
    krn_launch *launch = krn_prepare(device, module, NULL, krn_threads(1), ARGS(krn_i32(1)), &error);
    for (int wait_fails = 0; wait_fails < 2; wait_fails++) {
        krn_start(launch, &error);
        assert_no_error();
        uint64_t *fault = *(uint64_t *const *)passed(PARAMETER_FAULT, KRN_UINT64);
        fault[FAULT_SITE] = 1;
        cuda->crash = wait_fails ? CUDA_LAUNCH_FAILED : CUDA_OK;
        krn_wait(device, &error);
        assert_error(wait_fails ? KRN_ERROR_DEVICE : KRN_ERROR_KERNEL, wait_fails ? "crashed" : "too small");
        cuda->crash = CUDA_OK;
        krn_start(launch, &error);
        krn_wait(device, &error);
        assert_no_error();
    }
    krn_launch_free(launch);
    krn_module_free(module);
}

TEST(a_failure_while_something_is_freed_comes_from_the_next_wait)
{
    krn_module *module = load_for_nvrtc(add);
    run_add(device, module, krn_blocks(1, 32));
    assert_no_error();
    cuda->crash = CUDA_LAUNCH_FAILED;
    krn_module_free(module);
    cuda->crash = CUDA_OK;
    krn_wait(device, &error);
    assert_error(KRN_ERROR_DEVICE, "crashed");
    assert_int_equal(krn_wait(device, NULL), KRN_OK);
}

TEST(a_stream_that_the_program_has_destroyed_is_left_alone)
{
    krn_stream *own = krn_stream_new(device, &error), *again = krn_stream_adopt(device, krn_device_queue(own), &error);
    krn_close(own);
    cuda->last_stream = NULL;
    cuda->waits = 0;
    krn_wait(device, &error);
    krn_close(again);
    assert_no_error();
    assert_null(cuda->last_stream);
    assert_int_equal(cuda->waits, 2);
}

TEST(nor_is_a_fault_read_through_it)
{
    krn_module *module = load_for_nvrtc("@kernel\ndef k(n):\n    assert n > 0, 'too small'\n");
    krn_stream *own = krn_stream_new(device, &error), *again = krn_stream_adopt(device, krn_device_queue(own), &error);
    krn_submit(again, module, NULL, krn_threads(1), ARGS(krn_i32(1)), &error);
    krn_close(own);
    int copies = cuda->copies;
    krn_wait(device, &error);
    assert_no_error();
    assert_int_equal(cuda->copies, copies + 1);
    assert_null(cuda->last_stream);
    krn_close(again);
    krn_module_free(module);
}

TEST(managed_memory_is_mapped_and_launched_on_with_no_copy)
{
    krn_module *module = load_for_nvrtc(add);
    krn_stream *stream = krn_stream_new(device, &error);
    krn_array *values = krn_array_new_in(device, KRN_MEMORY_UNIFIED, KRN_FLOAT32, NULL, 1, INTS(64), &error);
    int waits = cuda->waits;
    const float *first = krn_array_map(values, KRN_READ_WRITE, &error);
    assert_no_error();
    assert_ptr_equal(first, cuda->last_managed);
    assert_true(first[63] == 0 && cuda->waits > waits);
    krn_array_unmap(values, &error);
    krn_launch *launch =
        krn_prepare(stream, module, NULL, krn_blocks(1, 64), ARGS(krn_array_arg(values), krn_f32(1)), &error);
    krn_start(launch, &error);
    assert_no_error();
    assert_ptr_equal(*(void **)cuda->last.parameters[0], first);
    assert_true(cuda->last_stream && cuda->last_stream == krn_device_queue(stream));
    assert_int_equal(cuda->copies, 0);
    krn_launch_free(launch);
    krn_array_free(values);
    krn_close(stream);
    krn_module_free(module);
}

TEST(only_a_copy_with_pinned_memory_returns_without_waiting)
{
    krn_stream *stream = krn_stream_new(device, &error);
    krn_array *pinned = krn_array_new_in(device, KRN_MEMORY_PINNED, KRN_INT32, NULL, 1, INTS(4), &error);
    krn_array *on_device = counting(device, 4), *on_host = counting(NULL, 4);
    int waits = cuda->waits;
    krn_assign(stream, pinned, krn_array_arg(on_device), &error);
    krn_assign(stream, on_device, krn_array_arg(pinned), &error);
    assert_int_equal(cuda->waits, waits);
    krn_assign(stream, on_device, krn_array_arg(on_host), &error);
    assert_int_equal(cuda->waits, waits + 1);
    assert_elements(pinned, 0, 1, 2, 3);
    krn_array_free(pinned);
    krn_array_free(on_device);
    krn_array_free(on_host);
    krn_close(stream);
}

#define WITH_DEVICE(test) cmocka_unit_test_setup_teardown(test, open_device, close_device)

int main(void)
{
    cuda = dlsym(spy_use_mocks("libcuda.so.1"), "mock_cuda");
    const struct CMUnitTest tests[] = {
        WITH_DEVICE(devices_are_counted_and_described),
        WITH_DEVICE(memory_is_zeroed_copied_and_limited),
        WITH_DEVICE(a_start_is_one_launch_of_a_cubin),
        WITH_DEVICE(a_device_newer_than_nvrtc_gets_ptx),
        WITH_DEVICE(any_thread_may_launch_and_the_hosts_context_stays_current),
        WITH_DEVICE(variants_with_one_source_share_a_binary),
        WITH_DEVICE(large_shared_memory_is_asked_for),
        WITH_DEVICE(a_block_must_fit_in_the_registers),
        WITH_DEVICE(a_grid_that_synchronises_must_be_resident),
        WITH_DEVICE(the_count_of_resident_blocks_holds_for_a_variant_that_needs_more_room),
        WITH_DEVICE(fast_math_and_register_limits_reach_nvrtc),
        WITH_DEVICE(a_hand_written_kernel_gets_its_arguments_by_name_and_type),
        WITH_DEVICE(a_crash_suggests_checked_code),
        WITH_DEVICE(every_error_that_spoils_the_context_says_so),
        WITH_DEVICE(a_fault_that_could_not_be_read_is_not_blamed_on_a_later_launch),
        WITH_DEVICE(a_failure_while_something_is_freed_comes_from_the_next_wait),
        WITH_DEVICE(a_stream_that_the_program_has_destroyed_is_left_alone),
        WITH_DEVICE(nor_is_a_fault_read_through_it),
        WITH_DEVICE(managed_memory_is_mapped_and_launched_on_with_no_copy),
        WITH_DEVICE(only_a_copy_with_pinned_memory_returns_without_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
