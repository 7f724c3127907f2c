/* Python's values as a kernel's arguments. */
#include "python/native/native.h"

/* From each of NumPy's scalar types to its krn_type, and from the class of device arrays to 0. */
static PyObject *type_codes;
static PyObject *dtype_classes; /* by the id of each dtype that was laid out for a class */
static PyObject *handle_name, *dtype_name;

static PyObject *set_type_codes(PyObject *Py_UNUSED(self), PyObject *values)
{
    PyObject *codes, *classes;
    if (!PyArg_ParseTuple(values, "O!O!", &PyDict_Type, &codes, &PyDict_Type, &classes))
        return NULL;
    handle_name = PyUnicode_InternFromString("_handle");
    dtype_name = PyUnicode_InternFromString("dtype");
    if (!handle_name || !dtype_name)
        return NULL;
    type_codes = Py_NewRef(codes);
    dtype_classes = Py_NewRef(classes);
    Py_RETURN_NONE;
}

static void mix(struct arguments *arguments, uint64_t number)
{
    arguments->key = (arguments->key ^ number) * 0x9E3779B97F4A7C15;
    arguments->key ^= arguments->key >> 29;
}

static bool is_contiguous(const krn_array *array, bool reversed)
{
    int rank = krn_array_rank(array);
    const int64_t *shape = krn_array_shape(array), *strides = krn_array_strides(array);
    uint64_t expected = 1;
    for (int i = 0; i < rank; i++) {
        int axis = reversed ? i : rank - 1 - i;
        if (shape[axis] > 1 && (uint64_t)strides[axis] != expected)
            return false;
        expected *= (uint64_t)shape[axis];
    }
    return true;
}

/* `array` is NULL after a failure. */
static bool take_array(struct arguments *arguments, Py_ssize_t index, PyObject *value, krn_array *array)
{
    if (!array)
        return false;
    arguments->args[index] = krn_array_arg(array);
    uint64_t order = is_contiguous(array, false) ? 1 : is_contiguous(array, true) ? 2 : 3;
    mix(arguments, order << 16 | (uint64_t)krn_array_rank(array) << 8 | krn_array_type(array));
    if (krn_array_type(array) != KRN_RECORD)
        return true;
    PyObject *dtype = PyObject_GetAttr(value, dtype_name);
    Py_hash_t hash = dtype ? PyObject_Hash(dtype) : -1;
    /* Two classes may have equal dtypes. */
    PyObject *id = hash != -1 ? PyLong_FromVoidPtr(dtype) : NULL;
    int has_class = id ? PyDict_Contains(dtype_classes, id) : -1;
    mix(arguments, has_class > 0 ? (uintptr_t)dtype : (uint64_t)hash);
    Py_XDECREF(id);
    Py_XDECREF(dtype);
    return has_class >= 0;
}

/* As in Numba, an int is an int64 unless only a uint64 holds it. */
static krn_arg from_int(PyObject *value)
{
    int overflow = 0;
    long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    return overflow ? krn_integer(KRN_UINT64, (int64_t)PyLong_AsUnsignedLongLong(value)) : krn_i64(number);
}

static krn_arg from_numpy(PyObject *value, krn_type type)
{
    if (type == KRN_BOOL)
        return krn_integer(type, PyObject_IsTrue(value));
    if (type < KRN_FLOAT16)
        return krn_integer(type, (int64_t)PyLong_AsUnsignedLongLongMask(value));
    if (type != KRN_COMPLEX64 && type != KRN_COMPLEX128)
        return krn_floating(type, PyFloat_AsDouble(value), 0);
    PyObject *number = PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, value, NULL);
    krn_arg arg =
        krn_floating(type, number ? PyComplex_RealAsDouble(number) : 0, number ? PyComplex_ImagAsDouble(number) : 0);
    Py_XDECREF(number);
    return arg;
}

/* False may come with an exception, or without. */
static bool take_plain(struct arguments *arguments, Py_ssize_t index, PyObject *value)
{
    krn_arg *arg = &arguments->args[index];
    if (PyFloat_CheckExact(value)) {
        *arg = krn_untyped(KRN_FLOAT64, PyFloat_AsDouble(value), 0);
    } else if (PyLong_CheckExact(value)) {
        *arg = from_int(value);
    } else if (PyBool_Check(value)) {
        *arg = krn_integer(KRN_BOOL, value == Py_True);
    } else if (PyComplex_CheckExact(value)) {
        *arg = krn_untyped(KRN_COMPLEX128, PyComplex_RealAsDouble(value), PyComplex_ImagAsDouble(value));
    } else {
        PyObject *code = type_codes ? PyDict_GetItemWithError(type_codes, (PyObject *)Py_TYPE(value)) : NULL;
        struct held *held = &arguments->held[index];
        if (!code && arguments->queue && !PyErr_Occurred())
            return take_array(arguments, index, value, held->wrapped = peers_wrap(arguments->queue, value));
        if (!code)
            return false;
        krn_type type = (krn_type)PyLong_AsLong(code);
        if (!type)
            return (held->handle = PyObject_GetAttr(value, handle_name)) &&
                   take_array(arguments, index, value, handle_get(held->handle, HANDLE_ARRAY));
        *arg = from_numpy(value, type);
    }
    mix(arguments, (uint64_t)arg->type);
    return !PyErr_Occurred();
}

