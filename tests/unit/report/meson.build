executable('forge', 'forge.c', dependencies: report)

foreach name : ['cache', 'numa', 'reuse', 'sharing', 'topology']
  program = executable('test-report-' + name, name + '.c', dependencies: [cmocka, report])
  test('report-' + name, program, suite: 'report')
endforeach
