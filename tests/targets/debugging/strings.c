/* Calls each string routine on a block that it must read to the last byte, or one element further.
 */
#include "../misuse.h"

#include <ucontext.h>
#include <wchar.h>

// NOLINTBEGIN(clang-analyzer-*,bugprone-*,cert-*)

#define LONGEST 20000

static volatile uintptr_t sink;
static char out[LONGEST + 16], upper[LONGEST + 1], b[LONGEST + 1];
static wchar_t wide_out[LONGEST + 1], wide_twin[LONGEST + 1];

/* Each block is followed by a zero that is not its own, if it lacks one. */
APART static void call_each(size_t n, bool lacks_end)
{
	char *a = hide(calloc(n + !lacks_end, 1));
	wchar_t *wide = (wchar_t *)hide(calloc(n + !lacks_end, sizeof(*wide)));

	memset(a, 'x', n);
	memset(b, 'x', n);
	memset(upper, 'X', n);
	wmemset(wide, L'x', n);
	wmemset(wide_twin, L'x', n);
	b[n] = upper[n] = '\0';
	wide_twin[n] = L'\0';
	sink = (uintptr_t)strlen(a);		  /* @strlen */
	sink = (uintptr_t)strnlen(a, n + 9);	  /* @strnlen */
	sink = (uintptr_t)strchr(a, 1);		  /* @strchr */
	sink = (uintptr_t)strrchr(a, 1);	  /* @strrchr */
	sink = (uintptr_t)strchrnul(a, 1);	  /* @strchrnul */
	sink = (uintptr_t)strcpy(out, a);	  /* @strcpy */
	sink = (uintptr_t)stpcpy(out, a);	  /* @stpcpy */
	sink = (uintptr_t)strncpy(out, a, n + 9); /* @strncpy */
	*out = 0;
	sink = (uintptr_t)strcat(out, a); /* @strcat */
	*out = 0;
	sink = (uintptr_t)strncat(out, a, n + 9);	   /* @strncat */
	sink = (uintptr_t)strcmp(a, b);			   /* @strcmp */
	sink = (uintptr_t)strncmp(a, b, n + 9);		   /* @strncmp */
	sink = (uintptr_t)strcasecmp(a, upper);		   /* @strcasecmp */
	sink = (uintptr_t)strncasecmp(a, upper, n + 9);	   /* @strncasecmp */
	sink = (uintptr_t)strspn(a, "xy");		   /* @strspn */
	sink = (uintptr_t)strcspn(a, "pq");		   /* @strcspn */
	sink = (uintptr_t)strpbrk(a, "pq");		   /* @strpbrk */
	sink = (uintptr_t)strstr(a, "pq");		   /* @strstr */
	sink = (uintptr_t)memchr(a, 0, n + 9);		   /* @memchr */
	sink = (uintptr_t)rawmemchr(a, 0);		   /* @rawmemchr */
	sink = (uintptr_t)memrchr(a, 1, n + 1);		   /* @memrchr */
	sink = (uintptr_t)memcmp(a, b, n + 1);		   /* @memcmp */
	sink = (uintptr_t)wcslen(wide);			   /* @wcslen */
	sink = (uintptr_t)wcsnlen(wide, n + 9);		   /* @wcsnlen */
	sink = (uintptr_t)wcschr(wide, 1);		   /* @wcschr */
	sink = (uintptr_t)wcscpy(wide_out, wide);	   /* @wcscpy */
	sink = (uintptr_t)wcscmp(wide, wide_twin);	   /* @wcscmp */
	sink = (uintptr_t)wmemchr(wide, 0, n + 9);	   /* @wmemchr */
	sink = (uintptr_t)wmemcmp(wide, wide_twin, n + 1); /* @wmemcmp */
	free(a);
	free(wide);
}

static void whole(void)
{
	for (size_t n = 0; n < 140; n++)
		call_each(n, false);
	call_each(LONGEST, false);
}

static void unterminated(void)
{
	call_each(41, true);
}

/* The translated code leaves so long a string to the worker. */
static void long_unterminated(void)
{
	sink = strlen(memset(hide(calloc(LONGEST + 1, 1)), 'x', LONGEST + 1)); /* @long */
}

static void early_stops(void)
{
	char *text = memcpy(hide(malloc(3)), "abc", 3);

	sink = (uintptr_t)memchr(text, 'c', 4000) + (uintptr_t)strchr(text, 'c');
	sink = strcmp(text, hide("abd")) + strnlen(text, 3) + strspn(text, "ab");
	sink = strncmp(text, hide("abcdef"), 3) + (uintptr_t)strpbrk(text, "cz");
}

static char *pages;

static void open_page(int number, siginfo_t *info, void *context)
{
	extern const char __executable_start[], etext[];
	const char *pc = (const char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	CHECK(number == SIGSEGV && info->si_addr == pages + PAGE);
	SAY("fault %d %ld", pc >= __executable_start && pc < etext, (long)((uintptr_t)pc % PAGE));
	CHECK(mprotect(pages + PAGE, PAGE, PROT_READ) == 0);
}

/* The fault is the routine's own, once, at its own instruction. */
static void into_closed_page(void)
{
	pages = map_pages(2, PROT_READ | PROT_WRITE);
	memset(pages, 'x', PAGE + 10);
	CHECK(mprotect(pages + PAGE, PAGE, PROT_NONE) == 0);
	handle(SIGSEGV, open_page, 0);
	CHECK(strlen(pages + PAGE - 100) == 110);
}

// NOLINTEND(clang-analyzer-*,bugprone-*,cert-*)

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(whole),       SCENARIO(unterminated),	   SCENARIO(long_unterminated),
		SCENARIO(early_stops), SCENARIO(into_closed_page),
	};

	(void)argc;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
