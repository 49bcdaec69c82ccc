#include "daemon/worker/observers/x86/fault.h"

#include "common/escape.h"
#include "common/x86/plan.h"

#include <inttypes.h>
#include <ucontext.h>

struct fault *fault_take(const struct thread *thread, const siginfo_t *signal)
{
	struct fault *fault = g_malloc(sizeof(*fault) + x86_xsave_size());

	fault->signal = *signal;
	fault->regs = thread->regs;
	fault->xsave_size = x86_read_xsave(thread->tid, fault->xsave);
	return fault;
}

bool fault_is_in_frame(const struct fault *fault, const struct thread *thread, uint64_t frame)
{
	uint64_t registers = frame + sizeof(uint64_t) + offsetof(ucontext_t, uc_mcontext.gregs);

	return space_word(thread->space, registers + REG_RIP * sizeof(greg_t)) == fault->regs.rip &&
	       space_word(thread->space, registers + REG_RSP * sizeof(greg_t)) == fault->regs.rsp;
}

void set_address(json_t *object, const char *name, uint64_t address)
{
	json_object_set_new(object, name, json_sprintf("0x%" PRIx64, address));
}

static void set_mapping(json_t *facts, const struct region *region)
{
	if (!region)
		return;

	const struct tracerd_mapping *mapping = &region->mapping;
	json_t *json =
		json_pack("{soso}", "path", json_text(mapping->path), "protection",
			  json_sprintf("%c%c%c", mapping->flags & TRACERD_MAPPING_READ ? 'r' : '-',
				       mapping->flags & TRACERD_MAPPING_WRITE ? 'w' : '-',
				       mapping->flags & TRACERD_MAPPING_EXECUTE ? 'x' : '-'));

	set_address(json, "start", mapping->start);
	set_address(json, "end", mapping->end);
	set_address(json, "offset", mapping->offset);
	json_object_set_new(facts, "mapping", json);
}

static void set_target(json_t *facts, const struct thread *thread, uint64_t address)
{
	set_address(facts, "address", address);
	set_mapping(facts, maps_find(&thread->space->maps, address));
}

static bool is_allowed(const struct thread *thread, const struct tracerd_record *access,
		       uint64_t address)
{
	const struct region *region = maps_find(&thread->space->maps, address);

	return region && region->mapping.flags & (access->kind == TRACERD_WRITE
							  ? TRACERD_MAPPING_WRITE
							  : ~(uint32_t)TRACERD_MAPPING_SHARED);
}

static bool can_fault(const struct tracerd_record *access)
{
	return access->kind != TRACERD_PREFETCH;
}

/* Of a read and a write at one address, the first that the mapping forbids is at fault. */
static const struct tracerd_record *access_at(const struct thread *thread,
					      const struct tracerd_record *accesses, size_t count,
					      uint64_t address)
{
	const struct tracerd_record *found = NULL;

	for (const struct tracerd_record *access = accesses; access < accesses + count; access++) {
		if (!can_fault(access) || address - access->address >= access->size)
			continue;
		if (!is_allowed(thread, access, address))
			return access;
		found = found ?: access;
	}
	return found;
}

/* A general protection fault comes with no address. Its causes are these two, or privilege. */
static const struct tracerd_record *access_without_address(const struct tracerd_record *accesses,
							   size_t count, json_t *facts)
{
	static const uint64_t vector_size = 16;

	for (size_t i = 0; i < count; i++) {
		if (can_fault(&accesses[i]) && !x86_is_canonical(accesses[i].address)) {
			json_object_set_new(facts, "cause", json_string("non-canonical"));
			return &accesses[i];
		}
	}
	for (size_t i = 0; i < count; i++) {
		if (accesses[i].size >= vector_size && !accesses[i].element_size &&
		    accesses[i].address % MIN(accesses[i].size, X86_VECTOR_SIZE)) {
			json_object_set_new(facts, "cause", json_string("misaligned"));
			return &accesses[i];
		}
	}
	return NULL;
}

