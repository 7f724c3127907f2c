/* krn: compile kernels written in a Python subset, and run them on CUDA or OpenCL devices.
 *
 *     krn_error *error = NULL;
 *     krn_device *device = krn_open("auto", NULL, &error);
 *     krn_module *module = krn_load_file("saxpy.krn", NULL, &error);
 *     krn_array *x = krn_array_new(device, KRN_FLOAT32, 1, (int64_t[]){1000}, &error);
 *     krn_array *y = krn_array_copy(device, x, &error);
 *     if (krn_run(device, module, "saxpy", krn_automatic(), KRN_ARGS(2.0f, x, y), &error) != KRN_OK)
 *         fputs(krn_error_message(error), stderr);
 *
 * Errors. A call that can fail takes `krn_error **error` last. On failure it stores an error there, which the caller
 * frees, and returns that error's status or NULL. While *error is set, such a call does nothing and fails again, so a
 * program may check once after many calls. `error` may be NULL. The library never exits, aborts or prints.
 * A call that only reads an object takes the NULL that a failure left, and gives zeros and empty strings.
 *
 * Ownership. Each object is freed by its own function, which accepts NULL. Objects may be freed in any order: one
 * that needs another keeps it alive. Strings and buffers passed in are copied, unless a comment says otherwise.
 *
 * Threads. Every call is safe from any thread, except that one krn_options, krn_record or krn_launch must not be
 * changed, nor one array mapped or acquired, while another thread uses it. */
#ifndef KRN_H
#define KRN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define KRN_API __attribute__((visibility("default")))
#else
#define KRN_API
#endif

#define KRN_VERSION "0.1.0"

/* The most axes that an array may have. */
#define KRN_MAX_RANK 8

/* The version of the library in use, which may be later than KRN_VERSION. */
KRN_API const char *krn_version(void);

/* ---- Errors ---- */

typedef enum krn_status {
    KRN_OK = 0,
    KRN_ERROR_SOURCE = 1,      /* the kernel's text is at fault */
    KRN_ERROR_UNBOUND = 2,     /* the kernel reads a name that needs krn_options_bind */
    KRN_ERROR_ARGUMENT = 3,    /* an argument or a launch size is at fault */
    KRN_ERROR_UNSUPPORTED = 4, /* the device lacks a feature, or the launch is beyond its limits */
    KRN_ERROR_DEVICE = 5,      /* a driver or device is missing, or failed */
    KRN_ERROR_KERNEL = 6,      /* a running kernel failed an assert, raised, or failed a check */
    KRN_ERROR_FILE = 7,        /* a file could not be read */
    KRN_ERROR_MEMORY = 8,      /* host or device memory ran out */
    KRN_ERROR_INTERNAL = 9,    /* a fault in krn itself */
    KRN_ERROR_INTERRUPTED = 10 /* the program gave up a wait, through krn_set_interrupt */
} krn_status;

typedef struct krn_error krn_error;

/* KRN_OK for NULL. */
KRN_API krn_status krn_error_status(const krn_error *error);

/* Every diagnostic, ready to print: place, message, source line, caret and hint, with a final newline. "" for NULL.
 * The text lives as long as the error. */
KRN_API const char *krn_error_message(const krn_error *error);

typedef enum krn_part {
    KRN_PART_SEVERITY = 0, /* "error" or "note" */
    KRN_PART_FILE = 1,     /* "" where the diagnostic has no place */
    KRN_PART_MESSAGE = 2,
    KRN_PART_HINT = 3,    /* "" where there is none, as for the parts below */
    KRN_PART_EXCERPT = 4, /* the source line and the caret under it, each with its newline */
    /* For a hint that names a flag of the command or a call in C, one word for its advice, so that a program can give
     * that in its own terms: "bind", "checked", "constant", "float32", "random-states", "shared", "size" or "types".
     * More may be added. */
    KRN_PART_REMEDY = 5,
    /* The class that Python would have raised for a running kernel's failure, such as "IndexError", by the name in its
     * definition. Kernels that were built in format 1 give none. */
    KRN_PART_EXCEPTION = 6
} krn_part;

/* The same diagnostics one by one. Lines and columns count from 1, and are 0 where there is no place. */
KRN_API size_t krn_error_count(const krn_error *error);
KRN_API const char *krn_error_part(const krn_error *error, size_t index, krn_part part);
KRN_API int krn_error_line(const krn_error *error, size_t index);
KRN_API int krn_error_column(const krn_error *error, size_t index);

KRN_API void krn_error_free(krn_error *error);

/* ---- Types ---- */

typedef enum krn_type {
    KRN_BOOL = 1,
    KRN_INT8 = 2,
    KRN_INT16 = 3,
    KRN_INT32 = 4,
    KRN_INT64 = 5,
    KRN_UINT8 = 6,
    KRN_UINT16 = 7,
    KRN_UINT32 = 8,
    KRN_UINT64 = 9,
    KRN_FLOAT16 = 10,
    KRN_FLOAT32 = 11,
    KRN_FLOAT64 = 12,
    KRN_COMPLEX64 = 13,
    KRN_COMPLEX128 = 14,
    KRN_RECORD = 15,  /* laid out by a krn_record */
    KRN_BFLOAT16 = 16 /* the high half of a float32 */
} krn_type;

/* NumPy's name, such as "float32", or NULL for a number that is no type. */
KRN_API const char *krn_type_name(krn_type type);

/* Bytes in one element; 0 for KRN_RECORD and for a number that is no type. */
KRN_API size_t krn_type_size(krn_type type);

/* The layout of a C struct, or of a NumPy structured type. A record of just one of these fields is another of NumPy's
 * types: an int64 named as "datetime64[D]" or "timedelta64[25ms]", uint8[N] named "<bytes>", uint32[N] named "<str>".
 */
typedef struct krn_record krn_record;

KRN_API krn_record *krn_record_new(size_t size, krn_error **error);

/* Adds a field at a byte offset, which need not be aligned. With rank 0 it is one number, else a C array of them. */
KRN_API krn_status krn_record_add(krn_record *record, const char *name, size_t offset, krn_type type, int rank,
                                  const int64_t *shape, krn_error **error);

/* The same for a field that is a record, or a C array of them. `inner` is copied as it is now. Records nest at most 16
 * deep, with at most 65536 fields in all. */
KRN_API krn_status krn_record_add_record(krn_record *record, const char *name, size_t offset, const krn_record *inner,
                                         int rank, const int64_t *shape, krn_error **error);

/* Says which class of a kernel's file gives the record its methods, where several have its fields and no annotation
 * decides. A name that is no such class is ignored. */
KRN_API krn_status krn_record_set_class(krn_record *record, const char *name, krn_error **error);

KRN_API void krn_record_free(krn_record *record);

/* ---- Devices ---- */

typedef struct krn_device krn_device;
typedef struct krn_options krn_options;

