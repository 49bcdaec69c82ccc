executable('forge', 'forge.c', dependencies: report)

foreach name : ['cache', 'numa', 'reuse', 'sharing', 'topology']
  program = executable('test-report-' + name, name + '.c', dependencies: [cmocka, report])
  suites = ['report']
  if name == 'cache'
    suites += 'threaded'
    threaded += program
  endif
  test('report-' + name, program, suite: suites)
endforeach
