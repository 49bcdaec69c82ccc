report_sources += files('diff.c', 'match.c')
