report_sources += files('names.c')
