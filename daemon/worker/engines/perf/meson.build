worker_sources += files('collector.c', 'event.c', 'record.c', 'ring.c', 'stacks.c')
