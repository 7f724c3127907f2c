/* Works around the faults in how PoCL turns a block into loops over its threads. Each gives wrong results silently.
 * What is printed here does nothing unless the runtime defines the macro of that PoCL, so stored source serves every
 * driver. */
#include "codegen/print/printer.h"
#include "ir/analysis/varying.h"
#include "ir/passes/passes.h"

/* PoCL 7 cuts a kernel into loops at each barrier, and adds barriers of its own to loops. That runs thread 0 twice
 * where a block's x side is 1, and repeats loads after the stores that follow them. It has a second method for a kernel
 * in which a loop with a barrier has two exits. This one never runs. */
static const char other_method[] = "#ifdef " POCL_7_MACRO "\n"
                                   "    for (uint turn = get_work_dim(); turn > 3; turn /= 2) {\n"
                                   "        barrier(CLK_LOCAL_MEM_FENCE);\n"
                                   "        if (turn == get_num_groups(0))\n"
                                   "            break;\n"
                                   "        barrier(CLK_LOCAL_MEM_FENCE);\n"
                                   "    }\n"
                                   "#endif\n";

/* That second method gives all threads one copy of a private array that is used between two barriers, and may then run
 * them as the lanes of a vector. No loop with assembly in it is vectorised. */
static const char one_at_a_time[] = "#ifdef " POCL_7_MACRO "\n"
                                    "    __asm__ volatile(\"\");\n"
                                    "#endif\n";

/* Earlier versions keep one copy, across a barrier, of a value that they take to be the same in every thread. They
 * wrongly take it so after `if (flag && t < n) x = 0`. Their search for code that all threads run gives up for good at
 * a first branch like this one. The barrier keeps it out of the kernel's own loop, which may be vectorised. PoCL 5
 * mistakes assembly for a call of its own and aborts, so from version 4 the two sides differ by volatile accesses. */
static const char first_branch[] = "#ifdef " OLD_POCL_MACRO "\n"
                                   "#if " OLD_POCL_MACRO " < 4\n"
                                   "    if (get_local_id(0) == get_work_dim())\n"
                                   "        __asm__ volatile(\"\");\n"
                                   "    else\n"
                                   "        __asm__ volatile(\" \");\n"
                                   "#else\n"
                                   "    volatile int unused;\n"
                                   "    if (get_local_id(0) == get_work_dim())\n"
                                   "        unused = 0;\n"
                                   "    else\n"
                                   "        (void)unused;\n"
                                   "#endif\n"
                                   "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                                   "#endif\n";

/* They also take a counter from 0 to be the same, wherever each thread stopped. A value from a loop that might have
 * been skipped is never taken so, and they cannot tell that this is true. */
static const char always[] = "#ifdef " OLD_POCL_MACRO "\n"
                             "    return get_num_groups(0) != 0;\n"
                             "#else\n"
                             "    return true;\n"
                             "#endif\n";

/* A loop with a barrier may run no times. They send every thread the way that thread 0 goes there, and the optimiser
 * may have mixed that branch with the threads' own, unless barriers stand on both sides of the loop. */
static const char boundary[] = "#ifdef " OLD_POCL_MACRO "\n"
                               "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                               "#endif\n";

/* From version 4 the optimiser always runs. Where it merges the threads' own branches with one that leads to a barrier,
 * as with the jump back of a loop, every thread goes the way of thread 0. A barrier in between keeps them apart, and
 * the volatile access keeps the optimiser from joining that barrier with another. */
static const char pinned[] = "#if " OLD_POCL_MACRO " + 0 >= 4\n"
                             "    volatile int unused;\n"
                             "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                             "    (void)unused;\n"
                             "#endif\n";

static const char *define(struct printer *printer, const char *result, const char *name, const char *body)
{
    if (helper_is_new(printer, name))
        text_format(&printer->helpers, "static %s %s(void)\n{\n%s}\n\n", result, name, body);
    return name;
}

static bool uses_private_memory(const struct kernel *kernel)
{
    for (int i = 0; i < kernel->memories.count; i++)
        if (kernel->memories.items[i]->space == SPACE_PRIVATE && memory_is_used(kernel->memories.items[i]))
            return true;
    return false;
}

