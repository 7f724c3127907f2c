/* Splits the code into an interior, which has no guards, and an edge, which keeps them.
 *
 *     if i < n:                  if last_lane < n:
 *         y[i] = x[i]     =>         y[i] = x[i], for all lanes
 *                                else:
 *                                    the original, for one lane after another
 *
 * Always legal. A guard that is a polynomial in the thread's position holds for all lanes, and on every trip of the
 * loops around it, if it holds at their worst values. Only such guards are removed, and one test checks those values.
 */
#include "ir/analysis/interval.h"
#include "ir/analysis/probe.h"
#include "ir/schedule/scheduler.h"

enum { MOST_GUARDS = 24, DEEPEST = 6, PROBES = 3 };

struct splitter {
    struct scheduler *scheduler;
    struct region *region;
    struct probe probes[PROBES];
    const struct loop_nest *inner; /* loops within the region */
    const struct stmt *stmt;
};

static int lane_axis(const struct scheduler *scheduler, const struct expr *atom)
{
    return atom->kind == EXPR_THREAD && expr_equal(atom, scheduler->lanes.index[atom->thread.axis]) ? atom->thread.axis
                                                                                                    : -1;
}

static const struct stmt *inner_loop(const struct splitter *splitter, const struct expr *atom)
{
    for (const struct loop_nest *nest = splitter->inner; nest && atom->kind == EXPR_VARIABLE; nest = nest->outer)
        if (nest->loop->variable == atom->variable)
            return nest->loop;
    return NULL;
}

/* The same value in terms that are known before the region, and safe to compute there. Otherwise NULL. */
static struct expr *known_before(struct splitter *splitter, struct expr *expr, bool allows_lanes, int depth)
{
    if (expr->kind == EXPR_VARIABLE && expr->variable->settled)
        return depth < DEEPEST ? known_before(splitter, expr->variable->definition, allows_lanes, depth + 1) : NULL;
    if (expr->kind == EXPR_VARIABLE)
        return !variable_is_assignable(expr->variable) && !inner_loop(splitter, expr) ? expr : NULL;
    bool may_trap = (expr_is_op(expr, OP_DIVIDE) || expr_is_op(expr, OP_REMAINDER)) && type_is_whole(expr->type) &&
                    expr->operands[1]->kind != EXPR_CONSTANT;
    if (expr->kind == EXPR_MATH || expr->kind == EXPR_LOAD || expr->kind == EXPR_CALL || may_trap ||
        (!allows_lanes && lane_axis(splitter->scheduler, expr) >= 0))
        return NULL;
    struct expr *operands[3];
    for (int i = 0; i < expr->count; i++)
        if (!(operands[i] = known_before(splitter, expr->operands[i], allows_lanes, depth)))
            return NULL;
    return expr_rebuild(splitter->scheduler->arena, expr, operands);
}

/* Whether it stays far from overflow, and moves one way with each lane's index. */
static bool is_tame(const struct scheduler *scheduler, const struct term *term)
{
    struct interval size = {term->coefficient, term->coefficient};
    bool has_lane = false, may_be_negative = false;
    for (int i = 0; i < term->degree; i++) {
        const struct expr *atom = term->atoms[i];
        struct interval range = atom->kind == EXPR_VARIABLE ? atom->variable->range : atom->range;
        range = atom->kind == EXPR_THREAD ? (struct interval){0, INT32_MAX} : range;
        has_lane |= lane_axis(scheduler, atom) >= 0;
        may_be_negative |= range.low < 0;
        size = interval_multiply(size, range);
    }
    const wide_int limit = (wide_int)1 << 61;
    return !(has_lane && may_be_negative) && size.low > -limit && size.high < limit;
}

/* Replaces each inner counter by the end of its range that makes the value least. */
static bool bound_counters(struct splitter *splitter, struct polynomial *value)
{
    for (const struct loop_nest *nest = splitter->inner; nest; nest = nest->outer) {
        const struct stmt *loop = nest->loop;
        int64_t times = polynomial_take(value, expr_variable(splitter->scheduler->arena, loop->variable));
        struct interval step = loop->operands[2]->range;
        bool at_start = (times > 0) == (step.low > 0);
        struct polynomial end;
        if (!times)
            continue;
        if ((step.low <= 0 && step.high >= 0) || !polynomial_of(loop->operands[!at_start], true, &end))
            return false;
        end.constant += at_start ? 0 : step.low > 0 ? -1 : 1;
        if (!polynomial_add(value, &end, times))
            return false;
    }
    return true;
}

