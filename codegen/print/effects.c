/* Atomics, barriers, warp operations, printing and faults. */
#include "codegen/print/printer.h"

static void print_atomic(struct printer *printer, const struct stmt *stmt)
{
    krn_type type = stmt->operands[1]->type;
    text_format(printer->out, "%s(", helper_atomic(printer, stmt->effect, type, stmt->memory->space));
    print_pointer(printer, stmt->memory, type, stmt->operands[0]);
    text_add(printer->out, ", ");
    print_arguments(printer, stmt->count - 1, stmt->operands + 1);
    text_add(printer->out, ")");
}

/* PoCL narrows a double that is printed with %f, and refuses %lld. */
static const char *conversion(const struct printer *printer, krn_type type)
{
    if (type_is_float(type))
        return type == KRN_FLOAT64 && !printer->is_cuda ? "%lf" : "%f";
    if (type_size(type) < 8)
        return type == KRN_UINT32 ? "%u" : "%d";
    return type == KRN_INT64 ? (printer->is_cuda ? "%lld" : "%ld") : printer->is_cuda ? "%llu" : "%lu";
}

/* OpenCL takes only literals for %s, so each boolean doubles the format. `truths` has a bit for each so far. */
static void print_formats(struct printer *printer, const struct stmt *stmt, int from, uint64_t truths)
{
    struct text *out = printer->out;
    enum { MOST_SPELLED = 4 };
    int spelled = 0;
    for (int i = 0; !printer->is_cuda && i < stmt->count && spelled < MOST_SPELLED; i++) {
        spelled += stmt->operands[i]->type == KRN_BOOL;
        if (i < from || stmt->operands[i]->type != KRN_BOOL)
            continue;
        text_add(out, "(");
        print_expr(printer, stmt->operands[i], PRECEDENCE_OR);
        text_add(out, " ? ");
        print_formats(printer, stmt, i + 1, truths | (uint64_t)1 << i);
        text_add(out, " : ");
        print_formats(printer, stmt, i + 1, truths);
        text_add(out, ")");
        return;
    }
    text_add(out, "printf(\"");
    int operand = 0;
    for (const char *at = stmt->text; *at; at++) {
        krn_type type = *at == 1 ? stmt->operands[operand++]->type : TYPE_NONE;
        if (type == KRN_BOOL && (printer->is_cuda || operand <= from))
            text_add(out, printer->is_cuda ? "%s" : truths >> (operand - 1) & 1 ? "True" : "False");
        else if (type || *at == '%')
            text_add(out, type ? conversion(printer, type) : "%%");
        else
            print_escaped(out, at, 1);
    }
    text_add(out, "\"");
    for (int i = 0; i < stmt->count; i++) {
        bool is_boolean = stmt->operands[i]->type == KRN_BOOL;
        if (is_boolean && i < from)
            continue;
        text_add(out, ", ");
        print_expr(printer, stmt->operands[i], is_boolean ? PRECEDENCE_OR : PRECEDENCE_ANY);
        text_add(out, is_boolean && printer->is_cuda ? " ? \"True\" : \"False\"" : "");
    }
    text_add(out, ")");
}

/* Only the first thread to fail describes its fault. */
static void print_fault(struct printer *printer, const struct stmt *stmt, int depth)
{
    struct text *out = printer->out;
    PUSH(printer->arena, printer->fault_sites,
         (struct fault_site){position_place(printer->arena, stmt->position), stmt->text, stmt->exception});
    text_format(out, "if (%s(fault, %d))", helper(printer, "is_first_fault", TYPE_NONE, 0), printer->fault_sites.count);
    for (int i = 0; i < stmt->count; i++) {
        if (i % 3)
            text_add(out, ", ");
        else
            text_format(out, "%s\n%*s", i ? "," : "", 4 * depth + 4, "");
        text_format(out, "fault[%d] = ", FAULT_THREAD + i);
        print_expr(printer, stmt->operands[i], PRECEDENCE_CONVERTED);
    }
}

static void print_vote(struct printer *printer, const struct stmt *stmt)
{
    printer->uses_votes = !printer->is_cuda;
    if (printer->is_cuda)
        text_add(printer->out, "__syncthreads_count(");
    else
        text_format(printer->out, "%s(&votes, ", helper(printer, "barrier_count", TYPE_NONE, 0));
    print_arguments(printer, 1, stmt->operands);
    text_add(printer->out, ")");
}

static bool writes_global(const struct kernel *kernel)
{
    for (int i = 0; i < kernel->memories.count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        if (memory->space == SPACE_GLOBAL && (memory->stores || memory->atomics))
            return true;
    }
    return false;
}

void print_effect(struct printer *printer, const struct stmt *stmt, int depth)
{
    struct text *out = printer->out;
    const char *fences =
        writes_global(printer->kernel) ? "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE" : "CLK_LOCAL_MEM_FENCE";
    if (stmt_is_atomic(stmt)) {
        print_atomic(printer, stmt);
    } else if (stmt->effect == EFFECT_BARRIER || stmt->effect == EFFECT_FENCE) {
        bool waits = stmt->effect == EFFECT_BARRIER;
        if (printer->is_cuda)
            text_format(out, "%s()", waits ? "__syncthreads" : stmt->text);
        else if (waits || text_equal(stmt->text, "__threadfence_block"))
            text_format(out, "%s(%s)", waits ? "barrier" : "mem_fence", fences);
        else
            text_format(out, "%s()", helper(printer, "device_fence", TYPE_NONE, 0));
    } else if (stmt->effect == EFFECT_BARRIER_COUNT) {
        print_vote(printer, stmt);
    } else if (stmt->effect == EFFECT_GRID_BARRIER) {
        printer->uses_grid_barrier = true;
        text_format(out, "%s()", helper(printer, "grid_barrier", TYPE_NONE, 0));
    } else if (stmt->effect == EFFECT_WARP) {
        text_format(out, "%s(", stmt->text[0] == '_' ? stmt->text : helper(printer, stmt->text, TYPE_NONE, 0));
        print_arguments(printer, stmt->count, stmt->operands);
        text_add(out, ")");
    } else if (stmt->effect == EFFECT_PRINT) {
        printer->prints = true;
        print_formats(printer, stmt, 0, 0);
    } else {
        print_fault(printer, stmt, depth);
    }
}
