#include "support/remedy.h"

#include "support/arena.h"

const char remedy_checked[] = "run with --checked, or set KRN_CHECKED=1, to find an index that is out of bounds";
const char remedy_constant[] = "use a literal, a module's constant or a name bound with -D";
const char remedy_float32[] = "use --float32, or write float32(...) around literals and integers";
const char remedy_without_float64[] = "pass float32 arguments, and use --float32 or write float32(...) around literals";
const char remedy_random_states[] =
    "pass the states that xoroshiro:COUNT:SEED or krn_array_new_random_states makes, and an index";
const char remedy_size[] = "give a size, or a grid and a block, as with --size 1024";
const char remedy_shared[] = "set the grid's shared_bytes, or pass --shared";

const char *remedy_name(const char *hint)
{
    static const struct {
        const char *hint, *name;
    } remedies[] = {{remedy_checked, "checked"},         {remedy_float32, "float32"},
                    {remedy_without_float64, "float32"}, {remedy_random_states, "random-states"},
                    {remedy_shared, "shared"},           {remedy_size, "size"},
                    {remedy_constant, "constant"}};
    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (hint == remedies[i].hint)
            return remedies[i].name;
    return NULL;
}
