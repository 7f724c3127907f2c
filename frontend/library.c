/* The constants and functions of Python, math and NumPy that a file may use to compute a constant. */
#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "frontend/frontend.h"
#include "support/system.h"

enum { LONGEST_RANGE = 1 << 12 };

const struct object *library_constant(struct arena *arena, const char *path)
{
    static const struct {
        const char *paths;
        double value;
    } reals[] = {
        {"math.pi numpy.pi cupy.pi scipy.constants.pi cmath.pi clyther.M_PI clyther.M_PI_F", M_PI},
        {"math.e numpy.e cmath.e clyther.M_E clyther.M_E_F", M_E},
        {"math.tau cmath.tau", 2 * M_PI},
        {"math.inf cmath.inf cupy.inf numpy.inf numpy.Inf numpy.infty numpy.Infinity numpy.PINF clyther.INFINITY",
         INFINITY},
        {"numpy.NINF", -INFINITY},
        {"math.nan cmath.nan cupy.nan numpy.nan numpy.NaN numpy.NAN clyther.NAN", NAN},
        {"numpy.euler_gamma", 0.5772156649015329},
        {"sys.float_info.max", DBL_MAX},
        {"sys.float_info.min", DBL_MIN},
        {"sys.float_info.epsilon", DBL_EPSILON},
    };
    static const struct {
        const char *paths;
        int64_t value;
    } integers[] = {
        {"sys.maxsize", INT64_MAX},
        {"numba.config.ENABLE_CUDASIM numba.cuda.config.ENABLE_CUDASIM", 0},
        {"clyther.CLK_LOCAL_MEM_FENCE krn.LOCAL_FENCE", 1},
        {"clyther.CLK_GLOBAL_MEM_FENCE krn.GLOBAL_FENCE", 2},
    };
    for (size_t i = 0; i < COUNT_OF(reals); i++)
        if (text_in_words(path, reals[i].paths))
            return object_number(arena, number_real(reals[i].value));
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        if (text_in_words(path, integers[i].paths))
            return object_integer(arena, integers[i].value);
    return text_equal(path, "numpy.newaxis") ? object_new(arena, OBJECT_NONE) : NULL;
}

static double to_radians(double degrees)
{
    return degrees * (M_PI / 180);
}

static double to_degrees(double radians)
{
    return radians * (180 / M_PI);
}

static double real_of(const struct object *object)
{
    return number_convert(object->number, KRN_FLOAT64).real;
}

static const struct object *integer_from_real(struct arena *arena, double value)
{
    return fabs(value) < 0x1p126 ? object_integer(arena, (wide_int)value) : NULL;
}

static const struct object *call_math(struct arena *arena, const char *name, bool is_numpy,
                                      const struct arguments *arguments)
{
    static const struct {
        const char *names;
        double (*one)(double);
        double (*two)(double, double);
    } functions[] = {
        {"sqrt", sqrt, NULL},
        {"cbrt", cbrt, NULL},
        {"exp", exp, NULL},
        {"exp2", exp2, NULL},
        {"expm1", expm1, NULL},
        {"log", log, NULL},
        {"log2", log2, NULL},
        {"log10", log10, NULL},
        {"log1p", log1p, NULL},
        {"sin", sin, NULL},
        {"cos", cos, NULL},
        {"tan", tan, NULL},
        {"asin arcsin", asin, NULL},
        {"acos arccos", acos, NULL},
        {"atan arctan", atan, NULL},
        {"sinh", sinh, NULL},
        {"cosh", cosh, NULL},
        {"tanh", tanh, NULL},
        {"erf", erf, NULL},
        {"erfc", erfc, NULL},
        {"gamma", tgamma, NULL},
        {"fabs", fabs, NULL},
        {"floor", floor, NULL},
        {"ceil", ceil, NULL},
        {"trunc", trunc, NULL},
        {"radians deg2rad", to_radians, NULL},
        {"degrees rad2deg", to_degrees, NULL},
        {"pow", NULL, pow},
        {"atan2 arctan2", NULL, atan2},
        {"hypot", NULL, hypot},
        {"fmod", NULL, fmod},
        {"copysign", NULL, copysign},
    };
    const struct object *first = arguments->values[0], *second = arguments_get(arguments, 1, NULL);
    if (text_equal(name, "log") && second && !is_numpy)
        return object_number(arena, number_real(log(real_of(first)) / log(real_of(second))));
    bool rounds = text_in_words(name, "floor ceil trunc");
    if (rounds && type_is_whole(first->number.type))
        return is_numpy ? object_number(arena, first->number) : object_integer(arena, first->number.integer);
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (!text_in_words(name, functions[i].names) || arguments->count != (functions[i].one ? 1 : 2))
            continue;
        struct number result =
            number_real(functions[i].one ? functions[i].one(real_of(first))
                                         : functions[i].two(real_of(first), real_of(arguments->values[1])));
        if (!is_numpy)
            return rounds ? integer_from_real(arena, result.real) : object_number(arena, result);
        bool keeps_type = type_is_float(first->number.type) && !second;
        return object_number(arena, number_convert(result, keeps_type ? first->number.type : KRN_FLOAT64));
    }
    return NULL;
}

