#include "tests/runtime/mock.h"

#include <stdlib.h>
#include <string.h>

struct mock mock;

bool mock_fails(const char *function)
{
    int call = ++mock.calls;
    if (call == mock.first_failure)
        mock.failed = function;
    return call >= mock.first_failure && call <= mock.last_failure;
}

bool mock_refuses(enum mock_stage stage, uint64_t code)
{
    return mock.refuses && mock.refuses(stage, code);
}

void mock_launch(uint64_t code, uint64_t shape)
{
    uint64_t launch = mock_hash(code, &shape, sizeof shape);
    mock.last_code = code;
    mock.last_launch = launch;
    mock.clock += mock.microseconds ? mock.microseconds(launch) : MOCK_MICROSECONDS;
    mock.launches++;
}

void *mock_new(size_t size)
{
    void *memory = NULL;
    if (posix_memalign(&memory, 256, size) != 0)
        abort();
    mock.handles++;
    return memset(memory, 0, size);
}

void mock_free(void *handle)
{
    mock.handles--;
    free(handle);
}

uint64_t mock_hash(uint64_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001B3; /* FNV-1a */
    return hash;
}
