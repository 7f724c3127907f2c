/* The helpers that launchers call. A file gets those that it uses. Each stands after those that it uses itself. In
 * their text, $A is the most axes of an array, $X, $Y and $Z are the most blocks along each axis, and $x, $y and $z
 * the most threads in one. */
#include "codegen/standalone/launcher.h"

/* The text below has these numbers written out. */
_Static_assert(FAULT_SITE == 0 && FAULT_THREAD == 1 && FAULT_VALUES == 4 && FAULT_WORDS == 20, "a fault's words");
_Static_assert(STATE_HEAD_BYTES == 16 && STATE_ALIGNMENT == 16 && PLACE_ENDED + 1 == 0, "the state of rounds");
_Static_assert(SMALL_LIMIT == 1 << 30, "what is small");

#define VIEW(first_member) \
    "enum krn_use { KRN_IS_UNUSED, KRN_IS_READ, KRN_IS_WRITTEN };\n" \
    "\n" \
    "// An array, for the checks before a launch. The parts of a complex number or the bytes of a struct are an " \
    "axis.\n" \
    "struct krn_view {\n" \
    "    " first_member ";\n" \
    "    enum krn_use use;\n" \
    "    int element_bytes, rank;\n" \
    "    int64_t shape[$A], strides[$A];\n" \
    "};\n"

