subdir('common')
subdir('worker')
subdir('root')
subdir('systemd')

server = declare_dependency(dependencies: [root, worker_host])
worker_lib = static_library('worker', worker_sources, dependencies: [worker_host, x86, math, xxhash])
worker = declare_dependency(link_with: worker_lib, dependencies: [server, x86, math, xxhash])

tracerd = executable('tracerd', 'root/main.c', dependencies: worker, install: true)
