#include "ir/passes/passes.h"
#include "ir/checks/checks.h"
#include "ir/passes/elements.h"
#include "ir/schedule/schedule.h"
#include "support/system.h"

static bool note_statement(const struct stmt *stmt, void *state)
{
    struct kernel *kernel = state;
    if (stmt_is_loop(stmt) && stmt->position.source)
        PUSH(kernel->arena, kernel->loop_lines, position_origin(stmt->position).line);
    kernel->is_unrepeatable |= stmt_is_effect(stmt, EFFECT_PRINT) ||
                               (stmt_is_atomic(stmt) && (stmt->variable || stmt->effect == EFFECT_ATOMIC_EXCHANGE));
    return false;
}

/* Comes before anything is specialised, since every variant must complete a launch alike. */
static void complete_launch(struct kernel *kernel)
{
    struct size_rules *rules = &kernel->plan.rules;
    block_find(&kernel->entry->body, note_statement, kernel);
    rules->private_bytes = declared_bytes(kernel, SPACE_PRIVATE);
    rules->needs_whole_blocks = block_find(&kernel->entry->body, test_is_barrier, NULL);
    for (int i = 0; i < kernel->memories.count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        rules->needs_whole_blocks |= memory_is_shared(memory) && memory_is_used(memory);
        /* A block that fits unchecked must fit checked. Shadows fit in the half of a stack that is left. */
        if (memory->is_shadow && memory->space == SPACE_PRIVATE && memory_is_used(memory))
            rules->private_bytes -= declared_bytes_of(memory);
    }
    if (kernel->request->purpose != PURPOSE_LAUNCH)
        return;
    const char *fault = size_rules_apply(rules, kernel->request->target, kernel->facts);
    if (fault)
        report_add(kernel->report, KRN_ERROR_ARGUMENT, kernel->entry->position, remedy_size,
                   arena_format(kernel->arena, "'%s' cannot be launched: %s", kernel->entry->name, fault));
}

/* A derivative has fused its own. */
static void fuse_unless_derived(struct kernel *kernel)
{
    if (!kernel->derivation)
        fuse_products(kernel);
}

void simplify(struct kernel *kernel)
{
    ranges_annotate(kernel);
    clean_up(kernel);
}

void measure_ranges(struct kernel *kernel)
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
    {"check_unset_elements", check_unset_elements, false},
    {"clean_up", clean_up, false},
    {"scalarise_values", scalarise_values, false},
    {"drop_unobserved", drop_unobserved, false},
    {"differentiate", differentiate, false},
    {"complete_launch", complete_launch, false},
    {"demote_parameters", demote_parameters, false},
    {"check_features", check_features, false},
    {"fuse_products", fuse_unless_derived, true},
    {"specialise", specialise, false},
    {"find_global_indices", find_global_indices, true},
    {"simplify", simplify, true},
    {"find_counted_loops", find_counted_loops, true},
    {"find_inductions", find_inductions, true},
    {"narrow_subscript_loops", narrow_subscript_loops, true},
    {"schedule", schedule_kernel, false},
    {"end_waits_on_failure", end_waits_on_failure, false},
    {"cut_at_grid_barriers", cut_at_grid_barriers, false},
    {"map_threads", map_threads, false},
    {"sweep_blocks", sweep_blocks, true},
    {"lower_warps", lower_warps, false},
    {"lift_barriers", lift_barriers, false},
    {"fold_large_blocks", fold_large_blocks, false},
    {"name_elements", name_elements, true},
    {"measure_ranges", measure_ranges, true},
    /* Nothing may be rebuilt from here until narrow_integers has read the ranges. */
    {"lower_loops", lower_loops, false},
    {"narrow_integers", narrow_integers, true},
    {"lower_operations", lower_operations, false},
    {"clean_up", clean_up, false},
    {"reroll_copies", reroll_copies, true},
    {"rejoin_after_atomics", rejoin_after_atomics, false},
    {"find_aliases", find_aliases, false},
};

void passes_report(struct kernel *kernel, const char *name, const char *fault)
{
    if (fault)
        report_add(kernel->report, KRN_ERROR_INTERNAL, kernel->entry->position,
                   "this is a fault in krn: please report it",
                   arena_format(kernel->arena, "after %s, %s", name, fault));
}

static void verify(struct kernel *kernel, const char *name)
{
    passes_report(kernel, name, report_status(kernel->report) ? NULL : ir_verify(kernel));
}

/* A step goes by its whole text, or by its name alone. */
static bool is_dumped(const struct kernel *kernel, const char *name)
{
    const char *wanted = kernel->settings->dump_after, *rest = wanted ? text_after(name, wanted) : NULL;
    return kernel->request->wants_ir && !kernel->is_trial &&
           (text_equal(wanted, "all") || (rest && (!*rest || *rest == '(')));
}

void passes_review(struct kernel *kernel, const char *name)
{
    /* Tests set this, to check the IR after each pass and not only after the last. */
    if (system_environment("KRN_VERIFY"))
        verify(kernel, name);
    if (is_dumped(kernel, name) && !report_status(kernel->report))
        PUSH(kernel->arena, kernel->dumps, arena_format(kernel->arena, "# after %s\n%s", name, ir_dump(kernel)));
}

static bool is_skipped(const struct kernel *kernel, size_t pass)
{
    return (passes[pass].optimises && kernel->settings->unoptimized) ||
           (passes[pass].run == differentiate && !kernel->derivation);
}

static void report_no_dump(struct kernel *kernel)
{
    struct text names = {.arena = kernel->arena};
    for (size_t i = 0; i < COUNT_OF(passes); i++)
        if (!is_skipped(kernel, i))
            text_format(&names, "%s, ", passes[i].name);
    report_add(kernel->report, KRN_ERROR_ARGUMENT, kernel->entry->position,
               arena_format(kernel->arena, "name all, or one of %sor a step of the schedule, which is '%s'",
                            text_string(&names), kernel->schedule),
               arena_format(kernel->arena, "no pass or step named '%s' ran", kernel->settings->dump_after));
}

bool passes_run(struct kernel *kernel)
{
    for (size_t i = 0; i < COUNT_OF(passes) && !report_status(kernel->report); i++) {
        if (is_skipped(kernel, i))
            continue;
        passes[i].run(kernel);
        if (kernel->adjoint_plan)
            return true;
        passes_review(kernel, passes[i].name);
    }
    verify(kernel, "the last pass");
    if (kernel->request->wants_ir && kernel->settings->dump_after && !kernel->dumps.count &&
        !report_status(kernel->report))
        report_no_dump(kernel);
    return !report_status(kernel->report);
}
