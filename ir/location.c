/* Reads a flat offset as an element and a member. For elements of 32 bytes, i * 32 + 12 + k * 4 is element i, at byte
 * 12, with an inner index k whose stride is 4. */
#include "ir/compound.h"

/* Products of larger constants might overflow, and no member lies that far. */
enum { LARGEST_CONSTANT = 1 << 30 };

struct reader {
    struct arena *arena;
    int64_t size, unit; /* of an element and of what an offset counts, in bytes */
    krn_type type;      /* of the offset */
    location_opener *open;
    void *state;
};

/* Adding a negative constant reads better as a subtraction. */
struct expr *location_add(struct arena *arena, struct expr *sum, struct expr *term, int64_t times)
{
    if (expr_is_integer(term)) {
        times *= (int64_t)term->range.low;
        term = expr_integer(arena, sum->type, 1);
    }
    bool subtracts = times < 0 && !expr_is_value(sum, 0);
    term = expr_address(arena, OP_MULTIPLY, expr_cast(arena, sum->type, term),
                        expr_integer(arena, sum->type, subtracts ? -times : times));
    return expr_address(arena, subtracts ? OP_SUBTRACT : OP_ADD, sum, term);
}

/* sum += times * term, where the product counts bytes. */
static bool add_term(const struct reader *reader, struct location *sum, struct expr *term, int64_t times)
{
    if (times % reader->size == 0)
        sum->element = location_add(reader->arena, sum->element, term, times / reader->size);
    else if (sum->inner_count < MOST_INNER_INDICES)
        sum->inner[sum->inner_count++] = (struct inner_index){term, times};
    else
        return false;
    return true;
}

static bool is_small_constant(const struct expr *expr)
{
    return expr_is_integer(expr) && expr->range.low > -LARGEST_CONSTANT && expr->range.low < LARGEST_CONSTANT;
}

static bool add_expr(const struct reader *reader, struct location *sum, struct expr *expr, int64_t times);

/* One factor may be a whole number of elements, as a stride is. */
static bool add_product(const struct reader *reader, struct location *sum, struct expr *product, int64_t times)
{
    struct arena *arena = reader->arena;
    for (int side = 1; side >= 0; side--) {
        struct expr *factor = product->operands[side], *other = product->operands[!side];
        if (is_small_constant(factor))
            return add_expr(reader, sum, other, times * (int64_t)factor->range.low);
        struct location part = {.element = expr_integer(arena, reader->type, 0)};
        if (add_expr(reader, &part, factor, times) && !part.bytes && !part.inner_count) {
            other = expr_cast(arena, reader->type, other);
            return add_term(reader, sum,
                            expr_address(arena, OP_MULTIPLY, side ? other : part.element, side ? part.element : other),
                            reader->size);
        }
    }
    return add_term(reader, sum, product, times);
}

static bool add_expr(const struct reader *reader, struct location *sum, struct expr *expr, int64_t times)
{
    if (times <= -LARGEST_CONSTANT || times >= LARGEST_CONSTANT || expr->width)
        return false;
    if (expr_is_integer(expr)) {
        sum->bytes += is_small_constant(expr) ? times * (int64_t)expr->range.low : 0;
        return is_small_constant(expr) && sum->bytes > -LARGEST_CONSTANT && sum->bytes < LARGEST_CONSTANT;
    }
    if (times % reader->size == 0)
        return add_term(reader, sum, expr, times);
    struct location parts;
    if (expr->kind == EXPR_VARIABLE && times == reader->unit && reader->open &&
        reader->open(expr->variable, &parts, reader->state)) {
        sum->bytes += parts.bytes;
        bool fits = add_term(reader, sum, parts.element, reader->size);
        for (int i = 0; fits && i < parts.inner_count; i++)
            fits = add_term(reader, sum, parts.inner[i].index, parts.inner[i].stride);
        return fits;
    }
    /* Arithmetic that may wrap cannot be regrouped. */
    if (expr->kind != EXPR_OPERATION || !expr->exact)
        return add_term(reader, sum, expr, times);
    if (expr->op == OP_ADD || expr->op == OP_SUBTRACT)
        return add_expr(reader, sum, expr->operands[0], times) &&
               add_expr(reader, sum, expr->operands[1], expr->op == OP_ADD ? times : -times);
    return expr->op == OP_MULTIPLY ? add_product(reader, sum, expr, times) : add_term(reader, sum, expr, times);
}

bool location_of(struct arena *arena, const struct memory *memory, struct expr *offset, location_opener *open,
                 void *state, struct location *location)
{
    struct reader reader = {arena, memory->compound->size, type_size(memory->type), offset->type, open, state};
    *location = (struct location){.element = expr_integer(arena, offset->type, 0)};
    if (type_size(offset->type) < 4 || !type_is_signed(offset->type) ||
        !add_expr(&reader, location, offset, reader.unit))
        return false;
    int64_t within = (location->bytes % reader.size + reader.size) % reader.size;
    location->element = location_add(arena, location->element, expr_integer(arena, offset->type, 1),
                                     (location->bytes - within) / reader.size);
    location->bytes = within;
    return true;
}

struct expr *location_offset(struct arena *arena, const struct memory *memory, const struct location *location)
{
    int64_t unit = type_size(memory->type);
    krn_type type = location->element->type;
    struct expr *offset =
        location_add(arena, expr_integer(arena, type, 0), location->element, memory->compound->size / unit);
    for (int i = 0; i < location->inner_count; i++)
        offset = location_add(arena, offset, location->inner[i].index, location->inner[i].stride / unit);
    return location_add(arena, offset, expr_integer(arena, type, 1), location->bytes / unit);
}

int64_t location_place(const struct compound *compound, const struct location *location, krn_type type)
{
    int64_t place = 0, bytes = location->bytes;
    unsigned unplaced = (1U << location->inner_count) - 1;
    while (compound->kind != COMPOUND_NUMBER) {
        const struct member *member = compound->members;
        if (compound->kind == COMPOUND_ARRAY) {
            int64_t stride = member->compound->size;
            for (int i = 0; i < location->inner_count; i++)
                unplaced &= location->inner[i].stride % stride == 0 ? ~(1U << i) : ~0U;
            place += bytes / stride * member->compound->numbers;
            bytes %= stride;
        } else {
            for (; member + 1 < compound->members + compound->count && member[1].offset <= bytes; member++)
                place += member->compound->numbers;
            bytes -= member->offset;
            if (bytes < 0 || bytes >= member->compound->size)
                return -1;
        }
        compound = member->compound;
    }
    bool is_that_type = compound->type == type || (compound->type == KRN_BOOL && type == KRN_UINT8);
    return !bytes && !unplaced && is_that_type ? place : -1;
}