void pocl_prepare(struct printer *printer)
{
    struct kernel *kernel = printer->kernel;
    const struct target *target = kernel->request->target;
    printer->pocl.separates_threads = target->may_be_pocl_7 && uses_private_memory(kernel);
    printer->pocl.guards_loops = target->may_be_old_pocl && block_find(&kernel->entry->body, test_is_barrier, NULL);
    printer->pocl.is_tangled = printer->pocl.guards_loops && barriers_are_tangled(kernel);
    if (printer->pocl.guards_loops)
        varying_find(kernel, &kernel->entry->body, &(struct varying){0});
}

void pocl_begin_kernel(struct printer *printer)
{
    const char *body =
        arena_format(printer->arena, "%s%s", printer->kernel->request->target->may_be_pocl_7 ? other_method : "",
                     printer->pocl.guards_loops ? first_branch : "");
    if (*body)
        text_format(printer->out, "    %s();\n", define(printer, "void", "krn_avoid_pocl_faults", body));
    pocl_follow_barrier(printer, 1);
}

void pocl_follow_barrier(struct printer *printer, int depth)
{
    if (printer->pocl.separates_threads)
        text_format(printer->out, "%*s%s();\n", 4 * depth, "",
                    define(printer, "void", "krn_one_thread_at_a_time", one_at_a_time));
}

bool pocl_guard_loop(struct printer *printer, const struct stmt *loop, int depth)
{
    if (!printer->pocl.guards_loops || printer->pocl.in_guarded_loop || stmt_has_barrier(loop) ||
        !(loop->diverges || printer->pocl.in_function))
        return false;
    text_format(printer->out, "if (%s())\n%*s", define(printer, "bool", "krn_always", always), 4 * (depth + 1), "");
    return true;
}

static bool stores_narrow_element(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->kind == STMT_STORE && !stmt->operands[1]->width && type_size(stmt->operands[1]->type) < 4;
}

static bool computes_with(const struct expr *expr, const struct variable *counter)
{
    for (int i = 0; expr->kind != EXPR_LOAD && i < expr->count; i++)
        if (computes_with(expr->operands[i], counter))
            return true;
    return expr->kind == EXPR_VARIABLE && expr->variable == counter;
}

static bool takes_counter_as_value(const struct stmt *stmt, void *counter)
{
    for (int i = stmt->memory != NULL; i < stmt->count; i++)
        if (computes_with(stmt->operands[i], counter))
            return true;
    return false;
}

/* The LLVM of earlier versions finishes a loop of 16 lanes or more with a narrower one, in which a counter that is used
 * as a value may start again from 0. Only a loop over narrow elements has so many lanes. */
void pocl_keep_loop_scalar(struct printer *printer, const struct stmt *loop, int depth)
{
    if (printer->kernel->request->target->may_be_old_pocl && loop->variable &&
        !block_find(&loop->body, test_is_loop, NULL) && block_find(&loop->body, stores_narrow_element, NULL) &&
        block_find(&loop->body, takes_counter_as_value, loop->variable))
        text_format(printer->out, "#ifdef " OLD_POCL_MACRO "\n%*s#pragma clang loop vectorize(disable)\n%*s#endif\n%*s",
                    4 * depth, "", 4 * depth, "", 4 * depth, "");
}

/* The widest stride for which LLVM loads a run of elements, and picks its lanes from them. */
enum { WIDEST_INTERLEAVE = 8, MOST_DEFINITIONS = 8 };

/* The sum of the factors of the threads' indices and the counters in an integer, but for those that are too wide. */
static wide_int stride_of(const struct expr *expr, wide_int factor, int definitions)
{
    const struct variable *variable = expr->kind == EXPR_VARIABLE ? expr->variable : NULL;
    if (!factor || factor > WIDEST_INTERLEAVE || factor < -WIDEST_INTERLEAVE)
        return 0;
    if (variable ? variable->role == VARIABLE_COUNTER
                 : expr->kind == EXPR_THREAD && query_varies_in_block(expr->thread.query))
        return factor;
    if (variable)
        return definitions && variable->definition ? stride_of(variable->definition, factor, definitions - 1) : 0;
    wide_int sum = 0;
    for (int i = 0; expr->kind == EXPR_OPERATION && i < expr->count; i++) {
        const struct expr *other = expr->operands[expr->count - 1 - i];
        wide_int constant = expr_is_integer(other) ? other->range.low : 0;
        if (expr->op == OP_ADD || expr->op == OP_CAST || expr->op == OP_SUBTRACT)
            sum += stride_of(expr->operands[i], expr->op == OP_SUBTRACT && i ? -factor : factor, definitions);
        else if (expr->op == OP_MULTIPLY)
            sum += stride_of(expr->operands[i], factor * constant, definitions);
        else if (expr->op == OP_SHIFT_LEFT && !i && constant > 0 && constant < WIDEST_INTERLEAVE)
            sum += stride_of(expr->operands[i], factor * (1 << constant), definitions);
    }
    return sum;
}

