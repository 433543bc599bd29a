gpudoctor_component(model USES text)
