/* Begins and ends a tape, and adds its entries. */
#include <stdlib.h>

#include "runtime/arrays/record.h"
#include "runtime/failure.h"
#include "runtime/launches/by_value.h"
#include "runtime/modules/module.h"
#include "runtime/tape/tape.h"

krn_tape *tape_recording(const krn_device *queue)
{
    struct tapes *tapes = queue ? &queue->root->tapes : NULL;
    if (!tapes || !tapes_exist(tapes))
        return NULL;
    lock_acquire(&tapes->lock);
    krn_tape *own = tapes->first;
    while (own && (own->thread != thread_identity() || own->state != TAPE_RECORDING))
        own = own->next;
    lock_release(&tapes->lock);
    return own;
}

bool tape_refuses(const krn_device *queue, const char *what, krn_error **error)
{
    return tape_recording(queue) && error_at(error, KRN_ERROR_ARGUMENT, NULL, "end the tape first",
                                             "%s is not possible while a tape records", what) != KRN_OK;
}

krn_tape *tape_pause(const krn_device *queue)
{
    krn_tape *tape = tape_recording(queue);
    if (tape)
        tape->state = TAPE_PAUSED;
    return tape;
}

void tape_resume(krn_tape *tape)
{
    if (tape)
        tape->state = TAPE_RECORDING;
}

krn_tape *krn_tape_begin(krn_device *device, int64_t memory_bytes, krn_error **error)
{
    if (!failure_admits(device, "device", error) || tape_refuses(device, "a second tape", error) ||
        recording_refuses(device, "a tape", "record the graph first, and start it on the tape", error))
        return NULL;
    krn_tape *tape = memory_bytes < 0 ? NULL : calloc(1, sizeof *tape);
    if (!tape) {
        if (memory_bytes < 0)
            error_set(error, KRN_ERROR_ARGUMENT, "a tape's memory cannot be negative");
        else
            error_out_of_memory(error);
        return NULL;
    }
    tape->queue = device_retain(device);
    tape->thread = thread_identity();
    tape->arena.escape = &tape->escape;
    tape->epoch = 1;
    tape->budget = memory_bytes;
    struct tapes *tapes = &device->root->tapes;
    lock_acquire(&tapes->lock);
    tape->next = tapes->first;
    tapes->first = tape;
    lock_release(&tapes->lock);
    return tape;
}

krn_status krn_tape_end(krn_tape *tape, krn_error **error)
{
    bool has_ended = tape && tape->state == TAPE_ENDED;
    if (tape)
        tape->state = TAPE_ENDED;
    if (!failure_admits(tape, "tape", error))
        return failure_refusal(error);
    return has_ended ? error_set(error, KRN_ERROR_ARGUMENT, "the tape has ended already") : KRN_OK;
}

int64_t krn_tape_bytes(const krn_tape *tape)
{
    return tape ? tape->most_bytes : 0;
}

void krn_tape_free(krn_tape *tape)
{
    if (!tape)
        return;
    struct tapes *tapes = &tape->queue->root->tapes;
    lock_acquire(&tapes->lock);
    if (tapes->first == tape)
        tapes->first = tape->next;
    for (krn_tape *other = tapes->first; other; other = other->next)
        other->next = other->next == tape ? tape->next : other->next;
    lock_release(&tapes->lock);
    for (int i = 0; i < tape->regions.count; i++) {
        const struct region *region = tape->regions.items[i];
        for (int j = 0; j < region->saves.count; j++)
            memory_release(region->saves.items[j].copy.memory);
        for (int j = 0; j < region->memories.count; j++)
            memory_release(region->memories.items[j]);
    }
    for (int i = 0; i < tape->entries.count; i++)
        for (int j = 0; j < tape->entries.items[i].use_count; j++)
            memory_release(tape->entries.items[i].uses[j].result.memory);
    for (int i = 0; i < tape->modules.count; i++)
        krn_module_free(tape->modules.items[i]);
    krn_error_free(tape->failure);
    arena_free(&tape->arena);
    krn_close(tape->queue);
    free(tape);
}

