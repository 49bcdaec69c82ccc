x86_test_support = static_library('x86-test-support', 'cpu.c', 'support.c', dependencies: [x86, cmocka])

foreach name : ['agreement', 'cases', 'hardware', 'instruction', 'plan']
  program = executable(
    'test-x86-' + name, name + '.c',
    link_with: x86_test_support,
    dependencies: [x86, cmocka],
  )
  test('x86-' + name, program, args: files('cases.tsv'), suite: 'x86', timeout: 300)
endforeach
