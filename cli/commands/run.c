/* krn run */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/crash.h"
#include "cli/commands/operation.h"
#include "cli/commands/profile.h"
#include "cli/display/print.h"
#include "cli/files/output.h"
#include "cli/memory.h"

struct run {
    const struct invocation *invocation;
    struct call call;
    struct operation operation;
    struct output *outputs;
    size_t output_count;
    krn_launch *launch;
};

static bool is_operation(const struct run *run)
{
    return run->operation.kind != OPERATION_NONE;
}

static const struct value *find_value(const struct call *call, const char *name, size_t length)
{
    for (const struct value *value = call->values; value < call->values + call->count; value++) {
        if (strlen(value->name) == length && strncmp(value->name, name, length) == 0)
            return value;
    }
    return NULL;
}

static bool plan_output(struct run *run, const char *save)
{
    size_t length = name_length(save);
    const struct value *value = find_value(&run->call, save, length);
    if (!value)
        return FAIL(NULL, "--save %s: no argument is named '%.*s'", save, (int)length, save);
    if (!value->is_array)
        return FAIL(NULL, "--save %s: the argument '%s' is not an array", save, value->name);

    struct output *output = &run->outputs[run->output_count++];
    if (!output_plan(output, save + length + 1, &value->array))
        return false;
    for (struct output *earlier = run->outputs; earlier < output; earlier++) {
        bool are_archives = output->format == FORMAT_NPZ && earlier->format == FORMAT_NPZ;
        if (are_archives && (output_same_file(output, earlier) || strcmp(output->path, earlier->path) == 0)) {
            output_free(&run->outputs[--run->output_count]);
            return output_add_member(earlier, value->name, &value->array);
        }
        if (output_same_file(output, earlier))
            return FAIL(output->path, "--save names this file twice");
    }
    return output->format != FORMAT_NPZ || output_add_member(output, value->name, &value->array);
}

static bool plan_outputs(struct run *run, const struct strings *saves)
{
    run->outputs = allocate(saves->count, sizeof *run->outputs);
    for (size_t index = 0; index < saves->count; index++) {
        if (!plan_output(run, saves->items[index]))
            return false;
    }
    return true;
}

static bool launch_once(struct run *run, const struct invocation *invocation)
{
    const struct call *call = &run->call;
    krn_error *error = NULL;
    run->launch =
        krn_prepare(call->device, call->module, invocation->kernel, invocation->grid, call->args, call->count, &error);
    crash_watch(call, invocation);
    krn_start(run->launch, &error);
    krn_wait(call->device, &error);
    return report_if_failed(error);
}

static bool is_saved(const struct run *run, size_t argument)
{
    const struct strings *saves = &run->invocation->saves;
    for (size_t index = 0; index < saves->count; index++) {
        const char *save = saves->items[index];
        if (find_value(&run->call, save, name_length(save)) == &run->call.values[argument])
            return true;
    }
    return false;
}

static bool is_printed(const struct run *run, size_t argument)
{
    /* Text would spoil a file that goes to standard output. */
    for (size_t index = 0; index < run->output_count; index++) {
        if (run->outputs[index].is_standard_output)
            return false;
    }
    const struct value *value = &run->call.values[argument];
    bool is_written =
        is_operation(run) ? operation_writes(&run->operation, value) : krn_launch_writes(run->launch, argument);
    return value->is_array && is_written && !is_saved(run, argument);
}

static bool download_results(struct run *run)
{
    for (size_t index = 0; index < run->call.count; index++) {
        if ((is_saved(run, index) || is_printed(run, index)) && !value_download(&run->call.values[index]))
            return false;
    }
    return true;
}

static bool print_results(const struct run *run)
{
    for (size_t index = 0; index < run->call.count; index++) {
        if (is_printed(run, index))
            print_array(run->call.values[index].name, &run->call.values[index].array);
    }
    return flush_output();
}

static int compare_seconds(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static bool time_operation(struct run *run, int repeats, double *seconds)
{
    krn_error *error = NULL;
    krn_event *start = krn_event_record(run->call.device, &error);
    bool started = true;
    for (int index = 0; started && index < repeats; index++)
        started = operation_start(&run->operation, &run->call, run->invocation);
    krn_event *end = krn_event_record(run->call.device, &error);
    *seconds = krn_event_seconds(start, end, &error) / repeats;
    krn_event_free(start);
    krn_event_free(end);
    return report_if_failed(error) && started;
}

static bool time_batch(struct run *run, int repeats, double *seconds)
{
    if (is_operation(run))
        return time_operation(run, repeats, seconds);
    krn_error *error = NULL;
    krn_time(run->launch, repeats, seconds, &error);
    return report_if_failed(error);
}

/* A short kernel is timed in batches, so that the cost of reading the clock vanishes. A long one is timed less. */
static bool measure(struct run *run, double *median)
{
    enum { MAX_BATCHES = 7, MIN_BATCHES = 3, MAX_REPEATS = 100 };
    const double batch_seconds = 0.01;
    const double long_seconds = 0.25;

    double once = 0;
    bool done = time_batch(run, 1, &once);
    int repeats = once * MAX_REPEATS > batch_seconds ? (int)ceil(batch_seconds / once) : MAX_REPEATS;
    size_t batches = once > long_seconds ? MIN_BATCHES : MAX_BATCHES;
    double seconds[MAX_BATCHES] = {0};
    for (size_t batch = 0; done && batch < batches; batch++)
        done = time_batch(run, repeats, &seconds[batch]);
    qsort(seconds, batches, sizeof *seconds, compare_seconds);
    *median = seconds[batches / 2];
    return done;
}

static bool open_and_upload(struct run *run)
{
    return report_if_failed(call_open_device(&run->call, run->invocation)) && call_upload(&run->call, run->call.device);
}

/* The result's shape is known only afterwards, and so is whether it can be saved. */
static bool operate(struct run *run)
{
    const struct invocation *invocation = run->invocation;
    return operation_prepare(&run->operation, &run->call, invocation) && open_and_upload(run) &&
           operation_start(&run->operation, &run->call, invocation) && plan_outputs(run, &invocation->saves);
}

static bool compute(struct run *run)
{
    const struct invocation *invocation = run->invocation;
    if (!call_parse(&run->call, invocation, VALUE_FOR_LAUNCH) ||
        (invocation->file && !call_load_or_report(&run->call, invocation)))
        return false;
    operation_choose(&run->operation, &run->call, invocation);
    if (is_operation(run))
        return operate(run);
    return plan_outputs(run, &invocation->saves) && open_and_upload(run) && launch_once(run, invocation);
}

enum exit_status run_command(const struct invocation *invocation)
{
    struct run run = {.invocation = invocation};
    double seconds = 0;

    /* The results are fetched before the timed launches change them, and files change last of all. */
    bool done = compute(&run) && download_results(&run) && (!invocation->time || measure(&run, &seconds)) &&
                print_results(&run) && output_write_all(run.outputs, run.output_count);
    bool is_profiled = done && profile_report(run.call.device, run.outputs, run.output_count);
    if (done && invocation->time && *krn_launch_schedule(run.launch))
        fprintf(stderr, "schedule: %s\n", krn_launch_schedule(run.launch));
    if (done && invocation->time)
        fprintf(stderr, "kernel: %.2f us\n", seconds * 1e6);

    krn_launch_free(run.launch);
    for (size_t index = 0; index < run.output_count; index++)
        output_free(&run.outputs[index]);
    free(run.outputs);
    operation_free(&run.operation);
    call_free(&run.call);
    return is_profiled ? EXIT_OK : EXIT_FAULT;
}
