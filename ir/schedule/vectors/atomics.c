/* The vector form of an atomic. Lanes that add integers to one element make one atomic between them, and each gets the
 * old value that it would have got had they gone in turn. Any other atomic is made for one lane after another.
 *
 * Cores queue for a counter's line, so a thread's vectors share that atomic too. For their copies to come together, it
 * is first taken out of the branches around it:
 *
 *     if c:                            taken = c
 *         t = atomic.add(n, 0, 1)      if taken: t = atomic.add(n, 0, 1)
 *         y[t] = x               =>    if taken: y[t] = x
 */
#include "ir/schedule/vectors/vectoriser.h"

enum { MOST_SHARES = 8 };

static bool adds_integers(const struct stmt *stmt)
{
    return stmt_is_effect(stmt, EFFECT_ATOMIC_ADD) && type_is_integer(stmt->operands[1]->type) &&
           type_size(stmt->operands[1]->type) >= 4;
}

static bool may_change(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_VARIABLE ? expr->variable->role != VARIABLE_PARAMETER
                                       : expr->kind != EXPR_CONSTANT && !expr->address;
}

/* Whether an offset is the same throughout the launch, and can be computed anywhere. */
static bool is_fixed(const struct expr *offset)
{
    return !expr_find(offset, may_change, NULL);
}

bool vectors_share_atomic(const struct varying *varying, const struct stmt *atomic)
{
    return adds_integers(atomic) && !varying_expr(varying, atomic->operands[0]);
}

/* Each lane's sum of its own value and those before it. */
static struct expr *running_sums(struct vectoriser *vectoriser, struct expr *values)
{
    struct arena *arena = vectoriser->arena;
    for (int distance = 1; distance < VECTOR_WIDTH; distance *= 2) {
        struct expr *earlier[VECTOR_WIDTH];
        for (int lane = 0; lane < VECTOR_WIDTH; lane++)
            earlier[lane] =
                lane < distance ? expr_zero(arena, values->type) : expr_lane(arena, values, lane - distance);
        values = vector_hold(vectoriser, "sums",
                             expr_binary(arena, OP_ADD, values, expr_pack(arena, VECTOR_WIDTH, VECTOR_WIDTH, earlier)));
    }
    return values;
}

/* Returns the old value, or NULL if nobody reads it. */
static struct expr *add_atomic(struct vectoriser *vectoriser, const struct stmt *model, struct expr *condition,
                               struct expr *const *operands)
{
    struct arena *arena = vectoriser->arena;
    struct variable *old =
        model->variable ? vector_hold_in(vectoriser, "old", expr_zero(arena, model->variable->type)) : NULL;
    struct stmt *branch = block_if(arena, vectoriser->block, model->position, condition);
    struct stmt *atomic = block_effect(arena, &branch->body, model->position, model->effect, model->count, operands);
    atomic->memory = model->memory;
    atomic->variable = old;
    return old ? expr_variable(arena, old) : NULL;
}

/* The atomic, if the statement is one that lanes could share, or a branch that holds only that. */
static const struct stmt *counting_atomic(const struct stmt *stmt)
{
    const struct stmt *atomic = stmt;
    if (stmt->kind == STMT_IF)
        atomic = !stmt->otherwise.first && stmt->body.first == stmt->body.last ? stmt->body.first : NULL;
    return atomic && adds_integers(atomic) ? atomic : NULL;
}

static void assign_result(struct vectoriser *vectoriser, const struct stmt *atomic, struct expr *olds,
                          struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct variable *result = vector_of(vectoriser, atomic->variable);
    block_assign(arena, vectoriser->block, atomic->position, result,
                 mask ? expr_select(arena, mask, olds, expr_variable(arena, result)) : olds);
}

/* One of the statements that share an atomic. */
struct share {
    const struct stmt *atomic;
    struct expr *mask, *before; /* what the lanes and the shares ahead of each lane add */
};

/* Returns the total, with this share. */
static struct expr *add_share(struct vectoriser *vectoriser, struct share *share, struct expr *total)
{
    struct arena *arena = vectoriser->arena;
    struct expr *amount = share->atomic->operands[1];
    struct expr *values = vector_splat(vectoriser, widen(vectoriser, amount, share->mask));
    krn_type type = interval_fits(amount->range, KRN_INT16) ? KRN_INT32 : amount->type;
    values = expr_cast(arena, type, values);
    if (share->mask)
        values = expr_select(arena, share->mask, values, vector_splat(vectoriser, expr_zero(arena, type)));
    values = vector_hold(vectoriser, "added", values);
    struct expr *sums = running_sums(vectoriser, values);
    share->before = expr_binary(arena, OP_ADD, vector_splat(vectoriser, total),
                                expr_cast(arena, total->type, expr_binary(arena, OP_SUBTRACT, sums, values)));
    struct expr *own = expr_cast(arena, total->type, expr_lane(arena, sums, VECTOR_WIDTH - 1));
    return vector_hold(vectoriser, "total", expr_binary(arena, OP_ADD, total, own));
}

static bool can_join(const struct share *shares, int count, const struct stmt *stmt)
{
    const struct stmt *atomic = counting_atomic(stmt), *first = shares[0].atomic;
    bool joins = atomic && count < MOST_SHARES && atomic->memory == first->memory && is_fixed(atomic->operands[0]) &&
                 expr_equal(atomic->operands[0], first->operands[0]) &&
                 atomic->operands[1]->type == first->operands[1]->type && !atomic->variable == !first->variable &&
                 !stmt->operands[0]->loads && !atomic->operands[1]->loads;
    for (int i = 0; joins && first->variable && i < count; i++)
        joins = !expr_reads(stmt->operands[0], shares[i].atomic->variable) &&
                !expr_reads(atomic->operands[1], shares[i].atomic->variable);
    return joins;
}

