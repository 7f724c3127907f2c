#include "cli/files/formats.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/report.h"

enum { FIRST_READ_BYTES = 1 << 16 };

enum format format_of_input(const char *path)
{
    static const struct {
        const char *ending;
        enum format format;
    } formats[] = {
        {".npy", FORMAT_NPY}, {".npz", FORMAT_NPZ}, {".png", FORMAT_PNG}, {".jpg", FORMAT_JPEG}, {".jpeg", FORMAT_JPEG},
    };
    const char *ending = strrchr(path, '.');
    for (size_t index = 0; ending && index < sizeof formats / sizeof *formats; index++) {
        if (strcasecmp(ending, formats[index].ending) == 0)
            return formats[index].format;
    }
    return FORMAT_UNKNOWN;
}

enum format format_of(const char *path)
{
    return format_of_input(path) == FORMAT_JPEG ? FORMAT_UNKNOWN : format_of_input(path);
}

bool fail_to_read(const char *path)
{
    if (errno == DAMAGED_DATA)
        return FAIL(path, "the file is damaged: its data does not decompress, or does not match its checksum");
    return FAIL(path, "cannot read the file: %s", strerror(errno));
}

bool format_read(const char *path, struct member member, struct ndarray *array)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return fail_to_read(path);
    enum format format = format_of_input(path);
    bool done = format == FORMAT_PNG    ? image_read(file, path, array)
                : format == FORMAT_JPEG ? jpeg_file_read(file, path, array)
                : format == FORMAT_NPZ  ? npz_read(file, path, member, array)
                                        : npy_read(file, path, array);
    fclose(file);
    return done;
}

bool read_up_to(FILE *file, const char *path, size_t limit, unsigned char **data, size_t *length)
{
    *length = 0;
    size_t capacity = 0;
    do {
        size_t step = capacity ? capacity : FIRST_READ_BYTES;
        capacity += step < limit - capacity ? step : limit - capacity;
        unsigned char *grown = realloc(*data, capacity + 1);
        if (!grown)
            return FAIL(path, "there is not enough memory to read the file");
        *data = grown;
        *length += fread(grown + *length, 1, capacity - *length, file);
    } while (*length == capacity && capacity < limit);
    return !ferror(file) || fail_to_read(path);
}
