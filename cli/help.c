#include <stdio.h>

#include "cli/invocation.h"

static const char overview[] =
    "krn compiles GPU kernels written in a subset of Python, and runs them on CUDA or OpenCL.\n"
    "\n"
    "usage: krn run   FILE [KERNEL] NAME=VALUE...    launch a kernel; print or save what it wrote\n"
    "       krn tune  FILE [KERNEL] NAME=VALUE...    time a launch's schedules, and keep the fastest\n"
    "       krn emit  FILE [KERNEL] NAME=TYPE...     print kernels as CUDA C, OpenCL C, PTX or IR\n"
    "       krn check FILE... [KERNEL] [NAME=TYPE...]   find errors; needs no device\n"
    "       krn build FILE [KERNEL] NAME=TYPE... -o OUTPUT   compile kernels into C, or a shared library\n"
    "       krn devices                              list the devices\n"
    "       krn lsp                                  serve an editor, as a language server\n"
    "       krn COMMAND --help\n"
    "       krn --version\n"
    "\n"
    "FILE is a .krn file, or a .py or .ipynb file written for Numba or Clyther. It is read, and\n"
    "never executed. KERNEL may be left out where the file has only one. Without it, emit, check\n"
    "and build take them all.\n"
    "\n"
    "example:\n"
    "  krn run saxpy.krn a=2 x=arange:4:float32 y=ones:4:float32\n"
    "\n"
    "exit status:\n"
    "  0  success\n"
    "  1  a fault in the kernel, its arguments, its data or the device\n"
    "  2  a bad command line\n";

static const char run_usage[] =
    "usage: krn run FILE [KERNEL] NAME=VALUE... [FLAGS]\n"
    "       krn run OPERATION NAME=VALUE... [FLAGS]\n"
    "\n"
    "Launches a kernel, and prints the arrays that it wrote, except those that are saved.\n"
    "\n"
    "examples:\n"
    "  krn run saxpy.krn a=2 x=arange:4:float32 y=ones:4:float32\n"
    "  krn run filters.py blur src=in.png:float32 dst=in.png:float32 --size 640,480 --save dst=out.png\n"
    "  krn run --sort a=data.npy --save result=sorted.npy\n"
    "\n"
    "results:\n"
    "  --save NAME=PATH      write an array to a .npy, .npz or .png file; a failed run changes no file\n"
    "  --time                repeat the launch, and print its median time on standard error\n"
    "  --tune=WHEN           time other schedules: auto (on later launches), 0 (never) or now (first)\n"
    "\n"
    "array operations with a function (KERNEL, or a lambda with no FILE; the array is named result):\n"
    "  --elementwise         apply it to each element, with broadcasting; @vectorize needs no flag\n"
    "  --reduce              fold one array with it\n"
    "  --map FUNCTION        with --reduce: fold what this gives for the elements of several arrays\n"
    "  --scan                fold each element with those before it\n"
    "  --scan-exclusive      fold --initial and the elements before each\n"
    "  --initial NUMBER      start from this value\n"
    "\n"
    "array operations on one array, with no FILE:\n"
    "  --argmin, --argmax    the index of its first least or greatest element\n"
    "  --sort, --argsort     sort it stably, or give the indices that would\n"
    "  --sort-by-key         sort it by keys=, into sorted_keys and sorted_values\n"
    "  --select              its elements where mask= is True; count= gets their number\n"
    "  --nonzero             the indices of its elements that are not zero; likewise count=\n"
    "  --gather              its elements at indices=\n"
    "  --scatter             store source= into it at indices=\n"
    "  --axis AXIS           work along this axis, or all; sorts take the last, and others all\n"
    "\n"
    "profile:\n"
    "  KRN_PROFILE=1         in the environment: print where the time went, on standard error\n"
    "  KRN_PROFILE=PATH      save a trace that Perfetto opens\n";

