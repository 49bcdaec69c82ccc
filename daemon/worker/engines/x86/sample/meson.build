worker_sources += files('aim.c', 'breakpoint.c', 'precise.c', 'proof.c', 'sample.c', 'timer.c')
