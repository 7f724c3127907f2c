/* Fails a thread that uses a local or shared element that was never set. shadows.h defines the terms.
 *
 *                                   tile.unset[t] = 0
 *     tile[t] = a[i]                tile[t] = a[i]
 *     x = tile[k] * 2       =>      x.unset = the origin of this read if tile.unset[k] else 0
 *     if i < n:                     x = tile[k] * 2
 *         out[i] = x                if i < n:
 *                                       if x.unset: fail, at the read
 *                                       out[i] = x
 *
 * To read such an element is no mistake: correct kernels copy tiles that are partly set, and their spare threads
 * compute with the rest. So a value carries its origin through variables, arithmetic and other local and shared arrays.
 * It is *used* where it could be seen from outside: in a store to an argument, an index, an atomic, a print, or a
 * condition. A condition that only chooses between assignments passes its origin on to those. */
#include "ir/checks/shadows.h"

/* A round passes suspicion back over one assignment. To stop early only lets a mistake go unseen. */
enum { MOST_ROUNDS = 16 };

struct tracker {
    struct kernel *kernel;
    struct arena *arena;
    int memory_count;
    struct shadow *shadows;    /* by memory */
    struct variable **origins; /* by variable; NULL for one that is always sound */
    bool has_changed;
    struct position position; /* of the latest statement that has one */
};

/* ---- Statements that only assign ---- */

struct scopes {
    int label;
    const struct scopes *outer;
};

/* A check that inference has made, as of an index. The fault of a `raise` stands under a constant. */
static bool is_guard(const struct stmt *stmt)
{
    const struct stmt *fault = stmt->kind == STMT_IF ? stmt->body.first : NULL;
    return fault && stmt_is_effect(fault, EFFECT_FAULT) && !expr_is_value(stmt->operands[0], 1);
}

static bool only_assigns(const struct stmt *stmt, const struct scopes *scopes)
{
    for (const struct scopes *scope = scopes; scope && stmt->kind == STMT_LEAVE; scope = scope->outer)
        if (scope->label == stmt->label)
            return true;
    if (stmt->kind == STMT_ASSIGN || is_guard(stmt))
        return true;
    if (stmt->kind != STMT_IF && stmt->kind != STMT_SCOPE)
        return false;
    struct scopes inner = {stmt->label, scopes};
    for (int side = 0; side < 2; side++)
        for (const struct stmt *each = side ? stmt->otherwise.first : stmt->body.first; each; each = each->next)
            if (!only_assigns(each, &inner))
                return false;
    return true;
}

/* ---- What may be unset ---- */

static bool is_followed(const struct memory *memory)
{
    return memory->space == SPACE_PRIVATE || memory->starts_unset;
}

static bool is_suspect(const struct expr *expr, void *state)
{
    const struct tracker *tracker = state;
    if (expr->kind == EXPR_LOAD)
        return expr->memory->starts_unset || tracker->shadows[expr->memory->id].receives;
    return expr->kind == EXPR_VARIABLE && tracker->origins[expr->variable->id];
}

static bool branches_on_suspect(const struct stmt *stmt, void *tracker)
{
    return stmt->kind == STMT_IF && !is_guard(stmt) && expr_find(stmt->operands[0], is_suspect, tracker);
}

/* Whether it chooses between assignments, by conditions that may be unset. */
static bool is_suspect_choice(struct tracker *tracker, const struct stmt *stmt)
{
    return (stmt->kind == STMT_IF ? branches_on_suspect(stmt, tracker) : stmt->kind == STMT_SCOPE) &&
           only_assigns(stmt, NULL) && stmt_find(stmt, branches_on_suspect, tracker);
}

static bool is_shuffle(const struct stmt *stmt)
{
    return stmt_is_effect(stmt, EFFECT_WARP) && warp_table[stmt->warp].takes_value && !warp_table[stmt->warp].result;
}

