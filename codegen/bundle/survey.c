/* What a build needs of a kernel beside its variants: how far it reaches, and the names of its structs. A record is
 * only a layout, so its name is that of the class or the variable in which the file keeps it. */
#include "codegen/bundle/bundle.h"
#include "codegen/program.h"
#include "ir/infer.h"
#include "ir/passes/passes.h"

struct survey {
    struct bundle *bundle;
    struct bundle_kernel *kernel;
    const struct request *request;
    struct frontend *frontend;
    bool has_kernel; /* so all that is left is the structs that it does not use */
};

static const struct record *record_held(const struct object *object)
{
    struct declared_type type;
    return object && type_from_object(object, &type) && !type.rank ? type.record : NULL;
}

/* Looks only at values that inference has needed. */
static const char *name_in(const struct frame *frame, const struct record *record, bool by_layout)
{
    for (int i = 0; frame && frame->scope && i < frame->scope->bindings.count; i++) {
        const struct object *value = frame->values[i];
        const struct record *held = record_held(value);
        if (held && (by_layout ? record_equal(held, record) : held == record))
            return value->kind == OBJECT_CLASS ? value->class.name : frame->scope->bindings.items[i]->name;
    }
    return NULL;
}

/* One that came from outside the file, as in an array's .npy, goes by its layout. NULL if nothing names it. */
static const char *name_of(const struct frontend *frontend, const struct record *record)
{
    const char *name = name_in(frontend->main, record, false);
    for (int i = 0; !name && i < frontend->modules.capacity; i++)
        name = frontend->modules.slots[i].key ? name_in(frontend->modules.slots[i].value, record, false) : NULL;
    return name ? name : name_in(frontend->main, record, true);
}

static bool is_same(const struct bundle_struct *one, const struct bundle_struct *other)
{
    return text_equal(one->name, other->name) && record_equal(one->record, other->record) &&
           memcmp(one->inner, other->inner, sizeof *one->inner * (size_t)one->record->field_count) == 0;
}

/* Returns its place among the bundle's structs. */
static int add_struct(struct survey *survey, const struct record *record, const char *otherwise)
{
    struct bundle *bundle = survey->bundle;
    struct arena *arena = &bundle->arena;
    const char *name = name_of(survey->frontend, record);
    struct bundle_struct added = {arena_keep(arena, name ? name : otherwise), record,
                                  NEW_ARRAY(arena, int, record->field_count + 1)};
    for (int i = 0; i < record->field_count; i++) {
        const struct record_field *field = &record->fields[i];
        if (field->record)
            added.inner[i] = add_struct(survey, field->record,
                                        arena_format(survey->frontend->arena, "%s_%s", added.name, field->name));
    }
    for (int i = 0; i < bundle->structs.count; i++)
        if (is_same(&bundle->structs.items[i], &added))
            return i;
    added.record = record_copy(arena, record);
    PUSH(arena, bundle->structs, added);
    return bundle->structs.count - 1;
}

static void add_classes(struct survey *survey)
{
    struct frame *main = survey->frontend->main;
    for (int i = 0; i < main->scope->bindings.count; i++) {
        const struct binding *binding = main->scope->bindings.items[i];
        bool is_class = binding->kind == BINDING_DEFINITION && binding->scope->kind == SCOPE_CLASS;
        const struct record *record =
            record_held(is_class ? frontend_binding_value(survey->frontend, main, binding) : NULL);
        if (record)
            add_struct(survey, record, binding->name);
    }
}

static void look(struct job *job, void *state)
{
    struct survey *survey = state;
    struct arena *arena = &survey->bundle->arena;
    arena->escape = job->arena.escape;
    survey->frontend = &job->frontend;
    struct kernel kernel = {.arena = &job->arena,
                            .scratch = &job->scratch,
                            .report = &job->report,
                            .request = survey->request,
                            .settings = job->frontend.settings};
    const struct found_kernel *found = frontend_find_kernel(&job->frontend, survey->request->kernel);
    if (!found || !infer_kernel(&kernel, &job->frontend, found))
        return;
    /* A load whose value is never used is not made, so it must not count. */
    usage_count(&kernel);
    clean_up(&kernel);
    usage_count(&kernel);
    survey->kernel->reach = reach_find(&kernel, arena);
    survey->kernel->structs = NEW_ARRAY(arena, int, kernel.argument_count + 1);
    for (int i = 0, place = 0; i < kernel.argument_count; place += kernel.given[i++].kind != ARGUMENT_EXPRESSION)
        if (kernel.given[i].record)
            survey->kernel->structs[place] = add_struct(survey, kernel.given[i].record, kernel.uses[i].parameter);
    survey->has_kernel = true;
    add_classes(survey);
}

void bundle_survey(struct bundle *bundle, struct bundle_kernel *kernel, struct program *program,
                   const struct request *request, krn_error **error)
{
    jmp_buf *escape = bundle->arena.escape;
    struct survey survey = {.bundle = bundle, .kernel = kernel, .request = request};
    krn_status status = program_run(program, look, &survey, NULL, error);
    bundle->arena.escape = escape;
    /* Only what a kernel reaches can be an error. */
    if (survey.has_kernel && status != KRN_ERROR_MEMORY) {
        krn_error_free(*error);
        *error = NULL;
    }
}
