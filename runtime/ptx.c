#include "runtime/ptx.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/text.h"

enum { REGISTER_SIZE = 24, MOST_MOVES = 2 };

/* An instruction such as `max.s32 %r3, %r1, %r2;`, from its opcode. It may have one source, or more. */
struct instruction {
    char opcode[16], result[REGISTER_SIZE], sources[2][REGISTER_SIZE];
};

static struct instruction read_instruction(const char *at)
{
    struct instruction read = {0};
    /* sscanf measures all of its input, so it gets one line. */
    char line[128] = "";
    size_t length = strcspn(at, "\n");
    memcpy(line, at, length < sizeof line ? length : sizeof line - 1);
    if (sscanf(line, "%15s %23[^,], %23[^,;], %23[^,;]", read.opcode, read.result, read.sources[0], read.sources[1]) <
        3)
        *read.opcode = '\0';
    return read;
}

static bool reaches_extreme(const char *ptx, const char *name, int moves)
{
    for (const char *at = ptx; (at = strstr(at, name)); at += strcspn(at, "\n")) {
        const char *line = at;
        while (line > ptx && line[-1] != '\n')
            line--;
        struct instruction user = read_instruction(line);
        if (!text_equal(user.sources[0], name) && !text_equal(user.sources[1], name))
            continue;
        if (text_in_words(user.opcode, "min.s32 max.s32 min.u32 max.u32") ||
            (moves && text_after(user.opcode, "mov.") && reaches_extreme(ptx, user.result, moves - 1)))
            return true;
    }
    return false;
}

/* The first from `at` on, or NULL. */
static const char *find_negation(const char *ptx, const char *at)
{
    for (; (at = strstr(at, "\tneg.s32 ")); at++) {
        struct instruction negation = read_instruction(at);
        if (*negation.opcode && reaches_extreme(ptx, negation.result, MOST_MOVES))
            return at + 1;
    }
    return NULL;
}

bool ptx_needs_mending(const char *ptx)
{
    return find_negation(ptx, ptx);
}

/* No instruction doubles in length. The assembler would see through a product with -1. */
static char *mend_between(const char *before, const char *ptx, const char *after)
{
    char *mended = malloc(strlen(before) + 2 * strlen(ptx) + strlen(after) + 1), *end = mended;
    if (!mended)
        return NULL;
    end += sprintf(end, "%s", before);
    const char *rest = ptx;
    for (const char *at; (at = find_negation(ptx, rest)); rest = at + strcspn(at, ";")) {
        struct instruction negation = read_instruction(at);
        end += sprintf(end, "%.*smad.lo.s32 %s, %s, -2, %s", (int)(at - rest), rest, negation.result,
                       negation.sources[0], negation.sources[0]);
    }
    sprintf(end, "%s%s", rest, after);
    return mended;
}

char *ptx_mend(const char *ptx)
{
    return mend_between("", ptx, "");
}

/* NVRTC writes the module's head anew, and takes assembly only within a function. So the assembly ends that function,
 * and at last opens another, for NVRTC to end. */
char *ptx_mend_as_source(const char *ptx)
{
    const char *head = strstr(ptx, "\n.address_size");
    return mend_between("__global__ void krn_opening(void) { asm volatile(R\"krn_ptx(ret; }",
                        head ? head + 1 + strcspn(head + 1, "\n") : ptx, "\n.entry krn_closing() {)krn_ptx\"); }\n");
}
