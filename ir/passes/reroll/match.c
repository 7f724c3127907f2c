/* Compares a copy with its model. Each integer in the model, down to its smallest part, has a *blank*: the constant
 * that is added to it, which may be 0. A constant is all blank. The copy matches if it is the model with other blanks:
 *
 *     model: x[(i + 2) * n + 3 * m]        copy: x[i * n + m + 5]        i gets 0, 3 gets 1, and the sum gets 5
 *
 * So the model must be a copy in which nothing has been folded away, as `1 *` and `+ 0` have been here. */
#include "ir/analysis/values.h"
#include "ir/passes/reroll/reroll.h"

struct matcher {
    struct roller *roller;
    struct arena *arena;
    blanks *values;
};

static bool has_blank(const struct expr *expr)
{
    return type_is_integer(expr->type) && type_size(expr->type) >= 4 && !expr->width;
}

static wide_int as_signed(krn_type type, wide_int value)
{
    return type_wrap(type_integer(type_size(type), true), value);
}

/* What is left without the constants that are added last, or NULL for a constant. */
static struct expr *core_of(struct expr *expr, wide_int *blank)
{
    for (*blank = 0; !expr_is_integer(expr);) {
        bool adds = expr_is_op(expr, OP_ADD);
        int side = adds && expr_is_integer(expr->operands[0]) ? 0 : 1;
        if ((!adds && !expr_is_op(expr, OP_SUBTRACT)) || !expr_is_integer(expr->operands[side]))
            return expr;
        *blank += (adds ? 1 : -1) * as_signed(expr->type, expr->operands[side]->range.low);
        expr = expr->operands[!side];
    }
    *blank += as_signed(expr->type, expr->range.low);
    return NULL;
}

static struct expr *plus(struct arena *arena, struct expr *sum, struct expr *term, bool is_negative, bool is_address)
{
    struct expr *result = exact_binary(arena, is_negative ? OP_SUBTRACT : OP_ADD, sum, term);
    if (result != sum && result != term && result->kind == EXPR_OPERATION)
        result->address = is_address;
    return result;
}

struct expr *add_constants_up(struct expr *expr, void *arena)
{
    wide_int blank = 0;
    struct expr *core = has_blank(expr) ? core_of(expr, &blank) : NULL;
    if (!core || core == expr || core == expr->operands[0] || core == expr->operands[1] ||
        !interval_fits((struct interval){-blank, -blank}, KRN_INT32) ||
        !interval_fits((struct interval){blank, blank}, KRN_INT32))
        return expr;
    return plus(arena, core, expr_integer(arena, expr->type, blank < 0 ? -blank : blank), blank < 0, expr->address);
}

/* ---- Shapes ---- */

static unsigned mixed(unsigned hash, unsigned more)
{
    return (hash ^ more) * 0x01000193U + 0x9E3779B9U;
}

/* Of integer arithmetic, only the loads count. */
static unsigned expr_shape(const struct expr *expr)
{
    bool is_arithmetic = has_blank(expr) && expr->kind != EXPR_LOAD;
    if (is_arithmetic && !expr->loads)
        return 0;
    unsigned shape = is_arithmetic                  ? 0
                     : expr->kind == EXPR_LOAD      ? mixed(1, (unsigned)(expr->memory->id * 32 + expr->width))
                     : expr->kind == EXPR_OPERATION ? mixed(2, expr->op)
                                                    : mixed(3, expr->kind);
    for (int i = 0; i < expr->count; i++)
        shape = is_arithmetic ? shape + expr_shape(expr->operands[i]) : mixed(shape, expr_shape(expr->operands[i]));
    return shape;
}

static int line_of(const struct stmt *stmt)
{
    return stmt->position.source ? position_origin(stmt->position).line : 0;
}

static const struct expr *bound_of(const struct stmt *loop)
{
    const struct expr *condition = loop->operands[1];
    return condition->count ? condition->operands[condition->count - 1] : condition;
}

