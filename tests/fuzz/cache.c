/* Stored bytes: an entry of the cache, the variants that one holds, and the kernels of `krn build`. The input is tried
 * as each. */
#include "runtime/variants/cache.h"
#include "codegen/bundle/bundle.h"
#include "tests/fuzz/fuzz.h"

/* Under its seal it is a hit, and with any one bit changed a miss. */
static void try_as_entry(const uint8_t *data, size_t size)
{
    struct digest key = {1, 2}, seal = key;
    digest_add(&seal, data, size);
    char *entry = copy_input(data, size);
    cache_unpack(key, entry, &(size_t){size}); /* it may be a hit, since libFuzzer sees the seal that is compared */
    free(entry);

    size_t whole = sizeof seal + size, length = whole;
    entry = calloc(whole + 1, 1);
    if (!entry)
        abort();
    memcpy(entry, &seal, sizeof seal);
    memcpy(entry + sizeof seal, data, size);
    unsigned char *changed = (unsigned char *)entry + seal.low % whole, bit = (unsigned char)(1U << seal.high % 8);
    *changed ^= bit;
    require(!cache_unpack(key, entry, &(size_t){whole}), "a changed entry is a miss", "");
    *changed ^= bit;
    require(!cache_unpack(key, entry, &(size_t){whole - 1}), "a cut entry is a miss", "");
    require(cache_unpack(key, entry, &length) && length == size && !memcmp(entry, data, size),
            "a whole entry gives its contents", "");
    free(entry);
}

/* Does with a variant all that a launch does before it reaches a driver. */
static void lay_out(const struct artifact *artifact, int64_t *facts, krn_error **error)
{
    struct geometry geometry;
    uint64_t *cells = calloc((size_t)artifact->parameter_count + 1, sizeof *cells), words[FAULT_WORDS] = {1};
    if (cells && artifact_complete(artifact, facts, error) == KRN_OK &&
        artifact_geometry(artifact, facts, &geometry, error) == KRN_OK) {
        artifact_fits(artifact, facts);
        artifact_pack(artifact, facts, cells);
        artifact_report_fault(artifact, words, error);
    }
    free(cells);
}

/* From calloc. */
static int64_t *make_facts(const struct artifact *artifact, int64_t threads)
{
    int64_t *facts = calloc((size_t)artifact->fact_count, sizeof *facts);
    if (!facts)
        abort();
    for (int i = 0; i < artifact->fact_count; i++)
        facts[i] = i < FACT_BLOCK ? threads : i < FACT_SHARED ? FACT_AUTOMATIC : i == FACT_SHARED ? 0 : 16;
    return facts;
}

static void use_stored_variants(struct arena *arena, const void *data, size_t size)
{
    if (setjmp(*arena->escape))
        return;
    struct stored_variants variants = stored_variants_read(arena, data, size);
    for (int i = 0; i < variants.list.count; i++) {
        variants.list.items[i].artifact.target = *compiler_typical_cpu();
        struct artifact *artifact = artifact_copy(&variants.list.items[i].artifact);
        require(artifact != NULL, "a stored variant can be copied", "");
        int64_t *facts = make_facts(artifact, i % 2 ? FACT_AUTOMATIC : 64);
        krn_error *error = NULL;
        lay_out(artifact, facts, &error);
        accept_refusal(&error);
        artifact_free(artifact);
        free(facts);
    }
}

static void try_as_stored_variants(const void *data, size_t size)
{
    jmp_buf escape;
    struct arena arena = {.escape = &escape, .limit = 256 << 20};
    use_stored_variants(&arena, data, size);
    arena_free(&arena);
}

static void launch(const struct bundle *bundle, const struct bundle_kernel *kernel, const struct target *target,
                   int64_t threads)
{
    const struct artifact *first = &kernel->variants.items[0].artifact;
    int64_t *facts = make_facts(first, threads);
    struct request request = {.kernel = kernel->entry.name,
                              .target = target,
                              .argument_count = first->argument_count,
                              .arguments = first->given,
                              .facts = facts};
    krn_error *error = NULL;
    struct artifact *artifact = bundle_artifact(bundle, &request, &error);
    if (artifact)
        lay_out(artifact, facts, &error);
    accept_refusal(&error);
    artifact_free(artifact);
    free(facts);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_as_entry(data, size);
    try_as_stored_variants(data, size);
    krn_error *error = NULL;
    struct bundle *bundle = bundle_read(data, size, &error);
    accept_refusal(&error);
    for (int i = 0; bundle && i < bundle->kernels.count; i++) {
        launch(bundle, &bundle->kernels.items[i], compiler_typical_target(LANGUAGE_CUDA), 64);
        launch(bundle, &bundle->kernels.items[i], compiler_typical_target(LANGUAGE_OPENCL), FACT_AUTOMATIC);
        launch(bundle, &bundle->kernels.items[i], compiler_typical_cpu(), 100);
    }
    bundle_free(bundle);
    return 0;
}
