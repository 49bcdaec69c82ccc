report_sources += files('dump.c', 'events.c', 'lines.c')