const struct stmt *widen_shared_atomics(struct vectoriser *vectoriser, const struct stmt *stmt, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    const struct stmt *first = counting_atomic(stmt), *last = NULL;
    if (!first || !vectors_share_atomic(&vectoriser->varying, first))
        return NULL;
    struct share shares[MOST_SHARES] = {0};
    struct expr *anyone = NULL;
    int count = 0;
    for (; stmt && (!count || can_join(shares, count, stmt)); last = stmt, stmt = stmt->next) {
        struct expr *own = mask;
        if (stmt->kind == STMT_IF)
            own = vector_hold(vectoriser, "taken",
                              vector_within(vectoriser, mask, widen(vectoriser, stmt->operands[0], mask)));
        shares[count++] = (struct share){counting_atomic(stmt), own, NULL};
        own = vector_within(vectoriser, own, expr_boolean(arena, true));
        anyone = anyone ? expr_binary(arena, OP_OR, anyone, own) : own;
    }
    struct block *block = vectoriser->block;
    vectoriser->block = &block_if(arena, block, first->position, expr_unary(arena, OP_ANY, anyone))->body;
    struct expr *total = expr_zero(arena, first->operands[1]->type);
    for (int i = 0; i < count; i++)
        total = add_share(vectoriser, &shares[i], total);
    struct expr *operands[] = {widen(vectoriser, first->operands[0], shares[0].mask), total};
    struct expr *old = add_atomic(vectoriser, first, expr_boolean(arena, true), operands);
    for (int i = 0; old && i < count; i++)
        assign_result(
            vectoriser, shares[i].atomic,
            expr_binary(arena, OP_ADD, vector_splat(vectoriser, old), expr_cast(arena, old->type, shares[i].before)),
            shares[i].mask);
    vectoriser->block = block;
    return last;
}

static struct expr *make_in_turn(struct vectoriser *vectoriser, const struct stmt *atomic, struct expr *const *operands,
                                 struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *olds[VECTOR_WIDTH];
    for (int lane = 0; lane < VECTOR_WIDTH; lane++) {
        struct expr *own[3] = {0};
        for (int i = 0; i < atomic->count; i++)
            own[i] = expr_lane(arena, operands[i], lane);
        olds[lane] =
            add_atomic(vectoriser, atomic, mask ? expr_lane(arena, mask, lane) : expr_boolean(arena, true), own);
    }
    return atomic->variable ? expr_pack(arena, VECTOR_WIDTH, VECTOR_WIDTH, olds) : NULL;
}

void widen_atomic(struct vectoriser *vectoriser, const struct stmt *atomic, struct expr *mask)
{
    struct expr *operands[3] = {0};
    for (int i = 0; i < atomic->count; i++)
        operands[i] = vector_hold(vectoriser, i ? "operand" : "offsets", widen(vectoriser, atomic->operands[i], mask));
    struct expr *olds = make_in_turn(vectoriser, atomic, operands, mask);
    if (olds)
        assign_result(vectoriser, atomic, olds, mask);
}

/* ---- Taking a counter's atomic out of its branches ---- */

static struct expr *new_variable(struct kernel *kernel, struct block *block, struct position position, const char *name,
                                 struct expr *value)
{
    return vector_name(kernel, block, position, name, value, interval_of_type(value->type));
}

/* The statement of the branch's first side that holds such an atomic, if all before it are sure to go on to it. */
static struct stmt *find_counting(const struct stmt *branch)
{
    if (branch->kind != STMT_IF || branch->otherwise.first || counting_atomic(branch))
        return NULL;
    for (struct stmt *stmt = branch->body.first; stmt && !stmt_escapes(stmt); stmt = stmt->next) {
        const struct stmt *atomic = counting_atomic(stmt);
        if (atomic && atomic->variable && is_fixed(atomic->operands[0]))
            return stmt;
    }
    return NULL;
}

static void split_branch(struct kernel *kernel, struct block *done, struct stmt *branch, struct stmt *counting)
{
    struct arena *arena = kernel->arena;
    struct position position = counting->position;
    struct stmt *atomic = counting->kind == STMT_IF ? counting->body.first : counting;
    struct expr *taken = new_variable(kernel, done, position, "taken", branch->operands[0]);
    struct expr *counts = new_variable(kernel, done, position, "counts", expr_boolean(arena, false));
    struct expr *amount = atomic->operands[1];
    if (amount->kind != EXPR_CONSTANT)
        amount = new_variable(kernel, done, position, "amount", expr_zero(arena, amount->type));
    struct block *before = &block_if(arena, done, position, taken)->body;
    for (struct stmt *stmt; (stmt = block_take(&branch->body)) != counting;)
        block_append(before, stmt);
    block_assign(arena, before, position, counts->variable,
                 counting == atomic ? expr_boolean(arena, true) : counting->operands[0]);
    if (amount->kind != EXPR_CONSTANT)
        block_assign(arena, before, position, amount->variable,
                     expr_select(arena, counts, atomic->operands[1], amount));
    atomic->operands[1] = amount;
    block_append(&block_if(arena, done, position, counts)->body, atomic);
    branch->operands[0] = taken;
}

struct block vectors_free_atomics(struct kernel *kernel, struct block block)
{
    struct block done = {0};
    for (struct stmt *stmt; (stmt = block_take(&block));) {
        stmt->body = vectors_free_atomics(kernel, stmt->body);
        stmt->otherwise = vectors_free_atomics(kernel, stmt->otherwise);
        struct stmt *counting = find_counting(stmt);
        if (counting)
            split_branch(kernel, &done, stmt, counting);
        block_append(&done, stmt);
    }
    return done;
}
