/* Passes the short rows that threads store through shared memory, so that neighbouring threads store neighbouring
 * elements. Otherwise each store of a warp touches as many sectors as the whole rows fill.
 *
 *     out[i, 0] = a             staged[thread, 0] = a
 *     out[i, 1] = b      =>     staged[thread, 1] = b
 *                               the block copies what was staged to out, element by element
 *
 * Legal where all of a thread's stores to the array lie within 32 elements, and no load of it can follow one. */
#include "ir/schedule/scheduler.h"

enum { LONGEST_ROW = 32 /* the bits of a mask */ };

struct row {
    struct memory *memory;
    struct access first;
    int64_t low, high; /* in elements, from the first store */
};

static const char *find_row(struct scheduler *scheduler, const char *name, struct row *row)
{
    const struct block *body = &scheduler->kernel->entry->body;
    struct accesses accesses = accesses_in(scheduler->arena, body);
    *row = (struct row){0};
    for (int i = 0; i < accesses.list.count; i++) {
        const struct access *access = &accesses.list.items[i];
        if (access->memory->space != SPACE_GLOBAL || !text_equal(access->memory->name, name) ||
            (!access->writes && !row->memory))
            continue;
        if (!row->memory)
            *row = (struct row){.memory = access->memory, .first = *access};
        scheduler->culprit = access->stmt->position;
        int64_t distance = 0;
        if (!access->writes || access->stmt->kind != STMT_STORE || !access->memory->exclusive)
            return "a load may follow a store, or the array has atomics or overlaps another";
        if (stmt_enclosing_loop(body, access->stmt))
            return "a store is in a loop";
        if (!dependence_distance(&row->first, access, &distance) || !polynomial_is_steady(&access->place) ||
            access->stmt->operands[1]->type != row->memory->type || distance - row->low >= LONGEST_ROW ||
            row->high - distance >= LONGEST_ROW)
            return "the stores are not to one row of up to 32 elements";
        row->low = distance < row->low ? distance : row->low;
        row->high = distance > row->high ? distance : row->high;
    }
    return row->memory ? NULL : "no argument of that name is stored to, and only stores are staged";
}

int stage_row_length(struct scheduler *scheduler, const struct memory *memory)
{
    struct row row;
    return find_row(scheduler, memory->name, &row) ? 0 : (int)(row.high - row.low + 1);
}

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    if (mapping_lanes(&scheduler->mapping) > 1)
        return "it cannot go with lanes";
    const char *conflict = together_check(scheduler, step);
    return conflict ? conflict : find_row(scheduler, step->array, &(struct row){0});
}

struct stager {
    struct scheduler *scheduler;
    struct row row;
    int64_t length, pitch; /* an odd pitch keeps neighbouring threads in different banks */
    struct memory *values;
    struct variable *start, *mask; /* of the thread's row: its offset, and a bit for each element that was stored */
    struct expr *thread;
};

static struct expr *staged_at(const struct stager *stager, struct expr *thread, struct expr *element)
{
    struct arena *arena = stager->scheduler->arena;
    return expr_address(arena, OP_ADD, expr_address(arena, OP_MULTIPLY, thread, expr_int64(arena, stager->pitch)),
                        element);
}

static void redirect(struct stmt *stmt, void *state)
{
    const struct stager *stager = state;
    struct arena *arena = stager->scheduler->arena;
    if (stmt->memory != stager->row.memory)
        return;
    struct access access = access_of_write(stmt);
    int64_t distance = 0;
    dependence_distance(&stager->row.first, &access, &distance);
    struct expr *element = expr_int64(arena, distance - stager->row.low);
    struct block block = {0};
    block_store(arena, &block, stmt->position, stager->values, staged_at(stager, stager->thread, element),
                stmt->operands[1]);
    block_assign(arena, &block, stmt->position, stager->start,
                 expr_binary(arena, OP_SUBTRACT, expr_cast(arena, KRN_INT32, stmt->operands[0]),
                             expr_cast(arena, KRN_INT32, element)));
    block_assign(arena, &block, stmt->position, stager->mask,
                 expr_binary(arena, OP_BIT_OR, expr_variable(arena, stager->mask),
                             expr_integer(arena, KRN_UINT32, (wide_int)1 << element->range.low)));
    stmt_replace(stmt, block);
}

static struct memory *publish(struct scheduler *scheduler, struct expr *thread, struct variable *variable)
{
    struct memory *memory = together_memory(scheduler, arena_format(scheduler->arena, "%ss", variable->name),
                                            variable->type, together_threads(scheduler));
    block_store(scheduler->arena, &scheduler->closing, (struct position){0}, memory, thread,
                expr_variable(scheduler->arena, variable));
    return memory;
}

