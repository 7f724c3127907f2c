#include "cli/lsp/transport.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/display/json.h"
#include "cli/memory.h"
#include "cli/report.h"

enum { CHUNK_BYTES = 1 << 16, LONGEST_HEADER = 1 << 13, LONGEST_MESSAGE = 1 << 28, LONGEST_QUEUE = 1000 };

static void send_message(json_t *message)
{
    json_object_set_new(message, "jsonrpc", json_string("2.0"));
    char *text = json_dumps(message, JSON_COMPACT);
    if (text)
        printf("Content-Length: %zu\r\n\r\n%s", strlen(text), text);
    fflush(stdout);
    free(text);
    json_decref(message);
}

void send_result(json_t *id, json_t *result)
{
    send_message(json_pack("{sO so}", "id", id, "result", result ? result : json_null()));
}

void send_notification(const char *method, json_t *parameters)
{
    send_message(json_pack("{ss so}", "method", method, "params", parameters));
}

void send_error(json_t *id, enum rpc_error code, const char *message)
{
    send_message(json_pack("{sO s{si so}}", "id", id ? id : json_null(), "error", "code", code, "message",
                           text_to_json(message)));
}

/* 1 for an escape of the first half of a surrogate pair, 2 for one of the second, and else 0. */
static int surrogate_at(const char *at, const char *end)
{
    if (end - at < 6 || strncasecmp(at, "\\ud", 3) != 0 || !isxdigit((unsigned char)at[3]) || at[3] < '8')
        return 0;
    return tolower((unsigned char)at[3]) < 'c' ? 1 : 2;
}

/* An editor's buffer may hold half of a surrogate pair, or bytes that are not UTF-8, and Jansson refuses both. Each is
 * replaced by a character of one column. */
static void mend_characters(char *text, size_t length)
{
    for (char *at = text, *end = text + length; at < end;) {
        size_t size = 1;
        if (*at == '\\') {
            bool is_pair = surrogate_at(at, end) == 1 && surrogate_at(at + 6, end) == 2;
            if (!is_pair && surrogate_at(at, end))
                memcpy(at + 2, (char[]){'f', 'f', 'f', 'd'}, 4);
            size = is_pair ? 12 : at + 1 < end ? 2 : 1;
        } else if (*at & 0x80) {
            size = (unsigned char)*at >= 0xF0 ? 4 : (unsigned char)*at >= 0xE0 ? 3 : 2;
            json_t *character = size <= (size_t)(end - at) ? json_stringn(at, size) : NULL;
            if (!character) {
                *at = '?';
                size = 1;
            }
            json_decref(character);
        }
        at += size;
    }
}

static void take_body(char *body, size_t length, json_t *messages)
{
    json_error_t fault;
    json_t *message = json_loadb(body, length, JSON_ALLOW_NUL | JSON_DECODE_ANY, &fault);
    if (!message) {
        mend_characters(body, length);
        message = json_loadb(body, length, JSON_ALLOW_NUL | JSON_DECODE_ANY, &fault);
    }
    if (message)
        json_array_append_new(messages, message);
    else
        send_error(NULL, RPC_NOT_JSON, fault.text);
}

/* -1 if the header has none. The name is looked for anywhere, so that the rest of a message that was longer than it
 * said does not cost the next one. */
static long content_length(const char *header, size_t size)
{
    char *copy = copy_text(header, size), *end = NULL;
    const char *found = strcasestr(copy, "Content-Length:");
    const char *digits = found ? found + strlen("Content-Length:") : "";
    long length = strtol(digits, &end, 10);
    bool valid = end != digits && length >= 0 && length <= LONGEST_MESSAGE;
    free(copy);
    return valid ? length : -1;
}

static void take_messages(struct inbox *inbox, json_t *messages)
{
    char *at = inbox->bytes, *end = at + inbox->length;
    for (char *blank; (blank = memmem(at, (size_t)(end - at), "\r\n\r\n", 4));) {
        long length = content_length(at, (size_t)(blank - at));
        char *body = blank + 4;
        if (length > end - body)
            break;
        if (length < 0)
            send_error(NULL, RPC_NOT_JSON, "a message needs a Content-Length of up to 256 MiB");
        else
            take_body(body, (size_t)length, messages);
        at = body + (length < 0 ? 0 : length);
    }
    if (end - at > LONGEST_HEADER && !memmem(at, (size_t)(end - at), "\r\n\r\n", 4))
        at = end - LONGEST_HEADER;
    inbox->length = (size_t)(end - at);
    memmove(inbox->bytes, at, inbox->length);
}

void inbox_read(struct inbox *inbox, json_t *messages, bool waits)
{
    while (!inbox->has_ended && json_array_size(messages) < LONGEST_QUEUE) {
        struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
        int ready = poll(&input, 1, waits && !json_array_size(messages) ? -1 : 0);
        if (!ready)
            return;
        if (inbox->capacity - inbox->length < CHUNK_BYTES)
            inbox->bytes = reallocate(inbox->bytes, inbox->capacity = 2 * inbox->capacity + CHUNK_BYTES, 1);
        ssize_t got =
            ready < 0 ? -1 : read(STDIN_FILENO, inbox->bytes + inbox->length, inbox->capacity - inbox->length);
        if (got > 0) {
            inbox->length += (size_t)got;
            take_messages(inbox, messages);
        }
        inbox->has_ended = !got || (got < 0 && errno != EINTR && errno != EAGAIN);
    }
}
