/* NumPy's .npz format, through minizip and zlib: a zip archive that holds a .npy file for each array. */
#include <errno.h>
#include <minizip/unzip.h>
#include <minizip/zip.h>
#include <stdlib.h>
#include <string.h>

#include "cli/files/formats.h"
#include "cli/memory.h"
#include "cli/report.h"

/* Both libraries count the bytes of one call in an int. */
enum { MOST_AT_ONCE = 1 << 30, LONGEST_NAME = UINT16_MAX, MOST_LISTED = 40 };

static const char ending[] = ".npy";

/* ---- minizip's way to a file that is already open ---- */

static void *open_file(void *file, const void *path, int mode)
{
    (void)path;
    (void)mode;
    return file;
}

static int leave_open(void *file, void *stream)
{
    (void)file;
    (void)stream;
    return 0;
}

static zlib_filefunc64_def access_to(FILE *file)
{
    zlib_filefunc64_def functions;
    fill_fopen64_filefunc(&functions);
    functions.zopen64_file = open_file;
    functions.zclose_file = leave_open;
    functions.opaque = file;
    return functions;
}

/* ---- Reading ---- */

/* minizip does not tell a lack of memory from other failures, but malloc does. */
static bool fail_as(const char *path, const char *problem)
{
    return FAIL(path, "%s", errno == ENOMEM ? "there is not enough memory to read the file" : problem);
}

/* NumPy's name for the current member, to be freed. NULL if the directory is damaged. */
static char *current_name(unzFile archive)
{
    char name[LONGEST_NAME + 1] = "";
    if (unzGetCurrentFileInfo64(archive, NULL, name, sizeof name - 1, NULL, 0, NULL, 0) != UNZ_OK)
        return NULL;
    size_t length = strlen(name), stem = length - strlen(ending);
    return copy_text(name, length > strlen(ending) && strcmp(name + stem, ending) == 0 ? stem : length);
}

static bool refuse_name(const char *path, struct member wanted, const char *names, size_t count)
{
    if (!count)
        return FAIL(path, "the archive holds no arrays");
    return FAIL(path, "the archive has no array named '%s'; it holds %s%s%s%s%s", wanted.name, names,
                count > MOST_LISTED ? " and more" : "", wanted.is_default ? ". Choose one, as in " : "",
                wanted.is_default ? path : "", wanted.is_default ? ":NAME" : "");
}

/* Makes it the current member. Of two with one name the last counts, as in NumPy. */
static bool find_member(unzFile archive, const char *path, struct member wanted)
{
    unz_global_info64 whole = {0};
    unzGetGlobalInfo64(archive, &whole);
    struct draft draft;
    FILE *list = draft_open(&draft);
    unz64_file_pos place;
    bool is_found = false, is_sound = true;
    for (size_t index = 0; is_sound && index < whole.number_entry; index++) {
        char *name = (index ? unzGoToNextFile : unzGoToFirstFile)(archive) == UNZ_OK ? current_name(archive) : NULL;
        is_sound = name;
        if (name && index < MOST_LISTED)
            fprintf(list, "%s'%.80s'", index ? ", " : "", name);
        if (name && (strcmp(name, wanted.name) == 0 || (wanted.is_default && whole.number_entry == 1)))
            is_found = unzGetFilePos64(archive, &place) == UNZ_OK;
        free(name);
    }
    char *names = draft_close(&draft);
    if (!is_sound || (is_found && unzGoToFilePos64(archive, &place) != UNZ_OK))
        is_found = fail_as(path, "the archive's directory is damaged");
    else if (!is_found)
        refuse_name(path, wanted, names, whole.number_entry);
    free(names);
    return is_found;
}

/* minizip 1.1, which Debian 12 has, ignores the 64-bit size and place of a member that is large or lies beyond 2 GiB.
 * So those are taken from the directory here, and zlib alone reads the member. */
struct member_reader {
    FILE *file;
    bool is_deflated, is_over;
    uint64_t unread;        /* of the stored bytes */
    uLong checksum, wanted; /* of what has been given out, and of all */
    z_stream stream;
    unsigned char input[BUFSIZ];
};

