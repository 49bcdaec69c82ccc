#include "daemon/common/rights.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * glibc's wrapper would change every thread. Both uids are ones that we hold, so this fails only
 * without memory, and then the call in between is denied or the user can signal us: no one gains.
 */
static void set_real_uid(const struct rights *rights, uid_t uid)
{
	int saved = errno;

	if (rights->service_uid != rights->peer.uid)
		syscall(SYS_setresuid, uid, -1, -1);
	errno = saved;
}

void rights_borrow_real_uid(const struct rights *rights)
{
	set_real_uid(rights, rights->peer.uid);
}

void rights_return_real_uid(const struct rights *rights)
{
	set_real_uid(rights, rights->service_uid);
}