/* Opens a device by its back end ("cuda", "opencl") or its kind ("gpu", "cpu"), with an optional index, as in "cuda:1".
 * "auto", or NULL, is the one that the environment's KRN_DEVICE names, else the first CUDA device if an NVRTC is
 * installed that can serve it and its driver, else the first OpenCL device, where GPUs come first. CUDA uses the
 * device's primary context. `options` may be NULL. */
KRN_API krn_device *krn_open(const char *which, const krn_options *options, krn_error **error);

/* The device whose work goes to the program's own queue, in that queue's context: for "cuda" a CUstream, which must
 * outlive the device, and for "opencl" an in-order cl_command_queue. */
KRN_API krn_device *krn_adopt(const char *back_end, void *queue, const krn_options *options, krn_error **error);

/* A CUcontext and a CUstream, or a cl_context and a cl_command_queue. They stay krn's. */
KRN_API void *krn_device_context(const krn_device *device);
KRN_API void *krn_device_queue(const krn_device *device);

/* The name that krn_open takes for this very device, such as "cuda:0". */
KRN_API const char *krn_device_id(const krn_device *device);

/* The maker's name for it. */
KRN_API const char *krn_device_name(const krn_device *device);

typedef enum krn_property {
    KRN_DEVICE_IS_GPU = 0,
    KRN_DEVICE_COMPUTE_UNITS = 1,
    KRN_DEVICE_MEMORY_BYTES = 2,
    KRN_DEVICE_SHARED_BYTES = 3, /* the most shared memory for one block */
    KRN_DEVICE_BLOCK_THREADS = 4,
    KRN_DEVICE_HAS_FLOAT64 = 5,
    KRN_DEVICE_HAS_FLOAT16 = 6, /* in hardware; krn computes float16 in float32 on every device */
    KRN_DEVICE_HAS_UNIFIED_MEMORY = 7,
    KRN_DEVICE_SHARES_GL = 8,     /* an OpenGL buffer can be used with no copy */
    KRN_DEVICE_ARRAY_BYTES = 9,   /* the most for one array */
    KRN_DEVICE_ARCHITECTURE = 10, /* CUDA's compute capability, such as 90; else 0 */
    KRN_DEVICE_BLOCK_X = 11,      /* the most threads in a block along each axis */
    KRN_DEVICE_BLOCK_Y = 12,
    KRN_DEVICE_BLOCK_Z = 13,
    KRN_DEVICE_GRID_X = 14, /* the most blocks */
    KRN_DEVICE_GRID_Y = 15,
    KRN_DEVICE_GRID_Z = 16,
    KRN_DEVICE_FREE_BYTES = 17,   /* at this moment, with the pool's; -1 where the driver does not say */
    KRN_DEVICE_POOLED_BYTES = 18, /* that freed arrays have left for later ones */
    KRN_DEVICE_IS_RECORDING = 19  /* work that this thread gives the queue joins a graph, of krn's or of CUDA's */
} krn_property;

/* -1 for a property that this version does not know. */
KRN_API int64_t krn_device_property(const krn_device *device, krn_property property);

/* Waits for all work started on the device and its streams, or on one stream, and reports a kernel that failed an
 * assert or a check. */
KRN_API krn_status krn_wait(krn_device *device, krn_error **error);

/* Lets the program give up a long wait on the device or its streams, as at Ctrl-C. The thread that waits calls
 * `gives_up` about 50 times a second, and before each compile of krn_tune, with no lock held, and `will_print` says
 * whether a queued kernel may still print. Once that returns non-zero the call fails with KRN_ERROR_INTERRUPTED, and
 * copies nothing back. The work goes on, and what is freed from then on is kept, with the device, until a krn_wait on
 * the device itself has ended. Set it before other threads use the device. NULL removes it. */
KRN_API krn_status krn_set_interrupt(krn_device *device, int (*gives_up)(void *state, int will_print), void *state,
                                     krn_error **error);

/* Freed arrays leave their memory in a pool, which krn empties before it reports that memory ran out. This empties it
 * now, for the sake of another library or process. It may wait for the device. */
KRN_API krn_status krn_trim(krn_device *device, krn_error **error);

KRN_API void krn_close(krn_device *device);

/* ---- Streams and events ---- */

/* Another queue of a device. It serves wherever a device does, shares its arrays, and is freed by krn_close. Work on
 * one queue runs in order, and streams may overlap each other. Work on the device's own queue comes after all that was
 * started before it on any stream, and before all that is started after it. */
typedef krn_device krn_stream;

KRN_API krn_stream *krn_stream_new(krn_device *device, krn_error **error);

/* The program's own queue, of the device's context, as krn_adopt takes it. It need outlive only the calls that name it,
 * and krn_close may return before its work is done. The order above holds for any kind of CUDA stream, and covers what
 * the queue holds now and what krn starts. Order the program's later work on either queue with an event. */
KRN_API krn_stream *krn_stream_adopt(krn_device *device, void *queue, krn_error **error);

/* A point in a queue, which is reached when all work before it is done. */
typedef struct krn_event krn_event;

KRN_API krn_event *krn_event_record(krn_stream *stream, krn_error **error);

/* Holds the stream's later work back until the event is reached, and returns at once. */
KRN_API krn_status krn_stream_wait_for(krn_stream *stream, const krn_event *event, krn_error **error);

KRN_API krn_status krn_event_wait(const krn_event *event, krn_error **error);

/* Does not wait. 0 after an error. */
KRN_API int krn_event_is_reached(const krn_event *event, krn_error **error);

/* Waits for both, and gives the time between them by the device's clock. 0 after an error. */
KRN_API double krn_event_seconds(const krn_event *start, const krn_event *end, krn_error **error);

KRN_API void krn_event_free(krn_event *event);

/* ---- Arrays ---- */

/* Memory, an offset into it, a shape, and strides that count elements. */
typedef struct krn_array krn_array;

/* A zeroed array in C order. With a NULL device it lives in host memory, and a launch copies it in and out. */
KRN_API krn_array *krn_array_new(krn_device *device, krn_type type, int rank, const int64_t *shape, krn_error **error);

/* The same for records. A kernel sees an array of rank 0 as one struct. */
KRN_API krn_array *krn_array_new_records(krn_device *device, const krn_record *record, int rank, const int64_t *shape,
                                         krn_error **error);

/* A new array of the device, in C order, with the elements of one that is there or on the host. It is queued as
 * krn_assign is. */
KRN_API krn_array *krn_array_copy(krn_device *device, const krn_array *array, krn_error **error);

/* The states that Numba's create_xoroshiro128p_states makes: `count` records of two uint64, `s0` and `s1`. */
KRN_API krn_array *krn_array_new_random_states(krn_device *device, int64_t count, uint64_t seed,
                                               uint64_t subsequence_start, krn_error **error);

typedef enum krn_memory {
    KRN_MEMORY_DEVICE = 0,
    KRN_MEMORY_PINNED = 1, /* on the host, where krn_assign can copy to and from the device without waiting */
    KRN_MEMORY_UNIFIED = 2 /* CUDA's managed memory or OpenCL's SVM, which krn_array_map gives with no copy */
} krn_memory;

