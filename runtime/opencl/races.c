/* Runs kernels on Oclgrind, and fails a launch in which it sees a race. Oclgrind is opened as a library of its own, so
 * the OpenCL loader need not know of it. It takes its settings from the environment and reports to a file, so those are
 * set while a device is opened, and the file is one in memory. codegen/print/races.c is the compiler's half. */
#include "runtime/opencl/races.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtime/failure.h"

static struct startup startup = STARTUP_INITIAL;
static struct opencl_driver driver;
static struct backend backend;

/* Oclgrind serves one thread at a time, even on different devices. */
static struct lock turn = LOCK_INITIAL;

/* CUDA's limits, so that its kernels run. Oclgrind enforces neither. */
enum { PRIVATE_BYTES = 512 << 10, PARAMETER_BYTES = 4096 };

/* ---- Devices ---- */

const struct opencl_driver *races_driver(void)
{
    return &driver;
}

static krn_status list_one(struct roster *roster, krn_error **error)
{
    (void)error;
    *roster = (struct roster){.count = 1};
    return KRN_OK;
}

static void finder_free(struct race_finder *finder)
{
    if (finder->stop_buffer)
        driver.clReleaseMemObject(finder->stop_buffer);
    scratch_file_close(finder->log);
    free(finder);
}

static void close_in_turn(void *opened)
{
    struct context *context = opened;
    lock_acquire(&turn);
    if (context->race_finder)
        finder_free(context->race_finder);
    opencl_backend.close(context);
    lock_release(&turn);
}

struct opening {
    struct device_settings settings;
    void **context;
    struct device_description *description;
    krn_error **error;
};

static bool open_context(void *state)
{
    const struct opening *opening = state;
    return opencl_backend.open(0, opening->settings, opening->context, opening->description, opening->error) == KRN_OK;
}

/* Threads that store the same value are no race to Oclgrind, unless it is asked to be strict. */
static krn_status open_with_log(struct opening *opening, struct race_finder *finder, const char *log)
{
    const struct variable_setting settings[] = {{"OCLGRIND_DATA_RACES", "1"},
                                                {"OCLGRIND_UNIFORM_WRITES", "0"},
                                                {"OCLGRIND_LOG", log},
                                                {"OCLGRIND_MAX_ERRORS", "2147483647"}};
    krn_error **error = opening->error, *failure = NULL;
    opening->error = &failure;
    if (!system_with_environment(settings, COUNT_OF(settings), open_context, opening))
        return failure ? failure_hand_over(failure, error) : error_out_of_memory(error);
    struct context *context = *opening->context;
    cl_int result = CL_SUCCESS;
    finder->stop_buffer = driver.clCreateBuffer(context->handle, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR,
                                                sizeof finder->stop, &finder->stop, &result);
    if (result != CL_SUCCESS)
        opencl_backend.close(context);
    return opencl_driver_report(result, "open the device", NULL, error);
}

static krn_status open_in_turn(int index, struct device_settings settings, void **context,
                               struct device_description *description, krn_error **error)
{
    (void)index;
    char log[SYSTEM_PATH_SIZE];
    struct race_finder *finder = calloc(1, sizeof *finder);
    if (!finder)
        return error_out_of_memory(error);
    if ((finder->log = scratch_file_open(log)) < 0) {
        free(finder);
        return error_set(error, KRN_ERROR_DEVICE, "no file could be made for Oclgrind's findings");
    }
    lock_acquire(&turn);
    krn_status status = open_with_log(&(struct opening){settings, context, description, error}, finder, log);
    if (status == KRN_OK)
        ((struct context *)*context)->race_finder = finder;
    else
        finder_free(finder);
    lock_release(&turn);
    description->target.finds_races = true;
    description->target.thread_private_bytes = PRIVATE_BYTES;
    description->target.parameter_bytes = PARAMETER_BYTES;
    return status;
}

/* ---- Launches ---- */

struct watch {
    struct race_finder *finder;
    struct race_findings findings;
    struct bell *end;
};

