#include "cli/display/words.h"

#include <inttypes.h>
#include <string.h>

#include "cli/memory.h"

/* ---- Times ---- */

/* Holds a count of units times their multiple. */
__extension__ typedef __int128 wide_int;

/* Divides, rounding down, and returns the remainder. */
static int64_t split_off(wide_int *number, int64_t divisor)
{
    int64_t remainder = (int64_t)((*number % divisor + divisor) % divisor);
    *number = (*number - remainder) / divisor;
    return remainder;
}

/* Howard Hinnant's civil_from_days. Its years start in March, so that a leap day comes last, and repeat after 400. */
static void print_day(wide_int days, FILE *file)
{
    enum { DAYS_IN_ERA = 146097, DAYS_BEFORE_1970 = 719468 };
    wide_int era = days + DAYS_BEFORE_1970;
    int64_t day_of_era = split_off(&era, DAYS_IN_ERA);
    int64_t year = (day_of_era - day_of_era / 1460 + day_of_era / 36524 - day_of_era / (DAYS_IN_ERA - 1)) / 365;
    int day = (int)(day_of_era - (365 * year + year / 4 - year / 100)), month = (5 * day + 2) / 153;
    fprintf(file, "%04" PRId64 "-%02d-%02d", (int64_t)(400 * era + year + (month >= 10)), (month + 2) % 12 + 1,
            day - (153 * month + 2) / 5 + 1);
}

static void print_date(int64_t count, struct time_unit unit, FILE *file)
{
    wide_int rest = (wide_int)count * unit.multiple;
    if (unit.base <= TIME_MONTH) {
        int64_t month = unit.base == TIME_MONTH ? split_off(&rest, 12) : 0;
        fprintf(file, "%04" PRId64, (int64_t)(rest + 1970));
        if (unit.base == TIME_MONTH)
            fprintf(file, "-%02" PRId64, month + 1);
        return;
    }
    int parts[TIME_GENERIC] = {0};
    for (int base = (int)unit.base; base >= TIME_HOUR; base--)
        parts[base] = (int)split_off(&rest, base > TIME_SECOND ? 1000 : base > TIME_HOUR ? 60 : 24);
    print_day(unit.base == TIME_WEEK ? 7 * rest : rest, file);
    for (int base = TIME_HOUR; base <= (int)unit.base; base++) {
        const char *before = base == TIME_HOUR ? "T" : base <= TIME_SECOND ? ":" : base == TIME_SECOND + 1 ? "." : "";
        fprintf(file, "%s%0*d", before, base > TIME_SECOND ? 3 : 2, parts[base]);
    }
}

static void print_time(const struct field *element, const unsigned char *data, FILE *file)
{
    int64_t count = 0;
    memcpy(&count, data, sizeof count);
    struct time_unit unit;
    time_unit_parse(record_unit_text(element), &unit);
    if (count == INT64_MIN) {
        fputs("'NaT'", file);
    } else if (record_kind(element) == RECORD_DURATION || unit.base == TIME_GENERIC) {
        fprintf(file, "%" PRId64, count);
    } else {
        fputc('\'', file);
        print_date(count, unit, file);
        fputc('\'', file);
    }
}

/* ---- Strings ---- */

static uint32_t character_at(const struct field *characters, const unsigned char *data, size_t index)
{
    uint32_t character = 0;
    memcpy(&character, data + index * characters->element_size, characters->element_size);
    return character;
}

static void print_utf8(uint32_t character, FILE *file)
{
    int following = 1 + (character >= 0x800) + (character >= 0x10000);
    fputc((int)((0xFF80U >> following & 0xFF) | character >> 6 * following), file);
    while (following--)
        fputc((int)(0x80 | (character >> 6 * following & 0x3F)), file);
}

/* Python escapes what Unicode's tables call unprintable. Without those, this escapes what is no text or controls the
 * terminal. */
static void print_character(uint32_t character, bool is_text, char quote, FILE *file)
{
    bool is_surrogate = character >= 0xD800 && character <= 0xDFFF;
    if (character == '\\' || character == (uint32_t)quote)
        fprintf(file, "\\%c", (int)character);
    else if (character == '\t' || character == '\n' || character == '\r')
        fprintf(file, "\\%c", character == '\t' ? 't' : character == '\n' ? 'n' : 'r');
    else if (character >= ' ' && character <= '~')
        fputc((int)character, file);
    else if (is_text && character > 0xA0 && character != 0xAD && character <= 0x10FFFF && !is_surrogate)
        print_utf8(character, file);
    else
        fprintf(file,
                character <= 0xFF ? "\\x%02" PRIx32
                : is_surrogate    ? "\\u%04" PRIx32
                                  : "\\U%08" PRIx32,
                character);
}

static void print_string(const struct field *element, const unsigned char *data, FILE *file)
{
    const struct field *characters = element->fields;
    size_t length = shape_count(&characters->shape);
    while (length && !character_at(characters, data, length - 1))
        length--;
    bool has_single = false, has_double = false, is_text = record_kind(element) == RECORD_TEXT;
    for (size_t index = 0; index < length; index++) {
        has_single |= character_at(characters, data, index) == '\'';
        has_double |= character_at(characters, data, index) == '"';
    }
    char quote = has_single && !has_double ? '"' : '\'';
    fprintf(file, "%s%c", is_text ? "" : "b", quote);
    for (size_t index = 0; index < length; index++)
        print_character(character_at(characters, data, index), is_text, quote, file);
    fputc(quote, file);
}

char *word_of(const struct field *element, const unsigned char *data)
{
    struct draft draft;
    enum record_kind kind = record_kind(element);
    (kind == RECORD_DATE || kind == RECORD_DURATION ? print_time : print_string)(element, data, draft_open(&draft));
    return draft_close(&draft);
}
