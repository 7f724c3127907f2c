#include "cli/commands/profile.h"

#include <stdlib.h>
#include <string.h>

#include "cli/report.h"

static bool save_trace(const char *path, const char *trace, const struct output *saved, size_t saved_count)
{
    struct output output;
    bool done = output_plan_bytes(&output, path, trace, strlen(trace));
    for (size_t index = 0; done && index < saved_count; index++) {
        if (output_same_file(&output, &saved[index]))
            done = FAIL(path, "--save names this file too");
    }
    done = done && output_write_all(&output, 1);
    if (!done)
        fputs("  hint: KRN_PROFILE names the file for the trace; KRN_PROFILE=1 prints a table\n", stderr);
    output_free(&output);
    return done;
}

bool profile_report(krn_device *device, const struct output *saved, size_t saved_count)
{
    const char *wanted = getenv("KRN_PROFILE");
    if (!wanted || !*wanted || strcmp(wanted, "0") == 0)
        return true;
    bool is_table = strcmp(wanted, "1") == 0;
    krn_error *error = NULL;
    krn_profile *profile = krn_profile_take(device, &error);
    char *text = krn_profile_text(profile, is_table ? "table" : "trace", &error);
    bool done = report_if_failed(error) && flush_output();
    if (done && is_table)
        fputs(text, stderr);
    else if (done)
        done = save_trace(wanted, text, saved, saved_count);
    krn_text_free(text);
    krn_profile_free(profile);
    return done;
}
