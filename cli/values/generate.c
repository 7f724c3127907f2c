#include "cli/values/generate.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"

bool scan_count(const char **cursor, uint64_t limit, uint64_t *count)
{
    if (!isdigit((unsigned char)**cursor))
        return false;
    char *end = NULL;
    errno = 0;
    *count = strtoull(*cursor, &end, 10);
    *cursor = end;
    return errno == 0 && *count <= limit;
}

bool check_typed_number(struct number number, krn_type type, const char *place)
{
    const char *name = krn_type_name(type);
    if (number.kind == NUMBER_COMPLEX && type_kind(type) != NUMBER_COMPLEX)
        return FAIL(place, "a complex number is not a value of %s", name);
    if (!number_fits(number, type)) {
        if (number.too_large || number.kind == NUMBER_COMPLEX)
            return FAIL(place, "the number is out of range for %s", name);
        if (number.kind == NUMBER_INTEGER)
            return FAIL(place, "%s%" PRIu64 " is out of range for %s", number.real < 0 ? "-" : "", number.magnitude,
                        name);
        return FAIL(place, "%.15g is out of range for %s", number.real, name);
    }
    if (kind_is_whole(type_kind(type)) && number.real != trunc(number.real))
        return FAIL(place, "%.15g is not a whole number, as %s needs", number.real, name);
    return true;
}

/* ---- Lists ---- */

struct survey {
    size_t count;
    enum number_kind kind;
    bool beyond_int64;
};

static bool survey_list(const struct literal *item, const struct shape *shape, int axis, struct survey *survey,
                        const char *place)
{
    if (item->kind != LITERAL_NUMBER && !literal_is_sequence(item))
        return FAIL(place, "a list may hold only numbers and lists");
    if (axis == shape->rank && item->kind == LITERAL_NUMBER) {
        survey->count++;
        survey->kind = item->number.kind > survey->kind ? item->number.kind : survey->kind;
        survey->beyond_int64 |= item->number.real > 0 && !number_fits(item->number, KRN_INT64);
        return true;
    }
    if (axis == shape->rank || item->kind == LITERAL_NUMBER)
        return FAIL(place, "the list is ragged: numbers and lists stand side by side");
    if ((int64_t)item->count != shape->extents[axis])
        return FAIL(place, "the list is ragged: a row of %zu follows one of %" PRId64, item->count,
                    shape->extents[axis]);
    for (size_t index = 0; index < item->count; index++) {
        if (!survey_list(&item->items[index], shape, axis + 1, survey, place))
            return false;
    }
    return true;
}

static krn_type natural_type(const struct survey *survey)
{
    switch (survey->kind) {
    case NUMBER_BOOL:
        return survey->count ? KRN_BOOL : KRN_FLOAT64;
    case NUMBER_INTEGER:
        return survey->beyond_int64 ? KRN_UINT64 : KRN_INT64;
    case NUMBER_REAL:
        return KRN_FLOAT64;
    case NUMBER_COMPLEX:
        break;
    }
    return KRN_COMPLEX128;
}

static bool store_list(const struct literal *item, krn_type type, unsigned char **next, const char *place)
{
    if (item->kind == LITERAL_NUMBER) {
        if (!check_typed_number(item->number, type, place))
            return false;
        number_store(*next, type, item->number);
        *next += krn_type_size(type);
    }
    for (size_t index = 0; index < item->count; index++) {
        if (!store_list(&item->items[index], type, next, place))
            return false;
    }
    return true;
}

bool generate_from_list(const struct literal *list, krn_type type, struct ndarray *array, const char *place)
{
    for (const struct literal *first = list; literal_is_sequence(first); first = first->items) {
        if (array->shape.rank == KRN_MAX_RANK)
            return FAIL(place, "an array has at most %d axes", KRN_MAX_RANK);
        array->shape.extents[array->shape.rank++] = (int64_t)first->count;
        if (!first->count)
            break;
    }
    struct survey survey = {0};
    if (!survey_list(list, &array->shape, 0, &survey, place))
        return false;
    ndarray_set_type(array, type ? type : natural_type(&survey));
    if (!ndarray_allocate(array, place))
        return false;
    unsigned char *next = array->data;
    return store_list(list, array->type, &next, place);
}

/* ---- Rules ---- */

/* Steele, Lea and Flood's SplitMix64. */
uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

/* Draws no more bits than the type holds, so that rounding cannot reach 1. */
static double random_fraction(krn_type type, uint64_t *state)
{
    enum { HALF_DIGITS = 11, BFLOAT_DIGITS = 8 };
    int digits = type == KRN_FLOAT64   ? DBL_MANT_DIG
                 : type == KRN_FLOAT32 ? FLT_MANT_DIG
                 : type == KRN_FLOAT16 ? HALF_DIGITS
                                       : BFLOAT_DIGITS;
    return (double)(next_random(state) >> (64 - digits)) / (double)(UINT64_C(1) << digits);
}

static struct number random_number(krn_type type, uint64_t *state)
{
    if (kind_is_whole(type_kind(type)))
        return number_unsigned(type == KRN_BOOL ? next_random(state) & 1 : next_random(state));
    struct number number = number_real(random_fraction(type_component(type), state));
    if (type_kind(type) == NUMBER_COMPLEX)
        number.imaginary = random_fraction(type_component(type), state);
    return number;
}

enum rule { RULE_ZEROS, RULE_ONES, RULE_ARANGE, RULE_RANDOM, RULE_NONE };

static const char *const rule_prefixes[RULE_NONE] = {"zeros:", "ones:", "arange:", "random:"};

static enum rule rule_of(const char *text)
{
    enum rule rule = RULE_ZEROS;
    while (rule < RULE_NONE && strncmp(text, rule_prefixes[rule], strlen(rule_prefixes[rule])) != 0)
        rule++;
    return rule;
}

bool generate_knows(const char *text)
{
    return rule_of(text) != RULE_NONE;
}

static bool parse_shape(const char *text, struct shape *shape, const char *place)
{
    do {
        uint64_t extent = 0;
        if (!scan_count(&text, INT64_MAX, &extent) || (*text && *text != 'x'))
            return FAIL(place, "a shape is whole numbers joined by x, as in zeros:480x640:float32");
        if (shape->rank == KRN_MAX_RANK)
            return FAIL(place, "an array has at most %d axes", KRN_MAX_RANK);
        shape->extents[shape->rank++] = (int64_t)extent;
    } while (*text++);
    return true;
}

static void fill(struct ndarray *array, enum rule rule, const char *seed)
{
    uint64_t state = 0;
    for (; *seed; seed++)
        state = next_random(&state) + (unsigned char)*seed;
    size_t count = shape_count(&array->shape);
    for (size_t index = 0; index < count; index++) {
        struct number number =
            rule == RULE_RANDOM ? random_number(array->type, &state) : number_unsigned(rule == RULE_ONES ? 1 : index);
        number_store(array->data + index * array->element_size, array->type, number);
    }
}

bool generate_from_rule(const char *text, krn_type type, const char *seed, bool with_data, struct ndarray *array,
                        const char *place)
{
    enum rule rule = rule_of(text);
    krn_type usual = rule == RULE_ARANGE ? KRN_INT64 : KRN_FLOAT64;
    ndarray_set_type(array, type ? type : usual);
    if (!parse_shape(text + strcspn(text, ":") + 1, &array->shape, place) || !ndarray_check_size(array, place))
        return false;
    if (rule == RULE_ZEROS || !with_data)
        return true;
    if (!ndarray_allocate(array, place))
        return false;
    fill(array, rule, seed);
    return true;
}
