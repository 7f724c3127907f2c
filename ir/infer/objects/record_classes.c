/* Which class a record has. A record is only a layout, which several classes may share, so its class is the first of:
 *
 *   - the one that it came with: that whose layout it is, or that which the caller named;
 *   - the one that an annotation, a signature or the field of an outer class declares. This also overrules the first,
 *     unless that derives from it;
 *   - any class of the file or of its imports with the same fields. If there are several, the record may be any of
 *     them, and what they differ in cannot be used.
 *
 * Where the answer is not one class with just the record's fields and types, it is a *stand-in*: a class that is made
 * from the record, and that lists the real ones as its *choices*. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

static bool is_stand_in(const struct class_object *class)
{
    return !class->frame && class->layout.record;
}

static void add_choices(struct arena *arena, struct classes *classes, const struct class_object *class)
{
    for (int i = 0; class && i < (is_stand_in(class) ? class->choices.list.count : 1); i++) {
        const struct class_object *choice = is_stand_in(class) ? class->choices.list.items[i] : class;
        if (!classes_have(classes, choice))
            PUSH(arena, classes->list, choice);
    }
}

static bool are_same_classes(const struct classes *one, const struct classes *other)
{
    bool same = one->list.count == other->list.count;
    for (int i = 0; same && i < one->list.count; i++)
        same = classes_have(other, one->list.items[i]);
    return same;
}

const struct class_object *class_itself(const struct class_object *class)
{
    return class->choices.list.count == 1 ? class->choices.list.items[0] : class;
}

bool class_is_a(const struct class_object *class, const struct class_object *ancestor)
{
    bool all = class->choices.list.count;
    for (int i = 0; i < class->choices.list.count; i++)
        all &= class_derives(class->choices.list.items[i], ancestor);
    return all || class_derives(class, ancestor);
}

static bool has_same_fields(const struct class_object *class, const struct record *record)
{
    bool same = class->fields.count == record->field_count;
    for (int i = 0; same && i < record->field_count; i++)
        same = text_equal(class->fields.items[i], record->fields[i].name);
    return same;
}

/* A field that only a method assigns need not be passed. */
static bool can_be(const struct record *record, const struct class_object *class)
{
    int count = class->declared_count ? class->declared_count : class->fields.count;
    for (int i = 0; i < count; i++)
        if (!record_find_field(record, class->fields.items[i]))
            return false;
    return count;
}

/* ---- Stand-ins ---- */

static const struct class_object *class_over(struct inference *inference, const struct record *record,
                                             struct classes choices, bool is_mixed);

/* It has the record's type. The choices say whether it is a vector, and give an inner record its class. */
static struct declared_type stand_in_field(struct inference *inference, const struct record_field *field,
                                           const struct classes *choices, bool is_mixed)
{
    struct declared_type vector = {0};
    struct classes inner = {0};
    bool is_vector = choices->list.count && !field->record;
    for (int i = 0; i < choices->list.count; i++) {
        const struct class_object *choice = choices->list.items[i];
        struct declared_type declared = field_type(choice, class_field(choice, field->name));
        is_vector = is_vector && declared.width && field->rank == declared.rank + 1 &&
                    field->shape[declared.rank] == declared.width && (!i || declared.element == vector.element);
        vector = declared;
        if (field->record && declared.class && can_be(field->record, declared.class))
            add_choices(inference->arena, &inner, declared.class);
    }
    if (is_vector)
        return vector;
    return (struct declared_type){.element = field->type,
                                  .record = field->record,
                                  .rank = field->rank,
                                  .shape = field->rank ? field->shape : NULL,
                                  .class =
                                      inner.list.count ? class_over(inference, field->record, inner, is_mixed) : NULL};
}

