/* Loads and stores that only some lanes of a CPU's vector make. */
#include "codegen/print/printer.h"

struct masked {
    struct printer *printer;
    struct text *out;
    const struct memory *memory;
    krn_type type;
    const struct expr *offset;
    bool stores;
    int width;
};

/* The element at an offset from `array`, which may be a record's field. */
static const char *element_at(const struct masked *masked, const char *offset)
{
    struct printer *printer = masked->printer;
    const char *element = element_spelling(printer, masked->memory, masked->type, 0);
    if (text_equal(element, element_spelling(printer, masked->memory, masked->memory->type, 0)))
        return arena_format(printer->arena, "array[%s]", offset);
    return arena_format(printer->arena, "*(%s%s%s *)(array + %s)", printer->dialect->spaces[masked->memory->space],
                        masked->stores ? "" : "const ", element, offset);
}

static const char *lane_bits_helper(struct printer *printer, int width)
{
    struct text *out = &printer->helpers;
    if (!helper_is_new(printer, "krn_lane_bits"))
        return "krn_lane_bits";
    text_format(out, "static int krn_lane_bits(int%d mask)\n{\n    int%d of%d = mask & (int%d)(1", width, width, width,
                width);
    for (int lane = 1; lane < width; lane++)
        text_format(out, ", %d", 1 << lane);
    text_add(out, ");\n");
    for (; width > 2; width /= 2)
        text_format(out, "    int%d of%d = of%d.lo | of%d.hi;\n", width / 2, width / 2, width, width);
    text_add(out, "    return of2.lo | of2.hi;\n}\n\n");
    return "krn_lane_bits";
}

/* Clang makes one masked instruction of the loop over all lanes, where the processor has that. Elsewhere it would make
 * a branch for each, which is slow to compile and hard to predict, so the loop visits only the lanes that count. */
static void add_loop(const struct masked *masked, bool is_one_instruction)
{
    struct printer *printer = masked->printer;
    struct text *out = masked->out;
    const char *element = element_at(masked, masked->offset->width ? "offset_lanes[lane]" : "lane");
    if (masked->offset->width)
        add_lanes(printer, out, "offset", masked->offset->type, masked->width);
    if (!masked->stores)
        text_format(out, "    %s value = 0;\n", storage_spelling(printer, masked->type, masked->width));
    add_lanes(printer, out, "value", masked->type, masked->width);
    if (is_one_instruction) {
        add_lanes(printer, out, "mask", KRN_INT32, masked->width);
        text_format(out, "    #pragma clang loop vectorize_width(%d) unroll(disable)\n", masked->width);
        text_format(out, "    for (int lane = 0; lane < %d; lane++) {\n", masked->width);
        text_format(out,
                    masked->stores ? "        if (mask_lanes[lane])\n            %s = value_lanes[lane];\n"
                                   : "        value_lanes[lane] = mask_lanes[lane] ? %s : 0;\n",
                    element);
    } else {
        text_format(out, "    #pragma unroll 1\n    for (int bits = %s(mask); bits; bits &= bits - 1) {\n",
                    lane_bits_helper(printer, masked->width));
        text_add(out, "        int lane = __builtin_ctz(bits);\n");
        text_format(out, masked->stores ? "        %s = value_lanes[lane];\n" : "        value_lanes[lane] = %s;\n",
                    element);
    }
    text_add(out, "    }\n");
    if (!masked->stores)
        text_format(out, "    return *(%s *)value_lanes;\n", unaligned_vector(printer, masked->type, masked->width));
}

/* Most masks are full, and a masked store is slow on many processors even then. */
static void add_full_case(const struct masked *masked)
{
    struct printer *printer = masked->printer;
    const char *space = printer->dialect->spaces[masked->memory->space];
    const char *vector = unaligned_vector(printer, masked->type, masked->width);
    text_format(masked->out, "    if (!%s(~mask))", any_lane_helper(printer, KRN_INT32, masked->width));
    if (masked->stores)
        text_format(masked->out, " {\n        *(%s%s *)array = value;\n        return;\n    }\n", space, vector);
    else
        text_format(masked->out, "\n        return *(%sconst %s *)array;\n", space, vector);
}

