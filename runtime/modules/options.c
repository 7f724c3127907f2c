#include "runtime/modules/options.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/arrays/record.h"
#include "runtime/failure.h"
#include "runtime/launches/argument.h"
#include "support/system.h"
#include "support/text.h"

static const struct {
    const char *name;
    size_t offset;
    bool inverted;
} switches[] = {
    {"optimize", offsetof(krn_options, settings.unoptimized), true},
    {"explain", offsetof(krn_options, settings.explain), false},
    {"standalone", offsetof(krn_options, is_standalone), false},
    {"gradient", offsetof(krn_options, wants_adjoints), false},
    {"cache", offsetof(krn_options, device.skips_cache), true},
    {"opengl", offsetof(krn_options, device.shares_gl), false},
};

static const char *const remap_modes[] = {[REMAP_AUTO] = "auto", [REMAP_ALWAYS] = "always", [REMAP_NEVER] = "never"};

krn_options *krn_options_new(krn_error **error)
{
    if (error_pending(error))
        return NULL;
    krn_options *options = calloc(1, sizeof *options);
    if (!options)
        error_out_of_memory(error);
    return options;
}

void krn_options_free(krn_options *options)
{
    if (options)
        arena_free(&options->arena);
    free(options);
}

static krn_status add_folder(krn_options *options, const char *folder, krn_error **error)
{
    jmp_buf escape;
    options->arena.escape = &escape;
    if (setjmp(escape))
        return error_out_of_memory(error);
    const char *copy = arena_keep(&options->arena, folder);
    PUSH(&options->arena, options->folders, copy);
    options->settings.folders = options->folders.items;
    options->settings.folder_count = options->folders.count;
    return KRN_OK;
}

static krn_status set_remap(krn_options *options, const char *what, const char *value, krn_error **error)
{
    for (size_t i = 0; i < COUNT_OF(remap_modes); i++) {
        if (text_equal(value, remap_modes[i])) {
            options->settings.remap = (enum remap_mode)i;
            options->has_remap = true;
            return KRN_OK;
        }
    }
    return error_set(error, KRN_ERROR_ARGUMENT, "%s is auto, always or never, not '%s'", what, value);
}

static krn_status set_switch(bool *setting, bool *is_set, const char *what, const char *value, krn_error **error)
{
    if (!text_equal(value, "0") && !text_equal(value, "1"))
        return error_set(error, KRN_ERROR_ARGUMENT, "%s is 0 or 1, not '%s'", what, value);
    *setting = text_equal(value, "1");
    *is_set = true;
    return KRN_OK;
}

static krn_status set_float32(krn_options *options, const char *what, const char *value, krn_error **error)
{
    return set_switch(&options->settings.float32, &options->has_float32, what, value, error);
}

static krn_status set_lineinfo(krn_options *options, const char *what, const char *value, krn_error **error)
{
    return set_switch(&options->settings.lineinfo, &options->has_lineinfo, what, value, error);
}

static krn_status read_checks(enum check_mode *checks, const char *what, const char *value, krn_error **error)
{
    static const char *const modes[] = {[CHECK_NOTHING] = "0", [CHECK_THREADS] = "1", [CHECK_RACES] = "races"};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (text_equal(value, modes[i])) {
            *checks = (enum check_mode)i;
            return KRN_OK;
        }
    }
    return error_set(error, KRN_ERROR_ARGUMENT, "%s is races, 0 or 1, not '%s'", what, value);
}

/* Numba takes its own variable as an integer, and ignores any other text. */
static krn_status checks_of_process(enum check_mode *checks, krn_error **error)
{
    const char *asked = system_environment("KRN_CHECKED"), *numbas = system_environment("NUMBA_BOUNDSCHECK");
    if (asked)
        return read_checks(checks, "KRN_CHECKED", asked, error);
    char *end = NULL;
    *checks = numbas && strtol(numbas, &end, 10) && !*end ? CHECK_THREADS : CHECK_NOTHING;
    return KRN_OK;
}