/* An atomic that does not compute with the element, but only hands it over. */
static bool fetches(const struct stmt *stmt)
{
    return stmt_is_effect(stmt, EFFECT_ATOMIC_EXCHANGE) || stmt_is_effect(stmt, EFFECT_ATOMIC_READ);
}

static bool suspect_result(const struct stmt *stmt, void *state)
{
    struct tracker *tracker = state;
    if (stmt->variable && !tracker->origins[stmt->variable->id]) {
        const char *name = arena_format(tracker->arena, "%s.unset", stmt->variable->name);
        tracker->origins[stmt->variable->id] = ir_variable(tracker->kernel, name, KRN_INT64, VARIABLE_NAMED);
        tracker->has_changed = true;
    }
    return false;
}

static bool spread_suspicion(const struct stmt *stmt, void *state)
{
    struct tracker *tracker = state;
    if (stmt->kind == STMT_STORE && is_followed(stmt->memory) && expr_find(stmt->operands[1], is_suspect, tracker)) {
        tracker->has_changed |= !tracker->shadows[stmt->memory->id].receives;
        tracker->shadows[stmt->memory->id].receives = true;
    } else if (stmt->kind == STMT_ASSIGN || is_shuffle(stmt)
                   ? expr_find(stmt->operands[is_shuffle(stmt)], is_suspect, tracker) != NULL
                   : fetches(stmt) && stmt->memory->starts_unset) {
        suspect_result(stmt, tracker);
    } else if (is_suspect_choice(tracker, stmt)) {
        stmt_find(stmt, suspect_result, tracker);
    }
    return false;
}

static void note_access(struct shadow *shadow, krn_type type)
{
    shadow->grain = shadow->grain && shadow->grain < type_size(type) ? shadow->grain : type_size(type);
}

static bool note_load(const struct expr *expr, void *shadows)
{
    if (expr->kind == EXPR_LOAD)
        note_access((struct shadow *)shadows + expr->memory->id, expr->type);
    return false;
}

static bool note_accesses(const struct stmt *stmt, void *shadows)
{
    for (int i = 0; i < stmt->count; i++)
        expr_find(stmt->operands[i], note_load, shadows);
    if (stmt->memory)
        note_access((struct shadow *)shadows + stmt->memory->id, stmt->operands[1]->type);
    return false;
}

/* ---- Origins ---- */

static struct expr *sound(const struct tracker *tracker)
{
    return expr_int64(tracker->arena, 0);
}

/* One that is not 0, unless both are. */
static struct expr *either(struct arena *arena, struct expr *one, struct expr *other)
{
    return expr_is_value(one, 0) ? other : expr_is_value(other, 0) ? one : expr_binary(arena, OP_MAX, one, other);
}

static struct expr *origin_of_read(struct tracker *tracker, const struct memory *memory, struct expr *offset,
                                   krn_type type)
{
    struct arena *arena = tracker->arena;
    const struct shadow *shadow = &tracker->shadows[memory->id];
    if (shadow->form == CELL_NONE)
        return sound(tracker);
    const char *text = arena_format(arena, "element %s of '%s' is read, but %s; line \1 uses the value",
                                    checks_index_text(arena, memory, 1), memory->name,
                                    !memory->starts_unset ? "comes from one that was never set"
                                    : shadow->receives && shadow->form != CELL_ORIGIN
                                        ? "was never set, or only from one that never was"
                                        : "was never set");
    int64_t site = checks_site(tracker->kernel, tracker->position, "UnboundLocalError", text);
    struct expr *within = expr_cast(arena, KRN_INT64, offset);
    if (memory->declared_length && memory->length > memory->declared_length)
        within = expr_binary(arena, OP_MODULO, within, expr_int64(arena, memory->declared_length));
    return shadow_read(arena, memory, shadow, offset, type,
                       expr_binary(arena, OP_ADD, expr_int64(arena, site << ORIGIN_SITE_SHIFT), within));
}

