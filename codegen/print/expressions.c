/* Types and expressions. A 16-bit float is held in a float, and a vector of booleans in ints that are 0 or -1. */
#include <math.h>

#include "codegen/print/conversions.h"

const char *type_spelling(struct printer *printer, krn_type type, int width)
{
    static const char *const vectors[] = {"",       "int",  "char",  "short", "int",   "long",  "uchar",
                                          "ushort", "uint", "ulong", "float", "float", "double"};
    _Static_assert(COUNT_OF(vectors) == KRN_FLOAT64 + 1, "one for each real type");
    type = type_working(type);
    printer->uses_float64 |= type == KRN_FLOAT64;
    if (!width)
        return printer->dialect->types[type];
    bool is_long = printer->is_cuda && (type == KRN_INT64 || type == KRN_UINT64);
    return arena_format(printer->arena, "%s%s%d", vectors[type], is_long ? "long" : "", width);
}

const char *storage_spelling(struct printer *printer, krn_type type, int width)
{
    return type_spelling(printer, storage_type(type), width);
}

const char *element_spelling(struct printer *printer, const struct memory *memory, krn_type type, int width)
{
    /* NVRTC draws no conclusions from types, and C draws none from bytes. */
    bool is_aliased = memory->aliased && !printer->is_cuda && type_size(type) > 1;
    if (width && printer->kernel->request->target->is_cpu && !printer->is_cuda)
        return unaligned_vector(printer, type, width);
    const char *plain = storage_spelling(printer, type, width);
    if (!is_aliased)
        return plain;
    const char *name = arena_format(printer->arena, "krn_aliased_%s", plain);
    if (helper_is_new(printer, name))
        text_format(&printer->helpers, "typedef %s __attribute__((may_alias)) %s;\n\n", plain, name);
    return name;
}

void print_between(struct printer *printer, const char *before, const char *text, const char *after)
{
    text_add(printer->out, before);
    text_add(printer->out, text);
    text_add(printer->out, after);
}

void print_arguments(struct printer *printer, int count, struct expr *const *operands)
{
    for (int i = 0; i < count; i++) {
        text_add(printer->out, i ? ", " : "");
        print_expr(printer, operands[i], PRECEDENCE_ANY);
    }
}

static void print_call(struct printer *printer, const char *name, int count, struct expr *const *operands)
{
    text_add(printer->out, name);
    text_add(printer->out, "(");
    print_arguments(printer, count, operands);
    text_add(printer->out, ")");
}

/* For a function that is not overloaded, so that C converts each argument to its parameter's type. */
static void print_typed_call(struct printer *printer, const char *name, const struct expr *call)
{
    print_between(printer, "", name, "(");
    for (int i = 0; i < call->count; i++) {
        text_add(printer->out, i ? ", " : "");
        print_expr(printer, call->operands[i], call->width ? PRECEDENCE_ANY : PRECEDENCE_CONVERTED);
    }
    text_add(printer->out, ")");
}

static void print_load(struct printer *printer, const struct expr *load)
{
    if (load->count > 1) {
        print_masked_access(printer, load->memory, load->type, load->count, load->operands);
        return;
    }
    if (type_is_half(load->type))
        text_format(printer->out, "%s(", helper_from_half(printer, load->type));
    print_element(printer, load->memory, load->type, load->width, load->operands[0]);
    text_add(printer->out, type_is_half(load->type) ? ")" : "");
}

static void print_real(struct printer *printer, const struct expr *constant)
{
    bool single = constant->type != KRN_FLOAT64;
    double value = constant->real;
    printer->uses_float64 |= !single;
    if (isfinite(value)) {
        size_t start = printer->out->length;
        text_add_real(printer->out, value, single);
        text_add(printer->out, strpbrk(text_string(printer->out) + start, ".e") ? "" : ".0");
        text_add(printer->out, single ? "f" : "");
        return;
    }
    text_format(printer->out, "%s%s", signbit(value) && !isnan(value) ? "-" : "", single ? "" : "(double)");
    const char *name = isnan(value) ? "NAN" : "INFINITY";
    /* NVRTC has no math.h. */
    if (printer->is_cuda && helper_is_new(printer, name))
        text_format(&printer->helpers, "#ifndef %s\n#define %s __int_as_float(%s)\n#endif\n\n", name, name,
                    isnan(value) ? "0x7FC00000" : "0x7F800000");
    text_add(printer->out, name);
}

