/* Rewrites what has no vector form of its own into what has. A call becomes the function's body, and a loop whose
 * bounds differ between lanes counts from 0 in all of them:
 *
 *     for k in range(a, b):    =>    for trip in range(most):
 *                                        if a + trip >= b: break
 *                                        k = a + trip
 *
 * Where b - a is the same for all lanes, that is the number of trips, and there is no break. Where only the start
 * differs, and by little, as in range(i + 1, n), they share the counter itself, and each waits for its own start. */
#include "ir/analysis/interval.h"
#include "ir/schedule/vectors/vectoriser.h"

/* Functions that call each other could multiply the code without bound. */
enum { LARGEST_INLINED = 1 << 14 /* nodes */ };

enum { FARTHEST_STARTS = 2 /* trips, from one lane to the next */ };

/* ---- Obstacles ---- */

struct inspection {
    const struct varying *varying; /* NULL in a function, where anything may differ */
    int *size;
};

static bool is_obstacle(const struct stmt *stmt, void *state);

static bool is_unsuited(const struct memory *memory, krn_type type)
{
    return type_is_half(memory->type) || (memory->space != SPACE_GLOBAL && type != memory->type);
}

static bool lacks_vector_form(const struct expr *expr, void *state)
{
    const struct inspection *inspection = state;
    if (expr->kind != EXPR_CALL)
        return type_is_half(expr->type) || (expr->kind == EXPR_LOAD && is_unsuited(expr->memory, expr->type));
    *inspection->size += block_size(&expr->function->body);
    return *inspection->size > LARGEST_INLINED ||
           block_find(&expr->function->body, is_obstacle, &(struct inspection){NULL, inspection->size});
}

static bool may_differ(const struct inspection *inspection, const struct expr *expr)
{
    return inspection->varying ? varying_expr(inspection->varying, expr) : expr->kind != EXPR_CONSTANT;
}

/* Whether the lanes can share one count of its trips: the step is theirs alike, has one sign, and overflows nothing. */
static bool can_count_trips(const struct inspection *inspection, const struct stmt *loop)
{
    struct interval stop = loop->operands[1]->range, step = loop->operands[2]->range;
    if (may_differ(inspection, loop->operands[2]))
        return false;
    if (!may_differ(inspection, loop->operands[0]) && !may_differ(inspection, loop->operands[1]))
        return true;
    return loop->variable->type == KRN_INT64 && (step.low > 0 ? stop.high - 1 + step.high <= INT64_MAX
                                                              : step.high < 0 && stop.low + 1 + step.low >= INT64_MIN);
}

static bool is_obstacle(const struct stmt *stmt, void *state)
{
    for (int i = 0; i < stmt->count; i++)
        if (expr_find(stmt->operands[i], lacks_vector_form, state))
            return true;
    return (stmt->kind == STMT_RANGE && !can_count_trips(state, stmt)) ||
           (stmt->kind == STMT_EFFECT && !stmt_is_atomic(stmt)) ||
           (stmt->memory && is_unsuited(stmt->memory, stmt->operands[1]->type));
}

const struct stmt *vectors_obstacle(struct kernel *kernel, const struct lanes *lanes, int axis)
{
    struct varying varying;
    vectors_find_varying(kernel, &kernel->entry->body, lanes, axis, &varying);
    return block_find(&kernel->entry->body, is_obstacle, &(struct inspection){&varying, &(int){0}});
}

/* ---- Calls ---- */

struct inlining {
    struct kernel *kernel;
    struct variable **copies; /* by the function's variables */
    int count;
    struct block *before;
    struct variable *result;
    int label;
};

static struct block inline_calls(struct kernel *kernel, struct block block);

/* The copy starts at 0, as the function's own does in each call. */
static struct variable *own_copy(struct inlining *inlining, struct variable *variable)
{
    if (variable->id >= inlining->count)
        return variable;
    struct variable **copy = &inlining->copies[variable->id];
    if (!*copy) {
        *copy = ir_variable(inlining->kernel, variable->name, variable->type, VARIABLE_NAMED);
        block_assign(inlining->kernel->arena, inlining->before, (struct position){0}, *copy,
                     expr_zero(inlining->kernel->arena, variable->type));
    }
    return *copy;
}

