#include "ir/analysis/knowledge.h"
#include "ir/analysis/values.h"

enum {
    THREAD_SLOTS = 3 * THREAD_QUERY_COUNT,
    MOST_CONSULTED = 24, /* of the latest inequalities, so that a proof takes constant time */
    DEEPEST_CLAMP = 3,   /* minimums within each other */
    BLOCK_LIMIT = 1 << 16
};

static int slot_of(const struct knowledge *knowledge, const struct expr *expr)
{
    if (expr->kind == EXPR_THREAD)
        return knowledge->variable_count + THREAD_QUERY_COUNT * expr->thread.axis + (int)expr->thread.query;
    return expr->kind == EXPR_VARIABLE ? expr->variable->id : -1;
}

void knowledge_start(struct knowledge *knowledge, struct kernel *kernel)
{
    int count = kernel->variables.count;
    *knowledge = (struct knowledge){.kernel = kernel,
                                    .variable_count = count,
                                    .ranges = NEW_ARRAY(kernel->arena, struct interval, count + THREAD_SLOTS),
                                    .leaves = NEW_ARRAY(kernel->arena, struct expr *, count + THREAD_SLOTS),
                                    .assigned_at = NEW_ARRAY(kernel->arena, int, count + THREAD_SLOTS)};
    for (int i = 0; i < count; i++)
        knowledge->ranges[i] = kernel->variables.items[i]->range;
    for (int axis = 0; axis < 3; axis++) {
        struct interval *ranges = knowledge->ranges + count + THREAD_QUERY_COUNT * axis;
        wide_int block = kernel->block[axis] ? kernel->block[axis] : BLOCK_LIMIT, size = kernel->size_limit[axis];
        wide_int groups = kernel->block[axis] ? (size + block - 1) / block : size;
        ranges[THREAD_GLOBAL] = (struct interval){0, size - 1};
        ranges[THREAD_LOCAL] = (struct interval){0, block - 1};
        ranges[THREAD_GROUP] = (struct interval){0, groups - 1};
        ranges[THREAD_BLOCK_SIZE] = (struct interval){kernel->block[axis] ? block : 1, block};
        ranges[THREAD_GROUP_COUNT] = (struct interval){1, groups};
        ranges[THREAD_GRID_SIZE] = (struct interval){1, size};
    }
}

struct checkpoint knowledge_checkpoint(const struct knowledge *knowledge)
{
    return (struct checkpoint){knowledge->undo.count, knowledge->inequalities.count};
}

void knowledge_restore(struct knowledge *knowledge, struct checkpoint checkpoint)
{
    while (knowledge->undo.count > checkpoint.changes) {
        const struct change *change = &knowledge->undo.items[--knowledge->undo.count];
        knowledge->ranges[change->slot] = change->range;
    }
    knowledge->inequalities.count = checkpoint.inequalities;
}

void knowledge_set(struct knowledge *knowledge, int slot, struct interval range)
{
    PUSH(knowledge->kernel->arena, knowledge->undo, (struct change){slot, knowledge->ranges[slot]});
    knowledge->ranges[slot] = range;
}

void knowledge_assign(struct knowledge *knowledge, const struct variable *variable, struct interval range)
{
    knowledge_set(knowledge, variable->id, range);
    knowledge->assigned_at[variable->id] = ++knowledge->clock;
}

/* ---- Learning ---- */

static void narrow_slot(struct knowledge *knowledge, const struct expr *expr, struct interval bounds)
{
    while (expr_is_op(expr, OP_CAST) && type_is_whole(expr->operands[0]->type) &&
           interval_fits(expr->operands[0]->range, expr->type))
        expr = expr->operands[0];
    /* A bound on a sum bounds each of its terms. An offset may overflow where it is not used, so it tells nothing. */
    if (expr_is_op(expr, OP_ADD) && expr->exact && !expr->address && !interval_fits(expr->range, KRN_INT32)) {
        for (int i = 0; i < 2; i++) {
            struct interval other = expr->operands[!i]->range;
            narrow_slot(knowledge, expr->operands[i], interval_add(bounds, (struct interval){-other.high, -other.low}));
        }
    }
    int slot = slot_of(knowledge, expr);
    if (slot >= 0 && !interval_within(knowledge->ranges[slot], bounds))
        knowledge_set(knowledge, slot, interval_meet(knowledge->ranges[slot], bounds));
}

