/* The three derivatives of a tape: checks what is asked for, sets the seeds and the directions, and hands over the
 * results. */
#include <stdio.h>

#include "runtime/failure.h"
#include "runtime/launches/address.h"
#include "runtime/launches/argument.h"
#include "runtime/operations/operation.h"
#include "runtime/tape/work.h"
#include "support/map.h"

/* An output or a source: an array, or else a number. */
struct end {
    struct use use;
    struct number_source *number;
};

struct query {
    const krn_arg *outputs, *seeds, *sources, *directions;
    size_t output_count, source_count;
    bool is_reverse, has_tangents;
    krn_array **results;
    struct end *output_ends, *source_ends;
};

#define REFUSE(work, hint, ...) \
    ((void)((work)->failure || error_at(&(work)->failure, KRN_ERROR_ARGUMENT, NULL, hint, __VA_ARGS__)))

static struct use use_of_arg(const krn_arg *arg)
{
    struct operand operand = {.layout = argument_layout(arg), .on_host = true, .host = arg->as.host.data};
    const krn_array *array = arg->kind == KRN_ARG_ARRAY ? arg->as.array : NULL;
    return (struct use){.stretch = array ? stretch_of_array(array) : stretch_of_operand(&operand),
                        .layout = operand.layout,
                        .type = array ? array->memory->type : (krn_type)arg->type,
                        .record = array ? array->memory->record : NULL};
}

/* The regions grow to hold it, so that it has a place in their shadows. */
static struct use take_array(struct work *work, const krn_arg *arg, const char *what, size_t index)
{
    struct argument argument;
    const char *problem = argument_describe(arg, &argument);
    if (problem || argument.kind != ARGUMENT_ARRAY) {
        REFUSE(work, problem ? NULL : "name a number by its parameter, among the sources", "%s %zu %s", what, index + 1,
               problem ? problem : "is not an array");
        return (struct use){0};
    }
    struct use use = use_of_arg(arg);
    struct memory *memory = arg->kind == KRN_ARG_ARRAY ? arg->as.array->memory : NULL;
    if (!use_has_floats(&use))
        REFUSE(work, NULL, "%s %zu holds %s, and only floats have derivatives", what, index + 1,
               use.record ? "records with no float" : krn_type_name(use.type));
    else if (memory && !memory->host && memory->device != work->queue->root)
        REFUSE(work, NULL, "%s %zu is an array of another krn_device than the tape's", what, index + 1);
    else if (layout_may_repeat(&use.layout))
        REFUSE(work, "name the array that it is a view of", "%s %zu is a view whose elements repeat", what, index + 1);
    else if (stretch_bytes(use.stretch) && !region_find(work->tape, use.stretch) && !work->tape->has_empty_work)
        REFUSE(work, "a copy that was made outside the tape, or through the host, is another array",
               "%s %zu is an array that nothing on the tape has used", what, index + 1);
    else
        use.region = region_take(work->tape, use.stretch, memory);
    if (use.region && !use.region->type)
        use.region->type = KRN_UINT8;
    return use;
}

static void open_entries(struct work *work)
{
    const krn_tape *tape = work->tape;
    for (int i = 0; i < tape->regions.count; i++) {
        tape->regions.items[i]->work = NEW(&work->arena, struct region_work);
        tape->regions.items[i]->work->last_write = -1;
    }
    work->entries = NEW_ARRAY(&work->arena, struct entry_work, tape->entries.count);
    for (int index = 0; index < tape->entries.count; index++) {
        const struct entry *entry = &tape->entries.items[index];
        struct entry_work *own = &work->entries[index];
        own->uses = NEW_ARRAY(&work->arena, struct use_work, entry->use_count);
        own->numbers =
            NEW_ARRAY(&work->arena, struct number_source *, entry->family ? entry->family->argument_count : 0);
        for (int i = 0; i < entry->use_count; i++)
            own->uses[i].region = region_root(entry->uses[i].region)->work;
    }
}