/* Whether an unsigned constant is likelier a pattern of bits than an amount. */
static bool is_pattern(const struct expr *constant)
{
    return type_is_unsigned(constant->type) && constant->range.low >= 1 << 24 && constant->range.low % 1000;
}

static void print_integer(struct printer *printer, const struct expr *constant, bool converted)
{
    krn_type type = constant->type;
    wide_int value = constant->range.low;
    const char *size = type_size(type) == 8 ? printer->dialect->suffix64 : "";
    if (type == KRN_BOOL)
        text_add(printer->out, value ? "true" : "false");
    else if (value == type_lowest(type) && value <= INT32_MIN)
        text_format(printer->out, "(%lld%s - 1)", (long long)value + 1, size);
    else if (type_size(type) < 4 && !converted)
        text_format(printer->out, "(%s)%d", type_spelling(printer, type, 0), (int)value);
    else if (is_pattern(constant) && converted && value <= INT32_MAX)
        text_format(printer->out, "0x%X", (unsigned)value);
    else if (is_pattern(constant))
        text_format(printer->out, "0x%llXU%s", (unsigned long long)value, size);
    else if (type == KRN_INT32 || (converted && value > INT32_MIN && value <= INT32_MAX))
        text_add_integer(printer->out, (int64_t)value);
    else if (type_is_signed(type))
        text_format(printer->out, "%lld%s", (long long)value, size);
    else
        text_format(printer->out, "%lluU%s", (unsigned long long)value, size);
}

/* The built-in indices are unsigned, so arithmetic on them needs a cast. */
static enum precedence print_thread(struct printer *printer, const struct expr *query, krn_type type, bool converted)
{
    static const struct {
        const char *cuda, *opencl;
    } spellings[THREAD_QUERY_COUNT] = {
        [THREAD_GLOBAL] = {"blockIdx", "global_id"},      [THREAD_LOCAL] = {"threadIdx", "local_id"},
        [THREAD_GROUP] = {"blockIdx", "group_id"},        [THREAD_BLOCK_SIZE] = {"blockDim", "local_size"},
        [THREAD_GROUP_COUNT] = {"gridDim", "num_groups"}, [THREAD_GRID_SIZE] = {"gridDim", "global_size"},
    };
    struct text *out = printer->out;
    char axis = (char)('x' + query->thread.axis);
    bool is_product =
        printer->is_cuda && (query->thread.query == THREAD_GLOBAL || query->thread.query == THREAD_GRID_SIZE);
    bool is_wide = type_size(type) == 8;
    bool casts = (is_product && is_wide) || (!converted && !(printer->is_cuda && type == KRN_UINT32));
    bool encloses = is_product && casts && !is_wide;
    if (casts)
        text_format(out, "(%s)%s", type_spelling(printer, type, 0), encloses ? "(" : "");
    if (printer->is_cuda)
        text_format(out, "%s.%c", spellings[query->thread.query].cuda, axis);
    else
        text_format(out, "get_%s(%d)", spellings[query->thread.query].opencl, query->thread.axis);
    if (is_product)
        text_format(out, " * blockDim.%c", axis);
    if (is_product && query->thread.query == THREAD_GLOBAL)
        text_format(out, " + threadIdx.%c", axis);
    text_add(out, encloses ? ")" : "");
    return is_product && !encloses ? PRECEDENCE_SUM : PRECEDENCE_UNARY;
}

