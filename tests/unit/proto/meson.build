trace_model = declare_dependency(
  link_with: static_library('trace-model', 'model.c', dependencies: [proto, cmocka]),
  dependencies: [proto, cmocka],
)

programs = {'crowd': [], 'cut': report, 'faults': [], 'messages': [], 'records': [], 'shapes': [], 'wire': []}
foreach name, needs : programs
  program = executable('test-proto-' + name, name + '.c', dependencies: [trace_model, needs])
  test('proto-' + name, program, suite: 'proto', timeout: 300)
endforeach