static krn_status set_tune(krn_options *options, const char *what, const char *value, krn_error **error)
{
    static const char *const modes[] = {[TUNE_IN_BACKGROUND] = "auto", [TUNE_NEVER] = "0", [TUNE_NOW] = "now"};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (text_equal(value, modes[i])) {
            options->tune = (enum tune_mode)i;
            return KRN_OK;
        }
    }
    return error_set(error, KRN_ERROR_ARGUMENT, "%s is auto, 0 or now, not '%s'", what, value);
}

static krn_status set_after(krn_options *options, const char *value, krn_error **error)
{
    jmp_buf escape;
    options->arena.escape = &escape;
    if (setjmp(escape))
        return error_out_of_memory(error);
    options->settings.dump_after = arena_keep(&options->arena, value);
    return KRN_OK;
}

/* The kernel's name is the first `length` bytes of `kernel`, which may be NULL. */
static krn_status add_schedule(krn_options *options, const char *kernel, size_t length, const char *text,
                               krn_error **error)
{
    jmp_buf escape;
    options->arena.escape = &escape;
    if (setjmp(escape))
        return error_out_of_memory(error);
    struct forced_schedule copy = {kernel ? arena_string(&options->arena, kernel, length) : NULL,
                                   arena_keep(&options->arena, text)};
    PUSH(&options->arena, options->schedules, copy);
    options->settings.schedules = options->schedules.items;
    options->settings.schedule_count = options->schedules.count;
    return KRN_OK;
}

static krn_status set_schedule(krn_options *options, const char *value, krn_error **error)
{
    value += strspn(value, " ");
    const char *colon = strchr(value, ':'), *text = colon ? colon + 1 : value;
    krn_status status = compiler_check_schedule(text, error);
    return status != KRN_OK ? status : add_schedule(options, colon ? value : NULL, strcspn(value, " :"), text, error);
}

static krn_status set_prefix(krn_options *options, const char *value, krn_error **error)
{
    if (!text_is_c_name(value) || strlen(value) >= sizeof options->prefix)
        return error_set(error, KRN_ERROR_ARGUMENT, "the option 'prefix' is a C name of under %zu characters, not '%s'",
                         sizeof options->prefix, value);
    memcpy(options->prefix, value, strlen(value) + 1);
    return KRN_OK;
}

static krn_status add_architecture(krn_options *options, const char *value, krn_error **error)
{
    size_t digits = strspn(value, "0123456789");
    if (digits < 2 || digits > 3 || value[digits] || options->architecture_count == COUNT_OF(options->architectures))
        return error_set(error, KRN_ERROR_ARGUMENT,
                         "the option 'architecture' is one of at most %zu compute capabilities, such as 90, not '%s'",
                         COUNT_OF(options->architectures), value);
    options->architectures[options->architecture_count++] = (int)strtol(value, NULL, 10);
    return KRN_OK;
}

static krn_status set_pool(struct device_settings *settings, const char *what, const char *value, krn_error **error)
{
    if (!text_equal(value, "0") && !text_equal(value, "1"))
        return error_set(error, KRN_ERROR_ARGUMENT, "%s is 0 or 1, not '%s'", what, value);
    settings->pool = text_equal(value, "1") ? POOL_ON : POOL_OFF;
    return KRN_OK;
}

static enum profile_mode profile_mode_of(const char *value)
{
    return !value || text_equal(value, "0") ? PROFILE_OFF : text_equal(value, "1") ? PROFILE_SUMS : PROFILE_TRACE;
}

static krn_status set_profile(krn_options *options, const char *value, krn_error **error)
{
    if (profile_mode_of(value) == PROFILE_TRACE && !text_equal(value, "trace"))
        return error_set(error, KRN_ERROR_ARGUMENT, "the option 'profile' is 0, 1 or trace, not '%s'", value);
    options->device.profile = profile_mode_of(value);
    return KRN_OK;
}

krn_status options_for_device(const krn_options *options, struct device_settings *settings, krn_error **error)
{
    *settings = options ? options->device : (struct device_settings){0};
    if (settings->profile == PROFILE_UNSET)
        settings->profile = profile_mode_of(system_environment("KRN_PROFILE"));
    enum check_mode given = options ? options->checks : CHECK_UNSET, checks = given;
    if ((given == CHECK_UNSET || given == CHECK_THREADS) && checks_of_process(&checks, error) != KRN_OK)
        return KRN_ERROR_ARGUMENT;
    settings->finds_races = checks == CHECK_RACES;
    const char *asked = system_environment("KRN_POOL");
    return settings->pool == POOL_UNSET ? set_pool(settings, "KRN_POOL", asked ? asked : "1", error) : KRN_OK;
}

