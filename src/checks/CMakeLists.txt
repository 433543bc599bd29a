gpudoctor_component(checks USES correlate visibility)
