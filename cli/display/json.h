#ifndef KRN_CLI_DISPLAY_JSON_H
#define KRN_CLI_DISPLAY_JSON_H

#include <jansson.h>

/* Has Jansson end the process when memory runs out. It would return NULL, or cut a string short as it parses. */
void start_json(void);

/* A JSON string for any text. If that is not UTF-8, as a file's name need not be, bytes beyond ASCII become "?". */
json_t *text_to_json(const char *text);

/* Prints to standard output. */
void print_json(const json_t *value);

#endif
