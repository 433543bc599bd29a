gpudoctor_component(job USES cluster explain report Threads::Threads)
