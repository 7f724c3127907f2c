#include "support/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "support/system.h"

enum { NAME_SIZE = 96 };

static void make_path(const char *path)
{
    char part[SYSTEM_PATH_SIZE];
    for (const char *end = path; end && *path;) {
        end = strchr(end + 1, '/');
        snprintf(part, sizeof part, "%.*s", end ? (int)(end - path) : (int)strlen(path), path);
        mkdir(part, S_IRWXU);
    }
}

static bool only_owner_writes(const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

bool folder_open(struct folder *folder, const char *path, bool creates)
{
    folder->descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->descriptor < 0 && creates) {
        make_path(path);
        folder->descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    if (folder->descriptor < 0)
        return false;
    struct stat status;
    if (fstat(folder->descriptor, &status) == 0 && only_owner_writes(&status))
        return true;
    close(folder->descriptor);
    return false;
}

void folder_close(struct folder folder)
{
    close(folder.descriptor);
}

static bool read_all(int file, char *data, size_t size)
{
    for (ssize_t done = 0; size; data += done, size -= (size_t)done) {
        done = read(file, data, size);
        if (done < 0 && errno == EINTR)
            done = 0;
        else if (done <= 0)
            return false;
    }
    return true;
}

static bool write_all(int file, const char *data, size_t size)
{
    for (ssize_t done = 0; size; data += done, size -= (size_t)done) {
        done = write(file, data, size);
        if (done < 0 && errno == EINTR)
            done = 0;
        else if (done <= 0)
            return false;
    }
    return true;
}

void *folder_read(struct folder folder, const char *name, size_t limit, size_t *size)
{
    /* Opening a pipe of that name must not block. */
    int file = openat(folder.descriptor, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0)
        return NULL;
    struct stat status;
    char *data = NULL;
    /* The folder may once have been open to others. */
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && only_owner_writes(&status) &&
        (size_t)status.st_size <= limit) {
        *size = (size_t)status.st_size;
        data = malloc(*size + 1);
        if (data && !read_all(file, data, *size)) {
            free(data);
            data = NULL;
        }
        futimens(file, NULL);
    }
    close(file);
    return data;
}

bool folder_publish(struct folder folder, const char *name, const void *head, size_t head_size, const void *body,
                    size_t body_size)
{
    /* A write past this limit would kill the process with a signal. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
        limit.rlim_cur < head_size + body_size)
        return false;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char temporary[NAME_SIZE];
    snprintf(temporary, sizeof temporary, "%s.%x.%lx", name, (unsigned)getpid(), (unsigned long)now.tv_nsec);
    int file = openat(folder.descriptor, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return false;
    bool done = write_all(file, head, head_size) && write_all(file, body, body_size);
    done = close(file) == 0 && done && renameat(folder.descriptor, temporary, folder.descriptor, name) == 0;
    if (!done)
        unlinkat(folder.descriptor, temporary, 0);
    return done;
}

struct listed {
    char name[NAME_SIZE];
    struct file_stamp stamp;
};

static int compare_ages(const void *left, const void *right)
{
    const struct file_stamp *one = &((const struct listed *)left)->stamp,
                            *other = &((const struct listed *)right)->stamp;
    if (one->seconds != other->seconds)
        return one->seconds < other->seconds ? -1 : 1;
    return (one->nanoseconds > other->nanoseconds) - (one->nanoseconds < other->nanoseconds);
}

static struct file_stamp stamp_from(const struct stat *status)
{
    return (struct file_stamp){status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
}

/* As many as memory allows. The caller frees `*files`. */
static size_t list_files(DIR *listing, const char *suffix, struct listed **files)
{
    size_t count = 0, capacity = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        size_t length = strlen(entry->d_name);
        if (!strstr(entry->d_name, suffix) || length >= NAME_SIZE ||
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (count == capacity) {
            struct listed *grown = realloc(*files, sizeof *grown * (capacity = 2 * capacity + 64));
            if (!grown)
                break;
            *files = grown;
        }
        memcpy((*files)[count].name, entry->d_name, length + 1);
        (*files)[count++].stamp = stamp_from(&status);
    }
    return count;
}

void folder_trim(struct folder folder, const char *suffix, int64_t limit)
{
    int own = openat(folder.descriptor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = own < 0 ? NULL : fdopendir(own);
    if (!listing) {
        if (own >= 0)
            close(own);
        return;
    }
    struct listed *files = NULL;
    size_t count = list_files(listing, suffix, &files);
    closedir(listing);
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += files[i].stamp.size;
    if (count && total > limit)
        qsort(files, count, sizeof *files, compare_ages);
    for (size_t i = 0; i < count && total > limit; total -= files[i++].stamp.size)
        unlinkat(folder.descriptor, files[i].name, 0);
    free(files);
}

struct file_stamp file_stamp_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? stamp_from(&status) : (struct file_stamp){0};
}
