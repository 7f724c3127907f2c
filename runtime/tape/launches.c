/* The launches that replay an entry, and those of its adjoint. With tangents, each is its own forward derivative. */
#include "runtime/modules/module.h"
#include "runtime/tape/work.h"

/* One argument: a value, or else an array within an image. */
struct binding {
    krn_arg value;
    const struct use *use;
    struct image *image; /* NULL for an array whose elements are not needed */
    bool writes, is_idle;
    struct image *direction;  /* of a number */
    const struct use *narrow; /* of a wide shadow: the array whose own shadow it is to be added to */
};

struct bindings {
    LIST(struct binding) list;
};

static struct use *use_of_line(struct work *work, krn_type type, int64_t length)
{
    struct use *use = NEW(&work->scratch, struct use);
    *use = (struct use){.stretch = {.end = (uint64_t)(length * type_size(type))},
                        .layout = {type_size(type), 1, {length}, {1}},
                        .type = type};
    return use;
}

/* A shadow is written, so it must not seem to repeat its elements. */
static struct use *use_of_shadow(struct work *work, const struct use *use)
{
    struct use *shadow = arena_copy(&work->scratch, use, sizeof *use);
    for (int axis = 0; axis < use->layout.rank; axis++)
        shadow->layout.shape[axis] =
            use->layout.strides[axis] || !use->layout.shape[axis] ? use->layout.shape[axis] : 1;
    return shadow;
}

static struct use *use_of_wide_shadow(struct work *work, const struct use *use)
{
    struct use *shadow = use_of_shadow(work, use);
    shadow->type = KRN_FLOAT32;
    shadow->layout.element_size = type_size(KRN_FLOAT32);
    shadow->stretch = (struct stretch){.end = (uint64_t)layout_span(&shadow->layout).bytes};
    return shadow;
}

static struct bindings bind_source(struct work *work, int index)
{
    const struct entry *entry = &work->tape->entries.items[index];
    struct number_source *const *numbers = work->entries[index].numbers;
    int count = entry->family->argument_count;
    struct bindings bindings = {
        .list = {.items = NEW_ARRAY(&work->scratch, struct binding, count), .count = count, .capacity = count}};
    for (int i = 0; i < count; i++)
        bindings.list.items[i] =
            (struct binding){.value = entry->args[i], .direction = numbers[i] ? numbers[i]->direction : NULL};
    for (int i = 0; i < entry->use_count; i++)
        bindings.list.items[entry->uses[i].argument].use = &entry->uses[i];
    return bindings;
}

/* What follows a named argument needs a name too. The compiler gives it its real one. */
static void bind(struct work *work, struct bindings *bindings, struct binding binding)
{
    binding.value.name = "_";
    PUSH(&work->scratch, bindings->list, binding);
}

static void bind_grid(struct work *work, struct bindings *bindings, const int64_t *facts)
{
    for (int fact = 0; fact < FACT_ARGUMENTS; fact++)
        bind(work, bindings, (struct binding){.value = krn_i64(facts[fact])});
}

static krn_arg *args_of(struct work *work, const struct bindings *bindings)
{
    krn_arg *args = NEW_ARRAY(&work->scratch, krn_arg, bindings->list.count);
    for (int i = 0; i < bindings->list.count; i++) {
        const struct binding *binding = &bindings->list.items[i];
        args[i] = !binding->use
                      ? binding->value
                      : krn_named(binding->value.name, krn_array_arg(image_view(work, binding->image, binding->use)));
    }
    return args;
}

static krn_grid grid_of(const int64_t *facts)
{
    krn_grid grid = krn_threads_3d(facts[FACT_SIZE], facts[FACT_SIZE + 1], facts[FACT_SIZE + 2]);
    memcpy(grid.block, facts + FACT_BLOCK, sizeof grid.block);
    grid.shared_bytes = facts[FACT_SHARED];
    return grid;
}

/* The second half of dynamic shared memory holds the first's shadow. */
static krn_grid doubled(krn_grid grid)
{
    grid.shared_bytes = 2 * state_aligned(grid.shared_bytes);
    return grid;
}

static struct text name_of(struct work *work, const struct entry *entry)
{
    struct text name = {.arena = &work->scratch};
    text_add(&name, entry->family->kernel ? entry->family->kernel : "");
    return name;
}

static bool has_tangents(const struct bindings *bindings)
{
    for (const struct binding *each = bindings->list.items; each < bindings->list.items + bindings->list.count; each++)
        if (each->direction || (each->image && each->image->twin && use_has_floats(each->use)))
            return true;
    return false;
}