/* NULL where the result would not fit. */
static const struct object *call_on_integers(struct arena *arena, const char *name, const struct arguments *arguments)
{
    for (int i = 0; i < arguments->count; i++)
        if (!type_is_whole(arguments->values[i]->number.type) || arguments->values[i]->number.integer < 0 ||
            arguments->values[i]->number.integer > INT64_MAX)
            return NULL;
    wide_int n = arguments->values[0]->number.integer, other = arguments->values[arguments->count - 1]->number.integer;
    wide_int result = 1;
    if (arguments->count != 1 + text_equal(name, "gcd"))
        return NULL;
    if (text_equal(name, "gcd")) {
        for (result = n; other; other = n % other, n = result)
            result = other;
    } else if (text_equal(name, "isqrt")) {
        result = (wide_int)sqrt((double)n);
        result -= result * result > n;
    } else if (text_equal(name, "bit_length")) {
        for (result = 0; n >> result;)
            result++;
    } else if (text_equal(name, "factorial") && n <= 30) {
        for (; n > 1; n--)
            result *= n;
    } else {
        return NULL;
    }
    return object_integer(arena, result);
}

/* min, max, sum and prod, of a tuple or of several arguments. */
static const struct object *call_fold(struct frontend *frontend, const char *name, const struct arguments *arguments)
{
    bool of_tuple = arguments->count == 1 && arguments->values[0]->kind == OBJECT_TUPLE;
    int count = of_tuple ? arguments->values[0]->tuple.count : arguments->count;
    const struct object **items = of_tuple ? arguments->values[0]->tuple.items : arguments->values;
    const struct object *result = count ? items[0] : NULL;
    frontend_spend(frontend, 4 * (int64_t)count);
    for (int i = 0; i < count; i++) {
        struct number outcome;
        enum python_operator op = text_equal(name, "min")   ? OPERATOR_LESS
                                  : text_equal(name, "max") ? OPERATOR_GREATER
                                  : text_equal(name, "sum") ? OPERATOR_ADD
                                                            : OPERATOR_MULTIPLY;
        if (items[i]->kind != OBJECT_NUMBER || !number_binary(op, items[i]->number, result->number, &outcome))
            return NULL;
        if (operator_is_relation(op))
            result = outcome.integer ? items[i] : result;
        else if (i)
            result = object_number(frontend->arena, outcome);
    }
    return result;
}

static const struct object *call_range(struct arena *arena, const struct arguments *arguments)
{
    wide_int bounds[] = {0, 0, 1};
    for (int i = 0; i < arguments->count; i++) {
        if (i > 2 || !object_is_integer(arguments->values[i]))
            return NULL;
        bounds[arguments->count == 1 ? 1 : i] = (int64_t)arguments->values[i]->number.integer;
    }
    wide_int count = bounds[2] ? (bounds[1] - bounds[0] + bounds[2] - (bounds[2] > 0 ? 1 : -1)) / bounds[2] : -1;
    if (!bounds[2] || count > LONGEST_RANGE)
        return NULL;
    struct object *tuple = object_tuple(arena, count > 0 ? (int)count : 0);
    for (int i = 0; i < count; i++)
        tuple->tuple.items[i] = object_integer(arena, bounds[0] + i * bounds[2]);
    return tuple;
}

