/* Decides whether a shadow is gathered, and finds the statements that each of its sites needs. */
#include "ir/gradient/gathers.h"

/* Each group computes its slice anew, so beyond this many nodes in all the atomics cost less. */
enum { LARGEST_GATHER = 1500 };

static bool is_unsteady_load(const struct expr *expr, void *is_steady_memory)
{
    return expr->kind == EXPR_LOAD && !((bool *)is_steady_memory)[expr->memory->id];
}

static bool is_flagged(const struct expr *expr, void *flags)
{
    return expr->kind == EXPR_VARIABLE && ((bool *)flags)[expr->variable->id];
}

/* A costly value that is not defined in one place, and so cannot be spilled itself. */
static bool is_flagged_merge(const struct expr *expr, void *flags)
{
    return is_flagged(expr, flags) && !expr->variable->definition;
}

static bool cannot_repeat(const struct gatherer *gatherer, const struct stmt *stmt)
{
    for (int i = 0; i < stmt->count; i++)
        if (expr_find(stmt->operands[i], is_unsteady_load, gatherer->is_steady_memory))
            return true;
    return stmt->kind == STMT_EFFECT;
}

void gatherer_find_costly(struct gatherer *gatherer)
{
    const struct kernel *kernel = gatherer->deriver->kernel;
    gatherer->is_costly = NEW_ARRAY(kernel->arena, bool, kernel->variables.count);
    for (int i = 0; i < gatherer->outline->lines.count; i++) {
        const struct line *line = &gatherer->outline->lines.items[i];
        const struct stmt *stmt = line->stmt;
        if (stmt->variable && stmt->kind != STMT_RANGE)
            gatherer->is_costly[stmt->variable->id] |= line->loop != NO_LINE || cannot_repeat(gatherer, stmt) ||
                                                       expr_find(stmt->operands[0], is_flagged, gatherer->is_costly);
    }
}

struct slicer {
    const struct gatherer *gatherer;
    const struct line *lines;
    int last;         /* the group's last site */
    bool spills_late; /* the last costly value before the site, and not the first */
    enum slice_part *parts;
    bool *is_needed; /* by variable */
    int *homes;      /* by variable: 2 more than the innermost loop around the site that assigns it, or 0 */
    int nodes;
};

static bool need_variable(const struct expr *expr, void *state)
{
    struct slicer *slicer = state;
    slicer->nodes++;
    if (expr->kind == EXPR_VARIABLE)
        slicer->is_needed[expr->variable->id] = true;
    return false;
}

static bool need_value(struct slicer *slicer, const struct expr *value)
{
    expr_find(value, need_variable, slicer);
    return !expr_find(value, is_unsteady_load, slicer->gatherer->is_steady_memory);
}

static bool is_around(const struct slicer *slicer, int line)
{
    return line == NO_LINE || outline_holds(slicer->gatherer->outline, line, slicer->last);
}

static bool should_spill(const struct slicer *slicer, const struct line *line)
{
    const struct gatherer *gatherer = slicer->gatherer;
    const struct variable *variable = line->stmt->variable;
    return line->loop == NO_LINE && variable->assignments == 1 && gatherer->is_costly[variable->id] &&
           (slicer->spills_late || cannot_repeat(gatherer, line->stmt) ||
            expr_find(line->stmt->operands[0], is_flagged_merge, gatherer->is_costly));
}

/* Takes the line and the control around it. False if a gather cannot run it before the site. */
static bool take_line(struct slicer *slicer, int line)
{
    const struct line *lines = slicer->lines;
    const struct variable *variable = lines[line].stmt->variable;
    int home = lines[line].loop;
    while (!is_around(slicer, home))
        home = lines[home].loop;
    if (line > slicer->last || (variable && slicer->homes[variable->id] && slicer->homes[variable->id] != home + 2))
        return false;
    if (variable)
        slicer->homes[variable->id] = home + 2;
    if (variable && should_spill(slicer, &lines[line]))
        slicer->parts[line] = SLICE_SPILLS;
    for (;; line = lines[line].parent) {
        const struct stmt *stmt = lines[line].stmt;
        for (int i = 0; !slicer->parts[line] && i < stmt->count; i++)
            if (stmt->kind == STMT_EFFECT || !need_value(slicer, stmt->operands[i]))
                return false;
        slicer->parts[line] = slicer->parts[line] ? slicer->parts[line] : SLICE_COMPUTES;
        if (is_around(slicer, lines[line].parent))
            break;
    }
    int beside = slicer->last;
    while (lines[beside].parent != lines[line].parent)
        beside = lines[beside].parent;
    return lines[line].parent != NO_LINE && lines[beside].is_otherwise == lines[line].is_otherwise;
}

static bool need_path(struct slicer *slicer, const struct inversion *inversion)
{
    bool is_possible = true;
    for (int line = slicer->lines[slicer->last].parent; line != NO_LINE; line = slicer->lines[line].parent) {
        const struct stmt *stmt = slicer->lines[line].stmt;
        is_possible &=
            !slicer->gatherer->is_ordered[line] && (stmt->kind != STMT_IF || need_value(slicer, stmt->operands[0]));
    }
    for (int i = 0; i < inversion->indices.count; i++) {
        const struct index *index = inversion->indices.items[i];
        if (!index->limits.count)
            is_possible &= index->solution && need_value(slicer, index->loop->operands[1]);
    }
    return is_possible;
}

