#include "daemon/worker/engines/x86/translate/scan/scan.h"

#include "daemon/worker/observers/offload_details.h"

#include <string.h>

#define WINDOW_BYTES 256
/* How many conditional branches a block is taken to fall through, when nothing is known of them. */
#define MAX_GUESSES 2

/* Native code, read a piece at a time. */
struct window {
	const struct source *source;
	struct code_range range;
	uint64_t start;
	size_t size;
	uint8_t bytes[WINDOW_BYTES];
};

static enum x86_decoded decode(struct window *window, uint64_t pc, struct x86_instruction *out)
{
	uint64_t end = window->start + window->size;

	if (pc < window->range.start || pc >= window->range.end)
		return X86_TRUNCATED;
	if (pc < window->start || (pc + X86_MAX_LENGTH > end && end < window->range.end)) {
		size_t size = MIN(sizeof(window->bytes), window->range.end - pc);

		window->start = pc;
		window->size = window->source->read(window->source, &window->range, pc,
						    window->bytes, size);
		end = pc + window->size;
	}
	return x86_decode_zydis(window->bytes + (pc - window->start), end - pc, pc, out);
}

bool choose_registers(uint16_t used, enum x86_gpr *cursor, enum x86_gpr *scratch)
{
	/* The stamps and tests need rax, rcx and rdx, and r12 as a base needs a longer encoding. */
	static const uint8_t others[] = {X86_R9,  X86_R8,  X86_R15, X86_R14, X86_R13,
					 X86_RBP, X86_RBX, X86_RSI, X86_RDI};

	*cursor = used & 1 << CURSOR ? X86_NO_GPR : CURSOR;
	*scratch = used & 1 << SCRATCH ? X86_NO_GPR : SCRATCH;
	if (*cursor == X86_NO_GPR && !(used & 1 << X86_R12))
		*cursor = X86_R12;
	for (size_t i = 0;
	     i < G_N_ELEMENTS(others) && (*cursor == X86_NO_GPR || *scratch == X86_NO_GPR); i++) {
		if (used & 1 << others[i])
			continue;
		if (*cursor == X86_NO_GPR)
			*cursor = others[i];
		else
			*scratch = others[i];
	}
	return *cursor != X86_NO_GPR && *scratch != X86_NO_GPR;
}

static bool may_write_code(const struct x86_instruction *instruction)
{
	for (unsigned i = 0; i < instruction->operand_count; i++)
		if (instruction->operands[i].kind == TRACERD_WRITE &&
		    instruction->operands[i].address.base != X86_RSP)
			return true;
	return false;
}

static bool needs_assistance(const struct scan *scan)
{
	const struct x86_plan *plan = &scan->plan;
	unsigned count = plan->block.count;

	if (scan->order.calls_only)
		return false;

	for (unsigned i = count > 1 ? plan->block.instructions[count - 2].values_end : 0;
	     i < plan->block.instructions[count - 1].values_end; i++)
		if (plan->values[i].source >= X86_SOURCE_FIRST_RARE)
			return true;
	return false;
}

/* A run shares the margin with its stamp, and with a mark at either end. */
static unsigned room_for_values(const struct scan *scan)
{
	return BLOCK_MAX_VALUES - (scan->is_stamped ? STAMP_WORDS : 0) -
	       (scan->order.marks_branches ? 2 * CALL_MARK_WORDS : 0) -
	       (scan->order.hook.kind ? HOOK_MARK_WORDS : 0);
}

static bool overfills_margin(const struct scan *scan)
{
	const struct block *block = &scan->plan.block;

	return !scan->order.calls_only &&
	       block->instructions[block->count - 1].values_end > room_for_values(scan);
}

static bool can_copy(const struct x86_instruction *instruction)
{
	return instruction->special == X86_ORDINARY || instruction->special == X86_PUSHF ||
	       instruction->special == X86_POPF || instruction->special == X86_WRITES_FS ||
	       instruction->special == X86_DELAYS_TRAP;
}

static enum check check_before(const struct source *source,
			       const struct x86_instruction *instruction)
{
	if (memcmp(instruction->bytes, "\x0f\x01\xef", 3) == 0) /* wrpkru */
		return CHECK_KEYS;
	return source->must_inspect(source, instruction) ? CHECK_STORE : CHECK_NONE;
}

/* Returns false if there is no code at the order's pc. */
static bool start_scan(struct scan *scan, struct window *window, const struct block_order *order)
{
	bool is_code = window->source->find(window->source, order->pc, &window->range);

	/* The rest is large, and is filled as it is used. */
	memset(scan, 0, offsetof(struct scan, plan));
	scan->order = *order;
	scan->low = order->pc;
	scan->high = order->pc + 1;
	scan->is_volatile = window->range.is_volatile;
	x86_plan_start(&scan->plan, window->range.mapping);
	return is_code;
}

