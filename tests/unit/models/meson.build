foreach name : ['cache', 'heap', 'numa', 'reuse', 'sharing', 'topology']
  test(name, executable(name, name + '.c', dependencies: [cmocka, report]), suite: 'models')
endforeach
