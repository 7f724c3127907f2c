/* JPEG images, through libjpeg-turbo. A photo is turned upright, as a viewer shows it. No colour profile is applied. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* It needs stdio.h first, and jerror.h needs it. */
#include <jpeglib.h>

#include <jerror.h>

#include "cli/files/formats.h"
#include "cli/report.h"

struct decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    const char *path;
    bool has_header;
};

static void on_error(j_common_ptr jpeg)
{
    struct decoder *decoder = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    report(decoder->path, "%s: %s",
           jpeg->err->msg_code == JERR_OUT_OF_MEMORY ? "libjpeg failed" : "the JPEG is damaged, or of a rare kind",
           message);
    longjmp(decoder->escape, 1);
}

/* libjpeg only warns of damage, and makes up the pixels that it has lost. Two oddities of a header cost none. */
static void on_message(j_common_ptr jpeg, int level)
{
    const struct decoder *decoder = jpeg->client_data;
    int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_JFIF_MAJOR && (code != JWRN_EXTRANEOUS_DATA || decoder->has_header))
        on_error(jpeg);
}

/* ---- Orientation ---- */

struct tiff {
    const unsigned char *bytes;
    size_t size;
};

/* A number of 2 or 4 bytes, or 0 if it would lie past the end. */
static size_t tiff_number(struct tiff tiff, size_t offset, size_t size)
{
    size_t number = 0;
    for (size_t index = 0; offset + size <= tiff.size && index < size; index++)
        number = number << 8 | tiff.bytes[offset + (tiff.bytes[0] == 'M' ? index : size - 1 - index)];
    return number;
}

/* EXIF's number from 1 to 8. The data is a TIFF file, whose first directory has entries of a tag, a type, a count and a
 * value. */
static size_t find_orientation(const struct jpeg_marker_struct *marker)
{
    enum { ENTRY_BYTES = 12, ORIENTATION_TAG = 0x112, TYPE_LONG = 4 };
    static const char label[] = "Exif\0";
    while (marker && (marker->data_length < sizeof label || memcmp(marker->data, label, sizeof label) != 0))
        marker = marker->next;
    if (!marker)
        return 1;
    struct tiff tiff = {marker->data + sizeof label, marker->data_length - sizeof label};
    size_t directory = tiff_number(tiff, 4, 4);
    for (size_t index = 0; index < tiff_number(tiff, directory, 2); index++) {
        size_t entry = directory + 2 + index * ENTRY_BYTES;
        size_t value = tiff_number(tiff, entry + 8, tiff_number(tiff, entry + 2, 2) == TYPE_LONG ? 4 : 2);
        if (tiff_number(tiff, entry, 2) == ORIENTATION_TAG && value >= 1 && value <= 8)
            return value;
    }
    return 1;
}

/* How the stored picture becomes the upright one: it is mirrored along its own axes, and then transposed. */
static const struct turn {
    bool mirrors_x, mirrors_y, transposes;
} turns[] = {
    [1] = {false, false, false}, [2] = {true, false, false}, [3] = {true, true, false}, [4] = {false, true, false},
    [5] = {false, false, true},  [6] = {false, true, true},  [7] = {true, true, true},  [8] = {true, false, true},
};

/* ---- Reading ---- */

static bool read_samples(struct decoder *decoder, const unsigned char *input, size_t length, struct ndarray *array)
{
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, input, length);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    decoder->has_header = true;
    if (jpeg->out_color_space != JCS_GRAYSCALE && jpeg->out_color_space != JCS_RGB)
        return FAIL(decoder->path, "the JPEG is neither gray nor RGB; convert one in CMYK to RGB first");
    struct turn turn = turns[find_orientation(jpeg->marker_list)];
    jpeg_start_decompress(jpeg);

    size_t height = jpeg->output_height, width = jpeg->output_width, channels = (size_t)jpeg->output_components;
    array->shape = (struct shape){
        channels == 1 ? 2 : 3,
        {(int64_t)(turn.transposes ? width : height), (int64_t)(turn.transposes ? height : width), (int64_t)channels}};
    ndarray_set_type(array, KRN_UINT8);
    if (!ndarray_allocate(array, decoder->path))
        return false;
    JSAMPARRAY row = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, (JDIMENSION)(width * channels), 1);
    for (size_t line = 0; line < height; line++) {
        jpeg_read_scanlines(jpeg, row, 1);
        size_t y = turn.mirrors_y ? height - 1 - line : line;
        for (size_t column = 0; column < width; column++) {
            size_t x = turn.mirrors_x ? width - 1 - column : column;
            unsigned char *pixel = array->data + (turn.transposes ? x * height + y : y * width + x) * channels;
            for (size_t channel = 0; channel < channels; channel++)
                pixel[channel] = row[0][column * channels + channel];
        }
    }
    jpeg_finish_decompress(jpeg);
    return true;
}

static bool try_to_read(struct decoder *decoder, const unsigned char *input, size_t length, struct ndarray *array)
{
    if (setjmp(decoder->escape))
        return false;
    return read_samples(decoder, input, length, array);
}

bool jpeg_file_read(FILE *file, const char *path, struct ndarray *array)
{
    struct decoder decoder = {.path = path};
    decoder.jpeg.err = jpeg_std_error(&decoder.errors);
    decoder.jpeg.client_data = &decoder;
    decoder.errors.error_exit = on_error;
    decoder.errors.emit_message = on_message;
    unsigned char *input = NULL;
    size_t length = 0;
    bool done = read_up_to(file, path, PTRDIFF_MAX, &input, &length) &&
                ((length >= 2 && memcmp(input, "\xFF\xD8", 2) == 0) || FAIL(path, "this is not a JPEG file")) &&
                try_to_read(&decoder, input, length, array);
    jpeg_destroy_decompress(&decoder.jpeg);
    free(input);
    return done;
}
