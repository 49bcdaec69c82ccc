worker_sources += files('lone.c', 'marks.c', 'single.c', 'unfinished.c')