void knowledge_assume_order(struct knowledge *knowledge, struct expr *smaller, struct expr *larger, int gap)
{
    narrow_slot(knowledge, smaller, (struct interval){-INTERVAL_HUGE, larger->range.high - gap});
    narrow_slot(knowledge, larger, (struct interval){smaller->range.low + gap, INTERVAL_HUGE});
    struct inequality inequality;
    inequality.time = knowledge->clock;
    if (polynomial_difference(larger, smaller, &inequality.value) && inequality.value.count &&
        !polynomial_find(&inequality.value, test_loads, NULL)) {
        inequality.value.constant -= gap;
        PUSH(knowledge->kernel->arena, knowledge->inequalities, inequality);
    }
    /* What lies below a minimum lies below both its operands. Only a derivative's tiles need that, so no other kernel
     * pays. */
    if (!knowledge->kernel->is_being_derived || !expr_is_steady(larger))
        return;
    struct expr *least = value_behind(larger);
    for (int i = 0; expr_is_op(least, OP_MIN) && i < 2; i++)
        knowledge_assume_order(knowledge, smaller, least->operands[i], gap);
}

void knowledge_assume(struct knowledge *knowledge, struct expr *condition, bool holds)
{
    if (condition->kind != EXPR_OPERATION || condition->width)
        return;
    enum op op = condition->op;
    struct expr *left = condition->operands[0], *right = condition->operands[condition->count - 1];
    if (op == OP_NOT) {
        knowledge_assume(knowledge, left, !holds);
    } else if (op == (holds ? OP_AND : OP_OR)) {
        knowledge_assume(knowledge, left, holds);
        knowledge_assume(knowledge, right, holds);
    } else if (!op_is_comparison(op) || !type_is_integer(left->type)) {
        return;
    } else if (op == (holds ? OP_EQUAL : OP_NOT_EQUAL)) {
        knowledge_assume_order(knowledge, left, right, 0);
        knowledge_assume_order(knowledge, right, left, 0);
    } else if (op_is_ordering(op)) {
        bool rises = op_is_less(op) == holds, strict = (op == OP_LESS || op == OP_GREATER) == holds;
        knowledge_assume_order(knowledge, rises ? left : right, rises ? right : left, strict);
    } else if (left->range.low >= right->range.high) {
        knowledge_assume_order(knowledge, right, left, 1);
    }
}

/* ---- Proving ---- */

static wide_int lowest(const struct knowledge *knowledge, const struct polynomial *value)
{
    struct interval sum = {value->constant, value->constant};
    for (const struct term *term = value->terms; term < value->terms + value->count; term++) {
        struct interval product = {term->coefficient, term->coefficient};
        for (int i = 0; i < term->degree; i++) {
            int slot = slot_of(knowledge, term->atoms[i]);
            product = interval_multiply(product, slot < 0 ? term->atoms[i]->range : knowledge->ranges[slot]);
        }
        sum = interval_add(sum, product);
    }
    return sum.low;
}

struct freshness {
    const struct knowledge *knowledge;
    int time;
};

static bool is_stale(const struct expr *expr, void *state)
{
    const struct freshness *freshness = state;
    return expr->kind == EXPR_VARIABLE && freshness->knowledge->assigned_at[expr->variable->id] > freshness->time;
}

/* Subtracting an inequality can help only if that cancels something. */
static bool cancels(const struct polynomial *goal, const struct polynomial *known)
{
    for (int i = 0; i < goal->count; i++)
        for (int j = 0; j < known->count; j++)
            if (goal->terms[i].atoms[0]->hash == known->terms[j].atoms[0]->hash &&
                (goal->terms[i].coefficient < 0) == (known->terms[j].coefficient < 0))
                return true;
    return false;
}

static bool is_not_negative(const struct knowledge *knowledge, const struct polynomial *goal, int steps)
{
    if (lowest(knowledge, goal) >= 0)
        return true;
    int count = knowledge->inequalities.count;
    for (int i = count - 1; steps && i >= 0 && i >= count - MOST_CONSULTED; i--) {
        const struct inequality *known = &knowledge->inequalities.items[i];
        if (!cancels(goal, &known->value) ||
            polynomial_find(&known->value, is_stale, &(struct freshness){knowledge, known->time}))
            continue;
        struct polynomial rest = *goal;
        if (polynomial_add(&rest, &known->value, -1) && is_not_negative(knowledge, &rest, steps - 1))
            return true;
    }
    return false;
}

