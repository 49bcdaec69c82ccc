executable('forge', 'forge.c', dependencies: report)
