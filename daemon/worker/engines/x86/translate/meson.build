subdir('cache')
subdir('emit')
subdir('layout')
subdir('log')
subdir('plan')
subdir('scan')

worker_sources += files(
  'ahead.c',
  'bell.c',
  'blocks.c',
  'bursts.c',
  'context_switch.c',
  'direct.c',
  'hot_paths.c',
  'live_source.c',
  'misses.c',
  'obstacles.c',
  'rare.c',
  'recovery.c',
  'rests.c',
  'sequences.c',
  'spacing.c',
  'ticks.c',
  'translate.c',
)
