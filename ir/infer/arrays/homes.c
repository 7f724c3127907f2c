/* Arrays where paths meet. A variable that holds a new array on some path gets a memory of its own there, its *home*,
 * and each path copies its array to that. So the subscripts stay constants, and the array can become registers.
 *
 *     while ...:                     while ...:
 *         p = p + v         =>           new = home + v
 *                                        home[:] = new
 *
 * That is right unless a store tells the copy from its original, which copies.c looks for. The variable then goes *by
 * reference*: it is a view of whichever memory it was given. It still needs a home for an array that was made in a
 * loop, since the next trip makes another in the same memory. Where a store tells even that copy, pools.c takes over.
 */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

struct home {
    struct value *array; /* with the extents that it has room for */
    const char *lesson;
    int since; /* by reference, only arrays born after this are copied; else 0 */
    bool is_by_reference;
};

static bool has_new_array(const struct view *view, int since)
{
    for (int i = 0; i < view->memory_count; i++)
        if (view->memories[i]->is_value && view->memories[i]->birth > since)
            return true;
    return false;
}

static bool holds_numbers(const struct view *view)
{
    return !view->type.record && !view->type.width && !view->unaligned;
}

static void add_memories(struct inference *inference, struct view *view, const struct view *other)
{
    int room = view->memory_count + other->memory_count, count = 0;
    struct memory **memories = NEW_ARRAY(inference->arena, struct memory *, room);
    krn_type *elements = NEW_ARRAY(inference->arena, krn_type, room);
    frontend_spend(inference->frontend, (int64_t)room * other->memory_count / 16);
    bool are_alike = true;
    for (int i = 0; i < room; i++) {
        const struct view *from = i < view->memory_count ? view : other;
        int index = i < view->memory_count ? i : i - view->memory_count;
        bool is_known = false;
        for (int j = 0; from == other && j < count; j++)
            is_known |= memories[j] == from->memories[index];
        if (is_known)
            continue;
        memories[count] = from->memories[index];
        elements[count] = view_element_in(from, index);
        are_alike &= elements[count] == elements[0] && memories[count]->type == memories[0]->type;
        count++;
    }
    view->memories = memories;
    view->memory_count = count;
    view->elements = are_alike ? NULL : elements;
}

bool views_are_alike(const struct view *one, const struct view *other)
{
    return one->type.element == other->type.element && one->type.width == other->type.width &&
           record_equal(one->type.record, other->type.record) && one->unaligned == other->unaligned &&
           one->memories[0]->type == other->memories[0]->type;
}

bool view_is_mixed_complex(const struct value *value)
{
    return value->kind == VALUE_ARRAY && value->view.elements && type_is_complex(value->view.type.element);
}

bool value_is_new_array(const struct value *value)
{
    return value->kind == VALUE_ARRAY && has_new_array(&value->view, 0);
}

struct value *array_unify(struct inference *inference, struct value *left, struct value *right)
{
    const struct view *one = &left->view, *other = &right->view;
    bool has_new = has_new_array(one, 0) || has_new_array(other, 0);
    if (left->count != right->count ||
        !(views_are_alike(one, other) || (has_new && holds_numbers(one) && holds_numbers(other))))
        return NULL;
    for (int side = 0; has_new && side < 2; side++) {
        struct shape shape = array_shape(side ? right : left);
        shape_fix(inference, &shape, EAGER_SIZE, EXTENT_WISHED);
    }
    struct value *both = value_with_items(inference, left);
    add_memories(inference, &both->view, other);
    both->view.type = elements_join(inference, one->type, other->type);
    both->view.type.element = type_promote(one->type.element, other->type.element);
    both->view.home = NULL;
    both->weak &= right->weak;
    return both;
}

