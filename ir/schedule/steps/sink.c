/* Makes one store of two that end the sides of a branch, so that it can be joined with other lanes' stores.
 *
 *     if c:                  if c:
 *         a[i] = x               stored = x
 *     else:           =>     else:
 *         a[i] = y               stored = y
 *                            a[i] = stored
 *
 * Always legal: the store is the last thing that either side does. */
#include "ir/schedule/scheduler.h"

static void sink_store(struct kernel *kernel, struct block *block, struct stmt *branch)
{
    struct stmt *stores[] = {branch->body.last, branch->otherwise.last}, *one = stores[0];
    struct expr *offset = one->operands[0];
    if (branch->body.first == one && branch->otherwise.first == stores[1]) {
        one->operands[1] = expr_select(kernel->arena, branch->operands[0], one->operands[1], stores[1]->operands[1]);
        block_append(block, one);
        return;
    }
    struct variable *value = ir_variable(kernel, "stored", one->operands[1]->type, VARIABLE_NAMED);
    block_append(block, branch);
    block_store(kernel->arena, block, one->position, one->memory, offset, expr_variable(kernel->arena, value));
    for (int side = 0; side < 2; side++)
        *stores[side] = (struct stmt){.kind = STMT_ASSIGN,
                                      .position = stores[side]->position,
                                      .variable = value,
                                      .count = 1,
                                      .operands = stores[side]->operands + 1};
}

static bool sink_stores(struct kernel *kernel, struct block *block)
{
    bool any = false;
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        any |= sink_stores(kernel, &stmt->body);
        any |= sink_stores(kernel, &stmt->otherwise);
        const struct stmt *one = stmt->body.last, *other = stmt->otherwise.last;
        if (!stmt->is_split && one && other && one->kind == STMT_STORE && other->kind == STMT_STORE &&
            one->memory == other->memory && one->operands[1]->type == other->operands[1]->type &&
            expr_equal(one->operands[0], other->operands[0])) {
            sink_store(kernel, block, stmt);
            any = true;
        } else {
            block_append(block, stmt);
        }
    }
    return any;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    bool any = sink_stores(scheduler->kernel, &scheduler->kernel->entry->body);
    if (any)
        usage_count(scheduler->kernel);
    return any;
}

const struct step_class sink_step = {.name = "sink", .example = "sink", .needs_ranges = true, .apply = apply};
