/* Mutations that keep Python's syntax. Changing bytes alone would seldom get past the parser. */
#include <ctype.h>
#include <stdbool.h>

#include "tests/fuzz/fuzz.h"

/* NOLINTBEGIN(readability-identifier-naming): libFuzzer chooses these. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
/* NOLINTEND(readability-identifier-naming) */

/* In these lists a ` parts the choices, $ is a name from nearby, # a type, ? a constant and \t the line's indentation.
 */
static const char types[] = "bool`int8`int16`int32`int64`uint8`uint16`uint32`uint64`float16`float32`float64`complex64`"
                            "complex128`float32x2`int32x4`uint8x3`float`int";
static const char constants[] =
    "0`1`-1`2`3`8`64`65`257`1024`2**31`2**32`(2**63 - 1)`-2**63`(2**64 - 1)`2**126`0.5`-0.0`1e308`1e-320`1j`True`False`"
    "None`...`()`(1, 2)`[1.5, 2]`'%s\\n?\"'`math.inf`math.nan";
static const char expressions[] =
    "$`$`$`?`?`#($)`#(?)`#($, $)`($ + $)`($ - ?)`(? - $)`($ * $)`($ * ?)`($ / $)`($ // $)`($ // ?)`($ % $)`($ % ?)`($ "
    "** $)`"
    "($ ** ?)`($ << $)`($ >> ?)`($ & $)`($ | ?)`($ ^ $)`(-$)`(~$)`(not $)`($ < $)`($ == $)`($ != ?)`(? <= $ < $)`($ is "
    "None)`"
    "($ in $)`($ in ($, ?))`($ and $)`($ or ?)`($ if $ else $)`($ if $ else ?)`($ := $)`($, $)`($,)`(*$, $)`[$, "
    "?]`$[$]`"
    "$[?]`$[$, $]`$[$:]`$[:$]`$[::-1]`$[$:$:$]`$[?:?:?]`$[None]`$[...]`$[:, "
    "$]`$.x`$.yx`$.real`$.imag`$.T`$.shape`$.size`"
    "$.dtype`$.flat`$.strides`$.reshape(-1, 2)`$.ravel()`$.view(#)`$.sum()`$.max()`$.argmin()`$.bit_count()`$($)`$($, "
    "$)`"
    "$(*$)`$()`(lambda x: x + $)($)`(lambda *x: x)`f'{$} %'`abs($)`min($, $)`max($, ?)`max($)`sum($)`len($)`round($)`"
    "round($, ?)`divmod($, $)`complex($, $)`range($)`range($, $, ?)`reversed($)`zip($, "
    "$)`enumerate($)`tuple($)`slice($)`"
    "isinstance($, #)`type($)`any($)`math.sqrt($)`math.floor($)`math.isnan($)`math.atan2($, $)`math.ldexp($, $)`"
    "math.frexp($)`math.gcd($, $)`cmath.exp($)`popc($)`clz($)`brev($)`clamp($, ?, $)`dot($, $)`np.where($, $, $)`"
    "np.signbit($)`np.add($, $, $)`np.ndindex($, ?)`np.arange(?)`np.array([?, ?], #)`np.zeros((?, ?))`np.finfo(#).max`"
    "np.dtype([('x', #), ('y', #, ?)])`[x for x in $]`{?: $}`grid(1)`grid(2)`gridsize(1)`local_id(0)`group_id($)`"
    "shared(?, #)`shared((4, 4), $)`private(?, #)`private((2, 3), $)`atomic.add($, $, $)`atomic.max($, ?, $)`"
    "atomic.cas($, $, $, ?)`atomic.exch($, $, ?)`barrier_count($)`warp.shuffle($, ?)`warp.ballot($)";
static const char statements[] =
    "$ = $`$ = ?`$ += $`$, $ = $, $`$, *$ = $`$[$] = $`$[$] += $`$[:] = $`$.x = $`$.x += $`barrier()`fence()`print($, "
    "?)`"
    "assert $, ($, ?)`if $: break`if $: continue`if $: return`if $: return $`if $: raise ValueError($)`if $: $ = ?`"
    "if $: barrier()`for $ in $: $ += $`for $ in range($): $[$] = $`for $ in (?, ?): $ = $`while $ < $: $ += 1`del $`"
    "global $`def $($, $=?): return $`if $:\n\t    $ = $\n\telse:\n\t    $ = $`"
    "for $ in range(4):\n\t    if $: break\n\telse:\n\t    $ = $`class $:\n\t    x: #\n\t    y = ?";

