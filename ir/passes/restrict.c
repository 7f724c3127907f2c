/* Takes `restrict` from an array that is only read, where its loads meet those of a written one.
 *
 *     x = b[k] if c else a[k]
 *     a[i] -= x
 *
 * NVIDIA's compiler makes that one load through a chosen pointer. If `b` is restricted, it sends the
 * load through the read-only cache, which does not see the stores to `a`. CUDA 13 and its OpenCL both do. */
#include "ir/passes/passes.h"

/* The global memories that some code loads. */
struct loads {
    struct arena *arena;
    LIST(struct memory *) memories;
};

struct search {
    struct arena *arena;
    struct loads *assigned; /* by variable */
};

static bool add_load(const struct expr *expr, void *state)
{
    struct loads *loads = state;
    bool is_new = expr->kind == EXPR_LOAD && expr->memory->space == SPACE_GLOBAL;
    for (int i = 0; is_new && i < loads->memories.count; i++)
        is_new = loads->memories.items[i] != expr->memory;
    if (is_new)
        PUSH(loads->arena, loads->memories, expr->memory);
    return false;
}

static bool is_written(const struct memory *memory)
{
    return memory->stores || memory->atomics;
}

static void meet(const struct loads *one, const struct loads *other)
{
    for (int i = 0; i < one->memories.count; i++)
        for (int j = 0; j < other->memories.count; j++) {
            struct memory *first = one->memories.items[i], *second = other->memories.items[j];
            if (is_written(first) != is_written(second))
                (is_written(first) ? second : first)->restricted = false;
        }
}

static bool note_choice(const struct expr *expr, void *arena)
{
    struct loads arms[2] = {{.arena = arena}, {.arena = arena}};
    for (int side = 0; side < 2 && expr_is_op(expr, OP_SELECT) && expr->operands[1]->loads && expr->operands[2]->loads;
         side++)
        expr_find(expr->operands[1 + side], add_load, &arms[side]);
    meet(&arms[0], &arms[1]);
    return false;
}

static bool note_statement(const struct stmt *stmt, void *state)
{
    const struct search *search = state;
    struct loads arms[2] = {{.arena = search->arena}, {.arena = search->arena}};
    if (stmt->kind == STMT_IF && stmt->otherwise.first) {
        block_find_expr(&stmt->body, add_load, &arms[0]);
        block_find_expr(&stmt->otherwise, add_load, &arms[1]);
        meet(&arms[0], &arms[1]);
    } else if (stmt->kind == STMT_ASSIGN && stmt->operands[0]->loads &&
               !expr_reads(stmt->operands[0], stmt->variable)) {
        struct loads *earlier = &search->assigned[stmt->variable->id];
        earlier->arena = search->arena;
        expr_find(stmt->operands[0], add_load, &arms[0]);
        meet(&arms[0], earlier);
        expr_find(stmt->operands[0], add_load, earlier);
    }
    return false;
}

void restrict_unless_chosen(struct kernel *kernel)
{
    struct search search = {kernel->arena, NEW_ARRAY(kernel->arena, struct loads, kernel->variables.count)};
    block_find(&kernel->entry->body, note_statement, &search);
    block_find_expr(&kernel->entry->body, note_choice, kernel->arena);
}
