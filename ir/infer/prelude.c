/* Calls the builtins that are written in the kernel language, in ir/prelude/. */
#include "ir/infer/inference.h"

extern const char prelude_numbers[], prelude_complex[], prelude_random[], prelude_sequences[], prelude_libdevice[],
    prelude_block[], prelude_philox[], prelude_bfloat[], prelude_matrices[], prelude_sorting[], prelude_sampling[],
    prelude_times[], prelude_slopes[];

static struct value *settle_weak(struct inference *inference, struct value *value)
{
    if (value->kind == VALUE_SCALAR)
        return value->weak ? value_literal(inference, value->expr) : value;
    if (value->kind == VALUE_LAZY || value->kind == VALUE_ARRAY)
        return value;
    struct value *copy = value->count ? value_with_items(inference, value) : value;
    for (int i = 0; i < value->count; i++)
        copy->items[i] = settle_weak(inference, value->items[i]);
    return value->kind == VALUE_COMPLEX ? value_complex(inference, copy->items[0], copy->items[1]) : copy;
}

struct value *prelude_function(struct inference *inference, const char *name)
{
    /* A function's name says which file holds it, so that no other is read. The last row takes all the rest. */
    static const struct {
        const char *part, *path, *text;
    } files[] = {
        {"slope_of_", "slopes.krn", prelude_slopes},
        {"matrix_", "matrices.krn", prelude_matrices},
        {"sorting_", "sorting.krn", prelude_sorting},
        {"sampling_", "sampling.krn", prelude_sampling},
        {"time_", "times.krn", prelude_times},
        {"bfloat_", "bfloat.krn", prelude_bfloat},
        {"complex_", "complex.krn", prelude_complex},
        {"xoroshiro", "random.krn", prelude_random},
        {"uint64_to", "random.krn", prelude_random},
        {"philox_", "philox.krn", prelude_philox},
        {"block_", "block.krn", prelude_block},
        {"array_", "sequences.krn", prelude_sequences},
        {"sequence_", "sequences.krn", prelude_sequences},
        {"libdevice_", "libdevice.krn", prelude_libdevice},
        {"", "numbers.krn", prelude_numbers},
    };
    size_t row = 0;
    while (!strstr(name, files[row].part))
        row++;
    const char *path = files[row].path, *text = files[row].text;
    struct frame *module = map_get(&inference->lessons->preludes, path);
    if (!module) {
        module = frontend_open(inference->frontend, source_from_prelude(inference->arena, path, text));
        map_put(inference->arena, &inference->lessons->preludes, path, module);
    }
    return value_static(inference, frontend_lookup_here(inference->frontend, frame_end(module), name));
}

bool prelude_is_of_arrays(const struct source *source)
{
    return strstr(source->path, "matrices.") || strstr(source->path, "sequences.") ||
           strstr(source->path, "sorting.") || strstr(source->path, "sampling.");
}

const char *prelude_name(struct inference *inference, const struct call *call)
{
    const char *text = call->builtin->text;
    return arena_format(inference->arena, "%.*s%s", (int)strcspn(text, "%"), text,
                        strchr(text, '%') ? call->builtin_name : "");
}

/* The preludes are written in krn's own dialect, whoever calls them. */
struct value *call_prelude(struct inference *inference, const char *name, int count, struct value **values,
                           struct position position)
{
    enum dialect dialect = inference->dialect;
    bool numba_floats = inference->numba_floats;
    inference->dialect = DIALECT_KRN;
    inference->numba_floats = false;
    struct value *result =
        call_value(inference, prelude_function(inference, name),
                   &(struct call){.position = position, .name = name, .count = count, .values = values});
    inference->dialect = dialect;
    inference->numba_floats = numba_floats;
    result = settle_weak(inference, result);
    return inference->kernel->derivation ? prelude_with_slope(inference, name, count, values, result) : result;
}

struct value *builtin_from_prelude(struct inference *inference, const struct call *call)
{
    const struct value *common = NULL;
    int detail = call->builtin->detail, count = call->count;
    while (count && !call->values[count - 1])
        count--;
    for (int i = 0; detail != TAKES_ANY && i < count; i++) {
        if (call->values[i]->kind != VALUE_SCALAR &&
            (detail != TAKES_COMPLEX || call->values[i]->kind != VALUE_COMPLEX))
            return builtin_refuse(inference, call, i, detail == TAKES_COMPLEX ? "a number" : "a real number");
        common =
            common ? number_promote(inference, common, call->values[i]) : number_to_float(inference, call->values[i]);
    }
    for (int i = 0; common && i < count; i++)
        call->values[i] = number_cast(
            inference, call->values[i],
            detail == TAKES_COMPLEX ? type_promote(common->type, KRN_COMPLEX64) : common->type, common->weak);
    return call_prelude(inference, prelude_name(inference, call), count, call->values, call->position);
}
