/* Finds the built kernel that takes a launch's arguments, and explains it where there is none. */
#include <stdio.h>

#include "codegen/bundle/bundle.h"

/* ---- Types ---- */

static bool serves_as(const struct argument *given, const struct argument *built)
{
    bool is_alike = given->untyped && !given->record ? (type_is_float(built->type) || type_is_complex(built->type)) &&
                                                           type_is_complex(given->type) == type_is_complex(built->type)
                                                     : given->type == built->type;
    return is_alike && given->kind == built->kind && given->rank == built->rank && given->width == built->width &&
           record_equal(given->record, built->record);
}

bool bundle_converts(const struct argument *given, const struct argument *built)
{
    if (given->kind != ARGUMENT_SCALAR || built->kind != ARGUMENT_SCALAR || serves_as(given, built))
        return false;
    return type_is_whole(given->type) || type_is_complex(built->type) ||
           (type_is_float(given->type) && type_is_float(built->type));
}

static bool takes(const struct bundle_kernel *kernel, const struct request *request, bool may_convert)
{
    const struct artifact *built = &kernel->variants.items[0].artifact;
    if (request->argument_count != built->argument_count)
        return false;
    for (int i = 0; i < built->argument_count; i++) {
        const struct argument *given = &request->arguments[i];
        if ((given->name && !text_equal(given->name, built->arguments[i].parameter)) ||
            !(serves_as(given, &built->given[i]) || (may_convert && bundle_converts(given, &built->given[i]))))
            return false;
    }
    return true;
}

/* ---- Messages ---- */

/* A longer one is cut short. */
struct description {
    char text[512];
};

static void add(struct description *description, const char *text)
{
    size_t length = strlen(description->text);
    snprintf(description->text + length, sizeof description->text - length, "%s", text);
}

/* Their types, as annotations spell them. */
static struct description describe(const struct argument *arguments, int count)
{
    struct description description = {""};
    for (const struct argument *each = arguments; each < arguments + count; each++) {
        char width[16];
        snprintf(width, sizeof width, "x%d", each->width);
        add(&description, each > arguments ? ", " : "");
        add(&description, each->text ? each->text : each->record ? "struct" : krn_type_name(each->type));
        add(&description, each->kind == ARGUMENT_VECTOR ? width : "");
        for (int axis = 0; axis < each->rank; axis++)
            add(&description, axis ? ", :" : "[:");
        add(&description, each->kind != ARGUMENT_ARRAY ? "" : each->rank ? "]" : "[()]");
    }
    return description;
}

static krn_status refuse_argument(const struct artifact *built, int index, const struct argument *given,
                                  krn_error **error)
{
    const struct argument *wanted = &built->given[index];
    const char *type = krn_type_name(wanted->type);
    char form[96];
    if (wanted->kind == ARGUMENT_ARRAY)
        snprintf(form, sizeof form, "an array of %s with %d %s", type, wanted->rank,
                 wanted->rank == 1 ? "axis" : "axes");
    else if (wanted->kind == ARGUMENT_VECTOR)
        snprintf(form, sizeof form, "a vector of %d %s", wanted->width, type);
    else if (wanted->kind == ARGUMENT_STRUCT)
        snprintf(form, sizeof form, "a struct");
    else
        snprintf(form, sizeof form, "one %s", type);
    const char *name = built->arguments[index].parameter;
    if (given->record && wanted->record && given->kind == wanted->kind && given->rank == wanted->rank)
        return error_set(error, KRN_ERROR_ARGUMENT, "argument '%s' of '%s' was built as %s%s with another layout", name,
                         built->kernel, form, wanted->kind == ARGUMENT_ARRAY ? ", and" : "");
    struct description other = describe(given, 1);
    return error_set(error, KRN_ERROR_ARGUMENT, "argument '%s' of '%s' was built as %s, but is given %s", name,
                     built->kernel, form, other.text);
}

