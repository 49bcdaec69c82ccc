report_sources += files(
  'cache.c',
  'cold.c', 'directory.c',
  'hierarchy.c',
  'layout.c',
  'misses.c',
  'outer.c',
  'plan.c',
  'ranked.c',
  'setup.c',
  'store.c',
  'traffic.c',
)
