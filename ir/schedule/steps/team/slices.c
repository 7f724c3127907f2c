/* Cuts a trip into its head, its chain and its tail. What is "serial" belongs to the chain: a variable that passes from
 * trip to trip, a memory in which trips may meet, and all that depends on either. */
#include "ir/schedule/steps/team/team.h"

/* Up to this many nodes, a later part computes a value from the counter again, and takes no cell for it. */
enum { LARGEST_REPEATED = 40 };

struct slicer {
    struct kernel *kernel;
    struct arena *arena;
    struct slices *slices;
    struct loop_view view;
    bool *is_serial;             /* by variable, for those of the view */
    bool *is_ordered, *has_tail; /* by memory */
    bool *is_free;               /* by memory: its accesses may go in any part, in any order */
    bool changed;
    LIST(int) visible; /* the cells whose sources are in scope */
};

/* ---- Preparing the copy ---- */

/* `if c: ...; continue` and the rest become two sides of one branch. */
static void nest_continues(struct block *block)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest)) && stmt->kind != STMT_CONTINUE;) {
        bool leaves = block_jumps(&stmt->body) || block_jumps(&stmt->otherwise);
        if (stmt->kind == STMT_IF && (leaves || !rest.first)) {
            block_splice(block_jumps(&stmt->body) ? &stmt->otherwise : &stmt->body, rest);
            rest = (struct block){0};
            nest_continues(&stmt->body);
            nest_continues(&stmt->otherwise);
        }
        block_append(block, stmt);
    }
}

/* Each jump of that kind clears the flag, and what follows it runs only while the flag is set. Says whether any did. */
static bool clear_flag_at_jumps(struct arena *arena, struct block *block, enum stmt_kind kind, struct variable *flag)
{
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        struct block clearing = {0}, rest = {stmt->next, stmt->next ? block->last : NULL};
        bool jumps = stmt->kind == kind;
        if (jumps) {
            block_assign(arena, &clearing, stmt->position, flag, expr_boolean(arena, false));
            stmt_replace(stmt, clearing);
        } else if (!stmt_is_loop(stmt)) {
            jumps = clear_flag_at_jumps(arena, &stmt->body, kind, flag);
            jumps |= clear_flag_at_jumps(arena, &stmt->otherwise, kind, flag);
        }
        if (!jumps)
            continue;
        stmt->next = NULL;
        block->last = stmt;
        clear_flag_at_jumps(arena, &rest, kind, flag);
        if (rest.first)
            block_if(arena, block, stmt->position, expr_variable(arena, flag))->body = rest;
        return true;
    }
    return false;
}

static void remove_continues(struct kernel *kernel, struct stmt *loop)
{
    nest_continues(&loop->body);
    if (!block_has_loop_jump(&loop->body, STMT_CONTINUE))
        return;
    struct variable *goes_on = ir_variable(kernel, "goes_on", KRN_BOOL, VARIABLE_NAMED);
    struct block body = {0};
    block_assign(kernel->arena, &body, loop->position, goes_on, expr_boolean(kernel->arena, true));
    clear_flag_at_jumps(kernel->arena, &loop->body, STMT_CONTINUE, goes_on);
    block_splice(&body, loop->body);
    loop->body = body;
}

/* The members cannot know which trips the source makes, so they get only the loads that are safe in any. */
static struct variable *remove_breaks(struct kernel *kernel, struct stmt *loop)
{
    if (!block_has_loop_jump(&loop->body, STMT_BREAK))
        return NULL;
    struct variable *is_running = ir_variable(kernel, "is_running", KRN_BOOL, VARIABLE_NAMED);
    struct block body = {0};
    clear_flag_at_jumps(kernel->arena, &loop->body, STMT_BREAK, is_running);
    block_if(kernel->arena, &body, loop->position, expr_variable(kernel->arena, is_running))->body = loop->body;
    loop->body = body;
    preload_loop(kernel, loop, false);
    for (struct stmt *load = loop->body.first; load->kind == STMT_ASSIGN; load = load->next)
        load->variable->definition = load->operands[0];
    return is_running;
}

static struct expr *name_loads_of(struct kernel *kernel, struct block *block, const struct stmt *stmt,
                                  struct expr *expr)
{
    if (!expr->loads)
        return expr;
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(kernel->arena, expr, few);
    for (int i = 0; i < expr->count; i++)
        operands[i] =
            i && expr_short_circuits(expr) ? expr->operands[i] : name_loads_of(kernel, block, stmt, expr->operands[i]);
    expr = expr_rebuild(kernel->arena, expr, operands);
    if (expr->kind != EXPR_LOAD)
        return expr;
    struct variable *variable =
        ir_variable(kernel, arena_format(kernel->arena, "%s.value", expr->memory->name), expr->type, VARIABLE_NAMED);
    variable->definition = expr;
    block_assign(kernel->arena, block, stmt->position, variable, expr);
    return expr_variable(kernel->arena, variable);
}

