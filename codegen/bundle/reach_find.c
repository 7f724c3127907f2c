/* Turns a kernel into the program that reach.h describes.
 *
 * One walk goes through both sides of each branch, and keeps a step, `reached`, for whether the thread is there.
 *
 *     k = 0                       k = 0
 *     if i < n:           =>      reached = LESS(i, n)
 *         k = i                   k = SELECT(reached, i, 0)
 *
 * A range loop that nothing leaves early is walked for a chosen trip, with all that it assigns unknown. Any other loop
 * is walked for its first trip. */
#include "codegen/bundle/reach.h"
#include "ir/ir.h"

/* The first three steps of every program. */
enum { UNKNOWN, ZERO, ONE };

/* Helpers are walked at each call, so the work can grow faster than the kernel. */
enum { MOST_NODES = 1 << 16 };

struct finder {
    struct kernel *kernel;
    struct arena *arena; /* of the result */
    struct reach reach;
    int *values;  /* by variable */
    int *leaving; /* by label: whether the thread has jumped to the end of that scope */
    int threads[3];
    int reached;
    int result; /* of the helper that is being walked */
    int nodes, choices;
    struct position position;
};

/* ---- Steps ---- */

static int intern(struct finder *finder, struct reach_step step)
{
    for (int i = 0; i < finder->reach.steps.count; i++) {
        const struct reach_step *known = &finder->reach.steps.items[i];
        if (known->kind == step.kind && known->type == step.type && known->number == step.number &&
            memcmp(known->operands, step.operands, sizeof step.operands) == 0)
            return i;
    }
    if (finder->reach.steps.count == REACH_MOST_STEPS)
        return UNKNOWN;
    PUSH(finder->arena, finder->reach.steps, step);
    return finder->reach.steps.count - 1;
}

static int number(struct finder *finder, wide_int value)
{
    return type_holds(KRN_INT64, value)
               ? intern(finder, (struct reach_step){REACH_NUMBER, KRN_INT64, .number = (int64_t)value})
               : UNKNOWN;
}

static int fact(struct finder *finder, krn_type type, int index)
{
    return intern(finder, (struct reach_step){REACH_FACT, type, .number = index});
}

static int choice(struct finder *finder, int count, int grain)
{
    return count == UNKNOWN
               ? UNKNOWN
               : intern(finder, (struct reach_step){REACH_CHOICE, KRN_INT64, {count, grain}, finder->choices++});
}

static int typed(struct finder *finder, enum reach_kind kind, krn_type type, int left, int right)
{
    return left == UNKNOWN || right == UNKNOWN ? UNKNOWN
                                               : intern(finder, (struct reach_step){kind, type, {left, right}, 0});
}

static int binary(struct finder *finder, enum reach_kind kind, int left, int right)
{
    return typed(finder, kind, KRN_INT64, left, right);
}

static int pick(struct finder *finder, int condition, int one, int other)
{
    if (condition == ONE || condition == ZERO || one == other)
        return condition == ZERO ? other : one;
    return intern(finder, (struct reach_step){REACH_SELECT, KRN_INT64, {condition, one, other}, 0});
}

static int both(struct finder *finder, int one, int other)
{
    return other == ONE ? one : pick(finder, one, other, ZERO);
}

static int either(struct finder *finder, int one, int other)
{
    return other == ZERO ? one : pick(finder, one, ONE, other);
}

static int negation(struct finder *finder, int condition)
{
    return condition == UNKNOWN ? UNKNOWN : pick(finder, condition, ZERO, ONE);
}

static int less(struct finder *finder, int left, int right)
{
    return binary(finder, REACH_LESS, left, right);
}

/* The quotient, rounded up. */
static int ceiling(struct finder *finder, int dividend, int divisor)
{
    int negated = binary(finder, REACH_SUBTRACT, ZERO, dividend);
    return binary(finder, REACH_SUBTRACT, ZERO, binary(finder, REACH_FLOOR_DIVIDE, negated, divisor));
}

/* ---- Expressions ---- */

static int value_of(struct finder *finder, const struct expr *expr);
static void walk(struct finder *finder, const struct block *block);

