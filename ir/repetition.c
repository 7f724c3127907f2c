#include "ir/repetition.h"

const struct repetition *repetition_add(struct arena *arena, const struct repetition *earlier, const char *counter,
                                        int64_t value)
{
    return arena_copy(arena, &(struct repetition){counter, value, earlier}, sizeof *earlier);
}

const struct repetition *repetition_find(const struct repetition *repetition, const char *counter)
{
    while (repetition && !text_equal(repetition->counter, counter))
        repetition = repetition->next;
    return repetition;
}

bool repetitions_differ(const struct repetition *one, const struct repetition *other)
{
    for (const struct repetition *each = one; one != other && each; each = each->next) {
        const struct repetition *same = repetition_find(other, each->counter);
        if (same && same->value != repetition_find(one, each->counter)->value)
            return true;
    }
    return false;
}

struct marking {
    struct arena *arena;
    struct repetition wanted;
    const struct repetition *latest; /* which neighbours share */
};

static void mark(struct stmt *stmt, void *state)
{
    struct marking *marking = state;
    if (!marking->latest || marking->latest->next != stmt->repetition)
        marking->latest =
            repetition_add(marking->arena, stmt->repetition, marking->wanted.counter, marking->wanted.value);
    stmt->repetition = marking->latest;
}

void block_mark_copy(struct kernel *kernel, struct block *block, const char *counter, int64_t value)
{
    if (!kernel->is_trial && !kernel->request->target->is_cpu)
        block_change(block, mark, &(struct marking){kernel->arena, {counter, value, NULL}, NULL});
}