/* Makes the launch that of the forward derivative. */
static void add_tangents(struct work *work, const struct entry *entry, struct bindings *bindings, struct text *name,
                         krn_grid *grid)
{
    int count = bindings->list.count;
    struct derivation derivation = {.count = count, .flags = NEW_ARRAY(&work->scratch, unsigned, count)};
    for (const struct binding *each = bindings->list.items; each < bindings->list.items + count; each++)
        if (each->image && each->writes && !each->image->twin && use_has_floats(each->use))
            each->image->twin = image_new(work, each->image->stretch, NULL, true);
    for (int i = 0; i < count; i++) {
        struct binding own = bindings->list.items[i];
        bool has_twin = own.image && own.image->twin && use_has_floats(own.use);
        derivation.flags[i] = (has_twin || own.direction ? DERIVE_ACTIVE : 0U) | (own.use ? DERIVE_OVERLAPS : 0U);
        derivation.flags[i] |= own.is_idle ? DERIVE_IDLE : 0U;
        if (has_twin)
            bind(work, bindings, (struct binding){.use = own.use, .image = own.image->twin});
        else if (own.direction)
            bind(work, bindings,
                 (struct binding){.use = use_of_line(work, work_number_type(work),
                                                     argument_fact_count(&entry->family->arguments[i])),
                                  .image = own.direction});
    }
    int64_t facts[FACT_ARGUMENTS];
    memcpy(facts, entry->grid, sizeof facts);
    facts[FACT_SHARED] = grid->shared_bytes;
    bind_grid(work, bindings, facts);
    derivation_write(name, &derivation);
    *grid = doubled(*grid);
}

static void launch(struct work *work, const struct entry *entry, struct text name, krn_grid grid,
                   struct bindings bindings, bool takes_tangents)
{
    if (takes_tangents && entry->family->module->bundle && !work->failure)
        error_at(&work->failure, KRN_ERROR_UNSUPPORTED, &entry->family->model->place, "load the kernel from its source",
                 "forward mode needs the source of '%s', which was built ahead of time", entry->family->model->kernel);
    bindings.list.capacity = bindings.list.count;
    if (takes_tangents)
        add_tangents(work, entry, &bindings, &name, &grid);
    if (work->failure)
        return;
    struct launch_order order = {
        work->queue, entry->family->module,    entry->family->driver,      name.length ? text_string(&name) : NULL,
        grid,        args_of(work, &bindings), (size_t)bindings.list.count};
    launch_once(&order, false, &work->failure);
}

/* ---- Replays ---- */

/* Zeroes the use's elements in an image, which may be NULL. */
static void clear(struct work *work, struct image *image, const struct use *use)
{
    if (image && !work->failure)
        krn_assign(work->queue, image_view(work, image, use), krn_i64(0), &work->failure);
}

/* A version that nothing needs may have missed earlier writes, so it has no lineage. */
static void make_writable(struct work *work, struct image **value, const struct use_work *use)
{
    struct lineage *lineage = use->is_last ? NULL : use->lineage;
    struct image *spare = (*value)->users > 1 || (*value)->is_borrowed ? spares_take(work, lineage) : NULL;
    if (spare) {
        image_release(work, value);
        *value = spare;
    }
    image_own(work, value);
    (*value)->lineage = lineage;
}

void entry_replay(struct work *work, int index)
{
    const struct entry *entry = &work->tape->entries.items[index];
    const struct entry_work *own = &work->entries[index];
    bool takes_tangents = work->has_tangents && own->is_active;
    bool runs = entry->family && (entry->is_repeatable || takes_tangents);
    for (const struct use *use = entry->uses; use < entry->uses + entry->use_count; use++) {
        struct image **value = use->writes ? region_value(work, region_root(use->region)) : NULL;
        if (value)
            make_writable(work, value, &own->uses[use - entry->uses]);
        if (value && !runs && use->result.memory)
            image_fill(work, *value, use->stretch, use->result);
        if (value && !runs && takes_tangents)
            clear(work, (*value)->twin, use);
    }
    if (runs) {
        struct bindings bindings = bind_source(work, index);
        for (int i = 0; i < entry->use_count; i++) {
            const struct use *use = &entry->uses[i];
            struct binding *binding = &bindings.list.items[use->argument];
            binding->image = use->reads || use->writes ? *region_value(work, region_root(use->region)) : NULL;
            binding->writes = use->writes;
            binding->is_idle = use->writes && !own->uses[i].is_useful;
            for (int j = 0; j < entry->use_count; j++)
                binding->is_idle &= j == i || own->uses[j].region != own->uses[i].region;
        }
        launch(work, entry, name_of(work, entry), grid_of(entry->grid), bindings,
               takes_tangents && has_tangents(&bindings));
    }
    arena_clear(&work->scratch);
}

/* ---- Adjoints ---- */

