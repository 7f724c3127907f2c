/* Keeps in a variable an element whose subscript changes, where an earlier trip had its value in hand.
 *
 *     for t in range(1, n):                  held = y[0]
 *         y[t] = a * y[t - 1]        =>      for t in range(1, n):
 *                                                y[t] = held = a * held
 *
 *     for j in range(1, n):                  held = x[best]
 *         if x[j] > x[best]:         =>      for j in range(1, n):
 *             best = j                           if x[j] > held:
 *                                                    best, held = j, x[j]
 *
 * The first is legal where that store is the array's only one in the loop, and the second where it has none. In both,
 * every trip must make the accesses, so that no load is added of an element that may not exist. */
#include "ir/schedule/steps/promote/promote.h"

enum { FARTHEST_BACK = 4 /* trips */ };

#define FOR_EACH_ACCESS(promotion, each) \
    for (const struct loop_access *each = (promotion)->accesses.list.items; \
         (each) && (each) < (promotion)->accesses.list.items + (promotion)->accesses.list.count; (each)++)

/* A load of the element at `offset` that every trip makes, no later than `limit`. */
static const struct loop_access *find_sure_load(struct promotion *promotion, const struct loop_access *like,
                                                struct expr *offset, const struct loop_access *limit)
{
    struct access wanted =
        access_of_load(NULL, expr_load(promotion->arena, like->access.memory, like->type, 0, offset));
    FOR_EACH_ACCESS (promotion, access)
        if (access <= limit && access->is_sure && !access->access.writes && access->type == like->type &&
            dependence_is_same(&wanted, &access->access))
            return access;
    return NULL;
}

/* ---- What an earlier trip stored ---- */

static void carry_store(struct promotion *promotion, const struct loop_access *store)
{
    struct arena *arena = promotion->arena;
    struct stmt *loop = promotion->loop;
    struct expr *offset = loop_express(&promotion->view, store->access.offset);
    if (!offset || offset->loads || !dependence_moves_with(promotion->kernel, loop, &store->access))
        return;
    struct variable *held[FARTHEST_BACK];
    int count = 0;
    for (; count < FARTHEST_BACK; count++) {
        struct expr *back = expr_binary(arena, OP_MULTIPLY, loop->operands[2], expr_int64(arena, count + 1));
        struct expr *earlier = expr_substitute(
            arena, offset, loop->variable, expr_binary(arena, OP_SUBTRACT, expr_variable(arena, loop->variable), back));
        const struct loop_access *load = find_sure_load(promotion, store, earlier, store);
        if (!load)
            break;
        held[count] =
            promotion_hold(promotion, load, expr_substitute(arena, earlier, loop->variable, loop->operands[0]));
        promotion_redirect(promotion, load, held[count]);
    }
    if (!count)
        return;
    struct stmt *stmt = loop->body.first;
    while (stmt != store->access.stmt)
        stmt = stmt->next;
    struct variable *stored = ir_variable(promotion->kernel, "stored", store->type, VARIABLE_NAMED);
    struct block rest = loop->body;
    loop->body = (struct block){0};
    for (struct stmt *each; (each = block_take(&rest));) {
        if (each == stmt)
            block_assign(arena, &loop->body, stmt->position, stored, stmt->operands[1]);
        block_append(&loop->body, each);
    }
    stmt->operands[1] = expr_variable(arena, stored);
    for (int i = count - 1; i >= 0; i--)
        block_assign(arena, &loop->body, stmt->position, held[i], expr_variable(arena, i ? held[i - 1] : stored));
    kernel_explain(promotion->kernel, loop->position, "promotion", true, "each trip hands its element of '%s' on",
                   store->access.memory->name);
}

static bool is_irregular(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->kind == STMT_CONTINUE || stmt_orders_threads(stmt);
}

