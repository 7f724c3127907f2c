# A project that knows krn only as an installed package. tests/test_install.py builds it, and so can anyone:
#
#     cmake -S tests/build/outside -B build/outside -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/outside
#     KRN_DEVICE=cuda build/outside/program
cmake_minimum_required(VERSION 3.18)
project(outside CXX)
set(CMAKE_CXX_STANDARD 17)
find_package(krn 0.1 REQUIRED)

add_executable(program main.cpp)
target_compile_options(program PRIVATE -Wall -Wextra -pedantic -Werror)
target_compile_definitions(program PRIVATE SOURCE_FILE="${CMAKE_CURRENT_SOURCE_DIR}/motion.krn")
krn_add_kernels(program motion.krn GRADIENT ARGUMENTS
    --as f32 a=float32 "x=float32[::1]" "y=float32[::1]"
    --as i64 a=int64 "x=int64[::1]" "y=int64[::1]")