/* A block's own indices and sizes are the same numbers in any type of 32 bits or more. */
static const struct expr *thread_under(const struct expr *cast)
{
    const struct expr *operand = cast->operands[0];
    if (!type_is_integer(cast->type) || type_size(cast->type) < 4)
        return NULL;
    if (operand->kind == EXPR_THREAD)
        return operand;
    if (!expr_is_op(operand, OP_CAST) || operand->type != KRN_INT32 || operand->operands[0]->kind != EXPR_THREAD)
        return NULL;
    const struct expr *query = operand->operands[0];
    bool is_local = query->thread.query == THREAD_LOCAL || query->thread.query == THREAD_BLOCK_SIZE;
    return is_local || (query->thread.query != THREAD_GLOBAL && query->thread.query != THREAD_GRID_SIZE &&
                        interval_fits(query->range, KRN_INT32))
               ? query
               : NULL;
}

static enum precedence print_bare(struct printer *printer, const struct expr *expr, bool converted);

static enum precedence print_cast(struct printer *printer, const struct expr *cast, bool converted)
{
    struct expr *operand = cast->operands[0];
    const struct expr *query = thread_under(cast), *word = conversion_masked_word(cast);
    struct text *out = printer->out;
    if (query)
        return print_thread(printer, query, cast->type, converted);
    if ((converted && conversion_is_implied(cast)) ||
        (!cast->width && cast->type == KRN_FLOAT32 && type_is_half(operand->type))) {
        printer->uses_float64 |= cast->type == KRN_FLOAT64;
        return print_bare(printer, operand, false);
    }
    if (word) {
        print_expr(printer, word, PRECEDENCE_UNARY);
        text_add(out, operand->type == KRN_UINT8 ? " & 0xFFU" : " & 0xFFFFU");
        return PRECEDENCE_BITS;
    }
    if (cast->type == KRN_BFLOAT16) {
        print_call(printer, helper_round_bfloat(printer, operand->type), 1, &operand);
    } else if (cast->type == KRN_FLOAT16) {
        text_format(out, "%s(", helper_from_half(printer, cast->type));
        print_call(printer, helper_to_half(printer, cast->type, operand->type), 1, &operand);
        text_add(out, ")");
    } else if (cast->width) {
        print_conversion_start(printer, cast->type, cast->width);
        text_add(out, operand->type == KRN_BOOL ? "-" : "");
        print_expr(printer, operand, operand->type == KRN_BOOL ? PRECEDENCE_POSTFIX : PRECEDENCE_ANY);
        text_add(out, ")");
    } else {
        print_between(printer, "(", type_spelling(printer, cast->type, 0), ")");
        print_expr(printer, operand, PRECEDENCE_UNARY);
    }
    return PRECEDENCE_UNARY;
}

const char *reinterpretation(struct printer *printer, krn_type from, krn_type to, int width)
{
    if (!printer->is_cuda)
        return arena_format(printer->arena, "as_%s", type_spelling(printer, to, width));
    if (type_is_float(to))
        return to == KRN_FLOAT32 ? "__uint_as_float" : "__longlong_as_double";
    if (type_is_float(from))
        return from == KRN_FLOAT32 ? "__float_as_uint" : "__double_as_longlong";
    return arena_format(printer->arena, "(%s)", type_spelling(printer, to, 0));
}

static void print_bitcast(struct printer *printer, const struct expr *cast)
{
    krn_type from = cast->operands[0]->type, to = cast->type;
    const char *name = type_is_half(to)     ? helper_from_half(printer, to)
                       : type_is_half(from) ? helper_to_half(printer, from, from)
                                            : reinterpretation(printer, from, to, cast->width);
    /* These give bits of one signedness only. */
    if (type_is_integer(to) && (type_is_half(from) || printer->is_cuda))
        print_between(printer, "(", type_spelling(printer, to, 0), ")");
    print_call(printer, name, 1, cast->operands);
}

