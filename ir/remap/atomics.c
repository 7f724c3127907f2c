/* Private atomics. Where an array sees only one associative operation, whose result nobody reads, the order is open. So
 * each block may gather its own share, and apply that once. */
#include <math.h>

#include "ir/remap/remap.h"

enum {
    GATHERED_BYTES = 16 << 10, /* for all arrays together, so that several blocks still fit on a compute unit */
    LEAST_GAIN = 4             /* atomics gathered for each that is flushed */
};

struct private_target {
    struct memory *memory, *copy;
    enum effect effect;
    struct position position;
    struct expr *offset; /* these three are of the first atomic */
    int64_t length;
    struct variable *total; /* where every atomic has the same constant offset */
    bool has_one_offset;
    struct remapper *remapper;
};

static bool is_unsuited(const struct stmt *stmt, void *state)
{
    struct private_target *target = state;
    if (stmt->memory != target->memory)
        return false;
    if (!target->offset) {
        target->effect = stmt->effect;
        target->position = stmt->position;
        target->offset = stmt->operands[0];
    }
    target->has_one_offset &= expr_is_integer(stmt->operands[0]) && expr_equal(stmt->operands[0], target->offset);
    return !stmt_is_atomic(stmt) || stmt->variable || stmt->effect != target->effect ||
           stmt->effect > EFFECT_ATOMIC_MAX || stmt->operands[1]->type != target->memory->type;
}

/* Of a dense array that starts its buffer; else 0. */
static int64_t fix_length(struct kernel *kernel, int argument, int64_t most)
{
    const struct argument_use *use = &kernel->uses[argument];
    const struct variable *offset = kernel->arguments[argument].offset;
    int64_t length = 1;
    if (use->units != 1 || (offset && !kernel_ask(kernel, QUESTION_EQUALS, offset->fact, 0)))
        return 0;
    for (int axis = use->rank - 1; axis >= 0 && length; axis--) {
        int extent = use->fact + ARRAY_SHAPE + axis;
        if (!kernel_ask(kernel, QUESTION_EQUALS, extent + use->rank, length) ||
            !kernel_ask(kernel, QUESTION_AT_MOST, extent, most / length))
            return 0;
        length *= kernel_fix(kernel, extent);
    }
    return length;
}

static const char *examine(struct remapper *remapper, struct private_target *target, int64_t room)
{
    struct kernel *kernel = remapper->kernel;
    const struct memory *memory = target->memory;
    bool is_mixed = block_find(&kernel->entry->body, is_unsuited, target);
    if (memory->loads || memory->stores || !memory->exclusive)
        return "the array is also read or stored to, or overlaps another";
    if (is_mixed)
        return "a result is used, or the array sees more than one associative operation";
    if (remapper->cooperative)
        return "the kernel's blocks already work together";
    if (!remap_fills(remapper, remapper->is_cpu ? 4096 : 512))
        return "the launch is too small to gain";
    target->length = target->has_one_offset ? 1 : fix_length(kernel, memory->argument, room / type_size(memory->type));
    if (!target->length)
        return "the array is large, or not contiguous";
    int resident = remapper->resident;
    while (resident && !remap_fills(remapper, target->length * resident * LEAST_GAIN))
        resident /= 2;
    if (!resident)
        return "the launch is too small to gain";
    remapper->resident = resident;
    return NULL;
}

void private_targets_find(struct remapper *remapper)
{
    struct kernel *kernel = remapper->kernel;
    int64_t room = GATHERED_BYTES;
    remapper->resident = BLOCKS_PER_UNIT;
    for (int i = 0; i < kernel->memories.count; i++) {
        struct memory *memory = kernel->memories.items[i];
        if (memory->space != SPACE_GLOBAL || !memory->atomics)
            continue;
        struct private_target target = {.memory = memory, .has_one_offset = true, .remapper = remapper};
        const char *reason = examine(remapper, &target, room);
        kernel_explain(kernel, target.position, "private atomics", !reason, "%s",
                       reason ? reason
                              : arena_format(kernel->arena, "each block gathers its own copy of '%s'", memory->name));
        if (reason)
            continue;
        room -= target.length * type_size(memory->type);
        PUSH(kernel->arena, remapper->targets, arena_copy(kernel->arena, &target, sizeof target));
    }
}

static struct expr *identity(struct arena *arena, const struct private_target *target)
{
    enum effect effect = target->effect;
    krn_type type = target->memory->type;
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
    static const enum op ops[] = {OP_ADD, OP_BIT_AND, OP_BIT_OR, OP_BIT_XOR, OP_MIN, OP_MAX};
    return expr_binary(arena, ops[target->effect], total, value);
}

