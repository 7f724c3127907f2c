/* Checks the IR's invariants between passes. */
#include "ir/ir.h"

struct verifier {
    const char *fault;
    int loops;
    LIST(int) labels;
    struct arena *arena;
    bool *live_counters;
};

static bool operation_is_typed(const struct expr *expr)
{
    krn_type first = expr->operands[0]->type, last = expr->operands[expr->count - 1]->type;
    if (expr->op == OP_CAST || expr->op == OP_LANE)
        return true;
    if (expr->op == OP_BITCAST)
        return type_size(first) == type_size(expr->type);
    if (expr->op == OP_SELECT)
        return first == KRN_BOOL && expr->operands[1]->type == expr->type && last == expr->type;
    if (expr->op == OP_AND || expr->op == OP_OR || expr->op == OP_NOT)
        return first == KRN_BOOL && last == KRN_BOOL;
    if (op_has(expr->op, TRAIT_WIDENED) && type_size(first) < 4)
        return false;
    return first == last && expr->type == (op_is_comparison(expr->op) ? KRN_BOOL : first);
}

static bool is_faulty(const struct expr *expr, void *state)
{
    struct verifier *verifier = state;
    if (!type_is_real(expr->type))
        verifier->fault = "an expression is not a real scalar";
    else if (expr->kind == EXPR_OPERATION && !operation_is_typed(expr))
        verifier->fault = arena_format(verifier->arena, "the operands of '%s' have the wrong types", op_name(expr->op));
    else if (expr->kind == EXPR_VARIABLE && expr->type != expr->variable->type)
        verifier->fault = arena_format(verifier->arena, "'%s' is read as another type", expr->variable->name);
    else if (expr->kind == EXPR_VARIABLE && expr->variable->role == VARIABLE_COUNTER &&
             !verifier->live_counters[expr->variable->id])
        verifier->fault = arena_format(verifier->arena, "'%s' is read outside its loop", expr->variable->name);
    else if (expr->kind == EXPR_LOAD && !type_is_integer(expr->operands[0]->type))
        verifier->fault = "an offset is not an integer";
    return verifier->fault;
}

static const char *statement_fault(const struct verifier *verifier, const struct stmt *stmt)
{
    if (stmt->kind == STMT_ASSIGN && !variable_is_assignable(stmt->variable))
        return "a parameter or a counter is assigned";
    if (stmt->kind == STMT_ASSIGN && stmt->variable->type != stmt->operands[0]->type)
        return arena_format(verifier->arena, "'%s' is assigned another type", stmt->variable->name);
    if ((stmt->kind == STMT_IF || stmt->kind == STMT_WHILE) &&
        (stmt->operands[0]->type != KRN_BOOL || stmt->operands[0]->width))
        return "a condition is not a boolean";
    if ((stmt->kind == STMT_BREAK || stmt->kind == STMT_CONTINUE) && !verifier->loops)
        return "a break or a continue is outside any loop";
    for (int i = 0; i < verifier->labels.count; i++)
        if (stmt->label == verifier->labels.items[i])
            return stmt->kind == STMT_LEAVE ? NULL : "a label is used twice";
    return stmt->kind == STMT_LEAVE ? "a jump leaves a scope that it is not in" : NULL;
}

static void verify_block(struct verifier *verifier, const struct block *block)
{
    for (const struct stmt *stmt = block->first; stmt && !verifier->fault; stmt = stmt->next) {
        verifier->fault =
            !stmt->next && stmt != block->last ? "a block has lost its end" : statement_fault(verifier, stmt);
        bool counts = stmt->kind == STMT_RANGE || stmt->kind == STMT_FOR,
             labelled = stmt->kind == STMT_SCOPE && stmt->label;
        if (counts)
            verifier->live_counters[stmt->variable->id] = true;
        for (int i = 0; i < stmt->count && !verifier->fault; i++)
            expr_find(stmt->operands[i], is_faulty, verifier);
        if (labelled)
            PUSH(verifier->arena, verifier->labels, stmt->label);
        verifier->loops += stmt_is_loop(stmt);
        verify_block(verifier, &stmt->body);
        verify_block(verifier, &stmt->otherwise);
        verifier->loops -= stmt_is_loop(stmt);
        verifier->labels.count -= labelled;
        if (counts)
            verifier->live_counters[stmt->variable->id] = false;
    }
}

const char *ir_verify(const struct kernel *kernel)
{
    struct verifier verifier = {.arena = kernel->arena,
                                .live_counters = NEW_ARRAY(kernel->arena, bool, kernel->variables.count)};
    for (int i = 0; i < kernel->functions.count; i++)
        if (kernel->functions.items[i]->calls)
            verify_block(&verifier, &kernel->functions.items[i]->body);
    return verifier.fault;
}
