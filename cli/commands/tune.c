/* krn tune */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/call.h"
#include "cli/commands/crash.h"
#include "cli/commands/profile.h"
#include "cli/display/json.h"

/* ---- Progress ---- */

/* A terminal gets one line that is written over. A log gets a line for each of this many parts of the work. */
enum { LOGGED_PARTS = 4 };

struct progress {
    bool is_terminal;
    int parts_logged;
};

static void show_progress(void *state, int done, int total)
{
    struct progress *progress = state;
    int part = done * LOGGED_PARTS / total;
    if (progress->is_terminal) {
        fprintf(stderr, "\rtuning: step %d of at most %d", done + 1, total);
    } else if (part >= progress->parts_logged) {
        fprintf(stderr, "tuning: step %d of at most %d\n", done + 1, total);
        progress->parts_logged = part + 1;
    }
}

static krn_tuning *tune(const struct call *call, const struct invocation *invocation)
{
    krn_error *error = NULL;
    struct progress progress = {.is_terminal = isatty(STDERR_FILENO)};
    krn_launch *launch =
        krn_prepare(call->device, call->module, invocation->kernel, invocation->grid, call->args, call->count, &error);
    crash_watch(call, invocation);
    krn_tuning *tuning = krn_tune(launch, show_progress, &progress, &error);
    if (progress.is_terminal)
        fputs("\r\033[K", stderr);
    krn_launch_free(launch);
    report_if_failed(error);
    return tuning;
}

/* ---- Results ---- */

static const char *why_untunable(const krn_tuning *tuning)
{
    return krn_tuning_count(tuning) == 1 ? krn_tuning_failure(tuning, 0) : NULL;
}

/* A candidate's time over that of the user's mapping; 0 unless both were timed. */
static double ratio_of(const krn_tuning *tuning, size_t index)
{
    for (size_t plain = 0; plain < krn_tuning_count(tuning); plain++) {
        if (strcmp(krn_tuning_schedule(tuning, plain), "none") == 0 && krn_tuning_seconds(tuning, plain) > 0)
            return krn_tuning_seconds(tuning, index) / krn_tuning_seconds(tuning, plain);
    }
    return 0;
}

static void print_row(const krn_tuning *tuning, size_t index)
{
    static const char *const marks[2][2] = {{"", "winner"}, {"guess", "guess, winner"}};
    const char *failure = krn_tuning_failure(tuning, index);
    if (krn_tuning_seconds(tuning, index) > 0)
        printf("%12.2f us", krn_tuning_seconds(tuning, index) * 1e6);
    else
        printf("%15s", "-");
    if (ratio_of(tuning, index) > 0)
        printf("%8.2fx", ratio_of(tuning, index));
    else
        printf("%9s", "-");
    printf("  %-13s  %s\n", failure ? "dropped" : marks[index == 0][index == krn_tuning_winner(tuning)],
           krn_tuning_schedule(tuning, index));
    if (failure)
        printf("%41s%s\n", "", failure);
}

/* As one word of a POSIX shell. */
static void print_quoted(const char *word)
{
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=.,:/";
    if (*word && !word[strspn(word, plain)]) {
        fputs(word, stdout);
        return;
    }
    putchar('\'');
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*word);
    }
    putchar('\'');
}

static void print_build_command(const struct invocation *invocation, const char *schedule)
{
    fputs("\nTo build the winner into a program:\n  krn build", stdout);
    for (size_t index = 0; index < invocation->words_for_build.count; index++) {
        putchar(' ');
        print_quoted(invocation->words_for_build.items[index]);
    }
    fputs(" --schedule=", stdout);
    print_quoted(schedule);
    puts(" -o kernels.c");
}

static void print_table(const krn_tuning *tuning, const struct invocation *invocation)
{
    if (why_untunable(tuning)) {
        printf("The kernel cannot be tuned: %s.\nIts schedule is: %s\n", why_untunable(tuning),
               krn_tuning_schedule(tuning, 0));
        return;
    }
    printf("%15s%9s  %-13s  %s\n", "time", "vs none", "", "schedule");
    for (size_t index = 0; index < krn_tuning_count(tuning); index++)
        print_row(tuning, index);
    print_build_command(invocation, krn_tuning_schedule(tuning, krn_tuning_winner(tuning)));
}

static json_t *measurement_to_json(double value)
{
    return value > 0 ? json_real(value) : json_null();
}

static void print_as_json(const krn_tuning *tuning)
{
    json_t *rows = json_array();
    for (size_t index = 0; index < krn_tuning_count(tuning); index++) {
        const char *failure = krn_tuning_failure(tuning, index);
        json_t *row = json_object();
        json_object_set_new(row, "schedule", text_to_json(krn_tuning_schedule(tuning, index)));
        json_object_set_new(row, "seconds", measurement_to_json(krn_tuning_seconds(tuning, index)));
        json_object_set_new(row, "ratio", measurement_to_json(ratio_of(tuning, index)));
        json_object_set_new(row, "guess", json_boolean(index == 0));
        json_object_set_new(row, "winner", json_boolean(index == krn_tuning_winner(tuning)));
        json_object_set_new(row, "failure", failure ? text_to_json(failure) : json_null());
        json_array_append_new(rows, row);
    }
    print_json(rows);
    json_decref(rows);
}

enum exit_status tune_command(const struct invocation *invocation)
{
    struct call call;
    bool is_ready = call_parse(&call, invocation, VALUE_FOR_LAUNCH) && call_load_or_report(&call, invocation) &&
                    report_if_failed(call_open_device(&call, invocation)) && call_upload(&call, call.device);
    krn_tuning *tuning = is_ready ? tune(&call, invocation) : NULL;
    if (tuning && invocation->json)
        print_as_json(tuning);
    else if (tuning)
        print_table(tuning, invocation);
    enum exit_status status = tuning && profile_report(call.device, NULL, 0) ? EXIT_OK : EXIT_FAULT;
    krn_tuning_free(tuning);
    call_free(&call);
    return status;
}
