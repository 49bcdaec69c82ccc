worker_sources += files('stub.c')
