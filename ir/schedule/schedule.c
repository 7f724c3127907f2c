/* A schedule's text. */
#include "ir/schedule/schedule.h"

#include <stdlib.h>

#include "ir/schedule/scheduler.h"

#define BLANKS " \t\r\n"

enum { MOST_STEPS = 256, MOST_DIGITS = 9 };

const struct step_class *const step_classes[STEP_KINDS] = {
    [STEP_TRIPS] = &trips_step,         [STEP_CONTIGUOUS] = &contiguous_step,
    [STEP_SPLIT] = &split_step,         [STEP_FLATTEN] = &flatten_step,
    [STEP_SINK] = &sink_step,           [STEP_UNROLL] = &unroll_step,
    [STEP_SWAP] = &swap_step,           [STEP_LANES] = &lanes_step,
    [STEP_SPREAD] = &spread_step,       [STEP_VECTORS] = &vectors_step,
    [STEP_BLOCK] = &block_step,         [STEP_RESIDENT] = &resident_step,
    [STEP_REGISTERS] = &registers_step, [STEP_DIVIDE] = &divide_step,
    [STEP_PROMOTE] = &promote_step,     [STEP_AXIS] = &axis_step,
    [STEP_TEAM] = &team_step,           [STEP_TILE] = &tile_step,
    [STEP_SHARE] = &share_step,         [STEP_STAGE] = &stage_step,
    [STEP_TICKETS] = &tickets_step,     [STEP_PRELOAD] = &preload_step,
    [STEP_OCCUPY] = &occupy_step,       [STEP_UNWRAP] = &unwrap_step,
    [STEP_RECOMPUTE] = &recompute_step, [STEP_ROUNDS] = &rounds_step,
    [STEP_UNFLATTEN] = &unflatten_step, [STEP_BREAKS] = &breaks_step,
    [STEP_GATHER] = &gather_step,       [STEP_COMBINE] = &combine_step};

void schedule_add(struct arena *arena, struct schedule *schedule, struct step step)
{
    PUSH(arena, schedule->steps, step);
    struct step *at = &schedule->steps.items[schedule->steps.count - 1];
    for (; at > schedule->steps.items && at[-1].kind > step.kind; at--)
        *at = at[-1];
    *at = step;
}

/* ---- Printing ---- */

const char *step_text(struct arena *arena, const struct step *step)
{
    const struct step_class *class = step_classes[step->kind];
    struct text text = {.arena = arena};
    int count = STEP_VALUES;
    while (count && (class->values[count - 1] == VALUE_ABSENT ||
                     (class->values[count - 1] == VALUE_OR_ONE && step->values[count - 1] == 1)))
        count--;
    text_add(&text, class->name);
    for (int i = 0; i < count; i++) {
        text_add(&text, i ? "," : "(");
        if (class->values[i] == VALUE_AXIS)
            text_format(&text, "%c", 'x' + step->values[i]);
        else if (class->values[i] == VALUE_ARRAY_NAME)
            text_add(&text, step->array);
        else
            text_format(&text, "%s%d", class->values[i] == VALUE_LINE ? "line " : "", step->values[i]);
    }
    text_add(&text, count ? ")" : "");
    return text_string(&text);
}

const char *schedule_text(struct arena *arena, const struct schedule *schedule)
{
    struct text text = {.arena = arena};
    for (int i = 0; i < schedule->steps.count; i++)
        text_format(&text, "%s%s", i ? " " : "", step_text(arena, &schedule->steps.items[i]));
    return text.length ? text_string(&text) : "none";
}

/* ---- Parsing ---- */

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, BLANKS);
}

/* These return what follows, or NULL. */
static const char *read_number(const char *at, int *number)
{
    size_t digits = strspn(at, "0123456789");
    if (!digits || digits > MOST_DIGITS)
        return NULL;
    *number = (int)strtol(at, NULL, 10);
    return at + digits;
}

