/* Making arrays and views. Strides count elements, as in krn.h. */
#include "python/native/native.h"

struct axes {
    int count;
    int64_t items[KRN_MAX_RANK];
};

static int to_axes(PyObject *tuple, void *place)
{
    struct axes *axes = place;
    Py_ssize_t count = PyTuple_Size(tuple);
    *axes = (struct axes){0};
    if (count > KRN_MAX_RANK)
        PyErr_Format(PyExc_ValueError, "an array has at most %d axes, not %zd", KRN_MAX_RANK, count);
    for (; !PyErr_Occurred() && axes->count < count; axes->count++)
        axes->items[axes->count] = PyLong_AsLongLong(PyTuple_GetItem(tuple, axes->count));
    return !PyErr_Occurred();
}

PyObject *from_axes(const int64_t *items, int count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(items[i]);
        if (!item || PyTuple_SetItem(tuple, i, item) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *record_new(PyObject *Py_UNUSED(self), PyObject *values)
{
    Py_ssize_t size;
    PyObject *fields;
    const char *class_name;
    if (!PyArg_ParseTuple(values, "nO!z", &size, &PyTuple_Type, &fields, &class_name))
        return NULL;
    krn_error *error = NULL;
    krn_record *record = krn_record_new((size_t)size, &error);
    if (class_name)
        krn_record_set_class(record, class_name, &error);
    for (Py_ssize_t i = 0; !error && i < PyTuple_Size(fields); i++) {
        const char *name;
        Py_ssize_t offset;
        int type;
        krn_record *inner;
        struct axes shape;
        if (!PyArg_ParseTuple(PyTuple_GetItem(fields, i), "sn(iO&)O&", &name, &offset, &type, to_record, &inner,
                              to_axes, &shape)) {
            krn_record_free(record);
            return NULL;
        }
        if (inner)
            krn_record_add_record(record, name, (size_t)offset, inner, shape.count, shape.items, &error);
        else
            krn_record_add(record, name, (size_t)offset, (krn_type)type, shape.count, shape.items, &error);
    }
    return handle_new(HANDLE_RECORD, record, NULL, error);
}

static PyObject *array_new(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *device;
    int memory, type;
    krn_record *record;
    struct axes shape;
    if (!PyArg_ParseTuple(values, "O&i(iO&)O&", to_queue, &device, &memory, &type, to_record, &record, to_axes, &shape))
        return NULL;
    krn_error *error = NULL;
    krn_array *array;
    WITHOUT_GIL(
        array = krn_array_new_in(device, (krn_memory)memory, (krn_type)type, record, shape.count, shape.items, &error));
    return handle_new(HANDLE_ARRAY, array, NULL, error);
}

/* The short path to a new array of numbers. It gives the handle, the shape and the strides, or None unless the shape is
 * an int or a tuple of them that an array could have. */
static PyObject *array_zeros(PyObject *Py_UNUSED(self), PyObject *const *values, Py_ssize_t count)
{
    krn_device *device;
    if (count != 3)
        return PyErr_Format(PyExc_TypeError, "a device, a type and a shape are needed");
    long type = PyLong_AsLong(values[1]);
    if (type == -1 || !to_queue(values[0], &device))
        return NULL;
    bool is_tuple = PyTuple_CheckExact(values[2]);
    Py_ssize_t rank = is_tuple ? PyTuple_Size(values[2]) : 1;
    int64_t shape[KRN_MAX_RANK];
    for (Py_ssize_t axis = 0; axis < rank; axis++) {
        PyObject *extent = is_tuple ? PyTuple_GetItem(values[2], axis) : values[2];
        int overflow;
        if (axis == KRN_MAX_RANK || !PyLong_CheckExact(extent) ||
            (shape[axis] = PyLong_AsLongLongAndOverflow(extent, &overflow)) < 0)
            Py_RETURN_NONE;
    }
    krn_error *error = NULL;
    krn_array *array;
    WITHOUT_GIL(array = krn_array_new(device, (krn_type)type, (int)rank, shape, &error));
    PyObject *handle = handle_new(HANDLE_ARRAY, array, NULL, error);
    return handle ? Py_BuildValue("NNN", handle, from_axes(shape, (int)rank),
                                  from_axes(krn_array_strides(array), (int)rank))
                  : NULL;
}

static PyObject *array_random_states(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *device;
    long long count;
    unsigned long long seed, start;
    if (!PyArg_ParseTuple(values, "O&LKK", to_queue, &device, &count, &seed, &start))
        return NULL;
    krn_error *error = NULL;
    krn_array *array;
    WITHOUT_GIL(array = krn_array_new_random_states(device, count, seed, start, &error));
    return handle_new(HANDLE_ARRAY, array, NULL, error);
}

static PyObject *array_wrap(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *device;
    PyObject *address, *owner;
    long long offset;
    int type, is_read_only;
    krn_record *record;
    struct axes shape, strides;
    if (!PyArg_ParseTuple(values, "O&OL(iO&)O&O&pO", to_queue, &device, &address, &offset, &type, to_record, &record,
                          to_axes, &shape, to_axes, &strides, &is_read_only, &owner))
        return NULL;
    void *memory = PyLong_AsVoidPtr(address);
    if (PyErr_Occurred())
        return NULL;
    krn_error *error = NULL;
    krn_array *array =
        krn_array_wrap(device, memory, offset, (krn_type)type, record, shape.count, shape.items, strides.items, &error);
    if (is_read_only) {
        krn_array *writable = array;
        array = krn_array_read_only(writable, &error);
        krn_array_free(writable);
    }
    return handle_new(HANDLE_ARRAY, array, owner, error);
}

/* A view keeps what its array keeps, and not the array, lest views of views form a chain. */
static PyObject *array_view(PyObject *Py_UNUSED(self), PyObject *values)
{
    PyObject *handle, *given;
    long long offset;
    struct axes shape, strides;
    if (!PyArg_ParseTuple(values, "OLO&O", &handle, &offset, to_axes, &shape, &given))
        return NULL;
    const krn_array *array = handle_get(handle, HANDLE_ARRAY);
    if (!array || (given != Py_None && !to_axes(given, &strides)))
        return NULL;
    krn_error *error = NULL;
    krn_array *view = given == Py_None ? krn_array_reshape(array, shape.count, shape.items, &error)
                                       : krn_array_view(array, offset, shape.count, shape.items, strides.items, &error);
    return handle_new(HANDLE_ARRAY, view, PyCapsule_GetContext(handle), error);
}

static PyObject *array_describe(PyObject *Py_UNUSED(self), PyObject *handle)
{
    const krn_array *array = handle_get(handle, HANDLE_ARRAY);
    if (!array)
        return NULL;
    int rank = krn_array_rank(array);
    return Py_BuildValue("iNN", (int)krn_array_type(array), from_axes(krn_array_shape(array), rank),
                         from_axes(krn_array_strides(array), rank));
}

/* The memory, and the bytes from there to the first element. The library then takes it that another may be using the
 * memory, and never pools it. */
static PyObject *array_address(PyObject *Py_UNUSED(self), PyObject *handle)
{
    const krn_array *array = handle_get(handle, HANDLE_ARRAY);
    if (!array)
        return NULL;
    int64_t offset = 0;
    void *memory = krn_array_memory(array, &offset);
    return Py_BuildValue("NL", PyLong_FromVoidPtr(memory), (long long)offset);
}

PyMethodDef array_functions[] = {
    {"record_new", record_new, METH_VARARGS, NULL},
    {"array_new", array_new, METH_VARARGS, NULL},
    {"array_zeros", (PyCFunction)(void (*)(void))array_zeros, METH_FASTCALL, NULL},
    {"array_random_states", array_random_states, METH_VARARGS, NULL},
    {"array_wrap", array_wrap, METH_VARARGS, NULL},
    {"array_view", array_view, METH_VARARGS, NULL},
    {"array_describe", array_describe, METH_O, NULL},
    {"array_address", array_address, METH_O, NULL},
    {0},
};
