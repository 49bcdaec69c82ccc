/* The code cache of one address space: what has been translated, and how the pieces are linked. */
#pragma once

#include "daemon/worker/engines/x86/translate/cache/limb.h"
#include "daemon/worker/engines/x86/translate/cache/memory.h"
#include "daemon/worker/engines/x86/translate/cache/native_code.h"
#include "daemon/worker/engines/x86/translate/cache/routines.h"
#include "daemon/worker/ptrace/state/rseq.h"

/* A native pc that code in the cache goes to. Offsets are into the shared memory; 0 is none. */
struct entry {
	uint64_t pc; /* first, as the key */
	uint8_t flavour, kind, check;
	uint32_t stub; /* rings the doorbell for this pc */
	uint32_t code;
	uint32_t untested; /* after the test in its prologue */
	uint32_t body;	   /* the first instruction itself, after the code that logs its values */
	uint32_t sites;	   /* the jumps to it: an index into cache.sites */

	/* Indirect branches arrive at the landing, which passes on those for another pc. */
	uint32_t landing, landing_miss_site;
	struct entry *next_landing;

	uint64_t low, high;  /* its first instructions lie between these */
	uint8_t *copy;	     /* of that code, if it can change without a syscall */
	struct limb *limbs;  /* NULL unless it can be part of a route */
	uint32_t generation; /* how often it has been forgotten */
	uint16_t heat;	     /* how often it was in a sample */
	uint8_t limb_count;
	bool is_hot;
	const char *obstacle; /* why it is ENTRY_UNHOSTED */
};

struct cache {
	struct shared_memory memory;
	struct assembler hot, cold;
	struct routines routines;
	uint32_t robust_word; /* see robust_word_offset(); 0 unless only calls are logged */
	bool leaves_trail;    /* see emit/trail.h */
	bool follows_kernel;  /* see request_follows_kernel() */

	GHashTable *entries[FLAVOURS];
	struct entry **landings[FLAVOURS]; /* the chains as the tables have them; NULL until used */
	GHashTable *limbs;		   /* by first path */
	GArray *sites;
	GArray *translated;	 /* of struct extent: where the code of entries came from */
	GArray *sections;	 /* the struct rseq_section that code has been seen to name */
	GHashTable *inspected;	 /* a set of the pcs of stores */
	GHashTable *plain_pages; /* a set of those in files that have no abort handler near them */
	struct rseq_registration registration; /* of any one thread */
	struct native_code native_code;
};

void cache_init(struct cache *cache, const struct shared_memory *memory, bool follows_kernel);
void cache_clear(struct cache *cache);
/* Drops all code. No thread may be in the cache. */
void cache_flush(struct cache *cache);
bool cache_is_full(const struct cache *cache);

/* NULL if the address is not in the cache. */
const struct point *cache_find_point(const struct cache *cache, uint64_t address);
uint64_t cache_table_address(const struct cache *cache, enum flavour flavour);

struct entry *cache_entry(struct cache *cache, enum flavour flavour, uint64_t pc);
/* Aims the jump at this site at the entry, now and whenever its code changes. */
void cache_link(struct cache *cache, uint32_t site, struct entry *entry, bool may_skip_test);
/* The entry has been given its kind, code and extent. */
void cache_publish(struct cache *cache, struct entry *entry);
/* The entry has code that came from here too. */
void cache_add_extent(struct cache *cache, struct entry *entry, uint64_t low, uint64_t high);
/* Takes a limb whose code is written. */
void cache_add_limb(struct cache *cache, struct limb *limb);
/* The entry's landing has been written. */
void cache_publish_landing(struct cache *cache, struct entry *entry);
/* Returns whether any code came from this range. Threads already inside it are not stopped. */
bool cache_forget(struct cache *cache, uint64_t start, uint64_t end);
void cache_forget_entry(struct cache *cache, struct entry *entry);
