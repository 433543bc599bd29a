# Static, as each shared library would add to the start of every command.
function(find_static_libraries result)
  foreach(name IN LISTS ARGN)
    find_library(STATIC_${name} NAMES lib${name}.a ${name} REQUIRED)
    list(APPEND found ${STATIC_${name}})
  endforeach()
  set(${result} ${found} PARENT_SCOPE)
endfunction()
find_static_libraries(matching hs_runtime re2)
find_static_libraries(unpacking archive z lzma zstd bz2 nettle)
find_library(VECTORSCAN_COMPILER hs REQUIRED)

# Compiling the keywords takes longer than a whole check may, so the build does it.
add_executable(embed_signatures embed/main.cc signature_file.cc pattern.cc ../knowledge/embed/source.cc)
target_link_libraries(embed_signatures PRIVATE knowledge sys ${VECTORSCAN_COMPILER} ${STATIC_re2})
target_compile_options(embed_signatures PRIVATE -O0)

file(GLOB signature_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/knowledge/signatures/*.toml)
set(out ${PROJECT_BINARY_DIR}/generated/scan)
file(MAKE_DIRECTORY ${out})
add_custom_command(
  OUTPUT ${out}/signatures.cc
  COMMAND embed_signatures ${PROJECT_SOURCE_DIR}/knowledge ${out}
  DEPENDS embed_signatures ${signature_files}
  COMMENT "Embedding knowledge/signatures/")

gpudoctor_component(scan USES knowledge sys ${matching} ${unpacking} GENERATED ${out}/signatures.cc)
