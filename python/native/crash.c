/* Last words for a process that a kernel has killed. On a CPU device a kernel runs in this process, so a bad index
 * ends it with a bare signal: in the kernel, or much later in whatever uses the memory that it has spoilt.
 *
 * The handler writes first, since faulthandler's never returns, and then does what would have been done without it. The
 * heap may be ruined, and so may the thread's own block, which holds errno and which the C library's `write` reads. So
 * it calls the system directly. */
#include "python/native/native.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { NAME_SIZE = 96, MOST_NAMES = 4, MOST_LAYERS = 4, LINE_SIZE = 1024 };

static const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL};

enum { SIGNAL_COUNT = sizeof signals / sizeof *signals };

static int output = -1; /* until a CPU device is open */

/* The unchecked kernels that were launched last, and when. */
static struct launched {
    char name[NAME_SIZE];
    uint64_t time;
} launched[MOST_NAMES];
static uint64_t launches;

void crash_note_launch(const krn_device *queue, const char *kernel)
{
    if (output < 0 || krn_device_property(queue, KRN_DEVICE_IS_GPU) != 0)
        return;
    struct launched *oldest = launched;
    for (struct launched *each = launched; each < launched + MOST_NAMES; each++) {
        if (strncmp(each->name, kernel, NAME_SIZE - 1) == 0) {
            each->time = ++launches;
            return;
        }
        oldest = each->time < oldest->time ? each : oldest;
    }
    strncpy(oldest->name, kernel, NAME_SIZE - 1);
    oldest->time = ++launches;
}

/* ---- Whose code was running ---- */

/* 0 where it is not known. */
static uintptr_t instruction_of(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    return context->uc_mcontext.pc;
#else
    (void)context;
    return 0;
#endif
}

static uintptr_t read_address(const char **text)
{
    static const char digits[] = "0123456789abcdef";
    uintptr_t address = 0;
    for (const char *digit; **text && (digit = strchr(digits, **text)); ++*text)
        address = address * 16 + (uintptr_t)(digit - digits);
    *text += **text != '\0';
    return address;
}

/* Leaves the line of /proc/self/maps for that address. */
static bool find_mapping(uintptr_t address, char line[LINE_SIZE])
{
    long maps = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    bool is_found = false;
    char piece[LINE_SIZE];
    size_t length = 0;
    for (ssize_t count; maps >= 0 && !is_found && (count = syscall(SYS_read, maps, piece, sizeof piece)) > 0;) {
        for (ssize_t i = 0; i < count && !is_found; i++) {
            line[length] = (char)(piece[i] == '\n' ? '\0' : piece[i]);
            length = piece[i] == '\n' ? 0 : length + (length < LINE_SIZE - 1);
            const char *at = line;
            is_found = piece[i] == '\n' && read_address(&at) <= address && address < read_address(&at);
        }
    }
    if (maps >= 0)
        syscall(SYS_close, maps);
    return is_found;
}

/* PoCL loads each kernel from a file NAME/BLOCK/NAME.so. NULL if the address is in no such file. */
static const char *kernel_at(uintptr_t address, char line[LINE_SIZE])
{
    char *parts[3];
    if (!find_mapping(address, line))
        return NULL;
    for (int i = 0; i < 3; i++) {
        if (!(parts[i] = strrchr(line, '/')))
            return NULL;
        *parts[i]++ = '\0';
    }
    size_t length = strlen(parts[2]);
    bool has_block = *parts[1] >= '0' && *parts[1] <= '9' && strchr(parts[1], '-');
    return has_block && strncmp(parts[0], parts[2], length) == 0 && strncmp(parts[0] + length, ".so", 3) == 0 ? parts[2]
                                                                                                              : NULL;
}

/* ---- The words ---- */

static void say(const char *text)
{
    syscall(SYS_write, output, text, strlen(text));
}

static void say_launched(void)
{
    for (uint64_t before = UINT64_MAX;;) {
        const struct launched *latest = NULL;
        for (const struct launched *each = launched; each < launched + MOST_NAMES; each++)
            latest = each->time && each->time < before && (!latest || each->time > latest->time) ? each : latest;
        if (!latest)
            return;
        say(before == UINT64_MAX ? "'" : ", '");
        say(latest->name);
        say("'");
        before = latest->time;
    }
}

