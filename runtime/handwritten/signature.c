#include "runtime/handwritten/signature.h"

#include "support/text.h"

static const struct {
    const char *name;
    krn_type type;
} built_in[] = {{"char", KRN_INT8},           {"uchar", KRN_UINT8},    {"short", KRN_INT16},
                {"ushort", KRN_UINT16},       {"int", KRN_INT32},      {"uint", KRN_UINT32},
                {"long", KRN_INT64},          {"ulong", KRN_UINT64},   {"longlong", KRN_INT64},
                {"ulonglong", KRN_UINT64},    {"half", KRN_FLOAT16},   {"__half", KRN_FLOAT16},
                {"float", KRN_FLOAT32},       {"double", KRN_FLOAT64}, {"__nv_bfloat16", KRN_BFLOAT16},
                {"nv_bfloat16", KRN_BFLOAT16}};

bool signature_knows_type(struct declaration *declaration, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(built_in); i++) {
        const char *lanes = text_after(name, built_in[i].name);
        if (lanes && (!*lanes || text_in_words(lanes, "1 2 3 4 8 16 4_16a 4_32a"))) {
            declaration->type = built_in[i].type;
            declaration->is_vector = *lanes && !text_equal(lanes, "1");
            declaration->is_character = text_equal(built_in[i].name, "char");
            return true;
        }
    }
    return false;
}
