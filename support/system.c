#include "support/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <link.h>
#include <locale.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void lock_create(struct lock *lock)
{
    pthread_mutex_init(&lock->mutex, NULL);
}

void lock_acquire(struct lock *lock)
{
    pthread_mutex_lock(&lock->mutex);
}

bool lock_try(struct lock *lock)
{
    return pthread_mutex_trylock(&lock->mutex) == 0;
}

void lock_release(struct lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}

void lock_destroy(struct lock *lock)
{
    pthread_mutex_destroy(&lock->mutex);
}

bool thread_start(struct thread *thread, void *(*run)(void *state), void *state)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = pthread_attr_setstacksize(&attributes, (size_t)8 << 20) == 0 &&
                       pthread_create(&thread->handle, &attributes, run, state) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return has_started;
}

void thread_join(struct thread *thread)
{
    pthread_join(thread->handle, NULL);
}

uintptr_t thread_identity(void)
{
    return (uintptr_t)pthread_self();
}

int system_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

static void call_function(void *function)
{
    void (*run)(void);
    memcpy(&run, &function, sizeof run);
    run();
}

/* glibc runs the destructors of a thread's own objects first of all. Its last argument is any address in this library,
 * which then stays loaded. */
bool system_before_exit(void (*run)(void))
{
    static char in_this_library;
    int (*add_destructor)(void (*)(void *), void *, void *);
    void *symbol = dlsym(RTLD_DEFAULT, "__cxa_thread_atexit_impl"), *function;
    memcpy(&add_destructor, &symbol, sizeof symbol);
    memcpy(&function, &run, sizeof function);
    if (symbol && syscall(SYS_gettid) == getpid())
        add_destructor(call_function, function, &in_this_library);
    return atexit(run) == 0;
}

int system_process(void)
{
    return getpid();
}

struct bell {
    sem_t rung;
    atomic_int holders;
};

struct bell *bell_new(void)
{
    struct bell *bell = malloc(sizeof *bell);
    if (bell) {
        sem_init(&bell->rung, 0, 0);
        atomic_init(&bell->holders, 2);
    }
    return bell;
}

void bell_ring(struct bell *bell)
{
    sem_post(&bell->rung);
}

static struct timespec as_timespec(double seconds)
{
    time_t whole = (time_t)seconds;
    return (struct timespec){whole, (long)((seconds - (double)whole) * 1e9)};
}

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

bool bell_wait(struct bell *bell, double seconds)
{
    struct timespec until = as_timespec(read_clock(CLOCK_REALTIME) + seconds);
    return sem_timedwait(&bell->rung, &until) == 0;
}

void bell_release(struct bell *bell)
{
    if (!bell || atomic_fetch_sub(&bell->holders, 1) > 1)
        return;
    sem_destroy(&bell->rung);
    free(bell);
}

