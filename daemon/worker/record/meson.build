worker_sources += files('lives.c', 'recorder.c', 'syscalls.c')
