# find_package(krn) gives krn::krn, krn::static, krn::command and krn_add_kernels().
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/krnTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/krn_add_kernels.cmake)
