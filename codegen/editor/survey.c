/* Goes through a file: each kernel with each list of types that the file gives it, then the helpers that no typed
 * kernel has reached, then the statements between them. These tasks share one job, so that the text is read once. */
#include "codegen/check_plan.h"
#include "codegen/editor/inquiry.h"
#include "ir/infer/inference.h"
#include "ir/passes/passes.h"

const char survey_untyped[] = "untyped";

struct tour {
    struct watcher watcher; /* first, so that it leads to the tour */
    struct survey *survey;
    struct job *job;
    LIST(const char *) kernels;
    int next;                         /* task */
    bool goes_on;                     /* in a new job */
    struct map reached, claimed;      /* sets of the offsets of functions' names, and of comments */
    struct position subject, comment; /* at hand */
};

static void mark(struct tour *tour, struct map *set, struct position position)
{
    struct arena *arena = &tour->survey->inquiry->arena;
    const char *key = arena_format(&tour->job->arena, "%d", position.offset);
    if (position.source == job_tokens(tour->job)->source && !map_get(set, key))
        map_put(arena, set, arena_keep(arena, key), "");
}

static bool is_marked(struct tour *tour, const struct map *set, struct position position)
{
    return map_get(set, arena_format(&tour->job->arena, "%d", position.offset));
}

static void pass_start_on(struct watcher *watcher)
{
    struct survey *survey = ((struct tour *)watcher)->survey;
    if (survey->starts)
        survey->starts(survey);
}

static void pass_sight_on(struct watcher *watcher, struct inference *inference, const struct node *node,
                          const struct value *value)
{
    struct tour *tour = (struct tour *)watcher;
    const struct activation *activation = inference->activation;
    if (activation->is_prelude)
        return;
    if (!value && activation->node && node == node_child(activation->node, 2))
        mark(tour, &tour->reached, activation->node->position);
    if (tour->survey->sees)
        tour->survey->sees(tour->survey, inference, node, value);
}

static void hand_over(struct tour *tour)
{
    if (tour->survey->reports)
        tour->survey->reports(tour->survey, tour->job, tour->subject, tour->comment);
    tour->job->report.items.count = 0;
    tour->comment = (struct position){0};
}

static void infer_with(struct tour *tour, const struct found_kernel *found, const struct check_comment *comment)
{
    static const int64_t no_facts[FACT_ARGUMENTS + 1];
    struct job *job = tour->job;
    struct argument *arguments = NEW_ARRAY(&job->arena, struct argument, comment->arguments.count);
    for (int i = 0; i < comment->arguments.count; i++) {
        const struct check_argument *given = &comment->arguments.items[i];
        arguments[i] = (struct argument){
            .kind = given->is_type ? ARGUMENT_TYPE : ARGUMENT_EXPRESSION, .name = given->name, .text = given->text};
    }
    struct request request = {.kernel = found->name,
                              .target = compiler_typical_target(LANGUAGE_CUDA),
                              .purpose = PURPOSE_EXPORT,
                              .argument_count = comment->arguments.count,
                              .arguments = arguments,
                              .facts = no_facts};
    struct kernel kernel = {.arena = &job->arena,
                            .scratch = &job->scratch,
                            .report = &job->report,
                            .request = &request,
                            .settings = job->frontend.settings};
    tour->survey->instance++;
    tour->comment = comment->position;
    job->frontend.steps = 0;
    if (infer_kernel(&kernel, &job->frontend, found) && tour->survey->reports)
        passes_run(&kernel);
    hand_over(tour);
}

static void visit_kernel(struct tour *tour, const char *name)
{
    struct frontend *frontend = &tour->job->frontend;
    const struct found_kernel *found = frontend_find_kernel(frontend, name);
    if (!found)
        return;
    tour->subject = binding_name(found->binding);
    if (found->function->scope)
        mark(tour, &tour->reached, binding_name(found->function->scope->definition));
    struct check_comments comments = check_comments_of_kernel(frontend->arena, found);
    for (int i = 0; i < comments.list.count; i++)
        mark(tour, &tour->claimed, comments.list.items[i].position);
    if (tour->survey->reports && !check_annotations(frontend, found->function)) {
        resolve_kernel(frontend, found->function);
        return;
    }
    int before = tour->survey->instance;
    for (int i = 0; i < comments.list.count; i++) {
        bool suits = check_comment_suits(frontend, found, &comments.list.items[i]);
        hand_over(tour);
        if (suits)
            infer_with(tour, found, &comments.list.items[i]);
    }
    if (tour->survey->reports && tour->survey->instance == before)
        resolve_kernel(frontend, found->function);
    hand_over(tour);
    if (comments.list.count || !function_header(frontend, found->function))
        return;
    for (int i = 0; i < declaration_count(found); i++) {
        const struct found_kernel *declared = kernel_as_declared(frontend->arena, found, i);
        if (infer_is_fully_typed(frontend, declared->function))
            infer_with(tour, declared, &(struct check_comment){0});
    }
    if (tour->survey->instance != before)
        return;
    struct report_item note = explain_untyped(frontend, found);
    report_add(frontend->report, KRN_OK, note.position, survey_untyped,
               arena_format(frontend->arena, "%s\n%s", note.message, note.hint));
}