static struct expr *origin_if(struct tracker *tracker, struct expr *condition, struct expr *one, struct expr *other)
{
    return expr_is_value(one, 0) && expr_is_value(other, 0) ? one : expr_select(tracker->arena, condition, one, other);
}

/* It reads a cell only where the expression reads the element. An index has been used already, by its guard. */
static struct expr *origin_of(struct tracker *tracker, struct expr *expr)
{
    if (expr->kind == EXPR_VARIABLE && tracker->origins[expr->variable->id])
        return expr_variable(tracker->arena, tracker->origins[expr->variable->id]);
    if (expr->kind == EXPR_LOAD)
        return origin_of_read(tracker, expr->memory, expr->operands[0], expr->type);
    struct expr *origin = sound(tracker);
    if (expr_short_circuits(expr)) {
        struct expr *second = origin_of(tracker, expr->operands[1]);
        struct expr *third = expr->op == OP_SELECT ? origin_of(tracker, expr->operands[2]) : origin;
        origin = expr->op == OP_OR ? origin_if(tracker, expr->operands[0], third, second)
                                   : origin_if(tracker, expr->operands[0], second, third);
    }
    for (int i = 0; i < (expr_short_circuits(expr) ? 1 : expr->count); i++)
        origin = either(tracker->arena, origin, origin_of(tracker, expr->operands[i]));
    return origin;
}

static struct expr *held(struct tracker *tracker, struct block *block, struct expr *value)
{
    if (!value->count)
        return value;
    struct variable *variable = ir_variable(tracker->kernel, "held", value->type, VARIABLE_NAMED);
    block_assign(tracker->arena, block, tracker->position, variable, value);
    return expr_variable(tracker->arena, variable);
}

static void use(struct tracker *tracker, struct block *block, struct expr *origin)
{
    struct arena *arena = tracker->arena;
    if (expr_is_value(origin, 0))
        return;
    origin = held(tracker, block, origin);
    struct expr *values[] = {
        expr_binary(arena, OP_BIT_AND, origin, expr_int64(arena, ((int64_t)1 << ORIGIN_SITE_SHIFT) - 1)),
        expr_int64(arena, position_origin(tracker->position).line)};
    checks_fail_if(tracker->kernel, block, tracker->position, expr_binary(arena, OP_NOT_EQUAL, origin, sound(tracker)),
                   expr_binary(arena, OP_SHIFT_RIGHT, origin, expr_int64(arena, ORIGIN_SITE_SHIFT)), 2, values);
}

/* The origin of the statement's operands, apart from the one at `except`. */
static struct expr *origin_of_operands(struct tracker *tracker, const struct stmt *stmt, int except)
{
    struct expr *origin = sound(tracker);
    for (int i = 0; i < stmt->count; i++)
        origin = i == except ? origin : either(tracker->arena, origin, origin_of(tracker, stmt->operands[i]));
    return origin;
}

/* ---- Statements ---- */

/* `choice` gathers the origins of the conditions in the suspect choice around the block, and is NULL outside any. */
static void follow_block(struct tracker *tracker, struct block *block, struct variable *choice);

/* Here and below, a thread fails only after it has made the read. The element may be unset because of a race, and a
 * device that finds races must see that. */
static void follow_store(struct tracker *tracker, struct block *block, struct stmt *store)
{
    const struct shadow *shadow = &tracker->shadows[store->memory->id];
    bool is_use = !is_followed(store->memory), is_shadowed = shadow->form != CELL_NONE;
    struct expr *origin =
        is_use || is_shadowed ? held(tracker, block, origin_of(tracker, store->operands[1])) : sound(tracker);
    if (is_shadowed)
        shadow_write(tracker->kernel, block, store, shadow, origin);
    block_append(block, store);
    if (is_use)
        use(tracker, block, origin);
}

