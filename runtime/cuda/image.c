#include "runtime/cuda/image.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/cuda/driver.h"
#include "runtime/variants/cache.h"

/* The cache remembers where the loader found a suitable NVRTC, under all that the loader's search depends on. */
static struct digest search_key(int driver_version, int architecture)
{
    static const char *const variables[] = {"LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH"};
    struct digest key = {0};
    digest_add_text(&key, "suitable NVRTC");
    digest_add(&key, (const int[]){driver_version, architecture}, 2 * sizeof(int));
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        digest_add_text(&key, system_environment(variables[i]));
    char toolkit[SYSTEM_PATH_SIZE];
    digest_add_text(&key, system_real_path("/usr/local/cuda", toolkit) ? toolkit : NULL);
    cache_key_add_file(&key, "/etc/ld.so.cache");
    return key;
}

static bool recall_compiler(int driver_version, int architecture, char path[SYSTEM_PATH_SIZE])
{
    size_t size = 0;
    char *known = cache_read(search_key(driver_version, architecture), &size);
    bool is_there = known && size < SYSTEM_PATH_SIZE && system_is_file(known);
    if (is_there)
        memcpy(path, known, size + 1);
    free(known);
    return is_there;
}

static bool load_compiler(int driver_version, int architecture, char path[SYSTEM_PATH_SIZE])
{
    char known[SYSTEM_PATH_SIZE];
    if (!nvrtc_path(driver_version, architecture, path))
        return false;
    if (!recall_compiler(driver_version, architecture, known) || strcmp(known, path) != 0)
        cache_write(search_key(driver_version, architecture), path, strlen(path));
    return true;
}

static bool find_compiler(int driver_version, int architecture, char path[SYSTEM_PATH_SIZE])
{
    if (system_library_is_loaded("libnvrtc.so"))
        return nvrtc_path(driver_version, architecture, path);
    return recall_compiler(driver_version, architecture, path) || load_compiler(driver_version, architecture, path);
}

bool image_has_compiler(int architecture, bool uses_cache)
{
    char path[SYSTEM_PATH_SIZE];
    const struct cuda_driver *driver = cuda_driver_get(NULL);
    return driver && (uses_cache ? find_compiler : nvrtc_path)(driver->version, architecture, path);
}

static struct digest image_key(const struct artifact *artifact, enum image_use use, const char *compiler)
{
    struct digest key = cache_key(artifact);
    digest_add(&key, &artifact->target.architecture, sizeof artifact->target.architecture);
    digest_add(&key, &use, sizeof use);
    cache_key_add_file(&key, compiler);
    return key;
}

static bool recall_image(struct digest key, struct image *image)
{
    image->data = cache_read(key, &image->size);
    if (!image->data)
        return false;
    size_t start = image->size ? image->size - 1 : 0;
    while (start && image->data[start - 1])
        start--;
    image->entry = image->data + start;
    return true;
}

bool image_obtain(const struct artifact *artifact, enum image_use use, int driver_version, bool uses_cache,
                  struct image *image, krn_error **error)
{
    char compiler[SYSTEM_PATH_SIZE];
    int architecture = artifact->target.architecture;
    uses_cache = uses_cache && cache_takes(artifact) && find_compiler(driver_version, architecture, compiler);
    if (uses_cache && recall_image(image_key(artifact, use, compiler), image))
        return true;
    if (!(use == IMAGE_TO_LOAD ? nvrtc_compile_for_device : nvrtc_compile_for_reading)(artifact, driver_version, image,
                                                                                       error))
        return false;
    if (uses_cache && load_compiler(driver_version, architecture, compiler))
        cache_write(image_key(artifact, use, compiler), image->data, image->size);
    return true;
}
