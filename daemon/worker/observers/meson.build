subdir('pages')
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
  'offload_details.c',
  'reads.c',
  'shapes.c',
  'strings.c',
  'suspended.c',
  'watches.c',
  'windows.c',
)