static const struct class_object *class_over(struct inference *inference, const struct record *record,
                                             struct classes choices, bool is_mixed)
{
    struct arena *arena = inference->arena;
    const struct class_object *only = choices.list.count == 1 ? choices.list.items[0] : NULL;
    if (only && only->layout.element && has_same_fields(only, record) && !record_misfit(inference, record, only))
        return only;
    is_mixed &= choices.list.count > 1;
    frontend_spend(inference->frontend, inference->stand_ins.list.count);
    for (int i = 0; i < inference->stand_ins.list.count; i++) {
        const struct class_object *known = inference->stand_ins.list.items[i];
        if (known->is_mixed == is_mixed && are_same_classes(&known->choices, &choices) &&
            record_equal(known->layout.record, record) && record_same_classes(known->layout.record, record))
            return known;
    }
    struct class_object *class = NEW(arena, struct class_object);
    *class = (struct class_object){.name = only ? only->name : "record",
                                   .declared_count = record->field_count,
                                   .layout = {.element = KRN_RECORD, .record = record},
                                   .choices = choices,
                                   .is_mixed = is_mixed};
    for (int i = -1; only && i < only->ancestors.count; i++)
        PUSH(arena, class->ancestors, i < 0 ? only : only->ancestors.items[i]);
    for (const struct record_field *field = record->fields; field < record->fields + record->field_count; field++) {
        const struct object *type = object_type(arena, stand_in_field(inference, field, &choices, is_mixed));
        PUSH(arena, class->fields, field->name);
        PUSH(arena, class->field_types, type);
    }
    PUSH(arena, inference->stand_ins.list, class);
    return class;
}

static const struct class_object *class_for(struct inference *inference, const struct record *record,
                                            const struct class_object *class)
{
    struct classes choices = {0};
    add_choices(inference->arena, &choices, class);
    return class_over(inference, record, choices, class->is_mixed);
}

/* ---- A record's class ---- */

static const struct classes *visible_classes(struct inference *inference)
{
    if (!inference->visible_classes)
        inference->visible_classes = frontend_visible_classes(inference->frontend);
    return inference->visible_classes;
}

/* The caller's name is the class's own, or one that the file has given it. */
static const struct class_object *own_class(struct inference *inference, const struct record *record)
{
    if (record->class || !record->class_name)
        return record->class;
    const struct classes *visible = visible_classes(inference);
    const struct class_object *found = NULL;
    int count = 0;
    for (int i = 0; i < visible->list.count; i++)
        if (text_equal(visible->list.items[i]->name, record->class_name) && can_be(record, visible->list.items[i])) {
            found = visible->list.items[i];
            count++;
        }
    if (count == 1)
        return found;
    const struct object *named =
        frontend_lookup_here(inference->frontend, frame_end(inference->frontend->main), record->class_name);
    return named && named->kind == OBJECT_CLASS && can_be(record, &named->class) ? &named->class : NULL;
}

const struct class_object *record_named_class(struct inference *inference, const struct record *record,
                                              const struct class_object *declared)
{
    const struct class_object *own = own_class(inference, record);
    if (!declared || !can_be(record, declared))
        return own;
    return own && (declared->choices.list.count > 1 || class_is_a(own, class_itself(declared))) ? own : declared;
}

/* With an ancestor, only those that derive from it. */
static struct classes classes_with_fields(struct inference *inference, const struct record *record,
                                          const struct class_object *ancestor)
{
    const struct classes *visible = visible_classes(inference);
    struct classes found = {0};
    frontend_spend(inference->frontend, visible->list.count);
    for (int i = 0; i < visible->list.count; i++) {
        const struct class_object *class = visible->list.items[i];
        if (has_same_fields(class, record) && (!ancestor || class_derives(class, ancestor)))
            PUSH(inference->arena, found.list, class);
    }
    return found;
}

const struct class_object *record_class(struct inference *inference, const struct record *record,
                                        const struct class_object *declared)
{
    const struct class_object *named = record_named_class(inference, record, declared);
    if (named)
        return class_for(inference, record, named);
    struct classes alike = classes_with_fields(inference, record, NULL), fitting = {0};
    for (int i = 0; i < alike.list.count; i++)
        if (!record_misfit(inference, record, alike.list.items[i]))
            PUSH(inference->arena, fitting.list, alike.list.items[i]);
    return class_over(inference, record, fitting.list.count ? fitting : alike, false);
}