/* A function that makes kernels is for the host. */
static bool is_factory(const struct scope *scope)
{
    for (int i = 0; i < scope->bindings.count; i++) {
        const struct scope *inner = scope->bindings.items[i]->scope;
        if (inner && (inner->decorators.count || inner->kind == SCOPE_CLASS))
            return true;
    }
    const struct tokens *tokens = scope->header.tokens;
    for (int i = scope->header.end; i < scope->definition->statement.end; i++)
        if ((token_is_word(tokens, i, "jit") || token_is_word(tokens, i, "kernel")) && token_kind(tokens, i + 1) == '(')
            return true;
    return false;
}

static bool is_for_devices(const struct scope *scope)
{
    for (int i = 0; i < scope->decorators.count; i++)
        for (int at = scope->decorators.items[i].first; at < scope->decorators.items[i].end; at++)
            if (token_is_word(scope->header.tokens, at, "device") || token_is_word(scope->header.tokens, at, "cuda"))
                return true;
    return false;
}

/* What is wrong in the functions that it calls is for their own turn. */
static void keep_faults_within(struct report *report, struct position whole)
{
    int kept = 0;
    for (int i = 0; i < report->items.count; i++) {
        struct position at = report->items.items[i].position;
        if (at.source == whole.source && whole.offset <= at.offset && at.offset <= whole.offset + whole.length + 1)
            report->items.items[kept++] = report->items.items[i];
    }
    report->items.count = kept;
}

static void check_decorators(struct frontend *frontend, struct site site, const struct scope *scope)
{
    for (int i = 0; i < scope->decorators.count; i++) {
        const struct node *node = syntax_parse(frontend->report, scope->decorators.items[i], GOAL_EXPRESSION, false);
        while (node && (node->kind == NODE_CALL || node->kind == NODE_ATTRIBUTE))
            node = node_child(node, 0);
        const struct object *object = node ? frontend_evaluate(frontend, site, node) : NULL;
        if (object && object->kind == OBJECT_UNBOUND && !object->unbound.reason) {
            struct report_item item = explain_unbound(frontend, &object->unbound, node, site, NULL, 0);
            report_add(frontend->report, KRN_ERROR_SOURCE, item.position,
                       item.status == KRN_ERROR_UNBOUND ? "a kernel's decorator is @kernel" : item.hint, item.message);
        }
    }
}

static void visit_helper(struct tour *tour, struct site site, const struct binding *binding)
{
    struct frontend *frontend = &tour->job->frontend;
    const struct scope *scope = binding->scope;
    bool is_krn = frontend->main->has_krn_names;
    tour->subject = binding_name(binding);
    if (is_marked(tour, &tour->reached, tour->subject) || is_factory(scope) || !(is_krn || is_for_devices(scope)))
        return;
    struct function_object function = frontend_define_plain(frontend, site, scope)->function;
    if (tour->survey->reports) {
        if (function_syntax(frontend, &function)) {
            resolve_kernel(frontend, &function);
            keep_faults_within(frontend->report, range_position(binding->statement));
        }
        if (is_krn)
            check_decorators(frontend, site, scope);
        if (is_krn && !is_for_devices(scope))
            check_annotations(frontend, &function);
        return;
    }
    /* Its annotations tell its types, but not its faults: a caller may pass a constant where it needs one. */
    const struct object *marked = frontend_binding_value(frontend, site.frame, binding);
    function.marks = marked->kind == OBJECT_FUNCTION ? marked->function.marks : function.marks;
    function.marks.dialect = function.marks.dialect ? function.marks.dialect : DIALECT_KRN;
    tour->watcher.allows_result = true;
    if (infer_is_fully_typed(frontend, &function))
        infer_with(tour, &(struct found_kernel){.name = scope->name, .function = &function},
                   &(struct check_comment){0});
}

