/* DLPack's capsules, of version 1 and of the form before it. */
#include "python/native/native.h"

#include "runtime/arrays/dlpack.h"

#define TENSOR_START offsetof(struct DLManagedTensorVersioned, data)
#define TENSOR_BYTES (sizeof(struct DLManagedTensorVersioned) - TENSOR_START)

/* Before version 1, the same description came first, and had no flags. */
struct unversioned {
    uint64_t tensor[TENSOR_BYTES / sizeof(uint64_t)];
    void *manager;
    void (*deleter)(struct unversioned *self);
};

static const char versioned_name[] = "dltensor_versioned", unversioned_name[] = "dltensor";

/* ---- Taking ---- */

static void delete_adapter(struct DLManagedTensorVersioned *adapter)
{
    struct unversioned *tensor = adapter->manager;
    if (tensor->deleter)
        tensor->deleter(tensor);
    free(adapter);
}

static struct DLManagedTensorVersioned *adapt(struct unversioned *tensor)
{
    struct DLManagedTensorVersioned *adapter = tensor ? malloc(sizeof *adapter) : NULL;
    if (adapter) {
        *adapter = (struct DLManagedTensorVersioned){.major = 1, .manager = tensor, .deleter = delete_adapter};
        memcpy((char *)adapter + TENSOR_START, tensor->tensor, TENSOR_BYTES);
    } else if (tensor) {
        PyErr_NoMemory();
    }
    return adapter;
}

static PyObject *dlpack_take(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *device;
    PyObject *capsule;
    if (!PyArg_ParseTuple(values, "O&O", to_queue, &device, &capsule))
        return NULL;
    bool is_versioned = PyCapsule_IsValid(capsule, versioned_name);
    struct DLManagedTensorVersioned *tensor = is_versioned ? PyCapsule_GetPointer(capsule, versioned_name)
                                                           : adapt(PyCapsule_GetPointer(capsule, unversioned_name));
    if (!tensor)
        return NULL;
    bool is_read_only = tensor->flags & DLPACK_READ_ONLY;
    krn_error *error = NULL;
    krn_array *array = krn_array_from_dlpack(device, tensor, &error);
    if (array)
        PyCapsule_SetName(capsule, is_versioned ? "used_dltensor_versioned" : "used_dltensor");
    else if (!is_versioned)
        free(tensor);
    PyObject *handle = handle_new(HANDLE_ARRAY, array, NULL, error);
    return handle ? Py_BuildValue("NN", handle, PyBool_FromLong(is_read_only)) : NULL;
}

/* ---- Giving ---- */

/* The library's tensor keeps only the library's own memory, so the handle is kept as well. */
struct gift {
    struct DLManagedTensorVersioned versioned;
    struct unversioned unversioned;
    struct DLManagedTensorVersioned *inner;
    PyObject *handle;
};

/* A consumer may call this from any thread, and after the interpreter has ended. */
static void delete_gift(struct gift *gift)
{
    if (!Py_IsInitialized())
        return;
    gift->inner->deleter(gift->inner);
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(gift->handle);
    PyGILState_Release(state);
    free(gift);
}

static void delete_versioned(struct DLManagedTensorVersioned *tensor)
{
    delete_gift(tensor->manager);
}

static void delete_unversioned(struct unversioned *tensor)
{
    delete_gift(tensor->manager);
}

/* A consumer renames the capsule, and the tensor is then its own. */
static void destroy_unused(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, versioned_name))
        delete_versioned(PyCapsule_GetPointer(capsule, versioned_name));
    else if (PyCapsule_IsValid(capsule, unversioned_name))
        delete_unversioned(PyCapsule_GetPointer(capsule, unversioned_name));
}

static PyObject *dlpack_give(PyObject *Py_UNUSED(self), PyObject *values)
{
    PyObject *handle;
    krn_array *array;
    int is_versioned, is_copy;
    if (!PyArg_ParseTuple(values, "Opp", &handle, &is_versioned, &is_copy) || !to_array(handle, &array))
        return NULL;
    krn_error *error = NULL;
    struct DLManagedTensorVersioned *inner = krn_array_to_dlpack(array, &error);
    if (!inner)
        return conclude(error);
    struct gift *gift = malloc(sizeof *gift);
    if (!gift) {
        inner->deleter(inner);
        return PyErr_NoMemory();
    }
    *gift = (struct gift){*inner, {.manager = gift, .deleter = delete_unversioned}, inner, Py_NewRef(handle)};
    gift->versioned.flags |= is_copy ? DLPACK_IS_COPIED : 0;
    gift->versioned.manager = gift;
    gift->versioned.deleter = delete_versioned;
    memcpy(gift->unversioned.tensor, (char *)inner + TENSOR_START, TENSOR_BYTES);
    PyObject *capsule = is_versioned ? PyCapsule_New(&gift->versioned, versioned_name, destroy_unused)
                                     : PyCapsule_New(&gift->unversioned, unversioned_name, destroy_unused);
    if (!capsule)
        delete_gift(gift);
    return capsule;
}

PyMethodDef dlpack_functions[] = {
    {"dlpack_take", dlpack_take, METH_VARARGS, NULL},
    {"dlpack_give", dlpack_give, METH_VARARGS, NULL},
    {0},
};
