/* Thread indices, memory spaces, barriers and warps. */
#include "ir/infer/arrays/arrays.h"
#include "support/remedy.h"

enum { LARGEST_DECLARED = 1 << 28 };

static struct value *thread_value(struct inference *inference, enum thread_query query, int axis)
{
    return value_scalar(inference, expr_thread(inference->arena, query, axis), false);
}

static struct value *read_index(struct inference *inference, const struct call *call)
{
    return thread_value(inference, (enum thread_query)call->builtin->detail, call->builtin_name[0] - 'x');
}

static struct value *call_grid(struct inference *inference, const struct call *call)
{
    const struct value *given = call->values[0];
    if (!value_is_constant(given) || given->expr->range.low < 1 || given->expr->range.low > 3)
        return infer_fail(inference, call->position, NULL, "'%s' takes the constant 1, 2 or 3", call->name);
    struct value *axes = value_new(inference, VALUE_TUPLE, (int)given->expr->range.low, NULL);
    for (int axis = 0; axis < axes->count; axis++)
        axes->items[axis] = thread_value(inference, (enum thread_query)call->builtin->detail, axis);
    return axes->count == 1 ? axes->items[0] : axes;
}

static struct value *call_query(struct inference *inference, const struct call *call)
{
    enum thread_query query = (enum thread_query)call->builtin->detail;
    const struct value *axis = call->values[0];
    if (!value_is_whole(axis) || (value_is_constant(axis) && (axis->expr->range.low < 0 || axis->expr->range.low > 2)))
        return infer_fail(inference, call->position, NULL, "'%s' takes an axis: 0, 1 or 2", call->name);
    struct value *axes[] = {thread_value(inference, query, 0), thread_value(inference, query, 1),
                            thread_value(inference, query, 2)};
    return sequence_item(inference, value_new(inference, VALUE_TUPLE, 3, axes),
                         expr_cast(inference->arena, KRN_INT64, axis->expr), call->position);
}

static const char *argument_text(struct inference *inference, const struct call *call, int position, const char *name)
{
    for (int i = 1; call->node && i < call->node->children.count; i++) {
        const struct node *argument = node_child(call->node, i);
        if (argument->kind == NODE_KEYWORD ? text_equal(argument->text, name) : i == position + 1)
            return infer_quote(inference, argument->kind == NODE_KEYWORD ? node_child(argument, 0) : argument);
    }
    return name;
}

static struct value *dynamic_shared(struct inference *inference, struct value *array)
{
    struct memory *memory = array->view.memories[0];
    struct expr *bytes = expr_variable(inference->arena, ir_grid_parameter(inference->kernel, FACT_SHARED));
    struct expr *element = expr_int64(inference->arena, view_stride(array, 0)->range.low * type_size(memory->type));
    memory->space = SPACE_DYNAMIC_SHARED;
    memory->exclusive = false;
    memory->starts_unset = true;
    array->items[VIEW_SHAPE] = value_scalar(inference, expr_binary(inference->arena, OP_DIVIDE, bytes, element), false);
    return array;
}

