#include "tests/runtime/sweep.h"

#include <limits.h>
#include <stdio.h>

#include "runtime/cuda/driver.h"
#include "support/digest.h"
#include "support/text.h"
#include "tests/runtime/spy.h"

/* Calls whose failure need give no error, provided that the results are right. */
static const char dispensable[] =
    /* They release something, or ready a context for that, and nothing more can be done. */
    "cuDevicePrimaryCtxRelease_v2 cuMemFree_v2 cuMemFreeHost cuModuleUnload cuStreamDestroy_v2 cuEventDestroy_v2 "
    "cuCtxGetCurrent cuCtxSetCurrent cuCtxPushCurrent_v2 cuCtxPopCurrent_v2 cuGraphicsUnregisterResource "
    "nvrtcDestroyProgram clReleaseContext clReleaseCommandQueue clReleaseMemObject "
    "clReleaseProgram clReleaseKernel clReleaseEvent clSVMFree cuGraphDestroy cuGraphExecDestroy "
    /* A graph that cannot be changed is built again. */
    "cuGraphExecKernelNodeSetParams_v2 cuGraphExecMemcpyNodeSetParams cuGraphExecMemsetNodeSetParams "
    /* The host waits for work that no event could be recorded after. */
    "cuEventRecord "
    /* The real one cannot fail, and the mock's takes effect anyway. */
    "cuThreadExchangeStreamCaptureMode "
    /* A wait that no bell can end asks the driver instead. */
    "clSetEventCallback "
    /* They serve the cache, or add a log to an error. */
    "clGetProgramInfo clCreateProgramWithBinary clBuildProgram clCreateKernel clGetProgramBuildInfo "
    "nvrtcGetProgramLogSize nvrtcGetProgramLog "
    /* An OpenGL buffer is copied where it cannot be shared. */
    "clCreateContext clCreateFromGLBuffer cuGraphicsGLRegisterBuffer cuGraphicsMapResources cuGraphicsUnmapResources "
    "cuGraphicsResourceGetMappedPointer_v2";

struct plan {
    bool of_drivers, is_out_of_memory; /* else of allocations */
    bool lasts;                        /* every later call fails too */
    bool takes_no_error;
    bool is_tolerant; /* a failure may give no error, and other code may be launched after it */
};

krn_error **errors;

static struct run {
    struct plan plan;
    int failing; /* 0 for none */
    int failed_steps;
    bool struck_before_step;
    struct digest notes;
} run;

static struct {
    int runs, allocations, driver_calls;
    char failed[4096]; /* names, parted by spaces */
} totals;

static bool has_struck(void)
{
    return run.failing && (run.plan.of_drivers ? spy.mock->calls : spy.allocations) >= run.failing;
}

static void require(bool holds, const char *problem, const char *step)
{
    if (holds)
        return;
    spy.first_failure = spy.last_failure = spy.mock->first_failure = spy.mock->last_failure = 0;
    fail_msg("%s, at %s\nwith %s %d (%s) failing%s%s\n%s", problem, step, run.plan.of_drivers ? "call" : "allocation",
             run.failing, spy.mock->failed ? spy.mock->failed : "malloc", run.plan.lasts ? " for good" : "",
             errors ? "" : " and no error taken", krn_error_message(error));
}

void sweep_require(bool holds, const char *problem)
{
    require(holds, problem, "a step");
}

void sweep_note(const void *data, size_t size)
{
    digest_add(&run.notes, data, size);
}

void sweep_note_text(const char *text)
{
    digest_add_text(&run.notes, text);
}

void sweep_begin(void)
{
    run.struck_before_step = has_struck();
}

bool sweep_returns(krn_status returned, krn_status wanted)
{
    require(!errors || returned == krn_error_status(error), "the status is not that of the error", "a step");
    return returned == wanted;
}

/* OpenCL has one code for a broken device and for a block that is too large, and its SVM gives no reason. */
static bool is_fair(krn_status status)
{
    if (!run.plan.of_drivers)
        return status == KRN_ERROR_MEMORY;
    if (text_equal(spy.mock->failed, "clSVMAlloc"))
        return status == KRN_ERROR_MEMORY;
    if (text_after(spy.mock->failed, "gl") || run.plan.lasts)
        return status == KRN_ERROR_DEVICE || status == KRN_ERROR_MEMORY || status == KRN_ERROR_UNSUPPORTED;
    if (run.plan.is_out_of_memory)
        return status == KRN_ERROR_MEMORY;
    return status == KRN_ERROR_DEVICE ||
           (status == KRN_ERROR_UNSUPPORTED && text_equal(spy.mock->failed, "clEnqueueNDRangeKernel"));
}

