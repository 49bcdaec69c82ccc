report_sources += files(
  'champsim.c',
  'drmemtrace.c',
  'export.c',
  'files.c',
  'sink.c',
  'text.c',
)