krn_status bundle_check_arguments(const struct artifact *built, const struct request *request, int named,
                                  krn_error **error)
{
    if (request->argument_count != built->argument_count)
        return error_set(error, KRN_ERROR_ARGUMENT, "'%s' was built for %d arguments, but is given %d", built->kernel,
                         built->argument_count, request->argument_count);
    for (int i = 0; i < built->argument_count; i++) {
        const struct argument *given = &request->arguments[i];
        const char *name = built->arguments[i].parameter;
        if (i < named && given->name && !text_equal(given->name, name))
            return error_set(error, KRN_ERROR_ARGUMENT, "'%s' was built with '%s' as argument %d, not '%s'",
                             built->kernel, name, i + 1, given->name);
        if (!serves_as(given, &built->given[i]))
            return refuse_argument(built, i, given, error);
    }
    return KRN_OK;
}

/* ---- Instances ---- */

/* Whether the entry's name is the other's with an instance, as "saxpy[f32]" is for "saxpy" and for "saxpy[f64]". */
static bool is_instance_of(const char *entry, const char *other)
{
    size_t length = strcspn(other, "[");
    return strncmp(entry, other, length) == 0 && entry[length] == '[';
}

struct fitting {
    const struct bundle_kernel *first;
    int count;
};

static struct fitting find_fitting(const struct bundle *bundle, const char *name, const struct request *request,
                                   bool may_convert)
{
    struct fitting fitting = {0};
    for (int i = 0; i < bundle->kernels.count; i++) {
        const struct bundle_kernel *kernel = &bundle->kernels.items[i];
        if (is_instance_of(kernel->entry.name, name) && takes(kernel, request, may_convert) && !fitting.count++)
            fitting.first = kernel;
    }
    return fitting;
}

static void list_instances(const struct bundle *bundle, const char *name, krn_error **error)
{
    for (int i = 0; i < bundle->kernels.count; i++) {
        const struct bundle_kernel *kernel = &bundle->kernels.items[i];
        const struct artifact *built = &kernel->variants.items[0].artifact;
        if (!is_instance_of(kernel->entry.name, name))
            continue;
        struct description types = describe(built->given, built->argument_count), note = {"'"};
        add(&note, kernel->entry.name);
        add(&note, "' takes (");
        add(&note, types.text);
        add(&note, ")");
        error_add(error, KRN_ERROR_ARGUMENT, &(struct diagnostic){.is_note = true, .message = note.text});
    }
}

/* One that takes the arguments as they are comes before one that needs a number converted. */
static const struct bundle_kernel *choose_instance(const struct bundle *bundle, const char *name, int instances,
                                                   const struct request *request, krn_error **error)
{
    struct fitting fitting = find_fitting(bundle, name, request, false);
    if (!fitting.count)
        fitting = find_fitting(bundle, name, request, true);
    if (fitting.count == 1)
        return fitting.first;
    struct description given = describe(request->arguments, request->argument_count);
    int length = (int)strcspn(name, "[");
    if (fitting.count)
        error_set(error, KRN_ERROR_ARGUMENT, "several of the %d instances of '%.*s' take (%s); name one, as in '%s'",
                  instances, length, name, given.text, fitting.first->entry.name);
    else
        error_set(error, KRN_ERROR_ARGUMENT, "none of the %d instances of '%.*s' takes (%s)", instances, length, name,
                  given.text);
    list_instances(bundle, name, error);
    return NULL;
}

const struct bundle_kernel *bundle_find_kernel(const struct bundle *bundle, const struct request *request,
                                               krn_error **error)
{
    const char *name = request->kernel;
    const struct bundle_kernel *kernels = bundle->kernels.items, *first = NULL;
    int instances = 0;
    for (const struct bundle_kernel *kernel = kernels; kernel < kernels + bundle->kernels.count; kernel++) {
        if (name ? text_equal(kernel->entry.name, name) : bundle->kernels.count == 1)
            return kernel;
        if (!(name && strchr(name, '[')) && is_instance_of(kernel->entry.name, name ? name : kernels->entry.name))
            first = instances++ ? first : kernel;
    }
    if (!name && (!first || instances < bundle->kernels.count))
        error_set(error, KRN_ERROR_ARGUMENT, "%d kernels were built, so name one", bundle->kernels.count);
    else if (!first)
        error_set(error, KRN_ERROR_ARGUMENT, "no kernel named '%s' was built", name);
    else
        return instances == 1 ? first : choose_instance(bundle, first->entry.name, instances, request, error);
    return NULL;
}
