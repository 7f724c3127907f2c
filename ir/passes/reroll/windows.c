/* `combine` loads each element just before its first use, into a variable of its own. Here the loads of one array in a
 * stretch of statements become a *window*: they move up to the first of them, and their variables are laid out as the
 * elements are, row by row. The copies that read them are then alike, and next to each other.
 *
 *     left = x[i - 1]                       window[3] = x[i - 1]
 *     total += left                         window[4:8] = x[i:i + 4]
 *     middle = x[i:i + 4]            =>     total += window[3]
 *     total_1 += middle[0]                  total_1 += window[4]
 *
 * A stretch has only assignments and stores, so it is one block to the vendor's compiler, which orders it anew. A store
 * that may touch the array ends its window. */
#include <stdlib.h>

#include "ir/analysis/dependence.h"
#include "ir/passes/reroll/reroll.h"

enum {
    FEWEST_ELEMENTS = 4,
    MOST_OPEN = 16,     /* windows */
    LONGEST_ROW = 64,   /* elements */
    WIDEST_GAP = 4,     /* within a row */
    LARGEST_OFFSET = 96 /* nodes */
};

/* A made-up value of a variable is a multiple of this, so the low bits of an offset are its constant part. */
enum { MADE_UP_UNIT = 1 << 24, COLUMNS = 1 << 14 };

struct load {
    struct stmt *stmt;
    wide_int address; /* made up */
    int order, row, column, span;
};

struct window {
    struct memory *memory;
    struct stmt *first; /* a scope in front of the first load, into which they all go */
    int time;           /* of that load */
    LIST(struct load) loads;
    LIST(struct stmt *) copies; /* assignments of one element to another variable */
};

struct gatherer {
    struct roller *roller;
    struct arena *arena;
    struct facts {
        int time;              /* of its assignment, in statements */
        struct expr *value;    /* that it was given there, if it has a definition */
        wide_int made_up;      /* likewise */
        struct window *window; /* that holds it, or the variable of which it is a copy */
        struct expr *original; /* what takes the place of such a copy */
    } *facts;                  /* by variable */
    int time;
    struct window *open[MOST_OPEN];
    int open_count;
};

/* ---- Where a load lies ---- */

/* Any layout is right, so this need only order the offsets as a reader would. It takes each clamp, mask and choice to
 * give its first value. */
static wide_int made_up(const struct gatherer *gatherer, const struct expr *expr)
{
    if (expr_is_integer(expr))
        return expr->range.low;
    if (expr->kind == EXPR_VARIABLE && gatherer->facts[expr->variable->id].value)
        return gatherer->facts[expr->variable->id].made_up;
    if (expr->kind != EXPR_OPERATION)
        return (wide_int)MADE_UP_UNIT * (64 + (expr->kind == EXPR_VARIABLE ? expr->variable->id : (int)(expr->hash % 64)));
    wide_int left = made_up(gatherer, expr->operands[expr->op == OP_SELECT]), result = left;
    if (expr->op == OP_ADD)
        (void)__builtin_add_overflow(left, made_up(gatherer, expr->operands[1]), &result);
    else if (expr->op == OP_SUBTRACT)
        (void)__builtin_sub_overflow(left, made_up(gatherer, expr->operands[1]), &result);
    else if (expr->op == OP_MULTIPLY)
        (void)__builtin_mul_overflow(left, made_up(gatherer, expr->operands[1]), &result);
    return result;
}

static int by_address(const void *left, const void *right)
{
    const struct load *one = left, *other = right;
    return one->address != other->address ? (one->address < other->address ? -1 : 1) : one->order - other->order;
}

static int constant_part(wide_int address)
{
    int low = (int)(address & (COLUMNS - 1));
    return low < COLUMNS / 2 ? low : low - COLUMNS;
}

/* Rows that differ in more than a constant keep their columns in line. Others each start at column 0. Returns the
 * elements from one row to the next, or 0 if the loads overlap or a wide one would not be aligned. */
