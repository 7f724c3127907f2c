/* Names each new loop for what its copies were made for, and has it count as the source's loop did.
 *
 *     for k in range(3):                         for dx in range(-1, 2):
 *         total += window[k + 3]          =>         total += window[dx + 4]
 */
#include "ir/analysis/alignment.h"
#include "ir/passes/reroll/reroll.h"

/* For the loops that stand for nothing with a name. The first that the kernel has not taken goes to the outermost. */
static const char *const spare_names[] = {"k", "m", "n", "p", "q", "r", "s", "t", "u", "v", "w"};

struct meaning *meaning_of(struct roller *roller, const struct variable *counter)
{
    while (roller->meanings.count <= counter->id - roller->first_counter)
        PUSH(roller->arena, roller->meanings, (struct meaning){0});
    return &roller->meanings.items[counter->id - roller->first_counter];
}

struct meaning meaning_between(const struct repetition *first, const struct repetition *last, int trips)
{
    struct meaning meaning = {0};
    int count = 0, lanes = 0;
    for (const struct repetition *own = first; own; own = own->next) {
        const struct repetition *other = repetition_find(last, own->counter);
        if (!other || other->value == own->value || own != repetition_find(first, own->counter))
            continue;
        bool counts_trips = other->value - own->value == trips - 1 && own->value == (int16_t)own->value;
        meaning = counts_trips ? (struct meaning){own->counter, (int)own->value} : (struct meaning){0};
        count++;
        lanes += text_after(own->counter, "lane") != NULL;
    }
    return count < 2 ? meaning : (struct meaning){lanes == count ? "lane" : NULL, 0};
}

struct namer {
    struct roller *roller;
    bool is_taken[COUNT_OF(spare_names)];
};

static bool is_counter(const struct roller *roller, const struct expr *expr)
{
    return expr->kind == EXPR_VARIABLE && expr->variable->role == VARIABLE_COUNTER &&
           expr->variable->id >= roller->first_counter;
}

/* Whether it is a counter, or a multiple of one, with a constant added or taken away. */
static bool is_shifted(const struct roller *roller, const struct expr *expr)
{
    if ((!expr_is_op(expr, OP_ADD) && !expr_is_op(expr, OP_SUBTRACT)) || !expr_is_integer(expr->operands[1]))
        return false;
    const struct expr *term = expr->operands[0];
    return is_counter(roller,
                      expr_is_op(term, OP_MULTIPLY) && expr_is_integer(term->operands[1]) ? term->operands[0] : term);
}

static struct expr *shift_counters(struct expr *expr, void *state)
{
    struct roller *roller = state;
    struct arena *arena = roller->arena;
    if (is_counter(roller, expr))
        return exact_binary(arena, OP_SUBTRACT, expr,
                            expr_integer(arena, KRN_INT32, meaning_of(roller, expr->variable)->start));
    if (expr_is_op(expr, OP_MULTIPLY) && is_shifted(roller, expr->operands[0]) && expr_is_integer(expr->operands[1]) &&
        is_counter(roller, expr->operands[0]->operands[0])) {
        const struct expr *sum = expr->operands[0];
        return exact_binary(arena, sum->op, exact_binary(arena, OP_MULTIPLY, sum->operands[0], expr->operands[1]),
                            exact_binary(arena, OP_MULTIPLY, sum->operands[1], expr->operands[1]));
    }
    if (expr_is_op(expr, OP_ADD) && expr->address && is_shifted(roller, expr->operands[1])) {
        const struct expr *sum = expr->operands[1];
        expr = expr_address(arena, sum->op, expr_address(arena, OP_ADD, expr->operands[0], sum->operands[0]),
                            sum->operands[1]);
    }
    if (expr->kind == EXPR_LOAD && is_new_array(roller, expr->memory)) {
        struct subscript subscript = subscript_of(expr->operands[0]);
        return expr_rebuild(arena, expr, (struct expr *[]){subscript_expr(arena, &subscript)});
    }
    return add_constants_up(expr, arena);
}

/* A loop within one of its own name would count something else than that name says. */
static bool hides_name(const struct meaning *meaning, const struct loop_nest *outer)
{
    for (; outer; outer = outer->outer)
        if (text_equal(outer->loop->variable->name, meaning->name))
            return true;
    return false;
}

static void name_counter(struct namer *namer, struct stmt *loop, const struct loop_nest *outer)
{
    struct arena *arena = namer->roller->arena;
    struct variable *counter = loop->variable;
    struct meaning *meaning = meaning_of(namer->roller, counter);
    if (hides_name(meaning, outer))
        *meaning = (struct meaning){0};
    for (size_t i = 0; !meaning->name && i < COUNT_OF(spare_names); i++) {
        meaning->name = spare_names[i];
        if (namer->is_taken[i] || hides_name(meaning, outer))
            meaning->name = NULL;
    }
    counter->name = meaning->name ? meaning->name : spare_names[0];
    loop->operands[0] = expr_integer(arena, KRN_INT32, meaning->start);
    loop->operands[1] = expr_binary(arena, OP_LESS, expr_variable(arena, counter),
                                    expr_integer(arena, KRN_INT32, meaning->start + trips_of(counter)));
    counter->range = (struct interval){meaning->start, meaning->start + trips_of(counter) - 1};
}

static void name_block(struct namer *namer, struct block *block, const struct loop_nest *outer)
{
    struct roller *roller = namer->roller;
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        if (is_new_loop(roller, stmt))
            name_counter(namer, stmt, outer);
        for (int i = 0; !is_new_loop(roller, stmt) && i < stmt->count; i++)
            stmt->operands[i] = expr_rewrite(roller->arena, stmt->operands[i], shift_counters, roller);
        if (is_new_array(roller, stmt->memory)) {
            struct subscript subscript = subscript_of(stmt->operands[0]);
            stmt->operands[0] = subscript_expr(roller->arena, &subscript);
        }
        name_block(namer, &stmt->body, stmt->kind == STMT_FOR ? &(struct loop_nest){stmt, outer} : outer);
        name_block(namer, &stmt->otherwise, outer);
    }
}

static void note_name(struct namer *namer, const char *name)
{
    for (size_t i = 0; name[0] && !name[1] && i < COUNT_OF(spare_names); i++)
        namer->is_taken[i] |= name[0] == spare_names[i][0];
}

void counters_name(struct roller *roller)
{
    const struct kernel *kernel = roller->kernel;
    struct namer namer = {.roller = roller};
    for (int i = 0; i < roller->first_counter; i++)
        note_name(&namer, kernel->variables.items[i]->name);
    for (int i = 0; i < roller->first_memory; i++)
        note_name(&namer, kernel->memories.items[i]->name);
    name_block(&namer, &kernel->entry->body, NULL);
}
