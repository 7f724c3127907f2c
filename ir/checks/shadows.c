/* Where shadows lie, and how they are read and written. A kernel that runs unchecked must run checked, so shadows only
 * take the room that the kernel has left, and a memory goes unchecked where there is none. */
#include "ir/checks/shadows.h"

#include "ir/passes/passes.h"

static const struct position nowhere;

enum {
    WORD_BITS = 32,
    BYTES_FOR_ORIGINS = 512, /* of a thread. A CPU's stack has this much to spare for each */
    LONGEST_UNROLLED = LONGEST_IN_REGISTERS,
    NEVER_SET = -1, /* as a cell that would hold an origin */

    /* Later passes add shared memory of their own: a word for votes, or a value for each thread of emulated warps. */
    SPARE_SHARED_BYTES = 64,
    SPARE_BYTES_FOR_WARPS = 20 << 10
};

static bool is_wanted(const struct memory *memory, const struct shadow *shadow)
{
    return (memory->loads || memory->atomics) && (memory->starts_unset || shadow->receives);
}

static int64_t cell_count(const struct memory *memory, const struct shadow *shadow)
{
    return (memory->length * type_size(memory->type) + shadow->grain - 1) / shadow->grain;
}

/* As declared_bytes counts them. */
static int64_t padded(int64_t bytes)
{
    return (bytes + 15) / 16 * 16;
}

static void give_cells(struct kernel *kernel, const struct memory *memory, struct shadow *shadow, enum cell_form form,
                       int64_t length)
{
    static const krn_type types[] = {[CELL_BIT] = KRN_UINT32, [CELL_BYTE] = KRN_UINT8, [CELL_ORIGIN] = KRN_INT64};
    struct arena *arena = kernel->arena;
    shadow->form = form;
    shadow->length = length;
    shadow->start = expr_int64(arena, 0);
    shadow->has_room = expr_boolean(arena, true);
    shadow->cells =
        ir_memory(kernel, arena_format(arena, "%s.unset", memory->name), memory->space, types[form], length);
    shadow->cells->is_shadow = shadow->cells->is_scheduled = true;
    shadow->cells->is_value = shadow->cells->is_unnamed = memory->is_value;
}

/* Stores `value` at every `step`th place from `from` to `to`. */
static void fill(struct kernel *kernel, struct block *block, struct memory *cells, struct expr *from, struct expr *to,
                 struct expr *step, int64_t value)
{
    struct arena *arena = kernel->arena;
    struct variable *counter = ir_variable(kernel, "cell", KRN_INT64, VARIABLE_COUNTER);
    block_store(arena, &block_range(arena, block, nowhere, counter, from, to, step)->body, nowhere, cells,
                expr_variable(arena, counter), expr_integer(arena, cells->type, value));
}

/* ---- Local arrays ---- */

void shadow_renew(struct kernel *kernel, struct block *block, const struct memory *memory, const struct shadow *shadow)
{
    struct arena *arena = kernel->arena;
    int64_t value = !memory->starts_unset ? 0 : shadow->form == CELL_BIT ? (int64_t)UINT32_MAX : NEVER_SET;
    if (shadow->length > LONGEST_UNROLLED)
        fill(kernel, block, shadow->cells, shadow->start, expr_int64(arena, shadow->length), expr_int64(arena, 1),
             value);
    for (int64_t i = 0; shadow->length <= LONGEST_UNROLLED && i < shadow->length; i++)
        block_store(arena, block, nowhere, shadow->cells, expr_int64(arena, i),
                    expr_integer(arena, shadow->cells->type, value));
}

static void shadow_locals(struct kernel *kernel, struct block *start, struct shadow *shadows, int count)
{
    int64_t room = kernel->request->target->thread_private_bytes - declared_bytes(kernel, SPACE_PRIVATE);
    int64_t room_for_origins = BYTES_FOR_ORIGINS;
    for (int i = 0; i < count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        struct shadow *shadow = &shadows[i];
        if (memory->space != SPACE_PRIVATE || !memory->length || !is_wanted(memory, shadow))
            continue;
        int64_t cells = cell_count(memory, shadow), bytes = padded(cells * type_size(KRN_INT64));
        bool keeps_origins = shadow->receives && bytes <= room_for_origins && bytes <= room;
        int64_t length = keeps_origins ? cells : (cells + WORD_BITS - 1) / WORD_BITS;
        bytes = keeps_origins ? bytes : padded(length * type_size(KRN_UINT32));
        if (bytes > room)
            continue;
        room -= bytes;
        room_for_origins -= keeps_origins ? bytes : 0;
        give_cells(kernel, memory, shadow, keeps_origins ? CELL_ORIGIN : CELL_BIT, length);
        shadow_renew(kernel, start, memory, shadow);
    }
}

