/* Puts a kernel in the form that differentiates best. Nothing here asks about the launch, since every part of an
 * adjoint must arrive at the same plan: what it may assume is in the derivative's name. */
#include "ir/analysis/dependence.h"
#include "ir/gradient/inversion.h"
#include "ir/passes/passes.h"
#include "ir/schedule/scheduler.h"

#define LARGEST_EXTENT ((int64_t)1 << 60)

static bool is_written(const struct memory *memory)
{
    return memory->stores || memory->atomics;
}

static void find_mutable(struct deriver *deriver)
{
    struct memory *const *memories = deriver->kernel->memories.items;
    for (int i = 0; i < deriver->memory_count; i++) {
        bool *is_mutable = &deriver->memories[i].is_mutable;
        *is_mutable = is_written(memories[i]);
        for (int j = 0; !memories[i]->exclusive && j < deriver->memory_count; j++)
            *is_mutable |=
                !memories[j]->exclusive && memories[j]->space == memories[i]->space && is_written(memories[j]);
    }
}

static void take_flags(struct deriver *deriver)
{
    struct kernel *kernel = deriver->kernel;
    bool writes_overlap = !deriver->derivation->is_reverse;
    for (int i = 0; i < deriver->argument_count; i++)
        writes_overlap |= (deriver->flags[i] & DERIVE_OVERLAPS) && kernel->uses[i].written;
    for (int i = 0; i < kernel->memories.count; i++) {
        struct memory *memory = kernel->memories.items[i];
        struct derived_memory *known = derived(deriver, memory);
        if (memory->space == SPACE_GLOBAL)
            memory->exclusive = !known || !writes_overlap || !(known->flags & DERIVE_OVERLAPS);
        if (known && (known->flags & DERIVE_IDLE) && memory->exclusive && !memory->loads)
            known->shadow = NULL;
    }
    for (int axis = 0; axis < 3; axis++)
        kernel->size_limit[axis] = LARGEST_EXTENT;
    for (int i = 0; i < kernel->entry->parameters.count; i++) {
        struct variable *parameter = kernel->entry->parameters.items[i];
        if (parameter->source == SOURCE_EXTENT)
            parameter->range = (struct interval){0, LARGEST_EXTENT};
        for (int j = 0; j < deriver->argument_count; j++)
            if ((deriver->flags[j] & DERIVE_POSITIVE) && kernel->uses[j].fact == parameter->fact &&
                type_holds(parameter->type, INT32_MAX))
                parameter->range = (struct interval){1, INT32_MAX};
    }
}

/* A derivative has more dynamic shared memory than the source was given. And `blockIdx * blockDim + threadIdx` is the
 * thread's index, which a subscript can be solved for. */
static struct expr *respell(struct expr *expr, void *state)
{
    const struct deriver *deriver = state;
    struct arena *arena = deriver->arena;
    struct polynomial sum, difference;
    if (expr->kind == EXPR_VARIABLE && expr->variable->role == VARIABLE_PARAMETER &&
        expr->variable->source == SOURCE_GRID)
        return deriver->grid[expr->variable->fact];
    if (expr->type != KRN_INT64 || expr->address || !expr_is_op(expr, OP_ADD) || !polynomial_of(expr, false, &sum))
        return expr;
    for (int axis = 0; axis < 3; axis++) {
        struct expr *local = expr_thread(arena, THREAD_LOCAL, axis), *global = expr_thread(arena, THREAD_GLOBAL, axis);
        struct expr *spelt = query_in_block(arena, global, expr_thread(arena, THREAD_BLOCK_SIZE, axis), local);
        struct polynomial replaced = sum;
        polynomial_of(expr_binary(arena, OP_SUBTRACT, global, spelt), false, &difference);
        if (polynomial_add(&replaced, &difference, 1) && replaced.count < sum.count)
            return polynomial_expr(arena, &replaced);
    }
    return expr;
}

/* A tape gives no derivative of a launch that has failed, so no thread takes a branch that leads to a fault. */
static void drop_check(struct stmt *stmt, void *unused)
{
    (void)unused;
    if (stmt->kind == STMT_IF && stmt->body.first && stmt_is_effect(stmt->body.first, EFFECT_FAULT))
        stmt_replace(stmt, stmt->otherwise);
    else if (stmt_is_effect(stmt, EFFECT_FAULT))
        stmt_replace(stmt, (struct block){0});
}

static struct expr *mark_rounded(struct expr *expr, void *arena)
{
    return expr_is_op(expr, OP_MULTIPLY) && type_is_float(expr->type) ? expr_marked(arena, MARKER_ROUNDED, &expr)
                                                                      : expr;
}

