worker_sources += files('marked_runs.c', 'rings.c')
