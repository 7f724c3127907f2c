/* The pass that makes a kernel its own derivative. It comes before anything is specialised, so the result is compiled,
 * scheduled and tuned as any kernel is. */
#include "ir/gradient/gradient.h"
#include "ir/passes/passes.h"

/* The answer was of the source's arguments. A derivative's name says as much, and its own arguments are asked anew. */
static void forget_disjointness(struct kernel *kernel)
{
    int kept = 0;
    for (int i = 0; i < kernel->assumptions.count; i++)
        if (kernel->assumptions.items[i].question != QUESTION_DISJOINT)
            kernel->assumptions.items[kept++] = kernel->assumptions.items[i];
    kernel->assumptions.count = kept;
    for (int i = 0; i < kernel->memories.count; i++)
        kernel->memories.items[i]->exclusive &= kernel->memories.items[i]->space != SPACE_GLOBAL;
}

static void derive(struct kernel *kernel, const struct derivation *derivation)
{
    struct deriver deriver = {.kernel = kernel,
                              .arena = kernel->arena,
                              .derivation = derivation,
                              .is_of_adjoint = derivation != kernel->derivation,
                              .thread_order = {2, 1, 0}};
    for (int axis = 0; axis < 3; axis++)
        kernel->block[axis] = derivation->block[axis];
    if (arguments_add_shadows(&deriver) && derive_prepare(&deriver))
        (derivation->is_reverse ? derive_reverse : derive_forward)(&deriver);
    memset(kernel->block, 0, sizeof kernel->block);
    forget_disjointness(kernel);
    if (!kernel->adjoint_plan && !report_status(kernel->report))
        join_copies(kernel);
}

void differentiate(struct kernel *kernel)
{
    /* The values that an adjoint computes again must round as the kernel's did, or a branch could go the other way. */
    demote_parameters(kernel);
    if (!kernel->settings->unoptimized)
        fuse_products(kernel);
    kernel->is_being_derived = true;
    for (const struct derivation *each = kernel->derivation; each && !report_status(kernel->report); each = each->next)
        derive(kernel, each);
    kernel->is_being_derived = false;
    if (kernel->adjoint_plan || report_status(kernel->report))
        return;
    kernel->max_registers = kernel->occupying_blocks = 0;
    kernel->explanations.count = 0;
    for (int i = 0; i < kernel->argument_count; i++)
        kernel->uses[i].read = kernel->uses[i].written = false;
    markers_lower(kernel);
}
