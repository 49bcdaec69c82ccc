proto = declare_dependency(include_directories: top, dependencies: [glib, jansson, threads, zstd])
