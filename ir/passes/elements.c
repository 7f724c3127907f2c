/* Has an offset into an array of structs or vectors name its element, so that the printer can show the element.
 *
 *     offset = i * 32                       index = i
 *     x = load bodies(offset + 12)    =>    x = load bodies(index * 32 + 12)       which prints as bodies[i].speed.x
 *
 * An array is changed only if all its accesses can be. */
#include "ir/passes/elements.h"

#include "ir/compound.h"
#include "ir/passes/passes.h"

/* Offsets are seldom made from more than a few others. */
enum { DEEPEST_CHAIN = 16 };

/* What an offset that is held in a variable says, for elements of one size. */
struct opened {
    const struct compound *compound;
    bool is_open;
    struct location parts;
    struct block assignments; /* of the variables that the parts read, to follow the offset's own */
    struct opened *next;
};

struct finder {
    struct kernel *kernel;
    struct opened **opened; /* by variable */
    bool *has_failed;       /* by memory */
    const struct memory *memory;
    int depth;
};

static struct expr *hold(struct finder *finder, struct opened *opened, struct expr *value, const char *name)
{
    struct arena *arena = finder->kernel->arena;
    if (expr_is_integer(value))
        return value;
    struct variable *held = ir_variable(finder->kernel, name, value->type, VARIABLE_TEMPORARY);
    block_assign(arena, &opened->assignments, (struct position){0}, held, value);
    return expr_variable(arena, held);
}

/* "body.offset" gives "body.index". */
static const char *index_name(struct arena *arena, const char *name)
{
    const char *dot = strrchr(name, '.');
    return arena_format(arena, "%.*sindex", dot ? (int)(dot + 1 - name) : 0, name);
}

static bool open_variable(struct variable *variable, struct location *parts, void *state)
{
    struct finder *finder = state;
    struct arena *arena = finder->kernel->arena;
    if (!variable->definition || !variable_is_assignable(variable) || finder->depth == DEEPEST_CHAIN)
        return false;
    struct opened **first = &finder->opened[variable->id], *opened = *first;
    while (opened && opened->compound != finder->memory->compound)
        opened = opened->next;
    if (!opened) {
        opened = *first = arena_copy(arena, &(struct opened){finder->memory->compound, .next = *first}, sizeof *opened);
        struct location *own = &opened->parts;
        finder->depth++;
        opened->is_open = location_of(arena, finder->memory, variable->definition, open_variable, finder, own);
        finder->depth--;
        if (opened->is_open)
            own->element = hold(finder, opened, own->element, index_name(arena, variable->name));
        for (int i = 0; opened->is_open && i < own->inner_count; i++)
            own->inner[i].index = hold(finder, opened, own->inner[i].index, "item");
    }
    *parts = opened->parts;
    return opened->is_open;
}

static bool locate(struct finder *finder, const struct memory *memory, struct expr *offset, struct location *location)
{
    finder->memory = memory;
    return memory->compound && !finder->has_failed[memory->id] &&
           location_of(finder->kernel->arena, memory, offset, open_variable, finder, location);
}

static void try_access(const struct access_form *access, void *state)
{
    struct finder *finder = state;
    struct location location;
    finder->has_failed[access->memory->id] =
        !locate(finder, access->memory, access->offset, &location) || !access_names_member(access, &location);
}

static struct expr *name_element(struct finder *finder, const struct memory *memory, struct expr *offset)
{
    struct location location;
    return locate(finder, memory, offset, &location) ? location_offset(finder->kernel->arena, memory, &location)
                                                     : offset;
}

static struct expr *rewrite_load(struct expr *expr, void *state)
{
    struct finder *finder = state;
    if (expr->kind != EXPR_LOAD || !expr->memory->compound || finder->has_failed[expr->memory->id])
        return expr;
    return expr_rebuild(finder->kernel->arena, expr,
                        (struct expr *[]){name_element(finder, expr->memory, expr->operands[0])});
}

static void rewrite_accesses(struct stmt *stmt, void *state)
{
    struct finder *finder = state;
    for (int i = 0; i < stmt->count; i++)
        if (stmt->operands[i]->loads)
            stmt->operands[i] = expr_rewrite(finder->kernel->arena, stmt->operands[i], rewrite_load, finder);
    if (stmt->memory)
        stmt->operands[0] = name_element(finder, stmt->memory, stmt->operands[0]);
}

/* Those that no access has come to read are dead, and go in the next cleaning. */
static void add_assignments(const struct finder *finder, struct block *block)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        add_assignments(finder, &stmt->body);
        add_assignments(finder, &stmt->otherwise);
        block_append(block, stmt);
        for (const struct opened *opened = stmt->variable ? finder->opened[stmt->variable->id] : NULL; opened;
             opened = opened->next)
            block_splice(block, opened->assignments);
    }
}

struct tour {
    access_visitor *visit;
    void *state;
};

static bool visit_load(const struct expr *expr, void *state)
{
    const struct tour *tour = state;
    if (expr->kind == EXPR_LOAD && expr->memory->compound)
        tour->visit(&(struct access_form){expr->memory, expr->operands[0], expr->type, expr->count > 1}, tour->state);
    return false;
}

static bool visit_statement(const struct stmt *stmt, void *state)
{
    const struct tour *tour = state;
    for (int i = 0; i < stmt->count; i++)
        if (stmt->operands[i]->loads)
            expr_find(stmt->operands[i], visit_load, state);
    bool is_transposition = stmt_is_effect(stmt, EFFECT_TRANSPOSE);
    if (is_transposition && stmt->operands[1]->memory->compound)
        tour->visit(&(struct access_form){stmt->operands[1]->memory, stmt->operands[0], TYPE_NONE, true}, tour->state);
    if (!stmt->memory || !stmt->memory->compound)
        return false;
    krn_type type = stmt->operands[1]->type;
    bool is_special = stmt->kind == STMT_STORE ? stmt->count > 2 : is_transposition || type_size(type) < 4;
    tour->visit(&(struct access_form){stmt->memory, stmt->operands[0], type, is_special}, tour->state);
    return false;
}

void visit_compound_accesses(const struct kernel *kernel, access_visitor *visit, void *state)
{
    block_find(&kernel->entry->body, visit_statement, &(struct tour){visit, state});
}

bool access_names_member(const struct access_form *access, const struct location *location)
{
    return !access->is_special && location_place(access->memory->compound, location, access->type) >= 0;
}

bool kernel_has_compound_arrays(const struct kernel *kernel)
{
    for (int i = 0; i < kernel->memories.count; i++)
        if (kernel->memories.items[i]->compound && memory_is_used(kernel->memories.items[i]))
            return true;
    return false;
}

void name_elements(struct kernel *kernel)
{
    if (!kernel_has_compound_arrays(kernel))
        return;
    usage_count(kernel);
    struct finder finder = {.kernel = kernel,
                            .opened = NEW_ARRAY(kernel->arena, struct opened *, kernel->variables.count),
                            .has_failed = NEW_ARRAY(kernel->arena, bool, kernel->memories.count)};
    visit_compound_accesses(kernel, try_access, &finder);
    add_assignments(&finder, &kernel->entry->body);
    block_change(&kernel->entry->body, rewrite_accesses, &finder);
    clean_up(kernel);
}
