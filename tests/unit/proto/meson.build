trace_model = declare_dependency(
  link_with: static_library('trace-model', 'model.c', dependencies: [proto, cmocka]),
  dependencies: [proto, cmocka],
)

programs = {'crowd': [], 'cut': report, 'faults': [], 'messages': [], 'records': [], 'shapes': [], 'wire': []}
foreach name, needs : programs
  program = executable('test-proto-' + name, name + '.c', dependencies: [trace_model, needs])
  suites = name in ['cut', 'faults', 'records'] ? ['proto', 'threaded'] : ['proto']
  test('proto-' + name, program, suite: suites, timeout: 300)
endforeach
