/* The comment on top of a file of adjoints: what a program must do that launches their parts by itself. It says in
 * words what runtime/tape/launches.c does with a plan. */
#include "codegen/standalone/launcher.h"

enum { GUIDE_COLUMNS = 116 };

struct guide {
    const struct unit *unit;
    struct arena *arena;
    struct text *out;
    const struct unit_adjoint *adjoint;
    const struct unit_kernel *parts;
};

/* Folds the text, whose later lines hang. No name may end the comment, or continue it on the next line. */
static void write_line(const struct guide *guide, int indent, const char *text)
{
    int hanging = indent ? indent + 4 : 0;
    do {
        int length = (int)strlen(text), room = GUIDE_COLUMNS - indent;
        if (length > room) {
            const char *space = memrchr(text, ' ', (size_t)room);
            length = space ? (int)(space - text) : (int)strcspn(text, " ");
        }
        text_add(guide->out, guide->unit->order->request.wants_ir ? "#" : "//");
        text_repeat(guide->out, ' ', length ? 1 + indent : 0);
        for (const char *at = text; at < text + length; at++)
            text_append(guide->out, *at >= ' ' && *at <= '~' && *at != '\\' && *at != '?' ? at : "_", 1);
        text_add(guide->out, "\n");
        text += length + (text[length] == ' ');
        indent = hanging;
    } while (*text);
}

#define SAY(guide, indent, ...) write_line(guide, indent, arena_format((guide)->arena, __VA_ARGS__))

/* What the parts call an array among their arguments, or NULL if none of them takes it. */
static const char *array_name(const struct guide *guide, int argument)
{
    for (int i = 0; i < guide->adjoint->plan.part_count; i++) {
        const struct version *part = guide->parts[i].exported;
        const struct argument_use *use = &part->artifact->arguments[argument];
        for (int j = 0; j < part->artifact->parameter_count; j++) {
            const struct parameter *parameter = &part->artifact->parameters[j];
            if (parameter->kind == PARAMETER_ARRAY && parameter->fact >= use->fact &&
                parameter->fact < use->fact + ARRAY_SHAPE)
                return guide->unit->order->request.wants_ir ? use->parameter : part->parts.parameters[j].name;
        }
    }
    return NULL;
}

static int first_scratch(const struct guide *guide)
{
    return guide->parts->exported->artifact->argument_count - guide->adjoint->plan.scratch_count;
}

static void write_launches(const struct guide *guide)
{
    const struct adjoint_plan *plan = &guide->adjoint->plan;
    const struct version *source = guide->adjoint->source;
    SAY(guide, 2, "Launch%s:", plan->part_count > 1 ? " these in order" : "");
    for (int i = 0; i < plan->part_count; i++) {
        const struct version *part = guide->parts[i].exported;
        const char *name = part->name ? part->name : part->artifact->kernel, *const *size = part->parts.size_rule;
        if (plan->parts[i] == ADJOINT_GATHER)
            SAY(guide, 4, "%d. %s, on (%s, %s, %s) threads", i + 1, name, size[0], size[1], size[2]);
        else
            SAY(guide, 4, "%d. %s, on the grid of %s%s", i + 1, name, source->artifact->kernel,
                source->parts.has_dynamic_shared
                    ? ", with twice its dynamic shared memory: round the bytes up to a multiple of 16, and double them"
                    : "");
    }
    struct text flat = {.arena = guide->arena};
    for (int axis = 0; axis < 3; axis++)
        if (!(plan->axes >> axis & 1))
            text_format(&flat, "%s%c", flat.length ? " and " : "", 'x' + axis);
    if (flat.length)
        SAY(guide, 2, "The grid of %s must have one thread along %s.", source->artifact->kernel, text_string(&flat));
}

static void write_values(const struct guide *guide)
{
    const struct adjoint_plan *plan = &guide->adjoint->plan;
    for (int i = 0; i < plan->argument_count; i++) {
        const char *name = array_name(guide, i);
        if (name && guide->adjoint->source->artifact->arguments[i].written)
            SAY(guide, 4, "%s: as it was before %s wrote to it%s", name, guide->adjoint->source->artifact->kernel,
                (plan->needs[i] - PLAN_LETTER) & PLAN_REWRITES
                    ? ". A part on the same grid may change it, so give each a new copy"
                    : "");
    }
}

