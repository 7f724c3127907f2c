/* block.sum, block.scan and their kin. The algorithms are in ir/prelude/block.krn. This file settles the type that is
 * folded, and gives that code its operations on values of the type. */
#include <math.h>

#include "ir/infer/objects/objects.h"

enum { GROUP = 32, MOST_WIDENINGS = 4 };
enum wanted { WANTS_TOTAL, WANTS_INCLUSIVE, WANTS_EXCLUSIVE };

/* The call whose code is being inferred. A form is a value of which only the shape and the types matter. */
struct fold {
    const struct call *call;
    enum { FOLD_SUM, FOLD_MIN, FOLD_MAX, FOLD_FUNCTION } kind;
    struct value *function;
    struct value *form;    /* of what is combined */
    struct value *carried; /* of what passes between threads: that, or a pair of that and a flag */
    bool counts;           /* it is a sum of booleans */
    enum dialect dialect;  /* the caller's, which its function follows */
    bool numba_floats;
};

/* ---- Values of any form ---- */

typedef struct expr *leaf_maker(struct inference *inference, const struct value *leaf, void *state);

static struct value *map_leaves(struct inference *inference, const struct value *value, leaf_maker *make, void *state)
{
    if (value->kind == VALUE_SCALAR)
        return value_scalar(inference, make(inference, value, state), false);
    struct value *copy = value_with_items(inference, value);
    copy->weak = false;
    for (int i = 0; i < value->count; i++)
        copy->items[i] = map_leaves(inference, value->items[i], make, state);
    return copy;
}

static struct expr *new_variable(struct inference *inference, const struct value *leaf, void *name)
{
    return expr_variable(inference->arena, ir_variable(inference->kernel, name, leaf->type, VARIABLE_TEMPORARY));
}

static struct expr *copy_leaf(struct inference *inference, const struct value *leaf, void *name)
{
    struct expr *copy = new_variable(inference, leaf, name);
    block_assign(inference->arena, inference->block, inference->position, copy->variable, leaf->expr);
    return copy;
}

static struct expr *zero_leaf(struct inference *inference, const struct value *leaf, void *unused)
{
    (void)unused;
    return expr_zero(inference->arena, leaf->type);
}

static bool holds_only_numbers(const struct value *value)
{
    bool holds = value_is_number(value) || value->kind == VALUE_VECTOR || (value->kind == VALUE_TUPLE && value->count);
    for (int i = 0; holds && i < value->count; i++)
        holds = holds_only_numbers(value->items[i]);
    return holds;
}

static bool same_types(const struct value *left, const struct value *right)
{
    bool same = left->kind == right->kind && left->type == right->type && left->count == right->count;
    for (int i = 0; same && i < left->count; i++)
        same = same_types(left->items[i], right->items[i]);
    return same;
}

static struct value *convert(struct inference *inference, const struct value *form, struct value *value)
{
    if (value_is_number(form))
        return number_cast(inference, value, form->type, false);
    struct value *copy = value_with_items(inference, form);
    for (int i = 0; i < form->count; i++)
        copy->items[i] = convert(inference, form->items[i], value->items[i]);
    return copy;
}

/* NULL if no form holds both. A float keeps its type beside an integer, in every dialect. */
static struct value *common_form(struct inference *inference, struct value *form, struct value *value)
{
    bool numba_floats = inference->numba_floats;
    inference->numba_floats = false;
    const struct value *both = value_unify(inference, form, value);
    inference->numba_floats = numba_floats;
    return holds_only_numbers(both) ? map_leaves(inference, both, new_variable, "sample") : NULL;
}

/* ---- What the prelude calls ---- */

static struct value *apply_function(struct inference *inference, const struct fold *fold, struct value **operands)
{
    const struct call *call = fold->call;
    if (fold->kind == FOLD_MIN || fold->kind == FOLD_MAX)
        return call_prelude(inference, fold->kind == FOLD_MIN ? "block_min" : "block_max", 2, operands, call->position);
    enum dialect dialect = inference->dialect;
    bool numba_floats = inference->numba_floats;
    inference->dialect = fold->dialect;
    inference->numba_floats = fold->numba_floats;
    /* Its code may move, so it cannot share the count of objects. */
    struct serials *serials = inference->serials;
    serials_begin(inference);
    struct call applied = {.position = call->position, .name = "function", .count = 2, .values = operands};
    struct value *result = fold->function
                               ? view_load(inference, call_value(inference, fold->function, &applied))
                               : infer_binary(inference, OPERATOR_ADD, operands[0], operands[1], call->position);
    inference->dialect = dialect;
    inference->numba_floats = numba_floats;
    inference->serials = serials;
    return value_plain(inference, result);
}

