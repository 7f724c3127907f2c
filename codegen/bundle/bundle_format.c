/* One function for each structure both writes and reads it, so that the two cannot drift apart. Reading checks every
 * number against the range that the runtime relies on. */
#include <stdlib.h>

#include "codegen/bundle/bundle.h"

#define MAGIC "krn\x1A"

/* The bytes hold these values, so none may be renumbered. */
_Static_assert(QUESTION_DISJOINT == 8 && FORMULA_AGREE == 9 && PARAMETER_STATE == 5 && ARGUMENT_ARRAY == 1 &&
                   ARGUMENT_STRUCT == 4 && ARGUMENT_VECTOR == 5 && LANGUAGE_OPENCL == 1 && FACT_ARGUMENTS == 7 &&
                   ARRAY_SHAPE == 2 && FAULT_WORDS == 20 && SMALL_LIMIT == 1 << 30 && STATE_HEAD_BYTES == 16 &&
                   STATE_ALIGNMENT == 16 && PLACE_ENDED == -1 && PLAN_LETTER == 'A' && PLAN_ASSIGNS_SHADOW == 16 &&
                   PLAN_STEERS == 32 && SCRATCH_FOR_STACKS == 3,
               "a change here needs a new BUNDLE_VERSION, and a way to read the old one");

enum { MOST_ITEMS = 1 << 16 };

struct stream {
    struct arena *arena;
    struct text *out; /* NULL when reading */
    const unsigned char *at, *end;
    int version;
    bool is_cached; /* so it holds what only this build of krn will read */
};

static void require(const struct stream *stream, bool holds)
{
    if (!holds && !stream->out)
        longjmp(*stream->arena->escape, ARENA_ABANDONED);
}

/* The sign goes last, and then seven bits go in each byte, lowest first. */
static int64_t number(struct stream *stream, int64_t value, int64_t lowest, int64_t highest)
{
    uint64_t bits = stream->out ? (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0) : 0;
    for (int shift = 0, more = 1; more; shift += 7) {
        if (stream->out) {
            more = bits >> shift > 127;
            text_append(stream->out, &(char){(char)((bits >> shift & 127) | (unsigned)more << 7)}, 1);
        } else {
            require(stream, stream->at < stream->end && shift < 64);
            more = *stream->at >> 7;
            bits |= (uint64_t)(*stream->at++ & 127) << shift;
        }
    }
    value = (int64_t)(bits >> 1 ^ -(bits & 1));
    require(stream, value >= lowest && value <= highest);
    return value;
}

#define NUMBER(stream, place, lowest, highest) \
    ((place) = (__typeof__(place))number(stream, (int64_t)(place), lowest, highest))
#define FLAG(stream, place) NUMBER(stream, place, 0, 1)

/* Their count, and when reading room for them. Each takes a byte at least. */
#define ITEMS(stream, items, count) \
    (NUMBER(stream, count, 0, \
            (stream)->out || (stream)->end - (stream)->at > MOST_ITEMS ? MOST_ITEMS : (stream)->end - (stream)->at), \
     (items) = (stream)->out ? (items) : arena_allocate((stream)->arena, sizeof *(items) * (size_t)(count)))

static void bytes(struct stream *stream, const void **data, size_t *size)
{
    NUMBER(stream, *size, 0, INT32_MAX);
    if (stream->out) {
        text_append(stream->out, *data, *size);
        return;
    }
    require(stream, *size <= (size_t)(stream->end - stream->at));
    *data = stream->at;
    stream->at += *size;
}

/* With its NUL, so that NULL has no bytes. */
static void optional_text(struct stream *stream, const char **text)
{
    const void *data = *text;
    size_t size = *text ? strlen(*text) + 1 : 0;
    bytes(stream, &data, &size);
    *text = size ? data : NULL;
    require(stream, !*text || !(*text)[size - 1]);
}

