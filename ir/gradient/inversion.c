#include "ir/gradient/inversion.h"

#include <stdlib.h>

#include "ir/analysis/polynomial.h"
#include "ir/analysis/values.h"
#include "ir/passes/passes.h"

enum {
    MOST_FOLLOWED = 400, /* definitions, which may share their parts */
    LARGEST_STEP = 4,    /* of an index that is solved for beside free ones: only one element in so many is its own */
    FEW_TRIPS = 32
};

struct solver {
    struct inversion *inversion;
    struct arena *arena;
    struct expr *const *element;
    bool may_split;
    int followed;
};

static struct index *add_index(struct inversion *inversion, const char *name, struct expr *limit)
{
    struct arena *arena = inversion->deriver->arena;
    struct index *index = NEW(arena, struct index);
    index->variable = expr_variable(arena, ir_variable(inversion->deriver->kernel, name, KRN_INT64, VARIABLE_COUNTER));
    if (limit)
        PUSH(arena, index->limits, limit);
    PUSH(arena, inversion->indices, index);
    return index;
}

static struct index *index_of(const struct inversion *inversion, const struct expr *expr)
{
    for (int i = 0; expr->kind == EXPR_VARIABLE && i < inversion->indices.count; i++)
        if (inversion->indices.items[i]->variable->variable == expr->variable)
            return inversion->indices.items[i];
    return NULL;
}

static bool is_no_parameter(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD || (expr->kind == EXPR_VARIABLE && expr->variable->role != VARIABLE_PARAMETER);
}

/* The same integer with like terms gathered, if it follows from the parameters and is safe to compute anywhere. */
static struct expr *from_parameters(struct arena *arena, struct expr *expr)
{
    struct polynomial sum;
    expr = polynomial_of(expr, false, &sum) ? polynomial_expr(arena, &sum) : NULL;
    return expr && !expr_find(expr, is_no_parameter, NULL) && !value_may_trap(expr) ? expr : NULL;
}

static bool are_equal(struct expr *left, struct expr *right)
{
    struct polynomial one, other;
    return polynomial_of(left, false, &one) && polynomial_of(right, false, &other) && one.constant == other.constant &&
           polynomial_same_terms(&one, &other);
}

static struct expr *divide_up(struct arena *arena, struct expr *count, struct expr *divisor)
{
    struct expr *more =
        expr_binary(arena, OP_ADD, count, expr_binary(arena, OP_SUBTRACT, divisor, expr_int64(arena, 1)));
    return expr_binary(arena, OP_FLOOR_DIVIDE, more, divisor);
}

/* ---- Writing a value in terms of indices ---- */

static struct expr *expand(struct solver *solver, struct expr *expr);

static struct expr *expand_query(const struct inversion *inversion, const struct expr *query)
{
    struct arena *arena = inversion->deriver->arena;
    int axis = query->thread.axis;
    struct expr *size = inversion->deriver->grid[FACT_SIZE + axis],
                *block = inversion->deriver->grid[FACT_BLOCK + axis];
    struct expr *own = inversion->threads[axis] ? inversion->threads[axis]->variable : expr_int64(arena, 0);
    switch (query->thread.query) {
    case THREAD_GLOBAL:
        break;
    case THREAD_LOCAL:
    case THREAD_GROUP:
        return !inversion->threads[axis]
                   ? own
                   : expr_binary(arena, query->thread.query == THREAD_LOCAL ? OP_MODULO : OP_FLOOR_DIVIDE, own, block);
    case THREAD_BLOCK_SIZE:
        return block;
    case THREAD_GROUP_COUNT:
        return divide_up(arena, size, block);
    case THREAD_GRID_SIZE:
        return size;
    }
    return own;
}

/* The divisor of a quotient or a remainder, in any of the spellings that `simplify` leaves. Else NULL. */
static struct expr *divisor_of(struct arena *arena, const struct expr *expr, bool *is_quotient)
{
    if (expr->kind != EXPR_OPERATION || expr->type != KRN_INT64 || expr->count != 2)
        return NULL;
    struct expr *right = expr->operands[1];
    *is_quotient = expr->op == OP_FLOOR_DIVIDE || expr->op == OP_DIVIDE || expr->op == OP_SHIFT_RIGHT;
    if (expr->op == OP_SHIFT_RIGHT)
        return expr_is_integer(right) && right->range.low < 32 ? expr_int64(arena, (int64_t)1 << right->range.low)
                                                               : NULL;
    if (expr->op == OP_BIT_AND)
        return expr_is_integer(right) && right->range.low > 0 && right->range.low < INT32_MAX &&
                       !(right->range.low & (right->range.low + 1))
                   ? expr_int64(arena, right->range.low + 1)
                   : NULL;
    return *is_quotient || expr->op == OP_MODULO || expr->op == OP_REMAINDER ? right : NULL;
}

