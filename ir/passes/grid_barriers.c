/* Cuts a kernel at its grid barriers. In OpenCL one block cannot wait for another, which may not start until the first
 * has ended, and only the end of a launch makes a block's stores visible to the rest. So the kernel is launched again
 * and again, and in each of these "rounds" a thread runs to its next grid barrier, as suspension.h explains.
 *
 *     tile[t] = a[i]                 round 1:  state[tile_at + t] = a[i]
 *     x = b[i]                                 state[x_at] = b[i]
 *     grid_barrier()        =>
 *     b[-1 - i] = x + tile[0]        round 2:  b[-1 - i] = state[x_at] + state[tile_at]
 *
 * The "state" is one buffer with every thread's place and homes. A shared or local array that is used in more than one
 * round lives there altogether.
 *
 * What comes out is an ordinary kernel with early returns. So this pass comes before those that make barriers uniform
 * or fold blocks, and they need not know of it. */
#include "ir/analysis/interval.h"
#include "ir/passes/passes.h"
#include "ir/passes/suspension.h"

/* Up to this many rounds are launched unseen. Of more, a loop that ends early might waste too many. */
enum { MOST_COUNTED_ROUNDS = 64 };

struct array {
    int round; /* 1 + the sites before its first use, or 0 if it has none yet */
    bool is_kept;
    struct expr *start; /* in bytes of the state, for this thread or its block */
};

struct cutter {
    struct kernel *kernel;
    struct arena *arena;
    struct suspension suspension;
    struct round_plan *plan;
    struct array *arrays, dynamic_shared; /* by memory; and one for all dynamic ones, which start at one address */
    int sites_passed;
    bool may_repeat; /* the statement at hand, in a later round */
};

static bool is_grid_barrier(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_effect(stmt, EFFECT_GRID_BARRIER);
}

/* The most grid barriers that a thread meets in the block, or MOST_COUNTED_ROUNDS if that is less. */
static wide_int count_barriers(const struct block *block)
{
    wide_int count = 0;
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        wide_int within = wide_max(count_barriers(&stmt->body), count_barriers(&stmt->otherwise));
        wide_int trips = stmt->kind == STMT_RANGE ? interval_trips(stmt) : stmt_is_loop(stmt) ? MOST_COUNTED_ROUNDS : 1;
        count += is_grid_barrier(stmt, NULL) + within * trips;
    }
    return wide_min(count, MOST_COUNTED_ROUNDS);
}

/* ---- Barriers that were made uniform ----
 *
 * For block.sum and its kin, inference may have taken every barrier out of its branch, so that all threads pass it. A
 * block must then wait only at those that one of its threads has really come to. A thread that has passed one can no
 * longer do its work ahead of that barrier, so it fails if it comes to another. */

struct uniform {
    struct kernel *kernel;
    struct variable *has_passed;
};

static void wait_if_present(struct stmt *barrier, struct uniform *uniform)
{
    struct arena *arena = uniform->kernel->arena;
    struct position position = barrier->position;
    struct expr *is_present = barrier->operands[0], *has_passed = expr_variable(arena, uniform->has_passed);
    struct variable *count = ir_variable(uniform->kernel, "present", KRN_INT32, VARIABLE_NAMED);
    struct block whole = {0};
    block_effect(arena, &whole, position, EFFECT_BARRIER_COUNT, 1, &is_present)->variable = count;
    struct block *waiting =
        &block_if(arena, &whole, position, expr_cast(arena, KRN_BOOL, expr_variable(arena, count)))->body;
    struct expr *thread[3];
    for (int axis = 0; axis < 3; axis++)
        thread[axis] = expr_thread(arena, THREAD_GLOBAL, axis);
    struct stmt *test = block_if(arena, waiting, position, expr_binary(arena, OP_AND, is_present, has_passed));
    struct stmt *fault = block_effect(arena, &test->body, position, EFFECT_FAULT, 3, thread);
    fault->exception = "RuntimeError";
    fault->text = "others of the block have waited at another grid barrier, which OpenCL cannot run in a kernel with "
                  "block.sum or its kin: call the barrier outside the branch";
    block_assign(arena, waiting, position, uniform->has_passed,
                 expr_binary(arena, OP_OR, has_passed, expr_unary(arena, OP_NOT, is_present)));
    block_effect(arena, waiting, position, EFFECT_GRID_BARRIER, 0, NULL);
    stmt_replace(barrier, whole);
}

