/* Cuts the adjoint of a thread into the parts of its plan: see ir/derivation.h. */
#include "ir/gradient/gathers.h"
#include "ir/gradient/single.h"

enum { MOST_ACCESSES = 256 }; /* of one shadow, beyond which they stay atomic */

struct planner {
    struct deriver *deriver;
    struct kernel *kernel;
    struct arena *arena;
    struct adjoint_code code;
    struct code_outline outline;
    struct gatherer gatherer;
    struct stacks stacks;
    const struct memory **sources; /* by memory: what a shadow of an argument is the shadow of */
    int source_count;
    bool *is_owned, *is_gathered; /* by argument */
    bool *steers;                 /* likewise, but only for the plan */
    LIST(struct gather) gathers;
};

static const struct derived_memory *source_of(const struct planner *planner, const struct memory *shadow)
{
    return shadow && shadow->id < planner->source_count && planner->sources[shadow->id]
               ? derived(planner->deriver, planner->sources[shadow->id])
               : NULL;
}

static bool writes_shadow(const struct stmt *stmt, void *state)
{
    const struct planner *planner = state;
    for (int i = 0; stmt->memory && i < planner->deriver->argument_count; i++)
        if (stmt->memory == planner->deriver->number_shadows[i])
            return true;
    return source_of(planner, stmt->memory);
}

static bool is_wanted_barrier(const struct stmt *stmt, void *state)
{
    const struct planner *planner = state;
    for (int i = 0; stmt->kind == STMT_EFFECT && i < planner->code.barriers.count; i++)
        if (planner->code.barriers.items[i] == stmt)
            return true;
    return false;
}

static bool is_root(const struct stmt *stmt, void *planner)
{
    return writes_shadow(stmt, planner) || is_wanted_barrier(stmt, planner);
}

static bool is_clear(const struct stmt *stmt, void *planner)
{
    const struct derived_memory *source = source_of(planner, stmt->memory);
    return source && source->is_stored_once && stmt->kind == STMT_STORE;
}

/* ---- The order of trips ---- */

static bool is_steady(const struct planner *planner, const struct memory *memory)
{
    const struct derived_memory *known = derived(planner->deriver, memory), *source = source_of(planner, memory);
    return known ? !known->is_mutable : source && source->is_stored_once && !(source->flags & DERIVE_OVERLAPS);
}

static bool loads_unsteady(const struct expr *expr, void *planner)
{
    return expr->kind == EXPR_LOAD && !is_steady(planner, expr->memory);
}

static bool needs_order(const struct stmt *stmt, void *planner)
{
    if (stmt->kind == STMT_STORE ? !is_clear(stmt, planner)
                                 : stmt->kind == STMT_EFFECT && (stmt->effect != EFFECT_ATOMIC_ADD || stmt->variable))
        return true;
    for (int i = 0; i < stmt->count; i++)
        if (expr_find(stmt->operands[i], loads_unsteady, planner))
            return true;
    return false;
}

/* A loop that may count up is one that the schedule's steps know, and that a gather can take apart. */
static bool *straighten_loops(struct planner *planner)
{
    LIST(const struct stmt *) straight = {0};
    for (int i = 0; i < planner->code.reversals.count; i++) {
        const struct reversal *reversal = &planner->code.reversals.items[i];
        bool is_free = !block_find(&reversal->loop->body, needs_order, planner);
        for (int j = 0; j < reversal->carried.count; j++)
            is_free &= reversal->carried.items[j]->assignments < 2;
        if (!is_free)
            continue;
        reversal->loop->variable->name = reversal->trip->variable->name;
        reversal->trip->variable->role = VARIABLE_TEMPORARY;
        reversal->trip->operands[0] = expr_variable(planner->arena, reversal->loop->variable);
        PUSH(planner->arena, straight, reversal->loop);
    }
    planner->outline = outline_of(planner->deriver);
    bool *is_ordered = NEW_ARRAY(planner->arena, bool, planner->outline.lines.count);
    for (int line = 0; line < planner->outline.lines.count; line++) {
        const struct stmt *stmt = planner->outline.lines.items[line].stmt;
        is_ordered[line] = stmt_is_loop(stmt);
        for (int i = 0; is_ordered[line] && i < straight.count; i++)
            is_ordered[line] = straight.items[i] != stmt;
    }
    return is_ordered;
}

/* ---- What becomes of each shadow ---- */

struct access_search {
    struct planner *planner;
    struct gather *gather;
    const struct memory *shadow;
    int line;
    bool is_known, is_owned, only_adds, is_in_long_loop;
};

