#include "support/system.h"

#include <errno.h>
#include <iconv.h>
#include <locale.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void lock_create(struct lock *lock)
{
    pthread_mutex_init(&lock->mutex, NULL);
}

void lock_acquire(struct lock *lock)
{
    pthread_mutex_lock(&lock->mutex);
}

void lock_release(struct lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}

void lock_destroy(struct lock *lock)
{
    pthread_mutex_destroy(&lock->mutex);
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

const char *system_error_text(int number, char *buffer, size_t size)
{
    return strerror_r(number, buffer, size);
}

ptrdiff_t system_to_utf8(const char *encoding, const char *input, size_t length, char *output, size_t capacity)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return -1;
    char *from = (char *)input, *to = output;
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