static struct expr *read_own_copy(struct expr *expr, void *state)
{
    struct inlining *inlining = state;
    return expr->kind == EXPR_VARIABLE ? expr_variable(inlining->kernel->arena, own_copy(inlining, expr->variable))
                                       : expr;
}

static void assign_own_copy(struct stmt *stmt, void *inlining)
{
    if (stmt->variable)
        stmt->variable = own_copy(inlining, stmt->variable);
}

static void replace_return(struct stmt *stmt, void *state)
{
    struct inlining *inlining = state;
    if (stmt->kind != STMT_RETURN)
        return;
    struct arena *arena = inlining->kernel->arena;
    block_assign(arena, &stmt->body, stmt->position, inlining->result, stmt->operands[0]);
    block_add(arena, &stmt->body, STMT_LEAVE, stmt->position, 0, NULL)->label = inlining->label;
    stmt->kind = STMT_SCOPE;
    stmt->count = 0;
}

static struct expr *inline_call(struct kernel *kernel, struct block *before, const struct function *function,
                                struct expr **arguments)
{
    struct arena *arena = kernel->arena;
    struct inlining inlining = {.kernel = kernel,
                                .copies = NEW_ARRAY(arena, struct variable *, kernel->variables.count),
                                .count = kernel->variables.count,
                                .before = before,
                                .label = ++kernel->labels};
    for (int i = 0; i < function->parameters.count; i++) {
        const struct variable *parameter = function->parameters.items[i];
        inlining.copies[parameter->id] = ir_variable(kernel, parameter->name, parameter->type, VARIABLE_NAMED);
        block_assign(arena, before, function->position, inlining.copies[parameter->id], arguments[i]);
    }
    struct block body = block_clone(kernel, function->body, true);
    block_rewrite(arena, &body, read_own_copy, &inlining);
    block_change(&body, assign_own_copy, &inlining);
    inlining.result = ir_variable(kernel, function->name, function->result, VARIABLE_NAMED);
    block_change(&body, replace_return, &inlining);
    struct stmt *scope = block_add(arena, before, STMT_SCOPE, function->position, 0, NULL);
    scope->label = inlining.label;
    scope->body = inline_calls(kernel, body);
    return expr_variable(arena, inlining.result);
}

static struct expr *lift_calls(struct kernel *kernel, struct block *before, struct position position,
                               struct expr *expr);

/* A call that is not made might never end, so the choice becomes a branch. */
static struct expr *lift_choice(struct kernel *kernel, struct block *before, struct position position,
                                struct expr *expr)
{
    struct arena *arena = kernel->arena;
    struct variable *chosen = ir_variable(kernel, "chosen", expr->type, VARIABLE_NAMED);
    struct expr *sides[] = {expr->op == OP_OR ? expr_boolean(arena, true) : expr->operands[1],
                            expr->op == OP_AND ? expr_boolean(arena, false) : expr->operands[expr->count - 1]};
    struct stmt *branch = block_if(arena, before, position, lift_calls(kernel, before, position, expr->operands[0]));
    for (int i = 0; i < 2; i++) {
        struct block *side = i ? &branch->otherwise : &branch->body;
        block_assign(arena, side, position, chosen, lift_calls(kernel, side, position, sides[i]));
    }
    return expr_variable(arena, chosen);
}

static struct expr *lift_calls(struct kernel *kernel, struct block *before, struct position position, struct expr *expr)
{
    if (!expr_find(expr, test_is_call, NULL))
        return expr;
    if (expr_short_circuits(expr) && (expr_find(expr->operands[1], test_is_call, NULL) ||
                                      expr_find(expr->operands[expr->count - 1], test_is_call, NULL)))
        return lift_choice(kernel, before, position, expr);
    struct expr **operands = NEW_ARRAY(kernel->arena, struct expr *, expr->count);
    for (int i = 0; i < expr->count; i++)
        operands[i] = lift_calls(kernel, before, position, expr->operands[i]);
    return expr->kind == EXPR_CALL ? inline_call(kernel, before, expr->function, operands)
                                   : expr_rebuild(kernel->arena, expr, operands);
}