unsigned stmt_shape(const struct stmt *stmt)
{
    unsigned shape = mixed(mixed(stmt->kind, stmt->memory ? (unsigned)stmt->memory->id : 0), (unsigned)line_of(stmt));
    for (int i = 0; i < stmt->count; i++)
        shape = mixed(shape, expr_shape(stmt->operands[i]));
    if (stmt->is_unrolled)
        shape = mixed(shape, bound_of(stmt)->hash);
    for (const struct stmt *inner = stmt->body.first; inner; inner = inner->next)
        shape = mixed(shape, stmt_shape(inner));
    return shape ^ shape >> 15;
}

/* ---- Matching ---- */

static bool expr_matches(struct matcher *matcher, struct expr *model, struct expr *copy);

/* While a loop is matched, the copy's counter has the model's as its replacement. */
static const struct variable *as_in_model(const struct variable *variable)
{
    return variable->replacement ? variable->replacement : variable;
}

static bool subscript_matches(struct matcher *matcher, const struct expr *model, const struct expr *copy)
{
    struct subscript one = subscript_of(model), other = subscript_of(copy);
    for (int i = 0; i < other.count; i++)
        if (subscript_step(&one, as_in_model(other.terms[i].counter)) != other.terms[i].step)
            return false;
    PUSH(matcher->arena, *matcher->values, other.constant);
    return one.count == other.count;
}

static bool is_same_node(const struct expr *model, const struct expr *copy)
{
    if (model->kind != copy->kind || model->type != copy->type || model->width != copy->width ||
        model->count != copy->count)
        return false;
    switch (model->kind) {
    case EXPR_CONSTANT:
    case EXPR_THREAD:
        break;
    case EXPR_VARIABLE:
        return model->variable == as_in_model(copy->variable);
    case EXPR_OPERATION:
        return model->op == copy->op && (model->op != OP_LANE || expr_equal(model->operands[1], copy->operands[1]));
    case EXPR_MATH:
        return model->math == copy->math;
    case EXPR_LOAD:
        return model->memory == copy->memory;
    case EXPR_CALL:
        return model->function == copy->function;
    }
    return expr_equal(model, copy);
}

static bool node_matches(struct matcher *matcher, struct expr *model, struct expr *copy)
{
    if (!is_same_node(model, copy))
        return false;
    if (model->kind == EXPR_LOAD && family_of(matcher->roller, model->memory))
        return subscript_matches(matcher, model->operands[0], copy->operands[0]);
    for (int i = 0; i < model->count; i++)
        if (!expr_matches(matcher, model->operands[i], copy->operands[i]))
            return false;
    return true;
}

static bool operands_match(struct matcher *matcher, struct expr *model, struct expr *left, struct expr *right)
{
    int count = matcher->values->count;
    if (expr_matches(matcher, model->operands[0], left) && expr_matches(matcher, model->operands[1], right))
        return true;
    matcher->values->count = count;
    return false;
}

static bool changes_sign_only(const struct expr *expr)
{
    return expr_is_op(expr, OP_CAST) && has_blank(expr->operands[0]) &&
           type_size(expr->type) == type_size(expr->operands[0]->type);
}

