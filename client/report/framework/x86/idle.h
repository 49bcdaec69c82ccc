/* What an instruction says about a loop that it is in. */
#pragma once

#include "proto/tracerd.h"

#include <stdbool.h>

/* The CPU's hint that this is a spin loop. */
static inline bool is_pause(const struct tracerd_instruction *instruction)
{
	return instruction->length == 2 && instruction->bytes[0] == 0xf3 &&
	       instruction->bytes[1] == 0x90;
}

/* It only moves, compares or branches: a loop of these ends only if someone else writes. */
bool computes_nothing(const struct tracerd_instruction *instruction);