static void text(struct stream *stream, const char **text)
{
    optional_text(stream, text);
    require(stream, *text);
}

static void place(struct stream *stream, struct place *place)
{
    optional_text(stream, &place->file);
    optional_text(stream, &place->line_text);
    NUMBER(stream, place->line, 0, INT32_MAX);
    NUMBER(stream, place->column, 0, 1 << 24);
    NUMBER(stream, place->width, 0, 1 << 24);
}

static void record(struct stream *stream, const struct record **given, int depth);

static void field(struct stream *stream, struct record_field *field, size_t record_size, int depth)
{
    text(stream, &field->name);
    NUMBER(stream, field->offset, 0, INT32_MAX);
    NUMBER(stream, field->type, KRN_BOOL, stream->version == 1 ? KRN_COMPLEX128 : TYPE_COUNT - 1);
    NUMBER(stream, field->rank, 0, KRN_MAX_RANK);
    for (int axis = 0; axis < field->rank; axis++)
        NUMBER(stream, field->shape[axis], 0, INT32_MAX);
    if (field->type == KRN_RECORD)
        record(stream, &field->record, depth + 1);
    /* A field that fits keeps the count of a struct's numbers from overflowing. */
    int64_t bytes = (int64_t)field_element_size(field);
    for (int axis = 0; axis < field->rank; axis++)
        require(stream, !__builtin_mul_overflow(bytes, field->shape[axis], &bytes));
    require(stream, (size_t)bytes <= record_size);
}

static void record(struct stream *stream, const struct record **given, int depth)
{
    struct record *record =
        stream->out ? arena_copy(stream->arena, *given, sizeof **given) : NEW(stream->arena, struct record);
    *given = record;
    require(stream, depth <= RECORD_MOST_DEPTH);
    NUMBER(stream, record->size, 1, INT32_MAX);
    ITEMS(stream, record->fields, record->field_count);
    for (int i = 0; i < record->field_count; i++)
        field(stream, &record->fields[i], record->size, depth);
}

static void argument_type(struct stream *stream, struct argument *given)
{
    bool is_array = given->kind == ARGUMENT_ARRAY;
    NUMBER(stream, given->type, KRN_BOOL, TYPE_COUNT - 1);
    require(stream, is_array || (given->type == KRN_RECORD) == (given->kind == ARGUMENT_STRUCT));
    NUMBER(stream, given->rank, 0, is_array ? KRN_MAX_RANK : 0);
    if (given->type == KRN_RECORD)
        record(stream, &given->record, 1);
    if (given->kind == ARGUMENT_STRUCT)
        require(stream, record_number_count(given->record) <= STRUCT_MOST_NUMBERS);
    if (given->kind == ARGUMENT_VECTOR) {
        NUMBER(stream, given->width, 1, 16);
        require(stream, is_vector_width((size_t)given->width) && type_is_real(given->type));
    }
}

/* All else about an argument follows from its type. */
static void arguments(struct stream *stream, struct artifact *artifact)
{
    ITEMS(stream, artifact->given, artifact->argument_count);
    if (!stream->out)
        artifact->arguments = NEW_ARRAY(stream->arena, struct argument_use, artifact->argument_count);
    artifact->fact_count = FACT_ARGUMENTS;
    for (int i = 0; i < artifact->argument_count; i++) {
        struct argument *given = &artifact->given[i];
        struct argument_use *use = &artifact->arguments[i];
        text(stream, &use->parameter);
        NUMBER(stream, given->kind, ARGUMENT_SCALAR, stream->version == 1 ? ARGUMENT_ARRAY : ARGUMENT_VECTOR);
        require(stream, given->kind != ARGUMENT_TYPE && (given->kind != ARGUMENT_EXPRESSION || stream->is_cached));
        use->fact = artifact->fact_count;
        if (given->kind == ARGUMENT_EXPRESSION)
            continue;
        use->is_array = given->kind == ARGUMENT_ARRAY;
        argument_type(stream, given);
        use->rank = given->rank;
        NUMBER(stream, use->read, 0, use->is_array);
        NUMBER(stream, use->written, 0, use->is_array);
        use->element_size = given->record ? (int64_t)given->record->size : type_size(given->type);
        use->units = given->record ? use->element_size : 1 + type_is_complex(given->type);
        artifact->fact_count += argument_fact_count(given);
    }
}