static bool is_position(const struct expr *expr, void *scheduler)
{
    return expr->kind == EXPR_THREAD &&
           expr->thread.query == (((struct scheduler *)scheduler)->cooperative ? THREAD_GROUP : THREAD_GLOBAL);
}

static bool has_role(const struct expr *expr, void *role)
{
    return expr->kind == EXPR_VARIABLE && expr->variable->role == *(enum variable_role *)role;
}

/* An edge is where the grid ends, or where a loop over tiles nears an extent. */
static bool marks_edge(struct splitter *splitter, const struct polynomial *guard)
{
    return polynomial_find(guard, is_position, splitter->scheduler) ||
           (polynomial_find(guard, has_role, &(enum variable_role){VARIABLE_COUNTER}) &&
            polynomial_find(guard, has_role, &(enum variable_role){VARIABLE_PARAMETER}));
}

static bool is_bound(const struct polynomial *guard)
{
    for (const struct term *term = guard->terms; term < guard->terms + guard->count; term++)
        if (term->coefficient == 1 && term->degree == 1 &&
            has_role(term->atoms[0], &(enum variable_role){VARIABLE_PARAMETER}))
            return true;
    return false;
}

static bool make_guard(struct splitter *splitter, struct polynomial *guard)
{
    if (!bound_counters(splitter, guard) || !marks_edge(splitter, guard))
        return false;
    wide_int constant = guard->constant;
    for (struct term *term = guard->terms; term < guard->terms + guard->count; term++) {
        if (!is_tame(splitter->scheduler, term))
            return false;
        for (int i = 0; i < term->degree; i++)
            if (lane_axis(splitter->scheduler, term->atoms[i]) < 0 &&
                !(term->atoms[i] = known_before(splitter, term->atoms[i], false, 0)))
                return false;
    }
    if (guard->count > 4 || constant < INT32_MIN || constant > INT32_MAX)
        return false;
    /* Beyond an extent threads have no work, so that guard need not hold in the far half of an oversized grid. */
    int probes = splitter->scheduler->kernel->settings->remap == REMAP_ALWAYS ? 1 : PROBES - is_bound(guard);
    struct expr *value = polynomial_expr(splitter->scheduler->arena, guard);
    for (int i = 0; i < probes; i++)
        if (probe_value(&splitter->probes[i], value)->range.low < 0)
            return false;
    return true;
}

static void keep_guard(struct splitter *splitter, const struct polynomial *guard)
{
    struct region *region = splitter->region;
    if (!region->position.source)
        region->position = splitter->stmt->position;
    for (int i = 0; i < region->guards.count; i++) {
        struct polynomial *known = &region->guards.items[i];
        if (polynomial_same_terms(known, guard)) {
            known->constant = guard->constant < known->constant ? guard->constant : known->constant;
            return;
        }
    }
    PUSH(splitter->scheduler->arena, region->guards, *guard);
}

/* Whether smaller + gap <= larger for most threads. If so, the interior is those for which it does. */
static bool require(struct splitter *splitter, struct expr *smaller, struct expr *larger, int gap)
{
    struct polynomial guard;
    if (smaller->range.high + gap <= larger->range.low)
        return true;
    if (splitter->region->guards.count >= MOST_GUARDS || !polynomial_difference(larger, smaller, &guard))
        return false;
    guard.constant -= gap;
    if (!make_guard(splitter, &guard))
        return false;
    keep_guard(splitter, &guard);
    return true;
}

