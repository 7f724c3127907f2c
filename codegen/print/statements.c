#include "codegen/print/compounds.h"
#include "codegen/print/conversions.h"

static void print_block(struct printer *printer, const struct block *block, int depth);

static void indent(struct printer *printer, int depth)
{
    places_print(printer);
    text_repeat(printer->out, ' ', 4 * depth);
}

/* Ends a line, with the source's line where that has changed. */
static void end_line(struct printer *printer, const char *ending, const struct stmt *stmt)
{
    const struct source *source = stmt->position.source;
    text_add(printer->out, ending);
    if (!printer->kernel->has_lines)
        lines_fold_last(printer->out);
    int line = position_origin(stmt->position).line;
    if (!printer->kernel->has_lines && source && !source->is_prelude && line != printer->line) {
        printer->line = line;
        text_format(printer->out, " // line %d", printer->line);
    }
    text_add(printer->out, "\n");
}

static void declare(struct printer *printer, const struct variable *variable)
{
    printer->variable_names[variable->id] = names_claim(printer, variable->name, false);
    text_add(printer->out, type_spelling(printer, variable->type, variable->width));
    text_add(printer->out, " ");
    text_add(printer->out, printer->variable_names[variable->id]);
}

/* Returns the one that the statement itself may make, or NULL. */
static const struct declaration *print_declarations(struct printer *printer, int depth)
{
    const struct declaration *in_place = NULL;
    for (const struct declaration *each = printer->declarations[printer->statement++]; each; each = each->next) {
        in_place = each->form == DECLARE_IN_PLACE ? each : in_place;
        if (each->form == DECLARE_IN_PLACE)
            continue;
        indent(printer, depth);
        if (each->memory) {
            printer->memory_names[each->memory->id] = names_claim(printer, each->memory->name, false);
            print_array_declaration(printer, each->memory, "");
            text_add(printer->out, each->memory->is_zeroed ? " = {0};\n" : ";\n");
            continue;
        }
        if (each->group)
            group_declare(printer, each->group);
        else
            declare(printer, each->variable);
        const char *zero = each->group || (each->variable->width && printer->is_cuda) ? " = {0};\n" : " = 0;\n";
        text_add(printer->out, each->form == DECLARE_BARE ? ";\n" : zero);
    }
    return in_place;
}

/* Prints what follows the target of an assignment. */
static void print_update(struct printer *printer, const struct expr *target, const struct expr *value)
{
    if (target && print_compound_assignment(printer, target, value))
        return;
    text_add(printer->out, " = ");
    print_expr(printer, value, PRECEDENCE_CONVERTED);
}

static void print_store(struct printer *printer, const struct stmt *stmt)
{
    struct expr *offset = stmt->operands[0], *value = stmt->operands[1];
    if (stmt->count > 2) {
        print_masked_access(printer, stmt->memory, value->type, stmt->count, stmt->operands);
        return;
    }
    print_element(printer, stmt->memory, value->type, value->width, offset);
    if (!type_is_half(value->type)) {
        print_update(printer, expr_load(printer->arena, stmt->memory, value->type, value->width, offset), value);
        return;
    }
    krn_type half = value->type;
    value = expr_is_op(value, OP_CAST) ? value->operands[0] : value;
    text_format(printer->out, " = %s(", helper_to_half(printer, half, value->type));
    print_expr(printer, value, PRECEDENCE_ANY);
    text_add(printer->out, ")");
}

static bool is_bare_jump(const struct block *block)
{
    return block->first == block->last && block_jumps(block) && block->first->kind != STMT_IF && !block->first->count;
}

static void print_braced(struct printer *printer, const struct block *block, int depth)
{
    print_block(printer, block, depth + 1);
    indent(printer, depth);
    text_add(printer->out, "}");
}

static void print_if(struct printer *printer, const struct stmt *stmt, int depth)
{
    places_note(printer, stmt->position);
    text_add(printer->out, "if (");
    print_expr(printer, stmt->operands[0], PRECEDENCE_ANY);
    if (!stmt->otherwise.first && is_bare_jump(&stmt->body)) {
        end_line(printer, ")", stmt);
        print_block(printer, &stmt->body, depth + 1);
        return;
    }
    end_line(printer, ") {", stmt);
    print_braced(printer, &stmt->body, depth);
    const struct stmt *next = stmt->otherwise.first;
    if (next && next->kind == STMT_IF && !next->next && !next->remark && !printer->declarations[printer->statement]) {
        printer->statement++;
        text_add(printer->out, " else ");
        print_if(printer, next, depth);
        return;
    }
    if (next) {
        text_add(printer->out, " else {\n");
        print_braced(printer, &stmt->otherwise, depth);
    }
    text_add(printer->out, "\n");
}