static void parameter(struct stream *stream, struct parameter *parameter, int facts)
{
    NUMBER(stream, parameter->kind, PARAMETER_VALUE, stream->version == 1 ? PARAMETER_FAULT : PARAMETER_STATE);
    NUMBER(stream, parameter->type, parameter->kind == PARAMETER_VALUE, TYPE_COUNT - 1);
    require(stream, !parameter->type || type_is_real(parameter->type));
    NUMBER(stream, parameter->fact, 0, facts - 1);
    NUMBER(stream, parameter->divisor, 0, INT32_MAX);
    bytes(stream, &parameter->data, &parameter->data_size);
}

static void assumption(struct stream *stream, struct assumption *assumption, int facts)
{
    NUMBER(stream, assumption->question, QUESTION_EQUALS, QUESTION_DISJOINT);
    FLAG(stream, assumption->answer);
    if (stream->version == 1)
        assumption->is_required = true;
    else
        FLAG(stream, assumption->is_required);
    NUMBER(stream, assumption->fact, 0, facts - 1);
    bool names_fact = assumption->question == QUESTION_SAME;
    NUMBER(stream, assumption->number, names_fact || assumption->question == QUESTION_MULTIPLE ? 0 : INT64_MIN,
           names_fact ? facts - 1 : INT64_MAX);
}

static void formula(struct stream *stream, struct formula *formula, int facts)
{
    ITEMS(stream, formula->steps, formula->count);
    require(stream, formula->count <= FORMULA_LONGEST);
    for (int i = 0; i < formula->count; i++) {
        struct formula_step *step = &formula->steps[i];
        NUMBER(stream, step->kind, FORMULA_NUMBER, FORMULA_AGREE);
        NUMBER(stream, step->operand, step->kind == FORMULA_FACT ? 0 : INT64_MIN,
               step->kind == FORMULA_FACT ? facts - 1 : INT64_MAX);
    }
}

static void plan(struct stream *stream, struct launch_plan *plan, int facts)
{
    FLAG(stream, plan->rules.has_size);
    FLAG(stream, plan->rules.has_block);
    FLAG(stream, plan->rules.needs_whole_blocks);
    if (stream->version > 1)
        FLAG(stream, plan->rules.fits_block_to_size);
    optional_text(stream, &plan->rules.no_size_reason);
    plan->rules.no_size_reason =
        plan->rules.no_size_reason || stream->out ? plan->rules.no_size_reason : "it has no size";
    NUMBER(stream, plan->rules.private_bytes, 0, INT32_MAX);
    if (stream->version > 1) {
        NUMBER(stream, plan->tail.bytes, 0, INT32_MAX);
        NUMBER(stream, plan->tail.grain, 0, 8);
        NUMBER(stream, plan->tail.limit, 0, INT32_MAX);
    }
    FLAG(stream, plan->remapped);
    for (int axis = 0; axis < 3; axis++) {
        formula(stream, &plan->rules.size[axis], facts);
        formula(stream, &plan->rules.block[axis], facts);
        NUMBER(stream, plan->axes[axis].logical_axis, 0, 2);
        NUMBER(stream, plan->axes[axis].block, plan->remapped, 1 << 16);
        NUMBER(stream, plan->axes[axis].covered, plan->remapped && !stream->is_cached, INT32_MAX);
        NUMBER(stream, plan->axes[axis].most, 0, INT32_MAX);
    }
}

