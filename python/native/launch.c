/* kernel[grid, block](arguments). The first launch with each list of types goes through the kernel's Python method
 * `_launch`, which teaches the dispatcher what to run. Later ones stay here, unless a name that the kernel compiled in
 * has been bound to another object. */
#include "python/native/native.h"

struct dispatcher {
    PyObject head;
    /* From the key of some arguments to a target: a module, a kernel's name as bytes, whether to wait, and probes. */
    PyObject *known;
};

struct launcher {
    PyObject head;
    struct dispatcher *dispatcher;
    PyObject *stream, *queue; /* the stream and its handle, or NULL for this thread's device */
    krn_grid grid;
};

static PyTypeObject *launcher_type;
static PyObject *queue_name, *external_name;

/* ---- The launcher ---- */

int to_grid(PyObject *launcher, void *place)
{
    bool is_launcher = Py_IS_TYPE(launcher, launcher_type);
    *(const krn_grid **)place = is_launcher ? &((struct launcher *)launcher)->grid : NULL;
    return is_launcher || launcher == Py_None || PyErr_Format(PyExc_TypeError, "%R is not a launch", launcher);
}

/* NULL until this thread has a device, and after an exception. */
static krn_device *queue_of(const struct launcher *launcher)
{
    return launcher->queue ? handle_get(launcher->queue, HANDLE_QUEUE) : current_device();
}

/* `target` is one of the dispatcher's `known`. */
static PyObject *submit(const struct launcher *launcher, PyObject *target, struct arguments *arguments)
{
    krn_device *queue = queue_of(launcher);
    krn_module *module = queue || !launcher->queue ? handle_get(PyTuple_GetItem(target, 0), HANDLE_MODULE) : NULL;
    const char *kernel = module ? PyBytes_AsString(PyTuple_GetItem(target, 1)) : NULL;
    bool waits = PyTuple_GetItem(target, 2) == Py_True && krn_device_property(queue, KRN_DEVICE_IS_RECORDING) != 1;
    krn_error *error = NULL;
    if (kernel && PyTuple_GetItem(target, 2) != Py_True)
        crash_note_launch(queue, kernel);
    if (kernel)
        WITHOUT_GIL((waits ? krn_run : krn_submit)(queue, module, kernel, launcher->grid, arguments->args,
                                                   (size_t)arguments->count, &error));
    arguments_clear(arguments);
    return kernel ? conclude(error) : NULL;
}

static PyObject *find_target(const struct dispatcher *dispatcher, uint64_t hash)
{
    PyObject *key = dispatcher->known ? PyLong_FromUnsignedLongLong(hash) : NULL;
    PyObject *target = key ? Py_XNewRef(PyDict_GetItem(dispatcher->known, key)) : NULL;
    Py_XDECREF(key);
    return target;
}

/* Another variant may need a body of an overloaded function that its module lacks, which `_launch` can add. Nothing has
 * run after such an error. */
static bool has_failed_to_compile(const struct launcher *launcher)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *wanted = PyObject_GetAttrString((PyObject *)launcher->dispatcher, "_compile_error");
    bool matches = wanted && PyErr_GivenExceptionMatches(type, wanted);
    Py_XDECREF(wanted);
    PyErr_Restore(type, error, traceback);
    return matches;
}

static PyObject *launch(struct launcher *launcher, PyObject *values, PyObject *named)
{
    struct arguments arguments;
    bool has_names = named && PyDict_Size(named);
    krn_device *queue = queue_of(launcher);
    if (!queue && launcher->queue)
        return NULL;
    if (!has_names && queue && arguments_from_plain(&arguments, values, queue)) {
        PyObject *target = find_target(launcher->dispatcher, arguments.key);
        if (target && probes_hold(PyTuple_GetItem(target, 3))) {
            PyObject *result = submit(launcher, target, &arguments);
            Py_DECREF(target);
            if (result || !has_failed_to_compile(launcher))
                return result;
        } else {
            Py_XDECREF(target);
            arguments_clear(&arguments);
        }
        PyErr_Clear();
    }
    return PyObject_CallMethod((PyObject *)launcher->dispatcher, "_launch", "OOOO", launcher,
                               launcher->stream ? launcher->stream : Py_None, values, has_names ? named : Py_None);
}

static bool open_default_device(PyObject *dispatcher)
{
    PyObject *device = PyObject_CallMethod(dispatcher, "_current_device", NULL);
    Py_XDECREF(device);
    return device;
}

