/* The library's objects as capsules, and its errors as exceptions. */
#include "python/native/native.h"

static const char names[][12] = {
    [HANDLE_QUEUE] = "krn.queue", [HANDLE_EVENT] = "krn.event",   [HANDLE_RECORD] = "krn.record",
    [HANDLE_ARRAY] = "krn.array", [HANDLE_MODULE] = "krn.module", [HANDLE_GRAPH] = "krn.graph",
    [HANDLE_TAPE] = "krn.tape"};

static PyObject *make_exception;
static bool is_leaving;
static PyObject *refusal; /* in the child of a fork, a function that raises */

/* The library keeps a graph's arrays alive, but not the Python objects that own their memory. Those are put in this
 * dictionary, by their identities. */
static _Thread_local PyObject *collected_owners;

static void release(enum handle_kind kind, void *object)
{
    switch (kind) {
    case HANDLE_QUEUE:
        krn_close(object);
        break;
    case HANDLE_EVENT:
        krn_event_free(object);
        break;
    case HANDLE_RECORD:
        krn_record_free(object);
        break;
    case HANDLE_ARRAY:
        krn_array_free(object);
        break;
    case HANDLE_MODULE:
        krn_module_free(object);
        break;
    case HANDLE_TAPE:
        krn_tape_free(object);
        break;
    case HANDLE_GRAPH:
        krn_graph_free(object);
        break;
    }
}

static void destroy(PyObject *handle)
{
    if (is_leaving)
        return;
    const char *name = PyCapsule_GetName(handle);
    enum handle_kind kind = HANDLE_QUEUE;
    while (names[kind] != name)
        kind++;
    void *object = PyCapsule_GetPointer(handle, name);
    PyObject *owner = PyCapsule_GetContext(handle), *type, *value, *traceback;
    /* Freeing may run another library's deleter, which must not see an exception that is on its way up. */
    PyErr_Fetch(&type, &value, &traceback);
    WITHOUT_GIL(release(kind, object));
    Py_XDECREF(owner);
    PyErr_Restore(type, value, traceback);
}

PyObject *handle_new(enum handle_kind kind, void *object, PyObject *owner, krn_error *error)
{
    PyObject *handle = error ? NULL : PyCapsule_New(object, names[kind], destroy);
    if (!handle) {
        release(kind, object);
        return error ? conclude(error) : NULL;
    }
    PyCapsule_SetContext(handle, Py_XNewRef(owner));
    return handle;
}

void *handle_get(PyObject *handle, enum handle_kind kind)
{
    if (refusal && kind != HANDLE_MODULE && kind != HANDLE_RECORD)
        return PyObject_CallNoArgs(refusal);
    void *object = PyCapsule_GetPointer(handle, names[kind]);
    PyObject *owner = object && kind == HANDLE_ARRAY && collected_owners ? PyCapsule_GetContext(handle) : NULL;
    if (!owner)
        return object;
    PyObject *identity = PyLong_FromVoidPtr(owner);
    bool is_kept = identity && PyDict_SetItem(collected_owners, identity, owner) == 0;
    Py_XDECREF(identity);
    return is_kept ? object : NULL;
}

bool handles_collect_owners(void)
{
    return collected_owners;
}

/* Takes a dictionary or None, and returns the one before. */
static PyObject *collect_owners(PyObject *Py_UNUSED(self), PyObject *owners)
{
    PyObject *before = collected_owners ? collected_owners : Py_NewRef(Py_None);
    collected_owners = PyDict_Check(owners) ? Py_NewRef(owners) : NULL;
    return before;
}

static PyObject *handle_has_owner(PyObject *Py_UNUSED(self), PyObject *handle)
{
    return handle_get(handle, HANDLE_ARRAY) ? PyBool_FromLong(PyCapsule_GetContext(handle) != NULL) : NULL;
}

static PyObject *owners_being_collected(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(nothing))
{
    return Py_NewRef(collected_owners ? collected_owners : Py_None);
}

#define CONVERTER(name, kind) \
    int name(PyObject *handle, void *place) \
    { \
        void *object = handle == Py_None ? NULL : handle_get(handle, kind); \
        memcpy(place, &object, sizeof object); \
        return object || handle == Py_None; \
    }

CONVERTER(to_queue, HANDLE_QUEUE)
CONVERTER(to_event, HANDLE_EVENT)
CONVERTER(to_record, HANDLE_RECORD)
CONVERTER(to_array, HANDLE_ARRAY)
CONVERTER(to_module, HANDLE_MODULE)
CONVERTER(to_graph, HANDLE_GRAPH)

/* The texts go as bytes, since a file's name or line need not be UTF-8. */
static PyObject *exception_of(const krn_error *error)
{
    PyObject *diagnostics = PyTuple_New((Py_ssize_t)krn_error_count(error));
    for (size_t i = 0; diagnostics && i < krn_error_count(error); i++) {
        PyObject *item = Py_BuildValue(
            "yyiiyyyyy", krn_error_part(error, i, KRN_PART_SEVERITY), krn_error_part(error, i, KRN_PART_FILE),
            krn_error_line(error, i), krn_error_column(error, i), krn_error_part(error, i, KRN_PART_MESSAGE),
            krn_error_part(error, i, KRN_PART_HINT), krn_error_part(error, i, KRN_PART_EXCERPT),
            krn_error_part(error, i, KRN_PART_REMEDY), krn_error_part(error, i, KRN_PART_EXCEPTION));
        if (!item || PyTuple_SetItem(diagnostics, (Py_ssize_t)i, item) < 0)
            Py_CLEAR(diagnostics);
    }
    return diagnostics ? PyObject_CallFunction(make_exception, "iN", (int)krn_error_status(error), diagnostics) : NULL;
}

PyObject *conclude(krn_error *error)
{
    if (!error)
        Py_RETURN_NONE;
    bool is_raised = krn_error_status(error) == KRN_ERROR_INTERRUPTED && interrupt_raise();
    PyObject *exception = is_raised ? NULL : exception_of(error);
    krn_error_free(error);
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

static PyObject *set_exception_maker(PyObject *Py_UNUSED(self), PyObject *function)
{
    make_exception = Py_NewRef(function);
    Py_RETURN_NONE;
}

/* Once the interpreter is ending, other libraries and the drivers may be gone. The system takes everything back. */
static PyObject *leave(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(nothing))
{
    is_leaving = true;
    Py_RETURN_NONE;
}

/* The child of a fork has none of the driver's threads, so any call that reaches the driver could wait for ever. */
static PyObject *disown(PyObject *Py_UNUSED(self), PyObject *function)
{
    is_leaving = true;
    refusal = Py_NewRef(function);
    Py_RETURN_NONE;
}

PyMethodDef handle_functions[] = {
    {"collect_owners", collect_owners, METH_O, NULL},
    {"owners_being_collected", owners_being_collected, METH_NOARGS, NULL},
    {"handle_has_owner", handle_has_owner, METH_O, NULL},
    {"disown", disown, METH_O, NULL},
    {"set_exception_maker", set_exception_maker, METH_O, NULL},
    {"leave", leave, METH_NOARGS, NULL},
    {0},
};