static struct text name_of_part(struct work *work, int index, int part)
{
    struct text name = name_of(work, &work->tape->entries.items[index]);
    struct derivation derivation = work->entries[index].derivation;
    derivation.part = part;
    derivation_write(&name, &derivation);
    return name;
}

void entry_find_plan(struct work *work, int index)
{
    const struct entry *entry = &work->tape->entries.items[index];
    struct bindings bindings = bind_source(work, index);
    struct text name = name_of_part(work, index, ADJOINT_PLAN);
    krn_grid grid = grid_of(entry->grid);
    struct call call;
    if (call_describe(&call, &work->scratch, &grid, args_of(work, &bindings), (size_t)bindings.list.count,
                      &work->failure) != KRN_OK)
        return;
    call.driver = entry->family->driver;
    for (struct operand *operand = call.operands; operand < call.operands + call.operand_count; operand++)
        call_place(&call, operand, work->queue->description.target.language, operand->memory->allocation.buffer);
    const char *text =
        family_adjoint_plan(work->queue->root, entry->family->module, text_string(&name), &call, &work->failure);
    struct adjoint_plan *plan = &work->entries[index].plan;
    if (text && (!adjoint_plan_read(text, plan) || plan->argument_count != call.count))
        error_set(&work->failure, KRN_ERROR_INTERNAL, "the plan for the adjoint of '%s' is damaged",
                  entry->family->model->kernel);
    arena_clear(&work->scratch);
}

static struct image *new_line(struct work *work, krn_type type, int64_t length, bool is_zeroed, const struct use **use)
{
    *use = use_of_line(work, type, length);
    return image_new(work, (*use)->stretch, NULL, is_zeroed);
}

/* Temporaries are put in `made`, to be released. */
static void bind_shadows(struct work *work, int index, struct bindings *bindings, struct bindings *made)
{
    const struct entry *entry = &work->tape->entries.items[index];
    const struct entry_work *own = &work->entries[index];
    for (const struct use *use = entry->uses; use < entry->uses + entry->use_count; use++) {
        struct region *region = region_root(use->region);
        unsigned needs = entry_needs(own, use->argument);
        if ((needs & PLAN_USES_SHADOW) && !region->work->shadow)
            region->work->shadow = image_new(work, region->stretch, region, !(needs & PLAN_ASSIGNS_SHADOW));
        else if (needs & PLAN_WRITES_SHADOW)
            image_own(work, &region->work->shadow);
    }
    for (int i = 0; i < entry->family->argument_count; i++) {
        const struct use *use = bindings->list.items[i].use;
        unsigned needs = entry_needs(own, i);
        struct binding shadow = {.writes = needs & PLAN_WRITES_SHADOW};
        if (!(own->derivation.flags[i] & DERIVE_ACTIVE))
            continue;
        if (own->derivation.flags[i] & DERIVE_WIDE) {
            shadow.use = use_of_wide_shadow(work, use);
            shadow.image = image_new(work, shadow.use->stretch, NULL, true);
            shadow.narrow = needs & PLAN_WRITES_SHADOW ? use : NULL;
            PUSH(&work->scratch, made->list, shadow);
        } else if (use) {
            shadow.use = use_of_shadow(work, use);
            shadow.image = needs & PLAN_USES_SHADOW ? region_root(use->region)->work->shadow : NULL;
        } else if (own->numbers[i]) {
            shadow.use = use_of_line(work, work_number_type(work), argument_fact_count(&entry->family->arguments[i]));
            shadow.image = own->numbers[i]->sums;
        } else {
            shadow.image = new_line(work, work_number_type(work), argument_fact_count(&entry->family->arguments[i]),
                                    true, &shadow.use);
            PUSH(&work->scratch, made->list, shadow);
        }
        bind(work, bindings, shadow);
    }
}

static void bind_scratch(struct work *work, int index, struct bindings *bindings)
{
    const int64_t *size = work->tape->entries.items[index].grid + FACT_SIZE;
    const struct adjoint_plan *plan = &work->entries[index].plan;
    int64_t threads = size[0] * size[1] * size[2];
    for (int i = 0; i < plan->scratch_count; i++) {
        bool is_of_stacks = plan->parts[0] == ADJOINT_COUNT && i < SCRATCH_FOR_STACKS;
        int64_t length = !is_of_stacks ? threads : i == SCRATCH_STARTS ? 2 * threads + 2 : 1;
        struct binding scratch = {.writes = true};
        scratch.image =
            new_line(work, (krn_type)(plan->scratch_types[i] - PLAN_LETTER), length, is_of_stacks, &scratch.use);
        bind(work, bindings, scratch);
    }
}

