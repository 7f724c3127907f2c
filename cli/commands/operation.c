#include "cli/commands/operation.h"

#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"

static const struct {
    const char *name;
    enum { IS_MADE, IS_FILLED, IS_READ } use; /* one that is made may be given too, and one that is filled left out */
} roles[ROLE_NONE] = {
    [ROLE_RESULT] = {"result", IS_MADE},
    [ROLE_SORTED_KEYS] = {"sorted_keys", IS_MADE},
    [ROLE_SORTED_VALUES] = {"sorted_values", IS_MADE},
    [ROLE_COUNT] = {"count", IS_FILLED},
    [ROLE_KEYS] = {"keys", IS_READ},
    [ROLE_MASK] = {"mask", IS_READ},
    [ROLE_INDICES] = {"indices", IS_READ},
    [ROLE_SOURCE] = {"source", IS_READ},
};

enum { RESULT = 1 << ROLE_RESULT, COUNTED = RESULT | 1 << ROLE_COUNT };

static const char one_array[] = "one array, as in a=arange:10";

static const struct {
    unsigned roles;
    const char *operands;
} forms[OPERATION_NONE] = {
    [OPERATION_ELEMENTWISE] = {RESULT, NULL},
    [OPERATION_REDUCE] = {RESULT, "one array, as in a=arange:10, unless --map makes one of several"},
    [OPERATION_SCAN] = {RESULT, one_array},
    [OPERATION_SCAN_EXCLUSIVE] = {RESULT, one_array},
    [OPERATION_ARGMIN] = {RESULT, one_array},
    [OPERATION_ARGMAX] = {RESULT, one_array},
    [OPERATION_SORT] = {RESULT, one_array},
    [OPERATION_ARGSORT] = {RESULT, one_array},
    [OPERATION_SORT_BY_KEY] = {1 << ROLE_KEYS | 1 << ROLE_SORTED_KEYS | 1 << ROLE_SORTED_VALUES,
                               "the array 'keys' and one other, as in keys=[2,1] values=[5,6]"},
    [OPERATION_SELECT] = {COUNTED | 1 << ROLE_MASK, "the array 'mask' and one other, as in a=[5,6] mask=[True,False]"},
    [OPERATION_NONZERO] = {COUNTED, one_array},
    [OPERATION_GATHER] = {RESULT | 1 << ROLE_INDICES, "the array 'indices' and one other, as in a=[5,6] indices=[1,0]"},
    [OPERATION_SCATTER] =
        {1 << ROLE_INDICES | 1 << ROLE_SOURCE,
         "an array to change, the array 'indices' and a 'source', as in a=[5,6] indices=[1] source=0"},
};

/* ---- Before the device is opened ---- */

void operation_choose(struct operation *operation, const struct call *call, const struct invocation *invocation)
{
    *operation = (struct operation){.kind = invocation->operation, .function = invocation->kernel};
    if (!call->module)
        return;
    bool is_asked = operation->kind != OPERATION_NONE, is_vectorized = false;
    if (!operation->function && (is_asked || !krn_kernel_count(call->module)) && !krn_vectorized_name(call->module, 1))
        operation->function = krn_vectorized_name(call->module, 0);
    for (size_t index = 0; operation->function && krn_vectorized_name(call->module, index); index++)
        is_vectorized |= strcmp(krn_vectorized_name(call->module, index), operation->function) == 0;
    if (is_vectorized && !is_asked)
        operation->kind = OPERATION_ELEMENTWISE;
}

static bool has_role(const struct operation *operation, enum role role)
{
    return forms[operation->kind].roles & 1U << role;
}

static enum role role_of(const struct operation *operation, const struct value *value)
{
    enum role role = ROLE_RESULT;
    while (role < ROLE_NONE && !(has_role(operation, role) && strcmp(value->name, roles[role].name) == 0))
        role++;
    return role;
}

