/* Classes: their fields, what they inherit, and their instances outside kernels. */
#include "frontend/frontend.h"

const struct object *class_lookup(struct frontend *frontend, const struct class_object *class, const char *name)
{
    const struct object *found = class->frame ? frontend_lookup_here(frontend, frame_end(class->frame), name) : NULL;
    return found ? found : class_lookup_inherited(frontend, class, name);
}

const struct object *class_lookup_inherited(struct frontend *frontend, const struct class_object *class,
                                            const char *name)
{
    const struct object *found = NULL;
    for (int i = 0; i < class->ancestors.count && !found; i++) {
        struct frame *frame = class->ancestors.items[i]->frame;
        found = frame ? frontend_lookup_here(frontend, frame_end(frame), name) : NULL;
    }
    return found;
}

bool class_derives(const struct class_object *class, const struct class_object *ancestor)
{
    bool derives = class == ancestor;
    for (int i = 0; i < class->ancestors.count; i++)
        derives |= class->ancestors.items[i] == ancestor;
    return derives;
}

int class_field(const struct class_object *class, const char *name)
{
    int field = class->fields.count - 1;
    while (field >= 0 && !text_equal(class->fields.items[field], name))
        field--;
    return field;
}

/* A field that is declared again keeps its place. `type` may be NULL. */
static void add_field(struct frontend *frontend, struct class_object *class, const char *name,
                      const struct object *type)
{
    frontend_spend(frontend, 1 + class->fields.count / 4);
    int field = class_field(class, name);
    if (field < 0) {
        PUSH(frontend->arena, class->fields, name);
        PUSH(frontend->arena, class->field_types, type);
    } else if (type) {
        class->field_types.items[field] = type;
    }
}

/* A class that is reached twice goes after all that derive from it, as in Python. */
static void add_ancestor(struct frontend *frontend, struct class_object *class, const struct class_object *ancestor)
{
    int kept = 0;
    frontend_spend(frontend, 1 + class->ancestors.count);
    for (int i = 0; i < class->ancestors.count; i++)
        if (class->ancestors.items[i] != ancestor)
            class->ancestors.items[kept++] = class->ancestors.items[i];
    class->ancestors.count = kept;
    PUSH(frontend->arena, class->ancestors, ancestor);
}

static void find_ancestors(struct frontend *frontend, struct site site, struct class_object *class)
{
    struct token_range header = class->frame->scope->header, bases = {header.tokens, header.first + 3, header.end};
    bases.end = token_kind(bases.tokens, bases.first - 1) == '(' ? outline_find(bases, ')') : bases.first;
    while (bases.first < bases.end) {
        struct token_range range = {bases.tokens, bases.first, outline_find(bases, ',')};
        const struct object *base = frontend_evaluate_range(frontend, site, range);
        for (int i = -1; base->kind == OBJECT_CLASS && i < base->class.ancestors.count; i++)
            add_ancestor(frontend, class, i < 0 ? &base->class : base->class.ancestors.items[i]);
        bases.first = range.end + 1;
    }
}

/* Those of ctypes' _fields_, else the annotated names. */
static void add_declared_fields(struct frontend *frontend, struct class_object *class)
{
    const struct scope *scope = class->frame->scope;
    const struct object *fields = frontend_lookup_here(frontend, frame_end(class->frame), "_fields_");
    for (int i = 0; fields && fields->kind == OBJECT_TUPLE && i < fields->tuple.count; i++) {
        const struct object *pair = fields->tuple.items[i];
        if (pair->kind == OBJECT_TUPLE && pair->tuple.count == 2 && pair->tuple.items[0]->kind == OBJECT_STRING)
            add_field(frontend, class, pair->tuple.items[0]->text, pair->tuple.items[1]);
    }
    for (int i = 0; !fields && i < scope->annotated.count; i++)
        add_field(frontend, class, scope->annotated.items[i],
                  frontend_evaluate_range(frontend, class->frame->outer, scope->annotations.items[i]));
}

struct assigned_fields {
    struct frontend *frontend;
    struct class_object *class;
    const char *self;
};

static void add_if_own(void *state, const struct node *target)
{
    const struct assigned_fields *search = state;
    const struct node *owner = target->kind == NODE_ATTRIBUTE ? node_child(target, 0) : NULL;
    if (owner && owner->kind == NODE_NAME && text_equal(owner->text, search->self))
        add_field(search->frontend, search->class, target->text, NULL);
}