static int lay_out(struct load *loads, int count)
{
    int least = INT32_MAX, most = INT32_MIN, widest = 0;
    for (int i = 0; i < count; i++) {
        loads[i].column = constant_part(loads[i].address);
        least = loads[i].column < least ? loads[i].column : least;
        most = loads[i].column > most ? loads[i].column : most;
        widest = loads[i].span > loads[widest].span ? i : widest;
    }
    bool is_in_line = most - least < LONGEST_ROW;
    for (int i = 1; i < count; i++)
        is_in_line &= loads[i].address - loads[i].column != loads[i - 1].address - loads[i - 1].column ||
                      loads[i].column <= loads[i - 1].column + loads[i - 1].span + WIDEST_GAP;
    for (int i = 0, start = least; i < count; i++) {
        int gap = i ? (int)constant_part(loads[i].address) - constant_part(loads[i - 1].address) - loads[i - 1].span : 0;
        bool starts_row = i && (loads[i].address - constant_part(loads[i].address) !=
                                    loads[i - 1].address - constant_part(loads[i - 1].address) ||
                                gap < 0 || gap > WIDEST_GAP);
        loads[i].row = i ? loads[i - 1].row + starts_row : 0;
        start = !is_in_line && (starts_row || !i) ? loads[i].column : start;
        loads[i].column -= start;
    }
    int unit = loads[widest].span, padding = (unit - loads[widest].column % unit) % unit, pitch = 0;
    for (int i = 0; i < count; i++) {
        loads[i].column += padding;
        if (loads[i].column % loads[i].span)
            return 0;
        pitch = loads[i].column + loads[i].span > pitch ? loads[i].column + loads[i].span : pitch;
    }
    return (pitch + unit - 1) / unit * unit;
}

/* ---- Closing a window ---- */

/* The name that the kernel gives to the elements, if it copies many of them to variables of one name. */
static const char *name_of_copies(const struct window *window)
{
    const char *name = NULL;
    int count = 0;
    for (int i = 0; i < window->copies.count; i++) {
        const struct variable *copy = window->copies.items[i]->variable;
        name = name || variable_is_named(copy, ".value") ? name : copy->name;
        count += text_equal(copy->name, name);
    }
    return count >= FEWEST_ELEMENTS ? name : NULL;
}

static void close_window(struct gatherer *gatherer, struct window *window)
{
    struct load *loads = window->loads.items;
    int count = window->loads.count, elements = 0;
    for (int i = 0; i < count; i++)
        elements += loads[i].span;
    const char *name = name_of_copies(window);
    for (int i = 0; i < window->copies.count; i++) {
        struct stmt *copy = window->copies.items[i];
        if (variable_is_named(copy->variable, ".value") || text_equal(copy->variable->name, name)) {
            gatherer->facts[copy->variable->id].original = copy->operands[0];
            stmt_replace(copy, (struct block){0});
        }
    }
    qsort(loads, (size_t)count, sizeof *loads, by_address);
    int pitch = elements >= FEWEST_ELEMENTS ? lay_out(loads, count) : 0;
    if (!pitch)
        return;
    struct family *family = family_named(
        gatherer->roller, name ? name : arena_format(gatherer->arena, "%s.values", window->memory->name), window->memory->type);
    int start = (family->members.count + 15) / 16 * 16;
    for (int i = 0; i < count; i++) {
        struct stmt *stmt = loads[i].stmt;
        family_place(gatherer->roller, family, stmt->variable, start + loads[i].row * pitch + loads[i].column);
        block_assign(gatherer->arena, &window->first->body, window->first->position, stmt->variable,
                     gatherer->facts[stmt->variable->id].value)
            ->position = stmt->position;
        stmt_replace(stmt, (struct block){0});
    }
}

/* Closes those that a store to the memory may change, or all for NULL. */
static void close_windows(struct gatherer *gatherer, const struct memory *memory)
{
    int count = 0;
    for (int i = 0; i < gatherer->open_count; i++)
        if (!memory || memories_overlap(memory, gatherer->open[i]->memory))
            close_window(gatherer, gatherer->open[i]);
        else
            gatherer->open[count++] = gatherer->open[i];
    gatherer->open_count = count;
}

/* ---- Gathering ---- */

/* The value in terms of what is known at that time, or NULL. */
static struct expr *value_at(const struct gatherer *gatherer, struct expr *expr, int time)
{
    if (expr->kind == EXPR_VARIABLE && gatherer->facts[expr->variable->id].time >= time) {
        struct expr *value = gatherer->facts[expr->variable->id].value;
        return expr->variable->settled && value && value->size <= LARGEST_OFFSET ? value_at(gatherer, value, time) : NULL;
    }
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(gatherer->arena, expr, few);
    bool changed = false;
    for (int i = 0; i < expr->count; i++) {
        if (--gatherer->roller->patience < 0 || !(operands[i] = value_at(gatherer, expr->operands[i], time)))
            return NULL;
        changed |= operands[i] != expr->operands[i];
    }
    struct expr *result = changed ? expr_rebuild(gatherer->arena, expr, operands) : expr;
    return changed && result->size > LARGEST_OFFSET ? NULL : result;
}

