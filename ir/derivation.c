#include "ir/derivation.h"

#include <stdlib.h>

static void add_hex(struct text *name, unsigned value)
{
    if (value > 15)
        add_hex(name, value / 16);
    text_append(name, &"0123456789abcdef"[value % 16], 1);
}

void derivation_write(struct text *name, const struct derivation *derivation)
{
    text_add(name, derivation->is_reverse ? "'r" : "'f");
    if (derivation->is_reverse) {
        text_add_integer(name, derivation->part);
        text_add(name, ",");
        add_hex(name, derivation->axes);
        for (int axis = 0; derivation->block[0] && axis < 3; axis++) {
            text_add(name, ",");
            text_add_integer(name, derivation->block[axis]);
        }
    }
    text_add(name, derivation->count < 0 ? ":*" : ":");
    for (int i = 0; i < derivation->count; i++) {
        text_add(name, i ? "," : "");
        add_hex(name, derivation->flags[i]);
    }
}

static const struct derivation *read_suffix(struct arena *arena, char *at)
{
    struct derivation *derivation = NEW(arena, struct derivation);
    derivation->is_reverse = at[1] == 'r';
    if (!derivation->is_reverse && at[1] != 'f')
        return NULL;
    at += 2;
    if (derivation->is_reverse) {
        derivation->part = (int)strtol(at, &at, 10);
        derivation->axes = *at == ',' ? (unsigned)strtoul(at + 1, &at, 16) : 0;
        for (int axis = 0; *at == ',' && axis < 3; axis++)
            derivation->block[axis] = (int)strtol(at + 1, &at, 10);
        if (derivation->block[0] && (derivation->block[0] < 1 || derivation->block[1] < 1 || derivation->block[2] < 1))
            return NULL;
    }
    if (*at++ != ':')
        return NULL;
    derivation->flags = NEW_ARRAY(arena, unsigned, strlen(at));
    derivation->count = -(*at == '*');
    at += *at == '*';
    for (; derivation->count >= 0 && *at && strchr("0123456789abcdef", *at); at += *at == ',')
        derivation->flags[derivation->count++] = (unsigned)strtoul(at, &at, 16);
    if (*at == DERIVATION_MARK && derivation->is_reverse && at[1] == 'f')
        return (derivation->next = read_suffix(arena, at)) ? derivation : NULL;
    return *at ? NULL : derivation;
}

const struct derivation *derivation_read(struct arena *arena, const char **name)
{
    if (!*name || !strchr(*name, DERIVATION_MARK))
        return NULL;
    char *copy = arena_keep(arena, *name), *mark = strchr(copy, DERIVATION_MARK);
    const struct derivation *derivation = read_suffix(arena, mark);
    *mark = '\0';
    if (derivation)
        *name = *copy ? copy : NULL;
    return derivation;
}

const char *derivation_of_all(struct arena *arena, const char *source, unsigned axes, int part)
{
    struct text name = {.arena = arena};
    text_add(&name, source ? source : "");
    derivation_write(&name, &(struct derivation){.is_reverse = true, .part = part, .axes = axes, .count = -1});
    return text_string(&name);
}

static const char *read_list(const char *at, const char **items, int *count)
{
    if (!at || *at != ' ')
        return NULL;
    *items = at + 1;
    *count = (int)strcspn(*items, " ");
    return *items + *count;
}

bool adjoint_plan_read(const char *text, struct adjoint_plan *plan)
{
    *plan = (struct adjoint_plan){.axes = (unsigned)(*text - '0')};
    const char *at = read_list(plan->axes < AXES_READ ? text + 1 : NULL, &plan->parts, &plan->part_count);
    at = read_list(at, &plan->scratch_types, &plan->scratch_count);
    at = read_list(at, &plan->needs, &plan->argument_count);
    return at && !*at;
}