static bool may_be_negative(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_VARIABLE   ? expr->variable->range.low < 0
           : expr->kind == EXPR_CONSTANT ? expr->range.low < 0
                                         : !expr_is_op(expr, OP_MULTIPLY) && !expr_is_op(expr, OP_ADD) &&
                                               !(expr_is_op(expr, OP_CAST) && expr->type == KRN_INT64);
}

/* NULL unless the node, whose operands are expanded, takes an index apart. */
static struct expr *part_of_index(struct solver *solver, const struct expr *node)
{
    bool is_quotient = false;
    struct expr *divisor = divisor_of(solver->arena, node, &is_quotient);
    struct index *index = divisor ? index_of(solver->inversion, node->operands[0]) : NULL;
    if (!index || index->loop || !(divisor = from_parameters(solver->arena, divisor)) ||
        expr_find(divisor, may_be_negative, NULL))
        return NULL;
    if (!index->divisor && solver->may_split) {
        index->divisor = divisor;
        index->quotient =
            add_index(solver->inversion, "quotient", divide_up(solver->arena, index->limits.items[0], divisor));
        index->remainder = add_index(solver->inversion, "remainder", divisor);
    }
    return !index->divisor || !are_equal(index->divisor, divisor) ? NULL
           : is_quotient                                          ? index->quotient->variable
                                                                  : index->remainder->variable;
}

static struct expr *expand_variable(struct solver *solver, struct expr *expr)
{
    const struct variable *variable = expr->variable;
    for (int i = 0; i < solver->inversion->indices.count; i++) {
        const struct index *index = solver->inversion->indices.items[i];
        if (index->loop && index->loop->variable == variable)
            return expr_binary(
                solver->arena, OP_ADD, expand(solver, index->loop->operands[0]),
                expr_binary(solver->arena, OP_MULTIPLY, index->variable, expand(solver, index->loop->operands[2])));
    }
    return variable->settled && solver->followed++ < MOST_FOLLOWED ? expand(solver, variable->definition)
                                                                   : expr_variable(solver->arena, expr->variable);
}

static struct expr *expand(struct solver *solver, struct expr *expr)
{
    if (expr->kind == EXPR_VARIABLE)
        return expand_variable(solver, expr);
    struct expr *node = expr->kind == EXPR_THREAD ? expand_query(solver->inversion, expr) : expr;
    if (expr->kind != EXPR_THREAD && expr->count) {
        struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(solver->arena, expr, few);
        for (int i = 0; i < expr->count; i++)
            operands[i] = expand(solver, expr->operands[i]);
        node = expr_rebuild(solver->arena, expr, operands);
    }
    struct expr *part = part_of_index(solver, node);
    return part ? part : node;
}

struct expr *inversion_restate(struct inversion *inversion, struct expr *expr)
{
    struct solver solver = {.inversion = inversion, .arena = inversion->deriver->arena};
    bool is_quotient;
    if (expr->kind != EXPR_THREAD && !divisor_of(solver.arena, expr, &is_quotient))
        return NULL;
    struct expr *expanded = expand(&solver, expr);
    return expr->kind == EXPR_THREAD || index_of(inversion, expanded) ? expanded : NULL;
}

/* Leaves only the element, and the indices that are still free. */
static struct expr *resolve(struct expr *expr, void *state)
{
    const struct inversion *inversion = state;
    struct arena *arena = inversion->deriver->arena;
    const struct index *index = index_of(inversion, expr);
    if (!index || !index->divisor)
        return index && index->solution ? index->solution : expr;
    struct expr *whole = expr_binary(arena, OP_MULTIPLY, resolve(index->quotient->variable, state), index->divisor);
    return expr_binary(arena, OP_ADD, whole, resolve(index->remainder->variable, state));
}

/* ---- The subscripts, and the limits that the guards set ---- */

struct reader {
    struct inversion *inversion;
    struct arena *arena;
    const struct kernel_argument *argument;
    int64_t units;
    int followed;
};

