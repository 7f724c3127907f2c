#include "cli/commands/crash.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL};

/* They are made beforehand, since the heap may be ruined. */
static char last_words[512];

/* The signal stays blocked in this thread until it returns, and then ends the command as it would have. Another thread
 * that crashes meanwhile waits for that. The C library's own calls read the thread's block, which may be ruined too. */
static void say_last_words(int number, siginfo_t *info, void *context)
{
    static atomic_bool has_begun;
    (void)context;
    bool is_from_outside = info->si_code <= 0 && info->si_pid != getpid();
    if (atomic_exchange(&has_begun, true))
        syscall(SYS_nanosleep, &(struct timespec){.tv_sec = 1}, NULL);
    else if (!is_from_outside)
        syscall(SYS_write, STDERR_FILENO, last_words, strlen(last_words));
    signal(number, SIG_DFL);
    syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), number);
}

static bool is_checked(const struct invocation *invocation)
{
    const char *asked = getenv("KRN_CHECKED");
    return invocation->checked || (asked && *asked && strcmp(asked, "0") != 0);
}

void crash_watch(const struct call *call, const struct invocation *invocation)
{
    const char *kernel = invocation->kernel ? invocation->kernel : krn_kernel_name(call->module, 0);
    if (!kernel || is_checked(invocation) || krn_device_property(call->device, KRN_DEVICE_IS_GPU) != 0)
        return;
    snprintf(last_words, sizeof last_words,
             "krn: this crash may come from the kernel '%.200s', if it reached outside its arrays on the CPU device\n"
             "  hint: run with --checked, or KRN_CHECKED=1, to find such an index\n",
             kernel);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &(struct sigaction){.sa_sigaction = say_last_words, .sa_flags = SA_SIGINFO | SA_ONSTACK},
                  NULL);
}
