worker_sources += files('aim.c', 'breakpoint.c', 'pending.c', 'precise.c', 'sample.c', 'timer.c')