static bool slice(struct slicer *slicer, const struct gather *gather, const struct site_group *group)
{
    const struct kernel *kernel = slicer->gatherer->deriver->kernel;
    int count = slicer->gatherer->outline->lines.count;
    const struct inversion *inversion = &group->sites.items[0]->inversion;
    slicer->last = group->sites.items[group->sites.count - 1]->line;
    slicer->parts = NEW_ARRAY(kernel->arena, enum slice_part, count);
    slicer->is_needed = NEW_ARRAY(kernel->arena, bool, kernel->variables.count);
    slicer->homes = NEW_ARRAY(kernel->arena, int, kernel->variables.count);
    bool is_possible = need_path(slicer, inversion);
    for (int i = 0; i < group->sites.count; i++)
        is_possible &= need_value(slicer, slicer->lines[group->sites.items[i]->line].stmt->operands[1]);
    for (int axis = 0; axis < inversion->rank; axis++)
        if (gather->has_threads[axis] && inversion->roles[axis] != AXIS_SOLVED)
            is_possible &= need_value(slicer, inversion->subscripts[axis]) && !inversion_has_free(inversion);
    for (bool has_grown = is_possible; has_grown;) {
        has_grown = false;
        for (int line = count - 1; is_possible && line >= 0; line--) {
            const struct stmt *stmt = slicer->lines[line].stmt;
            bool is_needed = stmt->kind == STMT_BREAK
                                 ? slicer->parts[slicer->lines[line].loop] != SLICE_OMITS
                                 : stmt->variable && stmt->kind != STMT_RANGE && slicer->is_needed[stmt->variable->id];
            if (is_needed && !slicer->parts[line])
                has_grown = is_possible = take_line(slicer, line);
        }
    }
    return is_possible && slicer->nodes <= LARGEST_GATHER;
}

/* Gives the bytes that a thread spills, or -1 if some group has no slice. */
static int slice_all(const struct gatherer *gatherer, struct gather *gather, bool spills_late)
{
    struct slicer slicer = {.gatherer = gatherer, .lines = gatherer->outline->lines.items, .spills_late = spills_late};
    int bytes = 0;
    for (int i = 0; i < gather->groups.count; i++) {
        if (!slice(&slicer, gather, &gather->groups.items[i]))
            return -1;
        gather->groups.items[i].parts = slicer.parts;
    }
    for (int line = 0; line < gatherer->outline->lines.count; line++) {
        bool is_spilled = false;
        for (int i = 0; i < gather->groups.count; i++)
            is_spilled |= gather->groups.items[i].parts[line] == SLICE_SPILLS;
        bytes += is_spilled ? type_size(slicer.lines[line].stmt->variable->type) : 0;
    }
    return bytes;
}

static bool are_alike(const struct gatherer *gatherer, const struct gather *gather, const struct site *one,
                      const struct site *other)
{
    const struct line *lines = gatherer->outline->lines.items;
    bool is_alike = lines[one->line].parent == lines[other->line].parent &&
                    lines[one->line].is_otherwise == lines[other->line].is_otherwise;
    for (int axis = 0; axis < one->inversion.rank; axis++)
        is_alike &= !gather->has_threads[axis] ||
                    expr_equal(one->inversion.subscripts[axis], other->inversion.subscripts[axis]);
    return is_alike;
}

static void group_sites(const struct gatherer *gatherer, struct gather *gather)
{
    struct arena *arena = gatherer->deriver->arena;
    for (struct site *site = gather->sites.items; site < gather->sites.items + gather->sites.count; site++) {
        int group = 0;
        while (group < gather->groups.count &&
               !are_alike(gatherer, gather, gather->groups.items[group].sites.items[0], site))
            group++;
        if (group == gather->groups.count)
            PUSH(arena, gather->groups, (struct site_group){0});
        PUSH(arena, gather->groups.items[group].sites, site);
    }
}

const struct index *group_first_shared(const struct site_group *group)
{
    const struct inversion *inversion = &group->sites.items[0]->inversion;
    const struct index *counter = NULL;
    for (int i = 0; i < inversion->indices.count; i++) {
        const struct index *index = inversion->indices.items[i];
        if (index_is_free(index) && !index->loop)
            return index;
        counter = !counter && index_is_free(index) && !expr_is_integer(index->limits.items[0]) ? index : counter;
    }
    return counter;
}

bool gather_plan(const struct gatherer *gatherer, struct gather *gather)
{
    bool is_solved[KRN_MAX_RANK] = {0}, has_threads = false;
    for (const struct site *site = gather->sites.items; site < gather->sites.items + gather->sites.count; site++)
        for (int axis = 0; axis < site->inversion.rank; axis++) {
            if (site->inversion.is_wasteful)
                return false;
            has_threads |= gather->has_threads[axis] |= site->inversion.roles[axis] != AXIS_FIXED;
            is_solved[axis] |= site->inversion.roles[axis] == AXIS_SOLVED;
        }
    if (!has_threads || memcmp(is_solved, gather->has_threads, sizeof is_solved) != 0)
        return false;
    group_sites(gatherer, gather);
    int early = slice_all(gatherer, gather, false), late = slice_all(gatherer, gather, true);
    if (early >= 0 && (late < 0 || early < late))
        slice_all(gatherer, gather, false);
    for (int i = 0; (early >= 0 || late >= 0) && i < gather->groups.count; i++)
        gather->is_chunked |= (derived(gatherer->deriver, gather->memory)->flags & DERIVE_FEW) &&
                              group_first_shared(&gather->groups.items[i]);
    return early >= 0 || late >= 0;
}
