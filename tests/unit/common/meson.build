foreach name : ['escape', 'quantity']
  program = executable('test-common-' + name, name + '.c', dependencies: [common, cmocka])
  test('common-' + name, program, suite: 'common')
endforeach
