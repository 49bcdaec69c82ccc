report_sources += files('advice.c', 'costs.c', 'locality.c', 'simulate.c')
