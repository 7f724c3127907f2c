# Each target is a libFuzzer program under KRN_FUZZ, which scripts/fuzz sets. Otherwise it only replays files.
option(KRN_FUZZ "Link the fuzz targets with libFuzzer, which needs Clang" OFF)

get_target_property(command_sources krn_command SOURCES)
list(FILTER command_sources INCLUDE REGEX "/(formats|generate|image|literal|ndarray|notebook|npy|number|report|value)\\.c$")
add_library(fuzz_command OBJECT ${command_sources})
target_include_directories(fuzz_command SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR})
target_link_libraries(fuzz_command PUBLIC PNG::PNG ${JANSSON_LIBRARY})

foreach(target source npy values descriptors cache)
    add_executable(fuzz_${target} ${target}.c)
    if(KRN_FUZZ)
        target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
    else()
        target_sources(fuzz_${target} PRIVATE replay.c)
    endif()
endforeach()
if(KRN_FUZZ)
    target_sources(fuzz_source PRIVATE mutator.c)
endif()

target_link_libraries(fuzz_source PRIVATE krn_objects)
target_link_libraries(fuzz_descriptors PRIVATE krn_objects)
target_link_libraries(fuzz_cache PRIVATE krn_objects)
# The command's names may be the library's inner ones too, so these take the archive.
target_link_libraries(fuzz_npy PRIVATE fuzz_command krn_static)
target_link_libraries(fuzz_values PRIVATE fuzz_command krn_static)
