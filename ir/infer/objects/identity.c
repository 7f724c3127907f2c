/* Which names hold an object, and changing it under all of them. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

static struct value *with_identity(struct inference *inference, const struct value *tuple, struct expr *number,
                                   const struct origins *origins)
{
    struct value *object = arena_copy(inference->arena, tuple, sizeof *tuple);
    object->items = NEW_ARRAY(inference->arena, struct value *, tuple->count + 1);
    for (int i = 0; i < tuple->count; i++)
        object->items[i] = tuple->items[i];
    object->items[tuple->count] = value_scalar(inference, number, false);
    object->origins = origins;
    return object;
}

/* Most kernels never compare two identities, and then this is dead code. */
static struct expr *next_serial(struct inference *inference)
{
    struct arena *arena = inference->arena;
    struct serials *serials = inference->serials;
    inference->kernel->counts_objects = true;
    if (!serials->last) {
        serials->last = ir_variable(inference->kernel, "objects", KRN_INT64, VARIABLE_NAMED);
        block_assign(arena, serials->start, (struct position){0}, serials->last, expr_int64(arena, 0));
    }
    struct expr *last = expr_variable(arena, serials->last);
    block_assign(arena, inference->block, inference->position, serials->last,
                 expr_binary(arena, OP_ADD, last, expr_int64(arena, 1)));
    return value_snapshot(inference, value_scalar(inference, last, false), "identity")->expr;
}

static const struct origins *one_origin(struct inference *inference, int birth)
{
    struct origins origins = {
        .is_many = true, .count = 1, .births = arena_copy(inference->arena, &birth, sizeof birth)};
    return arena_copy(inference->arena, &origins, sizeof origins);
}

/* It leaves out the types of numbers, which may widen from round to round. */
static uint32_t hash_form(const struct value *value, uint32_t hash, int depth)
{
    int size = value_has_axes(value) ? -array_shape(value).rank : value->kind == VALUE_TUPLE ? value->count + 1 : 0;
    hash = (hash ^ (uint32_t)size) * 16777619u;
    for (int i = 0; depth && value->kind == VALUE_TUPLE && i < value->count && i < 4; i++)
        hash = hash_form(value->items[i], hash, depth - 1);
    return hash;
}

struct value *object_make(struct inference *inference, const struct value *tuple)
{
    struct origins origins = *one_origin(inference, ++inference->clock);
    origins.is_many = false;
    origins.sites =
        one_origin(inference, (int)(hash_form(tuple, (uint32_t)inference->position.offset * 16777619u, 3) >> 1));
    struct expr *number =
        inference->serials->repeats ? next_serial(inference) : expr_int64(inference->arena, -inference->clock);
    return with_identity(inference, tuple, number, arena_copy(inference->arena, &origins, sizeof origins));
}

struct value *list_make(struct inference *inference, int count, struct value *const *items)
{
    struct value *list = object_make(inference, value_new(inference, VALUE_TUPLE, count, items));
    list->is_list = true;
    return list;
}

struct value *object_stand_in(struct inference *inference, struct value *tuple)
{
    return tuple->origins ? tuple
                          : with_identity(inference, tuple, expr_int64(inference->arena, 0),
                                          NEW(inference->arena, struct origins));
}

struct value *value_absent(struct inference *inference, struct value *value)
{
    if (value->kind != VALUE_TUPLE && value->kind != VALUE_OPTIONAL)
        return value;
    struct value *copy = value;
    frontend_spend(inference->frontend, 1 + value->count / 4);
    for (int i = 0; i < value->count; i++) {
        struct value *item = value_absent(inference, value->items[i]);
        if (item != value->items[i]) {
            copy = copy == value ? value_with_items(inference, value) : copy;
            copy->items[i] = item;
        }
    }
    if (!value->origins)
        return copy;
    struct origins *origins = arena_copy(inference->arena, value->origins, sizeof *origins);
    origins->may_be_absent = true;
    return with_identity(inference, copy, expr_int64(inference->arena, 0), origins);
}

struct value *value_plain(struct inference *inference, struct value *value)
{
    if (value->kind != VALUE_TUPLE && value->kind != VALUE_OPTIONAL && value->kind != VALUE_METHOD)
        return value;
    struct value *copy = value_with_items(inference, value);
    copy->origins = NULL;
    frontend_spend(inference->frontend, value->count);
    for (int i = 0; i < value->count; i++)
        copy->items[i] = value_plain(inference, value->items[i]);
    return copy;
}

