/* Which variant a launch gets. In order: that of a slot that takes it, a winner from the disk cache, a guess that it
 * fits, and then either a new guess or a stand-in.
 *
 * A family's first few guesses are compiled at once. After those, a launch must earn one by repeating, so that shapes
 * that never come again do not keep the compiler busy. */
#include "runtime/devices/device.h"
#include "runtime/modules/module.h"
#include "runtime/variants/family.h"

enum {
    FREE_GUESSES = 8,
    REPEATS = 3,         /* of one launch, which earn it a guess */
    FIRST_PATIENCE = 128 /* misses of any kind, which earn one too. It doubles each time */
};

/* One launch, while its variant is being found. */
struct search {
    struct family *family;
    const struct call *call;
    enum stand_in stand_in;
    int64_t given_grid[FACT_ARGUMENTS];
    struct selection *selection;
    bool has_loaded; /* a variant, from the compiler or from the disk cache */
    krn_error **error;
};

static bool is_tuned(const struct family *family)
{
    const krn_module *module = family->module;
    return module->program && module->options.tune != TUNE_NEVER && !family->driver;
}

/* A bundle's general variant fits every launch, and must not hide the others. So each launch has a slot of its own. */
static uint64_t class_of(const struct search *search)
{
    const struct family *family = search->family;
    return family->module->bundle ? slot_signature(family, search->call->facts)
           : is_tuned(family)     ? slot_size_class(family, search->call->facts)
                                  : 0;
}

static void restore_grid(const struct search *search)
{
    memcpy(search->call->facts, search->given_grid, sizeof search->given_grid);
}

/* With the family's lock. */
static void select_slot(struct search *search, struct slot *slot)
{
    slot->last_used = ++search->family->clock;
    search->selection->variant = variant_use(slot->variant);
    if (!slot->is_settled) {
        slot->users++;
        search->selection->slot = slot;
    }
}

/* Whether the search is over. It completes the facts, if the family has a variant. */
static bool try_slots(struct search *search)
{
    struct family *family = search->family;
    int64_t *facts = search->call->facts;
    lock_acquire(&family->lock);
    bool is_complete = family->model && artifact_complete(family->model, facts, search->error) == KRN_OK;
    struct slot *slot = is_complete ? slot_find(family, class_of(search), facts) : NULL;
    if (slot)
        select_slot(search, slot);
    lock_release(&family->lock);
    return slot || error_pending(search->error);
}

/* Takes the caller's use of the variant, which may be NULL after an error. */
static void open_slot(struct search *search, struct variant *variant, bool has_won)
{
    struct family *family = search->family;
    if (!variant)
        return;
    bool is_open = is_tuned(family) && !has_won && !variant->artifact->why_untunable;
    lock_acquire(&family->lock);
    variant->is_guess |= !has_won && !family->module->bundle;
    struct slot *slot = slot_add(family, class_of(search), variant, is_open);
    if (slot)
        select_slot(search, slot);
    lock_release(&family->lock);
    variant_drop(variant);
    if (!slot)
        error_out_of_memory(search->error);
}

/* ---- Making variants ---- */

/* Takes the artifact. A launch that cannot run must not reach the vendor's compiler. */
static struct variant *load(struct search *search, struct artifact *artifact)
{
    struct geometry geometry;
    search->has_loaded = true;
    if (call_lay_out(search->call, artifact, &geometry, search->error) == KRN_OK)
        return family_add(search->family, artifact, search->call, search->error);
    artifact_free(artifact);
    return NULL;
}

static struct variant *load_stored(struct search *search, const struct artifact *stored)
{
    struct artifact *artifact = artifact_copy(stored);
    if (!artifact)
        error_out_of_memory(search->error);
    return artifact ? load(search, artifact) : NULL;
}

static struct variant *make(struct search *search, enum purpose purpose)
{
    struct family *family = search->family;
    const struct artifact *stored = store_find_guess(&family->store, search->call->facts, purpose == PURPOSE_GENERAL);
    if (stored)
        return load_stored(search, stored);
    /* The compiler sees the grid as the caller gave it, so that krn_emit shows the same code. */
    restore_grid(search);
    struct request request = family_request(family, search->call->facts, purpose);
    struct artifact *artifact = module_compile(family->module, &request, NULL, search->error);
    struct variant *variant = artifact ? load(search, artifact) : NULL;
    if (variant)
        store_write(family, variant->artifact, false, 0);
    return variant;
}

/* ---- Guesses and stand-ins ---- */

/* Of those that are right for the launch, the one with the fewest preferences that do not hold, with one more user. The
 * general variant is the last resort. */
static struct variant *find_nearest(struct search *search, bool must_fit)
{
    struct family *family = search->family;
    const int64_t *facts = search->call->facts;
    struct variant *nearest = NULL;
    int fewest = INT32_MAX;
    lock_acquire(&family->lock);
    for (struct variant *variant = family->variants; variant && fewest; variant = variant->next) {
        const struct artifact *artifact = variant->artifact;
        struct geometry geometry;
        bool is_eligible = must_fit ? variant->is_guess && artifact_fits(artifact, facts)
                                    : (variant->is_guess || artifact->is_general) && artifact_allows(artifact, facts) &&
                                          artifact_geometry(artifact, facts, &geometry, NULL) == KRN_OK;
        if (!is_eligible || artifact_must_fold(artifact, facts))
            continue;
        int misfits = variant->is_guess ? artifact_misfits(artifact, facts) : INT32_MAX - 1;
        nearest = misfits < fewest ? variant : nearest;
        fewest = misfits < fewest ? misfits : fewest;
    }
    if (nearest)
        variant_use(nearest);
    lock_release(&family->lock);
    return nearest;
}