static void restore_branch(struct stmt *stmt, void *uniform)
{
    if (is_grid_barrier(stmt, NULL) && stmt->count && !expr_is_value(stmt->operands[0], 1))
        wait_if_present(stmt, uniform);
}

static void restore_branches(struct kernel *kernel)
{
    struct uniform uniform = {kernel, ir_variable(kernel, "has_passed", KRN_BOOL, VARIABLE_NAMED)};
    struct block body = {0};
    block_assign(kernel->arena, &body, (struct position){0}, uniform.has_passed, expr_boolean(kernel->arena, false));
    block_splice(&body, kernel->entry->body);
    block_change(&body, restore_branch, &uniform);
    kernel->entry->body = body;
    usage_count(kernel);
}

/* ---- The arrays that outlast a round ---- */

static struct array *array_of(struct cutter *cutter, const struct memory *memory)
{
    return memory->space == SPACE_DYNAMIC_SHARED ? &cutter->dynamic_shared : &cutter->arrays[memory->id];
}

static void note_use(struct cutter *cutter, const struct memory *memory)
{
    if (memory->space != SPACE_PRIVATE && !memory_is_shared(memory))
        return;
    struct array *array = array_of(cutter, memory);
    array->round = array->round ? array->round : cutter->sites_passed + 1;
    array->is_kept |= cutter->may_repeat || array->round != cutter->sites_passed + 1;
}

static bool note_load(const struct expr *expr, void *cutter)
{
    if (expr->kind == EXPR_LOAD)
        note_use(cutter, expr->memory);
    return false;
}

static void find_kept_arrays(struct cutter *cutter, const struct block *block)
{
    const struct reentry *reentry = &cutter->suspension.reentry;
    bool may_repeat = cutter->may_repeat;
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        cutter->may_repeat |= stmt_is_loop(stmt) && reentry_last_site(reentry, &stmt->body);
        cutter->sites_passed += reentry_number(reentry, stmt) != 0;
        for (int i = 0; i < stmt->count; i++)
            expr_find(stmt->operands[i], note_load, cutter);
        if (stmt->memory)
            note_use(cutter, stmt->memory);
        find_kept_arrays(cutter, &stmt->body);
        find_kept_arrays(cutter, &stmt->otherwise);
        cutter->may_repeat = may_repeat;
    }
}

/* ---- The state's layout ----
 *
 * After the head and all the places, each block has a part of its own. That has a column for each variable and local
 * array, with an entry for each thread, and then the shared arrays. Every column starts on STATE_ALIGNMENT. */

struct part {
    struct expr *start, *entries; /* the second is a column's length */
    struct expr *thread;          /* its number in its block */
    int64_t column_bytes;         /* for one thread, in the columns so far */
};

static struct expr *add_product(struct arena *arena, struct expr *sum, struct expr *left, struct expr *right)
{
    return expr_binary(arena, OP_ADD, sum, expr_binary(arena, OP_MULTIPLY, left, right));
}

static struct expr *aligned(struct arena *arena, struct expr *count)
{
    return expr_binary(arena, OP_BIT_AND, expr_binary(arena, OP_ADD, count, expr_int64(arena, STATE_ALIGNMENT - 1)),
                       expr_int64(arena, -STATE_ALIGNMENT));
}

/* Numbers the threads of a block, or the blocks of the grid, in a line. */
static struct expr *number_in_line(const struct kernel *kernel, enum thread_query index, struct expr **count)
{
    struct arena *arena = kernel->arena;
    struct expr *number = expr_int64(arena, 0);
    *count = expr_int64(arena, 1);
    for (int axis = 2; axis >= 0; axis--) {
        struct expr *side = index == THREAD_GROUP ? expr_thread(arena, THREAD_GROUP_COUNT, axis)
                            : kernel->block[axis] ? expr_int64(arena, kernel->block[axis])
                                                  : expr_thread(arena, THREAD_BLOCK_SIZE, axis);
        if (!expr_is_value(side, 1))
            number = add_product(arena, expr_thread(arena, index, axis), number, side);
        *count = expr_binary(arena, OP_MULTIPLY, *count, side);
    }
    return number;
}

