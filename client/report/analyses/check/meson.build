report_sources += files('check.c')
