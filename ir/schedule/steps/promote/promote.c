/* Keeps an element in a variable for the length of a loop.
 *
 *     for k in range(n):              if n > 0:
 *         c[i] += a[i, k]      =>         held = c[i]
 *                                         for k in range(n):
 *                                             held += a[i, k]
 *                                         c[i] = held
 *
 * Legal when the subscript does not change in the loop, no other access there can reach the element, and the loop does
 * not order threads. An element that only some trips touch may not exist, so it is loaded from a safe offset, and
 * stored only if a trip stored it. carry.c and forward.c spare other loads. */
#include "ir/schedule/steps/promote/promote.h"

/* For one loop. Each takes a register, and one that trips only may load is often not needed at all. */
enum { MOST_HELD = 64, MOST_UNSURE = 8, MOST_ACCESSES = 400 };

struct variable *promotion_hold(struct promotion *promotion, const struct loop_access *access, struct expr *offset)
{
    struct memory *memory = access->access.memory;
    struct variable *held = ir_variable(promotion->kernel, arena_format(promotion->arena, "%s.held", memory->name),
                                        access->type, VARIABLE_NAMED);
    block_assign(promotion->arena, &promotion->before, access->access.stmt->position, held,
                 offset ? expr_load(promotion->arena, memory, access->type, 0, offset)
                        : expr_zero(promotion->arena, access->type));
    return held;
}

struct redirection {
    struct arena *arena;
    const struct loop_access *access;
    struct variable *variable, *is_stored;
};

static bool is_redirected(const struct redirection *redirection, struct access access, krn_type type)
{
    return type == redirection->access->type && dependence_is_same(&redirection->access->access, &access);
}

static struct expr *redirect_load(struct expr *expr, void *state)
{
    const struct redirection *redirection = state;
    return expr->kind == EXPR_LOAD && expr->memory == redirection->access->access.memory &&
                   is_redirected(redirection, access_of_load(NULL, expr), expr->type)
               ? expr_variable(redirection->arena, redirection->variable)
               : expr;
}

void promotion_redirect(struct promotion *promotion, const struct loop_access *access, struct variable *variable)
{
    struct redirection redirection = {promotion->arena, access, variable, NULL};
    if (promotion->loop->kind == STMT_WHILE)
        stmt_rewrite(promotion->arena, promotion->loop, redirect_load, &redirection);
    else
        block_rewrite(promotion->arena, &promotion->loop->body, redirect_load, &redirection);
}

static void redirect_store(struct stmt *stmt, void *state)
{
    const struct redirection *redirection = state;
    if (stmt->kind != STMT_STORE || !is_redirected(redirection, access_of_write(stmt), stmt->operands[1]->type))
        return;
    struct block block = {0};
    block_assign(redirection->arena, &block, stmt->position, redirection->variable, stmt->operands[1]);
    if (redirection->is_stored)
        block_assign(redirection->arena, &block, stmt->position, redirection->is_stored,
                     expr_boolean(redirection->arena, true));
    stmt_replace(stmt, block);
}

/* ---- Elements that stay the same ---- */

struct element {
    const struct loop_access *first;
    struct expr *offset; /* before the loop */
    struct expr *loaded; /* the offset of its first value, or NULL if no trip reads that */
    bool is_sure, is_read, is_written, is_surely_written;
};

struct elements {
    LIST(struct element) list;
};

static bool is_cast(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr_is_op(expr, OP_CAST) && !interval_fits(interval_of_type(expr->operands[0]->type), expr->type);
}

/* A guarded access may spell its offset with a cast that keeps the value only under the guard. */
static struct expr *plain_offset(struct promotion *promotion, const struct loop_access *access)
{
    struct expr *offset = loop_invariant(&promotion->view, access->access.offset);
    return offset && !access->is_sure && expr_find(offset, is_cast, NULL)
               ? loop_invariant(&promotion->view, polynomial_expr(promotion->arena, &access->access.place))
               : offset;
}

/* False if the access cannot be held, or may be to one of the elements without surely being so. */
static bool join_element(struct promotion *promotion, struct elements *elements, const struct loop_access *access)
{
    struct expr *offset = access->access.is_known ? plain_offset(promotion, access) : NULL;
    if (!offset || (access->access.writes && stmt_is_atomic(access->access.stmt)))
        return false;
    struct element *own = NULL;
    for (int i = 0; i < elements->list.count; i++) {
        const struct loop_access *other = elements->list.items[i].first;
        if (other->type == access->type && dependence_is_same(&other->access, &access->access))
            own = &elements->list.items[i];
        else if (loop_writes(&promotion->view, access->access.memory) &&
                 !dependence_is_distinct(&other->access, other->type, &access->access, access->type))
            return false;
    }
    if (!own) {
        PUSH(promotion->arena, elements->list, (struct element){.first = access, .offset = offset});
        own = &elements->list.items[elements->list.count - 1];
    }
    own->is_sure |= access->is_sure;
    own->is_read |= !access->access.writes;
    own->is_written |= access->access.writes;
    own->is_surely_written |= access->access.writes && access->is_sure;
    return true;
}

