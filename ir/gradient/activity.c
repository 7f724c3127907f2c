/* Finds what is active, and refuses what would lose a derivative without a word. */
#include "ir/analysis/dependence.h"
#include "ir/gradient/single.h"

/* An integer that holds a varied float's bits. A field of a varied record only may, if a float lies across its bytes.
 */
enum taint { TAINT_NONE, TAINT_OF_RECORD, TAINT_OF_FLOAT };

struct finder {
    struct single *single;
    struct deriver *deriver;
    bool *is_varied, *is_useful; /* by variable */
    enum taint *taints;
    bool has_changed;
};

bool activity_passes(const struct single *single, const struct expr *node, int operand)
{
    return rule_passes(node, operand) &&
           !(single->deriver->derivation->is_reverse && expr_is_marked(node, MARKER_KEPT));
}

bool item_is_shuffle(const struct item *item)
{
    return stmt_is_effect(&item->stmt, EFFECT_WARP) && warp_table[item->stmt.warp].takes_value &&
           !warp_table[item->stmt.warp].result;
}

static void raise_flag(struct finder *finder, bool *flag, bool value)
{
    finder->has_changed |= value && !*flag;
    *flag |= value;
}

static void raise_taint(struct finder *finder, enum taint *taint, enum taint value)
{
    finder->has_changed |= value > *taint;
    *taint = value > *taint ? value : *taint;
}

/* All dynamic shared arrays are one. */
static struct derived_memory *about(const struct finder *finder, const struct memory *memory)
{
    struct memory *const *memories = finder->deriver->kernel->memories.items;
    for (int i = 0; memory->space == SPACE_DYNAMIC_SHARED; i++)
        if (memories[i]->space == SPACE_DYNAMIC_SHARED)
            return &finder->deriver->memories[i];
    return derived(finder->deriver, memory);
}

static bool is_varied(const struct expr *expr, void *state)
{
    const struct finder *finder = state;
    return expr->kind == EXPR_VARIABLE
               ? finder->is_varied[expr->variable->id]
               : expr->kind == EXPR_LOAD && type_is_float(expr->type) && about(finder, expr->memory)->is_varied;
}

/* Within an integer's expression, floats are still whole trees. */
static bool tree_is_varied(struct finder *finder, const struct expr *expr)
{
    for (int i = 0; i < expr->count; i++)
        if (rule_passes(expr, i) && tree_is_varied(finder, expr->operands[i]))
            return true;
    return is_varied(expr, finder);
}

static enum taint taint_of(struct finder *finder, const struct expr *expr)
{
    if (!type_is_integer(expr->type))
        return TAINT_NONE;
    if (expr->kind == EXPR_VARIABLE)
        return finder->taints[expr->variable->id];
    if (expr->kind == EXPR_LOAD)
        return expr->memory->type == KRN_UINT8 && about(finder, expr->memory)->is_varied ? TAINT_OF_RECORD : TAINT_NONE;
    if (expr_is_op(expr, OP_BITCAST) && tree_is_varied(finder, expr->operands[0]))
        return TAINT_OF_FLOAT;
    enum taint most = TAINT_NONE;
    for (int i = 0; i < expr->count; i++) {
        enum taint own = taint_of(finder, expr->operands[i]);
        most = own > most ? own : most;
    }
    return most;
}

static void flow(struct finder *finder, const struct variable *to, const struct expr *from)
{
    if (from->kind != EXPR_VARIABLE)
        return;
    raise_flag(finder, &finder->is_varied[to->id], finder->is_varied[from->variable->id]);
    raise_flag(finder, &finder->is_useful[from->variable->id], finder->is_useful[to->id]);
    raise_taint(finder, &finder->taints[to->id], finder->taints[from->variable->id]);
}

static void flow_from_memory(struct finder *finder, const struct variable *to, const struct memory *memory)
{
    struct derived_memory *known = about(finder, memory);
    if (!type_is_float(to->type))
        return;
    raise_flag(finder, &finder->is_varied[to->id], known->is_varied);
    raise_flag(finder, &known->is_useful, finder->is_useful[to->id] && memory->space != SPACE_GLOBAL);
}

static void flow_through(struct finder *finder, const struct item *item)
{
    const struct stmt *stmt = &item->stmt;
    const struct expr *value = stmt->count ? stmt->operands[stmt->kind != STMT_ASSIGN && stmt->count > 1] : NULL;
    if (stmt->kind == STMT_ASSIGN && value) {
        raise_taint(finder, &finder->taints[stmt->variable->id], taint_of(finder, value));
        if (value->kind == EXPR_LOAD)
            flow_from_memory(finder, stmt->variable, value->memory);
        for (int i = 0; i < value->count; i++)
            if (activity_passes(finder->single, value, i))
                flow(finder, stmt->variable, value->operands[i]);
    } else if (stmt->memory && value && value->kind == EXPR_VARIABLE && type_is_float(value->type)) {
        struct derived_memory *known = about(finder, stmt->memory);
        raise_flag(finder, &known->is_varied, is_varied(value, finder) && stmt->memory->space != SPACE_GLOBAL);
        raise_flag(finder, &finder->is_useful[value->variable->id], known->is_useful);
    } else if (item_is_shuffle(item) && stmt->variable && value) {
        flow(finder, stmt->variable, value);
        raise_taint(finder, &finder->taints[stmt->variable->id], taint_of(finder, value));
    }
    if (stmt->memory && stmt->variable)
        flow_from_memory(finder, stmt->variable, stmt->memory);
}

