#include "codegen/compiler.h"

struct share share_start(struct arena *arena, const int64_t *facts)
{
    struct share share = {0};
    for (int i = 0; i < FACT_ARGUMENTS; i++)
        PUSH(arena, share.facts, facts[i]);
    return share;
}

void share_add(struct arena *arena, struct share *share, const struct request *all, int index, const char *parameter)
{
    struct argument argument = index < 0 ? (struct argument){.kind = ARGUMENT_TYPE} : all->arguments[index];
    argument.name = parameter;
    PUSH(arena, share->arguments, argument);
    share->has_types |= argument.kind == ARGUMENT_TYPE;
    int from = FACT_ARGUMENTS, to = share->facts.count;
    for (int i = 0; i < index; i++)
        from += argument_fact_count(&all->arguments[i]);
    for (int i = 0; i < argument_fact_count(&argument); i++)
        PUSH(arena, share->facts, all->facts[from + i]);
    /* An aligned buffer of its own. */
    if (argument.kind == ARGUMENT_ARRAY)
        share->facts.items[to + (all->target->language == LANGUAGE_CUDA ? ARRAY_OFFSET : ARRAY_BUFFER)] =
            (int64_t)(index + 1) << 48;
}
