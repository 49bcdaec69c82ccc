#include "daemon/worker/engines/x86/translate/emit/values.h"

#include <string.h>

enum vex_prefix {
	VEX_NONE,
	VEX_66,
	VEX_F3,
	VEX_F2,
};

/* The three-byte VEX form, in the 0f opcode map. */
static uint8_t *put_vex(uint8_t *at, enum vex_prefix prefix, bool wide, bool long_vector,
			unsigned reg, unsigned rm)
{
	*at++ = 0xc4;
	*at++ = (reg & 8 ? 0 : 0x80) | 0x40 | (rm & 8 ? 0 : 0x20) | 1;
	*at++ = wide << 7 | 0x78 | long_vector << 2 | prefix;
	return at;
}

static uint8_t *put_evex(uint8_t *at, enum vex_prefix prefix, unsigned width, unsigned reg,
			 unsigned rm)
{
	*at++ = 0x62;
	*at++ = (reg & 8 ? 0 : 0x80) | 0x40 | (rm & 8 ? 0 : 0x20) | (reg & 16 ? 0 : 0x10) | 1;
	*at++ = 0xfc | prefix;
	*at++ = width / 32 << 5 | 0x08;
	return at;
}

static void vex_to_gpr(struct assembler *a, enum vex_prefix prefix, bool wide, bool long_vector,
		       uint8_t opcode, enum x86_gpr to, unsigned from)
{
	uint8_t bytes[5], *at = put_vex(bytes, prefix, wide, long_vector, to, from);

	at[0] = opcode;
	at[1] = 0xc0 | (to & 7) << 3 | (from & 7);
	asm_bytes(a, bytes, sizeof(bytes));
}

static void take_signs(struct assembler *a, const struct x86_value *value, enum x86_gpr to)
{
	/* maskmovdqu is older than AVX, so its mask is read by a legacy pmovmskb. */
	if (value->element_size == 1) {
		ASM(a, 0x66, 0x40 | (to & 8) >> 1 | (value->reg & 8) >> 3, 0x0f, 0xd7,
		    0xc0 | (to & 7) << 3 | (value->reg & 7));
		return;
	}
	vex_to_gpr(a, value->element_size == 8 ? VEX_66 : VEX_NONE, false, value->width == 32, 0x50,
		   to, value->reg); /* vmovmskpd, vmovmskps */
}

static void store_vector(struct assembler *a, const struct x86_value *value, struct x86_address to)
{
	bool one_word = value->width == sizeof(uint64_t);
	enum vex_prefix prefix = one_word ? VEX_66 : VEX_F3;
	int32_t displacement = (int32_t)to.displacement;
	uint8_t bytes[X86_MAX_LENGTH], *at;

	if (value->is_legacy) {
		asm_with_memory(a, false, 0x0f11, value->reg, to, NULL, 0); /* movups */
		return;
	}
	if (value->reg >= 16 || value->width == 64)
		at = put_evex(bytes, prefix, value->width, value->reg, to.base);
	else
		at = put_vex(bytes, prefix, false, value->width == 32, value->reg, to.base);
	*at++ = one_word ? 0xd6 : 0x7f; /* vmovq, vmovdqu */
	/* A 32-bit displacement is not scaled by EVEX, and an index byte suits every base. */
	*at++ = 0x80 | (value->reg & 7) << 3 | X86_RSP;
	*at++ = X86_RSP << 3 | (to.base & 7);
	at = mempcpy(at, &displacement, sizeof(displacement));
	asm_bytes(a, bytes, at - bytes);
}

void emit_address(struct assembler *a, struct x86_address address, enum x86_gpr to)
{
	if (!address.segment && !address.address32 && x86_has_no_register(&address)) {
		asm_constant(a, to, address.displacement);
		return;
	}
	if (!address.segment) {
		asm_lea(a, to, address);
		return;
	}
	/* The worker keeps this slot, as the base never changes without a stop. */
	asm_load(a, to, at_slot(SLOT(fs_base)));
	if (address.base != X86_NO_GPR)
		asm_lea(a, to, x86_indexed(address.base, to, 0));
	address.segment = X86_SEGMENT_NONE;
	address.base = to;
	if (address.index != X86_NO_GPR || address.displacement)
		asm_lea(a, to, address);
}

static bool is_plain_register(const struct x86_address *address)
{
	return address->base != X86_NO_GPR && address->index == X86_NO_GPR &&
	       !address->displacement && !address->segment && !address->address32;
}

bool emit_value(struct assembler *a, const struct x86_value *value, struct x86_address to,
		enum x86_gpr scratch)
{
	switch (value->source) {
	case X86_SOURCE_VECTOR_WORD:
		if (value->word == 0)
			store_vector(a, value, to);
		return false;
	case X86_SOURCE_DATA:
		return false;
	case X86_SOURCE_VECTOR_SIGNS:
		take_signs(a, value, scratch);
		break;
	case X86_SOURCE_OPMASK:
		/* kmovq needs AVX512BW, which any instruction with over 16 lanes needs too. */
		vex_to_gpr(a, value->width > 16 ? VEX_F2 : VEX_NONE, value->width > 16, false, 0x93,
			   scratch, value->reg);
		break;
	default:
		if (is_plain_register(&value->address)) {
			asm_store(a, to, value->address.base);
			return false;
		}
		emit_address(a, value->address, scratch);
		break;
	}
	asm_store(a, to, scratch);
	return true;
}