const struct class_object *struct_class(struct inference *inference, const struct record *record,
                                        const struct class_object *declared)
{
    const struct class_object *named = record_named_class(inference, record, declared);
    if (named && (named == own_class(inference, record) || has_same_fields(named, record)))
        return class_for(inference, record, named);
    /* One with more fields than are declared may be of a class that derives from the declared one. */
    struct classes alike = classes_with_fields(inference, record, named);
    return named && !alike.list.count ? class_for(inference, record, named)
                                      : class_over(inference, record, alike, false);
}

const struct class_object *element_class(struct inference *inference, struct declared_type type)
{
    return type.class ? class_for(inference, type.record, type.class) : record_class(inference, type.record, NULL);
}

const struct class_object *value_class(struct inference *inference, const struct value *value)
{
    if (value->kind == VALUE_TUPLE)
        return value->class;
    const struct record *record = value->kind == VALUE_ARRAY && !value->view.type.rank ? value->view.type.record : NULL;
    if (!record || record_time_name(record))
        return NULL;
    const struct class_object *class = class_itself(element_class(inference, value->view.type));
    return is_stand_in(class) && !class->choices.list.count ? NULL : class;
}

const struct record *record_with_class(struct arena *arena, const struct record *record,
                                       const struct class_object *class)
{
    if (!class || class == record->class)
        return record;
    struct record *copy = arena_copy(arena, record, sizeof *record);
    copy->class = class;
    return copy;
}

/* ---- Changing a value's class ---- */

bool classes_may_agree(const struct value *one, const struct value *other)
{
    const struct value *read = one->is_from_record ? one : other;
    return one->class == other->class || (read->is_from_record && one->class && other->class &&
                                          has_same_fields(one->class, read->class->layout.record) &&
                                          has_same_fields(other->class, read->class->layout.record));
}

/* The same object, so a change to either reaches both. */
static struct value *struct_with_class(struct inference *inference, const struct value *given,
                                       const struct class_object *class)
{
    struct value *tuple = value_with_items(inference, given);
    tuple->class = class;
    for (int i = 0; i < tuple->count; i++) {
        struct declared_type type = field_type(class, i);
        struct value *item = tuple->items[i], *suited = NULL;
        if (item->is_unnamed && type.class)
            suited = struct_adopt(inference, class_itself(type.class), item);
        else if (type.width && !type.rank && value_has_axes(item))
            suited = field_conform(inference, class, i, item);
        tuple->items[i] = suited ? suited : item;
    }
    return tuple;
}

struct value *struct_adopt(struct inference *inference, const struct class_object *class, struct value *given)
{
    const struct class_object *own = given->class;
    if (class_is_a(own, class) && (own->is_mixed || !classes_have(&own->choices, class)))
        return given;
    const struct record *record = own->layout.record;
    return can_be(record, class) ? struct_with_class(inference, given, class_for(inference, record, class)) : NULL;
}

static const struct class_object *class_join(struct inference *inference, const struct record *record,
                                             const struct class_object *one, const struct class_object *other)
{
    struct classes these = {0}, those = {0}, both = {0};
    add_choices(inference->arena, &these, one);
    add_choices(inference->arena, &those, other);
    add_choices(inference->arena, &both, one);
    add_choices(inference->arena, &both, other);
    return class_over(inference, record, both, one->is_mixed || other->is_mixed || !are_same_classes(&these, &those));
}

