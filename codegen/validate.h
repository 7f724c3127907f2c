/* Has libclang, which is opened on first need, parse and type-check emitted source. */
#ifndef KRN_CODEGEN_VALIDATE_H
#define KRN_CODEGEN_VALIDATE_H

#include "ir/request.h"

enum validation { VALIDATION_PASSED, VALIDATION_FAILED, VALIDATION_UNAVAILABLE };

/* After a failure, `log` holds as many of the errors as fit. Safe from any thread. */
enum validation validate_source(enum language language, const char *source, char *log, size_t log_size);

#endif
