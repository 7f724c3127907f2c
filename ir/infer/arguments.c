/* The kernel's arguments and their facts. */
#include "ir/infer/inference.h"

static bool may_be_argument(struct declared_type type)
{
    return type.rank + (type.width > 0) <= KRN_MAX_RANK && (type.element != KRN_RECORD || type.record) &&
           (type.rank || !type.class || record_number_count(type.record) <= STRUCT_MOST_NUMBERS);
}

static bool type_written(struct frontend *frontend, const struct object *object, struct declared_type *type)
{
    return object && type_from_object(frontend_unquote_type(frontend, object), type);
}

/* NULL if the parameter has none. */
static const struct object *annotation_of(struct frontend *frontend, const struct function_object *function, int index)
{
    const struct node *annotation =
        node_child(node_child(node_child(function_header(frontend, function), 0), index), 0);
    return annotation ? frontend_evaluate(frontend, function->closure, annotation) : NULL;
}

/* The type that the file declares for a parameter, by signature or by annotation. */
static bool declared_for(struct frontend *frontend, const struct function_object *function, int index,
                         struct declared_type *type)
{
    const struct object *signature = function->marks.signatures ? function->marks.signatures->tuple.items[0] : NULL;
    const struct object *object = signature && index + 1 < signature->tuple.count
                                      ? signature->tuple.items[index + 1]
                                      : annotation_of(frontend, function, index);
    return type_written(frontend, object, type) && may_be_argument(*type);
}

/* NULL if it has none. Which of several signatures applies is known only later. */
static const struct class_object *class_declared_for(struct frontend *frontend, const struct function_object *function,
                                                     const char *name)
{
    const struct node *parameters = node_child(function_header(frontend, function), 0);
    const struct object *signatures = function->marks.signatures;
    struct declared_type type;
    for (int i = 0; i < parameters->children.count; i++) {
        if (!text_equal(node_child(parameters, i)->text, name))
            continue;
        if (type_written(frontend, annotation_of(frontend, function, i), &type) && type_class(type))
            return type_class(type);
        if (signatures && signatures->tuple.count == 1 && declared_for(frontend, function, i, &type))
            return type_class(type);
    }
    return NULL;
}

bool infer_is_fully_typed(struct frontend *frontend, const struct function_object *function)
{
    const struct node *header = function_header(frontend, function);
    struct declared_type type;
    for (int i = 0; header && i < node_child(header, 0)->children.count; i++)
        if (!declared_for(frontend, function, i, &type) && !node_child(node_child(node_child(header, 0), i), 1))
            return false;
    return header;
}

enum { LARGE_SAMPLE_BITS = 24 };

struct preparation {
    struct kernel *kernel;
    LIST(struct argument) arguments;
    LIST(int64_t) facts;
    LIST(const int64_t *) stated_shapes; /* of each argument */
};

/* Makes up an argument of a type: an aligned array of its own, with no layout beyond what the type says. */
static void add_sample(struct preparation *preparation, const char *name, struct declared_type type)
{
    struct arena *arena = preparation->kernel->arena;
    const struct request *request = preparation->kernel->request;
    int rank = type.rank + (type.rank && type.width);
    bool is_struct = !rank && (type.class || record_time_name(type.record)),
         is_array = rank || (type.record && !is_struct);
    int64_t *stated = NEW_ARRAY(arena, int64_t, rank);
    for (int axis = 0; axis < rank; axis++)
        stated[axis] = axis == type.rank ? type.width : type.shape ? type.shape[axis] : -1;
    PUSH(arena, preparation->stated_shapes, stated);
    if (is_struct || (!rank && type.width)) {
        struct argument sample = {.kind = is_struct ? ARGUMENT_STRUCT : ARGUMENT_VECTOR,
                                  .name = name,
                                  .type = type.element,
                                  .is_sample = true,
                                  .width = type.width,
                                  .record = type.record};
        PUSH(arena, preparation->arguments, sample);
        for (int i = 0; i < argument_fact_count(&sample); i++)
            PUSH(arena, preparation->facts, 0);
        return;
    }
    PUSH(arena, preparation->arguments,
         (struct argument){.kind = is_array ? ARGUMENT_ARRAY : ARGUMENT_SCALAR,
                           .name = name,
                           .type = type.element,
                           .is_sample = true,
                           .rank = rank,
                           .record = type.record});
    bool is_cuda = request->target->language == LANGUAGE_CUDA;
    int64_t place = is_array ? (int64_t)preparation->arguments.count << 44 : 0, shape[KRN_MAX_RANK + 1],
            strides[KRN_MAX_RANK + 1];
    PUSH(arena, preparation->facts, is_cuda ? 0 : place);
    PUSH(arena, preparation->facts, is_cuda ? place : 0);
    int64_t stride = type.width ? type.width : 1;
    shape[type.rank] = stride;
    strides[type.rank] = 1;
    for (int i = 0; i < type.rank; i++) {
        int axis = type.order == 'F' ? i : type.rank - 1 - i;
        int64_t launched = request->purpose == PURPOSE_LAUNCH ? preparation->facts.items[FACT_SIZE + i % 3] : 0;
        shape[axis] = launched > 32 && type.rank <= 2 ? launched : type.rank <= 2 ? 1024 : type.rank <= 4 ? 64 : 8;
        if (request->samples && launched <= 32)
            shape[axis] = ((int64_t)1 << LARGE_SAMPLE_BITS / type.rank) + (request->samples == SAMPLES_RAGGED);
        shape[axis] = stated[axis] > 0 ? stated[axis] : shape[axis];
        /* What is built ahead of time is mostly called with plain arrays. */
        strides[axis] = stride = type.order == 'A' && !request->samples ? stride + 2 : stride;
        stride *= shape[axis];
    }
    for (int i = 0; i < 2 * rank; i++)
        PUSH(arena, preparation->facts, i < rank ? shape[i] : strides[i - rank]);
}

