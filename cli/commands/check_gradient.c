/* krn check --gradient */
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/verdict.h"
#include "cli/gradient/survey.h"
#include "cli/memory.h"

static const struct {
    const char *word, *remark;
} outcomes[] = {
    [OUTCOME_OK] = {"ok", NULL},
    [OUTCOME_KINK] = {"kink", "at a kink or a jump"},
    [OUTCOME_NOISY] = {"noisy", "too noisy to judge"},
    [OUTCOME_UNDEFINED] = {"undefined", "not finite, or failing"},
    [OUTCOME_MISMATCH] = {"mismatch", NULL},
};

struct row {
    const struct subject *subject;
    struct survey survey;
    char *element; /* the name of the worst, or NULL */
};

struct table {
    struct row *rows;
    size_t count;
};

/* ---- Surveying ---- */

/* A kernel that prints would do so at each of many launches. Returns what restore_output takes. */
static int silence_output(void)
{
    int kept = dup(STDOUT_FILENO), nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (kept >= 0 && nowhere >= 0)
        dup2(nowhere, STDOUT_FILENO);
    if (nowhere >= 0)
        close(nowhere);
    return kept;
}

static void restore_output(int kept)
{
    fflush(stdout);
    if (kept < 0)
        return;
    dup2(kept, STDOUT_FILENO);
    close(kept);
}

/* Such as 'Motion(0.5, 2)', which looks as if it had a gradient. */
static bool is_compiled_number(const struct value *value)
{
    return !value->is_array && value->arg.kind == KRN_ARG_EXPRESSION && strpbrk(value->arg.as.text, "0123456789") &&
           strchr(value->arg.as.text, '(') && !strstr(value->arg.as.text, "lambda");
}

static void fill_table(struct table *table, struct trial *trial)
{
    for (size_t index = 0; index < trial->call->count && !trial->error; index++) {
        struct subject *subject = &trial->subjects[index];
        if (!subject->is_source && !is_compiled_number(subject->value))
            continue;
        struct row *row = &table->rows[table->count++];
        row->subject = subject;
        if (subject->is_source)
            row->survey = survey_source(trial, subject);
        if (row->survey.has_element)
            row->element = floats_name(&subject->floats, subject->value->name, row->survey.element);
    }
}

/* ---- The table ---- */

static const char *status_of(const struct row *row)
{
    return row->subject->is_source ? outcomes[row->survey.outcome].word : "skipped";
}

static void print_row(const struct row *row, int width)
{
    const struct survey *survey = &row->survey;
    printf("%-*s", width, row->subject->value->name);
    if (!row->subject->is_source) {
        printf("%10s%8s%10s  skipped: it is compiled in; pass a struct as a .npy file\n", "-", "-", "-");
        return;
    }
    printf("%10zu%8d", row->subject->floats.count, survey->probe_count);
    if (survey->worst.step > 0 && isfinite(survey->worst.error))
        printf("%10.1e", survey->worst.error);
    else
        printf("%10s", "-");
    printf("  %s", status_of(row));
    if (survey->outcome == OUTCOME_MISMATCH)
        printf(" at %s", row->element);
    const char *separator = ": ";
    for (enum outcome outcome = OUTCOME_KINK; outcome < OUTCOME_MISMATCH; outcome++)
        if (survey->counts[outcome]) {
            printf("%s%d %s", separator, survey->counts[outcome], outcomes[outcome].remark);
            separator = "; ";
        }
    putchar('\n');
}

static void print_table(const struct table *table)
{
    int width = (int)strlen("argument");
    for (size_t index = 0; index < table->count; index++) {
        int length = (int)strlen(table->rows[index].subject->value->name);
        width = length > width ? length : width;
    }
    printf("%-*s%10s%8s%10s  %s\n", width, "argument", "floats", "probes", "error", "result");
    for (size_t index = 0; index < table->count; index++)
        print_row(&table->rows[index], width);
    fflush(stdout);
}

/* JSON has no NaN. */
static json_t *number_to_json(const struct survey *survey, double number)
{
    return survey->worst.step > 0 && isfinite(number) ? json_real(number) : json_null();
}