static void print_math(struct printer *printer, const struct expr *call)
{
    const struct math_function *math = call->math;
    krn_type type = call->operands[0]->type;
    const char *name = !printer->is_cuda ? math->opencl : type_size(type) == 8 ? math->cuda64 : math->cuda32;
    if ((call->width && expr_has_domain(call)) || cpu_math_has(printer, call))
        name = math_helper(printer, call);
    else if (rounding_helper(printer, call))
        name = rounding_helper(printer, call);
    bool converts = call->width && type_size(type) != 4 && type_is_whole(call->type);
    /* OpenCL counts bits in the operand's type, and both give any non-zero int for true. */
    bool tests = math->rule == RULE_FLOAT_TEST && !call->width && text_equal(math->names, "signbit");
    if (converts)
        print_conversion_start(printer, KRN_INT32, call->width);
    else if (tests || (!printer->is_cuda && !call->width && type_is_integer(type)))
        text_add(printer->out, tests ? "(bool)" : "(int)");
    /* Of the targets' own functions, only CUDA's that end in f are not overloaded. */
    if (printer->is_cuda && type == KRN_FLOAT32 && math->rule == RULE_FLOAT)
        print_typed_call(printer, name, call);
    else
        print_call(printer, name, call->count, call->operands);
    text_add(printer->out, converts ? ")" : "");
}

static void print_written(struct printer *printer, struct written operand, enum precedence least)
{
    if (expr_is_integer(operand.expr))
        print_integer(printer, operand.expr, operand.is_converted);
    else
        print_expr(printer, operand.expr, least);
}

static bool is_mask(const struct expr *operation, struct written operand)
{
    return op_has(operation->op, TRAIT_BITWISE) && operand.is_converted && expr_is_integer(operand.expr) &&
           operand.expr->range.low >= 255 && operand.expr->range.low <= INT32_MAX;
}

/* In `threadIdx.x < 16` it does not matter that the index is unsigned. */
static bool compares_thread(const struct printer *printer, const struct expr *test)
{
    const struct expr *left = test->operands[0], *right = test->operands[1];
    return printer->is_cuda && op_is_comparison(test->op) && expr_is_op(left, OP_CAST) && left->type == KRN_INT32 &&
           left->operands[0]->kind == EXPR_THREAD && left->operands[0]->thread.query == THREAD_LOCAL &&
           expr_is_integer(right) && right->range.low >= 0;
}

/* Parentheses stay where a reader would want them: among bitwise operators, and around && inside ||. */
static enum precedence print_infix(struct printer *printer, const struct expr *expr, enum precedence own)
{
    bool converts = expr->width && own == PRECEDENCE_COMPARISON && type_size(expr->operands[0]->type) != 4;
    if (converts)
        print_conversion_start(printer, KRN_INT32, expr->width);
    struct written written[2];
    conversions_of_operands(expr, written);
    for (int i = 0; i < 2; i++) {
        const struct expr *operand = expr->operands[i];
        bool chains = (!i || own <= PRECEDENCE_AND) && expr_is_op(operand, expr->op) && own != PRECEDENCE_COMPARISON;
        enum precedence least = own == PRECEDENCE_BITS  ? PRECEDENCE_UNARY
                                : own == PRECEDENCE_OR  ? PRECEDENCE_COMPARISON
                                : own == PRECEDENCE_AND ? PRECEDENCE_COMPARISON
                                                        : own + (i || own == PRECEDENCE_COMPARISON);
        /* The parentheses of `(i / j) * x` show where the conversion is made. */
        if (written[i].is_converted && least == own)
            least++;
        if (is_mask(expr, written[i]))
            text_format(printer->out, "0x%X", (unsigned)written[i].expr->range.low);
        else if (!i && compares_thread(printer, expr))
            print_expr(printer, operand, PRECEDENCE_CONVERTED);
        else
            print_written(printer, written[i], chains ? own : least);
        if (!i)
            print_between(printer, " ", op_name(expr->op), " ");
    }
    text_add(printer->out, converts ? ")" : "");
    return converts ? PRECEDENCE_POSTFIX : own;
}

