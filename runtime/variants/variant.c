#include "runtime/variants/variant.h"

#include <stdlib.h>

#include "runtime/arrays/record.h"
#include "runtime/devices/device.h"
#include "runtime/handwritten/binding.h"
#include "runtime/launches/call.h"
#include "runtime/modules/module.h"
#include "support/text.h"

/* Launches that keep changing must not keep compiling, so the variant after these is the general one. A second general
 * one serves the blocks that the device runs only once they are folded. */
enum { MOST_TUNED_VARIANTS = 8, MOST_VARIANTS = MOST_TUNED_VARIANTS + 2 };

/* The variants for one module, one kernel and one list of argument types. */
struct family {
    struct family *next;
    struct arena arena;
    uint64_t hash;
    const krn_module *module;
    const char *kernel, *driver;
    int argument_count;
    const struct argument *arguments;

    /* Held while a variant compiles. Readers need no lock, since a variant is complete before it is counted. */
    struct lock lock;
    atomic_int variant_count;
    struct variant *variants[MOST_VARIANTS];
    krn_type result_type;
};

enum { VARIANT_BUCKETS = 256 };

struct variant_table {
    struct lock lock;
    struct family *buckets[VARIANT_BUCKETS];
};

struct variant_table *variant_table_new(void)
{
    struct variant_table *table = calloc(1, sizeof *table);
    if (table)
        lock_create(&table->lock);
    return table;
}

/* ---- One variant ---- */

static void variant_free(krn_device *device, struct variant *variant)
{
    for (int i = 0; i < variant->artifact->parameter_count; i++)
        device_release(device, variant->buffers[i]);
    if (variant->owns_binary)
        device->backend->unload(device->context, variant->binary);
    artifact_free(variant->artifact);
    free(variant);
}

static krn_status supply_buffers(krn_device *device, struct variant *variant, krn_error **error)
{
    krn_status status = KRN_OK;
    for (int i = 0; status == KRN_OK && i < variant->artifact->parameter_count; i++) {
        const struct parameter *parameter = &variant->artifact->parameters[i];
        union buffer *buffer = &variant->buffers[i];
        if (parameter->kind == PARAMETER_FAULT) {
            status = device_allocate(device, FAULT_WORDS * sizeof(uint64_t), true, buffer, error);
            variant->fault_buffer = *buffer;
        } else if (parameter->kind == PARAMETER_DATA) {
            status = device_allocate(device, parameter->data_size, false, buffer, error);
            if (status == KRN_OK)
                status = device_write(device, *buffer, 0, parameter->data, (int64_t)parameter->data_size, error);
        }
    }
    return status;
}

static krn_status supply_binary(krn_device *device, struct family *family, struct variant *variant, krn_error **error)
{
    const struct artifact *artifact = variant->artifact;
    for (int i = 0; i < family->variant_count; i++) {
        const struct artifact *other = family->variants[i]->artifact;
        if (other->fast_math == artifact->fast_math && other->max_registers == artifact->max_registers &&
            text_equal(other->source, artifact->source)) {
            variant->binary = family->variants[i]->binary;
            return KRN_OK;
        }
    }
    krn_status status = device->backend->build(device->context, artifact, &variant->binary, error);
    variant->owns_binary = status == KRN_OK;
    return status;
}

/* Takes the artifact, even if it fails. */
static struct variant *variant_new(krn_device *device, struct family *family, struct artifact *artifact,
                                   const struct call *call, krn_error **error)
{
    struct variant *variant = calloc(1, sizeof *variant + sizeof(union buffer) * (size_t)artifact->parameter_count);
    if (!variant) {
        artifact_free(artifact);
        error_out_of_memory(error);
        return NULL;
    }
    variant->artifact = artifact;
    if (supply_binary(device, family, variant, error) != KRN_OK ||
        (artifact->handwritten && binding_apply(device, variant, call, error) != KRN_OK) ||
        supply_buffers(device, variant, error) != KRN_OK) {
        variant_free(device, variant);
        return NULL;
    }
    return variant;
}

/* ---- Families ---- */

static uint64_t hash_number(uint64_t hash, uint64_t number)
{
    return (hash ^ number) * 0x9E3779B97F4A7C15;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = hash_number(hash, (unsigned char)*text);
    return hash;
}

static uint64_t hash_key(const krn_module *module, const char *kernel, const struct call *call)
{
    uint64_t hash = hash_text(hash_number(0, (uintptr_t)module), kernel);
    for (int i = 0; i < call->count; i++) {
        const struct argument *argument = &call->arguments[i];
        hash = hash_text(hash_number(hash, (uint64_t)argument->type * 16 + (uint64_t)argument->rank), argument->text);
    }
    return hash >> 32; /* the high bits are the well mixed ones */
}

static bool arguments_equal(const struct argument *left, const struct argument *right)
{
    return left->kind == right->kind && left->type == right->type && left->untyped == right->untyped &&
           left->rank == right->rank && text_equal(left->name, right->name) && text_equal(left->text, right->text) &&
           record_equal(left->record, right->record);
}

