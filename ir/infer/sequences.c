/* What can be iterated, unpacked or indexed by position. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

enum { LONGEST_SELECTION = 8, LONGEST_UNPACKED = 256 };

struct expr *sequence_length(struct inference *inference, struct value *sequence)
{
    struct value **items = sequence->items;
    if (sequence->kind == VALUE_TUPLE || sequence->kind == VALUE_VECTOR)
        return expr_int64(inference->arena, sequence->count);
    if (value_has_axes(sequence))
        return array_shape(sequence).extents[0]->expr;
    if (sequence->kind == VALUE_RANGE)
        return range_length(inference, items[0]->expr, items[1]->expr, items[2]->expr);
    if (sequence->kind == VALUE_INDICES) {
        struct expr *product = expr_int64(inference->arena, 1);
        for (int i = 0; i < sequence->count; i++)
            product = expr_binary(inference->arena, OP_MULTIPLY, product, items[i]->expr);
        return product;
    }
    if (sequence->kind != VALUE_ZIP && sequence->kind != VALUE_ENUMERATE)
        return NULL;
    struct expr *shortest = sequence_length(inference, items[0]);
    for (int i = 1; sequence->kind == VALUE_ZIP && i < sequence->count; i++)
        shortest = expr_binary(inference->arena, OP_MIN, shortest, sequence_length(inference, items[i]));
    return shortest;
}

/* A long tuple of constants becomes a table. NULL if it is anything else. */
static struct value *tuple_as_table(struct inference *inference, const struct value *tuple, struct expr *index)
{
    struct value *type = tuple->items[0];
    for (int i = 0; i < tuple->count; i++) {
        if (tuple->items[i]->kind != VALUE_SCALAR || tuple->items[i]->expr->kind != EXPR_CONSTANT)
            return NULL;
        type = number_unify(inference, type, tuple->items[i]);
    }
    size_t size = krn_type_size(type->type);
    char *data = arena_allocate(inference->arena, size * (size_t)tuple->count);
    for (int i = 0; i < tuple->count; i++) {
        const struct expr *item = number_cast(inference, tuple->items[i], type->type, false)->expr;
        number_write((struct number){.type = item->type, .integer = item->range.low, .real = item->real}, item->type,
                     data + size * (size_t)i);
    }
    struct memory *table = ir_memory(inference->kernel, "table", SPACE_CONSTANT, type->type, tuple->count);
    table->data = data;
    return value_scalar(inference, expr_load(inference->arena, table, type->type, 0, index), type->weak);
}

static struct value *tuple_item(struct inference *inference, struct value *tuple, struct expr *index,
                                struct position position)
{
    struct arena *arena = inference->arena;
    if (expr_is_integer(index))
        return tuple->items[index->range.low];
    struct value *chosen = tuple->count > LONGEST_SELECTION ? tuple_as_table(inference, tuple, index) : NULL;
    if (chosen)
        return chosen;
    if (!tuple->count || tuple->count > LONGEST_UNPACKED)
        return infer_fail(inference, position, "use an array", "a tuple of %d items can only be indexed by a constant",
                          tuple->count);
    index = infer_hold(inference, index, "index");
    chosen = tuple->items[tuple->count - 1];
    for (int i = tuple->count - 2; i >= 0 && chosen->kind != VALUE_CONFLICT; i--)
        chosen = value_select(inference, expr_binary(arena, OP_EQUAL, index, expr_int64(arena, i)), tuple->items[i],
                              value_shorten(inference, chosen));
    if (chosen->kind != VALUE_CONFLICT)
        return chosen;
    return infer_fail(inference, position, "index it by a constant, or loop over it",
                      "the items of %s have no common type", value_describe(inference, tuple));
}

struct value *sequence_item(struct inference *inference, struct value *sequence, struct expr *index,
                            struct position position)
{
    struct arena *arena = inference->arena;
    struct value **items = sequence->items;
    if (value_has_axes(sequence))
        return view_load(inference, array_at(inference, sequence, 1, &index));
    if (sequence->kind == VALUE_RANGE) {
        index = expr_binary(arena, OP_ADD, items[0]->expr, expr_binary(arena, OP_MULTIPLY, index, items[2]->expr));
        return value_scalar(inference, expr_cast(arena, sequence->type, index), false);
    }
    if (sequence->kind == VALUE_TUPLE || sequence->kind == VALUE_VECTOR)
        return tuple_item(inference, sequence, index, position);
    struct value *tuple = value_new(inference, VALUE_TUPLE, sequence->count, NULL);
    if (sequence->kind == VALUE_INDICES) {
        for (int i = tuple->count - 1; i >= 0; i--) {
            tuple->items[i] =
                value_scalar(inference, i ? expr_binary(arena, OP_MODULO, index, items[i]->expr) : index, false);
            index = expr_binary(arena, OP_FLOOR_DIVIDE, index, items[i]->expr);
        }
        return tuple;
    }
    for (int i = 0; i < tuple->count; i++) {
        bool counts = sequence->kind == VALUE_ENUMERATE && i == 0;
        tuple->items[i] = counts
                              ? value_scalar(inference, expr_binary(arena, OP_ADD, items[1]->expr, index), false)
                              : sequence_item(inference, items[sequence->kind == VALUE_ZIP ? i : 0], index, position);
        if (tuple->items[i] == value_error)
            return value_error;
    }
    return tuple;
}