/* With padding, since an access to a record's field, or an atomic on a narrow element, is wider than an element. */
static int64_t array_bytes(const struct memory *memory)
{
    return state_aligned(memory->length * type_size(memory->type));
}

static void add_up_bytes(struct cutter *cutter)
{
    const struct suspension *suspension = &cutter->suspension;
    struct round_plan *plan = cutter->plan;
    plan->thread_bytes = type_size(suspension->place.type);
    for (int i = 0; i < suspension->variable_count; i++)
        if (suspension->homes[i].type != TYPE_NONE)
            plan->thread_bytes += type_size(suspension->homes[i].type);
    for (int i = 0; i < cutter->kernel->memories.count; i++) {
        const struct memory *memory = cutter->kernel->memories.items[i];
        if (cutter->arrays[i].is_kept)
            *(memory->space == SPACE_PRIVATE ? &plan->thread_bytes : &plan->block_bytes) += array_bytes(memory);
    }
}

static struct expr *end_of_columns(struct arena *arena, const struct part *part)
{
    return add_product(arena, part->start, part->entries, expr_int64(arena, part->column_bytes));
}

/* Returns where the thread's entry starts. */
static struct expr *add_column(struct arena *arena, struct part *part, int64_t bytes)
{
    struct expr *column = end_of_columns(arena, part);
    part->column_bytes += bytes;
    return add_product(arena, column, part->thread, expr_int64(arena, bytes));
}

static struct expr *name_start(struct cutter *cutter, const char *name, struct expr *start)
{
    return suspension_name(&cutter->suspension, arena_format(cutter->arena, "%s_at", name), start);
}

static void lay_out_part(struct cutter *cutter, struct part *part)
{
    struct arena *arena = cutter->arena;
    const struct kernel *kernel = cutter->kernel;
    for (int i = 0; i < cutter->suspension.variable_count; i++) {
        struct home *home = &cutter->suspension.homes[i];
        if (home->type != TYPE_NONE)
            *home = (struct home){home->type, kernel->state, add_column(arena, part, type_size(home->type))};
    }
    for (int i = 0; i < kernel->memories.count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        if (cutter->arrays[i].is_kept && memory->space == SPACE_PRIVATE)
            cutter->arrays[i].start = name_start(cutter, memory->name, add_column(arena, part, array_bytes(memory)));
    }
    struct expr *next = end_of_columns(arena, part);
    for (int i = 0; i < kernel->memories.count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        if (!cutter->arrays[i].is_kept || memory->space != SPACE_SHARED)
            continue;
        cutter->arrays[i].start = name_start(cutter, memory->name, next);
        next = expr_binary(arena, OP_ADD, cutter->arrays[i].start, expr_int64(arena, array_bytes(memory)));
    }
    cutter->dynamic_shared.start = name_start(cutter, "dynamic_shared", next);
}

static void lay_out_state(struct cutter *cutter)
{
    struct arena *arena = cutter->arena;
    struct kernel *kernel = cutter->kernel;
    struct home *place = &cutter->suspension.place;
    int64_t place_bytes = type_size(place->type);
    struct expr *threads, *blocks, *head = expr_int64(arena, STATE_HEAD_BYTES), *word = expr_int64(arena, place_bytes);
    struct expr *block =
        suspension_name(&cutter->suspension, "block_number", number_in_line(kernel, THREAD_GROUP, &blocks));
    struct part part = {.thread = suspension_name(&cutter->suspension, "thread_number",
                                                  number_in_line(kernel, THREAD_LOCAL, &threads))};
    part.entries = aligned(arena, threads);
    place->memory = kernel->state;
    place->offset =
        name_start(cutter, "place", add_product(arena, head, add_product(arena, part.thread, block, threads), word));

    add_up_bytes(cutter);
    struct expr *part_bytes = add_product(arena, expr_int64(arena, cutter->plan->block_bytes), part.entries,
                                          expr_int64(arena, cutter->plan->thread_bytes - place_bytes));
    if (cutter->dynamic_shared.is_kept)
        part_bytes = expr_binary(arena, OP_ADD, part_bytes,
                                 aligned(arena, expr_variable(arena, ir_grid_parameter(kernel, FACT_SHARED))));
    struct expr *first_part = add_product(arena, head, blocks, expr_binary(arena, OP_MULTIPLY, part.entries, word));
    part.start = name_start(cutter, "part", add_product(arena, first_part, block, part_bytes));
    lay_out_part(cutter, &part);
}

