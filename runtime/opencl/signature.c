/* Asks the driver for the parameters of a hand-written kernel. */
#include <stdio.h>

#include "runtime/opencl/context.h"
#include "support/text.h"

/* The driver gives a typedef's own name, and not what it stands for. So the file is compiled once more, with an empty
 * kernel for each such name, whose required block holds the answer: x is 1 more than the krn_type, and y is 2 for a
 * vector. */
static const char probe_macros[] =
    "\n\n#define KRN_IS(T, U) __builtin_types_compatible_p(T, U)\n"
    "#define KRN_WIDE(T, U) (KRN_IS(T, U##2) | KRN_IS(T, U##3) | KRN_IS(T, U##4) | KRN_IS(T, U##8) | KRN_IS(T, "
    "U##16))\n"
    "#define KRN_ANY(T, U) (KRN_IS(T, U) | KRN_WIDE(T, U))\n"
    "#ifdef cl_khr_fp64\n"
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "#define KRN_DOUBLE(TEST, T) TEST(T, double)\n"
    "#else\n"
    "#define KRN_DOUBLE(TEST, T) 0\n"
    "#endif\n"
    "#ifdef cl_khr_fp16\n"
    "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    "#define KRN_HALF(TEST, T) TEST(T, half)\n"
    "#else\n"
    "#define KRN_HALF(TEST, T) 0\n"
    "#endif\n"
    "#define KRN_TYPE(TEST, T) (2 * TEST(T, char) + 3 * TEST(T, short) + 4 * TEST(T, int) + 5 * TEST(T, long) + "
    "6 * TEST(T, uchar) + 7 * TEST(T, ushort) + 8 * TEST(T, uint) + 9 * TEST(T, ulong) + 10 * KRN_HALF(TEST, T) + "
    "11 * TEST(T, float) + 12 * KRN_DOUBLE(TEST, T))\n"
    "#define KRN_BLOCK(T) reqd_work_group_size(1 + KRN_TYPE(KRN_ANY, T), 1 + (KRN_TYPE(KRN_WIDE, T) != 0), 1)\n";

struct inquiry {
    const struct context *context;
    struct arena *arena;
    cl_kernel kernel;
    cl_int result; /* after a failure, questions do nothing */
};

static void ask(struct inquiry *inquiry, int index, cl_kernel_arg_info what, void *answer, size_t room, size_t *size)
{
    if (inquiry->result == CL_SUCCESS)
        inquiry->result =
            inquiry->context->driver->clGetKernelArgInfo(inquiry->kernel, (cl_uint)index, what, room, answer, size);
}

static char *ask_text(struct inquiry *inquiry, int index, cl_kernel_arg_info what)
{
    size_t size = 0;
    ask(inquiry, index, what, NULL, 0, &size);
    char *text = NEW_ARRAY(inquiry->arena, char, size + 1);
    ask(inquiry, index, what, text, size, NULL);
    return text;
}

static struct declaration ask_parameter(struct inquiry *inquiry, int index)
{
    cl_kernel_arg_address_qualifier space = 0;
    cl_kernel_arg_type_qualifier qualifiers = 0;
    ask(inquiry, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, &space, sizeof space, NULL);
    ask(inquiry, index, CL_KERNEL_ARG_TYPE_QUALIFIER, &qualifiers, sizeof qualifiers, NULL);
    char *name = ask_text(inquiry, index, CL_KERNEL_ARG_NAME),
         *type = ask_text(inquiry, index, CL_KERNEL_ARG_TYPE_NAME);
    size_t length = strcspn(type, "*[");
    while (length && type[length - 1] == ' ')
        length--;
    type[length] = '\0';
    bool is_value = space == CL_KERNEL_ARG_ADDRESS_PRIVATE;
    struct declaration declaration = {
        .kind = is_value                               ? PARAMETER_VALUE
                : space == CL_KERNEL_ARG_ADDRESS_LOCAL ? PARAMETER_SHARED
                                                       : PARAMETER_ARRAY,
        .name = *name ? name : NULL,
        .spelling = type,
        .is_const = !is_value && (qualifiers & CL_KERNEL_ARG_TYPE_CONST || space == CL_KERNEL_ARG_ADDRESS_CONSTANT)};
    signature_knows_type(&declaration, type);
    return declaration;
}

