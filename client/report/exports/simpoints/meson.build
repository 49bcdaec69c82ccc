report_sources += files('clusters.c', 'intervals.c', 'simpoints.c')
