/* Lists and their methods. A list's length is known at every point of the kernel. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

/* NULL after an error. */
static struct value *items_of(struct inference *inference, const struct call *call, int index)
{
    struct value *items = sequence_unpack(inference, call->values[index], -1, call->position);
    if (!items)
        builtin_refuse(inference, call, index, "a sequence of fixed length");
    return items;
}

/* Puts `added` in the place of `removed` items, from `at` on. */
static struct value *splice(struct inference *inference, struct value *list, int at, int removed,
                            const struct value *added, struct position position)
{
    int count = list->count - removed + added->count;
    if (!list->origins)
        return infer_fail(inference, position, "copy it with list(...)",
                          "this list is a constant, so a kernel cannot change it");
    if (count > LONGEST_LIST)
        return infer_fail(inference, position, "use an array and a count", "a list can have up to %d items",
                          LONGEST_LIST);
    struct value *tuple = value_new(inference, VALUE_TUPLE, count, NULL);
    for (int i = 0; i < count; i++)
        tuple->items[i] = i < at                  ? list->items[i]
                          : i < at + added->count ? added->items[i - at]
                                                  : list->items[i - added->count + removed];
    object_change(inference, list, tuple, position);
    return value_none(inference);
}

struct value *list_extend(struct inference *inference, struct value *list, struct value *more, struct position position)
{
    struct value *items =
        items_of(inference, &(struct call){.position = position, .name = "extend", .values = &more}, 0);
    return items ? splice(inference, list, list->count, 0, items, position) : value_error;
}

static struct value *call_extend(struct inference *inference, const struct call *call)
{
    return list_extend(inference, call->values[0], call->values[1], call->position);
}

/* Where the argument points, counted from the start and not yet held within the list. False after an error. */
static bool read_place(struct inference *inference, const struct call *call, wide_int *at)
{
    const struct value *index = call->values[1];
    if (index && !value_is_constant(index)) {
        builtin_refuse(inference, call, 1, "an index that is a constant");
        return false;
    }
    *at = index ? index->expr->range.low : -1;
    *at += *at < 0 ? call->values[0]->count : 0;
    return true;
}

static struct value *call_insert(struct inference *inference, const struct call *call)
{
    struct value *list = call->values[0];
    wide_int at = list->count;
    if (call->count == 3 && !read_place(inference, call, &at))
        return value_error;
    at = at < 0 ? 0 : at > list->count ? list->count : at;
    return splice(inference, list, (int)at, 0, value_new(inference, VALUE_TUPLE, 1, &call->values[call->count - 1]),
                  call->position);
}

static struct value *call_pop(struct inference *inference, const struct call *call)
{
    struct value *list = call->values[0];
    wide_int at;
    if (!read_place(inference, call, &at))
        return value_error;
    if (at < 0 || at >= list->count)
        return infer_fail(inference, call->position, NULL,
                          "the list has %d %s here, so there is none to pop at that index", list->count,
                          list->count == 1 ? "item" : "items");
    struct value *item = value_snapshot(inference, list->items[at], "popped");
    return splice(inference, list, (int)at, 1, value_new(inference, VALUE_TUPLE, 0, NULL), call->position) ==
                   value_error
               ? value_error
               : item;
}

static struct value *reversed_items(struct inference *inference, const struct value *tuple)
{
    struct value *reversed = value_new(inference, VALUE_TUPLE, tuple->count, NULL);
    for (int i = 0; i < tuple->count; i++)
        reversed->items[i] = tuple->items[tuple->count - 1 - i];
    return reversed;
}

static struct value *call_rearrange(struct inference *inference, const struct call *call)
{
    struct value *list = call->values[0];
    struct value *kept =
        call->builtin->detail ? reversed_items(inference, list) : value_new(inference, VALUE_TUPLE, 0, NULL);
    return splice(inference, list, 0, list->count, kept, call->position);
}

/* NULL after an error. */
static struct value *sorted_items(struct inference *inference, const struct call *call)
{
    struct value *items = items_of(inference, call, 0), *backward = call->values[1];
    items = items ? value_present(inference, items) : NULL;
    if (backward && !value_is_constant(backward))
        return builtin_refuse(inference, call, 1, "True or False for 'reverse'"), NULL;
    for (int i = 0; items && i < items->count; i++)
        if (items->items[i]->kind != VALUE_SCALAR)
            return infer_fail(inference, call->position, "use np.argsort on the keys",
                              "'%s' sorts real numbers, not %s", call->name,
                              value_describe(inference, items->items[i])),
                   NULL;
    struct value *array =
        items && items->count ? call_on_arrays(inference, "sorting_sorted", 1, &items, call->position) : items;
    items = array && array != value_error ? sequence_unpack(inference, array, -1, call->position) : NULL;
    return items && backward && backward->expr->range.low ? reversed_items(inference, items) : items;
}

static struct value *call_sort(struct inference *inference, const struct call *call)
{
    struct value *items = sorted_items(inference, call);
    if (!items || !call->builtin->detail)
        return items ? list_make(inference, items->count, items->items) : value_error;
    return splice(inference, call->values[0], 0, items->count, items, call->position);
}

static struct value *call_list(struct inference *inference, const struct call *call)
{
    struct value *items = call->values[0] ? items_of(inference, call, 0) : value_new(inference, VALUE_TUPLE, 0, NULL);
    return items ? list_make(inference, items->count, items->items) : value_error;
}

const struct builtin list_builtins[] = {
    {"builtins.", "list", "iterable?", call_list, 0, NULL},
    {"method.list.", "copy", "self", call_list, 0, NULL},
    {"builtins.", "sorted", "iterable reverse?", call_sort, false, NULL},
    {"method.list.", "sort", "self reverse?", call_sort, true, NULL},
    {"method.list.", "append", "self item", call_insert, 0, NULL},
    {"method.list.", "insert", "self index item", call_insert, 0, NULL},
    {"method.list.", "extend", "self iterable", call_extend, 0, NULL},
    {"method.list.", "pop", "self index?", call_pop, 0, NULL},
    {"method.list.", "clear", "self", call_rearrange, false, NULL},
    {"method.list.", "reverse", "self", call_rearrange, true, NULL},
    {"method.", "count", "self value", builtin_from_prelude, TAKES_ANY, "sequence_count"},
    {0},
};
