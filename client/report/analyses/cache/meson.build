report_sources += files(
  'cache.c',
  'directory.c',
  'hierarchy.c',
  'layout.c',
  'misses.c',
  'plan.c',
  'store.c',
)
