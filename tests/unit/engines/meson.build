foreach name : ['code', 'event', 'plan', 'pmu', 'records', 'rings', 'spacing']
  program = executable('test-engines-' + name, name + '.c', dependencies: [worker, cmocka])
  test('engines-' + name, program, suite: 'engines')
endforeach

# For tests/e2e/engines/test_precise.py.
executable(
  'tracerd-mock-pmu', 'mock_pmu.c', meson.project_source_root() / 'daemon/root/main.c',
  link_args: '-Wl,--wrap=mmap64,--wrap=pmu_of_host,--wrap=proc_read,--wrap=perf_event_open_thread,--wrap=record_parse_sample',
  dependencies: worker,
)
