/* A profile as a table for people, and as a trace in the Trace Event Format. No float goes through printf, since the
 * host's locale may write a comma in it. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "runtime/failure.h"
#include "runtime/profile/profile.h"
#include "support/text.h"

enum { WIDEST_NAME = 48 };

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* ---- The table ---- */

static const char *duration_text(struct arena *arena, double seconds)
{
    double scale = seconds >= 1 ? 1 : seconds >= 1e-3 ? 1e3 : 1e6;
    int64_t hundredths = llround(fmax(seconds, 0) * scale * 100);
    return arena_format(arena, "%" PRId64 ".%02" PRId64 " %s", hundredths / 100, hundredths % 100,
                        scale == 1     ? " s"
                        : scale == 1e3 ? "ms"
                                       : "us");
}

/* Cut or padded to `width` characters. A function's text may hold line breaks. */
static void add_name(struct text *text, const char *name, int width)
{
    int used = 0;
    for (; *name && (used < width || continues_character(*name)); name++) {
        used += !continues_character(*name);
        text_append(text, (unsigned char)*name < ' ' ? " " : name, 1);
    }
    text_repeat(text, ' ', width - used);
}

static void add_row(struct text *text, const krn_profile_row *row, int width)
{
    struct arena *arena = text->arena;
    int64_t tenths = row->seconds > 0 ? llround(fmin(row->bytes / row->seconds * 1e-8, 1e15)) : 0;
    add_name(text, row->name, width);
    text_format(text, " %9" PRId64 " %10s %10s", row->count, duration_text(arena, row->seconds),
                duration_text(arena, row->seconds / (double)row->count));
    if (row->activity != KRN_ACTIVITY_COMPILE)
        text_format(text, " %7" PRId64 ".%" PRId64, tenths / 10, tenths % 10);
    text_format(text, "%s%s\n", *row->schedule ? "  " : "", row->schedule);
}

static void add_section(struct text *text, const krn_profile *profile, krn_activity activity, int width)
{
    static const struct {
        const char *title, *count, *rest;
    } headings[] = {[KRN_ACTIVITY_KERNEL] = {"kernel", "launches", "      GB/s  schedule"},
                    [KRN_ACTIVITY_COPY] = {"copy", "copies", "      GB/s"},
                    [KRN_ACTIVITY_COMPILE] = {"compiled or loaded", "variants", ""}};
    bool has_heading = false;
    const krn_profile_row *row;
    for (size_t i = 0; (row = krn_profile_at(profile, i)); i++) {
        if (row->activity != activity || !row->count)
            continue;
        if (!has_heading)
            text_format(text, "\n%-*s %9s %10s %10s%s\n", width, headings[activity].title, headings[activity].count,
                        "total", "mean", headings[activity].rest);
        has_heading = true;
        add_row(text, row, width);
    }
}

static void write_table(struct text *text, const krn_profile *profile)
{
    double totals[KRN_ACTIVITY_COMPILE + 1] = {0};
    size_t width = strlen("compiled or loaded");
    const krn_profile_row *row;
    for (size_t i = 0; (row = krn_profile_at(profile, i)); i++) {
        totals[row->activity] += row->seconds;
        width = strlen(row->name) > width ? strlen(row->name) : width;
    }
    text_format(text, "Profile of %s (%s): %s in kernels, %s in copies, %s in compiling\n", profile->device_id,
                profile->device_name, duration_text(text->arena, totals[KRN_ACTIVITY_KERNEL]),
                duration_text(text->arena, totals[KRN_ACTIVITY_COPY]),
                duration_text(text->arena, totals[KRN_ACTIVITY_COMPILE]));
    for (krn_activity activity = KRN_ACTIVITY_KERNEL; activity <= KRN_ACTIVITY_COMPILE; activity++)
        add_section(text, profile, activity, width < WIDEST_NAME ? (int)width : WIDEST_NAME);
    if (profile->untimed)
        text_format(text, "\nLeft out, since the driver could not time them: %" PRId64 " launches or copies\n",
                    profile->untimed);
}

/* ---- The trace ---- */

/* Names come from source text, which is UTF-8. A device's name need not be. */
static void add_string(struct text *text, const char *string, bool is_utf8)
{
    text_add(text, "\"");
    for (; *string; string++) {
        unsigned char byte = (unsigned char)*string;
        if (byte < ' ' || byte == '"' || byte == '\\' || (byte > 0x7F && !is_utf8))
            text_format(text, "\\u%04x", byte);
        else
            text_append(text, string, 1);
    }
    text_add(text, "\"");
}