static void follow_atomic(struct tracker *tracker, struct block *block, struct stmt *stmt)
{
    struct variable *result = stmt->variable ? tracker->origins[stmt->variable->id] : NULL;
    struct expr *old = origin_of_read(tracker, stmt->memory, stmt->operands[0], stmt->operands[1]->type);
    struct expr *used = origin_of_operands(tracker, stmt, 0);
    used = held(tracker, block, fetches(stmt) ? used : either(tracker->arena, used, old));
    if (result)
        block_assign(tracker->arena, block, stmt->position, result, fetches(stmt) ? old : sound(tracker));
    if (stmt->effect == EFFECT_ATOMIC_EXCHANGE && tracker->shadows[stmt->memory->id].form != CELL_NONE)
        shadow_write(tracker->kernel, block, stmt, &tracker->shadows[stmt->memory->id], sound(tracker));
    block_append(block, stmt);
    use(tracker, block, used);
}

/* Has the statement take its operands from variables, which are used first. */
static void use_operands(struct tracker *tracker, struct block *block, struct stmt *stmt)
{
    struct expr *origin = held(tracker, block, origin_of_operands(tracker, stmt, -1));
    for (int i = 0; i < stmt->count && !expr_is_value(origin, 0); i++)
        stmt->operands[i] = stmt->operands[i]->loads ? held(tracker, block, stmt->operands[i]) : stmt->operands[i];
    use(tracker, block, origin);
}

static void follow_effect(struct tracker *tracker, struct block *block, struct stmt *stmt)
{
    struct variable *result = stmt->variable ? tracker->origins[stmt->variable->id] : NULL;
    if (stmt->effect == EFFECT_FAULT || stmt->effect == EFFECT_PREFETCH)
        return;
    if (!is_shuffle(stmt)) {
        use_operands(tracker, block, stmt);
        if (result)
            block_assign(tracker->arena, block, stmt->position, result, sound(tracker));
        return;
    }
    use(tracker, block, origin_of_operands(tracker, stmt, 1));
    if (!result)
        return;
    struct stmt *twin = block_effect(tracker->arena, block, stmt->position, EFFECT_WARP, stmt->count, stmt->operands);
    twin->warp = stmt->warp;
    twin->operands[1] = origin_of(tracker, stmt->operands[1]);
    twin->variable = result;
}

struct outcome {
    struct tracker *tracker;
    struct expr *origin;
    struct block passing; /* gives that origin to the variables that outlive the choice */
};

static bool pass_origin_on(const struct stmt *stmt, void *state)
{
    struct outcome *outcome = state;
    struct arena *arena = outcome->tracker->arena;
    struct variable *own = stmt->variable ? outcome->tracker->origins[stmt->variable->id] : NULL;
    if (own && !stmt->variable->definition)
        block_assign(arena, &outcome->passing, stmt->position, own,
                     either(arena, expr_variable(arena, own), outcome->origin));
    return false;
}

static void follow_choice(struct tracker *tracker, struct block *block, struct stmt *stmt)
{
    struct variable *choice = ir_variable(tracker->kernel, "chosen_by_unset", KRN_INT64, VARIABLE_NAMED);
    struct outcome outcome = {tracker, expr_variable(tracker->arena, choice), {0}};
    stmt_find(stmt, pass_origin_on, &outcome);
    block_assign(tracker->arena, block, stmt->position, choice, origin_of_operands(tracker, stmt, -1));
    follow_block(tracker, &stmt->body, choice);
    follow_block(tracker, &stmt->otherwise, choice);
    block_append(block, stmt);
    block_splice(block, outcome.passing);
}

/* The statements that must start each trip. A local array of a helper is new at each call, unless the helper recurs
 * and the memory holds those of several calls. */
