/* krn lsp: a language server. It has one thread. It handles every message that has arrived before it checks a file, and
 * looks for more after each file, so a burst of edits costs one check, and a request waits for one at most. */
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/call.h"
#include "cli/display/json.h"
#include "cli/lsp/answers.h"
#include "cli/lsp/transport.h"

struct server {
    enum { SERVER_NEW, SERVER_RUNNING, SERVER_SHUT_DOWN } state;
    bool has_exited;
    json_t *queue; /* of the messages that wait */
    struct documents documents;
    struct client client;
};

static const struct {
    const char *method, *question;
    json_t *(*shape)(const struct answer *answer);
    bool has_position;
} requests[] = {
    {"textDocument/hover", "hover", shape_hover, true},
    {"textDocument/signatureHelp", "signature", shape_signature, true},
    {"textDocument/completion", "completion", shape_completion, true},
    {"textDocument/definition", "definition", shape_definition, true},
    {"textDocument/documentSymbol", "symbols", shape_symbols, false},
};

/* Follows keys that are parted by dots. NULL if one is missing. */
static json_t *member(json_t *object, const char *keys)
{
    for (; object && *keys; keys += *keys == '.') {
        char key[48];
        snprintf(key, sizeof key, "%.*s", (int)strcspn(keys, "."), keys);
        object = json_object_get(object, key);
        keys += strlen(key);
    }
    return object;
}

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

/* ---- Diagnostics ---- */

static void publish(const struct document *document, json_t *diagnostics)
{
    send_notification("textDocument/publishDiagnostics", json_pack("{ss sO* sO}", "uri", document->uri, "version",
                                                                   document->version, "diagnostics", diagnostics));
}

/* Checks the stale document that was used last. False if there is none. */
static bool check_next(struct server *server)
{
    struct documents *documents = &server->documents;
    size_t index = 0;
    while (index < documents->count && !documents->items[index].is_stale)
        index++;
    if (index == documents->count)
        return false;
    krn_error *error = NULL;
    json_t *found = documents_ask(documents, &documents->items[index], "diagnostics", 0, 0, &error);
    if (error)
        found = json_pack("[{s[iiii] ss so}]", "range", 0, 0, 0, 0, "severity", "error", "message",
                          text_to_json(krn_error_part(error, 0, KRN_PART_MESSAGE)));
    json_t *diagnostics = shape_diagnostics(&(struct answer){found, documents, server->client});
    struct document *document = &documents->items[0];
    if (!json_equal(diagnostics, document->published))
        publish(document, diagnostics);
    json_decref(document->published);
    document->published = diagnostics;
    document->is_stale = false;
    json_decref(found);
    krn_error_free(error);
    return true;
}

/* ---- Notifications ---- */

static void take_changes(struct server *server, const char *uri, json_t *parameters)
{
    for (size_t index = 0; index < json_array_size(member(parameters, "contentChanges")); index++) {
        json_t *change = json_array_get(member(parameters, "contentChanges"), index);
        if (json_is_string(member(change, "text")) && !json_is_object(member(change, "range")))
            documents_set(&server->documents, uri, member(change, "text"), member(parameters, "textDocument.version"));
        else
            report(NULL, "a change to %s was ignored, since it does not hold the whole text", uri);
    }
}

static void take_notification(struct server *server, const char *method, json_t *parameters)
{
    const char *uri = json_string_value(member(parameters, "textDocument.uri"));
    struct document *document = documents_find(&server->documents, uri);
    json_t *text = member(parameters, "textDocument.text");
    if (strcmp(method, "textDocument/didOpen") == 0 && uri && json_is_string(text)) {
        documents_set(&server->documents, uri, text, member(parameters, "textDocument.version"));
    } else if (strcmp(method, "textDocument/didChange") == 0 && document) {
        take_changes(server, uri, parameters);
    } else if (strcmp(method, "textDocument/didClose") == 0 && document) {
        json_t *none = json_array();
        publish(document, none);
        json_decref(none);
        documents_close(&server->documents, document);
    } else if (strcmp(method, "textDocument/didSave") != 0 && strcmp(method, "workspace/didChangeWatchedFiles") != 0) {
        return;
    }
    /* Any file may import this one. Only diagnostics that come out different are sent again. */
    for (size_t index = 0; index < server->documents.count; index++)
        server->documents.items[index].is_stale = true;
}

/* ---- Requests ---- */

static json_t *initialize(struct server *server, json_t *parameters)
{
    enum { WHOLE_TEXT = 1 };
    json_t *can = member(parameters, "capabilities.textDocument");
    for (size_t index = 0; index < json_array_size(member(can, "hover.contentFormat")); index++) {
        json_t *format = json_array_get(member(can, "hover.contentFormat"), index);
        server->client.shows_markdown |= is_text(format, "markdown");
    }
    server->client.shows_trees = json_is_true(member(can, "documentSymbol.hierarchicalDocumentSymbolSupport"));
    server->client.takes_offsets =
        json_is_true(member(can, "signatureHelp.signatureInformation.parameterInformation.labelOffsetSupport"));
    server->state = SERVER_RUNNING;
    return json_pack("{s{s{sb si sb} sb sb sb s{s[s]} s{s[ss]}} s{ss ss}}", "capabilities", "textDocumentSync",
                     "openClose", true, "change", WHOLE_TEXT, "save", true, "hoverProvider", true, "definitionProvider",
                     true, "documentSymbolProvider", true, "completionProvider", "triggerCharacters", ".",
                     "signatureHelpProvider", "triggerCharacters", "(", ",", "serverInfo", "name", "krn", "version",
                     krn_version());
}