static void write_shadows(const struct guide *guide)
{
    const struct artifact *source = guide->adjoint->source->artifact, *part = guide->parts->exported->artifact;
    int shadow = source->argument_count - 1;
    for (int i = 0; i < source->argument_count; i++) {
        const struct argument *given = &source->given[i];
        const char *name = argument_has_floats(given) ? array_name(guide, ++shadow) : NULL;
        const char *owner = source->arguments[i].parameter;
        bool is_changed = (guide->adjoint->plan.needs[i] - PLAN_LETTER) & PLAN_WRITES_SHADOW;
        if (!name)
            continue;
        if (given->kind != ARGUMENT_ARRAY)
            SAY(guide, 4, "%s: the shadow of %s, a %s for each of its real numbers. Zero it; it gets the gradient",
                name, owner, krn_type_name(part->given[shadow].type));
        else if (!source->arguments[i].written)
            SAY(guide, 4, "%s: the shadow of %s. Zero it; it gets the gradient", name, owner);
        else
            SAY(guide, 4, "%s: the shadow of %s. Fill it with the seed; %s the gradient by %s as it was before", name,
                owner, is_changed ? "it becomes" : "that is also", owner);
    }
}

static void write_scratch(const struct guide *guide)
{
    const struct adjoint_plan *plan = &guide->adjoint->plan;
    int first = first_scratch(guide);
    for (int i = 0; i < plan->scratch_count; i++) {
        const char *name = array_name(guide, first + i);
        const char *type = krn_type_name((krn_type)(plan->scratch_types[i] - PLAN_LETTER));
        if (!name)
            continue;
        if (plan->parts[0] != ADJOINT_COUNT || i >= SCRATCH_FOR_STACKS)
            SAY(guide, 4, "%s: scratch, with one %s for each thread of that grid", name, type);
        else if (i == SCRATCH_STARTS)
            SAY(guide, 4, "%s: scratch, with two %s, and two more for each thread of that grid. Zero it", name, type);
        else
            SAY(guide, 4, "%s: scratch, with as many %s as %s[%d] says after the first launch", name, type,
                array_name(guide, first + SCRATCH_STARTS), i - SCRATCH_FLOATS);
    }
}

void guide_write(const struct unit *unit, struct text *out)
{
    struct guide guide = {unit, unit->arena, out, NULL, NULL};
    SAY(&guide, 0, "Adjoints from %s, by krn.", unit->file);
    write_line(&guide, 0, "");
    write_line(
        &guide, 0,
        "An adjoint turns a seed, which is the gradient of a loss by what a kernel wrote, into the gradient by "
        "what it read. Both are held in shadows. An array's shadow has its type, shape and strides. Gradients "
        "are added, so a shadow that is to be zeroed may hold an earlier sum instead. No two arrays may overlap, "
        "and none may repeat its elements.");
    write_line(&guide, 0, "");
    write_line(&guide, 0,
               "Each part takes those of the kernel's arguments that it needs, with the values that the kernel was "
               "given. source_size_x, source_block_x, source_shared_bytes and their like are the threads, the block "
               "and the dynamic shared memory of the kernel's own launch. Where the comment on a part speaks of the "
               "source's threads, it means those that are listed for it here.");
    for (int i = 0; i < unit->adjoints.count; i++) {
        guide.adjoint = &unit->adjoints.items[i];
        bool has_parts = guide.adjoint->plan.part_count;
        write_line(&guide, 0, "");
        SAY(&guide, 0, "The adjoint of %s%s", guide.adjoint->source->artifact->kernel,
            has_parts ? ":" : " changes no shadow, so there is nothing to launch.");
        if (!has_parts)
            continue;
        guide.parts = &unit->kernels.items[guide.adjoint->first_part];
        write_launches(&guide);
        write_line(&guide, 2, "Arrays:");
        write_values(&guide);
        write_shadows(&guide);
        write_scratch(&guide);
    }
}