/* A zeroed array in memory of that kind. `record` is NULL unless `type` is KRN_RECORD. */
KRN_API krn_array *krn_array_new_in(krn_device *device, krn_memory memory, krn_type type, const krn_record *record,
                                    int rank, const int64_t *shape, krn_error **error);

/* The program's own memory: a CUDA device pointer, a cl_mem of the device's context, or with a NULL device a host
 * pointer. A pointer's memory must outlive the array, its views, and the work on them. The first element lies `offset`
 * bytes into it. NULL strides are those of C order. */
KRN_API krn_array *krn_array_wrap(krn_device *device, void *memory, int64_t offset, krn_type type,
                                  const krn_record *record, int rank, const int64_t *shape, const int64_t *strides,
                                  krn_error **error);

/* The reverse: the pointer or the cl_mem, and in `*offset` the bytes from there to the first element. krn cannot see
 * the program's work on it, so that memory never joins the pool. */
KRN_API void *krn_array_memory(const krn_array *array, int64_t *offset);

/* DLPack 1.x. An array takes the tensor over, unless it fails, and calls its deleter once all work on it is done. A
 * tensor in host memory needs no device. An exported tensor keeps the array's memory alive until its deleter is called.
 * Neither call waits: order the two sides' work with krn_wait, or by sharing a stream or the device's own queue. */
struct DLManagedTensorVersioned;
KRN_API krn_array *krn_array_from_dlpack(krn_device *device, struct DLManagedTensorVersioned *tensor,
                                         krn_error **error);
KRN_API struct DLManagedTensorVersioned *krn_array_to_dlpack(const krn_array *array, krn_error **error);

/* A buffer of the current OpenGL context, in C order. It is OpenGL's, except between krn_gl_acquire and krn_gl_release.
 * That context must be current for all three calls, and when the last user of the array is freed. */
KRN_API krn_array *krn_array_from_gl(krn_device *device, unsigned buffer, krn_type type, int rank, const int64_t *shape,
                                     krn_error **error);
KRN_API krn_status krn_gl_acquire(krn_stream *stream, krn_array *array, krn_error **error);
KRN_API krn_status krn_gl_release(krn_stream *stream, krn_array *array, krn_error **error);

/* Views share their array's memory. In these, a negative axis or index counts from the end. */

/* For a slice's start or stop, where Python would leave it out. */
#define KRN_NONE INT64_MIN

/* Python's array[start:stop:step] along an axis, except that a bound out of range is an error. */
KRN_API krn_array *krn_array_slice(const krn_array *array, int axis, int64_t start, int64_t stop, int64_t step,
                                   krn_error **error);

/* The view's axis i is the array's axes[i]. NULL reverses them. */
KRN_API krn_array *krn_array_transpose(const krn_array *array, const int *axes, krn_error **error);

/* The same elements in C order. One extent may be -1. It is an error where that would need a copy. */
KRN_API krn_array *krn_array_reshape(const krn_array *array, int rank, const int64_t *shape, krn_error **error);

/* Repeats the elements by NumPy's rules. Nothing may write to a view whose elements repeat. */
KRN_API krn_array *krn_array_broadcast(const krn_array *array, int rank, const int64_t *shape, krn_error **error);

/* The same elements, which nothing may write through this view or a view of it. */
KRN_API krn_array *krn_array_read_only(const krn_array *array, krn_error **error);

/* Any other view, `offset` elements from this array's first. It must lie within the memory. NULL strides are those of
 * C order. */
KRN_API krn_array *krn_array_view(const krn_array *array, int64_t offset, int rank, const int64_t *shape,
                                  const int64_t *strides, krn_error **error);

/* NULL reads as an array of uint8 and of rank 0, whose KRN_MAX_RANK extents and strides are all 0. */
KRN_API krn_type krn_array_type(const krn_array *array);
KRN_API int krn_array_rank(const krn_array *array);
KRN_API const int64_t *krn_array_shape(const krn_array *array);
KRN_API const int64_t *krn_array_strides(const krn_array *array);

/* Copy every element from or to host memory in C order, after the device's earlier work. `bytes` must be the size of
 * all the elements. A read reports a failed kernel as krn_wait does. */
KRN_API krn_status krn_array_write(krn_array *array, const void *data, size_t bytes, krn_error **error);
KRN_API krn_status krn_array_read(const krn_array *array, void *data, size_t bytes, krn_error **error);

typedef enum krn_access { KRN_READ = 1, KRN_READ_WRITE = 3 } krn_access;

/* Waits for the device, and gives the first element in host memory, where the others follow by the array's strides.
 * Until it is unmapped, nothing else may use the array's memory. */
KRN_API void *krn_array_map(krn_array *array, krn_access access, krn_error **error);
KRN_API krn_status krn_array_unmap(krn_array *array, krn_error **error);

KRN_API void krn_array_free(krn_array *array);

/* ---- Arguments ---- */

/* One argument of a kernel. Make it with KRN_ARGS or the functions below; it borrows what it points to. */
typedef struct krn_arg {
    int32_t kind;
    int32_t type;
    const char *name;
    union {
        int64_t integer;
        double parts[2];
        krn_array *array;
        const char *text;
        struct {
            void *data;
            size_t count;
        } host;
        struct {
            const void *data;
            const krn_record *record;
        } fields;
        struct {
            const void *data;
            size_t count;
        } vector;
    } as;
} krn_arg;

enum {
    KRN_ARG_SCALAR = 1,
    KRN_ARG_NUMBER = 2,
    KRN_ARG_ARRAY = 3,
    KRN_ARG_HOST = 4,
    KRN_ARG_EXPRESSION = 5,
    KRN_ARG_TYPE = 6,
    KRN_ARG_STRUCT = 7,
    KRN_ARG_UNTYPED_STRUCT = 8,
    KRN_ARG_VECTOR = 9,
    KRN_ARG_PARAMETER = 10
};

/* A boolean or an integer of the given type. Pass a uint64 as its bits. */
static inline krn_arg krn_integer(krn_type type, int64_t value)
{
    krn_arg arg = {KRN_ARG_SCALAR, (int32_t)type, NULL, {0}};
    arg.as.integer = value;
    return arg;
}

/* A float or a complex number of the given type. */
static inline krn_arg krn_floating(krn_type type, double real, double imaginary)
{
    krn_arg arg = krn_integer(type, 0);
    arg.as.parts[0] = real;
    arg.as.parts[1] = imaginary;
    return arg;
}

/* A Python float, or a complex number if `type` is KRN_COMPLEX128: the kernel's dialect decides its precision. */
static inline krn_arg krn_untyped(krn_type type, double real, double imaginary)
{
    krn_arg arg = krn_floating(type, real, imaginary);
    arg.kind = KRN_ARG_NUMBER;
    return arg;
}

static inline krn_arg krn_i32(int32_t value)
{
    return krn_integer(KRN_INT32, value);
}