/* Only a kernel with a state has any. */
static void rounds(struct stream *stream, struct artifact *artifact)
{
    bool has_state = false;
    for (int i = 0; i < artifact->parameter_count; i++)
        has_state |= artifact->parameters[i].kind == PARAMETER_STATE;
    if (!has_state)
        return;
    require(stream, artifact->cooperative && artifact->target.language == LANGUAGE_OPENCL);
    NUMBER(stream, artifact->plan.rounds.thread_bytes, sizeof(int32_t), INT32_MAX);
    NUMBER(stream, artifact->plan.rounds.block_bytes, 0, INT32_MAX);
    NUMBER(stream, artifact->plan.rounds.count, 0, MOST_ITEMS);
}

static void artifact(struct stream *stream, struct artifact *artifact)
{
    NUMBER(stream, artifact->target.language, LANGUAGE_CUDA, LANGUAGE_OPENCL);
    FLAG(stream, artifact->target.is_cpu);
    text(stream, &artifact->kernel);
    place(stream, &artifact->place);
    text(stream, &artifact->entry);
    text(stream, &artifact->source);
    FLAG(stream, artifact->fast_math);
    FLAG(stream, artifact->cooperative);
    FLAG(stream, artifact->prints);
    FLAG(stream, artifact->tangled);
    NUMBER(stream, artifact->max_registers, 0, 255);
    NUMBER(stream, artifact->static_shared_bytes, 0, INT32_MAX);
    NUMBER(stream, artifact->private_bytes, 0, INT32_MAX);
    arguments(stream, artifact);
    ITEMS(stream, artifact->parameters, artifact->parameter_count);
    for (int i = 0; i < artifact->parameter_count; i++)
        parameter(stream, &artifact->parameters[i], artifact->fact_count);
    ITEMS(stream, artifact->assumptions, artifact->assumption_count);
    for (int i = 0; i < artifact->assumption_count; i++)
        assumption(stream, &artifact->assumptions[i], artifact->fact_count);
    ITEMS(stream, artifact->fault_sites, artifact->fault_site_count);
    for (int i = 0; i < artifact->fault_site_count; i++) {
        place(stream, &artifact->fault_sites[i].place);
        text(stream, &artifact->fault_sites[i].message);
        if (stream->version > 1)
            optional_text(stream, &artifact->fault_sites[i].exception);
    }
    plan(stream, &artifact->plan, artifact->fact_count);
    FLAG(stream, artifact->is_general);
    if (stream->version > 1) {
        FLAG(stream, artifact->is_fused);
        FLAG(stream, artifact->has_lines);
        FLAG(stream, artifact->is_debuggable);
        FLAG(stream, artifact->is_repeatable);
        text(stream, &artifact->schedule);
        rounds(stream, artifact);
    }
}

static void variant(struct stream *stream, struct bundle_variant *variant)
{
    artifact(stream, &variant->artifact);
    ITEMS(stream, variant->images.items, variant->images.count);
    for (int i = 0; i < variant->images.count; i++) {
        struct bundle_image *image = &variant->images.items[i];
        NUMBER(stream, image->architecture, 0, 999);
        bytes(stream, &image->data, &image->size);
        /* The driver wants it aligned, and PTX with a NUL after it. */
        image->data = stream->out ? image->data : arena_string(stream->arena, image->data, image->size);
    }
}

