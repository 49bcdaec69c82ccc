/* For programs that do wrong on purpose. */
#pragma once

#include "target.h"

// clang-format off
#define SCENARIO(name) {#name, name}
// clang-format on

/* The compiler must neither see the misuse nor optimise it away. */
APART __attribute__((unused)) static char *hide(void *pointer)
{
	return pointer;
}
