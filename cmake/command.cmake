# The krn command.

# What was found under the other setting must be forgotten.
if(NOT KRN_PORTABLE_COMMAND STREQUAL "${KRN_FOUND_AS_PORTABLE}")
    foreach(library PNG_LIBRARY_RELEASE ZLIB_LIBRARY_RELEASE JPEG_LIBRARY_RELEASE MINIZIP_LIBRARY JANSSON_LIBRARY)
        unset(${library} CACHE)
    endforeach()
    set(KRN_FOUND_AS_PORTABLE ${KRN_PORTABLE_COMMAND} CACHE INTERNAL "")
endif()
if(KRN_PORTABLE_COMMAND)
    set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(JPEG REQUIRED)
find_library(MINIZIP_LIBRARY minizip REQUIRED)
find_path(MINIZIP_INCLUDE_DIR minizip/unzip.h REQUIRED)
find_library(JANSSON_LIBRARY jansson REQUIRED)
find_path(JANSSON_INCLUDE_DIR jansson.h REQUIRED)
set(CMAKE_FIND_LIBRARY_SUFFIXES .so .a)

# minizip needs zlib, which must follow it in a static link.
add_library(krn_command_libraries INTERFACE)
target_include_directories(krn_command_libraries SYSTEM INTERFACE ${MINIZIP_INCLUDE_DIR} ${JANSSON_INCLUDE_DIR})
target_link_libraries(krn_command_libraries INTERFACE ${MINIZIP_LIBRARY} ZLIB::ZLIB PNG::PNG JPEG::JPEG ${JANSSON_LIBRARY})

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(krn_command ${command_sources})
set_target_properties(krn_command PROPERTIES OUTPUT_NAME krn)
target_compile_options(krn_command PRIVATE ${product_warnings})
target_link_libraries(krn_command PRIVATE krn_static krn_command_libraries)
add_executable(krn::command ALIAS krn_command)

# `krn build` finds krn.h and libkrn.a from where the command lies: beside it here, and by these paths once installed.
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(krn_command PRIVATE
    KRN_HEADERS_FROM_COMMAND="${headers}" KRN_LIBRARIES_FROM_COMMAND="${libraries}")
configure_file(include/krn.h include/krn.h COPYONLY)