/* zip's numbers are little-endian, as the host's are. */
static bool read_number(FILE *file, uint64_t offset, size_t size, uint64_t *number)
{
    *number = 0;
    return offset <= INT64_MAX && fseeko(file, (off_t)offset, SEEK_SET) == 0 && fread(number, size, 1, file) == 1;
}

/* Moves to the member's data. In its entry, a field of all ones is found in the zip64 part of the extra bytes. */
static bool seek_member(struct member_reader *reader, uint64_t entry, const unz_file_info64 *member)
{
    enum { ENTRY_BYTES = 46, HEADER_BYTES = 30, NAME_LENGTH_AT = 26, ZIP64_PART = 1, HEADER_MARK = 0x04034B50 };
    enum { SIZE, STORED_SIZE, PLACE, FIELD_COUNT };
    static const int field_offsets[FIELD_COUNT] = {24, 20, 42};
    FILE *file = reader->file;
    uint64_t part = entry + ENTRY_BYTES + member->size_filename, end = part + member->size_file_extra, head = 0;
    while (part < end && read_number(file, part, 4, &head) && (uint16_t)head != ZIP64_PART)
        part += 4 + (head >> 16);
    uint64_t fields[FIELD_COUNT], wide = part + 4, mark = 0, lengths = 0;
    for (int index = 0; index < FIELD_COUNT; index++) {
        if (!read_number(file, entry + (uint64_t)field_offsets[index], 4, &fields[index]))
            return false;
        if (fields[index] == UINT32_MAX && (wide + 8 > end || !read_number(file, (wide += 8) - 8, 8, &fields[index])))
            return false;
    }
    reader->unread = fields[STORED_SIZE];
    return read_number(file, fields[PLACE], 4, &mark) && mark == HEADER_MARK &&
           read_number(file, fields[PLACE] + NAME_LENGTH_AT, 4, &lengths) &&
           fseeko(file, (off_t)(fields[PLACE] + HEADER_BYTES + (uint16_t)lengths + (lengths >> 16)), SEEK_SET) == 0;
}

static uInt read_stored(struct member_reader *reader, unsigned char *data, size_t size)
{
    size_t length = fread(data, 1, size < reader->unread ? size : (size_t)reader->unread, reader->file);
    reader->unread -= length;
    return (uInt)length;
}

/* Returns one of zlib's codes. */
static int fill_output(struct member_reader *reader)
{
    z_stream *stream = &reader->stream;
    if (!reader->is_deflated) {
        stream->avail_out -= read_stored(reader, stream->next_out, stream->avail_out);
        return !reader->unread ? Z_STREAM_END : stream->avail_out ? Z_DATA_ERROR : Z_OK;
    }
    int result = Z_OK;
    while (result == Z_OK && stream->avail_out) {
        if (!stream->avail_in) {
            stream->next_in = reader->input;
            stream->avail_in = read_stored(reader, reader->input, sizeof reader->input);
        }
        result = inflate(stream, Z_NO_FLUSH);
    }
    return result;
}

static ssize_t read_member(void *state, char *data, size_t size)
{
    struct member_reader *reader = state;
    if (reader->is_over)
        return 0;
    uInt room = size < MOST_AT_ONCE ? (uInt)size : MOST_AT_ONCE;
    reader->stream.next_out = (unsigned char *)data;
    reader->stream.avail_out = room;
    int result = fill_output(reader);
    uInt length = room - reader->stream.avail_out;
    reader->checksum = crc32(reader->checksum, (unsigned char *)data, length);
    reader->is_over = result != Z_OK;
    if (result == Z_OK || (result == Z_STREAM_END && reader->checksum == reader->wanted))
        return length;
    if (!ferror(reader->file))
        errno = result == Z_MEM_ERROR ? ENOMEM : DAMAGED_DATA;
    return -1;
}