/* A load that is a statement of its own can be in the head, whatever uses its value. */
static void name_loads(struct kernel *kernel, struct block *block)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        bool is_named = stmt->kind == STMT_ASSIGN && stmt->variable->definition &&
                        stmt->operands[0]->kind == EXPR_LOAD && !stmt->operands[0]->operands[0]->loads;
        for (int i = 0; i < stmt->count && stmt->kind != STMT_WHILE && !is_named; i++)
            stmt->operands[i] = name_loads_of(kernel, block, stmt, stmt->operands[i]);
        if (stmt->kind == STMT_IF) {
            name_loads(kernel, &stmt->body);
            name_loads(kernel, &stmt->otherwise);
        }
        block_append(block, stmt);
    }
}

/* ---- What is serial ---- */

static bool is_serial_variable(const struct slicer *slicer, const struct variable *variable)
{
    return variable->id < slicer->view.variable_count && slicer->is_serial[variable->id];
}

/* What follows a store of the tail must follow it there too, or all of that memory's accesses go to the chain. */
static bool is_serial_memory(struct slicer *slicer, const struct memory *memory)
{
    slicer->changed |= slicer->has_tail[memory->id] && !slicer->is_ordered[memory->id];
    return slicer->is_ordered[memory->id] |= slicer->has_tail[memory->id];
}

static bool is_serial_node(const struct expr *expr, void *slicer)
{
    return expr->kind == EXPR_VARIABLE ? is_serial_variable(slicer, expr->variable)
                                       : expr->kind == EXPR_LOAD && is_serial_memory(slicer, expr->memory);
}

static bool is_serial_value(struct slicer *slicer, const struct expr *expr)
{
    return expr_find(expr, is_serial_node, slicer);
}

static bool is_serial_stmt(const struct stmt *stmt, void *slicer)
{
    bool is_serial = (stmt->variable && is_serial_variable(slicer, stmt->variable)) ||
                     (stmt->memory && is_serial_memory(slicer, stmt->memory));
    for (int i = 0; !is_serial && i < stmt->count; i++)
        is_serial = is_serial_value(slicer, stmt->operands[i]);
    return is_serial;
}

static void mark(struct slicer *slicer, bool *flag)
{
    slicer->changed |= !*flag;
    *flag = true;
}

static bool mark_load(const struct expr *expr, void *state)
{
    struct slicer *slicer = state;
    if (expr->kind == EXPR_LOAD && !slicer->is_free[expr->memory->id])
        mark(slicer, &slicer->is_ordered[expr->memory->id]);
    return false;
}

static bool mark_stmt(const struct stmt *stmt, void *state)
{
    struct slicer *slicer = state;
    if (stmt->variable)
        mark(slicer, &slicer->is_serial[stmt->variable->id]);
    if (stmt->memory && !slicer->is_free[stmt->memory->id])
        mark(slicer, &slicer->is_ordered[stmt->memory->id]);
    for (int i = 0; i < stmt->count; i++)
        expr_find(stmt->operands[i], mark_load, slicer);
    return false;
}

enum part { PART_HEAD, PART_CHAIN, PART_TAIL, PART_EACH /* a branch that each part takes for itself */ };

static bool is_selection(const struct slicer *slicer, const struct stmt *stmt)
{
    for (int i = 0; i < slicer->slices->reductions.list.count; i++)
        if (slicer->slices->reductions.list.items[i].selection == stmt)
            return true;
    return false;
}

static enum part part_of(struct slicer *slicer, const struct stmt *stmt)
{
    if (stmt->kind == STMT_IF && !is_selection(slicer, stmt))
        return is_serial_value(slicer, stmt->operands[0]) ? PART_CHAIN : PART_EACH;
    if (stmt->kind == STMT_STORE && !slicer->is_ordered[stmt->memory->id] &&
        !is_serial_value(slicer, stmt->operands[0]) && is_serial_value(slicer, stmt->operands[1]))
        return PART_TAIL;
    return stmt_find(stmt, is_serial_stmt, slicer) ? PART_CHAIN : PART_HEAD;
}

static void mark_block(struct slicer *slicer, const struct block *block)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        switch (part_of(slicer, stmt)) {
        case PART_HEAD:
            break;
        case PART_CHAIN:
            stmt_find(stmt, mark_stmt, slicer);
            break;
        case PART_TAIL:
            expr_find(stmt->operands[1], mark_load, slicer);
            slicer->has_tail[stmt->memory->id] = true;
            break;
        case PART_EACH:
            mark_block(slicer, &stmt->body);
            mark_block(slicer, &stmt->otherwise);
            break;
        }
    }
}

