/* Thread indices where the mapping stays the user's. */
#include "ir/analysis/polynomial.h"
#include "ir/passes/passes.h"

static bool replace_pair(struct kernel *kernel, struct polynomial *sum, int axis)
{
    struct arena *arena = kernel->arena;
    int64_t block = kernel->block[axis];
    struct polynomial replaced = *sum, whole;
    int64_t groups = polynomial_take(&replaced, expr_thread(arena, THREAD_GROUP, axis));
    int64_t locals = polynomial_take(&replaced, expr_thread(arena, THREAD_LOCAL, axis));
    if (!locals || groups != (wide_int)locals * block)
        return false;
    polynomial_of(expr_thread(arena, THREAD_GLOBAL, axis), true, &whole);
    if (!polynomial_add(&replaced, &whole, locals))
        return false;
    *sum = replaced;
    return true;
}

static bool is_group(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_THREAD && expr->thread.query == THREAD_GROUP;
}

static struct expr *find_global(struct expr *expr, void *state)
{
    struct kernel *kernel = state;
    struct polynomial sum;
    if (expr->type != KRN_INT64 || expr->address || !(expr_is_op(expr, OP_ADD) || expr_is_op(expr, OP_MULTIPLY)) ||
        !polynomial_of(expr, false, &sum))
        return expr;
    const struct expr *atom =
        sum.count == 1 && sum.terms[0].degree == 1 && !sum.constant ? sum.terms[0].atoms[0] : NULL;
    if (atom && atom->kind == EXPR_THREAD && atom->thread.query == THREAD_GROUP_COUNT &&
        sum.terms[0].coefficient == kernel->block[atom->thread.axis] && kernel_require(kernel, QUESTION_WHOLE, 0, 0))
        return expr_thread(kernel->arena, THREAD_GRID_SIZE, atom->thread.axis);
    bool replaced = false;
    for (int axis = 0; axis < 3 && polynomial_find(&sum, is_group, NULL); axis++)
        replaced |= replace_pair(kernel, &sum, axis);
    return replaced ? polynomial_expr(kernel->arena, &sum) : expr;
}

static void find_in_stmt(struct stmt *stmt, void *state)
{
    struct kernel *kernel = state;
    for (int i = 0; i < stmt->count; i++)
        stmt->operands[i] = expr_rewrite(kernel->arena, stmt->operands[i], find_global, kernel);
    if (stmt->variable && stmt->variable->definition)
        stmt->variable->definition = stmt->operands[0];
}

void find_global_indices(struct kernel *kernel)
{
    if (!kernel->block[0] || kernel->plan.rules.needs_whole_blocks)
        return;
    block_change(&kernel->entry->body, find_in_stmt, kernel);
    usage_count(kernel);
}

struct expr *threads_along(struct kernel *kernel, int axis)
{
    struct variable *size = ir_grid_parameter(kernel, FACT_SIZE + axis);
    size->range = (struct interval){1, kernel->small ? SMALL_LIMIT - 1
                                                     : kernel->size_limit[axis]}; /* an empty grid is never launched */
    return expr_variable(kernel->arena, size);
}

struct expr *query_in_block(struct arena *arena, struct expr *query, struct expr *side, struct expr *local)
{
    int axis = query->thread.axis;
    switch (query->thread.query) {
    case THREAD_GLOBAL:
        return expr_binary(arena, OP_ADD, expr_binary(arena, OP_MULTIPLY, expr_thread(arena, THREAD_GROUP, axis), side),
                           local);
    case THREAD_LOCAL:
        return local;
    case THREAD_BLOCK_SIZE:
        return side;
    case THREAD_GRID_SIZE:
        return expr_binary(arena, OP_MULTIPLY, expr_thread(arena, THREAD_GROUP_COUNT, axis), side);
    case THREAD_GROUP:
    case THREAD_GROUP_COUNT:
        break;
    }
    return query;
}

static struct expr *read_size(struct expr *expr, void *kernel)
{
    return expr->kind == EXPR_THREAD && expr->thread.query == THREAD_GRID_SIZE
               ? threads_along(kernel, expr->thread.axis)
               : expr;
}

static bool reads_axis(const struct expr *expr, void *axis)
{
    return expr->kind == EXPR_THREAD && expr->thread.axis == *(int *)axis;
}

/* A size that is not whole blocks is rounded up, and the extra threads leave at once. */
void map_threads(struct kernel *kernel)
{
    struct arena *arena = kernel->arena;
    bool tuned = kernel->request->purpose == PURPOSE_LAUNCH;
    bool exported = kernel->request->purpose == PURPOSE_EXPORT;
    if ((exported && !kernel->request->has_launcher) || kernel->plan.remapped ||
        kernel->plan.rules.needs_whole_blocks || (tuned && kernel_require(kernel, QUESTION_WHOLE, 0, 0)))
        return;
    struct expr *outside = expr_boolean(arena, false);
    for (int axis = 0; axis < 3; axis++)
        if (exported ? block_find_expr(&kernel->entry->body, reads_axis, &axis) != NULL
                     : !tuned || !kernel_require(kernel, QUESTION_EQUALS, FACT_BLOCK + axis, 1))
            outside = expr_binary(arena, OP_OR, outside,
                                  expr_binary(arena, OP_GREATER_EQUAL, expr_thread(arena, THREAD_GLOBAL, axis),
                                              threads_along(kernel, axis)));
    block_rewrite(arena, &kernel->entry->body, read_size, kernel);
    struct block body = {0};
    block_add(arena, &block_if(arena, &body, (struct position){0}, outside)->body, STMT_RETURN, (struct position){0}, 0,
              NULL);
    block_splice(&body, kernel->entry->body);
    kernel->entry->body = body;
    usage_count(kernel);
}
