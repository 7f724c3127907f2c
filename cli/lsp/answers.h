/* The library's answers, in the shapes of the Language Server Protocol. */
#ifndef KRN_CLI_LSP_ANSWERS_H
#define KRN_CLI_LSP_ANSWERS_H

#include "cli/lsp/documents.h"

/* What the editor has said that it can show. */
struct client {
    bool shows_markdown, shows_trees, takes_offsets;
};

struct answer {
    json_t *value; /* not null */
    const struct documents *documents;
    struct client client;
};

json_t *shape_diagnostics(const struct answer *answer);
json_t *shape_hover(const struct answer *answer);
json_t *shape_signature(const struct answer *answer);
json_t *shape_completion(const struct answer *answer);
json_t *shape_definition(const struct answer *answer);
json_t *shape_symbols(const struct answer *answer);

#endif
