/* Finds *runs*: a group of statements and then its copies, in which each blank goes up in equal steps.
 *
 *     out[i] = a[0]
 *     out[i + 32] = a[1]      =>     for k in range(3):
 *     out[i + 64] = a[2]                 out[i + k * 32] = a[k]
 *
 * A run of loops makes a nest. Short groups go first, so a nest grows from the inside. Any two copies are in equal
 * steps, so pairs are taken only when nothing else is left. */
#include "ir/passes/reroll/reroll.h"

enum {
    NODES_IN_LINE = 24,
    LINES_OF_LOOP = 3,      /* the pragma, the head and the brace */
    LONGEST_GROUP = 64,     /* statements */
    MOST_MODELS = 4,        /* that are tried for one run */
    LARGEST_BLANK = 1 << 24 /* of those that vary, so that the loop's own arithmetic cannot overflow */
};

struct item {
    struct stmt *stmt;
    unsigned shape;
    int size;  /* in nodes, once it is unrolled. Over LARGEST_LOOP if it cannot be in a loop */
    int alike; /* how many from here on have the shape of the one that is a group further */
};

struct finder {
    struct roller *roller;
    LIST(struct item) items;
    blanks starts, steps, values;
};

static struct stmt *loop_add(struct roller *roller, struct block *block, struct position position, int trips)
{
    struct arena *arena = roller->arena;
    struct variable *counter = ir_variable(roller->kernel, "k", KRN_INT32, VARIABLE_COUNTER);
    struct expr *value = expr_variable(arena, counter);
    struct expr *operands[] = {expr_zero(arena, KRN_INT32),
                               expr_binary(arena, OP_LESS, value, expr_integer(arena, KRN_INT32, trips)),
                               exact_binary(arena, OP_ADD, value, expr_integer(arena, KRN_INT32, 1))};
    struct stmt *loop = block_add(arena, block, STMT_FOR, position, 3, operands);
    counter->range = (struct interval){0, trips - 1};
    loop->variable = counter;
    loop->is_unrolled = true;
    return loop;
}

int stmt_lines(const struct stmt *stmt)
{
    int nodes = 0, inside = block_lines(&stmt->body) + block_lines(&stmt->otherwise);
    for (int i = 0; i < stmt->count; i++)
        nodes += stmt->operands[i]->size;
    return 1 + nodes / NODES_IN_LINE + inside + (inside > 0) + stmt->is_unrolled;
}

int block_lines(const struct block *block)
{
    int lines = 0;
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        lines += stmt_lines(stmt);
    return lines;
}

bool loop_saves_lines(int trips, int lines)
{
    return (trips - 1) * lines >= LINES_OF_LOOP + (trips == 2);
}

static bool divides_long_integers(const struct expr *expr, void *unused)
{
    return expr->type == KRN_INT64 && test_hides_branch(expr, unused);
}

/* A barrier stays where the passes for barriers have left it, and a label has one place.
 *
 * For two kinds of loop, NVIDIA's compilers wait for each trip's loads in turn, where the copies have all in flight.
 * One divides 64-bit integers, and is duplicated for each outcome of the test of its divisor. The other is a loop over
 * a team member's turns with a branch in it, which the OpenCL compiler flattens at a cost in registers. */
static bool must_stay_a_copy(const struct roller *roller, const struct stmt *stmt)
{
    if (stmt->kind == STMT_IF && roller->kernel->request->target->language == LANGUAGE_OPENCL &&
        repetition_find(stmt->repetition, "turn"))
        return true;
    for (int i = 0; i < stmt->count; i++)
        if (expr_find(stmt->operands[i], divides_long_integers, NULL))
            return true;
    return stmt->label || stmt->kind == STMT_RETURN || (stmt->kind == STMT_EFFECT && !stmt_is_atomic(stmt));
}

static int unrolled_size(const struct roller *roller, const struct stmt *stmt)
{
    if (must_stay_a_copy(roller, stmt))
        return LARGEST_LOOP + 1;
    int size = 1;
    for (int side = 0; side < 2; side++)
        for (const struct stmt *inner = (side ? stmt->otherwise : stmt->body).first; inner && size <= LARGEST_LOOP;
             inner = inner->next)
            size += unrolled_size(roller, inner);
    if (is_new_loop(roller, stmt))
        return (size - 1) * trips_of(stmt->variable);
    for (int i = 0; i < stmt->count; i++)
        size += stmt->operands[i]->size;
    return size;
}

