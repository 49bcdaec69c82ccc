daemon_common_lib = static_library(
  'daemon-common',
  'channel.c',
  'perf_event.c',
  'pmu.c',
  'probe.c',
  'rights.c',
  'sequence.c',
  dependencies: proc,
)
daemon_common = declare_dependency(link_with: daemon_common_lib, dependencies: proc)
