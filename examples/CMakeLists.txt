# Examples whose libraries are missing are left out, and their tests say so.
find_package(OpenGL QUIET COMPONENTS OpenGL EGL)
find_package(MPI QUIET COMPONENTS C)

function(add_example name)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE krn m ${ARGN})
endfunction()

# These programs have their kernel built in, and include stencils.h.
function(add_heat_kernel name)
    krn_add_kernels(${name} stencils.krn KERNEL heat ARGUMENTS "new=float32[:, ::1]" "old=float32[:, ::1]")
endfunction()

add_example(saxpy)
add_example(arrays)
add_example(laplace)
add_example(conjugate_gradients)
add_example(particles PNG::PNG)
add_example(heat PNG::PNG)
add_heat_kernel(heat)
add_example(unified_blur PNG::PNG)
if(TARGET OpenGL::OpenGL AND TARGET OpenGL::EGL)
    add_example(gl_invert OpenGL::OpenGL OpenGL::EGL)
    add_example(gl_wave OpenGL::OpenGL OpenGL::EGL)
endif()
if(MPI_C_FOUND)
    add_example(mpi_heat MPI::MPI_C)
    add_heat_kernel(mpi_heat)
endif()

# Unlike check_language, this looks again after a compiler has been installed.
find_program(KRN_CXX_COMPILER NAMES c++ g++ clang++)
if(KRN_CXX_COMPILER)
    enable_language(CXX)
    add_executable(waves waves.cpp)
    set_target_properties(waves PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
    target_link_libraries(waves PRIVATE krn)
endif()
