/* The IR as text, for `krn emit --target ir`. */
#include "ir/ir.h"

static void dump_expr(struct text *text, const struct expr *expr);

static void dump_list(struct text *text, const char *head, int count, struct expr *const *operands)
{
    text_format(text, "%s(", head);
    for (int i = 0; i < count; i++) {
        text_add(text, i ? ", " : "");
        dump_expr(text, operands[i]);
    }
    text_add(text, ")");
}

static const char *type_text(struct arena *arena, krn_type type, int width)
{
    return width ? arena_format(arena, "%sx%d", krn_type_name(type), width) : krn_type_name(type);
}

static void dump_variable(struct text *text, const struct variable *variable, bool typed)
{
    text_format(text, "%s.%d", variable->name, variable->id);
    if (typed)
        text_format(text, ": %s", type_text(text->arena, variable->type, variable->width));
}

static void dump_operation(struct text *text, const struct expr *expr)
{
    const char *name = op_name(expr->op);
    if (expr->count != 2 || (name[0] >= 'a' && name[0] <= 'z')) {
        dump_list(text, expr->op == OP_CAST ? krn_type_name(expr->type) : name, expr->count, expr->operands);
        return;
    }
    text_add(text, "(");
    dump_expr(text, expr->operands[0]);
    text_format(text, " %s ", name);
    dump_expr(text, expr->operands[1]);
    text_add(text, ")");
}

static void dump_expr(struct text *text, const struct expr *expr)
{
    switch (expr->kind) {
    case EXPR_CONSTANT:
        if (type_is_float(expr->type))
            text_add_real(text, expr->real, expr->type != KRN_FLOAT64);
        else if (expr->range.low < 0)
            text_format(text, "%lld", (long long)expr->range.low);
        else
            text_format(text, "%llu", (unsigned long long)expr->range.low);
        break;
    case EXPR_VARIABLE:
        dump_variable(text, expr->variable, false);
        break;
    case EXPR_THREAD:
        text_format(text, "%s(%d)", query_table[expr->thread.query].name, expr->thread.axis);
        break;
    case EXPR_OPERATION:
        dump_operation(text, expr);
        break;
    case EXPR_MATH:
        dump_list(text, expr->math->cuda64, expr->count, expr->operands);
        break;
    case EXPR_LOAD:
        text_format(text, "load.%s ", type_text(text->arena, expr->type, expr->width));
        dump_list(text, expr->memory->name, expr->count, expr->operands);
        break;
    case EXPR_CALL:
        dump_list(text, expr->function->name, expr->count, expr->operands);
        break;
    }
}

static void dump_block(struct text *text, const struct block *block, int depth)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        text_repeat(text, ' ', 4 * depth);
        if (stmt->variable) {
            dump_variable(text, stmt->variable, true);
            text_add(text, " = ");
        }
        if (stmt->kind != STMT_ASSIGN)
            text_add(text, stmt->kind == STMT_EFFECT ? effect_table[stmt->effect].name : stmt_table[stmt->kind].name);
        if (stmt->memory)
            text_format(text, " %s", stmt->memory->name);
        else if (stmt_is_effect(stmt, EFFECT_FENCE))
            text_format(text, " %s", fence_names[stmt->fence]);
        else if (stmt_is_effect(stmt, EFFECT_WARP))
            text_format(text, " %s", warp_table[stmt->warp].name);
        if (stmt->label)
            text_format(text, " %d", stmt->label);
        if (stmt->kind == STMT_ASSIGN)
            dump_expr(text, stmt->operands[0]);
        else if (stmt->count)
            dump_list(text, "", stmt->count, stmt->operands);
        text_add(text, "\n");
        dump_block(text, &stmt->body, depth + 1);
        if (stmt->otherwise.first) {
            text_repeat(text, ' ', 4 * depth);
            text_add(text, "else\n");
            dump_block(text, &stmt->otherwise, depth + 1);
        }
    }
}

const char *ir_dump(const struct kernel *kernel)
{
    static const char *const spaces[SPACE_COUNT] = {
        [SPACE_GLOBAL] = "global",   [SPACE_SHARED] = "shared",     [SPACE_DYNAMIC_SHARED] = "dynamic shared",
        [SPACE_PRIVATE] = "private", [SPACE_CONSTANT] = "constant",
    };
    struct text text = {.arena = kernel->arena};
    for (int i = 0; i < kernel->memories.count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        if (!memory_is_used(memory))
            continue;
        text_format(&text, "%s %s: %s[", spaces[memory->space], memory->name, krn_type_name(memory->type));
        if (memory->length)
            text_format(&text, "%lld", (long long)memory->length);
        text_add(&text, "]\n");
    }
    for (int i = 0; i < kernel->functions.count; i++) {
        const struct function *function = kernel->functions.items[i];
        if (!function->calls)
            continue;
        text_format(&text, "%s %s(", function == kernel->entry ? "kernel" : "function", function->name);
        for (int p = 0, shown = 0; p < function->parameters.count; p++)
            if (function->parameters.items[p]->reads || function != kernel->entry) {
                text_add(&text, shown++ ? ", " : "");
                dump_variable(&text, function->parameters.items[p], true);
            }
        text_add(&text, ")\n");
        dump_block(&text, &function->body, 1);
    }
    return text_string(&text);
}
