/* The code that a block runs in place of a loop. The trips go in tiles, and the cells have two sides, so that the
 * owners work on one tile while the members work on its neighbours:
 *
 *     the owners publish their trips, and the variables that the members read
 *     for each tile:
 *         members: the tails of the tile before last, and then the heads of this one, on one side
 *         owners: the chains of the last tile, on the other
 *         barrier
 *     the owners merge the members' reductions
 */
#include "ir/analysis/interval.h"
#include "ir/schedule/steps/team/team.h"

enum {
    LARGEST_TWICE = 600, /* nodes, in a member's trips, up to which a whole tile gets code of its own */
    CHAIN_NODES = 400,   /* in the trips of a chain whose cells are loaded together */
    MOST_CHAINED = 32,
    MOST_COPIES = 32
};

/* ---- Between owners and members ---- */

static struct expr *thread_of(const struct section *section)
{
    return expr_thread(section->arena, THREAD_LOCAL, 0);
}

static struct expr *number(const struct section *section, int64_t value)
{
    return expr_int64(section->arena, value);
}

static struct expr *for_served(struct expr *expr, void *state)
{
    const struct section *section = state;
    const struct scheduler *scheduler = section->scheduler;
    return expr_equal(expr, scheduler->lanes.index[scheduler->mapping.order[0]]) ? section->served : expr;
}

static struct memory *publish(struct section *section, struct variable *owned)
{
    struct memory *memory = together_memory(section->scheduler, arena_format(section->arena, "%s.shown", owned->name),
                                            section_storage(owned), section->slots);
    block_store(section->arena, &section->publishing, section->position, memory, thread_of(section),
                expr_cast(section->arena, memory->type, expr_variable(section->arena, owned)));
    return memory;
}

static struct expr *read_published(struct section *section, struct block *block, const struct variable *owned,
                                   struct memory *memory, struct expr *slot)
{
    struct expr *value =
        together_name(section->scheduler, block, owned->name,
                      expr_cast(section->arena, owned->type, expr_load(section->arena, memory, memory->type, 0, slot)));
    value->variable->limit = interval_join(owned->range, (struct interval){0, 0});
    return value;
}

/* The value that the owner's variable has at the start of the loop. A member computes what follows from the thread's
 * position, so that it is known to be aligned. */
static struct expr *borrow(struct section *section, struct variable *owned)
{
    for (int i = 0; i < section->loans.count; i++)
        if (section->loans.items[i].owned == owned)
            return section->loans.items[i].value;
    struct expr *value = value_from_position(section->arena, expr_variable(section->arena, owned));
    if (value && !value_is_costly(value)) {
        value = expr_rewrite(section->arena, value, for_served, section);
        value = value->count ? together_name(section->scheduler, &section->reading, owned->name, value) : value;
    } else {
        value = read_published(section, &section->reading, owned, publish(section, owned), section->slot);
    }
    PUSH(section->arena, section->loans, (struct loan){owned, value});
    return value;
}

struct borrower {
    struct section *section;
    int first_own; /* variables from this id on were made for the members */
    struct loop_view view;
};

static struct expr *for_member(struct expr *expr, void *state)
{
    const struct borrower *borrower = state;
    struct variable *variable = expr->kind == EXPR_VARIABLE ? expr->variable : NULL;
    bool is_owners = variable && variable->role != VARIABLE_PARAMETER && variable->id < borrower->first_own &&
                     !loop_assigns(&borrower->view, variable);
    return is_owners ? borrow(borrower->section, variable) : for_served(expr, borrower->section);
}

/* ---- Copies of a part ---- */

/* A part, whose first statements are those that several trips may interleave, so that their loads are in flight
 * together. It reads the loop's counter, and `row` and `column` for where its cells are. */
struct pattern {
    struct block code;
    int leading;
    struct expr *start, *step; /* of the loop, for whoever runs the part */
};

struct builder {
    struct section *section;
    struct variable *row, *column;
    struct pattern head, chain, tail;
};

struct sorter {
    const struct loop_view *view;
    bool *is_leading; /* by variable */
    const struct block *rest;
    bool trips_meet;
};

static bool writes_to(const struct stmt *stmt, void *memory)
{
    return stmt->memory && memories_overlap(stmt->memory, memory);
}

static bool must_wait(const struct expr *expr, void *state)
{
    const struct sorter *sorter = state;
    if (expr->kind == EXPR_VARIABLE)
        return loop_assigns(sorter->view, expr->variable) && !sorter->is_leading[expr->variable->id];
    return expr->kind == EXPR_LOAD && expr->memory->space != SPACE_SHARED &&
           (sorter->trips_meet ? loop_writes(sorter->view, expr->memory)
                               : block_find(sorter->rest, writes_to, expr->memory) != NULL);
}

