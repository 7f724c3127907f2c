# ThreadSanitizer must not take the mocks' counters for locks, which would hide the library's races. Their
# thread-local data must need no allocation, since the loader aborts where that fails.
add_library(mock_drivers MODULE mock.c mock_cuda.c mock_cuda_graph.c mock_cuda_work.c mock_gl.c mock_nvrtc.c
    mock_opencl.c)
set_target_properties(mock_drivers PROPERTIES C_VISIBILITY_PRESET default)
target_include_directories(mock_drivers SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
target_compile_options(mock_drivers PRIVATE -fno-sanitize=thread -ftls-model=initial-exec)
target_link_options(mock_drivers PRIVATE LINKER:-Bsymbolic)

add_library(runtime_harness OBJECT harness.c spy.c)
target_include_directories(runtime_harness SYSTEM PRIVATE ${CMOCKA_INCLUDE_DIR})
foreach(function malloc calloc realloc strdup free dlopen system_library_is_loaded compiler_compile thread_start
        thread_join pool_makes_room)
    target_link_options(runtime_harness INTERFACE LINKER:--wrap=${function})
endforeach()

foreach(topic arrays bfloat16 by_value cuda_source endurance exhaustion faults features graphs handwritten injection inspect interrupt
        large launch memory mock_choice mock_cuda mock_order mock_pool mock_store mock_tuning mock_variants modules
        no_libraries operations parameters profile streams tape threads tuning validate variants)
    krn_add_cmocka_test(test_${topic} test_${topic}.c)
    target_link_libraries(test_${topic} PRIVATE runtime_harness)
    add_dependencies(test_${topic} mock_drivers)
endforeach()
target_sources(test_injection PRIVATE sweep.c)
krn_add_test(test_mock_choice_with_old_driver test_mock_choice --old-driver)
krn_add_test(test_threads_on_mocks test_threads --mock)
krn_add_test(test_endurance_on_mocks test_endurance --mock --full cuda opencl)

find_package(OpenGL QUIET COMPONENTS OpenGL EGL)
if(TARGET OpenGL::OpenGL AND TARGET OpenGL::EGL)
    krn_add_cmocka_test(test_gl test_gl.c)
    target_link_libraries(test_gl PRIVATE runtime_harness OpenGL::OpenGL OpenGL::EGL)
endif()
