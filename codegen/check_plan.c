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

struct report_item explain_untyped(struct frontend *frontend, const struct found_kernel *kernel)
{
    const struct node *header = function_header(frontend, kernel->function);
    struct text wanted = {.arena = frontend->arena};
    for (int i = 0; header && i < node_child(header, 0)->children.count; i++)
        if (needs_type(frontend, kernel->function, i))
            text_format(&wanted, " %s=TYPE", node_child(node_child(header, 0), i)->text);
    return (struct report_item){
        KRN_OK, header ? header->position : kernel->function->position,
        arena_format(frontend->arena, "'%s' has no types, so only its syntax and names are checked", kernel->name),
        arena_format(frontend->arena,
                     "annotate its parameters, or write '# krn: check%s' above it, with types such as %s",
                     text_string(&wanted), "int32 and float32[:]")};
}

struct planning {
    const char *kernel;
    struct check_plan *plan;
};

static void add_instance(struct check_plan *plan, const struct check_comment *comment)
{
    struct check_instance instance = {.count = (size_t)comment->arguments.count,
                                      .args = NEW_ARRAY(plan->arena, krn_arg, comment->arguments.count),
                                      .place = position_place(plan->arena, comment->position)};
    for (int i = 0; i < comment->arguments.count; i++) {
        const struct check_argument *argument = &comment->arguments.items[i];
        const char *text = arena_keep(plan->arena, argument->text);
        instance.args[i] = krn_named(arena_keep(plan->arena, argument->name),
                                     argument->is_type ? krn_typed(text) : krn_expression(text));
    }
    PUSH(plan->arena, plan->instances, instance);
}

static void make_plan(struct job *job, void *state)
{
    const struct planning *planning = state;
    struct check_plan *plan = planning->plan;
    struct frontend *frontend = &job->frontend;
    plan->arena->escape = job->arena.escape;
    const struct found_kernel *found = frontend_find_kernel(frontend, planning->kernel);
    if (!found)
        return;
    struct check_comments comments = check_comments_of_kernel(&job->arena, found);
    for (int i = 0; i < comments.list.count; i++)
        if (check_comment_suits(frontend, found, &comments.list.items[i]))
            add_instance(plan, &comments.list.items[i]);
    if (comments.list.count)
        return;
    resolve_kernel(frontend, found->function);
    if (infer_is_fully_typed(frontend, found->function)) {
        PUSH(plan->arena, plan->instances, (struct check_instance){0});
        return;
    }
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