/* From a record's handle, the bytes, and whether the floats are Python's. The tuple keeps them alive. */
static void take_struct(PyObject *parts, krn_arg *arg)
{
    krn_record *record;
    const char *data;
    int is_untyped;
    Py_ssize_t size;
    if (PyArg_ParseTuple(parts, "O&y#p", to_record, &record, &data, &size, &is_untyped))
        *arg = (is_untyped ? krn_untyped_struct : krn_struct)(record, data);
}

/* From the components' type, their bytes and their count. */
static void take_vector(PyObject *parts, krn_arg *arg)
{
    int type;
    const char *data;
    Py_ssize_t size, count;
    if (PyArg_ParseTuple(parts, "iy#n", &type, &data, &size, &count))
        *arg = krn_vector((krn_type)type, data, (size_t)count);
}

static bool take_any(struct arguments *arguments, Py_ssize_t index, PyObject *value)
{
    krn_arg *arg = &arguments->args[index];
    if (PyCapsule_CheckExact(value))
        *arg = krn_array_arg(handle_get(value, HANDLE_ARRAY));
    else if (PyUnicode_CheckExact(value))
        *arg = krn_expression(PyUnicode_AsUTF8AndSize(value, NULL));
    else if (PyBytes_CheckExact(value))
        *arg = krn_typed(PyBytes_AsString(value));
    else if (PyTuple_CheckExact(value) && PyTuple_Size(value) && PyLong_CheckExact(PyTuple_GetItem(value, 0)))
        take_vector(value, arg);
    else if (PyTuple_CheckExact(value))
        take_struct(value, arg);
    else if (!take_plain(arguments, index, value) && !PyErr_Occurred())
        PyErr_Format(PyExc_TypeError, "argument %zd is of %S, which a kernel cannot take", index + 1, Py_TYPE(value));
    return !PyErr_Occurred();
}

static bool take_all(struct arguments *arguments, PyObject *values,
                     bool (*take)(struct arguments *, Py_ssize_t, PyObject *))
{
    Py_ssize_t count = PyTuple_Size(values);
    bool is_usual = count <= USUAL_ARGUMENTS;
    arguments->count = 0;
    arguments->key = 1;
    arguments->args = is_usual ? arguments->usual_args : PyMem_Malloc(sizeof(krn_arg) * (size_t)count);
    arguments->held = is_usual ? arguments->usual_held : PyMem_Malloc(sizeof(struct held) * (size_t)count);
    bool is_whole = count >= 0 && arguments->args && arguments->held;
    if (!is_whole && count >= 0)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; is_whole && i < count; i++) {
        arguments->held[arguments->count++] = (struct held){0};
        is_whole = take(arguments, i, PyTuple_GetItem(values, i));
    }
    if (!is_whole)
        arguments_clear(arguments);
    return is_whole;
}

bool arguments_from_plain(struct arguments *arguments, PyObject *values, krn_device *queue)
{
    arguments->queue = queue;
    if (take_all(arguments, values, take_plain))
        return true;
    PyErr_Clear();
    return false;
}

bool arguments_from(struct arguments *arguments, PyObject *values, PyObject *names)
{
    arguments->queue = NULL;
    if (!take_all(arguments, values, take_any))
        return false;
    Py_ssize_t count = names ? PyTuple_Size(names) : 0;
    for (Py_ssize_t i = 0; i < count && count <= arguments->count && !PyErr_Occurred(); i++)
        arguments->args[arguments->count - count + i].name = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(names, i), NULL);
    if (!PyErr_Occurred())
        return true;
    arguments_clear(arguments);
    return false;
}

void arguments_clear(struct arguments *arguments)
{
    for (Py_ssize_t i = 0; i < arguments->count; i++) {
        Py_XDECREF(arguments->held[i].handle);
        krn_array_free(arguments->held[i].wrapped);
    }
    if (arguments->args == arguments->usual_args)
        return;
    PyMem_Free(arguments->args);
    PyMem_Free(arguments->held);
}

PyMethodDef argument_functions[] = {
    {"set_type_codes", set_type_codes, METH_VARARGS, NULL},
    {0},
};
