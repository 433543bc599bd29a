gpudoctor_component(explain USES checks import scan)
