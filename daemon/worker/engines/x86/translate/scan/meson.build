worker_sources += files('scan.c')
