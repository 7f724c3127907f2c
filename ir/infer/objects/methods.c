/* Calling a class, its methods and its operators. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

static struct value *bind(struct inference *inference, const struct object *member, struct value *owner,
                          const struct class_object *class)
{
    if (member->function.marks.is_of_class)
        owner = value_static(inference, class_itself(class)->frame->class);
    return value_new(inference, VALUE_METHOD, 2, (struct value *[]){owner, value_static(inference, member)});
}

struct value *class_member(struct inference *inference, const struct class_object *class, struct value *owner,
                           const struct node *node)
{
    bool is_super = owner->kind == VALUE_SUPER;
    if (class && text_equal(node->text, "__class__") && class->choices.list.count > 1)
        return class_refuse_choice(inference, class, node->text, node->position);
    if (class && text_equal(node->text, "__class__") && class_itself(class)->frame)
        return value_static(inference, class_itself(class)->frame->class);
    class = class_with_member(inference, class, &owner, node->text, node->position);
    if (owner == value_error)
        return owner;
    const struct object *member =
        !class ? NULL : (is_super ? class_lookup_inherited : class_lookup)(inference->frontend, class, node->text);
    if (!member || member->kind != OBJECT_FUNCTION || member->function.marks.is_static ||
        (owner->kind == VALUE_STATIC && !member->function.marks.is_of_class))
        return member ? value_from_object(inference, member, node) : NULL;
    struct value *method = bind(inference, member, is_super ? owner->items[0] : owner, class);
    if (!member->function.marks.is_property)
        return method;
    return call_value(inference, method, &(struct call){.position = node->position, .name = node->text});
}

struct value *find_special(struct inference *inference, struct value *owner, const char *name)
{
    const struct class_object *class = value_class(inference, owner);
    if (class && !(class = class_with_member(inference, class, &owner, name, inference->position)))
        return owner == value_error ? owner : NULL;
    const struct object *member = class ? class_lookup(inference->frontend, class, name) : NULL;
    return member && member->kind == OBJECT_FUNCTION ? bind(inference, member, owner, class) : NULL;
}

struct value *call_special(struct inference *inference, const char *name, int count, struct value *const *values,
                           struct position position)
{
    struct value *method = find_special(inference, values[0], name);
    if (!method || method == value_error)
        return method;
    struct value *rest = value_new(inference, VALUE_TUPLE, count - 1, values + 1);
    for (int i = 0; i < rest->count; i++)
        if ((rest->items[i] = lazy_settle(inference, rest->items[i], position)) == value_error)
            return value_error;
    return call_value(inference, method,
                      &(struct call){.position = position, .name = name, .count = rest->count, .values = rest->items});
}

struct value *call_class_operator(struct inference *inference, enum python_operator op, int count,
                                  struct value *const *operands, bool is_in_place, struct position position)
{
    /* The second is the right operand's, where it is not the first with an r before it. */
    static const char *const names[OPERATOR_OR + 1][2] = {
        [OPERATOR_ADD] = {"add"},
        [OPERATOR_SUBTRACT] = {"sub"},
        [OPERATOR_MULTIPLY] = {"mul"},
        [OPERATOR_DIVIDE] = {"truediv"},
        [OPERATOR_FLOOR_DIVIDE] = {"floordiv"},
        [OPERATOR_MODULO] = {"mod"},
        [OPERATOR_POWER] = {"pow"},
        [OPERATOR_SHIFT_LEFT] = {"lshift"},
        [OPERATOR_SHIFT_RIGHT] = {"rshift"},
        [OPERATOR_BIT_AND] = {"and"},
        [OPERATOR_BIT_OR] = {"or"},
        [OPERATOR_BIT_XOR] = {"xor"},
        [OPERATOR_MATRIX_MULTIPLY] = {"matmul"},
        [OPERATOR_EQUAL] = {"eq", "eq"},
        [OPERATOR_NOT_EQUAL] = {"ne", "ne"},
        [OPERATOR_LESS] = {"lt", "gt"},
        [OPERATOR_LESS_EQUAL] = {"le", "ge"},
        [OPERATOR_GREATER] = {"gt", "lt"},
        [OPERATOR_GREATER_EQUAL] = {"ge", "le"},
        [OPERATOR_NEGATE] = {"neg"},
        [OPERATOR_PLUS] = {"pos"},
        [OPERATOR_INVERT] = {"invert"},
    };
    struct arena *arena = inference->arena;
    const char *name = names[op][0];
    if (!name || (!value_class(inference, operands[0]) && !value_class(inference, operands[count - 1])))
        return NULL;
    if (is_in_place)
        return call_special(inference, arena_format(arena, "__i%s__", name), count, operands, position);
    struct value *result = call_special(inference, arena_format(arena, "__%s__", name), count, operands, position);
    if (result || count == 1)
        return result;
    const char *reflected =
        names[op][1] ? arena_format(arena, "__%s__", names[op][1]) : arena_format(arena, "__r%s__", name);
    result = call_special(inference, reflected, 2, (struct value *[]){operands[1], operands[0]}, position);
    if (result || op != OPERATOR_NOT_EQUAL)
        return result;
    result = call_class_operator(inference, OPERATOR_EQUAL, 2, operands, false, position);
    return result ? infer_unary(inference, OPERATOR_NOT, result, position) : NULL;
}

