#include "cli/commands/operation.h"

#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"

static const char result_name[] = "result";

const char *operation_function(const struct call *call, const struct invocation *invocation)
{
    bool is_asked = invocation->elementwise || invocation->reduce;
    if (!invocation->kernel)
        return (is_asked || !krn_kernel_count(call->module)) && !krn_vectorized_name(call->module, 1)
                   ? krn_vectorized_name(call->module, 0)
                   : NULL;
    for (size_t index = 0; krn_vectorized_name(call->module, index); index++)
        is_asked |= strcmp(krn_vectorized_name(call->module, index), invocation->kernel) == 0;
    return is_asked ? invocation->kernel : NULL;
}

void operation_prepare(struct call *call)
{
    size_t index = 0;
    while (index < call->count && strcmp(call->values[index].name, result_name) != 0)
        index++;
    if (index == call->count) {
        call->values = reallocate(call->values, ++call->count, sizeof *call->values);
        call->args = reallocate(call->args, call->count, sizeof *call->args);
        call->values[index] =
            (struct value){.name = format_text("%s", result_name), .place = format_text("%s", result_name)};
    }
    struct value result = call->values[index];
    size_t later = call->count - 1 - index;
    memmove(call->values + index, call->values + index + 1, later * sizeof *call->values);
    memmove(call->args + index, call->args + index + 1, later * sizeof *call->args);
    call->values[call->count - 1] = result;
}

static bool reduce(const struct call *call, const struct invocation *invocation, const char *function, krn_array **out)
{
    if (call->count != 2 || !call->values[0].is_array)
        return FAIL(NULL, "--reduce takes one array, as in a=arange:10");
    struct value initial = {0};
    char *operand = invocation->initial ? format_text("initial=%s", invocation->initial) : NULL;
    krn_error *error = NULL;
    bool is_parsed = !operand || value_parse(&initial, operand, VALUE_FOR_LAUNCH);
    if (is_parsed)
        krn_reduce(call->device, call->module, function, call->args[0].as.array, invocation->axis,
                   operand ? &initial.arg : NULL, out, &error);
    value_free(&initial);
    free(operand);
    return is_parsed && report_if_failed(error);
}

bool operation_start(struct call *call, const struct invocation *invocation, const char *function)
{
    struct value *result = &call->values[call->count - 1];
    if (result->arg.kind && !result->is_array)
        return FAIL(result->place, "the result must be an array");
    krn_array **out = result->view ? &result->view : &result->storage;
    krn_error *error = NULL;
    if (invocation->reduce && !reduce(call, invocation, function, out))
        return false;
    if (!invocation->reduce &&
        krn_elementwise(call->device, call->module, function, call->args, call->count - 1, out, &error) != KRN_OK)
        return report_if_failed(error);
    if (!result->is_array) {
        result->is_array = true;
        ndarray_set_type(&result->array, krn_array_type(*out));
        result->array.shape.rank = krn_array_rank(*out);
        memcpy(result->array.shape.extents, krn_array_shape(*out), sizeof(int64_t) * (size_t)krn_array_rank(*out));
    }
    return true;
}