enum { NEARBY = 300 };

struct mutation {
    const char *text;
    size_t size, at; /* where the change goes */
    size_t line, indentation;
    unsigned seed;
    char made[512];
    size_t length;
};

static size_t below(struct mutation *mutation, size_t count)
{
    return (size_t)rand_r(&mutation->seed) % count;
}

static bool is_word(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* Moves `at` to the start of the next word, and returns its length. */
static size_t find_word(const struct mutation *mutation, size_t *at)
{
    while (*at < mutation->size && (!is_word(mutation->text[*at]) || (*at && is_word(mutation->text[*at - 1]))))
        ++*at;
    size_t end = *at;
    while (end < mutation->size && is_word(mutation->text[end]))
        end++;
    return end - *at;
}

static void add(struct mutation *mutation, const char *text, size_t length)
{
    if (mutation->length + length > sizeof mutation->made)
        return;
    memcpy(mutation->made + mutation->length, text, length);
    mutation->length += length;
}

/* Short words are seldom keywords or builtins, and those before this point have mostly been assigned. */
static void add_name(struct mutation *mutation)
{
    for (int tries = 0; tries < 20; tries++) {
        size_t at = mutation->at - below(mutation, (mutation->at < NEARBY ? mutation->at : NEARBY) + 1);
        size_t length = find_word(mutation, &at);
        bool is_assigned = at + length + 1 < mutation->size && strchr("[,", mutation->text[at + length]);
        if (length && (length == 1 || is_assigned || tries > 10) && (!at || mutation->text[at - 1] != '.')) {
            add(mutation, mutation->text + at, length);
            return;
        }
    }
}

static void add_choice(struct mutation *mutation, const char *list)
{
    size_t count = 1;
    for (const char *at = list; *at; at++)
        count += *at == '`';
    const char *at = list;
    for (size_t skipped = below(mutation, count); skipped; at++)
        skipped -= *at == '`';
    for (; *at && *at != '`'; at++) {
        if (*at == '$')
            add_name(mutation);
        else if ((*at == '#' || *at == '?') && list != constants)
            add_choice(mutation, *at == '#' ? types : constants);
        else if (*at == '\t')
            add(mutation, mutation->text + mutation->line, mutation->indentation);
        else
            add(mutation, at, 1);
    }
}

/* Returns how much of the text the new piece replaces. */
static size_t change_word(struct mutation *mutation)
{
    size_t length = find_word(mutation, &mutation->at);
    const char *word = mutation->text + mutation->at;
    bool is_type = length > 3 && (!memcmp(word, "int", 3) || !memcmp(word, "uint", 4) || !memcmp(word, "floa", 4));
    add_choice(mutation, is_type ? types : expressions);
    return length;
}

static size_t change_line(struct mutation *mutation)
{
    const char *text = mutation->text;
    while (mutation->at && text[mutation->at - 1] != '\n')
        mutation->at--;
    mutation->line = mutation->at;
    while (mutation->at + mutation->indentation < mutation->size && text[mutation->at + mutation->indentation] == ' ')
        mutation->indentation++;
    const char *end = memchr(text + mutation->at, '\n', mutation->size - mutation->at);
    if (end && !below(mutation, 4))
        return (size_t)(end + 1 - text) - mutation->at;
    add(mutation, text + mutation->line, mutation->indentation);
    add_choice(mutation, statements);
    add(mutation, "\n", 1);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    struct mutation mutation = {.text = (const char *)data, .size = size, .seed = seed};
    size_t kind = below(&mutation, 8);
    if (!size || !kind)
        return LLVMFuzzerMutate(data, size, most);
    mutation.at = below(&mutation, size);
    size_t removed = kind <= 2 ? change_line(&mutation) : change_word(&mutation);
    if (size - removed + mutation.length > most)
        return LLVMFuzzerMutate(data, size, most);
    memmove(data + mutation.at + mutation.length, data + mutation.at + removed, size - mutation.at - removed);
    memcpy(data + mutation.at, mutation.made, mutation.length);
    return size - removed + mutation.length;
}
