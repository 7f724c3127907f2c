/* Takes a shared array out of a kernel where it only holds copies. A load from it becomes the value that the element's
 * *writer* stored, which the reader computes for itself. Nothing then needs recording, and the adjoint can be a gather.
 *
 *     tile[t] = x[base + t]
 *     barrier()                     =>
 *     for k in range(16):                   for k in range(16):
 *         s += tile[k]                          s += x[base + k]
 *
 * A *fill* is the code between two barriers. Another thread's store to the same element in it would be a race, so only
 * the writer's count. The load stays for the cases in which no writer is found, or an older value may be left. If
 * ranges do not show that all those are impossible, the kernel is left as it was. */
#include <stdlib.h>

#include "ir/analysis/polynomial.h"
#include "ir/analysis/values.h"
#include "ir/gradient/gradient.h"
#include "ir/passes/passes.h"

enum {
    MOST_CELLS = 16,    /* that a thread stores in one fill */
    MOST_CELLS_READ = 4 /* by a loop that is unrolled. A longer one is taken to go through the writers */
};

struct fill {
    struct deriver *deriver;
    struct arena *arena;
    struct memory *tile;
    const struct stmt *first, *barrier;
    bool in_loop;
    int stores;

    /* Each store's offset is one of the cells, plus the thread's place in its block times these. */
    int64_t strides[3];
    LIST(int64_t) cells;

    bool starts_unset; /* no other store can have come to a writer's element */
    struct expr *writer[3];
};

static bool loads_tile(const struct expr *expr, void *tile)
{
    return expr->kind == EXPR_LOAD && expr->memory == tile;
}

/* ---- What a thread stores ---- */

static bool split_offset(const struct fill *fill, struct expr *offset, int64_t *strides, int64_t *cell)
{
    struct polynomial place;
    if (!polynomial_of(offset, false, &place))
        return false;
    for (int axis = 0; axis < 3; axis++)
        strides[axis] = polynomial_take(&place, expr_thread(fill->arena, THREAD_LOCAL, axis));
    *cell = place.constant;
    return !place.count;
}

static int compare_cells(const void *one, const void *other)
{
    return (*(const int64_t *)one > *(const int64_t *)other) - (*(const int64_t *)one < *(const int64_t *)other);
}

/* Notes the cell of a store. A warp's operation could put the stores of two threads in order. */
static bool is_irregular(const struct stmt *stmt, void *state)
{
    struct fill *fill = state;
    int64_t strides[3], cell;
    if (stmt->memory != fill->tile)
        return stmt->kind == STMT_EFFECT && !stmt_is_atomic(stmt);
    if (stmt->kind != STMT_STORE || !split_offset(fill, stmt->operands[0], strides, &cell) ||
        (fill->cells.count && memcmp(strides, fill->strides, sizeof strides) != 0))
        return true;
    memcpy(fill->strides, strides, sizeof strides);
    fill->stores++;
    for (int i = 0; i < fill->cells.count; i++)
        if (fill->cells.items[i] == cell)
            return false;
    PUSH(fill->arena, fill->cells, cell);
    qsort(fill->cells.items, (size_t)fill->cells.count, sizeof cell, compare_cells);
    return fill->cells.count > MOST_CELLS;
}

/* Every thread comes to each barrier, so the counters of the loops around it are the same for all. */
static enum leaf_fate fate_in_fill(const struct expr *expr, const void *unused)
{
    (void)unused;
    if (expr->kind == EXPR_LOAD)
        return memory_is_read_only(expr->memory) ? LEAF_STAYS : LEAF_FAILS;
    return variable_is_assignable(expr->variable) ? LEAF_OPENS : LEAF_STAYS;
}