static void note_access(struct access_search *search, struct expr *offset)
{
    struct gather *gather = search->gather;
    const struct code_outline *outline = &search->planner->outline;
    struct site site = {.line = search->line};
    search->is_known = search->is_known && gather->sites.count < MOST_ACCESSES &&
                       inversion_find(&site.inversion, outline, site.line, gather->memory, offset, gather->element);
    if (!search->is_known)
        return;
    PUSH(search->planner->arena, gather->sites, site);
    search->is_owned &= inversions_share_owner(&gather->sites.items[0].inversion, &site.inversion);
    for (int loop = outline->lines.items[site.line].loop; loop != NO_LINE; loop = outline->lines.items[loop].loop)
        search->is_in_long_loop |=
            !expr_is_integer(outline->lines.items[loop].stmt->operands[outline->lines.items[loop].stmt->count > 1]);
}

static bool note_load(const struct expr *expr, void *state)
{
    struct access_search *search = state;
    if (expr->kind == EXPR_LOAD && expr->memory == search->shadow) {
        search->only_adds = false;
        note_access(search, expr->operands[0]);
    }
    return false;
}

static bool covers_element(const struct planner *planner, const struct gather *gather)
{
    int argument = gather->memory->argument, width = planner->kernel->arguments[argument].vector_width;
    int64_t parts = planner->kernel->uses[argument].units * (width ? width : 1);
    uint64_t seen = 0;
    for (int axis = 0; axis < gather->sites.items[0].inversion.rank; axis++)
        if (!gather->has_threads[axis])
            return false;
    for (int i = 0; i < gather->sites.count && parts < 64; i++)
        seen |= (uint64_t)1 << gather->sites.items[i].inversion.inner;
    return parts < 64 && seen + 1 == (uint64_t)1 << parts;
}

/* A thread that alone touches its elements needs no atomic, and keeps them unless they lie along a long row. */
static void plan_shadow(struct planner *planner, const struct memory *memory, bool may_gather)
{
    const struct derived_memory *known = derived(planner->deriver, memory);
    struct gather gather = {.memory = memory, .element = inversion_element(planner->deriver, memory)};
    struct access_search search = {planner, &gather, known->shadow, 0, true, true, !known->is_mutable, false};
    for (; search.line < planner->outline.lines.count; search.line++) {
        const struct stmt *stmt = planner->outline.lines.items[search.line].stmt;
        for (int i = 0; i < stmt->count; i++)
            expr_find(stmt->operands[i], note_load, &search);
        if (stmt->memory == known->shadow)
            note_access(&search, stmt->operands[0]);
    }
    if (!search.is_known || !gather.sites.count)
        return;
    bool is_owned = search.is_owned && !(known->flags & DERIVE_OVERLAPS);
    bool has_long_rows = search.is_in_long_loop && gather.sites.items[0].inversion.rank > 1;
    if (may_gather && search.only_adds && (!is_owned || has_long_rows) && gather_plan(&planner->gatherer, &gather)) {
        gather.assigns = (known->flags & DERIVE_FRESH) && !gather.is_chunked && covers_element(planner, &gather);
        planner->is_gathered[memory->argument] = true;
        PUSH(planner->arena, planner->gathers, gather);
    } else {
        planner->is_owned[memory->argument] = is_owned;
    }
}

/* With gathers the stores' zeroing is a part of its own, which could not record the kernel again. */
static bool can_clear_apart(struct planner *planner)
{
    const bool *needed = outline_needed(&planner->outline, is_clear, planner);
    for (int line = 0; line < planner->outline.lines.count; line++)
        if (needed[line] && planner->outline.lines.items[line].stmt == planner->code.recording)
            return false;
    return true;
}

static void plan_shadows(struct planner *planner)
{
    struct kernel *kernel = planner->kernel;
    planner->gatherer.is_steady_memory = NEW_ARRAY(planner->arena, bool, kernel->memories.count);
    for (int i = 0; i < kernel->memories.count; i++)
        planner->gatherer.is_steady_memory[i] = is_steady(planner, kernel->memories.items[i]);
    gatherer_find_costly(&planner->gatherer);
    bool may_gather = can_clear_apart(planner);
    for (int i = 0; i < planner->deriver->argument_count; i++) {
        const struct memory *memory = kernel->arguments[i].memory;
        if (memory && derived(planner->deriver, memory)->shadow)
            plan_shadow(planner, memory, may_gather);
    }
    struct memory **spills = planner->gatherer.spills =
        NEW_ARRAY(planner->arena, struct memory *, planner->outline.lines.count);
    for (const struct gather *gather = planner->gathers.items; gather < planner->gathers.items + planner->gathers.count;
         gather++)
        for (int i = 0; i < gather->groups.count; i++)
            for (int line = 0; line < planner->outline.lines.count; line++) {
                const struct variable *variable = planner->outline.lines.items[line].stmt->variable;
                if (gather->groups.items[i].parts[line] == SLICE_SPILLS && !spills[line])
                    spills[line] = arguments_add_scratch(
                        planner->deriver, arena_format(planner->arena, "%s.spilled", variable->name), variable->type);
            }
}

