foreach name : ['code', 'event', 'records', 'pmu']
  program = executable('test-perf-' + name, name + '.c', dependencies: [worker, cmocka])
  test('perf-' + name, program, suite: 'perf')
endforeach