/* Several of a driver's threads may crash at once. One speaks, and the others must not end the process meanwhile. */
static void say_last_words(const ucontext_t *context)
{
    static atomic_bool has_begun, has_ended;
    if (atomic_exchange(&has_begun, true)) {
        for (int waits = 0; waits < 1000 && !has_ended; waits++)
            syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL);
        return;
    }
    char line[LINE_SIZE];
    const char *kernel = kernel_at(instruction_of(context), line);
    if (kernel) {
        say("\nkrn: the kernel '");
        say(kernel);
        say("' crashed on the CPU device, most likely at an index that is out of bounds\n");
    } else {
        say("\nkrn: this crash may come from a kernel that reached outside its arrays on the CPU device; latest first, "
            "these ran unchecked: ");
        say_launched();
        say("\n");
    }
    say("  hint: run with KRN_CHECKED=1 to find such an index\n");
    has_ended = true;
}

/* ---- Handlers ---- */

/* A library that installs its handler over ours may call ours, or put it back. So each time that ours goes on top it
 * is another function, a layer, which knows what was below it then. No chain can thus lead back to itself. */
static struct sigaction below[SIGNAL_COUNT][MOST_LAYERS];
static int layer_counts[SIGNAL_COUNT];

static void handle(int layer, int number, siginfo_t *info, void *context)
{
    int index = 0;
    while (signals[index] != number)
        index++;
    bool was_sent = info->si_code <= 0;
    if (launches && (!was_sent || info->si_pid == getpid()))
        say_last_words(context);
    const struct sigaction *next = &below[index][layer];
    bool is_function = next->sa_handler != SIG_DFL && next->sa_handler != SIG_IGN;
    struct sigaction before, after;
    sigaction(number, NULL, &before);
    if (!is_function || next->sa_flags & SA_RESETHAND)
        signal(number, is_function ? SIG_DFL : next->sa_handler);
    if (is_function && next->sa_flags & SA_SIGINFO)
        next->sa_sigaction(number, info, context);
    else if (is_function)
        next->sa_handler(number);
    /* LLVM's handler only puts back the one before it, and counts on the fault to happen again. An abort would not. */
    sigaction(number, NULL, &after);
    if (was_sent && (!is_function || after.sa_handler != before.sa_handler))
        syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), number);
}

#define LAYER(layer) \
    static void handle_##layer(int number, siginfo_t *info, void *context) \
    { \
        handle(layer, number, info, context); \
    }

LAYER(0)
LAYER(1)
LAYER(2)
LAYER(3)

static void (*const layers[MOST_LAYERS])(int, siginfo_t *, void *) = {handle_0, handle_1, handle_2, handle_3};

static bool is_ours(const struct sigaction *action)
{
    for (int layer = 0; layer < MOST_LAYERS; layer++)
        if (action->sa_sigaction == layers[layer])
            return true;
    return false;
}

static void go_on_top(void)
{
    for (int i = 0; i < SIGNAL_COUNT; i++) {
        int layer = layer_counts[i];
        if (layer == MOST_LAYERS || sigaction(signals[i], NULL, &below[i][layer]) != 0 || is_ours(&below[i][layer]))
            continue;
        struct sigaction ours = {.sa_sigaction = layers[layer], .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
        layer_counts[i] += sigaction(signals[i], &ours, NULL) == 0;
    }
}

/* A launch with host arrays takes the slow path every time, so this looks only when a second has begun. */
void crash_keep_watch(void)
{
    static time_t latest;
    time_t now = output < 0 ? latest : time(NULL);
    if (now != latest)
        go_on_top();
    latest = now;
}

static PyObject *watch_for_crashes(PyObject *Py_UNUSED(self), PyObject *values)
{
    if (!PyArg_ParseTuple(values, "i", &output))
        return NULL;
    go_on_top();
    Py_RETURN_NONE;
}

PyMethodDef crash_functions[] = {
    {"watch_for_crashes", watch_for_crashes, METH_VARARGS, NULL},
    {0},
};
