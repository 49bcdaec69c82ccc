#include "daemon/engines/translate/lifeline.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A list's words all lie at one offset from their links, which the target must not see. */
struct lifeline {
	union {
		struct robust_list link;
		uint8_t private_page[PAGE_BYTES];
	};
	uint8_t code[PAGE_BYTES - LIFELINE_BYTES];
	uint32_t word;
};

/* It replaces the C library's list, as the worker has no robust mutex. */
static struct robust_list_head head = {{&head.list}, offsetof(struct lifeline, word), NULL};

struct lifeline *lifeline_new(const struct shared_memory *memory, GError **error)
{
	struct lifeline *lifeline = mmap(NULL, sizeof(*lifeline), PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (lifeline == MAP_FAILED ||
	    mmap(lifeline->code, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		 memory->fd, (off_t)(memory->code_size - PAGE_BYTES)) == MAP_FAILED ||
	    syscall(SYS_set_robust_list, &head, sizeof(head)) < 0) {
		fail(error, ERROR_UNSUPPORTED, "it could not learn of the worker's death: %s",
		     g_strerror(errno));
		if (lifeline != MAP_FAILED)
			munmap(lifeline, sizeof(*lifeline));
		return NULL;
	}
	lifeline->word = gettid();
	lifeline->link.next = head.list.next;
	__atomic_store_n(&head.list.next, &lifeline->link, __ATOMIC_RELEASE);
	return lifeline;
}

void lifeline_free(struct lifeline *lifeline)
{
	struct robust_list *previous = &head.list;

	if (!lifeline)
		return;
	while (previous->next != &lifeline->link)
		previous = previous->next;
	previous->next = lifeline->link.next;
	munmap(lifeline, sizeof(*lifeline));
}

/* The kernel puts FUTEX_OWNER_DIED, in the top byte, in place of a tid of at most 22 bits. */
uint32_t lifeline_offset(const struct shared_memory *memory)
{
	return memory->code_size - LIFELINE_BYTES + __builtin_ctz(gettid()) / 8;
}