static enum precedence print_select(struct printer *printer, const struct expr *expr, bool converted)
{
    const struct expr *condition = expr->operands[0];
    int size = expr->type == KRN_BOOL ? 4 : type_size(expr->type);
    bool converts = condition->width && size != 4;
    if (converts)
        print_conversion_start(printer, type_integer(size, true), expr->width);
    print_expr(printer, condition, converts ? PRECEDENCE_ANY : PRECEDENCE_OR);
    text_add(printer->out, converts ? ")" : "");
    struct written written[2] = {{expr->operands[1], false}, {expr->operands[2], false}};
    if (!expr->width)
        conversions_of_operands(expr, written);
    if (!expr->width && converted && expr_is_integer(written[0].expr) && expr_is_integer(written[1].expr))
        written[0].is_converted = written[1].is_converted = true;
    text_add(printer->out, " ? ");
    print_written(printer, written[0], PRECEDENCE_OR);
    text_add(printer->out, " : ");
    print_written(printer, written[1], PRECEDENCE_ANY);
    /* C has widened both to int. */
    return PRECEDENCE_ANY;
}

static void print_pack(struct printer *printer, const struct expr *pack)
{
    if (print_shuffle(printer, pack))
        return;
    text_format(printer->out, printer->is_cuda ? "make_%s(" : "(%s)(", type_spelling(printer, pack->type, pack->width));
    for (int i = 0; i < (printer->is_cuda ? pack->width : pack->count); i++) {
        text_add(printer->out, i ? ", " : "");
        text_add(printer->out, pack->type == KRN_BOOL ? "-(int)" : "");
        print_expr(printer, pack->operands[i % pack->count],
                   pack->type == KRN_BOOL ? PRECEDENCE_UNARY : PRECEDENCE_ANY);
    }
    text_add(printer->out, ")");
}

static enum precedence print_lane(struct printer *printer, const struct expr *expr)
{
    int lane = (int)expr->operands[1]->range.low;
    print_expr(printer, expr->operands[0], PRECEDENCE_POSTFIX);
    if (expr->operands[0]->width <= 4)
        text_append(printer->out, &".x.y.z.w"[2 * (ptrdiff_t)lane], 2);
    else
        text_format(printer->out, ".s%x", lane);
    text_add(printer->out, expr->type == KRN_BOOL ? " != 0" : "");
    return expr->type == KRN_BOOL ? PRECEDENCE_COMPARISON : PRECEDENCE_POSTFIX;
}

static const char *function_for(struct printer *printer, const struct expr *expr)
{
    enum op op = expr->op;
    if (op == OP_ANY)
        return any_lane_helper(printer, KRN_INT32, expr->operands[0]->width);
    if (op == OP_FLOOR_DIVIDE || op == OP_MODULO || op == OP_WRAP)
        return helper(printer,
                      op == OP_WRAP     ? "wrap"
                      : op == OP_MODULO ? "modulo"
                                        : "floor_divide",
                      expr->type, expr->width);
    if (op != OP_ABS && type_is_float(expr->type) && printer->kernel->request->target->is_cpu)
        return helper(printer, op_name(op), expr->type, expr->width);
    if (type_is_float(expr->type))
        return arena_format(printer->arena, op == OP_FUSED ? "%s%s" : "f%s%s", op_name(op),
                            printer->is_cuda && expr->type != KRN_FLOAT64 ? "f" : "");
    /* CUDA's own leaves the lowest value undefined. */
    if (op == OP_ABS && expr->exact && printer->is_cuda && type_is_signed(expr->type))
        return expr->type == KRN_INT64 ? "llabs" : "abs";
    return op == OP_ABS ? helper(printer, "magnitude", expr->type, expr->width) : op_name(op);
}