static bool add_given(struct preparation *preparation, struct frontend *frontend, const struct argument *argument,
                      const int64_t *facts)
{
    struct declared_type type;
    if (argument->kind != ARGUMENT_TYPE) {
        PUSH(frontend->arena, preparation->arguments, *argument);
        PUSH(frontend->arena, preparation->stated_shapes, NULL);
        for (int i = 0; i < argument_fact_count(argument); i++)
            PUSH(frontend->arena, preparation->facts, facts[i]);
        return true;
    }
    const struct object *object = frontend_evaluate_type_text(frontend, argument->text);
    if (!type_from_object(object, &type) || !may_be_argument(type)) {
        report_add(frontend->report, KRN_ERROR_ARGUMENT, (struct position){0},
                   "write a type as float32 or float32[:, ::1]",
                   arena_format(frontend->arena, "'%s' is not a type that an argument can have", argument->text));
        return false;
    }
    add_sample(preparation, argument->name, type);
    preparation->arguments.items[preparation->arguments.count - 1].untyped =
        object->kind == OBJECT_PATH && type_part(type.element) == KRN_FLOAT64;
    return true;
}

/* Output that is only read needs no argument for a parameter whose type the file declares. With a name, only that one
 * is added. */
static void add_declared(struct preparation *preparation, struct frontend *frontend,
                         const struct function_object *function, const char *name)
{
    const struct request *request = preparation->kernel->request;
    const struct node *parameters = node_child(function_header(frontend, function), 0);
    for (int index = 0; index < parameters->children.count; index++) {
        const struct node *parameter = node_child(parameters, index);
        struct declared_type type;
        bool given = parameter->op || (name && !text_equal(name, parameter->text));
        for (int i = 0; !name && i < request->argument_count; i++)
            given |= request->arguments[i].name ? text_equal(request->arguments[i].name, parameter->text) : i == index;
        if (!given && declared_for(frontend, function, index, &type))
            add_sample(preparation, parameter->text, type);
    }
}

bool arguments_prepare(struct kernel *kernel, struct frontend *frontend, const struct found_kernel *found)
{
    const struct request *request = kernel->request;
    struct preparation preparation = {.kernel = kernel};
    bool has_samples = request->purpose == PURPOSE_EXPORT;
    for (int i = 0; i < FACT_ARGUMENTS; i++)
        PUSH(kernel->arena, preparation.facts, has_samples || !request->facts ? i != FACT_SHARED : request->facts[i]);
    for (int i = 0, fact = FACT_ARGUMENTS; i < request->argument_count;
         fact += argument_fact_count(&request->arguments[i++])) {
        has_samples |= request->arguments[i].kind == ARGUMENT_TYPE;
        if (request->arguments[i].kind == ARGUMENT_TYPE && !request->arguments[i].text)
            add_declared(&preparation, frontend, found->function, request->arguments[i].name);
        else if (!add_given(&preparation, frontend, &request->arguments[i], request->facts + fact))
            return false;
    }
    if (has_samples)
        add_declared(&preparation, frontend, found->function, NULL);
    kernel->given = preparation.arguments.items;
    kernel->argument_count = preparation.arguments.count;
    kernel->facts = preparation.facts.items;
    kernel->fact_count = preparation.facts.count;
    kernel->arguments = NEW_ARRAY(kernel->arena, struct kernel_argument, kernel->argument_count);
    kernel->uses = NEW_ARRAY(kernel->arena, struct argument_use, kernel->argument_count);
    const struct node *parameters = node_child(function_header(frontend, found->function), 0);
    for (int i = 0, fact = FACT_ARGUMENTS; i < kernel->argument_count;
         fact += argument_fact_count(&kernel->given[i++])) {
        const struct argument *given = &kernel->given[i];
        const struct node *parameter = i < parameters->children.count ? node_child(parameters, i) : NULL;
        int64_t size = given->record ? (int64_t)given->record->size : type_size(given->type);
        kernel->uses[i] = (struct argument_use){.parameter = given->name ? given->name
                                                             : parameter && !parameter->op
                                                                 ? parameter->text
                                                                 : arena_format(kernel->arena, "argument%d", i + 1),
                                                .is_array = given->kind == ARGUMENT_ARRAY,
                                                .fact = fact,
                                                .rank = given->rank,
                                                .element_size = size,
                                                .units = given->record ? size : 1 + type_is_complex(given->type)};
        struct declared_type type;
        if (given->record)
            kernel->arguments[i].class = class_declared_for(frontend, found->function, kernel->uses[i].parameter);
        kernel->arguments[i].stated_shape = preparation.stated_shapes.items[i];
        for (int index = 0; index < parameters->children.count && given->rank > 1; index++)
            if (text_equal(node_child(parameters, index)->text, kernel->uses[i].parameter) &&
                declared_for(frontend, found->function, index, &type) && type.width &&
                kernel->facts[fact + ARRAY_SHAPE + given->rank - 1] == type.width)
                kernel->arguments[i].vector_width = type.width;
    }
    return true;
}
