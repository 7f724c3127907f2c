find_library(CMOCKA_LIBRARY cmocka REQUIRED)
find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)

set(KRN_PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python CACHE STRING "A Python with scripts/requirements/test.txt")
set(KRN_POCL_CACHE ${PROJECT_BINARY_DIR}/pocl-cache CACHE PATH "Where PoCL keeps the tests' compiled kernels")
file(MAKE_DIRECTORY ${KRN_POCL_CACHE})

set(test_environment KRN=${PROJECT_BINARY_DIR}/krn KRN_VERIFY=1 KRN_CACHE=0 POCL_CACHE_DIR=${KRN_POCL_CACHE})
if(KRN_SANITIZE)
    # A report must not pass for krn's own exit status of 1. The CUDA driver maps memory in ASan's shadow gap. PoCL's
    # LLVM gives a thread a signal stack of its own, which ASan would try to unmap when the thread ends. Up to GCC 13,
    # ASan misreads a loaded library's thread-local block at some addresses, and its leak check then crashes.
    list(APPEND test_environment
        KRN_SANITIZED=1
        ASAN_OPTIONS=exitcode=99:allocator_may_return_null=1:protect_shadow_gap=0:use_sigaltstack=0:intercept_tls_get_addr=0
        TSAN_OPTIONS=exitcode=99:second_deadlock_stack=1:suppressions=${CMAKE_CURRENT_SOURCE_DIR}/races.supp
        UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
        LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp:print_suppressions=0)
endif()

# Tests run in the repository's root.
function(krn_add_test name)
    add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment}" TIMEOUT 1800)
endfunction()

# A cmocka program that is linked with the library's objects.
function(krn_add_cmocka_test name)
    add_executable(${name} ${ARGN})
    target_include_directories(${name} SYSTEM PRIVATE ${CMOCKA_INCLUDE_DIR})
    target_link_libraries(${name} PRIVATE krn_objects ${CMOCKA_LIBRARY})
    krn_add_test(${name} ${name})
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
endforeach()

# Each pytest file is a test of its own, so that ctest runs them side by side.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
if(KRN_SANITIZE)
    # A plain Python cannot load a sanitized extension.
    list(FILTER files EXCLUDE REGEX ^python/)
else()
    set(selection "-m=not long")
endif()
foreach(file IN LISTS files)
    krn_add_test(${file} ${KRN_PYTHON} -m pytest -q ${selection} tests/${file})
endforeach()
set_tests_properties(test_conformance.py PROPERTIES COST 1000)
# Without PyTorch, pytest collects nothing from this file.
set_tests_properties(gradient/test_torch.py PROPERTIES SKIP_RETURN_CODE 5)
