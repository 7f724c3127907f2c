/* How a kernel's accesses move through memory from one thread to the next. */
#include <math.h>

#include "ir/analysis/interval.h"
#include "ir/analysis/probe.h"
#include "ir/schedule/choose/chooser.h"

enum { GUESSED_TRIPS = 16, MOST_TRIPS = 1024, MATH_COST = 20, FLOAT64_COST = 4, FAR = 1 << 20 /* bytes */ };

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

static int node_work(const struct expr *expr)
{
    int cost = expr->kind == EXPR_MATH || expr->kind == EXPR_CALL ? MATH_COST : expr->count && !expr->address;
    return (cost + expr_is_op(expr, OP_FUSED)) * (expr->type == KRN_FLOAT64 ? FLOAT64_COST : 1);
}

static bool add_work(const struct expr *expr, void *work)
{
    *(double *)work += node_work(expr);
    return false;
}

double survey_work(const struct block *block)
{
    double work = 0;
    block_find_expr(block, add_work, &work);
    return work;
}

static bool add_node(const struct expr *expr, void *state)
{
    struct surveyor *surveyor = state;
    double work = surveyor->weight * node_work(expr);
    surveyor->survey.work += work;
    surveyor->survey.float64_work += expr->type == KRN_FLOAT64 && !expr_is_op(expr, OP_CAST) ? work : 0;
    if (expr->kind == EXPR_LOAD)
        add_access(surveyor, expr->memory, expr->operands[0], false);
    return false;
}

int64_t survey_trip_stride(struct arena *arena, const struct footprint *access, const struct stmt *loop)
{
    struct expr *counter = expr_variable(arena, loop->variable);
    struct polynomial offset;
    if (!access_usual_place(arena, access->offset, &offset))
        return FAR;
    wide_int step = polynomial_take(&offset, counter);
    if (polynomial_mentions(&offset, counter) || (step && !expr_is_integer(loop->operands[2])) || step > FAR ||
        step < -FAR)
        return FAR;
    return (int64_t)wide_max(-FAR,
                             wide_min(FAR, step * loop->operands[2]->range.low * type_size(access->memory->type)));
}

static enum leaf_fate fate_without_data(const struct expr *expr, const void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD ? LEAF_FAILS : variable_is_assignable(expr->variable) ? LEAF_OPENS : LEAF_STAYS;
}

/* Where the bounds are data, as a sparse matrix's are, the threads are taken to share out an array that the loop walks,
 * or else to fill the axis that it walks. */
static double trips_from_arrays(struct kernel *kernel, const struct stmt *loop)
{
    struct accesses accesses = accesses_in(kernel->arena, &loop->body);
    for (int i = 0; i < accesses.list.count; i++) {
        struct access *access = &accesses.list.items[i];
        const struct argument_use *use = access->memory->argument < 0 ? NULL : &kernel->uses[access->memory->argument];
        if (!use || !use->rank || !access_usual_place(kernel->arena, access->offset, &access->place) ||
            polynomial_take(&access->place, expr_variable(kernel->arena, loop->variable)) != 1)
            continue;
        double extent = (double)kernel->facts[use->fact + ARRAY_SHAPE + use->rank - 1];
        for (int axis = 0; axis < 3 && use->rank == 1; axis++)
            extent /= (double)kernel->facts[FACT_SIZE + axis];
        return use->rank == 1 ? extent : extent / 2;
    }
    return GUESSED_TRIPS;
}

static double trips_of(struct surveyor *surveyor, const struct stmt *loop)
{
    struct kernel *kernel = surveyor->scheduler->kernel;
    if (loop->kind != STMT_RANGE)
        return GUESSED_TRIPS;
    if (!value_expand(kernel->arena, loop->operands[1], fate_without_data, NULL))
        return fmax(1, trips_from_arrays(kernel, loop));
    struct expr *bounds[3];
    for (int i = 0; i < 3; i++)
        bounds[i] = probe_value(&surveyor->here, loop->operands[i]);
    return (double)wide_max(interval_trips(&(struct stmt){.operands = bounds}), 1);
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
        struct survey *survey = &surveyor->survey;
        struct surveyed_loop loop = {
            stmt, stmt_is_loop(stmt) ? trips_of(surveyor, stmt) : 1, weight, survey->work, survey->footprints.count, 0,
            0};
        int place = survey->loops.count;
        if (stmt_is_loop(stmt))
            PUSH(surveyor->scheduler->arena, survey->loops, loop);
        double inner = weight * fmin(loop.trips, MOST_TRIPS);
        probe_step(&surveyor->here, stmt);
        for (int axis = 0; axis < 3; axis++)
            if (surveyor->scheduler->live[axis])
                probe_step(&surveyor->next[axis], stmt);
        visit(surveyor, &stmt->body, inner, stmt->diverges);
        if (!stmt->is_split)
            visit(surveyor, &stmt->otherwise, inner, stmt->diverges);
        loop.work = survey->work - loop.work;
        loop.footprint_end = survey->footprints.count;
        loop.loop_end = survey->loops.count;
        if (stmt_is_loop(stmt))
            survey->loops.items[place] = loop;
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
