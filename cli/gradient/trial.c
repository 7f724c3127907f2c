#include "cli/gradient/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/crash.h"
#include "cli/memory.h"
#include "cli/values/generate.h"

static struct subject *end_of(const struct trial *trial)
{
    return trial->subjects + trial->call->count;
}

static double *new_numbers(const struct subject *subject)
{
    return allocate(subject->floats.count, sizeof(double));
}

/* ---- Launches ---- */

static void write_bytes(struct trial *trial, const struct subject *subject, const unsigned char *bytes)
{
    const struct value *value = subject->value;
    if (value->is_array) {
        krn_array_write(value->storage, bytes, ndarray_bytes(&value->array), &trial->error);
        return;
    }
    struct number number = number_load(bytes, value->array.type);
    krn_arg *arg = &trial->call->args[subject - trial->subjects];
    arg->as.parts[0] = number.real;
    arg->as.parts[1] = number.imaginary;
}

static void read_floats(struct trial *trial, struct subject *subject, const krn_array *array, double *numbers)
{
    krn_array_read(array, subject->bytes, ndarray_bytes(&subject->value->array), &trial->error);
    floats_load(&subject->floats, subject->bytes, 0, subject->floats.count, numbers);
}

static void launch(struct trial *trial)
{
    const struct call *call = trial->call;
    krn_run(call->device, call->module, trial->invocation->kernel, trial->invocation->grid, call->args, call->count,
            &trial->error);
}

/* ---- The gradient ---- */

static bool is_float_number(const struct value *value)
{
    return !value->is_array && (value->arg.kind == KRN_ARG_SCALAR || value->arg.kind == KRN_ARG_NUMBER) &&
           !kind_is_whole(type_kind((krn_type)value->arg.type));
}

/* Leaves what was given in the value's own array. */
static bool hold(struct value *value)
{
    if (value->is_array)
        return value_download(value);
    ndarray_set_type(&value->array, (krn_type)value->arg.type);
    if (!ndarray_allocate(&value->array, value->place))
        return false;
    struct number number = number_real(value->arg.as.parts[0]);
    number.imaginary = value->arg.as.parts[1];
    number_store(value->array.data, value->array.type, number);
    return true;
}

static bool open_subject(struct trial *trial, size_t index, const krn_launch *prepared)
{
    struct subject *subject = &trial->subjects[index];
    struct value *value = subject->value;
    bool is_read = is_float_number(value) || (value->is_array && krn_launch_reads(prepared, index));
    subject->is_written = value->is_array && krn_launch_writes(prepared, index);
    if (!is_read && !subject->is_written)
        return true;
    if (!hold(value))
        return false;
    subject->floats = floats_of(&value->array);
    subject->bytes = allocate(ndarray_bytes(&value->array), 1);
    subject->is_source = is_read && subject->floats.count;
    if (subject->is_source) {
        subject->given = new_numbers(subject);
        subject->gradient = new_numbers(subject);
        subject->raised = new_numbers(subject);
        subject->lowered = new_numbers(subject);
        floats_load(&subject->floats, value->array.data, 0, subject->floats.count, subject->given);
    }
    if (subject->is_written && subject->floats.count) {
        subject->seed = new_numbers(subject);
        subject->result = new_numbers(subject);
        subject->above = new_numbers(subject);
        subject->below = new_numbers(subject);
        trial->coarsest = float_coarser(trial->coarsest, subject->floats.coarsest);
    }
    return true;
}

static bool open_subjects(struct trial *trial)
{
    const struct call *call = trial->call;
    krn_launch *prepared = krn_prepare(call->device, call->module, trial->invocation->kernel, trial->invocation->grid,
                                       call->args, call->count, &trial->error);
    crash_watch(call, trial->invocation);
    bool done = prepared, has_source = false;
    for (size_t index = 0; done && index < call->count; index++) {
        done = open_subject(trial, index, prepared);
        has_source |= trial->subjects[index].is_source;
    }
    krn_launch_free(prepared);
    if (done && !(trial->coarsest && has_source))
        trial->refusal = trial->coarsest ? "there is no gradient to check: the kernel reads no float argument"
                                         : "there is no gradient to check: the kernel writes no floats";
    return done && !trial->refusal;
}