/* ---- Using the state ---- */

static struct expr *offset_in_state(struct cutter *cutter, const struct memory *memory, struct expr *offset)
{
    struct arena *arena = cutter->arena;
    return add_product(arena, array_of(cutter, memory)->start, expr_cast(arena, KRN_INT64, offset),
                       expr_int64(arena, type_size(memory->type)));
}

static struct expr *move_load(struct expr *expr, void *state)
{
    struct cutter *cutter = state;
    if (expr->kind != EXPR_LOAD || !array_of(cutter, expr->memory)->is_kept)
        return expr;
    return expr_load(cutter->arena, expr->memory, expr->type, expr->width,
                     offset_in_state(cutter, expr->memory, expr->operands[0]));
}

static void move_store(struct stmt *stmt, void *state)
{
    struct cutter *cutter = state;
    if (stmt->memory && array_of(cutter, stmt->memory)->is_kept)
        stmt->operands[0] = offset_in_state(cutter, stmt->memory, stmt->operands[0]);
}

/* Each stays a memory of its own, so that later passes still know which accesses cannot meet. */
static void move_arrays(struct cutter *cutter)
{
    struct kernel *kernel = cutter->kernel;
    block_rewrite(cutter->arena, &kernel->entry->body, move_load, cutter);
    block_change(&kernel->entry->body, move_store, cutter);
    for (int i = 0; i < kernel->memories.count; i++) {
        struct memory *memory = kernel->memories.items[i];
        if (!array_of(cutter, memory)->is_kept)
            continue;
        memory->is_in_state = true;
        memory->space = SPACE_GLOBAL;
        memory->type = kernel->state->type;
    }
}

/* A fault ends the rounds, since the others might wait for ever for a value that the thread was to give them. */
static void flag_faults(const struct cutter *cutter, struct block *block)
{
    struct arena *arena = cutter->arena;
    struct expr *operands[] = {expr_int64(arena, 0), expr_integer(arena, KRN_INT32, 1)};
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        if (stmt_is_effect(stmt, EFFECT_FAULT))
            block_effect(arena, block, stmt->position, EFFECT_ATOMIC_OR, 2, operands)->memory = cutter->kernel->state;
        flag_faults(cutter, &stmt->body);
        flag_faults(cutter, &stmt->otherwise);
        block_append(block, stmt);
    }
}

void cut_at_grid_barriers(struct kernel *kernel)
{
    struct block *body = &kernel->entry->body;
    if (kernel->request->target->language == LANGUAGE_CUDA || !block_find(body, is_grid_barrier, NULL))
        return;
    struct cutter cutter = {.kernel = kernel, .arena = kernel->arena, .plan = &kernel->plan.rounds};
    restore_branches(kernel);
    int barriers = (int)count_barriers(body);
    cutter.plan->count = barriers < MOST_COUNTED_ROUNDS ? barriers + 1 : 0;
    cutter.suspension = suspension_start(kernel, is_grid_barrier);
    kernel->state = ir_memory(kernel, "state", SPACE_GLOBAL, KRN_UINT8, 0);
    kernel->state->exclusive = true;
    cutter.arrays = NEW_ARRAY(kernel->arena, struct array, kernel->memories.count);
    find_kept_arrays(&cutter, body);
    lay_out_state(&cutter);
    move_arrays(&cutter);
    if (!cutter.plan->count)
        flag_faults(&cutter, body);
    suspension_finish(&cutter.suspension);
    clean_up(kernel);
    /* The state is written, and its loads may now meet those of an argument. */
    if (!kernel->request->target->is_cpu)
        restrict_unless_chosen(kernel);
    kernel->why_untunable = "it runs in rounds, one for each grid barrier";
    kernel_explain(kernel, (struct position){0}, "rounds", true, "each thread keeps %lld bytes from one to the next",
                   (long long)cutter.plan->thread_bytes);
}
