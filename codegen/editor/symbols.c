/* A file's functions, classes, fields and constants, as a tree. */
#include "codegen/editor/inquiry.h"

static void open_symbol(struct inquiry *inquiry, const char *name, const char *kind, struct token_range whole,
                        struct position position)
{
    answer_open(inquiry, NULL, '{');
    answer_text(inquiry, "name", name);
    answer_text(inquiry, "kind", kind);
    answer_range(inquiry, "range", inquiry_span(inquiry, range_position(whole)));
    answer_range(inquiry, "name_range", inquiry_span(inquiry, position));
}

static void list_scope(struct inquiry *inquiry, const struct scope *scope)
{
    bool is_class = scope->kind == SCOPE_CLASS;
    for (int i = 0; is_class && i < scope->annotated.count; i++) {
        struct token_range field = scope->annotations.items[i];
        field.first -= 2;
        if (map_get(&scope->latest, scope->annotated.items[i]))
            continue; /* it has a default, and so a binding */
        open_symbol(inquiry, scope->annotated.items[i], "field", field, token_position(field.tokens, field.first));
        answer_close(inquiry, '}');
    }
    for (int i = 0; i < scope->bindings.count; i++) {
        const struct binding *binding = scope->bindings.items[i];
        const struct scope *inner = binding->scope;
        struct token_range whole = binding->statement;
        if (!inner && (scope->kind == SCOPE_FUNCTION || binding->kind != BINDING_ASSIGNMENT || binding->earlier ||
                       text_equal(binding->name, "return")))
            continue;
        whole.first = inner && inner->decorators.count ? inner->decorators.items[0].first - 1 : whole.first;
        const char *kind = !inner                       ? is_class ? "field" : "constant"
                           : inner->kind == SCOPE_CLASS ? "class"
                           : is_class                   ? "method"
                                                        : "function";
        open_symbol(inquiry, binding->name, kind, whole, binding_name(binding));
        answer_open(inquiry, "children", '[');
        if (inner)
            list_scope(inquiry, inner);
        answer_close(inquiry, ']');
        answer_close(inquiry, '}');
    }
}

static void list_file(struct job *job, void *inquiry)
{
    list_scope(inquiry, job->frontend.main->scope);
}

void answer_symbols(struct inquiry *inquiry)
{
    answer_open(inquiry, NULL, '[');
    inquiry_run(inquiry, 0, list_file, inquiry);
    answer_close(inquiry, ']');
}