static const struct {
    const char *name, *both, *cuda, *opencl;
} helpers[] = {
    {"krn_quotient", .both = "// As Python's //.\n"
                             "static int64_t krn_quotient(int64_t a, int64_t b)\n{\n"
                             "    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));\n}\n"},
    {"krn_remainder", .both = "// As Python's %.\n"
                              "static int64_t krn_remainder(int64_t a, int64_t b)\n{\n"
                              "    return b == 0 ? 0 : a - krn_quotient(a, b) * b;\n}\n"},
    {"krn_lesser", .both = "static int64_t krn_lesser(int64_t a, int64_t b)\n{\n    return a < b ? a : b;\n}\n"},
    {"krn_greater", .both = "static int64_t krn_greater(int64_t a, int64_t b)\n{\n    return a > b ? a : b;\n}\n"},
    {"krn_common", .both = "// The extent that two arrays share, or -1 if they differ.\n"
                           "static int64_t krn_common(int64_t a, int64_t b)\n{\n    return a == b ? a : -1;\n}\n"},
    {"krn_blocks_for", .both = "static int64_t krn_blocks_for(int64_t threads, int64_t block)\n{\n"
                               "    return threads / block + (threads % block != 0);\n}\n"},
    {"krn_is_block", .both = "static bool krn_is_block(int64_t x, int64_t y, int64_t z, int64_t most_threads)\n{\n"
                             "    return x >= 1 && x <= $x && y >= 1 && y <= $y && z >= 1 && z <= $z && "
                             "x * y * z <= most_threads;\n}\n"},
    {"krn_is_small", .both = "// Whether a kernel may work with the number in 32 bits.\n"
                             "static bool krn_is_small(int64_t number)\n{\n"
                             "    return number > -(1 << 30) && number < (1 << 30);\n}\n"},
    {"krn_view", .cuda = VIEW("const void *data"), .opencl = VIEW("cl_mem buffer")},
    {"krn_span_of",
     .both = "struct krn_span {\n    int64_t start, end;\n};\n\n"
             "// The bytes that an array covers, counted from its first element.\n"
             "static struct krn_span krn_span_of(const struct krn_view *array)\n{\n"
             "    struct krn_span span = {0, array->element_bytes}, empty = {0, 0};\n"
             "    for (int axis = 0; axis < array->rank; axis++) {\n"
             "        if (array->shape[axis] == 0)\n            return empty;\n"
             "        int64_t reach = (array->shape[axis] - 1) * array->strides[axis] * array->element_bytes;\n"
             "        *(reach < 0 ? &span.start : &span.end) += reach;\n"
             "    }\n"
             "    return span;\n}\n"},
    {"krn_are_valid",
     .cuda = "static bool krn_are_valid(const struct krn_view *arrays, int count)\n{\n"
             "    for (const struct krn_view *array = arrays; array < arrays + count; array++) {\n"
             "        for (int axis = 0; axis < array->rank; axis++)\n"
             "            if (array->shape[axis] < 0)\n                return false;\n"
             "        if (array->use != KRN_IS_UNUSED && krn_span_of(array).end > 0 && !array->data)\n"
             "            return false;\n"
             "    }\n"
             "    return true;\n}\n",
     .opencl = "// Whether each array that the kernel uses lies within its buffer.\n"
               "static bool krn_are_valid(const struct krn_view *arrays, int count)\n{\n"
               "    for (const struct krn_view *array = arrays; array < arrays + count; array++) {\n"
               "        for (int axis = 0; axis < array->rank; axis++)\n"
               "            if (array->shape[axis] < 0)\n                return false;\n"
               "        size_t size = 0;\n"
               "        if (array->buffer)\n"
               "            clGetMemObjectInfo(array->buffer, CL_MEM_SIZE, sizeof size, &size, NULL);\n"
               "        struct krn_span span = krn_span_of(array);\n"
               "        if (array->use != KRN_IS_UNUSED && (span.start < 0 || span.end > (int64_t)size))\n"
               "            return false;\n"
               "    }\n"
               "    return true;\n}\n"},
    {"krn_are_small", .both = "static bool krn_are_small(const struct krn_view *arrays, int count)\n{\n"
                              "    for (const struct krn_view *array = arrays; array < arrays + count; array++) {\n"
                              "        int64_t size = 1;\n"
                              "        for (int axis = 0; axis < array->rank; axis++) {\n"
                              "            size *= array->shape[axis] ? array->shape[axis] : 1;\n"
                              "            if (!krn_is_small(size) || !krn_is_small(array->strides[axis]))\n"
                              "                return false;\n"
                              "        }\n"
                              "        struct krn_span span = krn_span_of(array);\n"
                              "        if (!krn_is_small((span.end - span.start) / array->element_bytes))\n"
                              "            return false;\n"
                              "    }\n"
                              "    return true;\n}\n"},
    {"krn_overlap",
     .cuda = "static bool krn_overlap(const struct krn_view *one, const struct krn_view *other)\n{\n"
             "    struct krn_span a = krn_span_of(one), b = krn_span_of(other);\n"
             "    int64_t shift = (intptr_t)other->data - (intptr_t)one->data;\n"
             "    return a.end > 0 && b.end > 0 && a.start < b.end + shift && b.start + shift < a.end;\n}\n",
     .opencl = "// The buffer of which this one is a part, or else itself.\n"
               "static cl_mem krn_whole_buffer(cl_mem buffer, size_t *offset)\n{\n"
               "    cl_mem whole = NULL;\n"
               "    clGetMemObjectInfo(buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof whole, &whole, NULL);\n"
               "    clGetMemObjectInfo(buffer, CL_MEM_OFFSET, sizeof *offset, offset, NULL);\n"
               "    return whole ? whole : buffer;\n}\n\n"
               "static bool krn_overlap(const struct krn_view *one, const struct krn_view *other)\n{\n"
               "    size_t a = 0, b = 0;\n"
               "    size_t a_bytes = (size_t)krn_span_of(one).end, b_bytes = (size_t)krn_span_of(other).end;\n"
               "    return a_bytes && b_bytes && krn_whole_buffer(one->buffer, &a) == krn_whole_buffer(other->buffer, "
               "&b) &&\n"
               "           a < b + b_bytes && b < a + a_bytes;\n}\n"},
    {"krn_are_apart",
     .both = "// Whether no array that the kernel writes overlaps another that it uses.\n"
             "static bool krn_are_apart(const struct krn_view *arrays, int count)\n{\n"
             "    for (int i = 0; i < count; i++)\n"
             "        for (int j = 0; arrays[i].use == KRN_IS_WRITTEN && j < count; j++)\n"
             "            if (j != i && arrays[j].use != KRN_IS_UNUSED && krn_overlap(&arrays[i], &arrays[j]))\n"
             "                return false;\n"
             "    return true;\n}\n"},

    /* ---- Launching ---- */
    {"krn_grid_of", .cuda = "// CUDA refuses the grid of no blocks that stands for one that is too large.\n"
                            "static dim3 krn_grid_of(int64_t x, int64_t y = 1, int64_t z = 1)\n{\n"
                            "    return x > $X || y > $Y || z > $Z ? dim3(0) : dim3((unsigned)x, (unsigned)y, "
                            "(unsigned)z);\n}\n"},
    {"krn_address_of", .cuda = "template <typename Table> static const void *krn_address_of(const Table &table)\n{\n"
                               "    void *address = nullptr;\n"
                               "    cudaGetSymbolAddress(&address, table);\n"
                               "    return address;\n}\n"},
    {"krn_launch_together",
     .cuda = "// A grid barrier needs all blocks to run at once. CUDA refuses this launch where they cannot.\n"
             "template <typename... Types>\n"
             "static void krn_launch_together(void (*kernel)(Types...), dim3 blocks, dim3 block, size_t shared_bytes,\n"
             "                                cudaStream_t stream, typename std::decay<Types>::type... values)\n{\n"
             "    void *arguments[] = {(void *)&values..., nullptr};\n"
             "    cudaLaunchCooperativeKernel((const void *)kernel, blocks, block, arguments, shared_bytes, "
             "stream);\n}\n"},
    {"krn_pocl_version", .opencl = "// The major version of PoCL, or 0 for another driver.\n"
                                   "static int krn_pocl_version(cl_device_id device)\n{\n"
                                   "    char text[1024] = \"\";\n"
                                   "    clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof text - 1, text, NULL);\n"
                                   "    if (!strstr(text, \"PoCL\") && !strstr(text, \"pocl\"))\n        return 0;\n"
                                   "    clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof text - 1, text, NULL);\n"
                                   "    return atoi(text) > 1 ? atoi(text) : 1;\n}\n"},
    {"krn_is_oclgrind", .opencl = "// Oclgrind cannot interpret all that its optimiser makes.\n"
                                  "static bool krn_is_oclgrind(cl_device_id device)\n{\n"
                                  "    char name[1024] = \"\";\n"
                                  "    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);\n"
                                  "    return strstr(name, \"Oclgrind\") == name;\n}\n"},
    {"krn_build", .opencl =
                      "static cl_int krn_build(cl_context context, cl_device_id device, bool is_fast, bool is_plain,\n"
                      "        cl_program *program)\n{\n"
                      "    cl_device_fp_config floats = 0;\n"
                      "    clGetDeviceInfo(device, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, NULL);\n"
                      "    bool can_round = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;\n"
                      "    const char *rounding = can_round ? \"-cl-fp32-correctly-rounded-divide-sqrt\" : \"\";\n"
                      "    char options[160];\n"
                      "    int length = snprintf(options, sizeof options, \"-cl-std=CL1.2 -w %s%s\",\n"
                      "                          is_fast ? \"-cl-mad-enable -cl-denorms-are-zero\" : rounding,\n"
                      "                          is_plain || krn_is_oclgrind(device) ? \" -cl-opt-disable\" : \"\");\n"
                      "    // These macros switch on what avoids PoCL's faults, each of which gives wrong results.\n"
                      "    int pocl = krn_pocl_version(device);\n"
                      "    if (pocl)\n"
                      "        snprintf(options + length, sizeof options - (size_t)length, \" -D%s=%d\",\n"
                      "                 pocl < 7 ? \"" OLD_POCL_MACRO "\" : \"" POCL_7_MACRO "\", pocl);\n"
                      "    cl_int status = CL_SUCCESS;\n"
                      "    cl_uint lines = sizeof krn_source / sizeof *krn_source;\n"
                      "    *program = clCreateProgramWithSource(context, lines, krn_source, NULL, &status);\n"
                      "    return *program ? clBuildProgram(*program, 1, &device, options, NULL, NULL) : status;\n}\n"},
    {"krn_argument", .opencl = "// One of size 0 is set elsewhere.\nstruct krn_argument {\n    size_t size;\n    bool "
                               "has_value;\n    cl_ulong value;\n};\n"},
    {"KRN_PASS", .opencl =
                     "static struct krn_argument krn_pass(const void *value, size_t size)\n{\n"
                     "    struct krn_argument argument = {size, true, 0};\n"
                     "    memcpy(&argument.value, value, size);\n"
                     "    return argument;\n}\n\n"
                     "#ifdef __cplusplus\n"
                     "#define KRN_PASS(type, value) krn_pass(&static_cast<const type &>((type)(value)), sizeof(type))\n"
                     "#else\n"
                     "#define KRN_PASS(type, value) krn_pass(&(type){(type)(value)}, sizeof(type))\n"
                     "#endif\n"},
    {"krn_shared", .opencl = "// Whole words of local memory, since an atomic on a byte swaps the word around it.\n"
                             "static struct krn_argument krn_shared(int64_t bytes)\n{\n"
                             "    struct krn_argument argument = {bytes ? (size_t)(bytes + 3) / 4 * 4 : 4, false, 0};\n"
                             "    return argument;\n}\n"},
    {"krn_shape", .opencl = "struct krn_shape {\n    int64_t blocks[3], block[3];\n};\n"},
    {"krn_enqueue",
     .opencl = "static cl_int krn_enqueue(cl_command_queue queue, cl_kernel kernel, const struct krn_shape *shape,\n"
               "        const struct krn_argument *arguments, cl_uint count)\n{\n"
               "    if (shape->blocks[0] > $X || shape->blocks[1] > $Y || shape->blocks[2] > $Z)\n"
               "        return CL_INVALID_GLOBAL_WORK_SIZE;\n"
               "    size_t global[3], local[3];\n"
               "    for (int axis = 0; axis < 3; axis++) {\n"
               "        local[axis] = (size_t)shape->block[axis];\n"
               "        global[axis] = (size_t)shape->blocks[axis] * local[axis];\n"
               "    }\n"
               "    for (cl_uint i = 0; i < count; i++) {\n"
               "        const void *value = arguments[i].has_value ? &arguments[i].value : NULL;\n"
               "        cl_int status = arguments[i].size ? clSetKernelArg(kernel, i, arguments[i].size, value) : "
               "CL_SUCCESS;\n"
               "        if (status != CL_SUCCESS)\n            return status;\n"
               "    }\n"
               "    return clEnqueueNDRangeKernel(queue, kernel, 3, NULL, global, local, 0, NULL, NULL);\n}\n"},
    {"krn_new_buffer",
     .opencl = "// A buffer whose first bytes are zeros, or NULL.\n"
               "static cl_mem krn_new_buffer(cl_command_queue queue, size_t size, size_t zeros, cl_int *status)\n{\n"
               "    cl_context context = NULL;\n"
               "    clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);\n"
               "    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, status);\n"
               "    if (!buffer)\n        return NULL;\n"
               "    const cl_int zero = 0;\n"
               "    *status = clEnqueueFillBuffer(queue, buffer, &zero, sizeof zero, 0, zeros, 0, NULL, NULL);\n"
               "    if (*status == CL_SUCCESS)\n        return buffer;\n"
               "    clReleaseMemObject(buffer);\n"
               "    return NULL;\n}\n"},
    {"krn_enqueue_rounds",
     .opencl =
         "// OpenCL has no barrier across blocks, so each ends a launch, and the next goes on from a saved state.\n"
         "struct krn_rounds {\n"
         "    int count;     // that is always enough, or 0 if only the state can tell\n"
         "    cl_uint state; // the argument that holds it\n"
         "    int64_t block_threads, thread_bytes, block_bytes, shared_bytes;\n"
         "};\n\n"
         "// The state starts with four ints, of which a failure sets the first. Then each thread has one, which ends "
         "as -1.\n"
         "static cl_int krn_is_over(cl_command_queue queue, cl_mem state, size_t ints, bool *is_over)\n{\n"
         "    cl_int *head = (cl_int *)malloc(ints * sizeof *head);\n"
         "    if (!head)\n        return CL_OUT_OF_HOST_MEMORY;\n"
         "    cl_int status = clEnqueueReadBuffer(queue, state, CL_TRUE, 0, ints * sizeof *head, head, 0, NULL, "
         "NULL);\n"
         "    size_t ended = 4;\n"
         "    while (status == CL_SUCCESS && ended < ints && head[ended] == -1)\n        ended++;\n"
         "    *is_over = status != CL_SUCCESS || head[0] != 0 || ended == ints;\n"
         "    free(head);\n"
         "    return status;\n}\n\n"
         "static cl_int krn_enqueue_rounds(cl_command_queue queue, cl_kernel kernel, const struct krn_shape *shape,\n"
         "        const struct krn_argument *arguments, cl_uint count, struct krn_rounds "
         "rounds)\n{\n"
         "    int64_t blocks = shape->blocks[0] * shape->blocks[1] * shape->blocks[2];\n"
         "    int64_t for_block = (rounds.block_threads + 15) / 16 * 16 * rounds.thread_bytes + rounds.block_bytes +\n"
         "                        (rounds.shared_bytes + 15) / 16 * 16;\n"
         "    size_t ints = (size_t)(4 + blocks * rounds.block_threads);\n"
         "    cl_int status = CL_SUCCESS;\n"
         "    cl_mem state = krn_new_buffer(queue, (size_t)(16 + blocks * for_block), ints * sizeof(cl_int), "
         "&status);\n"
         "    if (!state)\n        return status;\n"
         "    status = clSetKernelArg(kernel, rounds.state, sizeof state, &state);\n"
         "    // A round after the last does nothing, so several are queued for each look at the state.\n"
         "    bool is_over = false;\n"
         "    for (int64_t round = 1; status == CL_SUCCESS && !is_over; round++) {\n"
         "        status = krn_enqueue(queue, kernel, shape, arguments, count);\n"
         "        is_over = round == rounds.count;\n"
         "        if (status == CL_SUCCESS && !rounds.count && round % 8 == 0)\n"
         "            status = krn_is_over(queue, state, ints, &is_over);\n"
         "    }\n"
         "    clReleaseMemObject(state);\n"
         "    return status;\n}\n"},

    /* ---- Failures ---- */
    {"krn_describe",
     .both = "static void krn_describe(const int64_t *words, const char *const *messages, int count,\n"
             "        struct krn_failure *failure)\n{\n"
             "    bool is_known = words[0] >= 1 && words[0] <= count;\n"
             "    failure->message = is_known ? messages[words[0] - 1] : \"the kernel wrote outside its arrays\";\n"
             "    for (int i = 0; i < 3; i++)\n        failure->thread[i] = words[1 + i];\n"
             "    for (int i = 0; i < 16; i++)\n        failure->values[i] = words[4 + i];\n}\n"},
    {"krn_new_words",
     .cuda = "// The words in which a kernel records its failure, or NULL.\n"
             "static long long *krn_new_words(cudaStream_t stream)\n{\n"
             "    long long *words = nullptr;\n"
             "    if (cudaMalloc(&words, 20 * sizeof *words) != cudaSuccess)\n        return nullptr;\n"
             "    if (cudaMemsetAsync(words, 0, 20 * sizeof *words, stream) == cudaSuccess)\n        return words;\n"
             "    cudaFree(words);\n"
             "    return nullptr;\n}\n",
     .opencl = "// The words in which a kernel records its failure, or NULL.\n"
               "static cl_mem krn_new_words(cl_command_queue queue, cl_int *status)\n{\n"
               "    return krn_new_buffer(queue, 20 * sizeof(cl_long), 20 * sizeof(cl_long), status);\n}\n"},
    {"krn_await",
     .cuda = "// Waits for the kernel, and frees its words.\n"
             "static cudaError_t krn_await(cudaStream_t stream, long long *words, const char *const *messages, int "
             "count,\n"
             "                             struct krn_failure *failure)\n{\n"
             "    int64_t copy[20] = {0};\n"
             "    cudaError_t status = cudaGetLastError();\n"
             "    if (status == cudaSuccess)\n"
             "        status = cudaMemcpyAsync(copy, words, sizeof copy, cudaMemcpyDeviceToHost, stream);\n"
             "    if (status == cudaSuccess)\n        status = cudaStreamSynchronize(stream);\n"
             "    cudaFree(words);\n"
             "    if (status != cudaSuccess || copy[0] == 0)\n        return status;\n"
             "    if (failure)\n        krn_describe(copy, messages, count, failure);\n"
             "    return cudaErrorAssert;\n}\n",
     .opencl = "// Waits for the kernel, if `status` says that it was queued, and frees its words.\n"
               "static cl_int krn_await(cl_command_queue queue, cl_int status, cl_mem words,\n"
               "        const char *const *messages, int count, struct krn_failure *failure)\n{\n"
               "    int64_t copy[20] = {0};\n"
               "    if (status == CL_SUCCESS)\n"
               "        status = clEnqueueReadBuffer(queue, words, CL_TRUE, 0, sizeof copy, copy, 0, NULL, NULL);\n"
               "    clReleaseMemObject(words);\n"
               "    if (status != CL_SUCCESS || copy[0] == 0)\n        return status;\n"
               "    if (failure)\n        krn_describe(copy, messages, count, failure);\n"
               "    return KRN_KERNEL_FAILED;\n}\n"},
};

static void expand(const struct unit *unit, const char *text, struct text *out)
{
    const struct target *target = unit->order->request.target;
    for (const char *at = text; *at; at++) {
        if (*at != '$')
            text_append(out, at, 1);
        else if (*++at == 'A')
            text_add_integer(out, unit->most_axes);
        else
            text_add_integer(out, *at >= 'x' ? target->block_limit[*at - 'x'] : target->grid_limit[*at - 'X']);
    }
    text_add(out, "\n");
}

void support_write(const struct unit *unit, const char *code, struct text *out)
{
    const char *texts[COUNT_OF(helpers)] = {0};
    struct const_map used = {0};
    merge_gather_words(unit->arena, &used, code);
    for (size_t i = COUNT_OF(helpers); i-- > 0;) {
        if (const_map_get(&used, helpers[i].name))
            texts[i] = helpers[i].both ? helpers[i].both : unit->is_cuda ? helpers[i].cuda : helpers[i].opencl;
        if (texts[i])
            merge_gather_words(unit->arena, &used, texts[i]);
    }
    for (size_t i = 0; i < COUNT_OF(helpers); i++)
        if (texts[i])
            expand(unit, texts[i], out);
}
