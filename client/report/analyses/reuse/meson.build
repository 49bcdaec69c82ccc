report_sources += files('censored.c', 'distances.c', 'reuse.c')