static bool mark_ticket(const struct stmt *stmt, void *slicer)
{
    return stmt_orders_threads(stmt) && mark_stmt(stmt, slicer);
}

/* A local array is its owner's alone. One that each trip starts anew could be the head's, but `registers` takes most.
 */
static void find_serial(struct slicer *slicer, const struct stmt *original, const struct stmt *loop)
{
    struct kernel *kernel = slicer->kernel;
    for (int i = 0; i < kernel->memories.count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        bool is_private = memory->space == SPACE_PRIVATE;
        slicer->is_free[i] = !is_private && (!loop_writes(&slicer->view, memory) ||
                                             dependence_only_combines(kernel->arena, &loop->body, memory));
        slicer->is_ordered[i] =
            is_private || (!slicer->is_free[i] && !dependence_is_per_trip(kernel, original, memory));
    }
    block_find(&loop->body, mark_ticket, slicer);
    do {
        slicer->changed = false;
        mark_block(slicer, &loop->body);
        memset(slicer->has_tail, 0, sizeof(bool) * (size_t)kernel->memories.count);
    } while (slicer->changed);
}

/* ---- Cutting ---- */

static struct expr *add_cell(struct slicer *slicer, struct block *block, const struct stmt *stmt, struct expr *value,
                             bool is_result)
{
    struct slices *slices = slicer->slices;
    for (int i = 0; !is_result && expr_is_steady(value) && i < slicer->visible.count; i++)
        if (expr_equal(slices->cells.items[slicer->visible.items[i]].value, value))
            return expr_variable(slicer->arena, slices->cells.items[slicer->visible.items[i]].reader);
    const struct expr *named = expr_is_op(value, OP_CAST) ? value->operands[0] : value;
    const char *name = named->kind == EXPR_VARIABLE ? named->variable->name
                       : value->type == KRN_BOOL    ? "taken"
                                                    : "term";
    struct cell cell = {ir_variable(slicer->kernel, name, value->type, VARIABLE_NAMED),
                        ir_variable(slicer->kernel, name, value->type, VARIABLE_NAMED), value, is_result,
                        slices->cells.count};
    block_assign(slicer->arena, block, stmt->position, cell.source, value);
    cell.source->definition = block == &slices->head ? value : NULL;
    cell.reader->definition = value;
    if (!is_result)
        PUSH(slicer->arena, slicer->visible, slices->cells.count);
    PUSH(slicer->arena, slices->cells, cell);
    return expr_variable(slicer->arena, cell.reader);
}

/* The value as a later part sees it. The head computes all that it can, unless the source might not and it could fail.
 */
static struct expr *hand_over(struct slicer *slicer, struct block *head, const struct stmt *stmt, struct expr *expr,
                              bool is_sure)
{
    if (!is_serial_value(slicer, expr)) {
        struct expr *again = loop_express(&slicer->view, expr);
        if (again && !again->loads &&
            (!expr_reads(again, slicer->slices->counter) ||
             (again->size <= LARGEST_REPEATED && !value_is_costly(again))))
            return again;
        if (is_sure || (!expr->loads && !value_may_trap(expr)))
            return add_cell(slicer, head, stmt, expr, false);
    }
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(slicer->arena, expr, few);
    for (int i = 0; i < expr->count; i++)
        operands[i] = hand_over(slicer, head, stmt, expr->operands[i], is_sure && !(i && expr_short_circuits(expr)));
    return expr_rebuild(slicer->arena, expr, operands);
}

static void hand_over_stmt(struct slicer *slicer, struct block *head, struct stmt *stmt, bool is_sure)
{
    for (int i = 0; i < stmt->count; i++)
        stmt->operands[i] = hand_over(slicer, head, stmt, stmt->operands[i], is_sure && stmt->kind != STMT_WHILE);
    for (int side = 0; side < 2; side++)
        for (struct stmt *inner = (side ? stmt->otherwise : stmt->body).first; inner; inner = inner->next)
            hand_over_stmt(slicer, head, inner, false);
}

/* The members take over a function or a division of the chain's values too, since the chain's time is the loop's. */
static struct expr *hand_to_tail(struct slicer *slicer, struct block *chain, const struct stmt *stmt,
                                 struct expr *value)
{
    if (!is_serial_value(slicer, value))
        return value;
    if (!value_is_costly(value) || value->loads || expr_short_circuits(value))
        return add_cell(slicer, chain, stmt, value, true);
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(slicer->arena, value, few);
    for (int i = 0; i < value->count; i++)
        operands[i] = hand_to_tail(slicer, chain, stmt, value->operands[i]);
    return expr_rebuild(slicer->arena, value, operands);
}

