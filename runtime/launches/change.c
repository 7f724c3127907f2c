/* Changes an argument of a prepared launch. The launch is prepared again, since the new value may need other code. */
#include <stdlib.h>
#include <string.h>

#include "runtime/arrays/record.h"
#include "runtime/failure.h"
#include "runtime/launches/argument.h"
#include "runtime/launches/prepared.h"

/* Gives the number the type of the old one. False if that would lose more than precision. */
static bool convert(krn_arg *value, const krn_arg *old)
{
    krn_type from = (krn_type)value->type, to = (krn_type)old->type;
    krn_arg converted = *old;
    if (type_is_whole(from)) {
        wide_int whole = type_wrap(from, value->as.integer);
        if (type_is_whole(to) && !type_holds(to, whole))
            return false;
        converted.as = type_is_whole(to) ? value->as : krn_floating(to, (double)whole, 0).as;
    } else if (type_is_whole(to) || (value->as.parts[1] != 0 && !type_is_complex(to))) {
        return false;
    } else {
        for (int part = 0; part < 2; part++)
            converted.as.parts[part] = value->kind == KRN_ARG_NUMBER
                                           ? value->as.parts[part]
                                           : type_round(type_part(from), value->as.parts[part]);
    }
    *value = converted;
    return true;
}

static const char *type_text(const struct argument *argument)
{
    return argument->record ? "records" : krn_type_name(argument->type);
}

static krn_status match(const krn_launch *launch, int index, krn_arg *value, krn_error **error)
{
    const struct argument *old = &launch->family->arguments[index];
    const char *kernel = launch->dispatch.artifact->kernel,
               *name = launch->dispatch.artifact->arguments[index].parameter;
    struct argument given;
    const char *problem = argument_describe(value, &given);
    if (problem || !argument_is_in_range(value))
        return error_set(error, KRN_ERROR_ARGUMENT, "the new value for '%s' of '%s' %s", name, kernel,
                         problem ? problem : "does not fit in its own type");
    if (old->kind == ARGUMENT_EXPRESSION)
        return error_set(error, KRN_ERROR_ARGUMENT, "argument '%s' of '%s' is compiled in, so it cannot change", name,
                         kernel);
    if (given.kind != old->kind)
        return error_set(error, KRN_ERROR_ARGUMENT, "argument '%s' of '%s' is %s, and the new value is not", name,
                         kernel, old->kind == ARGUMENT_ARRAY ? "an array" : "a number");
    if (old->kind == ARGUMENT_SCALAR && !convert(value, &launch->call.args[index]))
        return error_at(error, KRN_ERROR_ARGUMENT, NULL, "a number keeps the type that it had when it was first passed",
                        "argument '%s' of '%s' is of %s, which cannot hold the new %s%s", name, kernel, type_text(old),
                        type_text(&given), type_is_whole(given.type) ? ", since that is out of its range" : "");
    if (old->kind == ARGUMENT_ARRAY &&
        (given.type != old->type || given.rank != old->rank || !record_equal(given.record, old->record)))
        return error_set(error, KRN_ERROR_ARGUMENT,
                         "argument '%s' of '%s' is an array of %s and rank %d, but the new one is of %s%s and rank %d",
                         name, kernel, type_text(old), old->rank,
                         given.record && old->record && given.rank == old->rank ? "other " : "", type_text(&given),
                         given.rank);
    value->name = old->name;
    return KRN_OK;
}

krn_launch *launch_with(const krn_launch *launch, int index, krn_arg value, krn_error **error)
{
    if (match(launch, index, &value, error) != KRN_OK)
        return NULL;
    struct launch_order order = launch_order_of(launch);
    krn_arg *args = malloc(sizeof *args * order.count);
    if (!args) {
        error_out_of_memory(error);
        return NULL;
    }
    order.args = memcpy(args, order.args, sizeof *args * order.count);
    args[index] = value;
    krn_launch *changed = launch_new(&order, error);
    free(args);
    return changed;
}

krn_status krn_launch_set(krn_launch *launch, size_t index, krn_arg value, krn_error **error)
{
    if (!failure_admits(launch, "launch", error))
        return failure_refusal(error);
    if (index >= (size_t)launch->call.count)
        return error_set(error, KRN_ERROR_ARGUMENT, "the launch of '%s' has %d arguments, so none has the index %zu",
                         launch->dispatch.artifact->kernel, launch->call.count, index);
    krn_error *failure = NULL;
    krn_launch *changed = launch_with(launch, (int)index, value, &failure);
    if (!changed)
        return failure_hand_over(failure, error);
    krn_launch old = *launch;
    *launch = *changed;
    *changed = old;
    krn_launch_free(changed);
    return KRN_OK;
}