struct value *value_as_objects(struct inference *inference, struct value *value)
{
    if (value->kind != VALUE_TUPLE)
        return value;
    value = value_with_items(inference, value);
    for (int i = 0; i < value->count; i++)
        value->items[i] = value_as_objects(inference, value->items[i]);
    return value->class || value->is_list ? object_make(inference, value) : value;
}

const struct origins *origins_join(struct inference *inference, const struct origins *one, const struct origins *other)
{
    if (!one || !other || origins_equal(one, other))
        return one ? one : other;
    struct origins *both = NEW(inference->arena, struct origins);
    *both =
        (struct origins){one->is_many || other->is_many, 0, NEW_ARRAY(inference->arena, int, one->count + other->count),
                         one->may_be_absent || other->may_be_absent, origins_join(inference, one->sites, other->sites)};
    for (int i = 0, j = 0; i < one->count || j < other->count;) {
        int birth = j == other->count || (i < one->count && one->births[i] < other->births[j]) ? one->births[i]
                                                                                               : other->births[j];
        i += i < one->count && one->births[i] == birth;
        j += j < other->count && other->births[j] == birth;
        both->births[both->count++] = birth;
    }
    return both;
}

bool origins_equal(const struct origins *one, const struct origins *other)
{
    if (!one || !other || one == other)
        return one == other;
    bool same =
        one->is_many == other->is_many && one->may_be_absent == other->may_be_absent && one->count == other->count;
    for (int i = 0; same && i < one->count; i++)
        same = one->births[i] == other->births[i];
    return same && origins_equal(one->sites, other->sites);
}

const struct origins *origins_at_head(struct inference *inference, const struct origins *origins, int since)
{
    int older = 0;
    while (older < origins->count && origins->births[older] < since)
        older++;
    if (older == origins->count)
        return origins;
    struct origins *head = NEW(inference->arena, struct origins);
    *head = (struct origins){true, older + 1,
                             arena_copy(inference->arena, origins->births, sizeof(int) * (size_t)(older + 1)),
                             origins->may_be_absent, origins->sites};
    head->births[older] = since;
    return head;
}

static bool origins_meet(const struct origins *one, const struct origins *other)
{
    bool meet = false;
    for (int i = 0; i < one->count; i++)
        for (int j = 0; j < other->count; j++)
            meet |= one->births[i] == other->births[j];
    return meet && (!one->sites || !other->sites || origins_meet(one->sites, other->sites));
}

/* Whether the two are one object. */
static struct expr *are_same(struct inference *inference, const struct value *one, const struct value *other)
{
    const struct origins *these = one->origins, *those = other->origins;
    bool may_be = classes_may_agree(one, other) && origins_meet(these, those);
    struct expr *number = one->items[one->count]->expr, *other_number = other->items[other->count]->expr;
    bool must_be = may_be && ((these->count == 1 && those->count == 1 && !these->is_many && !those->is_many) ||
                              expr_equal(number, other_number));
    return !may_be || must_be ? expr_boolean(inference->arena, must_be)
                              : expr_binary(inference->arena, OP_EQUAL, number, other_number);
}

struct change {
    const struct value *object, *tuple;
    bool is_whole; /* else the items that the tuple shares with the object stay as each holder has them */
};

static bool keeps_item(const struct change *change, int index)
{
    return !change->is_whole && index < change->object->count &&
           change->object->items[index] == change->tuple->items[index];
}

static struct value *with_change(struct inference *inference, struct value *holder, const struct change *change)
{
    struct expr *is_same = are_same(inference, holder, change->object);
    const struct value *tuple = change->tuple;
    /* What a variable holds says nothing of the object, on a path where it holds none. */
    if (change->is_whole && tuple->origins->may_be_absent && holder->count == tuple->count &&
        expr_is_value(is_same, 1) && !expr_equal(holder->items[holder->count]->expr, tuple->items[tuple->count]->expr))
        is_same = expr_binary(inference->arena, OP_EQUAL, holder->items[holder->count]->expr,
                              tuple->items[tuple->count]->expr);
    if (expr_is_value(is_same, 0) || (!change->is_whole && holder->count != change->object->count))
        return holder;
    struct value *changed = with_identity(inference, tuple, holder->items[holder->count]->expr, holder->origins);
    changed->items[changed->count] = holder->items[holder->count];
    changed->class = holder->class;
    changed->is_from_record = holder->is_from_record;
    changed->is_unnamed = holder->is_unnamed;
    changed->is_list = holder->is_list;
    if (!expr_is_value(is_same, 1) && holder->count != tuple->count)
        return value_new(inference, VALUE_CONFLICT, 2, (struct value *[]){holder, changed});
    for (int i = 0; i < changed->count; i++) {
        if (keeps_item(change, i))
            changed->items[i] = holder->items[i];
        else if (!expr_is_value(is_same, 1))
            changed->items[i] = value_select(inference, is_same, tuple->items[i], holder->items[i]);
        if (changed->items[i]->kind == VALUE_CONFLICT)
            return changed->items[i];
    }
    return changed;
}