static struct loop_view view_of_block(struct kernel *kernel, struct block block)
{
    return loop_view_of(
        kernel, arena_copy(kernel->arena, &(struct stmt){.kind = STMT_SCOPE, .body = block}, sizeof(struct stmt)));
}

static struct pattern make_pattern(struct kernel *kernel, struct block code, bool trips_meet)
{
    struct loop_view view = view_of_block(kernel, code);
    struct block rest = {0};
    struct sorter sorter = {&view, NEW_ARRAY(kernel->arena, bool, view.variable_count), &rest, trips_meet};
    struct pattern pattern = {0};
    for (struct stmt *stmt; (stmt = block_take(&code));) {
        bool leads = stmt->kind == STMT_ASSIGN && stmt->variable->definition &&
                     !expr_find(stmt->operands[0], must_wait, &sorter);
        if (leads)
            sorter.is_leading[stmt->variable->id] = true;
        pattern.leading += leads;
        block_append(leads ? &pattern.code : &rest, stmt);
    }
    block_splice(&pattern.code, rest);
    return pattern;
}

struct tile {
    struct expr *first; /* the number of its first trip */
    struct expr *row, *length;
};

/* Trips that follow each other, from `number` times their `length` on. */
struct run {
    struct expr *number;
    int length;
};

/* Appends the part for these runs of the tile's trips. Unless `is_whole`, all but the first may lie beyond the loop's
 * end. Such a run leads with the first's trips, which is harmless, and skips the rest. */
static void add_trips(const struct builder *builder, struct block *block, const struct pattern *pattern,
                      const struct tile *tile, int count, const struct run *runs, bool is_whole)
{
    struct section *section = builder->section;
    struct arena *arena = section->arena;
    struct variable *counter = section->slices.counter;
    struct block copies[MOST_COPIES], guarded = {0}, *guards[MOST_COPIES];
    int made = 0;
    for (const struct run *run = runs; run < runs + count; run++) {
        struct expr *length = number(section, run->length),
                    *column = expr_binary(arena, OP_MULTIPLY, run->number, length);
        struct expr *exists =
            is_whole || run == runs ? expr_boolean(arena, true) : expr_binary(arena, OP_LESS, column, tile->length);
        struct expr *taken =
            expr_binary(arena, OP_MULTIPLY, expr_select(arena, exists, run->number, runs->number), length);
        struct block *guard = &block_if(arena, &guarded, section->position, exists)->body;
        block_mark_copy(section->scheduler->kernel, &(struct block){guarded.last, guarded.last}, "turn", made);
        for (int i = 0; i < run->length; i++, made++) {
            struct expr *trip =
                expr_binary(arena, OP_ADD, expr_binary(arena, OP_ADD, tile->first, taken), number(section, i));
            struct expr *value = together_name(
                section->scheduler, block, counter->name,
                expr_binary(arena, OP_ADD, pattern->start, expr_binary(arena, OP_MULTIPLY, trip, pattern->step)));
            value->variable->limit = counter->range;
            copies[made] = block_clone(section->scheduler->kernel, pattern->code, true);
            guards[made] = guard;
            block_mark_copy(section->scheduler->kernel, &copies[made], "turn", made);
            block_mark_copy(section->scheduler->kernel, &(struct block){block->last, block->last}, "turn", made);
            block_substitute(arena, &copies[made], counter, value);
            block_substitute(arena, &copies[made], section->number, trip);
            block_substitute(arena, &copies[made], builder->row, tile->row);
            block_substitute(arena, &copies[made], builder->column,
                             expr_binary(arena, OP_ADD, column, number(section, i)));
        }
    }
    for (int stmt = 0; stmt < pattern->leading; stmt++)
        for (int i = 0; i < made; i++)
            block_append(block, block_take(&copies[i]));
    for (int i = 0; i < made; i++)
        block_splice(guards[i], copies[i]);
    block_splice(block, guarded);
}

