# Settings that hold for every target.

if(NOT CMAKE_BUILD_TYPE AND is_top_level)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Release or Debug" FORCE)
elseif(NOT CMAKE_BUILD_TYPE)
    add_compile_options(-O2)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Programs find libkrn.so by a relative path, so a build folder may be moved.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_definitions(_GNU_SOURCE)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
add_compile_options(-Wall -Wextra)

# For the library, the command and the Python package.
set(product_warnings -Wcast-qual)

if(KRN_WERROR)
    add_compile_options(-Werror)
endif()

if(KRN_SANITIZE STREQUAL thread)
    add_compile_options(-fsanitize=thread -O1 -g1)
    add_link_options(-fsanitize=thread)
elseif(KRN_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g)
    add_link_options(-fsanitize=address,undefined)
endif()
