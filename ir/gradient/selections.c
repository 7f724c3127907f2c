/* A loop that only picks one of its trips' values, as a running maximum does, needs no history: just which trip it was.
 *
 *     for j in range(n):                for j in range(n):
 *         if x[j] > top:                    if x[j] > best:
 *             top = x[j]         =>             best = stop_gradient(x[j])
 *                                               chosen = j
 *                                       if any was chosen:
 *                                           top = x[chosen]
 *
 * Legal where the loop assigns the variable in one place, only compares it, and the value follows from the counter. */
#include "ir/analysis/loop.h"
#include "ir/gradient/gradient.h"

struct selection {
    struct variable *variable;
    struct stmt *assignment;
    struct expr *value;
    struct expr *condition; /* of the choice within the assignment, or NULL */
    bool skips_nan;         /* a first value of NaN gives way, as in `max` */
    int assignments, reads;
};

static bool is_own(const struct expr *expr, const struct selection *selection)
{
    return expr->kind == EXPR_VARIABLE && expr->variable == selection->variable;
}

static bool feeds_float(const struct expr *expr, const struct selection *selection)
{
    for (int i = 0; type_is_float(expr->type) && i < expr->count; i++)
        if (feeds_float(expr->operands[i], selection))
            return true;
    return is_own(expr, selection);
}

static bool spoils(const struct stmt *stmt, void *state)
{
    struct selection *selection = state;
    selection->assignments += stmt->variable == selection->variable;
    for (int i = 0; stmt != selection->assignment && i < stmt->count; i++) {
        selection->reads += expr_reads(stmt->operands[i], selection->variable);
        if (feeds_float(stmt->operands[i], selection))
            return true;
    }
    return selection->assignments > 1 || stmt->kind == STMT_BREAK;
}

/* Of equal values, `min` and `max` give their first operand's derivative. */
static void read_choice(struct arena *arena, struct selection *selection)
{
    struct expr *value = selection->value = selection->assignment->operands[0];
    bool is_extreme = expr_is_op(value, OP_MIN) || expr_is_op(value, OP_MAX);
    if (!is_extreme && !expr_is_op(value, OP_SELECT))
        return;
    struct expr *const *sides = value->operands + !is_extreme;
    int own = is_own(sides[1], selection);
    if (!is_own(sides[own], selection))
        return;
    static const enum op beats[2][2] = {{OP_LESS, OP_LESS_EQUAL}, {OP_GREATER, OP_GREATER_EQUAL}};
    selection->value = sides[!own];
    selection->skips_nan = is_extreme;
    selection->condition = is_extreme ? expr_binary(arena, beats[value->op == OP_MAX][own], sides[!own], sides[own])
                           : own      ? value->operands[0]
                                      : expr_unary(arena, OP_NOT, value->operands[0]);
}

static void rewrite(struct pen pen, struct stmt *loop, const struct selection *selection, struct expr *value,
                    struct block *after)
{
    struct arena *arena = pen.arena;
    struct expr *old = expr_variable(arena, selection->variable), *first = expr_marked(arena, MARKER_STOPPED, &old);
    if (selection->skips_nan) {
        double worst = expr_is_op(selection->assignment->operands[0], OP_MAX) ? -__builtin_inf() : __builtin_inf();
        first = expr_select(arena, expr_binary(arena, OP_EQUAL, old, old), first, expr_real(arena, old->type, worst));
    }
    struct expr *best = pen_name(pen, "best", VARIABLE_NAMED, first);
    struct expr *none = pen_hold(pen, "none", expr_binary(arena, OP_SUBTRACT, loop->operands[0], loop->operands[2]));
    struct expr *chosen = pen_name(pen, "chosen", VARIABLE_NAMED, none), *picked = selection->value;
    struct block choice = {0};
    struct pen inside = pen_in(pen, &choice);
    inside.position = selection->assignment->position;
    if (selection->condition)
        pen_guard(&inside, selection->condition);
    pen_assign(inside, best, expr_marked(arena, MARKER_STOPPED, &picked));
    pen_assign(inside, chosen, expr_variable(arena, loop->variable));
    stmt_replace(selection->assignment, choice);
    block_substitute(arena, &loop->body, selection->variable, best);
    inside.block = after;
    pen_guard(&inside, expr_binary(arena, OP_NOT_EQUAL, chosen, none));
    pen_assign(inside, old, expr_substitute(arena, value, loop->variable, chosen));
}

/* Goes through the statements that are in no inner loop. */
static void rewrite_among(struct pen pen, struct stmt *loop, const struct block *block, struct block *after)
{
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        if (stmt->kind == STMT_IF) {
            rewrite_among(pen, loop, &stmt->body, after);
            rewrite_among(pen, loop, &stmt->otherwise, after);
        }
        struct selection selection = {.variable = stmt->variable, .assignment = stmt};
        if (stmt->kind != STMT_ASSIGN || !type_is_float(stmt->variable->type) || stmt->variable->definition ||
            block_find(&loop->body, spoils, &selection))
            continue;
        read_choice(pen.arena, &selection);
        struct loop_view view = loop_view_of(pen.kernel, loop);
        struct expr *value = loop_express(&view, selection.value);
        if (value && value->loads && !(selection.skips_nan && selection.reads)) {
            rewrite(pen, loop, &selection, value, after);
            block_refresh_definitions(&loop->body);
        }
    }
}

void rewrite_selections(struct deriver *deriver, struct block *block)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        struct block after = {0};
        rewrite_selections(deriver, &stmt->body);
        rewrite_selections(deriver, &stmt->otherwise);
        if (stmt->kind == STMT_RANGE && !(expr_is_integer(stmt->operands[0]) && expr_is_integer(stmt->operands[1])))
            rewrite_among(pen_at(deriver, block, stmt->position), stmt, &stmt->body, &after);
        block_append(block, stmt);
        block_splice(block, after);
    }
}
