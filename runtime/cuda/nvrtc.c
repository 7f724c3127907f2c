#include "runtime/cuda/nvrtc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/cuda/integers.h"
#include "runtime/failure.h"
#include "runtime/ptx.h"
#include "support/system.h"

typedef unsigned nvrtc_result;
typedef struct nvrtc_program_object *nvrtc_program;

enum {
    NVRTC_OK = 0,
    NVRTC_OUT_OF_MEMORY = 1,
    NVRTC_NO_PROGRAM = 2,
    NVRTC_REFUSED = 6,
    NVRTC_BUILTINS_FAILED = 7,
    NVRTC_BROKEN = 11
};

enum { MOST_ARCHITECTURES = 64 };

enum output { OUTPUT_CUBIN, OUTPUT_MENDED_CUBIN, OUTPUT_PTX, OUTPUT_DEBUG_PTX };

#define NVRTC_FUNCTIONS(X) \
    X(nvrtcVersion, (int *, int *)) \
    X(nvrtcGetNumSupportedArchs, (int *)) \
    X(nvrtcGetSupportedArchs, (int *)) \
    X(nvrtcCreateProgram, \
      (nvrtc_program *, const char *, const char *, int, const char *const *, const char *const *)) \
    X(nvrtcDestroyProgram, (nvrtc_program *)) \
    X(nvrtcCompileProgram, (nvrtc_program, int, const char *const *)) \
    X(nvrtcAddNameExpression, (nvrtc_program, const char *)) \
    X(nvrtcGetLoweredName, (nvrtc_program, const char *, const char **)) \
    X(nvrtcGetProgramLogSize, (nvrtc_program, size_t *)) \
    X(nvrtcGetProgramLog, (nvrtc_program, char *)) \
    X(nvrtcGetCUBINSize, (nvrtc_program, size_t *)) \
    X(nvrtcGetCUBIN, (nvrtc_program, char *)) \
    X(nvrtcGetPTXSize, (nvrtc_program, size_t *)) \
    X(nvrtcGetPTX, (nvrtc_program, char *))

/* From NVRTC 12.8 on. */
#define NVRTC_FLOW_FUNCTIONS(X) X(nvrtcSetFlowCallback, (nvrtc_program, int (*)(void *, void *), void *))

struct nvrtc {
#define NVRTC_MEMBER(name, parameters) nvrtc_result(*name) parameters;
    NVRTC_FUNCTIONS(NVRTC_MEMBER)
    NVRTC_FLOW_FUNCTIONS(NVRTC_MEMBER)
    const char *name;
    int lowest_driver, lowest_architecture;
    struct startup startup;
    void *library;
    int major, minor;
    int architecture_count, architectures[MOST_ARCHITECTURES];
};

#define NVRTC_ENTRY(name, parameters) {#name, offsetof(struct nvrtc, name)},
static const struct entry_point entry_points[] = {NVRTC_FUNCTIONS(NVRTC_ENTRY)};
static const struct entry_point flow_points[] = {NVRTC_FLOW_FUNCTIONS(NVRTC_ENTRY)};

/* ---- Finding it ---- */

/* The newest first. Each makes code for drivers of its own major version and later. */
static struct nvrtc versions[] = {
    {.name = "libnvrtc.so.13", .lowest_driver = 13000, .lowest_architecture = 75, .startup = STARTUP_INITIAL},
    {.name = "libnvrtc.so.12", .lowest_driver = 12000, .lowest_architecture = 50, .startup = STARTUP_INITIAL}};

static void *find_library(const char *name)
{
    const char *roots[] = {system_environment("CUDA_HOME"), system_environment("CUDA_PATH"), "/usr/local/cuda"};
    const char *folders[] = {"lib64", "lib"};
    void *library = system_library_open(name);
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        for (size_t j = 0; !library && roots[i] && j < COUNT_OF(folders); j++) {
            char path[SYSTEM_PATH_SIZE];
            if (snprintf(path, sizeof path, "%s/%s/%s", roots[i], folders[j], name) < (int)sizeof path)
                library = system_library_open(path);
        }
    }
    return library;
}

static bool start(void *state)
{
    struct nvrtc *nvrtc = state;
    nvrtc->library = find_library(nvrtc->name);
    if (!nvrtc->library || system_library_bind(nvrtc->library, entry_points, COUNT_OF(entry_points), nvrtc) ||
        nvrtc->nvrtcVersion(&nvrtc->major, &nvrtc->minor) != NVRTC_OK ||
        nvrtc->nvrtcGetNumSupportedArchs(&nvrtc->architecture_count) != NVRTC_OK ||
        nvrtc->architecture_count > MOST_ARCHITECTURES ||
        nvrtc->nvrtcGetSupportedArchs(nvrtc->architectures) != NVRTC_OK)
        return false;
    system_library_bind(nvrtc->library, flow_points, COUNT_OF(flow_points), nvrtc);
    /* NVRTC asks for its builtins by their bare name, and does not look beside itself. */
    char builtins[64];
    snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", nvrtc->major, nvrtc->minor);
    system_library_open_beside(nvrtc->library, "nvrtcVersion", builtins);
    return true;
}