/* If any lane counts, the array has a first element, which the others load in place of a branch. */
static void add_gather(const struct masked *masked)
{
    struct printer *printer = masked->printer;
    struct text *out = masked->out, *outer = printer->out;
    const char *vector = storage_spelling(printer, masked->type, masked->width);
    text_format(out, "    if (!%s(mask))\n        return 0;\n    offset &= ",
                any_lane_helper(printer, KRN_INT32, masked->width));
    printer->out = out;
    print_conversion_start(printer, masked->offset->type, masked->width);
    text_format(out, "mask);\n    %s value = (%s)(", vector, vector);
    for (int lane = 0; lane < masked->width; lane++)
        print_between(printer,
                      !lane      ? ""
                      : lane % 4 ? ", "
                                 : ",\n            ",
                      element_at(masked, arena_format(printer->arena, "offset.s%x", lane)), "");
    text_add(out, ");\n    return ");
    print_conversion_start(printer, type_integer(type_size(masked->type), true), masked->width);
    text_format(out, "mask) ? value : (%s)0;\n", vector);
    printer->out = outer;
}

static void add_body(const struct masked *masked)
{
    bool has_all_forms = masked->printer->kernel->request->target->has_wide_vectors;
    bool is_dense = !masked->offset->width, is_wide = type_size(masked->type) >= 4;
    if (!has_all_forms && is_dense && (masked->stores || !is_wide))
        add_full_case(masked);
    if (!has_all_forms && !is_dense && !masked->stores)
        add_gather(masked);
    else
        add_loop(masked, has_all_forms || (is_dense && is_wide));
}

static const char *masked_access_helper(const struct masked *masked)
{
    static const char *const verbs[2][2] = {{"load", "store"}, {"gather", "scatter"}};
    struct printer *printer = masked->printer;
    const struct memory *memory = masked->memory;
    bool is_field = masked->type != memory->type;
    const char *vector = storage_spelling(printer, masked->type, masked->width);
    const char *offsets = masked->offset->width ? type_spelling(printer, masked->offset->type, masked->width) : NULL;
    const char *element = element_spelling(printer, memory, offsets ? memory->type : masked->type, 0);
    const char *name =
        arena_format(printer->arena, "krn_masked_%s%s%s_%s%s%s%s%s", verbs[offsets != NULL][masked->stores],
                     memory->space == SPACE_CONSTANT  ? "_constant"
                     : memory->space == SPACE_PRIVATE ? "_private"
                                                      : "",
                     memory->aliased ? "_aliased" : "", vector, offsets ? "_at_" : "", offsets ? offsets : "",
                     is_field ? "_in_" : "", is_field ? krn_type_name(memory->type) : "");
    if (!helper_is_new(printer, name))
        return name;
    struct text *out = masked->out;
    text_format(out, "static %s %s(%s%s%s *array, ", masked->stores ? "void" : vector, name,
                printer->dialect->spaces[memory->space], masked->stores ? "" : "const ", element);
    if (offsets)
        text_format(out, "%s offset, ", offsets);
    if (masked->stores)
        text_format(out, "%s value, ", vector);
    text_format(out, "int%d mask)\n{\n", masked->width);
    add_body(masked);
    text_add(out, "}\n");
    add_function(printer, out);
    return name;
}

void print_masked_access(struct printer *printer, const struct memory *memory, krn_type type, int count,
                         struct expr *const *operands)
{
    struct expr *offset = operands[0], *mask = operands[count - 1];
    struct masked masked = {printer,    &(struct text){.arena = printer->arena}, memory, type, offset, count > 2,
                            mask->width};
    print_between(printer, "", masked_access_helper(&masked), "(");
    if (offset->width) {
        print_between(printer, "", printer->memory_names[memory->id], ", ");
        print_arguments(printer, count, operands);
    } else {
        print_pointer(printer, memory, type, offset);
        text_add(printer->out, ", ");
        print_arguments(printer, count - 1, operands + 1);
    }
    text_add(printer->out, ")");
}
