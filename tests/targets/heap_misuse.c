/* Misuses the heap in many ways. A test finds each line by the name in its comment. */
#include "misuse.h"

#include <malloc.h>
#include <stdatomic.h>

// NOLINTBEGIN(clang-analyzer-*)

#define LARGE (1 << 20)

static void *volatile kept;
static volatile size_t sink;

APART static char *make(size_t size)
{
	return hide(malloc(size)); /* @make */
}

APART static void release(void *block)
{
	free(block); /* @release */
	kept = NULL;
}

APART static void poke(char *at)
{
	*(volatile char *)at = 1; /* @poke */
}

APART static void peek(const char *at)
{
	sink = *(const volatile uint32_t *)at; /* @peek */
}

/* With a fixed threshold, glibc maps each large block and unmaps it when it is freed. */
static char *make_large(size_t size)
{
#ifdef M_MMAP_THRESHOLD
	mallopt(M_MMAP_THRESHOLD, LARGE / 2);
#endif
	return make(size);
}

static void freed_crash(void)
{
	release(make_large(LARGE + 1)); /* @oldest */
	release(make_large(LARGE + 2)); /* @older */

	char *block = make_large(LARGE + 3); /* @newest */

	release(block); /* @newest_free */
	poke(block + 5000);
}

static void far_after(void)
{
	size_t size = LARGE + PAGE - 24;
	char *block = make_large(size), *hole;

	/* Mappings go downwards, until one lands just below its predecessor. */
	do {
		hole = block;
		block = make_large(size); /* @far_after */
	} while (hole - block != LARGE + PAGE);
	mprotect(hole - 16, PAGE, PROT_NONE);
	for (char *at = block + size;; at += 8)
		poke(at);
}

static void just_before(void)
{
	char *block = make_large(64UL * LARGE); /* @just_before */

	poke(block - 24);
}

static void double_free(void)
{
	char *block = make(40); /* @double_make */

	release(block); /* @double_first */
	release(block); /* @double_second */
}

static void free_inside(void)
{
	release(make(100) + 24); /* @free_inside */
}

static void free_stack(void)
{
	_Alignas(16) char local[64] = {0};

	release(local + 16); /* @free_stack */
}

static pthread_barrier_t barrier;

static void *free_at_once(void *block)
{
	pthread_barrier_wait(&barrier);
	release(block); /* @racing_free */
	return NULL;
}

static void racing_frees(void)
{
	char *block = make(48); /* @racing_make */

	pthread_barrier_init(&barrier, NULL, 2);

	pthread_t one = start_thread(free_at_once, block),
		  other = start_thread(free_at_once, block);

	join_thread(one);
	join_thread(other);
}

static void silent(void)
{
	char *freed = make(64);		/* @silent_make */
	char *small = make(10);		/* @silent_small */
	char *text = make(6), copy[64]; /* @silent_text */

	memcpy(text, "hello", 6);
	release(freed); /* @silent_free */
	for (int i = 0; i < 3; i++)
		peek(freed + 20);			  /* @silent_read */
	poke(small + 10);				  /* @silent_overrun */
	memcpy(hide(copy), text, (size_t)hide(NULL) + 8); /* @silent_copy */
	kept = small;
}

static void underrun(void)
{
	char *block = make(200); /* @underrun_make */

	peek(block - 4); /* @underrun */
	kept = block;
}

static void spare_bytes(void)
{
	char *block = make(1001);
	size_t usable = malloc_usable_size(block);

	SAY("usable %zu", usable);
	poke(block + usable - 1);
	peek(block + usable); /* @past_spare */
	kept = block;
}

static void freed_string(void)
{
	char *text = make(100);

	memset(text, 'a', 99);
	text[99] = '\0';
	release(text);
	sink = strlen(text + 32); /* @freed_string */
}

static void short_strings(void)
{
	for (size_t length = 0; length < 300; length++) {
		char *text = make(length + 1), *neighbour = make(length + 1);

		memset(text, 'a', length);
		text[length] = '\0';
		memcpy(neighbour, text, length + 1);
		sink = strcmp(text, neighbour);
		release(neighbour);
		sink = strlen(text) + strspn(text, hide("abc")) + strcspn(text, hide("xyz")) +
		       (size_t)strchr(text, 'z') + (size_t)strrchr(text, 'a') +
		       (size_t)memchr(text, 'z', length) + (size_t)memrchr(text, 'z', length);
		kept = text;
	}
}

static void short_strings_overrun(void)
{
	short_strings();
	poke(make(5) + 5); /* @one_byte */
}

static _Atomic(void *) mailbox;

/* The blocks are too large for a thread's own cache, and there is one arena. */
static void *churn(void *unused)
{
	for (size_t i = 0; i < 3000; i++) {
		char *block = hide(realloc(make(1200), 1300 + i % 7 * 500));

		poke(block + 100);
		release(atomic_exchange(&mailbox, block));
		release(make(24));
	}
	return unused;
}