static const struct object *call_on_number(struct frontend *frontend, const char *name,
                                           const struct arguments *arguments)
{
    struct arena *arena = frontend->arena;
    const struct object *first = arguments->values[0], *second = arguments_get(arguments, 1, NULL);
    struct number number = first->number;
    if (text_equal(name, "pow") && arguments->count == 2)
        return frontend_binary(frontend, OPERATOR_POWER, first, second, (struct position){0});
    if (text_equal(name, "complex"))
        return object_number(arena, (struct number){.type = KRN_COMPLEX128,
                                                    .untyped = true,
                                                    .real = real_of(first),
                                                    .imaginary = second ? real_of(second) : 0});
    if (second)
        return NULL;
    if (text_in_words(name, "int round") && type_is_whole(number.type))
        return object_integer(arena, number.integer);
    if (text_in_words(name, "int round"))
        return integer_from_real(arena, name[0] == 'i' ? number.real : nearbyint(number.real));
    if (text_equal(name, "float"))
        return object_number(arena, number_real(real_of(first)));
    if (text_equal(name, "abs") && (!signbit(real_of(first)) || number_unary(OPERATOR_NEGATE, number, &number)))
        return object_number(arena, number);
    return NULL;
}

static const struct object *named_tuple(struct arena *arena, const char *name, const struct object *fields)
{
    struct object *class = object_new(arena, OBJECT_CLASS);
    class->class.name = name;
    for (int i = 0; fields->kind == OBJECT_TUPLE && i < fields->tuple.count; i++)
        PUSH(arena, class->class.fields,
             fields->tuple.items[i]->kind == OBJECT_STRING ? fields->tuple.items[i]->text : "");
    for (const char *at = fields->kind == OBJECT_STRING ? fields->text : ""; *(at += strspn(at, ", "));) {
        PUSH(arena, class->class.fields, arena_string(arena, at, strcspn(at, ", ")));
        at += strcspn(at, ", ");
    }
    class->class.declared_count = class->class.fields.count;
    class->class.field_types.items = NEW_ARRAY(arena, const struct object *, class->class.fields.count);
    return class;
}

/* np.finfo and np.iinfo. */
static const struct object *type_limits(struct arena *arena, krn_type type)
{
    static const double floats[][3] = {{65504, 0x1p-10, 0x1p-14},
                                       {FLT_MAX, FLT_EPSILON, FLT_MIN},
                                       {DBL_MAX, DBL_EPSILON, DBL_MIN},
                                       {0x1.FEp127, 0x1p-7, FLT_MIN}};
    const char *fields = type_is_float(type) ? "min max eps tiny" : "min max";
    const struct class_object *class = &named_tuple(arena, "limits", object_text(arena, OBJECT_STRING, fields))->class;
    struct object *limits = object_tuple(arena, class->fields.count);
    limits->tuple.class = class;
    for (int i = 0; i < class->fields.count; i++) {
        if (!type_is_float(type)) {
            limits->tuple.items[i] = object_integer(arena, i ? type_highest(type) : type_lowest(type));
            continue;
        }
        const double *row = floats[type == KRN_BFLOAT16 ? 3 : type - KRN_FLOAT16];
        limits->tuple.items[i] = object_number(arena, (struct number){.type = type, .real = i ? row[i - 1] : -row[0]});
    }
    return limits;
}

/* A buffer's format for a vector: "(2)f", "2f" or "ff". */
static bool vector_from_format(struct arena *arena, const char *format, struct declared_type *type)
{
    const char *digits = format + (*format == '('), *letters = digits + strspn(digits, "0123456789");
    size_t count = letters > digits ? strtoul(digits, NULL, 10) : 0;
    letters += *format == '(' && *letters == ')';
    const char *letter = arena_string(arena, letters, *letters != '\0');
    size_t repeats = strspn(letters, letter), width = count ? count : repeats;
    if (letters[repeats] || (count && repeats != 1) || !is_vector_width(width) ||
        !type_from_object(object_text(arena, OBJECT_STRING, letter), type))
        return false;
    type->width = (int)width;
    return !type_is_complex(type->element);
}