/* A launch that is not among the recent ones takes a place by chance. If it took the oldest's, one that repeats at
 * longer intervals than the table holds would never be counted twice. */
static struct miss *count_miss(struct family *family, uint64_t signature, uint64_t now)
{
    struct miss *miss = family->recent, *end = miss + REMEMBERED_MISSES;
    while (miss < end && !(miss->count && miss->signature == signature))
        miss++;
    if (miss == end) {
        miss = &family->recent[(hash_mix(hash_mix(0, now), signature) >> 32) % REMEMBERED_MISSES];
        *miss = (struct miss){.signature = signature, .first_seen = now};
    }
    miss->count++;
    return miss;
}

/* An earlier process has paid for it, and it displaces nothing. */
static bool has_free_stored_guess(struct search *search)
{
    struct family *family = search->family;
    lock_acquire(&family->lock);
    bool has_room = family->slot_count < MOST_SLOTS;
    lock_release(&family->lock);
    return has_room && store_find_guess(&family->store, search->call->facts, false);
}

/* Where more launches keep repeating than there are slots, the others stay with stand-ins. Otherwise each would
 * displace one that is about to be needed. */
static bool has_earned_guess(struct search *search)
{
    struct family *family = search->family;
    if (family->guesses < FREE_GUESSES || !family->module->program || family->module->options.settings.unoptimized)
        return true;
    lock_acquire(&family->lock);
    struct miss *miss = count_miss(family, slot_signature(family, search->call->facts), ++family->clock);
    bool has_repeated = miss->count >= REPEATS, has_room = has_repeated && slot_has_room(family, miss->first_seen);
    lock_release(&family->lock);
    if (has_repeated)
        *miss = (struct miss){0};
    if (has_room)
        return true;
    if (++family->misses < FIRST_PATIENCE + family->patience)
        return false;
    family->patience += family->misses;
    family->misses = 0;
    return true;
}

static void open_new_guess(struct search *search)
{
    struct family *family = search->family;
    struct variant *variant =
        make(search, family->module->options.settings.unoptimized ? PURPOSE_GENERAL : PURPOSE_LAUNCH);
    family->guesses += variant && family->guesses < FREE_GUESSES;
    open_slot(search, variant, false);
}

/* Every variant that is made for a launch has a forced schedule, but the general one does not. */
static void borrow(struct search *search)
{
    const struct family *family = search->family;
    struct variant *nearest = find_nearest(search, false);
    if (!nearest && !family->driver && settings_schedule(&family->module->options.settings, family->model->kernel))
        open_new_guess(search);
    else
        *search->selection =
            (struct selection){.variant = nearest ? nearest : make(search, PURPOSE_GENERAL), .is_stand_in = true};
}

static struct variant *find_general(struct search *search)
{
    struct family *family = search->family;
    const int64_t *facts = search->call->facts;
    lock_acquire(&family->lock);
    struct variant *variant = family->variants;
    while (variant && !(variant->artifact->is_general && artifact_allows(variant->artifact, facts)))
        variant = variant->next;
    if (variant)
        variant_use(variant);
    lock_release(&family->lock);
    return variant ? variant : make(search, PURPOSE_GENERAL);
}

static void search_beyond_slots(struct search *search)
{
    struct family *family = search->family;
    int64_t *facts = search->call->facts;
    const struct artifact *stored = store_open(&family->store, family);
    if (stored && !family->guesses && artifact_complete(stored, facts, search->error) != KRN_OK)
        return;
    stored = is_tuned(family) ? store_find_winner(&family->store, facts, class_of(search)) : NULL;
    struct variant *variant = stored ? load_stored(search, stored) : find_nearest(search, true);
    if (stored || variant)
        open_slot(search, variant, stored);
    else if (search->stand_in == STAND_IN_REFUSED || has_free_stored_guess(search) || has_earned_guess(search))
        open_new_guess(search);
    else
        borrow(search);
}

krn_status selection_make(struct selection *selection, struct family *family, krn_device *queue,
                          const struct call *call, enum stand_in stand_in, struct geometry *geometry, krn_error **error)
{
    *selection = (struct selection){0};
    struct search search = {
        .family = family, .call = call, .stand_in = stand_in, .selection = selection, .error = error};
    memcpy(search.given_grid, call->facts, sizeof search.given_grid);
    if (stand_in == STAND_IN_GENERAL || !try_slots(&search)) {
        lock_acquire(&family->compiling);
        /* Another thread may have compiled it meanwhile. */
        restore_grid(&search);
        double began = system_seconds();
        if (stand_in == STAND_IN_GENERAL)
            selection->variant = find_general(&search);
        else if (!try_slots(&search))
            search_beyond_slots(&search);
        lock_release(&family->compiling);
        if (search.has_loaded && selection->variant)
            profiler_add_compile(queue, selection->variant->artifact->kernel, "", began);
        if (!selection->is_stand_in && stand_in != STAND_IN_GENERAL)
            family_sweep(family, queue);
    }
    return selection->variant ? artifact_geometry(selection->variant->artifact, call->facts, geometry, error)
                              : krn_error_status(*error);
}

void selection_release(struct selection *selection)
{
    variant_drop(selection->variant);
    if (selection->slot)
        selection->slot->users--;
    *selection = (struct selection){0};
}
