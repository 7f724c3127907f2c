# cmake --install, and a Debian package through CPack. Every installed path is relative, so the prefix may be moved.

include(CMakePackageConfigHelpers)

set_target_properties(krn_static PROPERTIES EXPORT_NAME static)
set_target_properties(krn_command PROPERTIES EXPORT_NAME command)
install(TARGETS krn krn_static krn_command EXPORT krn)
install(FILES include/krn.h include/krn.hpp TYPE INCLUDE)
install(FILES docs/krn.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC PATTERN krn.1 EXCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/krn)
install(EXPORT krn NAMESPACE krn:: FILE krnTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(krnConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/krnConfig.cmake cmake/krn_add_kernels.cmake ${PROJECT_BINARY_DIR}/krnConfigVersion.cmake
    DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/krn.pc.in krn.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/krn.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The krn project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ocl-icd-libopencl1, pocl-opencl-icd | opencl-icd")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libclang-dev, gcc | c-compiler")
include(CPack)
