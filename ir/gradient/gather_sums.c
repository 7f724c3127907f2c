/* Writes a gather's sums. For each group, the free indices become loops, the solved ones variables, and the control
 * around the sites guards. Each statement and guard then stands in the outermost loop that has all that it reads. */
#include "ir/analysis/polynomial.h"
#include "ir/analysis/values.h"
#include "ir/gradient/gather_writer.h"

enum { FEWEST_CHUNK_TRIPS = 64 };

/* ---- Placing ---- */

static int *depth_of(struct writer *writer, const struct variable *variable)
{
    while (writer->depths.count <= variable->id)
        PUSH(writer->arena, writer->depths, 0);
    return &writer->depths.items[variable->id];
}

struct depth_search {
    struct writer *writer;
    int depth;
};

static bool deepen(const struct expr *expr, void *state)
{
    struct depth_search *search = state;
    int depth = expr->kind == EXPR_VARIABLE ? *depth_of(search->writer, expr->variable) : 0;
    search->depth = depth > search->depth ? depth : search->depth;
    return false;
}

static bool note_depth(const struct stmt *stmt, void *state)
{
    const struct depth_search *search = state;
    if (stmt->variable)
        *depth_of(search->writer, stmt->variable) = search->depth;
    return false;
}

static bool is_guard(const struct stmt *stmt)
{
    return stmt->kind == STMT_IF && !stmt->body.first && !stmt->otherwise.first;
}

static bool may_precede(const struct stmt *stmt, const struct stmt *other)
{
    return stmt->kind == STMT_ASSIGN && is_guard(other) && !stmt->operands[0]->loads &&
           !value_may_trap(stmt->operands[0]);
}

/* What may trap or load stays under every guard before it. The loops over a chunk's share have their guards last of
 * all, since a tile within them would otherwise keep every index for every lane. */
static void place(struct writer *writer, struct stmt *stmt, bool may_move)
{
    struct depth_search search = {writer, writer->levels.count - 1};
    if (may_move) {
        search.depth = stmt->operands[0]->loads || value_may_trap(stmt->operands[0]) ? writer->guarded : 0;
        search.depth = stmt->kind == STMT_IF && search.depth < writer->shared ? writer->shared : search.depth;
        expr_find(stmt->operands[0], deepen, &search);
    }
    stmt_find(stmt, note_depth, &search);
    struct level *level = &writer->levels.items[search.depth];
    PUSH(writer->arena, level->stmts, stmt);
    for (int i = level->stmts.count - 1; may_move && writer->shared && search.depth == writer->shared && i &&
                                         may_precede(stmt, level->stmts.items[i - 1]);
         i--) {
        level->stmts.items[i] = level->stmts.items[i - 1];
        level->stmts.items[i - 1] = stmt;
    }
    if (may_move && stmt->kind == STMT_IF && search.depth > writer->guarded)
        writer->guarded = search.depth;
}

static void add_guard(struct expr *condition, void *state)
{
    struct writer *writer = state;
    if (!expr_is_value(condition, 1))
        place(writer, block_if(writer->arena, &(struct block){0}, writer->position, condition), true);
}

static void add_comparison(struct writer *writer, enum op op, struct expr *left, struct expr *right)
{
    add_guard(expr_binary(writer->arena, op, left, right), writer);
}

/* Gives the value of a variable that is assigned once. A solution cancels against the subscript that it came from, as
 * in (e - dx) + dx, and what is left may need fewer of the loops. */
static struct expr *settle(const struct writer *writer, struct variable *variable, struct expr *value)
{
    struct polynomial sum;
    if (value->type != KRN_INT64 || !expr_is_steady(value))
        return value;
    if (!value->address && polynomial_of(value, false, &sum) && sum.count <= 1 &&
        (!sum.count || sum.terms[0].degree == 1) && (!sum.count || !sum.terms[0].atoms[0]->count))
        value = polynomial_expr(writer->arena, &sum);
    variable->definition = value;
    variable->assignments = 1;
    variable->settled = true;
    return value;
}

static void define(struct writer *writer, const struct expr *variable, struct expr *value)
{
    variable->variable->role = VARIABLE_TEMPORARY;
    value = settle(writer, variable->variable, value);
    place(writer, block_assign(writer->arena, &(struct block){0}, writer->position, variable->variable, value), true);
}

static void add_level(struct writer *writer, struct expr *counter, struct expr *stop, struct position position)
{
    if (counter)
        *depth_of(writer, counter->variable) = writer->levels.count;
    PUSH(writer->arena, writer->levels, (struct level){.counter = counter, .stop = stop, .position = position});
}

