/* Splits each family into *parts*: the sets of elements that some access reaches together. A part of one element is its
 * variable again, and so is one whose elements each live within one trip. Any other becomes a small array.
 *
 *     for k in range(4):                         for k in range(4):
 *         d[k + 2] = x[k] - d[0]          =>         d_1 = x[k] - d
 *         e[2 * k] = exp(d[k + 2])                   e[k] = exp(d_1)
 *
 * A variable starts at zero, so an array does too unless each of its elements is assigned before it is read. */
#include <stdlib.h>

#include "ir/passes/reroll/reroll.h"

struct place_in_code {
    const struct stmt *stmt;
    const struct place_in_code *outer;
    bool is_otherwise;
    int depth;
};

struct member_access {
    struct subscript subscript;
    const struct family *family;
    int span;
    const struct place_in_code *place;
    struct member_access *next; /* of the same part */
};

struct part {
    struct member_access *accesses;
    const struct place_in_code *home;           /* its first use, in the innermost block that holds all */
    bool is_stale;                              /* an element may be read before it is assigned */
    struct variable *variable;                  /* that it becomes, */
    struct memory *memory;                      /* or else this */
    const struct variable *shed[DEEPEST_LOOPS]; /* the counters of the loops within whose trips it lives */
    int shed_count;
    int64_t low, unit; /* an element's new subscript is its old one less `low`, over `unit` */
};

struct splitter {
    struct roller *roller;
    struct arena *arena;
    int *leaders;        /* by element: another of its part, or itself */
    struct part **parts; /* by leader */
    LIST(struct member_access *) accesses;
    const struct place_in_code *place;
};

/* ---- Finding the parts ---- */

static int leader_of(const struct splitter *splitter, int element)
{
    int *leaders = splitter->leaders;
    while (leaders[element] != element)
        element = leaders[element] = leaders[leaders[element]];
    return element;
}

static struct part **part_at(const struct splitter *splitter, const struct family *family, int64_t element)
{
    return &splitter->parts[leader_of(splitter, family->first + (int)element)];
}

static void unite(int element, int trip, void *state)
{
    const struct splitter *splitter = state;
    const struct member_access *access = splitter->accesses.items[splitter->accesses.count - 1];
    int first = access->family->first, leader = leader_of(splitter, first + (int)access->subscript.constant);
    (void)trip;
    for (int i = 0; i < access->span; i++)
        splitter->leaders[leader_of(splitter, first + element + i)] = leader;
}

static void note_access(struct splitter *splitter, const struct memory *memory, const struct expr *offset,
                        const struct expr *value)
{
    const struct family *family = family_of(splitter->roller, memory);
    if (!family)
        return;
    struct member_access *access = NEW(splitter->arena, struct member_access);
    *access = (struct member_access){subscript_of(offset), family, family_span(family, value->type, value->width),
                                     splitter->place, NULL};
    PUSH(splitter->arena, splitter->accesses, access);
    subscript_visit(&access->subscript, NULL, unite, splitter);
}

static bool note_load(const struct expr *expr, void *splitter)
{
    if (expr->kind == EXPR_LOAD)
        note_access(splitter, expr->memory, expr->operands[0], expr);
    return false;
}

static void note_block(struct splitter *splitter, const struct block *block, const struct place_in_code *outer,
                       bool is_otherwise)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        struct place_in_code *place = NEW(splitter->arena, struct place_in_code);
        *place = (struct place_in_code){stmt, outer, is_otherwise, outer ? outer->depth + 1 : 0};
        splitter->place = place;
        for (int i = 0; i < stmt->count; i++)
            expr_find(stmt->operands[i], note_load, splitter);
        if (stmt->kind == STMT_STORE)
            note_access(splitter, stmt->memory, stmt->operands[0], stmt->operands[1]);
        note_block(splitter, &stmt->body, place, false);
        note_block(splitter, &stmt->otherwise, place, true);
    }
}

/* The statement that holds the first place, in the innermost block that holds both. */
static const struct place_in_code *common_home(const struct place_in_code *first, const struct place_in_code *later)
{
    while (first->outer != later->outer || first->is_otherwise != later->is_otherwise) {
        int depth = first->depth;
        first = depth >= later->depth ? first->outer : first;
        later = later->depth >= depth ? later->outer : later;
    }
    return first;
}

