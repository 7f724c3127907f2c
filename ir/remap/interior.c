/* Interior and edge. A guard that is a polynomial in the thread's position holds for all lanes, and on every trip of
 * the loops around it, if it holds at their worst values. One test of those lets a copy of the code do without it. */
#include "ir/analysis/interval.h"
#include "ir/remap/remap.h"

enum { MOST_GUARDS = 24, DEEPEST = 6, PROBES = 3 };

struct splitter {
    struct remapper *remapper;
    struct region *region;
    struct probe probes[PROBES];
    const struct loop_nest *inner; /* loops within the region */
    const struct stmt *stmt;
};

static int lane_axis(const struct remapper *remapper, const struct expr *atom)
{
    return atom->kind == EXPR_THREAD && expr_equal(atom, remapper->lanes.index[atom->thread.axis]) ? atom->thread.axis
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
        return expr->variable->role >= VARIABLE_PARAMETER && !inner_loop(splitter, expr) ? expr : NULL;
    bool may_trap = (expr_is_op(expr, OP_DIVIDE) || expr_is_op(expr, OP_REMAINDER)) && type_is_whole(expr->type) &&
                    expr->operands[1]->kind != EXPR_CONSTANT;
    if (expr->kind > EXPR_OPERATION || may_trap || (!allows_lanes && lane_axis(splitter->remapper, expr) >= 0))
        return NULL;
    struct expr *operands[3];
    for (int i = 0; i < expr->count; i++)
        if (!(operands[i] = known_before(splitter, expr->operands[i], allows_lanes, depth)))
            return NULL;
    return expr_rebuild(splitter->remapper->arena, expr, operands);
}