static const char tune_usage[] =
    "usage: krn tune FILE [KERNEL] NAME=VALUE... [FLAGS]\n"
    "\n"
    "Times the schedules that krn would try for a launch, and prints a table of them. It changes no\n"
    "array and saves none. The winner goes to the disk cache, where `krn run` finds it.\n"
    "\n"
    "example:\n"
    "  krn tune saxpy.krn a=2 x=random:4000000:float32 y=ones:4000000:float32\n"
    "\n"
    "output:\n"
    "  --json                print each candidate's schedule, time and outcome as JSON\n";

static const char emit_usage[] =
    "usage: krn emit FILE [KERNEL] NAME=TYPE... --target cuda|opencl|ptx|ir [FLAGS]\n"
    "\n"
    "Prints the translation of one kernel, or of all in the file. It keeps a kernel's own thread\n"
    "mapping, so that other code can launch it. Given a launch flag, it prints what `krn run` would\n"
    "compile.\n"
    "\n"
    "example:\n"
    "  krn emit saxpy.krn a=float32 'x=float32[::1]' 'y=float32[::1]' --target cuda\n"
    "\n"
    "output:\n"
    "  --target TARGET       cuda, opencl, ptx (needs NVRTC) or ir\n"
    "  --standalone          add a launcher for each kernel; the output builds with nvcc, or with cc\n"
    "                        and OpenCL, and needs nothing of krn's\n"
    "  --gradient            print the kernel's adjoint in its place, under a comment that says how to\n"
    "                        launch its parts\n"
    "  --explain             list each rewrite, made or not, with its line and reason\n"
    "  --after NAME          print the IR after this pass or step, or after all; needs --target ir\n";

static const char check_usage[] =
    "usage: krn check FILE [KERNEL] [NAME=TYPE...] [FLAGS]\n"
    "       krn check FILE... [NAME=TYPE...] [FLAGS]\n"
    "       krn check --gradient FILE [KERNEL] NAME=VALUE... [FLAGS]\n"
    "\n"
    "Checks one kernel, or all in the files; - is standard input. With types, it compiles for CUDA\n"
    "and OpenCL, and has libclang and NVRTC validate the output. Types come from the command line,\n"
    "or else from annotations, a signature or a comment such as '# krn: check a=float32[:]'.\n"
    "Without, it checks syntax and names, and says 'untyped' in place of 'ok'.\n"
    "\n"
    "examples:\n"
    "  krn check filters.py\n"
    "  krn check filters.py blur 'src=float32[:,:]' 'dst=float32[:,:]'\n"
    "  krn check --gradient saxpy.krn a=0.5 x=random:1000:float32 y=random:1000:float32\n"
    "\n"
    "gradients:\n"
    "  --gradient            launch the kernel as `krn run` does, and compare its gradient by each float\n"
    "                        argument with finite differences; only this takes the launch flags\n"
    "\n"
    "output:\n"
    "  --json                print each kernel's file, name, line, status and diagnostics as JSON\n";

static const char build_usage[] =
    "usage: krn build FILE [KERNEL] [NAME=TYPE...] -o OUTPUT [FLAGS]\n"
    "\n"
    "Compiles one kernel, or all in the file, into a C file or a shared library, and writes a header\n"
    "beside it. That gives each kernel a function on host memory, one that queues it on a stream, and\n"
    "one that prepares a launch. Launch flags fix those functions' launch.\n"
    "\n"
    "example:\n"
    "  krn build saxpy.krn a=float32 'x=float32[::1]' 'y=float32[::1]' -o libsaxpy.so\n"
    "\n"
    "output:\n"
    "  -o OUTPUT             NAME.c, or libNAME.so, which needs a C compiler; functions are NAME_KERNEL\n"
    "  --as NAME             start an instance, whose types are the arguments after it; may be repeated\n"
    "  --gradient            store each kernel's adjoint too, so that a tape can differentiate it\n"
    "  --arch CAPABILITY     hold cubins for this GPU, as in 90, so that it needs no NVRTC; --device\n"
    "                        names one too\n";