static struct item item_of(const struct roller *roller, struct stmt *stmt)
{
    int size = unrolled_size(roller, stmt);
    bool fits = size <= LARGEST_LOOP && !stmt_escapes(stmt);
    return (struct item){stmt, fits ? stmt_shape(stmt) : 0, fits ? size : LARGEST_LOOP + 1, 0};
}

/* ---- One run ---- */

static bool group_matches(struct finder *finder, const struct item *model, const struct item *copy, int length,
                          blanks *values)
{
    values->count = 0;
    for (int i = 0; i < length; i++)
        if (!stmt_matches(finder->roller, model[i].stmt, copy[i].stmt, values))
            return false;
    return true;
}

static bool is_small(int64_t blank)
{
    return blank > -LARGEST_BLANK && blank < LARGEST_BLANK;
}

/* How many groups from the first on are copies of the model in equal steps. Sets `*is_unlike` if the next is no copy.
 */
static int count_trips(struct finder *finder, const struct item *first, int length, int model, int most,
                       bool *is_unlike)
{
    const struct item *own = first + (ptrdiff_t)model * length;
    for (int trip = 0; trip < most; trip++) {
        blanks *values = trip == 0 ? &finder->starts : trip == 1 ? &finder->steps : &finder->values;
        if ((*is_unlike = !group_matches(finder, own, first + (ptrdiff_t)trip * length, length, values)))
            return trip;
        for (int i = 0; trip && i < values->count; i++) {
            int64_t start = finder->starts.items[i], value = values->items[i];
            if (value != start && (!is_small(start) || !is_small(value)))
                return trip;
            if (trip == 1)
                values->items[i] = value - start;
            else if (value != start + trip * finder->steps.items[i])
                return trip;
        }
    }
    return most;
}

/* Two groups may be alike by chance. They are not if they were copied for one counter, or have loops or branches. */
static bool is_worth_a_pair(const struct item *first, int length)
{
    const char *counter = NULL;
    bool has_body = false;
    int lines = 0;
    for (int i = 0; i < length; i++) {
        const struct stmt *stmt = first[i].stmt;
        const char *name = meaning_between(stmt->repetition, first[length + i].stmt->repetition, 2).name;
        if (name && counter && !text_equal(name, counter) && !text_equal(name, ROW) && !text_equal(counter, ROW))
            return false;
        counter = name ? name : counter;
        has_body |= stmt->body.first != NULL;
        lines += stmt_lines(stmt);
    }
    return (counter || has_body) && loop_saves_lines(2, lines);
}

/* Whether the group ends in the middle of one of the trips or lanes that it was copied for. */
static bool cuts_a_trip(const struct item *first, int length)
{
    int marked = 0, last = length - 1;
    while (marked < last && !first[marked].stmt->repetition)
        marked++;
    while (last > marked && !first[last].stmt->repetition)
        last--;
    const struct repetition *next = first[length + marked].stmt->repetition, *end = first[last].stmt->repetition;
    bool is_cut = false;
    for (const struct repetition *own = first[marked].stmt->repetition; own; own = own->next) {
        const struct repetition *after = repetition_find(next, own->counter),
                                *before = repetition_find(end, own->counter);
        if (after && before && after->value != own->value &&
            own == repetition_find(first[marked].stmt->repetition, own->counter)) {
            if (before->value != after->value)
                return false;
            is_cut = true;
        }
    }
    return is_cut;
}

/* Returns the trips of the longest run, and leaves its blanks in the finder. */
static int find_run(struct finder *finder, const struct item *first, int length, int *model)
{
    int size = first->size, most = first->alike / length + 1, best = 0, tried = 0;
    for (int i = 1; i < length && size <= LARGEST_LOOP; i++)
        size += first[i].size;
    most = most < LARGEST_LOOP / size ? most : LARGEST_LOOP / size;
    /* A comment starts a new part, unless each trip has it. */
    for (int i = 1; i < most * length; i++) {
        const char *remark = first[i].stmt->remark, *own = first[i % length].stmt->remark;
        bool is_same = text_equal(remark, own) || (!remark && i % length == 0);
        most = is_same ? most : i / length;
    }
    if (most < 2 || (most == 2 && !is_worth_a_pair(first, length)) || cuts_a_trip(first, length))
        return 0;
    bool is_unlike = true;
    for (int next = 1, turn = 0; is_unlike && next < most && turn < MOST_MODELS; turn++) {
        int trips = count_trips(finder, first, length, tried = next, most, &is_unlike);
        if (trips > best && trips > tried) {
            best = trips;
            *model = tried;
        }
        next = trips > tried ? trips : tried + 1;
    }
    if (best == 2 && !is_worth_a_pair(first, length))
        return 0;
    if (best && *model != tried)
        count_trips(finder, first, length, *model, best, &is_unlike);
    return best;
}

