#include "support/type.h"

#include "support/half.h"
#include "support/text.h"

const unsigned char type_sizes[TYPE_COUNT] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 8, 16, 0, 2};

const char *krn_type_name(krn_type type)
{
    static const char *const names[] = {NULL,      "bool",      "int8",       "int16",  "int32",   "int64",
                                        "uint8",   "uint16",    "uint32",     "uint64", "float16", "float32",
                                        "float64", "complex64", "complex128", "record", "bfloat16"};
    _Static_assert(COUNT_OF(names) == TYPE_COUNT, "one name for each type");
    return (size_t)type < COUNT_OF(names) ? names[type] : NULL;
}

size_t krn_type_size(krn_type type)
{
    return (size_t)type < COUNT_OF(type_sizes) ? type_sizes[type] : 0;
}

size_t field_element_size(const struct record_field *field)
{
    return field->record ? field->record->size : (size_t)type_size(field->type);
}

int64_t field_element_count(const struct record_field *field)
{
    int64_t count = 1;
    for (int axis = 0; axis < field->rank; axis++)
        count *= field->shape[axis];
    return count;
}

int64_t record_number_count(const struct record *record)
{
    int64_t count = 0;
    for (const struct record_field *field = record->fields; field < record->fields + record->field_count; field++)
        count += field_element_count(field) *
                 (field->record ? record_number_count(field->record) : 1 + type_is_complex(field->type));
    return count;
}

bool record_equal(const struct record *left, const struct record *right)
{
    if (!left || !right || left == right)
        return left == right;
    if (left->size != right->size || left->field_count != right->field_count)
        return false;
    for (int i = 0; i < left->field_count; i++) {
        const struct record_field *one = &left->fields[i], *other = &right->fields[i];
        if (!text_equal(one->name, other->name) || one->offset != other->offset || one->type != other->type ||
            one->rank != other->rank || memcmp(one->shape, other->shape, sizeof(int64_t) * (size_t)one->rank) != 0 ||
            !record_equal(one->record, other->record))
            return false;
    }
    return true;
}

bool record_same_classes(const struct record *left, const struct record *right)
{
    if (left == right)
        return true;
    bool same = left->class == right->class && text_equal(left->class_name, right->class_name);
    for (int i = 0; same && i < left->field_count; i++)
        same = record_same_classes(left->fields[i].record, right->fields[i].record);
    return same;
}

krn_type type_integer(int size, bool is_signed)
{
    return (krn_type)((is_signed ? KRN_INT8 : KRN_UINT8) + (size > 1) + (size > 2) + (size > 4));
}

/* The narrowest float that NumPy thinks safe for the type. */
static krn_type float_for(krn_type type)
{
    if (!type_is_whole(type))
        return type_part(type);
    return type_size(type) == 1 ? KRN_FLOAT16 : type_size(type) == 2 ? KRN_FLOAT32 : KRN_FLOAT64;
}

krn_type type_promote(krn_type left, krn_type right)
{
    /* NumPy has no bfloat16. As in PyTorch, it and float16 meet in float32; an integer needs as much as beside float16.
     */
    if ((left == KRN_BFLOAT16) != (right == KRN_BFLOAT16)) {
        krn_type other = left == KRN_BFLOAT16 ? right : left;
        return type_is_whole(other) && type_size(other) == 1 ? KRN_BFLOAT16 : type_promote(KRN_FLOAT32, other);
    }
    krn_type low = left < right ? left : right, high = left < right ? right : left;
    if (low == KRN_BOOL || low == high)
        return high;
    if (type_is_integer(high)) {
        if (type_is_signed(low) == type_is_signed(high))
            return high;
        if (type_size(low) > type_size(high))
            return low;
        return high == KRN_UINT64 ? KRN_FLOAT64 : type_integer(2 * type_size(high), true);
    }
    krn_type part = float_for(low) > float_for(high) ? float_for(low) : float_for(high);
    return !type_is_complex(high) ? part : part == KRN_FLOAT64 ? KRN_COMPLEX128 : KRN_COMPLEX64;
}

double type_round(krn_type type, double value)
{
    if (type == KRN_FLOAT16)
        return half_to_double(half_from_double(value));
    if (type == KRN_BFLOAT16)
        return bfloat_to_double(bfloat_from_double(value));
    return type == KRN_FLOAT32 ? (float)value : value;
}

/* These four take the host to be little-endian, as every device is. */

wide_int type_read_whole(krn_type type, const void *data)
{
    uint64_t bits = 0;
    memcpy(&bits, data, krn_type_size(type));
    return type_wrap(type, bits);
}

void type_write_whole(krn_type type, void *data, wide_int value)
{
    uint64_t bits = (uint64_t)type_wrap(type, value);
    memcpy(data, &bits, krn_type_size(type));
}

double type_read_float(krn_type type, const void *data)
{
    union {
        uint16_t half;
        float single;
        double full;
    } number = {0};
    memcpy(&number, data, krn_type_size(type));
    if (type_is_half(type))
        return (type == KRN_FLOAT16 ? half_to_double : bfloat_to_double)(number.half);
    return type == KRN_FLOAT32 ? number.single : number.full;
}

void type_write_float(krn_type type, void *data, double value)
{
    if (type_is_half(type))
        memcpy(data, &(uint16_t){(type == KRN_FLOAT16 ? half_from_double : bfloat_from_double)(value)},
               sizeof(uint16_t));
    else if (type == KRN_FLOAT32)
        memcpy(data, &(float){(float)value}, sizeof(float));
    else
        memcpy(data, &value, sizeof value);
}

bool record_has_floats(const struct record *record)
{
    for (const struct record_field *field = record->fields; field < record->fields + record->field_count; field++)
        if (field->record ? record_has_floats(field->record) : type_is_float(type_part(field->type)))
            return true;
    return false;
}

const struct record *record_copy(struct arena *arena, const struct record *record)
{
    if (!record)
        return NULL;
    struct record *copy = arena_copy(arena, record, sizeof *record);
    copy->class_name = arena_keep(arena, record->class_name);
    copy->class = NULL;
    copy->fields = arena_copy(arena, record->fields, sizeof *record->fields * (size_t)record->field_count);
    for (int i = 0; i < copy->field_count; i++) {
        copy->fields[i].name = arena_keep(arena, record->fields[i].name);
        copy->fields[i].record = record_copy(arena, record->fields[i].record);
    }
    return copy;
}
