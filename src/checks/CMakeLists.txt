gpudoctor_component(checks USES correlate scan visibility)
