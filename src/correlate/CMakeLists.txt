gpudoctor_component(correlate USES knowledge)