static struct expr *move_to_writer(struct expr *expr, void *state)
{
    const struct fill *fill = state;
    if (expr->kind != EXPR_THREAD || !query_varies_in_block(expr->thread.query))
        return expr;
    struct expr *writer = fill->writer[expr->thread.axis];
    struct expr *own = expr_thread(fill->arena, THREAD_LOCAL, expr->thread.axis);
    struct polynomial distance;
    if (expr->thread.query == THREAD_LOCAL)
        return writer;
    if (polynomial_of(expr_binary(fill->arena, OP_SUBTRACT, writer, own), false, &distance) && !distance.count)
        return expr_binary(fill->arena, OP_ADD, expr, expr_int64(fill->arena, distance.constant));
    return query_in_block(fill->arena, expr, expr_int64(fill->arena, fill->deriver->kernel->block[expr->thread.axis]),
                          writer);
}

static struct expr *value_for_writer(struct fill *fill, struct expr *expr)
{
    struct expr *opened = value_expand(fill->arena, expr, fate_in_fill, NULL);
    return opened ? expr_rewrite(fill->arena, opened, move_to_writer, fill) : NULL;
}

/* What the writer's cell holds after the statements, if it held `value` before. NULL if that cannot be told. */
static struct expr *follow_cell(struct fill *fill, int64_t cell, const struct stmt *stmt, struct expr *value)
{
    for (; value && stmt && stmt != fill->barrier; stmt = stmt->next) {
        int64_t strides[3], own;
        if (!stmt_find(stmt, test_writes, fill->tile))
            continue;
        if (stmt->kind == STMT_STORE) {
            if (split_offset(fill, stmt->operands[0], strides, &own) && own == cell)
                value = stmt->operands[1]->type == value->type ? value_for_writer(fill, stmt->operands[1]) : NULL;
            continue;
        }
        struct expr *condition = stmt->kind == STMT_IF && !stmt_find(stmt, test_is_jump, NULL)
                                     ? value_for_writer(fill, stmt->operands[0])
                                     : NULL;
        struct expr *one = condition ? follow_cell(fill, cell, stmt->body.first, value) : NULL;
        struct expr *other = one ? follow_cell(fill, cell, stmt->otherwise.first, value) : NULL;
        value = !other ? NULL : one == other ? one : expr_select(fill->arena, condition, one, other);
    }
    return value;
}

/* ---- Who stored an element ---- */

static bool cells_are_apart(const struct fill *fill)
{
    const int64_t *block = fill->deriver->kernel->block;
    bool *is_taken = NEW_ARRAY(fill->arena, bool, fill->tile->length);
    for (int64_t thread = 0; thread < block[0] * block[1] * block[2]; thread++)
        for (int i = 0; i < fill->cells.count; i++) {
            int64_t offset = fill->cells.items[i] + thread % block[0] * fill->strides[0] +
                             thread / block[0] % block[1] * fill->strides[1] +
                             thread / block[0] / block[1] * fill->strides[2];
            if (offset < 0 || offset >= fill->tile->length || is_taken[offset])
                return false;
            is_taken[offset] = true;
        }
    return true;
}

/* Takes out of the sum what the stride divides, and gives the quotient. */
static struct expr *take_multiples(struct arena *arena, struct polynomial *sum, int64_t stride)
{
    struct polynomial quotient = {.constant = sum->constant / stride};
    int kept = 0;
    sum->constant %= stride;
    for (int i = 0; i < sum->count; i++) {
        struct term term = sum->terms[i];
        if (term.coefficient % stride) {
            sum->terms[kept++] = term;
            continue;
        }
        term.coefficient /= stride;
        quotient.terms[quotient.count++] = term;
    }
    sum->count = kept;
    return polynomial_expr(arena, &quotient);
}

/* Guesses the thread whose cell lies at `place`, from the longest stride down. Gives the condition that it is so, but
 * for the part that `place` is far enough along that stride, which goes in `*is_reached`. */
