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
    krn_status status = error_at(error, KRN_ERROR_INTERNAL, &artifact->place,
                                 "this is a fault in krn: please report it, with the kernel and the message that "
                                 "KRN_DEBUG=1 gives",
                                 "%s refused the code that krn made for '%s'", tool, artifact->kernel);
    if (log && text_equal(system_environment("KRN_DEBUG"), "1"))
        error_add(error, status, &(struct diagnostic){.is_note = true, .message = log});
    return status;
}
