/* Every spelling of a type. */
#include <stdio.h>

#include "frontend/object.h"
#include "support/text.h"

static const struct {
    krn_type type;
    const char *common;  /* in NumPy, Numba and krn, and in strings */
    const char *c_names; /* after c_ in ctypes, after cl_ in OpenCL, and before a width in CUDA */
} spellings[] = {
    {KRN_BOOL, "bool bool_ bool8 boolean b1", "bool"},
    {KRN_INT8, "int8 i1 char", "int8 byte char"},
    {KRN_INT16, "int16 i2 short", "int16 short"},
    {KRN_INT32, "int32 i4 intc", "int32 int"},
    {KRN_INT64, "int64 i8 int int_ intp long long_ longlong ssize_t", "int64 long longlong ssize_t"},
    {KRN_UINT8, "uint8 u1 ubyte uchar", "uint8 ubyte uchar"},
    {KRN_UINT16, "uint16 u2 ushort", "uint16 ushort"},
    {KRN_UINT32, "uint32 u4 uintc", "uint32 uint"},
    {KRN_UINT64, "uint64 u8 uint uintp ulong ulonglong size_t", "uint64 ulong ulonglong size_t"},
    {KRN_FLOAT16, "float16 f2 half", "half"},
    {KRN_FLOAT32, "float32 f4 single", "float"},
    {KRN_FLOAT64, "float64 f8 double float float_", "double"},
    {KRN_COMPLEX64, "complex64 c8 csingle", ""},
    {KRN_COMPLEX128, "complex128 c16 cdouble complex complex_", ""},
    {KRN_BFLOAT16, "bfloat16", ""},
};

/* Those of Numba's short names that the Python package has too. */
static const char other_krn_names[] =
    "bool_ boolean b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16 double int_ intc intp uintc uintp";

static krn_type find_spelling(const char *name, bool c_name)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (text_in_words(name, c_name ? spellings[i].c_names : spellings[i].common))
            return spellings[i].type;
    return TYPE_NONE;
}

/* A name, or one of the letters that NumPy and Python's struct share, which go in the order of the table. */
static krn_type find_code(const char *text)
{
    static const char letters[] = "?bhilBHILefdFD";
    const char *letter = text[0] && !text[1] ? strchr(letters, text[0] == 'q'   ? 'l'
                                                               : text[0] == 'Q' ? 'L'
                                                                                : text[0])
                                             : NULL;
    return letter ? spellings[letter - letters].type : find_spelling(text, false);
}

/* float32x4, or with C's names float4. */
static bool find_vector(const char *name, bool c_name, struct declared_type *type)
{
    static const char *const suffixes[] = {"x16", "x8", "x4", "x3", "x2", "x1"};
    static const int widths[] = {16, 8, 4, 3, 2, 1};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        const char *suffix = suffixes[i] + c_name; /* C's names have no x */
        char stem[24];
        size_t length = strlen(name) - strlen(suffix);
        if (length >= sizeof stem || !text_equal(name + length, suffix))
            continue;
        snprintf(stem, sizeof stem, "%.*s", (int)length, name);
        *type = (struct declared_type){.element = find_spelling(stem, c_name), .width = widths[i]};
        return type->element != TYPE_NONE && !type_is_complex(type->element);
    }
    return false;
}

bool type_from_path(const char *path, struct declared_type *type)
{
    const char *name;
    *type = (struct declared_type){0};
    if (text_in_words(path, "numba.void numba.none"))
        return true;
    /* The libraries disagree on these two. */
    if (text_in_words(path, "numba.byte numpy.byte numba.float_"))
        type->element = path[6] == 'f' ? KRN_FLOAT32 : path[3] == 'b' ? KRN_UINT8 : KRN_INT8;
    else if (text_equal(path, "numba.cuda.bf16.bfloat16"))
        type->element = KRN_BFLOAT16;
    else if ((name = text_after(path, "numba.cuda.")))
        return (type->element = find_spelling(name, false)) || find_vector(name, false, type) ||
               find_vector(name, true, type);
    else if ((name = text_after(path, "krn.")))
        return ((type->element = find_spelling(name, false)) && text_equal(name, krn_type_name(type->element)) &&
                !text_equal(name, "bool")) ||
               (text_in_words(name, other_krn_names) && type->element) || find_vector(name, false, type);
    else if ((name = text_after(path, "opencl.cl_")) || (name = text_after(path, "clyther.cl_")) ||
             (name = text_after(path, "clyther.types.")))
        return find_vector(name, true, type) ||
               (*type = (struct declared_type){.element = find_spelling(name, true)}).element;
    else if ((name = text_after(path, "clyther.")))
        return find_vector(name, true, type);
    else if ((name = text_after(path, "ctypes.c_")))
        type->element = find_spelling(name, true);
    else if ((name = text_after(path, "numpy.")) || (name = text_after(path, "cupy.")) ||
             (name = text_after(path, "ml_dtypes.")) ||
             ((name = text_after(path, "numba.")) && !text_in_words(name, "int float complex")))
        type->element = find_spelling(name, false);
    return type->element != TYPE_NONE;
}

bool type_from_object(const struct object *object, struct declared_type *type)
{
    *type = (struct declared_type){0};
    if (object->kind == OBJECT_TYPE)
        *type = object->type;
    else if (object->kind == OBJECT_CLASS && object->class.fields.count && !object->class.is_enumeration)
        *type = class_as_type(&object->class);
    else if (object->kind == OBJECT_STRING)
        type->element = find_code(object->text + strspn(object->text, "<=|"));
    else if (object->kind == OBJECT_PATH && text_after(object->text, "builtins."))
        type->element = find_spelling(text_after(object->text, "builtins."), false);
    return type->element != TYPE_NONE;
}

const char *type_describe(struct arena *arena, struct declared_type type)
{
    struct text text = {.arena = arena};
    const struct class_object *class = type_class(type);
    text_add(&text, class                           ? class->name
                    : record_time_name(type.record) ? record_time_name(type.record)
                    : type.element                  ? krn_type_name(type.element)
                                                    : "void");
    if (type.width)
        text_format(&text, "x%d", type.width);
    for (int axis = 0; axis < type.rank; axis++) {
        bool unit = type.order == 'C' ? axis == type.rank - 1 : type.order == 'F' && axis == 0;
        const char *extent = type.shape && type.shape[axis] >= 0
                                 ? arena_format(arena, "%lld", (long long)type.shape[axis])
                             : unit ? "::1"
                                    : ":";
        text_format(&text, "%s%s%s", axis ? ", " : "[", extent, axis == type.rank - 1 ? "]" : "");
    }
    return text_string(&text);
}