/* The same launch on one of krn's streams. */
static PyObject *launcher_on(PyObject *self, PyObject *stream)
{
    const struct launcher *launcher = (struct launcher *)self;
    struct launcher *moved = (struct launcher *)PyType_GenericAlloc(launcher_type, 0);
    if (!moved)
        return NULL;
    moved->dispatcher = (struct dispatcher *)Py_NewRef((PyObject *)launcher->dispatcher);
    moved->grid = launcher->grid;
    moved->stream = Py_NewRef(stream);
    moved->queue = PyObject_GetAttr(stream, queue_name);
    if (!moved->queue)
        Py_CLEAR(moved);
    return (PyObject *)moved;
}

/* While PyTorch or CuPy captures a graph, a launch that names no stream joins it, as their own operations do. */
static PyObject *launcher_call(PyObject *self, PyObject *values, PyObject *named)
{
    struct launcher *launcher = (struct launcher *)self;
    if (!launcher->queue && !current_device() && !open_default_device((PyObject *)launcher->dispatcher))
        return NULL;
    const krn_device *device = launcher->queue ? NULL : current_device();
    PyObject *stream = device ? peers_captured_stream(device) : Py_NewRef(Py_None);
    if (stream == Py_None) {
        Py_DECREF(stream);
        return launch(launcher, values, named);
    }
    PyObject *moved = stream ? launcher_on(self, stream) : NULL;
    PyObject *result = moved ? launch((struct launcher *)moved, values, named) : NULL;
    Py_XDECREF(moved);
    Py_XDECREF(stream);
    return result;
}

static PyObject *launcher_tune(PyObject *self, PyObject *values, PyObject *named)
{
    struct launcher *launcher = (struct launcher *)self;
    return PyObject_CallMethod((PyObject *)launcher->dispatcher, "_tune", "OOOO", self,
                               launcher->stream ? launcher->stream : Py_None, values, named ? named : Py_None);
}

static bool remember(const struct launcher *launcher, PyObject *values, PyObject *target)
{
    struct dispatcher *dispatcher = launcher->dispatcher;
    struct arguments arguments;
    if (!arguments_from_plain(&arguments, values, queue_of(launcher)))
        return true;
    PyObject *key = PyLong_FromUnsignedLongLong(arguments.key);
    arguments_clear(&arguments);
    if (key && !dispatcher->known)
        dispatcher->known = PyDict_New();
    bool is_kept = key && dispatcher->known && PyDict_SetItem(dispatcher->known, key, target) == 0;
    Py_XDECREF(key);
    return is_kept;
}

/* If the launch succeeds, later ones with the types of `example` will run the same target. */
static PyObject *launcher_submit(PyObject *self, PyObject *parameters)
{
    struct launcher *launcher = (struct launcher *)self;
    PyObject *target, *values, *names, *example;
    struct arguments arguments;
    if (!PyArg_ParseTuple(parameters, "O!OOO", &PyTuple_Type, &target, &values, &names, &example))
        return NULL;
    if (PyTuple_Size(target) != 4 || !PyList_Check(PyTuple_GetItem(target, 3)))
        return PyErr_Format(PyExc_TypeError, "a target has 4 parts, of which the last is a list");
    crash_keep_watch();
    PyObject *result = arguments_from(&arguments, values, names) ? submit(launcher, target, &arguments) : NULL;
    if (result && example != Py_None && !remember(launcher, example, target))
        Py_CLEAR(result);
    return result;
}

/* None for sizes that krn chooses. */
static PyObject *as_tuple(const int64_t *sizes)
{
    return sizes[2] || sizes[0] ? from_axes(sizes, 3) : Py_NewRef(Py_None);
}

static PyObject *launcher_blocks(PyObject *self, void *unused)
{
    (void)unused;
    const krn_grid *grid = &((struct launcher *)self)->grid;
    return grid->kind == KRN_GRID_BLOCKS ? as_tuple(grid->count) : Py_NewRef(Py_None);
}

static PyObject *launcher_block(PyObject *self, void *unused)
{
    (void)unused;
    return as_tuple(((struct launcher *)self)->grid.block);
}

static PyObject *launcher_kernel(PyObject *self, void *unused)
{
    (void)unused;
    return Py_NewRef((PyObject *)((struct launcher *)self)->dispatcher);
}