static struct value *apply_change(struct inference *inference, struct value *value, const struct change *change)
{
    if (value->kind != VALUE_TUPLE && value->kind != VALUE_OPTIONAL && value->kind != VALUE_METHOD &&
        value->kind != VALUE_PARTIAL && value->kind != VALUE_ZIP && value->kind != VALUE_ENUMERATE)
        return value;
    struct value *copy = value;
    frontend_spend(inference->frontend, 1 + value->count / 4);
    for (int i = 0; i < value->count; i++) {
        struct value *item = apply_change(inference, value->items[i], change);
        if (item != value->items[i] && item->kind == VALUE_CONFLICT)
            return item;
        if (item != value->items[i]) {
            copy = copy == value ? value_with_items(inference, value) : copy;
            copy->items[i] = item;
        }
    }
    return copy->origins ? with_change(inference, copy, change) : copy;
}

static void change_variables(struct inference *inference, const struct change *change)
{
    struct activation *activation = inference->activation;
    inference->object_changes++;
    if (activation->passed)
        PUSH(inference->arena, activation->changed, change->object);
    for (int slot = 0; activation->variables && slot < activation->local_count; slot++) {
        struct value *value = locals_get(activation->variables, slot);
        struct value *changed = value ? apply_change(inference, value, change) : NULL;
        if (changed != value && changed->kind == VALUE_CONFLICT)
            infer_set(inference, slot, changed);
        else if (changed != value)
            infer_bind(inference, activation->names[slot], changed);
    }
}

/* Whether this call made the object or was passed it, and so its caller learns of the change. */
static bool is_within_reach(struct inference *inference, const struct value *object)
{
    const struct activation *activation = inference->activation;
    const struct origins *origins = object->origins;
    if (!activation->enclosing || !origins->count || origins->births[0] > activation->birth)
        return true;
    const struct value *passed = locals_get(activation->variables, activation->passed_slot);
    for (int i = 0; passed && passed->kind == VALUE_TUPLE && i < passed->count; i++)
        if (!expr_is_value(are_same(inference, passed->items[i], object), 0))
            return true;
    return false;
}

void object_change(struct inference *inference, const struct value *object, const struct value *tuple,
                   struct position position)
{
    if (!is_within_reach(inference, object)) {
        infer_fail(inference, position,
                   inference->activation->is_comprehension ? "write it as a loop" : "pass it as an argument",
                   "an inner function or a comprehension cannot change %s from the function around it",
                   value_describe(inference, object));
        return;
    }
    /* Each variable is assigned in turn, and the new items may read any of them. */
    struct value *held = value_with_items(inference, tuple), *identified = value_with_items(inference, object);
    struct change change = {identified, held, false};
    identified->items[object->count] = value_hold(inference, object->items[object->count], "identity");
    for (int i = 0; i < held->count; i++)
        if (!keeps_item(&change, i))
            held->items[i] = value_snapshot(inference, held->items[i], "item");
    change_variables(inference, &change);
}

struct value *value_refresh_from(struct inference *inference, struct value *value, const struct value *source)
{
    if (source->kind != VALUE_TUPLE && source->kind != VALUE_OPTIONAL)
        return value;
    for (int i = 0; i < source->count; i++)
        value = value_refresh_from(inference, value, source->items[i]);
    return source->origins ? apply_change(inference, value, &(struct change){source, source, true}) : value;
}

struct value *value_refresh(struct inference *inference, struct value *value)
{
    const struct activation *activation = inference->activation;
    for (int slot = 0;
         inference->object_changes && value->count && activation->variables && slot < activation->local_count; slot++)
        if (locals_get(activation->variables, slot))
            value = value_refresh_from(inference, value, locals_get(activation->variables, slot));
    return value;
}

struct objects {
    LIST(struct value *) list;
};

static void gather_objects(struct inference *inference, struct objects *objects, struct value *value)
{
    bool may_hold = value->kind == VALUE_TUPLE || value->kind == VALUE_OPTIONAL || value->kind == VALUE_METHOD ||
                    value->kind == VALUE_PARTIAL;
    for (int i = 0; may_hold && i < value->count; i++)
        gather_objects(inference, objects, value->items[i]);
    frontend_spend(inference->frontend, 1);
    if (value->origins)
        PUSH(inference->arena, objects->list, value);
}

