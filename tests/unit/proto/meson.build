trace_model = declare_dependency(
  link_with: static_library('trace-model', 'model.c', dependencies: [proto, cmocka]),
  dependencies: [proto, cmocka],
)

programs = {'crowd': [], 'cut': report, 'faults': [], 'messages': [], 'records': [], 'shapes': [], 'wire': []}
threaded = []
foreach name, needs : programs
  program = executable('test-proto-' + name, name + '.c', dependencies: [trace_model, needs])
  suites = ['proto']
  if name in ['cut', 'faults', 'records']
    suites += 'threaded'
    threaded += program
  endif
  test('proto-' + name, program, suite: suites, timeout: 300)
endforeach
