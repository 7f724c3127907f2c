/* Every call to the operating system, so that a port changes one file. */
#ifndef KRN_SUPPORT_SYSTEM_H
#define KRN_SUPPORT_SYSTEM_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

struct lock {
    pthread_mutex_t mutex;
};

void lock_create(struct lock *lock);
void lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);
void lock_destroy(struct lock *lock);

/* Reads a whole file into memory from malloc, with a NUL after it. Returns 0 or an errno value: EFBIG past `limit`. */
int system_read_file(const char *path, size_t limit, char **data, size_t *length);

bool system_is_file(const char *path);
bool system_is_folder(const char *path);

/* Text for an errno value, which may be placed in `buffer`. */
const char *system_error_text(int number, char *buffer, size_t size);

/* Converts to UTF-8 in `output`, and returns the length, or -1 for an unknown encoding or text that breaks it. */
ptrdiff_t system_to_utf8(const char *encoding, const char *input, size_t length, char *output, size_t capacity);

/* strtod, whatever the host's locale. */
double system_parse_real(const char *text, char **end);

#endif