/* Whatever stays out of memory need not be recorded. */
static void spare_memory(struct deriver *deriver)
{
    static const enum step_kind steps[] = {STEP_REGISTERS, STEP_RECOMPUTE, STEP_PROMOTE};
    struct scheduler scheduler = scheduler_start(deriver->kernel, false);
    simplify(deriver->kernel);
    find_counted_loops(deriver->kernel);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        scheduler_refresh_ranges(&scheduler);
        step_classes[steps[i]]->apply(&scheduler, &(struct step){.kind = steps[i]});
    }
    simplify(deriver->kernel);
}

/* ---- Threads that wait for each other ---- */

static bool joins_lanes(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_effect(stmt, EFFECT_WARP) && warp_table[stmt->warp].takes_mask;
}

/* A lane that has returned counts as arrived, but in an adjoint it would have gone on to undo its earlier operations.
 */
static void check_lanes(struct deriver *deriver)
{
    struct code_outline outline = outline_of(deriver);
    const struct line *lines = outline.lines.items;
    int first = outline.lines.count, last = NO_LINE;
    for (int i = 0; i < outline.lines.count; i++) {
        int outermost = i;
        while (lines[outermost].loop != NO_LINE)
            outermost = lines[outermost].loop;
        first = joins_lanes(lines[i].stmt, NULL) && outermost < first ? outermost : first;
        last = joins_lanes(lines[i].stmt, NULL) ? lines[outermost].end : last;
    }
    for (int i = first; i < last; i++)
        if (lines[i].stmt->kind == STMT_RETURN)
            derive_refuse(deriver, lines[i].stmt->position, "let the lane stay, with a value that changes nothing",
                          "a lane returns between two warp operations");
}

/* Run backwards, barriers pair up only if every thread has met all of them. */
static void level_barriers(struct kernel *kernel)
{
    kernel->plan.rules.needs_whole_blocks = block_find(&kernel->entry->body, test_is_barrier, NULL);
    if (!barriers_diverge(kernel, false))
        return;
    kernel->entry->body = barriers_lift(kernel, kernel->entry->body);
    clean_up(kernel);
}

/* ---- Stores ---- */

/* The sum, with the load of the stored element marked if that is one of its terms. Otherwise NULL. */
static struct expr *mark_kept(struct arena *arena, const struct stmt *store, struct expr *sum)
{
    if (sum->kind == EXPR_LOAD) {
        struct access load = access_of_load(store, sum), stored = access_of_write(store);
        bool is_same = sum->memory == store->memory && sum->type == store->operands[1]->type &&
                       (expr_equal(load.offset, stored.offset) || dependence_is_same(&load, &stored));
        return is_same ? expr_marked(arena, MARKER_KEPT, &sum) : NULL;
    }
    for (int i = 0; type_is_float(sum->type) && i < sum->count; i++) {
        bool is_term = expr_is_op(sum, OP_ADD) || expr_is_op(sum, OP_CAST) || (expr_is_op(sum, OP_SUBTRACT) && !i) ||
                       (expr_is_op(sum, OP_FUSED) && i == 2);
        struct expr *marked = is_term ? mark_kept(arena, store, sum->operands[i]) : NULL;
        if (marked) {
            struct expr *few[FEW_OPERANDS];
            memcpy(few, sum->operands, sizeof(struct expr *) * (size_t)sum->count);
            few[i] = marked;
            return expr_rebuild(arena, sum, few);
        }
    }
    return NULL;
}

static void mark_accumulation(struct stmt *stmt, void *arena)
{
    struct expr *marked = stmt->kind == STMT_STORE && type_is_float(stmt->operands[1]->type)
                              ? mark_kept(arena, stmt, stmt->operands[1])
                              : NULL;
    if (marked)
        stmt->operands[1] = marked;
}

struct write {
    int line;
    bool adds, is_constant;
    struct inversion inversion;
};

/* For two writes that give each element to the same thread. */
static bool are_apart(const struct code_outline *outline, const struct write *earlier, const struct write *later)
{
    const struct line *lines = outline->lines.items;
    const struct inversion *one = &earlier->inversion, *other = &later->inversion;
    bool is_apart = one->inner != other->inner;
    for (int axis = 0; axis < one->rank; axis++)
        is_apart |= expr_is_integer(one->subscripts[axis]) && expr_is_integer(other->subscripts[axis]) &&
                    !expr_equal(one->subscripts[axis], other->subscripts[axis]);
    int side = later->line;
    while (lines[side].parent != NO_LINE && !outline_holds(outline, lines[side].parent, earlier->line))
        side = lines[side].parent;
    int branch = lines[side].parent, across = earlier->line;
    while (lines[across].parent != branch)
        across = lines[across].parent;
    return is_apart || (lines[side].loop == NO_LINE && lines[side].is_otherwise != lines[across].is_otherwise);
}

static bool may_precede(const struct code_outline *outline, int one, int other)
{
    for (int loop = outline->lines.items[one].loop; loop != NO_LINE; loop = outline->lines.items[loop].loop)
        one = loop;
    return one < other;
}

struct kept_loads {
    const struct memory *memory;
    int kept;
};