static bool read_current(unzFile archive, FILE *whole, const char *path, struct ndarray *array)
{
    enum { ENCRYPTED = 1 };
    unz_file_info64 member = {0};
    unzGetCurrentFileInfo64(archive, &member, NULL, 0, NULL, 0, NULL, 0);
    if (member.flag & ENCRYPTED || (member.compression_method && member.compression_method != Z_DEFLATED))
        return FAIL(path, "the array is encrypted, or compressed in a way that NumPy does not use");
    struct member_reader reader = {.file = whole, .is_deflated = member.compression_method, .wanted = member.crc};
    if (!seek_member(&reader, unzGetOffset64(archive), &member))
        return FAIL(path, "the archive is damaged where the array starts");
    FILE *file = fopencookie(&reader, "r", (cookie_io_functions_t){.read = read_member});
    if (!file || inflateInit2(&reader.stream, -MAX_WBITS) != Z_OK)
        exit_out_of_memory();
    bool done = npy_read(file, path, array);
    inflateEnd(&reader.stream);
    fclose(file);
    return done;
}

/* Such an archive is only the record that ends one, which minizip takes for a failed search. */
static bool is_empty_archive(FILE *file)
{
    char start[4] = "";
    rewind(file);
    return fread(start, 1, sizeof start, file) == sizeof start && memcmp(start, "PK\5\6", sizeof start) == 0;
}

bool npz_read(FILE *file, const char *path, struct member member, struct ndarray *array)
{
    if (fseeko(file, 0, SEEK_SET) != 0)
        return FAIL(path, "an archive cannot be read from a pipe");
    zlib_filefunc64_def functions = access_to(file);
    errno = 0;
    unzFile archive = unzOpen2_64(path, &functions);
    if (!archive && ferror(file))
        return fail_to_read(path);
    if (!archive)
        return errno != ENOMEM && is_empty_archive(file) ? refuse_name(path, member, "", 0)
                                                         : fail_as(path, "this is not a .npz file, or it is cut short");
    bool done = find_member(archive, path, member) && read_current(archive, file, path, array);
    unzClose(archive);
    return done;
}

/* ---- Writing ---- */

static ssize_t write_member(void *archive, const char *data, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        step = size - done < MOST_AT_ONCE ? size - done : MOST_AT_ONCE;
        if (zipWriteInFileInZip(archive, data + done, (unsigned)step) != ZIP_OK)
            return 0;
    }
    return (ssize_t)size;
}

/* It is stored, and not compressed, as by numpy.savez. The date is always zip's first, so equal arrays give equal
 * files. */
static bool add_member(zipFile archive, const struct named_array *member)
{
    enum { NAME_IS_UTF8 = 1 << 11, MADE_ON_UNIX = 3 << 8, MODE_SHIFT = 16 };
    const zip_fileinfo info = {.tmz_date = {.tm_year = 1980, .tm_mday = 1}, .external_fa = 0644UL << MODE_SHIFT};
    char *name = format_text("%s%s", member->name, ending);
    bool is_large = ndarray_bytes(member->array) > INT32_MAX;
    int result = zipOpenNewFileInZip4_64(archive, name, &info, NULL, 0, NULL, 0, NULL, 0, 0, 0, 0, 0, 0, NULL, 0,
                                         MADE_ON_UNIX, NAME_IS_UTF8, is_large);
    free(name);
    FILE *file = result == ZIP_OK ? fopencookie(archive, "w", (cookie_io_functions_t){.write = write_member}) : NULL;
    if (!file)
        return false;
    npy_write(file, member->array);
    bool is_written = !ferror(file);
    return fclose(file) == 0 && is_written && zipCloseFileInZip(archive) == ZIP_OK;
}

bool npz_write(FILE *file, const struct named_array *members, size_t count)
{
    zlib_filefunc64_def functions = access_to(file);
    zipFile archive = zipOpen2_64("", APPEND_STATUS_CREATE, NULL, &functions);
    bool done = archive;
    for (size_t index = 0; done && index < count; index++)
        done = add_member(archive, &members[index]);
    int cause = errno;
    bool is_closed = archive && zipClose(archive, NULL) == ZIP_OK;
    errno = done ? errno : cause;
    return done && is_closed;
}
