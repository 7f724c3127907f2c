/* Finds the annotations that are misspelt. A kernel with one would otherwise pass for a kernel that has no types. */
#include "codegen/check_plan.h"
#include "ir/infer/inference.h"

enum { MOST_CLASSES = 64 }; /* that one function's annotations lead to, so that a cycle ends */

struct reading {
    struct frontend *frontend;
    struct classes classes;
    bool are_valid;
};

/* The compiler's own suggestions leave out the names of types. NULL if none is near. */
static const char *suggest_type(struct arena *arena, const char *name)
{
    struct suggestion suggestion = {.wanted = name};
    for (int type = KRN_BOOL; type <= KRN_BFLOAT16; type++) {
        const char *spelling = krn_type_name((krn_type)type);
        if (type != KRN_RECORD)
            suggestion_offer(&suggestion, spelling);
        for (int width = 2; width <= 4 && type_is_real((krn_type)type); width++)
            suggestion_offer(&suggestion, arena_format(arena, "%sx%d", spelling, width));
    }
    return suggestion.best && strlen(name) > 2 ? suggestion_hint(&suggestion, arena) : NULL;
}

static void refuse(struct reading *reading, struct site site, const struct node *annotation,
                   const struct unbound *unbound)
{
    struct frontend *frontend = reading->frontend;
    struct report_item item = explain_unbound(frontend, unbound, annotation, site, NULL, 0);
    const char *hint =
        unbound->name ? suggest_type(frontend->arena, unbound->name) : "write a type as float32 or float32[:, ::1]";
    if (!unbound->name)
        item.message =
            arena_format(frontend->arena, "'%s' is not a type", position_quote(frontend->arena, item.position));
    report_add(frontend->report, hint ? KRN_ERROR_SOURCE : item.status, item.position, hint ? hint : item.hint,
               item.message);
    reading->are_valid = false;
}

/* Returns what it lacks, or NULL. A class that has no layout is kept, since one of its fields may be the reason. */
static const struct unbound *read_annotation(struct reading *reading, struct site site, const struct node *annotation)
{
    struct frontend *frontend = reading->frontend;
    const struct object *object = frontend_unquote_type(frontend, frontend_evaluate(frontend, site, annotation));
    if (object->kind == OBJECT_UNBOUND)
        return &object->unbound;
    struct declared_type type;
    bool is_wanted = type_from_object(object, &type) && type.class && type.class->frame && !type.record;
    if (is_wanted && !classes_have(&reading->classes, type.class) && reading->classes.list.count < MOST_CLASSES)
        PUSH(frontend->arena, reading->classes.list, type.class);
    return NULL;
}

/* A field may have any annotation, and may name a class that comes later. So only a name that is nowhere is refused. */
static void read_fields(struct reading *reading, struct frame *body)
{
    struct frontend *frontend = reading->frontend;
    struct site site = frame_end(body->outer.frame);
    for (int i = 0; i < body->scope->annotations.count; i++) {
        const struct node *annotation =
            syntax_parse(frontend->report, body->scope->annotations.items[i], GOAL_EXPRESSION, false);
        const struct unbound *unbound = annotation ? read_annotation(reading, site, annotation) : NULL;
        if (unbound && unbound->name && !unbound->reason && !map_get(&body->scope->latest, unbound->name))
            refuse(reading, site, annotation, unbound);
    }
}

bool check_annotations(struct frontend *frontend, const struct function_object *function)
{
    const struct node *header = function_header(frontend, function);
    if (!header || function->marks.dialect == DIALECT_NUMBA)
        return true;
    struct reading reading = {.frontend = frontend, .are_valid = true};
    /* In a Python file or a function that makes kernels, a type may well be known only to the running program. */
    bool must_be_fixed = function->closure.frame == frontend->main && frontend->main->has_krn_names;
    for (int i = 0; i < node_child(header, 0)->children.count; i++) {
        const struct node *annotation = node_child(node_child(node_child(header, 0), i), 0);
        const struct unbound *unbound = annotation ? read_annotation(&reading, function->closure, annotation) : NULL;
        if (unbound && (must_be_fixed || !unbound->reason))
            refuse(&reading, function->closure, annotation, unbound);
    }
    for (int i = 0; i < reading.classes.list.count; i++) {
        struct frame *body = reading.classes.list.items[i]->frame;
        if (body->outer.frame && body->outer.frame->has_krn_names)
            read_fields(&reading, body);
    }
    return reading.are_valid;
}
