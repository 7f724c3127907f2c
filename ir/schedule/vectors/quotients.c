/* A flat index that is split by // and % hides that neighbouring lanes touch neighbouring elements. In most vectors all
 * lanes lie in one row, and those take a copy of the code that says so:
 *
 *     y[i // n, i % n] = 0     =>    row = first // n
 *                                    if first - row * n + 16 <= n:
 *                                        y[row, i - row * n] = 0
 *                                    else:
 *                                        the original
 *
 * Always legal. `divide` needs no copy, but only serves a divisor that is a multiple of the lanes. */
#include "ir/schedule/vectors/vectoriser.h"

enum { LARGEST_COPIED = 600 /* nodes */ };

struct sharing {
    struct arena *arena;
    struct expr *index, *divisor, *quotient, *rest;
};

static const struct expr *looked_through(const struct expr *expr)
{
    while (expr->kind == EXPR_VARIABLE && expr->variable->settled)
        expr = expr->variable->definition;
    return expr;
}

static bool is_quotient(const struct expr *expr)
{
    return expr_is_op(expr, OP_FLOOR_DIVIDE) || expr_is_op(expr, OP_DIVIDE);
}

static bool is_rest(const struct expr *expr)
{
    return expr_is_op(expr, OP_MODULO) || expr_is_op(expr, OP_REMAINDER);
}

/* The divisor, if this divides the lanes' index by a positive parameter or constant that a vector could lie within. */
static const struct expr *divisor_of(const struct sharing *sharing, const struct expr *expr)
{
    if ((!is_quotient(expr) && !is_rest(expr)) || !expr_equal(looked_through(expr->operands[0]), sharing->index))
        return NULL;
    const struct expr *divisor = looked_through(expr->operands[1]);
    bool is_fixed = divisor->kind == EXPR_CONSTANT ||
                    (divisor->kind == EXPR_VARIABLE && divisor->variable->role == VARIABLE_PARAMETER);
    return is_fixed && divisor->range.high > VECTOR_WIDTH ? divisor : NULL;
}

static bool find_divisor(const struct expr *expr, void *state)
{
    struct sharing *sharing = state;
    const struct expr *divisor = is_rest(expr) ? divisor_of(sharing, expr) : NULL;
    if (divisor)
        sharing->divisor = expr_copy(sharing->arena, divisor);
    return divisor;
}

static struct expr *share(struct expr *expr, void *state)
{
    const struct sharing *sharing = state;
    const struct expr *divisor = divisor_of(sharing, expr);
    return !divisor || !expr_equal(divisor, sharing->divisor) ? expr
           : is_rest(expr)                                    ? sharing->rest
                                                              : sharing->quotient;
}

void vectors_share_quotient(struct kernel *kernel, const struct lanes *lanes, int axis)
{
    struct arena *arena = kernel->arena;
    struct block *body = &kernel->entry->body, whole = {0};
    struct sharing sharing = {.arena = arena, .index = lanes->index[axis]};
    const struct stmt *found = block_find_expr(body, find_divisor, &sharing);
    if (!found || lanes->count[axis] > VECTOR_WIDTH || block_size(body) > LARGEST_COPIED)
        return;
    struct position position = found->position;
    struct expr *width = expr_int64(arena, VECTOR_WIDTH), *divisor = sharing.divisor;
    /* A smaller divisor fails the test below, and this one cannot trap. */
    struct expr *safe = expr_binary(arena, OP_MAX, divisor, width);
    struct expr *first = vector_name(kernel, &whole, position, "first", lanes->first[axis], FIRST_INDICES);
    sharing.quotient = vector_name(kernel, &whole, position, "row", expr_binary(arena, OP_DIVIDE, first, safe),
                                   (struct interval){0, SMALL_LIMIT / 8});
    struct expr *start = vector_name(kernel, &whole, position, "row_start",
                                     expr_binary(arena, OP_MULTIPLY, sharing.quotient, safe), FIRST_INDICES);
    sharing.rest = expr_binary(arena, OP_SUBTRACT, sharing.index, start);
    struct expr *end = expr_binary(arena, OP_ADD, expr_binary(arena, OP_SUBTRACT, first, start), width);
    struct stmt *branch = block_if(arena, &whole, position, expr_binary(arena, OP_LESS_EQUAL, end, divisor));
    branch->body = block_clone(kernel, *body, true);
    branch->otherwise = *body;
    block_rewrite(arena, &branch->body, share, &sharing);
    *body = whole;
    usage_count(kernel);
    measure_ranges(kernel);
}
