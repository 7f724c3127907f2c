/* Each variable is declared as late and as deep as its uses allow. */
#include "codegen/print/compounds.h"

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
    LIST(const struct memory *) arrays;
    int first_array; /* among the homes */
    int count;
};

/* Returns whether this is the first use. */
static bool widen_home(struct placer *placer, int index)
{
    const struct place_in_text **home = &placer->homes[index];
    bool is_first = !*home;
    if (is_first)
        *home = placer->here;
    while (!*(*home)->is_open)
        *home = (*home)->outer;
    return is_first;
}

static void use(struct placer *placer, struct variable *variable)
{
    if (variable_is_assignable(variable) && widen_home(placer, variable->id))
        PUSH(placer->arena, placer->seen, variable);
}

static void use_memory(struct placer *placer, const struct memory *memory)
{
    if (memory->is_transient && widen_home(placer, placer->first_array + memory->id))
        PUSH(placer->arena, placer->arrays, memory);
}

static bool use_read(const struct expr *expr, void *placer)
{
    if (expr->kind == EXPR_VARIABLE)
        use(placer, expr->variable);
    else if (expr->kind == EXPR_LOAD)
        use_memory(placer, expr->memory);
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
        if (stmt->memory)
            use_memory(placer, stmt->memory);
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

/* It is always safe to start a variable at zero, so the search for its first assignment may stop early. */
enum { MOST_SEARCHED = 256 };

struct search {
    const struct variable *variable;
    int statements;
};

static bool touches(const struct stmt *stmt, void *state)
{
    struct search *search = state;
    return ++search->statements > MOST_SEARCHED || stmt->variable == search->variable || reads(stmt, search->variable);
}

static bool always_assigns(const struct stmt *stmt, struct search *search);

static bool block_assigns(const struct block *block, struct search *search)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (stmt_find(stmt, touches, search))
            return always_assigns(stmt, search);
    return block_jumps(block);
}

/* Whether every path to the statement's end assigns the variable, and none reads it before that. */
static bool always_assigns(const struct stmt *stmt, struct search *search)
{
    if (search->statements > MOST_SEARCHED || reads(stmt, search->variable))
        return false;
    if (stmt->kind == STMT_IF)
        return block_assigns(&stmt->body, search) && block_assigns(&stmt->otherwise, search);
    return stmt->variable == search->variable;
}

/* Also moves the variable's home out of any loops, where it may hold a value from an earlier trip. */
static enum declaration_form choose_form(const struct variable *variable, const struct place_in_text **home)
{
    if (always_assigns((*home)->stmt, &(struct search){variable, 0}))
        return (*home)->stmt->variable == variable ? DECLARE_IN_PLACE : DECLARE_BARE;
    for (const struct place_in_text *outer = (*home)->outer; outer; outer = outer->outer)
        *home = stmt_is_loop(outer->stmt) ? outer : *home;
    return DECLARE_ZEROED;
}

/* The statement at or around the earlier of the two, in the innermost block that holds both. */
static const struct place_in_text *home_of_both(const struct place_in_text *one, const struct place_in_text *other)
{
    /* The function's own block holds both, so the search ends. */
    for (;; one = one->outer)
        for (const struct place_in_text *around = other; around; around = around->outer)
            if (around->is_open == one->is_open)
                return around->index < one->index ? around : one;
}

/* Returns its home. It takes the homes of its variables, so that they need no declarations. */
static const struct place_in_text *place_group(struct placer *placer, struct declaration *declaration)
{
    const struct group *group = declaration->group;
    int64_t place = 0;
    while (!group->variables[place])
        place++;
    const struct place_in_text *common = placer->homes[group->variables[place]->id];
    bool is_zeroed = false;
    for (; place < group->compound->numbers; place++) {
        if (!group->variables[place])
            continue;
        const struct place_in_text **home = &placer->homes[group->variables[place]->id];
        is_zeroed |= choose_form(group->variables[place], home) == DECLARE_ZEROED;
        common = home_of_both(common, *home);
        *home = NULL;
    }
    const struct variable *first = common->stmt->variable;
    bool starts_here = first && first->whole == group->whole && group->variables[first->place] == first;
    declaration->form = is_zeroed ? DECLARE_ZEROED : starts_here ? DECLARE_IN_PLACE : DECLARE_BARE;
    return common;
}

static void add(struct arena *arena, struct declaration **first, struct declaration declaration)
{
    declaration.next = *first;
    *first = arena_copy(arena, &declaration, sizeof declaration);
}

struct declaration **declarations_place(struct printer *printer, const struct block *body)
{
    struct arena *arena = printer->arena;
    /* No variable belongs to two functions, so one table serves them all. */
    int variables = printer->kernel->variables.count;
    if (!printer->homes)
        printer->homes = NEW_ARRAY(arena, const struct place_in_text *, variables + printer->kernel->memories.count);
    struct placer placer = {.arena = arena, .homes = printer->homes, .first_array = variables};
    visit(&placer, body, NULL);
    struct declaration **declarations = NEW_ARRAY(arena, struct declaration *, placer.count);
    for (int i = placer.seen.count - 1; i >= 0; i--) {
        struct variable *variable = placer.seen.items[i];
        const struct place_in_text *home = placer.homes[variable->id];
        struct declaration declaration = {.group = group_of(printer, variable)};
        if (!home)
            continue;
        if (declaration.group) {
            home = place_group(&placer, &declaration);
        } else {
            declaration.variable = variable;
            declaration.form = choose_form(variable, &home);
        }
        add(arena, &declarations[home->index], declaration);
    }
    for (int i = placer.arrays.count - 1; i >= 0; i--) {
        const struct memory *memory = placer.arrays.items[i];
        const struct place_in_text *home = placer.homes[variables + memory->id];
        for (const struct place_in_text *outer = home->outer; outer && memory->is_zeroed; outer = outer->outer)
            home = stmt_is_loop(outer->stmt) ? outer : home;
        add(arena, &declarations[home->index], (struct declaration){.memory = memory, .form = DECLARE_BARE});
    }
    return declarations;
}
