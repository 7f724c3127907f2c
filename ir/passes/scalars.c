/* Turns short private arrays into variables.
 *
 *     own[0] = x                own_0 = x
 *     y = own[0]        =>      y = own_0
 *
 * Legal for an array whose subscripts are all constants. A very short one may have any, which choose among the
 * variables. */
#include "ir/analysis/loop.h"
#include "ir/compound.h"
#include "ir/passes/passes.h"

struct replacement {
    struct kernel *kernel;
    int longest_chosen;
    bool *is_replaced;           /* by memory */
    struct variable ***elements; /* by memory, each made when it is first met */
};

/* A constant may lie outside, where a view of several memories means another of them. */
static bool is_constant_within(const struct expr *offset, const struct memory *memory)
{
    return expr_is_integer(offset) && offset->range.low >= 0 && offset->range.low < memory->length;
}

static void note_access(struct replacement *replacement, const struct memory *memory, const struct expr *offset,
                        krn_type type)
{
    bool is_constant = is_constant_within(offset, memory);
    bool *is_replaced = &replacement->is_replaced[memory->id];
    *is_replaced = *is_replaced && type == memory->type &&
                   (is_constant || (memory->length && memory->length <= replacement->longest_chosen &&
                                    !expr_find(offset, test_loads_private, NULL)));
}

static bool note_load(const struct expr *expr, void *replacement)
{
    if (expr->kind == EXPR_LOAD)
        note_access(replacement, expr->memory, expr->operands[0], expr->type);
    return false;
}

static bool note_accesses(const struct stmt *stmt, void *replacement)
{
    for (int i = 0; i < stmt->count; i++)
        if (stmt->operands[i]->loads)
            expr_find(stmt->operands[i], note_load, replacement);
    if (stmt->memory)
        note_access(replacement, stmt->memory, stmt->operands[0],
                    stmt->kind == STMT_STORE ? stmt->operands[1]->type : TYPE_NONE);
    return false;
}

static struct expr *is_element(struct arena *arena, struct expr *offset, int element)
{
    return expr_binary(arena, OP_EQUAL, offset, expr_integer(arena, offset->type, element));
}

static struct expr *replace_load(struct expr *expr, void *state)
{
    const struct replacement *replacement = state;
    struct arena *arena = replacement->kernel->arena;
    if (expr->kind != EXPR_LOAD || !replacement->is_replaced[expr->memory->id])
        return expr;
    struct variable **elements = replacement->elements[expr->memory->id];
    if (is_constant_within(expr->operands[0], expr->memory))
        return expr_variable(arena, elements[expr->operands[0]->range.low]);
    struct expr *value = expr_variable(arena, elements[0]);
    for (int i = 1; i < expr->memory->length; i++)
        value = expr_select(arena, is_element(arena, expr->operands[0], i), expr_variable(arena, elements[i]), value);
    return value;
}

static void replace_store(struct stmt *stmt, void *state)
{
    const struct replacement *replacement = state;
    struct arena *arena = replacement->kernel->arena;
    if (!stmt->memory || !replacement->is_replaced[stmt->memory->id])
        return;
    struct variable **elements = replacement->elements[stmt->memory->id];
    struct block block = {0};
    struct expr *offset = stmt->operands[0], *value = stmt->operands[1];
    for (int i = 0; i < 2 && !expr_is_integer(stmt->operands[0]); i++) {
        struct expr **operand = i ? &value : &offset;
        struct variable *held =
            ir_variable(replacement->kernel, i ? "stored" : "element", (*operand)->type, VARIABLE_NAMED);
        block_assign(arena, &block, stmt->position, held, *operand);
        *operand = expr_variable(arena, held);
    }
    if (is_constant_within(offset, stmt->memory))
        block_assign(arena, &block, stmt->position, elements[offset->range.low], value);
    for (int i = 0; !expr_is_integer(offset) && i < stmt->memory->length; i++)
        block_assign(arena, &block, stmt->position, elements[i],
                     expr_select(arena, is_element(arena, offset, i), value, expr_variable(arena, elements[i])));
    stmt_replace(stmt, block);
}

