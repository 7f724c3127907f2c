/* Copies a whole kernel. Every variable, memory and function keeps its id, so the copy compiles to the same text. */
#include "ir/ir.h"

#define COPY_OF(arena, item) arena_copy(arena, item, sizeof *(item))
#define COPY_ITEMS(arena, list) \
    ((list).items = arena_copy(arena, (list).items, sizeof(__typeof__(*(list).items)) * (size_t)(list).count), \
     (list).capacity = (list).count)

static struct variable *variable_in(const struct kernel *copy, const struct variable *variable)
{
    return variable ? copy->variables.items[variable->id] : NULL;
}

static struct memory *memory_in(const struct kernel *copy, const struct memory *memory)
{
    return memory ? copy->memories.items[memory->id] : NULL;
}

/* Unlike a rewrite, this keeps each node's range. */
static struct expr *expr_in(const struct kernel *copy, struct expr *expr)
{
    if (expr->kind == EXPR_CONSTANT || expr->kind == EXPR_THREAD)
        return expr;
    struct expr *node = expr_copy(copy->arena, expr);
    if (expr->kind == EXPR_VARIABLE)
        node->variable = variable_in(copy, expr->variable);
    else if (expr->kind == EXPR_LOAD)
        node->memory = memory_in(copy, expr->memory);
    else if (expr->kind == EXPR_CALL)
        node->function = copy->functions.items[expr->function->id];
    for (int i = 0; i < expr->count; i++)
        node->operands[i] = expr_in(copy, expr->operands[i]);
    return node;
}

static struct block block_in(const struct kernel *copy, struct block block)
{
    struct block result = {0};
    for (const struct stmt *stmt = block.first; stmt; stmt = stmt->next) {
        struct stmt *own = COPY_OF(copy->arena, stmt);
        own->variable = variable_in(copy, stmt->variable);
        own->memory = memory_in(copy, stmt->memory);
        own->operands = NEW_ARRAY(copy->arena, struct expr *, stmt->count);
        for (int i = 0; i < stmt->count; i++)
            own->operands[i] = expr_in(copy, stmt->operands[i]);
        own->body = block_in(copy, stmt->body);
        own->otherwise = block_in(copy, stmt->otherwise);
        block_append(&result, own);
    }
    return result;
}

static void copy_functions(struct kernel *copy)
{
    COPY_ITEMS(copy->arena, copy->functions);
    for (int i = 0; i < copy->functions.count; i++) {
        struct function *function = copy->functions.items[i] = COPY_OF(copy->arena, copy->functions.items[i]);
        COPY_ITEMS(copy->arena, function->parameters);
        for (int j = 0; j < function->parameters.count; j++)
            function->parameters.items[j] = variable_in(copy, function->parameters.items[j]);
        function->body = function->calls ? block_in(copy, function->body) : (struct block){0};
        copy->entry = function;
    }
}

static void copy_arguments(struct kernel *copy)
{
    size_t count = (size_t)copy->argument_count;
    copy->uses = arena_copy(copy->arena, copy->uses, sizeof *copy->uses * count);
    copy->arguments = arena_copy(copy->arena, copy->arguments, sizeof *copy->arguments * count);
    for (size_t i = 0; i < count; i++) {
        struct kernel_argument *argument = &copy->arguments[i];
        argument->memory = memory_in(copy, argument->memory);
        argument->offset = variable_in(copy, argument->offset);
        for (int axis = 0; axis < KRN_MAX_RANK; axis++) {
            argument->shape[axis] = variable_in(copy, argument->shape[axis]);
            argument->strides[axis] = variable_in(copy, argument->strides[axis]);
        }
    }
}

struct kernel *kernel_copy(const struct kernel *kernel, struct arena *arena)
{
    struct kernel *copy = COPY_OF(arena, kernel);
    copy->arena = arena;
    COPY_ITEMS(arena, copy->variables);
    COPY_ITEMS(arena, copy->memories);
    COPY_ITEMS(arena, copy->assumptions);
    COPY_ITEMS(arena, copy->explanations);
    COPY_ITEMS(arena, copy->dumps);
    for (int i = 0; i < copy->variables.count; i++)
        copy->variables.items[i] = COPY_OF(arena, copy->variables.items[i]);
    for (int i = 0; i < copy->memories.count; i++)
        copy->memories.items[i] = COPY_OF(arena, copy->memories.items[i]);
    copy_functions(copy);
    copy_arguments(copy);
    usage_count(copy);
    return copy;
}
