/* A folder of files that processes share, and that only its owner can write to or read from. */
#ifndef KRN_SUPPORT_FOLDER_H
#define KRN_SUPPORT_FOLDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct folder {
    int descriptor;
};

/* False if it is missing, or if anyone else could put a file in it. With `creates`, it and its parents are made. */
bool folder_open(struct folder *folder, const char *path, bool creates);
void folder_close(struct folder folder);

/* From malloc, or NULL, as for a file that anyone else could have written. It counts as a use of the file. */
void *folder_read(struct folder folder, const char *name, size_t limit, size_t *size);

/* The file, which is a head and a body, appears whole or not at all. */
bool folder_publish(struct folder folder, const char *name, const void *head, size_t head_size, const void *body,
                    size_t body_size);

/* Removes the least recently used of the files whose names hold `suffix`, until they take at most `limit` bytes. */
void folder_trim(struct folder folder, const char *suffix, int64_t limit);

/* What changes when a file is replaced. Zeroed if there is no such file. */
struct file_stamp {
    int64_t size, seconds, nanoseconds;
};

struct file_stamp file_stamp_of(const char *path);

#endif
