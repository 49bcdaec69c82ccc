#include "daemon/root/privilege.h"

#include <grp.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

typedef struct _cap_struct capability_state;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(capability_state, cap_free)

static bool is_permitted(cap_t state, cap_value_t capability)
{
	cap_flag_value_t value = CAP_CLEAR;

	cap_get_flag(state, capability, CAP_PERMITTED, &value);
	return value == CAP_SET;
}

/* With nothing inheritable, the kernel empties the ambient set too. */
static bool set_capabilities(uint64_t permitted, uint64_t effective, GError **error)
{
	g_autoptr(capability_state) before = cap_get_proc();
	g_autoptr(capability_state) wanted = cap_init();

	if (!before || !wanted)
		return fail_errno(error, "cannot read our capabilities");
	for (cap_value_t each = 0; each < cap_max_bits(); each++) {
		if (!(permitted & CAPABILITY(each)) || !is_permitted(before, each))
			continue;
		cap_set_flag(wanted, CAP_PERMITTED, 1, &each, CAP_SET);
		if (effective & CAPABILITY(each))
			cap_set_flag(wanted, CAP_EFFECTIVE, 1, &each, CAP_SET);
	}
	if (cap_set_proc(wanted) < 0)
		return fail_errno(error, "cannot set our capabilities");

	g_autoptr(capability_state) after = cap_get_proc();

	return (after && cap_compare(after, wanted) == 0) ||
	       fail(error, ERROR_FAILED, "our capabilities did not change");
}

bool capabilities_set_effective(uint64_t effective, GError **error)
{
	return set_capabilities(UINT64_MAX, effective, error);
}

bool capabilities_keep(uint64_t keep, GError **error)
{
	return set_capabilities(keep, 0, error);
}

/* Groups, then gids, then uids: each step needs the privilege that the next one gives up. */
static bool change_ids(const struct rights *rights, const GArray *groups, GError **error)
{
	const struct peer *peer = &rights->peer;

	if (setgroups(groups ? groups->len : 0, groups ? (gid_t *)groups->data : NULL) < 0 ||
	    setresgid(peer->gid, peer->gid, peer->gid) < 0 || prctl(PR_SET_KEEPCAPS, 1) < 0 ||
	    setresuid(rights->service_uid, peer->uid, rights->service_uid) < 0 ||
	    prctl(PR_SET_KEEPCAPS, 0) < 0)
		return fail_errno(error, "cannot take the ids of user %u", peer->uid);
	return getgroups(0, NULL) == (groups ? (int)groups->len : 0) ||
	       fail(error, ERROR_FAILED, "our groups did not change");
}

static bool check_ids(const struct rights *rights, GError **error)
{
	uid_t uids[3];
	gid_t gids[3];

	if (getresuid(&uids[0], &uids[1], &uids[2]) < 0 ||
	    getresgid(&gids[0], &gids[1], &gids[2]) < 0)
		return fail_errno(error, "cannot read our ids");
	for (int i = 0; i < 3; i++) {
		if (uids[i] != (i == 1 ? rights->peer.uid : rights->service_uid) ||
		    gids[i] != rights->peer.gid)
			return fail(error, ERROR_REFUSED,
				    "tracerd does not have the client's user and group ids, and "
				    "only a system daemon run by root can take them");
	}
	return true;
}

bool rights_drop(const struct rights *rights, const GArray *groups, uint64_t keep, GError **error)
{
	if (rights->server && geteuid() == 0 && !change_ids(rights, groups, error))
		return false;
	if (!check_ids(rights, error) || !capabilities_keep(keep, error))
		return false;
	/* Last, because a change of ids resets dumpable to fs.suid_dumpable. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return fail_errno(error, "cannot seal the process");
	return true;
}
