# The TOML in knowledge/ is validated and turned into C++ here, so the program parses nothing when it starts.

file(GLOB embed_sources CONFIGURE_DEPENDS embed/*.cc)
add_executable(embed_knowledge ${embed_sources})
target_link_libraries(embed_knowledge PRIVATE sys)
target_compile_options(embed_knowledge PRIVATE -O0)

file(GLOB_RECURSE knowledge_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/knowledge/*.toml)
set(out ${PROJECT_BINARY_DIR}/generated/knowledge)
set(generated ${out}/causes.h ${out}/causes.cc ${out}/code_tables.cc ${out}/precedence.cc ${out}/products.cc)
file(MAKE_DIRECTORY ${out})
add_custom_command(
  OUTPUT ${generated}
  COMMAND embed_knowledge ${PROJECT_SOURCE_DIR}/knowledge ${out}
  DEPENDS embed_knowledge ${knowledge_files}
  COMMENT "Embedding knowledge/")

gpudoctor_component(knowledge USES model GENERATED ${generated})
target_include_directories(knowledge PUBLIC ${PROJECT_BINARY_DIR}/generated)