/* ---- Making an instance ---- */

/* The class's own value for a field, or NULL. */
static struct value *default_of(struct inference *inference, const struct class_object *class, int field,
                                const struct call *call)
{
    const struct object *fallback = class_lookup(inference->frontend, class, class->fields.items[field]);
    struct node name = {.kind = NODE_NAME, .position = call->position, .text = class->fields.items[field]};
    return fallback ? value_from_object(inference, fallback, arena_copy(inference->arena, &name, sizeof name)) : NULL;
}

static struct value *given_for(const struct call *call, const char *name, int field)
{
    struct value *value = NULL;
    for (int i = 0; i < call->count; i++)
        value =
            (call->names && call->names[i] ? text_equal(call->names[i], name) : i == field) ? call->values[i] : value;
    return value;
}

/* The first `count` fields come from the call, or else from the class, and must have a value. */
static struct value *fill_fields(struct inference *inference, const struct class_object *class, const struct call *call,
                                 int count)
{
    struct value *tuple = value_new(inference, VALUE_TUPLE, class->fields.count, NULL);
    int used = 0;
    tuple->class = class;
    for (int field = 0; field < tuple->count; field++) {
        const char *name = class->fields.items[field];
        struct value *value = field < count ? given_for(call, name, field) : NULL;
        used += value != NULL;
        value = value ? value : default_of(inference, class, field, call);
        if (!value && field < count)
            return infer_fail(inference, call->position, NULL, "'%s' is missing the field '%s'", class->name, name);
        struct value *suited = value ? field_conform(inference, class, field, value) : value_unset(inference);
        if ((tuple->items[field] = suited ? suited : value) == value_error)
            return value_error;
    }
    if (count && used != call->count)
        return infer_fail(inference, call->position, NULL, "'%s' is given a value for no field of its own",
                          class->name);
    return object_make(inference, tuple);
}

/* No variable holds the instance yet, so the method's changes come back with its call. */
static struct value *run_on(struct inference *inference, struct value *instance, const char *name,
                            const struct call *arguments)
{
    struct value *method = instance == value_error ? NULL : find_special(inference, instance, name), *changed = NULL;
    if (!method)
        return instance;
    struct call call = *arguments;
    int errors = inference->errors;
    call.changed = &changed;
    if (call_value(inference, method, &call) == value_error || inference->errors > errors)
        return value_error;
    return changed ? value_refresh_from(inference, instance, changed) : instance;
}

struct value *call_class(struct inference *inference, const struct object *object, const struct call *call)
{
    const struct class_object *class = &object->class;
    if (class->is_enumeration && call->count == 1)
        return call->values[0];
    static const char *const unsupported[] = {"__new__", "__getattribute__", "__getattr__", "__setattr__", "__iter__"};
    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (class_lookup(inference->frontend, class, unsupported[i]))
            return infer_fail(inference, call->position, "use __init__, plain fields and methods",
                              "'%s' cannot be made in a kernel, since it has its own %s", class->name, unsupported[i]);
    if (class_lookup(inference->frontend, class, "__init__"))
        return run_on(inference, fill_fields(inference, class, call, 0), "__init__", call);
    return run_on(inference, fill_fields(inference, class, call, class->declared_count), "__post_init__",
                  &(struct call){.position = call->position, .name = call->name});
}