static struct expr *remove_guard(struct expr *expr, void *state)
{
    struct splitter *splitter = state;
    struct arena *arena = splitter->scheduler->arena;
    if (expr->kind != EXPR_OPERATION || expr->count != 2 || !type_is_integer(expr->operands[0]->type))
        return expr;
    struct expr *left = expr->operands[0], *right = expr->operands[1];
    enum op op = expr->op;
    if (op == OP_WRAP)
        return require(splitter, expr_zero(arena, left->type), left, 0) ? left : expr;
    if (op == OP_MODULO || op == OP_REMAINDER)
        return require(splitter, left, right, 1) && require(splitter, expr_zero(arena, left->type), left, 0) ? left
                                                                                                             : expr;
    if (op != OP_MIN && op != OP_MAX && !op_is_comparison(op))
        return expr;
    bool below =
        require(splitter, left, right, op == OP_EQUAL || op == OP_NOT_EQUAL || op == OP_LESS || op == OP_GREATER_EQUAL);
    if (!below && !require(splitter, right, left,
                           op == OP_EQUAL || op == OP_NOT_EQUAL || op == OP_GREATER || op == OP_LESS_EQUAL))
        return expr;
    if (op == OP_MIN || op == OP_MAX)
        return below == (op == OP_MIN) ? left : right;
    return expr_boolean(arena, op == OP_EQUAL || op == OP_NOT_EQUAL ? op == OP_NOT_EQUAL : below == op_is_less(op));
}

static void remove_guards(struct splitter *splitter, const struct block *block)
{
    const struct loop_nest *outer = splitter->inner;
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        splitter->stmt = stmt;
        for (int i = 0; i < stmt->count; i++)
            stmt->operands[i] = expr_rewrite(splitter->scheduler->arena, stmt->operands[i], remove_guard, splitter);
        if (stmt->variable && stmt->variable->definition)
            stmt->variable->definition = stmt->operands[0];
        struct loop_nest nest = {stmt, outer};
        splitter->inner = stmt->kind == STMT_RANGE ? &nest : outer;
        if (stmt->kind != STMT_IF || !expr_is_value(stmt->operands[0], 0))
            remove_guards(splitter, &stmt->body);
        if (stmt->kind != STMT_IF || !expr_is_value(stmt->operands[0], 1))
            remove_guards(splitter, &stmt->otherwise);
        splitter->inner = outer;
    }
}

static struct splitter splitter_start(struct scheduler *scheduler)
{
    /* On both sides of the diagonal, since a triangle is no interior. */
    struct kernel *kernel = scheduler->kernel;
    return (struct splitter){
        .scheduler = scheduler,
        .probes = {probe_start(kernel, 3, 7, 5), probe_start(kernel, 7, 3, 4), probe_start(kernel, 13, 13, 13)}};
}

static struct region *make_region(struct splitter *splitter, const struct block *block)
{
    splitter->region = NEW(splitter->scheduler->arena, struct region);
    remove_guards(splitter, block);
    return splitter->region;
}

/* Both copies will assign it. */
static void forget_definition(const struct stmt *stmt)
{
    if (stmt->variable && stmt->kind != STMT_RANGE) {
        stmt->variable->definition = NULL;
        stmt->variable->settled = false;
    }
}

void split_remark(const struct scheduler *scheduler, struct stmt *branch, bool loops_over_lanes)
{
    schedule_remark(scheduler->arena, branch, "The interior, where one test stands for the source's tests of bounds.");
    struct stmt *edge = branch->otherwise.first;
    schedule_remark(scheduler->arena, edge && !edge->remark ? edge : NULL, "The edge, %s.",
                    loops_over_lanes ? "a lane at a time, with the source's tests" : "with the source's tests");
}

static void split_region(struct splitter *splitter, struct block *done, struct block *rest)
{
    struct scheduler *scheduler = splitter->scheduler;
    struct block edge = {0};
    /* Indices go first, where both copies and all later regions can share them. */
    while (rest->first && !stmt_has_barrier(rest->first)) {
        struct stmt *stmt = block_take(rest);
        bool is_index =
            stmt->kind == STMT_ASSIGN && stmt->variable->settled && known_before(splitter, stmt->operands[0], true, 0);
        block_append(is_index ? done : &edge, stmt);
        if (!is_index)
            forget_definition(stmt);
    }
    struct block interior = block_clone(scheduler->kernel, edge, false);
    struct region *region = make_region(splitter, &interior);
    if (!region->guards.count) {
        block_splice(done, edge);
        return;
    }
    region->flag = ir_variable(scheduler->kernel, "interior", KRN_BOOL, VARIABLE_PARAMETER);
    PUSH(scheduler->arena, scheduler->regions, region);
    struct stmt *branch =
        block_if(scheduler->arena, done, (struct position){0}, expr_variable(scheduler->arena, region->flag));
    branch->is_split = true;
    branch->body = interior;
    branch->otherwise = edge;
    split_remark(scheduler, branch, false);
}

