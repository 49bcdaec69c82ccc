#include "daemon/worker/engines/x86/watch/candidate.h"

#include "common/x86/state.h"
#include "common/x86/zydis.h"

#include <asm/processor-flags.h>

/* A fast rep moves whole cache lines before it traps. */
#define REP_OVERRUN 512

static struct value_source source_in(const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return (struct value_source){VALUE_CONSTANT, .constant = operand->imm.value.u};
	if (zydis_operand_gpr(operand) == X86_NO_GPR)
		return (struct value_source){.kind = VALUE_UNKNOWN};

	ZydisRegister reg = operand->reg.value;

	return (struct value_source){
		VALUE_REGISTER,
		.gpr = zydis_gpr(reg),
		.shift = reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH ? 8 : 0,
	};
}

static struct value_source find_value_source(const struct zydis_decoded *decoded)
{
	const ZydisDecodedOperand *operands = decoded->operands;
	struct value_source other =
		source_in(&operands[operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY]);

	switch (decoded->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVNTI:
	case ZYDIS_MNEMONIC_MOVZX:
	case ZYDIS_MNEMONIC_MOVSX:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_STOSB:
	case ZYDIS_MNEMONIC_STOSW:
	case ZYDIS_MNEMONIC_STOSD:
	case ZYDIS_MNEMONIC_STOSQ:
		return other;
	case ZYDIS_MNEMONIC_CMPXCHG:
		other.kind = VALUE_CMPXCHG;
		return other;
	default:
		return (struct value_source){.kind = VALUE_UNKNOWN};
	}
}

struct candidate *candidate_new(const struct code *code, uint64_t pc)
{
	struct candidate candidate = {0};
	uint64_t offset = pc - code->start;
	struct zydis_decoded decoded;

	/* Only Zydis says which registers an instruction writes. */
	if (offset >= code->size ||
	    zydis_decode(code->bytes + offset, code->size - offset, &decoded) != X86_DECODED ||
	    x86_decode_zydis(code->bytes + offset, code->size - offset, pc,
			     &candidate.instruction) != X86_DECODED ||
	    !candidate.instruction.operand_count)
		return NULL;
	candidate.mapping = code->mapping;
	candidate.is_constant = code->is_constant;
	candidate.is_string = decoded.instruction.meta.category == ZYDIS_CATEGORY_STRINGOP;
	candidate.value = find_value_source(&decoded);
	return g_memdup2(&candidate, sizeof(candidate));
}

/* Undoes what it can of the instruction. Returns the registers that stay unknown. */
static uint16_t rewind_state(const struct candidate *candidate,
			     const struct user_regs_struct *after, struct x86_state *state)
{
	const struct x86_instruction *instruction = &candidate->instruction;
	const struct x86_address *derived = &instruction->derived_value;
	uint16_t unknown = instruction->gprs_written;

	x86_state_load(state, after);
	if (candidate->is_string) {
		uint64_t size = instruction->operands[0].size;

		state->gprs[X86_RSI] -= after->eflags & X86_EFLAGS_DF ? -size : size;
		state->gprs[X86_RDI] -= after->eflags & X86_EFLAGS_DF ? -size : size;
		return 0;
	}
	if (instruction->derived_gpr != X86_NO_GPR && derived->base != X86_NO_GPR &&
	    derived->index == X86_NO_GPR && !derived->address32) {
		state->gprs[derived->base] =
			state->gprs[instruction->derived_gpr] - derived->displacement;
		unknown &= ~(1 << derived->base);
	}
	return unknown;
}

static bool is_among(uint16_t registers, uint8_t gpr)
{
	return gpr != X86_NO_GPR && registers >> gpr & 1;
}

static bool has_known_address(const struct x86_operand *operand, uint16_t unknown)
{
	return (operand->form == X86_FORM_PLAIN || operand->form == X86_FORM_STRING) &&
	       !is_among(unknown, operand->address.base) &&
	       !is_among(unknown, operand->address.index);
}

/* For an operand that does not cover the piece by the address that the registers give. */
static bool may_cover(const struct x86_operand *operand, uint16_t unknown, uint64_t address,
		      const struct watch_range *piece)
{
	if ((operand->kind != TRACERD_READ || !piece->reads) && operand->kind != TRACERD_WRITE)
		return false;
	/* The segment's base is as of the thread's last stop. */
	if (!has_known_address(operand, unknown) || operand->address.segment != X86_SEGMENT_NONE)
		return true;
	return operand->form == X86_FORM_STRING &&
	       address - piece->start + REP_OVERRUN <= 2 * REP_OVERRUN;
}

enum match candidate_match(const struct candidate *candidate, const struct user_regs_struct *after,
			   const struct watch_range *piece, const struct watch_list *list,
			   struct observed *observed)
{
	const struct x86_instruction *instruction = &candidate->instruction;
	struct x86_state state = {0};
	uint16_t unknown = rewind_state(candidate, after, &state);
	struct observed known = {0}, possible = {0};
	bool is_certain = false;

	for (unsigned i = 0; i < instruction->operand_count; i++) {
		const struct x86_operand *operand = &instruction->operands[i];
		struct tracerd_record access = {
			.kind = operand->kind,
			.address = x86_state_address(&state, &operand->address),
			.size = operand->size,
		};

		if (has_known_address(operand, unknown) && watch_list_find(list, &access) &&
		    known.count < OBSERVED_MAX_ACCESSES) {
			known.accesses[known.count++] = access;
			is_certain |= watch_covers(piece, &access);
		} else if (may_cover(operand, unknown, access.address, piece) &&
			   possible.count < OBSERVED_MAX_ACCESSES) {
			access.address = piece->start;
			access.size = piece->length;
			possible.accesses[possible.count++] = access;
		}
	}
	*observed = is_certain ? known : possible;
	return is_certain ? MATCH_CERTAIN : possible.count ? MATCH_POSSIBLE : MATCH_NONE;
}

bool candidate_value(const struct candidate *candidate, const struct user_regs_struct *after,
		     const struct tracerd_record *access, uint64_t *value)
{
	const struct value_source *source = &candidate->value;
	struct x86_state state = {0};

	if (source->kind == VALUE_UNKNOWN || access->size > sizeof(*value))
		return false;
	x86_state_load(&state, after);
	/* A cmpxchg that fails writes back what it found, which it also leaves in rax. */
	if (source->kind == VALUE_CMPXCHG && !(after->eflags & X86_EFLAGS_ZF))
		*value = after->rax;
	else if (source->kind == VALUE_CONSTANT)
		*value = source->constant;
	else
		*value = state.gprs[source->gpr] >> source->shift;
	*value &= UINT64_MAX >> (64 - 8 * access->size);
	return true;
}
