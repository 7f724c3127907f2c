/* Has libclang, which is opened on first need, parse and type-check emitted source. */
#ifndef KRN_CODEGEN_VALIDATE_VALIDATE_H
#define KRN_CODEGEN_VALIDATE_VALIDATE_H

#include "ir/request.h"

enum validation { VALIDATION_PASSED, VALIDATION_FAILED, VALIDATION_UNAVAILABLE };

/* In three parts, since C promises no longer string. */
extern const char cuda_language[], cuda_math[], cuda_intrinsics[];

/* After a failure, `log` holds as many of the errors as fit. Safe from any thread. */
enum validation validate_source(enum language language, const char *source, char *log, size_t log_size);

#endif
