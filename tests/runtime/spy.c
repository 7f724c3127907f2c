#include "tests/runtime/spy.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/system.h"
#include "support/text.h"

struct spy spy;

static const char *mocked_names = "";
static void *mock_library;
static _Atomic(int64_t) held_bytes;

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
char *__real_strdup(const char *text);
void __real_free(void *memory);
void *__real_dlopen(const char *name, int flags);
bool __real_system_library_is_loaded(const char *name);
bool __real_thread_start(struct thread *thread, void *(*run)(void *state), void *state);
void __real_thread_join(struct thread *thread);
bool __real_pool_makes_room(krn_device *root, krn_error **failure);
struct artifact *__real_compiler_compile(struct program *program, const struct request *request, krn_error **notes,
                                         krn_error **error);

/* A stronger order would make ThreadSanitizer take each count for a lock, and miss races. */
#define ADD(counter, amount) (atomic_fetch_add_explicit(&(counter), amount, memory_order_relaxed) + (amount))

void spy_reset_counts(void)
{
    spy.allocations = 0;
    spy.rooms_made = 0;
    spy.libraries_sought = 0;
    spy.compilations = 0;
    spy.general_compilations = 0;
}

/* ---- Memory ---- */

static bool may_allocate(void)
{
    int count = ADD(spy.allocations, 1);
    if (count < spy.first_failure || count > spy.last_failure)
        return true;
    errno = ENOMEM;
    return false;
}

static void *hold(void *memory)
{
    (void)ADD(held_bytes, (int64_t)malloc_usable_size(memory));
    return memory;
}

static void *let_go(void *memory)
{
    (void)ADD(held_bytes, -(int64_t)malloc_usable_size(memory));
    return memory;
}

void *__wrap_malloc(size_t size)
{
    return may_allocate() ? hold(__real_malloc(size)) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return may_allocate() ? hold(__real_calloc(count, size)) : NULL;
}

char *__wrap_strdup(const char *text)
{
    return may_allocate() ? hold(__real_strdup(text)) : NULL;
}

void *__wrap_realloc(void *memory, size_t size)
{
    if (!may_allocate())
        return NULL;
    void *moved = __real_realloc(let_go(memory), size);
    hold(moved ? moved : memory);
    return moved;
}

void __wrap_free(void *memory)
{
    __real_free(let_go(memory));
}

struct holdings spy_holdings(void)
{
    arena_free_spares();
    struct holdings holdings = {.bytes = held_bytes, .handles = spy.mock ? spy.mock->handles : 0};
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        abort();
    while (readdir(listing))
        holdings.descriptors++;
    closedir(listing);
    return holdings;
}

/* ---- Libraries ---- */

void *spy_use_mocks(const char *names)
{
    char program[PATH_MAX], path[PATH_MAX + 32];
    if (!realpath("/proc/self/exe", program))
        abort();
    snprintf(path, sizeof path, "%.*s/libmock_drivers.so", (int)(strrchr(program, '/') - program), program);
    mock_library = __real_dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!mock_library) {
        fprintf(stderr, "the mock drivers did not load: %s\n", dlerror());
        exit(1);
    }
    spy.mock = dlsym(mock_library, "mock");
    mocked_names = names;
    return mock_library;
}

void *__wrap_dlopen(const char *name, int flags)
{
    (void)ADD(spy.libraries_sought, 1);
    return text_in_words(name, mocked_names) ? mock_library : spy.hides_libraries ? NULL : __real_dlopen(name, flags);
}

bool __wrap_system_library_is_loaded(const char *name)
{
    return text_in_words(name, mocked_names) || __real_system_library_is_loaded(name);
}

/* ---- Threads ---- */

static struct {
    void *(*run)(void *state);
    void *state;
} deferred;

void spy_run_thread(void)
{
    struct thread thread;
    if (!deferred.run)
        return;
    if (!__real_thread_start(&thread, deferred.run, deferred.state))
        abort();
    __real_thread_join(&thread);
    deferred.run = NULL;
}

/* A thread's stack counts as an allocation. */
bool __wrap_thread_start(struct thread *thread, void *(*run)(void *state), void *state)
{
    if (!may_allocate())
        return false;
    if (!spy.defers_threads)
        return __real_thread_start(thread, run, state);
    spy_run_thread();
    deferred.run = run;
    deferred.state = state;
    return true;
}

void __wrap_thread_join(struct thread *thread)
{
    if (spy.defers_threads)
        spy_run_thread();
    else
        __real_thread_join(thread);
}

/* ---- The pool ---- */

bool __wrap_pool_makes_room(krn_device *root, krn_error **failure)
{
    bool has_made_room = __real_pool_makes_room(root, failure);
    (void)ADD(spy.rooms_made, has_made_room);
    return has_made_room;
}

/* ---- The compiler ---- */

struct artifact *__wrap_compiler_compile(struct program *program, const struct request *request, krn_error **notes,
                                         krn_error **error)
{
    (void)ADD(spy.compilations, 1);
    (void)ADD(spy.general_compilations, request->purpose == PURPOSE_GENERAL);
    struct artifact *artifact = __real_compiler_compile(program, request, notes, error);
    if (artifact && spy.most_candidates && artifact->candidate_count > spy.most_candidates)
        artifact->candidate_count = spy.most_candidates;
    atomic_store_explicit(&spy.last_artifact, artifact, memory_order_relaxed);
    return artifact;
}
