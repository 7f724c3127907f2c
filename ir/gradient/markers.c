#include "ir/gradient/markers.h"

#include "ir/passes/passes.h"

const struct math_function marker_table[MARKER_COUNT] = {
    [MARKER_STOPPED] = {.names = "stopped", .arity = 1}, [MARKER_DECLARED] = {.names = "declared", .arity = 3},
    [MARKER_ROUNDED] = {.names = "rounded", .arity = 1}, [MARKER_KEPT] = {.names = "kept", .arity = 1},
    [MARKER_TIMES] = {.names = "times", .arity = 2},
};

bool test_is_kept(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr_is_marked(expr, MARKER_KEPT);
}

static bool is_whole_number(const struct expr *expr)
{
    while (expr->kind == EXPR_VARIABLE && expr->variable->definition)
        expr = expr->variable->definition;
    return expr_is_op(expr, OP_CAST) && !type_is_half(expr->type) && !type_is_float(expr->operands[0]->type);
}

/* The factor that may not be finite gives way to 0, so that the product can still be fused with a sum. */
static struct expr *spell_out(struct expr *expr, void *arena)
{
    if (expr_is_marked(expr, MARKER_STOPPED) || expr_is_marked(expr, MARKER_DECLARED) ||
        expr_is_marked(expr, MARKER_KEPT))
        return expr->operands[0];
    if (!expr_is_marked(expr, MARKER_TIMES))
        return expr;
    struct expr *change = expr->operands[0], *slope = expr->operands[1], *zero = expr_zero(arena, expr->type);
    if (is_whole_number(slope))
        return expr_binary(arena, OP_MULTIPLY, change, slope);
    return expr_binary(arena, OP_MULTIPLY, change,
                       expr_select(arena, expr_binary(arena, OP_EQUAL, change, zero), zero, slope));
}

static struct expr *unround(struct expr *expr, void *unused)
{
    (void)unused;
    return expr_is_marked(expr, MARKER_ROUNDED) ? expr->operands[0] : expr;
}

void markers_lower(struct kernel *kernel)
{
    usage_count(kernel);
    block_rewrite(kernel->arena, &kernel->entry->body, spell_out, kernel->arena);
    clean_up(kernel);
    if (!kernel->settings->unoptimized)
        fuse_products(kernel);
    block_rewrite(kernel->arena, &kernel->entry->body, unround, NULL);
    clean_up(kernel);
}
