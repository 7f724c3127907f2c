#include "ir/gradient/outline.h"

static void add_lines(struct code_outline *outline, const struct block *block, struct line around)
{
    for (around.stmt = block->first; around.stmt; around.stmt = around.stmt->next) {
        int own = outline->lines.count;
        struct line inside = {.parent = own, .loop = stmt_is_loop(around.stmt) ? own : around.loop};
        PUSH(outline->deriver->arena, outline->lines, around);
        add_lines(outline, &around.stmt->body, inside);
        inside.is_otherwise = true;
        add_lines(outline, &around.stmt->otherwise, inside);
        outline->lines.items[own].end = outline->lines.count;
    }
}

struct code_outline outline_of(struct deriver *deriver)
{
    struct code_outline outline = {.deriver = deriver, .body = &deriver->kernel->entry->body};
    usage_count(deriver->kernel);
    add_lines(&outline, outline.body, (struct line){.parent = NO_LINE, .loop = NO_LINE});
    return outline;
}

struct search {
    const struct code_outline *outline;
    bool *lines, *variables;
    int *read_until; /* by class of memory: the end of the last load that is needed, or of the loops around it */
    int line;
    bool wants_places;  /* of the stores to arguments, and not their values */
    bool meets_threads; /* something that is needed reads what the kernel's other threads may have stored */
};

/* The memories of one space that may overlap are one class. */
static int *read_until(const struct search *search, const struct memory *memory)
{
    return &search->read_until[memory->exclusive ? SPACE_COUNT + memory->id : (int)memory->space];
}

static void note_read(struct search *search, const struct memory *memory)
{
    const struct line *lines = search->outline->lines.items;
    int end = search->line, *until = read_until(search, memory);
    for (int loop = lines[end].loop; loop != NO_LINE; loop = lines[loop].loop)
        end = lines[loop].end;
    *until = end > *until ? end : *until;
    const struct derived_memory *known = derived(search->outline->deriver, memory);
    search->meets_threads |= known && known->is_mutable && memory->space != SPACE_PRIVATE;
}

static bool note_operand(const struct expr *expr, void *state)
{
    struct search *search = state;
    if (expr->kind == EXPR_VARIABLE)
        search->variables[expr->variable->id] = true;
    else if (expr->kind == EXPR_LOAD)
        note_read(search, expr->memory);
    return false;
}

static bool writes_argument(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->memory && stmt->memory->space == SPACE_GLOBAL;
}

static void need_line(struct search *search, int line)
{
    for (; line != NO_LINE && !search->lines[line]; line = search->outline->lines.items[line].parent) {
        const struct stmt *stmt = search->outline->lines.items[line].stmt;
        search->lines[line] = true;
        search->line = line;
        for (int i = 0; i < (search->wants_places && writes_argument(stmt, NULL) ? 1 : stmt->count); i++)
            expr_find(stmt->operands[i], note_operand, search);
        if (stmt->memory && stmt->variable)
            note_read(search, stmt->memory);
    }
}

static bool is_needed(const struct search *search, int line)
{
    const struct line *own = &search->outline->lines.items[line];
    const struct stmt *stmt = own->stmt;
    if (stmt->kind == STMT_BREAK)
        return search->lines[own->loop];
    if (stmt->variable && stmt->kind != STMT_RANGE && search->variables[stmt->variable->id])
        return true;
    if (stmt_is_barrier(stmt) || (stmt_is_effect(stmt, EFFECT_WARP) && stmt->warp == WARP_BARRIER))
        return search->meets_threads;
    return stmt->memory && line < *read_until(search, stmt->memory);
}

static struct search search_from(const struct code_outline *outline, stmt_test *is_root, void *state, bool wants_places)
{
    const struct kernel *kernel = outline->deriver->kernel;
    struct search search = {.outline = outline,
                            .wants_places = wants_places,
                            .lines = NEW_ARRAY(kernel->arena, bool, outline->lines.count),
                            .variables = NEW_ARRAY(kernel->arena, bool, kernel->variables.count),
                            .read_until = NEW_ARRAY(kernel->arena, int, SPACE_COUNT + kernel->memories.count)};
    for (int line = 0; line < outline->lines.count; line++)
        if (is_root(outline->lines.items[line].stmt, state))
            need_line(&search, line);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int line = outline->lines.count - 1; line >= 0; line--)
            if (!search.lines[line] && is_needed(&search, line)) {
                need_line(&search, line);
                has_grown = true;
            }
    }
    return search;
}

bool *outline_needed(const struct code_outline *outline, stmt_test *is_root, void *state)
{
    return search_from(outline, is_root, state, false).lines;
}

bool *outline_steering(struct deriver *deriver)
{
    const struct kernel *kernel = deriver->kernel;
    struct code_outline outline = outline_of(deriver);
    struct search search = search_from(&outline, writes_argument, NULL, true);
    bool *steers = NEW_ARRAY(kernel->arena, bool, deriver->argument_count);
    for (int i = 0; i < deriver->argument_count; i++) {
        const struct memory *memory = kernel->arguments[i].memory;
        steers[i] = memory && *read_until(&search, memory);
        for (int j = 0; !memory && j < kernel->entry->parameters.count; j++) {
            const struct variable *parameter = kernel->entry->parameters.items[j];
            steers[i] |= search.variables[parameter->id] && arguments_fact_of(deriver, i, parameter) >= 0;
        }
    }
    return steers;
}

static void keep_needed(struct block *block, const struct code_outline *outline, const bool *needed, int *line)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; *line < outline->lines.count && (stmt = block_take(&rest));) {
        int own = (*line)++;
        if (needed[own]) {
            keep_needed(&stmt->body, outline, needed, line);
            keep_needed(&stmt->otherwise, outline, needed, line);
            block_append(block, stmt);
        } else {
            stmt->body = stmt->otherwise = (struct block){0};
        }
        *line = outline->lines.items[own].end;
    }
}

void outline_prune(struct deriver *deriver, stmt_test *is_root, void *state)
{
    struct code_outline outline = outline_of(deriver);
    keep_needed(outline.body, &outline, outline_needed(&outline, is_root, state), &(int){0});
    usage_count(deriver->kernel);
}
