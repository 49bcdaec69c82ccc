report_sources += files(
  'decoder_thread.c',
  'job.c',
  'numalize.c',
  'options.c',
  'output.c',
  'pass.c',
  'progress.c',
  'report.c',
  'results.c',
  'trace.c',
  'x86/names.c',
)
