#include "cli/files/output.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/memory.h"
#include "cli/report.h"

enum { MAX_LINKS = 40 };

static bool fail_to_write(const struct output *output)
{
    return FAIL(output->path, "cannot write the file: %s", strerror(errno));
}

/* ---- Planning ---- */

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A path's folder, with a final slash unless it is the current one. */
static char *folder_of(const char *path)
{
    return copy_text(path, (size_t)(last_part(path) - path));
}

/* The absolute path, with no links among its folders. NULL, with errno set, if those do not exist. */
static char *with_real_folder(const char *path)
{
    char *folder = folder_of(path);
    char real[PATH_MAX];
    bool found = realpath(*folder ? folder : ".", real);
    free(folder);
    return found ? format_text("%s/%s", real, last_part(path)) : NULL;
}

/* /dev/stdout and /dev/fd/N lead to links in /proc, which stand for open descriptors and not for names. */
static bool is_descriptor(const char *real_path)
{
    return strncmp(real_path, "/proc/", strlen("/proc/")) == 0;
}

/* The file that writing to the path would change or make. Unlike realpath, this follows a dangling link. */
static char *follow_links(const char *path)
{
    char *current = with_real_folder(path);
    for (int hops = 0; current && hops < MAX_LINKS; hops++) {
        char link[PATH_MAX] = "";
        if (is_descriptor(current) || readlink(current, link, sizeof link - 1) < 0)
            return current;
        char *next = format_text("%.*s%s", *link == '/' ? 0 : (int)(last_part(current) - current), current, link);
        free(current);
        current = with_real_folder(next);
        free(next);
    }
    if (current)
        errno = ELOOP;
    free(current);
    return NULL;
}

bool output_is_stream(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || S_ISDIR(status.st_mode))
        return false;
    char *target = follow_links(path);
    bool is_stream = !S_ISREG(status.st_mode) || (target && is_descriptor(target));
    free(target);
    return is_stream;
}

static bool can_replace(const char *target)
{
    struct stat status;
    bool exists = stat(target, &status) == 0;
    if (exists && S_ISDIR(status.st_mode)) {
        errno = EISDIR;
        return false;
    }
    if (exists ? access(target, W_OK) != 0 : errno != ENOENT)
        return false;
    char *folder = folder_of(target);
    bool allowed = access(folder, W_OK | X_OK) == 0;
    free(folder);
    return allowed;
}