/* The view without the memories that `home` takes, or with only those. NULL if none is left. */
static struct value *part_of_view(struct inference *inference, const struct value *view, const struct home *home,
                                  bool is_taken)
{
    struct value *part = value_with_items(inference, view);
    krn_type *elements = NEW_ARRAY(inference->arena, krn_type, view->view.memory_count);
    part->view.memories = NEW_ARRAY(inference->arena, struct memory *, view->view.memory_count);
    part->view.memory_count = 0;
    part->view.elements = view->view.elements ? elements : NULL;
    for (int i = 0; i < view->view.memory_count; i++) {
        struct memory *memory = view->view.memories[i];
        bool is_own = home->array && memory == home->array->view.memories[0];
        if (is_taken != (memory->is_value && memory->birth > home->since && !(is_taken && is_own)))
            continue;
        elements[part->view.memory_count] = view_element_in(&view->view, i);
        part->view.memories[part->view.memory_count++] = memory;
    }
    return part->view.memory_count ? part : NULL;
}

/* A loop's head is found again in each round, and must come to the same home. */
static struct home *make_home(struct inference *inference, const struct value *template, struct meeting *meeting,
                              const char *name, struct home model)
{
    struct shape room = array_shape(template);
    for (int axis = 0; axis < room.rank; axis++)
        room.extents[axis] = value_integer(inference, value_bound(room.extents[axis]));
    const char *key =
        arena_format(inference->arena, "%s %s %s %d", name, type_describe(inference->arena, template->view.type),
                     shape_describe(inference, &room), model.is_by_reference);
    struct home *home = map_get(&meeting->homes, key);
    if (home)
        return home;
    struct block *outer = inference->block;
    inference->block = &(struct block){0};
    model.array = array_new(inference, name, template->view.type, &room);
    inference->block = outer;
    /* It passes values from trip to trip, or out of a branch. */
    memset(model.array->view.memories[0]->call_loops, 0, sizeof model.array->view.memories[0]->call_loops);
    model.array->view.memories[0]->meeting = meeting;
    model.array->view.memories[0]->is_unnamed = inference->activation->is_prelude;
    home = arena_copy(inference->arena, &model, sizeof model);
    map_put(inference->arena, &meeting->homes, key, home);
    return home;
}

/* The home, with the extents of `array`. */
static struct value *view_of_home(struct inference *inference, struct value *home, const struct value *array)
{
    struct shape shape = array_shape(array);
    return array_with_shape(inference, home, &shape);
}

static struct value *conflict_of(struct inference *inference, struct value *template)
{
    struct value *first = value_with_items(inference, template), *last = value_with_items(inference, template);
    first->view.type.element = view_element_in(&template->view, 0);
    last->view.type.element = view_element_in(&template->view, template->view.memory_count - 1);
    return value_new(inference, VALUE_CONFLICT, 2, (struct value *[]){first, last});
}

struct value *array_find_home(struct inference *inference, struct value *template, struct meeting *meeting,
                              const char *name)
{
    template = value_with_items(inference, template);
    template->view.home = NULL;
    if (meeting->is_pooled || pools_are_learnt(inference)) {
        template = meeting->is_pooled ? pools_widen(inference, meeting, template) : template;
        return view_is_mixed_complex(template) ? conflict_of(inference, template) : template;
    }
    bool must_move = meeting->is_loop && has_new_array(&template->view, meeting->since);
    if (!must_move && (template->view.memory_count == 1 || !has_new_array(&template->view, 0)))
        return template;
    struct shape shape = array_shape(template);
    int64_t capacity = shape_capacity(&shape);
    struct home model = {
        .lesson = lesson_about(inference, arena_format(inference->arena, "shared %s", name), meeting->position),
        .since = meeting->since};
    model.is_by_reference =
        capacity < 0 || capacity > EAGER_SIZE || inference->recursion || lesson_is_learnt(inference, model.lesson);
    if (must_move && capacity < 0) {
        /* No home has room for it. Another lesson may yet give it a size. */
        if (!inference->restart)
            pools_learn(inference);
        return conflict_of(inference, template);
    }
    if (must_move || !model.is_by_reference) {
        struct value *others = model.is_by_reference ? part_of_view(inference, template, &model, false) : NULL;
        model.is_by_reference = others;
        const struct home *home = make_home(inference, template, meeting, name, model);
        template = view_of_home(inference, home->array, template);
        template = others ? value_unify(inference, others, template) : template;
        if (template->kind == VALUE_ARRAY)
            template->view.home = home;
    }
    return view_is_mixed_complex(template) ? conflict_of(inference, template) : template;
}