/* Each is between 1/2 and 3/2, with either sign, so that no result is hidden. The array is laid out as the output. */
static krn_array *make_seed(struct trial *trial, struct subject *output, uint64_t *state)
{
    const struct floats *floats = &output->floats;
    read_floats(trial, output, output->value->storage, output->result);
    for (size_t index = 0; index < floats->count; index++) {
        uint64_t bits = next_random(state);
        bool is_lost = !isfinite(output->result[index]);
        output->seed[index] = is_lost ? 0 : (bits & 1 ? 1 : -1) * (0.5 + (double)(bits >> 11) * 0x1p-53);
        trial->has_lost_results |= is_lost;
        trial->has_results |= !is_lost;
    }
    floats_store(floats, output->bytes, 0, floats->count, output->seed);
    floats_load(floats, output->bytes, 0, floats->count, output->seed);
    double squares = 0;
    for (size_t index = 0; index < floats->count; index++)
        squares += output->seed[index] != 0 ? pow(output->seed[index] * output->result[index], 2) : 0;
    trial->all_rounding = hypot(trial->all_rounding, sqrt(squares) * float_epsilon(floats->coarsest));
    krn_array *seed = krn_array_copy(trial->call->device, output->value->storage, &trial->error);
    krn_array_write(seed, output->bytes, ndarray_bytes(&output->value->array), &trial->error);
    return seed;
}

/* A number's comes in the widest floats that the device has. */
static void read_gradient(struct trial *trial, struct subject *source, const krn_array *gradient)
{
    if (source->value->is_array) {
        read_floats(trial, source, gradient, source->gradient);
        return;
    }
    double bytes[2] = {0};
    krn_array_read(gradient, bytes, krn_type_size(krn_array_type(gradient)), &trial->error);
    struct number number = number_load(bytes, krn_array_type(gradient));
    for (size_t part = 0; part < source->floats.count; part++)
        source->gradient[part] = part ? number.imaginary : number.real;
}

/* Arrays are named by their storage, so that seeds and gradients lie as their bytes do. */
static void find_gradients(struct trial *trial, krn_tape *tape)
{
    size_t count = trial->call->count, output_count = 0, source_count = 0;
    krn_arg *outputs = allocate(3 * count, sizeof *outputs), *seeds = outputs + count, *sources = seeds + count;
    krn_array **gradients = allocate(count, sizeof(krn_array *));
    uint64_t state = 0;
    for (struct subject *subject = trial->subjects; subject < end_of(trial); subject++) {
        const struct value *value = subject->value;
        if (subject->is_source)
            sources[source_count++] = value->is_array ? krn_array_arg(value->storage) : krn_parameter(value->name);
        if (subject->seed) {
            outputs[output_count] = krn_array_arg(value->storage);
            seeds[output_count++] = krn_array_arg(make_seed(trial, subject, &state));
        }
    }
    krn_tape_gradient(tape, outputs, output_count, seeds, sources, source_count, gradients, &trial->error);
    krn_array **next = gradients;
    for (struct subject *subject = trial->subjects; subject < end_of(trial) && !trial->error; subject++)
        if (subject->is_source)
            read_gradient(trial, subject, *next++);
    for (size_t index = 0; index < source_count; index++)
        krn_array_free(gradients[index]);
    for (size_t index = 0; index < output_count; index++)
        krn_array_free(seeds[index].as.array);
    free(gradients);
    free(outputs);
}

bool trial_start(struct trial *trial, struct call *call, const struct invocation *invocation)
{
    *trial = (struct trial){call, invocation, .subjects = allocate(call->count, sizeof *trial->subjects)};
    for (size_t index = 0; index < call->count; index++)
        trial->subjects[index].value = &call->values[index];
    if (!open_subjects(trial))
        return false;
    krn_tape *tape = krn_tape_begin(call->device, 0, &trial->error);
    launch(trial);
    krn_tape_end(tape, &trial->error);
    if (!trial->error)
        find_gradients(trial, tape);
    krn_tape_free(tape);
    if (!trial->has_results)
        trial->refusal = "there is no gradient to check: nothing that the kernel writes is finite";
    return !trial->error && !trial->refusal;
}

/* ---- Differences ---- */

