foreach name : ['config', 'ledger', 'perf_event', 'sandbox', 'wire']
  program = executable('test-server-' + name, name + '.c', dependencies: [server, cmocka])
  test('server-' + name, program, args: files('../../../daemon/systemd/tracerd.conf'), suite: 'server')
endforeach

wrapped_functions = {
  'broker': ['perf_event_open_thread', 'ptrace', 'read_ptrace_scope'],
  'gate': ['perf_event_open_thread', 'pidfd_open', 'ptrace', 'read_ptrace_scope'],
}
foreach name, functions : wrapped_functions
  program = executable(
    'test-server-' + name, name + '.c', 'puppet.c',
    link_args: '-Wl,--wrap=' + ',--wrap='.join(functions),
    dependencies: [server, cmocka],
  )
  test('server-' + name, program, suite: 'server')
endforeach

program = executable('test-server-rings', 'rings.c', dependencies: [worker, cmocka])
test('server-rings', program, suite: 'server')
