/* Gives each block a copy of a small array for its atomics, and applies the copy once, at the end.
 *
 *     atomic.add(bins, k, 1)    =>    copy[:] = 0
 *                                     atomic.add(copy, k, 1)
 *                                     atomic.add(bins, each element, copy[that element])
 *
 * Legal where the array sees only one associative operation, whose result nobody reads, so that the order is open.
 * The copy of an array of 8 or 16 bits has 32, since atomics on fewer are slow. Its sums wrap when they are applied. */
#include <math.h>

#include "ir/schedule/scheduler.h"

/* For all arrays together, so that several blocks still fit on a compute unit. */
enum { GATHERED_BYTES = 16 << 10 };

/* Where the atomics have this few offsets, all constant, a thread keeps a total of its own for each. */
enum { MOST_TOTALS = 16 };

struct private_target {
    const struct memory *memory;
    struct memory *copy;
    krn_type type; /* of the copy */
    enum op op;
    enum effect effect;
    struct position position;
    int64_t length;
    bool has_first, has_totals;
    int offset_count;
    int columns; /* of the copy, for each of its elements */
    struct expr *offsets[MOST_TOTALS];
    struct variable *totals[MOST_TOTALS];
    struct scheduler *scheduler;
};

static int find_offset(const struct private_target *target, const struct expr *offset)
{
    int place = 0;
    while (place < target->offset_count && !expr_equal(target->offsets[place], offset))
        place++;
    return place;
}

static bool is_unsuited(const struct stmt *stmt, void *state)
{
    struct private_target *target = state;
    if (stmt->memory != target->memory)
        return false;
    if (!target->has_first) {
        target->has_first = true;
        target->effect = stmt->effect;
        target->position = stmt->position;
    }
    int place = find_offset(target, stmt->operands[0]);
    target->has_totals &= expr_is_integer(stmt->operands[0]) && place < MOST_TOTALS;
    if (target->has_totals && place == target->offset_count)
        target->offsets[target->offset_count++] = stmt->operands[0];
    return !stmt_is_atomic(stmt) || stmt->variable || stmt->effect != target->effect ||
           !effect_combiner(stmt->effect, &target->op) || stmt->operands[1]->type != target->memory->type;
}

krn_type gather_type(const struct memory *memory)
{
    krn_type type = memory->type;
    return type_is_integer(type) && type_size(type) < 4 ? KRN_INT32 : type_working(type);
}

/* Of a dense array that starts its buffer; else 0. */
static int64_t fix_length(struct kernel *kernel, int argument, int64_t most)
{
    const struct argument_use *use = &kernel->uses[argument];
    const struct variable *offset = kernel->arguments[argument].offset;
    int64_t length = 1;
    if (use->units != 1 || (offset && !kernel_require(kernel, QUESTION_EQUALS, offset->fact, 0)))
        return 0;
    for (int axis = use->rank - 1; axis >= 0 && length; axis--) {
        int extent = use->fact + ARRAY_SHAPE + axis;
        if (!kernel_require(kernel, QUESTION_EQUALS, extent + use->rank, length) ||
            !kernel_require(kernel, QUESTION_AT_MOST, extent, most / length))
            return 0;
        length *= kernel_fix(kernel, extent);
    }
    return length;
}

static const char *examine(struct scheduler *scheduler, const struct memory *memory, struct private_target *target)
{
    struct kernel *kernel = scheduler->kernel;
    *target = (struct private_target){
        .memory = memory, .type = gather_type(memory), .has_totals = true, .scheduler = scheduler};
    bool is_mixed = block_find(&kernel->entry->body, is_unsuited, target);
    scheduler->culprit = target->position;
    if (memory->loads || memory->stores || !memory->exclusive)
        return "the array is also read or stored to, or overlaps another";
    if (is_mixed)
        return "a result is used, or the array sees more than one associative operation";
    if (type_is_half(memory->type) && target->effect == EFFECT_ATOMIC_ADD)
        return "each sum is rounded to 16 bits, so partial sums would change the result too much";
    if (scheduler->cooperative)
        return "the kernel's blocks already work together";
    if (!target->has_totals && kernel->request->samples && kernel->given[memory->argument].is_sample)
        return "the array's length is compiled in, so it must be given as a value, not as a type";
    int64_t room = (GATHERED_BYTES - scheduler->gathered_bytes) / type_size(target->type);
    target->length = target->has_totals ? target->offset_count : fix_length(kernel, memory->argument, room);
    /* An atomic on a shared float is a loop that tries again, so a warp's threads take turns at one element. */
    target->columns = target->has_totals && type_is_float(target->type) && !scheduler->is_cpu ? WARP : 1;
    return target->length ? NULL : "the array is not contiguous, or the copies would take over 16 KiB";
}

