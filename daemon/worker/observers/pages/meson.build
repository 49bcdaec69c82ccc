worker_sources += files('numa.c', 'physical.c', 'placement.c')
