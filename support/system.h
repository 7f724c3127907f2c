/* The calls to the operating system, apart from those in folder.h, so that a port changes two files. */
#ifndef KRN_SUPPORT_SYSTEM_H
#define KRN_SUPPORT_SYSTEM_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lock {
    pthread_mutex_t mutex;
};

#define LOCK_INITIAL \
    { \
        PTHREAD_MUTEX_INITIALIZER \
    }

void lock_create(struct lock *lock);
void lock_acquire(struct lock *lock);
bool lock_try(struct lock *lock);
void lock_release(struct lock *lock);
void lock_destroy(struct lock *lock);

struct thread {
    pthread_t handle;
};

/* The thread gets a stack as large as a process's first, and no signal goes to it. False if it could not be started. */
bool thread_start(struct thread *thread, void *(*run)(void *state), void *state);
void thread_join(struct thread *thread);

/* No two running threads have the same. */
uintptr_t thread_identity(void);

/* Those that this process may run on, and at least 1. */
int system_cores(void);

/* Has `run` called at exit, perhaps twice. Where this thread is the process's first and is the one that exits, that is
 * before any library's destructors, even those of a library that is loaded later. False if memory ran out. */
bool system_before_exit(void (*run)(void));

/* Another in a child after fork, which has none of its parent's threads. */
int system_process(void);

/* One thread rings it, once, and another waits for that. Each releases it, in either order. */
struct bell;

/* NULL if memory ran out. */
struct bell *bell_new(void);
void bell_ring(struct bell *bell);

/* Whether it has rung. A signal ends the wait early. */
bool bell_wait(struct bell *bell, double seconds);

/* Accepts NULL. */
void bell_release(struct bell *bell);

/* On a clock that never goes back. */
double system_seconds(void);

/* With 0, it only lets other threads run. */
void system_pause(double seconds);

/* Reads a whole file into memory from malloc, with a NUL after it. Returns 0 or an errno value: EFBIG past `limit`. */
int system_read_file(const char *path, size_t limit, char **data, size_t *length);

bool system_is_file(const char *path);
bool system_is_folder(const char *path);

enum { SYSTEM_PATH_SIZE = 4096 };

/* The path from the root, with no links or dots. False if it does not exist. */
bool system_real_path(const char *path, char real[SYSTEM_PATH_SIZE]);

/* Text for an errno value, which may be placed in `buffer`. */
const char *system_error_text(int number, char *buffer, size_t size);

/* Converts to UTF-8 in `output`, and returns the length, or -1 for an unknown encoding or text that breaks it. */
ptrdiff_t system_to_utf8(const char *encoding, const char *input, size_t length, char *output, size_t capacity);

/* strtod, whatever the host's locale. */
double system_parse_real(const char *text, char **end);

/* Work that needs doing once, but may fail for a passing reason. */
struct startup {
    pthread_mutex_t mutex;
    atomic_bool is_done;
};

#define STARTUP_INITIAL \
    { \
        PTHREAD_MUTEX_INITIALIZER, false \
    }

/* Calls `start`, on one thread at a time, unless it has returned true before. Says whether it has now. */
bool startup_run(struct startup *startup, bool (*start)(void *state), void *state);

/* Opens a shared library for good, without offering its symbols to other libraries. NULL if it cannot be opened. */
void *system_library_open(const char *name);

/* Opens the library `name` in the folder of the one that exports `symbol`. */
void *system_library_open_beside(void *library, const char *symbol, const char *name);

/* Whether the process has loaded a library whose file's name begins so. It opens no file. */
bool system_library_is_loaded(const char *name);

/* NULL if there is none. */
void *system_library_symbol(void *library, const char *symbol);

/* The real path of the library that holds an address. */
bool system_library_path(const void *address, char path[SYSTEM_PATH_SIZE]);

/* A function to look up, and where its pointer goes in a table of them. */
struct entry_point {
    const char *symbol;
    size_t offset;
};

/* Fills the table. Returns NULL, or the first symbol that the library lacks. */
const char *system_library_bind(void *library, const struct entry_point *entries, size_t count, void *table);

/* NULL if the variable is unset or empty, or if the process has raised privileges. */
const char *system_environment(const char *name);

struct variable_setting {
    const char *name, *value;
};

/* Calls `run` with these in the environment, for a library that takes settings in no other way, and then puts back what
 * was there. Returns what `run` does, or false if memory ran out. */
bool system_with_environment(const struct variable_setting *settings, size_t count, bool (*run)(void *state),
                             void *state);

/* A file in memory, which a library can open by `path` and append to. -1 if none could be made. */
int scratch_file_open(char path[SYSTEM_PATH_SIZE]);

/* Returns how many bytes there were at that position, up to `size`. */
size_t scratch_file_read(int file, int64_t position, char *data, size_t size);

/* Frees the memory of all that has been written, and returns the position of what will be written next. */
int64_t scratch_file_discard(int file);

void scratch_file_close(int file);

/* The stack of a thread that is created with no attributes. */
size_t system_thread_stack_bytes(void);

/* Asks for large pages under memory that is not yet in use. The system may not oblige. */
void system_prefer_large_pages(void *start, size_t bytes);

void system_flush_output(void);

#endif