static struct value *tuple_slice(struct inference *inference, struct value *tuple, struct value *slice,
                                 const struct node *node)
{
    for (int i = 0; i < 3; i++)
        if (!value_is_static(slice->items[i], OBJECT_NONE) &&
            (!value_is_constant(slice->items[i]) || (i == 2 && expr_is_value(slice->items[i]->expr, 0))))
            return infer_fail(inference, node->position, NULL,
                              "a tuple, a list or a vector can be sliced only by constants");
    /* Slicing a view of the positions applies Python's rules, which all fold. */
    struct declared_type type = {.element = KRN_INT64, .rank = 1};
    struct value *positions = view_dense(inference, "positions", SPACE_CONSTANT, type, (int64_t[]){tuple->count});
    positions = view_index(inference, positions, slice, node);
    struct value *part = value_new(inference, VALUE_TUPLE, (int)view_extent(positions, 0)->range.low, NULL);
    for (int i = 0; i < part->count; i++)
        part->items[i] =
            tuple->items[positions->items[VIEW_OFFSET]->expr->range.low + i * view_stride(positions, 0)->range.low];
    return tuple->is_list ? list_make(inference, part->count, part->items) : part;
}

struct expr *tuple_position(struct inference *inference, const struct value *tuple, const struct value *index,
                            const struct node *node)
{
    struct arena *arena = inference->arena;
    const char *name = infer_quote(inference, node_child(node, 0));
    if (!value_is_whole(index)) {
        infer_fail(inference, node->position,
                   index->kind == VALUE_TUPLE ? "give it one index at a time, or make it an array with np.array(...)"
                                              : NULL,
                   "an index of '%s' is %s, not an integer", name, value_describe(inference, index));
        return NULL;
    }
    struct expr *count = expr_int64(arena, tuple->count),
                *given = infer_hold(inference, expr_cast(arena, KRN_INT64, index->expr), "index");
    struct expr *outside =
        expr_binary(arena, OP_OR, expr_binary(arena, OP_LESS, given, expr_int64(arena, -tuple->count)),
                    expr_binary(arena, OP_GREATER_EQUAL, given, count));
    if (expr_is_value(outside, 1)) {
        infer_fail(inference, node->position, NULL, "'%s' has %d %s, so index %lld is out of range", name, tuple->count,
                   tuple->count == 1 ? "item" : "items", (long long)given->range.low);
        return NULL;
    }
    if (inference->kernel->settings->checked)
        infer_fault(inference, outside, node->position, "IndexError",
                    arena_format(arena, "index [\1] is out of bounds for '%s', whose length is \1", name), 2,
                    (struct expr *[]){given, count});
    return expr_binary(arena, OP_WRAP, given, count);
}

struct value *tuple_index(struct inference *inference, struct value *tuple, struct value *index,
                          const struct node *node)
{
    if (index->kind == VALUE_SLICE)
        return tuple_slice(inference, tuple, index, node);
    struct expr *position = tuple_position(inference, tuple, index, node);
    return position ? tuple_item(inference, tuple, position, node->position) : value_error;
}

struct value *tuple_repeat(struct inference *inference, struct value *tuple, const struct value *count)
{
    if (value_is_whole(count) && !value_is_constant(count))
        extent_fix(inference, count, LONGEST_UNPACKED, EXTENT_NEEDED);
    if (!value_is_constant(count) || count->expr->range.low * tuple->count > LONGEST_UNPACKED)
        return NULL;
    int length = count->expr->range.low > 0 ? (int)(count->expr->range.low * tuple->count) : 0;
    struct value *repeated = value_new(inference, VALUE_TUPLE, length, NULL);
    tuple = value_hold(inference, tuple, "item");
    for (int i = 0; i < length; i++)
        repeated->items[i] = tuple->items[i % tuple->count];
    return repeated;
}

struct value *sequence_unpack(struct inference *inference, struct value *sequence, int expected,
                              struct position position)
{
    if (sequence->kind == VALUE_TUPLE)
        return sequence;
    sequence = value_hold(inference, sequence, "sequence");
    struct expr *length = sequence_length(inference, sequence);
    if (length && !expr_is_integer(length) && expected < 0)
        extent_fix(inference, value_scalar(inference, length, false), LONGEST_UNPACKED, EXTENT_NEEDED);
    if (!length || (expr_is_integer(length) ? length->range.low > LONGEST_UNPACKED : expected < 0))
        return NULL;
    if (!expr_is_integer(length))
        infer_fault(inference,
                    expr_binary(inference->arena, OP_NOT_EQUAL, length, expr_int64(inference->arena, expected)),
                    position, "ValueError",
                    arena_format(inference->arena, "ValueError: \1 values cannot be unpacked into %d names", expected),
                    1, &length);
    struct value *tuple =
        value_new(inference, VALUE_TUPLE, expr_is_integer(length) ? (int)length->range.low : expected, NULL);
    for (int i = 0; i < tuple->count; i++)
        tuple->items[i] = value_hold(
            inference, sequence_item(inference, sequence, expr_int64(inference->arena, i), position), "item");
    return tuple;
}
