/* Checks that no store tells a copy from its original, where the user wrote no copy: an array that went to its home, or
 * a lazy array that is computed later than it was written. Two such memories are *twins*. A store to one makes the
 * other *stale*, which is harmless unless that is read. */
#include "ir/infer/arrays/arrays.h"

enum { MOST_PAIRS = 1024 };

struct array_event {
    enum { EVENT_BIRTH, EVENT_COPY, EVENT_READ } kind;
    struct memory *memory;
    LIST(const struct memory *) sources;
    const char *lesson;
};

/* An event is a scope, which names it by its identity until the check is over. */
static struct stmt *add_event(struct inference *inference, struct array_event event)
{
    struct stmt *scope = block_add(inference->arena, inference->block, STMT_SCOPE, inference->position, 0, NULL);
    PUSH(inference->arena, inference->array_events, arena_copy(inference->arena, &event, sizeof event));
    scope->identity = inference->array_events.count;
    return scope;
}

void copies_note_birth(struct inference *inference, struct memory *memory)
{
    add_event(inference, (struct array_event){.kind = EVENT_BIRTH, .memory = memory});
}

void copies_note_read(struct inference *inference, struct memory *memory)
{
    add_event(inference, (struct array_event){.kind = EVENT_READ, .memory = memory});
}

static void add_sources(struct arena *arena, struct array_event *event, const struct value *source)
{
    for (int i = 0; source->kind == VALUE_ARRAY && i < source->view.memory_count; i++)
        PUSH(arena, event->sources, source->view.memories[i]);
    for (int i = 0; source->kind == VALUE_LAZY && i < source->count; i++)
        add_sources(arena, event, source->items[i]);
}

struct block *copies_note(struct inference *inference, struct memory *memory, const struct value *source,
                          const char *lesson)
{
    struct array_event event = {.kind = EVENT_COPY, .memory = memory, .lesson = lesson};
    add_sources(inference->arena, &event, source);
    inference->has_copies = true;
    return &add_event(inference, event)->body;
}

/* Twins, of which the first is private; or a stale memory, with no other. */
struct pair {
    const struct memory *one, *other;
    const char *lesson; /* that would have spared the copy */
};

struct state {
    bool is_reached;
    LIST(struct pair) pairs; /* in order */
};

/* Where jumps go. */
struct landing {
    int label; /* 0 for a loop */
    struct state left, continued;
    struct landing *outer;
};

struct checker {
    struct inference *inference;
    struct arena *arena;
    struct landing *landing;
    struct state *state;
    struct position position;
    LIST(struct pair) found;
    bool has_given_up;
};

static int compare_pairs(const struct pair *left, const struct pair *right)
{
    int order = left->one->id - right->one->id;
    order = order ? order : (left->other ? left->other->id : -1) - (right->other ? right->other->id : -1);
    return order || left->lesson == right->lesson ? order : strcmp(left->lesson, right->lesson);
}

static void add_pair(const struct checker *checker, struct state *state, struct pair pair)
{
    if (pair.other && pair.other->space == SPACE_PRIVATE && pair.other->id < pair.one->id)
        pair = (struct pair){pair.other, pair.one, pair.lesson};
    int low = 0;
    for (int high = state->pairs.count; low < high;) {
        int middle = (low + high) / 2, order = compare_pairs(&state->pairs.items[middle], &pair);
        if (!order)
            return;
        low = order < 0 ? middle + 1 : low;
        high = order < 0 ? high : middle;
    }
    frontend_spend(checker->inference->frontend, 1 + state->pairs.count / 128);
    PUSH(checker->arena, state->pairs, pair);
    memmove(state->pairs.items + low + 1, state->pairs.items + low,
            sizeof pair * (size_t)(state->pairs.count - 1 - low));
    state->pairs.items[low] = pair;
}

static struct state copy_of(const struct checker *checker, const struct state *state)
{
    struct state copy = *state;
    copy.pairs.items = arena_copy(checker->arena, state->pairs.items, sizeof(struct pair) * (size_t)state->pairs.count);
    copy.pairs.capacity = state->pairs.count;
    return copy;
}

