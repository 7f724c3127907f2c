/* Makes the variables of one name and type the elements of one array, in the order of the text.
 *
 *     total = a.x               total[0] = a[0]
 *     total_1 = a.y      =>     total[1] = a[1]
 */
#include "ir/passes/reroll/reroll.h"

struct membership *membership_of(struct roller *roller, const struct variable *variable)
{
    while (roller->memberships.count <= variable->id)
        PUSH(roller->arena, roller->memberships, (struct membership){0});
    return &roller->memberships.items[variable->id];
}

struct family *family_named(struct roller *roller, const char *name, krn_type type)
{
    /* The variables that a local array has become end in their subscripts. */
    const char *dot = strrchr(name, '.');
    size_t length = dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")] ? (size_t)(dot - name) : strlen(name);
    char *key = arena_allocate(roller->arena, length + 2);
    key[0] = (char)('A' + type);
    memcpy(key + 1, name, length);
    struct family *family = map_get(&roller->names, key);
    if (!family) {
        family = NEW(roller->arena, struct family);
        family->memory = ir_memory(roller->kernel, key + 1, SPACE_PRIVATE, type, 0);
        map_put(roller->arena, &roller->names, key, family);
        PUSH(roller->arena, roller->families, family);
    }
    return family;
}

int family_span(const struct family *family, krn_type type, int width)
{
    return (width ? width : 1) * type_size(type) / type_size(family->memory->type);
}

void family_place(struct roller *roller, struct family *family, struct variable *variable, int element)
{
    int end = element + family_span(family, variable->type, variable->width);
    while (family->members.count < end)
        PUSH(roller->arena, family->members, NULL);
    for (int i = element; i < end; i++)
        family->members.items[i] = variable;
    struct membership *membership = membership_of(roller, variable);
    membership->family = family;
    membership->element = element;
}

/* ---- Finding the members ---- */

struct enroller {
    struct roller *roller;
    struct use {
        bool is_seen;
        bool stays;           /* a loop, or an effect other than an atomic, assigns it */
        struct stmt *zeroing; /* its first use, if that assigns 0 outside any loop */
        const bool *is_open;  /* of the block of its first assignment */
    } * uses;                 /* by variable */
    LIST(struct variable *) seen;
    int loops; /* around the statement at hand */
};

static void note_use(struct enroller *enroller, struct variable *variable, const bool *assigning_block)
{
    struct use *use = &enroller->uses[variable->id];
    struct membership *membership = membership_of(enroller->roller, variable);
    if (!use->is_seen) {
        use->is_seen = true;
        use->is_open = assigning_block;
        membership->is_fresh = assigning_block;
        PUSH(enroller->roller->arena, enroller->seen, variable);
    } else if (membership->is_fresh) {
        membership->is_fresh = *use->is_open;
    }
}

static bool note_read(const struct expr *expr, void *enroller)
{
    if (expr->kind == EXPR_VARIABLE && variable_is_assignable(expr->variable))
        note_use(enroller, expr->variable, NULL);
    return false;
}

static void note_block(struct enroller *enroller, const struct block *block)
{
    if (!block->first)
        return;
    bool *is_open = NEW(enroller->roller->arena, bool);
    *is_open = true;
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        for (int i = 0; i < stmt->count; i++)
            expr_find(stmt->operands[i], note_read, enroller);
        if (stmt->kind == STMT_ASSIGN && !enroller->loops && !enroller->uses[stmt->variable->id].is_seen &&
            expr_equal(stmt->operands[0], expr_zero(enroller->roller->arena, stmt->variable->type)))
            enroller->uses[stmt->variable->id].zeroing = stmt;
        if (stmt->kind == STMT_ASSIGN || (stmt_is_atomic(stmt) && stmt->variable))
            note_use(enroller, stmt->variable, is_open);
        else if (stmt->variable)
            enroller->uses[stmt->variable->id].stays = true;
        enroller->loops += stmt_is_loop(stmt);
        note_block(enroller, &stmt->body);
        enroller->loops -= stmt_is_loop(stmt);
        note_block(enroller, &stmt->otherwise);
    }
    *is_open = false;
}