static struct value *call_declare(struct inference *inference, const struct call *call)
{
    bool type_first = call->builtin->parameters[0] == 'c';
    struct value *shape = call->values[type_first];
    struct declared_type type;
    if (!builtin_element_type(inference, call, !type_first, &type))
        return value_error;
    int64_t extents[KRN_MAX_RANK] = {0};
    wide_int total = type.record ? (wide_int)type.record->size : 1;
    struct text key = {.arena = inference->arena};
    text_format(&key, "%p %s", (const void *)call->node, type_describe(inference->arena, type));
    type.rank = shape->kind == VALUE_TUPLE ? shape->count : 1;
    for (int axis = 0; axis < type.rank; axis++) {
        const struct value *extent = shape->kind == VALUE_TUPLE ? shape->items[axis] : shape;
        if (!value_is_constant(extent) && value_is_whole(extent))
            extent_fix(inference, extent, LONGEST_FIXED, EXTENT_NEEDED);
        if (!value_is_constant(extent))
            return infer_fail(inference, call->position, value_is_whole(extent) ? remedy_constant : NULL,
                              "the shape '%s' must be made of constant integers",
                              argument_text(inference, call, type_first, "shape"));
        /* An empty array has strides too. */
        if (axis == KRN_MAX_RANK || extent->expr->range.low < 0 ||
            (total *= extent->expr->range.low ? extent->expr->range.low : 1) > LARGEST_DECLARED)
            return infer_fail(inference, call->position, NULL, "the shape '%s' is negative or too large",
                              argument_text(inference, call, type_first, "shape"));
        extents[axis] = (int64_t)extent->expr->range.low;
        text_format(&key, " %lld", (long long)extents[axis]);
    }
    /* One call in the text is one shared array, however often its helper is called, and one local array, however often
     * its loop runs. */
    enum space space = (enum space)call->builtin->detail;
    struct map *known = space == SPACE_SHARED ? &inference->shared_arrays : &inference->activation->local_arrays;
    struct value *array = map_get(known, key.data);
    if (array)
        return array;
    array = view_dense(inference, inference->target_name ? inference->target_name : "buffer", space, type, extents);
    if (space == SPACE_PRIVATE)
        array_begin_life(inference, array, inference->activation->caller);
    if (space == SPACE_SHARED && type.rank == 1 && !extents[0])
        array = dynamic_shared(inference, array);
    array->view.memories[0]->starts_unset = !call->position.source->is_prelude;
    map_put(inference->arena, known, key.data, array);
    return array;
}

/* Dynamic shared memory is one buffer, so an array of another type over the same bytes is a view of it. */
static struct value *call_array_view(struct inference *inference, const struct call *call)
{
    struct arena *arena = inference->arena;
    struct value *array = call->values[0];
    struct declared_type own = array->view.type, type;
    if (!builtin_element_type(inference, call, 1, &type))
        return value_error;
    if (own.element == type.element && own.width == type.width && record_equal(own.record, type.record)) {
        /* Records of the same layout may be seen as those of another class. */
        array = value_with_items(inference, array);
        array->view.type.record = type_class(type) ? type.record : own.record;
        array->view.type.class = type_class(type) && own.class ? type_class(type) : own.class;
        return array;
    }
    if (array->view.memory_count > 1 || array->view.memories[0]->space != SPACE_DYNAMIC_SHARED || own.rank != 1 ||
        own.record || own.width || type.record || type.width ||
        array->view.memories[0]->type != type_part(own.element) ||
        !expr_is_value(view_stride(array, 0), 1 + type_is_complex(own.element)))
        return view_retype(inference, array, type, call->position);
    type.rank = 1;
    const char *name = inference->target_name ? inference->target_name : "buffer";
    struct value *view = dynamic_shared(inference, view_dense(inference, name, SPACE_SHARED, type, (int64_t[]){0}));
    for (int item = VIEW_OFFSET; item <= VIEW_SHAPE; item++) {
        int from = type_size(item == VIEW_OFFSET ? type_part(own.element) : own.element);
        int to = type_size(item == VIEW_OFFSET ? type_part(type.element) : type.element);
        struct expr *bytes = expr_binary(arena, OP_MULTIPLY, array->items[item]->expr, expr_int64(arena, from));
        view->items[item] = value_scalar(inference, expr_binary(arena, OP_DIVIDE, bytes, expr_int64(arena, to)), false);
    }
    return view;
}

static struct value *effect_result(struct inference *inference, struct stmt *effect, krn_type type, const char *name)
{
    effect->variable = ir_variable(inference->kernel, name, type, VARIABLE_TEMPORARY);
    return value_scalar(inference, expr_variable(inference->arena, effect->variable), false);
}

static struct value *call_effect(struct inference *inference, const struct call *call)
{
    block_effect(inference->arena, inference->block, inference->position, (enum effect)call->builtin->detail, 0, NULL);
    return value_none(inference);
}

static struct value *call_fence(struct inference *inference, const struct call *call)
{
    struct stmt *effect = block_effect(inference->arena, inference->block, inference->position, EFFECT_FENCE, 0, NULL);
    effect->fence = (enum fence_scope)call->builtin->detail;
    return value_none(inference);
}

