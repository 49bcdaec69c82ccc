program = executable('test-server-rings', 'rings.c', dependencies: [worker, cmocka])
test('server-rings', program, suite: 'server')