/* What takes the place of the origins before a birth (NULL if they stay), of that one, and of those after it. */
struct renaming {
    int birth;
    const struct origins *earlier, *same, *later;
};

static struct value *rename_origins(struct inference *inference, struct value *value, const struct renaming *renaming)
{
    if (!value->count && !value->origins)
        return value;
    struct value *copy = value_with_items(inference, value);
    frontend_spend(inference->frontend, value->count);
    for (int i = 0; i < value->count; i++)
        copy->items[i] = rename_origins(inference, value->items[i], renaming);
    for (int i = 0; value->origins && i < value->origins->count; i++) {
        int birth = value->origins->births[i];
        const struct origins *part = birth > renaming->birth    ? renaming->later
                                     : birth == renaming->birth ? renaming->same
                                     : renaming->earlier        ? renaming->earlier
                                                                : one_origin(inference, birth);
        copy->origins = i ? origins_join(inference, copy->origins, part) : part;
    }
    if (value->origins) {
        struct origins *origins = arena_copy(inference->arena, copy->origins, sizeof *origins);
        origins->sites = value->origins->sites;
        origins->may_be_absent = value->origins->may_be_absent;
        copy->origins = origins;
    }
    return copy;
}

struct value *objects_from(struct inference *inference, struct value *value, int birth)
{
    const struct origins *all = one_origin(inference, birth);
    return rename_origins(inference, value, &(struct renaming){birth, all, all, all});
}

struct value *objects_come_back(struct inference *inference, struct value *result, int birth, struct value *arguments)
{
    struct objects passed = {0};
    gather_objects(inference, &passed, arguments);
    const struct origins *made = one_origin(inference, ++inference->clock), *given = made;
    for (int i = 0; i < passed.list.count; i++)
        given = origins_join(inference, given, passed.list.items[i]->origins);
    return rename_origins(inference, result, &(struct renaming){birth, NULL, given, made});
}

void objects_enter_call(struct inference *inference, int count, struct value *const *values)
{
    struct objects objects = {0};
    for (int i = 0; i < count; i++)
        gather_objects(inference, &objects, values[i]);
    inference->activation->passed =
        objects.list.count ? value_new(inference, VALUE_TUPLE, objects.list.count, objects.list.items) : NULL;
    if (objects.list.count)
        infer_set(inference, inference->activation->passed_slot, inference->activation->passed);
}

/* Of the objects that the call was passed, in any of their states, those that it may have changed. */
static struct value *changed_among(struct inference *inference, struct value *objects)
{
    const struct activation *activation = inference->activation;
    if (objects->kind != VALUE_TUPLE)
        return objects;
    struct objects changed = {0};
    frontend_spend(inference->frontend, (int64_t)objects->count * activation->changed.count / 4);
    for (int i = 0; i < objects->count; i++) {
        const struct value *passed = activation->passed->items[i];
        bool is_changed = false;
        for (int j = 0; j < activation->changed.count && !is_changed; j++)
            is_changed = classes_may_agree(passed, activation->changed.items[j]) &&
                         origins_meet(passed->origins, activation->changed.items[j]->origins);
        if (is_changed)
            PUSH(inference->arena, changed.list, objects->items[i]);
    }
    return value_new(inference, VALUE_TUPLE, changed.list.count, changed.list.items);
}

struct value *objects_leave_call(struct inference *inference, const char *name, struct value **changed)
{
    struct activation *activation = inference->activation;
    struct edges *returns = &activation->returns;
    *changed = NULL;
    struct value *result = edges_merge_results(inference, returns, name);
    if (!activation->passed || !returns->list.count || result == value_error ||
        !changed_among(inference, activation->passed)->count)
        return result;
    for (int i = 0; i < returns->list.count; i++)
        returns->list.items[i].result =
            changed_among(inference, locals_get(returns->list.items[i].variables, activation->passed_slot));
    struct value *last = edges_merge_results(inference, returns, "changed");
    if (last->kind == VALUE_CONFLICT && conflict_learn(inference, last))
        return value_error;
    if (last->kind == VALUE_CONFLICT)
        return infer_fail(inference, activation->node->position, NULL,
                          "'%s' leaves an argument as %s on one path and as %s on another", activation->name,
                          value_describe(inference, last->items[0]), value_describe(inference, last->items[1]));
    *changed = last;
    return result;
}

void objects_adopt(struct inference *inference, const struct value *changed, struct position position)
{
    for (int i = 0; i < changed->count; i++)
        if (is_within_reach(inference, changed->items[i]))
            change_variables(inference, &(struct change){changed->items[i], changed->items[i], true});
        else
            object_change(inference, changed->items[i], changed->items[i], position);
}
