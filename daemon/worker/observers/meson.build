subdir('x86')

worker_sources += files(
  'allocation_stops.c',
  'allocations.c',
  'backtrace.c',
  'call_stack.c',
  'census.c',
  'crash.c',
  'filter.c',
  'modules.c',
  'numa.c',
  'placement.c',
  'suspended.c',
  'watches.c',
  'windows.c',
)
