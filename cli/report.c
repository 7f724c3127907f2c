#include "cli/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/notebook.h"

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

void report_diagnostics(const krn_error *error)
{
    char *text = notebook_relocate(krn_error_message(error));
    fputs(text, stderr);
    free(text);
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

void exit_out_of_memory(void)
{
    report(NULL, "out of memory");
    exit(EXIT_FAULT);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        exit_out_of_memory();
    return memory;
}

void *reallocate(void *memory, size_t count, size_t size)
{
    memory = reallocarray(memory, count, size);
    if (!memory)
        exit_out_of_memory();
    return memory;
}

char *copy_text(const char *text, size_t length)
{
    return memcpy(allocate(length + 1, 1), text, length);
}

char *format_text(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        exit_out_of_memory();
    return text;
}
