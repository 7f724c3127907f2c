/* The files that the editor has open, and the library's answers about them. */
#ifndef KRN_CLI_LSP_DOCUMENTS_H
#define KRN_CLI_LSP_DOCUMENTS_H

#include <jansson.h>
#include <stdbool.h>

#include "krn.h"

struct document {
    char *uri, *path;
    json_t *text, *version;
    json_t *published; /* its diagnostics as they were last sent, or NULL if it has changed since */
    bool is_stale;     /* it, or a file that it may import, has changed since it was checked */
};

struct documents {
    struct document *items;
    size_t count;
    const krn_options *options;
};

/* NULL if it is not open. */
struct document *documents_find(const struct documents *documents, const char *uri);

/* Opens the document if need be, and puts it first. The version may be NULL. */
void documents_set(struct documents *documents, const char *uri, json_t *text, json_t *version);

void documents_close(struct documents *documents, struct document *document);

/* The answer of krn_inquire, or NULL with an error. It puts the document first, as the answer's numbers assume. */
json_t *documents_ask(struct documents *documents, const struct document *document, const char *question, int line,
                      int column, krn_error **error);

/* The URI of the place in such an answer. */
json_t *documents_uri(const struct documents *documents, const json_t *place);

#endif
