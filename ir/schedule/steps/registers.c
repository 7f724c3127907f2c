/* Turns a short local array into variables, after unrolling the loops that index it. Such a thread can have lanes.
 *
 *     for q in range(2):              own_0 = f[i, 0]
 *         own[q] = f[i, q]     =>     own_1 = f[i, 1]
 *
 * Legal for an array whose subscripts are then all constants. One of up to 4 elements may have any, which choose among
 * the variables. Where no array qualifies, the loops stay as they were. */
#include "ir/analysis/interval.h"
#include "ir/schedule/scheduler.h"

enum { LONGEST_ARRAY = 64, LONGEST_CHOSEN = 4, LARGEST_BODY = 6000 /* nodes */, MOST_ROUNDS = 4 };

static bool is_candidate(const struct memory *memory)
{
    return memory->space == SPACE_PRIVATE && memory->length <= LONGEST_ARRAY && memory_is_used(memory);
}

static bool can_replace(const struct memory *memory, const struct expr *offset, krn_type type)
{
    bool is_constant = expr_is_integer(offset) && offset->range.low >= 0 && offset->range.low < memory->length;
    return type == memory->type && (is_constant || (memory->length && memory->length <= LONGEST_CHOSEN &&
                                                    !expr_find(offset, test_loads_private, NULL)));
}

static bool is_loose_load(const struct expr *expr, void *memory)
{
    return expr->kind == EXPR_LOAD && expr->memory == memory &&
           !can_replace(expr->memory, expr->operands[0], expr->type);
}

static bool has_loose_access(const struct stmt *stmt, void *memory)
{
    for (int i = 0; i < stmt->count; i++)
        if (stmt->operands[i]->loads && expr_find(stmt->operands[i], is_loose_load, memory))
            return true;
    return stmt->memory == memory &&
           (stmt->kind != STMT_STORE || !can_replace(stmt->memory, stmt->operands[0], stmt->operands[1]->type));
}

/* Outer loops go first, since an inner one's bounds may follow from their counters. A loop is left whole where no loose
 * subscript reads what it assigns. `room` counts nodes down. */
struct unroller {
    struct kernel *kernel;
    wide_int room;
};

static bool reads_assigned(const struct expr *expr, void *view)
{
    return expr->kind == EXPR_VARIABLE && loop_assigns(view, expr->variable);
}

static bool moves_subscript(struct unroller *unroller, const struct stmt *loop)
{
    struct loop_view view = loop_view_of(unroller->kernel, loop);
    struct accesses accesses = accesses_in(unroller->kernel->arena, &loop->body);
    for (int i = 0; i < accesses.list.count; i++)
        if (is_candidate(accesses.list.items[i].memory) &&
            expr_find(accesses.list.items[i].offset, reads_assigned, &view))
            return true;
    return false;
}

static bool unroll_block(struct unroller *unroller, struct block *block)
{
    bool any = false;
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        wide_int size = flatten_is_possible(stmt) ? interval_trips(stmt) * block_size(&stmt->body) : INTERVAL_HUGE;
        if (size <= unroller->room && interval_trips(stmt) <= LONGEST_ARRAY && moves_subscript(unroller, stmt)) {
            unroller->room -= size;
            flatten_loop(unroller->kernel, block, stmt);
            any = true;
            continue;
        }
        any |= unroll_block(unroller, &stmt->body);
        any |= unroll_block(unroller, &stmt->otherwise);
        block_append(block, stmt);
    }
    return any;
}

struct replacement {
    struct kernel *kernel;
    const struct memory *memory;
    struct variable *elements[LONGEST_ARRAY];
};

static struct expr *is_element(struct arena *arena, struct expr *offset, int element)
{
    return expr_binary(arena, OP_EQUAL, offset, expr_integer(arena, offset->type, element));
}

static struct expr *replace_load(struct expr *expr, void *state)
{
    const struct replacement *replacement = state;
    struct arena *arena = replacement->kernel->arena;
    if (expr->kind != EXPR_LOAD || expr->memory != replacement->memory)
        return expr;
    struct expr *value = expr_variable(arena, replacement->elements[0]);
    for (int i = 1; i < replacement->memory->length; i++)
        value = expr_select(arena, is_element(arena, expr->operands[0], i),
                            expr_variable(arena, replacement->elements[i]), value);
    return value;
}

static void replace_store(struct stmt *stmt, void *state)
{
    const struct replacement *replacement = state;
    struct arena *arena = replacement->kernel->arena;
    if (stmt->memory != replacement->memory)
        return;
    struct block block = {0};
    struct expr *offset = stmt->operands[0], *value = stmt->operands[1];
    for (int i = 0; i < 2 && !expr_is_integer(stmt->operands[0]); i++) {
        struct expr **operand = i ? &value : &offset;
        struct variable *held =
            ir_variable(replacement->kernel, i ? "stored" : "element", (*operand)->type, VARIABLE_NAMED);
        block_assign(arena, &block, stmt->position, held, *operand);
        *operand = expr_variable(arena, held);
    }
    for (int i = 0; i < replacement->memory->length; i++)
        if (!expr_is_value(is_element(arena, offset, i), 0))
            block_assign(arena, &block, stmt->position, replacement->elements[i],
                         expr_select(arena, is_element(arena, offset, i), value,
                                     expr_variable(arena, replacement->elements[i])));
    stmt_replace(stmt, block);
}

/* This shows that no value passes from one call of a helper to the next. */
static void renew_elements(struct stmt *loop, void *state)
{
    const struct replacement *replacement = state;
    struct arena *arena = replacement->kernel->arena;
    if (!loop_renews(loop, replacement->memory))
        return;
    struct block fresh = {0};
    for (int i = 0; i < replacement->memory->length; i++)
        block_assign(arena, &fresh, loop->position, replacement->elements[i],
                     expr_zero(arena, replacement->memory->type));
    block_splice(&fresh, loop->body);
    loop->body = fresh;
}

static bool replace_array(struct kernel *kernel, struct memory *memory)
{
    if (!is_candidate(memory) || block_find(&kernel->entry->body, has_loose_access, memory))
        return false;
    struct replacement replacement = {kernel, memory, {0}};
    for (int i = 0; i < memory->length; i++)
        replacement.elements[i] =
            ir_variable(kernel, arena_format(kernel->arena, "%s.%d", memory->name, i), memory->type, VARIABLE_NAMED);
    block_rewrite(kernel->arena, &kernel->entry->body, replace_load, &replacement);
    block_change(&kernel->entry->body, replace_store, &replacement);
    block_change(&kernel->entry->body, renew_elements, &replacement);
    kernel_explain(kernel, (struct position){0}, "registers", true, "the local array '%s' becomes %lld variables",
                   memory->name, (long long)memory->length);
    return true;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    struct kernel *kernel = scheduler->kernel;
    if (!declared_bytes(kernel, SPACE_PRIVATE))
        return false;
    struct block original = block_clone(kernel, kernel->entry->body, true);
    struct unroller unroller = {.kernel = kernel, .room = LARGEST_BODY};
    for (int round = 0; round < MOST_ROUNDS && unroll_block(&unroller, &kernel->entry->body); round++) {
        clean_up(kernel);
        simplify(kernel);
    }
    bool any = false;
    for (int i = 0; i < kernel->memories.count; i++)
        any |= replace_array(kernel, kernel->memories.items[i]);
    if (!any)
        kernel->entry->body = original;
    clean_up(kernel);
    scheduler->has_fresh_ranges = false;
    return any;
}

const struct step_class registers_step = {.name = "registers", .example = "registers", .apply = apply};
