#include "runtime/handwritten/binding.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "runtime/devices/device.h"
#include "runtime/handwritten/signature.h"
#include "support/text.h"

struct binding {
    struct variant *variant;
    struct artifact *artifact;
    struct arena *arena;
    const struct call *call;
    struct signature signature;
    int *sources; /* for each parameter, the index of its argument, or -1 */
};

#define REFUSE(artifact, hint, error, ...) error_at(error, KRN_ERROR_ARGUMENT, &(artifact)->place, hint, __VA_ARGS__)

static const char *name_of(const struct binding *binding, int parameter)
{
    const char *name = binding->signature.parameters[parameter].name;
    return name ? name : arena_format(binding->arena, "#%d", parameter + 1);
}

/* Such as "const float *", or "real (float32)" for a typedef. */
static const char *type_text(const struct binding *binding, const struct declaration *declaration)
{
    struct declaration plain = {0};
    bool is_explained = !declaration->type || (signature_knows_type(&plain, declaration->spelling) && plain.type);
    return arena_format(binding->arena, "%s%s%s%s%s%s", declaration->is_const ? "const " : "", declaration->spelling,
                        declaration->kind == PARAMETER_VALUE ? "" : " *", is_explained ? "" : " (",
                        is_explained ? "" : krn_type_name(declaration->type), is_explained ? "" : ")");
}

/* ---- Names ---- */

static const char *list_parameters(const struct binding *binding)
{
    struct text text = {.arena = binding->arena};
    for (int i = 0; i < binding->signature.count; i++)
        if (binding->signature.parameters[i].kind != PARAMETER_SHARED)
            text_format(&text, "%s%s", text.length ? ", " : "its parameters are ", name_of(binding, i));
    return text.length ? text_string(&text) : NULL;
}

/* Shared memory takes no argument, so it has no position. -1 if no parameter fits. */
static int find_parameter(const struct signature *signature, const char *name, int position)
{
    int at_position = -1;
    for (int i = 0, seen = 0; i < signature->count; i++) {
        const struct declaration *declaration = &signature->parameters[i];
        if (declaration->kind == PARAMETER_SHARED)
            continue;
        if (name && text_equal(declaration->name, name))
            return i;
        /* The command names every argument, even one for a parameter that has no name. */
        if (seen++ == position && (!name || !declaration->name))
            at_position = i;
    }
    return at_position;
}

static krn_status match_names(struct binding *binding, krn_error **error)
{
    const struct artifact *artifact = binding->artifact;
    const struct signature *signature = &binding->signature;
    int wanted = 0, given = binding->call->count;
    for (int i = 0; i < signature->count; i++) {
        binding->sources[i] = -1;
        wanted += signature->parameters[i].kind != PARAMETER_SHARED;
    }
    for (int i = 0; i < given; i++) {
        const char *name = binding->call->arguments[i].name;
        int parameter = find_parameter(signature, name, i);
        if (parameter < 0 && name)
            return REFUSE(artifact, list_parameters(binding), error, "'%s' has no parameter '%s'", artifact->kernel,
                          name);
        if (parameter < 0)
            return REFUSE(artifact, list_parameters(binding), error, "'%s' takes %d %s, but is given %d",
                          artifact->kernel, wanted, wanted == 1 ? "argument" : "arguments", given);
        if (binding->sources[parameter] >= 0)
            return REFUSE(artifact, NULL, error, "argument '%s' of '%s' is given twice", name, artifact->kernel);
        binding->sources[parameter] = i;
    }
    for (int i = 0; i < signature->count; i++)
        if (binding->sources[i] < 0 && signature->parameters[i].kind != PARAMETER_SHARED)
            return REFUSE(artifact, list_parameters(binding), error,
                          "'%s' takes %d %s, but is given %d: '%s' is missing", artifact->kernel, wanted,
                          wanted == 1 ? "argument" : "arguments", given, name_of(binding, i));
    return KRN_OK;
}

/* ---- Types ---- */

/* A program that has no bfloat16 of its own passes the bits of one. */
static bool is_bfloat16_bits(const struct declaration *declaration, krn_type type)
{
    return declaration->type == KRN_BFLOAT16 && type_is_integer(type) && type_size(type) == 2;
}

