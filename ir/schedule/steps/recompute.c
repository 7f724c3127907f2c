/* Computes a row's values again in the loop that overwrites them, so that the loop before need not store them.
 *
 *     for j in range(n):                    for j in range(n):
 *         y[j] = exp(x[j])                      total += exp(x[j])
 *         total += y[j]            =>       for j in range(n):
 *     for j in range(n):                        y[j] = exp(x[j]) / total
 *         y[j] /= total
 *
 * Legal where both loops have the same trips, each of which stores an element of its own, nothing between them touches
 * the array, and the value follows from the counter and from what stays the same until the second loop ends. */
#include "ir/schedule/scheduler.h"

enum { LARGEST_VALUE = 40 /* nodes */ };

static bool interrupts(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_jump(stmt) || stmt_orders_threads(stmt);
}

/* The loop's one store to the memory, if every trip makes it, and all loads of it are of that element, on one side. */
static struct stmt *find_only_store(struct kernel *kernel, const struct stmt *loop, const struct memory *memory,
                                    bool loads_first)
{
    struct loop_accesses accesses = loop_accesses_of(kernel->arena, loop);
    const struct loop_access *first = NULL, *store = NULL;
    for (int i = 0; i < accesses.list.count; i++) {
        const struct loop_access *access = &accesses.list.items[i];
        if (access->access.memory != memory)
            continue;
        first = first ? first : access;
        if (access->type != memory->type || !dependence_is_same(&first->access, &access->access) ||
            (access->access.writes ? store || !access->is_sure : loads_first == (store != NULL)))
            return NULL;
        store = access->access.writes ? access : store;
    }
    if (!store || store->access.stmt->kind != STMT_STORE || !dependence_is_per_trip(kernel, loop, memory))
        return NULL;
    struct stmt *stmt = loop->body.first;
    while (stmt != store->access.stmt)
        stmt = stmt->next;
    return stmt;
}

static bool is_changed(const struct expr *expr, void *view)
{
    return expr->kind == EXPR_LOAD ? !memory_is_read_only(expr->memory)
                                   : expr->kind == EXPR_VARIABLE && loop_assigns(view, expr->variable);
}

static bool touches(struct arena *arena, const struct stmt *stmt, const struct memory *memory)
{
    struct stmt room;
    struct block alone = block_of_one(stmt, &room);
    struct accesses accesses = accesses_in(arena, &alone);
    for (int i = 0; i < accesses.list.count; i++)
        if (accesses.list.items[i].memory == memory)
            return true;
    return false;
}

/* The next statement that touches the memory, if all that the first loop's store reads is the same throughout it. */
static struct stmt *find_next_use(struct kernel *kernel, struct stmt *first, const struct memory *memory,
                                  struct expr *offset, struct expr *value)
{
    struct expr *kept[] = {offset, value, first->operands[0], first->operands[1], first->operands[2]};
    for (struct stmt *stmt = first->next; stmt && !stmt_find(stmt, interrupts, NULL); stmt = stmt->next) {
        struct loop_view view = loop_view_of(kernel, stmt);
        for (size_t i = 0; i < COUNT_OF(kept); i++)
            if (expr_find(kept[i], is_changed, &view))
                return NULL;
        if (touches(kernel->arena, stmt, memory))
            return stmt;
    }
    return NULL;
}

static bool have_same_trips(const struct stmt *first, const struct stmt *second)
{
    bool are_same = second->kind == STMT_RANGE;
    for (int i = 0; are_same && i < 3; i++) {
        struct polynomial gap;
        are_same =
            expr_equal(first->operands[i], second->operands[i]) ||
            (polynomial_difference(first->operands[i], second->operands[i], &gap) && !gap.count && !gap.constant);
    }
    return are_same;
}

struct replacement {
    const struct memory *memory;
    struct expr *value;
};

static struct expr *replace_load(struct expr *expr, void *state)
{
    const struct replacement *replacement = state;
    return expr->kind == EXPR_LOAD && expr->memory == replacement->memory ? replacement->value : expr;
}

static bool recompute_array(struct kernel *kernel, struct stmt *first, struct memory *memory)
{
    struct arena *arena = kernel->arena;
    struct stmt *store = memory->space == SPACE_GLOBAL ? find_only_store(kernel, first, memory, false) : NULL;
    if (!store)
        return false;
    struct loop_view view = loop_view_of(kernel, first);
    struct expr *offset = loop_express(&view, store->operands[0]), *value = loop_express(&view, store->operands[1]);
    struct stmt *second =
        offset && value && value->size <= LARGEST_VALUE ? find_next_use(kernel, first, memory, offset, value) : NULL;
    struct stmt *last = second && have_same_trips(first, second) ? find_only_store(kernel, second, memory, true) : NULL;
    if (!last)
        return false;
    struct expr *counter = expr_variable(arena, second->variable);
    struct access overwriting = access_of_write(last),
                  overwritten =
                      access_of_load(NULL, expr_load(arena, memory, memory->type, 0,
                                                     expr_substitute(arena, offset, first->variable, counter)));
    if (!dependence_is_same(&overwriting, &overwritten))
        return false;
    block_rewrite(arena, &second->body, replace_load,
                  &(struct replacement){memory, expr_substitute(arena, value, first->variable, counter)});
    struct variable *unstored =
        ir_variable(kernel, arena_format(arena, "%s.value", memory->name), memory->type, VARIABLE_NAMED);
    struct block assignment = {0};
    block_assign(arena, &assignment, store->position, unstored, store->operands[1]);
    stmt_replace(store, assignment);
    block_rewrite(arena, &first->body, replace_load, &(struct replacement){memory, expr_variable(arena, unstored)});
    kernel_explain(kernel, first->position, "recomputing", true, "'%s' is stored only by the loop on line %d",
                   memory->name, position_origin(second->position).line);
    return true;
}

struct search {
    struct kernel *kernel;
    bool any;
};

static void recompute_in(struct stmt *stmt, void *state)
{
    struct search *search = state;
    if (search->any || stmt->kind != STMT_RANGE || stmt_find(stmt, interrupts, NULL))
        return;
    for (int i = 0; !search->any && i < search->kernel->memories.count; i++) {
        struct memory *memory = search->kernel->memories.items[i];
        search->any = memory->stores > 1 && memory->loads && recompute_array(search->kernel, stmt, memory);
    }
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    for (bool any = false;; any = true) {
        struct search search = {scheduler->kernel, false};
        block_change(&scheduler->kernel->entry->body, recompute_in, &search);
        if (!search.any)
            return any;
        clean_up(scheduler->kernel);
        scheduler->has_fresh_ranges = false;
    }
}

const struct step_class recompute_step = {
    .name = "recompute", .example = "recompute", .needs_ranges = true, .apply = apply};
