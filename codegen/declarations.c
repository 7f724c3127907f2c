/* Each variable is declared as late and as deep as its uses allow. */
#include "codegen/printer.h"

struct place_in_text {
    const struct stmt *stmt;
    int index;
    const bool *is_open; /* of the block that holds it */
    const struct place_in_text *outer;
};

struct placer {
    struct arena *arena;
    const struct place_in_text **homes; /* by variable: its first use, in the innermost block that holds all so far */
    const struct place_in_text *here;
    LIST(struct variable *) seen;
    int count;
};

static void use(struct placer *placer, struct variable *variable)
{
    const struct place_in_text **home = &placer->homes[variable->id];
    if (variable->role >= VARIABLE_PARAMETER)
        return;
    if (!*home) {
        *home = placer->here;
        PUSH(placer->arena, placer->seen, variable);
    }
    while (!*(*home)->is_open)
        *home = (*home)->outer;
}

static bool use_read(const struct expr *expr, void *placer)
{
    if (expr->kind == EXPR_VARIABLE)
        use(placer, expr->variable);
    return false;
}

static void visit(struct placer *placer, const struct block *block, const struct place_in_text *outer)
{
    if (!block->first)
        return;
    bool *is_open = NEW(placer->arena, bool);
    *is_open = true;
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        struct place_in_text *here = NEW(placer->arena, struct place_in_text);
        *here = (struct place_in_text){stmt, placer->count++, is_open, outer};
        placer->here = here;
        for (int i = 0; i < stmt->count; i++)
            expr_find(stmt->operands[i], use_read, placer);
        if (stmt->variable)
            use(placer, stmt->variable);
        visit(placer, &stmt->body, here);
        visit(placer, &stmt->otherwise, here);
    }
    *is_open = false;
}

static bool reads(const struct stmt *stmt, const struct variable *variable)
{
    for (int i = 0; i < stmt->count; i++)
        if (expr_reads(stmt->operands[i], variable))
            return true;
    return false;
}

static bool touches(const struct stmt *stmt, void *variable)
{
    return stmt->variable == variable || reads(stmt, variable);
}

static bool always_assigns(const struct stmt *stmt, struct variable *variable);

static bool block_assigns(const struct block *block, struct variable *variable)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (stmt_find(stmt, touches, variable))
            return always_assigns(stmt, variable);
    return block_jumps(block);
}

/* Whether every path to the statement's end assigns the variable, and none reads it before that. */
static bool always_assigns(const struct stmt *stmt, struct variable *variable)
{
    if (reads(stmt, variable))
        return false;
    if (stmt->kind == STMT_IF)
        return block_assigns(&stmt->body, variable) && block_assigns(&stmt->otherwise, variable);
    return stmt->variable == variable;
}

struct declaration **declarations_place(struct kernel *kernel, const struct block *body)
{
    struct arena *arena = kernel->arena;
    struct placer placer = {.arena = arena,
                            .homes = NEW_ARRAY(arena, const struct place_in_text *, kernel->variables.count)};
    visit(&placer, body, NULL);
    struct declaration **declarations = NEW_ARRAY(arena, struct declaration *, placer.count);
    for (int i = placer.seen.count - 1; i >= 0; i--) {
        struct declaration *declaration = NEW(arena, struct declaration);
        struct variable *variable = declaration->variable = placer.seen.items[i];
        const struct place_in_text *home = placer.homes[variable->id];
        if (always_assigns(home->stmt, variable)) {
            declaration->form = home->stmt->variable == variable ? DECLARE_IN_PLACE : DECLARE_BARE;
        } else {
            /* It may hold a value from an earlier trip. */
            declaration->form = DECLARE_ZEROED;
            for (const struct place_in_text *outer = home->outer; outer; outer = outer->outer)
                home = stmt_is_loop(outer->stmt) ? outer : home;
        }
        declaration->next = declarations[home->index];
        declarations[home->index] = declaration;
    }
    return declarations;
}
