#include "codegen/artifact.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

krn_status artifact_complete(const struct artifact *artifact, int64_t *facts, krn_error **error)
{
    const char *fault = size_rules_apply(&artifact->plan.rules, &artifact->target, facts);
    return fault ? error_at(error, KRN_ERROR_ARGUMENT, &artifact->place, remedy_size, "'%s' cannot be launched: %s",
                            artifact->kernel, fault)
                 : KRN_OK;
}

static bool holds(const struct artifact *artifact, int assumption, const int64_t *facts)
{
    const struct assumption *asked = &artifact->assumptions[assumption];
    return question_answer(asked, facts, artifact->arguments, artifact->argument_count) == asked->answer;
}

bool artifact_allows(const struct artifact *artifact, const int64_t *facts)
{
    for (int i = 0; i < artifact->assumption_count; i++)
        if (artifact->assumptions[i].is_required && !holds(artifact, i, facts))
            return false;
    return true;
}

bool artifact_fits(const struct artifact *artifact, const int64_t *facts)
{
    for (int i = 0; i < artifact->assumption_count; i++)
        if (!holds(artifact, i, facts))
            return false;
    return true;
}

int artifact_misfits(const struct artifact *artifact, const int64_t *facts)
{
    int count = 0;
    for (int i = 0; i < artifact->assumption_count; i++)
        count += !holds(artifact, i, facts);
    return count;
}

bool artifact_must_fold(const struct artifact *artifact, const int64_t *facts)
{
    return !artifact->plan.remapped && !artifact->handwritten &&
           target_folds_block(&artifact->target, facts + FACT_BLOCK);
}

static krn_status beyond_limit(const struct artifact *artifact, const char *what, int axis, int64_t wanted,
                               int64_t limit, krn_error **error)
{
    return error_at(error, KRN_ERROR_UNSUPPORTED, &artifact->place, NULL,
                    "'%s' is launched with %" PRId64 " %s%.1s, but %s allows %" PRId64, artifact->kernel, wanted, what,
                    &"xyz"[axis], artifact -> target.name, limit);
}

/* The user's block must suit the device even where it is remapped, so that an error does not depend on the size. */
static krn_status check_block(const struct artifact *artifact, const int64_t *facts, krn_error **error)
{
    const struct target *target = &artifact->target;
    const int64_t *block = facts + FACT_BLOCK;
    bool is_folded = artifact->plan.remapped && target_folds_block(target, block);
    for (int axis = 0; !is_folded && axis < 3; axis++)
        if (block[axis] > target->block_limit[axis])
            return beyond_limit(artifact, "threads in a block along ", axis, block[axis], target->block_limit[axis],
                                error);
    int64_t threads = block[0] * block[1] * block[2], shared = facts[FACT_SHARED] + artifact->static_shared_bytes;
    int64_t most = artifact->handwritten || is_folded ? target_stated_threads(target) : target->block_threads;
    int64_t physical = artifact->plan.axes[0].block * artifact->plan.axes[1].block * artifact->plan.axes[2].block;
    if (is_folded)
        threads = physical;
    if (threads > most)
        return beyond_limit(artifact, "threads in a block", 3, threads, most, error);
    if (shared > target->shared_bytes)
        return beyond_limit(artifact, "bytes of shared memory in a block", 3, shared, target->shared_bytes, error);
    /* The arrays that a schedule adds are sized for its own block. */
    if (artifact->plan.remapped && physical < threads)
        threads = physical;
    int64_t private_bytes = artifact->plan.rules.private_bytes * threads;
    /* Those that have moved to the state take no room on a stack. */
    if (artifact->plan.rounds.thread_bytes && artifact->private_bytes < artifact->plan.rules.private_bytes)
        private_bytes = artifact->private_bytes * threads;
    if (target->block_private_bytes && private_bytes > target->block_private_bytes)
        return beyond_limit(artifact, "bytes of local arrays in a block", 3, private_bytes, target->block_private_bytes,
                            error);
    return KRN_OK;
}

/* Such a launch is whole blocks. */
static void measure_state(const struct round_plan *rounds, const int64_t *facts, struct geometry *geometry)
{
    int64_t blocks = 1, threads = facts[FACT_BLOCK] * facts[FACT_BLOCK + 1] * facts[FACT_BLOCK + 2];
    for (int axis = 0; axis < 3; axis++)
        blocks = saturate((wide_int)blocks * geometry->grid[axis]);
    int64_t for_block =
        state_aligned(threads) * rounds->thread_bytes + rounds->block_bytes + state_aligned(facts[FACT_SHARED]);
    geometry->threads = saturate((wide_int)blocks * threads);
    geometry->state_bytes = saturate(STATE_HEAD_BYTES + (wide_int)blocks * for_block);
}

