engines = '../../../daemon/engines/'
sources = {
  'code': files(engines + 'perf/code.c'),
  'records': files(engines + 'perf/record.c', engines + 'perf/ring.c', engines + 'sample/precise.c'),
  'pmu': [],
}

foreach name, parts : sources
  program = executable('test-perf-' + name, name + '.c', parts, dependencies: [server, x86, cmocka])
  test('perf-' + name, program, suite: 'perf')
endforeach
