foreach name : ['config', 'ledger', 'perf_event', 'sandbox', 'wire']
  program = executable('test-server-' + name, name + '.c', dependencies: [server, cmocka])
  test('server-' + name, program, args: files('../../../daemon/systemd/tracerd.conf'), suite: 'server')
endforeach

program = executable(
  'test-server-gate', 'gate.c',
  link_args: '-Wl,--wrap=ptrace,--wrap=pidfd_open',
  dependencies: [server, cmocka],
)
test('server-gate', program, suite: 'server')