static enum precedence print_operation(struct printer *printer, const struct expr *expr, bool converted)
{
    const char *own = expr->width ? vector_integer_helper(printer, expr) : NULL;
    if (own) {
        print_call(printer, own, expr->count, expr->operands);
        return PRECEDENCE_POSTFIX;
    }
    switch (expr->op) {
    case OP_CAST:
        return print_cast(printer, expr, converted);
    case OP_BITCAST:
        print_bitcast(printer, expr);
        return PRECEDENCE_UNARY;
    case OP_SELECT:
        return print_select(printer, expr, converted);
    case OP_PACK:
        print_pack(printer, expr);
        return PRECEDENCE_UNARY;
    case OP_LANE:
        return print_lane(printer, expr);
    case OP_NOT:
    case OP_NEGATE:
    case OP_INVERT:
        text_add(printer->out, op_name(expr->op));
        print_expr(printer, expr->operands[0],
                   expr_is_op(expr->operands[0], OP_NEGATE) ? PRECEDENCE_POSTFIX : PRECEDENCE_UNARY);
        return PRECEDENCE_UNARY;
    case OP_FLOOR_DIVIDE:
    case OP_MODULO:
    case OP_WRAP:
        print_typed_call(printer, function_for(printer, expr), expr);
        return PRECEDENCE_POSTFIX;
    case OP_MIN:
    case OP_MAX:
    case OP_ABS:
    case OP_FUSED:
    case OP_ANY:
        if (printer->is_cuda && expr->type == KRN_FLOAT32)
            print_typed_call(printer, function_for(printer, expr), expr);
        else
            print_call(printer, function_for(printer, expr), expr->count, expr->operands);
        return PRECEDENCE_POSTFIX;
    case OP_ADD:
    case OP_SUBTRACT:
        return print_infix(printer, expr, PRECEDENCE_SUM);
    case OP_MULTIPLY:
    case OP_DIVIDE:
    case OP_REMAINDER:
        return print_infix(printer, expr, PRECEDENCE_PRODUCT);
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT:
    case OP_BIT_AND:
    case OP_BIT_OR:
    case OP_BIT_XOR:
        return print_infix(printer, expr, PRECEDENCE_BITS);
    case OP_EQUAL:
    case OP_NOT_EQUAL:
    case OP_LESS:
    case OP_LESS_EQUAL:
    case OP_GREATER:
    case OP_GREATER_EQUAL:
        return print_infix(printer, expr, PRECEDENCE_COMPARISON);
    case OP_AND:
        return print_infix(printer, expr, PRECEDENCE_AND);
    case OP_OR:
        return print_infix(printer, expr, PRECEDENCE_OR);
    }
    return PRECEDENCE_ANY;
}

static enum precedence print_guarded_operation(struct printer *printer, const struct expr *expr, bool converted)
{
    const char *zero = pocl_hide_wrap(printer, expr);
    if (!zero)
        return print_operation(printer, expr, converted);
    print_between(printer, "(", type_spelling(printer, expr->type, 0), ")((");
    print_operation(printer, expr, false);
    print_between(printer, ") ^ ", zero, "())");
    return PRECEDENCE_UNARY;
}

static enum precedence print_bare(struct printer *printer, const struct expr *expr, bool converted)
{
    switch (expr->kind) {
    case EXPR_CONSTANT:
        if (type_is_float(expr->type))
            print_real(printer, expr);
        else
            print_integer(printer, expr, converted);
        return PRECEDENCE_UNARY;
    case EXPR_VARIABLE:
        text_add(printer->out, printer->variable_names[expr->variable->id]);
        break;
    case EXPR_THREAD:
        return print_thread(printer, expr, KRN_INT64, converted);
    case EXPR_OPERATION:
        return print_guarded_operation(printer, expr, converted);
    case EXPR_MATH:
        print_math(printer, expr);
        return PRECEDENCE_UNARY;
    case EXPR_LOAD:
        print_load(printer, expr);
        return PRECEDENCE_UNARY;
    case EXPR_CALL:
        print_typed_call(printer, printer->function_names[expr->function->id], expr);
        break;
    }
    return PRECEDENCE_POSTFIX;
}

void print_expr(struct printer *printer, const struct expr *expr, enum precedence least)
{
    struct text *out = printer->out;
    size_t start = out->length;
    if (print_bare(printer, expr, least == PRECEDENCE_CONVERTED) >= least)
        return;
    text_add(out, "))");
    memmove(out->data + start + 1, out->data + start, out->length - start - 2);
    out->data[start] = '(';
}