static int64_t nanoseconds_of(double seconds)
{
    return llround(fmax(seconds, 0) * 1e9);
}

static void add_microseconds(struct text *text, const char *key, int64_t nanoseconds)
{
    text_format(text, ",\"%s\":%" PRId64 ".%03" PRId64, key, nanoseconds / 1000, nanoseconds % 1000);
}

/* The host comes first, then the device's own queue, then the streams. */
static uint64_t thread_of(uint64_t lane)
{
    return lane == LANE_OF_HOST ? 1 : lane + 2;
}

static void name_lane(struct text *text, const krn_profile *profile, uint64_t lane)
{
    text_format(text,
                ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%" PRIu64 ",\"args\":{\"name\":\"%s\"}}",
                profile->process, thread_of(lane),
                lane == LANE_OF_HOST ? "compiler"
                : lane               ? arena_format(text->arena, "stream %" PRIu64, lane)
                                     : "queue");
}

static void add_spell(struct text *text, const krn_profile *profile, const struct spell *spell, int64_t start,
                      int64_t end)
{
    static const char *const categories[] = {
        [KRN_ACTIVITY_KERNEL] = "kernel", [KRN_ACTIVITY_COPY] = "copy", [KRN_ACTIVITY_COMPILE] = "compile"};
    const krn_profile_row *row = &spell->row->sums;
    text_format(text, ",\n{\"ph\":\"X\",\"cat\":\"%s\",\"name\":", categories[row->activity]);
    add_string(text, row->name, true);
    text_format(text, ",\"pid\":%d,\"tid\":%" PRIu64, profile->process, thread_of(spell->lane));
    add_microseconds(text, "ts", start);
    add_microseconds(text, "dur", end - start);
    text_format(text, ",\"args\":{\"bytes\":%" PRId64 ",\"schedule\":", (int64_t)fmin(spell->bytes, 0x1p62));
    add_string(text, row->schedule, true);
    text_add(text, "}}");
}

static int compare_places(const void *left, const void *right)
{
    const struct spell *one = left, *other = right;
    return one->lane != other->lane ? (one->lane > other->lane) - (one->lane < other->lane)
                                    : (one->start > other->start) - (one->start < other->start);
}

static void write_trace(struct text *text, const krn_profile *profile)
{
    text_format(text, "{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":",
                profile->process);
    add_string(text, arena_format(text->arena, "%s %s", profile->device_id, profile->device_name), false);
    text_add(text, "}}");
    size_t count = (size_t)profile->trace.count;
    struct spell *spells = count ? arena_copy(text->arena, profile->trace.items, sizeof *spells * count) : NULL;
    if (spells)
        qsort(spells, count, sizeof *spells, compare_places);
    /* A viewer drops work that partly overlaps the work before it, as it may by rounding or between threads. */
    int64_t free_from = 0;
    for (size_t i = 0; spells && i < count; i++) {
        if (!i || spells[i].lane != spells[i - 1].lane) {
            name_lane(text, profile, spells[i].lane);
            free_from = 0;
        }
        int64_t start = nanoseconds_of(spells[i].start), end = nanoseconds_of(spells[i].start + spells[i].seconds);
        start = start > free_from ? start : free_from;
        free_from = end > start ? end : start;
        add_spell(text, profile, &spells[i], start, free_from);
    }
    text_format(text, "\n],\"otherData\":{\"left out\":%" PRId64 "}}\n", profile->untimed + profile->untraced);
}

static char *write_text(struct arena *arena, const krn_profile *profile, bool is_trace)
{
    if (setjmp(*arena->escape))
        return NULL;
    struct text text = {.arena = arena};
    (is_trace ? write_trace : write_table)(&text, profile);
    return strdup(text_string(&text));
}

char *krn_profile_text(const krn_profile *profile, const char *format, krn_error **error)
{
    if (!failure_admits(profile, "profile", error) || !failure_admits(format, "format", error))
        return NULL;
    bool is_trace = text_equal(format, "trace");
    if (!is_trace && !text_equal(format, "table")) {
        error_set(error, KRN_ERROR_ARGUMENT, "a profile's format is table or trace, not '%s'", format);
        return NULL;
    }
    if (is_trace && !profile->has_trace) {
        error_at(error, KRN_ERROR_ARGUMENT, NULL, "set the option 'profile' to trace, or KRN_PROFILE to a file's name",
                 "the profile has only sums, and no trace");
        return NULL;
    }
    jmp_buf escape;
    struct arena arena = {.escape = &escape};
    char *text = write_text(&arena, profile, is_trace);
    arena_free(&arena);
    if (!text)
        error_out_of_memory(error);
    return text;
}
