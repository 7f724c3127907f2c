/* Inference is hopeful: it takes an array for long, a function for one that ends, and a copy for as good as its
 * original. Where that turns out wrong it notes a lesson, and starts again with all that it has learnt. */
#include "ir/infer/inference.h"

const char *lesson_about(struct inference *inference, const char *topic, struct position position)
{
    return arena_format(inference->arena, "%s %s %d %d", topic, position.source ? position.source->path : "",
                        position.offset, position.length);
}

bool lesson_is_learnt(const struct inference *inference, const char *lesson)
{
    return map_get(&inference->lessons->learnt, lesson);
}

bool lesson_learn(struct inference *inference, const char *lesson)
{
    if (lesson_is_learnt(inference, lesson) || map_get(&inference->new_lessons, lesson))
        return !lesson_is_learnt(inference, lesson);
    map_put(inference->arena, &inference->new_lessons, lesson, "");
    return inference->restart = true;
}

/* A lesson counts only from the next start, so that each start sees one kernel throughout. */
void lessons_take_effect(struct inference *inference)
{
    const struct map *fresh = &inference->new_lessons;
    for (int i = 0; i < fresh->capacity; i++)
        if (fresh->slots[i].key)
            map_put(inference->arena, &inference->lessons->learnt, fresh->slots[i].key, "");
}

static const char arguments_overlap[] = "arguments overlap";

bool infer_assumes_disjoint(struct inference *inference)
{
    inference->has_assumed_disjoint = !lesson_is_learnt(inference, arguments_overlap);
    return inference->has_assumed_disjoint;
}

/* Which arguments are written is known only once the whole kernel has been inferred. */
void lessons_confirm_disjoint(struct inference *inference)
{
    if (!inference->has_assumed_disjoint)
        return;
    usage_count(inference->kernel);
    bool serves_all = inference->kernel->request->purpose == PURPOSE_GENERAL;
    if (serves_all || !kernel_require(inference->kernel, QUESTION_DISJOINT, 0, 0))
        lesson_learn(inference, arguments_overlap);
}
