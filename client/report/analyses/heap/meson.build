report_sources += files(
  'accesses.c',
  'bounds.c',
  'fine_bytes.c',
  'heap.c',
  'leaks.c',
  'suppressions.c',
  'unwritten/events.c',
  'unwritten/origins.c',
  'unwritten/runs.c',
  'unwritten/shadow.c',
  'unwritten/values.c',
  'usage.c',
)
