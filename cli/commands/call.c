#include "cli/commands/call.h"

#include <stdlib.h>
#include <string.h>

#include "cli/files/notebook.h"
#include "cli/memory.h"

static bool set_options(struct call *call, const struct invocation *invocation)
{
    krn_error *error = NULL;
    call->options = krn_options_new(&error);
    krn_options_set(call->options, "optimize", invocation->unoptimized ? "0" : "1", &error);
    if (invocation->checked)
        krn_options_set(call->options, "checked", invocation->checked, &error);
    if (invocation->float32)
        krn_options_set(call->options, "float32", "1", &error);
    krn_options_set(call->options, "explain", invocation->explain ? "1" : "0", &error);
    if (invocation->lineinfo)
        krn_options_set(call->options, "lineinfo", "1", &error);
    krn_options_set(call->options, "standalone", invocation->standalone ? "1" : "0", &error);
    krn_options_set(call->options, "gradient", invocation->gradient ? "1" : "0", &error);
    if (invocation->remap)
        krn_options_set(call->options, "remap", invocation->remap, &error);
    if (invocation->tune)
        krn_options_set(call->options, "tune", invocation->tune, &error);
    if (invocation->after)
        krn_options_set(call->options, "after", invocation->after, &error);
    for (size_t index = 0; index < invocation->schedules.count; index++)
        krn_options_set(call->options, "schedule", invocation->schedules.items[index], &error);
    for (size_t index = 0; index < invocation->folders.count; index++)
        krn_options_set(call->options, "include", invocation->folders.items[index], &error);
    return report_if_failed(error);
}

static bool bind_name(krn_options *options, const char *binding)
{
    struct value value = {0};
    krn_error *error = NULL;
    bool parsed = value_parse(&value, binding, VALUE_FOR_BINDING) && value_upload(&value, NULL);
    if (parsed)
        krn_options_bind(options, value.name, value.arg, &error);
    value_free(&value);
    return parsed && report_if_failed(error);
}

bool call_parse(struct call *call, const struct invocation *invocation, enum value_use use)
{
    *call = (struct call){.count = invocation->arguments.count};
    call->values = allocate(call->count, sizeof *call->values);
    call->args = allocate(call->count, sizeof *call->args);
    if (!set_options(call, invocation))
        return false;

    /* Going on after a bad value reports them all in one run. */
    bool valid = true;
    for (size_t index = 0; index < invocation->bindings.count; index++)
        valid &= bind_name(call->options, invocation->bindings.items[index]);
    for (size_t index = 0; index < call->count; index++)
        valid &= value_parse(&call->values[index], invocation->arguments.items[index], use);
    return valid;
}

bool call_load(struct call *call, const struct invocation *invocation, struct load_fault *fault)
{
    *fault = (struct load_fault){0};
    krn_module_free(call->module);
    call->module = NULL;
    if (!notebook_is_named(invocation->file)) {
        call->module = krn_load_file(invocation->file, call->options, &fault->error);
        return call->module;
    }
    char *code = notebook_read(invocation->file, &fault->of_reading);
    if (code)
        call->module = krn_load_text(invocation->file, code, strlen(code), call->options, &fault->error);
    free(code);
    return call->module;
}

bool call_load_or_report(struct call *call, const struct invocation *invocation)
{
    struct load_fault fault;
    bool loaded = call_load(call, invocation, &fault);
    if (fault.of_reading)
        report(invocation->file, "%s", fault.of_reading);
    free(fault.of_reading);
    return report_if_failed(fault.error) && loaded;
}

krn_error *call_open_device(struct call *call, const struct invocation *invocation)
{
    krn_error *error = NULL;
    call->device = krn_open(invocation->device, call->options, &error);
    return error;
}

bool call_upload(struct call *call, krn_device *device)
{
    for (size_t index = 0; index < call->count; index++) {
        struct value *value = &call->values[index];
        if (!value_upload(value, device))
            return false;
        call->args[index] = krn_named(value->name, value->arg);
    }
    return true;
}

void call_free(struct call *call)
{
    for (size_t index = 0; index < call->count; index++)
        value_free(&call->values[index]);
    free(call->values);
    free(call->args);
    krn_module_free(call->module);
    krn_close(call->device);
    krn_options_free(call->options);
}
