#include "cli/lsp/answers.h"

#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"

/* The protocol's numbers for what the library names. */
static const struct kind {
    const char *name;
    int as_completion, as_symbol;
} kinds[] = {{"variable", 6, 13}, {"function", 3, 12},  {"method", 2, 6}, {"field", 5, 8},
             {"class", 7, 5},     {"constant", 21, 14}, {"module", 9, 2}, {"keyword", 14, 20}};

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static const struct kind *kind_of(const json_t *object)
{
    size_t index = sizeof kinds / sizeof *kinds - 1;
    while (index && strcmp(kinds[index].name, text_of(object, "kind")) != 0)
        index--;
    return &kinds[index];
}

static json_t *range_of(const json_t *object, const char *key)
{
    const json_t *range = json_object_get(object, key);
    return json_pack("{s{sO sO} s{sO sO}}", "start", "line", json_array_get(range, 0), "character",
                     json_array_get(range, 1), "end", "line", json_array_get(range, 2), "character",
                     json_array_get(range, 3));
}

static json_t *location_of(const struct answer *answer, const json_t *place)
{
    return json_pack("{so so}", "uri", documents_uri(answer->documents, place), "range", range_of(place, "range"));
}

static json_t *take_text(char *text)
{
    json_t *string = json_string(text);
    free(text);
    return string;
}

static json_t *markup(const struct answer *answer, json_t *text)
{
    return text ? json_pack("{ss sO}", "kind", answer->client.shows_markdown ? "markdown" : "plaintext", "value", text)
                : NULL;
}

json_t *shape_diagnostics(const struct answer *answer)
{
    json_t *list = json_array();
    for (size_t index = 0; index < json_array_size(answer->value); index++) {
        json_t *item = json_array_get(answer->value, index);
        const char *severity = text_of(item, "severity"), *hint = text_of(item, "hint");
        json_t *related = json_array();
        for (size_t place = 0; place < json_array_size(json_object_get(item, "related")); place++) {
            json_t *other = json_array_get(json_object_get(item, "related"), place);
            json_array_append_new(related, json_pack("{so sO}", "location", location_of(answer, other), "message",
                                                     json_object_get(other, "message")));
        }
        /* A name that only the running program knows is no fault, so it is a warning. */
        int level = strcmp(severity, "error") == 0     ? 1
                    : strcmp(severity, "unbound") == 0 ? 2
                    : strcmp(severity, "note") == 0    ? 3
                                                       : 4;
        char *message = format_text("%s%s%s", text_of(item, "message"), hint ? "\nhint: " : "", hint ? hint : "");
        json_array_append_new(list,
                              json_pack("{so si ss so so}", "range", range_of(item, "range"), "severity", level,
                                        "source", "krn", "message", take_text(message), "relatedInformation", related));
    }
    return list;
}

static void write_each(FILE *stream, const json_t *list, const char *first, const char *second)
{
    for (size_t index = 0; index < json_array_size(list); index++)
        fprintf(stream, "%s%s%s\n", first, second, json_string_value(json_array_get(list, index)));
}

json_t *shape_hover(const struct answer *answer)
{
    const json_t *hover = answer->value;
    const char *name = text_of(hover, "name"), *label = text_of(hover, "label"), *help = text_of(hover, "help");
    struct draft draft;
    FILE *stream = draft_open(&draft);
    fprintf(stream, "%s%s", label ? label : "", label ? "\n" : "");
    write_each(stream, json_object_get(hover, "types"), name ? name : "", name ? ": " : "");
    write_each(stream, json_object_get(hover, "instances"), "", "");
    write_each(stream, json_object_get(hover, "results"), "-> ", "");
    char *code = draft_close(&draft);
    bool is_fenced = *code && answer->client.shows_markdown;
    json_t *text = take_text(format_text("%s%s%s%s%s", is_fenced ? "```python\n" : "", code, is_fenced ? "```\n" : "",
                                         *code && help ? "\n" : "", help ? help : ""));
    json_t *shaped = json_pack("{so so}", "contents", markup(answer, text), "range", range_of(hover, "range"));
    json_decref(text);
    free(code);
    return shaped;
}

