/* Reads the arrays of NumPy, PyTorch and CuPy for a launch, with no call into krn's Python code.
 *
 * It takes only the plain case: numbers, on the stream where the array's own library is working. No order is then
 * needed, and nothing need be kept alive. Everything else, and every mistake, is left to the Python code. */
#include "python/native/native.h"

enum { TORCH, CUPY, PEER_COUNT };

/* What krn._peers has learnt of a library. */
static struct peer {
    const char *name;
    PyObject *module_name;
    bool is_met;
    PyObject *type;           /* of its arrays; NULL if it cannot serve */
    PyObject *codes;          /* from each of its element types to a krn_type */
    PyObject *current_stream; /* a function of a device's index */
} peers[PEER_COUNT] = {{.name = "torch"}, {.name = "cupy"}};

static PyObject *numpy_type, *interface_name, *meet, *find_captured;
static char back_end[16]; /* whose pointers the libraries' are, with its colon */

#define ATTRIBUTES(X) X(data) X(data_ptr) X(dtype) X(is_cuda) X(ptr) X(requires_grad) X(shape) X(stride) X(strides)

#define DECLARE(name) PyObject *name##_name;
static struct {
    ATTRIBUTES(DECLARE)
} names;

static PyObject *set_peer_hooks(PyObject *Py_UNUSED(self), PyObject *values)
{
    const char *name;
    if (!PyArg_ParseTuple(values, "OOOs", &numpy_type, &meet, &find_captured, &name))
        return NULL;
    Py_INCREF(values);
    snprintf(back_end, sizeof back_end, "%s:", name);
#define INTERN(name) names.name##_name = PyUnicode_InternFromString(#name);
    ATTRIBUTES(INTERN)
    interface_name = PyUnicode_InternFromString("__array_struct__");
    for (struct peer *peer = peers; peer < peers + PEER_COUNT; peer++)
        *peer = (struct peer){.name = peer->name, .module_name = PyUnicode_InternFromString(peer->name)};
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* `meet` gives None while the library is still being imported, and an empty tuple for one that has no GPU arrays. */
static bool is_present(struct peer *peer)
{
    if (peer->is_met || !meet || !PyDict_GetItem(PyImport_GetModuleDict(), peer->module_name))
        return peer->type;
    PyObject *parts = PyObject_CallFunctionObjArgs(meet, peer->module_name, NULL);
    peer->is_met = parts != Py_None;
    /* The tuple is kept for good, and its parts with it. */
    if (!parts || parts == Py_None || !PyArg_ParseTuple(parts, "OOO", &peer->type, &peer->codes, &peer->current_stream))
        Py_XDECREF(parts);
    PyErr_Clear();
    return peer->type;
}

/* Takes the number, which may be NULL. */
static void *as_pointer(PyObject *number)
{
    void *pointer = number ? PyLong_AsVoidPtr(number) : NULL;
    Py_XDECREF(number);
    return pointer;
}

/* Takes the object, which may be NULL. */
static PyObject *attribute_of(PyObject *object, PyObject *name)
{
    PyObject *value = object ? PyObject_GetAttr(object, name) : NULL;
    Py_XDECREF(object);
    return value;
}

/* NULL for a device that the libraries cannot use. */
static const char *index_text(const krn_device *queue)
{
    const char *id = krn_device_id(queue);
    return strncmp(id, back_end, strlen(back_end)) == 0 ? id + strlen(back_end) : NULL;
}

/* The stream on which the library now works, for the queue's device. */
static void *current_stream(const struct peer *peer, const krn_device *queue)
{
    PyObject *index = PyLong_FromLong(strtol(index_text(queue), NULL, 10));
    PyObject *stream = index ? PyObject_CallFunctionObjArgs(peer->current_stream, index, NULL) : NULL;
    Py_XDECREF(index);
    return as_pointer(peer == &peers[CUPY] ? attribute_of(stream, names.ptr_name) : stream);
}

PyObject *peers_captured_stream(const krn_device *device)
{
    for (struct peer *peer = peers; peer < peers + PEER_COUNT && index_text(device); peer++) {
        void *theirs = is_present(peer) ? current_stream(peer, device) : NULL;
        PyErr_Clear();
        if (!theirs || theirs == krn_device_queue(device))
            continue;
        PyObject *stream = PyObject_CallFunction(find_captured, "OsN", peer->module_name, krn_device_id(device),
                                                 PyLong_FromVoidPtr(theirs));
        if (stream != Py_None)
            return stream;
        Py_DECREF(stream);
    }
    Py_RETURN_NONE;
}

static PyObject *captured_stream(PyObject *Py_UNUSED(self), PyObject *handle)
{
    const krn_device *device = handle_get(handle, HANDLE_QUEUE);
    return device ? peers_captured_stream(device) : NULL;
}

/* ---- Arrays ---- */

struct description {
    void *data;
    krn_type type;
    int rank;
    int64_t shape[KRN_MAX_RANK], strides[KRN_MAX_RANK];
};

/* Takes the tuple, which may be NULL. Returns its length, or -1. */
static int read_axes(PyObject *tuple, int64_t *items)
{
    Py_ssize_t count = tuple ? PyTuple_Size(tuple) : -1;
    for (Py_ssize_t i = 0; i < count && count <= KRN_MAX_RANK; i++)
        items[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
    Py_XDECREF(tuple);
    return count <= KRN_MAX_RANK && !PyErr_Occurred() ? (int)count : -1;
}

/* From strides that count bytes. */
static bool count_elements(struct description *array)
{
    int64_t size = (int64_t)krn_type_size(array->type);
    for (int axis = 0; size && axis < array->rank; axis++) {
        if (array->strides[axis] % size)
            return false;
        array->strides[axis] /= size;
    }
    return size;
}

static bool has_flag(PyObject *value, PyObject *name, PyObject *wanted)
{
    PyObject *flag = PyObject_GetAttr(value, name);
    Py_XDECREF(flag);
    return flag == wanted;
}

static bool describe(const struct peer *peer, PyObject *value, struct description *array)
{
    bool is_torch = peer == &peers[TORCH];
    if (is_torch &&
        !(has_flag(value, names.is_cuda_name, Py_True) && has_flag(value, names.requires_grad_name, Py_False)))
        return false;
    PyObject *dtype = PyObject_GetAttr(value, names.dtype_name);
    PyObject *code = dtype ? PyDict_GetItemWithError(peer->codes, dtype) : NULL;
    Py_XDECREF(dtype);
    if (!code)
        return false;
    array->type = (krn_type)PyLong_AsLong(code);
    array->rank = read_axes(PyObject_GetAttr(value, names.shape_name), array->shape);
    if (array->rank < 0 ||
        array->rank != read_axes(is_torch ? PyObject_CallMethodObjArgs(value, names.stride_name, NULL)
                                          : PyObject_GetAttr(value, names.strides_name),
                                 array->strides))
        return false;
    array->data = as_pointer(is_torch ? PyObject_CallMethodObjArgs(value, names.data_ptr_name, NULL)
                                      : attribute_of(PyObject_GetAttr(value, names.data_name), names.ptr_name));
    return !PyErr_Occurred() && (is_torch || count_elements(array));
}

static krn_array *wrap(krn_device *queue, const struct description *array)
{
    return krn_array_wrap(queue, array->data, 0, array->type, NULL, array->rank, array->shape, array->strides, NULL);
}

/* NumPy's PyArrayInterface. */
struct interface {
    int two, rank;
    char kind;
    int size, flags;
    const intptr_t *shape, *strides;
    void *data;
};

enum { NUMPY_ALIGNED = 0x100, NUMPY_NOT_SWAPPED = 0x200, NUMPY_WRITEABLE = 0x400 };

static krn_type type_of(const struct interface *interface)
{
    static const char kinds[] = " biiiiuuuufffcc"; /* by krn_type */
    for (krn_type type = KRN_BOOL; type < KRN_RECORD; type++)
        if (kinds[type] == interface->kind && krn_type_size(type) == (size_t)interface->size)
            return type;
    return (krn_type)0;
}

static krn_array *wrap_numpy(PyObject *value)
{
    const int plain = NUMPY_ALIGNED | NUMPY_NOT_SWAPPED | NUMPY_WRITEABLE;
    PyObject *capsule = PyObject_GetAttr(value, interface_name);
    const struct interface *interface = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    struct description array = {0};
    if (interface && (interface->flags & plain) == plain && interface->rank <= KRN_MAX_RANK)
        array = (struct description){.data = interface->data, .type = type_of(interface), .rank = interface->rank};
    for (int axis = 0; axis < array.rank; axis++) {
        array.shape[axis] = interface->shape[axis];
        array.strides[axis] = interface->strides[axis];
    }
    Py_XDECREF(capsule);
    return count_elements(&array) ? wrap(NULL, &array) : NULL;
}

krn_array *peers_wrap(krn_device *queue, PyObject *value)
{
    PyObject *type = (PyObject *)Py_TYPE(value);
    if (type == numpy_type)
        return wrap_numpy(value);
    struct description array;
    /* A graph must keep the array alive. */
    for (struct peer *peer = peers; peer < peers + PEER_COUNT && index_text(queue) && !handles_collect_owners(); peer++)
        if (is_present(peer) && type == peer->type)
            return current_stream(peer, queue) == krn_device_queue(queue) && !PyErr_Occurred() &&
                           describe(peer, value, &array)
                       ? wrap(queue, &array)
                       : NULL;
    return NULL;
}

PyMethodDef peer_functions[] = {
    {"set_peer_hooks", set_peer_hooks, METH_VARARGS, NULL},
    {"captured_stream", captured_stream, METH_O, NULL},
    {0},
};