static struct expr *find_writer(struct fill *fill, struct polynomial place, struct expr **is_reached)
{
    struct arena *arena = fill->arena;
    struct expr *zero = expr_int64(arena, 0), *exists = expr_boolean(arena, true);
    memset(fill->writer, 0, sizeof fill->writer);
    for (int turn = 0; turn < 3; turn++) {
        int axis = -1;
        for (int other = 0; other < 3; other++)
            if (!fill->writer[other] && (axis < 0 || llabs(fill->strides[other]) > llabs(fill->strides[axis])))
                axis = other;
        struct expr *side = expr_int64(arena, fill->deriver->kernel->block[axis]);
        struct expr *own = fill->writer[axis] =
            fill->strides[axis] ? take_multiples(arena, &place, fill->strides[axis]) : zero;
        struct expr *is_not_negative = expr_binary(arena, OP_GREATER_EQUAL, own, zero);
        if (turn)
            exists = expr_binary(arena, OP_AND, exists, is_not_negative);
        else
            *is_reached = is_not_negative;
        exists = expr_binary(arena, OP_AND, exists, expr_binary(arena, OP_LESS, own, side));
    }
    return expr_binary(arena, OP_AND, expr_binary(arena, OP_EQUAL, polynomial_expr(arena, &place), zero), exists);
}

/* The last cell is tried first, so a load that has not reached it is known to lie below it. */
static struct expr *load_from_writer(struct expr *load, void *state)
{
    struct fill *fill = state;
    struct polynomial place;
    if (!loads_tile(load, fill->tile) || !polynomial_of(load->operands[0], false, &place))
        return load;
    struct expr *before = fill->starts_unset ? expr_zero(fill->arena, load->type) : load;
    /* In one plain row the guess cannot miss, so an element with no writer was never stored. */
    bool is_row =
        fill->cells.count == 1 && llabs(fill->strides[0]) + llabs(fill->strides[1]) + llabs(fill->strides[2]) == 1;
    struct expr *unknown = is_row ? before : load, *value = unknown;
    for (int i = 0; i < fill->cells.count; i++) {
        struct polynomial from_cell = place;
        from_cell.constant -= fill->cells.items[i];
        struct expr *is_reached, *exists = find_writer(fill, from_cell, &is_reached);
        struct expr *stored = follow_cell(fill, fill->cells.items[i], fill->first, before);
        if (!expr_is_value(exists, 0))
            value = expr_select(fill->arena, is_reached,
                                stored ? expr_select(fill->arena, exists, stored, unknown) : load, value);
    }
    return value;
}

/* ---- The kernel ---- */

static void read_through(struct fill fill)
{
    for (const struct stmt *stmt = fill.first; stmt != fill.barrier; stmt = stmt->next)
        if (stmt_find(stmt, is_irregular, &fill))
            return;
    fill.starts_unset = !fill.in_loop && fill.stores == fill.tile->stores && cells_are_apart(&fill);
    for (struct stmt *stmt = fill.barrier->next; stmt && !stmt_find(stmt, test_writes, fill.tile); stmt = stmt->next)
        stmt_rewrite(fill.arena, stmt, load_from_writer, &fill);
}

static void read_through_fills(struct fill fill, const struct block *block)
{
    fill.first = block->first;
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        fill.barrier = stmt;
        if (stmt_is_barrier(stmt))
            read_through(fill);
        if (stmt_has_barrier(stmt))
            fill.first = stmt->next;
        struct fill inner = fill;
        inner.in_loop |= stmt_is_loop(stmt);
        read_through_fills(inner, &stmt->body);
        read_through_fills(inner, &stmt->otherwise);
    }
}

