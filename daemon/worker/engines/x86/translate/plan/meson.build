worker_sources += files('plan.c')
