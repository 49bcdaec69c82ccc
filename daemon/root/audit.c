#include "daemon/root/audit.h"

#include "common/escape.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#define REFUSALS_PER_SECOND 1
#define REFUSAL_BURST 30

void log_line(int priority, const char *format, ...)
{
	g_autoptr(GString) line = g_string_new(NULL);
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (g_log_writer_is_journald(STDERR_FILENO))
		g_string_printf(line, "<%d>", priority);
	else
		g_string_assign(line, priority == LOG_WARNING ? "tracerd: warning: " : "tracerd: ");
	append_escaped_text(line, text);
	fputs(g_string_append_c(line, '\n')->str, stderr);
}

/* Text from a worker must not pass for further fields. */
static char *quotable(const char *text)
{
	return g_strdelimit(g_strdup(text), "\"", '\'');
}

static char *describe(const struct session *session)
{
	return g_strdup_printf("uid=%u client=%d worker=%d target=%d mode=%s", session->peer.uid,
			       session->peer.pid, session->worker, session->target,
			       trace_mode_name(session->mode));
}

void audit_start(const struct session *session)
{
	g_autofree char *trace = describe(session);

	log_line(LOG_INFO, "start %s", trace);
}

void audit_also(const struct session *session, pid_t target)
{
	log_line(LOG_INFO, "also uid=%u worker=%d target=%d", session->peer.uid, session->worker,
		 target);
}

void audit_end(const struct session *session, int wait_status)
{
	static const char *const brokers[] = {"none", "yama", "perf", "yama,perf"};
	g_autofree char *trace = describe(session);
	g_autofree char *outcome =
		WIFSIGNALED(wait_status)
			? g_strdup_printf("the worker died of signal %d", WTERMSIG(wait_status))
			: quotable(*session->outcome ? session->outcome : "the worker failed");

	log_line(WIFSIGNALED(wait_status) ? LOG_ERR : LOG_INFO,
		 "end %s broker=%s bytes=%" PRIu64 " outcome=\"%s\"", trace,
		 brokers[session->used_yama_broker + 2 * session->used_perf_broker], session->bytes,
		 outcome);
}

bool audit_refusal(struct ledger *ledger, const struct peer *peer, pid_t target,
		   enum trace_mode mode, const char *reason)
{
	struct account *account = ledger_account(ledger, peer->uid);

	if (!bucket_take(&account->refusals, REFUSALS_PER_SECOND, REFUSAL_BURST)) {
		account->unlogged_refusals++;
		return false;
	}

	g_autofree char *why = quotable(reason);
	g_autofree char *request =
		target ? g_strdup_printf(" target=%d mode=%s", target, trace_mode_name(mode))
		       : NULL;

	log_line(LOG_NOTICE, "refused uid=%u client=%d%s reason=\"%s\"", peer->uid, peer->pid,
		 request ? request : "", why);
	return true;
}

void audit_flush(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->account_end; i++) {
		struct account *account = &ledger->accounts[i];

		if (account->unlogged_refusals)
			log_line(LOG_NOTICE, "refused uid=%u more=%" PRIu64, account->uid,
				 account->unlogged_refusals);
		account->unlogged_refusals = 0;
	}
}
