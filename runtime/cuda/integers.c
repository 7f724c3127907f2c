#include "runtime/cuda/integers.h"

#include <stdio.h>
#include <string.h>

#include "support/system.h"

/* As Linux has them on a 64-bit host, which is what nvcc would see. */
static const struct {
    const char *name, *meaning;
} types[] = {{"int8_t", "signed char"},
             {"uint8_t", "unsigned char"},
             {"int16_t", "short"},
             {"uint16_t", "unsigned short"},
             {"int32_t", "int"},
             {"uint32_t", "unsigned int"},
             {"int64_t", "long"},
             {"uint64_t", "unsigned long"},
             {"intptr_t", "long"},
             {"uintptr_t", "unsigned long"},
             {"intmax_t", "long"},
             {"uintmax_t", "unsigned long"},
             {"int_least8_t", "signed char"},
             {"uint_least8_t", "unsigned char"},
             {"int_least16_t", "short"},
             {"uint_least16_t", "unsigned short"},
             {"int_least32_t", "int"},
             {"uint_least32_t", "unsigned int"},
             {"int_least64_t", "long"},
             {"uint_least64_t", "unsigned long"},
             {"int_fast8_t", "signed char"},
             {"uint_fast8_t", "unsigned char"},
             {"int_fast16_t", "long"},
             {"uint_fast16_t", "unsigned long"},
             {"int_fast32_t", "long"},
             {"uint_fast32_t", "unsigned long"},
             {"int_fast64_t", "long"},
             {"uint_fast64_t", "unsigned long"}};

#define LIMITS(bits, highest, unsigned_highest, suffix, unsigned_suffix) \
    "#define INT" #bits "_MAX " #highest "\n" \
    "#define INT" #bits "_MIN (-" #highest " - 1)\n" \
    "#define UINT" #bits "_MAX " #unsigned_highest "\n" \
    "#define INT" #bits "_C(value) value" suffix "\n" \
    "#define UINT" #bits "_C(value) value" unsigned_suffix "\n"

static const char limits[] = "#ifndef INT32_MAX\n" LIMITS(8, 127, 255, "", "") LIMITS(16, 32767, 65535, "", "")
    LIMITS(32, 2147483647, 4294967295U, "", "##U")
        LIMITS(64, 9223372036854775807L, 18446744073709551615UL, "##L", "##UL") "#define SIZE_MAX UINT64_MAX\n#endif\n";

static void offer(struct integers *integers, const struct artifact *artifact, const char *name, const char *text)
{
    for (int i = 0; i < artifact->folder_count; i++) {
        char path[SYSTEM_PATH_SIZE];
        if (snprintf(path, sizeof path, "%s/%s", artifact->folders[i], name) < (int)sizeof path && system_is_file(path))
            return;
    }
    integers->names[integers->header_count] = name;
    integers->headers[integers->header_count++] = text;
}

void integers_write(struct integers *integers, const struct artifact *artifact)
{
    char *declarations = integers->declarations,
         *standard = stpcpy(integers->standard, "#include <stdint.h>\nnamespace std {\n");
    *declarations = '\0';
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (integers->left_out >> i & 1)
            continue;
        declarations = stpcpy(stpcpy(stpcpy(declarations, "typedef "), types[i].meaning), " ");
        declarations = stpcpy(stpcpy(declarations, types[i].name), ";\n");
        standard = stpcpy(stpcpy(stpcpy(standard, "using ::"), types[i].name), ";\n");
    }
    stpcpy(standard, "using ::size_t;\n}\n");
    integers->names[0] = strchr(INTEGERS_OPTION, '=') + 1;
    integers->headers[0] = integers->declarations;
    integers->header_count = 1;
    offer(integers, artifact, "stdint.h", limits);
    offer(integers, artifact, "cstdint", integers->standard);
}

bool integers_yield(struct integers *integers, const char *log)
{
    static const char *const complaints[][2] = {
        {"redeclaration of type name \"", "\""}, {"\"", "\" has already been declared"}, {"\"", "\" is ambiguous"}};
    uint64_t before = integers->left_out;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        for (size_t j = 0; j < COUNT_OF(complaints); j++) {
            char complaint[80];
            snprintf(complaint, sizeof complaint, "%s%s%s", complaints[j][0], types[i].name, complaints[j][1]);
            integers->left_out |= (uint64_t)(strstr(log, complaint) != NULL) << i;
        }
    }
    return integers->left_out != before;
}
