#include "daemon/worker/engines/x86/translate/layout/assembler.h"

#include <string.h>

/* A CPU fetches code in aligned pieces at least this large, and sees a store into one whole. */
#define FETCH_BYTES 16

struct point point_between_blocks(uint64_t pc)
{
	return (struct point){
		.pc = pc,
		.spilled = 1 << CURSOR | 1 << SCRATCH,
		.cursor_in = CURSOR,
		.pc_in = X86_NO_GPR,
		.rcx_in = X86_NO_GPR,
	};
}

static bool says_the_same(const struct point *a, const struct point *b)
{
	return a->pc == b->pc && a->run == b->run && a->advance == b->advance &&
	       a->spilled == b->spilled && a->cursor_in == b->cursor_in && a->pc_in == b->pc_in &&
	       a->rcx_in == b->rcx_in && a->flags == b->flags && a->behind == b->behind &&
	       a->exchange == b->exchange;
}

const struct point *assembler_find_point(const struct assembler *a, uint32_t offset)
{
	const struct point *points = (const struct point *)a->points->data;
	unsigned low = 0, high = a->points->len;

	while (low < high) {
		unsigned middle = (low + high) / 2;

		if (points[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low && offset < a->at ? &points[low - 1] : NULL;
}

void asm_data(struct assembler *a, const void *bytes, size_t size)
{
	memcpy(a->memory + a->at, bytes, size);
	a->at += size;
}

void asm_bytes(struct assembler *a, const void *bytes, size_t size)
{
	GArray *points = a->points;

	if (!points->len ||
	    !says_the_same(&g_array_index(points, struct point, points->len - 1), &a->state)) {
		a->state.offset = a->at;
		g_array_append_val(points, a->state);
	}
	asm_data(a, bytes, size);
}

void asm_align(struct assembler *a, unsigned alignment)
{
	a->at = (a->at + alignment - 1) & -alignment;
}

struct x86_address at_slot(int32_t offset)
{
	return (struct x86_address){offset, X86_NO_GPR, X86_NO_GPR, .segment = X86_SEGMENT_GS};
}

static unsigned high_bit(unsigned gpr)
{
	return gpr != X86_NO_GPR && gpr & 8;
}

static uint8_t *put_opcode(uint8_t *at, bool wide, unsigned opcode, unsigned reg, unsigned index,
			   unsigned base)
{
	unsigned rex = wide << 3 | high_bit(reg) << 2 | high_bit(index) << 1 | high_bit(base);

	if (rex)
		*at++ = 0x40 | rex;
	if (opcode > 0xff)
		*at++ = opcode >> 8;
	*at++ = opcode;
	return at;
}

static uint8_t *put_address(uint8_t *at, unsigned reg, const struct x86_address *memory)
{
	int32_t displacement = (int32_t)memory->displacement;
	bool has_base = memory->base != X86_NO_GPR, has_index = memory->index != X86_NO_GPR;
	unsigned base = has_base ? memory->base & 7 : X86_RBP, mod = 0;
	size_t size = has_base ? 0 : sizeof(int32_t);

	/* The encodings of rbp and rsp as a base stand for "none" and "an index byte follows". */
	if (has_base && (displacement || base == X86_RBP)) {
		mod = displacement == (int8_t)displacement ? 1 : 2;
		size = mod == 1 ? sizeof(int8_t) : sizeof(int32_t);
	}
	if (has_index || !has_base || base == X86_RSP) {
		*at++ = mod << 6 | (reg & 7) << 3 | X86_RSP;
		*at++ = (has_index ? __builtin_ctz(memory->scale) << 6 | (memory->index & 7) << 3
				   : X86_RSP << 3) |
			base;
	} else {
		*at++ = mod << 6 | (reg & 7) << 3 | base;
	}
	return mempcpy(at, &displacement, size);
}

void asm_with_memory(struct assembler *a, bool wide, unsigned opcode, unsigned reg,
		     struct x86_address memory, const void *immediate, size_t immediate_size)
{
	uint8_t bytes[X86_MAX_LENGTH], *at = bytes;

	if (memory.segment)
		*at++ = memory.segment == X86_SEGMENT_FS ? 0x64 : 0x65;
	if (memory.address32)
		*at++ = 0x67;
	at = put_address(put_opcode(at, wide, opcode, reg, memory.index, memory.base), reg,
			 &memory);
	if (immediate_size)
		at = mempcpy(at, immediate, immediate_size);
	asm_bytes(a, bytes, at - bytes);
}

void asm_with_register(struct assembler *a, bool wide, unsigned opcode, unsigned reg, unsigned rm)
{
	uint8_t bytes[4], *at = put_opcode(bytes, wide, opcode, reg, X86_NO_GPR, rm);

	*at++ = 0xc0 | (reg & 7) << 3 | (rm & 7);
	asm_bytes(a, bytes, at - bytes);
}

void asm_load(struct assembler *a, enum x86_gpr to, struct x86_address from)
{
	asm_with_memory(a, true, 0x8b, to, from, NULL, 0);
}

void asm_store(struct assembler *a, struct x86_address to, enum x86_gpr from)
{
	asm_with_memory(a, true, 0x89, from, to, NULL, 0);
}

void asm_store_constant(struct assembler *a, struct x86_address to, uint64_t value)
{
	const uint32_t halves[] = {value, value >> 32};
	bool fits = (int64_t)value == (int32_t)value;

	asm_with_memory(a, fits, 0xc7, 0, to, &halves[0], sizeof(*halves));
	to.displacement += sizeof(*halves);
	if (!fits)
		asm_with_memory(a, false, 0xc7, 0, to, &halves[1], sizeof(*halves));
}

void asm_lea(struct assembler *a, enum x86_gpr to, struct x86_address from)
{
	asm_with_memory(a, true, 0x8d, to, from, NULL, 0);
}

void asm_move(struct assembler *a, enum x86_gpr to, enum x86_gpr from)
{
	asm_with_register(a, true, 0x8b, to, from);
}

void asm_constant(struct assembler *a, enum x86_gpr to, uint64_t value)
{
	bool wide = value > UINT32_MAX;
	uint8_t bytes[10],
		*at = put_opcode(bytes, wide, 0xb8 | (to & 7), X86_NO_GPR, X86_NO_GPR, to);

	at = mempcpy(at, &value, wide ? sizeof(uint64_t) : sizeof(uint32_t));
	asm_bytes(a, bytes, at - bytes);
}

void asm_subtract_rcx_from(struct assembler *a, enum x86_gpr gpr)
{
	asm_with_register(a, true, 0xf7, 2, X86_RCX); /* not */
	asm_lea(a, X86_RCX, x86_indexed(X86_RCX, gpr, 1));
}

void asm_spill(struct assembler *a, enum x86_gpr gpr)
{
	if (!(a->state.spilled & 1 << gpr % X86_GPR_COUNT))
		asm_store(a, at_slot(GPR_SLOT(gpr)), gpr);
	a->state.spilled |= 1 << gpr % X86_GPR_COUNT;
}

void asm_unspill(struct assembler *a, enum x86_gpr gpr)
{
	asm_load(a, gpr, at_slot(GPR_SLOT(gpr)));
	a->state.spilled &= ~(1 << gpr % X86_GPR_COUNT);
}

void asm_flags_to_ax(struct assembler *a)
{
	ASM(a, 0x9f);		  /* lahf */
	ASM(a, 0x0f, 0x90, 0xc0); /* seto al */
	a->state.flags = POINT_FLAGS_IN_AX;
}

void asm_flags_from_ax(struct assembler *a)
{
	ASM(a, 0x04, 0x7f); /* add al, 127: overflows if seto gave 1 */
	if (a->state.flags & POINT_FLAGS_IN_AX)
		a->state.flags |= POINT_OVERFLOW_SET;
	ASM(a, 0x9e); /* sahf */
	a->state.flags = 0;
}

void asm_patch(const struct assembler *a, uint32_t site, uint32_t to)
{
	typedef int32_t __attribute__((aligned(1), may_alias)) unaligned_int32;

	/* The code that it points to must be there first. */
	__atomic_signal_fence(__ATOMIC_RELEASE);
	*(volatile unaligned_int32 *)(a->memory + site) = (int32_t)(to - (site + sizeof(int32_t)));
}

static uint32_t jump(struct assembler *a, const uint8_t *opcode, size_t size, uint32_t to)
{
	static const uint8_t nops[][3] = {{0x90}, {0x66, 0x90}, {0x0f, 0x1f, 0x00}};
	unsigned to_boundary = FETCH_BYTES - (a->at + size) % FETCH_BYTES;

	if (to_boundary < sizeof(int32_t))
		asm_bytes(a, nops[to_boundary - 1], to_boundary);
	asm_bytes(a, opcode, size);

	uint32_t site = a->at;

	a->at += sizeof(int32_t);
	asm_patch(a, site, to);
	return site;
}

uint32_t asm_jump(struct assembler *a, uint32_t to)
{
	return jump(a, (const uint8_t[]){0xe9}, 1, to);
}

uint32_t asm_jump_if(struct assembler *a, unsigned condition, uint32_t to)
{
	return jump(a, (const uint8_t[]){0x0f, 0x80 | condition}, 2, to);
}

uint32_t asm_short_jump(struct assembler *a, uint8_t opcode, uint32_t to)
{
	ASM(a, opcode, to - (a->at + 2));
	return a->at - 1;
}

void asm_land(const struct assembler *a, uint32_t short_site)
{
	a->memory[short_site] = a->at - (short_site + 1);
}

uint32_t asm_jump_if_rcx_set(struct assembler *a)
{
	ASM(a, OPCODE_JRCXZ, 2); /* over the next */
	return asm_short_jump(a, OPCODE_JUMP_SHORT, 0);
}

uint32_t asm_jump_if_equal(struct assembler *a, enum x86_gpr gpr, uint64_t value)
{
	if (value <= INT32_MAX) {
		asm_lea(a, X86_RCX, x86_based(gpr, -(int32_t)value));
	} else {
		asm_constant(a, X86_RCX, -value);
		asm_lea(a, X86_RCX, x86_indexed(X86_RCX, gpr, 0));
	}
	return asm_short_jump(a, OPCODE_JRCXZ, 0);
}
