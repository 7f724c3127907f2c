/* Where each lane walks a row of its own, a vector would be gathered element by element. So the loop is cut into
 * stretches, and each stretch of the rows goes through a tile, which holds it transposed:
 *
 *     for k in range(n):                for first in range(0, n, 64):
 *         total += a[i, k]      =>          tile[:] = a[i:i + 16, first:first + 64], transposed
 *                                           for k in range(first, min(first + 64, n)):
 *                                               total += tile[k - first]
 *
 * Legal where the lanes that enter the loop run every trip, and every trip touches the element, so that the tile holds
 * only what exists and is the lane's to touch. If the loop writes to the array, all lanes must enter it, and all its
 * accesses to that array must go through one tile. */
#include "ir/analysis/interval.h"
#include "ir/schedule/vectors/vectoriser.h"

enum {
    STRETCH = 64,     /* trips. A tile of float32 then takes 4 KiB, and several fit in the first cache */
    FEWEST_TRIPS = 8, /* of a loop whose bounds are known */
    MOST_TILES = 6,
    FARTHEST = 8, /* elements, between two accesses of a trip that share a tile */
};

struct tile {
    struct memory *memory, *array;
    struct polynomial row; /* the place, without the counter and a constant */
    int64_t least, most;   /* of those constants, in the accesses that every trip makes */
    bool loads, stores, is_spoiled;
    int64_t stored; /* the constant of the stores */
};

struct tiles {
    const struct stmt *loop;
    struct tile each[MOST_TILES];
    int count;
    struct expr *first; /* the stretch's first trip */
};

/* ---- Planning ---- */

static bool assigns(const struct stmt *stmt, void *variable)
{
    return stmt->variable == variable;
}

static bool changes_in_loop(const struct expr *expr, void *state)
{
    const struct tiles *tiles = state;
    return expr->kind == EXPR_LOAD || (expr->kind == EXPR_VARIABLE && stmt_find(tiles->loop, assigns, expr->variable));
}

/* Splits a place that moves on by one element in each trip into its row and a constant. */
static bool find_row(struct arena *arena, const struct tiles *tiles, struct expr *offset, struct polynomial *row,
                     int64_t *constant)
{
    if (!polynomial_of(offset, false, row) || polynomial_take(row, expr_variable(arena, tiles->loop->variable)) != 1)
        return false;
    *constant = row->constant;
    row->constant = 0;
    return *constant > INT32_MIN && *constant < INT32_MAX;
}

static struct tile *find_tile(struct arena *arena, struct tiles *tiles, const struct memory *memory,
                              struct expr *offset, int64_t *constant)
{
    struct polynomial row;
    if (!tiles->count || !find_row(arena, tiles, offset, &row, constant))
        return NULL;
    for (struct tile *tile = tiles->each; tile < tiles->each + tiles->count; tile++)
        if (tile->memory == memory && *constant >= tile->least && *constant <= tile->most &&
            polynomial_same_terms(&tile->row, &row))
            return tile;
    return NULL;
}

static bool lanes_lie_apart(struct vectoriser *vectoriser, const struct polynomial *row)
{
    struct polynomial rest = *row;
    int64_t stride = polynomial_take(&rest, vectoriser->lanes->index[vectoriser->axis]);
    return stride < -1 || stride > 1 || polynomial_find(&rest, vector_differs, vectoriser);
}

static void add_certain_access(struct vectoriser *vectoriser, struct tiles *tiles, struct memory *memory, krn_type type,
                               struct expr *offset)
{
    struct polynomial row;
    int64_t constant = 0;
    if (memory->space != SPACE_GLOBAL || type != memory->type || type == KRN_BOOL ||
        !find_row(vectoriser->arena, tiles, offset, &row, &constant) || polynomial_find(&row, changes_in_loop, tiles) ||
        !lanes_lie_apart(vectoriser, &row))
        return;
    for (struct tile *tile = tiles->each; tile < tiles->each + tiles->count; tile++)
        if (tile->memory == memory && polynomial_same_terms(&tile->row, &row) && constant >= tile->most - FARTHEST &&
            constant <= tile->least + FARTHEST) {
            tile->least = constant < tile->least ? constant : tile->least;
            tile->most = constant > tile->most ? constant : tile->most;
            return;
        }
    if (tiles->count < MOST_TILES)
        tiles->each[tiles->count++] = (struct tile){.memory = memory, .row = row, .least = constant, .most = constant};
}

static void add_certain_loads(struct vectoriser *vectoriser, struct tiles *tiles, const struct expr *expr)
{
    for (int i = 0; expr->loads && i < (expr_short_circuits(expr) ? 1 : expr->count); i++)
        add_certain_loads(vectoriser, tiles, expr->operands[i]);
    if (expr->kind == EXPR_LOAD)
        add_certain_access(vectoriser, tiles, expr->memory, expr->type, expr->operands[0]);
}

