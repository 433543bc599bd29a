cmake_minimum_required(VERSION 3.22)
project(gpudoctor VERSION 0.1.0 LANGUAGES C CXX)

option(GPUDOCTOR_TESTS "Build the tests" OFF)
option(GPUDOCTOR_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/settings.cmake)
include(cmake/component.cmake)

add_subdirectory(src/text)
add_subdirectory(src/model)
add_subdirectory(src/sys)
add_subdirectory(src/knowledge)
add_subdirectory(src/visibility)
add_subdirectory(src/probe)
add_subdirectory(src/correlate)
add_subdirectory(src/checks)
add_subdirectory(src/report)
add_subdirectory(src/cli)

if(GPUDOCTOR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
