report_sources += files(
  'coherence.c',
  'contention.c',
  'findings.c',
  'habits.c',
  'homes.c',
  'matrix.c',
  'sharing.c',
  'verdicts.c',
)