static PyObject *launcher_stream(PyObject *self, void *unused)
{
    (void)unused;
    PyObject *stream = ((struct launcher *)self)->stream;
    return Py_NewRef(stream ? stream : Py_None);
}

/* For pickle: the dispatcher's method that makes this launcher, and its arguments. */
static PyObject *launcher_reduce(PyObject *self, PyObject *unused)
{
    (void)unused;
    const struct launcher *launcher = (struct launcher *)self;
    const krn_grid *grid = &launcher->grid;
    bool has_blocks = grid->kind == KRN_GRID_BLOCKS;
    if (launcher->stream)
        return PyErr_Format(PyExc_TypeError, "a launch on a stream cannot be pickled");
    return Py_BuildValue(
        has_blocks ? "N((NNOL))" : "N(NNOL)",
        PyObject_GetAttrString((PyObject *)launcher->dispatcher, has_blocks ? "__getitem__" : "_by_size"),
        as_tuple(grid->count), as_tuple(grid->block), Py_None, (long long)grid->shared_bytes);
}

static int launcher_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(((struct launcher *)self)->dispatcher);
    Py_VISIT(((struct launcher *)self)->stream);
    Py_VISIT(Py_TYPE(self));
    return 0;
}

static void launcher_free(PyObject *self)
{
    struct launcher *launcher = (struct launcher *)self;
    PyObject_GC_UnTrack(self);
    Py_XDECREF(launcher->dispatcher);
    Py_XDECREF(launcher->stream);
    Py_XDECREF(launcher->queue);
    PyObject_GC_Del(self);
    Py_DECREF(launcher_type);
}

/* ---- Reading a configuration ---- */

static bool read_integer(PyObject *value, PyObject *whole, const char *what, int64_t *number)
{
    *number = PyLong_AsLongLong(value);
    if (*number != -1 || !PyErr_Occurred())
        return true;
    bool is_too_large = PyErr_ExceptionMatches(PyExc_OverflowError);
    PyErr_Clear();
    PyErr_Format(is_too_large ? PyExc_ValueError : PyExc_TypeError,
                 is_too_large ? "the %s is too large: %R" : "the %s must be given in integers, not as %R", what, whole);
    return false;
}

static bool read_sizes(PyObject *value, const char *what, int64_t *sizes)
{
    sizes[1] = sizes[2] = 1;
    if (PyLong_CheckExact(value) || !PySequence_Check(value))
        return read_integer(value, value, what, sizes);
    Py_ssize_t count = PySequence_Size(value);
    if (count < 0) { /* an array with no axes */
        PyErr_Clear();
        return read_integer(value, value, what, sizes);
    }
    if (count < 1 || count > 3)
        return PyErr_Format(PyExc_ValueError, "the %s must have 1, 2 or 3 sizes, not those of %R", what, value);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PySequence_GetItem(value, i);
        bool is_read = item && read_integer(item, value, what, &sizes[i]);
        Py_XDECREF(item);
        if (!is_read)
            return false;
    }
    return true;
}

/* Another library's stream, or a mistake, is left to the dispatcher's Python method. */
static bool read_stream(struct launcher *launcher, PyObject *stream)
{
    if (stream == Py_None || (PyLong_CheckExact(stream) && !PyObject_IsTrue(stream)))
        return true;
    /* A device has a queue too, but is no stream. */
    launcher->queue = PyObject_HasAttr(stream, external_name) ? PyObject_GetAttr(stream, queue_name) : NULL;
    if (launcher->queue) {
        launcher->stream = Py_NewRef(stream);
    } else {
        PyErr_Clear();
        launcher->stream = PyObject_CallMethod((PyObject *)launcher->dispatcher, "_as_stream", "(O)", stream);
        if (launcher->stream == Py_None) {
            Py_CLEAR(launcher->stream);
            return true;
        }
        launcher->queue = launcher->stream ? PyObject_GetAttr(launcher->stream, queue_name) : NULL;
    }
    return launcher->queue && handle_get(launcher->queue, HANDLE_QUEUE);
}