static bool is_standard_output(const char *path)
{
    struct stat named;
    struct stat standard;
    return stat(path, &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 && named.st_dev == standard.st_dev &&
           named.st_ino == standard.st_ino;
}

bool output_plan(struct output *output, const char *path, const struct ndarray *array)
{
    *output = (struct output){.path = path, .array = array, .format = format_of(path)};
    if (array && !(output->format == FORMAT_PNG ? image_can_hold : npy_can_hold)(path, array))
        return false;
    if (output_is_stream(path)) {
        output->is_standard_output = is_standard_output(path);
        return output->is_standard_output || access(path, W_OK) == 0 || fail_to_write(output);
    }
    output->target = follow_links(path);
    return (output->target && can_replace(output->target)) || fail_to_write(output);
}

bool output_add_member(struct output *output, const char *name, const struct ndarray *array)
{
    for (size_t index = 0; index < output->member_count; index++) {
        if (strcmp(output->members[index].name, name) == 0)
            return FAIL(output->path, "--save puts '%s' in this file twice", name);
    }
    output->members = reallocate(output->members, output->member_count + 1, sizeof *output->members);
    output->members[output->member_count++] = (struct named_array){name, array};
    return true;
}

bool output_plan_bytes(struct output *output, const char *path, const char *bytes, size_t size)
{
    bool can_write = output_plan(output, path, NULL);
    output->bytes = bytes;
    output->size = size;
    return can_write;
}

bool output_same_file(const struct output *one, const struct output *other)
{
    return one->target && other->target && strcmp(one->target, other->target) == 0;
}

/* ---- Writing ---- */

/* An archive's writer goes back to each member's header, which a stream does not allow. */
static bool write_archive_through_copy(const struct output *output, FILE *stream)
{
    FILE *copy = tmpfile();
    bool done = copy && npz_write(copy, output->members, output->member_count) && fseeko(copy, 0, SEEK_SET) == 0;
    char part[BUFSIZ];
    while (done && !feof(copy)) {
        size_t length = fread(part, 1, sizeof part, copy);
        done = !ferror(copy) && fwrite(part, 1, length, stream) == length;
    }
    done = done || fail_to_write(output);
    if (copy)
        fclose(copy);
    return done;
}

static bool write_array(const struct output *output, FILE *file)
{
    if (!output->array)
        fwrite(output->bytes, 1, output->size, file);
    else if (output->format == FORMAT_NPZ && !output->target)
        return write_archive_through_copy(output, file);
    else if (output->format == FORMAT_NPZ)
        return npz_write(file, output->members, output->member_count) || fail_to_write(output);
    else if (output->format == FORMAT_PNG)
        return image_write(file, output->path, output->array);
    else
        npy_write(file, output->array);
    return true;
}

static bool write_and_close(const struct output *output, FILE *file)
{
    bool done = write_array(output, file) && (!ferror(file) || fail_to_write(output));
    return fclose(file) == 0 ? done : done && fail_to_write(output);
}

static bool write_stream(const struct output *output)
{
    if (output->is_standard_output)
        return write_array(output, stdout) && flush_output();
    /* Appending keeps what the owner of a descriptor has already written to its file. */
    FILE *file = fopen(output->path, "ab");
    return file ? write_and_close(output, file) : fail_to_write(output);
}

/* Gives the file the mode and owner of the one that it replaces, as far as the user and the file system allow. */
static void inherit_permissions(int descriptor, const char *target)
{
    mode_t mask = umask(0);
    umask(mask);
    mode_t mode = 0666 & ~mask;
    struct stat status;
    if (stat(target, &status) == 0) {
        mode = status.st_mode & 07777;
        if (fchown(descriptor, status.st_uid, status.st_gid) != 0)
            mode &= 0777;
    }
    fchmod(descriptor, mode);
}

static bool write_temporary(struct output *output)
{
    char *folder = folder_of(output->target);
    char *temporary = format_text("%s.krn-XXXXXX", folder);
    free(folder);
    int descriptor = mkstemp(temporary);
    if (descriptor < 0) {
        free(temporary);
        return fail_to_write(output);
    }
    output->temporary = temporary;
    inherit_permissions(descriptor, output->target);
    FILE *file = fdopen(descriptor, "wb");
    if (file)
        return write_and_close(output, file);
    fail_to_write(output);
    close(descriptor);
    return false;
}

/* Moves the temporary file into place if `keep` is set, and otherwise removes it. */
static bool settle(struct output *output, bool keep)
{
    if (!output->temporary)
        return keep;
    keep = keep && (rename(output->temporary, output->target) == 0 || fail_to_write(output));
    if (!keep)
        unlink(output->temporary);
    free(output->temporary);
    output->temporary = NULL;
    return keep;
}

/* Those that replace_files is at work on, since running out of memory ends the process there and then. */
static struct output *unsettled;
static size_t unsettled_count;

__attribute__((destructor)) static void remove_temporaries(void)
{
    for (size_t index = 0; index < unsettled_count; index++)
        settle(&unsettled[index], false);
}

static volatile sig_atomic_t held_signal;

static void hold_signal(int number)
{
    held_signal = number;
}

/* An interruption is held until the temporary files are gone. Blocking it would not do, as drivers have threads. */
static bool replace_files(struct output *outputs, size_t count)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    enum { SIGNAL_COUNT = sizeof signals / sizeof *signals };
    struct sigaction before[SIGNAL_COUNT];
    const struct sigaction hold = {.sa_handler = hold_signal, .sa_flags = SA_RESTART};
    for (int index = 0; index < SIGNAL_COUNT; index++) {
        sigaction(signals[index], NULL, &before[index]);
        if (before[index].sa_handler != SIG_IGN)
            sigaction(signals[index], &hold, NULL);
    }

    unsettled = outputs;
    unsettled_count = count;
    bool done = true;
    for (size_t index = 0; done && index < count; index++)
        done = (!outputs[index].target || write_temporary(&outputs[index])) && !held_signal;
    for (size_t index = 0; index < count; index++)
        done = settle(&outputs[index], done);
    unsettled_count = 0;

    for (int index = 0; index < SIGNAL_COUNT; index++)
        sigaction(signals[index], &before[index], NULL);
    if (held_signal)
        raise(held_signal);
    return done;
}

bool output_write_all(struct output *outputs, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        if (!outputs[index].target && !write_stream(&outputs[index]))
            return false;
    }
    return replace_files(outputs, count);
}

void output_free(struct output *output)
{
    free(output->target);
    free(output->members);
}