static const struct nvrtc *open_any(void)
{
    for (struct nvrtc *nvrtc = versions; nvrtc < versions + COUNT_OF(versions); nvrtc++)
        if (startup_run(&nvrtc->startup, start, nvrtc))
            return nvrtc;
    return NULL;
}

/* The latest that the device can run, or 0. */
static int choose_architecture(const struct nvrtc *nvrtc, int device)
{
    int best = 0;
    for (int i = 0; i < nvrtc->architecture_count; i++)
        if (nvrtc->architectures[i] <= device && nvrtc->architectures[i] > best)
            best = nvrtc->architectures[i];
    return best;
}

/* A device that NVRTC has no cubin for gets PTX, and that needs a driver as new as NVRTC's minor version too. */
static bool suits_driver(const struct nvrtc *nvrtc, int driver_version, int device)
{
    bool needs_ptx = choose_architecture(nvrtc, device) != device;
    return driver_version >= (needs_ptx ? 1000 * nvrtc->major + 10 * nvrtc->minor : nvrtc->lowest_driver);
}

/* Opening one takes long, so one that its major version rules out is left unopened. */
static const struct nvrtc *open_suitable(int driver_version, int device)
{
    for (struct nvrtc *nvrtc = versions; nvrtc < versions + COUNT_OF(versions); nvrtc++)
        if (driver_version >= nvrtc->lowest_driver && device >= nvrtc->lowest_architecture &&
            startup_run(&nvrtc->startup, start, nvrtc) && choose_architecture(nvrtc, device) &&
            suits_driver(nvrtc, driver_version, device))
            return nvrtc;
    return NULL;
}

bool nvrtc_is_installed(void)
{
    return open_any();
}

static bool path_of(const struct nvrtc *nvrtc, char path[SYSTEM_PATH_SIZE])
{
    return nvrtc && system_library_path(system_library_symbol(nvrtc->library, "nvrtcVersion"), path);
}

bool nvrtc_path(int driver_version, int architecture, char path[SYSTEM_PATH_SIZE])
{
    return path_of(open_suitable(driver_version, architecture), path);
}

/* ---- Compiling ---- */

/* Hand-written code may include the toolkit's headers, which lie beside its libraries. Returns the options' count. */
static int add_folders(const struct nvrtc *nvrtc, const struct artifact *artifact, char headers[SYSTEM_PATH_SIZE],
                       const char **options)
{
    int count = 0;
    for (int i = 0; i < artifact->folder_count; i++) {
        options[count++] = "-I";
        options[count++] = artifact->folders[i];
    }
    char library[SYSTEM_PATH_SIZE];
    if (path_of(nvrtc, library) && snprintf(headers, SYSTEM_PATH_SIZE, "%.*s/../include",
                                            (int)(strrchr(library, '/') - library), library) < SYSTEM_PATH_SIZE) {
        options[count++] = "-I";
        options[count++] = headers;
    }
    return count;
}

static nvrtc_result compile_program(const struct nvrtc *nvrtc, nvrtc_program program, const struct artifact *artifact,
                                    int architecture, enum output output)
{
    bool is_cubin = output == OUTPUT_CUBIN || output == OUTPUT_MENDED_CUBIN;
    char target[48], registers[48], headers[SYSTEM_PATH_SIZE];
    snprintf(target, sizeof target, "--gpu-architecture=%s_%d", is_cubin ? "sm" : "compute", architecture);
    snprintf(registers, sizeof registers, "--maxrregcount=%d", artifact->max_registers);
    const char *options[13 + 2 * ARTIFACT_MOST_FOLDERS] = {target};
    int count = 1;
    if (artifact->handwritten) {
        options[count++] = INTEGERS_OPTION;
        count += add_folders(nvrtc, artifact, headers, options + count);
    } else if (nvrtc->major > 12 || nvrtc->minor >= 4) {
        options[count++] = "--minimal";
    }
    /* Mended PTX names its own files, so only the assembler is told to keep lines. */
    if (output == OUTPUT_DEBUG_PTX || artifact->is_debuggable)
        options[count++] = "--device-debug";
    else if (artifact->has_lines)
        options[count++] =
            output == OUTPUT_MENDED_CUBIN ? "--ptxas-options=--generate-line-info" : "--generate-line-info";
    /* krn has a cache of its own, and NVRTC would start the driver for its one. */
    if (nvrtc->major > 12 || nvrtc->minor >= 9)
        options[count++] = "--no-cache";
    if (artifact->max_registers > 0)
        options[count++] = registers;
    if (artifact->is_fused)
        options[count++] = "--fmad=false";
    /* Numba's fastmath. --use_fast_math would replace every math function with an approximation as well. */
    if (artifact->fast_math) {
        options[count++] = "--ftz=true";
        options[count++] = "--prec-div=false";
        options[count++] = "--prec-sqrt=false";
    }
    return nvrtc->nvrtcCompileProgram(program, count, options);
}

