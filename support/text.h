/* A string that grows in an arena. */
#ifndef KRN_SUPPORT_TEXT_H
#define KRN_SUPPORT_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "support/arena.h"

struct text {
    struct arena *arena;
    char *data;
    size_t length, capacity;
};

void text_append(struct text *text, const char *data, size_t length);
void text_add(struct text *text, const char *string);
void text_add_integer(struct text *text, int64_t value);
void text_format(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_repeat(struct text *text, char character, int count);
void text_add_utf8(struct text *text, unsigned code_point);

/* The first code point of a text that is not empty, which it moves past. */
unsigned text_read_utf8(const char **text);

/* Never NULL, and terminated. */
const char *text_string(const struct text *text);

static inline bool text_equal(const char *left, const char *right)
{
    return left == right || (left && right && strcmp(left, right) == 0);
}

/* What follows `prefix` in `string`, or NULL if it does not start so. */
const char *text_after(const char *string, const char *prefix);

/* The length of what precedes `suffix` in `string`, or 0 if it does not end so. */
size_t text_stem_length(const char *string, const char *suffix);

/* Whether `word` is one of the space-separated `words`. */
bool text_in_words(const char *word, const char *words);

/* The shortest decimal form that reads back as the same float or double, whatever the host's locale. */
void text_add_real(struct text *text, double value, bool single);

/* Keeps the candidate that is most like a misspelled name, for "did you mean". */
struct suggestion {
    const char *wanted, *best;
    int distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

/* NULL if no candidate came close. */
const char *suggestion_hint(const struct suggestion *suggestion, struct arena *arena);

/* Letters, digits and underscores of ASCII, and no digit first. */
bool text_is_c_name(const char *text);

/* The same, with any byte beyond ASCII as a letter. */
bool text_is_python_name(const char *text);

#endif
