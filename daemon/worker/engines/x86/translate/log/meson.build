worker_sources += files('rings.c', 'segment.c')
