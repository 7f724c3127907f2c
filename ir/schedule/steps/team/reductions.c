/* Finds what a loop computes in a way that any order of its trips would, and merges the members' parts of it.
 *
 * A selection is exact: a NaN is never chosen, and of equal values, such as two zeros, the trip's number decides. */
#include <math.h>

#include "ir/analysis/interval.h"
#include "ir/schedule/steps/team/team.h"

/* ---- Finding ---- */

struct search {
    struct variable *variable;
    int reads, assignments;
    bool has_op;
    enum op op;
    struct stmt *selection;
};

static bool is_the_variable(const struct expr *expr, const struct variable *variable)
{
    return expr->kind == EXPR_VARIABLE && expr->variable == variable;
}

static bool count_read(const struct expr *expr, void *state)
{
    struct search *search = state;
    search->reads += is_the_variable(expr, search->variable);
    return false;
}

static bool count_use(const struct stmt *stmt, void *state)
{
    struct search *search = state;
    search->assignments += stmt->variable == search->variable;
    for (int i = 0; i < stmt->count; i++)
        expr_find(stmt->operands[i], count_read, search);
    return false;
}

static struct search uses_in(const struct block *block, struct variable *variable)
{
    struct search search = {.variable = variable};
    block_find(block, count_use, &search);
    return search;
}

/* Of two zeros, CUDA's minimum and maximum prefer one by its sign. OpenCL's may go by its place. */
static bool is_associative(const struct kernel *kernel, enum op op, const struct variable *variable)
{
    krn_type type = variable->type;
    if (op == OP_MIN || op == OP_MAX)
        return !type_is_float(type) || kernel->request->target->language == LANGUAGE_CUDA || kernel->fast_math;
    if (op == OP_ADD)
        return !type_is_float(type) || ((kernel->fast_math || variable->adds_in_any_order) && !type_is_half(type));
    return op == OP_BIT_AND || op == OP_BIT_OR || op == OP_BIT_XOR;
}

/* Whether the value is the variable combined with another, which does not read it. */
static bool find_op(const struct expr *value, const struct variable *variable, enum op *op)
{
    if (value->type == KRN_BOOL && value->kind == EXPR_CONSTANT) {
        *op = value->range.low ? OP_BIT_OR : OP_BIT_AND;
        return true;
    }
    *op = OP_ADD;
    if (expr_is_op(value, OP_FUSED))
        return is_the_variable(value->operands[2], variable);
    if (value->kind != EXPR_OPERATION || value->count != 2)
        return false;
    *op = value->op == OP_SUBTRACT ? OP_ADD : value->op;
    for (int side = 0; side < (value->op == OP_SUBTRACT ? 1 : 2); side++)
        if (is_the_variable(value->operands[side], variable) && !expr_reads(value->operands[!side], variable))
            return true;
    return false;
}

static bool breaks_combining(const struct stmt *stmt, void *state)
{
    struct search *search = state;
    enum op op;
    if (stmt->variable != search->variable)
        return false;
    if (stmt->kind != STMT_ASSIGN || !find_op(stmt->operands[0], search->variable, &op) ||
        (search->has_op && op != search->op))
        return true;
    search->has_op = true;
    search->op = op;
    search->reads += stmt->operands[0]->count > 0;
    return false;
}

static bool find_combining(struct kernel *kernel, struct stmt *loop, struct reduction *reduction)
{
    struct search search = {.variable = reduction->variable};
    if (block_find(&loop->body, breaks_combining, &search))
        return false;
    reduction->op = search.op;
    return search.reads == uses_in(&loop->body, search.variable).reads &&
           is_associative(kernel, search.op, search.variable);
}

/* The comparison with the variable, among those that the condition joins with `and`. */
static const struct expr *find_comparison(const struct expr *condition, const struct variable *variable)
{
    if (expr_is_op(condition, OP_AND)) {
        const struct expr *left = find_comparison(condition->operands[0], variable);
        return left ? left : find_comparison(condition->operands[1], variable);
    }
    bool compares =
        condition->kind == EXPR_OPERATION && op_is_ordering(condition->op) &&
        (is_the_variable(condition->operands[0], variable) || is_the_variable(condition->operands[1], variable));
    return compares ? condition : NULL;
}

/* What follows the comparison in the condition is evaluated for more trips once members select by themselves. */
static bool is_safe_condition(const struct expr *condition, const struct variable *variable)
{
    if (!expr_is_op(condition, OP_AND))
        return true;
    const struct expr *left = condition->operands[0], *right = condition->operands[1];
    return find_comparison(left, variable)
               ? !right->loads && !value_may_trap(right) && is_safe_condition(left, variable)
               : is_safe_condition(right, variable);
}

