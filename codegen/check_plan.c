#include "codegen/check_plan.h"

#include "codegen/program.h"
#include "ir/infer.h"

static bool needs_type(struct frontend *frontend, const struct function_object *function, int index)
{
    const struct node *parameter = node_child(node_child(function_header(frontend, function), 0), index);
    const struct object *signature = function->marks.signatures ? function->marks.signatures->tuple.items[0] : NULL;
    /* Inference is asked about a copy of the function that has only this parameter. */
    struct node list = {.kind = NODE_PARAMETERS}, header = {.kind = NODE_FUNCTION};
    PUSH(frontend->arena, list.children, node_child(node_child(function_header(frontend, function), 0), index));
    PUSH(frontend->arena, header.children, &list);
    struct function_object one = *function;
    one.syntax = &(struct function_syntax){.header = &header};
    one.marks.signatures = NULL;
    struct declared_type type;
    if (signature && index + 1 < signature->tuple.count)
        return !node_child(parameter, 1) && !type_from_object(signature->tuple.items[index + 1], &type);
    return !parameter->op && !infer_is_fully_typed(frontend, &one);
}

static int count_named(const struct check_comment *comment, const char *name, int among)
{
    int count = 0;
    for (int i = 0; i < among; i++)
        count += text_equal(comment->arguments.items[i].name, name);
    return count;
}

static bool names_a_parameter(struct frontend *frontend, const struct found_kernel *kernel,
                              const struct check_comment *comment, int index)
{
    const struct check_argument *argument = &comment->arguments.items[index];
    const struct node *parameters = node_child(function_header(frontend, kernel->function), 0);
    struct suggestion suggestion = {.wanted = argument->name};
    frontend_spend(frontend, 8 * (int64_t)parameters->children.count + index);
    if (count_named(comment, argument->name, index)) {
        report_error(frontend->report, argument->position, "write another comment for another list of types",
                     "this comment gives '%s' twice", argument->name);
        return false;
    }
    for (int i = 0; i < parameters->children.count; i++) {
        const struct node *parameter = node_child(parameters, i);
        if (!parameter->op && text_equal(parameter->text, argument->name))
            return true;
        if (!parameter->op)
            suggestion_offer(&suggestion, parameter->text);
    }
    report_error(frontend->report, argument->position, suggestion_hint(&suggestion, frontend->arena),
                 "'%s' has no parameter '%s'", kernel->name, argument->name);
    return false;
}

bool check_comment_suits(struct frontend *frontend, const struct found_kernel *kernel, struct check_comment *comment)
{
    if (!function_syntax(frontend, kernel->function) || !function_header(frontend, kernel->function) ||
        !check_comment_read(frontend, comment))
        return false;
    bool suits = true;
    for (int i = 0; i < comment->arguments.count; i++)
        suits &= names_a_parameter(frontend, kernel, comment, i);
    const struct node *parameters = node_child(function_header(frontend, kernel->function), 0);
    for (int i = 0; suits && i < parameters->children.count; i++) {
        const char *name = node_child(parameters, i)->text;
        suits = !needs_type(frontend, kernel->function, i) || count_named(comment, name, comment->arguments.count);
        if (!suits)
            report_error(frontend->report, comment->position, arena_format(frontend->arena, "add %s=TYPE", name),
                         "this comment gives no type for '%s' of '%s'", name, kernel->name);
    }
    return suits;
}

int declaration_count(const struct found_kernel *kernel)
{
    return kernel->function->marks.signatures ? kernel->function->marks.signatures->tuple.count : 1;
}

const struct found_kernel *kernel_as_declared(struct arena *arena, const struct found_kernel *kernel, int index)
{
    if (declaration_count(kernel) == 1)
        return kernel;
    struct object *signatures = object_tuple(arena, 1);
    signatures->tuple.items[0] = kernel->function->marks.signatures->tuple.items[index];
    struct function_object *function = arena_copy(arena, kernel->function, sizeof *function);
    struct found_kernel *copy = arena_copy(arena, kernel, sizeof *copy);
    function->marks.signatures = signatures;
    copy->function = function;
    return copy;
}

struct report_item explain_untyped(struct frontend *frontend, const struct found_kernel *kernel)
{
    const struct node *header = function_header(frontend, kernel->function);
    struct text wanted = {.arena = frontend->arena};
    for (int i = 0; header && i < node_child(header, 0)->children.count; i++)
        if (needs_type(frontend, kernel->function, i))
            text_format(&wanted, " %s=TYPE", node_child(node_child(header, 0), i)->text);
    const char *hint =
        header && !wanted.length
            ? "a starred parameter has no types; to check the kernel with it empty, write '# krn: check' above it"
            : arena_format(frontend->arena,
                           "annotate its parameters, or write '# krn: check%s' above it, with types such as %s",
                           text_string(&wanted), "int32 and float32[:]");
    return (struct report_item){
        KRN_OK, header ? header->position : kernel->function->position,
        arena_format(frontend->arena, "'%s' has no types, so only its syntax and names are checked", kernel->name),
        hint};
}

