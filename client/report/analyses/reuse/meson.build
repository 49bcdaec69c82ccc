report_sources += files('distances.c', 'reuse.c')