const char *gather_examine(struct scheduler *scheduler, const struct memory *memory, int64_t *length)
{
    struct private_target target;
    const char *reason = examine(scheduler, memory, &target);
    *length = target.length;
    return reason;
}

static struct memory *find_array(const struct kernel *kernel, const char *name)
{
    for (int i = 0; i < kernel->memories.count; i++) {
        struct memory *memory = kernel->memories.items[i];
        if (memory->space == SPACE_GLOBAL && memory->atomics && text_equal(memory->name, name))
            return memory;
    }
    return NULL;
}

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    const struct memory *memory = find_array(scheduler->kernel, step->array);
    if (!memory)
        return "no argument of that name is the target of an atomic";
    struct private_target target;
    const char *reason = examine(scheduler, memory, &target);
    if (!reason &&
        declared_bytes(scheduler->kernel, SPACE_SHARED) + target.length * target.columns * type_size(target.type) >
            scheduler->kernel->request->target->static_shared_bytes &&
        !scheduler->is_cpu)
        return "the other steps leave no room in shared memory";
    return !reason && scheduler->is_cpu && together_threads(scheduler) > 1
               ? "on a CPU the copy is a thread's own, so it needs block(1)"
               : reason;
}

static struct expr *identity(struct arena *arena, const struct private_target *target)
{
    enum effect effect = target->effect;
    krn_type type = target->type;
    if (type_is_float(type))
        return expr_real(arena, type,
                         effect == EFFECT_ATOMIC_ADD   ? 0
                         : effect == EFFECT_ATOMIC_MIN ? INFINITY
                                                       : -INFINITY);
    return expr_integer(arena, type,
                        effect == EFFECT_ATOMIC_MIN   ? type_highest(type)
                        : effect == EFFECT_ATOMIC_MAX ? type_lowest(type)
                                                      : -(effect == EFFECT_ATOMIC_AND));
}

/* Float min and max skip a NaN value, as the atomics do; the total is never NaN under them. */
static struct expr *combine(struct arena *arena, const struct private_target *target, struct expr *total,
                            struct expr *value)
{
    return expr_binary(arena, target->op, total, value);
}

static void redirect(struct stmt *stmt, void *state)
{
    const struct private_target *target = state;
    struct arena *arena = target->scheduler->arena;
    if (stmt->memory != target->memory)
        return;
    stmt->memory = target->copy;
    stmt->operands[1] = expr_cast(arena, target->type, stmt->operands[1]);
    if (target->has_totals) {
        struct variable *total = target->totals[find_offset(target, stmt->operands[0])];
        stmt->operands[0] = combine(arena, target, expr_variable(arena, total), stmt->operands[1]);
        *stmt = (struct stmt){.kind = STMT_ASSIGN,
                              .position = stmt->position,
                              .next = stmt->next,
                              .variable = total,
                              .count = 1,
                              .operands = stmt->operands};
    } else if (target->copy->space == SPACE_PRIVATE) {
        stmt->kind = STMT_STORE;
        stmt->operands[1] = combine(
            arena, target, expr_load(arena, target->copy, target->copy->type, 0, stmt->operands[0]), stmt->operands[1]);
    }
}

/* A loop in which the block's threads share out so many elements. */
static struct stmt *each_element(struct scheduler *scheduler, struct block *block, const struct private_target *target,
                                 int64_t count)
{
    struct arena *arena = scheduler->arena;
    struct variable *counter = ir_variable(scheduler->kernel, "element", KRN_INT64, VARIABLE_COUNTER);
    struct stmt *loop = block_range(arena, block, target->position, counter, together_thread(scheduler),
                                    expr_int64(arena, count), expr_int64(arena, together_threads(scheduler)));
    loop->rolled = true;
    return loop;
}

static void add_atomic(struct arena *arena, struct block *block, const struct private_target *target,
                       struct memory *memory, struct expr *offset, struct expr *value)
{
    struct position position = target->position;
    struct stmt *changed =
        block_if(arena, block, position, expr_binary(arena, OP_NOT_EQUAL, value, identity(arena, target)));
    value = expr_cast(arena, memory->type, value);
    block_effect(arena, &changed->body, position, target->effect, 2, (struct expr *[]){offset, value})->memory = memory;
}

