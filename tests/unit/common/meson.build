foreach name : ['bpf', 'escape', 'quantity']
  program = executable('test-common-' + name, name + '.c', dependencies: [common, cmocka, dependency('libseccomp')])
  test('common-' + name, program, suite: 'common')
endforeach
