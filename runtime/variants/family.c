#include "runtime/variants/family.h"

#include <stdlib.h>

#include "runtime/arrays/record.h"
#include "runtime/devices/device.h"
#include "runtime/modules/module.h"
#include "support/text.h"

enum {
    BUCKETS = 256,
    SWEPT_ABOVE = MOST_SLOTS + 16, /* variants; the margin makes the waits for the device rare */
    FULL_ABOVE = 2 * SWEPT_ABOVE
};

struct family_table {
    struct lock lock;
    struct family *buckets[BUCKETS];
};

/* Inference may ask about the launch, so one name can have several. */
struct kept_plan {
    struct kept_plan *next;
    struct artifact *artifact;
};

struct family_table *family_table_new(void)
{
    struct family_table *table = calloc(1, sizeof *table);
    if (table)
        lock_create(&table->lock);
    return table;
}

/* ---- Finding a family ---- */

static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = hash_mix(hash, (unsigned char)*text);
    return hash;
}

static uint64_t hash_key(const krn_module *module, const char *kernel, const struct call *call)
{
    uint64_t hash = hash_text(hash_mix(0, (uintptr_t)module), kernel);
    for (int i = 0; i < call->count; i++) {
        const struct argument *argument = &call->arguments[i];
        hash = hash_text(hash_mix(hash, (uint64_t)argument->type * 16 + (uint64_t)argument->rank), argument->text);
    }
    return hash >> 32; /* the high bits are the well mixed ones */
}

static bool arguments_equal(const struct argument *left, const struct argument *right)
{
    return left->kind == right->kind && left->type == right->type && left->untyped == right->untyped &&
           left->rank == right->rank && left->width == right->width && text_equal(left->name, right->name) &&
           text_equal(left->text, right->text) && record_equal(left->record, right->record) &&
           record_same_classes(left->record, right->record);
}

static bool family_matches(const struct family *family, uint64_t hash, const krn_module *module, const char *kernel,
                           const struct call *call)
{
    if (family->hash != hash || family->module != module || family->argument_count != call->count ||
        !text_equal(family->kernel, kernel) || !text_equal(family->driver, call->driver))
        return false;
    for (int i = 0; i < call->count; i++)
        if (!arguments_equal(&family->arguments[i], &call->arguments[i]))
            return false;
    return true;
}

/* Replaces what the family borrows from the caller with copies. */
static bool family_keep_key(struct family *family)
{
    jmp_buf escape;
    family->arena.escape = &escape;
    if (setjmp(escape))
        return false;
    struct arena *arena = &family->arena;
    struct argument *kept = arena_copy(arena, family->arguments, sizeof *kept * (size_t)family->argument_count);
    for (int i = 0; i < family->argument_count; i++) {
        kept[i].name = arena_keep(arena, kept[i].name);
        kept[i].text = arena_keep(arena, kept[i].text);
        kept[i].record = record_copy(arena, kept[i].record);
    }
    family->arguments = kept;
    family->kernel = arena_keep(arena, family->kernel);
    family->driver = arena_keep(arena, family->driver);
    return true;
}

static void free_variants(krn_device *device, void *first)
{
    for (struct variant *variant = first, *next; variant; variant = next) {
        next = variant->next;
        variant_free(device, variant);
    }
}

static void family_free(struct family *family)
{
    for (struct slot *slot = family->slots, *next; slot; slot = next) {
        next = slot->next;
        slot_free(family, slot);
    }
    for (struct kept_plan *plan = family->plans, *next; plan; plan = next) {
        next = plan->next;
        artifact_free(plan->artifact);
        free(plan);
    }
    free_variants(family->device, family->variants);
    store_close(&family->store);
    lock_destroy(&family->lock);
    lock_destroy(&family->compiling);
    arena_free(&family->arena);
    free(family);
}