/* ---- Rewriting ---- */

static struct expr *element_of(struct roller *roller, const struct membership *membership, int part)
{
    return expr_integer(roller->arena, KRN_INT32, membership->element + part);
}

static struct expr *load_members(struct roller *roller, struct expr *expr)
{
    struct piece piece = piece_of(expr);
    const struct membership *membership = piece.variable ? membership_of(roller, piece.variable) : NULL;
    struct memory *memory = membership && membership->family ? membership->family->memory : NULL;
    int size = memory ? type_size(memory->type) : 0;
    if (memory && (expr->kind == EXPR_VARIABLE || expr_is_op(expr, OP_LANE)))
        return expr_load(roller->arena, memory, expr->type, expr->width,
                         element_of(roller, membership, piece.start / size));
    if (memory && piece.size == size && size < type_size(piece.variable->type) && piece.start % size == 0) {
        struct expr *element =
            expr_load(roller->arena, memory, memory->type, 0, element_of(roller, membership, piece.start / size));
        bool is_wider = type_size(expr->type) > size;
        return expr_cast(roller->arena, expr->type,
                         is_wider ? expr_cast(roller->arena, type_integer(size, false), element) : element);
    }
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(roller->arena, expr, few);
    bool changed = false;
    for (int i = 0; i < expr->count; i++) {
        operands[i] = load_members(roller, expr->operands[i]);
        changed |= operands[i] != expr->operands[i];
    }
    return changed ? expr_rebuild(roller->arena, expr, operands) : expr;
}

/* An atomic gives its result to a variable. All of one family share that, so that they are alike, and a scope keeps
 * each with the store that follows it. */
static void store_result(struct roller *roller, struct stmt *atomic, const struct membership *membership)
{
    struct family *family = membership->family;
    struct block pair = {0};
    struct expr *element = element_of(roller, membership, 0);
    if (!family->result)
        family->result = ir_variable(roller->kernel, "old", atomic->variable->type, VARIABLE_NAMED);
    atomic->variable = family->result;
    block_append(&pair, arena_copy(roller->arena, atomic, sizeof *atomic));
    block_store(roller->arena, &pair, atomic->position, family->memory, element,
                expr_variable(roller->arena, family->result));
    const char *remark = atomic->remark;
    const struct repetition *repetition = atomic->repetition;
    pair.first->remark = atomic->remark = NULL;
    stmt_replace(atomic, pair);
    atomic->remark = remark;
    atomic->repetition = repetition;
}

static void use_members(struct stmt *stmt, void *state)
{
    struct roller *roller = state;
    for (int i = 0; i < stmt->count; i++)
        stmt->operands[i] = load_members(roller, stmt->operands[i]);
    const struct membership *membership = stmt->variable ? membership_of(roller, stmt->variable) : NULL;
    if (!membership || !membership->family)
        return;
    if (stmt_is_atomic(stmt)) {
        store_result(roller, stmt, membership);
        return;
    }
    struct expr *operands[] = {element_of(roller, membership, 0), stmt->operands[0]};
    stmt->kind = STMT_STORE;
    stmt->memory = membership->family->memory;
    stmt->variable = NULL;
    stmt->count = 2;
    stmt->operands = arena_copy(roller->arena, operands, sizeof operands);
}

void families_enter(struct roller *roller)
{
    struct kernel *kernel = roller->kernel;
    struct enroller enroller = {roller, NEW_ARRAY(roller->arena, struct use, kernel->variables.count), {0}, 0};
    note_block(&enroller, &kernel->entry->body);
    for (int i = 0; i < enroller.seen.count; i++) {
        struct variable *variable = enroller.seen.items[i];
        /* A variable holds a float of 16 bits as its value, and an array as its bits. */
        if (membership_of(roller, variable)->family || enroller.uses[variable->id].stays || variable->width ||
            type_is_half(variable->type))
            continue;
        struct family *family = family_named(roller, variable->name, variable->type);
        family_place(roller, family, variable, family->members.count);
        /* Such a variable is given 0 where it is declared. */
        if (enroller.uses[variable->id].zeroing && !membership_of(roller, variable)->is_fresh &&
            variable->assignments > 1)
            stmt_replace(enroller.uses[variable->id].zeroing, (struct block){0});
    }
    scopes_dissolve(&kernel->entry->body);
    for (int i = 0; i < roller->families.count; i++) {
        roller->families.items[i]->first = roller->elements;
        roller->elements += roller->families.items[i]->members.count;
    }
    block_change(&kernel->entry->body, use_members, roller);
}

