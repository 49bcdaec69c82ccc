worker_sources += files('rings.c')