static bool is_outermost(const struct stmt *loop, const struct stmt *wanted)
{
    const struct stmt *stmt = loop->body.first;
    while (stmt && stmt != wanted)
        stmt = stmt->next;
    return stmt;
}

/* All that a tile stores goes back, so its stores must be at one constant, and one that every trip touches. */
static void note_use(struct tile *tile, const struct stmt *loop, const struct access *access, int64_t constant)
{
    if (!access->writes) {
        /* What this trip has stored need not have been loaded. */
        tile->loads |= !tile->stores || constant != tile->stored;
        return;
    }
    tile->is_spoiled |= access->stmt->kind != STMT_STORE || (tile->stores && constant != tile->stored) ||
                        (constant != tile->least && constant != tile->most);
    tile->loads |= !tile->stores && !is_outermost(loop, access->stmt);
    tile->stores = true;
    tile->stored = constant;
}

static void note_uses(struct vectoriser *vectoriser, struct tiles *tiles)
{
    struct accesses accesses = accesses_in(vectoriser->arena, &tiles->loop->body);
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < accesses.list.count; i++) {
            const struct access *access = &accesses.list.items[i];
            int64_t constant = 0;
            struct tile *own = find_tile(vectoriser->arena, tiles, access->memory, access->offset, &constant);
            if (own && !round)
                note_use(own, tiles->loop, access, constant);
            for (struct tile *tile = tiles->each; round && tile < tiles->each + tiles->count; tile++)
                tile->is_spoiled |=
                    tile != own && (access->writes || tile->stores) && memories_overlap(tile->memory, access->memory);
        }
}

static bool reinterprets(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD && expr->type != expr->memory->type;
}

struct tiles *rows_plan(struct vectoriser *vectoriser, const struct stmt *loop)
{
    struct arena *arena = vectoriser->arena;
    if (loop->kind != STMT_RANGE || loop->diverges || !expr_is_value(loop->operands[2], 1) ||
        loop->variable->type != KRN_INT64 || interval_trips(loop) < FEWEST_TRIPS ||
        block_find_expr(&loop->body, reinterprets, NULL))
        return NULL;
    struct tiles *tiles = NEW(arena, struct tiles);
    tiles->loop = loop;
    for (const struct stmt *stmt = loop->body.first; stmt; stmt = stmt->next) {
        if (stmt_escapes(stmt) || (stmt->memory && stmt->operands[1]->type != stmt->memory->type))
            return NULL;
        for (int i = 0; i < stmt->count; i++)
            add_certain_loads(vectoriser, tiles, stmt->operands[i]);
        if (stmt->memory && stmt->kind == STMT_STORE)
            add_certain_access(vectoriser, tiles, stmt->memory, stmt->memory->type, stmt->operands[0]);
    }
    if (!tiles->count)
        return NULL;
    note_uses(vectoriser, tiles);
    int kept = 0;
    for (struct tile *tile = tiles->each; tile < tiles->each + tiles->count; tile++)
        if (!tile->is_spoiled && !(tile->stores && vectoriser->level) &&
            (tile->array = vector_array(vectoriser, arena_format(arena, "%s.tile", tile->memory->name),
                                        tile->memory->type, STRETCH + tile->most - tile->least)))
            tiles->each[kept++] = *tile;
    tiles->count = kept;
    return kept ? tiles : NULL;
}

/* ---- Moving a stretch ---- */

static struct expr *plus(struct arena *arena, struct expr *left, struct expr *right)
{
    return expr_address(arena, OP_ADD, left, right);
}

static struct expr *place_in_tile(struct arena *arena, struct expr *element, int64_t further)
{
    return expr_address(arena, OP_MULTIPLY, plus(arena, element, expr_int64(arena, further)),
                        expr_int64(arena, VECTOR_WIDTH));
}

static void add_transposition(struct vectoriser *vectoriser, struct memory *to, struct expr *to_offset,
                              struct memory *from, struct expr *from_offset, struct expr *length)
{
    struct arena *arena = vectoriser->arena;
    struct expr *operands[] = {to_offset, expr_load(arena, from, from->type, VECTOR_WIDTH, from_offset),
                               expr_cast(arena, KRN_INT32, length)};
    block_effect(arena, vectoriser->block, vectoriser->position, EFFECT_TRANSPOSE, 3, operands)->memory = to;
}