static bool has_stride(const struct expr *expr, void *state)
{
    struct reader *reader = state;
    const struct variable *variable = expr->kind == EXPR_VARIABLE ? expr->variable : NULL;
    if (variable && variable->settled && reader->followed++ < MOST_FOLLOWED)
        return expr_find(variable->definition, has_stride, state);
    return variable && variable->role == VARIABLE_PARAMETER && variable->source == SOURCE_STRIDE;
}

/* Adds `scale` times a part of the offset. */
static bool read_offset(struct reader *reader, struct expr *part, struct expr *scale)
{
    struct arena *arena = reader->arena;
    struct inversion *inversion = reader->inversion;
    bool is_scaled =
        reader->units != 1 && expr_is_op(part, OP_MULTIPLY) && expr_is_value(part->operands[1], reader->units);
    const struct expr *stride = is_scaled ? part->operands[0] : part;
    for (int axis = 0; (is_scaled || reader->units == 1) && stride->kind == EXPR_VARIABLE && axis < inversion->rank;
         axis++)
        if (stride->variable == reader->argument->strides[axis]) {
            inversion->subscripts[axis] = expr_binary(arena, OP_ADD, inversion->subscripts[axis], scale);
            return true;
        }
    if (part->kind == EXPR_VARIABLE)
        return part->variable->role == VARIABLE_PARAMETER
                   ? part->variable->source == SOURCE_OFFSET
                   : part->variable->settled && reader->followed++ < MOST_FOLLOWED &&
                         read_offset(reader, part->variable->definition, scale);
    if (expr_is_integer(part) && expr_is_integer(scale)) {
        inversion->inner += (int64_t)(part->range.low * scale->range.low);
        return true;
    }
    if (expr_is_op(part, OP_NEGATE))
        return read_offset(reader, part->operands[0], expr_unary(arena, OP_NEGATE, scale));
    if (expr_is_op(part, OP_ADD) || expr_is_op(part, OP_SUBTRACT))
        return read_offset(reader, part->operands[0], scale) &&
               read_offset(reader, part->operands[1], part->op == OP_ADD ? scale : expr_unary(arena, OP_NEGATE, scale));
    if (!expr_is_op(part, OP_MULTIPLY))
        return false;
    int side = expr_find(part->operands[1], has_stride, reader) != NULL;
    return read_offset(reader, part->operands[side], expr_binary(arena, OP_MULTIPLY, scale, part->operands[!side]));
}

void condition_split(struct arena *arena, struct expr *condition, bool holds, void (*visit)(struct expr *, void *),
                     void *state)
{
    if (expr_is_op(condition, OP_NOT))
        condition_split(arena, condition->operands[0], !holds, visit, state);
    else if (!expr_is_op(condition, holds ? OP_AND : OP_OR))
        visit(holds ? condition : expr_unary(arena, OP_NOT, condition), state);
    else
        for (int i = 0; i < 2; i++)
            condition_split(arena, condition->operands[i], holds, visit, state);
}

static void note_limit(struct expr *test, void *state)
{
    struct solver *solver = state;
    struct polynomial room;
    if (test->kind != EXPR_OPERATION || !op_is_ordering(test->op) || test->operands[0]->type != KRN_INT64)
        return;
    bool is_less = op_is_less(test->op);
    if (!polynomial_of(expr_binary(solver->arena, OP_SUBTRACT, test->operands[is_less], test->operands[!is_less]),
                       false, &room))
        return;
    room.constant += test->op == OP_LESS_EQUAL || test->op == OP_GREATER_EQUAL;
    for (int i = 0; i < solver->inversion->indices.count; i++) {
        struct index *index = solver->inversion->indices.items[i];
        struct polynomial rest = room;
        struct expr *limit = index->limits.count && polynomial_take(&rest, index->variable) == -1
                                 ? from_parameters(solver->arena, polynomial_expr(solver->arena, &rest))
                                 : NULL;
        if (limit)
            PUSH(solver->arena, index->limits, limit);
    }
}

static void add_loops(struct solver *solver, const struct code_outline *outline, int line)
{
    if (line == NO_LINE)
        return;
    add_loops(solver, outline, outline->lines.items[line].loop);
    const struct stmt *loop = outline->lines.items[line].stmt;
    struct expr *trips = NULL;
    if (loop->kind == STMT_RANGE && expr_is_value(loop->operands[2], 1))
        trips = from_parameters(solver->arena, expand(solver, expr_binary(solver->arena, OP_SUBTRACT, loop->operands[1],
                                                                          loop->operands[0])));
    add_index(solver->inversion, loop->variable ? loop->variable->name : "trip", trips)->loop = loop;
}

