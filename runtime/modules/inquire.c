/* krn_inquire: an editor's questions. */
#include <stdlib.h>

#include "runtime/failure.h"
#include "runtime/modules/options.h"

char *krn_inquire(const char *question, const krn_document *documents, size_t count, int line, int column,
                  const krn_options *options, krn_error **error)
{
    if (!failure_admits(question, "question", error) || !failure_admits(count ? documents : NULL, "document", error))
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (!failure_admits(documents[i].path, "document's path", error) ||
            !failure_admits(documents[i].text, "document's text", error))
            return NULL;
    krn_options own = {0};
    krn_error *failure = NULL;
    char *answer = NULL;
    if ((!options || options_copy(&own, options, &failure) == KRN_OK) && options_complete(&own, &failure) == KRN_OK)
        answer = compiler_inquire(question, documents, count, line, column, &own.settings, &failure);
    arena_free(&own.arena);
    failure_hand_over(failure, error);
    return answer;
}