static struct value *call_vote(struct inference *inference, const struct call *call)
{
    struct arena *arena = inference->arena;
    struct expr *vote = infer_truth(inference, call->values[0], call->position);
    if (!vote)
        return value_error;
    /* "All" is "none against". */
    bool all = strstr(call->builtin_name, "_and") || strstr(call->builtin_name, "_all");
    vote = all ? expr_unary(arena, OP_NOT, vote) : vote;
    struct value *count = effect_result(
        inference, block_effect(arena, inference->block, inference->position, EFFECT_BARRIER_COUNT, 1, &vote),
        KRN_INT32, "votes");
    if (strstr(call->builtin_name, "_count"))
        return count;
    struct expr *outcome = expr_binary(arena, all ? OP_EQUAL : OP_NOT_EQUAL, count->expr, expr_zero(arena, KRN_INT32));
    return value_scalar(inference,
                        expr_cast(arena, inference->dialect == DIALECT_NUMBA ? KRN_INT32 : KRN_BOOL, outcome), false);
}

static struct value *call_grid_barrier(struct inference *inference, const struct call *call)
{
    (void)call;
    struct expr *is_present = expr_boolean(inference->arena, true);
    block_effect(inference->arena, inference->block, inference->position, EFFECT_GRID_BARRIER,
                 inference->kernel->request->target->language == LANGUAGE_OPENCL, &is_present);
    return value_none(inference);
}

static struct value *call_this_grid(struct inference *inference, const struct call *call)
{
    (void)call;
    return value_static(inference, frontend_path(inference->frontend, "numba.cuda.cg.grid"));
}

static struct value *warp_size(struct inference *inference, const struct call *call)
{
    (void)call;
    return value_scalar(inference, expr_integer(inference->arena, KRN_INT32, 32), false);
}

static struct value *call_warp(struct inference *inference, const struct call *call)
{
    struct arena *arena = inference->arena;
    enum warp_operation warp = (enum warp_operation)call->builtin->detail;
    const struct warp_row *row = &warp_table[warp];
    krn_type result = row->result;
    struct expr *operands[4];
    int count = 0;
    if (row->takes_mask && (!text_after(call->builtin->parameters, "mask") || !call->values[0]))
        operands[count++] = expr_integer(arena, KRN_UINT32, UINT32_MAX);
    for (int i = 0; i < call->count && call->values[i]; i++) {
        struct value *given = call->values[i];
        bool is_value = count == 1 && row->takes_value, is_vote = count == 1 && !is_value;
        if (given->kind != VALUE_SCALAR)
            return builtin_refuse(inference, call, i, "a real number");
        krn_type wide = type_size(given->type) >= 4 ? given->type : type_is_half(given->type) ? KRN_FLOAT32 : KRN_INT32;
        result = is_value && !result ? given->type : result;
        operands[count++] = number_cast(inference, given,
                                        is_value  ? wide
                                        : is_vote ? KRN_BOOL
                                                  : KRN_UINT32,
                                        false)
                                ->expr;
    }
    struct stmt *effect = block_effect(arena, inference->block, inference->position, EFFECT_WARP, count, operands);
    effect->warp = warp;
    if (!result)
        return value_none(inference);
    struct value *got = effect_result(inference, effect, row->result ? row->result : operands[1]->type,
                                      inference->target_name ? inference->target_name : "from_warp");
    /* Numba's sets of lanes are signed, so a whole warp is -1. */
    bool is_signed = (warp == WARP_BALLOT || warp == WARP_MATCH_ANY) && text_after(call->builtin->libraries, "numba.");
    return number_cast(inference, got, is_signed ? KRN_INT32 : result, false);
}

/* ---- For the kernels of runtime/operations/ alone ---- */

/* Turns the schedule off. On CUDA, that many blocks must then fit on a compute unit. */
static struct value *keep_as_written(struct inference *inference, const struct call *call)
{
    inference->kernel->is_as_written = true;
    inference->kernel->occupying_blocks = call->values[0] ? (int)call->values[0]->expr->range.low : 0;
    return value_none(inference);
}

