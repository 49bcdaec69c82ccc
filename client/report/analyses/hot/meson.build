report_sources += files('cells.c', 'live.c', 'result.c')