/* Every version's LLVM runs `s[3 * t & 63]` for several threads or trips as if it did not wrap between them,
 * unless the stride is a power of two. It loads each by itself if the index is combined with a zero that it cannot
 * know. */
const char *pocl_hide_wrap(struct printer *printer, const struct expr *expr)
{
    static const char zero[] = "#if defined " OLD_POCL_MACRO " || defined " POCL_7_MACRO "\n"
                               "    volatile int zero = 0;\n"
                               "    return zero;\n"
                               "#else\n"
                               "    return 0;\n"
                               "#endif\n";
    const struct target *target = printer->kernel->request->target;
    if (!(target->may_be_old_pocl || target->may_be_pocl_7) || expr->width || !type_is_integer(expr->type))
        return NULL;
    bool wraps = expr->op == OP_BIT_AND || (expr->op == OP_CAST && type_size(expr->type) < 4);
    for (int i = 0; wraps && i < expr->count; i++) {
        wide_int stride = stride_of(expr->operands[i], 1, MOST_DEFINITIONS);
        if (stride > 0 && (stride & (stride - 1)))
            return define(printer, "int", "krn_hidden_zero", zero);
    }
    return NULL;
}

void pocl_isolate_loop(struct printer *printer, const struct stmt *stmt, int depth)
{
    /* A kernel with a barrier in any deeper loop is compiled with the optimiser off. */
    if (printer->pocl.guards_loops && depth == 1 && stmt_is_loop(stmt) && stmt_has_barrier(stmt))
        text_format(printer->out, "    %s();\n", define(printer, "void", "krn_isolate_loop", boundary));
}

static bool jumps_apart(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->diverges && stmt_is_jump(stmt);
}

void pocl_pin_barrier(struct printer *printer, const struct stmt *stmt, bool is_after, int depth)
{
    if (!printer->pocl.guards_loops || printer->pocl.in_function)
        return;
    /* Some threads may be gone from here on, so a barrier could no longer be met. */
    if (is_after && stmt_escapes(stmt))
        printer->pocl.has_lost_threads |= stmt_find(stmt, jumps_apart, NULL) != NULL;
    bool is_isolated = depth == 1 && stmt_is_loop(stmt);
    bool is_around_barrier = stmt_has_barrier(stmt) && !stmt_is_barrier(stmt) && !is_isolated;
    bool ends_trip =
        is_after && !stmt->next && depth == printer->pocl.barrier_loop_depth + 1 && depth > 1 && !stmt_is_barrier(stmt);
    bool may_jump = !is_after && depth == printer->pocl.barrier_loop_depth + 1 && stmt->kind == STMT_IF &&
                    stmt_escapes(stmt) && printer->pocl.is_tangled;
    if ((is_around_barrier || ends_trip || may_jump) && !printer->pocl.has_lost_threads)
        text_format(printer->out, "%*s%s();\n", 4 * depth, "", define(printer, "void", "krn_pin_barrier", pinned));
}

/* PoCL 7 drops `noinline`, and then takes seconds over the copies. A function that takes the address of a label cannot
 * be inlined. */
const char *pocl_stay_out_of_line(const struct printer *printer)
{
    static const char label[] = "#ifdef " POCL_7_MACRO "\n"
                                "here:\n"
                                "    __asm__ volatile(\"\" : : \"r\"(&&here));\n"
                                "#endif\n";
    return printer->kernel->request->target->may_be_pocl_7 ? label : "";
}