static bool proves_order(const struct knowledge *knowledge, struct expr *smaller, struct expr *larger, int gap)
{
    if (smaller->range.high + gap <= larger->range.low || smaller->range.low + gap > larger->range.high)
        return smaller->range.high + gap <= larger->range.low;
    struct polynomial goal;
    if (!polynomial_difference(larger, smaller, &goal))
        return false;
    goal.constant -= gap;
    return is_not_negative(knowledge, &goal, 2);
}

/* ---- Annotating ---- */

static struct interval range_of(const struct knowledge *knowledge, const struct expr *operation, bool *exact)
{
    struct interval range = interval_of_operation(operation);
    bool fits = interval_fits(range, operation->type);
    *exact = operation->address || fits;
    range = fits ? range : interval_of_type(operation->type);
    return operation->address && knowledge->kernel->small ? interval_meet(range, interval_of_type(KRN_INT32)) : range;
}

/* A loop's body is read several times, and most of it need not be copied again. */
static bool is_measured(const struct knowledge *knowledge, const struct expr *operation)
{
    bool exact;
    struct interval range = range_of(knowledge, operation, &exact);
    return exact == operation->exact && range.low == operation->range.low && range.high == operation->range.high &&
           range.low != range.high;
}

static struct expr *measure(struct knowledge *knowledge, struct expr *fresh)
{
    if (!type_is_whole(fresh->type))
        return fresh;
    fresh->range = range_of(knowledge, fresh, &fresh->exact);
    bool known = fresh->range.low == fresh->range.high && !fresh->width;
    return known ? expr_integer(knowledge->kernel->arena, fresh->type, fresh->range.low) : fresh;
}

static struct expr *remake(struct knowledge *knowledge, enum op op, struct expr *left, struct expr *right)
{
    struct expr *made = expr_binary(knowledge->kernel->arena, op, left, right);
    return made == left || made == right || made->kind != EXPR_OPERATION ? made : measure(knowledge, made);
}

static struct expr *simplify_division(struct knowledge *knowledge, struct expr *expr)
{
    struct arena *arena = knowledge->kernel->arena;
    struct expr *left = expr->operands[0], *right = expr->operands[1], *zero = expr_zero(arena, expr->type);
    bool divides = expr->op == OP_FLOOR_DIVIDE;
    wide_int divisor = right->range.low;
    if (expr_is_integer(right) && divisor > 0 && !(divisor & (divisor - 1)))
        return remake(knowledge, divides ? OP_SHIFT_RIGHT : OP_BIT_AND, left,
                      expr_integer(arena, expr->type, divides ? __builtin_ctzll((uint64_t)divisor) : divisor - 1));
    if (!proves_order(knowledge, zero, right, 1) || !proves_order(knowledge, zero, left, 0))
        return expr;
    if (proves_order(knowledge, left, right, 1))
        return divides ? zero : left;
    struct expr *plain = remake(knowledge, divides ? OP_DIVIDE : OP_REMAINDER, left, right);
    if (plain != left && plain->kind == EXPR_OPERATION)
        plain->range.low = wide_max(plain->range.low, 0);
    return plain;
}

/* A minimum is not negative if neither of its operands is. One that comes from a variable's definition was computed
 * earlier, so only its range still holds, unless it is steady. */
static bool clamp_is_not_negative(const struct knowledge *knowledge, struct expr *value, struct expr *zero, int depth)
{
    if (value->range.low >= 0)
        return true;
    struct expr *least = value_behind(value);
    if (expr_is_op(least, OP_MIN) && depth < DEEPEST_CLAMP)
        return clamp_is_not_negative(knowledge, least->operands[0], zero, depth + 1) &&
               clamp_is_not_negative(knowledge, least->operands[1], zero, depth + 1);
    return expr_is_steady(value) && proves_order(knowledge, zero, value, 0);
}

/* A wrap adds nothing where the extent is 0, so a proof may take it to be more. Then `extent - 1` is not negative. */
static bool needs_wrap(struct knowledge *knowledge, struct expr *index, struct expr *extent)
{
    struct expr *zero = expr_zero(knowledge->kernel->arena, index->type);
    if (proves_order(knowledge, zero, index, 0))
        return false;
    if (!expr_is_op(value_behind(index), OP_MIN) || extent->range.low < 0)
        return true;
    struct checkpoint before = knowledge_checkpoint(knowledge);
    knowledge_assume_order(knowledge, zero, extent, 1);
    bool is_proved = clamp_is_not_negative(knowledge, index, zero, 0);
    knowledge_restore(knowledge, before);
    return !is_proved;
}