bool sweep_repeats(bool worked, krn_status wanted, const char *step)
{
    require(!errors || worked == (krn_error_status(error) == wanted), "the result and the error disagree", step);
    if (worked && !run.plan.is_tolerant) {
        require(!run.plan.of_drivers || !has_struck() || run.struck_before_step || (wanted && !errors) ||
                    text_in_words(spy.mock->failed, dispensable) || spy.rooms_made,
                "a failure gave no error", step);
        sweep_note(&(uint64_t){spy.mock->last_launch}, sizeof(uint64_t));
    } else if (!worked) {
        require(has_struck(), "a step failed with no cause", step);
        require(!run.plan.is_tolerant || run.plan.lasts || !run.struck_before_step, "an earlier failure came to light",
                step);
        require(!errors || (is_fair(krn_error_status(error)) && *krn_error_message(error)), "the blame is wrong", step);
        require(run.plan.lasts || !run.failed_steps, "one failure spoiled a second call", step);
        run.failed_steps++;
    }
    if (!worked && run.plan.lasts)
        return false;
    krn_error_free(error);
    error = NULL;
    return !worked;
}

/* Returns how many calls of the plan's kind the story made. */
static int tell(void (*story)(void), struct plan plan, int failing)
{
    krn_error_free(error);
    error = NULL;
    cuda_driver_get(NULL)->cuCtxSetCurrent(NULL);
    struct holdings before = spy_holdings();
    run = (struct run){.plan = plan, .failing = failing};
    errors = plan.takes_no_error ? NULL : &error;
    *spy.mock = (struct mock){.is_out_of_memory = plan.is_out_of_memory, .handles = before.handles};
    spy_reset_counts();
    *(plan.of_drivers ? &spy.mock->first_failure : &spy.first_failure) = failing;
    *(plan.of_drivers ? &spy.mock->last_failure : &spy.last_failure) = plan.lasts && failing ? INT_MAX : failing;
    story();
    spy.first_failure = spy.last_failure = spy.mock->first_failure = spy.mock->last_failure = 0;
    krn_error_free(error);
    error = NULL;

    struct holdings after = spy_holdings();
    require(!failing || has_struck(), "the story took another course", "its end");
    require(after.bytes == before.bytes, "memory leaked", "the end");
    require(after.descriptors == before.descriptors, "a file was left open", "the end");
    require(after.handles == before.handles, "a driver's handles do not balance", "the end");
    return plan.of_drivers ? spy.mock->calls : spy.allocations;
}

void sweep_note_failure(const char *function)
{
    size_t length = strlen(totals.failed);
    if (function && !sweep_has_failed(function))
        snprintf(totals.failed + length, sizeof totals.failed - length, "%s ", function);
}

static void sweep_by(void (*story)(void), const struct plan *plans, size_t count)
{
    tell(story, plans[0], 0); /* drivers start only once */
    totals.allocations += tell(story, plans[0], 0);
    totals.driver_calls += spy.mock->calls;
    for (const struct plan *plan = plans; plan < plans + count; plan++) {
        int calls = tell(story, *plan, 0);
        struct digest undisturbed = run.notes;
        for (int failing = 1; failing <= calls; failing++, totals.runs++) {
            tell(story, *plan, failing);
            sweep_note_failure(spy.mock->failed);
            require((plan->lasts && run.failed_steps) || memcmp(&run.notes, &undisturbed, sizeof undisturbed) == 0,
                    "the results differ", "the end");
        }
    }
}

void sweep(void (*story)(void))
{
    static const struct plan plans[] = {
        {0},
        {.lasts = true},
        {.takes_no_error = true},
        {.of_drivers = true},
        {.of_drivers = true, .is_out_of_memory = true},
        {.of_drivers = true, .lasts = true},
        {.of_drivers = true, .takes_no_error = true},
    };
    sweep_by(story, plans, COUNT_OF(plans));
}

void sweep_tolerantly(void (*story)(void))
{
    static const struct plan plans[] = {
        {.is_tolerant = true},
        {.is_tolerant = true, .of_drivers = true},
        {.is_tolerant = true, .of_drivers = true, .lasts = true},
    };
    sweep_by(story, plans, COUNT_OF(plans));
}

bool sweep_has_failed(const char *function)
{
    return text_in_words(function, totals.failed);
}

void sweep_print_totals(void)
{
    print_message("%d allocations and %d driver calls failed in turn, in %d runs\n", totals.allocations,
                  totals.driver_calls, totals.runs);
}
