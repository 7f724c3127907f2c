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
    MOST_PAST_BRANCH = 12, /* elements */
    FARTHEST_UP = 24,      /* statements that a window opens before its first load */
    MOST_OPEN = 16,        /* windows */
    LONGEST_ROW = 64,      /* elements */
    WIDEST_GAP = 4,        /* within a row */
    LARGEST_OFFSET = 96    /* nodes */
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
    int time;           /* of the statement that follows it */
    int elements, reads_left;
    const struct repetition *last_reader;
    bool is_closed;
    LIST(struct load) loads;
    LIST(struct stmt *) copies; /* assignments of one element to another variable */
};

struct gatherer {
    struct roller *roller;
    struct arena *arena;
    struct facts {
        int time;                        /* of its assignment, in statements */
        struct expr *value;              /* that it was given there, if it has a definition */
        wide_int made_up;                /* likewise */
        struct window *window;           /* that holds it, or the variable of which it is a copy */
        struct expr *original;           /* what takes the place of such a copy */
    } * facts;                           /* by variable */
    LIST(struct stmt *) stmts;           /* of the open blocks, so far */
    int stretch;                         /* where among them the one at hand starts */
    int time, branch_time;               /* of the statement at hand, and of the last that hides a branch */
    const struct repetition *repetition; /* of the statement at hand */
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
        return (wide_int)MADE_UP_UNIT *
               (64 + (expr->kind == EXPR_VARIABLE ? expr->variable->id : (int)(expr->hash % 64)));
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

int64_t common_divisor(int64_t one, int64_t other)
{
    return other ? common_divisor(other, one % other) : llabs(one);
}

static bool share_base(const struct load *one, const struct load *other)
{
    return one->address - constant_part(one->address) == other->address - constant_part(other->address);
}

/* Gives each load its column, from 0, with single elements that are evenly spaced side by side. Returns the widest. */
static const struct load *find_columns(struct load *loads, int count)
{
    const struct load *widest = loads;
    int least = INT32_MAX, spacing = 0;
    for (struct load *load = loads; load < loads + count; load++) {
        load->column = constant_part(load->address);
        least = load->column < least ? load->column : least;
        spacing = (int)common_divisor(spacing, load->column - loads->column);
        widest = load->span > widest->span ? load : widest;
    }
    for (struct load *load = loads; load < loads + count; load++)
        load->column = (load->column - least) / (widest->span == 1 && spacing ? spacing : 1);
    return widest;
}

/* A row starts where more than a constant changes, or after a gap. With no such gaps, rows keep their columns in line.
 */
static void find_rows(struct load *loads, int count)
{
    bool is_in_line = true;
    for (struct load *load = loads + 1; load < loads + count; load++) {
        int gap = load->column - load[-1].column - load[-1].span;
        bool is_apart = gap < 0 || gap > WIDEST_GAP, has_same_base = share_base(load, load - 1);
        load->row = load[-1].row + (is_apart || !has_same_base);
        is_in_line &= (!is_apart || !has_same_base) && load->column < LONGEST_ROW;
    }
    for (int i = 0, start = 0; !is_in_line && i < count; i++) {
        start = !i || loads[i].row != loads[i - 1].row ? loads[i].column : start;
        loads[i].column -= start;
    }
}

/* Returns the elements from one row to the next, or 0 if a wide load would not be aligned. */
static int lay_out(struct load *loads, int count)
{
    const struct load *widest = find_columns(loads, count);
    find_rows(loads, count);
    int unit = widest->span, padding = (unit - widest->column % unit) % unit, pitch = 0;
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
static const char *name_of_copies(const struct window *window, bool *names_all)
{
    const char *name = NULL;
    int count = 0;
    for (int i = 0; i < window->copies.count; i++) {
        const struct variable *copy = window->copies.items[i]->variable;
        name = name || variable_is_named(copy, ".value") ? name : copy->name;
        count += text_equal(copy->name, name);
    }
    *names_all = count >= window->elements;
    return count >= FEWEST_ELEMENTS ? name : NULL;
}

/* Two lanes may have spelt one offset in two ways. Returns how many of the sorted loads are left. */
static int drop_repeats(struct gatherer *gatherer, struct load *loads, int count)
{
    int kept = 1;
    for (int i = 1; i < count; i++) {
        struct variable *earlier = loads[kept - 1].stmt->variable;
        struct facts *facts = &gatherer->facts[loads[i].stmt->variable->id];
        if (loads[i].order < loads[kept - 1].order || !expr_equal(facts->value, gatherer->facts[earlier->id].value)) {
            loads[kept++] = loads[i];
            continue;
        }
        facts->original = expr_variable(gatherer->arena, earlier);
        stmt_replace(loads[i].stmt, (struct block){0});
    }
    return kept;
}

static void close_window(struct gatherer *gatherer, struct window *window)
{
    struct load *loads = window->loads.items;
    int count = window->loads.count;
    window->is_closed = true;
    bool names_all = false;
    const char *name = name_of_copies(window, &names_all);
    for (int i = 0; i < window->copies.count; i++) {
        struct stmt *copy = window->copies.items[i];
        if (variable_is_named(copy->variable, ".value") || text_equal(copy->variable->name, name)) {
            gatherer->facts[copy->variable->id].original = copy->operands[0];
            stmt_replace(copy, (struct block){0});
        }
    }
    if (window->elements < FEWEST_ELEMENTS)
        return;
    qsort(loads, (size_t)count, sizeof *loads, by_address);
    count = drop_repeats(gatherer, loads, count);
    int pitch = lay_out(loads, count);
    if (!pitch)
        return;
    struct family *family = family_named(
        gatherer->roller, name && names_all ? name : arena_format(gatherer->arena, "%s.values", window->memory->name),
        window->memory->type);
    int start = (family->members.count + 15) / 16 * 16;
    for (int i = 0; i < count; i++) {
        struct stmt *stmt = loads[i].stmt;
        family_place(gatherer->roller, family, stmt->variable, start + loads[i].row * pitch + loads[i].column);
        block_assign(gatherer->arena, &window->first->body, window->first->position, stmt->variable,
                     gatherer->facts[stmt->variable->id].value)
            ->repetition = repetition_add(gatherer->arena, NULL, ROW, loads[i].row);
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

/* Whether it is another variable, plus or minus constants. */
static bool is_neighbour(const struct gatherer *gatherer, const struct variable *variable)
{
    const struct expr *value = variable->settled ? gatherer->facts[variable->id].value : NULL;
    while (value && (expr_is_op(value, OP_ADD) || expr_is_op(value, OP_SUBTRACT)) &&
           expr_is_integer(value->operands[1]))
        value = value->operands[0];
    return value && value->kind == EXPR_VARIABLE && value->variable->role != VARIABLE_PARAMETER;
}

/* The value in terms of what is known at that time, and with no neighbours, so that rows are alike. Or NULL. */
static struct expr *value_at(const struct gatherer *gatherer, struct expr *expr, int time)
{
    if (expr->kind == EXPR_VARIABLE &&
        (gatherer->facts[expr->variable->id].time >= time || is_neighbour(gatherer, expr->variable))) {
        struct expr *value = gatherer->facts[expr->variable->id].value;
        return expr->variable->settled && value && value->size <= LARGEST_OFFSET ? value_at(gatherer, value, time)
                                                                                 : NULL;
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
    if (!stmt->variable->definition || load->kind != EXPR_LOAD || load->count > 1 || load->operands[0]->loads)
        return false;
    krn_type type = load->memory->type;
    bool has_words = type_is_integer(type) && type_is_integer(load->type) && type_size(type) < type_size(load->type);
    return load->memory->space != SPACE_PRIVATE && !type_is_half(type) &&
           ((variable_is_named(stmt->variable, ".value") && load->type == type) ||
            (variable_is_named(stmt->variable, ".values") && (load->type == type || has_words)));
}

/* A window that opens within one of several trips belongs in front of that trip, or of its last load, or of its last
 * integer, which may be part of an offset. */
static int start_of_trip(const struct gatherer *gatherer, const struct stmt *load)
{
    int count = gatherer->stmts.count, start = count;
    for (; load->repetition && start > gatherer->stretch && count - start < FARTHEST_UP; start--) {
        const struct stmt *stmt = gatherer->stmts.items[start - 1];
        if (stmt->kind != STMT_ASSIGN || type_is_whole(stmt->variable->type) || stmt->operands[0]->loads ||
            !stmt->repetition || !repetition_find(stmt->repetition, load->repetition->counter) ||
            repetitions_differ(stmt->repetition, load->repetition))
            break;
    }
    return start;
}

static struct window *open_window(struct gatherer *gatherer, struct stmt *load)
{
    int start = start_of_trip(gatherer, load), moved = gatherer->stmts.count - start;
    struct window *window = gatherer->open[gatherer->open_count++] = NEW(gatherer->arena, struct window);
    *window =
        (struct window){.memory = load->operands[0]->memory,
                        .first = block_add(gatherer->arena, &(struct block){0}, STMT_SCOPE, load->position, 0, NULL),
                        .time = gatherer->time - moved};
    PUSH(gatherer->arena, gatherer->stmts, load);
    struct stmt **place = gatherer->stmts.items + start;
    window->first->remark = (*place)->remark;
    (*place)->remark = NULL;
    memmove(place + 1, place, sizeof *place * (size_t)moved);
    *place = window->first;
    return window;
}

/* The vendor's compiler moves no load down past a branch, so one that moves up past it holds a register for longer. */
static struct window *window_for(struct gatherer *gatherer, struct stmt *load)
{
    for (int i = 0; i < gatherer->open_count; i++) {
        struct window *window = gatherer->open[i];
        if (window->memory != load->operands[0]->memory)
            continue;
        bool is_in_use = window->reads_left || !repetitions_differ(window->last_reader, load->repetition);
        if (gatherer->branch_time < window->time || (is_in_use && window->elements < MOST_PAST_BRANCH))
            return window;
        close_window(gatherer, window);
        gatherer->open[i] = gatherer->open[--gatherer->open_count];
        break;
    }
    return gatherer->open_count < MOST_OPEN ? open_window(gatherer, load) : NULL;
}

static void add_load(struct gatherer *gatherer, struct stmt *stmt)
{
    struct arena *arena = gatherer->arena;
    struct expr *load = stmt->operands[0];
    struct window *window = window_for(gatherer, stmt);
    struct expr *offset = window ? value_at(gatherer, load->operands[0], window->time) : NULL;
    if (!offset)
        return;
    struct facts *facts = &gatherer->facts[stmt->variable->id];
    facts->window = window;
    offset = expr_rewrite(arena, offset_with_constant_last(arena, offset), add_constants_up, arena);
    facts->value = expr_rebuild(arena, load, &offset);
    int span = (load->width ? load->width : 1) * type_size(load->type) / type_size(load->memory->type);
    window->elements += span;
    window->reads_left += stmt->variable->reads;
    PUSH(arena, window->loads,
         (struct load){.stmt = stmt, .address = made_up(gatherer, offset), .order = gatherer->time, .span = span});
}

static void add_copy(struct gatherer *gatherer, struct stmt *stmt)
{
    const struct variable *source = piece_of(stmt->operands[0]).variable;
    struct window *window = source ? gatherer->facts[source->id].window : NULL;
    if (!stmt->variable->definition || !window || window->is_closed || stmt->variable->type != window->memory->type)
        return;
    gatherer->facts[stmt->variable->id].window = window;
    window->reads_left += stmt->variable->reads;
    PUSH(gatherer->arena, window->copies, stmt);
}

static bool count_read(const struct expr *expr, void *state)
{
    const struct gatherer *gatherer = state;
    struct window *window = expr->kind == EXPR_VARIABLE ? gatherer->facts[expr->variable->id].window : NULL;
    if (window) {
        window->reads_left--;
        window->last_reader = gatherer->repetition;
    }
    return false;
}

bool test_hides_branch(const struct expr *expr, void *unused)
{
    (void)unused;
    if (expr->kind != EXPR_OPERATION)
        return expr->kind == EXPR_CALL || expr->kind == EXPR_MATH;
    bool divides =
        expr->op == OP_DIVIDE || expr->op == OP_REMAINDER || expr->op == OP_FLOOR_DIVIDE || expr->op == OP_MODULO;
    return divides && !expr_is_integer(expr->operands[1]) && (type_is_float(expr->type) || type_size(expr->type) == 8);
}

bool stmt_hides_branch(const struct stmt *stmt)
{
    for (int i = 0; i < stmt->count; i++)
        if (expr_find(stmt->operands[i], test_hides_branch, NULL))
            return true;
    return false;
}

static void gather_assignment(struct gatherer *gatherer, struct stmt *stmt)
{
    struct facts *facts = &gatherer->facts[stmt->variable->id];
    if (stmt->variable->definition && type_is_integer(stmt->variable->type)) {
        facts->made_up = made_up(gatherer, stmt->operands[0]);
        facts->value = stmt->operands[0];
    }
    if (is_fetched(stmt))
        add_load(gatherer, stmt);
    else
        add_copy(gatherer, stmt);
}

static void gather_block(struct gatherer *gatherer, struct block *block)
{
    int base = gatherer->stretch = gatherer->stmts.count;
    for (struct stmt *stmt; (stmt = block_take(block));) {
        gatherer->time++;
        gatherer->repetition = stmt->repetition;
        if (stmt->variable)
            gatherer->facts[stmt->variable->id].time = gatherer->time;
        for (int i = 0; gatherer->open_count && i < stmt->count; i++)
            expr_find(stmt->operands[i], count_read, gatherer);
        if (gatherer->open_count && stmt_hides_branch(stmt))
            gatherer->branch_time = gatherer->time;
        if (stmt->variable && stmt->kind == STMT_ASSIGN)
            gather_assignment(gatherer, stmt);
        else
            close_windows(gatherer, stmt->kind == STMT_STORE ? stmt->memory : NULL);
        if (stmt->kind != STMT_ASSIGN && stmt->kind != STMT_STORE) {
            gather_block(gatherer, &stmt->body);
            gather_block(gatherer, &stmt->otherwise);
            gatherer->stretch = gatherer->stmts.count + 1;
        }
        PUSH(gatherer->arena, gatherer->stmts, stmt);
    }
    close_windows(gatherer, NULL);
    for (int i = base; i < gatherer->stmts.count; i++)
        block_append(block, gatherer->stmts.items[i]);
    gatherer->stmts.count = base;
}

static struct expr *read_original(struct expr *expr, void *state)
{
    const struct gatherer *gatherer = state;
    struct expr *original = expr->kind == EXPR_VARIABLE ? gatherer->facts[expr->variable->id].original : NULL;
    return original ? expr_rewrite(gatherer->arena, original, read_original, state) : expr;
}

void windows_gather(struct roller *roller, struct block *block)
{
    struct gatherer gatherer = {.roller = roller,
                                .arena = roller->arena,
                                .facts = NEW_ARRAY(roller->arena, struct facts, roller->kernel->variables.count)};
    gather_block(&gatherer, block);
    block_rewrite(roller->arena, block, read_original, &gatherer);
}