static void copy_out(const struct stager *stager, struct block *block)
{
    struct scheduler *scheduler = stager->scheduler;
    struct arena *arena = scheduler->arena;
    struct position position = stager->row.first.stmt->position;
    struct memory *starts = publish(scheduler, stager->thread, stager->start);
    schedule_remark(arena, scheduler->closing.last,
                    "Each thread shows where its row of %s starts, and which elements it has staged.",
                    stager->row.memory->name);
    struct memory *masks = publish(scheduler, stager->thread, stager->mask);
    struct expr *length = expr_int64(arena, stager->length);
    struct variable *turn = ir_variable(scheduler->kernel, "turn", KRN_INT64, VARIABLE_COUNTER);
    struct stmt *loop = block_range(arena, block, position, turn, expr_int64(arena, 0), length, expr_int64(arena, 1));
    schedule_remark(arena, loop,
                    "The block copies the staged rows to %s, with neighbouring threads on neighbouring elements.",
                    stager->row.memory->name);
    block = &loop->body;
    struct expr *ahead =
        expr_binary(arena, OP_MULTIPLY, expr_variable(arena, turn), expr_int64(arena, together_threads(scheduler)));
    struct expr *at = together_name(scheduler, block, "at", expr_binary(arena, OP_ADD, ahead, stager->thread));
    struct expr *thread = together_name(scheduler, block, "row", expr_binary(arena, OP_FLOOR_DIVIDE, at, length));
    struct expr *element = together_name(scheduler, block, "element", expr_binary(arena, OP_MODULO, at, length));
    struct expr *bits = expr_binary(arena, OP_SHIFT_RIGHT, expr_load(arena, masks, KRN_UINT32, 0, thread),
                                    expr_cast(arena, KRN_UINT32, element));
    struct expr *is_stored =
        expr_cast(arena, KRN_BOOL, expr_binary(arena, OP_BIT_AND, bits, expr_integer(arena, KRN_UINT32, 1)));
    struct expr *start = expr_cast(arena, KRN_INT64, expr_load(arena, starts, KRN_INT32, 0, thread));
    block_store(arena, &block_if(arena, block, position, is_stored)->body, position, stager->row.memory,
                expr_address(arena, OP_ADD, start, element),
                expr_load(arena, stager->values, stager->values->type, 0, staged_at(stager, thread, element)));
}

static void stage_row(struct scheduler *scheduler, struct row row, struct expr *thread, struct block *copies)
{
    struct arena *arena = scheduler->arena;
    struct kernel *kernel = scheduler->kernel;
    const char *name = row.memory->name;
    struct stager stager = {.scheduler = scheduler, .thread = thread, .row = row};
    stager.length = stager.row.high - stager.row.low + 1;
    stager.pitch = stager.length | 1;
    stager.values = together_memory(scheduler, arena_format(arena, "%s.staged", name), stager.row.memory->type,
                                    together_threads(scheduler) * stager.pitch);
    stager.start = ir_variable(kernel, arena_format(arena, "%s.start", name), KRN_INT32, VARIABLE_NAMED);
    stager.mask = ir_variable(kernel, arena_format(arena, "%s.mask", name), KRN_UINT32, VARIABLE_NAMED);
    block_assign(arena, &scheduler->opening, (struct position){0}, stager.start, expr_zero(arena, KRN_INT32));
    block_assign(arena, &scheduler->opening, (struct position){0}, stager.mask, expr_zero(arena, KRN_UINT32));
    block_change(&kernel->entry->body, redirect, &stager);
    copy_out(&stager, copies);
    stager.row.memory->restricted = false;
    kernel_explain(kernel, stager.row.first.stmt->position, "staging", true,
                   "rows of %lld go to '%s' through shared memory", (long long)stager.length, name);
}

static const char *finish(struct scheduler *scheduler)
{
    const char *too_many = together_loops_over_blocks(scheduler);
    if (too_many)
        return too_many;
    struct expr *thread = together_name(scheduler, &scheduler->opening, "thread", together_thread(scheduler));
    struct block copies = {0};
    for (int i = 0; i < scheduler->unfinished.count; i++) {
        struct row row = {0};
        const char *reason = find_row(scheduler, scheduler->unfinished.items[i].array, &row);
        if (!row.memory || reason)
            return reason;
        stage_row(scheduler, row, thread, &copies);
    }
    together_barrier(scheduler, &scheduler->closing);
    block_splice(&scheduler->closing, copies);
    return NULL;
}

const struct step_class stage_step = {.name = "stage",
                                      .example = "stage(out)",
                                      .values = {VALUE_ARRAY_NAME},
                                      .moves_threads = true,
                                      .needs_ranges = true,
                                      .check = check,
                                      .apply = together_defer,
                                      .finish = finish};