static inline krn_arg krn_i64(int64_t value)
{
    return krn_integer(KRN_INT64, value);
}

static inline krn_arg krn_f32(float value)
{
    return krn_floating(KRN_FLOAT32, value, 0);
}

static inline krn_arg krn_f64(double value)
{
    return krn_floating(KRN_FLOAT64, value, 0);
}

static inline krn_arg krn_array_arg(krn_array *array)
{
    krn_arg arg = {KRN_ARG_ARRAY, 0, NULL, {0}};
    arg.as.array = array;
    return arg;
}

/* `count` elements of host memory as an array of one axis. A launch copies them to the device, and back if the kernel
 * writes to them. */
static inline krn_arg krn_host(krn_type type, void *data, size_t count)
{
    krn_arg arg = {KRN_ARG_HOST, (int32_t)type, NULL, {0}};
    arg.as.host.data = data;
    arg.as.host.count = count;
    return arg;
}

static inline krn_arg krn_host_f32(float *data, size_t count)
{
    return krn_host(KRN_FLOAT32, data, count);
}

/* A struct by value, of at most 256 real numbers. As for a number, a new value needs no compilation and no copy to the
 * device. Where its fields are named "0", "1" and so on, the kernel sees a tuple. */
static inline krn_arg krn_struct(const krn_record *record, const void *data)
{
    krn_arg arg = {KRN_ARG_STRUCT, KRN_RECORD, NULL, {0}};
    arg.as.fields.data = data;
    arg.as.fields.record = record;
    return arg;
}

/* The same, but its float64 and complex128 fields are Python's numbers, as krn_untyped makes them. */
static inline krn_arg krn_untyped_struct(const krn_record *record, const void *data)
{
    krn_arg arg = krn_struct(record, data);
    arg.kind = KRN_ARG_UNTYPED_STRUCT;
    return arg;
}

/* A vector by value, such as a float32x3: 1, 2, 3, 4, 8 or 16 real numbers. */
static inline krn_arg krn_vector(krn_type type, const void *data, size_t count)
{
    krn_arg arg = {KRN_ARG_VECTOR, (int32_t)type, NULL, {0}};
    arg.as.vector.data = data;
    arg.as.vector.count = count;
    return arg;
}

/* A Python expression that is evaluated in the kernel's file and compiled in: a function's name, a lambda, None, a
 * tuple, a struct such as "Point(1, 2)", or shared memory such as "shared(64, float32)". */
static inline krn_arg krn_expression(const char *text)
{
    krn_arg arg = {KRN_ARG_EXPRESSION, 0, NULL, {0}};
    arg.as.text = text;
    return arg;
}

/* A type with no value, such as "float32" or "float32[:, ::1]". Only krn_emit and krn_check take it. */
static inline krn_arg krn_typed(const char *text)
{
    krn_arg arg = krn_expression(text);
    arg.kind = KRN_ARG_TYPE;
    return arg;
}

/* Passes an argument by name. As in Python, named arguments follow the others, and defaults fill what is left. */
static inline krn_arg krn_named(const char *name, krn_arg arg)
{
    arg.name = name;
    return arg;
}

#if !defined(__cplusplus) && defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L

/* Stands for both `args` and `count` in a call, with 1 to 32 values that are each as for KRN_ARG:
 *
 *     krn_submit(device, module, "saxpy", krn_automatic(), KRN_ARGS(2.0f, x, y), &error);
 *
 * It needs C11. C++ has krn.hpp. */
#define KRN_ARGS(...) (const krn_arg[]){KRN_EACH_(KRN_COUNT_(__VA_ARGS__), __VA_ARGS__)}, KRN_COUNT_(__VA_ARGS__)

/* The argument for a number, a krn_array pointer or a krn_arg, which is evaluated once. A number keeps its C type, so
 * 2 is an int32, 2.0f a float32 and 2.0 a float64. Anything else does not compile. */
/* clang-format off */
#define KRN_ARG(value) \
    _Generic((value), \
        krn_arg: krn_from_arg_, krn_array *: krn_from_array_, const krn_array *: krn_from_array_, \
        _Bool: krn_from_bool_, float: krn_from_float_, double: krn_from_double_, KRN_FROM_COMPLEX_ \
        char: krn_from_char_, \
        signed char: krn_from_signed_, short: krn_from_signed_, int: krn_from_signed_, long: krn_from_signed_, \
        long long: krn_from_signed_, unsigned char: krn_from_unsigned_, unsigned short: krn_from_unsigned_, \
        unsigned: krn_from_unsigned_, unsigned long: krn_from_unsigned_, unsigned long long: krn_from_unsigned_ \
    )((value), sizeof(value))
/* clang-format on */

/* Names that end in an underscore serve those two macros, and may change. */

static inline krn_arg krn_from_arg_(krn_arg value, size_t size)
{
    (void)size;
    return value;
}

static inline krn_arg krn_from_array_(const krn_array *value, size_t size)
{
    union {
        const krn_array *given;
        krn_array *plain;
    } array = {value};
    (void)size;
    return krn_array_arg(array.plain);
}

static inline krn_arg krn_from_bool_(_Bool value, size_t size)
{
    (void)size;
    return krn_integer(KRN_BOOL, value);
}

static inline krn_arg krn_from_signed_(int64_t value, size_t size)
{
    return krn_integer(size == 1 ? KRN_INT8 : size == 2 ? KRN_INT16 : size == 4 ? KRN_INT32 : KRN_INT64, value);
}

static inline krn_arg krn_from_unsigned_(uint64_t value, size_t size)
{
    krn_type type = size == 1 ? KRN_UINT8 : size == 2 ? KRN_UINT16 : size == 4 ? KRN_UINT32 : KRN_UINT64;
    return krn_integer(type, (int64_t)value);
}

/* Whether a plain char has a sign depends on the platform. */
static inline krn_arg krn_from_char_(char value, size_t size)
{
    (void)size;
    return krn_integer((char)-1 > 0 ? KRN_UINT8 : KRN_INT8, value);
}

static inline krn_arg krn_from_float_(float value, size_t size)
{
    (void)size;
    return krn_f32(value);
}

static inline krn_arg krn_from_double_(double value, size_t size)
{
    (void)size;
    return krn_f64(value);
}

#ifdef __STDC_NO_COMPLEX__
#define KRN_FROM_COMPLEX_
#else
#define KRN_FROM_COMPLEX_ float _Complex : krn_from_complex_, double _Complex : krn_from_complex_,

static inline krn_arg krn_from_complex_(double _Complex value, size_t size)
{
    union {
        double _Complex whole;
        double parts[2];
    } number = {value};
    return krn_floating(size == sizeof value ? KRN_COMPLEX128 : KRN_COMPLEX64, number.parts[0], number.parts[1]);
}
#endif

#define KRN_COUNT_(...) \
    KRN_33RD_(__VA_ARGS__, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, \
              9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define KRN_33RD_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, A, B, C, D, E, F, \
                  count, ...) \
    count
