gpudoctor_component(lookup USES knowledge scan)

add_executable(write_reference EXCLUDE_FROM_ALL main.cc)
target_link_libraries(write_reference PRIVATE lookup sys)
add_custom_target(reference COMMAND write_reference ${PROJECT_SOURCE_DIR}/docs/causes.md)