/* A complex number is its two parts. OpenCL has no bool in memory, and a 16-bit float often travels as its bits. */
static bool holds(const struct declaration *pointer, krn_type element)
{
    krn_type wanted = pointer->type;
    if (type_part(element) == wanted || (type_is_half(element) && wanted == KRN_UINT16) ||
        is_bfloat16_bits(pointer, element))
        return true;
    return type_size(element) == 1 && type_size(wanted) == 1 &&
           (element == KRN_BOOL || wanted == KRN_BOOL || pointer->is_character);
}

static bool holds_field(const struct declaration *pointer, const struct record *record)
{
    for (const struct record_field *field = record->fields; field < record->fields + record->field_count; field++)
        if (field->record ? holds_field(pointer, field->record) : holds(pointer, field->type))
            return true;
    return false;
}

/* A kernel may walk records as bytes, or as numbers of the type of one of their fields. */
static bool suits_pointer(const struct declaration *pointer, const struct argument *array)
{
    if (!pointer->type)
        return true;
    if (!array->record)
        return holds(pointer, array->type);
    return holds_field(pointer, array->record) || type_size(pointer->type) == 1;
}

static bool takes_bits(const struct declaration *declaration)
{
    return declaration->kind == PARAMETER_VALUE && (declaration->is_vector || !declaration->type);
}

/* A struct or a vector takes the bits of a number. A plain 3 or 0.5 is far more likely a mistake than such bits. */
static bool suits(const struct declaration *declaration, const struct argument *argument)
{
    if (argument->kind == ARGUMENT_ARRAY)
        return declaration->kind == PARAMETER_ARRAY && suits_pointer(declaration, argument);
    if (takes_bits(declaration))
        return !argument->untyped && argument->type != KRN_INT64;
    return declaration->kind == PARAMETER_VALUE;
}

static krn_status refuse_type(const struct binding *binding, int parameter, krn_error **error)
{
    const struct argument *argument = &binding->call->arguments[binding->sources[parameter]];
    const char *type = argument->record ? "records" : krn_type_name(argument->type);
    const char *hint = takes_bits(&binding->signature.parameters[parameter])
                           ? "pass its bytes as an unsigned integer of the same size"
                           : NULL;
    return REFUSE(binding->artifact, hint, error, "argument '%s' of '%s' is %s %s, but the kernel takes %s",
                  name_of(binding, parameter), binding->artifact->kernel,
                  argument->kind == ARGUMENT_ARRAY ? "an array of" : "a number of type", type,
                  type_text(binding, &binding->signature.parameters[parameter]));
}

/* ---- The artifact ---- */

static krn_status check_shared(const struct binding *binding, int parameter, bool is_first, krn_error **error)
{
    const struct artifact *artifact = binding->artifact;
    if (!is_first)
        return REFUSE(artifact, "divide one local array in the kernel", error,
                      "'%s' has a second local parameter, '%s', but a launch gives it one block of shared memory",
                      artifact->kernel, name_of(binding, parameter));
    if (!binding->call->facts[FACT_SHARED])
        return REFUSE(artifact, remedy_shared, error,
                      "'%s' has the local parameter '%s', but the launch has no shared memory", artifact->kernel,
                      name_of(binding, parameter));
    return KRN_OK;
}

/* Until now, the artifact has had one parameter for each argument. */
static krn_status rewrite(struct binding *binding, krn_error **error)
{
    struct artifact *artifact = binding->artifact;
    struct parameter *parameters = NEW_ARRAY(binding->arena, struct parameter, binding->signature.count);
    struct argument_use *uses =
        arena_copy(binding->arena, artifact->arguments, sizeof *uses * (size_t)artifact->argument_count);
    const char **declared = NEW_ARRAY(binding->arena, const char *, artifact->argument_count);
    for (int i = 0, shared = 0; i < binding->signature.count; i++) {
        const struct declaration *declaration = &binding->signature.parameters[i];
        int source = binding->sources[i];
        if (declaration->kind == PARAMETER_SHARED) {
            parameters[i].kind = PARAMETER_SHARED;
            krn_status status = check_shared(binding, i, !shared++, error);
            if (status != KRN_OK)
                return status;
            continue;
        }
        if (!suits(declaration, &binding->call->arguments[source]))
            return refuse_type(binding, i, error);
        parameters[i] = artifact->parameters[source];
        if (declaration->kind == PARAMETER_VALUE && !takes_bits(declaration) &&
            !is_bfloat16_bits(declaration, parameters[i].type))
            parameters[i].type = declaration->type;
        uses[source].parameter = name_of(binding, i);
        uses[source].written &= !declaration->is_const;
        declared[source] = type_text(binding, declaration);
    }
    artifact->parameters = parameters;
    artifact->parameter_count = binding->signature.count;
    artifact->arguments = uses;
    binding->variant->declared_types = declared;
    return KRN_OK;
}

