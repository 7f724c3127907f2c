/* Parts that serve every step which makes the threads of a block work together: axis, team, tile, share, stage and
 * tickets. Until the threads are placed, THREAD_GLOBAL is the logical index, and the other queries are physical. */
#include "ir/schedule/scheduler.h"

static const struct position nowhere;

const char *together_check(const struct scheduler *scheduler, const struct step *step)
{
    const struct step_class *class = step_classes[step->kind];
    if (scheduler->cooperative && (step->kind != STEP_AXIS || scheduler->regions.count))
        return "the kernel's blocks already work together";
    if (scheduler->mapping.vectors)
        return "it cannot go with vector lanes";
    if (scheduler->unfinished.count && step_classes[scheduler->unfinished.items[0].kind]->finish != class->finish)
        return arena_format(scheduler->arena, "it cannot go with '%s'",
                            step_classes[scheduler->unfinished.items[0].kind]->name);
    if (scheduler->regions.count && step->kind != STEP_AXIS && step->kind != STEP_STAGE)
        return "it cannot go with 'split'";
    if (scheduler->mapping.resident && step->kind != STEP_AXIS)
        return "it cannot go with 'resident'";
    return NULL;
}

bool together_defer(struct scheduler *scheduler, const struct step *step)
{
    PUSH(scheduler->arena, scheduler->unfinished, *step);
    return true;
}

struct line_search {
    struct scheduler *scheduler;
    int line;
    const char *(*obstacle)(struct scheduler *scheduler, const struct stmt *loop);
    const char *reason;
};

static bool is_chosen_loop(const struct stmt *stmt, void *state)
{
    const struct line_search *search = state;
    return loop_is_on_line(stmt, search->line) || together_step_for(search->scheduler, stmt);
}

static bool is_unsuited(const struct stmt *stmt, void *state)
{
    struct line_search *search = state;
    bool is_nested = is_chosen_loop(stmt, state) && block_find(&stmt->body, is_chosen_loop, state);
    if (!is_nested && !loop_is_on_line(stmt, search->line))
        return false;
    search->scheduler->culprit = stmt->position;
    search->reason = is_nested ? "one of its loops holds another" : search->obstacle(search->scheduler, stmt);
    return search->reason;
}

const char *together_check_line(struct scheduler *scheduler, int line,
                                const char *(*obstacle)(struct scheduler *scheduler, const struct stmt *loop))
{
    struct line_search search = {scheduler, line, obstacle, NULL};
    block_find(&scheduler->kernel->entry->body, is_unsuited, &search);
    return search.reason;
}

const struct step *together_step_for(const struct scheduler *scheduler, const struct stmt *loop)
{
    for (int i = 0; i < scheduler->unfinished.count; i++)
        if (loop_is_on_line(loop, scheduler->unfinished.items[i].values[0]))
            return &scheduler->unfinished.items[i];
    return NULL;
}

struct expr *together_thread(const struct scheduler *scheduler)
{
    struct arena *arena = scheduler->arena;
    struct expr *thread = expr_int64(arena, 0);
    int64_t threads = 1;
    for (int axis = 0; axis < 3; threads *= scheduler->kernel->block[axis++])
        if (scheduler->kernel->block[axis] > 1)
            thread = expr_binary(
                arena, OP_ADD, thread,
                expr_binary(arena, OP_MULTIPLY, expr_thread(arena, THREAD_LOCAL, axis), expr_int64(arena, threads)));
    return thread;
}

int64_t together_threads(const struct scheduler *scheduler)
{
    const int64_t *block = scheduler->kernel->block;
    return block[0] * block[1] * block[2];
}

struct memory *together_memory(struct scheduler *scheduler, const char *name, krn_type type, int64_t length)
{
    struct memory *memory = ir_memory(scheduler->kernel, name, SPACE_SHARED, type, length);
    memory->is_scheduled = true;
    memory->alignment = length * type_size(type) >= WIDEST_ACCESS ? WIDEST_ACCESS : 0;
    return memory;
}

struct stmt *together_barrier(struct scheduler *scheduler, struct block *block)
{
    return block_effect(scheduler->arena, block, nowhere, EFFECT_BARRIER, 0, NULL);
}

struct stmt *together_marker(struct scheduler *scheduler, struct block *block)
{
    struct stmt *marker = together_barrier(scheduler, block);
    marker->is_marker = true;
    return marker;
}

struct expr *together_name(struct scheduler *scheduler, struct block *block, const char *name, struct expr *value)
{
    struct variable *variable = ir_variable(scheduler->kernel, name, value->type, VARIABLE_NAMED);
    block_assign(scheduler->arena, block, nowhere, variable, value);
    return expr_variable(scheduler->arena, variable);
}

void schedule_remark(struct arena *arena, struct stmt *stmt, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (stmt)
        stmt->remark = arena_format_list(arena, format, arguments);
    va_end(arguments);
}

/* ---- Lifting ---- */

static bool is_unhoisted(const struct expr *expr, void *is_hoisted)
{
    return expr->kind == EXPR_MATH || expr->kind == EXPR_CALL ||
           (expr->kind == EXPR_VARIABLE && expr->variable->role != VARIABLE_PARAMETER &&
            !((bool *)is_hoisted)[expr->variable->id]);
}

/* Lifting would put each under a flag, and then nothing would be known of its value after the next marker. */
static void hoist_indices(struct block *top, struct block *block, bool *is_hoisted)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        bool hoists = stmt->kind == STMT_ASSIGN && stmt->variable->settled && !value_may_trap(stmt->operands[0]) &&
                      !expr_find(stmt->operands[0], is_unhoisted, is_hoisted);
        if (hoists)
            is_hoisted[stmt->variable->id] = true;
        else if (stmt_has_barrier(stmt) && !stmt_is_loop(stmt)) {
            hoist_indices(top, &stmt->body, is_hoisted);
            hoist_indices(top, &stmt->otherwise, is_hoisted);
        }
        block_append(hoists ? top : block, stmt);
    }
}

void together_lift(struct scheduler *scheduler)
{
    struct kernel *kernel = scheduler->kernel;
    struct block top = {0};
    tidy_functions(kernel);
    hoist_indices(&top, &kernel->entry->body, NEW_ARRAY(scheduler->arena, bool, kernel->variables.count));
    block_splice(&top, barriers_lift(kernel, kernel->entry->body));
    kernel->entry->body = top;
}

static bool is_vote(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_effect(stmt, EFFECT_BARRIER_COUNT);
}

bool together_has_vote(const struct scheduler *scheduler)
{
    return block_find(&scheduler->kernel->entry->body, is_vote, NULL);
}

const char *together_loops_over_blocks(const struct scheduler *scheduler)
{
    const struct axis_plan *axes = scheduler->kernel->plan.axes;
    return axes[0].most || axes[1].most || axes[2].most ? "there would be more blocks than the device can launch"
                                                        : NULL;
}
