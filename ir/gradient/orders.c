/* Finds the sums of an adjoint whose terms may be added in any order, so that a team can share them.
 *
 * Another order only changes a gradient's last digits, as the order of its atomics does. But a sum that the adjoint
 * computes again must be exactly the kernel's if a branch, a subscript or a rounding depends on it. */
#include "ir/gradient/outline.h"

static bool jumps(const struct expr *expr, void *unused)
{
    (void)unused;
    return rule_jumps(expr);
}

static bool decides(const struct stmt *stmt, void *unused)
{
    for (int i = 0; i < stmt->count; i++)
        if (expr_find(stmt->operands[i], jumps, unused))
            return true;
    return false;
}

void loosen_sums(const struct code_outline *outline)
{
    const bool *is_exact = outline_needed(outline, decides, NULL);
    for (int line = 0; line < outline->lines.count; line++)
        if (outline->lines.items[line].stmt->variable)
            outline->lines.items[line].stmt->variable->adds_in_any_order = true;
    for (int line = 0; line < outline->lines.count; line++)
        if (is_exact[line] && outline->lines.items[line].stmt->variable)
            outline->lines.items[line].stmt->variable->adds_in_any_order = false;
}
