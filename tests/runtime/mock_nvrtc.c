/* An NVRTC whose cubin and PTX are the source, behind a mark. */
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tests/runtime/mock.h"

enum { SUCCESS = 0, OUT_OF_MEMORY = 1, INVALID_INPUT = 3, COMPILATION = 6, INTERNAL_ERROR = 11, CANCELLED = 16 };

#define OUTCOME() (!mock_fails(__func__) ? SUCCESS : mock.is_out_of_memory ? OUT_OF_MEMORY : INTERNAL_ERROR)

static const int architectures[] = {80, 90};
static const char cubin_mark[] = "\177ELF", ptx_mark[] = ".entry ", log_mark[] = "mock: ";

/* Of this thread's latest program. */
static _Thread_local int (*is_cancelled)(void *, void *);
static _Thread_local void *cancellation;

/* The real one crashes too, if it is still compiling when its globals are destroyed. */
__attribute__((destructor)) static void destroy_globals(void)
{
    if (mock.held_compilations)
        abort();
}

/* False if it was cancelled. */
static bool wait_for_release(void)
{
    if (!mock.holds_compiler || syscall(SYS_gettid) == getpid())
        return true;
    bool goes_on = true;
    mock.held_compilations++;
    while (mock.holds_compiler && (goes_on = !is_cancelled || !is_cancelled(cancellation, NULL)))
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    mock.held_compilations--;
    return goes_on;
}

/* A program is its source. */
static unsigned measure(const char *mark, const char *program, size_t *size, unsigned outcome)
{
    if (outcome == SUCCESS)
        *size = strlen(mark) + strlen(program) + 1;
    return outcome;
}

static unsigned deliver(const char *mark, const char *program, char *output, unsigned outcome)
{
    if (outcome == SUCCESS)
        memcpy(stpcpy(output, mark), program, strlen(program) + 1);
    return outcome;
}

unsigned nvrtcVersion(int *major, int *minor)
{
    mock.compiler_starts++;
    *major = 13;
    *minor = 0;
    return OUTCOME();
}

unsigned nvrtcGetNumSupportedArchs(int *count)
{
    *count = sizeof architectures / sizeof *architectures;
    return OUTCOME();
}

unsigned nvrtcGetSupportedArchs(int *supported)
{
    memcpy(supported, architectures, sizeof architectures);
    return OUTCOME();
}

unsigned nvrtcCreateProgram(char **program, const char *source, const char *name, int header_count,
                            const char *const *headers, const char *const *header_names)
{
    unsigned outcome = !name || (header_count && (!headers || !header_names)) ? INVALID_INPUT : OUTCOME();
    is_cancelled = NULL;
    if (outcome == SUCCESS)
        *program = memcpy(mock_new(strlen(source) + 1), source, strlen(source) + 1);
    return outcome;
}

unsigned nvrtcDestroyProgram(char **program)
{
    mock_free(*program);
    *program = NULL;
    return OUTCOME();
}

unsigned nvrtcSetFlowCallback(const char *program, int (*callback)(void *, void *), void *state)
{
    is_cancelled = callback;
    cancellation = state;
    return program ? OUTCOME() : INVALID_INPUT;
}

unsigned nvrtcCompileProgram(const char *program, int option_count, const char *const *options)
{
    unsigned outcome = option_count && strstr(options[0], "--gpu-architecture=") ? OUTCOME() : INVALID_INPUT;
    mock.compilations++;
    if (!wait_for_release())
        return CANCELLED;
    bool is_bad =
        strstr(program, MOCK_BAD_SOURCE) || mock_refuses(MOCK_COMPILE, mock_hash(0, program, strlen(program)));
    return outcome == SUCCESS && is_bad ? COMPILATION : outcome;
}

unsigned nvrtcAddNameExpression(const char *program, const char *name)
{
    return program && name ? OUTCOME() : INVALID_INPUT;
}

unsigned nvrtcGetLoweredName(const char *program, const char *name, const char **lowered)
{
    *lowered = name;
    return program ? OUTCOME() : INVALID_INPUT;
}

unsigned nvrtcGetProgramLogSize(const char *program, size_t *size)
{
    return measure(log_mark, program, size, OUTCOME());
}

unsigned nvrtcGetProgramLog(const char *program, char *log)
{
    return deliver(log_mark, program, log, OUTCOME());
}

unsigned nvrtcGetCUBINSize(const char *program, size_t *size)
{
    return measure(cubin_mark, program, size, OUTCOME());
}

unsigned nvrtcGetCUBIN(const char *program, char *cubin)
{
    return deliver(cubin_mark, program, cubin, OUTCOME());
}

unsigned nvrtcGetPTXSize(const char *program, size_t *size)
{
    return measure(ptx_mark, program, size, OUTCOME());
}

unsigned nvrtcGetPTX(const char *program, char *ptx)
{
    return deliver(ptx_mark, program, ptx, OUTCOME());
}
