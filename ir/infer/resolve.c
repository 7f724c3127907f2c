/* What can be checked without types: syntax, and that every name leads somewhere. */
#include "ir/infer/inference.h"

struct resolver {
    struct frontend *frontend;
    struct map seen;
    LIST(const struct function_object *) pending;
};

static void resolve_node(struct resolver *resolver, struct activation *activation, const struct node *node);

static void resolve_object(struct resolver *resolver, const struct activation *activation, const struct object *object,
                           const struct node *node)
{
    struct frontend *frontend = resolver->frontend;
    struct report_item item = {0};
    if (object_is_unbound(object))
        item = explain_unbound(frontend, &object->unbound, node, activation->site, activation->names,
                               activation->local_count);
    else if (object->kind == OBJECT_PATH && !builtin_exists(object->text))
        item = explain_path(frontend, object->text, node);
    else if (object->kind == OBJECT_FUNCTION)
        PUSH(frontend->arena, resolver->pending, &object->function);
    else if (object->kind == OBJECT_PARTIAL)
        resolve_object(resolver, activation, object->partial.callee, node);
    for (int i = 0; object->kind == OBJECT_TUPLE && i < object->tuple.count; i++)
        if (object->tuple.items[i]->kind != OBJECT_TUPLE)
            resolve_object(resolver, activation, object->tuple.items[i], node);
    if (item.status)
        report_add(frontend->report, item.status, item.position, item.hint, item.message);
}

/* Whether the name, or the chain of attributes on one, came from outside the function and has been checked. */
static bool resolve_outside(struct resolver *resolver, const struct activation *activation, const struct node *node)
{
    if (!activation_is_outside(activation, node))
        return false;
    const struct object *object = frontend_evaluate(resolver->frontend, activation->site, node);
    if (object->kind == OBJECT_UNBOUND && node->kind == NODE_ATTRIBUTE) {
        enum object_kind owner = frontend_evaluate(resolver->frontend, activation->site, node_child(node, 0))->kind;
        if (owner != OBJECT_UNBOUND && owner != OBJECT_MODULE)
            return false; /* such as an array's method, which takes types to check */
    }
    resolve_object(resolver, activation, object, node);
    return true;
}

static void resolve_function(struct resolver *resolver, struct activation *activation)
{
    activation->site.late = true;
    activation_find_locals(resolver->frontend->arena, activation);
    resolve_node(resolver, activation, node_child(activation->node, 2));
}

static void resolve_node(struct resolver *resolver, struct activation *activation, const struct node *node)
{
    if (!node || node->kind == NODE_GLOBAL)
        return;
    if (node->kind == NODE_COMPREHENSION)
        resolve_node(resolver, activation, node_child(node_child(node_child(node, 1), 0), 0));
    if (node->kind == NODE_UNSUPPORTED)
        syntax_report_unsupported(resolver->frontend->report, node);
    else if (node->kind == NODE_FUNCTION || node->kind == NODE_COMPREHENSION)
        resolve_function(resolver,
                         &(struct activation){.node = node->kind == NODE_FUNCTION
                                                          ? node
                                                          : comprehension_function(resolver->frontend->arena, node),
                                              .site = activation->site,
                                              .enclosing = activation});
    else if (node->kind != NODE_RAISE && ((node->kind != NODE_NAME && node->kind != NODE_ATTRIBUTE) ||
                                          !resolve_outside(resolver, activation, node)))
        for (int i = 0; i < node->children.count; i++)
            resolve_node(resolver, activation, node_child(node, i));
}

void resolve_kernel(struct frontend *frontend, const struct function_object *function)
{
    struct resolver resolver = {.frontend = frontend};
    PUSH(frontend->arena, resolver.pending, function);
    for (int i = 0; i < resolver.pending.count; i++) {
        function = resolver.pending.items[i];
        const char *key = arena_format(frontend->arena, "%p", (void *)function->syntax);
        const struct node *node = map_get(&resolver.seen, key) ? NULL : function_syntax(frontend, function);
        map_put(frontend->arena, &resolver.seen, key, "");
        if (node)
            resolve_function(&resolver,
                             &(struct activation){.node = node, .site = frontend_body_site(frontend, function)});
    }
}