static void cut_block(struct slicer *slicer, struct block block, struct block *const parts[3]);

static void cut_branch(struct slicer *slicer, const struct stmt *branch, struct block *const parts[3])
{
    struct block sides[2][3] = {0};
    for (int side = 0; side < 2; side++)
        cut_block(slicer, side ? branch->otherwise : branch->body,
                  (struct block *[]){&sides[side][PART_HEAD], &sides[side][PART_CHAIN], &sides[side][PART_TAIL]});
    struct expr *later = NULL;
    for (int part = PART_TAIL; part >= PART_HEAD; part--) {
        if (!sides[0][part].first && !sides[1][part].first)
            continue;
        if (part != PART_HEAD && !later)
            later = hand_over(slicer, parts[PART_HEAD], branch, branch->operands[0], true);
        struct stmt *copy =
            block_if(slicer->arena, parts[part], branch->position, part == PART_HEAD ? branch->operands[0] : later);
        copy->body = sides[0][part];
        copy->otherwise = sides[1][part];
    }
}

static void cut_block(struct slicer *slicer, struct block block, struct block *const parts[3])
{
    int visible = slicer->visible.count;
    for (struct stmt *stmt; (stmt = block_take(&block));) {
        enum part part = part_of(slicer, stmt);
        if (part == PART_EACH) {
            cut_branch(slicer, stmt, parts);
            continue;
        }
        if (part != PART_HEAD)
            hand_over_stmt(slicer, parts[PART_HEAD], stmt, true);
        if (part == PART_TAIL)
            stmt->operands[1] = hand_to_tail(slicer, parts[PART_CHAIN], stmt, stmt->operands[1]);
        block_append(parts[part], stmt);
    }
    slicer->visible.count = visible;
}

static void find_homes(struct arena *arena, struct slices *slices)
{
    struct cell *cells = slices->cells.items;
    bool *is_taken = NEW_ARRAY(arena, bool, slices->cells.count);
    for (int i = 0; i < slices->cells.count; i++)
        for (int j = 0; cells[i].is_result && cells[i].home == i && j < slices->cells.count; j++)
            if (!cells[j].is_result && !is_taken[j] && cells[j].reader->type == cells[i].reader->type &&
                !block_reads(&slices->tail, cells[j].reader)) {
                cells[i].home = j;
                is_taken[j] = true;
            }
}

void team_slice(struct kernel *kernel, const struct stmt *original, struct slices *slices)
{
    struct arena *arena = kernel->arena;
    struct stmt room, *loop = block_clone(kernel, block_of_one(original, &room), true).first;
    int first_flag = kernel->variables.count;
    remove_continues(kernel, loop);
    *slices = (struct slices){.counter = loop->variable, .is_running = remove_breaks(kernel, loop)};
    struct loop_view view = loop_view_of(kernel, loop);
    bool *is_carried = NEW_ARRAY(arena, bool, view.variable_count);
    for (int i = 0; i < view.variable_count; i++) {
        const struct variable *variable = kernel->variables.items[i];
        is_carried[i] = i >= first_flag ? variable == slices->is_running
                                        : view.is_assigned[i] && variable_is_assignable(variable) &&
                                              !variable->definition && !variable_is_local_to(variable, &original->body);
    }
    slices->reductions = reductions_find(kernel, loop, is_carried);
    name_loads(kernel, &loop->body);
    block_refresh_definitions(&loop->body);

    struct slicer slicer = {.kernel = kernel,
                            .arena = arena,
                            .slices = slices,
                            .view = loop_view_of(kernel, loop),
                            .is_serial = NEW_ARRAY(arena, bool, kernel->variables.count),
                            .is_ordered = NEW_ARRAY(arena, bool, kernel->memories.count),
                            .has_tail = NEW_ARRAY(arena, bool, kernel->memories.count),
                            .is_free = NEW_ARRAY(arena, bool, kernel->memories.count)};
    memcpy(slicer.is_serial, is_carried, sizeof(bool) * (size_t)view.variable_count);
    find_serial(&slicer, original, loop);
    cut_block(&slicer, loop->body, (struct block *[]){&slices->head, &slices->chain, &slices->tail});
    find_homes(arena, slices);
    int kept = 0;
    for (int i = 0; i < slices->reductions.list.count; i++)
        if (!is_serial_variable(&slicer, slices->reductions.list.items[i].variable))
            slices->reductions.list.items[kept++] = slices->reductions.list.items[i];
    slices->reductions.list.count = kept;
}
