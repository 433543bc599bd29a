# Most files are small, and would spend half their time parsing the standard library.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/empty.cc CONTENT "")
add_library(standard_headers OBJECT ${PROJECT_BINARY_DIR}/generated/empty.cc)
target_precompile_headers(standard_headers PRIVATE
  <algorithm> <array> <chrono> <deque> <functional> <map> <memory> <mutex> <optional> <set> <span> <string> <vector>)

# gpudoctor_component(NAME [USES target...] [GENERATED file...])
#
# Makes a static library of the .cc files in the current folder. USES lists all that it may call.
function(gpudoctor_component name)
  cmake_parse_arguments(ARG "" "" "USES;GENERATED" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${name} STATIC ${sources} ${ARG_GENERATED})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PUBLIC ${ARG_USES})
  target_precompile_headers(${name} REUSE_FROM standard_headers)
endfunction()