static void find_parts(struct splitter *splitter)
{
    for (int i = 0; i < splitter->accesses.count; i++) {
        struct member_access *access = splitter->accesses.items[i];
        struct part **part = part_at(splitter, access->family, access->subscript.constant);
        *part = *part ? *part : NEW(splitter->arena, struct part);
        (*part)->home = (*part)->home ? common_home((*part)->home, access->place) : access->place;
        access->next = (*part)->accesses;
        (*part)->accesses = access;
    }
    for (int i = 0; i < splitter->roller->families.count; i++) {
        const struct family *family = splitter->roller->families.items[i];
        for (int element = 0; element < family->members.count; element++) {
            struct part *part = *part_at(splitter, family, element);
            if (part)
                part->is_stale |= !membership_of(splitter->roller, family->members.items[element])->is_fresh;
        }
    }
}

/* ---- Shaping a part ---- */

static void shed_counters(const struct part *part, struct subscript *subscript)
{
    int count = 0;
    for (int i = 0; i < subscript->count; i++) {
        bool is_shed = false;
        for (int j = 0; j < part->shed_count; j++)
            is_shed |= part->shed[j] == subscript->terms[i].counter;
        if (!is_shed)
            subscript->terms[count++] = subscript->terms[i];
    }
    subscript->count = count;
}

/* The elements that the part's accesses reach, where the counters that it has shed are 0. */
static struct interval reach_of(const struct part *part)
{
    struct interval reach = {INT32_MAX, INT32_MIN};
    for (const struct member_access *access = part->accesses; access; access = access->next) {
        struct subscript subscript = access->subscript;
        shed_counters(part, &subscript);
        int64_t low = subscript.constant, high = low + access->span - 1;
        for (int i = 0; i < subscript.count; i++)
            *(subscript.terms[i].step < 0 ? &low : &high) +=
                subscript.terms[i].step * (trips_of(subscript.terms[i].counter) - 1);
        reach = (struct interval){low < reach.low ? low : reach.low, high > reach.high ? high : reach.high};
    }
    return reach;
}

/* Whether each trip of the loop has elements of its own, or assigns the same ones afresh. */
static bool shed_loop(struct part *part, const struct variable *counter)
{
    int64_t step = subscript_step(&part->accesses->subscript, counter);
    for (const struct member_access *access = part->accesses; access; access = access->next)
        if (subscript_step(&access->subscript, counter) != step)
            return false;
    part->shed[part->shed_count++] = counter;
    struct interval reach = reach_of(part);
    bool is_apart = !step || reach.high - reach.low < llabs(step);
    part->shed_count -= !is_apart;
    return is_apart;
}

/* Goes from the outermost loop in. False at the first that may pass an element from one trip to another. */
static bool shed_loops(const struct roller *roller, struct part *part, const struct place_in_code *place)
{
    return !place || (shed_loops(roller, part, place->outer) &&
                      (!is_new_loop(roller, place->stmt) || shed_loop(part, place->stmt->variable)));
}

static void shape_part(struct splitter *splitter, struct part *part)
{
    const struct family *family = part->accesses->family;
    bool is_carried = part->is_stale || !shed_loops(splitter->roller, part, part->home->outer);
    struct interval reach = reach_of(part);
    int widest = 1;
    bool is_indexed = false;
    for (const struct member_access *access = part->accesses; access; access = access->next) {
        struct subscript subscript = access->subscript;
        shed_counters(part, &subscript);
        widest = access->span > widest ? access->span : widest;
        is_indexed |= subscript.count > 0;
        part->unit = common_divisor(part->unit, subscript.constant - (int64_t)reach.low);
        for (int i = 0; i < subscript.count; i++)
            part->unit = common_divisor(part->unit, subscript.terms[i].step);
    }
    part->unit = widest > 1 || !part->unit ? 1 : part->unit;
    part->low = (int64_t)reach.low / widest * widest;
    struct variable *member = family->members.items[reach.low];
    if (!is_indexed && member == family->members.items[reach.high]) {
        part->variable = member;
        /* What was folded into a wide store may go back there. */
        member->role = text_equal(member->name, "stored") ? VARIABLE_TEMPORARY : member->role;
        return;
    }
    part->memory = ir_memory(splitter->roller->kernel, family->memory->name, SPACE_PRIVATE, family->memory->type,
                             ((int64_t)reach.high - part->low) / part->unit + 1);
    part->memory->is_transient = part->memory->is_scheduled = true;
    part->memory->alignment = widest > 1 ? widest * type_size(family->memory->type) : 0;
    part->memory->is_zeroed = is_carried;
}

