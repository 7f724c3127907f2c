#include "ir/passes/passes.h"
#include "support/system.h"

/* Comes before anything is specialised, since every variant must complete a launch alike. */
static void complete_launch(struct kernel *kernel)
{
    struct size_rules *rules = &kernel->plan.rules;
    rules->private_bytes = declared_bytes(kernel, SPACE_PRIVATE);
    rules->needs_whole_blocks = block_find(&kernel->entry->body, test_is_barrier, NULL);
    for (int i = 0; i < kernel->memories.count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        rules->needs_whole_blocks |= memory_is_shared(memory) && memory_is_used(memory);
    }
    if (kernel->request->purpose != PURPOSE_LAUNCH)
        return;
    const char *fault = size_rules_apply(rules, kernel->request->target, kernel->facts);
    if (fault)
        report_add(kernel->report, KRN_ERROR_ARGUMENT, kernel->entry->position, remedy_size,
                   arena_format(kernel->arena, "'%s' cannot be launched: %s", kernel->entry->name, fault));
}

static void simplify(struct kernel *kernel)
{
    ranges_annotate(kernel);
    clean_up(kernel);
}

static void choose_mapping(struct kernel *kernel)
{
    if (!remap(kernel))
        map_threads(kernel);
}

/* Dead code must go while the ranges are fresh, and nothing may be rebuilt until narrow_integers has read them. */
static void measure(struct kernel *kernel)
{
    ranges_annotate(kernel);
    tidy_functions(kernel);
    usage_count(kernel);
}

static const struct {
    const char *name;
    void (*run)(struct kernel *kernel);
    bool optimises;
} passes[] = {
    {"inference", usage_count, false},
    {"clean_up", clean_up, false},
    {"complete_launch", complete_launch, false},
    {"demote_parameters", demote_parameters, false},
    {"check_features", check_features, false},
    {"specialise", specialise, false},
    {"find_global_indices", find_global_indices, true},
    {"simplify", simplify, true},
    {"find_counted_loops", find_counted_loops, true},
    {"choose_mapping", choose_mapping, false},
    {"lift_barriers", lift_barriers, false},
    {"fold_large_blocks", fold_large_blocks, false},
    {"measure", measure, true},
    {"lower_loops", lower_loops, false},
    {"narrow_integers", narrow_integers, true},
    {"lower_operations", lower_operations, false},
    {"clean_up", clean_up, false},
    {"find_aliases", find_aliases, false},
};

bool passes_run(struct kernel *kernel)
{
    /* Tests set this, to check the IR after each pass and not only after the last. */
    bool verifies_each = system_environment("KRN_VERIFY");
    for (size_t i = 0; i < COUNT_OF(passes) && !report_status(kernel->report); i++) {
        if (passes[i].optimises && kernel->settings->unoptimized)
            continue;
        passes[i].run(kernel);
        const char *fault = verifies_each || i + 1 == COUNT_OF(passes) ? ir_verify(kernel) : NULL;
        if (fault)
            report_add(kernel->report, KRN_ERROR_INTERNAL, kernel->entry->position,
                       "this is a fault in krn: please report it",
                       arena_format(kernel->arena, "after %s, %s", passes[i].name, fault));
    }
    return !report_status(kernel->report);
}