static struct value *has_warps(struct inference *inference, const struct call *call)
{
    (void)call;
    const struct kernel *kernel = inference->kernel;
    bool has = kernel->request->target->language == LANGUAGE_CUDA && !kernel->derivation;
    return value_scalar(inference, expr_boolean(inference->arena, has), false);
}

static bool is_fault(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_effect(stmt, EFFECT_FAULT);
}

/* Whether the kernel's statements so far can end a thread with a fault. */
static struct value *may_have_failed(struct inference *inference, const struct call *call)
{
    (void)call;
    bool found = block_find(&inference->kernel->entry->body, is_fault, NULL);
    return value_scalar(inference, expr_boolean(inference->arena, found), false);
}

/* Views an array of real numbers as unsigned integers, since loading a float16 can change a NaN. Other values stay, as
 * does any in a derivative. */
static struct value *view_bits(struct inference *inference, const struct call *call)
{
    struct value *array = call->values[0];
    if (array->kind != VALUE_ARRAY || !type_is_real(array->view.type.element) || inference->kernel->derivation)
        return array;
    struct declared_type type = array->view.type;
    type.element = type_integer(type_size(type.element), false);
    return view_part(inference, array, type, 0);
}

/* Has a CPU fetch the cache line of an element of a plain array with one axis. The element need not exist. */
static struct value *prefetch(struct inference *inference, const struct call *call)
{
    struct arena *arena = inference->arena;
    const struct value *array = call->values[0];
    struct memory *memory = array->view.memories[0];
    struct expr *index = expr_cast(arena, KRN_INT64, call->values[1]->expr);
    struct expr *offset = expr_binary(arena, OP_ADD, array->items[VIEW_OFFSET]->expr,
                                      expr_binary(arena, OP_MULTIPLY, index, view_stride(array, 0)));
    struct expr *load = expr_load(arena, memory, type_integer(type_size(memory->type), false), 0, offset);
    block_effect(arena, inference->block, inference->position, EFFECT_PREFETCH, 1, &load);
    return value_none(inference);
}

static struct value *call_private(struct inference *inference, const struct call *call)
{
    const struct activation *activation = inference->activation;
    if (!activation->node || !activation->node->position.source->is_prelude)
        return infer_fail(inference, call->position, NULL, "'%s' is for krn's own kernels", call->name);
    const char *name = call->builtin_name;
    return (text_equal(name, "_as_written")        ? keep_as_written
            : text_equal(name, "_has_warps")       ? has_warps
            : text_equal(name, "_may_have_failed") ? may_have_failed
            : text_equal(name, "_bits")            ? view_bits
                                                   : prefetch)(inference, call);
}

#define CUDA "numba.cuda."
#define WARP(numba_name, own_name, parameters, operation) \
    {CUDA, numba_name, "mask " parameters, call_warp, operation, NULL}, \
    { \
        "krn.warp.", own_name, parameters, call_warp, operation, NULL \
    }