/* Each lane's offset, at the stretch's first trip, of the access with this constant. */
static struct expr *find_starts(struct vectoriser *vectoriser, const struct tiles *tiles, const struct tile *tile,
                                int64_t constant)
{
    struct arena *arena = vectoriser->arena;
    struct expr *mask = vectoriser->level ? expr_variable(arena, vectoriser->level->active) : NULL;
    struct expr *row = widen(vectoriser, polynomial_expr(arena, &tile->row), mask);
    struct expr *along = expr_binary(arena, OP_ADD, tiles->first, expr_int64(arena, constant));
    struct expr *starts = expr_binary(arena, OP_ADD, vector_splat(vectoriser, row), vector_splat(vectoriser, along));
    starts = expr_cast(arena, KRN_INT32, starts);
    /* A lane that does not count reads the start of the array, which is as long as any stretch of it. */
    if (mask)
        starts = expr_select(arena, mask, starts, vector_splat(vectoriser, expr_zero(arena, KRN_INT32)));
    return vector_hold(vectoriser, "starts", starts);
}

/* An outer loop often walks the same short rows again, and the tile then holds them still. */
static void fill_tile(struct vectoriser *vectoriser, const struct tiles *tiles, const struct tile *tile,
                      struct expr *trips)
{
    struct arena *arena = vectoriser->arena;
    struct block *block = vectoriser->block;
    struct expr *rows = find_starts(vectoriser, tiles, tile, tile->least);
    if (vectoriser->loops && vector_is_never_written(vectoriser, tile->memory)) {
        struct variable *starts =
            vector_lasting(vectoriser, "held_starts", vector_splat(vectoriser, expr_zero(arena, KRN_INT32)));
        struct variable *held = vector_lasting(vectoriser, "held_trips", expr_int64(arena, 0));
        struct expr *moved =
            expr_unary(arena, OP_ANY, expr_binary(arena, OP_NOT_EQUAL, rows, expr_variable(arena, starts)));
        struct expr *has_grown = expr_binary(arena, OP_GREATER, trips, expr_variable(arena, held));
        vectoriser->block =
            &block_if(arena, block, vectoriser->position, expr_binary(arena, OP_OR, has_grown, moved))->body;
        block_assign(arena, vectoriser->block, vectoriser->position, starts, rows);
        block_assign(arena, vectoriser->block, vectoriser->position, held, trips);
    }
    add_transposition(vectoriser, tile->array, expr_int64(arena, 0), tile->memory, rows,
                      plus(arena, trips, expr_int64(arena, tile->most - tile->least)));
    vectoriser->block = block;
}

struct stmt *rows_add_loops(struct vectoriser *vectoriser, struct tiles *tiles, struct expr *start, struct expr *stop)
{
    struct arena *arena = vectoriser->arena;
    struct block *block = vectoriser->block;
    struct variable *counter = ir_variable(vectoriser->kernel, "stretch", KRN_INT64, VARIABLE_COUNTER);
    struct stmt *outer =
        block_range(arena, block, vectoriser->position, counter, start, stop, expr_int64(arena, STRETCH));
    outer->rolled = true;
    vectoriser->block = &outer->body;
    tiles->first = expr_variable(arena, counter);
    struct expr *left = expr_binary(arena, OP_SUBTRACT, stop, tiles->first);
    struct variable *count =
        vector_hold_in(vectoriser, "trips", expr_binary(arena, OP_MIN, left, expr_int64(arena, STRETCH)));
    count->limit = (struct interval){0, STRETCH};
    struct expr *trips = expr_variable(arena, count);
    for (const struct tile *tile = tiles->each; tile < tiles->each + tiles->count; tile++)
        if (tile->loads)
            fill_tile(vectoriser, tiles, tile, trips);
    struct expr *end = expr_binary(arena, OP_MIN, expr_binary(arena, OP_ADD, tiles->first, trips), stop);
    struct stmt *inner = block_range(arena, vectoriser->block, vectoriser->position, tiles->loop->variable,
                                     tiles->first, vector_hold(vectoriser, "end", end), expr_int64(arena, 1));
    for (const struct tile *tile = tiles->each; tile < tiles->each + tiles->count; tile++)
        if (tile->stores)
            add_transposition(vectoriser, tile->memory, find_starts(vectoriser, tiles, tile, tile->stored), tile->array,
                              place_in_tile(arena, expr_int64(arena, 0), tile->stored - tile->least), trips);
    vectoriser->block = block;
    return inner;
}

struct memory *rows_find(struct vectoriser *vectoriser, const struct memory *memory, struct expr *offset,
                         struct expr **place)
{
    struct arena *arena = vectoriser->arena;
    for (const struct surrounding *loops = vectoriser->loops; loops; loops = loops->outer) {
        int64_t constant = 0;
        const struct tile *tile = loops->tiles ? find_tile(arena, loops->tiles, memory, offset, &constant) : NULL;
        if (tile) {
            struct expr *trip =
                expr_address(arena, OP_SUBTRACT, expr_variable(arena, loops->loop->variable), loops->tiles->first);
            *place = place_in_tile(arena, trip, constant - tile->least);
            return tile->array;
        }
    }
    return NULL;
}