/* ---- Shared arrays ---- */

static bool has_effect(const struct stmt *stmt, void *effect)
{
    return stmt_is_effect(stmt, *(enum effect *)effect);
}

/* Whether the kernel has such an effect, on a target that is not CUDA. */
static bool emulates(const struct kernel *kernel, enum effect effect)
{
    return kernel->request->target->language != LANGUAGE_CUDA && block_find(&kernel->entry->body, has_effect, &effect);
}

static void fill_together(struct kernel *kernel, struct block *block, const struct shadow *shadow, struct expr *length)
{
    struct arena *arena = kernel->arena;
    fill(kernel, &block_if(arena, block, nowhere, shadow->has_room)->body, shadow->cells,
         expr_binary(arena, OP_ADD, shadow->start, checks_thread_number(arena)),
         expr_binary(arena, OP_ADD, shadow->start, length), checks_block_threads(arena), 1);
}

/* Puts the shadows after the launch's own dynamic shared memory, where the runtime adds room for them: first those of
 * the static arrays, in `fixed` bytes, and then one for all the dynamic arrays, since those overlap. */
static void shadow_in_tail(struct kernel *kernel, struct block *start, struct shadow *shadows, int count, int64_t fixed,
                           int grain, int64_t room)
{
    struct arena *arena = kernel->arena;
    struct shared_tail *tail = &kernel->plan.tail;
    *tail = (struct shared_tail){fixed, grain, grain ? (room - fixed) * grain / (grain + 1) : room - fixed};
    struct expr *own = expr_variable(arena, ir_grid_parameter(kernel, FACT_SHARED));
    struct shadow all = {.form = CELL_BYTE,
                         .cells = ir_memory(kernel, "unset", SPACE_DYNAMIC_SHARED, KRN_UINT8, 0),
                         .start = own,
                         .has_room = expr_binary(arena, OP_LESS_EQUAL, own, expr_int64(arena, tail->limit))};
    all.cells->is_shadow = all.cells->is_scheduled = true;
    struct expr *of_dynamic =
        grain ? expr_binary(arena, OP_DIVIDE, own, expr_int64(arena, grain)) : expr_int64(arena, 0);
    fill_together(kernel, start, &all, expr_binary(arena, OP_ADD, expr_int64(arena, fixed), of_dynamic));
    int64_t used = 0;
    for (int i = 0; i < count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        struct shadow *shadow = &shadows[i];
        bool is_dynamic = memory->space == SPACE_DYNAMIC_SHARED;
        if (is_dynamic ? !grain : memory->space != SPACE_SHARED || !is_wanted(memory, shadow))
            continue;
        all.receives = shadow->receives;
        all.grain = is_dynamic ? grain : shadow->grain;
        all.start = expr_binary(arena, OP_ADD, own, expr_int64(arena, is_dynamic ? fixed : used));
        *shadow = all;
        used += is_dynamic ? 0 : padded(cell_count(memory, shadow));
    }
}

static void shadow_shared(struct kernel *kernel, struct block *start, struct shadow *shadows, int count)
{
    const struct target *target = kernel->request->target;
    int64_t fixed = 0, taken = declared_bytes(kernel, SPACE_SHARED) + SPARE_SHARED_BYTES;
    if (emulates(kernel, EFFECT_WARP))
        taken += SPARE_BYTES_FOR_WARPS;
    int grain = 0;
    for (int i = 0; i < count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        if (memory->space == SPACE_SHARED && is_wanted(memory, &shadows[i]))
            fixed += padded(cell_count(memory, &shadows[i]));
        if (memory->space == SPACE_DYNAMIC_SHARED && memory_is_used(memory) && (!grain || shadows[i].grain < grain))
            grain = shadows[i].grain;
    }
    /* Whoever launches exported code knows of no tail, and an emulated grid barrier would not keep one. */
    bool has_tail = (grain || taken + fixed > target->static_shared_bytes) && taken + fixed <= target->shared_bytes &&
                    kernel->request->purpose != PURPOSE_EXPORT && !emulates(kernel, EFFECT_GRID_BARRIER);
    const struct stmt *before = start->last;
    if (has_tail && (grain || fixed))
        shadow_in_tail(kernel, start, shadows, count, fixed, grain, target->shared_bytes - taken);
    for (int i = 0; !has_tail && i < count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        if (memory->space != SPACE_SHARED || !is_wanted(memory, &shadows[i]))
            continue;
        int64_t cells = cell_count(memory, &shadows[i]);
        if (taken + padded(cells) > target->static_shared_bytes)
            continue;
        taken += padded(cells);
        give_cells(kernel, memory, &shadows[i], CELL_BYTE, cells);
        fill_together(kernel, start, &shadows[i], expr_int64(kernel->arena, cells));
    }
    if (start->last != before)
        block_effect(kernel->arena, start, nowhere, EFFECT_BARRIER, 0, NULL);
}