static bool family_matches(const struct family *family, const struct family *key)
{
    if (family->hash != key->hash || family->module != key->module || family->argument_count != key->argument_count ||
        !text_equal(family->kernel, key->kernel) || !text_equal(family->driver, key->driver))
        return false;
    for (int i = 0; i < key->argument_count; i++)
        if (!arguments_equal(&family->arguments[i], &key->arguments[i]))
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

static void family_free(krn_device *device, struct family *family)
{
    for (int i = 0; i < family->variant_count; i++)
        variant_free(device, family->variants[i]);
    lock_destroy(&family->lock);
    arena_free(&family->arena);
    free(family);
}

static struct family *family_new(krn_device *device, krn_module *module, const struct family *key)
{
    struct family *family = malloc(sizeof *family);
    if (!family)
        return NULL;
    *family = *key;
    lock_create(&family->lock);
    if (!family_keep_key(family) || !module_observe(module, device)) {
        family_free(device, family);
        return NULL;
    }
    return family;
}

/* NULL if memory ran out. */
static struct family *family_for_call(krn_device *device, krn_module *module, const char *kernel,
                                      const struct call *call)
{
    struct family key = {.hash = hash_key(module, kernel, call),
                         .module = module,
                         .kernel = kernel,
                         .driver = call->driver,
                         .argument_count = call->count,
                         .arguments = call->arguments};
    lock_acquire(&device->variants->lock);
    struct family **link = &device->variants->buckets[key.hash % VARIANT_BUCKETS];
    while (*link && !family_matches(*link, &key))
        link = &(*link)->next;
    if (!*link)
        *link = family_new(device, module, &key);
    struct family *family = *link;
    lock_release(&device->variants->lock);
    return family;
}

/* ---- Choosing ---- */

/* NULL, with no error, where no variant fits. */
static struct variant *first_fit(struct family *family, int64_t *facts, struct geometry *geometry, krn_error **error)
{
    int count = atomic_load_explicit(&family->variant_count, memory_order_acquire);
    if (count == 0 || artifact_complete(family->variants[0]->artifact, facts, error) != KRN_OK)
        return NULL;
    for (int i = 0; i < count; i++) {
        struct variant *variant = family->variants[i];
        if (artifact_fits(variant->artifact, facts) && !artifact_must_fold(variant->artifact, facts))
            return artifact_geometry(variant->artifact, facts, geometry, error) == KRN_OK ? variant : NULL;
    }
    return NULL;
}

static struct variant *compile_variant(krn_device *device, krn_module *module, struct family *family,
                                       const struct call *call, struct geometry *geometry, krn_error **error)
{
    int count = family->variant_count;
    if (count == MOST_VARIANTS) {
        error_set(error, KRN_ERROR_INTERNAL, "the general variant of '%s' does not fit this launch",
                  family->variants[0]->artifact->kernel);
        return NULL;
    }
    bool general = count >= MOST_TUNED_VARIANTS || module->options.settings.unoptimized;
    struct request request =
        call_request(call, family->kernel, &device->description.target, general ? PURPOSE_GENERAL : PURPOSE_LAUNCH);
    struct artifact *artifact = module_compile(module, &request, NULL, error);
    if (!artifact)
        return NULL;
    /* A launch that cannot run must neither use up a place nor reach the vendor's compiler. */
    if (call_lay_out(call, artifact, geometry, error) != KRN_OK) {
        artifact_free(artifact);
        return NULL;
    }
    struct variant *variant = variant_new(device, family, artifact, call, error);
    if (variant) {
        family->variants[count] = variant;
        atomic_store_explicit(&family->variant_count, count + 1, memory_order_release);
    }
    return variant;
}

struct variant *variant_for_call(krn_device *device, krn_module *module, const char *kernel, struct call *call,
                                 struct geometry *geometry, krn_error **error)
{
    struct family *family = family_for_call(device, module, kernel, call);
    if (!family) {
        error_out_of_memory(error);
        return NULL;
    }
    int64_t given_grid[FACT_ARGUMENTS];
    memcpy(given_grid, call->facts, sizeof given_grid);
    struct variant *variant = first_fit(family, call->facts, geometry, error);
    if (variant || error_pending(error))
        return variant;

    lock_acquire(&family->lock);
    /* Another thread may have compiled it meanwhile. */
    memcpy(call->facts, given_grid, sizeof given_grid);
    variant = first_fit(family, call->facts, geometry, error);
    if (!variant && !error_pending(error)) {
        /* The compiler sees the grid as the caller gave it, so that krn_emit shows the same code. */
        memcpy(call->facts, given_grid, sizeof given_grid);
        variant = compile_variant(device, module, family, call, geometry, error);
    }
    lock_release(&family->lock);
    return variant;
}

krn_type variant_result_type(krn_device *device, krn_module *module, const char *kernel, const struct call *call,
                             krn_error **error)
{
    struct family *family = family_for_call(device, module, kernel, call);
    if (!family) {
        error_out_of_memory(error);
        return TYPE_NONE;
    }
    lock_acquire(&family->lock);
    struct request request = call_request(call, kernel, &device->description.target, PURPOSE_GENERAL);
    struct artifact *artifact = family->result_type ? NULL : module_compile(module, &request, NULL, error);
    if (artifact) {
        family->result_type = artifact->result_type;
        artifact_free(artifact);
    }
    krn_type type = family->result_type;
    lock_release(&family->lock);
    return type;
}

/* ---- Releasing ---- */

static void free_families(krn_device *device, struct family *family)
{
    while (family) {
        struct family *next = family->next;
        family_free(device, family);
        family = next;
    }
}

void variant_release_module(krn_device *device, const krn_module *module)
{
    struct family *removed = NULL;
    lock_acquire(&device->variants->lock);
    for (int i = 0; i < VARIANT_BUCKETS; i++) {
        for (struct family **link = &device->variants->buckets[i]; *link;) {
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
    lock_release(&device->variants->lock);
    queue_drain(device);
    free_families(device, removed);
}

void variant_table_free(krn_device *device)
{
    for (int i = 0; i < VARIANT_BUCKETS; i++)
        free_families(device, device->variants->buckets[i]);
    lock_destroy(&device->variants->lock);
    free(device->variants);
}