static struct value *call_combine(struct inference *inference, const struct call *call)
{
    const struct fold *fold = inference->fold;
    struct value *result = apply_function(inference, fold, call->values);
    return result == value_error ? result : convert(inference, fold->form, result);
}

struct shared_place {
    const char *array;
    struct expr *index;
    int leaves; /* that have been visited, each of which has an array of its own */
};

static struct memory *next_memory(struct inference *inference, struct shared_place *place, krn_type type)
{
    const char *key = arena_format(inference->arena, "block %s %d %d", place->array, place->leaves++, (int)type);
    struct memory *memory = map_get(&inference->shared_arrays, key);
    if (!memory) {
        memory = ir_memory(inference->kernel, arena_format(inference->arena, "block_%s", place->array), SPACE_SHARED,
                           type, 0);
        memory->is_scheduled = true;
        map_put(inference->arena, &inference->shared_arrays, key, memory);
        PUSH(inference->arena, inference->block_arrays,
             (struct block_array){memory, text_in_words(place->array, "totals before") ? GROUP : 1});
    }
    return memory;
}

static struct expr *load_leaf(struct inference *inference, const struct value *leaf, void *state)
{
    struct shared_place *place = state;
    struct expr *load =
        expr_load(inference->arena, next_memory(inference, place, leaf->type), leaf->type, 0, place->index);
    return infer_hold(inference, load, place->array);
}

static struct expr *store_leaf(struct inference *inference, const struct value *leaf, void *state)
{
    struct shared_place *place = state;
    block_store(inference->arena, inference->block, inference->position, next_memory(inference, place, leaf->type),
                place->index, leaf->expr);
    return leaf->expr;
}

static struct value *call_access(struct inference *inference, const struct call *call)
{
    struct shared_place place = {call->values[0]->object->text, call->values[1]->expr, 0};
    return call->count == 2 ? map_leaves(inference, inference->fold->carried, load_leaf, &place)
                            : map_leaves(inference, call->values[2], store_leaf, &place);
}

struct shuffle {
    const char *path;
    struct value *lane;
};

static struct expr *shuffle_leaf(struct inference *inference, const struct value *leaf, void *state)
{
    const struct shuffle *shuffle = state;
    struct value *values[] = {value_scalar(inference, leaf->expr, false), shuffle->lane};
    return builtin_call(inference, shuffle->path, &(struct call){.count = 2, .values = values})->expr;
}

static struct value *call_shuffle(struct inference *inference, const struct call *call)
{
    struct shuffle shuffle = {call->builtin->text, value_hold(inference, call->values[1], "source")};
    return map_leaves(inference, call->values[0], shuffle_leaf, &shuffle);
}

enum { ASKS_IF_BUILTIN, ASKS_IF_EXACT, ASKS_IF_COUNTS };

static struct value *read_trait(struct inference *inference, const struct call *call)
{
    const struct fold *fold = inference->fold;
    bool is_builtin = fold->kind != FOLD_FUNCTION;
    const bool traits[] = {
        [ASKS_IF_BUILTIN] = is_builtin,
        [ASKS_IF_EXACT] = is_builtin && (fold->kind != FOLD_SUM || type_is_whole(fold->form->type)),
        [ASKS_IF_COUNTS] = fold->counts,
    };
    return value_scalar(inference, expr_boolean(inference->arena, traits[call->builtin->detail]), false);
}

static struct value *read_limit(struct inference *inference, const struct call *call)
{
    (void)call;
    return value_integer(inference, collectives_limit(inference->kernel));
}

/* ---- The function, and the type that it folds ---- */

/* How many variables and memories there were before the function was tried. */
struct outside {
    int variables, memories;
    const char *fault;
    struct arena *arena;
};