static int count_units(const char *from, const char *to)
{
    int units = 0;
    for (; from < to; from++)
        units += ((unsigned char)*from & 0xC0) == 0x80 ? 0 : (unsigned char)*from >= 0xF0 ? 2 : 1;
    return units;
}

/* The parameters are looked for from the last, since `a` is also a part of `clamp(a)` and of `(data, a)`. */
static json_t *shape_parameters(const struct answer *answer)
{
    const json_t *names = json_object_get(answer->value, "parameters");
    const char *label = text_of(answer->value, "label"), *at = strrchr(label, ')');
    json_t *list = json_array();
    for (size_t index = json_array_size(names); index--;) {
        const char *name = json_string_value(json_array_get(names, index));
        while (at && at > label &&
               (strncmp(at, name, strlen(name)) != 0 ||
                (at[-1] != '(' && at[-1] != ',' && (at[-1] != ' ' || at[-2] != ','))))
            at--;
        bool is_placed = answer->client.takes_offsets && at && at > label;
        json_array_insert_new(
            list, 0,
            is_placed ? json_pack("{s[ii]}", "label", count_units(label, at), count_units(label, at + strlen(name)))
                      : json_pack("{ss}", "label", name));
        at -= is_placed;
    }
    return list;
}

json_t *shape_signature(const struct answer *answer)
{
    const json_t *signature = answer->value;
    json_int_t active = json_integer_value(json_object_get(signature, "active"));
    active = active < 0 ? (json_int_t)json_array_size(json_object_get(signature, "parameters")) : active;
    return json_pack("{s[{sO so so*}] si sI}", "signatures", "label", json_object_get(signature, "label"), "parameters",
                     shape_parameters(answer), "documentation", markup(answer, json_object_get(signature, "help")),
                     "activeSignature", 0, "activeParameter", active);
}

json_t *shape_completion(const struct answer *answer)
{
    json_t *list = json_array();
    for (size_t index = 0; index < json_array_size(answer->value); index++) {
        json_t *item = json_array_get(answer->value, index);
        json_array_append_new(list, json_pack("{sO si sO* so*}", "label", json_object_get(item, "name"), "kind",
                                              kind_of(item)->as_completion, "detail", json_object_get(item, "label"),
                                              "documentation", markup(answer, json_object_get(item, "help"))));
    }
    return list;
}

json_t *shape_definition(const struct answer *answer)
{
    return location_of(answer, answer->value);
}

/* For an editor that shows no tree, the children follow their parent in the same list. */
static json_t *add_symbols(const struct answer *answer, json_t *list, const json_t *symbols, json_t *parent)
{
    for (size_t index = 0; index < json_array_size(symbols); index++) {
        const json_t *symbol = json_array_get(symbols, index), *children = json_object_get(symbol, "children");
        json_t *name = json_object_get(symbol, "name");
        if (answer->client.shows_trees) {
            json_array_append_new(list, json_pack("{sO si so so so}", "name", name, "kind", kind_of(symbol)->as_symbol,
                                                  "range", range_of(symbol, "range"), "selectionRange",
                                                  range_of(symbol, "name_range"), "children",
                                                  add_symbols(answer, json_array(), children, NULL)));
            continue;
        }
        json_array_append_new(list, json_pack("{sO si s{ss so} sO*}", "name", name, "kind", kind_of(symbol)->as_symbol,
                                              "location", "uri", answer->documents->items[0].uri, "range",
                                              range_of(symbol, "range"), "containerName", parent));
        add_symbols(answer, list, children, name);
    }
    return list;
}

json_t *shape_symbols(const struct answer *answer)
{
    return add_symbols(answer, json_array(), answer->value, NULL);
}
