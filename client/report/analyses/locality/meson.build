report_sources += files('advice.c', 'costs.c', 'locality.c', 'paging.c', 'simulate.c')
