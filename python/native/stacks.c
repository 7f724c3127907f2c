/* A kernel that overruns or spoils its thread's stack leaves no room there for a signal handler. Only a thread itself
 * can ask for a spare stack, and a driver's threads run none of our code. So each is sent one harmless signal, whose
 * handler puts a stack into the state that Linux restores when it returns. */
#include "python/native/native.h"

#include <dirent.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* Its pages are touched only in a crash. The signal is ignored by default, so one that comes late does no harm. */
enum { STACK_BYTES = 256 << 10, MESSENGER = SIGURG, MOST_WAITS = 2000, WAIT_NANOSECONDS = 50000 };

static atomic_int answers;

void threads_list(struct threads *threads)
{
    threads->count = 0;
    DIR *folder = opendir("/proc/self/task");
    const int room = sizeof threads->ids / sizeof *threads->ids;
    for (const struct dirent *entry; folder && threads->count < room && (entry = readdir(folder));)
        if (*entry->d_name != '.')
            threads->ids[threads->count++] = (int)strtol(entry->d_name, NULL, 10);
    if (folder)
        closedir(folder);
}

static void take_stack(int Py_UNUSED(number), siginfo_t *Py_UNUSED(info), void *context)
{
    stack_t *restored = &((ucontext_t *)context)->uc_stack;
    void *stack = restored->ss_size
                      ? MAP_FAILED
                      : mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack != MAP_FAILED)
        *restored = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    answers++;
}

static bool has_thread(const struct threads *threads, int id)
{
    for (int i = 0; i < threads->count; i++)
        if (threads->ids[i] == id)
            return true;
    return false;
}

void threads_give_stacks(const struct threads *before)
{
    struct threads now;
    threads_list(&now);
    struct sigaction usual, ours = {.sa_sigaction = take_stack, .sa_flags = SA_SIGINFO | SA_RESTART};
    /* A program that uses the signal itself keeps it. */
    if (sigaction(MESSENGER, NULL, &usual) != 0 || usual.sa_handler != SIG_DFL ||
        sigaction(MESSENGER, &ours, NULL) != 0)
        return;
    int sent = 0;
    answers = 0;
    for (int i = 0; i < now.count; i++)
        sent += !has_thread(before, now.ids[i]) && syscall(SYS_tgkill, getpid(), now.ids[i], MESSENGER) == 0;
    for (int waits = 0; answers < sent && waits < MOST_WAITS; waits++)
        nanosleep(&(struct timespec){.tv_nsec = WAIT_NANOSECONDS}, NULL);
    sigaction(MESSENGER, &usual, NULL);
}