static void set_lane(json_t *facts, const struct x86_operand *operand,
		     const struct x86_state *state, unsigned lane)
{
	json_object_set_new(facts, "lane", json_integer(lane));
	json_object_set_new(
		facts, "index",
		json_integer(x86_state_element(state, operand->reg, operand->index_size, lane)));
}

/* A branch to a non-canonical address faults at the branch itself. */
static void set_wild_target(json_t *facts, struct thread *thread, struct fault *fault,
			    const struct x86_instruction *instruction,
			    const struct tracerd_record *accesses, size_t count)
{
	uint64_t target = 0;

	if (instruction->branch != TRACERD_BRANCH_RETURN &&
	    instruction->branch != TRACERD_BRANCH_INDIRECT_CALL &&
	    instruction->branch != TRACERD_BRANCH_INDIRECT_JUMP)
		return;
	if (count && accesses[0].kind == TRACERD_READ) {
		space_read(thread->space, accesses[0].address, &target, sizeof(target));
	} else {
		const uint8_t *modrm = instruction->bytes + instruction->length - 1;
		bool high = instruction->length > 2 && (modrm[-2] & 0xf1) == 0x41;

		target = *x86_gpr_in(&fault->regs, (*modrm & 7) | high << 3);
	}
	if (x86_is_canonical(target))
		return;
	json_object_update_new(facts,
			       json_pack("{ssss}", "cause", "non-canonical", "access", "execute"));
	set_address(facts, "address", target);
}

static void set_access(json_t *facts, struct thread *thread, struct fault *fault,
		       const struct x86_instruction *instruction)
{
	const siginfo_t *signal = &fault->signal;
	struct x86_state state = {.read = space_read_all,
				  .context = thread->space,
				  .xsave = fault->xsave,
				  .xsave_size = fault->xsave_size};
	struct tracerd_record accesses[INSTRUCTION_MAX_ACCESSES];

	x86_state_load(&state, &fault->regs);

	size_t count = x86_accesses(instruction, &state, fault->regs.eflags, accesses);
	const struct tracerd_record *access =
		signal->si_code == SI_KERNEL
			? access_without_address(accesses, count, facts)
			: access_at(thread, accesses, count, (uintptr_t)signal->si_addr);

	if (!access) {
		if (signal->si_code == SI_KERNEL)
			set_wild_target(facts, thread, fault, instruction, accesses, count);
		return;
	}
	if (signal->si_code == SI_KERNEL)
		set_target(facts, thread, access->address);
	json_object_set_new(facts, "access",
			    json_string(access->kind == TRACERD_WRITE ? "write" : "read"));
	json_object_set_new(facts, "size",
			    json_integer((json_int_t)(access->element_size ?: access->size)));
	if (access->flags & TRACERD_RECORD_LANE)
		set_lane(facts, &instruction->operands[0], &state, access->lane);
}

void fault_describe(json_t *facts, struct thread *thread, struct fault *fault)
{
	const siginfo_t *signal = &fault->signal;
	bool is_memory = signal->si_signo == SIGSEGV || signal->si_signo == SIGBUS;
	uint64_t pc = fault->regs.rip, address = (uintptr_t)signal->si_addr;
	struct x86_instruction instruction;
	uint8_t bytes[X86_MAX_LENGTH];
	size_t size = space_read(thread->space, pc, bytes, sizeof(bytes));

	if (is_memory && !maps_find_executable(&thread->space->maps, pc)) {
		json_object_set_new(facts, "access", json_string("execute"));
		if (!x86_is_canonical(pc))
			json_object_set_new(facts, "cause", json_string("non-canonical"));
		set_target(facts, thread, pc);
		return;
	}
	if (is_memory && signal->si_code != SI_KERNEL)
		set_target(facts, thread, address);
	if (x86_decode(bytes, size, pc, &instruction) != X86_DECODED)
		return;

	g_autofree char *text = x86_disassemble(bytes, size, pc);

	json_object_set_new(facts, "instruction", json_text(text));
	if (is_memory)
		set_access(facts, thread, fault, &instruction);
}
