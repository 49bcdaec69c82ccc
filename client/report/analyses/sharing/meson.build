report_sources += files(
  'coherence.c',
  'contention.c',
  'matrix.c',
  'sharing.c',
  'verdicts.c',
)