static void add_break_unless(struct arena *arena, struct block *block, struct position position, struct expr *condition)
{
    struct stmt *branch = block_if(arena, block, position, expr_unary(arena, OP_NOT, condition));
    block_add(arena, &branch->body, STMT_BREAK, position, 0, NULL);
}

static struct block inline_calls(struct kernel *kernel, struct block block)
{
    struct block done = {0};
    for (struct stmt *stmt; (stmt = block_take(&block));) {
        if (stmt->kind == STMT_WHILE && expr_find(stmt->operands[0], test_is_call, NULL)) {
            struct block body = {0};
            add_break_unless(kernel->arena, &body, stmt->position, stmt->operands[0]);
            block_splice(&body, stmt->body);
            stmt->body = body;
            stmt->operands[0] = expr_boolean(kernel->arena, true);
        }
        for (int i = 0; i < stmt->count; i++)
            stmt->operands[i] = lift_calls(kernel, &done, stmt->position, stmt->operands[i]);
        stmt->body = inline_calls(kernel, stmt->body);
        stmt->otherwise = inline_calls(kernel, stmt->otherwise);
        block_append(&done, stmt);
    }
    return done;
}

/* ---- Loops ---- */

struct counting {
    struct kernel *kernel;
    const struct lanes *lanes;
    int axis;
    struct varying varying;
    bool any;
};

static bool differs(const struct expr *expr, void *varying)
{
    return varying_expr(varying, expr);
}

struct expr *vector_name(struct kernel *kernel, struct block *block, struct position position, const char *name,
                         struct expr *value, struct interval limit)
{
    struct variable *variable = ir_variable(kernel, name, value->type, VARIABLE_NAMED);
    variable->limit = limit;
    block_assign(kernel->arena, block, position, variable, value);
    return expr_variable(kernel->arena, variable);
}

/* stop - start, if that is the same for all lanes. */
static struct expr *shared_length(struct counting *counting, const struct stmt *loop, struct interval lengths)
{
    struct polynomial length;
    bool is_shared = interval_fits(lengths, KRN_INT64) && !loop->operands[0]->loads && !loop->operands[1]->loads &&
                     polynomial_difference(loop->operands[1], loop->operands[0], &length) &&
                     !polynomial_find(&length, differs, &counting->varying);
    return is_shared ? polynomial_expr(counting->kernel->arena, &length) : NULL;
}

/* False, with nothing done, unless the lanes' starts rise in short steps from the first one's. */
static bool start_together(struct counting *counting, struct block *before, struct stmt *loop)
{
    struct kernel *kernel = counting->kernel;
    struct arena *arena = kernel->arena;
    struct polynomial rest;
    struct expr *start = loop->operands[0];
    if (!expr_is_value(loop->operands[2], 1) || !interval_fits(start->range, KRN_INT32) ||
        differs(loop->operands[1], &counting->varying) || start->loads || !polynomial_of(start, true, &rest))
        return false;
    int64_t apart = polynomial_take(&rest, counting->lanes->index[counting->axis]);
    if (apart < 1 || apart > FARTHEST_STARTS || polynomial_find(&rest, differs, &counting->varying))
        return false;
    struct variable *counter = ir_variable_like(kernel, loop->variable, loop->variable->name);
    struct variable *own = ir_variable(kernel, loop->variable->name, KRN_INT64, VARIABLE_NAMED);
    own->limit = loop->variable->range;
    start = vector_name(kernel, before, loop->position, "start", start, start->range);
    struct block body = {0};
    struct expr *has_started = expr_binary(arena, OP_GREATER_EQUAL, expr_variable(arena, counter), start);
    struct block *started = &block_if(arena, &body, loop->position, has_started)->body;
    block_assign(arena, started, loop->position, own, expr_variable(arena, counter));
    block_substitute(arena, &loop->body, loop->variable, expr_variable(arena, own));
    block_splice(started, loop->body);
    loop->body = body;
    loop->variable = counter;
    struct expr *along =
        expr_binary(arena, OP_MULTIPLY, counting->lanes->first[counting->axis], expr_int64(arena, apart));
    loop->operands[0] = expr_binary(arena, OP_ADD, polynomial_expr(arena, &rest), along);
    return true;
}

