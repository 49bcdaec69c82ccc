x86_lib = static_library(
  'x86',
  'capstone.c',
  'capstone_operands.c',
  'data.c',
  'evaluate.c',
  'instruction.c',
  'operands.c',
  'plan.c',
  'registers.c',
  'state.c',
  'sum.c',
  'xsave.c',
  'zydis.c',
  'zydis_operands.c',
  'zydis_registers.c',
  dependencies: [common, capstone, zydis],
)
x86 = declare_dependency(link_with: x86_lib, dependencies: [common, capstone, zydis])