static void write_levels(const struct writer *writer, struct block *block)
{
    struct arena *arena = writer->arena;
    for (const struct level *level = writer->levels.items; level < writer->levels.items + writer->levels.count;
         level++) {
        if (level->counter)
            block = &block_range(arena, block, level->position, level->counter->variable, expr_int64(arena, 0),
                                 level->stop, expr_int64(arena, 1))
                         ->body;
        struct stmt *guard = NULL;
        for (int i = 0; i < level->stmts.count; i++) {
            struct stmt *stmt = level->stmts.items[i];
            if (is_guard(stmt) && guard) {
                guard->operands[0] = expr_binary(arena, OP_AND, guard->operands[0], stmt->operands[0]);
                continue;
            }
            block_append(block, stmt);
            guard = is_guard(stmt) ? stmt : NULL;
            block = guard ? &stmt->body : block;
        }
    }
}

/* ---- Indices ---- */

static struct expr *least_limit(struct arena *arena, const struct index *index)
{
    struct expr *least = index->limits.items[0];
    for (int i = 1; i < index->limits.count; i++)
        least = expr_binary(arena, OP_MIN, least, index->limits.items[i]);
    return least;
}

struct free_indices {
    LIST(const struct index *) list;
    int shared; /* so many of the first are shared out among the chunks, as one */
    int threads;
};

static void list_free_parts(struct arena *arena, struct free_indices *free, const struct index *index)
{
    if (index && index->divisor) {
        list_free_parts(arena, free, index->quotient);
        list_free_parts(arena, free, index->remainder);
    } else if (index && !index->solution) {
        PUSH(arena, free->list, index);
    }
}

/* The threads come first. Of several, the last is left whole, as a plain loop that can be tiled. */
static struct free_indices list_free(const struct writer *writer, const struct site_group *group)
{
    const struct inversion *inversion = &group->sites.items[0]->inversion;
    const struct index *first = writer->gather->is_chunked ? group_first_shared(group) : NULL;
    struct free_indices free = {0};
    for (int i = 0; i < 3; i++)
        list_free_parts(writer->arena, &free, inversion->threads[inversion->deriver->thread_order[i]]);
    free.threads = free.list.count;
    free.shared = !first ? 0 : free.threads > 1 ? free.threads - 1 : 1;
    if (first && first->loop)
        PUSH(writer->arena, free.list, first);
    for (int i = 0; i < inversion->indices.count; i++)
        if (inversion->indices.items[i]->loop && inversion->indices.items[i] != first)
            list_free_parts(writer->arena, &free, inversion->indices.items[i]);
    return free;
}

/* Steps name a loop by its line, so only the innermost that goes over threads takes the site's. */
static struct position position_of_loop(const struct writer *writer, const struct free_indices *free, int place)
{
    const struct index *index = free->list.items[place];
    return index->loop ? index->loop->position : place == free->threads - 1 ? writer->position : (struct position){0};
}

static struct expr *name_count(struct writer *writer, const char *name, struct expr *value)
{
    struct expr *variable = expr_variable(writer->arena, ir_variable(writer->kernel, name, KRN_INT64, VARIABLE_NAMED));
    place(writer, block_assign(writer->arena, &(struct block){0}, writer->position, variable->variable, value), true);
    return variable;
}

/* Of so many shares of the index's values, the thread goes over its own. A CPU does best on a run of them, and a GPU
 * where neighbouring threads have neighbouring values. Gives the test that a trip has a value. */
static struct expr *open_share(struct writer *writer, const struct free_indices *free, int place, struct expr *share,
                               struct expr *shares)
{
    struct arena *arena = writer->arena;
    const struct index *index = free->list.items[place];
    struct expr *limit = least_limit(arena, index);
    struct expr *more =
        expr_binary(arena, OP_ADD, limit, expr_binary(arena, OP_SUBTRACT, shares, expr_int64(arena, 1)));
    struct expr *trips = name_count(writer, "trips", expr_binary(arena, OP_FLOOR_DIVIDE, more, shares));
    struct expr *trip = expr_variable(arena, ir_variable(writer->kernel, "trip", KRN_INT64, VARIABLE_COUNTER));
    add_level(writer, trip, trips, position_of_loop(writer, free, place));
    struct expr *value = writer->kernel->request->target->is_cpu
                             ? expr_binary(arena, OP_ADD, expr_binary(arena, OP_MULTIPLY, share, trips), trip)
                             : expr_binary(arena, OP_ADD, expr_binary(arena, OP_MULTIPLY, trip, shares), share);
    /* The minimum shows that the index is small. */
    define(writer, index->variable, expr_binary(arena, OP_MIN, value, limit));
    return expr_binary(arena, OP_LESS, index->variable, limit);
}