static void match_number(struct work *work, int index, int place, struct number_source *number)
{
    const struct family *family = work->tape->entries.items[index].family;
    const struct argument *argument = &family->arguments[place];
    const char *problem = argument->kind == ARGUMENT_ARRAY      ? "is an array, which is a source by itself"
                          : !argument_has_floats(argument)      ? "was given no float"
                          : work->entries[index].numbers[place] ? "is named by two of the sources"
                                                                : NULL;
    bool is_scalar = argument->kind == ARGUMENT_SCALAR;
    int count = is_scalar ? 1 + type_is_complex(argument->type) : argument_fact_count(argument);
    if (!problem && number->count && (number->count != count || number->is_scalar != is_scalar))
        problem = "has another type than in an earlier launch";
    if (problem)
        REFUSE(work, NULL, "'%s' of '%s' %s", family->model->arguments[place].parameter, family->model->kernel,
               problem);
    number->count = count;
    number->is_scalar = is_scalar;
    work->entries[index].numbers[place] = number;
}

static struct number_source *take_number(struct work *work, const char *name)
{
    struct number_source *number = NEW(&work->arena, struct number_source);
    struct address address;
    if (!failure_admits(name, "parameter's name", &work->failure) || !address_parse(&address, name, &work->failure))
        return number;
    struct map kernels = {0};
    number->name = name;
    for (int index = 0; index < work->tape->entries.count; index++) {
        const struct family *family = work->tape->entries.items[index].family;
        int place = family ? address_find(&address, family) : -1;
        if (place >= 0) {
            match_number(work, index, place, number);
            map_put(&work->arena, &kernels, family->model->kernel, number);
        }
    }
    for (int index = 0; address.index < 0 && index < work->tape->entries.count; index++) {
        const struct family *family = work->tape->entries.items[index].family;
        if (family && !family->driver && map_get(&kernels, family->model->kernel) && address_find(&address, family) < 0)
            REFUSE(work, "pass it to each, since a default is compiled in", "some launches of '%s' were not given '%s'",
                   family->model->kernel, address.name);
    }
    if (!number->count && work->tape->has_empty_work)
        *number = (struct number_source){.name = name, .count = 1, .is_scalar = true};
    else if (!work->failure)
        address_check_found(&address, "tape", &work->failure);
    return number;
}

/* As the program sees it: one real or complex number, or a line of real ones. Its image has room for two at least. */
static struct use use_of_number(const struct work *work, const struct number_source *number)
{
    krn_type real = work_number_type(work);
    krn_type type = number->is_scalar && number->count == 2 ? type_promote(real, KRN_COMPLEX64) : real;
    return (struct use){
        .stretch = {.end = (uint64_t)((number->count + 1) * type_size(real))},
        .layout = {type_size(type), !number->is_scalar, {number->is_scalar ? 0 : number->count}, {!number->is_scalar}},
        .type = type};
}

static void take_ends(struct work *work, struct query *query)
{
    query->output_ends = NEW_ARRAY(&work->arena, struct end, query->output_count);
    query->source_ends = NEW_ARRAY(&work->arena, struct end, query->source_count);
    for (size_t i = 0; i < query->output_count; i++)
        query->output_ends[i].use = take_array(work, &query->outputs[i], "output", i);
    for (size_t i = 0; i < query->source_count; i++)
        if (query->sources[i].kind != KRN_ARG_PARAMETER)
            query->source_ends[i].use = take_array(work, &query->sources[i], "source", i);
    if (work->failure)
        return;
    open_entries(work);
    for (size_t i = 0; i < query->output_count; i++) {
        struct region_work *region = region_root(query->output_ends[i].use.region)->work;
        region->is_useful = region->has_shadow = true;
    }
    for (size_t i = 0; !work->failure && i < query->source_count; i++) {
        struct end *end = &query->source_ends[i];
        if (end->use.region) {
            region_root(end->use.region)->work->is_source = region_root(end->use.region)->work->is_varied = true;
        } else {
            end->number = take_number(work, query->sources[i].as.text);
            end->use = use_of_number(work, end->number);
        }
    }
}