#define KRN_EACH_(count, ...) KRN_EACH_OF_(count, __VA_ARGS__)
#define KRN_EACH_OF_(count, ...) KRN_EACH_##count##_(__VA_ARGS__)
#define KRN_EACH_1_(only) KRN_ARG(only)
#define KRN_EACH_2_(first, ...) KRN_ARG(first), KRN_EACH_1_(__VA_ARGS__)
#define KRN_EACH_3_(first, ...) KRN_ARG(first), KRN_EACH_2_(__VA_ARGS__)
#define KRN_EACH_4_(first, ...) KRN_ARG(first), KRN_EACH_3_(__VA_ARGS__)
#define KRN_EACH_5_(first, ...) KRN_ARG(first), KRN_EACH_4_(__VA_ARGS__)
#define KRN_EACH_6_(first, ...) KRN_ARG(first), KRN_EACH_5_(__VA_ARGS__)
#define KRN_EACH_7_(first, ...) KRN_ARG(first), KRN_EACH_6_(__VA_ARGS__)
#define KRN_EACH_8_(first, ...) KRN_ARG(first), KRN_EACH_7_(__VA_ARGS__)
#define KRN_EACH_9_(first, ...) KRN_ARG(first), KRN_EACH_8_(__VA_ARGS__)
#define KRN_EACH_10_(first, ...) KRN_ARG(first), KRN_EACH_9_(__VA_ARGS__)
#define KRN_EACH_11_(first, ...) KRN_ARG(first), KRN_EACH_10_(__VA_ARGS__)
#define KRN_EACH_12_(first, ...) KRN_ARG(first), KRN_EACH_11_(__VA_ARGS__)
#define KRN_EACH_13_(first, ...) KRN_ARG(first), KRN_EACH_12_(__VA_ARGS__)
#define KRN_EACH_14_(first, ...) KRN_ARG(first), KRN_EACH_13_(__VA_ARGS__)
#define KRN_EACH_15_(first, ...) KRN_ARG(first), KRN_EACH_14_(__VA_ARGS__)
#define KRN_EACH_16_(first, ...) KRN_ARG(first), KRN_EACH_15_(__VA_ARGS__)
#define KRN_EACH_17_(first, ...) KRN_ARG(first), KRN_EACH_16_(__VA_ARGS__)
#define KRN_EACH_18_(first, ...) KRN_ARG(first), KRN_EACH_17_(__VA_ARGS__)
#define KRN_EACH_19_(first, ...) KRN_ARG(first), KRN_EACH_18_(__VA_ARGS__)
#define KRN_EACH_20_(first, ...) KRN_ARG(first), KRN_EACH_19_(__VA_ARGS__)
#define KRN_EACH_21_(first, ...) KRN_ARG(first), KRN_EACH_20_(__VA_ARGS__)
#define KRN_EACH_22_(first, ...) KRN_ARG(first), KRN_EACH_21_(__VA_ARGS__)
#define KRN_EACH_23_(first, ...) KRN_ARG(first), KRN_EACH_22_(__VA_ARGS__)
#define KRN_EACH_24_(first, ...) KRN_ARG(first), KRN_EACH_23_(__VA_ARGS__)
#define KRN_EACH_25_(first, ...) KRN_ARG(first), KRN_EACH_24_(__VA_ARGS__)
#define KRN_EACH_26_(first, ...) KRN_ARG(first), KRN_EACH_25_(__VA_ARGS__)
#define KRN_EACH_27_(first, ...) KRN_ARG(first), KRN_EACH_26_(__VA_ARGS__)
#define KRN_EACH_28_(first, ...) KRN_ARG(first), KRN_EACH_27_(__VA_ARGS__)
#define KRN_EACH_29_(first, ...) KRN_ARG(first), KRN_EACH_28_(__VA_ARGS__)
#define KRN_EACH_30_(first, ...) KRN_ARG(first), KRN_EACH_29_(__VA_ARGS__)
#define KRN_EACH_31_(first, ...) KRN_ARG(first), KRN_EACH_30_(__VA_ARGS__)
#define KRN_EACH_32_(first, ...) KRN_ARG(first), KRN_EACH_31_(__VA_ARGS__)

#endif

/* ---- Options ---- */

KRN_API krn_options *krn_options_new(krn_error **error);

/* | name         | values                    | meaning                                                            |
 * |--------------|---------------------------|--------------------------------------------------------------------|
 * | optimize     | "1" (default), "0"        | "0" compiles one plain variant that assumes nothing                |
 * | remap        | "auto", "always", "never" | whether krn may choose the physical threads                        |
 * | schedule     | steps, or "KERNEL: steps" | forces a schedule on every kernel, or on that one; may be repeated |
 * | tune         | "auto", "0", "now"        | time schedules on later launches, never, or at the first launch    |
 * | checked      | "0", "1", "races"         | report a bad index, a division by zero or an unset element         |
 * | float32      | "0", "1"                  | give Numba kernels the float rules of krn's own dialect            |
 * | lineinfo     | "0" (default), "1"        | the vendor's code keeps the source's lines, to profile and debug   |
 * | standalone   | "0" (default), "1"        | krn_emit's "cuda" and "opencl" add launchers that need no libkrn   |
 * | gradient     | "0" (default), "1"        | krn_emit gives adjoints in place of kernels, or in "c" beside them |
 * | explain      | "0" (default), "1"        | krn_emit lists each rewrite, made or not, with the reason          |
 * | after        | a pass, a step, or "all"  | krn_emit's "ir" is the IR after that                               |
 * | include      | a folder; may be repeated | where imports are looked for, after the file's own folder          |
 * | prefix       | a C name                  | begins the names in krn_emit's "c" and "h"; the default is "kernels" |
 * | architecture | as "90"; may be repeated  | krn_emit's "c" holds cubins for this compute capability            |
 *
 * Where "remap", "tune", "checked" or "float32" is not set, the environment's KRN_REMAP, KRN_TUNE, KRN_CHECKED or
 * KRN_FLOAT32 decides, and else it is "auto" or "0". Those are for a module, and these for a device:
 *
 * | checked      | "races"                   | any name opens Oclgrind, where a launch waits, and fails on a race |
 * | cache        | "1" (default), "0"        | keep compiled kernels on disk                                      |
 * | opengl       | "0" (default), "1"        | share an OpenCL context with the current OpenGL one, if it can     |
 * | pool         | "1" (default), "0"        | keep the memory of freed arrays; else KRN_POOL decides             |
 * | profile      | "0", "1", "trace"         | time work for krn_profile_take; else KRN_PROFILE decides           | */
KRN_API krn_status krn_options_set(krn_options *options, const char *name, const char *value, krn_error **error);

/* Gives a value to a name that kernels read from outside themselves, in place of any that the file gives it. The value
 * is a number, an expression or an array, whose elements are copied now. */
KRN_API krn_status krn_options_bind(krn_options *options, const char *name, krn_arg value, krn_error **error);

KRN_API void krn_options_free(krn_options *options);

/* ---- Modules ---- */

