program = executable(
  'test-host-gate', 'gate.c', puppet,
  link_args: '-Wl,--wrap=perf_event_open_thread,--wrap=pidfd_open,--wrap=ptrace,--wrap=read_ptrace_scope',
  dependencies: [server, cmocka],
)
test('host-gate', program, suite: 'host')
