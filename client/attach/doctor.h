#pragma once

#include "client/attach/cli/options.h"

/* Prints which modes work here, and how to enable the rest. False if none does. */
bool doctor_run(const struct options *options);
