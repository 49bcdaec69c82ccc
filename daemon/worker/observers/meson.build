subdir('x86')

worker_sources += files(
  'allocation_stops.c',
  'allocations.c',
  'backtrace.c',
  'call_stack.c',
  'crash.c',
  'filter.c',
  'modules.c',
  'numa.c',
  'placement.c',
  'watches.c',
  'windows.c',
)
