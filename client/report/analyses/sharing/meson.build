report_sources += files(
  'coherence.c',
  'contention.c',
  'findings.c',
  'homes.c',
  'matrix.c',
  'sharing.c',
  'verdicts.c',
  'writers.c',
)