static struct block start_of_trip(struct tracker *tracker, struct stmt *loop)
{
    struct arena *arena = tracker->arena;
    struct block start = {0};
    if (loop->kind == STMT_WHILE && expr_find(loop->operands[0], is_suspect, tracker)) {
        use_operands(tracker, &start, loop);
        struct stmt *end = block_if(arena, &start, loop->position, expr_unary(arena, OP_NOT, loop->operands[0]));
        block_add(arena, &end->body, STMT_BREAK, loop->position, 0, NULL);
        loop->operands[0] = expr_boolean(arena, true);
    }
    for (int i = 0; loop->identity && i < tracker->memory_count; i++) {
        const struct memory *memory = tracker->kernel->memories.items[i];
        if (memory->call_loops[0] == loop->identity && memory->starts_unset &&
            memory->length == memory->declared_length && tracker->shadows[i].form != CELL_NONE)
            shadow_renew(tracker->kernel, &start, memory, &tracker->shadows[i]);
    }
    return start;
}

static void follow(struct tracker *tracker, struct block *block, struct stmt *stmt, struct variable *choice)
{
    struct arena *arena = tracker->arena;
    struct block inside = stmt_is_loop(stmt) ? start_of_trip(tracker, stmt) : (struct block){0};
    if (stmt->kind == STMT_ASSIGN) {
        struct variable *own = tracker->origins[stmt->variable->id];
        if (own)
            block_assign(arena, block, stmt->position, own, origin_of(tracker, stmt->operands[0]));
    } else if (stmt->memory) {
        (stmt->kind == STMT_STORE ? follow_store : follow_atomic)(tracker, block, stmt);
        return;
    } else if (stmt->kind == STMT_EFFECT) {
        follow_effect(tracker, block, stmt);
    } else if (choice && branches_on_suspect(stmt, tracker)) {
        block_assign(arena, block, stmt->position, choice,
                     either(arena, expr_variable(arena, choice), origin_of(tracker, stmt->operands[0])));
    } else {
        use_operands(tracker, block, stmt);
    }
    follow_block(tracker, &stmt->body, choice);
    follow_block(tracker, &stmt->otherwise, choice);
    block_splice(&inside, stmt->body);
    stmt->body = inside;
    block_append(block, stmt);
}

static void follow_block(struct tracker *tracker, struct block *block, struct variable *choice)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        tracker->position = stmt->position.source ? stmt->position : tracker->position;
        if (is_suspect_choice(tracker, stmt))
            follow_choice(tracker, block, stmt);
        else
            follow(tracker, block, stmt, choice);
    }
}

static bool has_unset_memory(const struct kernel *kernel)
{
    for (int i = 0; i < kernel->memories.count; i++)
        if (kernel->memories.items[i]->starts_unset && memory_is_used(kernel->memories.items[i]))
            return true;
    return false;
}

void check_unset_elements(struct kernel *kernel)
{
    if (!kernel->settings->checked || !has_unset_memory(kernel))
        return;
    struct arena *arena = kernel->arena;
    struct block *body = &kernel->entry->body;
    int variable_count = kernel->variables.count;
    struct tracker tracker = {.kernel = kernel,
                              .arena = arena,
                              .memory_count = kernel->memories.count,
                              .shadows = NEW_ARRAY(arena, struct shadow, kernel->memories.count),
                              .origins = NEW_ARRAY(arena, struct variable *, variable_count),
                              .has_changed = true,
                              .position = kernel->entry->position};
    block_find(body, note_accesses, tracker.shadows);
    for (int round = 0; tracker.has_changed && round < MOST_ROUNDS; round++) {
        tracker.has_changed = false;
        block_find(body, spread_suspicion, &tracker);
    }
    struct block start = shadows_make(kernel, tracker.shadows);
    for (int i = 0; i < variable_count; i++)
        if (tracker.origins[i] && !kernel->variables.items[i]->definition)
            block_assign(arena, &start, (struct position){0}, tracker.origins[i], sound(&tracker));
    follow_block(&tracker, body, NULL);
    block_splice(&start, *body);
    *body = start;
    usage_count(kernel);
}