/* ---- Entries ---- */

krn_status tape_report_spoiled(const struct region *region, const char *when, krn_error **error)
{
    static const char hint[] =
        "make the change in a kernel on the tape, or on a copy, or after the derivative is taken";
    if (region->parameter)
        return error_at(error, KRN_ERROR_ARGUMENT, NULL, hint,
                        "the array that was passed as '%s' of '%s' has been changed behind the tape's back, %s",
                        region->parameter, region->kernel, when);
    return error_at(error, KRN_ERROR_ARGUMENT, NULL, hint,
                    "an array of an array operation has been changed behind the tape's back, %s", when);
}

/* A first use that only writes needs no save: what it leaves alone is as good afterwards, and a replay writes the rest
 * again. No copy of a host array can be put off, since the program may free it at any time. */
static krn_status take_use(krn_tape *tape, krn_device *queue, struct use *use, struct memory *memory, krn_error **error)
{
    bool is_first = !region_find(tape, use->stretch), is_on_host = use->stretch.space == SPACE_OF_HOST;
    bool is_blank = use->was_blank = is_first && memory && memory->is_blank;
    int64_t bytes = (int64_t)stretch_bytes(use->stretch);
    struct region *region = use->region = region_take(tape, use->stretch, memory);
    if (is_first) {
        region->type = use->type;
        region->record = use->record;
        region->is_temporary = is_blank && bytes == memory->end && bytes;
    }
    region->last_entry = tape->entries.count - 1;
    if (region->is_spoiled && !tape->failure)
        tape_report_spoiled(region, "between two launches that use it", &tape->failure);
    if (use->writes) {
        tape->largest_bytes = bytes > tape->largest_bytes ? bytes : tape->largest_bytes;
        tape->rewritten_bytes += ++region->writes == 2 ? bytes : 0;
    }
    if (is_blank)
        memory->is_blank = false;
    bool must_save = is_blank || is_on_host || (use->writes && (use->reads || !is_first));
    return must_save && bytes ? tape_save(tape, queue, use, is_blank, error) : KRN_OK;
}

static struct entry *add_entry(krn_tape *tape, krn_device *queue, int use_count)
{
    if (queue != tape->queue && tape->queue != queue->root) {
        krn_device *stream = tape->queue;
        tape->queue = device_retain(queue->root);
        krn_close(stream);
    }
    struct entry entry = {.uses = NEW_ARRAY(&tape->arena, struct use, use_count)};
    PUSH(&tape->arena, tape->entries, entry);
    tape->is_in_entry = true;
    return &tape->entries.items[tape->entries.count - 1];
}

/* Compares a host array with what launches have left in it, or with `updates` notes what it holds now. */
static bool match_host(krn_tape *tape, struct stretch stretch, bool updates)
{
    bool is_same = true, is_known = false;
    for (const struct host_copy *copy = tape->host_copies.items;
         copy < tape->host_copies.items + tape->host_copies.count; copy++) {
        if (!stretches_meet(copy->stretch, stretch))
            continue;
        struct stretch both = {SPACE_OF_HOST, copy->stretch.start > stretch.start ? copy->stretch.start : stretch.start,
                               copy->stretch.end < stretch.end ? copy->stretch.end : stretch.end};
        char *known = copy->bytes + (both.start - copy->stretch.start);
        if (updates)
            memcpy(known, stretch_on_host(both), stretch_bytes(both));
        is_same &= updates || !memcmp(known, stretch_on_host(both), stretch_bytes(both));
        is_known |= stretch_holds(copy->stretch, stretch);
    }
    if (updates && !is_known && stretch_bytes(stretch)) {
        struct host_copy copy = {stretch, arena_copy(&tape->arena, stretch_on_host(stretch), stretch_bytes(stretch))};
        PUSH(&tape->arena, tape->host_copies, copy);
    }
    return is_same;
}

