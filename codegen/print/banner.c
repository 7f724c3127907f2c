/* The comment on top: what someone who launches the output needs to know. */
#include "codegen/print/printer.h"

/* No name or path may end the comment, or continue it on the next line. */
static void comment(struct printer *printer, const char *lead, const char *text)
{
    text_format(printer->out, "//%s", lead);
    for (const char *at = text; *at; at++)
        text_append(printer->out, (*at >= ' ' && *at <= '~' && *at != '\\' && *at != '?') ? at : "_", 1);
    text_add(printer->out, "\n");
}

static const char *fact_name(const struct kernel *kernel, int fact)
{
    struct arena *arena = kernel->arena;
    if (fact < FACT_ARGUMENTS)
        return fact == FACT_SHARED ? "shared bytes"
                                   : arena_format(arena, "%s %c", fact < FACT_BLOCK ? "size" : "block", 'x' + fact % 3);
    const struct argument_use *use = &kernel->uses[kernel->argument_count - 1];
    while (use->fact > fact)
        use--;
    int axis = fact - use->fact - ARRAY_SHAPE;
    if (!use->is_array)
        return use->parameter;
    if (axis < 0)
        return arena_format(arena, "%s's %s", use->parameter,
                            kernel->request->target->language == LANGUAGE_CUDA ? "address" : "offset");
    return arena_format(arena, "%s.%s[%d]", use->parameter, axis < use->rank ? "shape" : "strides", axis % use->rank);
}

/* Whether another assumption says more, as `n % 4 == 0` does of `n % 2 == 0`. */
static bool is_implied(const struct kernel *kernel, const struct assumption *assumption)
{
    for (int i = 0; assumption->question == QUESTION_MULTIPLE && i < kernel->assumptions.count; i++) {
        const struct assumption *other = &kernel->assumptions.items[i];
        if (other->question == QUESTION_MULTIPLE && other->fact == assumption->fact && other->is_required &&
            other->answer && other->number > assumption->number && other->number % assumption->number == 0)
            return true;
    }
    return false;
}

/* NULL for what the code does not rely on. The only question that it relies on being false is QUESTION_AT_MOST. */
static const char *describe(const struct kernel *kernel, const struct assumption *assumption)
{
    struct arena *arena = kernel->arena;
    const char *name = fact_name(kernel, assumption->fact);
    long long number = assumption->number;
    if (!assumption->is_required || is_implied(kernel, assumption))
        return NULL;
    if (!assumption->answer)
        return arena_format(arena, "%s >= %lld", name, number + 1);
    switch (assumption->question) {
    case QUESTION_EQUALS:
        return arena_format(arena, "%s == %lld", name, number);
    case QUESTION_AT_MOST:
        return assumption->fact < FACT_ARGUMENTS ? arena_format(arena, "%s <= %lld", name, number) : NULL;
    case QUESTION_MULTIPLE:
        return arena_format(arena, "%s %% %lld == 0", name, number);
    case QUESTION_SAME:
        return arena_format(arena, "%s == %s", name, fact_name(kernel, (int)number));
    case QUESTION_WHOLE:
        return "the size is whole blocks";
    case QUESTION_SMALL:
        return "sizes and spans are below 2^30";
    case QUESTION_SMALL_VALUE:
        return arena_format(arena, "abs(%s) < 2^30", name);
    case QUESTION_DISJOINT:
        return "no written array overlaps another";
    case QUESTION_THREADS:
        break;
    }
    return NULL;
}

static void print_assumptions(struct printer *printer)
{
    const struct kernel *kernel = printer->kernel;
    struct text line = {.arena = printer->arena};
    bool any = false;
    for (int i = 0; i < kernel->assumptions.count; i++) {
        const char *text = describe(kernel, &kernel->assumptions.items[i]);
        if (text && !any)
            comment(printer, " ", "Assumes, with strides in elements:");
        any |= text != NULL;
        if (text && line.length && line.length + strlen(text) > 100) {
            comment(printer, "   ", text_string(&line));
            line = (struct text){.arena = printer->arena};
        }
        if (text)
            text_format(&line, "%s%s", line.length ? "; " : "", text);
    }
    if (any)
        comment(printer, "   ", text_string(&line));
}

const char *formula_text(const struct kernel *kernel, struct formula formula)
{
    static const char *const spellings[] = {
        [FORMULA_ADD] = "+",    [FORMULA_SUBTRACT] = "-", [FORMULA_MULTIPLY] = "*", [FORMULA_FLOOR_DIVIDE] = "//",
        [FORMULA_MODULO] = "%", [FORMULA_MIN] = "min",    [FORMULA_MAX] = "max",    [FORMULA_AGREE] = "=="};
    struct arena *arena = kernel->arena;
    const char *stack[FORMULA_LONGEST] = {"1"};
    for (int i = 0, depth = 0; i < formula.count; i++) {
        struct formula_step step = formula.steps[i];
        if (step.kind == FORMULA_NUMBER || step.kind == FORMULA_FACT) {
            stack[depth++] = step.kind == FORMULA_FACT ? fact_name(kernel, (int)step.operand)
                                                       : arena_format(arena, "%lld", (long long)step.operand);
        } else if (depth >= 2) {
            const char *right = stack[--depth], *left = stack[depth - 1], *sign = spellings[step.kind];
            stack[depth - 1] =
                step.kind == FORMULA_MIN || step.kind == FORMULA_MAX
                    ? arena_format(arena, "%s(%s, %s)", sign, left, right)
                    : arena_format(arena, i + 1 < formula.count ? "(%s %s %s)" : "%s %s %s", left, sign, right);
        }
    }
    return stack[0];
}

