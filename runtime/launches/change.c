/* Changes an argument of a prepared launch. The launch is prepared again, since the new value may need other code. */
#include <stdlib.h>
#include <string.h>

#include "runtime/arrays/record.h"
#include "runtime/failure.h"
#include "runtime/launches/argument.h"
#include "runtime/launches/prepared.h"

static const char *type_text(const struct argument *argument)
{
    return argument->record ? "records" : krn_type_name(argument->type);
}

static const char *kind_text(const struct argument *argument)
{
    return argument->kind == ARGUMENT_ARRAY    ? "an array"
           : argument->kind == ARGUMENT_STRUCT ? "a struct"
           : argument->kind == ARGUMENT_VECTOR ? "a vector"
                                               : "a number";
}

static const char keeps_type[] = "a number keeps the type that it had when it was first passed";

/* Gives a struct or a vector the types and the layout of the old one, in `data`. */
static krn_status convert_by_value(const krn_launch *launch, int index, krn_arg *value, const struct argument *given,
                                   char *data, krn_error **error)
{
    const struct argument *old = &launch->family->arguments[index];
    const char *kernel = launch->dispatch.artifact->kernel,
               *name = launch->dispatch.artifact->arguments[index].parameter;
    if (!by_value_same_form(given, old) && old->kind == ARGUMENT_VECTOR)
        return error_set(error, KRN_ERROR_ARGUMENT,
                         "argument '%s' of '%s' is a vector of %d numbers, but the new one has %d", name, kernel,
                         old->width, given->width);
    if (!by_value_same_form(given, old))
        return error_set(error, KRN_ERROR_ARGUMENT,
                         "argument '%s' of '%s' is a struct, and the new one has other fields", name, kernel);
    struct number_places from, to;
    by_value_places(given, &from);
    by_value_places(old, &to);
    for (int i = 0; i < to.count; i++) {
        krn_type type = to.items[i].type;
        krn_arg number = by_value_number(value, from.items[i]), model = krn_integer(type, 0);
        if (!argument_convert(&number, &model))
            return error_at(error, KRN_ERROR_ARGUMENT, NULL, keeps_type,
                            "number %d of argument '%s' of '%s' is of %s, which cannot hold the new %s", i + 1, name,
                            kernel, krn_type_name(type), krn_type_name(from.items[i].type));
        if (type_is_whole(type))
            type_write_whole(type, data + to.items[i].offset, number.as.integer);
        else
            type_write_float(type, data + to.items[i].offset, number.as.parts[0]);
    }
    *value = launch->call.args[index];
    *(old->kind == ARGUMENT_VECTOR ? &value->as.vector.data : &value->as.fields.data) = data;
    return KRN_OK;
}

/* `room` is for the data of a struct or a vector. */
static krn_status match(const krn_launch *launch, int index, krn_arg *value, char *room, krn_error **error)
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
                         kernel, kind_text(old));
    if (argument_is_by_value(old))
        return convert_by_value(launch, index, value, &given, room, error);
    if (old->kind == ARGUMENT_SCALAR && !argument_convert(value, &launch->call.args[index]))
        return error_at(error, KRN_ERROR_ARGUMENT, NULL, keeps_type,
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
    struct launch_order order = launch_order_of(launch);
    const struct argument *old = &launch->family->arguments[index];
    krn_arg *args = calloc(1, sizeof *args * order.count + (argument_is_by_value(old) ? by_value_size(old) : 0));
    if (!args) {
        error_out_of_memory(error);
        return NULL;
    }
    order.args = memcpy(args, order.args, sizeof *args * order.count);
    args[index] = value;
    krn_status status = match(launch, index, &args[index], (char *)(args + order.count), error);
    krn_launch *changed = status == KRN_OK ? launch_new(&order, error) : NULL;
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