static bool redirect(const struct stmt *found, void *state)
{
    const struct private_target *target = state;
    struct arena *arena = target->remapper->arena;
    struct stmt *stmt = (struct stmt *)found;
    if (stmt->memory != target->memory)
        return false;
    stmt->memory = target->copy;
    if (target->total) {
        stmt->operands[0] = combine(arena, target, expr_variable(arena, target->total), stmt->operands[1]);
        *stmt = (struct stmt){.kind = STMT_ASSIGN,
                              .position = stmt->position,
                              .next = stmt->next,
                              .variable = target->total,
                              .count = 1,
                              .operands = stmt->operands};
    } else if (target->copy->space == SPACE_PRIVATE) {
        stmt->kind = STMT_STORE;
        stmt->operands[1] = combine(
            arena, target, expr_load(arena, target->copy, target->copy->type, 0, stmt->operands[0]), stmt->operands[1]);
    }
    return false;
}

/* A loop in which the block's threads share out the copy's elements. */
static struct stmt *each_element(struct remapper *remapper, struct block *block, const struct private_target *target)
{
    struct arena *arena = remapper->arena;
    struct expr *thread = expr_int64(arena, 0);
    int64_t threads = 1;
    for (int axis = 0; axis < 3; threads *= remapper->schedule.block[axis++])
        thread = expr_binary(
            arena, OP_ADD, thread,
            expr_binary(arena, OP_MULTIPLY, expr_thread(arena, THREAD_LOCAL, axis), expr_int64(arena, threads)));
    struct variable *counter = ir_variable(remapper->kernel, "element", KRN_INT64, VARIABLE_COUNTER);
    struct stmt *loop = block_range(arena, block, target->position, counter, thread, expr_int64(arena, target->length),
                                    expr_int64(arena, threads));
    loop->rolled = true;
    return loop;
}

static void add_atomic(struct arena *arena, struct block *block, const struct private_target *target,
                       struct memory *memory, struct expr *offset, struct expr *value)
{
    struct position position = target->position;
    struct stmt *changed =
        block_if(arena, block, position, expr_binary(arena, OP_NOT_EQUAL, value, identity(arena, target)));
    block_effect(arena, &changed->body, position, target->effect, 2, (struct expr *[]){offset, value})->memory = memory;
}

void private_targets_apply(struct remapper *remapper, struct block *body)
{
    struct arena *arena = remapper->arena;
    struct block start = {0}, flush = {0};
    for (int i = 0; i < remapper->targets.count; i++) {
        struct private_target *target = remapper->targets.items[i];
        struct memory *memory = target->memory;
        struct position position = target->position;
        struct expr *offset = target->offset, *zero = expr_int64(arena, 0);
        /* A CPU's block is one thread. */
        target->copy = ir_memory(remapper->kernel, arena_format(arena, "%s.gathered", memory->name),
                                 remapper->is_cpu ? SPACE_PRIVATE : SPACE_SHARED, memory->type, target->length);
        struct stmt *loop = each_element(remapper, &start, target);
        block_store(arena, &loop->body, position, target->copy, expr_variable(arena, loop->variable),
                    identity(arena, target));
        if (target->has_one_offset) {
            target->total = ir_variable(remapper->kernel, arena_format(arena, "%s.total", memory->name), memory->type,
                                        VARIABLE_NAMED);
            block_assign(arena, &start, position, target->total, identity(arena, target));
        }
        block_find(body, redirect, target);
        if (target->total && remapper->is_cpu)
            block_store(arena, body, position, target->copy, zero, expr_variable(arena, target->total));
        else if (target->total)
            add_atomic(arena, body, target, target->copy, zero, expr_variable(arena, target->total));
        loop = each_element(remapper, &flush, target);
        struct expr *element = expr_variable(arena, loop->variable);
        add_atomic(arena, &loop->body, target, memory, target->total ? offset : element,
                   expr_load(arena, target->copy, memory->type, 0, element));
    }
    if (remapper->targets.count && !remapper->is_cpu) {
        block_effect(arena, &start, (struct position){0}, EFFECT_BARRIER, 0, NULL);
        block_effect(arena, body, (struct position){0}, EFFECT_BARRIER, 0, NULL);
    }
    block_splice(&start, *body);
    block_splice(&start, flush);
    *body = start;
}