static void reach(struct stream *stream, struct reach *reach, int facts)
{
    ITEMS(stream, reach->steps.items, reach->steps.count);
    require(stream, reach->steps.count <= REACH_MOST_STEPS);
    for (int i = 0; i < reach->steps.count; i++) {
        struct reach_step *step = &reach->steps.items[i];
        NUMBER(stream, step->kind, REACH_UNKNOWN, REACH_EQUAL);
        NUMBER(stream, step->type, KRN_BOOL, KRN_UINT64);
        for (int j = 0; step->kind > REACH_FACT && j < 2 + (step->kind == REACH_SELECT); j++)
            NUMBER(stream, step->operands[j], 0, i - 1);
        if (step->kind == REACH_NUMBER || step->kind == REACH_FACT)
            NUMBER(stream, step->number, step->kind == REACH_FACT ? 0 : INT64_MIN,
                   step->kind == REACH_FACT ? facts - 1 : INT64_MAX);
    }
    ITEMS(stream, reach->accesses.items, reach->accesses.count);
    require(stream, reach->accesses.count <= REACH_MOST_ACCESSES);
    for (int i = 0; i < reach->accesses.count; i++) {
        struct reach_access *access = &reach->accesses.items[i];
        NUMBER(stream, access->fact, 0, facts - 1);
        NUMBER(stream, access->condition, 0, reach->steps.count - 1);
        NUMBER(stream, access->offset, 0, reach->steps.count - 1);
        NUMBER(stream, access->unit, 1, 16);
        NUMBER(stream, access->bytes, 1, 16);
        FLAG(stream, access->writes);
        place(stream, &access->place);
    }
}

static bool take_same_arguments(const struct artifact *one, const struct artifact *other)
{
    bool same = one->argument_count == other->argument_count;
    for (int i = 0; same && i < one->argument_count; i++)
        same = one->given[i].kind == other->given[i].kind &&
               argument_fact_count(&one->given[i]) == argument_fact_count(&other->given[i]);
    return same;
}

static void variants(struct stream *stream, struct bundle_kernel *kernel)
{
    ITEMS(stream, kernel->variants.items, kernel->variants.count);
    require(stream, kernel->variants.count > 0);
    for (int i = 0; i < kernel->variants.count; i++) {
        variant(stream, &kernel->variants.items[i]);
        require(stream, take_same_arguments(&kernel->variants.items[0].artifact, &kernel->variants.items[i].artifact));
    }
}

/* A tape takes the plan's word for what it must allocate. */
static bool is_sound(const struct bundle_adjoint *adjoint, const struct artifact *source)
{
    struct adjoint_plan plan;
    if (!adjoint_plan_read(adjoint->plan, &plan) || plan.part_count != adjoint->parts.count ||
        plan.argument_count != source->argument_count)
        return false;
    for (int i = 0; i < plan.scratch_count; i++) {
        int type = plan.scratch_types[i] - PLAN_LETTER;
        if (type < KRN_BOOL || type >= TYPE_COUNT || !type_is_real((krn_type)type))
            return false;
    }
    const char *counts = memchr(plan.parts, ADJOINT_COUNT, (size_t)plan.part_count);
    return !counts || plan.scratch_count >= SCRATCH_FOR_STACKS;
}

static void adjoint(struct stream *stream, struct bundle_adjoint *adjoint, const struct artifact *source)
{
    optional_text(stream, &adjoint->refusal.message);
    if (adjoint->refusal.message) {
        optional_text(stream, &adjoint->refusal.hint);
        place(stream, &adjoint->refusal.place);
    }
    optional_text(stream, &adjoint->plan);
    if (!adjoint->plan)
        return;
    ITEMS(stream, adjoint->parts.items, adjoint->parts.count);
    require(stream, is_sound(adjoint, source));
    for (int i = 0; i < adjoint->parts.count; i++)
        variants(stream, &adjoint->parts.items[i]);
}

static void kernels(struct stream *stream, struct bundle *bundle)
{
    ITEMS(stream, bundle->kernels.items, bundle->kernels.count);
    for (int i = 0; i < bundle->kernels.count; i++) {
        struct bundle_kernel *kernel = &bundle->kernels.items[i];
        text(stream, &kernel->entry.name);
        NUMBER(stream, kernel->entry.line, 0, INT32_MAX);
        variants(stream, kernel);
        const struct artifact *first = &kernel->variants.items[0].artifact;
        if (stream->version > 1)
            reach(stream, &kernel->reach, first->fact_count);
        for (size_t language = 0; stream->version > 1 && language < COUNT_OF(kernel->adjoints); language++)
            adjoint(stream, &kernel->adjoints[language], first);
        if (!stream->out)
            PUSH(stream->arena, bundle->entries, kernel->entry);
    }
}

