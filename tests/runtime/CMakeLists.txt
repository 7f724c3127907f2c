add_library(runtime_harness OBJECT harness.c spy.c)
target_include_directories(runtime_harness SYSTEM PRIVATE ${CMOCKA_INCLUDE_DIR})
target_link_options(runtime_harness INTERFACE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=dlopen,--wrap=compiler_compile)

foreach(topic arrays faults features handwritten inspect large launch memory mock_cuda modules no_libraries operations
        streams threads validate variants)
    krn_add_cmocka_test(test_${topic} test_${topic}.c)
    target_link_libraries(test_${topic} PRIVATE runtime_harness)
endforeach()

# Once a test has loaded it by its path, the loader takes it for the driver, whose name it bears inside.
add_library(mock_cuda MODULE mock_cuda.c)
set_target_properties(mock_cuda PROPERTIES C_VISIBILITY_PRESET default)
target_link_options(mock_cuda PRIVATE LINKER:-soname,libcuda.so.1)
add_dependencies(test_mock_cuda mock_cuda)

find_package(OpenGL QUIET COMPONENTS OpenGL EGL)
if(TARGET OpenGL::OpenGL AND TARGET OpenGL::EGL)
    krn_add_cmocka_test(test_gl test_gl.c)
    target_link_libraries(test_gl PRIVATE runtime_harness OpenGL::OpenGL OpenGL::EGL)
endif()
