report_sources += files('copy.c', 'cut.c')