/* Whatever the class's methods assign to `self`, since a constructor may leave some of that to them. */
static void add_assigned_fields(struct frontend *frontend, struct class_object *class)
{
    const struct scope *scope = class->frame->scope;
    for (int i = 0; i < scope->bindings.count; i++) {
        const struct object *member = frontend_binding_value(frontend, class->frame, scope->bindings.items[i]);
        if (member->kind != OBJECT_FUNCTION || member->function.marks.is_static || !member->function.scope)
            continue;
        struct token_range text = member->function.scope->definition->statement;
        frontend_spend(frontend, STEPS_FOR_A_NODE * (int64_t)(text.end - text.first));
        const struct node *method = syntax_parse(frontend->report, text, GOAL_FUNCTION, true);
        if (method && node_child(method, 0)->children.count)
            syntax_each_bound(node_child(method, 2), add_if_own,
                              &(struct assigned_fields){frontend, class, node_child(node_child(method, 0), 0)->text});
    }
}

static bool defines(const struct class_object *class, const char *name)
{
    return class->frame && map_get(&class->frame->scope->latest, name);
}

const struct object *class_define(struct frontend *frontend, struct site site, const struct scope *scope)
{
    struct object *object = object_new(frontend->arena, OBJECT_CLASS);
    struct class_object *class = &object->class;
    *class = (struct class_object){.name = scope->name, .frame = frame_new(frontend, scope, site)};
    class->frame->class = object;
    for (int i = scope->header.first + 2; i < scope->header.end; i++)
        class->is_enumeration |= text_in_words(token_text(frontend->arena, scope->header.tokens, i), "Enum IntEnum");
    find_ancestors(frontend, site, class);
    class->has_constructor = defines(class, "__init__") || defines(class, "__post_init__");
    for (int i = class->ancestors.count - 1; i >= 0; i--) {
        const struct class_object *ancestor = class->ancestors.items[i];
        class->has_constructor |= ancestor->has_constructor;
        for (int field = 0; field < ancestor->declared_count; field++)
            add_field(frontend, class, ancestor->fields.items[field], ancestor->field_types.items[field]);
    }
    add_declared_fields(frontend, class);
    class->declared_count = class->fields.count;
    for (int i = class->ancestors.count - 1; i >= 0; i--)
        for (int field = 0; field < class->ancestors.items[i]->fields.count; field++)
            add_field(frontend, class, class->ancestors.items[i]->fields.items[field], NULL);
    if (class->has_constructor && !class->is_enumeration)
        add_assigned_fields(frontend, class);
    class->layout = record_of_class(frontend, class);
    return object;
}

/* A kernel has operators and items of its own for such an instance, which a tuple's must not stand in for. */
static bool has_own_rules(const struct class_object *class)
{
    static const char *const methods[] = {"__new__",  "__getitem__", "__len__",  "__iter__",         "__contains__",
                                          "__bool__", "__eq__",      "__ne__",   "__add__",          "__iadd__",
                                          "__mul__",  "__rmul__",    "__imul__", "__getattribute__", "__setattr__"};
    bool has = class->has_constructor;
    for (int i = -1; i < class->ancestors.count; i++)
        for (size_t method = 0; method < COUNT_OF(methods); method++)
            has |= defines(i < 0 ? class : class->ancestors.items[i], methods[method]);
    return has;
}

const struct object *class_construct(struct frontend *frontend, const struct object *object,
                                     const struct arguments *arguments, struct position position)
{
    const struct class_object *class = &object->class;
    if (class->is_enumeration)
        return arguments_get(arguments, 0, NULL);
    if (!class->fields.count)
        return NULL;
    if (has_own_rules(class))
        return object_deferred(frontend->arena, object, arguments, position);
    struct object *instance = object_tuple(frontend->arena, class->fields.count);
    instance->tuple.class = class;
    for (int i = 0; i < class->fields.count; i++) {
        const struct object *value = arguments_get(arguments, i, class->fields.items[i]);
        const struct object *type = class->field_types.items[i];
        if (!value)
            value = class_lookup(frontend, class, class->fields.items[i]);
        if (!value)
            value = object_integer(frontend->arena, 0); /* as ctypes does */
        if (value->kind == OBJECT_NUMBER && type && type->kind == OBJECT_TYPE && type->type.element &&
            type->type.element != KRN_RECORD)
            value = object_number(frontend->arena, number_convert(value->number, type->type.element));
        instance->tuple.items[i] = value;
    }
    return instance;
}
