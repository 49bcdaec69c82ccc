/* Finds the blocks that nothing points to. Every aligned word is taken for a pointer if it can be
 * one. */
#pragma once

#include "client/attach/leaks/roots.h"
#include "proto/leaks.h"

/* struct unreached_block, by address. NULL if the remote's budget was too small to find out. */
GArray *leaks_find(const struct held_process *process);
