report_sources += files(
  'cache.c',
  'hierarchy.c',
  'holders.c',
  'layout.c',
  'misses.c',
  'plan.c',
  'store.c',
)
