/* Folds what a function gives for each element. This writes the `line_of` that reduce.krn calls, such as
 *
 *     def line_of(terms, outer, inner):
 *         def item(k, terms=terms, outer=outer, inner=inner):
 *             length, function, extent0, extent1, a0, a1, = terms
 *             rest = k
 *             rest, i1 = divmod(rest, extent1)
 *             i0 = rest
 *             return function(a0[i0, i1], a1[i1])
 *         return item
 *
 * Each of the three indices stands for as few of the inputs' axes as their strides allow, which is mostly one. */
#include <stdalign.h>
#include <stdlib.h>

#include "runtime/failure.h"
#include "runtime/operations/inputs.h"
#include "runtime/operations/reduce.h"

_Static_assert(2 + KRN_MAX_RANK + MOST_INPUTS <= MOST_TERMS, "room for the length, the function and the extents");

struct fusion {
    struct task task;
    struct operation map;
    const char *function;
    const krn_arg *initial;

    /* The shape, with the strides of the input that covers the most memory. */
    struct layout leader;

    /* The same, and each input's layout, with the axes that the text subscripts. */
    struct layout merged, layouts[MOST_INPUTS];
};

static void find_leader(struct fusion *fusion, const struct layout *shape)
{
    int64_t most = 0;
    fusion->leader = *shape;
    for (int i = 0; i < fusion->map.count; i++) {
        const krn_array *view = &fusion->map.inputs[i].view;
        if (view->memory && layout_span(&view->layout).bytes > most) {
            most = layout_span(&view->layout).bytes;
            fusion->leader = view->layout;
        }
    }
}

/* How many of the axes that are kept count as outer ones. Neighbouring threads should read neighbouring elements. */
static int count_outer_axes(const struct layout *leader, struct axes axes)
{
    struct layout kept = axes_replace(leader, axes, NULL);
    bool is_finest = true;
    for (int axis = 0; axis < kept.rank; axis++)
        is_finest &= kept.shape[axis] == 1 || llabs(kept.strides[axis]) >= llabs(leader->strides[axes.first]);
    return is_finest ? kept.rank : axes.first < kept.rank ? axes.first : 0;
}

/* Those axes alone, among the folded ones or among the kept ones. */
static struct layout pick_axes(const struct layout *layout, struct axes folded, bool are_folded, struct axes picked)
{
    struct layout all = are_folded ? *layout : axes_replace(layout, folded, NULL);
    return axes_pick(&all, picked);
}

static void append_axes(struct layout *layout, const struct layout *more)
{
    *layout = axes_replace(layout, (struct axes){layout->rank, layout->rank}, more);
}

/* Adds the axes that `index` stands for, and the text that takes it apart. Returns its extent. */
static int64_t add_index(struct fusion *fusion, struct text *text, const char *index, struct axes folded,
                         bool is_folded, struct axes picked)
{
    struct layout own[1 + MOST_INPUTS], *layouts[1 + MOST_INPUTS] = {own};
    int count = 1;
    /* The first layout decides the order, which only the folded axes are free to change. */
    own[0] = pick_axes(&fusion->leader, folded, is_folded, picked);
    own[0] = is_folded ? own[0] : layout_packed(&own[0]);
    int64_t size = axes_size(&own[0], axes_all(&own[0]));
    if (size == 1)
        return size;
    for (int i = 0; i < fusion->map.count; i++) {
        if (!fusion->map.inputs[i].view.memory)
            continue;
        own[1 + i] = pick_axes(&fusion->map.inputs[i].view.layout, folded, is_folded, picked);
        layouts[count++] = &own[1 + i];
    }
    layouts_simplify(layouts, count);
    int first = fusion->merged.rank;
    append_axes(&fusion->merged, &own[0]);
    for (int i = 0; i < fusion->map.count; i++)
        if (fusion->map.inputs[i].view.memory)
            append_axes(&fusion->layouts[i], &own[1 + i]);
    text_format(text, "        rest = %s\n", index);
    for (int axis = fusion->merged.rank - 1; axis > first; axis--)
        text_format(text, "        rest, i%d = divmod(rest, extent%d)\n", axis, axis);
    text_format(text, "        i%d = rest\n", first);
    return size;
}