static void roll_block(struct roller *roller, struct block *block);

/* A loop in the model keeps its meaning only if that is the same in another trip. */
static void forget_meanings(struct roller *roller, const struct stmt *model, const struct stmt *copy)
{
    if (is_new_loop(roller, model)) {
        struct meaning other = *meaning_of(roller, copy->variable), *own = meaning_of(roller, model->variable);
        if (own->start != other.start || !text_equal(own->name, other.name))
            *own = (struct meaning){0};
    }
    for (int side = 0; side < 2; side++)
        for (const struct stmt *one = (side ? model->otherwise : model->body).first,
                               *other = (side ? copy->otherwise : copy->body).first;
             one; one = one->next, other = other->next)
            forget_meanings(roller, one, other);
}

static struct item make_loop(struct finder *finder, const struct item *first, int length, int model, int trips)
{
    struct roller *roller = finder->roller;
    struct block made = {0};
    struct stmt *loop = loop_add(roller, &made, first->stmt->position, trips);
    struct progression progression = {loop->variable, finder->starts.items, finder->steps.items, 0};
    struct meaning meaning = {0};
    for (int i = length - 1; i >= 0; i--) {
        const struct repetition *own = first[i].stmt->repetition;
        struct meaning found = meaning_between(own, first[(trips - 1) * length + i].stmt->repetition, trips);
        meaning = found.name ? found : meaning;
        loop->repetition = own ? own : loop->repetition;
    }
    *meaning_of(roller, loop->variable) = meaning;
    loop->remark = first->stmt->remark;
    for (int i = 0; i < length; i++) {
        struct stmt *stmt = first[model * length + i].stmt;
        stmt->remark = i ? stmt->remark : NULL;
        forget_meanings(roller, stmt, first[i].stmt);
        stmt_generalise(roller, stmt, &progression);
        block_append(&loop->body, stmt);
    }
    roll_block(roller, &loop->body);
    return item_of(roller, loop);
}

/* ---- One block ---- */

static bool roll_groups(struct finder *finder, int length, int fewest)
{
    struct item *items = finder->items.items;
    int count = finder->items.count, kept = 0;
    for (int i = count - 1, alike = 0; i >= 0; i--) {
        bool is_alike = i + length < count && items[i].size <= LARGEST_LOOP && items[i + length].size <= LARGEST_LOOP &&
                        items[i].shape == items[i + length].shape;
        items[i].alike = alike = is_alike ? alike + 1 : 0;
    }
    finder->roller->patience -= count / 8;
    for (int i = 0; i < count; kept++) {
        int model = 0,
            trips = items[i].alike >= (fewest - 1) * length ? find_run(finder, &items[i], length, &model) : 0;
        items[kept] = trips >= fewest ? make_loop(finder, &items[i], length, model, trips) : items[i];
        i += trips >= fewest ? trips * length : 1;
    }
    finder->items.count = kept;
    return kept < count;
}

static bool roll_shortest(struct finder *finder, int fewest)
{
    for (int length = 1; length <= LONGEST_GROUP && length * fewest <= finder->items.count; length++)
        if (finder->roller->patience > 0 && roll_groups(finder, length, fewest))
            return true;
    return false;
}

static void roll_block(struct roller *roller, struct block *block)
{
    if (block->first == block->last)
        return;
    struct finder finder = {.roller = roller};
    for (struct stmt *stmt; (stmt = block_take(block));)
        PUSH(roller->arena, finder.items, item_of(roller, stmt));
    while (roll_shortest(&finder, 3) || roll_shortest(&finder, 2))
        continue;
    for (int i = 0; i < finder.items.count; i++)
        block_append(block, finder.items.items[i].stmt);
}

static void roll_nested(struct roller *roller, struct block *block)
{
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        roll_nested(roller, &stmt->body);
        roll_nested(roller, &stmt->otherwise);
    }
    roll_block(roller, block);
}

void runs_roll(struct roller *roller, struct block *block)
{
    roll_nested(roller, block);
    loops_join(roller, block);
}
