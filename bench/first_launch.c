/* usage: first_launch FILE KERNEL X Y BLOCK_X BLOCK_Y ARGUMENT...
 *
 * Prints the milliseconds from loading the file to the return of the kernel's first launch, and whether that loaded
 * NVRTC. An ARGUMENT is a type's number, and then "=" and a value, or ":" and extents with an x between them. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "krn.h"

enum { FIRST_ARGUMENT = 7, MOST_ARGUMENTS = 16 };

static double now_in_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static krn_arg parse(krn_device *device, char *word, krn_error **error)
{
    krn_type type = (krn_type)strtol(word, &word, 10);
    if (*word == '=')
        return type == KRN_FLOAT32 ? krn_f32(strtof(word + 1, NULL)) : krn_integer(type, strtol(word + 1, NULL, 10));
    int64_t shape[KRN_MAX_RANK];
    int rank = 0;
    while (*word && rank < KRN_MAX_RANK)
        shape[rank++] = strtol(word + 1, &word, 10);
    return krn_array_arg(krn_array_new(device, type, rank, shape, error));
}

static bool has_nvrtc(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    bool found = false;
    for (char line[4096]; maps && fgets(line, sizeof line, maps);)
        found |= strstr(line, "libnvrtc") != NULL;
    if (maps)
        fclose(maps);
    return found;
}

int main(int count, char **words)
{
    if (count < FIRST_ARGUMENT || count > FIRST_ARGUMENT + MOST_ARGUMENTS)
        return 2;
    krn_error *error = NULL;
    krn_device *device = krn_open("auto", NULL, &error);
    krn_arg args[MOST_ARGUMENTS];
    for (int i = FIRST_ARGUMENT; i < count; i++)
        args[i - FIRST_ARGUMENT] = parse(device, words[i], &error);
    krn_grid grid = krn_blocks_3d(strtol(words[3], NULL, 10), strtol(words[4], NULL, 10), 1, strtol(words[5], NULL, 10),
                                  strtol(words[6], NULL, 10), 1);
    krn_wait(device, &error);

    double start = now_in_milliseconds();
    krn_module *module = krn_load_file(words[1], NULL, &error);
    krn_submit(device, module, words[2], grid, args, (size_t)(count - FIRST_ARGUMENT), &error);
    double elapsed = now_in_milliseconds() - start;

    krn_wait(device, &error);
    printf("%.3f %d\n", elapsed, has_nvrtc());
    fputs(krn_error_message(error), stderr);
    return error != NULL;
}