/* The loops around a barrier are the same for a whole block, so their counters count as known. */
static void split_regions(struct splitter *splitter, struct block *block)
{
    struct block rest = *block;
    *block = (struct block){0};
    while (rest.first) {
        split_region(splitter, block, &rest);
        struct stmt *stmt = block_take(&rest);
        if (!stmt)
            return;
        for (int i = 0; i < PROBES; i++)
            probe_step(&splitter->probes[i], stmt);
        split_regions(splitter, &stmt->body);
        split_regions(splitter, &stmt->otherwise);
        block_append(block, stmt);
    }
}

static bool does_work(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->memory || stmt->kind == STMT_EFFECT;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    struct block *body = &scheduler->kernel->entry->body;
    struct splitter splitter = splitter_start(scheduler);
    if (scheduler->cooperative) {
        split_regions(&splitter, body);
    } else {
        scheduler->edge = block_clone(scheduler->kernel, *body, true);
        PUSH(scheduler->arena, scheduler->regions, make_region(&splitter, body));
    }
    clean_up(scheduler->kernel);
    /* Where the data fills little of the grid, most threads are those beyond it, and they are no interior. */
    if (!scheduler->cooperative && !block_find(body, does_work, NULL)) {
        *body = scheduler->edge;
        scheduler->regions.count = 0;
        tidy_functions(scheduler->kernel);
        clean_up(scheduler->kernel);
    }
    scheduler->has_fresh_ranges = false;
    return true;
}

const struct step_class split_step = {
    .name = "split", .example = "split", .moves_threads = true, .needs_ranges = true, .apply = apply};

/* ---- Once the threads are placed ---- */

static struct expr *worst_lane(struct scheduler *scheduler, int axis, bool highest)
{
    struct arena *arena = scheduler->arena;
    const struct lanes *lanes = &scheduler->lanes;
    struct expr *reach =
        expr_binary(arena, OP_MULTIPLY, lanes->step[axis], expr_int64(arena, highest ? lanes->count[axis] - 1 : 0));
    return expr_binary(arena, OP_ADD, lanes->first[axis], reach);
}

static struct expr *folded(struct arena *arena, const struct polynomial *side)
{
    struct polynomial shorter;
    struct expr *sum = polynomial_expr(arena, side);
    return polynomial_of(sum, false, &shorter) ? polynomial_expr(arena, &shorter) : sum;
}

struct expr *split_condition(struct scheduler *scheduler, const struct region *region)
{
    struct arena *arena = scheduler->arena;
    struct expr *all = expr_boolean(arena, true);
    for (int i = 0; i < region->guards.count; i++) {
        const struct polynomial *guard = &region->guards.items[i];
        struct polynomial sides[2] = {{.constant = guard->constant < 0 ? -guard->constant : 0},
                                      {.constant = guard->constant > 0 ? guard->constant : 0}};
        for (int j = 0; j < guard->count; j++) {
            struct term term = guard->terms[j];
            bool adds = term.coefficient > 0;
            for (int k = 0; k < term.degree; k++)
                if (lane_axis(scheduler, term.atoms[k]) >= 0)
                    term.atoms[k] = worst_lane(scheduler, term.atoms[k]->thread.axis, !adds);
            term.coefficient = adds ? term.coefficient : -term.coefficient;
            sides[adds].terms[sides[adds].count++] = term;
        }
        all = expr_binary(arena, OP_AND, all,
                          expr_binary(arena, OP_LESS_EQUAL, folded(arena, &sides[0]), folded(arena, &sides[1])));
    }
    if (region->position.source)
        kernel_explain(scheduler->kernel, region->position, "interior and edge", true,
                       "one test of %d bounds covers all lanes", region->guards.count);
    return all;
}
