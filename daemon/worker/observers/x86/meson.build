worker_sources += files('fault.c')