static const char *read_value(struct arena *arena, const char *at, enum step_value kind, struct step *step, int *value)
{
    size_t length = strcspn(at, ",()" BLANKS);
    switch (kind) {
    case VALUE_AXIS:
        *value = *at - 'x';
        return length == 1 && strchr("xyz", *at) ? at + 1 : NULL;
    case VALUE_LINE:
        return text_after(at, "line") ? read_number(skip_blanks(text_after(at, "line")), value) : NULL;
    case VALUE_NUMBER:
    case VALUE_OR_ONE:
        return read_number(at, value);
    case VALUE_ARRAY_NAME:
        step->array = arena_string(arena, at, length);
        return length ? at + length : NULL;
    case VALUE_ABSENT:
        break;
    }
    return NULL;
}

static const char *read_values(struct arena *arena, const char *at, struct step *step)
{
    const enum step_value *kinds = step_classes[step->kind]->values;
    at = skip_blanks(at);
    if (kinds[0] == VALUE_ABSENT)
        return *at == '(' ? NULL : at;
    for (int i = 0; at && i < STEP_VALUES && kinds[i] != VALUE_ABSENT; i++) {
        if (kinds[i] == VALUE_OR_ONE && *at == ')')
            step->values[i] = 1;
        else if (*at != (i ? ',' : '('))
            return NULL;
        else if ((at = read_value(arena, skip_blanks(at + 1), kinds[i], step, &step->values[i])))
            at = skip_blanks(at);
    }
    return at && *at == ')' ? at + 1 : NULL;
}

static bool find_kind(struct arena *arena, const char *name, enum step_kind *kind, struct schedule_fault *fault)
{
    struct suggestion suggestion = {.wanted = name};
    struct text names = {.arena = arena};
    for (int i = 0; i < STEP_KINDS; i++) {
        *kind = (enum step_kind)i;
        if (text_equal(name, step_classes[i]->name))
            return true;
        suggestion_offer(&suggestion, step_classes[i]->name);
        text_format(&names, "%s%s",
                    i ? ", " : "a schedule is 'none', or steps with blanks between them: ", step_classes[i]->name);
    }
    const char *likely = suggestion_hint(&suggestion, arena);
    *fault =
        (struct schedule_fault){text_equal(name, "none") ? "'none' is a whole schedule, and goes with no step"
                                                         : arena_format(arena, "'%s' is no step of a schedule", name),
                                likely ? likely : text_string(&names)};
    return false;
}

/* Each axis, line or array has its own step. Only swaps add up. */
static bool repeats(const struct schedule *schedule, const struct step *step)
{
    enum step_value first = step_classes[step->kind]->values[0];
    bool names_subject = first == VALUE_AXIS || first == VALUE_LINE;
    for (int i = 0; i < schedule->steps.count && step->kind != STEP_SWAP; i++) {
        const struct step *other = &schedule->steps.items[i];
        if (other->kind == step->kind && text_equal(other->array, step->array) &&
            (!names_subject || other->values[0] == step->values[0]))
            return true;
    }
    return false;
}

bool schedule_parse(struct arena *arena, const char *text, struct schedule *schedule, struct schedule_fault *fault)
{
    *schedule = (struct schedule){0};
    const char *at = skip_blanks(text), *after_none = text_after(at, "none");
    if (after_none && !*skip_blanks(after_none))
        return true;
    *fault = (struct schedule_fault){"the schedule is empty", "'none' keeps the kernel's own mapping"};
    for (; *at; at = skip_blanks(at)) {
        const char *start = at;
        size_t length = 1 + strcspn(at + 1, "(" BLANKS);
        struct step step = {0};
        if (!find_kind(arena, arena_string(arena, at, length), &step.kind, fault))
            return false;
        const struct step_class *class = step_classes[step.kind];
        if (!(at = read_values(arena, at + length, &step))) {
            length = strcspn(start, ")");
            *fault = (struct schedule_fault){
                arena_format(arena, "the step '%.*s' is malformed", (int)(length + (start[length] != 0)), start),
                arena_format(arena, "write it as in '%s'", class->example)};
            return false;
        }
        if (repeats(schedule, &step) || schedule->steps.count == MOST_STEPS) {
            *fault = (struct schedule_fault){
                arena_format(arena, "the step '%s' %s", step_text(arena, &step),
                             repeats(schedule, &step) ? "repeats an earlier one" : "is one too many"),
                NULL};
            return false;
        }
        schedule_add(arena, schedule, step);
    }
    return schedule->steps.count;
}