static struct tile start_tile(const struct section *section, struct block *block, struct expr *first,
                              struct expr *count, struct expr *slot)
{
    struct arena *arena = section->arena;
    struct expr *width = number(section, section->width);
    struct expr *side =
        expr_binary(arena, OP_BIT_AND, expr_binary(arena, OP_FLOOR_DIVIDE, first, width), number(section, 1));
    struct expr *left = expr_binary(arena, OP_MIN, expr_binary(arena, OP_SUBTRACT, count, first), width);
    struct expr *row =
        expr_binary(arena, OP_ADD, expr_binary(arena, OP_MULTIPLY, side, number(section, section->slots)), slot);
    struct tile tile = {.first = first};
    tile.row = together_name(section->scheduler, block, "cell_row", row);
    tile.length =
        together_name(section->scheduler, block, "length", expr_binary(arena, OP_MAX, left, number(section, 0)));
    return tile;
}

static void add_members_trips(const struct builder *builder, struct block *block, const struct pattern *pattern,
                              struct expr *first, struct expr *count)
{
    const struct section *section = builder->section;
    struct arena *arena = section->arena;
    struct tile tile = start_tile(section, block, first, count, section->slot);
    struct run runs[MOST_COPIES];
    int total = section->trips / section->adjacent;
    for (int i = 0; i < total; i++)
        runs[i] =
            (struct run){expr_binary(arena, OP_ADD, section->member, number(section, (int64_t)i * section->members)),
                         section->adjacent};
    /* Single trips at known distances share the arithmetic of one address. */
    if (section->adjacent == 1 && total > 2 && total * block_size(&pattern->code) <= LARGEST_TWICE) {
        struct stmt *whole =
            block_if(arena, block, section->position, expr_binary(arena, OP_LESS, runs[total - 1].number, tile.length));
        add_trips(builder, &whole->body, pattern, &tile, total, runs, true);
        block = &whole->otherwise;
        schedule_remark(arena, whole, "All %d of this member's trips in the tile, or else those before the loop's end.",
                        total);
    }
    struct expr *own = expr_binary(arena, OP_MULTIPLY, section->member, number(section, section->adjacent));
    block = &block_if(arena, block, section->position, expr_binary(arena, OP_LESS, own, tile.length))->body;
    add_trips(builder, block, pattern, &tile, total, runs, false);
}

static void add_chain_loop(const struct builder *builder, struct block *block, const struct tile *tile,
                           struct expr *from, int trips)
{
    const struct section *section = builder->section;
    struct arena *arena = section->arena;
    struct variable *column = ir_variable(section->scheduler->kernel, "column", KRN_INT64, VARIABLE_COUNTER);
    struct stmt *loop =
        block_range(arena, block, section->position, column, from,
                    expr_binary(arena, OP_SUBTRACT, tile->length, number(section, trips - 1)), number(section, trips));
    loop->rolled = true;
    struct run runs[MOST_COPIES];
    for (int i = 0; i < trips; i++)
        runs[i] = (struct run){expr_binary(arena, OP_ADD, expr_variable(arena, column), number(section, i)), 1};
    add_trips(builder, &loop->body, &builder->chain, tile, trips, runs, true);
}

/* Many trips at a time, then four, then one. */
static void add_owners_trips(const struct builder *builder, struct block *block, struct expr *first)
{
    const struct section *section = builder->section;
    struct arena *arena = section->arena;
    struct tile tile = start_tile(section, block, first, expr_variable(arena, section->count), thread_of(section));
    int trips = MOST_CHAINED;
    while (trips > 1 && (trips > section->width || trips * block_size(&builder->chain.code) > CHAIN_NODES))
        trips /= 2;
    for (struct expr *from = number(section, 0); trips;
         trips = trips > 4 ? 4 : trips > 1 && section->adjacent % trips) {
        add_chain_loop(builder, block, &tile, from, trips);
        struct expr *groups = expr_binary(arena, OP_FLOOR_DIVIDE, tile.length, number(section, trips));
        from = expr_binary(arena, OP_MULTIPLY, groups, number(section, trips));
    }
}

/* ---- Cells ---- */

static void read_cell(const struct section *section, struct block *part, struct variable *reader, struct expr *load)
{
    struct block reading = {0};
    if (block_reads(part, reader))
        block_assign(section->arena, &reading, section->position, reader, load);
    block_splice(&reading, *part);
    *part = reading;
}

static struct memory *take_cells(struct section *section, const struct variable *reader, int64_t length)
{
    for (int i = 0; i < section->pool->list.count; i++) {
        struct pooled *pooled = &section->pool->list.items[i];
        if (pooled->user != section && pooled->memory->type == reader->type && pooled->memory->length >= length) {
            pooled->user = section;
            return pooled->memory;
        }
    }
    struct memory *memory = together_memory(section->scheduler, arena_format(section->arena, "%s.cells", reader->name),
                                            reader->type, length);
    PUSH(section->arena, section->pool->list, (struct pooled){memory, section});
    return memory;
}