/* Each output of a program has a function for its size and one for its bytes. */
static nvrtc_result fetch(nvrtc_program program, nvrtc_result (*get_size)(nvrtc_program, size_t *),
                          nvrtc_result (*get)(nvrtc_program, char *), const char *entry, struct image *output)
{
    size_t size = 0, entry_size = strlen(entry) + 1;
    nvrtc_result result = get_size(program, &size);
    if (result != NVRTC_OK)
        return result;
    char *bytes = calloc(size + 1 + entry_size, 1);
    result = bytes ? get(program, bytes) : NVRTC_OUT_OF_MEMORY;
    if (result == NVRTC_OK)
        *output = (struct image){bytes, size + 1 + entry_size, memcpy(bytes + size + 1, entry, entry_size)};
    else
        free(bytes);
    return result;
}

static void report(const struct nvrtc *nvrtc, nvrtc_program program, nvrtc_result result,
                   const struct artifact *artifact, krn_error **error)
{
    if (result == NVRTC_OUT_OF_MEMORY) {
        error_out_of_memory(error);
    } else if (result == NVRTC_BUILTINS_FAILED) {
        error_at(error, KRN_ERROR_DEVICE, NULL, NVRTC_INSTALL_HINT, "NVRTC could not load libnvrtc-builtins.so.%d.%d",
                 nvrtc->major, nvrtc->minor);
    } else if (result == NVRTC_NO_PROGRAM || result == NVRTC_BROKEN) {
        error_at(error, KRN_ERROR_DEVICE, &artifact->place, NULL, "NVRTC failed while it compiled '%s' (error %u)",
                 artifact->kernel, result);
    } else {
        struct image log = {0};
        if (program)
            fetch(program, nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog, "", &log);
        failure_of_output(artifact, "NVRTC", log.data, error);
        free(log.data);
    }
}

/* Sets `*program` even where it fails, for the log. */
static nvrtc_result compile_handwritten(const struct nvrtc *nvrtc, nvrtc_program *program,
                                        const struct artifact *artifact, int architecture, enum output output)
{
    struct integers integers = {0};
    for (;;) {
        integers_write(&integers, artifact);
        nvrtc_result result = nvrtc->nvrtcCreateProgram(program, artifact->source, artifact->place.file,
                                                        integers.header_count, integers.headers, integers.names);
        /* C++ gives a kernel another name, unless it is extern "C". */
        if (result == NVRTC_OK)
            result = nvrtc->nvrtcAddNameExpression(*program, artifact->entry);
        if (result == NVRTC_OK)
            result = compile_program(nvrtc, *program, artifact, architecture, output);
        if (result != NVRTC_REFUSED)
            return result;
        struct image log = {0};
        result = fetch(*program, nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog, "", &log);
        bool has_yielded = result == NVRTC_OK && integers_yield(&integers, log.data);
        free(log.data);
        if (!has_yielded)
            return result == NVRTC_OK ? NVRTC_REFUSED : result;
        nvrtc->nvrtcDestroyProgram(program);
        *program = NULL;
    }
}

static int is_cancelled(void *flag, void *unused)
{
    (void)unused;
    return *(atomic_bool *)flag;
}

static nvrtc_result compile_text(const struct nvrtc *nvrtc, nvrtc_program *program, const char *source,
                                 const struct artifact *artifact, int architecture, enum output output)
{
    nvrtc_result result = nvrtc->nvrtcCreateProgram(program, source, "kernel.cu", 0, NULL, NULL);
    if (result == NVRTC_OK && artifact->cancellation && nvrtc->nvrtcSetFlowCallback)
        result = nvrtc->nvrtcSetFlowCallback(*program, is_cancelled, artifact->cancellation);
    return result == NVRTC_OK ? compile_program(nvrtc, *program, artifact, architecture, output) : result;
}