static void flow_through_merges(struct finder *finder, const struct item *item)
{
    for (int i = 0; i < item->merges.count; i++) {
        const struct merge *merge = &item->merges.items[i];
        for (int side = 0; side < 2; side++) {
            flow(finder, merge->result, merge->sides[side]);
            if (merge->head)
                flow(finder, merge->head, merge->sides[side]);
        }
    }
}

/* Variedness runs with the text and usefulness against it, so rounds take turns. */
static void flow_through_all(struct finder *finder, const struct items *items, bool is_backward)
{
    for (int i = 0; i < items->list.count; i++) {
        const struct item *item = items->list.items[is_backward ? items->list.count - 1 - i : i];
        flow_through_merges(finder, item);
        flow_through(finder, item);
        flow_through_all(finder, &item->body, is_backward);
        flow_through_all(finder, &item->otherwise, is_backward);
        flow_through_merges(finder, item);
    }
}

/* ---- Refusals ---- */

static bool memory_is_active(const struct finder *finder, const struct memory *memory)
{
    return about(finder, memory)->is_varied && about(finder, memory)->is_useful;
}

/* Records, and dynamic shared memory, hold several types by design. */
static bool is_retyped(const struct finder *finder, const struct memory *memory, krn_type type)
{
    const struct argument *given = memory->argument < 0 ? NULL : &finder->deriver->kernel->given[memory->argument];
    krn_type own = given ? type_part(given->type) : memory->type;
    return type_is_float(own) && own != type && memory->space != SPACE_DYNAMIC_SHARED &&
           about(finder, memory)->is_varied;
}

static bool loses_bits(const struct expr *expr, void *state)
{
    struct finder *finder = state;
    if (expr->kind == EXPR_LOAD)
        return is_retyped(finder, expr->memory, expr->type);
    return expr_is_op(expr, OP_BITCAST) && type_is_float(expr->type) && taint_of(finder, expr->operands[0]);
}

static bool moves_bits(struct finder *finder, const struct stmt *stmt)
{
    const struct variable *result = stmt->kind == STMT_ASSIGN ? stmt->variable : NULL;
    if (result && type_is_float(result->type) && !finder->is_useful[result->id])
        return false;
    if (result && expr_find(stmt->operands[0], loses_bits, finder))
        return true;
    return stmt->memory && (taint_of(finder, stmt->operands[1]) == TAINT_OF_FLOAT ||
                            is_retyped(finder, stmt->memory, stmt->operands[1]->type) ||
                            expr_find(stmt->operands[1], loses_bits, finder));
}

static void check_item(struct finder *finder, const struct item *item)
{
    const struct deriver *deriver = finder->deriver;
    const struct stmt *stmt = &item->stmt;
    bool is_own = deriver->is_of_adjoint && stmt_is_effect(stmt, EFFECT_ATOMIC_EXCHANGE);
    if (stmt_is_effect(stmt, EFFECT_ATOMIC_READ))
        derive_refuse(deriver, stmt->position, "use a plain load", "this load may see what another thread is storing");
    else if (stmt_is_atomic(stmt) && stmt->variable && !is_own)
        derive_refuse(deriver, stmt->position,
                      "find the places in a kernel of their own, and move the floats in the next",
                      "it uses an atomic's result, which depends on the order in which the threads ran");
    else if (stmt_is_atomic(stmt) && stmt->effect != EFFECT_ATOMIC_ADD && !is_own &&
             memory_is_active(finder, stmt->memory) &&
             (type_is_float(stmt->operands[1]->type) || type_is_float(stmt->memory->type)))
        derive_refuse(deriver, stmt->position, "store each thread's value, and reduce the array",
                      arena_format(deriver->arena, "%s keeps no record of the thread whose value is left in '%s'",
                                   effect_table[stmt->effect].name, stmt->memory->name));
    else if (stmt_is_effect(stmt, EFFECT_FENCE))
        derive_refuse(deriver, stmt->position, "pass the values at a barrier, or between two kernels",
                      "with a fence, values pass between threads in an order that cannot be repeated");
    else if (stmt_is_effect(stmt, EFFECT_WARP) && stmt->warp == WARP_ACTIVE_LANES && stmt->variable)
        derive_refuse(deriver, stmt->position, "find the lanes with a ballot",
                      "the active lanes may differ from one run to the next");
    else if (moves_bits(finder, stmt))
        derive_refuse(deriver, stmt->position,
                      "compute with floats, or say what the derivative is with with_derivative or stop_gradient",
                      "a float's bits are used as another type here, and no derivative passes through those");
}