/* A row with no parameters is a value, not a function. */
const struct builtin thread_builtins[] = {
    {CUDA " krn.", "grid", "ndim", call_grid, THREAD_GLOBAL, NULL},
    {CUDA " krn.", "gridsize", "ndim", call_grid, THREAD_GRID_SIZE, NULL},
    {CUDA "threadIdx.", "x y z", NULL, read_index, THREAD_LOCAL, NULL},
    {CUDA "blockIdx.", "x y z", NULL, read_index, THREAD_GROUP, NULL},
    {CUDA "blockDim.", "x y z", NULL, read_index, THREAD_BLOCK_SIZE, NULL},
    {CUDA "gridDim.", "x y z", NULL, read_index, THREAD_GROUP_COUNT, NULL},
    {"clyther.", "get_global_id", "axis", call_query, THREAD_GLOBAL, NULL},
    {"clyther.", "get_global_size", "axis", call_query, THREAD_GRID_SIZE, NULL},
    {"krn. clyther.", "local_id get_local_id", "axis", call_query, THREAD_LOCAL, NULL},
    {"krn. clyther.", "group_id get_group_id", "axis", call_query, THREAD_GROUP, NULL},
    {"krn. clyther.", "local_size get_local_size", "axis", call_query, THREAD_BLOCK_SIZE, NULL},
    {"krn. clyther.", "group_count get_num_groups", "axis", call_query, THREAD_GROUP_COUNT, NULL},

    {CUDA "shared.", "array", "shape dtype alignment?", call_declare, SPACE_SHARED, NULL},
    {CUDA "local.", "array", "shape dtype alignment?", call_declare, SPACE_PRIVATE, NULL},
    {"krn.", "shared", "shape dtype", call_declare, SPACE_SHARED, NULL},
    {"krn.", "private", "shape dtype", call_declare, SPACE_PRIVATE, NULL},
    {"clyther. opencl.", "local_memory", "ctype shape ndim?", call_declare, SPACE_SHARED, NULL},
    {"method.", "array_view", "self dtype", call_array_view, 0, NULL},

    {CUDA, "syncthreads", "", call_effect, EFFECT_BARRIER, NULL},
    {"krn. clyther.", "barrier", "flags?", call_effect, EFFECT_BARRIER, NULL},
    {CUDA, "syncthreads_count syncthreads_and syncthreads_or", "predicate", call_vote, 0, NULL},
    {"krn.", "barrier_count barrier_all barrier_any", "predicate", call_vote, 0, NULL},
    {CUDA " krn.", "threadfence fence", "", call_fence, FENCE_DEVICE, NULL},
    {CUDA, "threadfence_block", "", call_fence, FENCE_BLOCK, NULL},
    {CUDA, "threadfence_system", "", call_fence, FENCE_SYSTEM, NULL},
    {"clyther.", "mem_fence read_mem_fence write_mem_fence", "flags?", call_fence, FENCE_DEVICE, NULL},
    {CUDA "cg.", "this_grid", "", call_this_grid, 0, NULL},
    {CUDA "cg.grid.", "sync", "", call_grid_barrier, 0, NULL},
    {"krn.", "grid_barrier", "", call_grid_barrier, 0, NULL},

    {CUDA, "warpsize", NULL, warp_size, 0, NULL},
    {"krn.warp.", "size", NULL, warp_size, 0, NULL},
    {CUDA, "laneid", NULL, call_warp, WARP_LANE, NULL},
    {"krn.warp.", "lane", "", call_warp, WARP_LANE, NULL},
    {CUDA, "lanemask_lt", "", call_warp, WARP_LANES_BELOW, NULL},
    {CUDA, "activemask", "", call_warp, WARP_ACTIVE_LANES, NULL},
    {CUDA, "nanosleep", "ns", call_warp, WARP_SLEEP, NULL},
    {CUDA, "syncwarp", "mask?", call_warp, WARP_BARRIER, NULL},
    {"krn.warp.", "barrier", "", call_warp, WARP_BARRIER, NULL},
    WARP("shfl_sync", "shuffle", "value src_lane", WARP_SHUFFLE),
    WARP("shfl_up_sync", "shuffle_up", "value delta", WARP_SHUFFLE_UP),
    WARP("shfl_down_sync", "shuffle_down", "value delta", WARP_SHUFFLE_DOWN),
    WARP("shfl_xor_sync", "shuffle_xor", "value lane_mask", WARP_SHUFFLE_XOR),
    WARP("ballot_sync", "ballot", "predicate", WARP_BALLOT),
    WARP("any_sync", "any", "predicate", WARP_ANY),
    WARP("all_sync", "all", "predicate", WARP_ALL),
    {CUDA, "eq_sync", "mask predicate", call_warp, WARP_AGREE, NULL},
    {CUDA, "match_any_sync", "mask value", call_warp, WARP_MATCH_ANY, NULL},

    {"krn.", "_as_written", "blocks?", call_private, 0, NULL},
    {"krn.", "_has_warps _may_have_failed", "", call_private, 0, NULL},
    {"krn.", "_bits", "array", call_private, 0, NULL},
    {"krn.", "_prefetch", "array index", call_private, 0, NULL},
    {0},
};