/* Whether that has added anything. */
static bool join(const struct checker *checker, struct state *state, const struct state *other)
{
    int count = state->pairs.count;
    if (other->is_reached && !state->is_reached) {
        *state = copy_of(checker, other);
        return true;
    }
    frontend_spend(checker->inference->frontend, other->pairs.count / 4);
    for (int i = 0; other->is_reached && i < other->pairs.count; i++)
        add_pair(checker, state, other->pairs.items[i]);
    return state->pairs.count > count;
}

/* Adds the pairs that were found while the state was being read. */
static void add_found(struct checker *checker)
{
    for (int i = 0; i < checker->found.count; i++)
        add_pair(checker, checker->state, checker->found.items[i]);
    checker->found.count = 0;
    /* Arrays that are shared in so many ways would take too long to follow, and pools need no check. */
    if (checker->state->pairs.count > MOST_PAIRS && pools_learn(checker->inference))
        checker->has_given_up = true;
}

static void forget(struct state *state, const struct memory *memory)
{
    int kept = 0;
    for (int i = 0; i < state->pairs.count; i++)
        if (state->pairs.items[i].one != memory && state->pairs.items[i].other != memory)
            state->pairs.items[kept++] = state->pairs.items[i];
    state->pairs.count = kept;
}

static void object_to(struct checker *checker, const struct pair *pair)
{
    if (!lesson_learn(checker->inference, pair->lesson) && !pools_learn(checker->inference))
        infer_fail(checker->inference, checker->position, "compute it at once with .copy()",
                   "an array expression is used here, but what it reads may have changed since it was written");
}

static void note_read(struct checker *checker, const struct memory *memory)
{
    frontend_spend(checker->inference->frontend, checker->state->pairs.count / 16);
    for (int i = 0; i < checker->state->pairs.count; i++)
        if (checker->state->pairs.items[i].one == memory && !checker->state->pairs.items[i].other)
            object_to(checker, &checker->state->pairs.items[i]);
}

static bool note_load(const struct expr *expr, void *checker)
{
    if (expr->kind == EXPR_LOAD)
        note_read(checker, expr->memory);
    return false;
}

/* With no memory, it is any store of another thread. */
static bool reaches(const struct checker *checker, const struct memory *stored, const struct memory *memory)
{
    if (!stored)
        return memory->space != SPACE_PRIVATE && !memory->data;
    return stored == memory || (stored->space == SPACE_DYNAMIC_SHARED && memory->space == SPACE_DYNAMIC_SHARED) ||
           (stored->argument >= 0 && memory->argument >= 0 && !infer_assumes_disjoint(checker->inference));
}

static void note_store(struct checker *checker, const struct memory *stored)
{
    struct state *state = checker->state;
    frontend_spend(checker->inference->frontend, state->pairs.count / 16);
    for (int i = 0; i < state->pairs.count; i++) {
        struct pair pair = state->pairs.items[i];
        const struct memory *twin = !pair.other                            ? NULL
                                    : pair.one == stored                   ? pair.other
                                    : reaches(checker, stored, pair.other) ? pair.one
                                                                           : NULL;
        if (twin && twin->space != SPACE_PRIVATE)
            object_to(checker, &pair);
        else if (twin)
            PUSH(checker->arena, checker->found, (struct pair){twin, NULL, pair.lesson});
    }
    add_found(checker);
}

/* The copy is a twin of its source and of the source's twins, and is stale if the source is. */
static void note_copy(struct checker *checker, const struct array_event *event)
{
    struct state *state = checker->state;
    forget(state, event->memory);
    int count = state->pairs.count;
    bool is_learnt = lesson_is_learnt(checker->inference, event->lesson);
    for (int s = 0; s < event->sources.count; s++) {
        const struct memory *source = event->sources.items[s];
        PUSH(checker->arena, checker->found, (struct pair){event->memory, source, event->lesson});
        for (int i = 0; i < count && source->space == SPACE_PRIVATE; i++) {
            struct pair pair = state->pairs.items[i];
            if (pair.one == source || pair.other == source)
                PUSH(checker->arena, checker->found,
                     (struct pair){event->memory, pair.one == source ? pair.other : pair.one,
                                   is_learnt || !pair.other ? pair.lesson : event->lesson});
        }
    }
    add_found(checker);
}

