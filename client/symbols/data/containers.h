/* Knows the standard libraries' containers, so that a path reads v[] and not v._M_impl._M_start[].
 */
#pragma once

#include "client/symbols/data/types.h"

/* Takes the names from a library's own members, and tells its pointers their roles. */
void container_recognise(struct type *record);
