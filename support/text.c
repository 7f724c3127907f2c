#include "support/text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void text_append(struct text *text, const char *data, size_t length)
{
    if (text->length + length >= text->capacity) {
        text->capacity = 2 * (text->length + length) + 48;
        char *grown = arena_allocate(text->arena, text->capacity);
        text->data = text->length ? memcpy(grown, text->data, text->length) : grown;
    }
    if (length)
        memcpy(text->data + text->length, data, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_add_integer(struct text *text, int64_t value)
{
    char digits[24], *first = digits + sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--first = '-';
    text_append(text, first, (size_t)(digits + sizeof digits - first));
}

void text_format(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *piece = arena_format_list(text->arena, format, arguments);
    va_end(arguments);
    text_add(text, piece);
}

void text_repeat(struct text *text, char character, int count)
{
    for (int i = 0; i < count; i++)
        text_append(text, &character, 1);
}

void text_add_utf8(struct text *text, unsigned code_point)
{
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    int following = (code_point > 0x7F) + (code_point > 0x7FF) + (code_point > 0xFFFF);
    text_repeat(text, (char)(leads[following] | code_point >> (6 * following)), 1);
    while (following--)
        text_repeat(text, (char)(0x80 | ((code_point >> (6 * following)) & 0x3F)), 1);
}

unsigned text_read_utf8(const char **text)
{
    unsigned code_point = (unsigned char)*(*text)++;
    int following = (code_point >= 0xC0) + (code_point >= 0xE0) + (code_point >= 0xF0);
    code_point &= following ? 0x3FU >> following : 0xFFU;
    for (; following && **text; following--)
        code_point = code_point << 6 | ((unsigned char)*(*text)++ & 0x3FU);
    return code_point;
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

const char *text_after(const char *string, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(string, prefix, length) == 0 ? string + length : NULL;
}

size_t text_stem_length(const char *string, const char *suffix)
{
    size_t length = strlen(string), ending = strlen(suffix);
    return length > ending && text_equal(string + length - ending, suffix) ? length - ending : 0;
}

bool text_in_words(const char *word, const char *words)
{
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

void text_add_real(struct text *text, double value, bool single)
{
    char digits[48];
    if (value == floor(value) && fabs(value) < 1e15) {
        text_format(text, "%.0f.0", value);
        return;
    }
    /* %g drops trailing zeros, so every shorter form is found at the precision that always survives the trip. */
    for (int precision = single ? 6 : 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (single ? strtof(digits, NULL) == (float)value : strtod(digits, NULL) == value)
            break;
    }
    /* The host's locale may have written its own decimal mark, of one byte or more. */
    bool marked = false;
    for (const char *at = digits; *at; at++) {
        bool plain = (unsigned char)*at < 0x80 && (isalnum((unsigned char)*at) || *at == '-' || *at == '+');
        if (plain || !marked)
            text_append(text, plain ? at : ".", 1);
        marked |= !plain;
    }
    if (!marked && isfinite(value) && !strchr(digits, 'e'))
        text_add(text, ".0");
}

enum { LONGEST_COMPARED = 48 };

/* Edits that turn one name into the other. Swapping two neighbours is one edit, and case is ignored. */
static int edit_distance(const char *left, int left_length, const char *right, int right_length)
{
    int table[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    for (int i = 0; i <= left_length; i++)
        for (int j = 0; j <= right_length; j++) {
            int best = i + j;
            if (i && j) {
                bool differ = tolower((unsigned char)left[i - 1]) != tolower((unsigned char)right[j - 1]);
                int gap = 1 + (table[i - 1][j] < table[i][j - 1] ? table[i - 1][j] : table[i][j - 1]);
                best = table[i - 1][j - 1] + differ < gap ? table[i - 1][j - 1] + differ : gap;
            }
            if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1] &&
                table[i - 2][j - 2] + 1 < best)
                best = table[i - 2][j - 2] + 1;
            table[i][j] = best;
        }
    return table[left_length][right_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    size_t wanted = strlen(suggestion->wanted), offered = strlen(candidate);
    if (wanted > LONGEST_COMPARED || offered > LONGEST_COMPARED || text_equal(suggestion->wanted, candidate))
        return;
    int distance = edit_distance(suggestion->wanted, (int)wanted, candidate, (int)offered);
    if (distance <= (int)(wanted + 1) / 3 && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

const char *suggestion_hint(const struct suggestion *suggestion, struct arena *arena)
{
    return suggestion->best ? arena_format(arena, "did you mean '%s'?", suggestion->best) : NULL;
}

static bool is_name(const char *text, bool allows_unicode)
{
    bool valid = *text && !(*text >= '0' && *text <= '9');
    for (; valid && *text; text++)
        valid = *text & 0x80 ? allows_unicode
                             : *text == '_' || (*text >= '0' && *text <= '9') ||
                                   ((*text | 0x20) >= 'a' && (*text | 0x20) <= 'z');
    return valid;
}

bool text_is_c_name(const char *text)
{
    return is_name(text, false);
}

bool text_is_python_name(const char *text)
{
    return is_name(text, true);
}
