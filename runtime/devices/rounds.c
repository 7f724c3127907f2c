#include "runtime/devices/rounds.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"

/* A wait costs as much as ten or so short rounds, and a round after the last is wasted. So a batch is a fraction of the
 * rounds before it. The largest keeps down what a driver must hold, and what still runs after Ctrl-C. */
enum { SMALLEST_BATCH = 4, BATCH_DIVISOR = 4, LARGEST_BATCH = 128 };

/* The first thread usually shows that the kernel goes on, so the reads start small. */
enum { FEWEST_PLACES_READ = 256, MOST_PLACES_READ = 1 << 18 };

static krn_status take_state(struct rounds *rounds, krn_error **error)
{
    const struct artifact *artifact = rounds->dispatch.artifact;
    int64_t bytes = rounds->dispatch.geometry.state_bytes;
    krn_error *failure = NULL;
    if (bytes <= rounds->queue->root->description.memory_bytes)
        rounds->state = pool_take(rounds->queue, (size_t)bytes, false, &failure);
    if (rounds->state || (failure && krn_error_status(failure) != KRN_ERROR_MEMORY))
        return failure_hand_over(failure, error);
    krn_error_free(failure);
    return error_at(error, KRN_ERROR_MEMORY, &artifact->place, "launch fewer blocks, and let each thread loop",
                    "'%s' synchronises the whole grid, so it needs %" PRId64 " bytes for what its %" PRId64
                    " threads keep, and %s has no room for them",
                    artifact->kernel, bytes, rounds->dispatch.geometry.threads, artifact->target.name);
}

krn_status rounds_begin(struct rounds *rounds, krn_device *queue, const struct dispatch *dispatch, krn_error **error)
{
    const struct artifact *artifact = dispatch->artifact;
    *rounds = (struct rounds){.queue = queue, .dispatch = *dispatch, .asked_at = system_seconds()};
    rounds->dispatch.parameters = calloc((size_t)artifact->parameter_count + 1, sizeof(void *));
    if (!rounds->dispatch.parameters)
        return error_out_of_memory(error);
    krn_status status = take_state(rounds, error);
    if (!rounds->state)
        return status;
    block_note_user(rounds->state, queue->serial);
    for (int i = 0; i < artifact->parameter_count; i++)
        rounds->dispatch.parameters[i] =
            artifact->parameters[i].kind == PARAMETER_STATE ? &rounds->state->buffer : dispatch->parameters[i];
    if (dispatch->facts)
        rounds->timing = profiler_begin(queue, false);
    size_t bytes = STATE_HEAD_BYTES + sizeof(int32_t) * (size_t)dispatch->geometry.threads;
    return queue->backend->zero(queue->context, rounds->state->buffer, bytes, false, error);
}

krn_status rounds_queue(struct rounds *rounds, krn_error **error)
{
    int64_t counted = rounds->dispatch.artifact->plan.rounds.count;
    int64_t batch = SMALLEST_BATCH + rounds->queued / BATCH_DIVISOR;
    batch = counted ? counted : batch < LARGEST_BATCH ? batch : LARGEST_BATCH;
    krn_status status = KRN_OK;
    for (int64_t i = 0; status == KRN_OK && i < batch; i++)
        status = rounds->queue->backend->launch(rounds->queue->context, &rounds->dispatch, error);
    rounds->queued += batch;
    rounds->is_over = counted;
    return status;
}

static krn_status read_state(const struct rounds *rounds, int64_t offset, int32_t *words, int64_t count,
                             krn_error **error)
{
    return rounds->queue->backend->read(rounds->queue->context, rounds->state->buffer, (size_t)offset, words,
                                        sizeof *words * (size_t)count, true, error);
}

/* Moves `ended_threads` up to the first thread that waits at a barrier. */
static krn_status pass_ended_threads(struct rounds *rounds, krn_error **error)
{
    int64_t threads = rounds->dispatch.geometry.threads;
    for (int64_t most = FEWEST_PLACES_READ; rounds->ended_threads < threads; most = MOST_PLACES_READ) {
        int64_t count = threads - rounds->ended_threads < most ? threads - rounds->ended_threads : most, ended = 0;
        int32_t *places = malloc(sizeof *places * (size_t)count);
        if (!places)
            return error_out_of_memory(error);
        int64_t offset = STATE_HEAD_BYTES + (int64_t)sizeof *places * rounds->ended_threads;
        krn_status status = read_state(rounds, offset, places, count, error);
        while (status == KRN_OK && ended < count && places[ended] == PLACE_ENDED)
            ended++;
        free(places);
        rounds->ended_threads += ended;
        if (ended < count)
            return status;
    }
    return KRN_OK;
}

krn_status rounds_await(struct rounds *rounds, krn_error **error)
{
    int32_t has_failed = 0;
    krn_status status = interrupt_await_queue(rounds->queue, error);
    /* A wait that is soon over never asks the program, and there may be no end to such waits. */
    if (status == KRN_OK && system_seconds() - rounds->asked_at > SECONDS_BETWEEN_QUESTIONS) {
        status = interrupt_ask(rounds->queue->root, "the launch", error);
        rounds->asked_at = system_seconds();
    }
    if (status == KRN_OK && rounds->dispatch.artifact->fault_site_count)
        status = read_state(rounds, 0, &has_failed, 1, error);
    if (status == KRN_OK && !has_failed)
        status = pass_ended_threads(rounds, error);
    rounds->is_over = has_failed || rounds->ended_threads == rounds->dispatch.geometry.threads;
    return status;
}

void rounds_end(struct rounds *rounds, krn_status status)
{
    if (rounds->timing.is_wanted)
        profiler_end_launch(rounds->queue, &rounds->timing, status, &rounds->dispatch);
    pool_give(rounds->queue->root, rounds->state);
    free(rounds->dispatch.parameters);
}
