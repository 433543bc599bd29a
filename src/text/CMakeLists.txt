gpudoctor_component(text)