krn_status krn_options_set(krn_options *options, const char *name, const char *value, krn_error **error)
{
    if (!failure_admits(options, "options object", error) || !failure_admits(name, "option's name", error) ||
        !failure_admits(value, "option's value", error))
        return failure_refusal(error);
    if (text_equal(name, "include"))
        return add_folder(options, value, error);
    if (text_equal(name, "prefix"))
        return set_prefix(options, value, error);
    if (text_equal(name, "architecture"))
        return add_architecture(options, value, error);
    if (text_equal(name, "remap"))
        return set_remap(options, "the option 'remap'", value, error);
    if (text_equal(name, "float32"))
        return set_float32(options, "the option 'float32'", value, error);
    if (text_equal(name, "lineinfo"))
        return set_lineinfo(options, "the option 'lineinfo'", value, error);
    if (text_equal(name, "checked"))
        return read_checks(&options->checks, "the option 'checked'", value, error);
    if (text_equal(name, "schedule"))
        return set_schedule(options, value, error);
    if (text_equal(name, "tune"))
        return set_tune(options, "the option 'tune'", value, error);
    if (text_equal(name, "after"))
        return set_after(options, value, error);
    if (text_equal(name, "pool"))
        return set_pool(&options->device, "the option 'pool'", value, error);
    if (text_equal(name, "profile"))
        return set_profile(options, value, error);
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        if (!text_equal(name, switches[i].name))
            continue;
        if (!text_equal(value, "0") && !text_equal(value, "1"))
            return error_set(error, KRN_ERROR_ARGUMENT, "the option '%s' is 0 or 1, not '%s'", name, value);
        *(bool *)((char *)options + switches[i].offset) = text_equal(value, "1") != switches[i].inverted;
        return KRN_OK;
    }
    return error_at(
        error, KRN_ERROR_ARGUMENT, NULL,
        "the options are optimize, remap, schedule, tune, checked, float32, lineinfo, explain, after, standalone, "
        "gradient, include, prefix, architecture, cache, opengl, pool and profile",
        "there is no option '%s'", name);
}

/* ---- Bindings ---- */

/* Adds a copy. The elements come from `source`, unless that is NULL. */
static krn_status add_binding(krn_options *options, const struct outside_binding *binding, const krn_array *source,
                              krn_error **error)
{
    jmp_buf escape;
    options->arena.escape = &escape;
    if (setjmp(escape))
        return error_out_of_memory(error);
    struct arena *arena = &options->arena;
    struct outside_binding copy = *binding;
    size_t bytes = binding_bytes(binding);
    copy.name = arena_keep(arena, binding->name);
    copy.record = record_copy(arena, binding->record);
    if (binding->expression) {
        copy.expression = arena_keep(arena, binding->expression);
    } else if (source) {
        void *elements = arena_allocate(arena, bytes);
        krn_status status = krn_array_read(source, elements, bytes, error);
        if (status != KRN_OK)
            return status;
        copy.data = elements;
    } else {
        copy.data = arena_copy(arena, binding->data, bytes);
    }
    PUSH(arena, options->bindings, copy);
    options->settings.bindings = options->bindings.items;
    options->settings.binding_count = options->bindings.count;
    return KRN_OK;
}

static void write_number(const krn_arg *value, krn_type type, char *data)
{
    if (type_is_whole(type)) {
        type_write_whole(type, data, value->as.integer);
        return;
    }
    krn_type part = type_part(type);
    type_write_float(part, data, value->as.parts[0]);
    if (type_is_complex(type))
        type_write_float(part, data + type_size(part), value->as.parts[1]);
}

