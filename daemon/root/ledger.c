#include "daemon/root/ledger.h"

#include "common/quantity.h"

#include <sys/mman.h>
#include <unistd.h>

struct ledger *ledger_new(GError **error)
{
	struct ledger *ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (ledger == MAP_FAILED || madvise(ledger, sizeof(*ledger), MADV_DONTFORK) < 0) {
		fail_errno(error, "cannot allocate the table of connections");
		return NULL;
	}
	madvise(ledger, sizeof(*ledger), MADV_NOHUGEPAGE);
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	if (ledger)
		munmap(ledger, sizeof(*ledger));
}

void ledger_trim(struct ledger *ledger)
{
	size_t page = getpagesize();
	size_t used = (char *)&ledger->sessions[ledger->session_end] - (char *)ledger;
	size_t kept = (used + page - 1) / page * page;

	if (kept < sizeof(*ledger))
		madvise((char *)ledger + kept, sizeof(*ledger) - kept, MADV_DONTNEED);
}

bool bucket_take(struct bucket *bucket, double per_second, double burst)
{
	int64_t now = g_get_monotonic_time();
	double refill = (double)(now - bucket->updated_at) / G_USEC_PER_SEC * per_second;

	bucket->updated_at = now;
	bucket->spent = MAX(bucket->spent - refill, 0);
	if (bucket->spent + 1 > burst)
		return false;
	bucket->spent++;
	return true;
}

/* Once the table is full, the user who has been away longest is forgotten. */
struct account *ledger_account(struct ledger *ledger, uid_t uid)
{
	struct account *account = ledger->accounts, *oldest = account;
	struct account *end = account + ledger->account_end;

	for (; account < end && account->uid != uid; account++) {
		if (account->last_seen < oldest->last_seen)
			oldest = account;
	}
	if (account == end) {
		account = ledger->account_end < MAX_ACCOUNTS
				  ? &ledger->accounts[ledger->account_end++]
				  : oldest;
		*account = (struct account){.uid = uid};
	}
	account->last_seen = g_get_monotonic_time();
	return account;
}

/* An administrator can always connect, to see who has taken the rest. */
static bool check_room(const struct ledger *ledger, const struct config *config,
		       const struct peer *peer, enum resource resource, uint64_t more,
		       GError **error)
{
	uint64_t by_user = more, by_all = more;

	for (size_t i = 0; i < ledger->session_end; i++) {
		const struct session *session = &ledger->sessions[i];

		by_all += session->used[resource];
		by_user += session->peer.uid == peer->uid ? session->used[resource] : 0;
	}
	bool own = by_user > config->per_user[resource];

	if (!own && (by_all <= config->total[resource] ||
		     (peer->administrator && resource == RESOURCE_CONNECTIONS)))
		return true;

	uint64_t most = own ? config->per_user[resource] : config->total[resource];
	g_autofree char *limit =
		resource == RESOURCE_MEMORY ? format_size(most) : format_count(most);

	return fail(error, ERROR_REFUSED,
		    "%s reached the limit on %s (%s); wait for a trace to end, or ask the "
		    "administrator to raise %s%s in tracerd.conf",
		    own ? "you have" : "this tracerd has", resource_name(resource), limit,
		    resource_name(resource), own ? "_per_user" : "");
}

struct session *ledger_open_session(struct ledger *ledger, const struct config *config,
				    const struct peer *peer, GError **error)
{
	size_t slot = 0;

	if (!check_room(ledger, config, peer, RESOURCE_CONNECTIONS, 1, error))
		return NULL;
	while (slot < ledger->session_end && ledger->sessions[slot].server)
		slot++;
	if (slot == MAX_CONNECTIONS) {
		fail(error, ERROR_REFUSED,
		     "tracerd has %d connections, which is all that it can hold", MAX_CONNECTIONS);
		return NULL;
	}
	ledger->session_end = MAX(ledger->session_end, slot + 1);
	ledger->sessions[slot] = (struct session){
		.peer = *peer,
		.used[RESOURCE_CONNECTIONS] = 1,
		.connected_at = g_get_monotonic_time(),
		.socket = -1,
	};
	return &ledger->sessions[slot];
}

void ledger_close_session(struct ledger *ledger, struct session *session)
{
	*session = (struct session){0};
	while (ledger->session_end > 0 && !ledger->sessions[ledger->session_end - 1].server)
		ledger->session_end--;
}

struct session *ledger_find_child(struct ledger *ledger, pid_t pid)
{
	for (size_t i = 0; i < ledger->session_end; i++) {
		if (ledger->sessions[i].worker == pid || ledger->sessions[i].broker == pid)
			return &ledger->sessions[i];
	}
	return NULL;
}

bool ledger_claim(struct ledger *ledger, const struct config *config, struct session *session,
		  enum resource resource, uint64_t amount, GError **error)
{
	uint64_t held = session->used[resource];

	if (amount > held &&
	    !check_room(ledger, config, &session->peer, resource, amount - held, error))
		return false;
	session->used[resource] = amount;
	return true;
}

/*
 * The largest trace of a user, or of all if that is NULL, if together they are over the limit. So a
 * small trace does not pay for another's appetite.
 */
static struct session *hog_of(struct ledger *ledger, const struct peer *user, uint64_t limit)
{
	struct session *largest = NULL;
	uint64_t sum = 0;

	for (size_t i = 0; i < ledger->session_end; i++) {
		struct session *each = &ledger->sessions[i];

		/* One that has been told to end is as good as gone. */
		if (!each->target || !each->worker || each->over_memory ||
		    (user && each->peer.uid != user->uid))
			continue;
		sum += each->used[RESOURCE_MEMORY];
		if (!largest || each->used[RESOURCE_MEMORY] > largest->used[RESOURCE_MEMORY])
			largest = each;
	}
	return sum > limit ? largest : NULL;
}

struct session *ledger_memory_hog(struct ledger *ledger, const struct config *config,
				  const struct session *session)
{
	struct session *own = hog_of(ledger, &session->peer, config->per_user[RESOURCE_MEMORY]);

	return own ?: hog_of(ledger, NULL, config->total[RESOURCE_MEMORY]);
}