static void count_from_zero(struct counting *counting, struct block *before, struct stmt *loop)
{
    struct kernel *kernel = counting->kernel;
    struct arena *arena = kernel->arena;
    struct position position = loop->position;
    struct interval starts = loop->operands[0]->range, stops = loop->operands[1]->range;
    struct interval lengths = {stops.low - starts.high, stops.high - starts.low};
    bool rises = loop->operands[2]->range.low > 0;
    struct expr *length = shared_length(counting, loop, lengths);
    struct variable *trip = ir_variable(kernel, "trip", KRN_INT64, VARIABLE_COUNTER);
    struct variable *counter = ir_variable(kernel, loop->variable->name, KRN_INT64, VARIABLE_NAMED);
    struct expr *start = vector_name(kernel, before, position, "start", loop->operands[0], starts);
    struct expr *value = expr_binary(arena, OP_ADD, start, expr_variable(arena, trip));
    struct block body = {0};
    if (!length) {
        struct expr *stop = vector_name(kernel, before, position, "stop", loop->operands[1], stops);
        add_break_unless(arena, &body, position, expr_binary(arena, rises ? OP_LESS : OP_GREATER, value, stop));
        length = expr_int64(arena, rises ? wide_min(lengths.high, INT64_MAX) : wide_max(lengths.low, INT64_MIN));
    }
    counter->limit = loop->variable->range;
    block_assign(arena, &body, position, counter, value);
    block_substitute(arena, &loop->body, loop->variable, expr_variable(arena, counter));
    block_splice(&body, loop->body);
    loop->body = body;
    loop->variable = trip;
    loop->operands[0] = expr_int64(arena, 0);
    loop->operands[1] = length;
}

/* Inner loops go first, while the counters that they read are still the ones known to differ. */
static struct block count_loops(struct counting *counting, struct block block)
{
    struct block done = {0};
    for (struct stmt *stmt; (stmt = block_take(&block));) {
        stmt->body = count_loops(counting, stmt->body);
        stmt->otherwise = count_loops(counting, stmt->otherwise);
        bool counts_apart = stmt->kind == STMT_RANGE && varying_variable(&counting->varying, stmt->variable);
        if (counts_apart && !start_together(counting, &done, stmt))
            count_from_zero(counting, &done, stmt);
        counting->any |= counts_apart;
        block_append(&done, stmt);
    }
    return done;
}

static bool reads(const struct expr *expr, void *variable)
{
    return expr->kind == EXPR_VARIABLE && expr->variable == variable;
}

/* The first lane's index is assigned only once the threads are placed. Until then it would seem free to change, and so
 * would every subscript that `divide` has written in terms of it. */
static void settle_first_indices(struct kernel *kernel, const struct lanes *lanes)
{
    for (int axis = 0; axis < 3; axis++) {
        struct block whole = {0}, *body = &kernel->entry->body;
        struct expr *first = lanes->first[axis];
        if (!block_find_expr(body, reads, first->variable))
            continue;
        block_substitute(kernel->arena, body, first->variable,
                         vector_name(kernel, &whole, (struct position){0}, "first", first, FIRST_INDICES));
        block_splice(&whole, *body);
        *body = whole;
        usage_count(kernel);
        measure_ranges(kernel);
    }
}

void vectors_prepare(struct kernel *kernel, const struct lanes *lanes, int axis)
{
    struct block *body = &kernel->entry->body;
    settle_first_indices(kernel, lanes);
    if (block_find_expr(body, test_is_call, NULL)) {
        *body = inline_calls(kernel, *body);
        clean_up(kernel);
        measure_ranges(kernel);
    }
    vectors_share_quotient(kernel, lanes, axis);
    struct counting counting = {.kernel = kernel, .lanes = lanes, .axis = axis};
    vectors_find_varying(kernel, body, lanes, axis, &counting.varying);
    *body = count_loops(&counting, *body);
    if (counting.any) {
        usage_count(kernel);
        measure_ranges(kernel);
    }
}
