report_sources += files(
  'callgrind.c',
  'drmemtrace.c',
  'export.c',
  'files.c',
  'pprof.c',
  'profile.c',
  'sink.c',
  'text.c',
  'x86/champsim.c',
)
