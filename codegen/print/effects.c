/* Atomics, barriers, warp operations, printing and faults. */
#include "codegen/print/printer.h"

static void print_atomic(struct printer *printer, const struct stmt *stmt)
{
    krn_type type = stmt->operands[1]->type;
    if (races_print_atomic(printer, stmt))
        return;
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

/* In the text of a print, a byte 2 starts a conversion that lacks only its length, and two stand for that byte itself.
 * `at` is just after it. Returns the conversion's last letter. */
static const char *print_specified(struct printer *printer, const char *at, krn_type type)
{
    int length = (int)strspn(at, "+- #.0123456789");
    bool is_long = type_size(type) == 8 && (type_is_whole(type) || !printer->is_cuda);
    text_format(printer->out, "%%%.*s%s%c", length, at, !is_long ? "" : printer->is_cuda ? "ll" : "l", at[length]);
    return at + length;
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
        if (*at == 2 && *++at != 2) {
            at = print_specified(printer, at, stmt->operands[operand++]->type);
            continue;
        }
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

/* Only the first thread to fail describes its fault: by its site, its three indices, and `values` numbers for the
 * message. A helper that `finds_thread` is not given the indices. */
static const char *fault_helper(struct printer *printer, int values, bool finds_thread)
{
    const char *name = arena_format(printer->arena, "krn_fail%s_%d", finds_thread ? "" : "_at", values);
    if (!helper_is_new(printer, name))
        return name;
    struct text *out = &printer->helpers;
    const char *word = type_spelling(printer, KRN_INT64, 0), *space = printer->dialect->spaces[SPACE_GLOBAL];
    text_format(out, "%svoid %s(%s%s *fault, int site", printer->dialect->function, name, space, word);
    for (int axis = 0; axis < 3 && !finds_thread; axis++)
        text_format(out, ", %s %c", word, 'x' + axis);
    for (int i = 0; i < values; i++)
        text_format(out, ", %s value%d", word, i);
    text_add(out, ")");
    lines_fold_last(out);
    text_format(out, "\n{\n    if (%s((%sint *)fault, 0, site) == 0) {\n",
                printer->is_cuda ? "atomicCAS" : "atomic_cmpxchg", space);
    for (int axis = 0; axis < 3; axis++) {
        char letter = (char)('x' + axis);
        text_format(out, "        fault[%d] = ", FAULT_THREAD + axis);
        if (finds_thread)
            text_format(out, "(long long)blockIdx.%c * blockDim.%c + threadIdx.", letter, letter);
        text_format(out, "%c;\n", letter);
    }
    for (int i = 0; i < values; i++)
        text_format(out, "        fault[%d] = value%d;\n", FAULT_VALUES + i, i);
    text_add(out, "    }\n}\n\n");
    return name;
}

static const struct expr *under_casts(const struct expr *expr)
{
    while (expr_is_op(expr, OP_CAST))
        expr = expr->operands[0];
    return expr;
}

static bool is_global_index(const struct expr *expr, int axis)
{
    return expr->kind == EXPR_THREAD && expr->thread.query == THREAD_GLOBAL && expr->thread.axis == axis;
}

static void print_fault(struct printer *printer, const struct stmt *stmt)
{
    struct text *out = printer->out;
    int count = stmt->count - !stmt->exception;
    /* OpenCL's indices are short enough to write each time. */
    bool finds_thread = printer->is_cuda;
    for (int axis = 0; axis < 3; axis++)
        finds_thread &= is_global_index(under_casts(stmt->operands[axis]), axis);
    text_format(out, "%s(fault, ", fault_helper(printer, count - 3, finds_thread));
    if (stmt->exception) {
        PUSH(printer->arena, printer->fault_sites,
             (struct fault_site){position_place(printer->arena, stmt->position), stmt->text, stmt->exception});
        text_add_integer(out, printer->fault_sites.count);
    } else {
        print_expr(printer, stmt->operands[count], PRECEDENCE_CONVERTED);
    }
    for (int i = finds_thread ? 3 : 0; i < count; i++) {
        const struct expr *index = under_casts(stmt->operands[i]);
        text_add(out, ", ");
        print_expr(printer, !printer->is_cuda && i < 3 && is_global_index(index, i) ? index : stmt->operands[i],
                   PRECEDENCE_CONVERTED);
    }
    text_add(out, ")");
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

static const char *fence_flags(const struct printer *printer)
{
    return writes_global(printer->kernel) ? "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE" : "CLK_LOCAL_MEM_FENCE";
}

static void print_fence(struct printer *printer, enum fence_scope scope)
{
    static const char *const cuda[FENCE_SCOPE_COUNT] = {
        [FENCE_BLOCK] = "__threadfence_block",
        [FENCE_DEVICE] = "__threadfence",
        [FENCE_SYSTEM] = "__threadfence_system",
    };
    if (printer->is_cuda)
        text_format(printer->out, "%s()", cuda[scope]);
    else if (scope == FENCE_BLOCK)
        text_format(printer->out, "mem_fence(%s)", fence_flags(printer));
    else
        text_format(printer->out, "%s()", helper(printer, "device_fence", TYPE_NONE, 0));
}

/* A helper stands in where CUDA has no function for an operation. */
static void print_warp(struct printer *printer, const struct stmt *stmt)
{
    static const struct {
        const char *function, *helper;
    } spellings[WARP_OPERATION_COUNT] = {
        [WARP_LANE] = {.helper = "lane_id"},
        [WARP_LANES_BELOW] = {.helper = "lanes_below"},
        [WARP_ACTIVE_LANES] = {.function = "__activemask"},
        [WARP_SLEEP] = {.function = "__nanosleep"},
        [WARP_BARRIER] = {.function = "__syncwarp"},
        [WARP_SHUFFLE] = {.function = "__shfl_sync"},
        [WARP_SHUFFLE_UP] = {.function = "__shfl_up_sync"},
        [WARP_SHUFFLE_DOWN] = {.function = "__shfl_down_sync"},
        [WARP_SHUFFLE_XOR] = {.function = "__shfl_xor_sync"},
        [WARP_BALLOT] = {.function = "__ballot_sync"},
        [WARP_ANY] = {.function = "__any_sync"},
        [WARP_ALL] = {.function = "__all_sync"},
        [WARP_AGREE] = {.function = "__uni_sync"},
        [WARP_MATCH_ANY] = {.function = "__match_any_sync"},
    };
    const char *function = printer->is_cuda ? spellings[stmt->warp].function : warp_helper(printer, stmt->warp);
    text_format(printer->out, "%s(", function ? function : helper(printer, spellings[stmt->warp].helper, TYPE_NONE, 0));
    print_arguments(printer, stmt->count, stmt->operands);
    text_add(printer->out, ")");
}

void print_effect(struct printer *printer, const struct stmt *stmt, int depth)
{
    (void)depth;
    switch (stmt->effect) {
    case EFFECT_ATOMIC_ADD:
    case EFFECT_ATOMIC_AND:
    case EFFECT_ATOMIC_OR:
    case EFFECT_ATOMIC_XOR:
    case EFFECT_ATOMIC_MIN:
    case EFFECT_ATOMIC_MAX:
    case EFFECT_ATOMIC_NAN_MIN:
    case EFFECT_ATOMIC_NAN_MAX:
    case EFFECT_ATOMIC_INCREMENT:
    case EFFECT_ATOMIC_DECREMENT:
    case EFFECT_ATOMIC_EXCHANGE:
    case EFFECT_ATOMIC_READ:
    case EFFECT_ATOMIC_COMPARE:
        print_atomic(printer, stmt);
        break;
    case EFFECT_BARRIER:
        if (printer->is_cuda)
            text_add(printer->out, "__syncthreads()");
        else
            text_format(printer->out, "barrier(%s)", fence_flags(printer));
        break;
    case EFFECT_BARRIER_COUNT:
        print_vote(printer, stmt);
        break;
    case EFFECT_GRID_BARRIER:
        printer->uses_grid_barrier = true;
        text_format(printer->out, "%s()", helper(printer, "grid_barrier", TYPE_NONE, 0));
        break;
    case EFFECT_FENCE:
        print_fence(printer, stmt->fence);
        break;
    case EFFECT_PREFETCH:
        print_prefetch(printer, stmt->operands[0]);
        break;
    case EFFECT_TRANSPOSE:
        print_transposition(printer, stmt);
        break;
    case EFFECT_WARP:
        print_warp(printer, stmt);
        break;
    case EFFECT_HAS_FAILED:
        /* The kernel has the parameter only if it has a site, and its own may all have been proved idle. */
        PUSH(printer->arena, printer->fault_sites,
             (struct fault_site){position_place(printer->arena, stmt->position), "", "RuntimeError"});
        text_format(printer->out, "%s(fault)", helper(printer, "has_failed", TYPE_NONE, 0));
        break;
    case EFFECT_PRINT:
        printer->prints = true;
        print_formats(printer, stmt, 0, 0);
        break;
    case EFFECT_FAULT:
        print_fault(printer, stmt);
        break;
    }
}