/* ---- Solving ---- */

/* A subscript as the sum of the open indices, each times a factor, and a rest. */
struct linear {
    LIST(struct linear_term {
        struct index *index;
        struct expr *factor;
    })
    terms;
    struct expr *rest;
    bool rest_has_product;
};

static bool is_open(const struct index *index)
{
    return index && index_is_free(index) && !index->is_pinned;
}

static bool is_unknown(const struct expr *expr, void *state)
{
    const struct solver *solver = state;
    const struct index *index = index_of(solver->inversion, expr);
    for (int axis = 0; axis < solver->inversion->rank; axis++)
        if (expr_equal(expr, solver->element[axis]))
            return false;
    return index ? is_open(index) : is_no_parameter(expr, NULL);
}

static bool add_term(struct solver *solver, struct linear *linear, const struct term *term)
{
    struct index *open = NULL;
    struct expr *factor = expr_int64(solver->arena, term->coefficient);
    for (int i = 0; i < term->degree; i++) {
        struct index *index = index_of(solver->inversion, term->atoms[i]);
        if (is_open(index) && !open)
            open = index;
        else if (expr_find(term->atoms[i], is_unknown, solver) || value_may_trap(term->atoms[i]))
            return false;
        else
            factor =
                expr_binary(solver->arena, OP_MULTIPLY, factor, expr_cast(solver->arena, KRN_INT64, term->atoms[i]));
    }
    if (!open) {
        linear->rest = expr_binary(solver->arena, OP_ADD, linear->rest, factor);
        linear->rest_has_product |= term->degree > 1;
        return true;
    }
    for (int i = 0; i < linear->terms.count; i++)
        if (linear->terms.items[i].index == open) {
            linear->terms.items[i].factor = expr_binary(solver->arena, OP_ADD, linear->terms.items[i].factor, factor);
            return true;
        }
    PUSH(solver->arena, linear->terms, ((struct linear_term){open, factor}));
    return true;
}

static bool read_linear(struct solver *solver, struct expr *subscript, struct linear *linear)
{
    struct polynomial sum;
    bool is_linear = polynomial_of(expr_rewrite(solver->arena, subscript, resolve, solver->inversion), false, &sum);
    *linear = (struct linear){.rest = expr_int64(solver->arena, is_linear ? sum.constant : 0)};
    for (int i = 0; is_linear && i < sum.count; i++)
        is_linear = add_term(solver, linear, &sum.terms[i]);
    return is_linear && linear->terms.count;
}

static bool stays_below(const struct index *index, struct expr *bound)
{
    for (int i = 0; i < index->limits.count; i++) {
        struct expr *limit = index->limits.items[i];
        if (expr_is_integer(limit) && expr_is_integer(bound) ? limit->range.low <= bound->range.low
                                                             : are_equal(limit, bound))
            return true;
    }
    return index->stride_limit && are_equal(index->stride_limit, bound);
}

static bool is_short(const struct index *index)
{
    return index->limits.count && expr_is_integer(index->limits.items[0]) &&
           index->limits.items[0]->range.low <= FEW_TRIPS;
}

/* Solving for the index with the most values leaves the least to go through. */
static int rank_of(const struct index *index)
{
    return is_short(index) ? 1 : !index->loop ? 4 : index->limits.count ? 2 : 3;
}

/* Pins all terms but those two, and gives what they must add up to. */
static struct expr *pin_others(struct solver *solver, const struct linear *linear, const struct linear_term *one,
                               const struct linear_term *other, struct expr *element)
{
    struct arena *arena = solver->arena;
    struct expr *left = expr_binary(arena, OP_SUBTRACT, element, linear->rest);
    solver->inversion->is_wasteful |= linear->rest_has_product;
    for (const struct linear_term *term = linear->terms.items; term < linear->terms.items + linear->terms.count;
         term++) {
        if (term == one || term == other)
            continue;
        bool is_dense = one == other && one->index->limits.count && expr_is_integer(term->factor) &&
                        llabs((int64_t)term->factor->range.low) <= LARGEST_STEP &&
                        llabs((int64_t)one->factor->range.low) <= LARGEST_STEP;
        solver->inversion->is_wasteful |= !is_short(term->index) && !is_dense;
        term->index->is_pinned = true;
        left =
            expr_binary(arena, OP_SUBTRACT, left, expr_binary(arena, OP_MULTIPLY, term->index->variable, term->factor));
    }
    return left;
}

