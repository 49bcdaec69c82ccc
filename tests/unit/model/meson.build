test('model-heap', executable('test-model-heap', 'heap.c', dependencies: [cmocka, model]), suite: 'model')
