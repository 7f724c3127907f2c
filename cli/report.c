#include "cli/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/files/notebook.h"

void report(const char *place, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    /* A message may quote a damaged file, whose control characters would move the terminal's cursor. */
    for (char *at = message; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == 0x7F)
            *at = '?';
    }
    fprintf(stderr, "%s%serror: %s\n", place ? place : "", place ? ": " : "", message);
}

void report_text(const char *diagnostics)
{
    char *text = notebook_relocate(diagnostics);
    fputs(text, stderr);
    free(text);
}

void report_diagnostics(const krn_error *error)
{
    report_text(krn_error_message(error));
}

bool report_if_failed(krn_error *error)
{
    if (!error)
        return true;
    report_diagnostics(error);
    krn_error_free(error);
    return false;
}

bool flush_output(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    /* A reader that has seen enough, as `head` does, needs no message. */
    if (errno != EPIPE)
        report(NULL, "cannot write to standard output: %s", strerror(errno));
    clearerr(stdout);
    return false;
}
