/* `i = start; while i < stop: ...; i += step` is a range, if the loop alone reads i and nothing else changes it, the
 * stop or the step. Many grid-stride loops are written so, and the later passes know only ranges. */
#include "ir/passes/passes.h"

struct tally {
    const struct variable *variable;
    int reads;
};

static bool count_read(const struct expr *expr, void *state)
{
    struct tally *tally = state;
    tally->reads += expr->kind == EXPR_VARIABLE && expr->variable == tally->variable;
    return false;
}

static bool defines_part(const struct stmt *stmt, void *expr)
{
    return stmt->variable && expr_reads(expr, stmt->variable);
}

static bool is_fixed(const struct stmt *loop, struct expr *expr)
{
    return expr_is_steady(expr) && interval_fits(expr->range, KRN_INT32) &&
           !block_find(&loop->body, defines_part, expr);
}

/* The step, or NULL. */
static struct expr *find_step(const struct stmt *loop)
{
    const struct expr *test = loop->operands[0];
    const struct stmt *last = loop->body.last;
    if (!expr_is_op(test, OP_LESS) || test->operands[0]->kind != EXPR_VARIABLE || !last || last->kind != STMT_ASSIGN)
        return NULL;
    const struct variable *index = test->operands[0]->variable;
    const struct expr *next = last->operands[0];
    if (last->variable != index || index->type != KRN_INT64 || index->assignments != 2 || !expr_is_op(next, OP_ADD) ||
        !expr_equal(next->operands[0], test->operands[0]) || next->operands[1]->range.low < 1)
        return NULL;
    struct tally tally = {index, 1};
    block_find_expr(&loop->body, count_read, &tally);
    bool counts = tally.reads == index->reads && is_fixed(loop, test->operands[1]) &&
                  is_fixed(loop, next->operands[1]) && !block_has_loop_jump(&loop->body, STMT_CONTINUE);
    return counts ? next->operands[1] : NULL;
}

static void make_range(struct kernel *kernel, struct stmt *loop, struct variable *index, struct expr *step)
{
    struct arena *arena = kernel->arena;
    struct expr *bounds[] = {expr_variable(arena, index), loop->operands[0]->operands[1], step};
    *loop->body.last = (struct stmt){.kind = STMT_SCOPE};
    loop->kind = STMT_RANGE;
    loop->variable = ir_variable(kernel, index->name, KRN_INT64, VARIABLE_COUNTER);
    loop->operands = arena_copy(arena, bounds, sizeof bounds);
    loop->count = 3;
    block_substitute(arena, &loop->body, index, expr_variable(arena, loop->variable));
    index->role = VARIABLE_TEMPORARY;
    index->name = "start";
}

/* `first_set_in` has, for each variable, the block of its first assignment. */
static bool find_in_block(struct kernel *kernel, const struct block *block, const struct block **first_set_in)
{
    bool any = false;
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        if (stmt->variable && !first_set_in[stmt->variable->id])
            first_set_in[stmt->variable->id] = block;
        any |= find_in_block(kernel, &stmt->body, first_set_in);
        any |= find_in_block(kernel, &stmt->otherwise, first_set_in);
        struct expr *step = stmt->kind == STMT_WHILE ? find_step(stmt) : NULL;
        /* Set anywhere else, the index might go on from where an earlier run of the loop left it. */
        if (step && first_set_in[stmt->body.last->variable->id] == block) {
            make_range(kernel, stmt, stmt->body.last->variable, step);
            any = true;
        }
    }
    return any;
}

void find_counted_loops(struct kernel *kernel)
{
    if (!find_in_block(kernel, &kernel->entry->body,
                       NEW_ARRAY(kernel->arena, const struct block *, kernel->variables.count)))
        return;
    usage_count(kernel);
    clean_up(kernel);
}