static bool is_cancelled(const struct server *server, const json_t *id)
{
    for (size_t index = 0; index < json_array_size(server->queue); index++) {
        json_t *message = json_array_get(server->queue, index);
        if (is_text(member(message, "method"), "$/cancelRequest") && json_equal(member(message, "params.id"), id))
            return true;
    }
    return false;
}

/* -1 if it is no count. */
static int read_count(const json_t *value)
{
    json_int_t count = json_is_integer(value) ? json_integer_value(value) : -1;
    return count < 0 ? -1 : count > INT_MAX ? INT_MAX : (int)count;
}

static void ask(struct server *server, json_t *id, size_t request, json_t *parameters)
{
    const char *uri = json_string_value(member(parameters, "textDocument.uri"));
    int line = read_count(member(parameters, "position.line"));
    int column = read_count(member(parameters, "position.character"));
    if (!uri || (requests[request].has_position && (line < 0 || column < 0))) {
        send_error(id, RPC_BAD_PARAMETERS,
                   uri ? "a position with a line and a character is needed" : "a textDocument with a uri is needed");
        return;
    }
    struct document *document = documents_find(&server->documents, uri);
    krn_error *error = NULL;
    json_t *found =
        document ? documents_ask(&server->documents, document, requests[request].question, line, column, &error) : NULL;
    if (error)
        send_error(id, RPC_FAILED, krn_error_part(error, 0, KRN_PART_MESSAGE));
    else if (!found || json_is_null(found))
        send_result(id, NULL);
    else
        send_result(id, requests[request].shape(&(struct answer){found, &server->documents, server->client}));
    json_decref(found);
    krn_error_free(error);
}

static void take_request(struct server *server, json_t *id, const char *method, json_t *parameters)
{
    size_t request = 0, count = sizeof requests / sizeof *requests;
    while (request < count && strcmp(requests[request].method, method) != 0)
        request++;
    bool starts = strcmp(method, "initialize") == 0;
    if (server->state == SERVER_NEW && starts) {
        send_result(id, initialize(server, parameters));
    } else if (server->state == SERVER_NEW) {
        send_error(id, RPC_NOT_INITIALIZED, "the first request must be 'initialize'");
    } else if (server->state == SERVER_SHUT_DOWN || starts) {
        send_error(id, RPC_BAD_REQUEST, starts ? "'initialize' may come only once" : "the server has been shut down");
    } else if (strcmp(method, "shutdown") == 0) {
        server->state = SERVER_SHUT_DOWN;
        send_result(id, NULL);
    } else if (request == count) {
        send_error(id, RPC_UNKNOWN_METHOD, "krn lsp has no such method");
    } else if (is_cancelled(server, id)) {
        send_error(id, RPC_CANCELLED, "the request was cancelled");
    } else {
        ask(server, id, request, parameters);
    }
}

static void take_message(struct server *server, json_t *message)
{
    json_t *id = member(message, "id");
    const char *method = json_string_value(member(message, "method"));
    bool has_id = json_is_string(id) || json_is_number(id);
    if (!method && (member(message, "result") || member(message, "error")))
        return; /* a response, although the server asks nothing */
    if (!method || (id && !has_id))
        send_error(has_id ? id : NULL, RPC_BAD_REQUEST,
                   "a message needs a method, and a request a number or a string as its id");
    else if (id)
        take_request(server, id, method, member(message, "params"));
    else if (strcmp(method, "exit") == 0)
        server->has_exited = true;
    else if (server->state == SERVER_RUNNING)
        take_notification(server, method, member(message, "params"));
}

static void serve(struct server *server)
{
    struct inbox inbox = {0};
    for (bool is_idle = true; !server->has_exited && !ferror(stdout);) {
        inbox_read(&inbox, server->queue, is_idle);
        json_t *message = json_incref(json_array_get(server->queue, 0));
        json_array_remove(server->queue, 0);
        if (message)
            take_message(server, message);
        is_idle = !message && (server->state != SERVER_RUNNING || !check_next(server));
        json_decref(message);
        if (is_idle && inbox.has_ended)
            break;
    }
    free(inbox.bytes);
}

enum exit_status lsp_command(const struct invocation *invocation)
{
#ifdef M_TRIM_THRESHOLD
    /* Each check takes a few MiB. Giving them back to the system and faulting them in again would be a third of its
     * time. */
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
    mallopt(M_MMAP_THRESHOLD, 8 << 20);
#endif
    struct call call;
    struct server server = {.queue = json_array()};
    if (call_parse(&call, invocation, VALUE_FOR_TYPE)) {
        server.documents.options = call.options;
        serve(&server);
    }
    while (server.documents.count)
        documents_close(&server.documents, &server.documents.items[0]);
    free(server.documents.items);
    json_decref(server.queue);
    call_free(&call);
    return server.state == SERVER_SHUT_DOWN ? EXIT_OK : EXIT_FAULT;
}