/* ---- Rewriting ---- */

static struct expr *new_offset(struct arena *arena, const struct part *part, struct subscript subscript)
{
    shed_counters(part, &subscript);
    subscript.constant = (subscript.constant - part->low) / part->unit;
    for (int i = 0; i < subscript.count; i++)
        subscript.terms[i].step /= part->unit;
    return subscript_expr(arena, &subscript);
}

static struct expr *load_part(struct expr *expr, void *state)
{
    const struct splitter *splitter = state;
    struct arena *arena = splitter->arena;
    const struct family *family = expr->kind == EXPR_LOAD ? family_of(splitter->roller, expr->memory) : NULL;
    if (!family)
        return expr;
    struct subscript subscript = subscript_of(expr->operands[0]);
    const struct part *part = *part_at(splitter, family, subscript.constant);
    if (part->variable && expr->width)
        return expr_variable(arena, part->variable);
    if (part->variable)
        return piece_expr(arena, part->variable,
                          (int)(subscript.constant - part->low) * type_size(family->memory->type), expr->type);
    /* An array holds a boolean as a byte. */
    struct expr *offset = new_offset(arena, part, subscript);
    return expr_cast(
        arena, expr->type,
        expr_load(arena, part->memory, expr->type == KRN_BOOL ? KRN_UINT8 : expr->type, expr->width, offset));
}

static void store_part(struct stmt *stmt, void *state)
{
    const struct splitter *splitter = state;
    const struct family *family = family_of(splitter->roller, stmt->memory);
    if (!family)
        return;
    struct subscript subscript = subscript_of(stmt->operands[0]);
    const struct part *part = *part_at(splitter, family, subscript.constant);
    stmt->memory = part->memory;
    if (part->memory) {
        stmt->operands[0] = new_offset(splitter->arena, part, subscript);
        return;
    }
    stmt->kind = STMT_ASSIGN;
    stmt->variable = part->variable;
    stmt->operands++;
    stmt->count = 1;
}

/* Gives an atomic a variable of its own again. */
static void free_result(struct stmt *scope, void *state)
{
    struct roller *roller = state;
    struct stmt *atomic = scope->body.first, *keeping = scope->body.last;
    if (scope->kind != STMT_SCOPE || scope->label)
        return;
    if (keeping->kind == STMT_ASSIGN) {
        atomic->variable = keeping->variable;
        atomic->next = NULL;
        scope->body.last = atomic;
    } else {
        atomic->variable = ir_variable_like(roller->kernel, atomic->variable, atomic->variable->name);
        keeping->operands[1] = expr_variable(roller->arena, atomic->variable);
    }
}

void families_leave(struct roller *roller)
{
    struct arena *arena = roller->arena;
    struct block *body = &roller->kernel->entry->body;
    struct splitter splitter = {.roller = roller,
                                .arena = arena,
                                .leaders = NEW_ARRAY(arena, int, roller->elements),
                                .parts = NEW_ARRAY(arena, struct part *, roller->elements)};
    for (int i = 0; i < roller->elements; i++)
        splitter.leaders[i] = i;
    note_block(&splitter, body, NULL, false);
    find_parts(&splitter);
    for (int i = 0; i < roller->elements; i++)
        if (splitter.parts[i])
            shape_part(&splitter, splitter.parts[i]);
    block_rewrite(arena, body, load_part, &splitter);
    block_change(body, store_part, &splitter);
    block_change(body, free_result, roller);
    scopes_dissolve(body);
}
