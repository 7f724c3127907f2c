#include "codegen/print/parts.h"

/* A file's kernels share 64 KiB of constant memory. Some is left for padding, and for a table that has two names. */
enum { FILE_TABLE_BYTES = 48 << 10 };

bool parts_admit_table(struct kernel_parts *parts, const struct memory *table)
{
    if (!parts)
        return true;
    size_t size = (size_t)table->length * (size_t)type_size(table->type), used = 0;
    for (const struct kernel_parts *each = parts; each; each = each->earlier) {
        used += each->table_bytes;
        for (int i = 0; size && i < each->tables.count; i++)
            if (each->tables.items[i].size == size && memcmp(each->tables.items[i].data, table->data, size) == 0)
                return true;
    }
    if (used + size > FILE_TABLE_BYTES)
        return false;
    PUSH(parts->arena, parts->tables, (struct constant_table){arena_copy(parts->arena, table->data, size), size});
    parts->table_bytes += size;
    return true;
}

static struct parameter_parts split_declaration(struct arena *arena, const char *declaration)
{
    const char *name = declaration + strlen(declaration), *star = strrchr(declaration, '*');
    while (name[-1] != ' ' && name[-1] != '*')
        name--;
    return (struct parameter_parts){
        .name = arena_keep(arena, name),
        .type = arena_string(arena, declaration, (size_t)((star ? star + 1 : name - 1) - declaration))};
}

static krn_type type_of_table(const struct kernel *kernel, const void *data)
{
    for (int i = 0; i < kernel->memories.count; i++)
        if (kernel->memories.items[i]->data == data)
            return kernel->memories.items[i]->type;
    return KRN_UINT8;
}

static bool note_axis(const struct expr *expr, void *uses_axis)
{
    if (expr->kind == EXPR_THREAD)
        ((bool *)uses_axis)[expr->thread.axis] |= query_tells_threads_apart(expr->thread.query);
    return false;
}

/* A fault records its thread along every axis, and the guard against extra threads then tests every axis too. */
static bool note_axes(const struct stmt *stmt, void *uses_axis)
{
    bool is_guard = stmt->kind == STMT_IF && !stmt->position.source;
    for (int i = 0; !is_guard && !stmt_is_effect(stmt, EFFECT_FAULT) && i < stmt->count; i++)
        expr_find(stmt->operands[i], note_axis, uses_axis);
    return false;
}

static bool reads_block(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_THREAD && expr->thread.query != THREAD_GLOBAL && expr->thread.query != THREAD_GRID_SIZE;
}

static bool joins_threads(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_effect(stmt, EFFECT_WARP) || stmt_is_barrier(stmt);
}

void parts_describe(struct kernel_parts *parts, const struct printer *printer, const struct signature *signature)
{
    struct arena *arena = parts->arena;
    const struct kernel *kernel = printer->kernel;
    parts->parameters = NEW_ARRAY(arena, struct parameter_parts, signature->parameters.count);
    for (int i = 0; i < signature->parameters.count; i++) {
        const struct parameter *parameter = &signature->parameters.items[i];
        parts->parameters[i] = split_declaration(arena, signature->declarations.items[i]);
        if (parameter->kind == PARAMETER_DATA)
            parts->parameters[i].table_type = type_of_table(kernel, parameter->data);
        parts->has_dynamic_shared |= parameter->kind == PARAMETER_VALUE && parameter->fact == FACT_SHARED;
    }
    parts->arguments = NEW_ARRAY(arena, struct argument_parts, kernel->argument_count);
    for (int i = 0; i < kernel->argument_count; i++) {
        const struct kernel_argument *argument = &kernel->arguments[i];
        struct argument_parts *own = &parts->arguments[i];
        own->description = arena_keep(arena, argument->description);
        own->has_vectors = argument->vector_width > 0;
        for (int axis = 0; axis < kernel->given[i].rank; axis++)
            own->is_stated[axis] = (argument->stated_shape && argument->stated_shape[axis] > 0) ||
                                   (own->has_vectors && axis == kernel->given[i].rank - 1);
    }
    parts->facts = arena_copy(arena, kernel->facts, sizeof *kernel->facts * (size_t)kernel->fact_count);
    for (int axis = 0; kernel->plan.rules.has_size && axis < 3; axis++)
        parts->size_rule[axis] = arena_keep(arena, formula_text(kernel, kernel->plan.rules.size[axis]));
    for (int i = 0; i < kernel->memories.count; i++)
        parts->has_dynamic_shared |=
            kernel->memories.items[i]->space == SPACE_DYNAMIC_SHARED && memory_is_used(kernel->memories.items[i]);
    const struct block *body = &kernel->entry->body;
    parts->sees_block = kernel->plan.rules.needs_whole_blocks || block_find(body, joins_threads, NULL) ||
                        block_find_expr(body, reads_block, NULL);
    block_find(body, note_axes, parts->uses_axis);
}
