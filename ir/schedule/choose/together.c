/* Guesses where tickets and staging pay, and holds what the guesses for all such steps ask. */
#include <stdlib.h>

#include "ir/schedule/choose/chooser.h"

int chooser_line_of(const struct stmt *loop)
{
    return loop->position.source ? position_origin(loop->position).line : 0;
}

int64_t chooser_threads(const struct chooser *chooser)
{
    const int64_t *sizes = chooser->kernel->facts + FACT_SIZE;
    return sizes[0] * sizes[1] * sizes[2];
}

struct preference {
    struct kernel *kernel;
    int trips;
};

/* True at a length that is made up, since a built kernel may then be launched with any. */
static bool prefer_length(const struct expr *expr, void *state)
{
    const struct preference *preference = state;
    const struct variable *variable = expr->kind == EXPR_VARIABLE ? expr->variable : NULL;
    if (variable && variable->settled)
        return expr_find(variable->definition, prefer_length, state);
    if (!variable || variable->role != VARIABLE_PARAMETER || !type_is_integer(variable->type))
        return variable && preference->kernel->request->samples;
    kernel_prefer(preference->kernel, QUESTION_AT_MOST, variable->fact, preference->trips - 1);
    return kernel_has_made_up(preference->kernel, variable->fact);
}

bool chooser_loop_is_long(struct chooser *chooser, const struct surveyed_loop *loop, int trips)
{
    bool is_unknown = loop->stmt->kind == STMT_RANGE &&
                      expr_find(loop->stmt->operands[1], prefer_length, &(struct preference){chooser->kernel, trips});
    return !is_unknown && loop->trips >= trips;
}

void chooser_explain_precision(struct chooser *chooser, const struct survey *survey)
{
    bool has_float32 = false, has_float64 = false;
    double bytes = 0;
    FOR_EACH_ACCESS (survey, access) {
        has_float32 |= access->memory->type == KRN_FLOAT32;
        has_float64 |= access->memory->type == KRN_FLOAT64;
        bytes += access->weight * type_size(access->memory->type);
    }
    if (has_float32 && !has_float64 && !chooser->kernel->settings->float32 && 2 * survey->float64_work >= bytes &&
        3 * survey->float64_work > survey->work)
        kernel_explain(
            chooser->kernel, (struct position){0}, "float32", false,
            "much of the work is in float64, on float32 data; --float32 would spare it, and change the last digits");
}

/* ---- Tickets ---- */

enum { TICKET_THREADS = 256 };

static bool only_goes_round(const struct chooser *chooser, const struct survey *survey)
{
    return survey->loops.count == 1 && chooser_has_step(chooser, STEP_ROUNDS);
}

bool choose_tickets(struct chooser *chooser, const struct survey *survey)
{
    struct scheduler *trial = &chooser->trial;
    struct mapping *mapping = &chooser->mapping;
    bool any = false, is_in_loop = false;
    FOR_EACH_ACCESS (survey, access) {
        struct step step = {.kind = STEP_TICKETS, .array = access->memory->name};
        if (!access->is_atomic || tickets_step.check(trial, &step))
            continue;
        schedule_add(chooser->arena, &chooser->schedule, step);
        any = true;
        is_in_loop |= access->weight > 1 && !only_goes_round(chooser, survey);
    }
    /* In a loop, every trip would wait at the barriers for the slowest thread. */
    if (!any || (!chooser_is_eager(chooser) && (is_in_loop || !chooser_fills(chooser, chooser->costs->full))))
        return false;
    int lanes = chooser->costs->ticket_lanes;
    lanes = chooser->recipe.shape == SHAPE_DEEPER      ? 2 * lanes
            : chooser->recipe.shape == SHAPE_SHALLOWER ? lanes / 2
                                                       : lanes;
    if (is_in_loop || why_no_lanes(chooser, survey) || survey_is_bound_by_arithmetic(chooser, survey))
        lanes = 1;
    while (lanes > 1 && (lanes * survey->size > chooser->costs->largest_jammed ||
                         !chooser_fills(chooser, (int64_t)lanes * chooser->costs->full)))
        lanes /= 2;
    int axis = trial->live[mapping->order[1]];
    mapping->lanes[axis] = lanes;
    mapping->spread[axis] = true;
    choose_gpu_block(chooser, chooser->recipe.shape == SHAPE_WIDER     ? 2 * TICKET_THREADS
                              : chooser->recipe.shape == SHAPE_SMALLER ? TICKET_THREADS / 2
                                                                       : TICKET_THREADS);
    return true;
}

/* ---- Staging ---- */

/* Loads for each store, beyond which lanes gain more by sharing them. Where staging is not needed, it costs little:
 * `lattice_boltzmann` takes 330 with it and 281 without, and a public kernel with rows of 72 bytes 60 and 165. */
enum { STAGED_LOADS = 6 };

/* Rows that one wide store takes are best left to that. */
static bool is_worth_staging(struct chooser *chooser, const struct footprint *access)
{
    int64_t length = stage_row_length(&chooser->trial, access->memory),
            bytes = length * type_size(access->memory->type);
    return length > 1 && llabs(access->strides[chooser->mapping.order[0]]) == bytes &&
           (bytes > WIDEST_ACCESS || (bytes & (bytes - 1)));
}

bool choose_stage(struct chooser *chooser, const struct survey *survey)
{
    bool *is_seen = NEW_ARRAY(chooser->arena, bool, chooser->trial.kernel->memories.count), any = false;
    double accesses[2] = {0};
    FOR_EACH_ACCESS (survey, access) {
        accesses[access->writes] += access->weight;
        if (!access->writes || is_seen[access->memory->id])
            continue;
        is_seen[access->memory->id] = true;
        if (is_worth_staging(chooser, access)) {
            schedule_add(chooser->arena, &chooser->schedule,
                         (struct step){.kind = STEP_STAGE, .array = access->memory->name});
            any = true;
        }
    }
    if (!any || (!chooser_is_eager(chooser) &&
                 (survey->loops.count || accesses[0] > STAGED_LOADS * accesses[1] ||
                  survey_is_bound_by_arithmetic(chooser, survey) || !chooser_fills(chooser, chooser->costs->full))))
        return false;
    int threads = chooser->costs->block_threads;
    choose_gpu_block(chooser, chooser->recipe.shape == SHAPE_WIDER     ? 2 * threads
                              : chooser->recipe.shape == SHAPE_SMALLER ? threads / 2
                                                                       : threads);
    return true;
}
