report_sources += files('phases.c', 'split.c')
