subdir('cache')
subdir('emit')
subdir('layout')
subdir('log')
subdir('plan')
subdir('scan')

worker_sources += files(
  'blocks.c',
  'context_switch.c',
  'hot_paths.c',
  'misses.c',
  'obstacles.c',
  'rare.c',
  'recovery.c',
  'sequences.c',
  'ticks.c',
  'translate.c',
)
