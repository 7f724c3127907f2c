/* Unrolls whole the short loops that touch memory, so that their loads can be shared or widened.
 *
 *     for c in range(3):              out[i, 0] = a[i, 0]
 *         out[i, c] = a[i, c]    =>   out[i, 1] = a[i, 1]
 *                                     out[i, 2] = a[i, 2]
 *
 * Always legal, since each thread keeps its own order. A loop with a barrier or a break is left as it is. */
#include "ir/analysis/interval.h"
#include "ir/schedule/scheduler.h"

enum { MOST_SHORT_TRIPS = 32, LARGEST_UNROLLED = 1000 /* nodes */, LARGEST_REREAD = 16 /* likewise */ };

void flatten_continues(struct block *block, int label)
{
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        if (stmt->kind == STMT_CONTINUE) {
            stmt->kind = STMT_LEAVE;
            stmt->label = label;
        } else if (!stmt_is_loop(stmt)) {
            flatten_continues(&stmt->body, label);
            flatten_continues(&stmt->otherwise, label);
        }
    }
}

void flatten_trip(struct kernel *kernel, struct block *block, const struct stmt *loop, struct expr *counter)
{
    struct stmt *scope = block_add(kernel->arena, block, STMT_SCOPE, loop->position, 0, NULL);
    scope->body = block_clone(kernel, loop->body, true);
    scope->label = ++kernel->labels;
    block_substitute(kernel->arena, &scope->body, loop->variable, counter);
    flatten_continues(&scope->body, scope->label);
    if (expr_is_integer(counter))
        block_mark_copy(kernel, &scope->body, loop->variable->name, (int64_t)counter->range.low);
}

static bool is_shared_or_global(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD && expr->memory->space != SPACE_PRIVATE;
}

static bool is_store(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->kind == STMT_STORE && stmt->memory->space != SPACE_PRIVATE;
}

bool flatten_is_possible(const struct stmt *loop)
{
    return loop->kind == STMT_RANGE && expr_is_integer(loop->operands[0]) && expr_is_integer(loop->operands[1]) &&
           expr_is_integer(loop->operands[2]) && !stmt_has_barrier(loop) &&
           !block_has_loop_jump(&loop->body, STMT_BREAK);
}

void flatten_loop(struct kernel *kernel, struct block *block, const struct stmt *loop)
{
    for (wide_int trip = 0, trips = interval_trips(loop); trip < trips; trip++)
        flatten_trip(kernel, block, loop,
                     expr_int64(kernel->arena, loop->operands[0]->range.low + trip * loop->operands[2]->range.low));
}

static bool is_unchanged_load(const struct expr *expr, void *counters)
{
    struct variable **pair = counters;
    return expr->kind == EXPR_LOAD && expr_reads(expr, pair[0]) && !expr_reads(expr, pair[1]) &&
           expr->size < LARGEST_REREAD;
}

/* A row that the loop around walks again and again may be twice as long, since `promote` can then hold it. */
static bool is_short(const struct stmt *loop, const struct stmt *outer)
{
    if (!flatten_is_possible(loop))
        return false;
    wide_int trips = interval_trips(loop);
    bool is_reread =
        trips > MOST_SHORT_TRIPS && outer && outer->variable &&
        block_find_expr(&loop->body, is_unchanged_load, (struct variable *[]){loop->variable, outer->variable});
    int times = is_reread ? 2 : 1;
    return trips <= (wide_int)times * MOST_SHORT_TRIPS &&
           trips * block_size(&loop->body) <= (wide_int)times * LARGEST_UNROLLED &&
           (block_find_expr(&loop->body, is_shared_or_global, NULL) || block_find(&loop->body, is_store, NULL));
}

static bool unroll_short_loops(struct kernel *kernel, struct block *block, const struct stmt *outer)
{
    bool any = false;
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        any |= unroll_short_loops(kernel, &stmt->body, stmt_is_loop(stmt) ? stmt : outer);
        any |= unroll_short_loops(kernel, &stmt->otherwise, outer);
        if (!is_short(stmt, outer)) {
            block_append(block, stmt);
            continue;
        }
        flatten_loop(kernel, block, stmt);
        any = true;
    }
    return any;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    if (!unroll_short_loops(scheduler->kernel, &scheduler->kernel->entry->body, NULL))
        return false;
    clean_up(scheduler->kernel);
    scheduler->has_fresh_ranges = false;
    return true;
}

const struct step_class flatten_step = {.name = "flatten", .example = "flatten", .apply = apply};
