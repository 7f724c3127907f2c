#include "runtime/launches/argument.h"

#include "runtime/arrays/record.h"

static const char *describe_number(const krn_arg *arg, struct argument *argument)
{
    krn_type type = (krn_type)arg->type;
    argument->kind = ARGUMENT_SCALAR;
    argument->type = type;
    if (!krn_type_size(type))
        return "does not have the type of a number";
    if (type_is_float(type) && arg->as.parts[1] != 0)
        return "has an imaginary part, but its type is not complex";
    if (arg->kind == KRN_ARG_SCALAR)
        return NULL;
    argument->untyped = true;
    argument->type = type_is_complex(type) ? KRN_COMPLEX128 : KRN_FLOAT64;
    return type_is_whole(type) ? "is untyped, so it must be a float or a complex number" : NULL;
}

static const char *describe_array(const krn_array *array, struct argument *argument)
{
    if (!array)
        return "is a NULL array";
    argument->kind = ARGUMENT_ARRAY;
    argument->type = array->memory->type;
    argument->record = array->memory->record;
    argument->rank = array->layout.rank;
    return NULL;
}

static const char *describe_host(const krn_arg *arg, struct argument *argument)
{
    argument->kind = ARGUMENT_ARRAY;
    argument->type = (krn_type)arg->type;
    argument->rank = 1;
    size_t size = krn_type_size(argument->type);
    if (!size)
        return "is host memory whose elements do not have the type of a number";
    if (arg->as.host.count >= (size_t)LAYOUT_LIMIT / size)
        return "has more elements than any memory holds";
    return arg->as.host.data || arg->as.host.count == 0 ? NULL : "is a NULL pointer to host memory";
}

static const char *describe_struct(const krn_arg *arg, struct argument *argument)
{
    if (!arg->as.fields.record || !arg->as.fields.data)
        return arg->as.fields.record ? "is a struct whose data is NULL" : "is a struct whose record is NULL";
    argument->kind = ARGUMENT_STRUCT;
    argument->type = KRN_RECORD;
    argument->untyped = arg->kind == KRN_ARG_UNTYPED_STRUCT;
    argument->record = &arg->as.fields.record->layout;
    if (!argument->record->field_count)
        return "is a struct that has no fields";
    _Static_assert(STRUCT_MOST_NUMBERS == 256, "the message and krn.h give the limit");
    return record_number_count(argument->record) > STRUCT_MOST_NUMBERS
               ? "is a struct of more than 256 numbers, which is too many to pass by value: put it in an array"
               : NULL;
}

static const char *describe_vector(const krn_arg *arg, struct argument *argument)
{
    if (!type_is_real((krn_type)arg->type))
        return "is a vector whose type is not that of a real number";
    if (!is_vector_width(arg->as.vector.count))
        return "is a vector, so it must have 1, 2, 3, 4, 8 or 16 numbers";
    argument->kind = ARGUMENT_VECTOR;
    argument->type = (krn_type)arg->type;
    argument->width = (int)arg->as.vector.count;
    return arg->as.vector.data ? NULL : "is a vector whose data is NULL";
}

const char *argument_describe(const krn_arg *arg, struct argument *argument)
{
    *argument = (struct argument){.name = arg->name};
    switch (arg->kind) {
    case KRN_ARG_SCALAR:
    case KRN_ARG_NUMBER:
        return describe_number(arg, argument);
    case KRN_ARG_ARRAY:
        return describe_array(arg->as.array, argument);
    case KRN_ARG_HOST:
        return describe_host(arg, argument);
    case KRN_ARG_STRUCT:
    case KRN_ARG_UNTYPED_STRUCT:
        return describe_struct(arg, argument);
    case KRN_ARG_VECTOR:
        return describe_vector(arg, argument);
    case KRN_ARG_EXPRESSION:
    case KRN_ARG_TYPE:
        argument->kind = arg->kind == KRN_ARG_TYPE ? ARGUMENT_TYPE : ARGUMENT_EXPRESSION;
        argument->text = arg->as.text;
        return arg->as.text ? NULL : "has NULL for its text";
    case KRN_ARG_PARAMETER:
        return "is the name of a parameter, which only a tape takes, as a source";
    default:
        return "was not made by one of the functions in krn.h";
    }
}

bool argument_is_in_range(const krn_arg *arg)
{
    krn_type type = (krn_type)arg->type;
    if (arg->kind != KRN_ARG_SCALAR || !type_is_whole(type) || type == KRN_UINT64)
        return true;
    return type_holds(type, arg->as.integer);
}

bool argument_convert(krn_arg *value, const krn_arg *old)
{
    krn_type from = (krn_type)value->type, to = (krn_type)old->type;
    krn_arg converted = *old;
    if (type_is_whole(from)) {
        wide_int whole = type_wrap(from, value->as.integer);
        if (type_is_whole(to) && !type_holds(to, whole))
            return false;
        converted.as = type_is_whole(to) ? value->as : krn_floating(to, (double)whole, 0).as;
    } else if (type_is_whole(to) || (value->as.parts[1] != 0 && !type_is_complex(to))) {
        return false;
    } else {
        for (int part = 0; part < 2; part++)
            converted.as.parts[part] = value->kind == KRN_ARG_NUMBER
                                           ? value->as.parts[part]
                                           : type_round(type_part(from), value->as.parts[part]);
    }
    *value = converted;
    return true;
}

struct layout argument_layout(const krn_arg *arg)
{
    if (arg->kind == KRN_ARG_ARRAY)
        return arg->as.array->layout;
    return (struct layout){type_size((krn_type)arg->type), 1, {(int64_t)arg->as.host.count}, {1}};
}