/* Clyther's global_memory(ctype, ndim, shape, flat) is an array with any strides. */
static const struct object *clyther_memory(struct arena *arena, const struct arguments *arguments)
{
    const struct object *element = arguments_get(arguments, 0, "ctype"), *rank = arguments_get(arguments, 1, "ndim"),
                        *shape = arguments_get(arguments, 2, "shape");
    struct declared_type type;
    if (!element || !(type_from_object(element, &type) ||
                      (element->kind == OBJECT_STRING && vector_from_format(arena, element->text, &type))))
        return NULL;
    for (int i = 0; i < arguments->count; i++)
        if (arguments->names[i] && !text_in_words(arguments->names[i], "ctype ndim shape flat"))
            return NULL;
    rank = rank && rank->kind != OBJECT_NONE ? rank : shape;
    wide_int axes = !rank || rank->kind == OBJECT_NONE ? 1
                    : rank->kind == OBJECT_TUPLE       ? rank->tuple.count
                    : object_is_integer(rank)          ? rank->number.integer
                                                       : 0;
    if (type.rank || axes < 1 || axes > KRN_MAX_RANK)
        return NULL;
    type.rank = (int)axes;
    type.order = 'A';
    return object_type(arena, type);
}

static const struct object *call_on_type(struct arena *arena, const char *path, const struct arguments *arguments)
{
    const struct object *first = arguments->values[0], *second = arguments_get(arguments, 1, "ndim");
    struct declared_type type;
    if (text_equal(path, "numba.typeof") && (first->kind == OBJECT_NUMBER || object_form(first))) {
        const struct constant_array *form = object_form(first);
        return object_type(arena, form ? (struct declared_type){.element = form->type,
                                                                .record = form->record,
                                                                .rank = form->rank,
                                                                .order = 'A'}
                                       : (struct declared_type){.element = first->number.type});
    }
    if (!type_from_object(first, &type)) {
        const struct object *align = arguments_get(arguments, 1, "align");
        if (text_equal(path, "numpy.dtype"))
            type = record_of_description(arena, first, align && object_truth(align) > 0);
        return type.element ? object_type(arena, type) : NULL;
    }
    if (text_in_words(path, "numpy.dtype numba.from_dtype"))
        return object_type(arena, type);
    if (text_in_words(path, "numpy.finfo numpy.iinfo") &&
        (type_is_integer(type.element) || type_is_float(type.element)))
        return type_limits(arena, type.element);
    if (!text_equal(path, "numba.Array") || !object_is_integer(second) || second->number.integer < 1 ||
        second->number.integer > KRN_MAX_RANK)
        return NULL;
    const struct object *layout = arguments_get(arguments, 2, "layout");
    type.rank = (int)second->number.integer;
    type.order = (char)(layout && layout->kind == OBJECT_STRING ? layout->text[0] : 'A');
    return object_type(arena, type);
}

