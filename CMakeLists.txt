cmake_minimum_required(VERSION 3.18)
project(krn VERSION 0.1.0 LANGUAGES C)

option(KRN_WERROR "Treat warnings as errors" OFF)
option(KRN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(KRN_TESTS "Build the tests, which need cmocka" ON)
option(KRN_PORTABLE_COMMAND "Link libpng and Jansson statically, so that the command runs where they are missing" OFF)

include(GNUInstallDirs)
include(cmake/flags.cmake)
include(cmake/library.cmake)
include(cmake/programs.cmake)

if(KRN_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
