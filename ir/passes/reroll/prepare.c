/* Makes copies alike, where the steps have left differences that mean nothing to the vendor's compiler.
 *
 *     at = i * n + (j - 1)
 *     count = 1                                 x_value = x[i * n + j - 1]
 *     x_value = x[at]                           x_value_1 = x[i * n + j]
 *     y = x_value                        =>     count = 2
 *     x_value_1 = x[at + 1]                     stored = exp(x_value)
 *     count = 2                                 stored_1 = exp(x_value_1)
 *     out[i:i + 2] = exp(y), exp(x_value_1)     out[i:i + 2] = stored, stored_1
 */
#include "ir/analysis/values.h"
#include "ir/passes/reroll/reroll.h"

enum {
    SHORTEST_BLOCK = 4,   /* statements. A shorter one is left as it is */
    LARGEST_IN_PLACE = 1, /* operations in a lane that stays in its wide store */
    LARGEST_COUNTER = 7,  /* nodes of a sum that is written out wherever it is read */
    FARTHEST = 1 << 20    /* that a constant may move an offset, and leave it far from overflowing */
};

bool variable_is_named(const struct variable *variable, const char *ending)
{
    return text_equal(strrchr(variable->name, '.'), ending);
}

/* ---- Offsets ---- */

static struct expr *without_constant(struct arena *arena, struct expr *expr, wide_int *constant)
{
    bool adds = expr_is_op(expr, OP_ADD);
    if ((!adds && !expr_is_op(expr, OP_SUBTRACT)) || !type_is_signed(expr->type))
        return expr;
    struct expr *left = expr->operands[0], *right = expr->operands[1];
    if (expr_is_integer(right) && right->range.low < FARTHEST && right->range.low > -FARTHEST) {
        *constant += adds ? right->range.low : -right->range.low;
        return without_constant(arena, left, constant);
    }
    if (!adds || !expr->address)
        return expr;
    struct expr *operands[] = {without_constant(arena, left, constant), without_constant(arena, right, constant)};
    return operands[0] == left && operands[1] == right ? expr : expr_rebuild(arena, expr, operands);
}

struct expr *offset_with_constant_last(struct arena *arena, struct expr *offset)
{
    wide_int constant = 0;
    struct expr *rest = without_constant(arena, offset, &constant);
    return expr_address(arena, OP_ADD, rest, expr_integer(arena, offset->type, constant));
}

/* ---- Bounds ---- */

struct bounds {
    struct kernel *kernel;
    struct block *block;
    const struct memory *memory;
    LIST(struct stmt *) known;
};

static bool is_not_given(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_THREAD || (expr->kind == EXPR_VARIABLE && expr->variable->role != VARIABLE_PARAMETER);
}

/* A load that the source does not make is held within its array by a minimum, which is as long as a line. */
static struct expr *name_bound(struct expr *expr, void *state)
{
    struct bounds *bounds = state;
    struct arena *arena = bounds->kernel->arena;
    struct expr *bound = expr_is_op(expr, OP_MIN) ? expr->operands[1] : NULL;
    if (!bound || bound->type != KRN_UINT32 || !expr_is_op(bound, OP_BIT_AND) || bound->loads ||
        value_may_trap(bound) || expr_find(bound, is_not_given, NULL))
        return expr;
    int index = 0;
    while (index < bounds->known.count && !expr_equal(bounds->known.items[index]->operands[0], bound))
        index++;
    if (index == bounds->known.count) {
        struct variable *last = ir_variable(bounds->kernel, arena_format(arena, "%s.last", bounds->memory->name),
                                            bound->type, VARIABLE_NAMED);
        PUSH(arena, bounds->known, block_assign(arena, bounds->block, (struct position){0}, last, bound));
    }
    return expr_rebuild(
        arena, expr, (struct expr *[]){expr->operands[0], expr_variable(arena, bounds->known.items[index]->variable)});
}

static struct expr *name_bounds_of_load(struct expr *expr, void *state)
{
    struct bounds *bounds = state;
    if (expr->kind != EXPR_LOAD || expr->count > 1 || expr->memory->argument < 0)
        return expr;
    bounds->memory = expr->memory;
    struct expr *offset = expr_rewrite(bounds->kernel->arena, expr->operands[0], name_bound, bounds);
    return offset == expr->operands[0] ? expr : expr_rebuild(bounds->kernel->arena, expr, &offset);
}

static void name_bounds(struct kernel *kernel)
{
    struct block rest = kernel->entry->body;
    struct bounds bounds = {.kernel = kernel, .block = &kernel->entry->body};
    kernel->entry->body = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        stmt_rewrite(kernel->arena, stmt, name_bounds_of_load, &bounds);
        block_append(bounds.block, stmt);
    }
}

/* ---- The whole ---- */

struct preparer {
    struct roller *roller;
    struct arena *arena;
    int variables;        /* the tables are for so many */
    struct expr **values; /* by variable: what takes its place */
    struct stmt **unread; /* by variable: its last assignment, if nothing has read it since */
    int *stretches;       /* by variable: the stretch that holds that assignment */
    int stretch;          /* of statements with no jump, which is at hand */
    int stretch_count;
};

static struct expr *replace(struct expr *expr, void *state)
{
    const struct preparer *preparer = state;
    if (expr->kind != EXPR_VARIABLE || expr->variable->id >= preparer->variables)
        return expr;
    preparer->unread[expr->variable->id] = NULL;
    return preparer->values[expr->variable->id] ? preparer->values[expr->variable->id] : expr;
}

static void drop(struct stmt *stmt)
{
    stmt_replace(stmt, (struct block){0});
}

