/* Words for the numbers in a trace. */
#pragma once

#include "client/model/x86/syscall_names.h"

/* "read", "thread_start" and so on; NULL for a kind that is newer than we are. */
const char *kind_name(unsigned kind);
/* As "vgatherdps", without prefixes. */
const char *mnemonic_of(const struct tracerd_instruction *instruction);