static void follow_block(struct checker *checker, const struct block *block);

/* Goes on with another state, and leaves the present one as it is. */
static struct state follow_from(struct checker *checker, const struct state *start, const struct block *block)
{
    struct state state = {0}, *outer = checker->state;
    join(checker, &state, start);
    checker->state = &state;
    follow_block(checker, block);
    checker->state = outer;
    return state;
}

static void follow_loop(struct checker *checker, const struct stmt *loop)
{
    struct landing landing = {.outer = checker->landing};
    checker->landing = &landing;
    for (bool has_grown = true; has_grown;) {
        struct state end = follow_from(checker, checker->state, &loop->body);
        join(checker, &landing.continued, &end);
        has_grown = join(checker, checker->state, &landing.continued);
    }
    checker->landing = landing.outer;
    join(checker, checker->state, &landing.left);
}

static void follow_scope(struct checker *checker, const struct stmt *scope)
{
    const struct array_event *event =
        scope->identity ? checker->inference->array_events.items[scope->identity - 1] : NULL;
    if (event && event->kind == EVENT_COPY) {
        note_copy(checker, event);
    } else if (event && event->kind == EVENT_BIRTH) {
        forget(checker->state, event->memory);
    } else if (event) {
        note_read(checker, event->memory);
    } else {
        struct landing landing = {.label = scope->label ? scope->label : -1, .outer = checker->landing};
        checker->landing = &landing;
        follow_block(checker, &scope->body);
        checker->landing = landing.outer;
        join(checker, checker->state, &landing.left);
    }
}

static void follow_jump(struct checker *checker, const struct stmt *jump)
{
    struct landing *landing = jump->kind == STMT_RETURN ? NULL : checker->landing;
    while (landing && landing->label != (jump->kind == STMT_LEAVE ? jump->label : 0))
        landing = landing->outer;
    if (landing)
        join(checker, jump->kind == STMT_CONTINUE ? &landing->continued : &landing->left, checker->state);
    *checker->state = (struct state){0};
}

static void follow_block(struct checker *checker, const struct block *block)
{
    for (const struct stmt *stmt = block->first; stmt && checker->state->is_reached && !checker->has_given_up;
         stmt = stmt->next) {
        frontend_spend(checker->inference->frontend, 1);
        checker->position = stmt->position.source ? stmt->position : checker->position;
        for (int i = 0; i < stmt->count && checker->state->pairs.count; i++)
            if (stmt->operands[i]->loads)
                expr_find(stmt->operands[i], note_load, checker);
        if (stmt->memory)
            note_store(checker, stmt->memory);
        if (stmt_orders_threads(stmt) && !stmt_is_effect(stmt, EFFECT_FAULT) && !stmt_is_effect(stmt, EFFECT_PRINT))
            note_store(checker, NULL);
        if (stmt->kind == STMT_IF) {
            struct state taken = follow_from(checker, checker->state, &stmt->body);
            follow_block(checker, &stmt->otherwise);
            join(checker, checker->state, &taken);
        } else if (stmt_is_loop(stmt)) {
            follow_loop(checker, stmt);
        } else if (stmt->kind == STMT_SCOPE) {
            follow_scope(checker, stmt);
        } else if (stmt_is_jump(stmt)) {
            follow_jump(checker, stmt);
        }
    }
}

static void end_event(struct stmt *stmt, void *unused)
{
    (void)unused;
    if (stmt->kind == STMT_SCOPE)
        stmt->identity = 0;
}

void copies_check(struct inference *inference)
{
    struct block *body = &inference->kernel->entry->body;
    struct state state = {.is_reached = true};
    if (inference->has_copies)
        follow_block(&(struct checker){.inference = inference, .arena = inference->arena, .state = &state}, body);
    if (inference->array_events.count)
        block_change(body, end_event, NULL);
}
