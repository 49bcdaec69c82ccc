/* The seccomp allow lists. */
#pragma once

#include "common/error.h"

enum role {
	ROLE_SERVER = 1,
	ROLE_WORKER = 2,
	ROLE_BROKER = 4,
};

/* Call it while there is one thread. Sets no_new_privs. */
bool sandbox_enter(enum role role, GError **error);
