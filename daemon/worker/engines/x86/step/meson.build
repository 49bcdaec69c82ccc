worker_sources += files('breakpoints.c', 'step.c', 'stepper.c')
