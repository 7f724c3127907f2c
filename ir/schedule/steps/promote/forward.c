/* Gives a load the value that an earlier load or store of its element had. The stores to an array that is updated in
 * place wait until something could see them, so that its loads come together, and then its stores.
 *
 *     v[i, 0] += f                  stored = v[i, 0] + f
 *     p[i, 0] += v[i, 0]     =>     p[i, 0] += stored
 *                                   v[i, 0] = stored
 *
 * Legal while no access between the two can reach the element, and nothing between them orders threads. */
#include "ir/schedule/steps/promote/promote.h"

/* Each costs a register, and a search through them all must stay short. */
enum { MOST_KNOWN = 48, MOST_WAITING = 16 };

struct known {
    struct access access;
    struct expr *value; /* NULL once the element may have changed */
    struct stmt *waiting;
};

struct forwarder {
    struct kernel *kernel;
    struct arena *arena;
    LIST(struct known) known;
    struct block *block; /* where statements go */
    int waiting;
    bool any;
};

static bool is_regular(const struct access *access)
{
    return access->memory->exclusive && access->memory->space != SPACE_PRIVATE && access->is_known &&
           expr_is_steady(access->offset) && polynomial_is_steady(&access->place);
}

/* Makes the waiting stores that the access may touch, or all of a memory's for no `type`, or all for no access. Where
 * it `writes`, their values are forgotten too. */
static void settle(struct forwarder *forwarder, const struct access *access, krn_type type, bool writes)
{
    for (int i = 0; i < forwarder->known.count; i++) {
        struct known *known = &forwarder->known.items[i];
        if (!known->value || (access ? !memories_overlap(known->access.memory, access->memory)
                                     : memory_is_read_only(known->access.memory)))
            continue;
        if (type && is_regular(access) && dependence_is_distinct(&known->access, known->value->type, access, type))
            continue;
        if (known->waiting) {
            block_append(forwarder->block, known->waiting);
            forwarder->waiting--;
        }
        known->waiting = NULL;
        known->value = writes ? NULL : known->value;
    }
}

static struct known *find_known(struct forwarder *forwarder, const struct access *access, krn_type type)
{
    for (int i = forwarder->known.count - 1; i >= 0 && is_regular(access); i--) {
        struct known *known = &forwarder->known.items[i];
        if (known->value && known->value->type == type && dependence_is_same(&known->access, access))
            return known;
    }
    return NULL;
}

static struct expr *held(struct forwarder *forwarder, const struct stmt *stmt, const struct memory *memory,
                         struct expr *value)
{
    if (value->kind == EXPR_CONSTANT || (value->kind == EXPR_VARIABLE && value->variable->definition))
        return value;
    struct variable *variable = ir_variable(forwarder->kernel, arena_format(forwarder->arena, "%s.value", memory->name),
                                            value->type, VARIABLE_TEMPORARY);
    block_assign(forwarder->arena, forwarder->block, stmt->position, variable, value);
    variable->definition = value;
    return expr_variable(forwarder->arena, variable);
}

static struct expr *forward_expr(struct forwarder *forwarder, const struct stmt *stmt, struct expr *expr, bool is_sure)
{
    if (!expr->loads)
        return expr;
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(forwarder->arena, expr, few);
    for (int i = 0; i < expr->count; i++)
        operands[i] = forward_expr(forwarder, stmt, expr->operands[i], is_sure && !(i && expr_short_circuits(expr)));
    expr = expr_rebuild(forwarder->arena, expr, operands);
    if (expr->kind != EXPR_LOAD)
        return expr;
    struct access access = access_of_load(stmt, expr);
    const struct known *known = find_known(forwarder, &access, expr->type);
    forwarder->any |= known != NULL;
    if (known)
        return known->value;
    settle(forwarder, &access, expr->type, false);
    if (!is_sure || !is_regular(&access) || forwarder->known.count >= MOST_KNOWN)
        return expr;
    forwarder->any |= forwarder->waiting > 0;
    struct expr *value = held(forwarder, stmt, expr->memory, expr);
    PUSH(forwarder->arena, forwarder->known, (struct known){access, value, NULL});
    return value;
}

static void forward_store(struct forwarder *forwarder, struct stmt *store)
{
    struct access access = access_of_write(store);
    krn_type type = store->operands[1]->type;
    struct known *same = find_known(forwarder, &access, type);
    if (same && same->waiting) {
        same->waiting = NULL;
        forwarder->waiting--;
        forwarder->any = true;
    }
    settle(forwarder, &access, type, true);
    bool is_kept = is_regular(&access) && store->memory->loads && forwarder->known.count < MOST_KNOWN;
    bool waits = is_kept && store->memory->stores > 1 && forwarder->waiting < MOST_WAITING;
    if (is_kept) {
        store->operands[1] = held(forwarder, store, store->memory, store->operands[1]);
        PUSH(forwarder->arena, forwarder->known, (struct known){access, store->operands[1], waits ? store : NULL});
    }
    if (waits)
        forwarder->waiting++;
    else
        block_append(forwarder->block, store);
}

static bool forget_written(const struct stmt *stmt, void *forwarder)
{
    if (stmt_orders_threads(stmt))
        settle(forwarder, NULL, TYPE_NONE, true);
    else if (stmt->memory)
        settle(forwarder, &(struct access){.memory = stmt->memory}, TYPE_NONE, true);
    return false;
}

static void forward_block(struct forwarder *forwarder, struct block *block)
{
    if (!block->first)
        return;
    struct block rest = *block, *outer = forwarder->block;
    int known = forwarder->known.count;
    *block = (struct block){0};
    forwarder->block = block;
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        if (stmt->kind == STMT_WHILE)
            stmt_find(stmt, forget_written, forwarder);
        for (int i = 0; i < stmt->count; i++)
            stmt->operands[i] = forward_expr(forwarder, stmt, stmt->operands[i], stmt->kind != STMT_WHILE);
        if (stmt->kind == STMT_STORE) {
            forward_store(forwarder, stmt);
            continue;
        }
        if (stmt->kind != STMT_ASSIGN)
            settle(forwarder, NULL, TYPE_NONE, false);
        if (stmt_is_loop(stmt) || stmt->kind == STMT_EFFECT)
            stmt_find(stmt, forget_written, forwarder);
        forward_block(forwarder, &stmt->body);
        forward_block(forwarder, &stmt->otherwise);
        block_append(block, stmt);
    }
    settle(forwarder, NULL, TYPE_NONE, false);
    forwarder->known.count = known;
    forwarder->block = outer;
}

/* A dry run comes first, so that a kernel which gains nothing stays as it was written. */
bool forward_values(struct kernel *kernel)
{
    struct forwarder forwarder = {.kernel = kernel, .arena = kernel->arena};
    struct block copy = block_clone(kernel, kernel->entry->body, true);
    forward_block(&forwarder, &copy);
    if (forwarder.any)
        forward_block(&forwarder, &kernel->entry->body);
    return forwarder.any;
}