/* A kernel may leave elements alone, and so may an array operation that takes indices or a mask. */
static bool writes_every_element(const struct entry *entry)
{
    bool does = !entry->family || entry->family->driver;
    for (int i = 0; i < entry->use_count; i++)
        does &= use_has_floats(&entry->uses[i]);
    return does;
}

/* Whether the tape itself gave the array its first values: it was made there, or all of it is overwritten first. */
static bool starts_on_tape(const krn_tape *tape, const struct use *source)
{
    for (const struct entry *entry = tape->entries.items; entry < tape->entries.items + tape->entries.count; entry++) {
        const struct use *first = NULL;
        for (const struct use *use = entry->uses; use < entry->uses + entry->use_count; use++)
            if ((use->reads || (use->writes && !first)) && stretches_meet(use->stretch, source->stretch) &&
                region_root(use->region) == region_root(source->region))
                first = use;
        if (first)
            return !first->reads &&
                   (first->was_blank || (writes_every_element(entry) && layout_is_packed(&first->layout) &&
                                         stretch_holds(first->stretch, source->stretch)));
    }
    return false;
}

static void check_starts(struct work *work, const struct query *query)
{
    for (size_t i = 0; i < query->source_count; i++)
        if (!query->source_ends[i].number && starts_on_tape(work->tape, &query->source_ends[i].use))
            REFUSE(work, "make and fill it before the tape begins, or name what it was computed from",
                   "source %zu got its values on the tape, and a derivative is by those that it had before", i + 1);
}

/* A source that reaches no output is more often a mistake than a derivative of zero. */
static void check_paths(struct work *work, const struct query *query)
{
    static const char hint[] = "values that pass through the host or another library leave the tape";
    for (size_t i = 0; i < query->output_count; i++) {
        const struct use *use = &query->output_ends[i].use;
        const struct region_work *region = region_root(use->region)->work;
        if (region->last_write < 0 && !region->is_source && stretch_bytes(use->stretch))
            REFUSE(work, NULL, "output %zu is an array that nothing on the tape writes", i + 1);
    }
    for (size_t i = 0; i < query->source_count; i++) {
        const struct end *end = &query->source_ends[i];
        if (end->number && !end->number->is_useful)
            REFUSE(work, hint, "no launch on the tape leads from '%s' to an output", end->number->name);
        else if (!end->number && !region_root(end->use.region)->work->is_useful && stretch_bytes(end->use.stretch))
            REFUSE(work, hint, "no launch on the tape leads from source %zu to an output", i + 1);
    }
}

/* ---- Seeds and directions ---- */

/* An array that lies just as the use does, and fills its region, serves as it is. */
static struct image *borrow_whole(struct work *work, const struct use *use, const krn_arg *value)
{
    const krn_array *array = value->kind == KRN_ARG_ARRAY ? value->as.array : NULL;
    if (!array || !use->region || array->memory->host || array->memory->device != work->queue->root ||
        memory_hindrance(array->memory) || array->memory->type != use->type || use->record ||
        !layouts_lie_alike(&array->layout, &use->layout) || !layout_is_packed(&use->layout) ||
        !stretch_holds(use->stretch, region_root(use->region)->stretch))
        return NULL;
    return image_borrow(work, use->stretch, (struct buffer_place){array->memory, array->offset});
}