static krn_status end_entry(krn_tape *tape, krn_device *queue, krn_error **error)
{
    struct entry *entry = &tape->entries.items[tape->entries.count - 1];
    krn_error *failure = NULL;
    tape->is_in_entry = false;
    for (struct use *use = entry->uses; !failure && use < entry->uses + entry->use_count; use++) {
        if (use->stretch.space == SPACE_OF_HOST)
            match_host(tape, use->stretch, true);
        if (use->writes && !entry->is_repeatable && stretch_bytes(use->stretch))
            use->result = tape_snapshot(tape, queue, use, &failure);
    }
    tape_review(tape);
    return failure_hand_over(failure, error);
}

static krn_status begin_write(krn_tape *tape, krn_device *queue, struct use use, struct memory *memory,
                              krn_error **error)
{
    struct entry *entry = add_entry(tape, queue, 1);
    entry->uses[0] = use;
    entry->uses[0].reads = false;
    entry->uses[0].writes = true;
    entry->uses[0].record = record_copy(&tape->arena, use.record);
    krn_status status = take_use(tape, queue, entry->uses, memory, error);
    entry->use_count = 1;
    return status;
}

static struct use use_of_operand(const krn_launch *launch, const struct operand *operand)
{
    const struct argument *argument = &launch->family->arguments[operand->argument];
    const struct argument_use *use = &launch->dispatch.artifact->arguments[operand->argument];
    return (struct use){.argument = operand->argument,
                        .stretch = stretch_of_operand(operand),
                        .layout = operand->layout,
                        .type = argument->type,
                        .record = argument->record,
                        .reads = use->read,
                        .writes = use->written};
}

static krn_status note_host_changes(krn_tape *tape, const krn_launch *launch, krn_error **error)
{
    krn_status status = KRN_OK;
    for (int i = 0; status == KRN_OK && i < launch->call.operand_count; i++) {
        struct use use = use_of_operand(launch, &launch->call.operands[i]);
        if (use.stretch.space != SPACE_OF_HOST || match_host(tape, use.stretch, false))
            continue;
        status = begin_write(tape, launch->device, use, NULL, error);
        tape->entries.items[tape->entries.count - 1].is_stray = true;
        status = status == KRN_OK ? end_entry(tape, launch->device, error) : status;
    }
    return status;
}

static void keep_call(krn_tape *tape, struct entry *entry, const krn_launch *launch)
{
    const struct call *call = &launch->call;
    int known = tape->modules.count - 1;
    while (known >= 0 && tape->modules.items[known] != launch->module)
        known--;
    if (known < 0) {
        PUSH(&tape->arena, tape->modules, launch->module);
        module_retain(launch->module);
    }
    entry->args = arena_copy(&tape->arena, call->args, sizeof *call->args * (size_t)call->count);
    for (int i = 0; i < call->count; i++) {
        const struct argument *argument = &launch->family->arguments[i];
        entry->args[i].name = argument->name;
        if (argument->kind == ARGUMENT_EXPRESSION)
            entry->args[i].as.text = argument->text;
        else if (argument_is_by_value(argument))
            by_value_keep(&tape->arena, &entry->args[i], argument);
    }
    entry->family = launch->family;
    entry->is_repeatable = launch->dispatch.artifact->is_repeatable;
    entry->has_barriers = launch->dispatch.artifact->plan.rules.needs_whole_blocks;
    if (launch->dispatch.artifact->fault_site_count)
        tape->may_have_failed = true;
    memcpy(entry->grid, call->facts, sizeof entry->grid);
}

