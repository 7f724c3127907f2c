/* functools.partial, and the calls that the front end has left to inference. */
#include "ir/infer/inference.h"

static struct value *partial_new(struct inference *inference, int count, struct value *const *values,
                                 const char **names)
{
    struct value *partial = value_new(inference, VALUE_PARTIAL, count, values);
    partial->names = names ? names : NEW_ARRAY(inference->arena, const char *, count);
    return partial;
}

struct value *call_partial(struct inference *inference, struct value *partial, const struct call *call)
{
    struct call all = *call;
    int bound = partial->count - 1;
    all.count = 0;
    all.node = NULL;
    all.values = NEW_ARRAY(inference->arena, struct value *, bound + call->count);
    all.names = NEW_ARRAY(inference->arena, const char *, bound + call->count);
    for (int by_name = 0; by_name < 2; by_name++)
        for (int i = 0; i < bound + call->count; i++) {
            const char *name = i < bound ? partial->names[1 + i] : call->names ? call->names[i - bound] : NULL;
            if ((name != NULL) != by_name)
                continue;
            /* The call's own argument takes the place of one that was bound by that name. */
            int place = name ? 0 : all.count;
            while (place < all.count && !(all.names[place] && text_equal(all.names[place], name)))
                place++;
            all.names[place] = name;
            all.values[place] = i < bound ? partial->items[1 + i] : call->values[i - bound];
            all.count += place == all.count;
        }
    return call_with_values(inference, partial->items[0], &all);
}

struct value *value_from_partial(struct inference *inference, const struct object *object, const struct node *node)
{
    const struct arguments *arguments = &object->partial.arguments;
    struct value *partial = partial_new(inference, 1 + arguments->count, NULL, NULL);
    bool has_failed = false;
    infer_descend(inference);
    for (int i = 0; i < partial->count && !has_failed; i++) {
        partial->items[i] = value_from_object(inference, i ? arguments->values[i - 1] : object->partial.callee, node);
        partial->names[i] = i ? arguments->names[i - 1] : NULL;
        has_failed = partial->items[i] == value_error;
    }
    struct position position = object->partial.position;
    struct value *value =
        has_failed ? value_error
        : object->kind == OBJECT_PARTIAL
            ? partial
            : call_partial(inference, partial,
                           &(struct call){.position = position, .name = infer_quote(inference, node)});
    inference->depth--;
    return value;
}

static struct value *call_make_partial(struct inference *inference, const struct call *call)
{
    if (!call->count)
        return infer_fail(inference, call->position, NULL, "'%s' is missing its function", call->name);
    return value_snapshot(inference, partial_new(inference, call->count, call->values, call->names), "bound");
}

const struct builtin partial_builtins[] = {
    {"functools.", "partial", "*", call_make_partial, 0, NULL},
    {0},
};