static void find_selection(struct stmt *stmt, void *state)
{
    struct search *search = state;
    if (stmt->kind == STMT_IF && !stmt->otherwise.first && find_comparison(stmt->operands[0], search->variable))
        search->selection = stmt;
}

static enum op mirrored(enum op op)
{
    return op == OP_LESS         ? OP_GREATER
           : op == OP_GREATER    ? OP_LESS
           : op == OP_LESS_EQUAL ? OP_GREATER_EQUAL
                                 : OP_LESS_EQUAL;
}

/* A member selects in trips where the source does not, so the branch may compute nothing that could fail there. */
static bool find_selecting(struct kernel *kernel, struct stmt *loop, const bool *is_carried,
                           struct reduction *reduction)
{
    struct variable *variable = reduction->variable;
    struct search search = uses_in(&loop->body, variable);
    block_change(&loop->body, find_selection, &search);
    if (!search.selection || search.reads != 1 || search.assignments != 1)
        return false;
    const struct expr *condition = search.selection->operands[0], *comparison = find_comparison(condition, variable);
    bool is_first = is_the_variable(comparison->operands[0], variable), takes_value = false;
    struct expr *value = comparison->operands[is_first];
    for (const struct stmt *stmt = search.selection->body.first; stmt; stmt = stmt->next) {
        if (stmt->kind != STMT_ASSIGN)
            return false;
        struct search own = uses_in(&loop->body, stmt->variable);
        bool is_value = expr_equal(stmt->operands[0], value);
        if (!is_value && (stmt->operands[0]->loads || value_may_trap(stmt->operands[0])))
            return false;
        if (stmt->variable == variable)
            takes_value = is_value;
        else if (is_carried[stmt->variable->id] && !own.reads && own.assignments == 1)
            PUSH(kernel->arena, reduction->companions, stmt->variable);
        else if (!stmt->variable->definition)
            return false;
    }
    reduction->selection = search.selection;
    reduction->op = is_first ? mirrored(comparison->op) : comparison->op;
    return takes_value && is_safe_condition(condition, variable);
}

struct reductions reductions_find(struct kernel *kernel, struct stmt *loop, bool *is_carried)
{
    struct reductions found = {0};
    /* Selections go first, since a flag among their companions looks like a reduction of its own. */
    for (int selects = 1; selects >= 0; selects--) {
        for (int i = 0; i < kernel->variables.count; i++) {
            struct reduction reduction = {.variable = kernel->variables.items[i]};
            if (!is_carried[i] || !(selects ? find_selecting(kernel, loop, is_carried, &reduction)
                                            : find_combining(kernel, loop, &reduction)))
                continue;
            is_carried[i] = false;
            for (int j = 0; j < reduction.companions.count; j++)
                is_carried[reduction.companions.items[j]->id] = false;
            PUSH(kernel->arena, found.list, reduction);
        }
    }
    return found;
}

/* ---- Sharing ---- */

struct renaming {
    struct variable *from, *to;
};

static void rename_target(struct stmt *stmt, void *state)
{
    const struct renaming *renaming = state;
    stmt->variable = stmt->variable == renaming->from ? renaming->to : stmt->variable;
}

struct sharer {
    struct section *section;
    struct block *before, *after, *merge;
    struct expr *turn; /* the member whose part the owner is merging */
};

static struct expr *part_offset(const struct section *section, struct expr *slot, struct expr *member)
{
    struct expr *pitch = expr_int64(section->arena, section->members | 1);
    return expr_address(section->arena, OP_ADD, expr_address(section->arena, OP_MULTIPLY, slot, pitch), member);
}

/* Has the head update a member's own copy. Returns that copy's last value, as the owner reads it. */
static struct expr *share_variable(struct sharer *sharer, struct variable *variable, struct expr *start,
                                   bool keeps_range)
{
    struct section *section = sharer->section;
    struct arena *arena = section->arena;
    struct kernel *kernel = section->scheduler->kernel;
    struct renaming renaming = {
        variable, ir_variable(kernel, arena_format(arena, "%s.part", variable->name), variable->type, VARIABLE_NAMED)};
    struct expr *own = expr_variable(arena, renaming.to);
    block_substitute(arena, &section->slices.head, variable, own);
    block_change(&section->slices.head, rename_target, &renaming);
    block_assign(arena, sharer->before, section->position, renaming.to, start);
    struct memory *parts = together_memory(section->scheduler, arena_format(arena, "%s.parts", variable->name),
                                           keeps_range ? section_storage(variable) : variable->type,
                                           section->slots * (section->members | 1));
    block_store(arena, sharer->after, section->position, parts, part_offset(section, section->slot, section->member),
                expr_cast(arena, parts->type, own));
    struct expr *offset = part_offset(section, expr_thread(arena, THREAD_LOCAL, 0), sharer->turn);
    struct expr *part =
        together_name(section->scheduler, sharer->merge, renaming.to->name,
                      expr_cast(arena, variable->type, expr_load(arena, parts, parts->type, 0, offset)));
    if (keeps_range)
        part->variable->limit = interval_join(variable->range, (struct interval){0, 0});
    return part;
}