static bool reads_outside(const struct expr *expr, void *state)
{
    struct outside *outside = state;
    if (expr->kind == EXPR_VARIABLE && expr->variable->id < outside->variables &&
        expr->variable->role != VARIABLE_PARAMETER)
        outside->fault = arena_format(outside->arena, "reads the variable '%s'", expr->variable->name);
    else if (expr->kind == EXPR_LOAD && expr->memory->id < outside->memories && expr->memory->space == SPACE_PRIVATE)
        outside->fault = arena_format(outside->arena, "reads the private array '%s'", expr->memory->name);
    else if (expr->kind == EXPR_THREAD && query_varies_in_block(expr->thread.query))
        outside->fault = "reads its thread's index";
    return outside->fault;
}

static bool reaches_outside(const struct stmt *stmt, void *state)
{
    struct outside *outside = state;
    if (stmt_is_effect(stmt, EFFECT_FAULT))
        return false;
    if (stmt->kind == STMT_EFFECT ||
        (stmt->kind == STMT_STORE && (stmt->memory->id < outside->memories || stmt->memory->space != SPACE_PRIVATE)))
        outside->fault = "does more than compute a value";
    for (int i = 0; i < stmt->count && !outside->fault; i++)
        expr_find(stmt->operands[i], reads_outside, outside);
    return outside->fault;
}

/* What the function gives for two values of a form. Any thread may apply it for any other, so it is refused if its
 * result could depend on which one does. */
static struct value *try_function(struct inference *inference, const struct fold *fold, const struct value *form)
{
    struct kernel *kernel = inference->kernel;
    struct outside outside = {kernel->variables.count, kernel->memories.count, NULL, inference->arena};
    struct block trial = {0}, *outer = inference->block;
    struct value *operands[] = {map_leaves(inference, form, new_variable, "a"),
                                map_leaves(inference, form, new_variable, "b")};
    int errors = inference->errors;
    inference->block = &trial;
    struct value *result = apply_function(inference, fold, operands);
    if (holds_only_numbers(result))
        map_leaves(inference, result, copy_leaf, "result");
    inference->block = outer;
    if (inference->errors > errors)
        return value_error;
    if (block_find(&trial, reaches_outside, &outside))
        return infer_fail(inference, fold->call->position,
                          "it may use its two arguments, constants and the kernel's parameters",
                          "the function of '%s' %s", fold->call->name, outside.fault);
    return result;
}

/* Widens the form until it holds the function's results too, as a variable of a loop would be. NULL after an error. */
static struct value *settle_form(struct inference *inference, const struct fold *fold, struct value *form)
{
    for (int round = 0;; round++) {
        struct value *result = try_function(inference, fold, form);
        if (result == value_error)
            return NULL;
        struct value *wider = common_form(inference, form, result);
        if (wider && same_types(wider, form))
            return form;
        if (!wider || round == MOST_WIDENINGS) {
            infer_fail(inference, fold->call->position, NULL, "the function of '%s' is given %s, but returns %s",
                       fold->call->name, value_describe(inference, form), value_describe(inference, result));
            return NULL;
        }
        form = wider;
    }
}

/* A GPU shuffles 32 bits at a time, so a sum that must fit them is not made in 64. */
static bool sums_in_one_word(const struct value *value)
{
    int64_t threads = LARGEST_BLOCK;
    return value_is_whole(value) &&
           interval_fits((struct interval){value->expr->range.low * threads, value->expr->range.high * threads},
                         KRN_INT32);
}

/* ---- The call ---- */

struct absence {
    const struct fold *fold;
    struct expr *is_present;
};

/* Gives a thread that is absent a value that the builtin's fold ignores. Adding -0.0 changes neither zero. */
static struct expr *unless_absent(struct inference *inference, const struct value *leaf, void *state)
{
    const struct absence *absence = state;
    bool is_min = absence->fold->kind == FOLD_MIN, is_max = absence->fold->kind == FOLD_MAX;
    krn_type type = leaf->type;
    struct expr *ignored = type_is_float(type) ? expr_real(inference->arena, type, is_min || is_max ? NAN : -0.0)
                                               : expr_integer(inference->arena, type,
                                                              is_min   ? type_highest(type)
                                                              : is_max ? type_lowest(type)
                                                                       : 0);
    return infer_hold(inference, expr_select(inference->arena, absence->is_present, leaf->expr, ignored), "given");
}

static struct value *text_value(struct inference *inference, const char *text)
{
    return value_static(inference, object_text(inference->arena, OBJECT_STRING, text));
}

static struct value *tools(struct inference *inference)
{
    return value_static(inference, frontend_path(inference->frontend, BLOCK_TOOLS));
}

