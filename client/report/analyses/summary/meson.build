report_sources += files('ranking.c', 'summary.c')
