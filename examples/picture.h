/* Saves pixels as a PNG. */
#ifndef EXAMPLES_PICTURE_H
#define EXAMPLES_PICTURE_H

#include <stdbool.h>
#include <stdio.h>

#include <png.h>

static inline bool save_pixels(const char *path, png_uint_32 format, const unsigned char *pixels, int rows, int columns)
{
    png_image image = {
        .version = PNG_IMAGE_VERSION, .width = (unsigned)columns, .height = (unsigned)rows, .format = format};
    bool saved = png_image_write_to_file(&image, path, 0, pixels, 0, NULL);
    fprintf(saved ? stdout : stderr, "%s: %s\n", path, saved ? "saved" : image.message);
    return saved;
}

static inline bool save_picture(const char *path, const unsigned char *gray, int rows, int columns)
{
    return save_pixels(path, PNG_FORMAT_GRAY, gray, rows, columns);
}

#endif
