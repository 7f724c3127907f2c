#ifndef KRN_CLI_JSON_H
#define KRN_CLI_JSON_H

#include <jansson.h>

/* A JSON string for any text. If that is not UTF-8, as a file's name need not be, bytes beyond ASCII become "?". */
json_t *text_to_json(const char *text);

/* Takes over the item. A NULL item is Jansson's sign that memory ran out, which ends the process. */
void append_json(json_t *list, json_t *item);

/* Prints to standard output. */
void print_json(const json_t *value);

#endif