static krn_status check_unbound(const struct artifact *artifact, const struct call *call, krn_error **error)
{
    for (int i = 0; i < call->count; i++)
        if (call->arguments[i].untyped)
            return REFUSE(artifact, "give it one, as in 0.5:float32", error,
                          "argument %d of '%s' has no type, and the driver does not say which the kernel takes", i + 1,
                          artifact->kernel);
    return KRN_OK;
}

static krn_status bind(krn_device *device, struct variant *variant, const struct call *call, krn_error **error)
{
    struct artifact *artifact = variant->artifact;
    struct binding binding = {variant, artifact, &artifact->arena, call, {0}, NULL};
    krn_status status =
        device->backend->describe(device->context, artifact, variant->binary, binding.arena, &binding.signature, error);
    if (status != KRN_OK || !binding.signature.is_known)
        return status != KRN_OK ? status : check_unbound(artifact, call, error);
    binding.sources = NEW_ARRAY(binding.arena, int, binding.signature.count);
    status = match_names(&binding, error);
    return status != KRN_OK ? status : rewrite(&binding, error);
}

krn_status binding_apply(krn_device *device, struct variant *variant, const struct call *call, krn_error **error)
{
    jmp_buf escape;
    variant->artifact->arena.escape = &escape;
    if (setjmp(escape))
        return error_out_of_memory(error);
    return bind(device, variant, call, error);
}

/* ---- Each launch ---- */

/* A fact holds an integer, or the bits of a double. Returns whether the value fits. */
static bool convert(int64_t *fact, krn_type from, krn_type to)
{
    wide_int whole = from == KRN_UINT64 ? (wide_int)(uint64_t)*fact : *fact;
    double real = (double)whole;
    if (type_is_float(from))
        memcpy(&real, fact, sizeof real);
    if (type_is_float(to)) {
        real = type_is_float(from) ? type_round(from, real) : real;
        memcpy(fact, &real, sizeof real);
        return !isfinite(real) || isfinite(type_round(to, real));
    }
    if (type_is_float(from) && (real != floor(real) || fabs(real) > 0x1p64))
        return false;
    whole = type_is_float(from) ? (wide_int)real : whole;
    *fact = (int64_t)whole;
    return type_holds(to, whole);
}

static krn_status refuse_number(const struct variant *variant, const krn_arg *arg, int index, krn_error **error)
{
    const struct artifact *artifact = variant->artifact;
    char value[48];
    if (type_is_float((krn_type)arg->type))
        snprintf(value, sizeof value, "%.15g", arg->as.parts[0]);
    else
        snprintf(value, sizeof value, arg->type == KRN_UINT64 ? "%" PRIu64 : "%" PRId64, arg->as.integer);
    return REFUSE(artifact, NULL, error, "argument '%s' of '%s' is the %s %s, which does not fit in %s",
                  artifact->arguments[index].parameter, artifact->kernel, krn_type_name((krn_type)arg->type), value,
                  variant->declared_types[index]);
}

krn_status binding_convert(const struct variant *variant, struct call *call, krn_error **error)
{
    const struct artifact *artifact = variant->artifact;
    if (!variant->declared_types)
        return KRN_OK;
    for (int i = 0; i < artifact->parameter_count; i++) {
        const struct parameter *parameter = &artifact->parameters[i];
        if (parameter->kind != PARAMETER_VALUE)
            continue;
        int index = 0;
        while (artifact->arguments[index].fact != parameter->fact)
            index++;
        if (!convert(&call->facts[parameter->fact], call->arguments[index].type, parameter->type))
            return refuse_number(variant, &call->args[index], index, error);
    }
    return KRN_OK;
}
