#include "ir/analysis/values.h"

enum { MOST_EXPANDED = 300 /* nodes */, LONGEST_CHAIN = 8 /* of copies and casts that are looked through */ };

/* ---- Expanding ---- */

struct expander {
    struct arena *arena;
    leaf_judge *judge;
    const void *state;
    int nodes;
};

static struct expr *expand(struct expander *expander, struct expr *expr)
{
    bool is_judged = expr->kind == EXPR_VARIABLE || expr->kind == EXPR_LOAD;
    enum leaf_fate fate = is_judged ? expander->judge(expr, expander->state) : LEAF_STAYS;
    if (fate == LEAF_FAILS || ++expander->nodes > MOST_EXPANDED)
        return NULL;
    if (fate == LEAF_OPENS)
        return expr->variable->definition ? expand(expander, expr->variable->definition) : NULL;
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(expander->arena, expr, few);
    bool changed = false;
    for (int i = 0; i < expr->count; i++) {
        if (!(operands[i] = expand(expander, expr->operands[i])))
            return NULL;
        changed |= operands[i] != expr->operands[i];
    }
    return changed ? expr_rebuild(expander->arena, expr, operands) : expr;
}

struct expr *value_expand(struct arena *arena, struct expr *expr, leaf_judge *judge, const void *state)
{
    return expand(&(struct expander){arena, judge, state, 0}, expr);
}

static enum leaf_fate keep_parameters(const struct expr *expr, const void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD ? LEAF_FAILS : expr->variable->role == VARIABLE_PARAMETER ? LEAF_STAYS : LEAF_OPENS;
}

struct expr *value_behind(struct expr *expr)
{
    for (int step = 0; step < LONGEST_CHAIN; step++) {
        if (expr->kind == EXPR_VARIABLE && expr->variable->definition)
            expr = expr->variable->definition;
        else if (expr_is_op(expr, OP_CAST) && type_is_integer(expr->type) && type_is_integer(expr->operands[0]->type) &&
                 interval_fits(expr->operands[0]->range, expr->type))
            expr = expr->operands[0];
        else
            break;
    }
    return expr;
}

struct expr *value_from_position(struct arena *arena, struct expr *expr)
{
    return value_expand(arena, expr, keep_parameters, NULL);
}

static bool is_thread(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_THREAD;
}

struct expr *value_from_parameters(struct arena *arena, struct expr *expr)
{
    expr = value_from_position(arena, expr);
    return expr && !expr_find(expr, is_thread, NULL) && !value_may_trap(expr) ? expr : NULL;
}

/* ---- Safety and cost ---- */

static bool stmt_may_trap(const struct stmt *stmt, void *unused)
{
    (void)unused;
    bool may = stmt_is_loop(stmt);
    for (int i = 0; !may && i < stmt->count; i++)
        may = value_may_trap(stmt->operands[i]);
    return may;
}

/* A node's range holds only where the source computes it, but a parameter's holds everywhere. */
static bool is_positive_everywhere(const struct expr *expr)
{
    while (expr->kind == EXPR_VARIABLE && expr->variable->settled)
        expr = expr->variable->definition;
    if (expr_is_op(expr, OP_MAX))
        return is_positive_everywhere(expr->operands[0]) || is_positive_everywhere(expr->operands[1]);
    return expr->kind == EXPR_VARIABLE ? expr->variable->role == VARIABLE_PARAMETER && expr->variable->range.low > 0
                                       : expr->kind == EXPR_CONSTANT && expr->range.low > 0;
}

static bool node_may_trap(const struct expr *expr, void *unused)
{
    (void)unused;
    if (expr->kind == EXPR_CALL)
        return block_find(&expr->function->body, stmt_may_trap, NULL);
    return type_is_whole(expr->type) && (expr_is_op(expr, OP_DIVIDE) || expr_is_op(expr, OP_REMAINDER)) &&
           !is_positive_everywhere(expr->operands[1]);
}

bool value_may_trap(const struct expr *expr)
{
    return expr_find(expr, node_may_trap, NULL);
}

static bool node_is_costly(const struct expr *expr, void *unused)
{
    (void)unused;
    bool divides = expr_is_op(expr, OP_DIVIDE) || expr_is_op(expr, OP_REMAINDER) || expr_is_op(expr, OP_FLOOR_DIVIDE) ||
                   expr_is_op(expr, OP_MODULO);
    return expr->kind == EXPR_MATH || expr->kind == EXPR_CALL || (divides && !expr_is_integer(expr->operands[1]));
}

bool value_is_costly(const struct expr *expr)
{
    return expr_find(expr, node_is_costly, NULL);
}

/* ---- Safe offsets ---- */

/* Marked as an address, it would be taken to lie within its array. */
static struct expr *unmarked(struct expr *expr, void *arena)
{
    if (!expr->address)
        return expr;
    expr = expr_copy(arena, expr);
    expr->address = expr->subscript = expr->exact = false;
    expr->range = interval_of_type(expr->type);
    return expr;
}

