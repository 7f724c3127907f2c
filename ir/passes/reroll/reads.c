/* Changes how the new arrays are read, in two ways.
 *
 *     out[i:i + 2] = stored[0], stored[1]        out[i:i + 2] = stored[0:2]
 *                                         =>     own = b[k]
 *     c[k] = a[k] > 0 and b[k] > 0               c[k] = a[k] > 0 and own > 0
 *
 * The second keeps the speed. A vendor's compiler decides whether `and` needs a branch before it has unrolled the loop,
 * and then takes an element for a load that it may not make early. */
#include "ir/passes/reroll/reroll.h"

enum { MOST_KNOWN = 32 };

/* ---- Wide stores ---- */

struct neighbours {
    const struct roller *roller;
    struct expr *first;
    struct subscript start;
    int count;
    bool are_apart;
};

static struct expr *note_neighbour(struct expr *lane, void *state)
{
    struct neighbours *neighbours = state;
    neighbours->first = neighbours->first ? neighbours->first : lane;
    neighbours->are_apart |= lane->kind != EXPR_LOAD || !is_new_array(neighbours->roller, lane->memory) ||
                             lane->memory != neighbours->first->memory || lane->memory->type != lane->type ||
                             !(text_equal(lane->memory->name, "stored") || lane->memory->alignment);
    if (neighbours->are_apart)
        return lane;
    struct subscript own = subscript_of(lane->operands[0]);
    neighbours->start = neighbours->count ? neighbours->start : own;
    neighbours->are_apart =
        own.constant != neighbours->start.constant + neighbours->count++ || own.count != neighbours->start.count;
    for (int i = 0; i < own.count; i++)
        neighbours->are_apart |= own.terms[i].step != subscript_step(&neighbours->start, own.terms[i].counter);
    return lane;
}

/* The vector whose lanes these are, in order, or NULL. */
static struct expr *whole_vector(const struct expr *pack)
{
    struct expr *whole = expr_is_op(pack, OP_PACK) && pack->count == pack->width ? pack->operands[0] : NULL;
    whole = whole && expr_is_op(whole, OP_LANE) && whole->operands[0]->width == pack->width ? whole->operands[0] : NULL;
    for (int i = 0; whole && i < pack->count; i++) {
        const struct expr *lane = pack->operands[i];
        if (!expr_is_op(lane, OP_LANE) || !expr_equal(lane->operands[0], whole) || !expr_is_value(lane->operands[1], i))
            return NULL;
    }
    return whole;
}

/* Lanes that were loaded as one, or computed only to be stored, are read as one. Others are not, lest a sum be kept in
 * a vector. */
static void store_as_one(struct roller *roller, struct stmt *store)
{
    struct expr *value = store->operands[1];
    struct neighbours neighbours = {.roller = roller};
    if (whole_vector(value))
        store->operands[1] = whole_vector(value);
    if (!lanes_rewrite(roller->arena, store->memory, value, note_neighbour, &neighbours) || neighbours.are_apart)
        return;
    for (int i = 0; i <= neighbours.start.count; i++)
        if ((i ? neighbours.start.terms[i - 1].step : neighbours.start.constant) % neighbours.count)
            return;
    struct memory *memory = neighbours.first->memory;
    int bytes = neighbours.count * type_size(memory->type);
    memory->alignment = bytes > memory->alignment ? bytes : memory->alignment;
    store->operands[1] = expr_load(roller->arena, memory, value->type, value->width, neighbours.first->operands[0]);
}

/* ---- Conditions ---- */

struct early {
    const struct expr *load;
    struct expr *value;
};

struct reader {
    struct roller *roller;
    struct block *block;
    const struct stmt *stmt;
    LIST(struct early) known; /* the elements that the statement reads whatever its conditions give */
};

static bool loads_memory(const struct expr *expr, void *roller)
{
    return expr->kind == EXPR_LOAD && !is_new_array(roller, expr->memory);
}

static struct expr *read_early(struct reader *reader, struct expr *load, bool is_conditional)
{
    struct arena *arena = reader->roller->arena;
    for (int i = 0; i < reader->known.count; i++)
        if (expr_equal(reader->known.items[i].load, load))
            return reader->known.items[i].value;
    struct expr *value = load;
    if (is_conditional) {
        const char *name = load->memory->name, *dot = strrchr(name, '.');
        int length = text_equal(dot, ".values") ? (int)(dot - name) : (int)strlen(name);
        struct variable *own = ir_variable(reader->roller->kernel, arena_format(arena, "%.*s.own", length, name),
                                           load->type, VARIABLE_NAMED);
        block_assign(arena, reader->block, reader->stmt->position, own, load);
        value = expr_variable(arena, own);
    }
    if (reader->known.count < MOST_KNOWN)
        PUSH(arena, reader->known, (struct early){load, value});
    return value;
}

static struct expr *read_before_conditions(struct reader *reader, struct expr *expr, bool is_conditional)
{
    if (!expr->loads)
        return expr;
    if (expr->kind == EXPR_LOAD && is_new_array(reader->roller, expr->memory))
        return expr_is_integer(expr->operands[0]) || expr->width ? expr : read_early(reader, expr, is_conditional);
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(reader->roller->arena, expr, few);
    bool changed = false;
    for (int i = 0; i < expr->count; i++) {
        /* What loads from memory needs its branch anyway. */
        bool is_guarded = i && (expr_is_op(expr, OP_AND) || expr_is_op(expr, OP_OR));
        operands[i] = expr->operands[i];
        if (!is_guarded || !expr_find(operands[i], loads_memory, reader->roller))
            operands[i] = read_before_conditions(reader, operands[i], is_conditional || is_guarded);
        changed |= operands[i] != expr->operands[i];
    }
    return changed ? expr_rebuild(reader->roller->arena, expr, operands) : expr;
}

static void improve_block(struct reader *reader, struct block *block)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        reader->block = block;
        reader->stmt = stmt;
        reader->known.count = 0;
        if (stmt->kind == STMT_STORE && !is_new_array(reader->roller, stmt->memory))
            store_as_one(reader->roller, stmt);
        for (int i = 0; !stmt_is_loop(stmt) && i < stmt->count; i++)
            stmt->operands[i] = read_before_conditions(reader, stmt->operands[i], false);
        improve_block(reader, &stmt->body);
        improve_block(reader, &stmt->otherwise);
        block_append(block, stmt);
    }
}

void reads_improve(struct roller *roller)
{
    improve_block(&(struct reader){.roller = roller}, &roller->kernel->entry->body);
}
