x86 = declare_dependency(dependencies: [common, capstone, zydis])