/* From the first element to the last, of an array that is not empty and has no negative stride. Otherwise NULL. */
static struct expr *span_of(struct kernel *kernel, int index)
{
    struct arena *arena = kernel->arena;
    const struct kernel_argument *argument = &kernel->arguments[index];
    struct expr *span = expr_int64(arena, 0);
    if (kernel->uses[index].units != 1 || argument->vector_width)
        return NULL;
    for (int axis = 0; axis < kernel->uses[index].rank; axis++) {
        struct variable *extent = argument->shape[axis], *stride = argument->strides[axis];
        if (!kernel_require_not(kernel, QUESTION_AT_MOST, extent->fact, 0) ||
            !kernel_require_not(kernel, QUESTION_AT_MOST, stride->fact, -1))
            return NULL;
        struct expr *last = expr_address(arena, OP_SUBTRACT, expr_variable(arena, extent), expr_int64(arena, 1));
        span = expr_address(arena, OP_ADD, span, expr_address(arena, OP_MULTIPLY, last, expr_variable(arena, stride)));
    }
    return span;
}

struct expr *value_safe_offset(struct kernel *kernel, const struct memory *memory, struct expr *offset)
{
    struct arena *arena = kernel->arena;
    struct expr *first = expr_int64(arena, 0), *span = NULL;
    if (kernel->is_being_derived)
        return NULL;
    if (memory->argument >= 0) {
        struct variable *start = kernel->arguments[memory->argument].offset;
        span = span_of(kernel, memory->argument);
        first = start && !kernel_require(kernel, QUESTION_EQUALS, start->fact, 0) ? expr_variable(arena, start) : first;
    } else if (memory->space != SPACE_DYNAMIC_SHARED && memory->length && memory->type != KRN_UINT8) {
        span = expr_int64(arena, memory->length - 1);
    }
    if (!span)
        return NULL;
    offset = expr_cast(arena, KRN_INT64, expr_rewrite(arena, offset, unmarked, arena));
    struct expr *distance = expr_cast(arena, KRN_UINT32, expr_binary(arena, OP_SUBTRACT, offset, first));
    /* The mask changes nothing, but shows that the result fits in an int32. */
    span =
        expr_binary(arena, OP_BIT_AND, expr_cast(arena, KRN_UINT32, span), expr_integer(arena, KRN_UINT32, INT32_MAX));
    return expr_address(arena, OP_ADD, first, expr_cast(arena, KRN_INT64, expr_binary(arena, OP_MIN, distance, span)));
}

static bool is_unsafe_load(const struct expr *expr, void *kernel)
{
    return expr->kind == EXPR_LOAD && (!memory_is_read_only(expr->memory) || expr->type != expr->memory->type ||
                                       !value_safe_offset(kernel, expr->memory, expr->operands[0]));
}

bool value_has_unsafe_load(struct kernel *kernel, const struct expr *expr)
{
    return expr->loads && expr_find(expr, is_unsafe_load, kernel);
}

static struct expr *make_safe(struct expr *expr, void *state)
{
    struct kernel *kernel = state;
    return expr->kind == EXPR_LOAD ? expr_load(kernel->arena, expr->memory, expr->type, 0,
                                               value_safe_offset(kernel, expr->memory, expr->operands[0]))
                                   : expr;
}

struct expr *value_with_safe_loads(struct kernel *kernel, struct expr *expr)
{
    return expr_rewrite(kernel->arena, expr, make_safe, kernel);
}

/* ---- Local variables ---- */

struct reads {
    const struct variable *variable;
    int count;
    int unset_leaves; /* jumps out of a scope that may come before any assignment */
    bool may_be_unset;
};

static bool count_read(const struct expr *expr, void *state)
{
    struct reads *reads = state;
    reads->count += expr->kind == EXPR_VARIABLE && expr->variable == reads->variable;
    return false;
}

/* Returns whether the variable is set at the block's end. */
static bool follow_reads(struct reads *reads, const struct block *block, bool is_set)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        int before = reads->count, leaves = reads->unset_leaves;
        for (int i = 0; i < stmt->count; i++)
            expr_find(stmt->operands[i], count_read, reads);
        reads->may_be_unset |= !is_set && reads->count > before;
        bool sets = stmt->variable == reads->variable;
        bool in_body = follow_reads(reads, &stmt->body, is_set || sets);
        bool in_other = follow_reads(reads, &stmt->otherwise, is_set);
        reads->unset_leaves += stmt->kind == STMT_LEAVE && !is_set;
        is_set |= stmt->kind == STMT_IF      ? in_body && in_other
                  : stmt->kind == STMT_SCOPE ? in_body && reads->unset_leaves == leaves
                                             : (sets && !stmt_is_loop(stmt)) || stmt_is_jump(stmt);
    }
    return is_set;
}

bool variable_is_local_to(const struct variable *variable, const struct block *block)
{
    struct reads reads = {.variable = variable};
    follow_reads(&reads, block, false);
    return !reads.may_be_unset && reads.count == variable->reads;
}
