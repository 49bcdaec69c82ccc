worker_sources += files('lone.c', 'marks.c', 'single.c', 'step_data.c', 'unfinished.c')
