/* Breaks long lines where a person would: at the outermost comma or operator that fits. */
#include "codegen/print/printer.h"

enum { WIDTH = 120, SHORTEST = 40, HANGING = 8 };

/* Lower is a better place to break after. -1 for none. */
static int rank_of(const char *space)
{
    if (space[-1] == ',' || space[-1] == ';')
        return 0;
    if (space[-2] == space[-1] && (space[-1] == '&' || space[-1] == '|'))
        return 1;
    return space[-2] == ' ' && strchr("+-|?:", space[-1]) ? 2 : -1;
}

/* The space to break at, or NULL. `room` characters fit. */
static const char *find_break(const char *line, const char *end, int room)
{
    const char *best = NULL;
    int depth = 0, best_cost = INT32_MAX;
    for (const char *at = line; at < end && (at <= line + room || !best); at++) {
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        int rank = *at == ' ' && at - line >= SHORTEST ? rank_of(at) : -1;
        if (rank >= 0 && 4 * depth + rank <= best_cost) {
            best = at;
            best_cost = 4 * depth + rank;
        }
    }
    return best;
}

void lines_fold_last(struct text *text)
{
    size_t start = text->length;
    while (start && text->data[start - 1] != '\n')
        start--;
    size_t length = text->length - start;
    if (length <= WIDTH || memchr(text->data + start, '"', length))
        return;
    const char *line = arena_string(text->arena, text->data + start, length), *end = line + length, *space;
    int hanging = (int)strspn(line, " ") + HANGING;
    text->length = start;
    for (int room = WIDTH; end - line > room && (space = find_break(line, end, room)); room = WIDTH - hanging) {
        text_append(text, line, (size_t)(space - line));
        text_add(text, "\n");
        text_repeat(text, ' ', hanging);
        line = space + 1;
    }
    text_add(text, line);
}
