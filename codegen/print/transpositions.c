/* The functions that move a stretch of 16 rows to or from a tile, which holds a vector for each column. They stay out
 * of line, since each takes a driver a quarter as long to compile as an empty kernel.
 *
 * Eight rows go at a time, as a cache holds no more lines whose addresses are a large power of two apart. A piece is
 * four elements of each, which two rounds of shuffles within 128 bits transpose. A processor does not follow so many
 * streams by itself, so each piece asks for as much of the next stretch as it moves.
 *
 * In their text $T is the element's type, $4 and $8 its unaligned vectors, and $A the elements in a cache's line. */
#include "codegen/print/printer.h"

static const char opening[] = "    int whole = length & -4;\n"
                              "    #pragma unroll 1\n"
                              "    for (int lane = 0; lane < 16; lane += 8) {\n"
                              "        const int *own = starts_lanes + lane;\n"
                              "        long r0 = own[0], r1 = own[1], r2 = own[2], r3 = own[3], r4 = own[4], r5 = "
                              "own[5], r6 = own[6], r7 = own[7];\n"
                              "        #pragma unroll 1\n"
                              "        for (long at = 0; at < whole; at += 4) {\n"
                              "            for (int further = 0; further < 32; further += $A)\n"
                              "                __builtin_prefetch((const void *)(size_t)(array + own[at >> 3 & 7] + 64 "
                              "+ (at & 4) * 8 + further));\n"
                              "            $T *column = tile + at * 16 + lane;\n";

#define SHUFFLES \
    "            $T8 e = __builtin_shufflevector(a, b, 0, 8, 1, 9, 4, 12, 5, 13);\n" \
    "            $T8 f = __builtin_shufflevector(a, b, 2, 10, 3, 11, 6, 14, 7, 15);\n" \
    "            $T8 g = __builtin_shufflevector(c, d, 0, 8, 1, 9, 4, 12, 5, 13);\n" \
    "            $T8 h = __builtin_shufflevector(c, d, 2, 10, 3, 11, 6, 14, 7, 15);\n" \
    "            a = __builtin_shufflevector(e, g, 0, 1, 8, 9, 4, 5, 12, 13);\n" \
    "            b = __builtin_shufflevector(e, g, 2, 3, 10, 11, 6, 7, 14, 15);\n" \
    "            c = __builtin_shufflevector(f, h, 0, 1, 8, 9, 4, 5, 12, 13);\n" \
    "            d = __builtin_shufflevector(f, h, 2, 3, 10, 11, 6, 7, 14, 15);\n"

static const char *const pieces[] = {
    "            $T8 a = ($T8)(*(__global $4 *)(array + at + r0), *(__global $4 *)(array + at + r4));\n"
    "            $T8 b = ($T8)(*(__global $4 *)(array + at + r1), *(__global $4 *)(array + at + r5));\n"
    "            $T8 c = ($T8)(*(__global $4 *)(array + at + r2), *(__global $4 *)(array + at + r6));\n"
    "            $T8 d = ($T8)(*(__global $4 *)(array + at + r3), *(__global $4 *)(array + at + r7));\n" SHUFFLES
    "            *($8 *)column = a, *($8 *)(column + 16) = b;\n"
    "            *($8 *)(column + 32) = c, *($8 *)(column + 48) = d;\n",

    "            $T8 a = *($8 *)column, b = *($8 *)(column + 16);\n"
    "            $T8 c = *($8 *)(column + 32), d = *($8 *)(column + 48);\n" SHUFFLES
    "            *(__global $4 *)(array + at + r0) = a.lo, *(__global $4 *)(array + at + r4) = a.hi;\n"
    "            *(__global $4 *)(array + at + r1) = b.lo, *(__global $4 *)(array + at + r5) = b.hi;\n"
    "            *(__global $4 *)(array + at + r2) = c.lo, *(__global $4 *)(array + at + r6) = c.hi;\n"
    "            *(__global $4 *)(array + at + r3) = d.lo, *(__global $4 *)(array + at + r7) = d.hi;\n"};

static const char rest[] = "        }\n"
                           "    }\n"
                           "    #pragma clang loop vectorize(disable) unroll(disable)\n"
                           "    for (int place = whole * 16; place < length * 16; place++)\n";

static const char *const elements[] = {"        tile[place] = array[starts_lanes[place & 15] + (place >> 4)];\n}\n",
                                       "        array[starts_lanes[place & 15] + (place >> 4)] = tile[place];\n}\n"};

static void expand(struct printer *printer, struct text *out, krn_type type, const char *text)
{
    for (; *text; text++) {
        if (*text != '$')
            text_append(out, text, 1);
        else if (*++text == 'A')
            text_add_integer(out, 64 / type_size(type));
        else
            text_add(out,
                     *text == 'T' ? type_spelling(printer, type, 0) : unaligned_vector(printer, type, *text - '0'));
    }
}

static const char *transposition_helper(struct printer *printer, const struct memory *array, bool stores)
{
    const char *name = arena_format(printer->arena, "krn_%s_rows%s_%s", stores ? "store" : "load",
                                    array->aliased ? "_aliased" : "", krn_type_name(array->type));
    if (!helper_is_new(printer, name))
        return name;
    struct text *out = &(struct text){.arena = printer->arena};
    text_format(
        out,
        "static __attribute__((noinline)) void %s(__global %s%s *array, int16 starts, %s *tile, int length)\n{\n%s",
        name, stores ? "" : "const ", element_spelling(printer, array, array->type, 0),
        type_spelling(printer, array->type, 0), pocl_stay_out_of_line(printer));
    add_lanes(printer, out, "starts", KRN_INT32, 16);
    const char *const parts[] = {opening, pieces[stores], rest, elements[stores]};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        expand(printer, out, array->type, parts[i]);
    add_function(printer, out);
    return name;
}

void print_transposition(struct printer *printer, const struct stmt *stmt)
{
    const struct expr *load = stmt->operands[1];
    bool stores = load->memory->space == SPACE_PRIVATE;
    const struct memory *array = stores ? stmt->memory : load->memory, *tile = stores ? load->memory : stmt->memory;
    print_between(printer, "", transposition_helper(printer, array, stores), "(");
    print_between(printer, "", printer->memory_names[array->id], ", ");
    print_expr(printer, stores ? stmt->operands[0] : load->operands[0], PRECEDENCE_ANY);
    text_add(printer->out, ", ");
    print_pointer(printer, tile, tile->type, stores ? load->operands[0] : stmt->operands[0]);
    text_add(printer->out, ", ");
    print_expr(printer, stmt->operands[2], PRECEDENCE_ANY);
    text_add(printer->out, ")");
}
