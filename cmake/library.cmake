# libkrn, shared and static, from one set of objects.

find_package(Threads REQUIRED)
find_package(BISON 3.6 REQUIRED)
find_program(RE2C_EXECUTABLE re2c REQUIRED)

# Only the headers of OpenCL and libclang are needed: the libraries are opened at run time.
file(GLOB llvm_folders /usr/lib/llvm-*/include)
list(SORT llvm_folders COMPARE NATURAL ORDER DESCENDING)
find_path(LIBCLANG_INCLUDE_DIR clang-c/Index.h HINTS ${llvm_folders} REQUIRED)
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated}/frontend ${generated}/ir)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS support/*.c frontend/*.c ir/*.c codegen/*.c runtime/*.c)

set(scanner ${PROJECT_SOURCE_DIR}/frontend/scanner.re)
add_custom_command(
    OUTPUT ${generated}/frontend/scanner.c
    COMMAND ${RE2C_EXECUTABLE} --no-generation-date -o ${generated}/frontend/scanner.c ${scanner}
    DEPENDS ${scanner}
    VERBATIM)

bison_target(grammar ${PROJECT_SOURCE_DIR}/frontend/grammar.y ${generated}/frontend/grammar.c
    DEFINES_FILE ${generated}/frontend/grammar.h
    COMPILE_FLAGS "-Wall -Werror")

file(GLOB preludes CONFIGURE_DEPENDS ir/prelude/*.krn runtime/operations/*.krn)
add_custom_command(
    OUTPUT ${generated}/ir/preludes.c
    COMMAND ${CMAKE_COMMAND} "-DFILES=${preludes}" -DOUTPUT=${generated}/ir/preludes.c
            -P ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
    DEPENDS ${preludes} ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
    VERBATIM)

file(GLOB_RECURSE other_sources CONFIGURE_DEPENDS
    support/*.h frontend/*.h frontend/*.re frontend/*.y ir/*.h codegen/*.h runtime/*.h)
set(all_sources ${library_sources} ${other_sources} ${preludes})
add_custom_command(
    OUTPUT ${generated}/identity.c
    COMMAND ${CMAKE_COMMAND} "-DFILES=${all_sources}" -DOUTPUT=${generated}/identity.c
            -P ${CMAKE_CURRENT_LIST_DIR}/identity.cmake
    DEPENDS ${all_sources} ${CMAKE_CURRENT_LIST_DIR}/identity.cmake
    VERBATIM)

set(generated_sources
    ${generated}/frontend/scanner.c ${BISON_grammar_OUTPUTS} ${generated}/ir/preludes.c ${generated}/identity.c)
add_custom_target(krn_generated DEPENDS ${generated_sources})

set(system_libraries m ${CMAKE_DL_LIBS} Threads::Threads)

# Tests that reach inside the library link this target.
add_library(krn_objects OBJECT ${library_sources} ${generated_sources})
add_dependencies(krn_objects krn_generated)
target_compile_options(krn_objects PRIVATE ${product_warnings})
target_include_directories(krn_objects PUBLIC ${generated})
target_include_directories(krn_objects SYSTEM PUBLIC ${LIBCLANG_INCLUDE_DIR} ${OPENCL_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(krn_objects PUBLIC ${system_libraries})

add_library(krn SHARED $<TARGET_OBJECTS:krn_objects>)
target_link_libraries(krn PRIVATE ${system_libraries})
# Every release keeps the ABI, so the soname stays.
set_target_properties(krn PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_options(krn PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
if(NOT KRN_SANITIZE)
    target_link_options(krn PRIVATE LINKER:--no-undefined)
endif()

# An archive ignores visibility, so the objects are first joined into one whose internal names are local. They then
# cannot clash with a program's own.
set(joined ${PROJECT_BINARY_DIR}/krn.o)
add_custom_command(
    OUTPUT ${joined}
    COMMAND ${CMAKE_LINKER} -r -o ${joined} $<TARGET_OBJECTS:krn_objects>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${joined}
    DEPENDS krn_objects $<TARGET_OBJECTS:krn_objects>
    COMMAND_EXPAND_LISTS VERBATIM)
add_library(krn_static STATIC ${joined})
set_target_properties(krn_static PROPERTIES OUTPUT_NAME krn LINKER_LANGUAGE C)
target_link_libraries(krn_static INTERFACE ${system_libraries})

foreach(library krn krn_static)
    target_include_directories(${library} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
add_library(krn::krn ALIAS krn)
add_library(krn::static ALIAS krn_static)