static bool counts_load(const struct expr *expr, void *state)
{
    struct kept_loads *count = state;
    count->kept += expr_is_marked(expr, MARKER_KEPT) && expr->operands[0]->memory == count->memory;
    return false;
}

/* Whether the kernel never loads the array, and no store replaces a value whose adjoint is wanted. The adjoint then
 * reads each element of the shadow as the launch found it, so any thread may, and the stores' zeroing can wait. */
static bool is_stored_once(const struct code_outline *outline, const struct memory *memory)
{
    enum { MOST_WRITES = 64 };
    const struct deriver *deriver = outline->deriver;
    struct kept_loads count = {memory, 0};
    block_find_expr(outline->body, counts_load, &count);
    if (!memory->exclusive || memory->loads != count.kept || memory->stores + memory->atomics > MOST_WRITES)
        return false;
    struct expr **element = inversion_element(deriver, memory);
    LIST(struct write) writes = {0};
    bool replaces = false, is_known = !block_find(outline->body, test_is_barrier, NULL);
    for (int line = 0; line < outline->lines.count; line++) {
        const struct stmt *stmt = outline->lines.items[line].stmt;
        if (stmt->memory != memory || !type_is_float(stmt->operands[1]->type))
            continue;
        struct write write = {line,
                              stmt_is_atomic(stmt) || expr_find(stmt->operands[1], test_is_kept, NULL),
                              stmt->operands[1]->kind == EXPR_CONSTANT,
                              {0}};
        is_known &= inversion_find(&write.inversion, outline, line, memory, stmt->operands[0], element);
        replaces |= !write.adds;
        PUSH(deriver->arena, writes, write);
    }
    for (const struct write *store = writes.items; is_known && store < writes.items + writes.count; store++)
        for (const struct write *other = writes.items; !store->adds && other < writes.items + writes.count; other++)
            if (!inversions_share_owner(&store->inversion, &other->inversion) ||
                (!other->is_constant && (other == store ? inversion_has_free(&store->inversion)
                                                        : may_precede(outline, other->line, store->line) &&
                                                              !are_apart(outline, other, store))))
                return false;
    return is_known || !replaces;
}

/* Scratch arrays and loops over threads follow the order in which the first store's subscripts have the threads. */
static void order_threads(struct deriver *deriver, const struct code_outline *outline)
{
    int places[3] = {2, 1, 0};
    for (int line = 0; line < outline->lines.count; line++) {
        const struct stmt *stmt = outline->lines.items[line].stmt;
        struct expr **element =
            stmt->memory && stmt->memory->argument >= 0 ? inversion_element(deriver, stmt->memory) : NULL;
        struct inversion inversion;
        if (!element || !inversion_find(&inversion, outline, line, stmt->memory, stmt->operands[0], element))
            continue;
        for (int axis = 0; axis < 3; axis++) {
            const struct index *thread = inversion.threads[axis];
            while (thread && thread->divisor)
                thread = thread->remainder;
            for (int i = 0; thread && thread->solution && i < inversion.rank; i++)
                places[axis] = expr_reads(thread->solution, element[i]->variable)
                                   ? 3 + 2 * i + expr_is_op(thread->solution, OP_MODULO)
                                   : places[axis];
        }
        break;
    }
    for (int axis = 0; axis < 3; axis++) {
        int before = 0;
        for (int other = 0; other < 3; other++)
            before += places[other] < places[axis] || (places[other] == places[axis] && other > axis);
        deriver->thread_order[before] = axis;
    }
}

static void study_stores(struct deriver *deriver)
{
    block_change(&deriver->kernel->entry->body, mark_accumulation, deriver->arena);
    struct code_outline outline = outline_of(deriver);
    order_threads(deriver, &outline);
    for (int i = 0; i < deriver->memory_count; i++) {
        const struct memory *memory = deriver->kernel->memories.items[i];
        if (deriver->memories[i].shadow && is_written(memory))
            deriver->memories[i].is_stored_once = is_stored_once(&outline, memory);
    }
}

bool derive_prepare(struct deriver *deriver)
{
    struct kernel *kernel = deriver->kernel;
    struct block *body = &kernel->entry->body;
    bool is_reverse = deriver->derivation->is_reverse;
    take_flags(deriver);
    block_rewrite(kernel->arena, body, respell, deriver);
    block_change(body, drop_check, NULL);
    clean_up(kernel);
    if (is_reverse) {
        spare_memory(deriver);
        check_lanes(deriver);
        level_barriers(kernel);
    }
    remove_jumps(kernel);
    if (is_reverse)
        rewrite_selections(deriver, body);
    if (!deriver->is_of_adjoint)
        block_rewrite(kernel->arena, body, mark_rounded, kernel->arena);
    usage_count(kernel);
    find_mutable(deriver);
    if (is_reverse)
        study_stores(deriver);
    return !report_status(kernel->report);
}