krn_status krn_options_bind(krn_options *options, const char *name, krn_arg value, krn_error **error)
{
    if (!failure_admits(options, "options object", error) || !failure_admits(name, "name to bind", error))
        return failure_refusal(error);
    if (!*name)
        return error_set(error, KRN_ERROR_ARGUMENT, "the name to bind is empty");
    struct argument argument;
    const char *problem = argument_describe(&value, &argument);
    if (problem || argument.kind == ARGUMENT_TYPE)
        return error_set(error, KRN_ERROR_ARGUMENT, "the value for '%s' %s", name,
                         problem ? problem : "is only a type");
    if (argument_is_by_value(&argument))
        return error_at(error, KRN_ERROR_ARGUMENT, NULL,
                        "bind an expression or an array, or give the kernel a parameter",
                        "the value for '%s' is a struct or a vector, which only a kernel's argument can be", name);
    if (!argument_is_in_range(&value))
        return error_set(error, KRN_ERROR_ARGUMENT, "the value for '%s' is %" PRId64 ", which does not fit in %s", name,
                         value.as.integer, krn_type_name(argument.type));

    char number[2 * sizeof(double)] = {0};
    struct outside_binding binding = {.name = name,
                                      .expression = argument.text,
                                      .type = argument.type,
                                      .is_array = argument.kind == ARGUMENT_ARRAY,
                                      .untyped = argument.untyped,
                                      .record = argument.record,
                                      .rank = argument.rank};
    if (binding.is_array) {
        struct layout layout = argument_layout(&value);
        memcpy(binding.shape, layout.shape, sizeof binding.shape);
        binding.data = value.kind == KRN_ARG_HOST ? value.as.host.data : NULL;
    } else if (argument.kind == ARGUMENT_SCALAR) {
        write_number(&value, argument.type, number);
        binding.data = number;
    }
    return add_binding(options, &binding, value.kind == KRN_ARG_ARRAY ? value.as.array : NULL, error);
}

krn_status options_copy(krn_options *copy, const krn_options *options, krn_error **error)
{
    /* Adding the items again makes the settings point to the copy's own lists. */
    *copy = *options;
    copy->arena = (struct arena){0};
    memset(&copy->folders, 0, sizeof copy->folders);
    memset(&copy->bindings, 0, sizeof copy->bindings);
    memset(&copy->schedules, 0, sizeof copy->schedules);
    krn_status status = options->settings.dump_after ? set_after(copy, options->settings.dump_after, error) : KRN_OK;
    for (int i = 0; status == KRN_OK && i < options->schedules.count; i++) {
        const struct forced_schedule *each = &options->schedules.items[i];
        status = add_schedule(copy, each->kernel, each->kernel ? strlen(each->kernel) : 0, each->text, error);
    }
    for (int i = 0; status == KRN_OK && i < options->folders.count; i++)
        status = add_folder(copy, options->folders.items[i], error);
    for (int i = 0; status == KRN_OK && i < options->bindings.count; i++)
        status = add_binding(copy, &options->bindings.items[i], NULL, error);
    return status;
}

static krn_status take_switches(krn_options *options, krn_error **error)
{
    const char *float32 = options->has_float32 ? NULL : system_environment("KRN_FLOAT32");
    const char *lineinfo = options->has_lineinfo ? NULL : system_environment("KRN_LINEINFO");
    const char *remap = options->has_remap ? NULL : system_environment("KRN_REMAP");
    krn_status status = options->checks == CHECK_UNSET ? checks_of_process(&options->checks, error) : KRN_OK;
    options->settings.checked = options->checks != CHECK_NOTHING;
    if (status == KRN_OK && float32)
        status = set_float32(options, "KRN_FLOAT32", float32, error);
    if (status == KRN_OK && lineinfo)
        status = set_lineinfo(options, "KRN_LINEINFO", lineinfo, error);
    return status == KRN_OK && remap ? set_remap(options, "KRN_REMAP", remap, error) : status;
}

krn_status options_complete(krn_options *options, krn_error **error)
{
    if (take_switches(options, error) != KRN_OK)
        return KRN_ERROR_ARGUMENT;
    if (options->settings.unoptimized && options->schedules.count)
        return error_set(error, KRN_ERROR_ARGUMENT, "a schedule cannot be forced while optimising is switched off");
    const char *asked = system_environment("KRN_TUNE");
    return options->tune == TUNE_UNSET ? set_tune(options, "KRN_TUNE", asked ? asked : "auto", error) : KRN_OK;
}