static void add_value(struct work *work, struct image **image, const struct use *use, krn_arg value, const char *what,
                      size_t index)
{
    bool is_first = !*image;
    const struct region *region = use->region ? region_root(use->region) : NULL;
    struct layout layout = value.kind == KRN_ARG_ARRAY && value.as.array ? value.as.array->layout : use->layout;
    char text[32];
    snprintf(text, sizeof text, "%s %zu", what, index + 1);
    krn_type type = value.kind == KRN_ARG_ARRAY && value.as.array ? value.as.array->memory->type : (krn_type)value.type;
    if (type_is_complex(type) && type_is_float(use->type))
        REFUSE(work, NULL, "%s is complex, and its array is real", text);
    if (work->failure || !layout_broadcast(&layout, &use->layout, text, &work->failure) ||
        (is_first && (*image = borrow_whole(work, use, &value))))
        return;
    if (is_first)
        *image = image_new(work, region ? region->stretch : use->stretch, region, true);
    else
        image_own(work, image);
    if (!is_first && !use->record)
        image_add(work, *image, use, value);
    else if (!work->failure)
        krn_assign(work->queue, image_view(work, *image, use), value, &work->failure);
}

static void set_seeds(struct work *work, const struct query *query)
{
    for (size_t i = 0; i < query->output_count; i++) {
        const struct use *use = &query->output_ends[i].use;
        char shape[LAYOUT_TEXT_SIZE];
        if (!query->seeds && (layout_bytes(&use->layout) != use->layout.element_size || !type_is_float(use->type)))
            REFUSE(work, "sum it on the tape, or give a seed that weights its elements; a seed of 1 gives their sum",
                   "output %zu is not one real number, but %s of the shape %s", i + 1,
                   use->record ? "records" : krn_type_name(use->type),
                   layout_text(use->layout.rank, use->layout.shape, shape));
        add_value(work, &region_root(use->region)->work->shadow, use, query->seeds ? query->seeds[i] : krn_i64(1),
                  "seed", i);
    }
}

static void set_sources(struct work *work, const struct query *query)
{
    for (size_t i = 0; i < query->source_count; i++) {
        const struct end *end = &query->source_ends[i];
        if (end->number && query->is_reverse)
            end->number->sums = image_new(work, end->use.stretch, NULL, true);
        if (query->has_tangents)
            add_value(work, end->number ? &end->number->direction : &region_root(end->use.region)->work->start,
                      &end->use, query->directions[i], "direction", i);
    }
}

/* ---- Results ---- */

/* The image itself, where it is the whole array and nothing else needs it. It may be NULL for zeros. */
static krn_array *hand_over(struct work *work, struct image *image, const struct use *use)
{
    const struct region *region = use->region ? region_root(use->region) : NULL;
    image = image ? image : image_new(work, region ? region->stretch : use->stretch, region, true);
    if (work->failure)
        return NULL;
    struct memory *memory = image->place.memory;
    if (!region || image->is_borrowed || image->is_handed_over || image->place.offset || memory->type != use->type ||
        use->record || !layout_is_packed(&use->layout) || !stretch_holds(use->stretch, image->stretch))
        return operation_copy(work->queue, image_view(work, image, use), &work->failure);
    image->is_handed_over = true;
    return array_keep((krn_array){.memory = memory_retain(memory), .layout = layout_packed(&use->layout)},
                      &work->failure);
}

static void answer(struct work *work, struct query *query)
{
    take_ends(work, query);
    if (work->failure)
        return;
    flow_find(work);
    check_starts(work, query);
    if (!work->tape->has_empty_work)
        check_paths(work, query);
    if (query->is_reverse) {
        flow_plan_adjoints(work);
        spares_find_lineages(work);
        set_seeds(work, query);
    }
    set_sources(work, query);
    if (!query->is_reverse) {
        for (size_t i = 0; i < query->output_count; i++)
            region_root(query->output_ends[i].use.region)->work->is_wanted = true;
        replay_forward(work);
        for (size_t i = 0; !work->failure && i < query->output_count; i++) {
            const struct use *use = &query->output_ends[i].use;
            query->results[i] = hand_over(work, (*region_value(work, region_root(use->region)))->twin, use);
        }
        return;
    }
    replay_backward(work);
    for (size_t i = 0; !work->failure && i < query->source_count; i++) {
        const struct end *end = &query->source_ends[i];
        struct image *image = end->number ? end->number->sums : region_root(end->use.region)->work->shadow;
        query->results[i] = hand_over(work, image && query->has_tangents ? image->twin : image, &end->use);
    }
}