struct declared_type elements_join(struct inference *inference, struct declared_type one, struct declared_type other)
{
    if (!one.record || record_time_name(one.record) || (one.class == other.class && one.record == other.record))
        return one;
    const struct class_object *own = element_class(inference, one),
                              *both = class_join(inference, one.record, own, element_class(inference, other));
    if (own->is_mixed == both->is_mixed &&
        (own->is_mixed ? are_same_classes(&own->choices, &both->choices) : class_itself(own) == class_itself(both)))
        return one;
    one.record = record_with_class(inference->arena, one.record, both);
    one.class = one.class ? both : NULL;
    return one;
}

struct value *structs_join(struct inference *inference, const struct value *one, const struct value *other)
{
    if (one->class == other->class || !classes_may_agree(one, other))
        return NULL;
    const struct record *record = (one->is_from_record ? one : other)->class->layout.record;
    struct value *both = value_with_items(inference, one);
    both->class = class_join(inference, record, one->class, other->class);
    return both;
}

/* ---- Members ---- */

struct value *class_refuse_choice(struct inference *inference, const struct class_object *class, const char *what,
                                  struct position position)
{
    enum { MOST_NAMED = 4 };
    struct text names = {.arena = inference->arena};
    int count = class->choices.list.count;
    for (int i = 0; i < count && i <= MOST_NAMED; i++)
        text_format(&names, "%s%s",
                    !i                                  ? ""
                    : i == count - 1 || i == MOST_NAMED ? " or "
                                                        : ", ",
                    i < MOST_NAMED ? class->choices.list.items[i]->name : "another");
    if (class->is_mixed)
        return infer_fail(inference, position, "use it on each path, before the paths meet",
                          "'%s' depends on the class of this value, which is %s by the path taken to here", what,
                          text_string(&names));
    const char *first = class->choices.list.items[0]->name;
    return infer_fail(inference, position,
                      arena_format(inference->arena, "annotate the parameter, as %s or %s[:]", first, first),
                      "'%s' depends on the class of this record, which may be %s, since they have the same fields",
                      what, text_string(&names));
}

/* Whether the language gives the operation a meaning of its own in a class that lacks the method. */
static bool has_default(const char *name)
{
    return text_after(name, "__i") || text_in_words(name, "__getitem__ __setitem__ __len__ __bool__ __contains__ "
                                                          "__eq__ __ne__ __lt__ __le__ __gt__ __ge__ copy dtype");
}

static bool is_same_member(const struct object *one, const struct object *other)
{
    if (one->kind == OBJECT_FUNCTION)
        return one == other && !one->function.marks.is_of_class;
    return one == other || (one->kind == OBJECT_NUMBER && other->kind == OBJECT_NUMBER &&
                            one->number.type == other->number.type && object_equal(one, other) == 1);
}

const struct class_object *class_with_member(struct inference *inference, const struct class_object *class,
                                             struct value **owner, const char *name, struct position position)
{
    if (!class || class->choices.list.count < 2)
        return class;
    struct classes having = {0};
    const struct object *first = NULL;
    bool differ = false;
    for (int i = 0; i < class->choices.list.count; i++) {
        const struct object *member = class_lookup(inference->frontend, class->choices.list.items[i], name);
        if (member)
            PUSH(inference->arena, having.list, class->choices.list.items[i]);
        differ |= member && first && !is_same_member(first, member);
        first = first ? first : member;
    }
    if (!first)
        return NULL;
    bool all_have = having.list.count == class->choices.list.count;
    if (differ || (!all_have && (class->is_mixed || has_default(name)))) {
        *owner = class_refuse_choice(inference, class, name, position);
        return NULL;
    }
    /* To use the member is to say that the record is of a class that has it. */
    const struct class_object *narrowed = all_have ? class : class_over(inference, class->layout.record, having, false);
    if (!all_have && (*owner)->kind == VALUE_TUPLE) {
        *owner = struct_with_class(inference, *owner, narrowed);
    } else if (!all_have) {
        struct declared_type *type = &(*owner = value_with_items(inference, *owner))->view.type;
        type->record = record_with_class(inference->arena, type->record, narrowed);
        type->class = type->class ? narrowed : NULL;
    }
    return having.list.items[0];
}