static void hand_over(void)
{
	pthread_t threads[4];

#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1);
#endif
	for (size_t i = 0; i < COUNT(threads); i++)
		threads[i] = start_thread(churn, NULL);
	for (size_t i = 0; i < COUNT(threads); i++)
		join_thread(threads[i]);
}

static char *state(char *block, size_t size)
{
	SAY("block %p %zu", block, size);
	return block;
}

static void every_form(void)
{
	size_t too_much = (size_t)hide(NULL) + SIZE_MAX / 2;
	void *aligned = NULL;
	char *block = state(calloc(3, 337), 1011);

	block = state(realloc(block, 5003), 5003);
	CHECK(!hide(realloc(hide(block), too_much)));
	poke(block);
	release(block);
	release(state(aligned_alloc(64, 1088), 1088));
	release(state(memalign(256, 1013), 1013));
	release(state(valloc(1015), 1015));
	release(state(reallocarray(NULL, 9, 113), 1017));
	for (size_t alignment = 8; alignment <= 4096; alignment *= 8) {
		CHECK(posix_memalign(&aligned, alignment, 1019) == 0);
		block = aligned;
		aligned = NULL;
		release(state(block, 1019));
	}
	CHECK(posix_memalign(&aligned, (size_t)hide(NULL) + 3, 1021) == EINVAL);
}

static void mappings(void)
{
	char *pages = state(map_pages(3, PROT_READ), 3UL * PAGE);

	pages = state(mremap(pages, 3UL * PAGE, 90UL * PAGE, MREMAP_MAYMOVE), 90UL * PAGE);
	munmap(pages, 90UL * PAGE);
	state(sbrk(1234), 1234);
}

static void peak(void)
{
	char *blocks[10];

	kept = make(7000); /* @leak */
	for (size_t i = 0; i < COUNT(blocks); i++)
		blocks[i] = make(30000); /* @peak */
	for (size_t i = 0; i < COUNT(blocks); i++)
		release(blocks[i]);
	release(make(200000));
}

APART static void after_attach(char *old)
{
	checkpoint("ready");
	poke(old + 8);
	release(old);
	double_free(); /* @after_attach */
}

static void attached(void)
{
	after_attach(make(40)); /* @attached */
	kept = NULL;
}

static void *spin(void *unused)
{
	for (;;)
		__builtin_ia32_pause();
	return unused;
}

static void attached_in_company(void)
{
	start_thread(spin, NULL);
	attached();
}

static void forked(void)
{
	char *shared = make(40), *freed = make(56);

	release(freed);

	pid_t child = fork();

	release(shared);
	if (child == 0)
		release(freed); /* @forked */
	waitpid(child, NULL, 0);
}

APART static int pool_get(char **pool, size_t count, size_t size, char **piece)
{
	*piece = *pool;
	*pool += count * size + 16;
	return 0;
}

APART static void pool_put(char **pool, char *piece)
{
	memcpy(piece, pool, sizeof(*pool));
}

static void pooled(void)
{
	char *memory = make(1000), *pool = memory, *first, *second;

	pool_get(&pool, 3, 8, &first); /* @pool_get */
	pool_get(&pool, 1, 8, &second);
	pool_put(&pool, first);
	peek(first + 12);
	pool_put(&pool, first); /* @pool_again */
	release(memory);
}

/* No syscall follows the bad free, and the allocator takes no notice of it. */
static void unnoticed(void)
{
	static char memory[64];
	char *pool = memory, *piece;

	pool_get(&pool, 1, 8, &piece);
	pool_put(&pool, piece);
	pool_put(&pool, piece); /* @unnoticed */
	spin(NULL);
}

static void endless(void)
{
	for (checkpoint("ready");; sink++)
		if (sink % 0x10000000 == 0)
			SAY("turn");
}

// NOLINTEND(clang-analyzer-*)

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(freed_crash),
		SCENARIO(far_after),
		SCENARIO(just_before),
		SCENARIO(double_free),
		SCENARIO(free_inside),
		SCENARIO(free_stack),
		SCENARIO(racing_frees),
		SCENARIO(silent),
		SCENARIO(freed_string),
		SCENARIO(short_strings),
		SCENARIO(short_strings_overrun),
		SCENARIO(hand_over),
		SCENARIO(every_form),
		SCENARIO(mappings),
		SCENARIO(peak),
		SCENARIO(attached),
		SCENARIO(forked),
		SCENARIO(pooled),
		SCENARIO(endless),
		SCENARIO(underrun),
		SCENARIO(spare_bytes),
		SCENARIO(attached_in_company),
		SCENARIO(unnoticed),
	};

	(void)argc;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