static bool is_at_home(const struct home *home, const struct value *from)
{
    const struct value *own = home->array;
    bool is_there = from->view.memory_count == 1 && from->view.memories[0] == own->view.memories[0];
    for (int i = VIEW_SHAPE + own->view.type.rank; is_there && i < own->count; i++)
        is_there = expr_equal(own->items[i]->expr, from->items[i]->expr);
    return is_there && expr_equal(own->items[VIEW_OFFSET]->expr, from->items[VIEW_OFFSET]->expr);
}

static void copy_to(struct inference *inference, struct value *copy, struct value *from, const char *lesson)
{
    struct block *outer = inference->block;
    inference->block = copies_note(inference, copy->view.memories[0], from, lesson);
    array_store_each(inference, copy, from, &(struct node){.position = inference->position});
    inference->block = outer;
}

struct value *array_go_home(struct inference *inference, const struct value *template, struct value *from)
{
    const struct home *home = template->view.home;
    struct value *moved = view_of_home(inference, home->array, from);
    struct value *taken = home->is_by_reference    ? part_of_view(inference, from, home, true)
                          : is_at_home(home, from) ? NULL
                                                   : from;
    if (!taken)
        return from;
    if (taken->view.memory_count == from->view.memory_count) {
        copy_to(inference, moved, from, home->lesson);
        return moved;
    }
    struct arena *arena = inference->arena;
    struct expr *moves = expr_boolean(arena, false);
    for (int i = 0; i < taken->view.memory_count; i++)
        moves = expr_binary(arena, OP_OR, moves,
                            expr_binary(arena, OP_EQUAL, from->items[VIEW_WHICH]->expr,
                                        expr_int64(arena, taken->view.memories[i]->id)));
    moves = infer_hold(inference, moves, "moves");
    struct block *outer = inference->block;
    inference->block = &block_if(arena, outer, inference->position, moves)->body;
    copy_to(inference, moved, taken, home->lesson);
    inference->block = outer;
    for (int i = 0; i < moved->count; i++)
        moved->items[i] = value_select(inference, moves, moved->items[i], from->items[i]);
    return moved;
}

static bool reads_a_home(const struct meeting *meeting, const struct home *own, const struct value *from)
{
    for (int i = 0; i < from->view.memory_count; i++) {
        const struct memory *memory = from->view.memories[i];
        bool stays = memory == own->array->view.memories[0] && (own->is_by_reference || is_at_home(own, from));
        if (memory->meeting == meeting && !stays)
            return true;
    }
    return false;
}

struct value *arrays_step_aside(struct inference *inference, const struct meeting *meeting,
                                const struct value *template, struct value *from)
{
    if (!from || from->kind != template->kind || from->count != template->count || template->kind == VALUE_CONFLICT)
        return from && template->kind == VALUE_OPTIONAL && from->kind != VALUE_OPTIONAL
                   ? arrays_step_aside(inference, meeting, template->items[1], from)
                   : from;
    if (template->kind == VALUE_ARRAY) {
        if (!template->view.home || !reads_a_home(meeting, template->view.home, from))
            return from;
        struct shape shape = array_shape(from);
        struct value *aside = array_new(inference, NULL, from->view.type, &shape);
        copy_to(inference, aside, from, template->view.home->lesson);
        return aside;
    }
    struct value *copy = from->count ? value_with_items(inference, from) : from;
    for (int i = 0; i < from->count; i++)
        copy->items[i] = arrays_step_aside(inference, meeting, template->items[i], from->items[i]);
    return copy;
}
