report_sources += files('bbv.c')
