report_sources += files(
  'bindings.c',
  'counts.c',
  'findings.c',
  'memory.c',
  'numa.c',
  'pages.c',
  'result.c',
  'usage.c',
)