static void hold_element(struct promotion *promotion, const struct element *element)
{
    struct arena *arena = promotion->arena;
    struct position position = element->first->access.stmt->position;
    struct memory *memory = element->first->access.memory;
    struct redirection redirection = {arena, element->first, promotion_hold(promotion, element->first, element->loaded),
                                      NULL};
    promotion_redirect(promotion, element->first, redirection.variable);
    kernel_explain(promotion->kernel, promotion->loop->position, "promotion", true,
                   "the loop keeps elements of '%s' in registers", memory->name);
    if (!element->is_written)
        return;
    struct block *after = &promotion->after;
    if (!element->is_surely_written) {
        redirection.is_stored =
            ir_variable(promotion->kernel, arena_format(arena, "%s.changed", memory->name), KRN_BOOL, VARIABLE_NAMED);
        block_assign(arena, &promotion->before, position, redirection.is_stored, expr_boolean(arena, false));
        after = &block_if(arena, after, position, expr_variable(arena, redirection.is_stored))->body;
    }
    block_change(&promotion->loop->body, redirect_store, &redirection);
    block_store(arena, after, position, memory, element->offset, expr_variable(arena, redirection.variable));
}

static bool orders_threads(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_orders_threads(stmt);
}

/* The elements of a memory that the loop writes are held all together, or not at all. `room` counts down. */
static void hold_elements_of(struct promotion *promotion, const struct memory *memory, int *room, int *unsure_room)
{
    bool is_written = loop_writes(&promotion->view, memory);
    if (!memory->exclusive || memory->space == SPACE_PRIVATE ||
        (is_written && (stmt_escapes(promotion->loop) || stmt_find(promotion->loop, orders_threads, NULL))))
        return;
    struct elements elements = {0};
    for (int i = 0; i < promotion->accesses.list.count; i++) {
        const struct loop_access *access = &promotion->accesses.list.items[i];
        if (access->access.memory == memory && !join_element(promotion, &elements, access) && is_written)
            return;
    }
    if (elements.list.count > *room)
        return;
    for (int i = 0; i < elements.list.count; i++) {
        struct element *element = &elements.list.items[i];
        if (element->is_sure)
            element->loaded = element->is_read ? element->offset : NULL;
        else if (element->is_read && element->first->type == memory->type && (is_written || (*unsure_room)-- > 0))
            element->loaded = value_safe_offset(promotion->kernel, memory, element->offset);
        if (is_written && element->is_read && !element->loaded)
            return;
    }
    for (int i = 0; i < elements.list.count; i++)
        if (is_written || elements.list.items[i].loaded)
            hold_element(promotion, &elements.list.items[i]);
    *room -= elements.list.count;
}

static void hold_elements(struct promotion *promotion)
{
    int room = MOST_HELD, unsure_room = MOST_UNSURE;
    for (int i = 0; i < promotion->view.memory_count; i++)
        hold_elements_of(promotion, promotion->kernel->memories.items[i], &room, &unsure_room);
}

/* ---- The step ---- */

/* An element's offset may be another's value, as in sums[labels[i]], so holding is done twice. */
static bool promote_loop(struct kernel *kernel, struct block *block, struct stmt *loop)
{
    static void (*const parts[])(struct promotion *) = {hold_elements, hold_elements, promotion_carry_stores,
                                                        promotion_follow_indices};
    struct promotion promotion = {.kernel = kernel, .arena = kernel->arena, .loop = loop};
    struct expr *runs = loop_runs(kernel->arena, loop);
    bool is_stale = true;
    for (size_t i = 0; runs && i < COUNT_OF(parts); i++) {
        if (is_stale) {
            promotion.view = loop_view_of(kernel, loop);
            promotion.accesses = loop_accesses_of(kernel->arena, loop);
        }
        const struct stmt *last = promotion.before.last;
        if (promotion.accesses.list.count <= MOST_ACCESSES)
            parts[i](&promotion);
        is_stale = promotion.before.last != last;
        if (is_stale)
            block_refresh_definitions(&loop->body);
    }
    if (runs && promotion.before.first)
        block = &block_if(kernel->arena, block, loop->position, runs)->body;
    block_splice(block, promotion.before);
    block_append(block, loop);
    block_splice(block, promotion.after);
    return promotion.before.first;
}

/* Outer loops go first, so that an element is held for as long as it can be. */
static bool promote_block(struct kernel *kernel, struct block *block)
{
    bool any = false;
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        if (stmt_is_loop(stmt))
            any |= promote_loop(kernel, block, stmt);
        else
            block_append(block, stmt);
        any |= promote_block(kernel, &stmt->body);
        any |= promote_block(kernel, &stmt->otherwise);
    }
    return any;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    struct kernel *kernel = scheduler->kernel;
    bool any = promote_block(kernel, &kernel->entry->body);
    if (any) {
        tidy_functions(kernel);
        usage_count(kernel);
    }
    any |= forward_values(kernel);
    if (any)
        clean_up(kernel);
    scheduler->has_fresh_ranges &= !any;
    return any;
}

const struct step_class promote_step = {.name = "promote", .example = "promote", .needs_ranges = true, .apply = apply};
