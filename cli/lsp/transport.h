/* JSON-RPC on standard input and output. Each message follows a header that gives its Content-Length. */
#ifndef KRN_CLI_LSP_TRANSPORT_H
#define KRN_CLI_LSP_TRANSPORT_H

#include <jansson.h>
#include <stdbool.h>

enum rpc_error {
    RPC_NOT_JSON = -32700,
    RPC_BAD_REQUEST = -32600,
    RPC_UNKNOWN_METHOD = -32601,
    RPC_BAD_PARAMETERS = -32602,
    RPC_NOT_INITIALIZED = -32002,
    RPC_CANCELLED = -32800,
    RPC_FAILED = -32803
};

/* Zeroed, it is at the start of the input. */
struct inbox {
    char *bytes;
    size_t length, capacity;
    bool has_ended;
};

/* Appends to the list every whole message that has arrived, and answers those that are not JSON. If `waits`, it
 * returns only once there is one, or the input has ended. */
void inbox_read(struct inbox *inbox, json_t *messages, bool waits);

/* These take over their last argument. */
void send_result(json_t *id, json_t *result);
void send_notification(const char *method, json_t *parameters);

void send_error(json_t *id, enum rpc_error code, const char *message);

#endif
