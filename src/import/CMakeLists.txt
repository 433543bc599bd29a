gpudoctor_component(import USES knowledge)
