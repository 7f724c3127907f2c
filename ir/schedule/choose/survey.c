/* How a kernel's accesses move through memory from one thread to the next. */
#include "ir/analysis/interval.h"
#include "ir/analysis/probe.h"
#include "ir/schedule/choose/chooser.h"

enum { GUESSED_TRIPS = 16, MOST_TRIPS = 1024, MATH_COST = 20, FLOAT64_COST = 4 };

struct surveyor {
    struct scheduler *scheduler;
    struct survey survey;
    struct probe here, next[3];
    const struct stmt *stmt;
    double weight;
    bool apart;
};

static void add_access(struct surveyor *surveyor, struct memory *memory, struct expr *offset, bool writes)
{
    if (memory->space == SPACE_PRIVATE || memory->space == SPACE_CONSTANT)
        return;
    struct footprint access = {.memory = memory,
                               .offset = offset,
                               .weight = surveyor->weight,
                               .writes = writes,
                               .is_atomic = writes && stmt_is_atomic(surveyor->stmt),
                               .apart = surveyor->apart};
    /* Far is far enough, and a wild index must not overflow. */
    access.at = (int64_t)(int32_t)probe_value(&surveyor->here, offset)->range.low * type_size(memory->type);
    for (int axis = 0; axis < 3; axis++)
        if (surveyor->scheduler->live[axis])
            access.strides[axis] =
                (int64_t)(int32_t)probe_value(&surveyor->next[axis], offset)->range.low * type_size(memory->type) -
                access.at;
    PUSH(surveyor->scheduler->arena, surveyor->survey.footprints, access);
}

static bool add_node(const struct expr *expr, void *state)
{
    struct surveyor *surveyor = state;
    int cost = expr->kind == EXPR_MATH || expr->kind == EXPR_CALL ? MATH_COST : expr->count && !expr->address;
    cost += expr_is_op(expr, OP_FUSED);
    surveyor->survey.work += surveyor->weight * cost * (expr->type == KRN_FLOAT64 ? FLOAT64_COST : 1);
    if (expr->kind == EXPR_LOAD)
        add_access(surveyor, expr->memory, expr->operands[0], false);
    return false;
}

static double trips_of(struct surveyor *surveyor, const struct stmt *loop)
{
    if (loop->kind != STMT_RANGE)
        return GUESSED_TRIPS;
    struct expr *bounds[3];
    for (int i = 0; i < 3; i++)
        bounds[i] = probe_value(&surveyor->here, loop->operands[i]);
    return (double)wide_min(wide_max(interval_trips(&(struct stmt){.operands = bounds}), 1), MOST_TRIPS);
}

static void visit(struct surveyor *surveyor, const struct block *block, double weight, bool apart)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        surveyor->stmt = stmt;
        surveyor->weight = weight;
        surveyor->apart = apart;
        for (int i = 0; i < stmt->count; i++) {
            expr_find(stmt->operands[i], add_node, surveyor);
            surveyor->survey.size += stmt->operands[i]->size;
        }
        if (stmt->memory)
            add_access(surveyor, stmt->memory, stmt->operands[0], true);
        if (stmt_is_loop(stmt) && stmt->diverges && !surveyor->survey.uneven_loop)
            surveyor->survey.uneven_loop = stmt;
        double inner = stmt_is_loop(stmt) ? weight * trips_of(surveyor, stmt) : weight;
        probe_step(&surveyor->here, stmt);
        for (int axis = 0; axis < 3; axis++)
            if (surveyor->scheduler->live[axis])
                probe_step(&surveyor->next[axis], stmt);
        visit(surveyor, &stmt->body, inner, stmt->diverges);
        if (!stmt->is_split)
            visit(surveyor, &stmt->otherwise, inner, stmt->diverges);
    }
}

struct survey survey_kernel(struct scheduler *scheduler)
{
    struct kernel *kernel = scheduler->kernel;
    struct surveyor surveyor = {.scheduler = scheduler, .here = probe_start(kernel, 4, 5, 6)};
    for (int axis = 0; axis < 3; axis++) {
        surveyor.next[axis] = probe_start(kernel, 4, 5, 6);
        surveyor.next[axis].position[axis]++;
    }
    lanes_find_varying(kernel, &kernel->entry->body, &scheduler->lanes, &(struct varying){0});
    visit(&surveyor, &kernel->entry->body, 1, false);
    return surveyor.survey;
}

bool offset_without_counters(struct expr *offset, struct polynomial *result)
{
    if (!polynomial_of(offset, false, result))
        return false;
    for (int i = result->count - 1; i >= 0; i--) {
        const struct expr *atom = result->terms[i].atoms[0];
        if (result->terms[i].degree == 1 && atom->kind == EXPR_VARIABLE && atom->variable->role == VARIABLE_COUNTER)
            polynomial_take(result, atom);
    }
    return true;
}