static bool loads_sp(const struct x86_instruction *instruction)
{
	return instruction->gprs_written & 1 << X86_RSP &&
	       (instruction->derived_gpr != X86_RSP || instruction->derived_value.base != X86_RSP);
}

static bool has_one_address(const struct x86_instruction *instruction)
{
	const struct x86_address *first = &instruction->operands[0].address;

	for (unsigned i = 0; i < instruction->operand_count; i++) {
		const struct x86_operand *operand = &instruction->operands[i];

		if (operand->form != X86_FORM_PLAIN || operand->address.base != first->base ||
		    operand->address.index != first->index)
			return false;
	}
	return instruction->operand_count && !(instruction->flags & TRACERD_INSTRUCTION_OPAQUE);
}

static bool add(struct scan *scan, const struct x86_instruction *instruction)
{
	bool is_own = scan->plan.block.count >= scan_fork(scan);
	uint16_t used = is_own ? scan->gprs_used | instruction->gprs_used : 0;
	enum x86_gpr cursor, scratch;
	struct x86_data data = {0};

	if (!can_copy(instruction) ||
	    (used != scan->gprs_used && !choose_registers(used, &cursor, &scratch)) ||
	    !x86_plan_add(&scan->plan, instruction))
		return false;
	if (scan->order.logs_data &&
	    !x86_plan_add_data(&scan->plan, instruction, room_for_values(scan), &data) &&
	    scan->plan.block.count > 1) {
		scan->plan.block.count--;
		return false;
	}
	scan->gprs_used = used;
	scan->loads_sp |= loads_sp(instruction);
	scan->sets_fs |= instruction->special == X86_WRITES_FS;
	scan->instructions[scan->plan.block.count - 1] = (struct scanned){
		.pointer = instruction->operands[0].address,
		.next_pc = instruction->pc + instruction->length,
		.overwrites_flags = instruction->overwrites_flags,
		.rip_displacement_at = instruction->rip_displacement_at,
		.gprs_written = instruction->gprs_written,
		.touches_memory = instruction->operand_count,
		.has_one_address = has_one_address(instruction),
		.data = data,
	};
	if (!scan->has_left) {
		scan->low = MIN(scan->low, instruction->pc);
		scan->high = MAX(scan->high, instruction->pc + instruction->length);
	}
	return true;
}

bool scan_one(struct scan *scan, const struct source *source, const struct block_order *order)
{
	struct window window = {.source = source};
	struct x86_instruction instruction;

	return start_scan(scan, &window, order) &&
	       decode(&window, order->pc, &instruction) == X86_DECODED && add(scan, &instruction) &&
	       !needs_assistance(scan) && !scan->sets_fs;
}

/* Says what to do about a first instruction that cannot be copied. */
static void classify_special(struct scan *scan, const struct x86_instruction *instruction)
{
	scan->kind = ENTRY_RARE;
	scan->high = instruction->pc + instruction->length;
	if ((instruction->special == X86_SYSCALL || instruction->special == X86_INT80) &&
	    instruction->length == SYSCALL_LENGTH) {
		scan->kind = ENTRY_LINKED;
		scan->is_plain_syscall = instruction->special == X86_SYSCALL;
	} else if (instruction->special == X86_USES_GS) {
		scan->kind = ENTRY_UNHOSTED;
		scan->obstacle = OBSTACLE_GS;
	}
}

static bool is_jcc(const struct x86_instruction *instruction)
{
	/* loop and jrcxz, which use rcx, have no opposite. */
	return instruction->special == X86_ORDINARY && !(instruction->gprs_used & 1 << X86_RCX);
}

static bool must_end_block(const struct scan *scan, const struct x86_instruction *instruction)
{
	enum mark mark;

	/* After a popf, the trap of a program's own single step must land in our code. */
	return instruction->special == X86_POPF || scan->sets_fs ||
	       ((scan->is_volatile || scan->order.tests_links) && may_write_code(instruction)) ||
	       (scan->order.marks_branches && marks_branch(instruction->branch, &mark));
}

static bool can_lead_to(const struct x86_instruction *instruction, uint64_t pc)
{
	uint64_t next = instruction->pc + instruction->length;

	switch (instruction->branch) {
	case TRACERD_BRANCH_NONE:
		return pc == next;
	case TRACERD_BRANCH_CONDITIONAL:
		return pc == next || (pc == instruction->target && is_jcc(instruction));
	case TRACERD_BRANCH_JUMP:
	case TRACERD_BRANCH_CALL:
		return pc == instruction->target;
	default:
		return true;
	}
}

