# libFuzzer comes with Clang. scripts/fuzz configures a build for it.
if(GPUDOCTOR_FUZZ)
  foreach(name prefix scan)
    add_executable(${name}_fuzzer ${name}_fuzzer.cc)
    target_link_libraries(${name}_fuzzer PRIVATE scan correlate)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
