#include "cli/commands/link.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/files/formats.h"
#include "cli/memory.h"
#include "cli/report.h"

/* The folder that holds the file: that of the command itself in a build folder, or else the one that an installation
 * puts it in. Both are relative to the command, so either may be moved. */
static char *find_folder(const char *in_build, const char *installed, const char *name)
{
    char own[PATH_MAX] = "";
    if (!realpath("/proc/self/exe", own))
        return NULL;
    const char *folder = dirname(own);
    for (int attempt = 0; attempt < 2; attempt++) {
        char *path = format_text("%s/%s", folder, attempt ? installed : in_build),
             *file = format_text("%s/%s", path, name);
        bool is_there = access(file, R_OK) == 0;
        free(file);
        if (is_there)
            return path;
        free(path);
    }
    return NULL;
}

enum { MOST_WORDS = 64, OWN_WORDS = 16 };

/* $CC may hold a launcher or flags, parted by spaces, as for make. No shell sees the words. */
static bool run_compiler(char *const own[OWN_WORDS])
{
    const char *chosen = getenv("CC"), *compiler = chosen && chosen[strspn(chosen, " \t")] ? chosen : "cc";
    char *text = format_text("%s", compiler), *rest = NULL, *words[MOST_WORDS + OWN_WORDS] = {text};
    /* A path with a space in it is one word. */
    size_t count = access(compiler, X_OK) == 0;
    for (char *word = count ? NULL : strtok_r(text, " \t", &rest); word && count < MOST_WORDS;
         word = strtok_r(NULL, " \t", &rest))
        words[count++] = word;
    memcpy(words + count, own, sizeof *own * OWN_WORDS);
    pid_t child = 0;
    int status = 0, failure = count < MOST_WORDS ? posix_spawnp(&child, words[0], NULL, NULL, words, environ) : E2BIG;
    free(text);
    if (failure)
        return FAIL(NULL, "cannot run the C compiler '%s': %s; set CC, or build a .c file instead", compiler,
                    strerror(failure));
    return (waitpid(child, &status, 0) == child && status == 0) || FAIL(NULL, "the C compiler '%s' failed", compiler);
}

/* libkrn goes in whole, so the library needs nothing beside it. It exports krn.h's functions, which make the streams
 * and the arrays that its own take. Those calls are bound by the loader, so that all such libraries of a program, and
 * libkrn.so, share one copy and can use each other's arrays. */
static bool compile(char *source, char *library)
{
    char *headers = find_folder("include", KRN_HEADERS_FROM_COMMAND, "krn.h"),
         *libraries = find_folder(".", KRN_LIBRARIES_FROM_COMMAND, "libkrn.a");
    char *words[OWN_WORDS] = {"-shared",     "-fPIC", "-O1",  "-I",       headers, source,  "-L", libraries,
                              "-l:libkrn.a", "-lm",   "-ldl", "-pthread", "-o",    library, NULL};
    bool done = headers && libraries
                    ? run_compiler(words)
                    : FAIL(NULL, "krn.h and libkrn.a are not installed beside this command; build a .c file instead");
    free(headers);
    free(libraries);
    return done;
}

static bool write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    bool done = file && fputs(text, file) >= 0;
    return (file && fclose(file) == 0 && done) || FAIL(path, "cannot write it: %s", strerror(errno));
}

static char *read_bytes(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    unsigned char *bytes = NULL;
    bool done = file ? read_up_to(file, path, PTRDIFF_MAX, &bytes, size)
                     : FAIL(path, "cannot read the C compiler's library: %s", strerror(errno));
    if (file)
        fclose(file);
    if (done && (*size || FAIL(path, "the C compiler left no library here")))
        return (char *)bytes;
    free(bytes);
    return NULL;
}

char *link_library(const char *source, size_t *size)
{
    const char *base = getenv("TMPDIR");
    char *folder = format_text("%s/krn-XXXXXX", base && *base == '/' ? base : "/tmp"), *bytes = NULL;
    if (!mkdtemp(folder)) {
        report(folder, "cannot make this folder: %s", strerror(errno));
        free(folder);
        return NULL;
    }
    char *c_file = format_text("%s/kernels.c", folder), *library = format_text("%s/kernels.so", folder);
    if (write_text(c_file, source) && compile(c_file, library))
        bytes = read_bytes(library, size);
    unlink(c_file);
    unlink(library);
    rmdir(folder);
    free(c_file);
    free(library);
    free(folder);
    return bytes;
}
