/* Follows the statements in order, and remembers each variable that holds a copy or a zero.
 *
 *     offset = i * 2                   offset = i * 2
 *     offset_1 = i * 2                 offset_1 = offset
 *     stored = values.x        =>      stored = values.x
 *     x = 0.0                          x = 0.0
 *     total += x
 *     a[offset_1] = stored             a[offset] = values.x
 *
 * The copies are then dead. One stays in use where it gives a value a name of the user's, as `height = image_rows`
 * does. What is remembered holds to the end of its block, or until either side is assigned. */
#include "ir/passes/polish/polish.h"

enum { MOST_COMPARED = 12 /* of the latest integer temporaries, with each new one */ };

struct known {
    struct expr *value;
    int time;            /* when the variable was given it */
    const bool *is_open; /* of the block where that was */
};

struct forwarder {
    struct kernel *kernel;
    struct known *known; /* by variable */
    int *assigned_at;    /* by variable */
    int clock;
    LIST(struct variable *) integers; /* settled temporaries, of every open block */
    const bool *plain_block;          /* that holds the statement at hand, or NULL if that is a branch or a loop */
    bool *plain_zeros;                /* found when first needed */
};

static const struct variable *source_of(const struct expr *value)
{
    value = expr_is_op(value, OP_LANE) ? value->operands[0] : value;
    return value->kind == EXPR_VARIABLE ? value->variable : NULL;
}

/* The expression's value as a copy or a constant, if it is a variable of which that is known. */
static struct expr *recall(const struct forwarder *forwarder, const struct expr *expr)
{
    if (expr->kind != EXPR_VARIABLE)
        return NULL;
    const struct known *known = &forwarder->known[expr->variable->id];
    if (!known->value || !*known->is_open || forwarder->assigned_at[expr->variable->id] != known->time)
        return NULL;
    const struct variable *source = source_of(known->value);
    return !source || forwarder->assigned_at[source->id] < known->time ? known->value : NULL;
}

/* Or a vector of them. */
static bool is_zero(const struct expr *expr)
{
    if (expr_is_op(expr, OP_PACK) && expr->count == 1)
        expr = expr->operands[0];
    return expr->kind == EXPR_CONSTANT && type_is_float(expr->type) && expr->real == 0 &&
           !__builtin_signbit(expr->real);
}

static bool holds_zero(const struct forwarder *forwarder, const struct expr *expr)
{
    const struct expr *value = recall(forwarder, expr);
    return is_zero(value ? value : expr);
}

static bool adds_nothing(struct forwarder *forwarder, const struct expr *sum)
{
    const struct expr *total = sum->operands[0];
    if (total->kind != EXPR_VARIABLE || total->width != sum->width || !holds_zero(forwarder, sum->operands[1]))
        return false;
    if (holds_zero(forwarder, total))
        return true;
    if (!forwarder->plain_zeros)
        forwarder->plain_zeros = polish_find_plain_zeros(forwarder->kernel);
    return forwarder->plain_zeros[total->variable->id];
}

static struct expr *forward(struct expr *expr, void *state)
{
    struct forwarder *forwarder = state;
    if (!expr->count) {
        struct expr *value = recall(forwarder, expr);
        if (!value || !source_of(value))
            return expr;
        /* A branch or a loop may well change a variable that has other assignments, so its copy would stay. */
        return expr->variable->definition || forwarder->known[expr->variable->id].is_open == forwarder->plain_block
                   ? value
                   : expr;
    }
    if (expr_is_op(expr, OP_ADD) && type_is_float(expr->type) && adds_nothing(forwarder, expr))
        return expr->operands[0];
    return polish_expression(expr, forwarder->kernel);
}

/* A schedule names an element that it loads ahead after its array. */
static bool is_preloaded(const struct variable *variable)
{
    return !variable->owner && text_equal(strrchr(variable->name, '.'), ".value");
}