/* Oclgrind takes a millisecond to describe a race, and a kernel may have several for each thread. One is enough. */
static void *stop_at_first_race(void *state)
{
    struct watch *watch = state;
    while (!watch->findings.has_race && !bell_wait(watch->end, 0.02))
        race_findings_read(&watch->findings, watch->finder->log);
    watch->finder->stop = watch->findings.has_race;
    return NULL;
}

/* A kernel with labels has one parameter more than the artifact lists. */
static cl_int pass_stop_buffer(const struct race_finder *finder, const struct dispatch *dispatch)
{
    cl_kernel kernel = ((const struct binary *)dispatch->binary)->kernel;
    cl_uint count = 0;
    cl_int result = driver.clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    return result == CL_SUCCESS && (int)count > dispatch->artifact->parameter_count
               ? driver.clSetKernelArg(kernel, count - 1, sizeof(cl_mem), &finder->stop_buffer)
               : result;
}

/* A race explains what follows from it, such as an element that is read before it is set. */
static void drop_fault(struct context *context, const struct dispatch *dispatch)
{
    for (int i = 0; i < dispatch->artifact->parameter_count; i++)
        if (dispatch->artifact->parameters[i].kind == PARAMETER_FAULT)
            opencl_backend.zero(context, *(const union buffer *)dispatch->parameters[i], FAULT_WORDS * sizeof(uint64_t),
                                true, NULL);
    opencl_backend.finish(context, NULL);
}

/* With `seconds`, it is timed. */
static krn_status run_watched(struct context *context, const struct dispatch *dispatch, int repeats, double *seconds,
                              krn_error **error)
{
    struct race_finder *finder = context->root->race_finder;
    krn_status status = opencl_driver_report(pass_stop_buffer(finder, dispatch), "prepare the launch", NULL, error);
    if (status != KRN_OK)
        return status;
    finder->stop = false;
    struct watch watch = {finder, {.position = finder->taken}, bell_new()};
    struct thread watcher;
    bool is_watched = watch.end && thread_start(&watcher, stop_at_first_race, &watch);
    status = seconds ? opencl_backend.time(context, dispatch, repeats, seconds, error)
                     : opencl_backend.launch(context, dispatch, error);
    if (status == KRN_OK)
        status = opencl_backend.finish(context, error);
    if (is_watched) {
        bell_ring(watch.end);
        thread_join(&watcher);
    }
    bell_release(watch.end); /* for each of the two threads */
    bell_release(watch.end);
    race_findings_read(&watch.findings, finder->log);
    finder->taken = scratch_file_discard(finder->log);
    if (watch.findings.has_race)
        drop_fault(context, dispatch);
    return status == KRN_OK ? race_findings_report(&watch.findings, dispatch, error) : status;
}

/* ---- Taking turns ---- */

#define IN_TURN(name, call, ...) \
    static krn_status name##_in_turn(void *context, __VA_ARGS__, krn_error **error) \
    { \
        lock_acquire(&turn); \
        krn_status status = (call); \
        lock_release(&turn); \
        return status; \
    }

#define PASSED_ON(name, ...) opencl_backend.name(context, __VA_ARGS__, error)

IN_TURN(launch, run_watched(context, dispatch, 1, NULL, error), const struct dispatch *dispatch)
IN_TURN(time, run_watched(context, dispatch, repeats, seconds, error), const struct dispatch *dispatch, int repeats,
        double *seconds)
IN_TURN(open_stream, PASSED_ON(open_stream, queue, stream), void *const *queue, void **stream)
IN_TURN(record, PASSED_ON(record, event), void **event)
IN_TURN(follow, PASSED_ON(follow, event), void *event)
IN_TURN(reach, PASSED_ON(reach, event, reached), void *event, bool *reached)
IN_TURN(allocate, PASSED_ON(allocate, bytes, allocation), size_t bytes, struct allocation *allocation)
IN_TURN(zero, PASSED_ON(zero, buffer, bytes, is_idle), union buffer buffer, size_t bytes, bool is_idle)
IN_TURN(write, PASSED_ON(write, buffer, offset, data, bytes, waits), union buffer buffer, size_t offset,
        const void *data, size_t bytes, bool waits)
IN_TURN(read, PASSED_ON(read, buffer, offset, data, bytes, waits), union buffer buffer, size_t offset, void *data,
        size_t bytes, bool waits)
