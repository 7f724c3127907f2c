/* An index that each trip moves by the same amount follows from the loop's counter, and so passes nothing on.
 *
 *     for j in range(n):              first = p
 *         total += x[p]       =>      for j in range(n):
 *         p += 2                          total += x[first + 2 * j]
 *                                         p += 2, which is dead unless p is read afterwards
 */
#include "ir/analysis/loop.h"
#include "ir/passes/passes.h"

struct tally {
    const struct variable *variable;
    int assignments;
    bool is_in_offset;
};

static bool is_in_load(const struct expr *expr, void *state)
{
    return expr->kind == EXPR_LOAD && expr_reads(expr, ((struct tally *)state)->variable);
}

static bool count_use(const struct stmt *stmt, void *state)
{
    struct tally *tally = state;
    tally->assignments += stmt->variable == tally->variable;
    tally->is_in_offset |= stmt->memory && expr_reads(stmt->operands[0], tally->variable);
    for (int i = 0; i < stmt->count && !tally->is_in_offset; i++)
        tally->is_in_offset = stmt->operands[i]->loads && expr_find(stmt->operands[i], is_in_load, tally);
    return false;
}

/* What the statement adds to a subscript in every trip, or NULL. */
static struct expr *find_stride(struct kernel *kernel, const struct stmt *loop, const struct stmt *stmt)
{
    struct expr *sum = stmt->kind == STMT_ASSIGN && stmt->variable->type == KRN_INT64 ? stmt->operands[0] : NULL;
    if (!sum || !(expr_is_op(sum, OP_ADD) || expr_is_op(sum, OP_SUBTRACT)) || sum->operands[0]->kind != EXPR_VARIABLE ||
        sum->operands[0]->variable != stmt->variable)
        return NULL;
    struct tally tally = {.variable = stmt->variable};
    block_find(&loop->body, count_use, &tally);
    if (tally.assignments != 1 || !tally.is_in_offset)
        return NULL;
    struct loop_view view = loop_view_of(kernel, loop);
    struct expr *stride = loop_invariant(&view, sum->operands[1]);
    return stride && sum->op == OP_SUBTRACT ? expr_unary(kernel->arena, OP_NEGATE, stride) : stride;
}

static void replace_index(struct kernel *kernel, struct block *before, struct stmt *loop, struct stmt *advance,
                          struct expr *stride)
{
    struct arena *arena = kernel->arena;
    struct variable *index = advance->variable, *first = ir_variable(kernel, "first", KRN_INT64, VARIABLE_TEMPORARY);
    struct expr *sum = advance->operands[0];
    block_assign(arena, before, loop->position, first, expr_variable(arena, index));
    struct expr *trips =
        expr_binary(arena, OP_MULTIPLY, loop->operands[2],
                    expr_binary(arena, OP_SUBTRACT, expr_variable(arena, loop->variable), loop->operands[0]));
    struct expr *value =
        expr_binary(arena, OP_ADD, expr_variable(arena, first), expr_binary(arena, OP_MULTIPLY, trips, stride));
    block_substitute(arena, &(struct block){advance->next, loop->body.last}, index,
                     expr_binary(arena, OP_ADD, value, stride));
    block_substitute(arena, &loop->body, index, value);
    advance->operands[0] = sum;
}

static bool find_in_block(struct kernel *kernel, struct block *block)
{
    bool any = false;
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *loop; (loop = block_take(&rest)); block_append(block, loop)) {
        any |= find_in_block(kernel, &loop->body);
        any |= find_in_block(kernel, &loop->otherwise);
        if (loop->kind != STMT_RANGE ||
            !(expr_is_value(loop->operands[2], 1) || expr_is_value(loop->operands[2], -1)) ||
            block_has_loop_jump(&loop->body, STMT_CONTINUE))
            continue;
        for (struct stmt *stmt = loop->body.first; stmt; stmt = stmt->next) {
            struct expr *stride = find_stride(kernel, loop, stmt);
            if (!stride)
                continue;
            replace_index(kernel, block, loop, stmt, stride);
            block_refresh_definitions(&loop->body);
            any = true;
        }
    }
    return any;
}

void find_inductions(struct kernel *kernel)
{
    if (kernel->request->purpose != PURPOSE_LAUNCH || !find_in_block(kernel, &kernel->entry->body))
        return;
    clean_up(kernel);
    simplify(kernel);
}
