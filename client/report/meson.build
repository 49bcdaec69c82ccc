report_sources = files(
  'analyses.c',
  'check.c',
  'counts/result.c',
  'counts/tally.c',
  'cut/copy.c',
  'cut/cut.c',
  'dump/dump.c',
  'dump/events.c',
  'dump/lines.c',
  'flow.c',
  'job.c',
  'memory.c',
  'merge.c',
  'names.c',
  'object_names.c',
  'objects.c',
  'output.c',
  'pass.c',
  'places.c',
  'progress.c',
  'report.c',
  'spaces.c',
  'trace.c',
)

report_needs = [common, symbols, x86, math, dependency('libseccomp')]
report_lib = static_library('report', report_sources, dependencies: report_needs)
report = declare_dependency(link_with: report_lib, dependencies: report_needs)
