worker_sources += files('code.c', 'observed.c', 'sites.c')
