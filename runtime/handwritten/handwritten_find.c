/* Finds the kernels in CUDA C or OpenCL C, without a preprocessor. */
#include <ctype.h>
#include <stdio.h>

#include "runtime/handwritten/handwritten.h"
#include "support/text.h"

struct reader {
    const char *at;
    int line;
};

static void skip_past(struct reader *reader, size_t opening, const char *closing)
{
    for (reader->at += opening; *reader->at && !text_after(reader->at, closing); reader->at++) {
        reader->at += text_after(reader->at, "\\\r\n") ? 2 : *reader->at == '\\' && reader->at[1];
        reader->line += *reader->at == '\n';
    }
    reader->at += *reader->at && *closing != '\n' ? strlen(closing) : 0;
}

/* The length of the next name or sign, which then lies just behind the reader. 0 at the end. */
static size_t read_token(struct reader *reader)
{
    for (;;) {
        if (text_after(reader->at, "//") || *reader->at == '#')
            skip_past(reader, 1, "\n");
        else if (text_after(reader->at, "/*"))
            skip_past(reader, 2, "*/");
        else if (*reader->at == '"')
            skip_past(reader, 1, "\"");
        else if (text_after(reader->at, "'\"'") || text_after(reader->at, "'#'"))
            reader->at += 3;
        else if (isspace((unsigned char)*reader->at))
            reader->line += *reader->at++ == '\n';
        else
            break;
    }
    size_t length = 0;
    while (isalnum((unsigned char)reader->at[length]) || reader->at[length] == '_')
        length++;
    length += !length && *reader->at;
    reader->at += length;
    return length;
}

/* A kernel's name is the last word that opens a parenthesis between its mark and its body. */
struct kernel_list handwritten_find(struct arena *arena, const char *text, enum language language)
{
    struct reader reader = {text, 1};
    struct kernel_list kernels = {0};
    struct kernel_entry entry = {0};
    char word[128] = "", before[sizeof word];
    bool is_marked = false;
    int depth = 0;
    for (size_t length; (length = read_token(&reader));) {
        memcpy(before, word, sizeof word);
        snprintf(word, sizeof word, "%.*s", (int)length, reader.at - length);
        if (text_in_words(word, language == LANGUAGE_CUDA ? "__global__" : "__kernel kernel"))
            is_marked = true;
        else if (is_marked && *word == '(' && !depth++ && !text_after(before, "__"))
            entry = (struct kernel_entry){arena_keep(arena, before), reader.line, false};
        depth -= is_marked && *word == ')';
        if (*word == '{' && is_marked && entry.name)
            PUSH(arena, kernels, entry);
        if (*word == '{' || *word == ';') {
            is_marked = false;
            entry.name = NULL;
            depth = 0;
        }
    }
    return kernels;
}