static void note_access(struct finder *finder, const struct memory *memory, int offset, krn_type type, bool writes)
{
    if (memory->space != SPACE_GLOBAL || memory->argument < 0 || offset == UNKNOWN || finder->reached == UNKNOWN ||
        finder->reached == ZERO || finder->reach.accesses.count == REACH_MOST_ACCESSES)
        return;
    struct reach_access access = {.fact = finder->kernel->uses[memory->argument].fact,
                                  .condition = finder->reached,
                                  .offset = offset,
                                  .unit = type_size(memory->type),
                                  .bytes = type_size(type),
                                  .writes = writes};
    for (int i = 0; i < finder->reach.accesses.count; i++) {
        const struct reach_access *known = &finder->reach.accesses.items[i];
        if (known->fact == access.fact && known->condition == access.condition && known->offset == offset)
            return;
    }
    access.place = position_place(finder->arena, finder->position);
    PUSH(finder->arena, finder->reach.accesses, access);
}

static int thread_value(struct finder *finder, enum thread_query query, int axis)
{
    int size = fact(finder, KRN_INT64, FACT_SIZE + axis), block = fact(finder, KRN_INT64, FACT_BLOCK + axis);
    if (query_tells_threads_apart(query) && finder->threads[axis] == UNKNOWN)
        finder->threads[axis] = choice(finder, size, block);
    switch (query) {
    case THREAD_GLOBAL:
        return finder->threads[axis];
    case THREAD_LOCAL:
        return binary(finder, REACH_MODULO, finder->threads[axis], block);
    case THREAD_GROUP:
        return binary(finder, REACH_FLOOR_DIVIDE, finder->threads[axis], block);
    case THREAD_BLOCK_SIZE:
        return block;
    case THREAD_GROUP_COUNT:
        return ceiling(finder, size, block);
    case THREAD_GRID_SIZE:
        break;
    }
    return size;
}

/* Of an operand that is evaluated only under a condition. */
static int value_if(struct finder *finder, int condition, const struct expr *expr)
{
    int before = finder->reached;
    finder->reached = both(finder, before, condition);
    int value = value_of(finder, expr);
    finder->reached = before;
    return value;
}

static int short_circuit(struct finder *finder, const struct expr *expr)
{
    int first = value_of(finder, expr->operands[0]), is_false = negation(finder, first);
    int second = value_if(finder, expr->op == OP_OR ? is_false : first, expr->operands[1]);
    if (expr->op == OP_SELECT)
        return pick(finder, first, second, value_if(finder, is_false, expr->operands[2]));
    return (expr->op == OP_OR ? either : both)(finder, first, second);
}

static int operation(struct finder *finder, const struct expr *expr, int left, int right)
{
    static const enum reach_kind kinds[OP_COUNT] = {
        [OP_ADD] = REACH_ADD,           [OP_SUBTRACT] = REACH_SUBTRACT,
        [OP_MULTIPLY] = REACH_MULTIPLY, [OP_FLOOR_DIVIDE] = REACH_FLOOR_DIVIDE,
        [OP_MODULO] = REACH_MODULO,     [OP_BIT_AND] = REACH_BIT_AND,
        [OP_BIT_OR] = REACH_BIT_OR,     [OP_BIT_XOR] = REACH_BIT_XOR,
        [OP_LESS] = REACH_LESS,         [OP_EQUAL] = REACH_EQUAL};
    enum op op = expr->op;
    krn_type type = expr->type;
    if (left == UNKNOWN || (expr->count > 1 && right == UNKNOWN))
        return UNKNOWN;
    if (kinds[op])
        return typed(finder, kinds[op], type, left, right);
    if (op == OP_NOT || (op == OP_CAST && type == KRN_BOOL))
        return pick(finder, left, op == OP_NOT ? ZERO : ONE, op == OP_NOT ? ONE : ZERO);
    if (op == OP_CAST)
        return type == KRN_INT64 ? left : typed(finder, REACH_ADD, type, left, ZERO);
    if (op == OP_NOT_EQUAL)
        return negation(finder, typed(finder, REACH_EQUAL, type, left, right));
    if (op == OP_GREATER || op == OP_LESS_EQUAL)
        return op == OP_GREATER ? less(finder, right, left) : negation(finder, less(finder, right, left));
    if (op == OP_GREATER_EQUAL)
        return negation(finder, less(finder, left, right));
    if (op == OP_MIN || op == OP_MAX)
        return pick(finder, less(finder, left, right), op == OP_MIN ? left : right, op == OP_MIN ? right : left);
    if (op == OP_WRAP)
        return pick(finder, less(finder, left, ZERO), typed(finder, REACH_ADD, type, left, right), left);
    if (op == OP_NEGATE || op == OP_ABS) {
        int negated = typed(finder, REACH_SUBTRACT, type, ZERO, left);
        return op == OP_ABS ? pick(finder, less(finder, left, ZERO), negated, left) : negated;
    }
    /* C's division is Python's where no operand is negative. */
    if (op == OP_DIVIDE || op == OP_REMAINDER)
        return pick(finder, either(finder, less(finder, left, ZERO), less(finder, right, ZERO)), UNKNOWN,
                    typed(finder, op == OP_DIVIDE ? REACH_FLOOR_DIVIDE : REACH_MODULO, type, left, right));
    const struct expr *places = expr->operands[expr->count - 1];
    if ((op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT) && expr_is_integer(places) && places->range.low >= 0 &&
        places->range.low < 8 * (wide_int)type_size(type))
        return typed(finder, op == OP_SHIFT_LEFT ? REACH_MULTIPLY : REACH_FLOOR_DIVIDE, type, left,
                     number(finder, (wide_int)1 << places->range.low));
    return UNKNOWN;
}

