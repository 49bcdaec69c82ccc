report_sources += files('accesses.c', 'bounds.c', 'heap.c')
