subdir('x86')

worker_sources += files(
  'allocation_stops.c',
  'allocations.c',
  'backtrace.c',
  'call_stack.c',
  'census.c',
  'crash.c',
  'filter.c',
  'kernel_accesses.c',
  'later_census.c',
  'leaks.c',
  'library_calls.c',
  'modules.c',
  'numa.c',
  'offload_details.c',
  'placement.c',
  'reads.c',
  'strings.c',
  'suspended.c',
  'watches.c',
  'windows.c',
)