/* Compiles a second time where the PTX needs mending. Code for a debugger is not optimised, so it has no such need. */
static nvrtc_result compile_emitted(const struct nvrtc *nvrtc, nvrtc_program *program, const struct artifact *artifact,
                                    int architecture, enum output output)
{
    nvrtc_result result = compile_text(nvrtc, program, artifact->source, artifact, architecture, output);
    if (result != NVRTC_OK || output != OUTPUT_CUBIN || artifact->is_debuggable ||
        architecture < PTX_FIRST_FAULTY_ARCHITECTURE)
        return result;
    struct image ptx = {0};
    result = fetch(*program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX, "", &ptx);
    if (result == NVRTC_OK && ptx_needs_mending(ptx.data)) {
        char *source = ptx_mend_as_source(ptx.data);
        nvrtc->nvrtcDestroyProgram(program);
        *program = NULL;
        result = source ? compile_text(nvrtc, program, source, artifact, architecture, OUTPUT_MENDED_CUBIN)
                        : NVRTC_OUT_OF_MEMORY;
        free(source);
    }
    free(ptx.data);
    return result;
}

/* A driver may assemble it for any later GPU. */
static nvrtc_result fetch_ptx(const struct nvrtc *nvrtc, nvrtc_program program, const struct artifact *artifact,
                              const char *entry, struct image *image)
{
    nvrtc_result result = fetch(program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX, entry, image);
    if (result != NVRTC_OK || artifact->handwritten || !ptx_needs_mending(image->data))
        return result;
    char *mended = ptx_mend(image->data);
    size_t length = mended ? strlen(mended) + 1 : 0, entry_size = strlen(entry) + 1;
    char *bytes = mended ? realloc(mended, length + entry_size) : NULL;
    free(image->data);
    if (!bytes) {
        free(mended);
        *image = (struct image){0};
        return NVRTC_OUT_OF_MEMORY;
    }
    *image = (struct image){bytes, length + entry_size, memcpy(bytes + length, entry, entry_size)};
    return NVRTC_OK;
}

static void report_unsuitable(const struct target *target, int driver_version, krn_error **error)
{
    const struct nvrtc *nvrtc = open_any();
    int device = target->architecture;
    if (!nvrtc)
        error_at(error, KRN_ERROR_DEVICE, NULL, NVRTC_INSTALL_HINT, "NVRTC, which compiles CUDA C, is not installed");
    else if (!choose_architecture(nvrtc, device))
        error_at(error, KRN_ERROR_UNSUPPORTED, NULL,
                 "NVRTC 12 compiles for 5.0 and later: install that, or use the device through OpenCL",
                 "NVRTC %d.%d does not compile for %s, whose compute capability is %d.%d", nvrtc->major, nvrtc->minor,
                 target->name, device / 10, device % 10);
    else if (!suits_driver(nvrtc, driver_version, device))
        error_at(error, KRN_ERROR_UNSUPPORTED, NULL,
                 "update the driver, install the NVRTC of its version (NVRTC 12 at least), or use the device through "
                 "OpenCL",
                 "NVRTC %d.%d makes code that this driver, of CUDA %d.%d, cannot load", nvrtc->major, nvrtc->minor,
                 driver_version / 1000, driver_version % 1000 / 10);
    else
        error_at(error, KRN_ERROR_DEVICE, NULL, NVRTC_INSTALL_HINT, "NVRTC did not start");
}

static bool compile(const struct artifact *artifact, int driver_version, enum output output, struct image *image,
                    krn_error **error)
{
    int device = artifact->target.architecture;
    const struct nvrtc *nvrtc = open_suitable(driver_version, device);
    if (!nvrtc) {
        report_unsuitable(&artifact->target, driver_version, error);
        return false;
    }
    int architecture = choose_architecture(nvrtc, device);
    output = output == OUTPUT_CUBIN && architecture != device ? OUTPUT_PTX : output;
    nvrtc_program program = NULL;
    const char *entry = artifact->entry;
    nvrtc_result result = (artifact->handwritten ? compile_handwritten : compile_emitted)(nvrtc, &program, artifact,
                                                                                          architecture, output);
    if (result == NVRTC_OK && artifact->handwritten)
        result = nvrtc->nvrtcGetLoweredName(program, artifact->entry, &entry);
    if (result == NVRTC_OK)
        result = output != OUTPUT_CUBIN ? fetch_ptx(nvrtc, program, artifact, entry, image)
                                        : fetch(program, nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN, entry, image);
    if (result != NVRTC_OK)
        report(nvrtc, program, result, artifact, error);
    if (program)
        nvrtc->nvrtcDestroyProgram(&program);
    return result == NVRTC_OK;
}

bool nvrtc_compile_for_device(const struct artifact *artifact, int driver_version, struct image *image,
                              krn_error **error)
{
    return compile(artifact, driver_version, OUTPUT_CUBIN, image, error);
}

bool nvrtc_compile_for_reading(const struct artifact *artifact, int driver_version, struct image *image,
                               krn_error **error)
{
    return compile(artifact, driver_version, OUTPUT_DEBUG_PTX, image, error);
}

char *nvrtc_compile_to_ptx(const struct artifact *artifact, krn_error **error)
{
    struct image image = {0};
    compile(artifact, NVRTC_ANY_DRIVER, OUTPUT_PTX, &image, error);
    return image.data;
}