static struct family *family_new(krn_device *device, uint64_t hash, krn_module *module, const char *kernel,
                                 const struct call *call)
{
    struct family *family = malloc(sizeof *family);
    if (!family)
        return NULL;
    *family = (struct family){.hash = hash,
                              .device = device,
                              .module = module,
                              .kernel = kernel,
                              .driver = call->driver,
                              .argument_count = call->count,
                              .arguments = call->arguments};
    lock_create(&family->lock);
    lock_create(&family->compiling);
    if (!family_keep_key(family) || !module_observe(module, device)) {
        family_free(family);
        return NULL;
    }
    return family;
}

struct family *family_for_call(krn_device *device, krn_module *module, const char *kernel, const struct call *call,
                               krn_error **error)
{
    uint64_t hash = hash_key(module, kernel, call);
    lock_acquire(&device->families->lock);
    struct family **link = &device->families->buckets[hash % BUCKETS];
    while (*link && !family_matches(*link, hash, module, kernel, call))
        link = &(*link)->next;
    if (!*link)
        *link = family_new(device, hash, module, kernel, call);
    struct family *family = *link;
    lock_release(&device->families->lock);
    if (!family)
        error_out_of_memory(error);
    return family;
}

struct request family_request(const struct family *family, const int64_t *facts, enum purpose purpose)
{
    return (struct request){.kernel = family->kernel,
                            .driver = family->driver,
                            .target = &family->device->description.target,
                            .purpose = purpose,
                            .argument_count = family->argument_count,
                            .arguments = family->arguments,
                            .facts = facts};
}

/* ---- Its variants ---- */

static bool are_alike(const struct artifact *one, const struct artifact *other)
{
    bool alike = one->assumption_count == other->assumption_count && one->is_general == other->is_general &&
                 text_equal(one->schedule, other->schedule) && text_equal(one->source, other->source);
    for (int i = 0; alike && i < one->assumption_count; i++) {
        const struct assumption *left = &one->assumptions[i], *right = &other->assumptions[i];
        alike =
            question_is_same(left, right) && left->answer == right->answer && left->is_required == right->is_required;
    }
    return alike;
}

/* Returns one that is just like it, with one more user, or else has it borrow what it can. */
static struct variant *find_twin(struct family *family, struct variant *variant)
{
    lock_acquire(&family->lock);
    struct variant *twin = family->variants;
    while (twin && !are_alike(twin->artifact, variant->artifact))
        twin = twin->next;
    if (twin)
        variant_use(twin);
    for (const struct variant *other = family->variants; other && !twin; other = other->next)
        variant_borrow(variant, other);
    lock_release(&family->lock);
    return twin;
}

struct variant *family_add(struct family *family, struct artifact *artifact, const struct call *call, krn_error **error)
{
    struct variant *variant = variant_new(artifact, error), *twin = variant ? find_twin(family, variant) : NULL;
    if (!variant)
        return NULL;
    if (twin || variant_load(family->device, variant, call, error) != KRN_OK) {
        variant_free(family->device, variant);
        return twin;
    }
    lock_acquire(&family->lock);
    if (!family->model)
        family->model = variant_use(variant)->artifact;
    variant->family = family;
    variant->next = family->variants;
    family->variants = variant_use(variant);
    family->variant_count++;
    lock_release(&family->lock);
    return variant;
}

/* A graph that the program has captured would launch a binary that was no longer there. */
static bool is_unused(const struct family *family, const struct variant *variant)
{
    const struct backend *backend = family->device->backend;
    return !variant->users && !variant->artifact->is_general &&
           !(backend->was_captured && backend->was_captured(variant->binary));
}

static struct variant *take_unused(struct family *family)
{
    struct variant *taken = NULL;
    int unused = 0;
    for (const struct variant *variant = family->variants; variant; variant = variant->next)
        unused += is_unused(family, variant);
    int spared = unused - (family->variant_count - MOST_SLOTS);
    for (struct variant **link = &family->variants, *variant; (variant = *link);) {
        if (is_unused(family, variant) && spared-- <= 0) {
            *link = variant->next;
            variant->next = taken;
            taken = variant;
            family->variant_count--;
        } else {
            link = &variant->next;
        }
    }
    return taken;
}

