/* Lanes are copied a statement at a time, so each statement has become a loop of its own. This joins them.
 *
 *     for k in range(4):
 *         d[k] = x[k] - mean             for k in range(4):
 *     for k in range(4):          =>         d[k] = x[k] - mean
 *         e[k] = exp(d[k])                   e[k] = exp(d[k])
 *
 * Legal where no trip of the second loop has an element in common with a later trip of the first, unless both only read
 * it. At most one of the two may touch memory. If that is the first, and it loads, they stay apart too, so that its
 * loads are all in flight before one is waited for. And at most one may have branches, since the vendor's compiler
 * interleaves lanes only between those. */
#include "ir/passes/reroll/reroll.h"

struct joiner {
    struct roller *roller;
    struct touch {
        const struct stmt *loop; /* for which the rest holds */
        int read, written;       /* the last such trips, or -1 */
    } * touches;                 /* by element */

    /* Of the loop that is being looked at. */
    const struct stmt *first; /* the loop that it would join, or itself */
    const struct variable *counter;
    bool records; /* its accesses, which it otherwise compares with those of the first */
    bool loads, stores, branches, is_refused;

    /* Of the access that is being looked at. */
    int start, span;
    bool writes;
};

static void touch_elements(int element, int trip, void *state)
{
    struct joiner *joiner = state;
    for (int i = 0; i < joiner->span; i++) {
        struct touch *touch = &joiner->touches[joiner->start + element + i];
        if (touch->loop != joiner->first)
            *touch = (struct touch){joiner->first, -1, -1};
        /* With no trip of its own, the access is made in each. */
        int earliest = trip < 0 ? 0 : trip, latest = trip < 0 ? trips_of(joiner->counter) - 1 : trip;
        int *last = joiner->writes ? &touch->written : &touch->read;
        if (joiner->records)
            *last = latest > *last ? latest : *last;
        else
            joiner->is_refused |= touch->written > earliest || (joiner->writes && touch->read > earliest);
    }
}

static void note_access(struct joiner *joiner, const struct memory *memory, const struct expr *offset,
                        const struct expr *value, bool writes)
{
    const struct family *family = family_of(joiner->roller, memory);
    if (!family) {
        *(writes ? &joiner->stores : &joiner->loads) = true;
        return;
    }
    struct subscript subscript = subscript_of(offset);
    joiner->start = family->first;
    joiner->span = family_span(family, value->type, value->width);
    joiner->writes = writes;
    subscript_visit(&subscript, joiner->counter, touch_elements, joiner);
}

static bool note_load(const struct expr *expr, void *joiner)
{
    if (expr->kind == EXPR_LOAD)
        note_access(joiner, expr->memory, expr->operands[0], expr, false);
    return false;
}

static bool note_stmt(const struct stmt *stmt, void *state)
{
    struct joiner *joiner = state;
    for (int i = 0; i < stmt->count; i++)
        expr_find(stmt->operands[i], note_load, joiner);
    if (stmt->memory)
        note_access(joiner, stmt->memory, stmt->operands[0], stmt->operands[1], true);
    joiner->branches |= stmt->kind == STMT_IF || (!stmt_is_loop(stmt) && stmt_hides_branch(stmt));
    /* A variable that is no element is not followed, and a loop of the source's is best left by itself. */
    joiner->is_refused |= (stmt->variable || stmt_is_loop(stmt)) && !is_new_loop(joiner->roller, stmt);
    return false;
}

static void look_at(struct joiner *joiner, const struct stmt *first, const struct stmt *loop, bool records)
{
    joiner->first = first;
    joiner->counter = loop->variable;
    joiner->records = records;
    joiner->loads = joiner->stores = joiner->branches = joiner->is_refused = false;
    block_find(&loop->body, note_stmt, joiner);
}

static bool may_follow(const struct roller *roller, const struct stmt *first, const struct stmt *next)
{
    return next && is_new_loop(roller, next) && !next->remark &&
           trips_of(next->variable) == trips_of(first->variable) &&
           !repetitions_differ(first->repetition, next->repetition);
}

static void join_followers(struct joiner *joiner, struct stmt *first, struct block *rest)
{
    struct arena *arena = joiner->roller->arena;
    look_at(joiner, first, first, true);
    bool has_stored = joiner->stores, has_branched = joiner->branches;
    for (int size = block_size(&first->body);
         !joiner->loads && !joiner->is_refused && may_follow(joiner->roller, first, rest->first);) {
        look_at(joiner, first, rest->first, false);
        size += block_size(&rest->first->body);
        if (joiner->is_refused || (has_stored && (joiner->loads || joiner->stores)) ||
            (has_branched && joiner->branches) || size * trips_of(first->variable) > LARGEST_LOOP)
            return;
        struct stmt *next = block_take(rest);
        look_at(joiner, first, next, true);
        has_stored |= joiner->stores;
        has_branched |= joiner->branches;
        struct meaning later = *meaning_of(joiner->roller, next->variable),
                       *meaning = meaning_of(joiner->roller, first->variable);
        *meaning = meaning->name ? *meaning : later;
        block_substitute(arena, &next->body, next->variable, expr_variable(arena, first->variable));
        block_splice(&first->body, next->body);
    }
}

static void join_block(struct joiner *joiner, struct block *block)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        if (is_new_loop(joiner->roller, stmt) && may_follow(joiner->roller, stmt, rest.first))
            join_followers(joiner, stmt, &rest);
        join_block(joiner, &stmt->body);
        join_block(joiner, &stmt->otherwise);
        block_append(block, stmt);
    }
}

void loops_join(struct roller *roller, struct block *block)
{
    join_block(&(struct joiner){.roller = roller, .touches = NEW_ARRAY(roller->arena, struct touch, roller->elements)},
               block);
}
