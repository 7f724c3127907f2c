/* Breaks long lines where a person would: at the outermost comma or operator that fits. */
#include "codegen/print/printer.h"

enum { WIDTH = 120, SHORTEST = 40, HANGING = 8 };

/* Lower is a better place to break after. -1 for none. */
enum { RANK_COMMA, RANK_LOGIC, RANK_ASSIGNMENT, RANK_SUM, RANK_PRODUCT, RANK_COUNT };

/* An assignment is broken at its sign only if all its value then fits on the next line. */
static int rank_of(const char *space, bool rest_fits)
{
    if (space[-1] == ',' || space[-1] == ';')
        return RANK_COMMA;
    if (space[-2] == space[-1] && (space[-1] == '&' || space[-1] == '|'))
        return RANK_LOGIC;
    if (space[-1] == '=' && strchr(" +-*/", space[-2]))
        return rest_fits ? RANK_ASSIGNMENT : -1;
    return space[-2] != ' ' ? -1 : strchr("+-|^?:", space[-1]) ? RANK_SUM : strchr("*/", space[-1]) ? RANK_PRODUCT : -1;
}

/* The space to break at, or NULL. `room` characters fit, and `next_room` on the line after. */
static const char *find_break(const char *line, const char *end, int room, int next_room)
{
    const char *best = NULL;
    int depth = 0, best_cost = INT32_MAX;
    for (const char *at = line; at < end && (at <= line + room || !best); at++) {
        /* A subscript is the last thing to break. */
        depth += (*at == '(') - (*at == ')') + 3 * ((*at == '[') - (*at == ']'));
        int rank = *at == ' ' && at - line >= SHORTEST ? rank_of(at, end - at <= next_room) : -1;
        if (rank >= 0 && RANK_COUNT * depth + rank <= best_cost) {
            best = at;
            best_cost = RANK_COUNT * depth + rank;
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
    for (int room = WIDTH; end - line > room && (space = find_break(line, end, room, WIDTH - hanging));
         room = WIDTH - hanging) {
        text_append(text, line, (size_t)(space - line));
        text_add(text, "\n");
        text_repeat(text, ' ', hanging);
        line = space + 1;
    }
    text_add(text, line);
}
