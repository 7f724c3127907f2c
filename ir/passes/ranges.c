/* Range analysis. It follows the statements in order; a variable that a loop changes enters the loop with the range of
 * all its assignments, and the function is read again until those ranges hold. */
#include "ir/analysis/knowledge.h"
#include "ir/passes/passes.h"

enum { EXACT_ROUNDS = 2, MOST_ROUNDS = 12 };

/* A variable that a loop changes is some value that it was given, plus all that was ever added to it. */
struct carried {
    bool is_carried;
    struct interval given, added;
};

struct analysis {
    struct kernel *kernel;
    struct knowledge knowledge;
    struct carried *carried; /* by variable */
    LIST(struct variable *) carried_list;
    int *positions; /* by slot, while branches are joined */
    LIST(struct edit {
        struct expr **place;
        struct expr *value;
    })
    edits;          /* made once the ranges hold */
    wide_int trips; /* the most times that the statement at hand can run */
};

struct changes {
    LIST(struct change) list;
};

static void visit_block(struct analysis *analysis, const struct block *block);

static struct expr *visit_operand(struct analysis *analysis, const struct stmt *stmt, int index)
{
    struct expr *value = knowledge_annotate(&analysis->knowledge, stmt->operands[index]);
    PUSH(analysis->kernel->arena, analysis->edits, (struct edit){&stmt->operands[index], value});
    return value;
}

/* The range of e, in `v = v + e` or `v = v - e`. */
static bool find_increment(struct analysis *analysis, const struct stmt *stmt, struct interval *increment)
{
    struct expr *sum = stmt->kind == STMT_ASSIGN ? stmt->operands[0] : NULL;
    if (!sum || !(expr_is_op(sum, OP_ADD) || expr_is_op(sum, OP_SUBTRACT)) || sum->operands[0]->kind != EXPR_VARIABLE ||
        sum->operands[0]->variable != stmt->variable)
        return false;
    wide_int sign = sum->op == OP_ADD ? 1 : -1;
    *increment = interval_multiply(knowledge_annotate(&analysis->knowledge, sum->operands[1])->range,
                                   (struct interval){sign, sign});
    return true;
}

static void assign(struct analysis *analysis, const struct stmt *stmt, struct interval range)
{
    struct variable *variable = stmt->variable;
    struct carried *carried = &analysis->carried[variable->id];
    struct interval increment;
    if (!type_is_whole(variable->type))
        return;
    range = interval_meet(variable->limit, range);
    if (carried->is_carried && analysis->trips < INTERVAL_HUGE && find_increment(analysis, stmt, &increment)) {
        carried->added =
            interval_add(carried->added, interval_multiply(increment, (struct interval){0, analysis->trips}));
        range = interval_meet(range, variable->range);
    } else {
        carried->given = interval_join(carried->given, range);
        if (!carried->is_carried)
            variable->range = variable->definition ? range : interval_join(variable->range, range);
    }
    knowledge_assign(&analysis->knowledge, variable, range);
}

static bool carry(const struct stmt *stmt, void *state)
{
    struct analysis *analysis = state;
    struct variable *variable = stmt->variable;
    if (variable && type_is_whole(variable->type) && !variable->definition && variable->role != VARIABLE_COUNTER &&
        !analysis->carried[variable->id].is_carried) {
        analysis->carried[variable->id].is_carried = true;
        PUSH(analysis->kernel->arena, analysis->carried_list, variable);
    }
    return false;
}

static bool forget(const struct stmt *stmt, void *state)
{
    struct analysis *analysis = state;
    if (stmt->variable && !stmt->variable->definition && stmt->variable->role != VARIABLE_COUNTER)
        knowledge_assign(&analysis->knowledge, stmt->variable, stmt->variable->range);
    return false;
}

/* Needs the list's slots to be in `positions`, which may hold anything for the others. */
static const struct change *find_change(const struct analysis *analysis, const struct changes *changes, int slot)
{
    int at = analysis->positions[slot];
    return at >= 0 && at < changes->list.count && changes->list.items[at].slot == slot ? &changes->list.items[at]
                                                                                       : NULL;
}