/* ---- The threads' own part ---- */

static bool is_of_threads(const struct stmt *stmt, void *state)
{
    const struct planner *planner = state;
    const struct derived_memory *source = source_of(planner, stmt->memory);
    if (source)
        return !planner->is_gathered[planner->sources[stmt->memory->id]->argument] &&
               !(planner->gathers.count && is_clear(stmt, state));
    return writes_shadow(stmt, state) || (stmt->memory && stmt->memory->argument >= planner->deriver->argument_count);
}

static bool is_root_of_threads(const struct stmt *stmt, void *planner)
{
    return is_of_threads(stmt, planner) || is_wanted_barrier(stmt, planner);
}

static void make_plain(struct stmt *stmt, void *state)
{
    const struct planner *planner = state;
    if (!stmt_is_atomic(stmt) || !source_of(planner, stmt->memory) ||
        !planner->is_owned[planner->sources[stmt->memory->id]->argument])
        return;
    struct arena *arena = planner->arena;
    struct block plain = {0};
    struct expr *value = stmt->operands[1], *old = expr_load(arena, stmt->memory, value->type, 0, stmt->operands[0]);
    krn_type working = type_working(value->type);
    if (stmt->variable)
        block_assign(arena, &plain, stmt->position, stmt->variable, old);
    else
        value = expr_binary(arena, OP_ADD, expr_cast(arena, working, old), expr_cast(arena, working, value));
    block_store(arena, &plain, stmt->position, stmt->memory, stmt->operands[0], expr_cast(arena, old->type, value));
    stmt_replace(stmt, plain);
}

static void store_spills(const struct planner *planner)
{
    for (int line = 0; line < planner->outline.lines.count; line++) {
        struct memory *spill = planner->gatherer.spills[line];
        struct stmt *stmt = planner->outline.lines.items[line].stmt;
        if (!spill)
            continue;
        struct block both = {0};
        block_append(&both, arena_copy(planner->arena, stmt, sizeof *stmt));
        block_store(planner->arena, &both, stmt->position, spill,
                    arguments_element(planner->deriver, spill, arguments_thread_number(planner->deriver, NULL)),
                    expr_variable(planner->arena, stmt->variable));
        stmt_replace(stmt, both);
    }
}

/* A shadow's loads would otherwise keep the zeroing that another part does. */
static void drop_other_parts(struct stmt *stmt, void *planner)
{
    if (writes_shadow(stmt, planner) && !is_of_threads(stmt, planner))
        stmt_replace(stmt, (struct block){0});
}

static void write_threads(struct planner *planner)
{
    struct block *body = &planner->kernel->entry->body;
    store_spills(planner);
    block_change(body, drop_other_parts, planner);
    outline_prune(planner->deriver, is_root_of_threads, planner);
    block_change(body, make_plain, planner);
    stacks_write(&planner->stacks);
}

/* ---- The plan ---- */

static char needs_of(const struct planner *planner, int index)
{
    const struct memory *memory = planner->kernel->arguments[index].memory;
    const struct memory *shadow =
        memory ? derived(planner->deriver, memory)->shadow : planner->deriver->number_shadows[index];
    int needs = PLAN_LETTER + (planner->steers[index] ? PLAN_STEERS : 0);
    if (memory && memory_is_used(memory))
        needs += PLAN_READS + (memory->stores || memory->atomics ? PLAN_REWRITES : 0);
    if (shadow && memory_is_used(shadow))
        needs += PLAN_USES_SHADOW + (shadow->stores || shadow->atomics ? PLAN_WRITES_SHADOW : 0);
    for (int i = 0; i < planner->gathers.count; i++)
        needs +=
            planner->gathers.items[i].memory == memory && planner->gathers.items[i].assigns ? PLAN_ASSIGNS_SHADOW : 0;
    return (char)needs;
}

static const char *list_parts(struct planner *planner)
{
    struct text parts = {.arena = planner->arena};
    const struct block *body = &planner->kernel->entry->body;
    text_repeat(&parts, ADJOINT_COUNT, planner->stacks.starts != NULL);
    text_repeat(&parts, ADJOINT_THREADS,
                planner->deriver->scratch_types.count || block_find(body, is_of_threads, planner));
    text_repeat(&parts, ADJOINT_GATHER, planner->gathers.count);
    text_repeat(&parts, ADJOINT_CLEAR, planner->gathers.count && block_find(body, is_clear, planner));
    return text_string(&parts);
}