/* The Python package writes this for an object whose constructor has run already. */
static struct value *call_instance(struct inference *inference, const struct call *call)
{
    if (!call->count || !value_is_static(call->values[0], OBJECT_CLASS))
        return infer_fail(inference, call->position, NULL, "'%s' is for krn's own use", call->name);
    const struct class_object *class = &call->values[0]->object->class;
    struct call fields = {.position = call->position, .count = call->count - 1, .values = call->values + 1};
    return fill_fields(inference, class, &fields,
                       fields.count < class->fields.count ? fields.count : class->fields.count);
}

/* The class in whose body the current function stands. The Python package lists its methods there by name. */
static const struct class_object *defining_class(struct inference *inference, const struct class_object *class)
{
    for (int i = -1; i < class->ancestors.count; i++) {
        const struct class_object *candidate = i < 0 ? class : class->ancestors.items[i];
        for (int b = 0; candidate->frame && b < candidate->frame->scope->bindings.count; b++) {
            const struct object *member = frontend_binding_value(inference->frontend, candidate->frame,
                                                                 candidate->frame->scope->bindings.items[b]);
            if (member->kind == OBJECT_FUNCTION && member->function.syntax->whole == inference->activation->node)
                return candidate;
        }
    }
    return NULL;
}

static struct value *call_super(struct inference *inference, const struct call *call)
{
    const struct activation *activation = inference->activation;
    struct value *self = call->values[1]    ? call->values[1]
                         : activation->node ? locals_get(activation->variables, 0)
                                            : NULL;
    const struct class_object *class = self ? value_class(inference, self) : NULL,
                              *own = class ? defining_class(inference, class) : NULL;
    if (class && call->values[0] && value_is_static(call->values[0], OBJECT_CLASS))
        own = &call->values[0]->object->class;
    if (class && class->choices.list.count > 1)
        return class_refuse_choice(inference, class, call->name, call->position);
    if (!own)
        return infer_fail(inference, call->position, NULL, "'super' can be called only in a method");
    /* A name is looked for in the classes that follow this one among the object's ancestors. */
    struct class_object *rest = arena_copy(inference->arena, class, sizeof *class);
    for (bool is_past = own == class; !is_past && rest->ancestors.count; rest->ancestors.count--)
        is_past = *rest->ancestors.items++ == own;
    struct value *super = value_new(inference, VALUE_SUPER, 1, &self);
    super->class = rest;
    return super;
}

/* A frozen dataclass assigns its own fields this way. */
static struct value *call_set_field(struct inference *inference, const struct call *call)
{
    struct value *owner = call->values[0];
    int field = owner->origins && owner->class && value_is_static(call->values[1], OBJECT_STRING)
                    ? class_field(owner->class, call->values[1]->object->text)
                    : -1;
    struct value *suited = field < 0 ? NULL : field_conform(inference, owner->class, field, call->values[2]);
    if (!suited)
        return infer_fail(inference, call->position, NULL,
                          "'%s' takes a struct, the name of one of its fields, and a value that suits it", call->name);
    struct value *changed = value_with_items(inference, owner);
    changed->items[field] = suited;
    if (suited != value_error)
        object_change(inference, owner, changed, call->position);
    return value_none(inference);
}

static struct value *call_nothing(struct inference *inference, const struct call *call)
{
    (void)call;
    return value_none(inference);
}

const struct builtin class_builtins[] = {
    {"krn.", "_instance", "*", call_instance, 0, NULL},
    {"builtins.object.", "__setattr__", "self name value", call_set_field, 0, NULL},
    {"builtins.", "super", "class? self?", call_super, 0, NULL},
    {"method.", "__init__", "self", call_nothing, 0, NULL}, /* that of `object` */
    {0},
};
