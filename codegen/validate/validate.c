#include "codegen/validate/validate.h"

#include <stdio.h>
#include <string.h>

#include "support/arena.h"
#include "support/system.h"

/* sm_75 is known to every version. The path that does not exist keeps an installed toolkit from being looked at. */
static const char *const cuda_options[] = {
    "-xcuda",     "-std=c++17", "--cuda-device-only",      "--cuda-gpu-arch=sm_75", "--cuda-path=/krn/no-toolkit",
    "-nocudainc", "-nocudalib", "-include/krn/language.h", "-include/krn/math.h",   "-include/krn/intrinsics.h",
};

/* With no target named, libclang finds its own OpenCL header. */
static const char *const opencl_options[] = {
    "-xcl",
    "-cl-std=CL1.2",
    "-Xclang",
    ("-cl-ext=-all,+cl_khr_fp64,+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics,"
     "+cl_khr_global_int32_base_atomics,+cl_khr_global_int32_extended_atomics,+cl_khr_local_int32_base_atomics,"
     "+cl_khr_local_int32_extended_atomics,+cl_khr_byte_addressable_store"),
    "-Werror=implicit-function-declaration",
};

/* ---- libclang, whose C interface is the same in every version ---- */

struct clang_string {
    const void *data;
    unsigned flags;
};

struct clang_file {
    const char *name, *contents;
    unsigned long length;
};

enum { CLANG_SEVERITY_ERROR = 3, CLANG_SHOW_LINE_AND_COLUMN = 3, OLDEST_VERSION = 14, NEWEST_VERSION = 20 };

#define CLANG_FUNCTIONS(X) \
    X(void *, clang_createIndex, (int, int)) \
    X(void, clang_toggleCrashRecovery, (unsigned)) \
    X(int, clang_parseTranslationUnit2, \
      (void *, const char *, const char *const *, int, struct clang_file *, unsigned, unsigned, void **)) \
    X(void, clang_disposeTranslationUnit, (void *)) \
    X(unsigned, clang_getNumDiagnostics, (void *)) \
    X(void *, clang_getDiagnostic, (void *, unsigned)) \
    X(int, clang_getDiagnosticSeverity, (void *)) \
    X(struct clang_string, clang_formatDiagnostic, (void *, unsigned)) \
    X(void, clang_disposeDiagnostic, (void *)) \
    X(const char *, clang_getCString, (struct clang_string)) \
    X(void, clang_disposeString, (struct clang_string))

struct clang {
#define CLANG_MEMBER(result, name, parameters) result(*name) parameters;
    CLANG_FUNCTIONS(CLANG_MEMBER)
    void *index;      /* NULL if there is no libclang */
    struct lock lock; /* an index serves one thread at a time */
};

#define CLANG_ENTRY(result, name, parameters) {#name, offsetof(struct clang, name)},
static const struct entry_point entry_points[] = {CLANG_FUNCTIONS(CLANG_ENTRY)};

static struct startup startup = STARTUP_INITIAL;
static struct clang clang;

/* Debian's two spellings, then those of other systems. */
static void *open_version(int version)
{
    char names[4][48];
    snprintf(names[0], sizeof names[0], "libclang-%d.so.1", version);
    snprintf(names[1], sizeof names[1], "libclang-%d.so.%d", version, version);
    snprintf(names[2], sizeof names[2], "libclang.so.%d", version);
    snprintf(names[3], sizeof names[3], "libclang.so.%d.1", version);
    void *library = NULL;
    for (size_t i = 0; !library && i < COUNT_OF(names); i++)
        library = system_library_open(names[i]);
    return library;
}

static bool load(void *unused)
{
    (void)unused;
    void *library = NULL;
    for (int version = NEWEST_VERSION; !library && version >= OLDEST_VERSION; version--)
        library = open_version(version);
    /* LLVM's own builds have kept this name since their interface last changed. */
    if (!library)
        library = system_library_open("libclang.so.13");
    if (!library || system_library_bind(library, entry_points, COUNT_OF(entry_points), &clang))
        return false;
    lock_create(&clang.lock);
    clang.index = clang.clang_createIndex(0, 0);
    /* A new index takes over the process's signal handlers, the host's and PoCL's too. This gives them back. */
    clang.clang_toggleCrashRecovery(0);
    return true;
}

static bool log_errors(void *unit, char *log, size_t log_size)
{
    bool found = false;
    for (unsigned i = 0; i < clang.clang_getNumDiagnostics(unit); i++) {
        void *diagnostic = clang.clang_getDiagnostic(unit, i);
        if (clang.clang_getDiagnosticSeverity(diagnostic) >= CLANG_SEVERITY_ERROR) {
            struct clang_string text = clang.clang_formatDiagnostic(diagnostic, CLANG_SHOW_LINE_AND_COLUMN);
            size_t used = strlen(log);
            snprintf(log + used, log_size - used, "%s%s", found ? "\n" : "", clang.clang_getCString(text));
            clang.clang_disposeString(text);
            found = true;
        }
        clang.clang_disposeDiagnostic(diagnostic);
    }
    return found;
}

static bool accepts(enum language language, const char *source, char *log, size_t log_size)
{
    bool is_cuda = language == LANGUAGE_CUDA;
    struct clang_file files[] = {
        {is_cuda ? "kernel.cu" : "kernel.cl", source, strlen(source)},
        {"/krn/language.h", cuda_language, strlen(cuda_language)},
        {"/krn/math.h", cuda_math, strlen(cuda_math)},
        {"/krn/intrinsics.h", cuda_intrinsics, strlen(cuda_intrinsics)},
    };
    void *unit = NULL;
    *log = '\0';
    if (clang.clang_parseTranslationUnit2(clang.index, files[0].name, is_cuda ? cuda_options : opencl_options,
                                          is_cuda ? (int)COUNT_OF(cuda_options) : (int)COUNT_OF(opencl_options), files,
                                          COUNT_OF(files), 0, &unit) != 0)
        return false;
    bool has_errors = log_errors(unit, log, log_size);
    clang.clang_disposeTranslationUnit(unit);
    return !has_errors;
}

enum validation validate_source(enum language language, const char *source, char *log, size_t log_size)
{
    if (!startup_run(&startup, load, NULL) || !clang.index)
        return VALIDATION_UNAVAILABLE;
    enum validation outcome = VALIDATION_PASSED;
    char unused[1];
    lock_acquire(&clang.lock);
    /* A libclang that refuses an empty file, as it does without its headers, is no judge. */
    if (!accepts(language, source, log, log_size))
        outcome = accepts(language, "", unused, sizeof unused) ? VALIDATION_FAILED : VALIDATION_UNAVAILABLE;
    lock_release(&clang.lock);
    return outcome;
}
