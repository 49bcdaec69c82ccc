worker_sources += files('aim.c', 'breakpoint.c', 'precise.c', 'sample.c', 'timer.c')
