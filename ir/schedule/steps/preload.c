/* Makes the loads that an innermost loop guards before the guard, so that several trips' loads can be in flight.
 *
 *     for j in range(n):                  for j in range(n):
 *         if 0 <= i + j < m:      =>          value = x[i + j], or any element of x where that does not exist
 *             s += x[i + j]                   if 0 <= i + j < m:
 *                                                 s += value
 *
 * Legal for an array that the kernel never writes, and a subscript that cannot trap. Other loads stay where they are.
 */
#include "ir/schedule/scheduler.h"

struct preloader {
    struct loop_view view;
    struct block loads;
    bool every;
};

static struct expr *hold(struct preloader *preloader, const struct stmt *stmt, struct expr *load)
{
    struct kernel *kernel = preloader->view.kernel;
    struct stmt *same = preloader->loads.first;
    while (same && !expr_equal(same->operands[0], load))
        same = same->next;
    if (!same) {
        const char *name = arena_format(kernel->arena, "%s.value", load->memory->name);
        same = block_assign(kernel->arena, &preloader->loads, stmt->position,
                            ir_variable(kernel, name, load->type, VARIABLE_NAMED), load);
    }
    return expr_variable(kernel->arena, same->variable);
}

static struct expr *preload_expr(struct preloader *preloader, const struct stmt *stmt, struct expr *expr, bool is_sure)
{
    struct kernel *kernel = preloader->view.kernel;
    if (!expr->loads)
        return expr;
    struct expr *few[FEW_OPERANDS] = {0}, **operands = expr_operand_room(kernel->arena, expr, few);
    for (int i = 0; i < expr->count; i++)
        operands[i] = preload_expr(preloader, stmt, expr->operands[i], is_sure && !(i && expr_short_circuits(expr)));
    if (expr->kind != EXPR_LOAD || (is_sure && !preloader->every))
        return expr_rebuild(kernel->arena, expr, operands);
    struct expr *offset = loop_express(&preloader->view, operands[0]);
    struct expr *load = offset ? expr_rebuild(kernel->arena, expr, &offset) : NULL;
    if (load && !value_may_trap(load) && !value_has_unsafe_load(kernel, load))
        return hold(preloader, stmt, value_with_safe_loads(kernel, load));
    operands[0] = preloader->every ? value_safe_offset(kernel, expr->memory, operands[0]) : operands[0];
    return expr_rebuild(kernel->arena, expr, operands);
}

static void preload_block(struct preloader *preloader, const struct block *block, bool is_sure)
{
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        for (int i = 0; i < stmt->count; i++)
            stmt->operands[i] = preload_expr(preloader, stmt, stmt->operands[i], is_sure);
        if (stmt->kind == STMT_ASSIGN && stmt->variable->definition)
            stmt->variable->definition = stmt->operands[0];
        preload_block(preloader, &stmt->body, false);
        preload_block(preloader, &stmt->otherwise, false);
        is_sure = is_sure && !stmt_escapes(stmt);
    }
}

bool preload_loop(struct kernel *kernel, struct stmt *loop, bool every)
{
    struct preloader preloader = {.view = loop_view_of(kernel, loop), .every = every};
    preload_block(&preloader, &loop->body, true);
    bool any = preloader.loads.first;
    block_splice(&preloader.loads, loop->body);
    loop->body = preloader.loads;
    return any;
}

struct search {
    struct kernel *kernel;
    bool any;
};

static void preload_innermost(struct stmt *stmt, void *state)
{
    struct search *search = state;
    if (stmt->kind != STMT_RANGE || block_find(&stmt->body, test_is_loop, NULL) ||
        !preload_loop(search->kernel, stmt, false))
        return;
    search->any = true;
    kernel_explain(search->kernel, stmt->position, "preloading", true,
                   "a trip's guarded loads come before their guards");
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    struct search search = {scheduler->kernel, false};
    block_change(&scheduler->kernel->entry->body, preload_innermost, &search);
    if (search.any)
        clean_up(scheduler->kernel);
    scheduler->has_fresh_ranges &= !search.any;
    return search.any;
}

const struct step_class preload_step = {.name = "preload", .example = "preload", .apply = apply};
