/* The questions about the place of the cursor. */
#include <ctype.h>

#include "codegen/editor/inquiry.h"

/* What the first job learns from the text. It lies in the inquiry's arena. */
struct study_result {
    struct inquiry *inquiry;
    struct span span;
    int offset, length;             /* of the token. The length is 0 if there is nothing to say */
    int owner_offset, owner_length; /* of what stands before its dot, if only inference can tell what that is */
    bool is_variable, is_header, is_keyword;
    struct entry entry;
    struct entries entries;
    int argument;
    const char *keyword; /* of that argument, or NULL */
};

static void study(struct study_result *found, void (*work)(struct job *job, void *found))
{
    repair_brackets(found->inquiry);
    inquiry_run(found->inquiry, 0, work, found);
}

static void leave_owner_to_inference(struct study_result *found, const struct subject *subject)
{
    found->owner_offset = subject->owner_text.offset;
    found->owner_length = subject->owner_text.length;
}

static bool is_parameter_named(const char *parameter, const char *name)
{
    const char *rest = text_after(parameter, name);
    return rest && strchr(":= ", *rest);
}

/* The name of an argument stands for the parameter of what is called. False if the text does not tell which that is. */
static bool study_keyword(struct job *job, struct study_result *found, int index)
{
    const struct tokens *tokens = job_tokens(job);
    struct inquiry *inquiry = found->inquiry;
    int called = bracket_around(tokens, index) - 1;
    if (called < 0 || token_kind(tokens, called) != TOKEN_NAME)
        return false;
    struct subject subject =
        subject_at(job, token_position(tokens, called).offset, token_text(&job->arena, tokens, called));
    struct entry callee = entry_of_subject(inquiry, &subject);
    const struct scope *body = subject_body(&subject);
    const char *name = token_text(&inquiry->arena, tokens, index);
    for (int i = 0; i < callee.parameters.count; i++)
        if (is_parameter_named(callee.parameters.items[i], name))
            found->entry = (struct entry){
                .name = name,
                .label = callee.parameters.items[i],
                .help = arena_format(&inquiry->arena, "A parameter of `%s`.", callee.name),
                .definition = inquiry_span(inquiry, body ? subject_find_parameter(&job->frontend, body, name)
                                                         : (struct position){0})};
    return found->entry.name;
}

static void study_token(struct job *job, struct study_result *found, int index)
{
    const struct tokens *tokens = job_tokens(job);
    struct position position = token_position(tokens, index);
    if (token_kind(tokens, index) == TOKEN_NAME) {
        struct subject subject = subject_at(job, position.offset, token_text(&job->arena, tokens, index));
        int before = index ? token_kind(tokens, index - 1) : 0;
        bool is_in_header = subject.scope->header.first < index && index < subject.scope->header.end;
        if (token_kind(tokens, index + 1) == '=' && !is_in_header && bracket_around(tokens, index) >= 0 &&
            before != TOKEN_LAMBDA) {
            found->is_keyword = study_keyword(job, found, index);
            found->span = inquiry_span(found->inquiry, position);
            return;
        }
        found->entry = entry_of_subject(found->inquiry, &subject);
        found->is_variable = subject.is_local && !subject.object;
        found->is_header = before == TOKEN_DEF;
        if (!subject.object && !subject.definition.source)
            leave_owner_to_inference(found, &subject);
    }
    found->span = inquiry_span(found->inquiry, position);
    found->offset = position.offset;
    found->length = position.length;
}

/* The cursor may also stand just after a name. */
static void study_cursor(struct job *job, void *state)
{
    struct study_result *found = state;
    const struct tokens *tokens = job_tokens(job);
    int offset = found->inquiry->offset, index = token_before(tokens, offset + 1);
    if (index < 0)
        return;
    const struct token *token = &tokens->list.items[index];
    bool is_on = offset < token->offset + token->length;
    if (is_on &&
        (token->kind == TOKEN_NAME || token->kind == TOKEN_NUMBER || token->kind == ')' || token->kind == ']')) {
        study_token(job, found, index);
        return;
    }
    index = token_before(tokens, offset);
    if (index >= 0 && token_kind(tokens, index) == TOKEN_NAME &&
        tokens->list.items[index].offset + tokens->list.items[index].length == offset)
        study_token(job, found, index);
}