/* The copy's core may be the model's with a term of 0, a factor of 0 or 1, or a shift by 0. It is NULL for 0. */
static bool matches_folded(struct matcher *matcher, struct expr *model, struct expr *copy)
{
    struct arena *arena = matcher->arena;
    struct expr *zero = expr_zero(arena, model->type), *value = copy ? copy : zero;
    if (model->kind != EXPR_OPERATION)
        return false;
    if (model->op == OP_CAST)
        return has_blank(model->operands[0]) &&
               (!copy || (changes_sign_only(model) && (!expr_is_op(copy, OP_CAST) || type_is_signed(model->type)))) &&
               expr_matches(matcher, model->operands[0], expr_cast(arena, model->operands[0]->type, value));
    if (model->op == OP_ADD)
        return operands_match(matcher, model, zero, value) || (copy && operands_match(matcher, model, value, zero));
    if (model->op == OP_SHIFT_LEFT || model->op == OP_SHIFT_RIGHT)
        return operands_match(matcher, model, value, zero);
    if (model->op != OP_MULTIPLY)
        return false;
    int side = expr_is_integer(model->operands[1]);
    struct expr *factors[2], *other = model->operands[!side];
    factors[side] = expr_integer(arena, model->type, copy != NULL);
    factors[!side] = copy ? copy : other;
    /* The trip whose factor is 0 will compute the other one too. */
    return expr_is_integer(model->operands[side]) && (copy || (!other->loads && !value_may_trap(other))) &&
           operands_match(matcher, model, factors[0], factors[1]);
}

/* A small copy's arithmetic may be signed, where a later one might overflow and so is not. */
static struct expr *as_unsigned(struct arena *arena, struct expr *copy)
{
    if (!changes_sign_only(copy) || type_is_signed(copy->type))
        return NULL;
    const struct expr *inner = copy->operands[0];
    if (!expr_is_op(inner, OP_ADD) && !expr_is_op(inner, OP_SUBTRACT) && !expr_is_op(inner, OP_MULTIPLY))
        return NULL;
    return expr_binary(arena, inner->op, expr_cast(arena, copy->type, inner->operands[0]),
                       expr_cast(arena, copy->type, inner->operands[1]));
}

static bool expr_matches(struct matcher *matcher, struct expr *model, struct expr *copy)
{
    if (--matcher->roller->patience < 0 || model->type != copy->type || model->width != copy->width)
        return false;
    if (!has_blank(model))
        return node_matches(matcher, model, copy);
    wide_int own = 0, blank = 0;
    struct expr *core = core_of(model, &own), *other = core_of(copy, &blank);
    int count = matcher->values->count;
    PUSH(matcher->arena, *matcher->values, (int64_t)as_signed(model->type, blank));
    if (!core || (other && node_matches(matcher, core, other)))
        return core || !other;
    matcher->values->count = count + 1;
    if (matches_folded(matcher, core, other))
        return true;
    matcher->values->count = count;
    struct expr *opened = other ? as_unsigned(matcher->arena, other) : NULL;
    return opened &&
           expr_matches(matcher, model,
                        expr_binary(matcher->arena, OP_ADD, opened, expr_integer(matcher->arena, copy->type, blank)));
}

static bool block_matches(struct matcher *matcher, const struct block *model, const struct block *copy)
{
    const struct stmt *one = model->first, *other = copy->first;
    for (; one && other; one = one->next, other = other->next)
        if (!text_equal(one->remark, other->remark) || !stmt_matches(matcher->roller, one, other, matcher->values))
            return false;
    return !one && !other;
}

bool stmt_matches(struct roller *roller, const struct stmt *model, const struct stmt *copy, blanks *values)
{
    struct matcher matcher = {roller, roller->arena, values};
    bool counts = model->kind == STMT_FOR;
    if (model->kind != copy->kind || model->memory != copy->memory || model->count != copy->count ||
        model->effect != copy->effect || model->rolled != copy->rolled || model->is_unrolled != copy->is_unrolled ||
        line_of(model) != line_of(copy) || (!counts && model->variable != copy->variable))
        return false;
    if (counts &&
        (model->variable->type != copy->variable->type || is_new_loop(roller, model) != is_new_loop(roller, copy)))
        return false;
    /* The vendor's compiler must know the trips of such a loop before it has unrolled the one around it. */
    if (model->is_unrolled && !expr_equal(bound_of(model), bound_of(copy)))
        return false;
    if (counts)
        copy->variable->replacement = model->variable;
    bool matches = true;
    for (int i = 0; matches && i < model->count; i++)
        matches = !i && family_of(roller, model->memory)
                      ? subscript_matches(&matcher, model->operands[0], copy->operands[0])
                      : expr_matches(&matcher, model->operands[i], copy->operands[i]);
    matches = matches && block_matches(&matcher, &model->body, &copy->body) &&
              block_matches(&matcher, &model->otherwise, &copy->otherwise);
    if (counts)
        copy->variable->replacement = NULL;
    return matches;
}

