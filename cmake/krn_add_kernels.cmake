# krn_add_kernels(TARGET FILE [NAME name] [KERNEL kernel] [GRADIENT] [ARGUMENTS NAME=TYPE... FLAGS...] [DEPENDS files...])
#
# Builds FILE's kernels into TARGET, and links that with libkrn. TARGET's sources may include "name.h", which declares
# name_KERNEL, name_KERNEL_submit and name_KERNEL_prepare for each kernel. The name is the file's own by default. DEPENDS
# lists the files that FILE imports. FLAGS are those of krn build, such as "--schedule=split lanes(x,4)", or `--as f32`
# before the types of each instance. GRADIENT stores the kernels' adjoints too, for a tape.
function(krn_add_kernels target file)
    cmake_parse_arguments(PARSE_ARGV 2 given "GRADIENT" "NAME;KERNEL" "ARGUMENTS;DEPENDS")
    get_filename_component(file ${file} ABSOLUTE)
    if(NOT given_NAME)
        get_filename_component(given_NAME ${file} NAME_WE)
    endif()
    if(given_GRADIENT)
        list(PREPEND given_ARGUMENTS --gradient)
    endif()
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_kernels)
    file(MAKE_DIRECTORY ${folder})
    add_custom_command(
        OUTPUT ${folder}/${given_NAME}.c ${folder}/${given_NAME}.h
        COMMAND krn::command build ${file} ${given_KERNEL} ${given_ARGUMENTS} -o ${folder}/${given_NAME}.c
        DEPENDS ${file} ${given_DEPENDS} krn::command
        VERBATIM)
    if(CMAKE_C_COMPILER_LOADED)
        target_sources(${target} PRIVATE ${folder}/${given_NAME}.c ${folder}/${given_NAME}.h)
    else()
        _krn_compile_apart(${target} ${folder} ${given_NAME})
    endif()
    target_include_directories(${target} PRIVATE ${folder})
    # This leaves the project free to use either form of target_link_libraries.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES krn::krn)
endfunction()

# For a project that has not enabled C. A function cannot enable a language, so a directory of its own does, and compiles
# the C file there, without the project's options, which are meant for another language.
function(_krn_compile_apart target folder name)
    set(objects ${target}_${name}_kernels)
    add_custom_target(${objects}_source DEPENDS ${folder}/${name}.c ${folder}/${name}.h)
    file(CONFIGURE OUTPUT ${folder}/${name}/CMakeLists.txt CONTENT [[
enable_language(C)
set_source_files_properties("@folder@/@name@.c" PROPERTIES GENERATED ON)
add_library(@objects@ OBJECT "@folder@/@name@.c")
set_target_properties(@objects@ PROPERTIES COMPILE_OPTIONS "" POSITION_INDEPENDENT_CODE ON)
target_link_libraries(@objects@ PRIVATE krn::krn)
]] @ONLY)
    add_subdirectory(${folder}/${name} ${folder}/${name}/build EXCLUDE_FROM_ALL)
    add_dependencies(${objects} ${objects}_source)
    add_dependencies(${target} ${objects}_source)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
endfunction()
