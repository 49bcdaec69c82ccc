#include "daemon/worker/engines/x86/translate/cache/robust_word.h"

#include "common/kernel.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A list's words all lie at one offset from their links, which the target must not see. */
struct robust_word {
	union {
		struct robust_list link;
		uint8_t private_page[PAGE_BYTES];
	};
	uint8_t code[PAGE_BYTES - ROBUST_WORD_BYTES];
	uint32_t word;
};

/* It replaces the C library's list, as the worker has no robust mutex. */
static struct robust_list_head head = {{&head.list}, offsetof(struct robust_word, word), NULL};
static unsigned list_length;

struct robust_word *robust_word_new(const struct shared_memory *memory, GError **error)
{
	if (list_length == ROBUST_LIST_LIMIT) {
		fail(error, ERROR_UNSUPPORTED,
		     "the kernel tells at most %d processes of the worker's death",
		     ROBUST_LIST_LIMIT);
		return NULL;
	}

	struct robust_word *robust_word = mmap(NULL, sizeof(*robust_word), PROT_READ | PROT_WRITE,
					       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (robust_word == MAP_FAILED ||
	    mmap(robust_word->code, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		 memory->fd, (off_t)(memory->code_size - PAGE_BYTES)) == MAP_FAILED ||
	    syscall(SYS_set_robust_list, &head, sizeof(head)) < 0) {
		fail(error, ERROR_UNSUPPORTED, "it could not learn of the worker's death: %s",
		     g_strerror(errno));
		if (robust_word != MAP_FAILED)
			munmap(robust_word, sizeof(*robust_word));
		return NULL;
	}
	robust_word->word = gettid();
	robust_word->link.next = head.list.next;
	__atomic_store_n(&head.list.next, &robust_word->link, __ATOMIC_RELEASE);
	list_length++;
	return robust_word;
}

void robust_word_free(struct robust_word *robust_word)
{
	struct robust_list *previous = &head.list;

	if (!robust_word)
		return;
	while (previous->next != &robust_word->link)
		previous = previous->next;
	previous->next = robust_word->link.next;
	list_length--;
	munmap(robust_word, sizeof(*robust_word));
}

/* The kernel puts FUTEX_OWNER_DIED, in the top byte, in place of a tid of at most 22 bits. */
uint32_t robust_word_offset(const struct shared_memory *memory)
{
	return memory->code_size - ROBUST_WORD_BYTES + __builtin_ctz(gettid()) / 8;
}