static void fold_mapped(struct fusion *fusion, struct axes axes, const krn_array *result)
{
    struct operation *map = &fusion->map;
    struct text body = {.arena = &map->arena}, text = {.arena = &map->arena};
    int outer = count_outer_axes(&fusion->leader, axes);
    bool overlaps = false;
    for (int i = 0; i < map->count; i++) {
        overlaps |= map->inputs[i].view.memory && arrays_overlap(result, &map->inputs[i].view);
        fusion->layouts[i].element_size = map->inputs[i].view.layout.element_size;
    }
    krn_arg args[MOST_TERMS];
    struct terms terms = {.args = args};
    terms.shape[0] = add_index(fusion, &body, "outer", axes, false, (struct axes){0, outer});
    terms.shape[1] = add_index(fusion, &body, "k", axes, true, axes);
    terms.shape[2] = add_index(fusion, &body, "inner", axes, false, (struct axes){outer, result->layout.rank});

    text_add(&text, "def length_of(terms):\n    return terms[0]\n"
                    "def line_of(terms, outer, inner):\n"
                    "    def item(k, terms=terms, outer=outer, inner=inner):\n        length, function, ");
    args[terms.count++] = krn_i64(terms.shape[1]);
    args[terms.count++] = map->args[0];
    for (int axis = 0; axis < fusion->merged.rank; axis++) {
        text_format(&text, "extent%d, ", axis);
        args[terms.count++] = krn_i64(fusion->merged.shape[axis]);
    }
    for (int i = 0; i < map->count; i++) {
        text_format(&text, "a%d, ", i);
        args[terms.count++] = map->args[LEADING + i];
        map->inputs[i].view.layout = fusion->layouts[i];
    }
    text_format(&text, "= terms\n%s        return ", text_string(&body));
    inputs_write_call(&text, map);
    text_add(&text, "\n    return item\n");
    terms.text = text_string(&text);
    krn_array target = task_target(&fusion->task, result, (struct axes){outer, outer}, overlaps ? VIEW_APART : 0);
    reduce_terms(&fusion->task, fusion->function, fusion->initial, target, terms);
}

static void map_and_reduce(struct fusion *fusion, const krn_arg *args, int axis, krn_array **out)
{
    struct task *task = &fusion->task;
    struct operation *map = &fusion->map;
    if (setjmp(*map->arena.escape)) {
        error_out_of_memory(&task->failure);
        return;
    }
    map->args[0] = krn_expression(map->function);
    for (int i = 0; i < map->count; i++)
        if (inputs_take(map, i, &args[i], &task->failure) != KRN_OK)
            return;
    struct layout shape = inputs_common_shape(map), checked;
    struct axes axes;
    krn_array result;
    if (layout_make(&checked, 1, shape.rank, shape.shape, NULL, &task->failure) != KRN_OK ||
        !inputs_broadcast(map, &shape, &task->failure) || !task_find_axes(task, &shape, axis, &axes))
        return;
    find_leader(fusion, &checked);
    krn_type type = inputs_result_type(map, &task->failure);
    if (type && reduce_open(task, fusion->function, &checked, type, axes, fusion->initial, out, &result))
        fold_mapped(fusion, axes, &result);
}

krn_status krn_map_reduce(krn_device *device, krn_module *module, const char *map, const char *function,
                          const krn_arg *args, size_t count, int axis, const krn_arg *initial, krn_array **out,
                          krn_error **error)
{
    jmp_buf escape;
    alignas(max_align_t) char stack[4096];
    struct fusion fusion = {.function = function, .initial = initial};
    struct task *task = &fusion.task;
    if (!task_begin(task, device, module, prelude_reduce, error))
        return failure_refusal(error);
    if (task_has(task, map, "map") && task_has(task, function, "function") && task_admits_output(task, out, "output") &&
        (!count || task_has(task, args, "list of arguments")) &&
        (count <= MOST_INPUTS || task_refuse(task, "a map takes at most %d arguments, not %zu", MOST_INPUTS, count))) {
        fusion.map = (struct operation){.arena = {.next = stack, .end = stack + sizeof stack, .escape = &escape},
                                        .device = device,
                                        .module = task->module,
                                        .function = map,
                                        .count = (int)count};
        map_and_reduce(&fusion, args, axis, out);
    }
    for (int i = 0; i < fusion.map.count; i++)
        krn_array_free(fusion.map.inputs[i].held);
    arena_free(&fusion.map.arena);
    return task_end(task, error);
}