krn_status artifact_geometry(const struct artifact *artifact, const int64_t *facts, struct geometry *geometry,
                             krn_error **error)
{
    krn_status status = check_block(artifact, facts, error);
    const struct shared_tail *tail = &artifact->plan.tail;
    geometry->shared_bytes = facts[FACT_SHARED];
    if (facts[FACT_SHARED] <= tail->limit)
        geometry->shared_bytes += tail->bytes + (tail->grain ? facts[FACT_SHARED] / tail->grain : 0);
    for (int axis = 0; status == KRN_OK && axis < 3; axis++) {
        struct axis_plan plan = {axis, facts[FACT_BLOCK + axis], 0, 0};
        if (artifact->plan.remapped)
            plan = artifact->plan.axes[axis];
        if (!plan.covered)
            plan.covered = facts[FACT_BLOCK + axis];
        int64_t size = facts[FACT_SIZE + plan.logical_axis], blocks = size / plan.covered + (size % plan.covered != 0);
        geometry->block[axis] = plan.block;
        geometry->grid[axis] = plan.most && blocks > plan.most ? plan.most : blocks;
        if (geometry->grid[axis] > artifact->target.grid_limit[axis])
            status = beyond_limit(artifact, "blocks along ", plan.logical_axis, blocks,
                                  artifact->target.grid_limit[axis], error);
    }
    if (status == KRN_OK && artifact->plan.rounds.thread_bytes)
        measure_state(&artifact->plan.rounds, facts, geometry);
    return status;
}

void artifact_pack(const struct artifact *artifact, const int64_t *facts, uint64_t *cells)
{
    for (int i = 0; i < artifact->parameter_count; i++) {
        const struct parameter *parameter = &artifact->parameters[i];
        int64_t fact = facts[parameter->fact];
        double real;
        memcpy(&real, &fact, sizeof real);
        if (parameter->kind == PARAMETER_ARRAY)
            cells[i] = (uint64_t)fact;
        else if (parameter->kind == PARAMETER_VALUE && type_is_float(parameter->type))
            type_write_float(parameter->type, &cells[i], real);
        else if (parameter->kind == PARAMETER_VALUE)
            type_write_whole(parameter->type, &cells[i], parameter->divisor ? fact / parameter->divisor : fact);
    }
}

const char *artifact_write_index(const char *form, int64_t offset, char index[FAULT_INDEX_SIZE])
{
    size_t length = 0;
    *index = '\0';
    form++;
    for (int axis = 0; axis < KRN_MAX_RANK && *form == ' '; axis++) {
        char *end;
        int64_t stride = strtoll(form, &end, 10), steps = stride > 0 ? offset / stride : 0;
        length += (size_t)snprintf(index + length, FAULT_INDEX_SIZE - length, "%s%" PRId64, axis ? ", " : "", steps);
        offset -= steps * stride;
        form = end;
    }
    return form;
}

krn_status artifact_report_fault(const struct artifact *artifact, const uint64_t *words, krn_error **error)
{
    /* A kernel that writes out of bounds can spoil the buffer. */
    if (words[FAULT_SITE] < 1 || words[FAULT_SITE] > (uint64_t)artifact->fault_site_count)
        return error_at(error, KRN_ERROR_KERNEL, &artifact->place, remedy_checked, "'%s' wrote outside its arrays",
                        artifact->kernel);
    const struct fault_site *site = &artifact->fault_sites[words[FAULT_SITE] - 1];
    /* Room for the user's whole text, for each value even if it becomes an index, and for the words around them. */
    size_t room = strlen(site->message) + strlen(artifact->kernel) + (size_t)FAULT_INDEX_SIZE * FAULT_WORDS, length = 0;
    char *message = malloc(room);
    if (!message)
        return error_out_of_memory(error);
    int word = FAULT_VALUES;
    for (const char *at = site->message; *at; at++) {
        if (*at != 1 || word == FAULT_WORDS) {
            message[length++] = *at;
        } else if (at[1] == 3 && at[2] == ' ') {
            at = artifact_write_index(at + 1, (int64_t)words[word++], message + length) - 1;
            length += strlen(message + length);
        } else {
            length += (size_t)snprintf(message + length, room - length, "%" PRId64, (int64_t)words[word++]);
        }
    }
    const uint64_t *thread = words + FAULT_THREAD;
    /* A fault with no place is an array operation's own, whose threads mean nothing to the user. */
    if (site->place.line)
        snprintf(message + length, room - length, ", in thread (%" PRIu64 ", %" PRIu64 ", %" PRIu64 ") of '%s'",
                 thread[0], thread[1], thread[2], artifact->kernel);
    else
        snprintf(message + length, room - length, ", in '%s'", artifact->kernel);
    krn_status status =
        error_add(error, KRN_ERROR_KERNEL,
                  &(struct diagnostic){.place = site->place, .message = message, .exception = site->exception});
    free(message);
    return status;
}

