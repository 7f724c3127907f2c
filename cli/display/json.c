#include "cli/display/json.h"

#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"

static void *allocate_for_json(size_t size)
{
    return allocate(size, 1);
}

void start_json(void)
{
    json_set_alloc_funcs(allocate_for_json, free);
}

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

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2));
    putchar('\n');
}