/* Such a helper touches no argument's memory, so it is walked as if every thread called it. */
static int call_value(struct finder *finder, const struct function *function, const int *arguments)
{
    int reached = finder->reached, outer_result = finder->result;
    struct position position = finder->position;
    for (int i = 0; i < function->parameters.count; i++)
        finder->values[function->parameters.items[i]->id] = arguments[i];
    finder->reached = ONE;
    finder->result = UNKNOWN;
    walk(finder, &function->body);
    int result = finder->result;
    finder->reached = reached;
    finder->result = outer_result;
    finder->position = position;
    return result;
}

static int value_of(struct finder *finder, const struct expr *expr)
{
    if (++finder->nodes > MOST_NODES || expr->width)
        return UNKNOWN;
    bool is_whole = type_is_whole(expr->type);
    if (expr_short_circuits(expr))
        return short_circuit(finder, expr);
    int *operands = NEW_ARRAY(finder->kernel->arena, int, expr->count + 2);
    for (int i = 0; i < expr->count; i++)
        operands[i] = value_of(finder, expr->operands[i]);
    switch (expr->kind) {
    case EXPR_CONSTANT:
        return is_whole ? number(finder, expr->range.low) : UNKNOWN;
    case EXPR_VARIABLE:
        return finder->values[expr->variable->id];
    case EXPR_THREAD:
        return thread_value(finder, expr->thread.query, expr->thread.axis);
    case EXPR_OPERATION:
        return is_whole ? operation(finder, expr, operands[0], operands[1]) : UNKNOWN;
    case EXPR_CALL:
        return is_whole ? call_value(finder, expr->function, operands) : UNKNOWN;
    case EXPR_LOAD:
        if (expr->count == 1)
            note_access(finder, expr->memory, operands[0], expr->type, false);
        break;
    case EXPR_MATH:
        break;
    }
    return UNKNOWN;
}

/* ---- Statements ---- */

static void assign(struct finder *finder, const struct variable *variable, int value)
{
    /* One with a definition is read only by threads that have passed it. */
    int *known = &finder->values[variable->id];
    *known = variable->definition ? value : pick(finder, finder->reached, value, *known);
}

static bool forget(const struct stmt *stmt, void *state)
{
    struct finder *finder = state;
    if (stmt->variable)
        finder->values[stmt->variable->id] = UNKNOWN;
    return false;
}

static void walk_branch(struct finder *finder, const struct stmt *stmt, int condition)
{
    int before = finder->reached;
    finder->reached = both(finder, before, condition);
    walk(finder, &stmt->body);
    int after_body = finder->reached;
    finder->reached = both(finder, before, negation(finder, condition));
    walk(finder, &stmt->otherwise);
    finder->reached = stmt_escapes(stmt) ? either(finder, after_body, finder->reached) : before;
}

