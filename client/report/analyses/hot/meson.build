report_sources += files('cells.c', 'result.c')