struct block shadows_make(struct kernel *kernel, struct shadow *shadows)
{
    struct block start = {0};
    int count = kernel->memories.count;
    shadow_shared(kernel, &start, shadows, count);
    shadow_locals(kernel, &start, shadows, count);
    return start;
}

/* ---- Accesses ---- */

/* The number of the access's cell with this index. Every access is aligned to its own size. */
static struct expr *cell_at(struct arena *arena, const struct memory *memory, const struct shadow *shadow,
                            struct expr *offset, int index)
{
    int unit = type_size(memory->type);
    offset = expr_cast(arena, KRN_INT64, offset);
    struct expr *first = unit < shadow->grain
                             ? expr_binary(arena, OP_DIVIDE, offset, expr_int64(arena, shadow->grain / unit))
                             : expr_address(arena, OP_MULTIPLY, offset, expr_int64(arena, unit / shadow->grain));
    return expr_address(arena, OP_ADD, expr_address(arena, OP_ADD, shadow->start, first), expr_int64(arena, index));
}

/* Where the cell lies in the shadow's memory. */
static struct expr *place_of(struct arena *arena, const struct shadow *shadow, struct expr *cell)
{
    return shadow->form == CELL_BIT ? expr_binary(arena, OP_DIVIDE, cell, expr_int64(arena, WORD_BITS)) : cell;
}

static struct expr *bit_of(struct arena *arena, struct expr *cell)
{
    struct expr *within = expr_binary(arena, OP_BIT_AND, cell, expr_int64(arena, WORD_BITS - 1));
    return expr_binary(arena, OP_SHIFT_LEFT, expr_integer(arena, KRN_UINT32, 1), expr_cast(arena, KRN_UINT32, within));
}

struct expr *shadow_read(struct arena *arena, const struct memory *memory, const struct shadow *shadow,
                         struct expr *offset, krn_type type, struct expr *own)
{
    struct expr *is_unset = expr_boolean(arena, false), *kept = expr_int64(arena, 0);
    for (int i = 0; i < type_size(type) / shadow->grain; i++) {
        struct expr *cell = cell_at(arena, memory, shadow, offset, i);
        struct expr *held = expr_load(arena, shadow->cells, shadow->cells->type, 0, place_of(arena, shadow, cell));
        if (shadow->form == CELL_ORIGIN)
            kept = i ? expr_binary(arena, OP_MAX, kept, held) : held;
        if (shadow->form == CELL_BIT)
            held = expr_binary(arena, OP_BIT_AND, held, bit_of(arena, cell));
        is_unset = expr_binary(arena, OP_OR, is_unset,
                               expr_binary(arena, shadow->form == CELL_ORIGIN ? OP_LESS : OP_NOT_EQUAL, held,
                                           expr_zero(arena, held->type)));
    }
    if (shadow->form == CELL_ORIGIN && !memory->starts_unset)
        return kept;
    return expr_select(arena, expr_binary(arena, OP_AND, shadow->has_room, is_unset), own, kept);
}

void shadow_write(struct kernel *kernel, struct block *block, const struct stmt *store, const struct shadow *shadow,
                  struct expr *origin)
{
    struct arena *arena = kernel->arena;
    struct expr *is_unset = expr_binary(arena, OP_NOT_EQUAL, origin, expr_int64(arena, 0));
    if (!expr_is_value(shadow->has_room, 1))
        block = &block_if(arena, block, store->position, shadow->has_room)->body;
    for (int i = 0; i < type_size(store->operands[1]->type) / shadow->grain; i++) {
        struct expr *cell = cell_at(arena, store->memory, shadow, store->operands[0], i);
        struct expr *place = place_of(arena, shadow, cell);
        struct expr *value = shadow->form == CELL_ORIGIN ? origin : expr_cast(arena, KRN_UINT8, is_unset);
        if (shadow->form == CELL_BIT) {
            struct expr *word = expr_load(arena, shadow->cells, KRN_UINT32, 0, place), *bit = bit_of(arena, cell);
            value = expr_select(arena, is_unset, expr_binary(arena, OP_BIT_OR, word, bit),
                                expr_binary(arena, OP_BIT_AND, word, expr_unary(arena, OP_INVERT, bit)));
        }
        block_store(arena, block, store->position, shadow->cells, place, value);
    }
}