/* `parts` are a size, a block, a stream and shared bytes, of which the last two may be left out. */
static PyObject *configure(PyObject *dispatcher, int kind, PyObject *parts)
{
    struct launcher *launcher = (struct launcher *)PyType_GenericAlloc(launcher_type, 0);
    if (!launcher)
        return NULL;
    launcher->dispatcher = (struct dispatcher *)Py_NewRef(dispatcher);
    krn_grid *grid = &launcher->grid;
    grid->kind = kind;
    Py_ssize_t count = PyTuple_Size(parts);
    PyObject *size = PyTuple_GetItem(parts, 0), *block = PyTuple_GetItem(parts, 1),
             *shared = count > 3 ? PyTuple_GetItem(parts, 3) : NULL;
    if (block &&
        (kind == KRN_GRID_AUTOMATIC || read_sizes(size, kind == KRN_GRID_BLOCKS ? "grid" : "size", grid->count)) &&
        ((kind != KRN_GRID_BLOCKS && block == Py_None) || read_sizes(block, "block", grid->block)) &&
        (count < 3 || read_stream(launcher, PyTuple_GetItem(parts, 2))) &&
        (!shared || read_integer(shared, shared, "shared memory", &grid->shared_bytes)))
        return (PyObject *)launcher;
    Py_DECREF(launcher);
    return NULL;
}

/* ---- The dispatcher ---- */

static PyObject *dispatcher_subscript(PyObject *self, PyObject *parts)
{
    if (!PyTuple_Check(parts) || PyTuple_Size(parts) < 2 || PyTuple_Size(parts) > 4)
        return PyErr_Format(PyExc_ValueError,
                            "a launch is kernel[grid, block], then perhaps a stream and shared bytes, not kernel[%R]",
                            parts);
    return configure(self, KRN_GRID_BLOCKS, parts);
}

static PyObject *dispatcher_by_size(PyObject *self, PyObject *parts)
{
    PyObject *size = PyTuple_GetItem(parts, 0);
    return size ? configure(self, size == Py_None ? KRN_GRID_AUTOMATIC : KRN_GRID_THREADS, parts) : NULL;
}

/* A probe starts from the globals or the closure, which may hold the kernel itself. */
static int dispatcher_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(((struct dispatcher *)self)->known);
    Py_VISIT(Py_TYPE(self));
    return 0;
}

static void dispatcher_free(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    Py_XDECREF(((struct dispatcher *)self)->known);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

bool launch_add_types(PyObject *module)
{
    static PyMethodDef launcher_methods[] = {
        {"tune", (PyCFunction)(void (*)(void))launcher_tune, METH_VARARGS | METH_KEYWORDS,
         "Times the schedules of this launch on copies of its arrays, keeps the best, and returns the candidates."},
        {"_on", launcher_on, METH_O, NULL},
        {"_submit", launcher_submit, METH_VARARGS, NULL},
        {"__reduce__", launcher_reduce, METH_NOARGS, NULL},
        {0}};
    static PyGetSetDef launcher_attributes[] = {{.name = "griddim", .get = launcher_blocks},
                                                {.name = "blockdim", .get = launcher_block},
                                                {.name = "_kernel", .get = launcher_kernel},
                                                {.name = "_stream", .get = launcher_stream},
                                                {0}};
    static PyMethodDef dispatcher_methods[] = {{"_by_size", dispatcher_by_size, METH_VARARGS, NULL}, {0}};
    PyType_Slot launcher_slots[] = {{Py_tp_call, launcher_call},         {Py_tp_methods, launcher_methods},
                                    {Py_tp_getset, launcher_attributes}, {Py_tp_traverse, launcher_traverse},
                                    {Py_tp_dealloc, launcher_free},      {0}};
    PyType_Slot dispatcher_slots[] = {{Py_mp_subscript, dispatcher_subscript},
                                      {Py_tp_methods, dispatcher_methods},
                                      {Py_tp_traverse, dispatcher_traverse},
                                      {Py_tp_dealloc, dispatcher_free},
                                      {0}};
    launcher_type = (PyTypeObject *)PyType_FromSpec(
        &(PyType_Spec){"krn._native.Launcher", sizeof(struct launcher), 0,
                       Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION, launcher_slots});
    PyObject *dispatcher_type = PyType_FromSpec(
        &(PyType_Spec){"krn._native.Dispatcher", sizeof(struct dispatcher), 0,
                       Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, dispatcher_slots});
    queue_name = PyUnicode_InternFromString("_queue");
    external_name = PyUnicode_InternFromString("external");
    bool is_added = launcher_type && dispatcher_type && queue_name && external_name &&
                    PyModule_AddType(module, launcher_type) == 0 &&
                    PyModule_AddType(module, (PyTypeObject *)dispatcher_type) == 0;
    Py_XDECREF(dispatcher_type);
    return is_added;
}
