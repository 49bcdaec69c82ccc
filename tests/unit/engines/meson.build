foreach name : ['code', 'event', 'plan', 'pmu', 'records', 'rings']
  program = executable('test-engines-' + name, name + '.c', dependencies: [worker, cmocka])
  test('engines-' + name, program, suite: 'engines')
endforeach
