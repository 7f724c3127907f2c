#include "cli/json.h"

#include <stdlib.h>
#include <string.h>

#include "cli/report.h"

json_t *text_to_json(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *ascii = copy_text(text, strlen(text));
    for (char *at = ascii; *at; at++) {
        if ((unsigned char)*at >= 0x80)
            *at = '?';
    }
    string = json_string(ascii);
    free(ascii);
    return string;
}

void append_json(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) != 0)
        exit_out_of_memory();
}

void print_json(const json_t *value)
{
    if (json_dumpf(value, stdout, JSON_INDENT(2)) != 0 && !ferror(stdout))
        exit_out_of_memory();
    putchar('\n');
}
