worker_sources += files('step.c')