/* ---- Subscripts ---- */

struct expr *exact_binary(struct arena *arena, enum op op, struct expr *left, struct expr *right)
{
    struct expr *result = expr_binary(arena, op, left, right);
    if (result != left && result != right && result->kind == EXPR_OPERATION)
        result->exact = type_is_signed(result->type);
    return result;
}

static void add_to_subscript(struct subscript *subscript, const struct expr *expr, int64_t factor)
{
    if (expr->kind == EXPR_CONSTANT) {
        subscript->constant += factor * (int64_t)expr->range.low;
    } else if (expr->kind == EXPR_VARIABLE) {
        subscript->terms[subscript->count++] = (struct subscript_term){expr->variable, factor};
    } else if (expr->op == OP_MULTIPLY) {
        add_to_subscript(subscript, expr->operands[0], factor * (int64_t)expr->operands[1]->range.low);
    } else {
        add_to_subscript(subscript, expr->operands[0], factor);
        add_to_subscript(subscript, expr->operands[1], expr->op == OP_ADD ? factor : -factor);
    }
}

struct subscript subscript_of(const struct expr *offset)
{
    struct subscript subscript;
    subscript.constant = subscript.count = 0;
    add_to_subscript(&subscript, offset, 1);
    return subscript;
}

int64_t subscript_step(const struct subscript *subscript, const struct variable *counter)
{
    for (int i = 0; i < subscript->count; i++)
        if (subscript->terms[i].counter == counter)
            return subscript->terms[i].step;
    return 0;
}

/* The terms come from the largest step down, as the subscripts of an array of several axes would. */
struct expr *subscript_expr(struct arena *arena, const struct subscript *subscript)
{
    struct subscript_term terms[DEEPEST_LOOPS] = {0};
    for (int i = 0; i < subscript->count; i++) {
        int j = i;
        for (; j && terms[j - 1].step < subscript->terms[i].step; j--)
            terms[j] = terms[j - 1];
        terms[j] = subscript->terms[i];
    }
    bool falls = subscript->count && terms[0].step < 0;
    struct expr *constant = expr_integer(arena, KRN_INT32, subscript->constant), *zero = expr_zero(arena, KRN_INT32);
    struct expr *sum = falls ? constant : zero;
    for (int i = 0; i < subscript->count; i++) {
        int64_t step = terms[i].step;
        sum = exact_binary(arena, step < 0 ? OP_SUBTRACT : OP_ADD, sum,
                           exact_binary(arena, OP_MULTIPLY, expr_variable(arena, terms[i].counter),
                                        expr_integer(arena, KRN_INT32, step < 0 ? -step : step)));
    }
    return exact_binary(arena, OP_ADD, sum, falls ? zero : constant);
}

struct visit {
    const struct subscript *subscript;
    const struct variable *counter;
    element_visitor *visitor;
    void *state;
};

static void visit_terms(const struct visit *visit, int term, int64_t element, int trip)
{
    if (term == visit->subscript->count) {
        visit->visitor((int)element, trip, visit->state);
        return;
    }
    const struct subscript_term *own = &visit->subscript->terms[term];
    for (int i = 0; i < trips_of(own->counter); i++)
        visit_terms(visit, term + 1, element + i * own->step, own->counter == visit->counter ? i : trip);
}

void subscript_visit(const struct subscript *subscript, const struct variable *counter, element_visitor *visit,
                     void *state)
{
    visit_terms(&(struct visit){subscript, counter, visit, state}, 0, subscript->constant, -1);
}
