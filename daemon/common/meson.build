daemon_common_needs = [proc, dependency('libcap')]
daemon_common_lib = static_library(
  'daemon-common',
  'channel.c',
  'perf_event.c',
  'pmu.c',
  'probe.c',
  'rights.c',
  dependencies: daemon_common_needs,
)
daemon_common = declare_dependency(link_with: daemon_common_lib, dependencies: daemon_common_needs)