void bundle_write(struct bundle *bundle, struct text *bytes)
{
    struct stream stream = {.arena = bytes->arena, .out = bytes, .version = BUNDLE_VERSION};
    text_add(bytes, MAGIC);
    number(&stream, BUNDLE_VERSION, 0, 0);
    kernels(&stream, bundle);
}

static krn_status read_into(struct bundle *bundle, const unsigned char *data, size_t size, krn_error **error)
{
    jmp_buf escape;
    bundle->arena = (struct arena){.escape = &escape, .limit = 64 * size + (1 << 20)};
    switch (setjmp(escape)) {
    case 0:
        break;
    case ARENA_OUT_OF_MEMORY:
        return error_out_of_memory(error);
    default:
        return error_set(error, KRN_ERROR_FILE, "the built kernels are damaged: run krn build again");
    }
    if (size < strlen(MAGIC) || memcmp(data, MAGIC, strlen(MAGIC)) != 0)
        return error_set(error, KRN_ERROR_FILE, "the data is not the output of krn build");
    struct stream stream = {.arena = &bundle->arena, .at = data + strlen(MAGIC), .end = data + size};
    int64_t version = number(&stream, 0, 1, INT32_MAX);
    if (version > BUNDLE_VERSION)
        return error_at(error, KRN_ERROR_UNSUPPORTED, NULL, "link with a later libkrn",
                        "the kernels were built in format %d, and krn " KRN_VERSION " reads formats up to %d",
                        (int)version, BUNDLE_VERSION);
    stream.version = (int)version;
    kernels(&stream, bundle);
    require(&stream, stream.at == stream.end);
    return KRN_OK;
}

struct bundle *bundle_read(const void *data, size_t size, krn_error **error)
{
    struct bundle *bundle = calloc(1, sizeof *bundle);
    if (!bundle)
        error_out_of_memory(error);
    else if (read_into(bundle, data, size, error) == KRN_OK)
        return bundle;
    bundle_free(bundle);
    return NULL;
}

/* ---- The disk cache ---- */

static void stored_variant(struct stream *stream, struct stored_variant *variant)
{
    struct artifact *own = &variant->artifact;
    FLAG(stream, variant->has_won);
    NUMBER(stream, variant->size_class, INT64_MIN, INT64_MAX);
    artifact(stream, own);
    optional_text(stream, &own->why_untunable);
    NUMBER(stream, own->result_type, TYPE_NONE, TYPE_COUNT - 1);
    ITEMS(stream, own->findings, own->finding_count);
    for (int i = 0; i < own->finding_count; i++) {
        NUMBER(stream, own->findings[i].question, PATH_IS_FILE, PATH_CONTENTS);
        text(stream, &own->findings[i].path);
        optional_text(stream, &own->findings[i].answer);
    }
}

static void stored_variants(struct stream *stream, struct stored_variants *variants)
{
    stream->version = BUNDLE_VERSION;
    stream->is_cached = true;
    ITEMS(stream, variants->list.items, variants->list.count);
    for (int i = 0; i < variants->list.count; i++)
        stored_variant(stream, &variants->list.items[i]);
}

void stored_variants_write(struct stored_variants *variants, struct text *bytes)
{
    stored_variants(&(struct stream){.arena = bytes->arena, .out = bytes}, variants);
}

struct stored_variants stored_variants_read(struct arena *arena, const void *data, size_t size)
{
    struct stream stream = {.arena = arena, .at = data, .end = (const unsigned char *)data + size};
    struct stored_variants variants = {0};
    stored_variants(&stream, &variants);
    variants.list.capacity = variants.list.count;
    require(&stream, stream.at == stream.end);
    return variants;
}