#define KEEP(arena, items, count) arena_copy(arena, items, sizeof *(items) * (size_t)(count))

static void keep_place(struct arena *arena, struct place *place)
{
    place->file = arena_keep(arena, place->file);
    place->line_text = arena_keep(arena, place->line_text);
}

static void keep_scheduling(struct artifact *artifact)
{
    struct arena *arena = &artifact->arena;
    artifact->schedule = arena_keep(arena, artifact->schedule);
    artifact->why_untunable = arena_keep(arena, artifact->why_untunable);
    artifact->candidates = KEEP(arena, artifact->candidates, artifact->candidate_count);
    for (int i = 0; i < artifact->candidate_count; i++)
        artifact->candidates[i] = arena_keep(arena, artifact->candidates[i]);
}

void artifact_keep_parts(struct artifact *artifact)
{
    struct arena *arena = &artifact->arena;
    artifact->target.name = arena_keep(arena, artifact->target.name);
    artifact->kernel = arena_keep(arena, artifact->kernel);
    artifact->entry = arena_keep(arena, artifact->entry);
    artifact->source = arena_keep(arena, artifact->source);
    keep_place(arena, &artifact->place);
    artifact->assumptions = KEEP(arena, artifact->assumptions, artifact->assumption_count);
    keep_scheduling(artifact);

    artifact->findings = KEEP(arena, artifact->findings, artifact->finding_count);
    for (int i = 0; i < artifact->finding_count; i++) {
        artifact->findings[i].path = arena_keep(arena, artifact->findings[i].path);
        artifact->findings[i].answer = arena_keep(arena, artifact->findings[i].answer);
    }

    struct argument_use *uses = KEEP(arena, artifact->arguments, artifact->argument_count);
    for (int i = 0; i < artifact->argument_count; i++)
        uses[i].parameter = arena_keep(arena, uses[i].parameter);
    artifact->arguments = uses;

    struct argument *given = KEEP(arena, artifact->given, artifact->argument_count);
    for (int i = 0; i < artifact->argument_count; i++)
        given[i] = (struct argument){.kind = given[i].kind,
                                     .type = given[i].type,
                                     .rank = given[i].rank,
                                     .width = given[i].width,
                                     .record = record_copy(arena, given[i].record)};
    artifact->given = given;

    struct parameter *parameters = KEEP(arena, artifact->parameters, artifact->parameter_count);
    for (int i = 0; i < artifact->parameter_count; i++)
        if (parameters[i].data)
            parameters[i].data = arena_copy(arena, parameters[i].data, parameters[i].data_size);
    artifact->parameters = parameters;

    struct fault_site *sites = KEEP(arena, artifact->fault_sites, artifact->fault_site_count);
    for (int i = 0; i < artifact->fault_site_count; i++) {
        keep_place(arena, &sites[i].place);
        sites[i].message = arena_keep(arena, sites[i].message);
        sites[i].exception = arena_keep(arena, sites[i].exception);
    }
    artifact->fault_sites = sites;

    struct size_rules *rules = &artifact->plan.rules;
    rules->no_size_reason = arena_keep(arena, rules->no_size_reason);
    for (int axis = 0; axis < 3; axis++) {
        rules->size[axis].steps = KEEP(arena, rules->size[axis].steps, rules->size[axis].count);
        rules->block[axis].steps = KEEP(arena, rules->block[axis].steps, rules->block[axis].count);
    }
}

static bool try_to_keep_parts(struct artifact *artifact)
{
    jmp_buf escape;
    artifact->arena = (struct arena){.escape = &escape};
    if (setjmp(escape))
        return false;
    artifact_keep_parts(artifact);
    return true;
}

struct artifact *artifact_copy(const struct artifact *artifact)
{
    struct artifact *copy = malloc(sizeof *copy);
    if (copy && !try_to_keep_parts(memcpy(copy, artifact, sizeof *copy))) {
        artifact_free(copy);
        return NULL;
    }
    return copy;
}

void artifact_free(struct artifact *artifact)
{
    if (artifact)
        arena_free(&artifact->arena);
    free(artifact);
}
