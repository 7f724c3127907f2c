add_library(mishap MODULE mishap.c)
set_target_properties(mishap PROPERTIES C_VISIBILITY_PRESET default)
target_compile_options(mishap PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_libraries(mishap PRIVATE ${CMAKE_DL_LIBS})
