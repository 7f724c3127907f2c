/* jit that is applied where evaluating the file does not lead: in a wrapper's methods or inner functions, into an
 * attribute, or through @overload. It is found by its tokens. */
#include "frontend/frontend.h"

static int closing_bracket(const struct tokens *tokens, int opening)
{
    return outline_find((struct token_range){tokens, opening + 1, tokens->list.count - 1}, ')');
}

/* The function under the jit that is named at this token, with those of its options that can be worked out. */
static const struct object *apply_jit_at(struct frontend *frontend, struct site site, const struct tokens *tokens,
                                         int jit, const struct object *function)
{
    struct token_range range = {tokens, jit, jit + 1};
    while (range.first >= 2 && token_kind(tokens, range.first - 1) == '.')
        range.first -= 2;
    const struct object *callee = frontend_evaluate_range(frontend, site, range);
    if (!object_is_path(callee, "numba.cuda.jit"))
        return NULL;
    range.end = closing_bracket(tokens, jit + 1) + 1;
    const struct node *call =
        range.end < tokens->list.count ? syntax_parse(frontend->report, range, GOAL_EXPRESSION, true) : NULL;
    struct arguments options = {0};
    if (call && call->kind == NODE_CALL)
        frontend_arguments(frontend, site, call, &options);
    if (options.count && options.values[0]->kind == OBJECT_FUNCTION)
        options.values[0] = object_new(frontend->arena, OBJECT_NONE);
    return decorator_call(frontend, decorator_call(frontend, callee, &options), ONE_ARGUMENT(function));
}

static bool calls_jit(const struct tokens *tokens, int index)
{
    return token_kind(tokens, index + 1) == '(' && token_is_word(tokens, index, "jit");
}

const struct object *wrapper_apply(struct frontend *frontend, const struct object *wrapper,
                                   const struct object *function)
{
    struct frame *frame = wrapper->kind == OBJECT_CLASS      ? wrapper->class.frame
                          : wrapper->kind == OBJECT_FUNCTION ? frontend_enter(frontend, &wrapper->function, NULL)
                                                             : NULL;
    if (!frame || !frame->scope)
        return NULL;
    struct token_range body = frame->scope->definition->statement;
    const struct object *marked = NULL;
    frontend_spend(frontend, (body.end - body.first) / 4);
    for (int i = body.first; !marked && i < body.end; i++)
        if (calls_jit(body.tokens, i))
            marked = apply_jit_at(frontend, frame_end(frame), body.tokens, i, function);
    return marked;
}

/* The jit of `jit(name` or of `jit(...)(name`, or -1. A static method may be written as in jit(self.step). */
static int jit_around(struct frontend *frontend, const struct scope *scope, int name)
{
    const struct tokens *tokens = scope->header.tokens;
    int at = name - 1;
    if (scope->parent->kind == SCOPE_CLASS && at >= 2 && token_kind(tokens, at) == '.')
        at -= 2;
    if (at < 1 || token_kind(tokens, at) != '(')
        return -1;
    if (token_kind(tokens, at - 1) == ')')
        for (int depth = 0; at > 1 && (depth += token_nesting(token_kind(tokens, --at))) < 0;)
            frontend_spend(frontend, 1);
    return calls_jit(tokens, at - 1) ? at - 1 : -1;
}

const struct object *wrapper_apply_stray(struct frontend *frontend, const struct object *function)
{
    const struct scope *scope = function->function.scope;
    if (!scope)
        return NULL;
    struct mentions all = token_mentions(frontend->arena, scope->header.tokens, scope->name);
    frontend_spend(frontend, all.list.count);
    /* Only names of the function's own scope are known here, so a signature in another's variables is dropped. */
    struct site site = function->function.closure;
    site.late = true;
    const struct object *marked = NULL;
    for (int i = 0; !marked && i < all.list.count; i++) {
        int jit = jit_around(frontend, scope, all.list.items[i]);
        marked = jit < 0 ? NULL : apply_jit_at(frontend, site, scope->header.tokens, jit, function);
    }
    return marked;
}

static bool overloads(const struct scope *scope, const char *name)
{
    for (int i = 0; scope && i < scope->decorators.count; i++) {
        struct token_range range = scope->decorators.items[i];
        int bracket = outline_find(range, '(');
        if (bracket < range.end && token_is_word(range.tokens, bracket - 1, "overload") &&
            token_is_word(range.tokens, bracket + 1, name))
            return true;
    }
    return false;
}

const struct object *wrapper_overload(struct frontend *frontend, const struct object *function)
{
    const struct scope *scope = function->function.scope;
    const struct object *found = NULL;
    frontend_spend(frontend, scope->parent->bindings.count - scope->definition->index);
    for (int i = scope->definition->index + 1; i < scope->parent->bindings.count; i++) {
        const struct scope *other = scope->parent->bindings.items[i]->scope;
        if (!overloads(other, scope->name))
            continue;
        struct site site = {function->function.closure.frame, other->header.first, other->definition->guard, false};
        const struct object *chooser = frontend_define_plain(frontend, site, other);
        if (found || chooser->kind != OBJECT_FUNCTION ||
            (found = frontend_result(frontend, frontend_enter(frontend, &chooser->function, NULL)))->kind !=
                OBJECT_FUNCTION)
            return object_unbound(frontend->arena, token_position(other->header.tokens, other->header.first),
                                  "Numba's @overload picks its body as the program runs");
    }
    return found;
}