IN_TURN(copy, PASSED_ON(copy, to, to_offset, from, from_offset, bytes), union buffer to, size_t to_offset,
        union buffer from, size_t from_offset, size_t bytes)
IN_TURN(map, PASSED_ON(map, buffer, offset, bytes, writes, host), union buffer buffer, size_t offset, size_t bytes,
        bool writes, char **host)
IN_TURN(unmap, PASSED_ON(unmap, buffer, host), union buffer buffer, char *host)
IN_TURN(build, PASSED_ON(build, artifact, binary), const struct artifact *artifact, void **binary)

static krn_status wait_in_turn(krn_status (*wait)(void *, krn_error **), void *context, krn_error **error)
{
    lock_acquire(&turn);
    krn_status status = wait(context, error);
    lock_release(&turn);
    return status;
}

static krn_status join_in_turn(void *context, krn_error **error)
{
    return wait_in_turn(opencl_backend.join, context, error);
}

static krn_status finish_in_turn(void *context, krn_error **error)
{
    return wait_in_turn(opencl_backend.finish, context, error);
}

static void release_in_turn(void *context, struct allocation allocation)
{
    lock_acquire(&turn);
    opencl_backend.release(context, allocation);
    lock_release(&turn);
}

static void unload_in_turn(void *context, void *binary)
{
    lock_acquire(&turn);
    opencl_backend.unload(context, binary);
    lock_release(&turn);
}

static void forget_in_turn(void *context, void *event)
{
    lock_acquire(&turn);
    opencl_backend.forget(context, event);
    lock_release(&turn);
}

static void make_backend(void)
{
    backend = opencl_backend;
    backend.title = "the search for races";
    backend.list = list_one;
    backend.open = open_in_turn;
    backend.open_stream = open_stream_in_turn;
    backend.close = close_in_turn;
    backend.join = join_in_turn;
    backend.finish = finish_in_turn;
    backend.record = record_in_turn;
    backend.follow = follow_in_turn;
    backend.reach = reach_in_turn;
    backend.forget = forget_in_turn;
    backend.allocate = allocate_in_turn;
    backend.release = release_in_turn;
    backend.zero = zero_in_turn;
    backend.write = write_in_turn;
    backend.read = read_in_turn;
    backend.copy = copy_in_turn;
    backend.map = map_in_turn;
    backend.unmap = unmap_in_turn;
    backend.build = build_in_turn;
    backend.unload = unload_in_turn;
    backend.launch = launch_in_turn;
    backend.time = time_in_turn;
}

/* ---- Finding Oclgrind ---- */

static const char how_to_install[] =
    "install it, as with 'apt install oclgrind', or set KRN_OCLGRIND to the path of its liboclgrind-rt.so";

/* Debian keeps the library off the loader's path. */
static void *open_library(void)
{
    static const char *const places[] = {"liboclgrind-rt.so", "/usr/lib/oclgrind/liboclgrind-rt.so",
                                         "/usr/local/lib/liboclgrind-rt.so"};
    const char *named = system_environment("KRN_OCLGRIND");
    void *library = named ? system_library_open(named) : NULL;
    for (size_t i = 0; !named && !library && i < COUNT_OF(places); i++)
        library = system_library_open(places[i]);
    return library;
}

static bool find_device(void *library)
{
    if (opencl_driver_bind(&driver, library))
        return false;
    opencl_driver_find_devices(&driver);
    return driver.device_count > 0;
}

/* It has room for more shared memory than any GPU, and for the shadows of that. */
static bool start(void *error)
{
    static const struct variable_setting room = {"OCLGRIND_LOCAL_MEM_SIZE", "1048576"};
    const char *named = system_environment("KRN_OCLGRIND");
    void *library = open_library();
    if (!library || !system_with_environment(&room, 1, find_device, library)) {
        error_at(error, KRN_ERROR_DEVICE, NULL, how_to_install, "finding races needs Oclgrind, which %s%s",
                 named ? "cannot be loaded from " : "is not installed", named ? named : "");
        return false;
    }
    make_backend();
    return true;
}

const struct backend *races_backend(krn_error **error)
{
    return startup_run(&startup, start, error) ? &backend : NULL;
}
