report_sources += files(
  'drmemtrace.c',
  'export.c',
  'files.c',
  'sink.c',
  'text.c',
  'x86/champsim.c',
)