static const char *write_plan(const struct planner *planner, const char *parts)
{
    struct text plan = {.arena = planner->arena};
    text_format(&plan, "%u %s ", planner->deriver->axes, parts);
    for (int i = 0; i < planner->deriver->scratch_types.count; i++)
        text_repeat(&plan, (char)(PLAN_LETTER + planner->deriver->scratch_types.items[i]), 1);
    text_add(&plan, " ");
    for (int i = 0; i < planner->deriver->argument_count; i++)
        text_repeat(&plan, needs_of(planner, i), 1);
    return text_string(&plan);
}

/* A name with * is asked for on the source's grid, and the part is compiled for its own. */
static void take_own_grid(struct kernel *kernel, bool is_automatic)
{
    for (int fact = 0; is_automatic && kernel->request->purpose != PURPOSE_EXPORT && fact < FACT_SHARED; fact++)
        kernel->facts[fact] = FACT_AUTOMATIC;
    kernel->facts[FACT_SHARED] = is_automatic ? 0 : 2 * state_aligned(kernel->facts[FACT_SHARED]);
}

/* Later passes take different subscripts of a written array for different elements, which along a broadcast axis they
 * are not. With its stride spelt as 0, they have the same offset. */
static void spell_out_broadcasts(const struct planner *planner)
{
    struct kernel *kernel = planner->kernel;
    for (int i = 0; i < planner->deriver->argument_count; i++)
        for (int axis = 0; axis < KRN_MAX_RANK; axis++)
            if ((planner->deriver->flags[i] & DERIVE_BROADCAST << axis) && kernel->arguments[i].strides[axis])
                block_substitute(planner->arena, &kernel->entry->body, kernel->arguments[i].strides[axis],
                                 expr_int64(planner->arena, 0));
}

static void write_part(struct planner *planner, const char *parts, int part)
{
    struct function *entry = planner->kernel->entry;
    const char *suffix = "adjoint";
    if (planner->deriver->derivation->count < 0)
        take_own_grid(planner->kernel, parts[part] == ADJOINT_GATHER);
    if (parts[part] == ADJOINT_THREADS) {
        write_threads(planner);
    } else if (parts[part] == ADJOINT_GATHER) {
        struct gather *gather = &planner->gathers.items[parts + part - strchr(parts, ADJOINT_GATHER)];
        gather_write(&planner->gatherer, gather);
        suffix = arena_format(planner->arena, "adjoint_%s", gather->memory->name);
    } else if (parts[part] == ADJOINT_CLEAR) {
        outline_prune(planner->deriver, is_clear, planner);
        suffix = "adjoint_clear";
    } else {
        stacks_count(&planner->stacks, planner->code.recording);
        suffix = "adjoint_count";
    }
    spell_out_broadcasts(planner);
    entry->name = arena_format(planner->arena, "%s_%s", entry->name, suffix);
}

void derive_reverse(struct deriver *deriver)
{
    struct kernel *kernel = deriver->kernel;
    int part = deriver->derivation->part;
    bool *steers = part == ADJOINT_PLAN ? outline_steering(deriver) : NULL;
    struct single single = single_from_kernel(deriver);
    if (!activity_find(&single))
        return;
    struct planner planner = {.deriver = deriver,
                              .kernel = kernel,
                              .arena = deriver->arena,
                              .sources = NEW_ARRAY(deriver->arena, const struct memory *, kernel->memories.count),
                              .source_count = kernel->memories.count,
                              .steers = steers,
                              .is_owned = NEW_ARRAY(deriver->arena, bool, deriver->argument_count),
                              .is_gathered = NEW_ARRAY(deriver->arena, bool, deriver->argument_count)};
    for (int i = 0; i < deriver->memory_count; i++)
        if (deriver->memories[i].shadow && kernel->memories.items[i]->space == SPACE_GLOBAL)
            planner.sources[deriver->memories[i].shadow->id] = kernel->memories.items[i];
    planner.code = reverse_kernel(&single);
    outline_prune(deriver, is_root, &planner);
    planner.stacks = stacks_plan(deriver);
    planner.gatherer = (struct gatherer){.deriver = deriver, .outline = &planner.outline};
    planner.gatherer.is_ordered = straighten_loops(&planner);
    loosen_sums(&planner.outline);
    plan_shadows(&planner);
    const char *parts = list_parts(&planner);
    if (part == ADJOINT_PLAN)
        kernel->adjoint_plan = write_plan(&planner, parts);
    else if (part < 0 || (size_t)part >= strlen(parts))
        derive_refuse(deriver, (struct position){0}, NULL, "its adjoint has no such part");
    else
        write_part(&planner, parts, part);
}