/* It waits for the totals. */
static void size_stacks(struct work *work, const struct entry *entry, struct binding *scratch)
{
    const struct buffer_place *starts = &scratch[SCRATCH_STARTS].image->place;
    int64_t totals[2] = {0};
    if (!work->failure)
        copy_to_host(work->queue, starts->memory->allocation.buffer, starts->offset, totals, sizeof totals,
                     &work->failure);
    double bytes =
        (double)totals[0] * type_size(scratch[SCRATCH_FLOATS].use->type) + (double)totals[1] * sizeof(int64_t);
    if (!work->failure && bytes > (double)work->queue->description.memory_bytes)
        error_at(&work->failure, KRN_ERROR_MEMORY, &entry->family->model->place,
                 "split the launch, or read the inputs directly: krn makes shared tiles by itself",
                 "the adjoint of '%s' needs %.3g GB, more than the device has, for what its loops load and overwrite",
                 entry->family->model->kernel, bytes / 1e9);
    for (int i = 0; i < 2; i++) {
        struct binding *stack = &scratch[SCRATCH_FLOATS + i];
        image_release(work, &stack->image);
        stack->image = new_line(work, stack->use->type, totals[i] ? totals[i] : 1, false, &stack->use);
    }
}

/* Arrays of one region share one image, which is a copy if the part runs the kernel's stores again. */
static void bind_values(struct work *work, int index, struct bindings *bindings, bool may_rewrite,
                        struct bindings *made)
{
    const struct entry *entry = &work->tape->entries.items[index];
    const struct entry_work *own = &work->entries[index];
    for (int i = 0; i < entry->use_count; i++) {
        struct image *image = NULL;
        bool rewrites = false;
        int first = i;
        for (int j = entry->use_count - 1; j >= 0; j--) {
            if (own->uses[j].region != own->uses[i].region)
                continue;
            first = j;
            image = own->uses[j].held ? own->uses[j].held : image;
            rewrites |= may_rewrite && (entry_needs(own, entry->uses[j].argument) & PLAN_REWRITES);
        }
        struct binding *binding = &bindings->list.items[entry->uses[i].argument];
        binding->image = first < i ? bindings->list.items[entry->uses[first].argument].image : image;
        binding->writes = rewrites;
        if (rewrites && first == i) {
            image_retain(image);
            image_own(work, &binding->image);
            PUSH(&work->scratch, made->list, *binding);
        }
    }
}

static void release_all(struct work *work, struct binding *bindings, int count)
{
    for (int i = 0; i < count; i++)
        image_release(work, &bindings[i].image);
}

static void narrow_shadow(struct work *work, const struct binding *wide)
{
    struct image *shadow = region_root(wide->narrow->region)->work->shadow;
    const struct use *use = use_of_shadow(work, wide->narrow);
    image_add(work, shadow, use, krn_array_arg(image_view(work, wide->image, wide->use)));
    if (wide->image->twin && !shadow->twin)
        shadow->twin = image_new(work, shadow->stretch, NULL, true);
    if (wide->image->twin)
        image_add(work, shadow->twin, use, krn_array_arg(image_view(work, wide->image->twin, wide->use)));
}

static void reverse_launch(struct work *work, int index)
{
    const struct entry *entry = &work->tape->entries.items[index];
    const struct adjoint_plan *plan = &work->entries[index].plan;
    struct bindings bindings = bind_source(work, index), made = {0};
    bind_shadows(work, index, &bindings, &made);
    bind_grid(work, &bindings, entry->grid);
    bind_scratch(work, index, &bindings);
    struct binding *scratch = bindings.list.items + bindings.list.count - plan->scratch_count;
    for (int part = 0; part < plan->part_count; part++) {
        char kind = plan->parts[part];
        struct bindings copies = {0};
        bind_values(work, index, &bindings, kind == ADJOINT_COUNT || kind == ADJOINT_THREADS, &copies);
        launch(work, entry, name_of_part(work, index, part),
               kind == ADJOINT_GATHER ? krn_automatic() : doubled(grid_of(entry->grid)), bindings,
               kind != ADJOINT_COUNT && has_tangents(&bindings));
        release_all(work, copies.list.items, copies.list.count);
        if (kind == ADJOINT_COUNT)
            size_stacks(work, entry, scratch);
    }
    for (int i = 0; i < made.list.count; i++)
        if (made.list.items[i].narrow)
            narrow_shadow(work, &made.list.items[i]);
    release_all(work, scratch, plan->scratch_count);
    release_all(work, made.list.items, made.list.count);
}

void entry_reverse(struct work *work, int index)
{
    const struct entry *entry = &work->tape->entries.items[index];
    struct image **shadow = entry->family ? NULL : &work->entries[index].uses[0].region->shadow;
    if (entry->family) {
        reverse_launch(work, index);
    } else if (*shadow) {
        image_own(work, shadow);
        clear(work, (*shadow)->twin, entry->uses);
        clear(work, *shadow, entry->uses);
    }
    arena_clear(&work->scratch);
}
