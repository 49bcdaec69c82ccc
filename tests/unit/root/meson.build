foreach name : ['config', 'ledger', 'sandbox']
  program = executable('test-root-' + name, name + '.c', dependencies: [server, cmocka])
  test('root-' + name, program, args: files('../../../daemon/systemd/tracerd.conf'), suite: 'root')
endforeach

program = executable(
  'test-root-broker', 'broker.c', puppet,
  link_args: '-Wl,--wrap=perf_event_open_thread,--wrap=ptrace,--wrap=read_ptrace_scope',
  dependencies: [server, cmocka],
)
test('root-broker', program, suite: 'root')
