/* What an editor asks of kernel files. `krn lsp` is built on this. */
#ifndef KRN_EDITOR_H
#define KRN_EDITOR_H

#include "krn.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A file as an editor holds it: UTF-8, whatever its coding line says. It need not exist on disk. */
typedef struct krn_document {
    const char *path;
    const char *text;
    size_t length;
} krn_document;

/* Answers a question about the first document, as JSON to be freed with krn_text_free. The other documents stand in for
 * the files that it imports. The question is "diagnostics" or "symbols", or it is "hover", "signature", "completion" or
 * "definition" at a line and a column. Both count from 0, and columns are in UTF-16 units, as editors count them.
 * docs/editors.md describes the answers. A fault in the text is no error. No device, NVRTC or libclang is used. */
KRN_API char *krn_inquire(const char *question, const krn_document *documents, size_t count, int line, int column,
                          const krn_options *options, krn_error **error);

#ifdef __cplusplus
}
#endif

#endif