/* The chunks are dealt to the first index, and any more than it has values to the next. */
static void open_loops(struct writer *writer)
{
    struct arena *arena = writer->arena;
    struct free_indices free = list_free(writer, writer->group);
    struct expr *chunk = writer->chunk, *chunks = writer->chunks, *has_values = expr_boolean(arena, true);
    add_level(writer, NULL, NULL, writer->position);
    if (chunk && !free.shared)
        add_comparison(writer, OP_EQUAL, chunk, expr_int64(arena, 0));
    for (int i = 0; i + 1 < free.shared; i++) {
        struct expr *fewer = expr_binary(arena, OP_MIN, chunks, least_limit(arena, free.list.items[i]));
        struct expr *shares = name_count(writer, "shares", at_least_one(arena, fewer));
        struct expr *share = name_count(writer, "share", expr_binary(arena, OP_MODULO, chunk, shares));
        has_values = expr_binary(arena, OP_AND, has_values, open_share(writer, &free, i, share, shares));
        chunk = name_count(writer, "chunk", expr_binary(arena, OP_FLOOR_DIVIDE, chunk, shares));
        chunks = name_count(writer, "chunks", at_least_one(arena, expr_binary(arena, OP_FLOOR_DIVIDE, chunks, shares)));
    }
    if (free.shared) {
        has_values = expr_binary(arena, OP_AND, has_values, expr_binary(arena, OP_LESS, chunk, chunks));
        has_values = expr_binary(arena, OP_AND, has_values, open_share(writer, &free, free.shared - 1, chunk, chunks));
    }
    writer->shared = free.threads > 1 ? free.shared : 0;
    condition_split(arena, has_values, true, add_guard, writer);
    for (int i = free.shared; i < free.list.count; i++)
        add_level(writer, free.list.items[i]->variable, least_limit(arena, free.list.items[i]),
                  position_of_loop(writer, &free, i));
}

/* The parts of an index stand after it in the list. */
static void define_solved(struct writer *writer)
{
    struct arena *arena = writer->arena;
    const struct inversion *inversion = writer->inversion;
    for (int i = 0; i < inversion->conditions.count; i++)
        add_guard(inversion->conditions.items[i], writer);
    for (int i = inversion->indices.count - 1; i >= 0; i--) {
        const struct index *index = inversion->indices.items[i];
        if (index->divisor)
            define(writer, index->variable,
                   expr_binary(arena, OP_ADD,
                               expr_binary(arena, OP_MULTIPLY, index->quotient->variable, index->divisor),
                               index->remainder->variable));
        else if (index->solution)
            define(writer, index->variable, index->solution);
    }
    for (int i = inversion->indices.count - 1; i >= 0; i--) {
        const struct index *index = inversion->indices.items[i];
        if (index->solution)
            add_comparison(writer, OP_LESS_EQUAL, expr_int64(arena, 0), index->variable);
        if (!index_is_free(index) && index->limits.count)
            add_comparison(writer, OP_LESS, index->variable, index->limits.items[0]);
    }
}

struct expr *gather_most_shares(const struct writer *writer)
{
    struct arena *arena = writer->arena;
    struct expr *worth = expr_int64(arena, 1);
    struct free_indices free = {0};
    for (int i = 0; i < writer->gather->groups.count && !free.shared; i++)
        free = list_free(writer, &writer->gather->groups.items[i]);
    for (int i = 0; i < free.shared; i++)
        worth = expr_binary(arena, OP_MULTIPLY, worth, at_least_one(arena, least_limit(arena, free.list.items[i])));
    if (free.threads < 2)
        worth = expr_binary(arena, OP_FLOOR_DIVIDE, worth, expr_int64(arena, FEWEST_CHUNK_TRIPS));
    return worth;
}

/* ---- The slice ---- */

static struct expr *restate(struct writer *writer, struct expr *expr)
{
    struct expr *own =
        expr->kind == EXPR_VARIABLE ? writer->names[expr->variable->id] : inversion_restate(writer->inversion, expr);
    if (own || !expr->count)
        return own ? own : expr;
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(writer->arena, expr, few);
    for (int i = 0; i < expr->count; i++)
        operands[i] = restate(writer, expr->operands[i]);
    return expr_rebuild(writer->arena, expr, operands);
}

static struct expr *spilled(struct writer *writer, int line)
{
    const struct deriver *deriver = writer->gatherer->deriver;
    struct memory *spill = writer->gatherer->spills[line];
    struct expr *indices[3];
    for (int axis = 0; axis < 3; axis++)
        indices[axis] = restate(writer, expr_thread(writer->arena, THREAD_GLOBAL, axis));
    return expr_load(writer->arena, spill, spill->type, 0,
                     arguments_element(deriver, spill, arguments_thread_number(deriver, indices)));
}