double system_seconds(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

void system_pause(double seconds)
{
    struct timespec length = as_timespec(seconds);
    if (seconds > 0)
        nanosleep(&length, NULL);
    else
        sched_yield();
}

/* Reads to the end rather than to a stated size, since the file may be a pipe. */
static int read_stream(FILE *file, size_t limit, char **data, size_t *length)
{
    for (size_t capacity = 16384;; capacity *= 2) {
        char *grown = realloc(*data, capacity + 1);
        if (!grown)
            return ENOMEM;
        *data = grown;
        *length += fread(grown + *length, 1, capacity - *length, file);
        grown[*length] = '\0';
        if (*length > limit)
            return EFBIG;
        if (*length < capacity)
            return ferror(file) ? errno : 0;
    }
}

int system_read_file(const char *path, size_t limit, char **data, size_t *length)
{
    *data = NULL;
    *length = 0;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno;
    int failure = read_stream(file, limit, data, length);
    fclose(file);
    if (failure) {
        free(*data);
        *data = NULL;
    }
    return failure;
}

bool system_is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool system_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool system_real_path(const char *path, char real[SYSTEM_PATH_SIZE])
{
    return realpath(path, real) != NULL;
}

const char *system_error_text(int number, char *buffer, size_t size)
{
    return strerror_r(number, buffer, size);
}

ptrdiff_t system_to_utf8(const char *encoding, const char *input, size_t length, char *output, size_t capacity)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return -1;
        /* POSIX declares the input of iconv without const, though it is only read. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wcast-qual"
    char *from = (char *)input, *to = output;
#pragma GCC diagnostic pop
    size_t converted = iconv(converter, &from, &length, &to, &capacity);
    iconv_close(converter);
    return converted == (size_t)-1 ? -1 : to - output;
}

double system_parse_real(const char *text, char **end)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return strtod(text, end);
    double value = strtod_l(text, end, plain);
    freelocale(plain);
    return value;
}

bool startup_run(struct startup *startup, bool (*start)(void *state), void *state)
{
    if (startup->is_done)
        return true;
    pthread_mutex_lock(&startup->mutex);
    bool is_done = startup->is_done || start(state);
    startup->is_done = is_done;
    pthread_mutex_unlock(&startup->mutex);
    return is_done;
}

void *system_library_open(const char *name)
{
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

void *system_library_open_beside(void *library, const char *symbol, const char *name)
{
    Dl_info found;
    void *address = dlsym(library, symbol);
    const char *slash = address && dladdr(address, &found) ? strrchr(found.dli_fname, '/') : NULL;
    if (!slash)
        return NULL;
    char path[SYSTEM_PATH_SIZE];
    int length = snprintf(path, sizeof path, "%.*s/%s", (int)(slash - found.dli_fname), found.dli_fname, name);
    return length < (int)sizeof path ? system_library_open(path) : NULL;
}

static int has_name(struct dl_phdr_info *library, size_t size, void *state)
{
    (void)size;
    const char *name = *(const char **)state;
    const char *slash = strrchr(library->dlpi_name, '/');
    return slash && strncmp(slash + 1, name, strlen(name)) == 0;
}

bool system_library_is_loaded(const char *name)
{
    return dl_iterate_phdr(has_name, &name);
}

void *system_library_symbol(void *library, const char *symbol)
{
    return library ? dlsym(library, symbol) : NULL;
}

bool system_library_path(const void *address, char path[SYSTEM_PATH_SIZE])
{
    Dl_info found;
    return address && dladdr(address, &found) && found.dli_fname && realpath(found.dli_fname, path);
}

const char *system_library_bind(void *library, const struct entry_point *entries, size_t count, void *table)
{
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, entries[i].symbol);
        if (!address)
            return entries[i].symbol;
        memcpy((char *)table + entries[i].offset, &address, sizeof address);
    }
    return NULL;
}

const char *system_environment(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

bool system_with_environment(const struct variable_setting *settings, size_t count, bool (*run)(void *state),
                             void *state)
{
    if (!count)
        return run(state);
    const char *before = getenv(settings->name);
    char *kept = before ? strdup(before) : NULL;
    if (before && !kept)
        return false;
    bool result = setenv(settings->name, settings->value, true) == 0 &&
                  system_with_environment(settings + 1, count - 1, run, state);
    if (kept)
        setenv(settings->name, kept, true);
    else
        unsetenv(settings->name);
    free(kept);
    return result;
}

int scratch_file_open(char path[SYSTEM_PATH_SIZE])
{
    int file = memfd_create("krn", MFD_CLOEXEC);
    snprintf(path, SYSTEM_PATH_SIZE, "/proc/self/fd/%d", file);
    if (file < 0 || access(path, W_OK) == 0)
        return file;
    close(file);
    return -1;
}

size_t scratch_file_read(int file, int64_t position, char *data, size_t size)
{
    ssize_t length = pread(file, data, size, position);
    return length < 0 ? 0 : (size_t)length;
}

int64_t scratch_file_discard(int file)
{
    off_t end = lseek(file, 0, SEEK_END);
    fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, end);
    return end;
}

void scratch_file_close(int file)
{
    close(file);
}

size_t system_thread_stack_bytes(void)
{
    size_t bytes = (size_t)128 << 10; /* the least that any C library gives */
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) == 0) {
        pthread_attr_getstacksize(&attributes, &bytes);
        pthread_attr_destroy(&attributes);
    }
    return bytes;
}

void system_prefer_large_pages(void *start, size_t bytes)
{
    size_t skipped = -(uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    if (bytes > skipped)
        madvise((char *)start + skipped, bytes - skipped, MADV_HUGEPAGE);
}

void system_flush_output(void)
{
    fflush(stdout);
}