static bool is_fetched(const struct stmt *stmt)
{
    const struct expr *load = stmt->operands[0];
    return stmt->variable->definition && load->kind == EXPR_LOAD && load->count == 1 && !load->operands[0]->loads &&
           load->memory->space != SPACE_PRIVATE && load->type == load->memory->type && !type_is_half(load->type) &&
           (variable_is_named(stmt->variable, ".value") || variable_is_named(stmt->variable, ".values"));
}

static void add_load(struct gatherer *gatherer, struct block *block, struct stmt *stmt)
{
    struct arena *arena = gatherer->arena;
    struct expr *load = stmt->operands[0];
    struct window *window = NULL;
    for (int i = 0; i < gatherer->open_count; i++)
        window = gatherer->open[i]->memory == load->memory ? gatherer->open[i] : window;
    if (!window && gatherer->open_count < MOST_OPEN) {
        window = gatherer->open[gatherer->open_count++] = NEW(arena, struct window);
        *window = (struct window){.memory = load->memory,
                                  .first = block_add(arena, block, STMT_SCOPE, stmt->position, 0, NULL),
                                  .time = gatherer->time};
        window->first->remark = stmt->remark;
        stmt->remark = NULL;
    }
    struct expr *offset = window ? value_at(gatherer, load->operands[0], window->time) : NULL;
    if (!offset)
        return;
    struct facts *facts = &gatherer->facts[stmt->variable->id];
    facts->window = window;
    facts->value = expr_rebuild(arena, load, (struct expr *[]){offset_with_constant_last(arena, offset)});
    int span = (load->width ? load->width : 1) * type_size(load->type) / type_size(load->memory->type);
    PUSH(arena, window->loads,
         (struct load){.stmt = stmt, .address = made_up(gatherer, offset), .order = gatherer->time, .span = span});
}

struct variable *window_part(const struct expr *expr, krn_type type, int *element)
{
    *element = expr_is_op(expr, OP_LANE) ? (int)expr->operands[1]->range.low : 0;
    const struct expr *whole = expr_is_op(expr, OP_LANE) ? expr->operands[0] : expr;
    return whole->kind == EXPR_VARIABLE && !expr->width && expr->type == type ? whole->variable : NULL;
}

static bool is_open(const struct gatherer *gatherer, const struct window *window)
{
    for (int i = 0; i < gatherer->open_count; i++)
        if (gatherer->open[i] == window)
            return true;
    return false;
}

static void add_copy(struct gatherer *gatherer, struct stmt *stmt)
{
    int element = 0;
    const struct variable *source = window_part(stmt->operands[0], stmt->variable->type, &element);
    struct window *window = source ? gatherer->facts[source->id].window : NULL;
    if (!stmt->variable->definition || !is_open(gatherer, window))
        return;
    gatherer->facts[stmt->variable->id].window = window;
    PUSH(gatherer->arena, window->copies, stmt);
}

static void gather_block(struct gatherer *gatherer, struct block *block)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        gatherer->time++;
        if (stmt->variable)
            gatherer->facts[stmt->variable->id].time = gatherer->time;
        if (stmt->kind == STMT_ASSIGN) {
            struct facts *facts = &gatherer->facts[stmt->variable->id];
            if (stmt->variable->definition && type_is_integer(stmt->variable->type)) {
                facts->made_up = made_up(gatherer, stmt->operands[0]);
                facts->value = stmt->operands[0];
            }
            if (is_fetched(stmt))
                add_load(gatherer, block, stmt);
            else
                add_copy(gatherer, stmt);
        } else {
            close_windows(gatherer, stmt->kind == STMT_STORE ? stmt->memory : NULL);
            if (stmt->kind != STMT_STORE) {
                gather_block(gatherer, &stmt->body);
                gather_block(gatherer, &stmt->otherwise);
            }
        }
        block_append(block, stmt);
    }
    close_windows(gatherer, NULL);
}

static struct expr *read_original(struct expr *expr, void *state)
{
    const struct gatherer *gatherer = state;
    while (expr->kind == EXPR_VARIABLE && gatherer->facts[expr->variable->id].original)
        expr = gatherer->facts[expr->variable->id].original;
    return expr;
}

void windows_gather(struct roller *roller, struct block *block)
{
    struct gatherer gatherer = {.roller = roller,
                                .arena = roller->arena,
                                .facts = NEW_ARRAY(roller->arena, struct facts, roller->kernel->variables.count)};
    gather_block(&gatherer, block);
    block_rewrite(roller->arena, block, read_original, &gatherer);
}
