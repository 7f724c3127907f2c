/* Comprehensions outside kernels, which often spell out a table. */
#include "frontend/frontend.h"

enum { LONGEST_RESULT = 1 << 14 };

struct comprehension {
    struct frontend *frontend;
    const struct node *element, *clauses;
    LIST(const struct object *) items;
    const struct object *unbound;
};

static bool bind_target(struct arena *arena, struct frame *frame, const struct node *target, const struct object *value)
{
    if (target->kind == NODE_NAME) {
        const_map_put(arena, &frame->arguments, target->text, value);
        return true;
    }
    bool fits =
        target->kind == NODE_TUPLE && value->kind == OBJECT_TUPLE && value->tuple.count == target->children.count;
    for (int i = 0; fits && i < target->children.count; i++)
        fits = bind_target(arena, frame, node_child(target, i), value->tuple.items[i]);
    return fits;
}

static bool run_from(struct comprehension *comprehension, struct site site, int index)
{
    struct frontend *frontend = comprehension->frontend;
    const struct node *clause =
        index < comprehension->clauses->children.count ? node_child(comprehension->clauses, index) : NULL;
    const struct object *value =
        frontend_evaluate(frontend, site, clause ? node_child(clause, 0) : comprehension->element);
    if (value->kind == OBJECT_UNBOUND)
        comprehension->unbound = value;
    /* A function would see its loop's variable as the loop leaves it. */
    if (object_is_unbound(value) || value->kind == OBJECT_FUNCTION || index > LIMIT_NESTING)
        return false;
    if (!clause) {
        PUSH(frontend->arena, comprehension->items, value);
        return comprehension->items.count <= LONGEST_RESULT;
    }
    if (clause->kind == NODE_IF)
        return !object_truth(value) || (object_truth(value) > 0 && run_from(comprehension, site, index + 1));
    value = value->kind == OBJECT_ARRAY && !value->array.record ? array_rows(frontend->arena, value) : value;
    struct site inner = frame_end(frame_new(frontend, NULL, site));
    bool valid = value->kind == OBJECT_TUPLE;
    for (int i = 0; valid && i < value->tuple.count; i++)
        valid = bind_target(frontend->arena, inner.frame, node_child(clause, 1), value->tuple.items[i]) &&
                run_from(comprehension, inner, index + 1);
    return valid;
}

const struct object *frontend_comprehension(struct frontend *frontend, struct site site, const struct node *node)
{
    struct comprehension comprehension = {
        .frontend = frontend, .element = node_child(node, 0), .clauses = node_child(node, 1)};
    if (!run_from(&comprehension, site, 0))
        return comprehension.unbound;
    struct object *list = object_tuple(frontend->arena, 0);
    list->tuple.count = comprehension.items.count;
    list->tuple.items = comprehension.items.items;
    list->tuple.is_list = true;
    return list;
}