/* A .krn or .py file, which is read and never executed. Kernels compile when they are first launched. A notebook is
 * refused: pass the text of its code cells to krn_load_text. */
typedef struct krn_module krn_module;

/* A name that ends in .cu or .cl is that of hand-written CUDA C or OpenCL C, for that back end alone. Its
 * kernels take arguments by position or by name. A number is converted where it fits, and an array must have the
 * element type that its pointer has. */
KRN_API krn_module *krn_load_file(const char *path, const krn_options *options, krn_error **error);

/* `name` stands for the file in diagnostics, and its folder is where imports are looked for. */
KRN_API krn_module *krn_load_text(const char *name, const char *text, size_t length, const krn_options *options,
                                  krn_error **error);

/* The file's kernels, in order. A name lives as long as the module, and is NULL past the last. The first of a NULL
 * module is "". */
KRN_API size_t krn_kernel_count(const krn_module *module);
KRN_API const char *krn_kernel_name(const krn_module *module, size_t index);
KRN_API int krn_kernel_line(const krn_module *module, size_t index);

/* The file's @vectorize functions, for krn_elementwise. NULL past the last. */
KRN_API const char *krn_vectorized_name(const krn_module *module, size_t index);

/* The kernels that `krn build` stored in a C file, which calls this. The data must outlive the module. An
 * instance is named as in "saxpy[f32]", and a launch of "saxpy" takes the one that suits its arguments. */
KRN_API krn_module *krn_load_built(const void *data, size_t size, krn_error **error);

KRN_API void krn_module_free(krn_module *module);

/* ---- Launching ---- */

/* The logical threads of a launch, along x, y and z. krn may run them on other physical threads, with the same
 * results. Make it with the functions below. */
typedef struct krn_grid {
    int32_t kind;
    int64_t count[3];     /* threads or blocks, by kind */
    int64_t block[3];     /* threads in a block; all 0 leaves the choice to the kernel or to krn */
    int64_t shared_bytes; /* dynamic shared memory for each block */
} krn_grid;

enum { KRN_GRID_AUTOMATIC = 0, KRN_GRID_THREADS = 1, KRN_GRID_BLOCKS = 2 };

/* The kernel's own size rule decides. */
static inline krn_grid krn_automatic(void)
{
    krn_grid grid = {KRN_GRID_AUTOMATIC, {0, 0, 0}, {0, 0, 0}, 0};
    return grid;
}

/* Exactly this many threads, so the kernel needs no guard. With barriers or shared memory they must be whole blocks. */
static inline krn_grid krn_threads_3d(int64_t x, int64_t y, int64_t z)
{
    krn_grid grid = {KRN_GRID_THREADS, {x, y, z}, {0, 0, 0}, 0};
    return grid;
}

static inline krn_grid krn_threads(int64_t count)
{
    return krn_threads_3d(count, 1, 1);
}

/* Numba's kernel[(x, y, z), (block_x, block_y, block_z)]. */
static inline krn_grid krn_blocks_3d(int64_t x, int64_t y, int64_t z, int64_t block_x, int64_t block_y, int64_t block_z)
{
    krn_grid grid = {KRN_GRID_BLOCKS, {x, y, z}, {block_x, block_y, block_z}, 0};
    return grid;
}

static inline krn_grid krn_blocks(int64_t count, int64_t block)
{
    return krn_blocks_3d(count, 1, 1, block, 1, 1);
}

/* Compiles the kernel if need be, runs it and waits. `kernel` may be NULL where the module has only one. */
KRN_API krn_status krn_run(krn_device *device, krn_module *module, const char *kernel, krn_grid grid,
                           const krn_arg *args, size_t count, krn_error **error);

/* The same without the wait, unless an array is in host memory, or on OpenCL a grid barrier is in a long loop. */
KRN_API krn_status krn_submit(krn_device *device, krn_module *module, const char *kernel, krn_grid grid,
                              const krn_arg *args, size_t count, krn_error **error);

/* A kernel, its grid and its arguments, compiled and checked once to be started many times. It keeps its arrays alive,
 * and copies its structs and vectors, but borrows the memory of krn_host arguments. */
typedef struct krn_launch krn_launch;

KRN_API krn_launch *krn_prepare(krn_device *device, krn_module *module, const char *kernel, krn_grid grid,
                                const krn_arg *args, size_t count, krn_error **error);

/* Queues the launch and returns, allocating nothing once its tuning has settled. With arrays in host memory it copies
 * them and waits. On OpenCL a kernel with a grid barrier allocates, and may wait as in krn_submit. */
KRN_API krn_status krn_start(krn_launch *launch, krn_error **error);

/* Gives the argument at this index another number, which is converted to its type, or another array of the same type
 * and rank. A struct takes another with the same names and shapes of fields, and a vector one of the same width, whose
 * numbers are converted too. Only an automatic grid follows the new sizes. Starts that are already queued keep the old
 * value, as does the launch after an error. */
KRN_API krn_status krn_launch_set(krn_launch *launch, size_t index, krn_arg value, krn_error **error);

/* Starts the launch `repeats` times, waits, and gives the mean time of one by the device's clock, without copies. */
KRN_API krn_status krn_time(krn_launch *launch, int repeats, double *seconds, krn_error **error);

/* Whether the kernel may read, or write, the elements of the array that was passed at this index. */
KRN_API int krn_launch_reads(const krn_launch *launch, size_t index);
KRN_API int krn_launch_writes(const krn_launch *launch, size_t index);

typedef enum krn_kernel_property {
    KRN_KERNEL_BLOCK_THREADS = 0,      /* the most in a block */
    KRN_KERNEL_BEST_BLOCK_THREADS = 1, /* that keep the device fullest */
    KRN_KERNEL_SHARED_BYTES = 2,       /* that it declares, for a block */
    KRN_KERNEL_PRIVATE_BYTES = 3,      /* for a thread */
    KRN_KERNEL_REGISTERS = 4,          /* for a thread; 0 where the driver does not say */
    KRN_KERNEL_CONSTANT_BYTES = 5,     /* of constant memory; 0 likewise */
    KRN_KERNEL_SYNCHRONIZES_GRID = 6,  /* so on CUDA all its blocks must be on the device at once */
    KRN_KERNEL_RESIDENT_BLOCKS = 7     /* like this launch's, with which such a kernel is sure to run */
} krn_kernel_property;

/* Of the code that the launch runs. Its threads are the source's only where the option "remap" is "never". -1 after an
 * error. */
KRN_API int64_t krn_launch_property(const krn_launch *launch, krn_kernel_property property, krn_error **error);

KRN_API void krn_launch_free(krn_launch *launch);

/* ---- Graphs ---- */

/* Launches, copies and array operations that were recorded once, to be started many times at the cost of one. It keeps
 * its arrays alive. One thread at a time may use it. */
typedef struct krn_graph krn_graph;

