/* For LD_PRELOAD, with glibc. It reaches the allocations of the C library, libpng and Jansson too.
 *
 * MISHAP_ALLOCATION=N fails the Nth allocation. MISHAP_WRITE=N kills the process half way through the Nth call that
 * writes, closes or renames a file. With neither, it prints how many there were of each when the process ends. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static long allocations, writes, failing_allocation, fatal_write;

static long setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void begin(void)
{
    allocations = 0;
    failing_allocation = setting("MISHAP_ALLOCATION");
    fatal_write = setting("MISHAP_WRITE");
}

__attribute__((destructor)) static void end(void)
{
    if (!failing_allocation && !fatal_write)
        fprintf(stderr, "mishap: %ld allocations, %ld writes\n", allocations, writes);
}

static bool may_allocate(void)
{
    if (++allocations != failing_allocation)
        return true;
    errno = ENOMEM;
    return false;
}

void *malloc(size_t size)
{
    return may_allocate() ? __libc_malloc(size) : NULL;
}

void *calloc(size_t count, size_t size)
{
    return may_allocate() ? __libc_calloc(count, size) : NULL;
}

void *realloc(void *memory, size_t size)
{
    return may_allocate() ? __libc_realloc(memory, size) : NULL;
}

/* The loader would pass over the mock drivers, and find the real ones. */
void *dlopen(const char *name, int flags)
{
    long before = allocations, failing = failing_allocation;
    failing_allocation = 0;
    void *library = NEXT(dlopen)(name, flags);
    allocations = before;
    failing_allocation = failing;
    return library;
}

static bool is_fatal(int descriptor)
{
    return descriptor > STDERR_FILENO && ++writes == fatal_write;
}

ssize_t write(int descriptor, const void *data, size_t size)
{
    if (!is_fatal(descriptor))
        return NEXT(write)(descriptor, data, size);
    NEXT(write)(descriptor, data, size / 2);
    return raise(SIGKILL);
}

size_t fwrite(const void *data, size_t size, size_t count, FILE *file)
{
    if (!is_fatal(fileno(file)))
        return NEXT(fwrite)(data, size, count, file);
    NEXT(fwrite)(data, 1, size * count / 2, file);
    fflush(file);
    return (size_t)raise(SIGKILL);
}

int fclose(FILE *file)
{
    int failure = errno, descriptor = fileno(file); /* a stream in memory has none, which sets errno */
    errno = failure;
    return is_fatal(descriptor) ? raise(SIGKILL) : NEXT(fclose)(file);
}

int rename(const char *from, const char *to)
{
    return ++writes == fatal_write ? raise(SIGKILL) : NEXT(rename)(from, to);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return is_fatal(from_folder) ? raise(SIGKILL) : NEXT(renameat)(from_folder, from, to_folder, to);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
