/* Shared by the parts of the Zydis decoder. */
#pragma once

#include "common/x86/operands.h"

#include <Zydis/Zydis.h>

struct zydis_decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

enum x86_decoded zydis_decode(const uint8_t *bytes, size_t size, struct zydis_decoded *out);

/* The general register that holds this one, or X86_NO_GPR. */
static inline uint8_t zydis_gpr(ZydisRegister reg)
{
	if (reg >= ZYDIS_REGISTER_AX && reg <= ZYDIS_REGISTER_R15)
		return (reg - ZYDIS_REGISTER_AX) % X86_GPR_COUNT;
	if (reg >= ZYDIS_REGISTER_SPL && reg <= ZYDIS_REGISTER_R15B)
		return reg - ZYDIS_REGISTER_SPL + X86_RSP;
	if (reg >= ZYDIS_REGISTER_AL && reg <= ZYDIS_REGISTER_BH)
		return (reg - ZYDIS_REGISTER_AL) % 4;
	return X86_NO_GPR;
}

static inline uint8_t zydis_operand_gpr(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? zydis_gpr(operand->reg.value)
							    : X86_NO_GPR;
}

static inline bool zydis_is_rip(ZydisRegister reg)
{
	return reg == ZYDIS_REGISTER_RIP || reg == ZYDIS_REGISTER_EIP;
}

struct x86_prefixes zydis_prefixes(const ZydisDecodedInstruction *instruction);
struct x86_address zydis_address(const struct zydis_decoded *decoded,
				 const ZydisDecodedOperand *operand, uint64_t pc);

void zydis_add_operands(const struct zydis_decoded *decoded, struct x86_instruction *out);
/* Fills the group of fields on registers and flags. */
void zydis_describe_registers(const struct zydis_decoded *decoded, struct x86_instruction *out);
