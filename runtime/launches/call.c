#include "runtime/launches/call.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/devices/device.h"
#include "runtime/launches/argument.h"
#include "runtime/launches/grid.h"
#include "runtime/modules/module.h"

/* No device takes more bytes of parameters than this. */
enum { MOST_ARGUMENTS = 4096 };

static krn_status report(int index, const char *name, const char *problem, krn_error **error)
{
    if (name)
        return error_set(error, KRN_ERROR_ARGUMENT, "argument '%s' %s", name, problem);
    return error_set(error, KRN_ERROR_ARGUMENT, "argument %d %s", index + 1, problem);
}

static void add_operand(struct call *call, int index, int fact)
{
    const krn_arg *arg = &call->args[index];
    struct operand *operand = &call->operands[call->operand_count++];
    operand->argument = index;
    operand->fact = fact;
    operand->layout = argument_layout(arg);
    if (arg->kind == KRN_ARG_HOST) {
        operand->on_host = true;
        operand->host = arg->as.host.data;
    } else {
        operand->memory = arg->as.array->memory;
        operand->offset = arg->as.array->offset;
        operand->protection = array_protection(arg->as.array);
        operand->on_host = operand->memory->host;
        operand->host = operand->on_host ? operand->memory->host + operand->offset : NULL;
    }
    int rank = operand->layout.rank;
    for (int axis = 0; axis < rank; axis++) {
        call->facts[fact + ARRAY_SHAPE + axis] = operand->layout.shape[axis];
        call->facts[fact + ARRAY_SHAPE + rank + axis] = operand->layout.strides[axis];
    }
}

static void fill_facts(struct call *call)
{
    int fact = FACT_ARGUMENTS;
    for (int i = 0; i < call->count; i++) {
        const struct argument *argument = &call->arguments[i];
        if (argument->kind == ARGUMENT_ARRAY)
            add_operand(call, i, fact);
        else if (argument->kind == ARGUMENT_SCALAR && type_is_whole(argument->type))
            call->facts[fact] = call->args[i].as.integer;
        else if (argument->kind == ARGUMENT_SCALAR)
            memcpy(&call->facts[fact], call->args[i].as.parts, sizeof call->args[i].as.parts);
        else if (argument_is_by_value(argument))
            by_value_fill_facts(&call->args[i], argument, &call->facts[fact]);
        fact += argument_fact_count(argument);
    }
}

krn_status call_describe(struct call *call, struct arena *arena, const krn_grid *grid, const krn_arg *args,
                         size_t count, krn_error **error)
{
    if (count > MOST_ARGUMENTS)
        return error_set(error, KRN_ERROR_ARGUMENT, "a kernel takes at most %d arguments, not %zu", MOST_ARGUMENTS,
                         count);
    if (count > 0 && !args)
        return error_set(error, KRN_ERROR_ARGUMENT, "the list of arguments is NULL");
    *call = (struct call){.args = args, .count = (int)count, .arguments = NEW_ARRAY(arena, struct argument, count)};
    int fact_count = FACT_ARGUMENTS, array_count = 0;
    for (int i = 0; i < call->count; i++) {
        const char *problem = argument_describe(&args[i], &call->arguments[i]);
        if (!problem && i > 0 && args[i - 1].name && !args[i].name)
            problem = "has no name, but follows one that has";
        if (problem)
            return report(i, args[i].name, problem, error);
        fact_count += argument_fact_count(&call->arguments[i]);
        array_count += call->arguments[i].kind == ARGUMENT_ARRAY;
    }
    call->facts = NEW_ARRAY(arena, int64_t, fact_count);
    call->operands = NEW_ARRAY(arena, struct operand, array_count);
    fill_facts(call);
    return grid_describe(grid, call->facts, error);
}

void call_place(struct call *call, struct operand *operand, enum language language, union buffer buffer)
{
    operand->buffer = buffer;
    bool by_address = language == LANGUAGE_CUDA;
    call->facts[operand->fact + ARRAY_BUFFER] = by_address ? 0 : (int64_t)buffer.bits;
    call->facts[operand->fact + ARRAY_OFFSET] = (by_address ? (int64_t)buffer.bits : 0) + operand->offset;
}

krn_status call_blame(const struct call *call, int index, krn_module *module, const char *kernel, const char *problem,
                      krn_error **error)
{
    const char *name = call->arguments[index].name;
    struct artifact *artifact = NULL;
    if (!name) {
        krn_error *ignored = NULL;
        struct request request = call_request(call, kernel, compiler_typical_target(LANGUAGE_CUDA), PURPOSE_GENERAL);
        artifact = module_compile(module, &request, NULL, &ignored);
        krn_error_free(ignored);
    }
    krn_status status = report(index, artifact ? artifact->arguments[index].parameter : name, problem, error);
    artifact_free(artifact);
    return status;
}

krn_status call_check_values(const struct call *call, const krn_device *device, krn_module *module, const char *kernel,
                             krn_error **error)
{
    for (int i = 0; i < call->count; i++) {
        const krn_arg *arg = &call->args[i];
        const krn_device *home =
            arg->kind == KRN_ARG_ARRAY && !arg->as.array->memory->host ? arg->as.array->memory->device : NULL;
        char problem[192];
        if (!argument_is_in_range(arg))
            snprintf(problem, sizeof problem, "is %" PRId64 ", which does not fit in %s", arg->as.integer,
                     krn_type_name((krn_type)arg->type));
        else if (device && home && home != device->root)
            snprintf(problem, sizeof problem,
                     "is an array of another krn_device (%s) than the one that the kernel runs on (%s)", home->id,
                     device->id);
        else if (device && arg->kind == KRN_ARG_TYPE)
            snprintf(problem, sizeof problem, "is only a type, and a launch needs a value");
        else
            continue;
        return call_blame(call, i, module, kernel, problem, error);
    }
    return KRN_OK;
}

struct request call_request(const struct call *call, const char *kernel, const struct target *target,
                            enum purpose purpose)
{
    return (struct request){.kernel = kernel,
                            .driver = call->driver,
                            .target = target,
                            .purpose = purpose,
                            .argument_count = call->count,
                            .arguments = call->arguments,
                            .facts = call->facts};
}

krn_status call_lay_out(const struct call *call, const struct artifact *artifact, struct geometry *geometry,
                        krn_error **error)
{
    krn_status status = artifact_complete(artifact, call->facts, error);
    if (status != KRN_OK)
        return status;
    if (!artifact_allows(artifact, call->facts))
        return error_at(error, KRN_ERROR_INTERNAL, &artifact->place, "this is a fault in krn: please report it",
                        "'%s' was compiled for a launch that it does not fit", artifact->kernel);
    return artifact_geometry(artifact, call->facts, geometry, error);
}