/* For a field or a method of a value. It leaves the document as it was. */
static void ask_inference_of_member(struct study_result *found)
{
    struct inquiry *inquiry = found->inquiry;
    krn_document whole = inquiry->documents[0];
    if (found->owner_length)
        probe_members(inquiry, found->owner_offset, found->owner_length, found->entry.name, &found->entries);
    inquiry->documents[0] = whole;
    if (found->entries.list.count)
        found->entry = found->entries.list.items[0];
}

void answer_definition(struct inquiry *inquiry)
{
    struct study_result found = {.inquiry = inquiry};
    study(&found, study_cursor);
    ask_inference_of_member(&found);
    if (!found.entry.definition.file)
        return;
    answer_open(inquiry, NULL, '{');
    answer_place(inquiry, found.entry.definition);
    answer_close(inquiry, '}');
}

static void answer_types(struct inquiry *inquiry, const char *key, struct types types)
{
    answer_open(inquiry, key, '[');
    for (int i = 0; i < types.list.count; i++)
        answer_text(inquiry, NULL, types.list.items[i]);
    answer_close(inquiry, ']');
}

static void ask_inference_of_types(struct study_result *found, struct types *values, struct types *results)
{
    ask_inference_of_member(found);
    if (!repair_function(found->inquiry, found->offset) && found->entry.name) {
        int start = found->owner_length ? found->owner_offset : found->offset;
        repair_isolate(found->inquiry, start, found->offset + found->length - start);
    }
    probe_types(found->inquiry, found->offset, found->length, values, results);
}

void answer_hover(struct inquiry *inquiry)
{
    struct study_result found = {.inquiry = inquiry};
    struct types values = {0}, results = {0}, none = {0};
    study(&found, study_cursor);
    if (!found.length && !found.is_keyword)
        return;
    if (!found.is_keyword)
        ask_inference_of_types(&found, &values, &results);
    if (found.is_variable && !values.list.count)
        found.entry.help = "Its type is not known: no kernel with types gets here. Annotate the kernel's parameters, "
                           "or write a comment such as `# krn: check a=float32[:]` above it.";
    if (!values.list.count && !results.list.count && !found.entry.label && !found.entry.help)
        return;
    answer_open(inquiry, NULL, '{');
    answer_range(inquiry, "range", found.span);
    answer_text(inquiry, "name", found.entry.name);
    answer_text(inquiry, "label", found.entry.label);
    answer_text(inquiry, "help", found.entry.help);
    answer_types(inquiry, "types", found.is_header ? none : values);
    answer_types(inquiry, "results", results);
    answer_types(inquiry, "instances", found.is_header ? values : none);
    answer_close(inquiry, '}');
}

/* ---- Signatures ---- */

/* The last token before the cursor, or -1 if that is in an earlier statement. */
static int token_in_statement(const struct tokens *tokens, int offset)
{
    int index = token_before(tokens, offset);
    const struct token *next = &tokens->list.items[index + 1];
    return index >= 0 && (next->length || next->offset >= offset) ? index : -1;
}

static void study_call(struct job *job, void *state)
{
    struct study_result *found = state;
    const struct tokens *tokens = job_tokens(job);
    int last = token_in_statement(tokens, found->inquiry->offset), open = bracket_around(tokens, last);
    while (open > 0 &&
           (tokens->source->text[tokens->list.items[open].offset] != '(' || token_kind(tokens, open - 1) != TOKEN_NAME))
        open = bracket_around(tokens, open - 1);
    if (open <= 0 || (open > 1 && token_kind(tokens, open - 2) == TOKEN_DEF))
        return;
    int start = open + 1;
    for (int at = start, depth = 0; at <= last; at++) {
        depth += bracket_at(tokens, at);
        if (!depth && token_kind(tokens, at) == ',') {
            found->argument++;
            start = at + 1;
        }
    }
    if (start < last && token_kind(tokens, start + 1) == '=')
        found->keyword = token_text(&found->inquiry->arena, tokens, start);
    study_token(job, found, open - 1);
}

