#include "daemon/worker/engines/x86/translate/sequences.h"

#include "daemon/worker/ptrace/state/mappings.h"

#include <string.h>

/* Linkers put handlers beside their sequence, or in a section at either end of the code. */
#define NEAR_BYTES UINT64_C(2048)
#define END_BYTES (UINT64_C(4) << 20)

bool sequences_note_thread(struct cache *cache, const struct thread *thread)
{
	if (cache->registration.area || !rseq_of(thread)->area)
		return false;
	cache->registration = *rseq_of(thread);
	return true;
}

const struct rseq_section *sequences_containing(const struct cache *cache, uint64_t pc)
{
	for (unsigned i = 0; i < cache->sections->len; i++) {
		const struct rseq_section *section =
			&g_array_index(cache->sections, struct rseq_section, i);

		if (rseq_section_contains(section, pc))
			return section;
	}
	return NULL;
}

const struct rseq_section *sequences_starting_at(const struct cache *cache, uint64_t pc)
{
	const struct rseq_section *section = sequences_containing(cache, pc);

	return section && section->start == pc ? section : NULL;
}

void sequences_forget(struct cache *cache, uint64_t start, uint64_t end)
{
	remove_addresses(cache->inspected, start, end);
	remove_addresses(cache->plain_pages, start - MIN(start, PAGE_BYTES), end + PAGE_BYTES);
	for (unsigned i = cache->sections->len; i-- > 0;)
		if (g_array_index(cache->sections, struct rseq_section, i).start - start <
		    end - start)
			g_array_remove_index_fast(cache->sections, i);
}

static void add_section(struct cache *cache, const struct rseq_section *section)
{
	if (!section->length || sequences_containing(cache, section->start))
		return;
	g_array_append_val(cache->sections, *section);
	cache_forget(cache, section->start, section->start + section->length);
}

/* The constant that a lea or mov puts in a register, or that a mov stores in 8 bytes; or 0. */
static uint64_t constant_in(const struct x86_instruction *instruction)
{
	const struct x86_address *value = &instruction->derived_value;

	if (instruction->derived_gpr == X86_NO_GPR)
		return stored_constant(instruction->bytes, instruction->length);
	return x86_has_no_register(value) ? value->displacement : 0;
}

/* What a mov loads just now from a global or a GOT entry; or 0. */
static uint64_t pointer_loaded(const struct thread *thread,
			       const struct x86_instruction *instruction)
{
	uint64_t global = instruction->operands[0].address.displacement;
	bool loads = instruction->rip_displacement_at && wide_mov(instruction->bytes, MOV_LOAD);

	return loads && !space_is_untouched(thread, global) ? space_word(thread->space, global) : 0;
}

void sequences_notice(struct cache *cache, struct thread *thread,
		      const struct x86_instruction *instruction)
{
	if (!rseq_of(thread)->area)
		return;

	uint64_t address = constant_in(instruction) ?: pointer_loaded(thread, instruction);
	struct rseq_section section;

	if (address >= PAGE_BYTES && address % DESCRIPTOR_ALIGNMENT == 0 &&
	    maps_find(&thread->space->maps, address) && !space_is_untouched(thread, address) &&
	    rseq_read_section(thread, address, &section))
		add_section(cache, &section);
}

static bool has_signature(const struct cache *cache, const struct space *space, uint64_t start,
			  uint64_t end)
{
	static const uint8_t mov_r10d[] = {0x41, 0xba}; /* the C library's call of rseq */
	const uint32_t *signature = &cache->registration.signature;
	g_autofree uint8_t *bytes = g_malloc(end - start);
	const uint8_t *stop = bytes + space_read(space, start, bytes, end - start);

	for (const uint8_t *at = bytes + sizeof(mov_r10d);
	     at < stop && (at = memmem(at, stop - at, signature, sizeof(*signature))); at++)
		if (memcmp(at - sizeof(mov_r10d), mov_r10d, sizeof(mov_r10d)) != 0)
			return true;
	return false;
}

static bool has_signature_near(const struct cache *cache, const struct space *space,
			       const struct tracerd_mapping *mapping, uint64_t low, uint64_t high)
{
	return has_signature(cache, space, low - MIN(low - mapping->start, NEAR_BYTES),
			     MIN(high + NEAR_BYTES, mapping->end));
}

static bool is_in_plain_page(const struct cache *cache, const struct space *space,
			     const struct tracerd_mapping *mapping, uint64_t pc)
{
	uint64_t page = pc & -PAGE_BYTES;

	if (g_hash_table_contains(cache->plain_pages, &page))
		return true;
	if (has_signature_near(cache, space, mapping, page, page + PAGE_BYTES))
		return false;
	g_hash_table_add(cache->plain_pages, g_memdup2(&page, sizeof(page)));
	return true;
}

static bool may_have_handlers(const struct cache *cache, const struct space *space, uint64_t pc)
{
	struct region *region = maps_find(&space->maps, pc);
	uint64_t start = region->mapping.start, end = region->mapping.end;
	bool is_file = region->mapping.inode && !(region->mapping.flags & TRACERD_MAPPING_SHARED);

	if (is_file && !(region->engine_flags & REGION_SEARCHED)) {
		uint64_t head_end = end - start <= 2 * END_BYTES ? end : start + END_BYTES;

		region->engine_flags |= REGION_SEARCHED;
		if (has_signature(cache, space, start, head_end) ||
		    (head_end < end && has_signature(cache, space, end - END_BYTES, end)))
			region->engine_flags |= REGION_HAS_HANDLERS;
	}
	if (region->engine_flags & REGION_HAS_HANDLERS)
		return true;
	if (is_file && (end - start <= 2 * END_BYTES ||
			(!(region->mapping.flags & TRACERD_MAPPING_WRITE) &&
			 is_in_plain_page(cache, space, &region->mapping, pc))))
		return false;
	return has_signature_near(cache, space, &region->mapping, pc, pc);
}

bool sequences_must_inspect(struct cache *cache, struct space *space,
			    const struct x86_instruction *instruction)
{
	return cache->registration.area && wide_mov(instruction->bytes, MOV_STORE) &&
	       instruction->operand_count && instruction->operands[0].address.base != X86_RSP &&
	       may_have_handlers(cache, space, instruction->pc) &&
	       !g_hash_table_contains(cache->inspected, &instruction->pc);
}

bool sequences_inspect(struct cache *cache, struct thread *thread)
{
	struct rseq_section section;

	if (single_arms_section(thread, &section))
		add_section(cache, &section);
	else if (single_sets_section(thread))
		return false;
	g_hash_table_add(cache->inspected, g_memdup2(&thread->regs.rip, sizeof(uint64_t)));
	return true;
}