static void retire(krn_device *device, void *variants)
{
    queue_drain(device);
    free_variants(device, variants);
}

void family_sweep(struct family *family, krn_device *queue)
{
    lock_acquire(&family->lock);
    bool sweeps = family->variant_count > SWEPT_ABOVE && !device_is_capturing(queue);
    struct variant *taken = sweeps ? take_unused(family) : NULL;
    lock_release(&family->lock);
    if (taken && !interrupt_postpones(family->device, retire, taken))
        retire(family->device, taken);
}

bool family_is_full(struct family *family)
{
    lock_acquire(&family->lock);
    bool is_full = family->variant_count > FULL_ABOVE;
    lock_release(&family->lock);
    return is_full;
}

krn_type family_result_type(krn_device *device, krn_module *module, const char *kernel, const struct call *call,
                            krn_error **error)
{
    struct family *family = family_for_call(device, module, kernel, call, error);
    if (!family)
        return TYPE_NONE;
    lock_acquire(&family->compiling);
    const struct artifact *stored = family->result_type ? NULL : store_open(&family->store, family);
    struct request request = family_request(family, call->facts, PURPOSE_GENERAL);
    struct artifact *artifact = family->result_type || stored ? NULL : module_compile(module, &request, NULL, error);
    if (artifact)
        store_write(family, artifact, false, 0);
    if (stored || artifact)
        family->result_type = (stored ? stored : artifact)->result_type;
    artifact_free(artifact);
    krn_type type = family->result_type;
    lock_release(&family->compiling);
    return type;
}

/* With the lock for compiling. */
static const struct artifact *find_plan(struct family *family, const int64_t *facts, krn_error **error)
{
    for (const struct kept_plan *plan = family->plans; plan; plan = plan->next)
        if (artifact_fits(plan->artifact, facts))
            return plan->artifact;
    store_open(&family->store, family);
    const struct artifact *stored = store_find_guess(&family->store, facts, false);
    if (stored)
        return stored;
    struct request request = family_request(family, facts, PURPOSE_LAUNCH);
    struct artifact *artifact = module_compile(family->module, &request, NULL, error);
    struct kept_plan *plan = artifact ? malloc(sizeof *plan) : NULL;
    if (!plan) {
        if (artifact)
            error_out_of_memory(error);
        artifact_free(artifact);
        return NULL;
    }
    store_write(family, artifact, false, 0);
    *plan = (struct kept_plan){family->plans, artifact};
    family->plans = plan;
    return artifact;
}

const char *family_adjoint_plan(krn_device *device, krn_module *module, const char *name, const struct call *call,
                                krn_error **error)
{
    struct family *family = family_for_call(device, module, name, call, error);
    if (!family)
        return NULL;
    lock_acquire(&family->compiling);
    const struct artifact *plan = find_plan(family, call->facts, error);
    lock_release(&family->compiling);
    return plan ? plan->source : NULL;
}

/* ---- Releasing ---- */

static void free_families(struct family *family)
{
    for (struct family *next; family; family = next) {
        next = family->next;
        family_free(family);
    }
}

void family_release_module(krn_device *device, const krn_module *module)
{
    struct family *removed = NULL;
    lock_acquire(&device->families->lock);
    for (int i = 0; i < BUCKETS; i++) {
        for (struct family **link = &device->families->buckets[i]; *link;) {
            struct family *family = *link;
            if (family->module == module) {
                *link = family->next;
                family->next = removed;
                removed = family;
            } else {
                link = &family->next;
            }
        }
    }
    lock_release(&device->families->lock);
    queue_drain(device);
    free_families(removed);
}

void family_table_free(krn_device *device)
{
    for (int i = 0; i < BUCKETS; i++)
        free_families(device->families->buckets[i]);
    lock_destroy(&device->families->lock);
    free(device->families);
}