/* One wide access more in each row keeps the owners in different banks. */
static void add_cells(const struct builder *builder)
{
    struct section *section = builder->section;
    struct arena *arena = section->arena;
    struct slices *slices = &section->slices;
    struct memory **memories = NEW_ARRAY(arena, struct memory *, slices->cells.count);
    for (int i = 0; i < slices->cells.count; i++) {
        const struct cell *cell = &slices->cells.items[i];
        krn_type type = cell->reader->type;
        int64_t pitch = section->width + WIDEST_ACCESS / type_size(type);
        if (!memories[cell->home])
            memories[cell->home] = take_cells(section, cell->reader, 2 * section->slots * pitch);
        struct memory *memory = memories[cell->home];
        struct expr *row = expr_address(arena, OP_MULTIPLY, expr_variable(arena, builder->row), number(section, pitch));
        struct expr *offset = expr_address(arena, OP_ADD, row, expr_variable(arena, builder->column));
        read_cell(section, &slices->chain, cell->reader, expr_load(arena, memory, type, 0, offset));
        read_cell(section, &slices->tail, cell->reader, expr_load(arena, memory, type, 0, offset));
        block_store(arena, cell->is_result ? &slices->chain : &slices->head, section->position, memory, offset,
                    expr_variable(arena, cell->source));
    }
}

/* ---- The whole ---- */

static struct expr *longest_count(struct section *section, struct memory *counts)
{
    struct arena *arena = section->arena;
    struct expr *most = together_name(section->scheduler, &section->reading, "longest", number(section, 0));
    struct variable *slot = ir_variable(section->scheduler->kernel, "other", KRN_INT64, VARIABLE_COUNTER);
    struct stmt *loop = block_range(arena, &section->reading, section->position, slot, number(section, 0),
                                    number(section, section->slots), number(section, 1));
    struct expr *count = read_published(section, &loop->body, section->count, counts, expr_variable(arena, slot));
    block_assign(arena, &loop->body, section->position, most->variable, expr_binary(arena, OP_MAX, most, count));
    return most;
}

static struct stmt *loop_over_tiles(const struct section *section, struct block *block, struct expr *stop)
{
    struct variable *tile = ir_variable(section->scheduler->kernel, "tile", KRN_INT64, VARIABLE_COUNTER);
    struct stmt *loop = block_range(section->arena, block, section->position, tile, number(section, 0), stop,
                                    number(section, section->width));
    loop->rolled = true;
    return loop;
}

static struct stmt *if_member(const struct section *section, struct block *block)
{
    return block_if(section->arena, block, section->position,
                    expr_binary(section->arena, OP_GREATER_EQUAL, thread_of(section),
                                number(section, section->scheduler->mapping.owners)));
}

/* Returns the block that runs where the tile that many before this one exists, and `first` for that tile. */
static struct block *for_earlier_tile(const struct section *section, struct block *block, const struct stmt *loop,
                                      int tiles, struct expr **first)
{
    struct arena *arena = section->arena;
    struct expr *tile = expr_variable(arena, loop->variable), *back = number(section, tiles * section->width);
    *first = expr_binary(arena, OP_SUBTRACT, tile, back);
    return &block_if(arena, block, section->position, expr_binary(arena, OP_GREATER_EQUAL, tile, back))->body;
}

static void add_pipeline(const struct builder *builder, struct block *block, struct expr *count, struct expr *longest)
{
    const struct section *section = builder->section;
    struct arena *arena = section->arena;
    struct expr *lag = number(section, (builder->tail.code.first ? 2 : 1) * section->width), *first = NULL;
    struct stmt *loop = loop_over_tiles(section, block, expr_binary(arena, OP_ADD, longest, lag));
    struct stmt *roles = if_member(section, &loop->body);
    if (builder->tail.code.first) {
        struct block *tails = for_earlier_tile(section, &roles->body, loop, 2, &first);
        schedule_remark(arena, roles->body.first, "The members finish the trips of the tile before last.");
        add_members_trips(builder, tails, &builder->tail, first, count);
    }
    struct block heads = {0};
    add_members_trips(builder, &heads, &builder->head, expr_variable(arena, loop->variable), count);
    schedule_remark(arena, heads.first,
                    "The members start this tile's trips, and leave their values in shared memory.");
    block_splice(&roles->body, heads);
    struct block *chains = for_earlier_tile(section, &roles->otherwise, loop, 1, &first);
    add_owners_trips(builder, chains, first);
    schedule_remark(arena, chains->first,
                    "Each owner does, in order, what passes from trip to trip in the tile before.");
    if (!section->slices.is_running) {
        together_barrier(section->scheduler, &loop->body);
        return;
    }
    /* Such a loop has no tail, so the block is done once all its chains have stopped. */
    struct expr *vote = expr_binary(
        arena, OP_AND, expr_variable(arena, section->slices.is_running),
        expr_binary(arena, OP_LESS, expr_variable(arena, loop->variable), expr_variable(arena, section->count)));
    struct variable *running = ir_variable(section->scheduler->kernel, "running", KRN_INT32, VARIABLE_NAMED);
    block_effect(arena, &loop->body, section->position, EFFECT_BARRIER_COUNT, 1, &vote)->variable = running;
    struct expr *is_done = expr_binary(arena, OP_EQUAL, expr_variable(arena, running), expr_zero(arena, KRN_INT32));
    block_add(arena, &block_if(arena, &loop->body, section->position, is_done)->body, STMT_BREAK, section->position, 0,
              NULL);
}

