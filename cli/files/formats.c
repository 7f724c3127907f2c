#include "cli/files/formats.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/report.h"

enum { FIRST_READ_BYTES = 1 << 16 };

enum format format_of(const char *path)
{
    const char *ending = strrchr(path, '.');
    if (ending && strcasecmp(ending, ".npy") == 0)
        return FORMAT_NPY;
    return ending && strcasecmp(ending, ".png") == 0 ? FORMAT_PNG : FORMAT_UNKNOWN;
}

bool format_read(const char *path, struct ndarray *array)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return FAIL(path, "cannot read the file: %s", strerror(errno));
    bool done = format_of(path) == FORMAT_PNG ? image_read(file, path, array) : npy_read(file, path, array);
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
    return !ferror(file) || FAIL(path, "cannot read the file: %s", strerror(errno));
}
