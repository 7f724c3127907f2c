# krn_add_kernels(TARGET FILE [NAME name] [KERNEL kernel] [ARGUMENTS NAME=TYPE... FLAGS...] [DEPENDS files...])
#
# Builds FILE's kernels into TARGET, and links that with libkrn. TARGET's sources may include "name.h", which declares
# name_KERNEL for each kernel. The name is the file's own by default. DEPENDS lists the files that FILE imports.
function(krn_add_kernels target file)
    cmake_parse_arguments(PARSE_ARGV 2 given "" "NAME;KERNEL" "ARGUMENTS;DEPENDS")
    get_filename_component(file ${file} ABSOLUTE)
    if(NOT given_NAME)
        get_filename_component(given_NAME ${file} NAME_WE)
    endif()
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_kernels)
    file(MAKE_DIRECTORY ${folder})
    add_custom_command(
        OUTPUT ${folder}/${given_NAME}.c ${folder}/${given_NAME}.h
        COMMAND krn::command build ${file} ${given_KERNEL} ${given_ARGUMENTS} -o ${folder}/${given_NAME}.c
        DEPENDS ${file} ${given_DEPENDS} krn::command
        VERBATIM)
    target_sources(${target} PRIVATE ${folder}/${given_NAME}.c ${folder}/${given_NAME}.h)
    target_include_directories(${target} PRIVATE ${folder})
    # This leaves the project free to use either form of target_link_libraries.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES krn::krn)
endfunction()
