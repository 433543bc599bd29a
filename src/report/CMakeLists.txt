gpudoctor_component(report USES sys)
