#include "frontend/source.h"

#include <ctype.h>

#include "support/system.h"
#include "support/text.h"

/* PEP 263: a comment on the first or second line that holds "coding:" or "coding=" and a name. */
static const char *declared_encoding(struct arena *arena, const char *text)
{
    for (int line = 0; line < 2; line++) {
        size_t length = strcspn(text, "\r\n");
        const char *copy = arena_string(arena, text, length), *found = strstr(copy, "coding");
        if (copy[strspn(copy, " \t\f")] == '#' && found && (found[6] == ':' || found[6] == '=')) {
            const char *name = found + 7 + strspn(found + 7, " \t");
            struct text spelled = {.arena = arena};
            for (; isalnum((unsigned char)*name) || (*name && strchr("-_.", *name)); name++)
                text_repeat(&spelled, (char)(*name == '_' ? '-' : tolower((unsigned char)*name)), 1);
            return spelled.length ? spelled.data : NULL;
        }
        text += length;
        text += text[0] == '\r' && text[1] == '\n' ? 2 : text[0] != '\0';
    }
    return NULL;
}

/* The name that iconv knows, or NULL for UTF-8. */
static const char *find_encoding(struct arena *arena, const char *text, size_t length)
{
    if (length >= 2 && (text_after(text, "\xFF\xFE") || text_after(text, "\xFE\xFF")))
        return "UTF-16";
    const char *name = declared_encoding(arena, text);
    if (!name || text_after(name, "utf-8") || text_in_words(name, "utf8 ascii us-ascii"))
        return NULL;
    return text_after(name, "latin-1") || text_after(name, "iso-latin-1") ? "ISO-8859-1" : name;
}

const struct source *source_decode(struct report *report, const char *path, const char *bytes, size_t length)
{
    struct arena *arena = report->arena;
    char *text = arena_allocate(arena, length + 2);
    if (length)
        memcpy(text, bytes, length);
    const char *encoding = find_encoding(arena, text, length);
    if (encoding) {
        text = arena_allocate(arena, 3 * length + 2);
        ptrdiff_t converted = system_to_utf8(encoding, bytes, length, text, 3 * length);
        if (converted < 0) {
            report_error(report, (struct position){0}, "save the file as UTF-8, without a coding line",
                         "%s cannot be read as '%s', the encoding that it declares", path, encoding);
            return NULL;
        }
        length = (size_t)converted;
    }
    int kept = 0;
    for (size_t i = text_after(text, "\xEF\xBB\xBF") ? 3 : 0; i < length; i++)
        if (text[i] != '\r' || text[i + 1] != '\n')
            text[kept++] = (char)(text[i] == '\r' ? '\n' : text[i]);
    text[kept] = '\0';
    struct source source = {.path = arena_format(arena, "%s", path), .text = text, .length = kept};
    source_read_origins(arena, &source);
    return arena_copy(arena, &source, sizeof source);
}

const struct source *source_from_text(struct arena *arena, const char *path, const char *text)
{
    struct source source = {.path = path, .text = text, .length = (int)strnlen(text, LIMIT_FILE_BYTES)};
    return arena_copy(arena, &source, sizeof source);
}

const struct source *source_from_prelude(struct arena *arena, const char *path, const char *text)
{
    struct source source = {.path = path, .text = text, .length = (int)strlen(text), .is_prelude = true};
    return arena_copy(arena, &source, sizeof source);
}