static const struct object *call_python(struct frontend *frontend, const char *name, const struct arguments *arguments)
{
    struct arena *arena = frontend->arena;
    const struct object *first = arguments->values[0];
    if (text_equal(name, "dict")) {
        struct object *dictionary = object_tuple(arena, 2 * arguments->count);
        dictionary->kind = OBJECT_DICTIONARY;
        for (int i = 0; i < dictionary->tuple.count; i += 2) {
            dictionary->tuple.items[i] = object_text(arena, OBJECT_STRING, arguments->names[i / 2]);
            dictionary->tuple.items[i + 1] = arguments->values[i / 2];
        }
        return arguments->names[0] ? dictionary : NULL;
    }
    if (arguments->names[arguments->count - 1])
        return NULL;
    if (text_in_words(name, "min max sum"))
        return call_fold(frontend, name, arguments);
    if (text_equal(name, "range"))
        return call_range(arena, arguments);
    if (text_equal(name, "bool"))
        return object_truth(first) < 0 ? NULL : object_boolean(arena, object_truth(first));
    if (text_in_words(name, "tuple list")) {
        first = first->kind == OBJECT_ARRAY && !first->array.record ? array_rows(arena, first) : first;
        struct object *copy = first->kind == OBJECT_TUPLE ? arena_copy(arena, first, sizeof *first) : NULL;
        if (copy) {
            copy->tuple.is_list = name[0] == 'l';
            copy->tuple.class = NULL;
        }
        return copy;
    }
    if (text_equal(name, "len") && (first->kind == OBJECT_TUPLE || object_form(first)))
        return object_integer(arena, first->kind == OBJECT_TUPLE ? first->tuple.count : object_form(first)->shape[0]);
    if (first->kind != OBJECT_STRING)
        return NULL;
    if (text_equal(name, "ord"))
        return strlen(first->text) == 1 ? object_integer(arena, first->text[0]) : NULL;
    char *end;
    double value = system_parse_real(first->text, &end);
    return text_equal(name, "float") && end != first->text && !*end ? object_number(arena, number_real(value)) : NULL;
}

static const struct object *make_partial(struct frontend *frontend, const struct object *callee,
                                         const struct arguments *bound)
{
    const struct object *decorator = callee->kind == OBJECT_PATH ? decorator_call(frontend, callee, bound) : NULL;
    const struct object *call =
        decorator ? NULL : object_deferred(frontend->arena, callee, bound, (struct position){0});
    if (!call)
        return decorator;
    struct object *partial = object_new(frontend->arena, OBJECT_PARTIAL);
    partial->partial = call->partial;
    return partial;
}

const struct object *library_call(struct frontend *frontend, const char *path, const struct arguments *arguments)
{
    struct arena *arena = frontend->arena;
    if (text_equal(path, "numba.cuda.is_available"))
        return object_boolean(arena, true);
    if (!arguments->count || !strchr(path, '.'))
        return NULL;
    const char *name = strchr(path, '.') + 1;
    const struct object *first = arguments->values[0];
    enum object_kind kind = first->kind;
    /* The Python package writes this in place of a value that no kernel can hold. */
    if (text_equal(path, "krn._unusable") && kind == OBJECT_STRING) {
        struct object *unusable = object_new(arena, OBJECT_UNBOUND);
        unusable->unbound = (struct unbound){.reason = first->text, .is_unusable = true};
        return unusable;
    }
    if (text_in_words(path, "opencl.global_memory opencl.constant_memory clyther.global_memory"))
        return clyther_memory(arena, arguments);
    const struct object *result = call_on_type(arena, path, arguments);
    bool all_real = true, is_numpy = text_after(path, "numpy.");
    for (int i = 0; i < arguments->count; i++)
        all_real &= arguments->values[i]->kind == OBJECT_NUMBER && !arguments->names[i] &&
                    !type_is_complex(arguments->values[i]->number.type);
    if (!result && all_real && (is_numpy || text_after(path, "math.")))
        result = call_math(arena, name, is_numpy, arguments);
    if (!result && all_real && (text_after(path, "math.") || text_after(path, "int.")))
        result = call_on_integers(arena, name, arguments);
    if (!result && all_real && (text_after(path, "builtins.") || text_equal(path, "numpy.abs")))
        result = call_on_number(frontend, name, arguments);
    if (!result && text_after(path, "builtins."))
        result = call_python(frontend, name, arguments);
    if (!result && text_in_words(path, "math.prod numpy.prod") && kind == OBJECT_TUPLE && arguments->count == 1)
        result = call_fold(frontend, name, arguments);
    if (!result && text_equal(path, "collections.namedtuple") && arguments->count == 2 && kind == OBJECT_STRING)
        result = named_tuple(arena, first->text, arguments->values[1]);
    if (!result && text_equal(path, "functools.partial"))
        result = make_partial(frontend, first,
                              &(struct arguments){arguments->count - 1, arguments->values + 1, arguments->names + 1});
    return result || !is_numpy ? result : array_call(frontend, name, arguments);
}
