/* Where a loop of unknown length loads what the kernel changes, its frames go on two stacks in the device's memory.
 * A first launch runs the kernel only to count each thread's pushes, so that the stacks have just the room that they
 * need, and never overflow. */
#include "ir/gradient/outline.h"
#include "ir/gradient/single.h"

enum { STACKS = 2 };

static bool is_on_stack(const struct memory *memory)
{
    return memory && memory->space == SPACE_PRIVATE && !memory->length;
}

struct stacks stacks_plan(struct deriver *deriver)
{
    const struct kernel *kernel = deriver->kernel;
    struct stacks stacks = {.deriver = deriver};
    krn_type widest = TYPE_NONE;
    for (int i = deriver->memory_count; i < kernel->memories.count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        if (is_on_stack(memory) && memory->loads && widest != KRN_FLOAT64)
            widest = memory->type == KRN_FLOAT64 ? KRN_FLOAT64 : KRN_FLOAT32;
    }
    if (!widest)
        return stacks;
    stacks.starts = arguments_add_scratch(deriver, "stack_starts", KRN_INT64);
    stacks.arrays[0] = arguments_add_scratch(deriver, "float_stack", widest);
    stacks.arrays[1] = arguments_add_scratch(deriver, "integer_stack", KRN_INT64);
    return stacks;
}

static struct expr *start_of(const struct stacks *stacks, int stack)
{
    const struct deriver *deriver = stacks->deriver;
    struct arena *arena = deriver->arena;
    struct expr *pair =
        expr_address(arena, OP_MULTIPLY, arguments_thread_number(deriver, NULL), expr_int64(arena, STACKS));
    return arguments_element(deriver, stacks->starts,
                             expr_address(arena, OP_ADD, pair, expr_int64(arena, STACKS + stack)));
}

static void spell_out(struct stmt *stmt, void *state)
{
    const struct stacks *stacks = state;
    struct arena *arena = stacks->deriver->arena;
    bool pops =
        stmt->kind == STMT_ASSIGN && stmt->operands[0]->kind == EXPR_LOAD && is_on_stack(stmt->operands[0]->memory);
    if (!pops && !is_on_stack(stmt->memory))
        return;
    int stack = !type_is_float(stmt->operands[!pops]->type);
    struct memory *array = stacks->arrays[stack];
    struct expr *top = stacks->tops[stack], *offset = arguments_element(stacks->deriver, array, top);
    struct block code = {0};
    struct pen pen = pen_at(stacks->deriver, &code, stmt->position);
    if (!pops)
        block_store(arena, &code, stmt->position, array, offset, expr_cast(arena, array->type, stmt->operands[1]));
    pen_assign(pen, top, expr_binary(arena, OP_ADD, top, expr_int64(arena, pops ? -1 : 1)));
    if (pops)
        block_assign(arena, &code, stmt->position, stmt->variable,
                     expr_cast(arena, stmt->variable->type, expr_load(arena, array, array->type, 0, offset)));
    stmt_replace(stmt, code);
}

static void open_stacks(struct stacks *stacks, bool only_counts)
{
    struct arena *arena = stacks->deriver->arena;
    struct block start = {0}, *body = &stacks->deriver->kernel->entry->body;
    for (int stack = 0; stack < STACKS; stack++)
        stacks->tops[stack] = pen_name(
            pen_at(stacks->deriver, &start, (struct position){0}), stack ? "integer_top" : "float_top", VARIABLE_NAMED,
            only_counts ? expr_int64(arena, 0)
                        : expr_load(arena, stacks->starts, KRN_INT64, 0, start_of(stacks, stack)));
    block_change(body, spell_out, stacks);
    block_splice(&start, *body);
    *body = start;
}

void stacks_write(struct stacks *stacks)
{
    if (stacks->starts)
        open_stacks(stacks, false);
}

void stacks_count(struct stacks *stacks, struct stmt *recording)
{
    struct deriver *deriver = stacks->deriver;
    struct block *body = &deriver->kernel->entry->body;
    *body = (struct block){0};
    block_append(body, recording);
    open_stacks(stacks, true);
    for (int stack = 0; stack < STACKS; stack++) {
        struct pen pen = pen_at(deriver, body, (struct position){0});
        struct expr *total = arguments_element(deriver, stacks->starts, expr_int64(pen.arena, stack));
        pen_guard(&pen, expr_binary(pen.arena, OP_NOT_EQUAL, stacks->tops[stack], expr_int64(pen.arena, 0)));
        struct expr *start = pen_atomic(pen, EFFECT_ATOMIC_ADD, stacks->starts, total, stacks->tops[stack], "start");
        block_store(pen.arena, pen.block, pen.position, stacks->starts, start_of(stacks, stack), start);
    }
    outline_prune(deriver, test_writes, stacks->starts);
}
