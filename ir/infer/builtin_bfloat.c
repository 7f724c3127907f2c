/* numba.cuda.bf16, which is written in ir/prelude/bfloat.krn. */
#include "ir/infer/inference.h"

#define BF16 "numba.cuda.bf16."

const struct builtin bfloat_builtins[] = {
    {BF16, "hisnan", "a", builtin_from_prelude, TAKES_FLOATS, "bfloat_%s"},
    {0},
};
