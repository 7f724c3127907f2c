# The Python package. pip builds it into a wheel; any other build leaves it in python/, ready for PYTHONPATH.

if(KRN_PYTHON)
    set(Python_EXECUTABLE ${KRN_PYTHON})
endif()
if(SKBUILD)
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
else()
    find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND)
    return()
endif()

file(GLOB extension_sources CONFIGURE_DEPENDS python/native/*.c)
add_library(krn_python MODULE ${extension_sources})
target_compile_options(krn_python PRIVATE ${product_warnings})
set(package ${PROJECT_BINARY_DIR}/python/krn)
# One binary serves every later Python through the limited API, which a free-threaded Python does not have.
execute_process(
    COMMAND ${Python_EXECUTABLE} -c
        "from sysconfig import get_config_var as get; print(get('EXT_SUFFIX') if get('Py_GIL_DISABLED') else '')"
    OUTPUT_VARIABLE extension_suffix OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT extension_suffix)
    set(extension_suffix .abi3.so)
    target_compile_definitions(krn_python PRIVATE Py_LIMITED_API=0x030A0000)
endif()
set_target_properties(krn_python PROPERTIES
    OUTPUT_NAME _native PREFIX "" SUFFIX ${extension_suffix} LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(krn_python PRIVATE krn_static Python::Module)
# The process may hold another libkrn, such as that of a library from `krn build`.
target_link_options(krn_python PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
    # Python's users get NVRTC from NVIDIA's wheels or from conda, and neither is on the loader's path.
    set_target_properties(krn_python PROPERTIES
        INSTALL_RPATH "$ORIGIN/../nvidia/cu13/lib;$ORIGIN/../nvidia/cuda_nvrtc/lib;$ORIGIN/../../..")
    install(TARGETS krn_python DESTINATION krn)
    install(FILES python/krn_redirect.pth DESTINATION .)
    return()
endif()

file(MAKE_DIRECTORY ${package})
file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/krn python/krn/*.py python/krn/cuda)
foreach(part IN LISTS parts)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/krn/${part} ${package}/${part} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/_krn_redirect ${PROJECT_BINARY_DIR}/python/_krn_redirect SYMBOLIC)

# pytest finds `--krn` through a package's metadata, which pip would write from pyproject.toml.
set(metadata ${PROJECT_BINARY_DIR}/python/krn.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: krn\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[pytest11]\nkrn = _krn_redirect.pytest_plugin\n")
