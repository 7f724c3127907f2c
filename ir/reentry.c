#include "ir/reentry.h"

int reentry_number(const struct reentry *reentry, const struct stmt *stmt)
{
    for (int i = 0; stmt->kind == STMT_SCOPE && i < reentry->sites.count; i++)
        if (reentry->sites.items[i] == stmt)
            return i + 1;
    return 0;
}

struct last_site {
    const struct reentry *reentry;
    int number;
};

static bool note_site(const struct stmt *stmt, void *state)
{
    struct last_site *last = state;
    int number = reentry_number(last->reentry, stmt);
    last->number = number ? number : last->number;
    return false;
}

int reentry_last_site(const struct reentry *reentry, const struct block *block)
{
    struct last_site last = {reentry, 0};
    block_find(block, note_site, &last);
    return last.number;
}

static int last_site_of(const struct reentry *reentry, const struct stmt *stmt)
{
    struct stmt room;
    struct block one = block_of_one(stmt, &room);
    return reentry_number(reentry, stmt) ? reentry_number(reentry, stmt) : reentry_last_site(reentry, &one);
}

struct expr *reentry_compare(const struct reentry *reentry, enum op op, int number)
{
    struct arena *arena = reentry->kernel->arena;
    return expr_binary(arena, op, expr_variable(arena, reentry->waiting_at), expr_integer(arena, KRN_INT32, number));
}

/* ---- Ranges ---- */

/* A step of 0 makes no trips. */
static struct expr *range_is_over(struct arena *arena, struct expr *at, struct expr *stop, struct expr *step)
{
    struct expr *zero = expr_zero(arena, step->type);
    return expr_select(arena, expr_binary(arena, OP_GREATER, step, zero),
                       expr_binary(arena, OP_GREATER_EQUAL, at, stop),
                       expr_binary(arena, OP_OR, expr_binary(arena, OP_EQUAL, step, zero),
                                   expr_binary(arena, OP_LESS_EQUAL, at, stop)));
}

/* A sum that wraps round has passed the stop. */
static struct expr *range_next(struct arena *arena, struct expr *at, struct expr *stop, struct expr *step)
{
    struct expr *sum = expr_binary(arena, OP_ADD, at, step);
    struct interval reach = {stop->range.low + 1 + step->range.low, stop->range.high - 1 + step->range.high};
    if (interval_fits(reach, at->type))
        return sum;
    struct expr *has_wrapped =
        expr_select(arena, expr_binary(arena, OP_GREATER, step, expr_zero(arena, step->type)),
                    expr_binary(arena, OP_LESS, sum, at), expr_binary(arena, OP_GREATER, sum, at));
    return expr_select(arena, has_wrapped, stop, sum);
}

static void open_range(struct stmt *loop, void *state)
{
    const struct reentry *reentry = state;
    struct arena *arena = reentry->kernel->arena;
    if (loop->kind != STMT_RANGE || !reentry_last_site(reentry, &loop->body))
        return;
    struct variable *next = ir_variable(reentry->kernel, "next", loop->variable->type, VARIABLE_NAMED);
    struct expr *at = expr_variable(arena, next), *stop = loop->operands[1], *step = loop->operands[2];
    struct block opened = {0};
    block_assign(arena, &opened, loop->position, next, loop->operands[0]);
    struct block *body =
        &block_add(arena, &opened, STMT_WHILE, loop->position, 1, (struct expr *[]){expr_boolean(arena, true)})->body;
    struct stmt *test = block_if(arena, body, loop->position, range_is_over(arena, at, stop, step));
    block_add(arena, &test->body, STMT_BREAK, loop->position, 0, NULL);
    loop->variable->role = VARIABLE_NAMED;
    block_assign(arena, body, loop->position, loop->variable, at);
    block_assign(arena, body, loop->position, next, range_next(arena, at, stop, step));
    block_splice(body, loop->body);
    stmt_replace(loop, opened);
}

void reentry_open_ranges(struct reentry *reentry, struct block *body)
{
    block_change(body, open_range, reentry);
}

/* ---- Guards ---- */

/* A thread that is on its way to a site goes where that is, whatever the condition says now. */
static void steer(const struct reentry *reentry, struct stmt *stmt)
{
    struct arena *arena = reentry->kernel->arena;
    if (stmt->kind == STMT_IF)
        stmt->operands[0] =
            expr_select(arena, reentry_compare(reentry, OP_EQUAL, 0), stmt->operands[0],
                        reentry_compare(reentry, OP_LESS_EQUAL, reentry_last_site(reentry, &stmt->body)));
    else if (stmt->kind == STMT_WHILE && !expr_is_value(stmt->operands[0], 1))
        stmt->operands[0] = expr_binary(arena, OP_OR, reentry_compare(reentry, OP_NOT_EQUAL, 0), stmt->operands[0]);
}

void reentry_guard(const struct reentry *reentry, struct block *body, void (*fill)(int number, void *state),
                   void *state)
{
    struct arena *arena = reentry->kernel->arena;
    int last = reentry_last_site(reentry, body), passed = 0;
    struct block rest = *body, *plain = NULL;
    *body = (struct block){0};
    for (struct stmt *stmt; passed < last && (stmt = block_take(&rest));) {
        int own = last_site_of(reentry, stmt);
        if (!own) {
            plain = plain ? plain : &block_if(arena, body, stmt->position, reentry_compare(reentry, OP_EQUAL, 0))->body;
            block_append(plain, stmt);
            continue;
        }
        plain = NULL;
        passed = own;
        block_append(own == last
                         ? body
                         : &block_if(arena, body, stmt->position, reentry_compare(reentry, OP_LESS_EQUAL, own))->body,
                     stmt);
        steer(reentry, stmt);
        if (reentry_number(reentry, stmt)) {
            fill(own, state);
        } else {
            reentry_guard(reentry, &stmt->body, fill, state);
            reentry_guard(reentry, &stmt->otherwise, fill, state);
        }
    }
    block_splice(body, rest);
}
