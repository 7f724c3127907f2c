/* Makes a `return` from an innermost loop a `break`, so that the loop can have a team.
 *
 *     for j in range(n):              for j in range(n):
 *         if x[j] > 0:         =>         if x[j] > 0:
 *             return                          has_left = True; break
 *                                     if has_left: return
 *
 * Always legal. A loop whose jumps go to several places is left as it is. */
#include "ir/schedule/scheduler.h"

struct exit {
    struct kernel *kernel;
    const struct stmt *loop;
    int label;
    struct variable *has_left;
};

static bool has_label(const struct stmt *stmt, void *label)
{
    return stmt->kind == STMT_SCOPE && stmt->label == *(int *)label;
}

static bool is_second_exit(const struct stmt *stmt, void *state)
{
    struct exit *exit = state;
    int label = stmt->label;
    if (stmt->kind != STMT_LEAVE || block_find(&exit->loop->body, has_label, &label))
        return stmt_is_loop(stmt) || (stmt->kind == STMT_EFFECT && !stmt_is_atomic(stmt));
    exit->label = exit->label ? exit->label : label;
    return exit->label != label;
}

static void break_instead(struct stmt *stmt, void *state)
{
    const struct exit *exit = state;
    struct arena *arena = exit->kernel->arena;
    if (stmt->kind != STMT_LEAVE || stmt->label != exit->label)
        return;
    struct block leaving = {0};
    block_assign(arena, &leaving, stmt->position, exit->has_left, expr_boolean(arena, true));
    block_add(arena, &leaving, STMT_BREAK, stmt->position, 0, NULL);
    stmt_replace(stmt, leaving);
}

static bool replace_exits(struct kernel *kernel, struct block *block)
{
    struct arena *arena = kernel->arena;
    bool any = false;
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        any |= replace_exits(kernel, &stmt->body);
        any |= replace_exits(kernel, &stmt->otherwise);
        struct exit exit = {.kernel = kernel, .loop = stmt};
        if (stmt->kind != STMT_RANGE || block_find(&stmt->body, is_second_exit, &exit) || !exit.label) {
            block_append(block, stmt);
            continue;
        }
        exit.has_left = ir_variable(kernel, "has_left", KRN_BOOL, VARIABLE_NAMED);
        block_assign(arena, block, stmt->position, exit.has_left, expr_boolean(arena, false));
        block_change(&stmt->body, break_instead, &exit);
        block_append(block, stmt);
        struct stmt *branch = block_if(arena, block, stmt->position, expr_variable(arena, exit.has_left));
        block_add(arena, &branch->body, STMT_LEAVE, stmt->position, 0, NULL)->label = exit.label;
        any = true;
    }
    return any;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    if (!replace_exits(scheduler->kernel, &scheduler->kernel->entry->body))
        return false;
    clean_up(scheduler->kernel);
    scheduler->has_fresh_ranges = false;
    return true;
}

const struct step_class breaks_step = {.name = "breaks", .example = "breaks", .moves_threads = true, .apply = apply};