/* This shows that no value passes from one trip to the next. An array that is filled when it is made shows that itself.
 */
static void renew_elements(struct stmt *loop, void *state)
{
    const struct replacement *replacement = state;
    const struct kernel *kernel = replacement->kernel;
    struct block fresh = {0};
    for (int id = 0; loop->identity && id < kernel->memories.count; id++) {
        const struct memory *memory = kernel->memories.items[id];
        for (int i = 0;
             replacement->is_replaced[id] && !memory->is_filled && loop_renews(loop, memory) && i < memory->length; i++)
            block_assign(kernel->arena, &fresh, loop->position, replacement->elements[id][i],
                         expr_zero(kernel->arena, memory->type));
    }
    if (!fresh.first)
        return;
    block_splice(&fresh, loop->body);
    loop->body = fresh;
}

static void make_variables(struct replacement *replacement, const struct memory *memory)
{
    struct kernel *kernel = replacement->kernel;
    struct variable **elements = replacement->elements[memory->id] =
        NEW_ARRAY(kernel->arena, struct variable *, memory->length);
    const struct whole *whole = whole_of_array(kernel->arena, memory);
    for (int i = 0; i < memory->length; i++) {
        elements[i] = ir_variable(kernel, arena_format(kernel->arena, "%s.%d", memory->name, i), memory->type,
                                  memory->is_unnamed ? VARIABLE_TEMPORARY : VARIABLE_NAMED);
        elements[i]->whole = whole;
        elements[i]->place = i;
    }
    if (!memory->is_unnamed)
        kernel_explain(kernel, (struct position){0}, "registers", true, "the local array '%s' becomes %lld variables",
                       memory->name, (long long)memory->length);
}

bool arrays_become_variables(struct kernel *kernel, bool (*is_candidate)(const struct memory *memory),
                             int longest_chosen)
{
    struct replacement replacement = {kernel, longest_chosen, NEW_ARRAY(kernel->arena, bool, kernel->memories.count),
                                      NEW_ARRAY(kernel->arena, struct variable **, kernel->memories.count)};
    bool any = false;
    for (int i = 0; i < kernel->memories.count; i++)
        any |= replacement.is_replaced[i] =
            memory_is_used(kernel->memories.items[i]) && is_candidate(kernel->memories.items[i]);
    if (!any)
        return false;
    block_find(&kernel->entry->body, note_accesses, &replacement);
    any = false;
    for (int i = 0; i < kernel->memories.count; i++) {
        if (replacement.is_replaced[i])
            make_variables(&replacement, kernel->memories.items[i]);
        any |= replacement.is_replaced[i];
    }
    block_rewrite(kernel->arena, &kernel->entry->body, replace_load, &replacement);
    block_change(&kernel->entry->body, replace_store, &replacement);
    block_change(&kernel->entry->body, renew_elements, &replacement);
    return any;
}

static bool is_small_value(const struct memory *memory)
{
    return memory->is_value && memory->length <= LONGEST_IN_REGISTERS;
}

static void drop_if_unread(struct stmt *stmt, void *unused)
{
    (void)unused;
    if (stmt->kind == STMT_STORE && stmt->memory->is_value && !stmt->memory->loads)
        stmt_replace(stmt, (struct block){0});
}

static bool has_values(const struct kernel *kernel)
{
    for (int i = 0; i < kernel->memories.count; i++)
        if (kernel->memories.items[i]->is_value && memory_is_used(kernel->memories.items[i]))
            return true;
    return false;
}

/* One array's elements may be the subscripts of another, which are constants only once the first has gone. */
void scalarise_values(struct kernel *kernel)
{
    for (bool has_changed = true; has_changed && has_values(kernel);) {
        block_change(&kernel->entry->body, drop_if_unread, NULL);
        usage_count(kernel);
        has_changed = arrays_become_variables(kernel, is_small_value, 0);
        clean_up(kernel);
    }
}