/* Arrays that are read go first, so that one which overlaps them is known to need a save. */
static krn_status begin_launch(krn_tape *tape, const krn_launch *launch, krn_error **error)
{
    const struct call *call = &launch->call;
    krn_status status = note_host_changes(tape, launch, error);
    if (status != KRN_OK)
        return status;
    struct entry *entry = add_entry(tape, launch->device, call->operand_count);
    keep_call(tape, entry, launch);
    for (int turn = 0; turn < 2; turn++)
        for (int i = 0; status == KRN_OK && i < call->operand_count; i++) {
            struct use use = use_of_operand(launch, &call->operands[i]);
            if (use.reads == turn)
                continue;
            entry->uses[i] = use;
            status = take_use(tape, launch->device, &entry->uses[i], call->operands[i].memory, error);
            if (status == KRN_OK && !launch->driver && !entry->uses[i].region->parameter) {
                entry->uses[i].region->parameter = launch->family->model->arguments[use.argument].parameter;
                entry->uses[i].region->kernel = launch->family->model->kernel;
            }
        }
    entry->use_count = status == KRN_OK ? call->operand_count : 0;
    return status;
}

/* After a failure the tape lacks some of what has happened. */
static krn_status give_up(krn_tape *tape, krn_status status)
{
    tape->is_in_entry = false;
    if (status != KRN_OK && !tape->failure)
        error_set(&tape->failure, KRN_ERROR_ARGUMENT, "the tape has no derivatives, since some of its work failed");
    return status;
}

krn_status tape_before_launch(const krn_launch *launch, krn_error **error)
{
    krn_tape *tape = tape_recording(launch->device);
    for (int i = 0; i < launch->call.operand_count; i++) {
        const struct operand *operand = &launch->call.operands[i];
        if (!launch->dispatch.artifact->arguments[operand->argument].written)
            continue;
        tapes_spoil(launch->device->root, tape, stretch_of_operand(operand));
        if (!tape && operand->memory && operand->memory->is_blank)
            operand->memory->is_blank = false;
    }
    if (!tape)
        return KRN_OK;
    if (setjmp(tape->escape))
        return give_up(tape, error_out_of_memory(error));
    krn_status status = begin_launch(tape, launch, error);
    return status == KRN_OK ? status : give_up(tape, status);
}

void tape_note_change(const krn_array *array)
{
    krn_device *root = array->memory->device;
    array->memory->is_blank = false;
    if (root && tapes_exist(&root->tapes))
        tapes_spoil(root, NULL, stretch_of_array(array));
}

void tape_note_empty(const krn_device *queue)
{
    krn_tape *tape = tape_recording(queue);
    if (tape)
        tape->has_empty_work = true;
}

void tape_note_fault(krn_device *root)
{
    lock_acquire(&root->tapes.lock);
    for (krn_tape *tape = root->tapes.first; tape; tape = tape->next)
        tape->has_failed = tape->may_have_failed;
    lock_release(&root->tapes.lock);
}

/* The first write to an array that was made on the tape counts as what it held from the start, so the tape needs no
 * copy of it. */
krn_status tape_before_write(krn_device *queue, const krn_array *array, krn_error **error)
{
    if (!queue || !tapes_exist(&queue->root->tapes) || array->memory->host)
        return KRN_OK;
    krn_tape *tape = tape_recording(queue);
    struct use use = {.stretch = stretch_of_array(array),
                      .layout = array->layout,
                      .type = array->memory->type,
                      .record = array->memory->record};
    bool is_start = array->memory->is_blank;
    array->memory->is_blank = false;
    tapes_spoil(queue->root, tape, use.stretch);
    if (!tape || (is_start && !region_find(tape, use.stretch)))
        return KRN_OK;
    if (setjmp(tape->escape))
        return give_up(tape, error_out_of_memory(error));
    krn_status status = begin_write(tape, queue, use, array->memory, error);
    return status == KRN_OK ? status : give_up(tape, status);
}

krn_status tape_after_work(krn_device *queue, krn_status status, krn_error **error)
{
    krn_tape *tape = tape_recording(queue);
    if (!tape || !tape->is_in_entry)
        return status;
    if (status != KRN_OK)
        return give_up(tape, status);
    if (setjmp(tape->escape))
        return give_up(tape, error_out_of_memory(error));
    return give_up(tape, end_entry(tape, queue, error));
}
