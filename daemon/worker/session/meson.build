worker_sources += files('engines.c', 'list.c', 'worker.c')
