report_sources += files('result.c', 'tally.c')