static void visit_binding(struct tour *tour, struct frame *frame, const struct binding *binding)
{
    struct frontend *frontend = &tour->job->frontend;
    struct site site = {.frame = frame, .token = binding->statement.first, .guard = binding->guard};
    if (binding->scope && binding->scope->kind == SCOPE_FUNCTION) {
        visit_helper(tour, site, binding);
    } else if (binding->scope && frontend->main->has_krn_names) {
        struct frame *body = frontend_define_plain(frontend, site, binding->scope)->class.frame;
        for (int i = 0; i < binding->scope->bindings.count; i++) {
            visit_binding(tour, body, binding->scope->bindings.items[i]);
            hand_over(tour);
        }
    } else if (binding->kind == BINDING_ASSIGNMENT && frontend->main->has_krn_names && tour->survey->reports) {
        syntax_parse(frontend->report, binding->statement, GOAL_STATEMENT, false);
    }
}

static void visit_stray_comments(struct tour *tour)
{
    struct check_comments all = check_comments_of_file(&tour->job->arena, job_tokens(tour->job));
    for (int i = 0; i < all.list.count; i++)
        if (!is_marked(tour, &tour->claimed, all.list.items[i].position))
            report_add(&tour->job->report, KRN_OK, all.list.items[i].position,
                       "put it above a kernel or in one; a helper gets its types from the kernels that call it",
                       "this comment belongs to no kernel");
}

static void do_task(struct tour *tour, int task)
{
    struct frame *main = tour->job->frontend.main;
    if (task < tour->kernels.count)
        visit_kernel(tour, tour->kernels.items[task]);
    else if (task - tour->kernels.count < main->scope->bindings.count)
        visit_binding(tour, main, main->scope->bindings.items[task - tour->kernels.count]);
    else if (tour->survey->reports)
        visit_stray_comments(tour);
}

static void list_kernels(struct tour *tour, int unused)
{
    (void)unused;
    struct arena *arena = &tour->survey->inquiry->arena;
    tour->job->frontend.skips_arrays = true;
    struct found_kernels found = frontend_list_kernels(&tour->job->frontend);
    for (int i = 0; i < found.list.count; i++)
        PUSH(arena, tour->kernels, arena_keep(arena, found.list.items[i].name));
    tour->job->report.items.count = 0; /* only what a kernel reaches can be an error */
}

static int catch_escape(struct tour *tour, void (*work)(struct tour *, int), int task)
{
    switch (setjmp(*tour->job->arena.escape)) {
    case 0:
        work(tour, task);
        return 0;
    case ARENA_OUT_OF_MEMORY:
        return ARENA_OUT_OF_MEMORY;
    case ARENA_OVER_LIMIT:
        return ARENA_OVER_LIMIT;
    default:
        return ARENA_ABANDONED;
    }
}

/* False if the task met one of the compiler's limits, which leaves the job unfit for another. */
static bool attempt(struct tour *tour, void (*work)(struct tour *, int), int task)
{
    struct job *job = tour->job;
    jmp_buf escape, *outer = job->arena.escape;
    job->arena.escape = job->scratch.escape = &escape;
    job->frontend.steps = job->frontend.suggestions = 0;
    job->frontend.moment = (struct site){0};
    tour->subject = tour->comment = (struct position){0};
    tour->watcher.allows_result = false;
    int outcome = catch_escape(tour, work, task);
    job->arena.escape = job->scratch.escape = outer;
    if (outcome == ARENA_OUT_OF_MEMORY)
        longjmp(*outer, ARENA_OUT_OF_MEMORY);
    if (outcome == ARENA_OVER_LIMIT) {
        job->arena.limit = 0;
        job->report.items.count = 0;
        report_error(&job->report, tour->subject, TOO_LARGE_HINT, "this is too large to compile in %d MiB",
                     LIMIT_JOB_BYTES >> 20);
    }
    hand_over(tour);
    return !outcome;
}

static void start_tour(struct job *job, void *state)
{
    struct tour *tour = state;
    tour->job = job;
    tour->goes_on = attempt(tour, list_kernels, 0);
}

static void go_on(struct job *job, void *state)
{
    struct tour *tour = state;
    tour->job = job;
    job->frontend.watcher = &tour->watcher;
    /* A task gets nearly all the memory that a compilation of its own would. */
    size_t most = job->arena.total + LIMIT_JOB_BYTES / 32;
    int count = tour->kernels.count + job->frontend.main->scope->bindings.count + 1;
    while (tour->next < count && attempt(tour, do_task, tour->next++) && job->arena.total < most)
        continue;
    tour->goes_on = tour->next < count;
}

void survey_run(struct survey *survey, int document)
{
    struct tour tour = {.watcher = {.starts = pass_start_on, .sees = pass_sight_on}, .survey = survey};
    inquiry_run(survey->inquiry, document, start_tour, &tour);
    while (tour.goes_on) {
        tour.goes_on = false;
        inquiry_run(survey->inquiry, document, go_on, &tour);
    }
}