/* For `high * n + low`, where low stays below n. */
static bool solve_flat(struct solver *solver, const struct linear *linear, struct expr *element)
{
    const struct linear_term *end = linear->terms.items + linear->terms.count, *low = NULL, *high = NULL;
    for (const struct linear_term *one = linear->terms.items; one < end; one++)
        for (const struct linear_term *other = linear->terms.items; other < end; other++)
            if (one != other && expr_is_value(one->factor, 1) && from_parameters(solver->arena, other->factor) &&
                stays_below(one->index, other->factor) &&
                (!low || rank_of(one->index) + rank_of(other->index) > rank_of(low->index) + rank_of(high->index))) {
                low = one;
                high = other;
            }
    if (!low)
        return false;
    struct expr *left = pin_others(solver, linear, low, high, element);
    low->index->solution = expr_binary(solver->arena, OP_MODULO, left, high->factor);
    high->index->solution = expr_binary(solver->arena, OP_FLOOR_DIVIDE, left, high->factor);
    return true;
}

/* A subscript that is taken modulo `period`, unless that is NULL, has one solution only if the index stays below it. */
static bool solve_one(struct solver *solver, const struct linear *linear, struct expr *element, struct expr *period)
{
    struct arena *arena = solver->arena;
    const struct linear_term *best = NULL;
    for (const struct linear_term *term = linear->terms.items; term < linear->terms.items + linear->terms.count; term++)
        if (expr_is_integer(term->factor) && !expr_is_value(term->factor, 0) &&
            (!best || rank_of(term->index) > rank_of(best->index)))
            best = term;
    int64_t factor = best ? (int64_t)best->factor->range.low : 0;
    if (!best || (period && (llabs(factor) != 1 || !stays_below(best->index, period))))
        return false;
    struct expr *left = pin_others(solver, linear, best, best, element), *zero = expr_int64(arena, 0);
    left = factor < 0 ? expr_unary(arena, OP_NEGATE, left) : left;
    if (llabs(factor) > 1) {
        struct expr *size = expr_int64(arena, llabs(factor));
        PUSH(arena, solver->inversion->conditions,
             expr_binary(arena, OP_EQUAL, expr_binary(arena, OP_MODULO, left, size), zero));
        /* a[3 * i] and a[3 * i + 1] then have the same owner. */
        bool is_in_row = linear->terms.count == 1 && expr_is_integer(linear->rest) && linear->rest->range.low >= 0 &&
                         linear->rest->range.low < factor;
        left = expr_binary(arena, OP_FLOOR_DIVIDE, is_in_row ? element : left, size);
    }
    if (period)
        PUSH(arena, solver->inversion->conditions, expr_binary(arena, OP_LESS, element, period));
    best->index->solution = period ? expr_binary(arena, OP_MODULO, left, period) : left;
    return true;
}

/* A subscript that is within bounds wraps just as it would be taken modulo the extent. */
static struct expr *period_of(struct solver *solver, struct expr **subscript)
{
    bool is_quotient = true;
    struct expr *inner = expr_is_op(*subscript, OP_WRAP) ? (*subscript)->operands[0] : *subscript;
    struct expr *period = divisor_of(solver->arena, inner, &is_quotient);
    if (period && !is_quotient && (period = from_parameters(solver->arena, period)) &&
        !expr_find(period, may_be_negative, NULL)) {
        *subscript = inner->operands[0];
        return period;
    }
    period = inner != *subscript ? from_parameters(solver->arena, (*subscript)->operands[1]) : NULL;
    *subscript = period ? inner : *subscript;
    return period;
}

static bool solve_axis(struct solver *solver, struct expr *subscript, int axis, int most_terms)
{
    /* The part of an index is never negative. */
    if (expr_is_op(subscript, OP_WRAP) && index_of(solver->inversion, subscript->operands[0]))
        subscript = subscript->operands[0];
    struct expr *period = period_of(solver, &subscript);
    struct linear linear;
    return read_linear(solver, subscript, &linear) && linear.terms.count <= most_terms &&
           ((!period && solve_flat(solver, &linear, solver->element[axis])) ||
            solve_one(solver, &linear, solver->element[axis], period));
}

struct expr **inversion_element(const struct deriver *deriver, const struct memory *memory)
{
    struct expr **element = NEW_ARRAY(deriver->arena, struct expr *, KRN_MAX_RANK);
    for (int axis = 0; axis < deriver->kernel->uses[memory->argument].rank; axis++)
        element[axis] =
            expr_variable(deriver->arena, ir_variable(deriver->kernel, arena_format(deriver->arena, "element%d", axis),
                                                      KRN_INT64, VARIABLE_NAMED));
    return element;
}

