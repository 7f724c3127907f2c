/* Watches one expression while kernels are inferred.
 *
 * Inference goes through a loop until its types settle, so only the last sight counts. But a helper is inferred for
 * each call, so there is a last sight for each chain of calls, and for each list of the kernel's types. */
#include "codegen/editor/inquiry.h"
#include "ir/infer/arrays/arrays.h"

enum { MOST_SIGHTS = 200, MOST_TYPES = 12 };

struct sight {
    int instance;
    uint64_t calls; /* a hash of the chain */
    bool is_result;
    const char *type;
};

struct probe {
    struct survey survey; /* first, so that it leads to the probe */
    int offset, end;
    LIST(struct sight) sights;
    const struct node *loop; /* whose target is the name */

    struct entries *members; /* if these are wanted in place of types */
    const char *member;
    struct map listed; /* the types whose members have been listed, as a set */
};

static bool is_in_document(const struct probe *probe, const struct node *node)
{
    return node->position.source && node->position.source->text == probe->survey.inquiry->documents[0].text;
}

static bool ends_there(const struct probe *probe, const struct node *node)
{
    return node->position.offset + node->position.length == probe->end && is_in_document(probe, node);
}

static bool is_watched(const struct probe *probe, const struct node *node)
{
    if (!ends_there(probe, node))
        return false;
    bool is_primary = node->kind == NODE_ATTRIBUTE || node->kind == NODE_CALL || node->kind == NODE_SUBSCRIPT;
    return node->position.offset == probe->offset || (is_primary && !probe->members);
}

/* An element of an array is a view until it is loaded. */
static const char *describe(struct inference *inference, const struct value *value, const struct node *node)
{
    bool is_element =
        value->kind == VALUE_ARRAY && !value->view.type.rank && node->kind != NODE_NAME && node->kind != NODE_PARAMETER;
    return is_element ? type_describe(inference->arena, value->view.type) : value_describe(inference, value);
}

static void keep(struct probe *probe, const struct inference *inference, bool is_result, const char *type)
{
    struct arena *arena = &probe->survey.inquiry->arena;
    struct sight sight = {.instance = probe->survey.instance, .is_result = is_result};
    for (const struct activation *at = inference->activation; at->caller; at = at->caller)
        sight.calls = sight.calls * 1000003 + (uint64_t)at->call_position.offset + 1;
    for (int i = 0; i < probe->sights.count; i++) {
        struct sight *own = &probe->sights.items[i];
        if (own->instance == sight.instance && own->calls == sight.calls && own->is_result == is_result) {
            own->type = text_equal(own->type, type) ? own->type : arena_keep(arena, type);
            return;
        }
    }
    if (probe->sights.count == MOST_SIGHTS)
        return;
    sight.type = arena_keep(arena, type);
    PUSH(arena, probe->sights, sight);
}

static void see_value(struct probe *probe, struct inference *inference, const struct node *node,
                      const struct value *value, bool is_result)
{
    if (!value || value == value_error || value->kind == VALUE_CONFLICT)
        return;
    const char *type = describe(inference, value, node);
    struct inquiry *inquiry = probe->survey.inquiry;
    /* What a function or a module is, the text tells better. */
    bool is_code =
        value->kind == VALUE_METHOD || value->kind == VALUE_CLOSURE || value_is_static(value, OBJECT_PATH) ||
        value_is_static(value, OBJECT_MODULE) ||
        (value->kind == VALUE_STATIC &&
         (node->kind == NODE_NAME || value_is_static(value, OBJECT_FUNCTION) || value_is_static(value, OBJECT_CLASS)) &&
         activation_is_outside(inference->activation, node));
    if (!probe->members && !is_code) {
        keep(probe, inference, is_result, type);
    } else if (probe->members && !is_result && !map_get(&probe->listed, type)) {
        map_put(&inquiry->arena, &probe->listed, arena_keep(&inquiry->arena, type), "");
        entries_of_value(inquiry, inference, value, probe->member, probe->members);
    }
}

static const struct value *local(const struct inference *inference, const char *name)
{
    int slot = name ? activation_slot(inference->activation, name) : -1;
    return slot < 0 ? NULL : locals_get(inference->activation->variables, slot);
}

static void see_entry(struct probe *probe, struct inference *inference, const struct node *function)
{
    const struct node *parameters = node_child(function, 0);
    bool is_named = function->text && !probe->members && ends_there(probe, function);
    struct text header = {.arena = inference->arena};
    for (int i = 0; i < parameters->children.count; i++) {
        const struct node *parameter = node_child(parameters, i);
        const struct value *value = local(inference, parameter->text);
        if (is_watched(probe, parameter))
            see_value(probe, inference, parameter, value, false);
        if (is_named && value)
            text_format(&header, "%s%s: %s", header.length ? ", " : "", parameter->text,
                        describe(inference, value, parameter));
    }
    if (is_named)
        keep(probe, inference, false, arena_format(inference->arena, "%s(%s)", function->text, text_string(&header)));
}

static void see(struct survey *survey, struct inference *inference, const struct node *node, const struct value *value)
{
    struct probe *probe = (struct probe *)survey;
    const struct node *function = inference->activation->node;
    if (value && is_watched(probe, node))
        see_value(probe, inference, node, value, false);
    else if (value && node->kind == NODE_CALL && is_watched(probe, node_child(node, 0)))
        see_value(probe, inference, node, value, true);
    if (value)
        return;
    if (function && node == node_child(function, 2))
        see_entry(probe, inference, function);
    /* A loop over a range sets its variable with no assignment. */
    if (node->kind == NODE_FOR && node_child(node, 3)->kind == NODE_NAME && is_watched(probe, node_child(node, 3)))
        probe->loop = node;
    else if (probe->loop && node == node_child(probe->loop, 1))
        see_value(probe, inference, node_child(probe->loop, 3), local(inference, node_child(probe->loop, 3)->text),
                  false);
}

static void start(struct survey *survey)
{
    struct probe *probe = (struct probe *)survey;
    probe->loop = NULL;
    while (probe->sights.count && probe->sights.items[probe->sights.count - 1].instance == survey->instance)
        probe->sights.count--;
}

/* A helper may have its only callers in another document. */
static void run(struct probe *probe)
{
    const struct inquiry *inquiry = probe->survey.inquiry;
    const char *path = inquiry->documents[0].path, *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const char *module = arena_string(&probe->survey.inquiry->arena, name, strcspn(name, "."));
    probe->survey.starts = start;
    probe->survey.sees = see;
    for (int i = 0; i < inquiry->document_count; i++)
        if (!i || strstr(inquiry->documents[i].text, module))
            survey_run(&probe->survey, i);
}

void probe_types(struct inquiry *inquiry, int offset, int length, struct types *values, struct types *results)
{
    struct probe probe = {.survey = {.inquiry = inquiry}, .offset = offset, .end = offset + length};
    run(&probe);
    for (int i = 0; i < probe.sights.count; i++) {
        struct types *types = probe.sights.items[i].is_result ? results : values;
        int same = 0;
        while (same < types->list.count && !text_equal(types->list.items[same], probe.sights.items[i].type))
            same++;
        if (same == types->list.count && same < MOST_TYPES)
            PUSH(&inquiry->arena, types->list, probe.sights.items[i].type);
    }
}

void probe_members(struct inquiry *inquiry, int offset, int length, const char *name, struct entries *entries)
{
    repair_isolate(inquiry, offset, length);
    run(&(struct probe){
        .survey = {.inquiry = inquiry}, .offset = offset, .end = offset + length, .members = entries, .member = name});
}