/* Until krn_graph_end, the work that this thread gives the device or its streams is recorded in order, and does not
 * run. Device memory that is allocated meanwhile is zeroed or computed afresh at each start. A wait, as in krn_run, a
 * read, an event and a host array are errors, except in a plain copy to or from pinned memory. */
KRN_API krn_graph *krn_graph_begin(krn_device *device, krn_error **error);

/* Ends the recording. While *error is set it does so too, but leaves a graph that cannot be started. */
KRN_API krn_status krn_graph_end(krn_graph *graph, krn_error **error);

/* Queues the work on the device or one of its streams, after the graph's last start, and returns. The next wait reports
 * a kernel that failed. */
KRN_API krn_status krn_graph_start(krn_graph *graph, krn_stream *stream, krn_error **error);

/* As krn_launch_set, for each recorded launch whose kernel has the parameter. "dt" means that of any kernel,
 * "advance.dt" that of one, and "advance[2].dt" that of its third launch. After an error nothing has changed. */
KRN_API krn_status krn_graph_set(krn_graph *graph, const char *parameter, krn_arg value, krn_error **error);

/* Puts after[i] in the place of before[i] and of its views, in all the graph's work. They must have the same type,
 * shape and strides, and no gaps. The pairs change at once, so two arrays can be swapped. After an error nothing has
 * changed. */
KRN_API krn_status krn_graph_replace(krn_graph *graph, krn_array *const *before, krn_array *const *after, size_t count,
                                     krn_error **error);

KRN_API void krn_graph_free(krn_graph *graph);

/* ---- Derivatives ---- */

/* A record of launches and array operations, from which their derivatives are computed. It keeps the device arrays that
 * they use alive, and copies what they overwrite. One thread at a time may use it. */
typedef struct krn_tape krn_tape;

/* Until krn_tape_end, the work that this thread gives the device or its streams runs as ever, and is also recorded.
 * `memory_bytes` is the tape's budget for copies, beyond which it computes values again, or 0 for krn's choice. */
KRN_API krn_tape *krn_tape_begin(krn_device *device, int64_t memory_bytes, krn_error **error);

/* Ends the recording, even while *error is set. */
KRN_API krn_status krn_tape_end(krn_tape *tape, krn_error **error);

/* A source that is no array: the float, complex number, struct or vector that launches were given for a parameter. It
 * is named as for krn_graph_set. Its derivative has rank 0, or for a struct or a vector an element for each real
 * number. */
static inline krn_arg krn_parameter(const char *name)
{
    krn_arg arg = krn_expression(name);
    arg.kind = KRN_ARG_PARAMETER;
    return arg;
}

/* The outputs are arrays as the tape left them. The sources are parameters, and arrays as they were when it began.
 * These calls are queued, change none of the program's arrays, and give new device arrays, or NULL for each after an
 * error.
 *
 * The gradient has an array for each source: the derivative of the sum of the outputs' elements, each times its seed. A
 * seed is a number or an array, which is broadcast. `seeds` may be NULL if each output is one real number. */
KRN_API krn_status krn_tape_gradient(krn_tape *tape, const krn_arg *outputs, size_t output_count, const krn_arg *seeds,
                                     const krn_arg *sources, size_t source_count, krn_array **gradients,
                                     krn_error **error);

/* An array for each output: how fast it changes as each source moves in its direction, a number or an array. */
KRN_API krn_status krn_tape_tangent(krn_tape *tape, const krn_arg *outputs, size_t output_count, const krn_arg *sources,
                                    size_t source_count, const krn_arg *directions, krn_array **tangents,
                                    krn_error **error);

/* An array for each source: how fast its gradient changes as the sources move so. */
KRN_API krn_status krn_tape_hessian_product(krn_tape *tape, const krn_arg *outputs, size_t output_count,
                                            const krn_arg *seeds, const krn_arg *sources, size_t source_count,
                                            const krn_arg *directions, krn_array **products, krn_error **error);

/* The most device memory that the tape and its derivatives have taken at once, so far. */
KRN_API int64_t krn_tape_bytes(const krn_tape *tape);

KRN_API void krn_tape_free(krn_tape *tape);

/* ---- Profiles ---- */

/* Where the time went on a device that was opened with the option "profile", or under KRN_PROFILE. */
typedef struct krn_profile krn_profile;

/* Waits, and hands over all that was timed on the device and its streams since the last call. */
KRN_API krn_profile *krn_profile_take(krn_device *device, krn_error **error);

typedef enum krn_activity {
    KRN_ACTIVITY_KERNEL = 0,
    KRN_ACTIVITY_COPY = 1,   /* or the zeroing of a new array */
    KRN_ACTIVITY_COMPILE = 2 /* or the loading of a kernel from the cache, by the host's clock */
} krn_activity;

/* The sum for one kernel under one schedule, or for one direction of copy. Later versions may add members. */
typedef struct krn_profile_row {
    krn_activity activity;
    const char *name, *schedule;
    int64_t count;
    double seconds;
    double bytes; /* for a kernel, those of each array that it reads, plus those of each that it writes */
} krn_profile_row;

/* The rows, with the longest first. NULL past the last. They live as long as the profile. A NULL profile has one
 * row, of zeros and empty strings. */
KRN_API const krn_profile_row *krn_profile_at(const krn_profile *profile, size_t index);

/* The "table" of the rows, or the "trace" of each piece of work as JSON that Perfetto opens, to be freed with
 * krn_text_free. */
KRN_API char *krn_profile_text(const krn_profile *profile, const char *format, krn_error **error);

KRN_API void krn_profile_free(krn_profile *profile);

/* ---- Tuning ---- */

/* The schedule that the launch runs with, as the option "schedule" takes it, or "" if that is not known. Tuning may
 * change it, so the text lasts only until the launch is next started, timed or tuned. */
KRN_API const char *krn_launch_schedule(const krn_launch *launch);

/* A table of candidate schedules and their times. The first is krn's guess. */
typedef struct krn_tuning krn_tuning;

/* Times the launch's candidates on copies of the arrays that it writes, and waits. The launch then runs with the
 * winner. So do others of its class of sizes, here and through the disk cache, unless their option "tune" is "0".
 * `progress`, which may be NULL, is called between steps of the work, and tuning may end before `done` is `total`. */
KRN_API krn_tuning *krn_tune(krn_launch *launch, void (*progress)(void *state, int done, int total), void *state,
                             krn_error **error);

KRN_API size_t krn_tuning_count(const krn_tuning *tuning);
KRN_API size_t krn_tuning_winner(const krn_tuning *tuning);
KRN_API const char *krn_tuning_schedule(const krn_tuning *tuning, size_t index);

/* The median time of one launch; 0 for a candidate that was not timed. */
KRN_API double krn_tuning_seconds(const krn_tuning *tuning, size_t index);

/* NULL, or why the candidate was not timed. A kernel that cannot be tuned has one row, which says why. */
KRN_API const char *krn_tuning_failure(const krn_tuning *tuning, size_t index);

KRN_API void krn_tuning_free(krn_tuning *tuning);