static bool read_subscripts(struct inversion *inversion, const struct memory *memory, struct expr *offset)
{
    const struct deriver *deriver = inversion->deriver;
    const struct argument_use *use = &deriver->kernel->uses[memory->argument];
    struct reader reader = {inversion, deriver->arena, &deriver->kernel->arguments[memory->argument], use->units, 0};
    int width = reader.argument->vector_width;
    unsigned flags = derived(deriver, memory)->flags;
    inversion->rank = use->rank - (width > 0);
    for (int axis = 0; axis < inversion->rank; axis++)
        inversion->subscripts[axis] = expr_int64(deriver->arena, 0);
    if (memory->is_reshaped || (flags & DERIVE_REPEATS) || !read_offset(&reader, offset, expr_int64(deriver->arena, 1)))
        return false;
    for (int axis = 0; axis < inversion->rank; axis++)
        if (flags & DERIVE_BROADCAST << axis)
            inversion->subscripts[axis] = expr_int64(deriver->arena, 0);
    return inversion->inner >= 0 && inversion->inner < use->units * (width ? width : 1);
}

bool inversion_find(struct inversion *inversion, const struct code_outline *outline, int line,
                    const struct memory *memory, struct expr *offset, struct expr *const *element)
{
    const struct deriver *deriver = outline->deriver;
    struct solver solver = {inversion, deriver->arena, element, false, 0};
    *inversion = (struct inversion){.deriver = deriver};
    if (!read_subscripts(inversion, memory, offset))
        return false;
    for (int i = 0; i < 3; i++) {
        int axis = deriver->thread_order[i];
        if (!(deriver->axes >> axis & 1))
            continue;
        struct expr *size = deriver->grid[FACT_SIZE + axis], *block = deriver->grid[FACT_BLOCK + axis];
        inversion->threads[axis] = add_index(inversion, arena_format(deriver->arena, "thread_%c", "xyz"[axis]), size);
        inversion->threads[axis]->stride_limit =
            expr_binary(deriver->arena, OP_MULTIPLY, divide_up(deriver->arena, size, block), block);
    }
    add_loops(&solver, outline, outline->lines.items[line].loop);
    struct expr *expanded[KRN_MAX_RANK];
    solver.may_split = true;
    for (int axis = 0; axis < inversion->rank; axis++) {
        struct expr *fixed =
            from_parameters(deriver->arena, expanded[axis] = expand(&solver, inversion->subscripts[axis]));
        inversion->subscripts[axis] = fixed ? fixed : inversion->subscripts[axis];
        inversion->roles[axis] = fixed ? AXIS_FIXED : AXIS_TESTED;
    }
    solver.may_split = false;
    for (const struct line *at = &outline->lines.items[line]; at->parent != NO_LINE;
         at = &outline->lines.items[at->parent])
        if (outline->lines.items[at->parent].stmt->kind == STMT_IF)
            condition_split(deriver->arena, expand(&solver, outline->lines.items[at->parent].stmt->operands[0]),
                            !at->is_otherwise, note_limit, &solver);
    for (int most_terms = 1; most_terms <= MOST_TERMS; most_terms++)
        for (int axis = 0; axis < inversion->rank; axis++)
            if (inversion->roles[axis] == AXIS_TESTED && solve_axis(&solver, expanded[axis], axis, most_terms))
                inversion->roles[axis] = AXIS_SOLVED;
    return true;
}

bool inversion_has_free(const struct inversion *inversion)
{
    for (int i = 0; i < inversion->indices.count; i++)
        if (index_is_free(inversion->indices.items[i]))
            return true;
    return false;
}

static bool is_index(const struct expr *expr, void *inversion)
{
    return index_of(inversion, expr);
}

static struct expr *owner_along(const struct inversion *inversion, int axis)
{
    struct inversion own = *inversion;
    struct expr *owner = resolve(inversion->threads[axis]->variable, &own);
    return expr_find(owner, is_index, &own) ? NULL : owner;
}

bool inversions_share_owner(const struct inversion *one, const struct inversion *other)
{
    for (int axis = 0; axis < 3; axis++) {
        if (!one->threads[axis])
            continue;
        struct expr *owners[] = {owner_along(one, axis), owner_along(other, axis)};
        if (!owners[0] || !owners[1] || !are_equal(owners[0], owners[1]))
            return false;
    }
    return true;
}