static struct expr *simplify(struct knowledge *knowledge, struct expr *expr)
{
    if (expr->kind != EXPR_OPERATION || expr->count != 2 || expr->width || !type_is_integer(expr->operands[0]->type))
        return expr;
    struct arena *arena = knowledge->kernel->arena;
    struct expr *left = expr->operands[0], *right = expr->operands[1];
    enum op op = expr->op;
    if (op == OP_FLOOR_DIVIDE || op == OP_MODULO)
        return simplify_division(knowledge, expr);
    if (op == OP_WRAP && left->range.high < 0)
        return remake(knowledge, OP_ADD, right, left);
    if (op == OP_WRAP)
        return needs_wrap(knowledge, left, right) ? expr : left;
    if ((op == OP_MIN || op == OP_MAX) && proves_order(knowledge, left, right, 0))
        return op == OP_MIN ? left : right;
    if ((op == OP_MIN || op == OP_MAX) && proves_order(knowledge, right, left, 0))
        return op == OP_MIN ? right : left;
    if (!op_is_ordering(op))
        return expr;
    struct expr *smaller = op_is_less(op) ? left : right, *larger = op_is_less(op) ? right : left;
    bool strict = op == OP_LESS || op == OP_GREATER;
    if (proves_order(knowledge, smaller, larger, strict))
        return expr_boolean(arena, true);
    return proves_order(knowledge, larger, smaller, !strict) ? expr_boolean(arena, false) : expr;
}

static struct expr *annotate_leaf(struct knowledge *knowledge, struct expr *expr)
{
    int slot = slot_of(knowledge, expr);
    if (slot < 0 || !type_is_whole(expr->type))
        return expr;
    struct interval range = knowledge->ranges[slot];
    if (range.low == range.high && !expr->width)
        return expr_integer(knowledge->kernel->arena, expr->type, range.low);
    if (range.low != expr->range.low || range.high != expr->range.high) {
        struct expr **latest = &knowledge->leaves[slot];
        if (!*latest || range.low != (*latest)->range.low || range.high != (*latest)->range.high) {
            *latest = expr_copy(knowledge->kernel->arena, expr);
            (*latest)->range = range;
        }
        return *latest;
    }
    return expr;
}

/* The later operands of these run only where the first has decided so. */
static struct expr *annotate_operand(struct knowledge *knowledge, const struct expr *expr, struct expr **done,
                                     int index)
{
    if (!index || !expr_short_circuits(expr))
        return knowledge_annotate(knowledge, expr->operands[index]);
    struct checkpoint before = knowledge_checkpoint(knowledge);
    knowledge_assume(knowledge, done[0], expr->op != OP_OR && index == 1);
    struct expr *operand = knowledge_annotate(knowledge, expr->operands[index]);
    knowledge_restore(knowledge, before);
    return operand;
}

struct expr *knowledge_annotate(struct knowledge *knowledge, struct expr *expr)
{
    if (!expr->count)
        return annotate_leaf(knowledge, expr);
    struct arena *arena = knowledge->kernel->arena;
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(arena, expr, few);
    bool changed = false;
    for (int i = 0; i < expr->count; i++) {
        operands[i] = annotate_operand(knowledge, expr, operands, i);
        changed |= operands[i] != expr->operands[i];
    }
    bool has_range = expr->kind == EXPR_OPERATION && type_is_whole(expr->type);
    if (!changed && !has_range)
        return expr;
    if (!changed && is_measured(knowledge, expr))
        return simplify(knowledge, expr);
    struct expr *rebuilt = expr_rebuild(arena, expr, operands);
    /* A value that no longer depends on the test must lose what the test told of it. */
    if (expr_is_op(expr, OP_SELECT) && operands[0]->kind != EXPR_CONSTANT &&
        !(expr_short_circuits(rebuilt) && rebuilt->operands[0] == operands[0]))
        return knowledge_annotate(knowledge, rebuilt);
    if (!has_range)
        return rebuilt;
    for (int i = 0; i < expr->count; i++)
        if (rebuilt == operands[i] || (operands[i]->count && rebuilt == operands[i]->operands[0]))
            return rebuilt; /* it folded to something that is annotated, and may be shared */
    return rebuilt->kind == EXPR_OPERATION ? simplify(knowledge, measure(knowledge, rebuilt)) : rebuilt;
}