/* Returns whether the kernel ran to its end. It may well fail on values that it was not given. */
static bool launch_moved(struct trial *trial, const struct probe *probe, double step)
{
    struct subject *source = probe->source;
    const struct ndarray *given = &source->value->array;
    double *moved = step > 0 ? source->raised : source->lowered;
    for (size_t index = probe->first; index < probe->end; index++)
        moved[index] = source->given[index] + step * probe->direction[index];
    memcpy(source->bytes, given->data, ndarray_bytes(given));
    floats_store(&source->floats, source->bytes, probe->first, probe->end, moved);
    floats_load(&source->floats, source->bytes, probe->first, probe->end, moved);
    for (const struct subject *subject = trial->subjects; subject < end_of(trial); subject++)
        if (subject == source || subject->is_written)
            write_bytes(trial, subject, subject == source ? source->bytes : subject->value->array.data);
    launch(trial);
    if (krn_error_status(trial->error) == KRN_ERROR_KERNEL) {
        krn_error_free(trial->error);
        trial->error = NULL;
        return false;
    }
    for (struct subject *subject = trial->subjects; subject < end_of(trial); subject++)
        if (subject->seed)
            read_floats(trial, subject, subject->value->storage, step > 0 ? subject->above : subject->below);
    return !trial->error;
}

/* Each result is subtracted from its own, so those that stay as they were add no rounding. */
static struct difference sum_changes(const struct trial *trial, bool is_aligned)
{
    struct difference sums = {.all_rounding = trial->all_rounding};
    double squares = 0, bend_squares = 0, bends = 0, rounding_squares = 0;
    for (const struct subject *output = trial->subjects; output < end_of(trial); output++) {
        double epsilon = float_epsilon(output->floats.coarsest);
        for (size_t index = 0; output->seed && index < output->floats.count; index++) {
            double seed = output->seed[index], result = output->result[index];
            double rise = output->above[index] - result, fall = result - output->below[index];
            if (seed == 0 || (rise == 0 && fall == 0))
                continue;
            double change = seed * (rise + fall), bend = seed * (rise - fall);
            double rounding = seed * epsilon * (fabs(result) + fabs(rise));
            sums.has_moved = true;
            sums.measured += change;
            sums.lean += bend;
            squares += change * change;
            bends += fabs(bend);
            bend_squares += bend * bend;
            rounding_squares += rounding * rounding;
        }
    }
    sums.size = fmax(sqrt(squares), fabs(sums.measured));
    sums.bend = is_aligned ? bends : sqrt(bend_squares);
    sums.rounding = sqrt(rounding_squares);
    return sums;
}

struct difference trial_measure(struct trial *trial, const struct probe *probe, double step)
{
    const struct subject *source = probe->source;
    bool has_run = launch_moved(trial, probe, step) && launch_moved(trial, probe, -step);
    write_bytes(trial, source, source->value->array.data);
    if (!has_run || trial->error)
        return (struct difference){0};
    /* The source has moved by what its type could hold of the step. */
    double span = 0, foretold = 0;
    for (size_t index = probe->first; index < probe->end; index++) {
        double moved = probe->direction[index] != 0 ? source->raised[index] - source->lowered[index] : 0;
        span = fabs(moved) > fabs(span) ? moved : span;
        foretold += moved != 0 ? moved * source->gradient[index] : 0;
    }
    bool is_single = probe->end - probe->first == 1;
    double width = is_single ? span : 2 * step;
    struct difference sums = sum_changes(trial, probe->is_aligned);
    if (span == 0 || !isfinite(span) || !isfinite(sums.size) || !isfinite(sums.bend) || !isfinite(sums.measured))
        return (struct difference){0};
    return (struct difference){.is_valid = true,
                               .has_moved = sums.has_moved,
                               .by_tape = foretold / width,
                               .measured = sums.measured / width,
                               .size = sums.size / fabs(width),
                               .bend = sums.bend / fabs(width),
                               .lean = sums.lean / width,
                               .rounding = sums.rounding / fabs(width),
                               .all_rounding = sums.all_rounding / fabs(width)};
}

void trial_free(struct trial *trial)
{
    for (struct subject *subject = trial->subjects; subject < end_of(trial); subject++) {
        void *owned[] = {subject->bytes, subject->given,  subject->gradient, subject->raised, subject->lowered,
                         subject->seed,  subject->result, subject->above,    subject->below};
        for (size_t index = 0; index < sizeof owned / sizeof *owned; index++)
            free(owned[index]);
        floats_free(&subject->floats);
    }
    free(trial->subjects);
    krn_error_free(trial->error);
}
