report_sources += files('ranking.c', 'ranks.c', 'summary.c')