static void add_missing_results(const struct operation *operation, struct call *call)
{
    for (enum role role = ROLE_RESULT; role < ROLE_NONE; role++) {
        bool is_missing = has_role(operation, role) && roles[role].use == IS_MADE;
        for (size_t index = 0; index < call->count; index++)
            is_missing &= role_of(operation, &call->values[index]) != role;
        if (!is_missing)
            continue;
        call->values = reallocate(call->values, ++call->count, sizeof *call->values);
        call->args = reallocate(call->args, call->count, sizeof *call->args);
        call->values[call->count - 1] =
            (struct value){.name = format_text("%s", roles[role].name), .place = format_text("%s", roles[role].name)};
    }
}

static bool assign_roles(struct operation *operation, const struct call *call)
{
    for (struct value *value = call->values; value < call->values + call->count; value++) {
        enum role role = role_of(operation, value);
        if (role == ROLE_NONE && !operation->input_count++)
            operation->first_input = value;
        if (role == ROLE_NONE)
            continue;
        if (operation->roles[role])
            return FAIL(value->place, "'%s' is given twice", value->name);
        if (role != ROLE_SOURCE && value->arg.kind && !value->is_array)
            return FAIL(value->place, "the %s must be an array", value->name);
        operation->roles[role] = value;
    }
    operation->inputs = allocate(operation->input_count, sizeof *operation->inputs);
    return true;
}

static bool check_operands(const struct operation *operation, const struct invocation *invocation)
{
    if (operation->kind == OPERATION_ELEMENTWISE || invocation->map)
        return true;
    bool is_complete = operation->input_count == 1 && operation->first_input->is_array;
    for (enum role role = ROLE_RESULT; role < ROLE_NONE; role++)
        is_complete &= !has_role(operation, role) || roles[role].use != IS_READ || operation->roles[role];
    return is_complete || FAIL(NULL, "%s takes %s", operation_flag(operation->kind), forms[operation->kind].operands);
}

static bool parse_initial(struct operation *operation, const struct invocation *invocation)
{
    if (!invocation->initial)
        return true;
    if (!value_parse(&operation->initial, invocation->initial, VALUE_FOR_LAUNCH))
        return false;
    return !operation->initial.is_array || FAIL(NULL, "--initial takes a number, not an array");
}

bool operation_prepare(struct operation *operation, struct call *call, const struct invocation *invocation)
{
    const char *name = operation->function ? operation->function : operation_flag(operation->kind);
    if (operation_takes_function(operation->kind) && !operation->function)
        return FAIL(invocation->file, "name the function to apply, after the file");
    if (invocation->grid.kind != KRN_GRID_AUTOMATIC || invocation->grid.block[0] || invocation->grid.shared_bytes)
        return FAIL(NULL, "'%s' is applied to whole arrays, so it takes no --size, --grid, --block or --shared", name);
    if (invocation->schedules.count)
        return FAIL(NULL, "'%s' is applied to whole arrays, so it takes no --schedule", name);
    add_missing_results(operation, call);
    return assign_roles(operation, call) && check_operands(operation, invocation) &&
           parse_initial(operation, invocation);
}

/* ---- On the device ---- */

/* Where the role's array is, or will be once the library has made it. */
static krn_array **place_of(const struct operation *operation, enum role role)
{
    struct value *value = operation->roles[role];
    return !value ? NULL : value->view ? &value->view : &value->storage;
}

static krn_array *array_of(const struct operation *operation, enum role role)
{
    return operation->roles[role] ? *place_of(operation, role) : NULL;
}

