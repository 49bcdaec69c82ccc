trace_model = declare_dependency(
  link_with: static_library('trace-model', 'model.c', dependencies: [proto, cmocka]),
  dependencies: [proto, cmocka],
)

foreach name, needs : {'crowd': [], 'cut': report, 'faults': [], 'records': [], 'shapes': []}
  program = executable('test-proto-' + name, name + '.c', dependencies: [trace_model, needs])
  test('proto-' + name, program, suite: 'proto', timeout: 300)
endforeach