static const char devices_usage[] = "usage: krn devices [--json]\n"
                                    "\n"
                                    "Lists the CUDA and OpenCL devices, by the names that --device takes.\n";

static const char lsp_usage[] =
    "usage: krn lsp [-D NAME=VALUE] [-I DIR] [--float32]\n"
    "\n"
    "A language server, which an editor starts and talks to on standard input and output. It gives\n"
    "errors, types, completion and definitions, and needs no device. The flags are krn check's.\n";

static const char launch_flags[] =
    "\n"
    "launch (without --size or --grid, the kernel's own size rule decides):\n"
    "  --size X[,Y[,Z]]      run exactly this many threads\n"
    "  --grid X[,Y[,Z]]      run this many blocks; needs --block\n"
    "  --block X[,Y[,Z]]     threads in a block\n"
    "  --shared BYTES        dynamic shared memory for each block\n"
    "  --device DEVICE       auto, or cuda, opencl, gpu or cpu, with :N; see `krn devices`\n"
    "  --schedule=STEPS      force a schedule, such as 'split lanes(x,4)' or none; 'KERNEL: STEPS'\n"
    "                        forces one kernel's, and may be repeated\n";

static const char compiler_flags[] =
    "\n"
    "compiling:\n"
    "  -D NAME=VALUE         bind a name that kernels read from outside themselves\n"
    "  -I DIR                look for imported modules here too\n"
    "  -O0                   compile one plain variant that assumes nothing\n"
    "  --remap=WHEN          let krn choose the physical threads: auto (default), always or never\n"
    "  --checked             report a bad index, an integer division by zero or an unset element\n"
    "  --checked=races       also a data race or a skipped barrier; it runs on Oclgrind\n"
    "  --float32             keep float32 arithmetic in float32, in Numba kernels\n"
    "  -g                    let ncu, cuda-gdb and compute-sanitizer show the source's lines\n"
    "  KRN_REMAP, KRN_CHECKED, KRN_FLOAT32 and KRN_LINEINFO in the environment give their defaults\n";

static const char types[] = "\n"
                            "TYPE is a VALUE, or one without data:\n"
                            "  float32               a number\n"
                            "  float32[:,:]          an array of two axes, with any strides\n"
                            "  float32[:,::1]        the same, in C order\n"
                            "  c_int                 one of Clyther's, as is \"cl.global_memory('f')\"\n";

static const char values[] = "\n"
                             "VALUE (a type such as :float32 may end a number, a list, a file or a shape):\n"
                             "  3  0.5:float32  True  (1-2j):complex64     a number, as Python spells it\n"
                             "  [[1,2],[3,4]]:int32                        an array\n"
                             "  zeros:4x4:float32                          likewise ones, arange and random\n"
                             "  data.npy  photo.png  photo.jpg             a file; photo.png:float32 scales to 0..1\n"
                             "  data.npz:weights                           an array in an archive\n"
                             "  xoroshiro:COUNT:SEED                       random states, as Numba makes them\n"
                             "  square  'lambda x: x * x'  None  '(1, 2)'  Python, evaluated in FILE and compiled in\n";

void print_help(enum command command)
{
    static const char *const sections[][6] = {
        [COMMAND_RUN] = {run_usage, launch_flags, compiler_flags, values},
        [COMMAND_TUNE] = {tune_usage, launch_flags, compiler_flags, values},
        [COMMAND_EMIT] = {emit_usage, launch_flags, compiler_flags, types, values},
        [COMMAND_CHECK] = {check_usage, launch_flags, compiler_flags, types, values},
        [COMMAND_BUILD] = {build_usage, launch_flags, compiler_flags, types, values},
        [COMMAND_DEVICES] = {devices_usage},
        [COMMAND_LSP] = {lsp_usage},
        [COMMAND_NONE] = {overview},
    };
    for (const char *const *section = sections[command]; *section; section++)
        fputs(*section, stdout);
}