/* Runs one branch, and takes back what it learned. */
static struct changes visit_branch(struct analysis *analysis, const struct block *block, struct expr *condition,
                                   bool holds)
{
    struct knowledge *knowledge = &analysis->knowledge;
    struct checkpoint before = knowledge_checkpoint(knowledge);
    knowledge_assume(knowledge, condition, holds);
    visit_block(analysis, block);
    struct changes changes = {0};
    for (int i = before.changes; i < knowledge->undo.count; i++) {
        int slot = knowledge->undo.items[i].slot;
        if (slot >= knowledge->variable_count || analysis->kernel->variables.items[slot]->definition ||
            find_change(analysis, &changes, slot))
            continue;
        analysis->positions[slot] = changes.list.count;
        PUSH(analysis->kernel->arena, changes.list, (struct change){slot, knowledge->ranges[slot]});
    }
    knowledge_restore(knowledge, before);
    return changes;
}

static void visit_if(struct analysis *analysis, const struct stmt *stmt)
{
    struct knowledge *knowledge = &analysis->knowledge;
    struct expr *condition = visit_operand(analysis, stmt, 0);
    if (condition->kind == EXPR_CONSTANT) {
        visit_block(analysis, condition->range.low ? &stmt->body : &stmt->otherwise);
        return;
    }
    bool holds = block_jumps(&stmt->otherwise);
    if (holds || block_jumps(&stmt->body)) {
        visit_branch(analysis, holds ? &stmt->otherwise : &stmt->body, condition, !holds);
        knowledge_assume(knowledge, condition, holds);
        visit_block(analysis, holds ? &stmt->body : &stmt->otherwise);
        return;
    }
    struct changes sides[2];
    sides[0] = visit_branch(analysis, &stmt->body, condition, true);
    sides[1] = visit_branch(analysis, &stmt->otherwise, condition, false);
    for (int side = 0; side < 2; side++) {
        const struct changes *own = &sides[side], *other = &sides[!side];
        for (int i = 0; i < other->list.count; i++)
            analysis->positions[other->list.items[i].slot] = i;
        for (int i = 0; i < own->list.count; i++) {
            struct change *change = &own->list.items[i];
            const struct change *twin = find_change(analysis, other, change->slot);
            change->range = interval_join(change->range, twin ? twin->range : knowledge->ranges[change->slot]);
        }
    }
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < sides[side].list.count; i++)
            knowledge_set(knowledge, sides[side].list.items[i].slot, sides[side].list.items[i].range);
}

static void enter_range(struct analysis *analysis, const struct stmt *stmt, struct expr **bounds)
{
    struct knowledge *knowledge = &analysis->knowledge;
    struct interval start = bounds[0]->range, stop = bounds[1]->range, step = bounds[2]->range;
    struct interval range = {step.low < 0 ? wide_min(stop.low + 1, start.low) : start.low,
                             step.high > 0 ? wide_max(stop.high - 1, start.low) : start.high};
    if (step.low < 0)
        range.high = wide_max(range.high, start.high);
    if (start.low == start.high && step.low == step.high && step.low > 0)
        range.high -= (range.high - range.low) % step.low;
    stmt->variable->range = range = interval_meet(interval_of_type(stmt->variable->type), range);
    knowledge_assign(knowledge, stmt->variable, range);
    struct expr *counter = knowledge_annotate(knowledge, expr_variable(analysis->kernel->arena, stmt->variable));
    if (step.low >= 0) {
        knowledge_assume_order(knowledge, bounds[0], counter, 0);
        knowledge_assume_order(knowledge, counter, bounds[1], 1);
    } else if (step.high <= 0) {
        knowledge_assume_order(knowledge, counter, bounds[0], 0);
        knowledge_assume_order(knowledge, bounds[1], counter, 1);
    }
}

/* The bounds of `range(i - 1, i + 2)` may each be anything, yet it makes three trips. */
static wide_int most_trips(struct expr **bounds)
{
    wide_int trips = interval_trips(&(struct stmt){.operands = bounds});
    struct polynomial length;
    if (bounds[0]->kind == EXPR_CONSTANT || bounds[2]->range.low < 1 ||
        !polynomial_difference(bounds[1], bounds[0], &length) || length.count)
        return trips;
    return wide_min(trips, wide_max(length.constant, 0));
}

