#include "cli/lsp/documents.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/memory.h"

static int digit_value(char digit)
{
    return isdigit((unsigned char)digit) ? digit - '0' : tolower((unsigned char)digit) - 'a' + 10;
}

/* A buffer that has no file, such as untitled:1, keeps its URI as its path. */
static char *path_of_uri(const char *uri)
{
    const char *at = strncasecmp(uri, "file:", strlen("file:")) == 0 ? uri + strlen("file:") : uri;
    if (at != uri && strncmp(at, "//", 2) == 0)
        at += 2 + strcspn(at + 2, "/");
    char *path = allocate(strlen(at) + 1, 1);
    for (char *next = path; *at; at++) {
        bool is_escape = *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        *next++ = (char)(is_escape ? digit_value(at[1]) * 16 + digit_value(at[2]) : *at);
        at += is_escape ? 2 : 0;
    }
    return path;
}

static json_t *uri_of_path(const char *path)
{
    char *real = realpath(path, NULL);
    struct draft draft;
    FILE *stream = draft_open(&draft);
    fputs("file://", stream);
    /* A link stays as it is spelled, since the editor has opened the folder by that name. */
    for (const char *at = real && (*path != '/' || strstr(path, "/.")) ? real : path; *at; at++)
        fprintf(stream, isalnum((unsigned char)*at) || strchr("/-._~", *at) ? "%c" : "%%%02X", (unsigned char)*at);
    char *text = draft_close(&draft);
    json_t *uri = json_string(text);
    free(text);
    free(real);
    return uri;
}

struct document *documents_find(const struct documents *documents, const char *uri)
{
    char *path = uri ? path_of_uri(uri) : NULL;
    struct document *found = NULL;
    for (size_t index = 0; path && index < documents->count; index++)
        if (strcmp(documents->items[index].path, path) == 0)
            found = &documents->items[index];
    free(path);
    return found;
}

static void put_first(struct documents *documents, const struct document *document)
{
    struct document moved = *document;
    memmove(documents->items + 1, documents->items, (size_t)(document - documents->items) * sizeof moved);
    documents->items[0] = moved;
}

void documents_set(struct documents *documents, const char *uri, json_t *text, json_t *version)
{
    struct document *document = documents_find(documents, uri);
    if (!document) {
        documents->items = reallocate(documents->items, documents->count + 1, sizeof *documents->items);
        document = &documents->items[documents->count++];
        *document = (struct document){.uri = copy_text(uri, strlen(uri)), .path = path_of_uri(uri)};
    }
    json_decref(document->text);
    json_decref(document->version);
    json_decref(document->published);
    document->text = json_incref(text);
    document->version = json_is_integer(version) ? json_incref(version) : NULL;
    document->published = NULL;
    put_first(documents, document);
}

void documents_close(struct documents *documents, struct document *document)
{
    free(document->uri);
    free(document->path);
    json_decref(document->text);
    json_decref(document->version);
    json_decref(document->published);
    *document = documents->items[--documents->count];
}

json_t *documents_ask(struct documents *documents, const struct document *document, const char *question, int line,
                      int column, krn_error **error)
{
    put_first(documents, document);
    krn_document *all = allocate(documents->count, sizeof *all);
    for (size_t index = 0; index < documents->count; index++) {
        const struct document *each = &documents->items[index];
        all[index] = (krn_document){each->path, json_string_value(each->text), json_string_length(each->text)};
    }
    char *text = krn_inquire(question, all, documents->count, line, column, documents->options, error);
    json_t *answer = text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    krn_text_free(text);
    free(all);
    return answer;
}

json_t *documents_uri(const struct documents *documents, const json_t *place)
{
    const json_t *index = json_object_get(place, "document");
    return index ? json_string(documents->items[json_integer_value(index)].uri)
                 : uri_of_path(json_string_value(json_object_get(place, "file")));
}
