/* Matches the arguments of a hand-written kernel with its parameters. */
#ifndef KRN_RUNTIME_HANDWRITTEN_BINDING_H
#define KRN_RUNTIME_HANDWRITTEN_BINDING_H

#include "runtime/launches/call.h"
#include "runtime/variants/variant.h"

/* Asks the back end for the signature of the variant's binary, checks the call's names and types against it, and
 * rewrites its parameters to suit, which adds none. Where the back end cannot tell, arguments stay as they
 * are given. */
krn_status binding_apply(krn_device *device, struct variant *variant, const struct call *call, krn_error **error);

/* Converts the call's numbers to their parameters' types, and checks what else may differ from launch to launch. */
krn_status binding_convert(const struct variant *variant, struct call *call, krn_error **error);

#endif
