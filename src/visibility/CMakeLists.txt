gpudoctor_component(visibility USES knowledge)