static json_t *table_to_json(const struct table *table)
{
    json_t *list = json_array();
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        const struct survey *survey = &row->survey;
        json_t *probes = json_object();
        for (enum outcome outcome = OUTCOME_OK; outcome <= OUTCOME_MISMATCH; outcome++)
            json_object_set_new(probes, outcomes[outcome].word, json_integer(survey->counts[outcome]));
        json_array_append_new(list, json_pack("{so ss sI so so so so so}", "name",
                                              text_to_json(row->subject->value->name), "status", status_of(row),
                                              "floats", (json_int_t)row->subject->floats.count, "probes", probes,
                                              "element", row->element ? text_to_json(row->element) : json_null(),
                                              "gradient", number_to_json(survey, survey->worst.by_tape), "difference",
                                              number_to_json(survey, survey->worst.measured), "error",
                                              number_to_json(survey, survey->worst.error)));
    }
    return list;
}

/* ---- The verdict ---- */

static char *describe_mismatch(const struct row *row)
{
    const struct judgement *worst = &row->survey.worst;
    if (row->survey.is_blurred)
        return format_text("the gradient by '%s' gives %.7g along a direction, but finite differences give %.7g; "
                           "%s seems to add most to that",
                           row->subject->value->name, worst->by_tape, worst->measured, row->element);
    return format_text("the gradient by %s is %.7g, but finite differences give %.7g", row->element, worst->by_tape,
                       worst->measured);
}

static void weigh_table(struct verdict *verdict, const struct table *table)
{
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        verdict->is_unsure |= row->survey.outcome != OUTCOME_OK || !row->subject->is_source;
        if (row->survey.outcome == OUTCOME_MISMATCH && !verdict->is_mismatch) {
            verdict->is_mismatch = true;
            verdict->own_fault = describe_mismatch(row);
        }
    }
}

static struct verdict verdict_for(const krn_module *module, const char *kernel)
{
    for (size_t index = 0; index < krn_kernel_count(module); index++)
        if (kernel ? strcmp(kernel, krn_kernel_name(module, index)) == 0 : krn_kernel_count(module) == 1)
            return (struct verdict){.kernel = krn_kernel_name(module, index), .line = krn_kernel_line(module, index)};
    return (struct verdict){.kernel = kernel};
}

static bool check_launch(struct call *call, const struct invocation *invocation, json_t *list)
{
    struct trial trial;
    struct table table = {allocate(call->count, sizeof *table.rows), 0};
    int output = silence_output();
    bool has_started = trial_start(&trial, call, invocation);
    if (has_started)
        fill_table(&table, &trial);
    restore_output(output);

    struct verdict verdict = verdict_for(call->module, invocation->kernel);
    verdict.error = trial.error;
    trial.error = NULL;
    bool is_complete = has_started && !verdict.error;
    if (is_complete)
        weigh_table(&verdict, &table);
    else if (!verdict.error)
        verdict.own_fault = format_text("%s", trial.refusal ? trial.refusal : "the arguments could not be read back");
    if (is_complete && !list)
        print_table(&table);
    bool good = verdict_deliver(verdict, invocation->file, list);
    if (is_complete && list)
        json_object_set_new(json_array_get(list, 0), "arguments", table_to_json(&table));

    for (size_t index = 0; index < table.count; index++)
        free(table.rows[index].element);
    free(table.rows);
    trial_free(&trial);
    return good;
}

/* Every launch must round alike, so none is tuned. And a float that was moved may become an index that is out of
 * bounds, so they are checked. */
static krn_error *set_options(const struct call *call, const struct invocation *invocation)
{
    krn_error *error = NULL;
    krn_options_set(call->options, "tune", "0", &error);
    if (!invocation->checked && !getenv("KRN_CHECKED"))
        krn_options_set(call->options, "checked", "1", &error);
    return error;
}

static bool check_file(struct call *call, const struct invocation *invocation, json_t *list)
{
    struct load_fault fault = {set_options(call, invocation), NULL};
    if (!fault.error && call_load(call, invocation, &fault))
        fault.error = call_open_device(call, invocation);
    if (fault.error || fault.of_reading)
        return verdict_deliver((struct verdict){.error = fault.error, .own_fault = fault.of_reading}, invocation->file,
                               list);
    return call_upload(call, call->device) && check_launch(call, invocation, list);
}

enum exit_status check_gradient_command(const struct invocation *invocation)
{
    struct call call;
    json_t *list = invocation->json ? json_array() : NULL;
    bool good = call_parse(&call, invocation, VALUE_FOR_LAUNCH) && check_file(&call, invocation, list);
    if (json_array_size(list))
        print_json(list);
    json_decref(list);
    call_free(&call);
    return good ? EXIT_OK : EXIT_FAULT;
}