static void walk_loop(struct finder *finder, const struct stmt *stmt, const int *operands)
{
    int before = finder->reached, runs = stmt->kind == STMT_WHILE ? operands[0] : UNKNOWN;
    bool escapes = stmt_escapes(stmt);
    if (stmt->kind == STMT_RANGE) {
        int start = operands[0], step = operands[2], counter = start;
        int count = ceiling(finder, binary(finder, REACH_SUBTRACT, operands[1], start), step);
        runs = less(finder, ZERO, count);
        if (!escapes && !block_has_loop_jump(&stmt->body, STMT_BREAK)) {
            block_find(&stmt->body, forget, finder);
            int distance = binary(finder, REACH_MULTIPLY, choice(finder, count, ONE), step);
            counter = binary(finder, REACH_ADD, start, distance);
        }
        finder->values[stmt->variable->id] = counter;
    }
    finder->reached = both(finder, before, runs);
    walk(finder, &stmt->body);
    stmt_find(stmt, forget, finder);
    finder->reached = escapes ? both(finder, before, UNKNOWN) : before;
}

static void walk_scope(struct finder *finder, const struct stmt *stmt)
{
    int before = finder->reached;
    finder->leaving[stmt->label] = ZERO;
    walk(finder, &stmt->body);
    if (stmt->label)
        finder->reached = stmt_escapes(stmt) ? either(finder, finder->leaving[stmt->label], finder->reached) : before;
}

static void walk_statement(struct finder *finder, const struct stmt *stmt)
{
    bool is_users = stmt->position.source && !stmt->position.source->is_prelude;
    finder->position = is_users ? stmt->position : finder->position;
    int *operands = NEW_ARRAY(finder->kernel->arena, int, stmt->count + 1);
    for (int i = 0; i < stmt->count; i++)
        operands[i] = value_of(finder, stmt->operands[i]);
    if ((stmt->kind == STMT_STORE && stmt->count == 2) || stmt_is_atomic(stmt))
        note_access(finder, stmt->memory, operands[0], stmt->operands[1]->type, true);
    switch (stmt->kind) {
    case STMT_ASSIGN:
    case STMT_EFFECT:
        if (stmt->variable)
            assign(finder, stmt->variable, stmt->kind == STMT_ASSIGN ? operands[0] : UNKNOWN);
        break;
    case STMT_IF:
        walk_branch(finder, stmt, operands[0]);
        break;
    case STMT_WHILE:
    case STMT_RANGE:
    case STMT_FOR:
        walk_loop(finder, stmt, operands);
        break;
    case STMT_SCOPE:
        walk_scope(finder, stmt);
        break;
    case STMT_LEAVE:
        finder->leaving[stmt->label] = either(finder, finder->leaving[stmt->label], finder->reached);
        break;
    case STMT_RETURN:
        finder->result = pick(finder, finder->reached, operands[0], finder->result);
        break;
    case STMT_STORE:
    case STMT_BREAK:
    case STMT_CONTINUE:
        break;
    }
    finder->reached = stmt_is_jump(stmt) ? ZERO : finder->reached;
}

static void walk(struct finder *finder, const struct block *block)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        walk_statement(finder, stmt);
}

/* Where an array lies differs between devices. The program counts offsets from its first element. */
static int parameter_value(struct finder *finder, const struct variable *parameter)
{
    const struct kernel *kernel = finder->kernel;
    if (parameter->source == SOURCE_OFFSET)
        return ZERO;
    bool is_known = parameter->reads && type_is_whole(parameter->type);
    for (const struct argument_use *use = kernel->uses; use < kernel->uses + kernel->argument_count; use++)
        is_known &= !use->is_array || parameter->fact < use->fact || parameter->fact >= use->fact + ARRAY_SHAPE;
    return is_known ? fact(finder, parameter->type, parameter->fact) : UNKNOWN;
}

struct reach reach_find(struct kernel *kernel, struct arena *arena)
{
    struct finder finder = {.kernel = kernel,
                            .arena = arena,
                            .values = NEW_ARRAY(kernel->arena, int, kernel->variables.count),
                            .leaving = NEW_ARRAY(kernel->arena, int, kernel->labels + 1),
                            .reached = ONE,
                            .position = kernel->entry->position};
    intern(&finder, (struct reach_step){.kind = REACH_UNKNOWN, .type = KRN_INT64});
    number(&finder, 0);
    number(&finder, 1);
    for (int i = 0; i < kernel->entry->parameters.count; i++) {
        const struct variable *parameter = kernel->entry->parameters.items[i];
        finder.values[parameter->id] = parameter_value(&finder, parameter);
    }
    walk(&finder, &kernel->entry->body);
    return finder.reach.accesses.count ? finder.reach : (struct reach){0};
}