static void print_loop(struct printer *printer, const struct stmt *stmt, int depth)
{
    int names = printer->in_scope.count;
    bool is_guarded = pocl_guard_loop(printer, stmt, depth);
    depth += is_guarded;
    printer->pocl.in_guarded_loop |= is_guarded;
    pocl_keep_loop_scalar(printer, stmt, depth);
    if (stmt->rolled || stmt->is_unrolled) {
        text_add(printer->out, stmt->rolled ? "#pragma unroll 1\n" : "#pragma unroll\n");
        indent(printer, depth);
    }
    if (stmt->trips_at_once) {
        text_format(printer->out, "#pragma unroll %d\n", stmt->trips_at_once);
        indent(printer, depth);
    }
    text_add(printer->out, stmt->kind == STMT_WHILE ? "while (" : "for (");
    if (stmt->variable) {
        declare(printer, stmt->variable);
        print_update(printer, NULL, stmt->operands[0]);
        text_add(printer->out, "; ");
        print_expr(printer, stmt->operands[1], PRECEDENCE_ANY);
        text_format(printer->out, "; %s", printer->variable_names[stmt->variable->id]);
        print_update(printer, expr_variable(printer->arena, stmt->variable), stmt->operands[2]);
    } else {
        print_expr(printer, stmt->operands[0], PRECEDENCE_ANY);
    }
    end_line(printer, ") {", stmt);
    int outer_depth = printer->pocl.barrier_loop_depth;
    if (printer->pocl.guards_loops && stmt_has_barrier(stmt))
        printer->pocl.barrier_loop_depth = depth;
    print_braced(printer, &stmt->body, depth);
    printer->pocl.barrier_loop_depth = outer_depth;
    text_add(printer->out, "\n");
    printer->pocl.in_guarded_loop &= !is_guarded;
    names_release(printer, names);
}

static void print_stmt(struct printer *printer, const struct stmt *stmt, bool declares, int depth)
{
    struct text *out = printer->out;
    if (declares && stmt->variable)
        declare(printer, stmt->variable);
    else if (stmt->variable && !stmt_is_loop(stmt))
        text_add(out, printer->variable_names[stmt->variable->id]);
    switch (stmt->kind) {
    case STMT_ASSIGN:
        print_update(printer, expr_variable(printer->arena, stmt->variable), stmt->operands[0]);
        break;
    case STMT_STORE:
        print_store(printer, stmt);
        break;
    case STMT_EFFECT:
        text_add(out, stmt->variable ? " = " : "");
        print_effect(printer, stmt, depth);
        break;
    case STMT_IF:
        print_if(printer, stmt, depth);
        return;
    case STMT_WHILE:
    case STMT_RANGE:
    case STMT_FOR:
        print_loop(printer, stmt, depth);
        return;
    case STMT_BREAK:
    case STMT_CONTINUE:
        text_add(out, stmt->kind == STMT_BREAK ? "break;\n" : "continue;\n");
        return;
    case STMT_RETURN:
        text_add(out, stmt->count ? "return " : "return");
        print_arguments(printer, stmt->count, stmt->operands);
        end_line(printer, ";", stmt->count ? stmt : &(struct stmt){0});
        return;
    case STMT_SCOPE:
        text_add(out, "{\n");
        print_braced(printer, &stmt->body, depth);
        text_format(out, "\n%*sdone%d:;\n", 4 * depth, "", stmt->label);
        return;
    case STMT_LEAVE:
        text_format(out, "goto done%d;\n", stmt->label);
        return;
    }
    end_line(printer, ";", stmt);
    if (stmt_is_barrier(stmt))
        pocl_follow_barrier(printer, depth);
}

/* Returns the last statement that it has printed, which is a later one where several are joined. */
static const struct stmt *print_line(struct printer *printer, const struct stmt *stmt, int depth)
{
    places_note(printer, stmt->position);
    const struct declaration *own = print_declarations(printer, depth);
    indent(printer, depth);
    int count = print_joined(printer, stmt, own ? own->group : NULL);
    if (!count && own && own->group) {
        group_declare(printer, own->group);
        text_add(printer->out, ";\n");
        indent(printer, depth);
        count = print_joined(printer, stmt, NULL);
    }
    if (!count) {
        print_stmt(printer, stmt, own && own->variable, depth);
        return stmt;
    }
    const struct stmt *placed = stmt;
    for (; count > 1; count--, printer->statement++) {
        stmt = stmt->next;
        placed = stmt->position.source ? stmt : placed;
    }
    end_line(printer, ";", placed);
    return stmt;
}

static void print_remark(struct printer *printer, const struct stmt *stmt, bool is_first, int depth)
{
    if (stmt->remark)
        text_format(printer->out, "%s%*s// %s\n", is_first ? "" : "\n", 4 * depth, "", stmt->remark);
}

static void print_block(struct printer *printer, const struct block *block, int depth)
{
    int names = printer->in_scope.count;
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        print_remark(printer, stmt, stmt == block->first, depth);
        pocl_isolate_loop(printer, stmt, depth);
        pocl_pin_barrier(printer, stmt, false, depth);
        stmt = print_line(printer, stmt, depth);
        pocl_pin_barrier(printer, stmt, true, depth);
        pocl_isolate_loop(printer, stmt, depth);
    }
    names_release(printer, names);
}

void print_body(struct printer *printer, const struct block *body)
{
    printer->declarations = declarations_place(printer, body);
    printer->statement = printer->line = 0;
    print_block(printer, body, 1);
}
