#include "runtime/failure.h"

#include "support/system.h"
#include "support/text.h"

bool failure_admits(const void *object, const char *what, krn_error **error)
{
    if (error_pending(error))
        return false;
    if (!object)
        error_set(error, KRN_ERROR_ARGUMENT, "the %s is NULL", what);
    return object != NULL;
}

krn_status failure_refusal(krn_error *const *error)
{
    return error_pending(error) ? krn_error_status(*error) : KRN_ERROR_ARGUMENT;
}

krn_status failure_hand_over(krn_error *failure, krn_error **error)
{
    krn_status status = krn_error_status(failure);
    if (error)
        *error = failure;
    else
        krn_error_free(failure);
    return status;
}

krn_status failure_of_output(const struct artifact *artifact, const char *tool, const char *log, krn_error **error)
{
    if (artifact->handwritten)
        return error_set(error, KRN_ERROR_SOURCE, "%s could not compile '%s' of %s%s%s", tool, artifact->kernel,
                         artifact->place.file, log && *log ? ":\n" : "", log ? log : "");
    krn_status status = error_at(error, KRN_ERROR_INTERNAL, &artifact->place,
                                 "this is a fault in krn: please report it, with the kernel and the message that "
                                 "KRN_DEBUG=1 gives",
                                 "%s refused the code that krn made for '%s'", tool, artifact->kernel);
    if (log && text_equal(system_environment("KRN_DEBUG"), "1"))
        error_add(error, status, &(struct diagnostic){.is_note = true, .message = log});
    return status;
}

krn_status failure_of_count(const struct artifact *artifact, int wanted, krn_error **error)
{
    return error_at(error, KRN_ERROR_ARGUMENT, &artifact->place, NULL, "'%s' takes %d %s, but is given %d",
                    artifact->kernel, wanted, wanted == 1 ? "argument" : "arguments", artifact->argument_count);
}

krn_status failure_of_argument(const struct dispatch *dispatch, int index, krn_error **error)
{
    const struct artifact *artifact = dispatch->artifact;
    const struct parameter *parameter = &artifact->parameters[index];
    const char *lead = parameter->kind == PARAMETER_VALUE ? "" : "an array of ";
    /* The parameter's fact is one of its argument's. */
    int argument = artifact->argument_count - 1;
    while (argument > 0 && artifact->arguments[argument].fact > parameter->fact)
        argument--;
    if (parameter->kind == PARAMETER_SHARED)
        return error_at(error, KRN_ERROR_ARGUMENT, &artifact->place, NULL,
                        "'%s' cannot take the launch's shared memory as parameter %d", artifact->kernel, index + 1);
    if (dispatch->declared_types)
        return error_at(error, KRN_ERROR_ARGUMENT, &artifact->place, NULL,
                        "argument '%s' of '%s' is %s%s, but the kernel takes %s",
                        artifact->arguments[argument].parameter, artifact->kernel, lead, krn_type_name(parameter->type),
                        dispatch->declared_types[argument]);
    return error_at(error, KRN_ERROR_ARGUMENT, &artifact->place, NULL,
                    "argument %d is %s%s, which is not what '%s' takes there", index + 1, lead,
                    krn_type_name(parameter->type), artifact->kernel);
}

const char *failure_reason(const krn_error *error)
{
    size_t index = 0;
    while (index + 1 < krn_error_count(error) && text_equal(krn_error_part(error, index, KRN_PART_SEVERITY), "note"))
        index++;
    return krn_error_part(error, index, KRN_PART_MESSAGE);
}