static bool needs_probe(const struct declaration *declaration)
{
    const char *name = declaration->spelling;
    if (declaration->type || declaration->kind == PARAMETER_SHARED || text_in_words(name, "void sampler_t") ||
        (text_after(name, "image") && name[5] >= '1' && name[5] <= '3'))
        return false;
    const char *space = strchr(name, ' ');
    return text_is_c_name(name) ||
           (space && text_is_c_name(space + 1) && !text_after(name, "struct ") && !text_after(name, "union "));
}

static cl_int read_probe(const struct context *context, cl_program program, int index, struct declaration *declaration)
{
    char name[32];
    snprintf(name, sizeof name, "krn_probe%d", index);
    size_t block[3] = {0};
    cl_int result = CL_SUCCESS;
    cl_kernel kernel = context->driver->clCreateKernel(program, name, &result);
    if (result != CL_SUCCESS)
        return result;
    result = context->driver->clGetKernelWorkGroupInfo(kernel, context->device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                                       sizeof block, block, NULL);
    context->driver->clReleaseKernel(kernel);
    if (result == CL_SUCCESS && block[0] > KRN_INT8 && block[0] <= KRN_FLOAT64 + 1) {
        declaration->type = (krn_type)(block[0] - 1);
        declaration->is_vector = block[1] == 2;
        declaration->is_character = declaration->type == KRN_INT8;
    }
    return result;
}

/* A compiler that refuses the probes leaves those types unknown. */
static cl_int probe(const struct context *context, const struct artifact *artifact, struct arena *arena,
                    struct signature *signature)
{
    struct text probes = {.arena = arena};
    for (int i = 0; i < signature->count; i++)
        if (needs_probe(&signature->parameters[i]))
            text_format(&probes, "__kernel __attribute__((KRN_BLOCK(%s))) void krn_probe%d(int x) {}\n",
                        signature->parameters[i].spelling, i);
    if (!probes.length)
        return CL_SUCCESS;
    const char *source = arena_format(arena, "%s%s%s", artifact->source, probe_macros, text_string(&probes));
    cl_int result = CL_SUCCESS;
    cl_program program = context->driver->clCreateProgramWithSource(context->handle, 1, &source, NULL, &result);
    if (result != CL_SUCCESS)
        return result;
    result = opencl_build_handwritten(context, program, artifact);
    for (int i = 0; i < signature->count && result == CL_SUCCESS; i++)
        if (needs_probe(&signature->parameters[i]))
            result = read_probe(context, program, i, &signature->parameters[i]);
    context->driver->clReleaseProgram(program);
    return opencl_is_exhausted(result) ? result : CL_SUCCESS;
}

krn_status opencl_describe_kernel(void *opened, const struct artifact *artifact, void *built, struct arena *arena,
                                  struct signature *signature, krn_error **error)
{
    struct inquiry inquiry = {opened, arena, ((const struct binary *)built)->kernel, CL_SUCCESS};
    cl_uint count = 0;
    inquiry.result =
        inquiry.context->driver->clGetKernelInfo(inquiry.kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    signature->count = inquiry.result == CL_SUCCESS ? (int)count : 0;
    signature->parameters = NEW_ARRAY(arena, struct declaration, signature->count);
    for (int i = 0; i < signature->count; i++)
        signature->parameters[i] = ask_parameter(&inquiry, i);
    if (inquiry.result == CL_KERNEL_ARG_INFO_NOT_AVAILABLE)
        return KRN_OK;
    if (inquiry.result == CL_SUCCESS)
        inquiry.result = probe(inquiry.context, artifact, arena, signature);
    signature->is_known = true;
    return opencl_driver_report(inquiry.result, "describe the kernel", NULL, error);
}