/* Infers the code that the whole block runs, which leaves its results in the variables of `results`. */
static struct block infer_code(struct inference *inference, struct value *given, struct expr *is_present,
                               const struct value *results)
{
    static const char *const wanted[] = {
        [WANTS_TOTAL] = "total", [WANTS_INCLUSIVE] = "inclusive", [WANTS_EXCLUSIVE] = "exclusive"};
    struct fold *fold = inference->fold;
    const struct target *target = inference->kernel->request->target;
    struct block code = {0}, *outer = inference->block;
    inference->block = &code;
    struct value *flag = value_none(inference);
    fold->carried = fold->form;
    if (is_present)
        given = map_leaves(inference, given, unless_absent, &(struct absence){fold, is_present});
    if (is_present && fold->kind == FOLD_FUNCTION) {
        flag = value_scalar(inference, is_present, false);
        fold->carried = value_new(inference, VALUE_TUPLE, 2, (struct value *[]){fold->form, flag});
    }
    /* Every form folds in the same order, and shared memory is quicker to run backwards than shuffles are. */
    bool has_shuffles = target->language == LANGUAGE_CUDA && !inference->kernel->derivation;
    const char *device = has_shuffles ? "cuda" : target->is_cpu ? "cpu" : "opencl";
    struct value *values[] = {tools(inference), text_value(inference, device), given, flag,
                              text_value(inference, wanted[fold->call->builtin->detail])};
    value_transfer(inference, &code, results, call_prelude(inference, "block_fold", 5, values, fold->call->position));
    inference->block = outer;
    return code;
}

static struct expr *assign_zero(struct inference *inference, const struct value *leaf, void *block)
{
    block_assign(inference->arena, block, inference->position, leaf->expr->variable,
                 expr_zero(inference->arena, leaf->type));
    return leaf->expr;
}

/* The pair of the result and whether anything went into it. */
static struct value *add_collective(struct inference *inference, struct value *value)
{
    struct arena *arena = inference->arena;
    struct fold *fold = inference->fold;
    struct expr *yes = expr_boolean(arena, true);
    struct value *given = map_leaves(inference, convert(inference, fold->form, value), copy_leaf, "given");
    struct value *pair[] = {fold->form, value_scalar(inference, yes, false)};
    struct value *results = map_leaves(inference, value_new(inference, VALUE_TUPLE, 2, pair), new_variable, "folded");
    struct collective collective = {.name = fold->call->name,
                                    .is_present =
                                        ir_variable(inference->kernel, "present", KRN_BOOL, VARIABLE_TEMPORARY)};
    if (fold->call->builtin->detail != WANTS_TOTAL) {
        collective.stand_in = block_if(arena, inference->block, inference->position,
                                       expr_cast(arena, KRN_BOOL, expr_thread(arena, THREAD_LOCAL, 0)));
        map_leaves(inference, results, assign_zero, &collective.stand_in->body);
    }
    collective.marker = block_effect(arena, inference->block, inference->position, EFFECT_BARRIER_COUNT, 1, &yes);
    collective.for_some = infer_code(inference, given, expr_variable(arena, collective.is_present), results);
    if (fold->kind == FOLD_FUNCTION)
        collective.for_all = infer_code(inference, given, NULL, results);
    PUSH(arena, inference->collectives, collective);
    /* A thread that sits out a later trip of a loop still runs the code, and must not lose this trip's result. */
    return map_leaves(inference, results, copy_leaf, "result");
}

static struct value *infer_fold(struct inference *inference, struct fold *fold, struct value *initial)
{
    const struct call *call = fold->call;
    struct value *value = value_plain(inference, call->values[0]);
    struct value *form = settle_form(inference, fold, map_leaves(inference, value, new_variable, "sample"));
    struct value *result_form = form && initial ? common_form(inference, form, initial) : form;
    if (form && !result_form)
        return infer_fail(inference, call->position, NULL, "'%s' folds %s, which cannot start from %s", call->name,
                          value_describe(inference, form), value_describe(inference, initial));
    if (!form || (initial && !(result_form = settle_form(inference, fold, result_form))))
        return value_error;
    bool is_sum = fold->kind == FOLD_SUM;
    fold->counts = is_sum && value->kind == VALUE_SCALAR && value->type == KRN_BOOL;
    fold->form = is_sum && sums_in_one_word(value) ? number_cast(inference, value, KRN_INT32, false) : form;
    /* The marker is a barrier, after which another thread may have changed what `initial` reads. */
    initial = initial ? map_leaves(inference, convert(inference, result_form, initial), copy_leaf, "initial") : NULL;
    struct value *pair = add_collective(inference, value);
    struct value *result = convert(inference, result_form, pair->items[0]);
    if (!initial)
        return result;
    fold->form = result_form;
    struct value *values[] = {tools(inference), initial, result, pair->items[1]};
    return call_prelude(inference, "block_start_from", 4, values, call->position);
}