struct planning {
    const char *kernel;
    struct check_plan *plan;
};

static void add_instance(struct check_plan *plan, const struct check_comment *comment)
{
    struct check_instance instance = {.count = (size_t)comment->arguments.count,
                                      .args = NEW_ARRAY(plan->arena, krn_arg, comment->arguments.count),
                                      .place = position_place(plan->arena, comment->position),
                                      .note = "with the types of this comment"};
    for (int i = 0; i < comment->arguments.count; i++) {
        const struct check_argument *argument = &comment->arguments.items[i];
        const char *text = arena_keep(plan->arena, argument->text);
        instance.args[i] = krn_named(arena_keep(plan->arena, argument->name),
                                     argument->is_type ? krn_typed(text) : krn_expression(text));
    }
    PUSH(plan->arena, plan->instances, instance);
}

static void add_declarations(struct check_plan *plan, struct frontend *frontend, const struct found_kernel *found)
{
    int count = declaration_count(found);
    for (int i = 0; i < count; i++) {
        struct check_instance instance = {.signature = i + 1};
        if (count > 1)
            instance.note = arena_format(plan->arena, "with signature %d of '%s'", i + 1, found->name);
        if (infer_is_fully_typed(frontend, kernel_as_declared(frontend->arena, found, i)->function))
            PUSH(plan->arena, plan->instances, instance);
    }
}

/* A syntax error can hide a file's kernels. The grammar is that of kernels, so a Python file's host code is held only
 * to what the scanner finds. */
static void report_syntax(struct frontend *frontend)
{
    struct frame *main = frontend->main;
    const struct tokens *tokens = main->scope->header.tokens;
    for (int i = 0; i < tokens->list.count; i++)
        if (token_kind(tokens, i) == TOKEN_FAULT) {
            syntax_parse(frontend->report, (struct token_range){tokens, i, i + 1}, GOAL_EXPRESSION, false);
            return;
        }
    for (int i = 0; main->has_krn_names && i < main->scope->bindings.count; i++) {
        const struct binding *binding = main->scope->bindings.items[i];
        struct site site = {.frame = main, .token = binding->statement.first, .guard = binding->guard};
        if (binding->scope && binding->scope->kind == SCOPE_FUNCTION)
            function_syntax(frontend, &frontend_define_plain(frontend, site, binding->scope)->function);
        else if (binding->kind == BINDING_ASSIGNMENT)
            syntax_parse(frontend->report, binding->statement, GOAL_STATEMENT, false);
    }
}

static void make_plan(struct job *job, void *state)
{
    const struct planning *planning = state;
    struct check_plan *plan = planning->plan;
    struct frontend *frontend = &job->frontend;
    plan->arena->escape = job->arena.escape;
    int kernel_count = 0;
    program_kernels(job->program, &kernel_count);
    if (!kernel_count)
        report_syntax(frontend);
    const struct found_kernel *found =
        report_status(frontend->report) ? NULL : frontend_find_kernel(frontend, planning->kernel);
    if (!found || !check_annotations(frontend, found->function))
        return;
    struct check_comments comments = check_comments_of_kernel(&job->arena, found);
    for (int i = 0; i < comments.list.count; i++)
        if (check_comment_suits(frontend, found, &comments.list.items[i]))
            add_instance(plan, &comments.list.items[i]);
    if (comments.list.count)
        return;
    resolve_kernel(frontend, found->function);
    add_declarations(plan, frontend, found);
    if (plan->instances.count)
        return;
    struct report_item note = explain_untyped(frontend, found);
    plan->untyped = (struct diagnostic){.is_note = true,
                                        .place = position_place(plan->arena, note.position),
                                        .message = arena_keep(plan->arena, note.message),
                                        .hint = arena_keep(plan->arena, note.hint),
                                        .remedy = "types"};
    plan->untyped.place.line_text = NULL;
}

krn_status compiler_plan_check(struct program *program, const char *kernel, struct check_plan *plan, krn_error **error)
{
    jmp_buf *escape = plan->arena->escape;
    krn_status status = program_run(program, make_plan, &(struct planning){kernel, plan}, NULL, error);
    plan->arena->escape = escape;
    return status;
}