/* The kernel's shared arrays and barriers are written for this block, even where the code never reads its size. */
static void print_block(struct printer *printer)
{
    const struct kernel *kernel = printer->kernel;
    const struct size_rules *rules = &kernel->plan.rules;
    bool is_given = kernel->request->purpose == PURPOSE_LAUNCH && (kernel->block[0] || rules->has_block);
    const char *sides[3];
    if (!is_given && !rules->has_block)
        return;
    for (int axis = 0; axis < 3; axis++)
        sides[axis] = is_given ? arena_format(printer->arena, "%lld", (long long)kernel->facts[FACT_BLOCK + axis])
                               : formula_text(kernel, rules->block[axis]);
    comment(printer, "   ",
            arena_format(printer->arena, "in blocks of (%s, %s, %s) threads", sides[0], sides[1], sides[2]));
}

static void print_launch(struct printer *printer)
{
    const struct kernel *kernel = printer->kernel;
    if (!kernel->plan.remapped) {
        comment(printer, " ",
                kernel->request->purpose == PURPOSE_EXPORT && !kernel->request->has_launcher
                    ? "Launch: exactly the threads that the source is written for."
                    : "Launch: one thread for each of the source's, rounded up to whole blocks.");
        print_block(printer);
        return;
    }
    if (kernel->is_folded) {
        comment(printer, " ",
                arena_format(printer->arena,
                             "Launch: one block of (%lld, 1, 1) threads for each of the source's blocks.",
                             (long long)kernel->plan.axes[0].block));
        return;
    }
    comment(printer, " ", "Launch:");
    if (kernel->sides[0]) {
        for (int axis = 0; axis < 3; axis++) {
            const struct axis_plan *plan = &kernel->plan.axes[axis];
            if (plan->logical_axis == 0)
                comment(printer, "   ",
                        arena_format(printer->arena,
                                     plan->most ? "along %c, blocks of %lld: %lld"
                                                : "along %c, a block of %lld for each %lld of the source's threads",
                                     'x' + axis, (long long)plan->block,
                                     (long long)(plan->most ? plan->most : plan->covered)));
        }
        return;
    }
    for (int axis = 0; axis < 3; axis++) {
        const struct axis_plan *plan = &kernel->plan.axes[axis];
        if (plan->covered == 1 && kernel->facts[FACT_SIZE + plan->logical_axis] == 1)
            continue;
        comment(printer, "   ",
                arena_format(printer->arena,
                             "along %c, each block of %lld runs %lld of the source's threads along %c%s", 'x' + axis,
                             (long long)plan->block, (long long)plan->covered, 'x' + plan->logical_axis,
                             plan->most ? arena_format(printer->arena, ", and up to %lld blocks share them all",
                                                       (long long)plan->most)
                                        : ""));
    }
}

static void print_rounds(struct printer *printer)
{
    struct arena *arena = printer->arena;
    const struct round_plan *rounds = &printer->kernel->plan.rounds;
    const char *state = printer->memory_names[printer->kernel->state->id];
    comment(printer, " ",
            "Each grid barrier ends a launch. For B blocks of N threads with S dynamic shared bytes, as the source");
    comment(printer, " ",
            arena_format(arena, "sees them, and with up(x) for x rounded up to a multiple of %d:", STATE_ALIGNMENT));
    comment(printer, "   ",
            arena_format(arena,
                         "give %s %d + B * (%lld * up(N) + %lld + up(S)) bytes, and zero the first %d + 4 * B * N;",
                         state, STATE_HEAD_BYTES, (long long)rounds->thread_bytes, (long long)rounds->block_bytes,
                         STATE_HEAD_BYTES));
    comment(printer, "   ",
            rounds->count
                ? arena_format(arena, "launch %d times, with the same arguments.", rounds->count)
                : arena_format(arena,
                               "launch with the same arguments until the B * N ints from byte %d are all %d, or "
                               "the first int is not 0.",
                               STATE_HEAD_BYTES, PLACE_ENDED));
}

void print_banner(struct printer *printer, const struct signature *signature)
{
    const struct kernel *kernel = printer->kernel;
    const char *path = position_origin(kernel->entry->position).file, *slash = strrchr(path, '/');
    comment(printer, " ",
            arena_format(printer->arena, "%s, from %s, by krn.", kernel->entry->name, slash ? slash + 1 : path));
    const struct entry_names *entry = &printer->entry;
    if (entry->is_changed)
        comment(printer, " ", arena_format(printer->arena, "Its name here is %s.", entry->usual));
    if (entry->for_nvcc)
        comment(printer, " ",
                arena_format(printer->arena, "Its name is %s under nvcc, whose headers define %s, and %s under NVRTC.",
                             entry->for_nvcc, entry->usual, entry->usual));
    if (kernel->request->has_launcher && kernel->request->purpose == PURPOSE_GENERAL)
        comment(printer, " ", "This general version runs where the scheduled one's assumptions do not hold.");
    comment(printer, "", "");
    for (int i = 0, shown = 0; i < signature->remarks.count; i++) {
        if (signature->remarks.items[i] && !shown++)
            comment(printer, " ", "Parameters:");
        if (signature->remarks.items[i])
            comment(printer, "   ", signature->remarks.items[i]);
    }
    print_launch(printer);
    if (kernel->state)
        print_rounds(printer);
    print_assumptions(printer);
    if (kernel->is_fused && printer->is_cuda)
        comment(printer, " ", "Compile with --fmad=false: each fused product is written out.");
    if (kernel->settings->explain)
        comment(printer, " Schedule: ", kernel->schedule);
    for (int i = 0; i < kernel->explanations.count; i++) {
        if (!i)
            comment(printer, " ", "Rewrites:");
        comment(printer, "   ", kernel->explanations.items[i]);
    }
    text_add(printer->out, "\n");
}