static void check_items(struct finder *finder, const struct items *items)
{
    for (int i = 0; i < items->list.count; i++) {
        check_item(finder, items->list.items[i]);
        check_items(finder, &items->list.items[i]->body);
        check_items(finder, &items->list.items[i]->otherwise);
    }
}

/* ---- Shadows ---- */

/* A derivative is launched with twice the dynamic shared memory, each half aligned. */
static struct expr *half_of_shared(const struct deriver *deriver, krn_type unit)
{
    struct arena *arena = deriver->arena;
    struct expr *rounded =
        expr_binary(arena, OP_ADD, deriver->grid[FACT_SHARED], expr_int64(arena, STATE_ALIGNMENT - 1));
    return expr_binary(arena, OP_MULTIPLY,
                       expr_binary(arena, OP_FLOOR_DIVIDE, rounded, expr_int64(arena, STATE_ALIGNMENT)),
                       expr_int64(arena, STATE_ALIGNMENT / type_size(unit)));
}

static void add_local_shadow(struct deriver *deriver, const struct memory *memory)
{
    struct derived_memory *known = derived(deriver, memory);
    const char *name = arena_format(deriver->arena, "%s.%s", deriver->derivation->is_reverse ? "d" : "t", memory->name);
    known->shadow = ir_memory(deriver->kernel, name, memory->space, memory->type, memory->length);
    known->shadow->alignment = memory->alignment;
    known->shift =
        memory->space == SPACE_DYNAMIC_SHARED ? half_of_shared(deriver, memory->type) : expr_int64(deriver->arena, 0);
}

void activity_zero_shadows(const struct deriver *deriver, struct pen pen)
{
    struct arena *arena = deriver->arena;
    struct expr *thread = expr_int64(arena, 0), *threads = expr_int64(arena, 1);
    for (int axis = 0; axis < 3; axis++) {
        struct expr *index = expr_binary(arena, OP_MULTIPLY, expr_thread(arena, THREAD_LOCAL, axis), threads);
        thread = expr_binary(arena, OP_ADD, thread, index);
        threads = expr_binary(arena, OP_MULTIPLY, threads, expr_thread(arena, THREAD_BLOCK_SIZE, axis));
    }
    bool has_shared = false;
    for (int i = 0; i < deriver->memory_count; i++) {
        const struct derived_memory *known = &deriver->memories[i];
        if (!known->shadow || known->shadow->space == SPACE_GLOBAL)
            continue;
        struct pen loop = pen;
        struct expr *length =
            known->shadow->space == SPACE_DYNAMIC_SHARED ? known->shift : expr_int64(arena, known->shadow->length);
        struct expr *element = pen_loop(&loop, "element", expr_int64(arena, 0), length);
        if (memory_is_shared(known->shadow)) {
            pen.block->last->operands[0] = thread;
            pen.block->last->operands[2] = threads;
            has_shared = true;
        }
        block_store(arena, loop.block, pen.position, known->shadow, expr_binary(arena, OP_ADD, known->shift, element),
                    expr_zero(arena, known->shadow->type));
    }
    if (has_shared)
        block_effect(arena, pen.block, pen.position, EFFECT_BARRIER, 0, NULL);
}

bool activity_find(struct single *single)
{
    struct deriver *deriver = single->deriver;
    struct kernel *kernel = deriver->kernel;
    int count = single->variable_count;
    struct finder finder = {.single = single,
                            .deriver = deriver,
                            .is_varied = NEW_ARRAY(deriver->arena, bool, count),
                            .is_useful = NEW_ARRAY(deriver->arena, bool, count),
                            .taints = NEW_ARRAY(deriver->arena, enum taint, count),
                            .has_changed = true};
    struct memory *shadow;
    for (int i = 0; i < kernel->entry->parameters.count; i++)
        finder.is_varied[kernel->entry->parameters.items[i]->id] =
            arguments_place_of_number(deriver, kernel->entry->parameters.items[i], &shadow);
    for (int i = 0; i < deriver->memory_count; i++)
        deriver->memories[i].is_varied = deriver->memories[i].is_useful = deriver->memories[i].shadow;
    for (int round = 0; finder.has_changed; round++) {
        finder.has_changed = false;
        flow_through_all(&finder, &single->items, round % 2);
    }
    check_items(&finder, &single->items);
    single->is_active = finder.is_varied;
    for (int i = 0; i < count; i++)
        single->is_active[i] &= finder.is_useful[i];
    for (int i = 0; i < deriver->memory_count; i++)
        if (kernel->memories.items[i]->space != SPACE_GLOBAL && memory_is_active(&finder, kernel->memories.items[i]))
            add_local_shadow(deriver, kernel->memories.items[i]);
    return !report_status(kernel->report);
}