static struct value *call_fold(struct inference *inference, const struct call *call)
{
    struct value *value = value_plain(inference, call->values[0]), *function = call->count > 1 ? call->values[1] : NULL;
    struct value *initial = call->count > 2 ? call->values[2] : NULL;
    if (inference->kernel->request->driver)
        return infer_fail(inference, call->position, "call it in a kernel, or reduce or scan the whole array",
                          "'%s' cannot be used here, since a function that is applied to elements has no block",
                          call->name);
    /* A sum's initial value may stand in the function's place. */
    if (call->builtin->detail == WANTS_EXCLUSIVE && function && !initial && holds_only_numbers(function)) {
        initial = function;
        function = NULL;
    }
    struct fold fold = {.call = call,
                        .kind = function                                ? FOLD_FUNCTION
                                : text_equal(call->builtin_name, "min") ? FOLD_MIN
                                : text_equal(call->builtin_name, "max") ? FOLD_MAX
                                                                        : FOLD_SUM,
                        .function = function,
                        .dialect = inference->dialect,
                        .numba_floats = inference->numba_floats};
    if (function && !holds_only_numbers(value))
        return builtin_refuse(inference, call, 0, "a number, a vector, or a tuple of those");
    if (fold.kind == FOLD_SUM && !value_is_number(value) && value->kind != VALUE_VECTOR)
        return builtin_refuse(inference, call, 0, "a number or a vector");
    if ((fold.kind == FOLD_MIN || fold.kind == FOLD_MAX) && value->kind != VALUE_SCALAR)
        return builtin_refuse(inference, call, 0, "a real number");
    if (call->builtin->detail == WANTS_EXCLUSIVE && !initial && function)
        return infer_fail(inference, call->position, "give the value that the first thread gets",
                          "'%s' with a function is missing the argument 'initial'", call->name);
    if (call->builtin->detail == WANTS_EXCLUSIVE && !initial)
        initial = map_leaves(inference, value, zero_leaf, NULL);
    struct fold *outer = inference->fold;
    inference->fold = &fold;
    struct value *result =
        value_as_objects(inference, infer_fold(inference, &fold, initial ? value_plain(inference, initial) : NULL));
    inference->fold = outer;
    return result;
}

const struct builtin block_builtins[] = {
    {"krn.block.", "sum min max", "x", call_fold, WANTS_TOTAL, NULL},
    {"krn.block.", "reduce", "x function", call_fold, WANTS_TOTAL, NULL},
    {"krn.block.", "scan", "x function?", call_fold, WANTS_INCLUSIVE, NULL},
    {"krn.block.", "scan_exclusive", "x function? initial?", call_fold, WANTS_EXCLUSIVE, NULL},

    {BLOCK_TOOLS ".", "combine", "a b", call_combine, 0, NULL},
    {BLOCK_TOOLS ".", "load", "array index", call_access, 0, NULL},
    {BLOCK_TOOLS ".", "store", "array index value", call_access, 0, NULL},
    {BLOCK_TOOLS ".", "shuffle", "value lane", call_shuffle, 0, "krn.warp.shuffle"},
    {BLOCK_TOOLS ".", "shuffle_down", "value lanes", call_shuffle, 0, "krn.warp.shuffle_down"},
    {BLOCK_TOOLS ".", "is_builtin", NULL, read_trait, ASKS_IF_BUILTIN, NULL},
    {BLOCK_TOOLS ".", "is_exact", NULL, read_trait, ASKS_IF_EXACT, NULL},
    {BLOCK_TOOLS ".", "counts", NULL, read_trait, ASKS_IF_COUNTS, NULL},
    {BLOCK_TOOLS ".", "limit", NULL, read_limit, 0, NULL},
    {0},
};