/* So that each access has one cell, in `for c in range(3): tile[t, c] = x[i, c]` or `for k in range(t, 64, 32)`. */
static void unroll_cells(struct stmt *loop, void *state)
{
    const struct fill *fill = state;
    struct arena *arena = fill->arena;
    if (loop->kind != STMT_RANGE || !expr_is_integer(loop->operands[1]) || !expr_is_integer(loop->operands[2]) ||
        loop->operands[2]->range.low < 1 || !expr_is_steady(loop->operands[0]) || stmt_has_barrier(loop) ||
        stmt_find(loop, test_is_jump, NULL) || block_find(&loop->body, test_is_loop, NULL))
        return;
    int most = stmt_find(loop, test_writes, fill->tile)               ? MOST_CELLS
               : block_find_expr(&loop->body, loads_tile, fill->tile) ? MOST_CELLS_READ
                                                                      : 0;
    wide_int step = loop->operands[2]->range.low, span = loop->operands[1]->range.low - loop->operands[0]->range.low;
    if (span > most * step || !interval_fits(loop->operands[0]->range, KRN_INT32) || span > INT32_MAX)
        return;
    struct block copies = {0};
    for (wide_int moved = 0; moved < span; moved += step) {
        struct expr *counter =
            expr_binary(arena, OP_ADD, expr_cast(arena, KRN_INT64, loop->operands[0]), expr_int64(arena, moved));
        struct stmt *trip =
            block_if(arena, &copies, loop->position,
                     expr_binary(arena, OP_LESS, counter, expr_cast(arena, KRN_INT64, loop->operands[1])));
        trip->body = block_clone(fill->deriver->kernel, loop->body, true);
        block_substitute(arena, &trip->body, loop->variable, expr_cast(arena, loop->variable->type, counter));
    }
    stmt_replace(loop, copies);
}

static void drop_write(struct stmt *stmt, void *tile)
{
    if (stmt->memory == tile && !stmt->variable)
        stmt_replace(stmt, (struct block){0});
}

static void refresh(struct kernel *kernel)
{
    usage_count(kernel);
    simplify(kernel);
}

static bool remove_tile(struct deriver *deriver, struct memory *tile)
{
    struct kernel *kernel = deriver->kernel;
    struct fill fill = {.deriver = deriver, .arena = deriver->arena, .tile = tile};
    struct block *body = &kernel->entry->body, original = *body;
    *body = block_clone(kernel, original, true);
    refresh(kernel);
    block_change(body, unroll_cells, &fill);
    refresh(kernel);
    read_through_fills(fill, body);
    refresh(kernel);
    bool is_removed = !tile->loads;
    if (is_removed)
        block_change(body, drop_write, tile);
    else
        *body = original;
    refresh(kernel);
    return is_removed;
}

static bool writes_for_others(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return (stmt->memory && stmt->memory->space != SPACE_PRIVATE) ||
           (stmt->kind == STMT_EFFECT && stmt->effect != EFFECT_BARRIER);
}

static bool loads_from_others(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD && expr->memory->space != SPACE_PRIVATE && !memory_is_read_only(expr->memory);
}

static void drop_barrier(struct stmt *stmt, void *unused)
{
    (void)unused;
    if (stmt_is_barrier(stmt))
        stmt_replace(stmt, (struct block){0});
}

/* A barrier orders nothing while no thread has yet written, or read what one may write. */
static void drop_idle_barriers(struct kernel *kernel)
{
    for (struct stmt *stmt = kernel->entry->body.first, room; stmt; stmt = stmt->next) {
        struct block alone = block_of_one(stmt, &room);
        if (stmt_find(stmt, writes_for_others, NULL) || block_find_expr(&alone, loads_from_others, NULL))
            break;
        stmt_change(stmt, drop_barrier, NULL);
    }
    clean_up(kernel);
}

bool remove_tiles(struct deriver *deriver)
{
    struct kernel *kernel = deriver->kernel;
    bool has_removed = false;
    kernel->plan.rules.needs_whole_blocks = block_find(&kernel->entry->body, test_is_barrier, NULL);
    if (!kernel->block[0] || !kernel->plan.rules.needs_whole_blocks || barriers_diverge(kernel, false))
        return false;
    for (int i = 0; i < deriver->memory_count; i++) {
        struct memory *memory = kernel->memories.items[i];
        if (memory->space == SPACE_SHARED && memory->exclusive && memory->loads && !memory->atomics)
            has_removed |= remove_tile(deriver, memory);
    }
    if (has_removed)
        drop_idle_barriers(kernel);
    return has_removed;
}