static void make_patterns(struct builder *builder, int first_own)
{
    struct section *section = builder->section;
    struct kernel *kernel = section->scheduler->kernel;
    struct slices *slices = &section->slices;
    struct borrower borrower = {section, first_own, view_of_block(kernel, slices->head)};
    block_rewrite(section->arena, &slices->head, for_member, &borrower);
    block_rewrite(section->arena, &slices->tail, for_member, &borrower);
    builder->head = make_pattern(kernel, slices->head, false);
    builder->chain = make_pattern(kernel, slices->chain, true);
    builder->tail = make_pattern(kernel, slices->tail, false);
    builder->chain.start = section->start;
    builder->chain.step = section->step;
    borrower.first_own = kernel->variables.count;
    builder->head.start = builder->tail.start = expr_rewrite(section->arena, section->start, for_member, &borrower);
    builder->head.step = builder->tail.step = expr_rewrite(section->arena, section->step, for_member, &borrower);
}

struct block section_build(struct section *section, int first_own)
{
    struct scheduler *scheduler = section->scheduler;
    struct arena *arena = section->arena;
    struct builder builder = {.section = section,
                              .row = ir_variable(scheduler->kernel, "row", KRN_INT64, VARIABLE_NAMED),
                              .column = ir_variable(scheduler->kernel, "column", KRN_INT64, VARIABLE_NAMED)};
    section->number = ir_variable(scheduler->kernel, "trip", KRN_INT64, VARIABLE_NAMED);
    struct block work = {0}, after = {0}, merging = {0}, whole = {0};
    for (int i = 0; i < section->slices.reductions.list.count; i++)
        reduction_share(section, &section->slices.reductions.list.items[i], &work, &after, &merging);
    add_cells(&builder);
    make_patterns(&builder, first_own);

    struct memory *counts = publish(section, section->count);
    struct expr *count = read_published(section, &section->reading, section->count, counts, section->slot);
    if (section->slices.is_running)
        block_assign(arena, &work, section->position, section->slices.is_running, expr_boolean(arena, true));
    bool has_chain = builder.chain.code.first;
    if (has_chain) {
        add_pipeline(&builder, &work, count, longest_count(section, counts));
    } else {
        struct stmt *loop = loop_over_tiles(section, &if_member(section, &work)->body, count);
        schedule_remark(arena, work.last, "The members share out the trips, %lld at a time.",
                        (long long)section->width);
        add_members_trips(&builder, &loop->body, &builder.head, expr_variable(arena, loop->variable), count);
    }
    if_member(section, &work)->body = after;
    if (after.first || !has_chain)
        together_barrier(scheduler, &work);
    struct expr *zero = number(section, 0);
    block_if(arena, &work, section->position,
             expr_binary(arena, OP_GREATER, expr_variable(arena, section->count), zero))
        ->body = merging;
    schedule_remark(arena, work.last, "Each owner combines its members' results.");
    block_assign(arena, &work, section->position, section->count, zero);

    block_if(arena, &whole, section->position,
             expr_binary(arena, OP_LESS, thread_of(section), number(section, section->slots)))
        ->body = section->publishing;
    schedule_remark(arena, whole.first,
                    "A team of %d members runs the loop on line %d for each owner, whose values it reads from here.",
                    section->members, position_origin(section->position).line);
    together_barrier(scheduler, &whole);
    block_splice(&whole, section->reading);
    block_splice(&whole, work);
    return whole;
}