void promotion_carry_stores(struct promotion *promotion)
{
    if (promotion->loop->kind != STMT_RANGE || stmt_find(promotion->loop, is_irregular, NULL))
        return;
    FOR_EACH_ACCESS (promotion, store) {
        bool is_alone = store->access.writes && store->is_sure && store->access.stmt->kind == STMT_STORE &&
                        store->access.memory->exclusive && store->type == store->access.memory->type;
        FOR_EACH_ACCESS (promotion, other)
            is_alone &= other == store || other->access.memory != store->access.memory || !other->access.writes;
        if (is_alone)
            carry_store(promotion, store);
    }
}

/* ---- What a variable points at ---- */

struct pointer {
    const struct loop_view *view;
    struct variable *variable;
    struct stmt *assignment;
    int assignments;
};

static bool is_second_variable(const struct expr *expr, void *state)
{
    struct pointer *pointer = state;
    if (expr->kind != EXPR_VARIABLE || !loop_assigns(pointer->view, expr->variable) ||
        expr->variable == pointer->variable)
        return false;
    bool is_second = pointer->variable;
    pointer->variable = expr->variable;
    return is_second;
}

static void note_assignment(struct stmt *stmt, void *state)
{
    struct pointer *pointer = state;
    if (stmt->variable == pointer->variable) {
        pointer->assignment = stmt;
        pointer->assignments++;
    }
}

struct rereading {
    struct expr *load, *held;
};

static struct expr *read_held(struct expr *expr, void *state)
{
    const struct rereading *rereading = state;
    return expr_equal(expr, rereading->load) ? rereading->held : expr;
}

static bool comes_before(const struct block *block, struct stmt *inner, const struct stmt *limit)
{
    for (const struct stmt *stmt = block->first; stmt != limit; stmt = stmt->next)
        if (stmt_find(stmt, test_is_stmt, inner))
            return true;
    return false;
}

static bool follow_index(struct promotion *promotion, const struct loop_access *access)
{
    struct arena *arena = promotion->arena;
    struct expr *offset = access->access.offset;
    struct pointer pointer = {.view = &promotion->view};
    if (offset->loads || expr_find(offset, is_second_variable, &pointer) || !pointer.variable ||
        pointer.variable->definition || pointer.variable->role == VARIABLE_COUNTER ||
        variable_is_local_to(pointer.variable, &promotion->loop->body))
        return false;
    block_change(&promotion->loop->body, note_assignment, &pointer);
    struct stmt *assignment = pointer.assignment;
    struct expr *target = pointer.assignments == 1 && assignment->kind == STMT_ASSIGN
                              ? loop_express(&promotion->view, assignment->operands[0])
                              : NULL;
    if (!target || target->loads || comes_before(&promotion->loop->body, assignment, access->access.stmt))
        return false;
    target = expr_substitute(arena, offset, pointer.variable, target);
    const struct loop_access *last = &promotion->accesses.list.items[promotion->accesses.list.count - 1];
    if (!find_sure_load(promotion, access, target, last))
        return false;
    struct variable *held = promotion_hold(promotion, access, offset);
    struct memory *memory = access->access.memory;
    block_rewrite(arena, &promotion->loop->body, read_held,
                  &(struct rereading){expr_load(arena, memory, access->type, 0, offset), expr_variable(arena, held)});
    struct block both = {0};
    block_assign(arena, &both, assignment->position, pointer.variable, assignment->operands[0]);
    block_assign(arena, &both, assignment->position, held, expr_load(arena, memory, access->type, 0, target));
    stmt_replace(assignment, both);
    kernel_explain(promotion->kernel, promotion->loop->position, "promotion", true,
                   "the element of '%s' that '%s' points at stays in a register", memory->name, pointer.variable->name);
    return true;
}

void promotion_follow_indices(struct promotion *promotion)
{
    if (promotion->loop->kind != STMT_RANGE || stmt_find(promotion->loop, test_is_jump, NULL))
        return;
    FOR_EACH_ACCESS (promotion, access)
        if (access->is_sure && !loop_writes(&promotion->view, access->access.memory) && follow_index(promotion, access))
            return;
}
