gpudoctor_component(sys USES model ${CMAKE_DL_LIBS} Threads::Threads)