/* -1 if the function has no parameter for the argument. */
static int active_parameter(const struct study_result *found)
{
    for (int i = 0; i < found->entry.parameters.count; i++) {
        const char *parameter = found->entry.parameters.items[i];
        if (found->keyword ? is_parameter_named(parameter, found->keyword) : i == found->argument || *parameter == '*')
            return i;
    }
    return -1;
}

void answer_signature(struct inquiry *inquiry)
{
    struct study_result found = {.inquiry = inquiry};
    study(&found, study_call);
    ask_inference_of_member(&found);
    if (!found.entry.is_callable)
        return;
    answer_open(inquiry, NULL, '{');
    answer_text(inquiry, "label", found.entry.label);
    answer_text(inquiry, "help", found.entry.help);
    answer_number(inquiry, "active", active_parameter(&found));
    answer_open(inquiry, "parameters", '[');
    for (int i = 0; i < found.entry.parameters.count; i++)
        answer_text(inquiry, NULL, found.entry.parameters.items[i]);
    answer_close(inquiry, ']');
    answer_close(inquiry, '}');
}

/* ---- Completion ---- */

/* In a comment, a string or a number. */
static bool is_outside_code(const struct tokens *tokens, int offset)
{
    const char *text = tokens->source->text;
    int index = token_before(tokens, offset);
    const struct token *token = index < 0 ? &(struct token){0} : &tokens->list.items[index];
    int end = token->offset + token->length;
    for (int at = offset - 1; at >= end && text[at] != '\n'; at--)
        if (text[at] == '#')
            return true;
    bool is_open = token->kind == TOKEN_NUMBER || (token->kind == TOKEN_FAULT && token->detail == FAULT_OPEN_STRING);
    return is_open ? offset <= end : token->kind == TOKEN_STRING && offset < end;
}

static void study_names(struct job *job, void *state)
{
    struct study_result *found = state;
    const char *text = job_tokens(job)->source->text;
    int start = found->inquiry->offset;
    if (is_outside_code(job_tokens(job), start))
        return;
    while (start && (isalnum((unsigned char)text[start - 1]) || text[start - 1] == '_' || text[start - 1] & 0x80))
        start--;
    struct subject subject = subject_at(job, start, "");
    if (subject.owner)
        entries_of_object(found->inquiry, &job->frontend, subject.owner, NULL, &found->entries);
    else if (subject.is_module)
        entries_of_modules(found->inquiry, &job->frontend, &found->entries);
    else if (!subject.is_member)
        entries_in_scope(found->inquiry, &job->frontend, &subject, &found->entries);
    found->is_variable = !subject.owner;
    if (!found->entries.list.count)
        leave_owner_to_inference(found, &subject);
}

void answer_completion(struct inquiry *inquiry)
{
    struct study_result found = {.inquiry = inquiry};
    study(&found, study_names);
    ask_inference_of_member(&found);
    /* With no types, what has members in a kernel is most often an array. */
    if (found.owner_length && found.is_variable && !found.entries.list.count)
        entries_of_any_array(inquiry, &found.entries);
    answer_open(inquiry, NULL, '[');
    for (int i = 0; i < found.entries.list.count; i++) {
        const struct entry *entry = &found.entries.list.items[i];
        answer_open(inquiry, NULL, '{');
        answer_text(inquiry, "name", entry->name);
        answer_text(inquiry, "kind", entry->kind);
        answer_text(inquiry, "label", entry->label);
        answer_text(inquiry, "help", entry->help);
        answer_close(inquiry, '}');
    }
    answer_close(inquiry, ']');
}
