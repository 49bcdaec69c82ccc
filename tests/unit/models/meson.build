foreach name : ['topology']
  test(name, executable(name, name + '.c', dependencies: [cmocka, common]), suite: 'models')
endforeach