/* ---- Generalising. It meets the blanks in the same order. ---- */

static struct expr *general_subscript(struct arena *arena, const struct expr *offset, struct progression *progression)
{
    struct subscript subscript = subscript_of(offset);
    int64_t step = progression->steps[progression->next];
    subscript.constant = progression->starts[progression->next++];
    memmove(subscript.terms + (step != 0), subscript.terms, sizeof *subscript.terms * (size_t)subscript.count);
    if (step) {
        subscript.terms[0] = (struct subscript_term){progression->counter, step};
        subscript.count++;
    }
    return subscript_expr(arena, &subscript);
}

static struct expr *general_expr(struct roller *roller, struct expr *model, struct progression *progression);

static struct expr *general_node(struct roller *roller, struct expr *model, struct progression *progression)
{
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(roller->arena, model, few);
    bool changed = false;
    for (int i = 0; i < model->count; i++) {
        operands[i] = model->kind == EXPR_LOAD && family_of(roller, model->memory)
                          ? general_subscript(roller->arena, model->operands[i], progression)
                          : general_expr(roller, model->operands[i], progression);
        changed |= operands[i] != model->operands[i];
    }
    return changed ? expr_rebuild(roller->arena, model, operands) : model;
}

static struct expr *general_expr(struct roller *roller, struct expr *model, struct progression *progression)
{
    struct arena *arena = roller->arena;
    if (!has_blank(model))
        return general_node(roller, model, progression);
    wide_int own = 0;
    int64_t step = progression->steps[progression->next], start = progression->starts[progression->next++];
    struct expr *core = core_of(model, &own), *general = core ? general_node(roller, core, progression) : NULL;
    if (!step && general == core)
        return model;
    /* A negative constant reads better taken away, and means the same where the arithmetic wraps. */
    bool is_negative = start < 0 && start > INT32_MIN;
    struct expr *constant = expr_integer(arena, model->type, is_negative ? -start : start);
    if (!step)
        return plus(arena, general, constant, is_negative, model->address);
    struct expr *moved = exact_binary(arena, OP_MULTIPLY, expr_variable(arena, progression->counter),
                                      expr_integer(arena, KRN_INT32, step < 0 ? -step : step));
    /* Only an offset is known to have room for a sum that no copy computed. */
    if (general && (!start || model->address || !type_is_signed(model->type))) {
        general = plus(arena, general, expr_cast(arena, model->type, moved), step < 0, model->address);
        return plus(arena, general, constant, is_negative, model->address);
    }
    struct expr *first = expr_integer(arena, KRN_INT32, start);
    struct expr *blank =
        step < 0 ? exact_binary(arena, OP_SUBTRACT, first, moved) : exact_binary(arena, OP_ADD, moved, first);
    blank = expr_cast(arena, model->type, blank);
    return general ? plus(arena, general, blank, false, false) : blank;
}

void stmt_generalise(struct roller *roller, struct stmt *model, struct progression *progression)
{
    for (int i = 0; i < model->count; i++)
        model->operands[i] = !i && family_of(roller, model->memory)
                                 ? general_subscript(roller->arena, model->operands[0], progression)
                                 : general_expr(roller, model->operands[i], progression);
    for (struct stmt *stmt = model->body.first; stmt; stmt = stmt->next)
        stmt_generalise(roller, stmt, progression);
    for (struct stmt *stmt = model->otherwise.first; stmt; stmt = stmt->next)
        stmt_generalise(roller, stmt, progression);
}