static struct stmt *copy_line(struct writer *writer, struct block *block, int line)
{
    const struct line *lines = writer->gatherer->outline->lines.items;
    const struct stmt *stmt = lines[line].stmt;
    bool is_spilled = writer->group->parts[line] == SLICE_SPILLS;
    struct stmt *copy = block_add(writer->arena, block, is_spilled ? STMT_ASSIGN : stmt->kind, stmt->position,
                                  is_spilled ? 1 : stmt->count, stmt->operands);
    for (int i = 0; i < copy->count; i++)
        copy->operands[i] = is_spilled ? spilled(writer, line) : restate(writer, stmt->operands[i]);
    if (stmt->variable) {
        struct expr **name = &writer->names[stmt->variable->id];
        if (!*name)
            *name =
                expr_variable(writer->arena, ir_variable_like(writer->kernel, stmt->variable, stmt->variable->name));
        copy->variable = (*name)->variable;
        if (stmt->variable->settled && !is_spilled)
            copy->operands[0] = settle(writer, copy->variable, copy->operands[0]);
    }
    for (int inner = line + 1; inner < lines[line].end; inner = lines[inner].end)
        if (writer->group->parts[inner])
            copy_line(writer, lines[inner].is_otherwise ? &copy->otherwise : &copy->body, inner);
    return copy;
}

/* Passes into a statement that holds the sites. */
static void enter(struct writer *writer, int line, int site)
{
    const struct line *lines = writer->gatherer->outline->lines.items;
    const struct stmt *stmt = lines[line].stmt;
    while (lines[site].parent != line)
        site = lines[site].parent;
    if (stmt->kind == STMT_IF)
        condition_split(writer->arena, restate(writer, stmt->operands[0]), !lines[site].is_otherwise, add_guard,
                        writer);
    for (int i = 0; i < writer->inversion->indices.count; i++) {
        const struct index *index = writer->inversion->indices.items[i];
        if (index->loop == stmt)
            writer->names[stmt->variable->id] = index->variable;
        if (index->loop == stmt && !index->limits.count)
            add_comparison(writer, OP_LESS, index->variable, restate(writer, stmt->operands[1]));
    }
}

static struct expr *total_for(struct writer *writer, const struct site *site)
{
    const struct inversion *inversion = &site->inversion;
    krn_type type = writer->gatherer->outline->lines.items[site->line].stmt->operands[1]->type;
    for (const struct total *total = writer->totals.items; total < writer->totals.items + writer->totals.count;
         total++) {
        bool is_same = total->inversion->inner == inversion->inner;
        for (int axis = 0; axis < inversion->rank; axis++)
            is_same &= writer->gather->has_threads[axis] ||
                       expr_equal(total->inversion->subscripts[axis], inversion->subscripts[axis]);
        if (is_same)
            return total->sum;
    }
    struct expr *sum =
        expr_variable(writer->arena, ir_variable(writer->kernel, "total", type_working(type), VARIABLE_NAMED));
    PUSH(writer->arena, writer->totals, ((struct total){inversion, type, sum}));
    return sum;
}

void gather_write_group(struct writer *writer, const struct site_group *group, struct block *block)
{
    const struct code_outline *outline = writer->gatherer->outline;
    struct arena *arena = writer->arena;
    int last = group->sites.items[group->sites.count - 1]->line;
    writer->group = group;
    writer->inversion = &group->sites.items[0]->inversion;
    writer->names = NEW_ARRAY(arena, struct expr *, writer->kernel->variables.count);
    writer->levels.count = writer->guarded = writer->shared = 0;
    writer->position = outline->lines.items[last].stmt->position;
    open_loops(writer);
    define_solved(writer);
    for (int line = 0; line < last;
         line = outline_holds(outline, line, last) ? line + 1 : outline->lines.items[line].end) {
        const struct stmt *stmt = outline->lines.items[line].stmt;
        if (outline_holds(outline, line, last))
            enter(writer, line, last);
        else if (group->parts[line])
            place(writer, copy_line(writer, &(struct block){0}, line),
                  stmt->variable && stmt->variable->assignments == 1 && !stmt->body.first);
    }
    for (int axis = 0; axis < writer->inversion->rank; axis++)
        if (writer->gather->has_threads[axis] && writer->inversion->roles[axis] != AXIS_SOLVED)
            add_comparison(writer, OP_EQUAL, writer->gather->element[axis],
                           restate(writer, writer->inversion->subscripts[axis]));
    for (int i = 0; i < group->sites.count; i++) {
        const struct stmt *stmt = outline->lines.items[group->sites.items[i]->line].stmt;
        struct expr *sum = total_for(writer, group->sites.items[i]);
        struct expr *more =
            expr_binary(arena, OP_ADD, sum, expr_cast(arena, sum->type, restate(writer, stmt->operands[1])));
        place(writer, block_assign(arena, &(struct block){0}, stmt->position, sum->variable, more), false);
    }
    write_levels(writer, block);
}