/* Whether it stays far from overflow, and moves one way with each lane's index. */
static bool is_tame(const struct remapper *remapper, const struct term *term)
{
    struct interval size = {term->coefficient, term->coefficient};
    bool has_lane = false, may_be_negative = false;
    for (int i = 0; i < term->degree; i++) {
        const struct expr *atom = term->atoms[i];
        struct interval range = atom->kind == EXPR_VARIABLE ? atom->variable->range : atom->range;
        range = atom->kind == EXPR_THREAD ? (struct interval){0, INT32_MAX} : range;
        has_lane |= lane_axis(remapper, atom) >= 0;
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
        int64_t times = polynomial_take(value, expr_variable(splitter->remapper->arena, loop->variable));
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

static bool is_position(const struct expr *expr, void *remapper)
{
    return expr->kind == EXPR_THREAD &&
           expr->thread.query == (((struct remapper *)remapper)->cooperative ? THREAD_GROUP : THREAD_GLOBAL);
}

static bool has_role(const struct expr *expr, void *role)
{
    return expr->kind == EXPR_VARIABLE && expr->variable->role == *(enum variable_role *)role;
}

/* An edge is where the grid ends, or where a loop over tiles nears an extent. */
static bool marks_edge(struct splitter *splitter, const struct polynomial *guard)
{
    return polynomial_find(guard, is_position, splitter->remapper) ||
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
        if (!is_tame(splitter->remapper, term))
            return false;
        for (int i = 0; i < term->degree; i++)
            if (lane_axis(splitter->remapper, term->atoms[i]) < 0 &&
                !(term->atoms[i] = known_before(splitter, term->atoms[i], false, 0)))
                return false;
    }
    if (guard->count > 4 || constant < INT32_MIN || constant > INT32_MAX)
        return false;
    /* Beyond an extent threads have no work, so that guard need not hold in the far half of an oversized grid. */
    int probes = splitter->remapper->always ? 1 : PROBES - is_bound(guard);
    struct expr *value = polynomial_expr(splitter->remapper->arena, guard);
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
    PUSH(splitter->remapper->arena, region->guards, *guard);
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
    struct arena *arena = splitter->remapper->arena;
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
    return expr_boolean(arena, op <= OP_NOT_EQUAL ? op == OP_NOT_EQUAL : below == (op <= OP_LESS_EQUAL));
}

static void remove_guards(struct splitter *splitter, const struct block *block)
{
    const struct loop_nest *outer = splitter->inner;
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        splitter->stmt = stmt;
        for (int i = 0; i < stmt->count; i++)
            stmt->operands[i] = expr_rewrite(splitter->remapper->arena, stmt->operands[i], remove_guard, splitter);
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

static struct splitter splitter_start(struct remapper *remapper)
{
    /* On both sides of the diagonal, since a triangle is no interior. */
    struct kernel *kernel = remapper->kernel;
    return (struct splitter){
        .remapper = remapper,
        .probes = {probe_start(kernel, 3, 7, 5), probe_start(kernel, 7, 3, 4), probe_start(kernel, 13, 13, 13)}};
}

static struct region *make_region(struct splitter *splitter, const struct block *block)
{
    splitter->region = NEW(splitter->remapper->arena, struct region);
    remove_guards(splitter, block);
    return splitter->region;
}

struct region *interior_make(struct remapper *remapper, struct block *block)
{
    struct splitter splitter = splitter_start(remapper);
    return make_region(&splitter, block);
}

/* Both copies will assign it. */
static void forget_definition(const struct stmt *stmt)
{
    if (stmt->variable && stmt->kind != STMT_RANGE) {
        stmt->variable->definition = NULL;
        stmt->variable->settled = false;
    }
}

static void split_region(struct splitter *splitter, struct block *done, struct block *rest)
{
    struct remapper *remapper = splitter->remapper;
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
    struct block interior = block_clone(remapper->kernel, edge, false);
    struct region *region = make_region(splitter, &interior);
    if (!region->guards.count) {
        block_splice(done, edge);
        return;
    }
    region->flag = ir_variable(remapper->kernel, "interior", KRN_BOOL, VARIABLE_PARAMETER);
    PUSH(remapper->arena, remapper->regions, region);
    struct stmt *branch =
        block_if(remapper->arena, done, (struct position){0}, expr_variable(remapper->arena, region->flag));
    branch->is_split = true;
    branch->body = interior;
    branch->otherwise = edge;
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

void interior_split_regions(struct remapper *remapper, struct block *block)
{
    struct splitter splitter = splitter_start(remapper);
    split_regions(&splitter, block);
}

static struct expr *worst_lane(struct remapper *remapper, int axis, bool highest)
{
    struct arena *arena = remapper->arena;
    const struct lanes *lanes = &remapper->lanes;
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

struct expr *interior_condition(struct remapper *remapper, const struct region *region)
{
    struct arena *arena = remapper->arena;
    struct expr *all = expr_boolean(arena, true);
    for (int i = 0; i < region->guards.count; i++) {
        const struct polynomial *guard = &region->guards.items[i];
        struct polynomial sides[2] = {{.constant = guard->constant < 0 ? -guard->constant : 0},
                                      {.constant = guard->constant > 0 ? guard->constant : 0}};
        for (int j = 0; j < guard->count; j++) {
            struct term term = guard->terms[j];
            bool adds = term.coefficient > 0;
            for (int k = 0; k < term.degree; k++)
                if (lane_axis(remapper, term.atoms[k]) >= 0)
                    term.atoms[k] = worst_lane(remapper, term.atoms[k]->thread.axis, !adds);
            term.coefficient = adds ? term.coefficient : -term.coefficient;
            sides[adds].terms[sides[adds].count++] = term;
        }
        all = expr_binary(arena, OP_AND, all,
                          expr_binary(arena, OP_LESS_EQUAL, folded(arena, &sides[0]), folded(arena, &sides[1])));
    }
    if (region->position.source)
        kernel_explain(remapper->kernel, region->position, "interior and edge", true,
                       "one test of %d bounds covers all lanes", region->guards.count);
    return all;
}