static void note_assignment(struct preparer *preparer, struct stmt *stmt)
{
    int id = stmt->variable->id;
    if (preparer->unread[id] && preparer->stretches[id] == preparer->stretch)
        drop(preparer->unread[id]);
    preparer->unread[id] = stmt;
    preparer->stretches[id] = preparer->stretch;
}

static bool is_held(const struct expr *lane)
{
    return lane->kind == EXPR_VARIABLE && text_equal(lane->variable->name, "stored");
}

static int operations_in(const struct expr *expr)
{
    int count = expr->count && !piece_of(expr).variable;
    for (int i = 0, own = count; own && i < expr->count; i++)
        count += operations_in(expr->operands[i]);
    return count;
}

struct holder {
    struct kernel *kernel;
    struct block *block;
    const struct stmt *store;
    bool is_needed;
};

static struct expr *measure_lane(struct expr *lane, void *state)
{
    ((struct holder *)state)->is_needed |=
        is_held(lane) || operations_in(lane) > LARGEST_IN_PLACE || test_hides_branch(lane, NULL);
    return lane;
}

static struct expr *hold_lane(struct expr *lane, void *state)
{
    struct holder *holder = state;
    struct arena *arena = holder->kernel->arena;
    if (!is_held(lane)) {
        struct variable *held = ir_variable(holder->kernel, "stored", lane->type, VARIABLE_NAMED);
        block_assign(arena, holder->block, holder->store->position, held, lane)->repetition = holder->store->repetition;
        lane = expr_variable(arena, held);
    }
    /* Cleaning up would fold a temporary into the store again. */
    lane->variable->role = VARIABLE_NAMED;
    return lane;
}

/* Gives each lane of a wide store a statement of its own, unless all are short. */
static void hold_lanes(struct preparer *preparer, struct block *block, struct stmt *store)
{
    struct holder holder = {preparer->roller->kernel, block, store, false};
    if (lanes_rewrite(preparer->arena, store->memory, store->operands[1], measure_lane, &holder) && holder.is_needed)
        store->operands[1] = lanes_rewrite(preparer->arena, store->memory, store->operands[1], hold_lane, &holder);
}

static bool is_short(const struct block *block)
{
    int count = 0;
    for (const struct stmt *stmt = block->first; stmt && count < SHORTEST_BLOCK; stmt = stmt->next)
        count++;
    return count < SHORTEST_BLOCK;
}

static struct expr *tidy_load(struct expr *expr, void *arena)
{
    if (expr->kind != EXPR_LOAD || expr->count > 1)
        return expr;
    return expr_rebuild(arena, expr, (struct expr *[]){offset_with_constant_last(arena, expr->operands[0])});
}

static bool is_no_part_of_sum(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->count && !expr_is_op(expr, OP_ADD) && !expr_is_op(expr, OP_SUBTRACT);
}

/* An offset, or the counter of a team member's turn. An array of either would hide that it goes up in equal steps. */
static bool is_better_in_place(const struct stmt *stmt)
{
    const struct expr *value = stmt->operands[0];
    return stmt->variable->settled &&
           (variable_is_named(stmt->variable, ".at") ||
            (repetition_find(stmt->repetition, "turn") && type_is_integer(value->type) && value->count &&
             value->size <= LARGEST_COUNTER && !expr_find(value, is_no_part_of_sum, NULL)));
}

static void prepare_block(struct preparer *preparer, struct block *block)
{
    struct arena *arena = preparer->arena;
    struct block rest = *block;
    bool is_left = is_short(block);
    *block = (struct block){0};
    preparer->stretch = ++preparer->stretch_count;
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        for (int i = 0; i < stmt->count; i++)
            stmt->operands[i] = expr_rewrite(arena, stmt->operands[i], replace, preparer);
        if (stmt->kind == STMT_ASSIGN && !is_left && is_better_in_place(stmt)) {
            preparer->values[stmt->variable->id] = stmt->operands[0];
            drop(stmt);
        } else if (stmt->kind == STMT_ASSIGN) {
            note_assignment(preparer, stmt);
            stmt->operands[0] = is_left ? stmt->operands[0] : tidy_load(stmt->operands[0], arena);
        } else if (stmt->kind == STMT_STORE) {
            stmt->operands[0] = is_left ? stmt->operands[0] : offset_with_constant_last(arena, stmt->operands[0]);
            hold_lanes(preparer, block, stmt);
        } else {
            prepare_block(preparer, &stmt->body);
            prepare_block(preparer, &stmt->otherwise);
            preparer->stretch = ++preparer->stretch_count;
        }
        block_append(block, stmt);
    }
}

void scopes_dissolve(struct block *block)
{
    struct block rest = *block;
    const char *remark = NULL;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        remark = stmt->remark ? stmt->remark : remark;
        if (stmt->kind == STMT_SCOPE && !stmt->label) {
            block_splice(&stmt->body, rest);
            rest = stmt->body;
            continue;
        }
        stmt->remark = remark;
        remark = NULL;
        scopes_dissolve(&stmt->body);
        scopes_dissolve(&stmt->otherwise);
        block_append(block, stmt);
    }
}

void copies_prepare(struct roller *roller)
{
    struct kernel *kernel = roller->kernel;
    int variables = kernel->variables.count;
    struct preparer preparer = {.roller = roller,
                                .arena = roller->arena,
                                .variables = variables,
                                .values = NEW_ARRAY(roller->arena, struct expr *, variables),
                                .unread = NEW_ARRAY(roller->arena, struct stmt *, variables),
                                .stretches = NEW_ARRAY(roller->arena, int, variables)};
    prepare_block(&preparer, &kernel->entry->body);
    scopes_dissolve(&kernel->entry->body);
    name_bounds(kernel);
    usage_count(kernel);
    windows_gather(roller, &kernel->entry->body);
    scopes_dissolve(&kernel->entry->body);
    clean_up(kernel);
}