static krn_status queue(const struct operation *operation, const struct call *call, const struct invocation *invocation,
                        krn_error **error)
{
    krn_device *device = call->device;
    const char *function = operation->function;
    const krn_arg *initial = invocation->initial ? &operation->initial.arg : NULL;
    krn_array *array = operation->input_count && operation->first_input->is_array ? operation->inputs->as.array : NULL;
    krn_array **out = place_of(operation, ROLE_RESULT);
    int axis = invocation->axis;
    switch (operation->kind) {
    case OPERATION_ELEMENTWISE:
        return krn_elementwise(device, call->module, function, operation->inputs, operation->input_count, out, error);
    case OPERATION_REDUCE:
        return invocation->map ? krn_map_reduce(device, call->module, invocation->map, function, operation->inputs,
                                                operation->input_count, axis, initial, out, error)
                               : krn_reduce(device, call->module, function, array, axis, initial, out, error);
    case OPERATION_SCAN:
        return krn_scan(device, call->module, function, array, axis, out, error);
    case OPERATION_SCAN_EXCLUSIVE:
        return krn_scan_exclusive(device, call->module, function, array, axis, operation->initial.arg, out, error);
    case OPERATION_ARGMIN:
        return krn_argmin(device, array, axis, out, error);
    case OPERATION_ARGMAX:
        return krn_argmax(device, array, axis, out, error);
    case OPERATION_SORT:
        return krn_sort(device, array, axis, out, error);
    case OPERATION_ARGSORT:
        return krn_argsort(device, array, axis, out, error);
    case OPERATION_SORT_BY_KEY:
        return krn_sort_by_key(device, array_of(operation, ROLE_KEYS), array, axis,
                               place_of(operation, ROLE_SORTED_KEYS), place_of(operation, ROLE_SORTED_VALUES), error);
    case OPERATION_SELECT:
        return krn_select(device, array, array_of(operation, ROLE_MASK), out, array_of(operation, ROLE_COUNT), error);
    case OPERATION_NONZERO:
        return krn_nonzero(device, array, out, array_of(operation, ROLE_COUNT), error);
    case OPERATION_GATHER:
        return krn_gather(device, array, array_of(operation, ROLE_INDICES), axis, out, error);
    case OPERATION_SCATTER:
        return krn_scatter(device, array, array_of(operation, ROLE_INDICES), axis, operation->roles[ROLE_SOURCE]->arg,
                           error);
    case OPERATION_NONE:
        break;
    }
    return KRN_OK;
}

/* The library does not tell a record's fields, but records in a result are always those of the input. */
static void describe_result(struct value *result, const struct value *input)
{
    result->is_array = true;
    if (krn_array_type(result->storage) == KRN_RECORD)
        ndarray_set_type_like(&result->array, &input->array);
    else
        ndarray_set_type(&result->array, krn_array_type(result->storage));
    struct shape *shape = &result->array.shape;
    shape->rank = krn_array_rank(result->storage);
    memcpy(shape->extents, krn_array_shape(result->storage), sizeof(int64_t) * (size_t)shape->rank);
}

/* A builtin's parameters have no names. Any other plain name may be that of one of the file's functions. */
static bool is_builtin(const char *function, const struct invocation *invocation)
{
    return function && !strchr(function, ':') &&
           (invocation->is_file_left_out || strncmp(function, "math.", strlen("math.")) == 0);
}

bool operation_start(struct operation *operation, const struct call *call, const struct invocation *invocation)
{
    bool is_by_position = is_builtin(invocation->map ? invocation->map : operation->function, invocation);
    for (size_t index = 0, count = 0; index < call->count; index++) {
        if (role_of(operation, &call->values[index]) == ROLE_NONE)
            operation->inputs[count++] = is_by_position ? krn_named(NULL, call->args[index]) : call->args[index];
    }
    krn_error *error = NULL;
    if (queue(operation, call, invocation, &error) != KRN_OK)
        return report_if_failed(error);
    for (enum role role = ROLE_RESULT; role < ROLE_NONE; role++) {
        if (operation->roles[role] && roles[role].use == IS_MADE && !operation->roles[role]->is_array)
            describe_result(operation->roles[role], operation->first_input);
    }
    return true;
}

bool operation_writes(const struct operation *operation, const struct value *value)
{
    enum role role = role_of(operation, value);
    return role == ROLE_NONE ? operation->kind == OPERATION_SCATTER : roles[role].use != IS_READ;
}

void operation_free(struct operation *operation)
{
    free(operation->inputs);
    value_free(&operation->initial);
}
