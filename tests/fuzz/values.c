/* A VALUE or a TYPE of the command line, on its way to a kernel as an argument or as a binding. The first byte picks
 * which, and the rest is its text. */
#include "cli/memory.h"
#include "cli/values/value.h"
#include "tests/fuzz/fuzz.h"

static const char source[] = "class Point:\n    x: float32\n    y: int8\n"
                             "def twice(x):\n    return 2 * x\n"
                             "@kernel\ndef passed(out: float32[:], value):\n    out[0] = value\n"
                             "@kernel\ndef indexed(out: float32[:], value):\n    out[0] = value[0] + len(value)\n"
                             "@kernel\ndef called(out: float32[:], value):\n    out[0] = value(out[1])\n"
                             "@kernel\ndef bound(out: float32[:]):\n    print(value)\n"
                             "@kernel\ndef table(out: float32[:]):\n    out[0] = value[grid(1)]\n";

static void compile(const struct value *value, enum value_use use, unsigned choice)
{
    static const char *const kernels[] = {"passed", "indexed", "called", "bound", "table"};
    bool binds = use == VALUE_FOR_BINDING;
    krn_error *error = NULL;
    krn_options *options = krn_options_new(&error);
    if (binds)
        krn_options_bind(options, value->name, value->arg, &error);
    krn_module *module = krn_load_text("/no-such-folder/fuzzed.krn", source, strlen(source), options, &error);
    krn_arg arg = krn_named(value->name, value->arg);
    krn_text_free(
        krn_emit(NULL, module, kernels[binds ? 3 + choice % 2 : choice % 3], "opencl", NULL, &arg, !binds, &error));
    accept_refusal(&error);
    krn_module_free(module);
    krn_options_free(options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Without a slash, no operand names a file outside the working folder. */
    if (!size || memchr(data, '/', size))
        return 0;
    char *text = copy_input(data + 1, size - 1), *operand = format_text("value=%s", text);
    enum value_use use = (enum value_use)(data[0] % 3);
    struct value value = {0};
    if (value_parse(&value, operand, use) && value_upload(&value, NULL))
        compile(&value, use, data[0] / 3U);
    value_free(&value);
    free(operand);
    free(text);
    return 0;
}