static void visit_loop(struct analysis *analysis, const struct stmt *stmt)
{
    struct knowledge *knowledge = &analysis->knowledge;
    block_find(&stmt->body, carry, analysis);
    block_find(&stmt->body, forget, analysis);
    struct expr *operands[3] = {0};
    for (int i = 0; i < stmt->count; i++)
        operands[i] = visit_operand(analysis, stmt, i);
    struct checkpoint head = knowledge_checkpoint(knowledge);
    wide_int outer = analysis->trips, trips = INTERVAL_HUGE;
    if (stmt->kind == STMT_RANGE) {
        trips = most_trips(operands);
        enter_range(analysis, stmt, operands);
    } else {
        knowledge_assume(knowledge, operands[0], true);
    }
    analysis->trips = interval_multiply((struct interval){0, outer}, (struct interval){0, trips}).high;
    visit_block(analysis, &stmt->body);
    analysis->trips = outer;
    knowledge_restore(knowledge, head);
}

static void visit_block(struct analysis *analysis, const struct block *block)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        if (stmt->kind == STMT_IF) {
            visit_if(analysis, stmt);
        } else if (stmt_is_loop(stmt)) {
            visit_loop(analysis, stmt);
        } else if (stmt->kind == STMT_SCOPE) {
            struct checkpoint before = knowledge_checkpoint(&analysis->knowledge);
            visit_block(analysis, &stmt->body);
            if (stmt->label) {
                knowledge_restore(&analysis->knowledge, before);
                block_find(&stmt->body, forget, analysis);
            }
        } else {
            struct expr *value = NULL;
            for (int i = 0; i < stmt->count; i++)
                value = visit_operand(analysis, stmt, i);
            if (stmt->variable)
                assign(analysis, stmt,
                       stmt->kind == STMT_ASSIGN && value ? value->range : interval_of_type(stmt->variable->type));
            if (stmt->variable && stmt->variable->definition)
                stmt->variable->definition = value;
        }
    }
}

/* The next of a few bounds that decide something, so that a growing range settles soon. */
static wide_int widen(wide_int bound, wide_int last)
{
    return bound <= 0 ? 0 : bound <= SMALL_LIMIT ? SMALL_LIMIT : bound <= INT32_MAX ? INT32_MAX : last;
}

/* Whether each carried variable stayed within the range that it was assumed to have. */
static bool ranges_hold(struct analysis *analysis, int round)
{
    bool hold = true;
    for (int i = 0; i < analysis->carried_list.count; i++) {
        struct variable *variable = analysis->carried_list.items[i];
        struct carried *carried = &analysis->carried[variable->id];
        struct interval all = variable->limit, seen = interval_add(carried->given, carried->added);
        carried->given = carried->added = (struct interval){0, 0};
        if (!interval_within(seen, all) || round >= MOST_ROUNDS)
            seen = all;
        if (interval_within(seen, variable->range))
            continue;
        if (round >= EXACT_ROUNDS && seen.high > variable->range.high)
            seen.high = widen(seen.high, all.high);
        if (round >= EXACT_ROUNDS && seen.low < variable->range.low)
            seen.low = -widen(-seen.low, -all.low);
        variable->range = interval_meet(all, interval_join(variable->range, seen));
        hold = false;
    }
    return hold;
}

void ranges_annotate(struct kernel *kernel)
{
    struct analysis analysis = {.kernel = kernel,
                                .carried = NEW_ARRAY(kernel->arena, struct carried, kernel->variables.count),
                                .positions = NEW_ARRAY(kernel->arena, int, kernel->variables.count),
                                .trips = 1};
    /* A variable is 0 until it is assigned. */
    for (int i = 0; i < kernel->variables.count; i++)
        if (kernel->variables.items[i]->assignments)
            kernel->variables.items[i]->range = (struct interval){0, 0};
    knowledge_start(&analysis.knowledge, kernel);
    int round = 0;
    do {
        analysis.edits.count = 0;
        FOR_EACH_FUNCTION (kernel, each) {
            visit_block(&analysis, &(*each)->body);
            knowledge_restore(&analysis.knowledge, (struct checkpoint){0});
        }
    } while (!ranges_hold(&analysis, round++));
    for (int i = 0; i < analysis.edits.count; i++)
        *analysis.edits.items[i].place = analysis.edits.items[i].value;
}