/* Where the block goes on after its last instruction, or 0 if it ends. */
static uint64_t successor(struct scan *scan, const struct x86_instruction *instruction,
			  const struct route *route)
{
	unsigned count = scan->plan.block.count;

	if (must_end_block(scan, instruction))
		return 0;
	if (route)
		return count < route->count && can_lead_to(instruction, route->pcs[count])
			       ? route->pcs[count]
			       : 0;
	/* Most code runs only a few times, so little is translated on a guess. */
	if (instruction->branch == TRACERD_BRANCH_NONE ||
	    (instruction->branch == TRACERD_BRANCH_CONDITIONAL && ++scan->guesses <= MAX_GUESSES))
		return instruction->pc + instruction->length;
	return 0;
}

/* An instruction may straddle two executable mappings. It is then a block by itself. */
static enum x86_decoded decode_first(struct scan *scan, struct window *window,
				     struct x86_instruction *instruction)
{
	enum x86_decoded decoded = decode(window, scan->order.pc, instruction);
	struct window wider = {.source = window->source};

	if (decoded != X86_TRUNCATED ||
	    !wider.source->find(wider.source, window->range.end, &wider.range))
		return decoded;
	wider.range.start = window->range.start;
	scan->is_volatile = wider.range.is_volatile |= scan->is_volatile;
	return decode(&wider, scan->order.pc, instruction);
}

/* Ending anywhere else would make a new block there, and then another after that. */
static void end_at_known_block(struct scan *scan, const struct route *route)
{
	unsigned count = scan->plan.block.count, best = 0;

	for (unsigned i = MAX(route->fork, 1); i <= count && i < route->count; i++)
		if (route->starts[i] && (!best || route->starts[i] >= route->starts[best] ||
					 best < (route->fork + count) / 2))
			best = i;
	if (best)
		scan->plan.block.count = best;
}

/* A route may lead into another mapping, unless its code must be compared at each entry. */
static bool move_window(struct scan *scan, struct window *window, uint64_t pc)
{
	if (pc >= window->range.start && pc < window->range.end)
		return true;
	window->start = window->size = 0;
	scan->has_left = true;
	return window->source->find(window->source, pc, &window->range) &&
	       !window->range.is_volatile && window->range.mapping;
}

static void extend(struct scan *scan, struct window *window, struct x86_instruction *instruction)
{
	const struct route *route = scan->is_volatile ? NULL : scan->order.route;
	const struct source *source = window->source;

	for (;;) {
		struct scanned *last = &scan->instructions[scan->plan.block.count - 1];

		source->notice(source, instruction);

		uint64_t pc = successor(scan, instruction, route);

		if (!pc)
			return;
		last->next_pc = pc;
		last->is_predicted = true;

		uint32_t mapping = window->range.mapping;

		if (route && route->is_closed && scan->plan.block.count + 1 == route->count)
			return;
		if (source->is_boundary(source, pc) || (route && !move_window(scan, window, pc)) ||
		    decode(window, pc, instruction) != X86_DECODED ||
		    instruction->flags & TRACERD_INSTRUCTION_LOCKED ||
		    check_before(source, instruction))
			return;
		if (!add(scan, instruction))
			break;
		if (window->range.mapping != mapping)
			scan->plan.block.instructions[scan->plan.block.count - 1].new_mapping =
				window->range.mapping;
		if ((scan->order.flavour == FLAVOUR_LOGGING && needs_assistance(scan)) ||
		    overfills_margin(scan)) {
			scan->plan.block.count--;
			break;
		}
	}
	if (route && can_copy(instruction))
		end_at_known_block(scan, route);
}

void scan_block(struct scan *scan, const struct source *source, const struct block_order *order)
{
	struct window window = {.source = source};
	bool is_logging = order->flavour == FLAVOUR_LOGGING;
	struct x86_instruction instruction;

	if (!start_scan(scan, &window, order) ||
	    decode_first(scan, &window, &instruction) != X86_DECODED)
		return;

	bool is_copied = add(scan, &instruction);

	if (is_copied)
		scan->kind = is_logging && needs_assistance(scan) ? ENTRY_ASSISTED : ENTRY_LINKED;
	else
		classify_special(scan, &instruction);
	scan->check = check_before(source, &instruction)
			      ?: scan->is_volatile && !window.range.is_readable ? CHECK_BYTES
										: CHECK_NONE;
	if (!scan->check && hook_needs_details(order->hook))
		scan->check = CHECK_HOOK;
	if (scan->check && scan->kind == ENTRY_LINKED)
		scan->kind = ENTRY_CHECKED;
	scan->is_stamped = is_copied && is_logging && !order->calls_only &&
			   instruction.flags & TRACERD_INSTRUCTION_LOCKED;
	if (is_copied)
		extend(scan, &window, &instruction);
}