/* Sets the copy, and each thread's total, to what changes nothing. A CPU's block is one thread. */
static struct block start_copy(struct scheduler *scheduler, struct private_target *target)
{
    struct arena *arena = scheduler->arena;
    const struct memory *memory = target->memory;
    struct block start = {0};
    target->copy =
        ir_memory(scheduler->kernel, arena_format(arena, "%s.gathered", memory->name),
                  scheduler->is_cpu ? SPACE_PRIVATE : SPACE_SHARED, target->type, target->length * target->columns);
    struct stmt *loop = each_element(scheduler, &start, target, target->copy->length);
    schedule_remark(arena, loop, "The block gathers its updates of %s in a copy of its own.", memory->name);
    block_store(arena, &loop->body, target->position, target->copy, expr_variable(arena, loop->variable),
                identity(arena, target));
    for (int i = 0; target->has_totals && i < target->offset_count; i++) {
        target->totals[i] =
            ir_variable(scheduler->kernel, arena_format(arena, "%s.total", memory->name), target->type, VARIABLE_NAMED);
        block_assign(arena, &start, target->position, target->totals[i], identity(arena, target));
    }
    if (!scheduler->is_cpu)
        block_effect(arena, &start, (struct position){0}, EFFECT_BARRIER, 0, NULL);
    return start;
}

static struct expr *offset_of_element(struct arena *arena, const struct private_target *target, struct expr *element)
{
    struct expr *offset = target->has_totals ? target->offsets[0] : element;
    for (int i = 1; target->has_totals && i < target->offset_count; i++)
        offset =
            expr_select(arena, expr_binary(arena, OP_EQUAL, element, expr_int64(arena, i)), target->offsets[i], offset);
    return offset;
}

static struct expr *place_in_copy(struct arena *arena, const struct private_target *target, struct expr *element,
                                  struct expr *column)
{
    return target->columns == 1
               ? element
               : expr_address(arena, OP_ADD,
                              expr_address(arena, OP_MULTIPLY, element, expr_int64(arena, target->columns)), column);
}

static struct expr *join_columns(struct scheduler *scheduler, struct block *block, const struct private_target *target,
                                 struct expr *element)
{
    struct arena *arena = scheduler->arena;
    if (target->columns == 1)
        return expr_load(arena, target->copy, target->type, 0, element);
    struct expr *joined = together_name(scheduler, block, "joined", identity(arena, target));
    struct variable *column = ir_variable(scheduler->kernel, "column", KRN_INT64, VARIABLE_COUNTER);
    struct stmt *loop = block_range(arena, block, target->position, column, expr_int64(arena, 0),
                                    expr_int64(arena, target->columns), expr_int64(arena, 1));
    struct expr *place = place_in_copy(arena, target, element, expr_variable(arena, column));
    block_assign(arena, &loop->body, target->position, joined->variable,
                 combine(arena, target, joined, expr_load(arena, target->copy, target->type, 0, place)));
    return joined;
}

static void flush_copy(struct scheduler *scheduler, struct block *body, const struct private_target *target,
                       struct memory *memory)
{
    struct arena *arena = scheduler->arena;
    struct expr *column =
        expr_binary(arena, OP_BIT_AND, together_thread(scheduler), expr_int64(arena, target->columns - 1));
    for (int i = 0; target->has_totals && i < target->offset_count; i++) {
        struct expr *place = place_in_copy(arena, target, expr_int64(arena, i), column),
                    *total = expr_variable(arena, target->totals[i]);
        if (scheduler->is_cpu)
            block_store(arena, body, target->position, target->copy, place, total);
        else
            add_atomic(arena, body, target, target->copy, place, total);
    }
    if (!scheduler->is_cpu)
        block_effect(arena, body, (struct position){0}, EFFECT_BARRIER, 0, NULL);
    struct stmt *loop = each_element(scheduler, body, target, target->length);
    struct expr *element = expr_variable(arena, loop->variable);
    schedule_remark(arena, loop, "The block applies its copy to %s.", memory->name);
    struct expr *joined = join_columns(scheduler, &loop->body, target, element);
    add_atomic(arena, &loop->body, target, memory, offset_of_element(arena, target, element), joined);
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    struct kernel *kernel = scheduler->kernel;
    struct memory *memory = find_array(kernel, step->array);
    struct private_target target;
    examine(scheduler, memory, &target);
    scheduler->gathered_bytes += target.length * type_size(target.type);
    struct block whole = start_copy(scheduler, &target);
    block_change(&kernel->entry->body, redirect, &target);
    block_splice(&whole, kernel->entry->body);
    flush_copy(scheduler, &whole, &target, memory);
    kernel->entry->body = whole;
    kernel_explain(kernel, target.position, "private atomics", true, "each block gathers its own copy of '%s'",
                   memory->name);
    tidy_functions(kernel);
    usage_count(kernel);
    return true;
}

const struct step_class gather_step = {.name = "gather",
                                       .example = "gather(bins)",
                                       .values = {VALUE_ARRAY_NAME},
                                       .moves_threads = true,
                                       .follows_placement = true,
                                       .check = check,
                                       .apply = apply};
