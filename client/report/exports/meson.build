report_sources += files(
  'callgrind.c',
  'drmemtrace.c',
  'export.c',
  'exporter.c',
  'files.c',
  'memory.c',
  'pprof.c',
  'profile.c',
  'sink.c',
  'text.c',
  'x86/champsim.c',
)
