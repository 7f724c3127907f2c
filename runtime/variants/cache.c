#include "runtime/variants/cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/folder.h"
#include "support/system.h"
#include "support/text.h"

#define SUFFIX ".krn-cache"

enum { USUAL_LIMIT = 256 << 20, LARGEST_ENTRY = 64 << 20, NAME_SIZE = 48 };

/* An entry is the digest of its key and contents, and then the contents. So a damaged one, or one under another's
 * name, is a miss. */
static struct digest seal(struct digest key, const void *data, size_t size)
{
    digest_add(&key, data, size);
    return key;
}

static int64_t size_limit(void)
{
    const char *text = system_environment("KRN_CACHE_BYTES");
    char *end = NULL;
    int64_t limit = text ? strtoll(text, &end, 10) : -1;
    return limit >= 0 && end && !*end ? limit : USUAL_LIMIT;
}

bool cache_is_on(void)
{
    return !text_equal(system_environment("KRN_CACHE"), "0");
}

static bool open_folder(struct folder *folder, bool creates)
{
    const char *own = system_environment("KRN_CACHE_DIR"), *base = system_environment("XDG_CACHE_HOME"),
               *home = system_environment("HOME");
    char path[SYSTEM_PATH_SIZE];
    /* XDG's rule is that a relative path does not count. */
    int length = own                    ? snprintf(path, sizeof path, "%s", own)
                 : base && *base == '/' ? snprintf(path, sizeof path, "%s/krn", base)
                 : home                 ? snprintf(path, sizeof path, "%s/.cache/krn", home)
                                        : 0;
    return length > 0 && length < (int)sizeof path && cache_is_on() && folder_open(folder, path, creates);
}

static const char *name_of(struct digest key, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%016" PRIx64 "%016" PRIx64 SUFFIX, key.high, key.low);
    return name;
}

bool cache_takes(const struct artifact *artifact)
{
    return cache_is_on() && !(artifact->handwritten && strstr(artifact->source, "include"));
}

struct digest cache_key(const struct artifact *artifact)
{
    struct digest key = {0};
    const int settings[] = {artifact->fast_math, artifact->max_registers, artifact->handwritten,  artifact->tangled,
                            artifact->is_fused,  artifact->has_lines,     artifact->is_debuggable};
    digest_add_text(&key, KRN_VERSION); /* which stands for the options that krn always passes */
    digest_add_text(&key, artifact->source);
    digest_add_text(&key, artifact->entry);
    digest_add(&key, settings, sizeof settings);
    return key;
}

void cache_key_add_file(struct digest *key, const char *path)
{
    struct file_stamp stamp = file_stamp_of(path);
    digest_add_text(key, path);
    digest_add(key, &stamp, sizeof stamp);
}

bool cache_unpack(struct digest key, char *entry, size_t *size)
{
    if (*size < sizeof key)
        return false;
    *size -= sizeof key;
    struct digest wanted = seal(key, entry + sizeof key, *size);
    if (memcmp(entry, &wanted, sizeof wanted) != 0)
        return false;
    memmove(entry, entry + sizeof key, *size);
    entry[*size] = '\0';
    return true;
}

char *cache_read(struct digest key, size_t *size)
{
    struct folder folder;
    if (!open_folder(&folder, false))
        return NULL;
    char name[NAME_SIZE], *entry = folder_read(folder, name_of(key, name), LARGEST_ENTRY, size);
    folder_close(folder);
    if (entry && cache_unpack(key, entry, size))
        return entry;
    free(entry);
    return NULL;
}

void cache_write(struct digest key, const void *data, size_t size)
{
    struct folder folder;
    int64_t room = size_limit() - (int64_t)(sizeof key + size);
    if (room < 0 || sizeof key + size > LARGEST_ENTRY || !open_folder(&folder, true))
        return;
    char name[NAME_SIZE];
    struct digest sealed = seal(key, data, size);
    folder_trim(folder, SUFFIX, room);
    folder_publish(folder, name_of(key, name), &sealed, sizeof sealed, data, size);
    folder_close(folder);
}