/* A minimum or a maximum of floats skips NaN. */
static struct expr *identity(struct arena *arena, enum op op, krn_type type)
{
    if (type_is_float(type))
        return expr_real(arena, type, op == OP_ADD ? -0.0 : NAN);
    return expr_integer(arena, type,
                        op == OP_MIN   ? type_highest(type)
                        : op == OP_MAX ? type_lowest(type)
                                       : -(op == OP_BIT_AND));
}

static struct expr *worst(struct arena *arena, enum op ordering, krn_type type)
{
    return type_is_float(type) ? expr_real(arena, type, op_is_less(ordering) ? INFINITY : -INFINITY)
                               : identity(arena, op_is_less(ordering) ? OP_MIN : OP_MAX, type);
}

static void share_combining(struct sharer *sharer, const struct reduction *reduction)
{
    struct section *section = sharer->section;
    struct arena *arena = section->arena;
    struct variable *variable = reduction->variable;
    struct expr *part = share_variable(sharer, variable, identity(arena, reduction->op, variable->type), false);
    block_assign(arena, sharer->merge, section->position, variable,
                 expr_binary(arena, reduction->op, expr_variable(arena, variable), part));
}

/* Members start from the worst value, and so need not wait for the owner's, which counts as trip -1. */
static void share_selection(struct sharer *sharer, const struct reduction *reduction, struct block *merging)
{
    struct section *section = sharer->section;
    struct arena *arena = section->arena;
    struct position position = section->position;
    struct expr *none = expr_int64(arena, -1);
    struct variable *chosen = ir_variable(section->scheduler->kernel, "chosen", KRN_INT64, VARIABLE_NAMED);
    chosen->range = (struct interval){-1, section->count->range.high};
    block_assign(arena, merging, position, chosen, none);
    block_assign(arena, &reduction->selection->body, position, chosen, expr_variable(arena, section->number));

    struct expr *trip = share_variable(sharer, chosen, none, true), *so_far = expr_variable(arena, chosen);
    struct expr *part =
        share_variable(sharer, reduction->variable, worst(arena, reduction->op, reduction->variable->type), false);
    struct expr *best = expr_variable(arena, reduction->variable);
    bool is_strict = reduction->op == OP_LESS || reduction->op == OP_GREATER;
    struct expr *wins_tie = expr_binary(arena, OP_BIT_AND, expr_binary(arena, OP_EQUAL, part, best),
                                        expr_binary(arena, is_strict ? OP_LESS : OP_GREATER, trip, so_far));
    struct expr *wins = expr_binary(
        arena, OP_BIT_OR, expr_binary(arena, op_is_less(reduction->op) ? OP_LESS : OP_GREATER, part, best), wins_tie);
    struct block taking = {0};
    block_assign(arena, &taking, position, chosen, trip);
    block_assign(arena, &taking, position, reduction->variable, part);
    for (int i = 0; i < reduction->companions.count; i++) {
        struct variable *companion = reduction->companions.items[i];
        block_assign(arena, &taking, position, companion,
                     share_variable(sharer, companion, expr_zero(arena, companion->type), true));
    }
    block_if(arena, sharer->merge, position,
             expr_binary(arena, OP_BIT_AND, expr_binary(arena, OP_GREATER, trip, none), wins))
        ->body = taking;
}

void reduction_share(struct section *section, const struct reduction *reduction, struct block *before,
                     struct block *after, struct block *merging)
{
    struct arena *arena = section->arena;
    struct variable *turn = ir_variable(section->scheduler->kernel, "turn", KRN_INT64, VARIABLE_COUNTER);
    struct block merge = {0};
    struct sharer sharer = {section, before, after, &merge, expr_variable(arena, turn)};
    if (reduction->selection)
        share_selection(&sharer, reduction, merging);
    else
        share_combining(&sharer, reduction);
    block_range(arena, merging, section->position, turn, expr_int64(arena, 0), expr_int64(arena, section->members),
                expr_int64(arena, 1))
        ->body = merge;
}
