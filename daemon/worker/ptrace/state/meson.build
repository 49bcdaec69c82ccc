worker_sources += files(
  'mappings.c',
  'maps.c',
  'procfs.c',
  'reports.c',
  'rseq.c',
  'space.c',
  'thread.c',
  'tracer.c',
)