static bool is_worth_recalling(const struct variable *variable, const struct expr *value)
{
    const struct variable *source = source_of(value);
    if (!source)
        return is_zero(value);
    /* Such a temporary is better computed in the variable itself, which polish_merge_copies sees to. */
    if (!variable->definition && source->role == VARIABLE_TEMPORARY && source->definition && source->reads == 1)
        return false;
    /* The source may change before the last of several reads. Where it does not, that pass merges the two. */
    if (variable->definition && variable->reads > 1 && variable_is_assignable(source) && !source->definition)
        return false;
    return value->width == variable->width && (variable->role == VARIABLE_TEMPORARY || value->kind != EXPR_VARIABLE ||
                                               text_equal(variable->name, source->name) || is_preloaded(source));
}

/* Gives an integer temporary the value of an equal one, if one is at hand. */
static void share_integer(struct forwarder *forwarder, struct stmt *stmt)
{
    struct variable *variable = stmt->variable;
    if (variable->role != VARIABLE_TEMPORARY || !variable->definition || !type_is_integer(variable->type) ||
        !stmt->operands[0]->count || !expr_is_steady(stmt->operands[0]))
        return;
    int count = forwarder->integers.count;
    for (int i = count - 1; i >= 0 && i >= count - MOST_COMPARED; i--) {
        struct variable *earlier = forwarder->integers.items[i];
        if (expr_equal(earlier->definition, stmt->operands[0]) && earlier->width == variable->width &&
            text_equal(earlier->name, variable->name)) {
            stmt->operands[0] = expr_variable(forwarder->kernel->arena, earlier);
            return;
        }
    }
    variable->definition = stmt->operands[0];
    PUSH(forwarder->kernel->arena, forwarder->integers, variable);
}

static bool note_assignment(const struct stmt *stmt, void *state)
{
    struct forwarder *forwarder = state;
    if (stmt->variable)
        forwarder->assigned_at[stmt->variable->id] = ++forwarder->clock;
    return false;
}

static bool assigns_itself(const struct stmt *stmt)
{
    return stmt->kind == STMT_ASSIGN && stmt->operands[0]->kind == EXPR_VARIABLE &&
           stmt->operands[0]->variable == stmt->variable;
}

static void forward_block(struct forwarder *forwarder, const struct block *block)
{
    if (!block->first)
        return;
    struct arena *arena = forwarder->kernel->arena;
    int integers = forwarder->integers.count;
    bool *is_open = NEW(arena, bool);
    *is_open = true;
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        /* A later trip sees all that the loop assigns. */
        if (stmt_is_loop(stmt))
            stmt_find(stmt, note_assignment, forwarder);
        forwarder->plain_block = stmt->body.first ? NULL : is_open;
        for (int i = 0; i < stmt->count; i++)
            stmt->operands[i] = expr_rewrite(arena, stmt->operands[i], forward, forwarder);
        if (assigns_itself(stmt))
            polish_drop(stmt);
        note_assignment(stmt, forwarder);
        if (stmt->kind == STMT_ASSIGN) {
            share_integer(forwarder, stmt);
            if (is_worth_recalling(stmt->variable, stmt->operands[0]))
                forwarder->known[stmt->variable->id] = (struct known){stmt->operands[0], forwarder->clock, is_open};
        }
        forward_block(forwarder, &stmt->body);
        forward_block(forwarder, &stmt->otherwise);
    }
    *is_open = false;
    forwarder->integers.count = integers;
}

void polish_forward_values(struct kernel *kernel)
{
    struct forwarder forwarder = {.kernel = kernel,
                                  .known = NEW_ARRAY(kernel->arena, struct known, kernel->variables.count),
                                  .assigned_at = NEW_ARRAY(kernel->arena, int, kernel->variables.count)};
    FOR_EACH_FUNCTION (kernel, each)
        forward_block(&forwarder, &(*each)->body);
}