static void attempt(struct work *work, struct query *query)
{
    work->arena.escape = work->scratch.escape = work->tape->arena.escape = &work->escape;
    if (!setjmp(work->escape))
        answer(work, query);
    else if (!work->failure)
        error_out_of_memory(&work->failure);
}

static bool is_ready(const krn_tape *tape, const struct query *query, krn_error **error)
{
    if (!failure_admits(tape, "tape", error) || !failure_admits(query->outputs, "list of outputs", error) ||
        !failure_admits(query->sources, "list of sources", error) ||
        !failure_admits(query->results, "place for the results", error) ||
        (query->has_tangents && !failure_admits(query->directions, "list of directions", error)))
        return false;
    if (tape->state != TAPE_ENDED)
        error_at(error, KRN_ERROR_ARGUMENT, NULL, "end it first", "the tape is still recording");
    else if (tape->has_failed)
        error_set(error, KRN_ERROR_ARGUMENT, "the tape has no derivatives, since a kernel has failed");
    else if (tape->failure)
        error_at(error, KRN_ERROR_ARGUMENT, NULL,
                 *krn_error_part(tape->failure, 0, KRN_PART_HINT) ? krn_error_part(tape->failure, 0, KRN_PART_HINT)
                                                                  : NULL,
                 "%s", failure_reason(tape->failure));
    else
        return !tape_refuses(tape->queue, "a derivative", error) &&
               recording_check_wait(tape->queue, "a derivative", NULL, error) == KRN_OK &&
               (!tape->may_have_failed || krn_wait(tape->queue, error) == KRN_OK);
    return false;
}

static krn_status derive(krn_tape *tape, struct query query, krn_error **error)
{
    size_t count = query.is_reverse ? query.source_count : query.output_count;
    krn_error *failure = NULL;
    for (size_t i = 0; query.results && i < count; i++)
        query.results[i] = NULL;
    if (error_pending(error))
        return failure_refusal(error);
    if (!is_ready(tape, &query, &failure))
        return failure_hand_over(failure, error);
    struct work work = {.tape = tape, .queue = tape->queue, .has_tangents = query.has_tangents};
    attempt(&work, &query);
    for (int i = 0; i < work.images.count; i++)
        tape_release(tape, &work.images.items[i]->place);
    for (size_t i = 0; work.failure && i < count; i++) {
        krn_array_free(query.results[i]);
        query.results[i] = NULL;
    }
    arena_free(&work.arena);
    arena_free(&work.scratch);
    return failure_hand_over(work.failure, error);
}

krn_status krn_tape_gradient(krn_tape *tape, const krn_arg *outputs, size_t output_count, const krn_arg *seeds,
                             const krn_arg *sources, size_t source_count, krn_array **gradients, krn_error **error)
{
    return derive(
        tape,
        (struct query){outputs, seeds, sources, NULL, output_count, source_count, true, false, gradients, NULL, NULL},
        error);
}

krn_status krn_tape_tangent(krn_tape *tape, const krn_arg *outputs, size_t output_count, const krn_arg *sources,
                            size_t source_count, const krn_arg *directions, krn_array **tangents, krn_error **error)
{
    return derive(tape,
                  (struct query){outputs, NULL, sources, directions, output_count, source_count, false, true, tangents,
                                 NULL, NULL},
                  error);
}

krn_status krn_tape_hessian_product(krn_tape *tape, const krn_arg *outputs, size_t output_count, const krn_arg *seeds,
                                    const krn_arg *sources, size_t source_count, const krn_arg *directions,
                                    krn_array **products, krn_error **error)
{
    return derive(tape,
                  (struct query){outputs, seeds, sources, directions, output_count, source_count, true, true, products,
                                 NULL, NULL},
                  error);
}