/* ---- Array operations ----
 *
 * They are queued on a device or a stream, and wait only where an array is in host memory. A plain copy to or
 * from the device's pinned memory does not wait either. They give
 * NumPy's results where their arrays overlap. `function` is Python text that is evaluated in the module: a function's
 * name, a builtin such as "max" or "math.hypot", or a lambda. The module may be NULL. Where `*out` is NULL, it becomes
 * a new array of the function's own result type. */

/* target[...] = source, for a number or an array, which is broadcast and converted. */
KRN_API krn_status krn_assign(krn_device *device, krn_array *target, krn_arg source, krn_error **error);

/* out[i] = function(args[0][i], ...), for numbers and arrays that broadcast together. */
KRN_API krn_status krn_elementwise(krn_device *device, krn_module *module, const char *function, const krn_arg *args,
                                   size_t count, krn_array **out, krn_error **error);

/* For an axis: all the elements, in C order, as one axis. */
#define KRN_ALL_AXES INT32_MIN

/* Folds an axis, or the whole array, with a function of two values, in the type of `*out`. The function must be
 * associative and commutative. `initial`, a number, may be NULL unless there are no elements to fold. */
KRN_API krn_status krn_reduce(krn_device *device, krn_module *module, const char *function, const krn_array *array,
                              int axis, const krn_arg *initial, krn_array **out, krn_error **error);

/* The same for map(args[0][i], ...), as krn_elementwise would give it, with no array in between. */
KRN_API krn_status krn_map_reduce(krn_device *device, krn_module *module, const char *map, const char *function,
                                  const krn_arg *args, size_t count, int axis, const krn_arg *initial, krn_array **out,
                                  krn_error **error);

/* The index of the first least or greatest element along an axis, as int64. As in NumPy, the first NaN wins. */
KRN_API krn_status krn_argmin(krn_device *device, const krn_array *array, int axis, krn_array **out, krn_error **error);
KRN_API krn_status krn_argmax(krn_device *device, const krn_array *array, int axis, krn_array **out, krn_error **error);

/* out[i] is the fold of array[0] to array[i] along an axis, in the type of `*out`. The function must be associative,
 * and need not be commutative. */
KRN_API krn_status krn_scan(krn_device *device, krn_module *module, const char *function, const krn_array *array,
                            int axis, krn_array **out, krn_error **error);

/* out[i] is the fold of `initial`, a number, and array[0] to array[i - 1]. */
KRN_API krn_status krn_scan_exclusive(krn_device *device, krn_module *module, const char *function,
                                      const krn_array *array, int axis, krn_arg initial, krn_array **out,
                                      krn_error **error);

/* Stable sorts along an axis, in NumPy's order: NaN comes last, and the two zeros are equal. A new array of indices is
 * of int64. `values` has the shape of `keys`, and any type. */
KRN_API krn_status krn_sort(krn_device *device, const krn_array *array, int axis, krn_array **out, krn_error **error);
KRN_API krn_status krn_argsort(krn_device *device, const krn_array *array, int axis, krn_array **out,
                               krn_error **error);
KRN_API krn_status krn_sort_by_key(krn_device *device, const krn_array *keys, const krn_array *values, int axis,
                                   krn_array **sorted_keys, krn_array **sorted_values, krn_error **error);

/* NumPy's array[mask], for a mask of booleans with the shape of the array's first axes. Where `*out` is NULL, it waits
 * to learn the size. Else it fills as much of `*out` as it can from the start, and does not wait. `count`, which may be
 * NULL, is an array of one integer that gets the number selected. */
KRN_API krn_status krn_select(krn_device *device, const krn_array *array, const krn_array *mask, krn_array **out,
                              krn_array *count, krn_error **error);

/* The same for the indices of the elements that are not zero, counted in C order: NumPy's flatnonzero. */
KRN_API krn_status krn_nonzero(krn_device *device, const krn_array *array, krn_array **out, krn_array *count,
                               krn_error **error);

/* NumPy's take: the axis gives way to the axes of `indices`, which are integers, and count from the end if negative.
 * One that is out of bounds touches no memory, and is reported by the next wait as a kernel's failure. */
KRN_API krn_status krn_gather(krn_device *device, const krn_array *array, const krn_array *indices, int axis,
                              krn_array **out, krn_error **error);

/* The reverse, for a number or an array, which is broadcast and converted. Of equal indices the last wins. */
KRN_API krn_status krn_scatter(krn_device *device, krn_array *target, const krn_array *indices, int axis,
                               krn_arg source, krn_error **error);

/* ---- Reading the output ---- */

/* The kernel as "cuda", "opencl", "ptx" or "ir" text, to be freed with krn_text_free. With a NULL grid the output
 * keeps the kernel's own thread mapping, so other code can launch it. With a grid it is what a launch would compile,
 * for `device`, or for a typical GPU if that is NULL.
 *
 * "c" and "h" are the two files of `krn build`. For them, and for "cuda" and "opencl", a NULL kernel means every kernel
 * of the module. For "c" and "h", an argument with a name such as "f32.x" is the x of the instance f32 alone, as after
 * the command's `--as f32`. "notes" has the remarks on such a build, ready to print: under the option "gradient", which
 * kernels get no adjoint, and why. */
KRN_API char *krn_emit(const krn_device *device, krn_module *module, const char *kernel, const char *target,
                       const krn_grid *grid, const krn_arg *args, size_t count, krn_error **error);

KRN_API void krn_text_free(char *text);

/* Compiles for CUDA and OpenCL, and has libclang and NVRTC, where installed, validate the output. With no arguments it
 * takes the types that the file declares, in each of its signatures, or those of each `# krn: check` comment. If there
 * are none it only resolves names, and says so in a note whose remedy is "types". Remarks on a kernel that passes go to
 * `notes`, which may be NULL, as a krn_error whose status is KRN_OK. */
KRN_API krn_status krn_check(krn_module *module, const char *kernel, const krn_arg *args, size_t count,
                             krn_error **notes, krn_error **error);

/* 1 if the kernel has a parameter of this name. It is 0 if not, and after an error. The module needs its source. */
KRN_API int krn_kernel_takes(krn_module *module, const char *kernel, const char *parameter, krn_error **error);

/* ---- Editors ---- */

/* A file as an editor holds it: UTF-8, whatever its coding line says. It need not exist on disk. */
typedef struct krn_document {
    const char *path;
    const char *text;
    size_t length;
} krn_document;

/* Answers a question about the first document, as JSON to be freed with krn_text_free. The other documents stand in for
 * the files that it imports. The question is "diagnostics" or "symbols", or it is "hover", "signature", "completion" or
 * "definition" at a line and a column. Both count from 0, and columns are in UTF-16 units, as editors count them.
 * docs/editors.md describes the answers. A fault in the text is no error. No device, NVRTC or libclang is used. */
KRN_API char *krn_inquire(const char *question, const krn_document *documents, size_t count, int line, int column,
                          const krn_options *options, krn_error **error);

#ifdef __cplusplus
}
#endif

#endif
