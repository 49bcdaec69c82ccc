#include "client/symbols/x86/flow.h"

#include "client/symbols/index.h"

#define MOST_INSTRUCTIONS 50000
#define MOST_ROUNDS 64
#define NOWHERE SIZE_MAX

struct node {
	struct machine_instruction instruction; /* first, for count_up_to() */
	size_t target;				/* of a direct branch within the function */
	bool is_leader, is_dirty, is_switched_to;
	struct machine_state state; /* of a leader; it has no slots until it is reached */
	GSList *declarations;	    /* the placements that speak of registers here */
};

struct graph {
	struct flow *flow;
	GArray *nodes;
	struct machine_state at_switch; /* of all indirect jumps */
	bool has_switch_changed;
};

static struct node *node_at(const struct graph *graph, size_t index)
{
	return &g_array_index(graph->nodes, struct node, index);
}

static size_t index_of(const struct graph *graph, uint64_t pc)
{
	size_t count = count_up_to(graph->nodes, pc);

	return count && node_at(graph, count - 1)->instruction.pc == pc ? count - 1 : NOWHERE;
}

static bool decode_all(struct graph *graph)
{
	const struct machine *machine = &graph->flow->machine;
	ZydisDecoder decoder;
	unsigned flags;
	size_t size;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	FOR_EACH (const struct die_range, range, machine->routine->ranges) {
		const uint8_t *bytes =
			image_bytes(machine->module->image, range->start, &size, &flags);

		for (uint64_t at = 0; bytes && at < MIN(size, range->end - range->start);) {
			struct node node = {.instruction.pc = range->start + at, .is_leader = !at};

			if (graph->nodes->len == MOST_INSTRUCTIONS ||
			    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes + at, size - at,
								 &node.instruction.decoded,
								 node.instruction.operands)))
				return false;
			g_array_append_val(graph->nodes, node);
			at += node.instruction.decoded.length;
		}
	}
	return index_of(graph, machine->routine->entry) != NOWHERE;
}

static bool is_jump(const struct node *node)
{
	return node->instruction.decoded.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
}

static bool goes_on(const struct graph *graph, size_t index)
{
	const struct node *node = node_at(graph, index);
	const ZydisDecodedInstruction *decoded = &node->instruction.decoded;

	return !is_jump(node) && decoded->meta.category != ZYDIS_CATEGORY_RET &&
	       decoded->mnemonic != ZYDIS_MNEMONIC_UD2 &&
	       decoded->mnemonic != ZYDIS_MNEMONIC_INT3 && index + 1 < graph->nodes->len &&
	       node[1].instruction.pc == node->instruction.pc + decoded->length;
}

static void link_nodes(struct graph *graph)
{
	for (size_t i = 0; i < graph->nodes->len; i++) {
		struct node *node = node_at(graph, i);
		const struct machine_instruction *instruction = &node->instruction;
		bool is_branch = is_jump(node) ||
				 instruction->decoded.meta.category == ZYDIS_CATEGORY_COND_BR;

		node->target =
			is_branch && instruction->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE
				? index_of(graph, instruction->pc + instruction->decoded.length +
							  instruction->operands[0].imm.value.u)
				: NOWHERE;
		if (node->target != NOWHERE)
			node_at(graph, node->target)->is_leader = true;
		/* Padding follows a jump, and nothing runs it. */
		if (i + 1 < graph->nodes->len &&
		    (!goes_on(graph, i) ||
		     (node->is_leader && instruction->decoded.mnemonic == ZYDIS_MNEMONIC_NOP)))
			node[1].is_leader = true;
	}
}

static bool speaks_of_register(const struct placement *placement)
{
	if (placement->base == BASE_CALLER_SP || placement->base == DWARF_RSP)
		return false;
	return placement->kind == PLACE_VALUE
		       ? placement->variable->type->has_pointers
		       : placement->kind == PLACE_MEMORY && placement_is_borrowed(placement);
}

static void add_declarations(struct graph *graph)
{
	const GArray *placements = graph->flow->machine.routine->placements;

	for (size_t i = placements->len; i--;) {
		struct placement *placement = &g_array_index(placements, struct placement, i);

		if (!speaks_of_register(placement))
			continue;
		/* One that holds for no instruction is so at its address, before any. */
		for (size_t at = index_of(graph, placement->start);
		     at < graph->nodes->len &&
		     node_at(graph, at)->instruction.pc < MAX(placement->end, placement->start + 1);
		     at++)
			node_at(graph, at)->declarations =
				g_slist_prepend(node_at(graph, at)->declarations, placement);
	}
}

static bool pass_on(struct machine_state *to, const struct machine_state *state)
{
	if (to->slots)
		return state_merge(to, state);
	state_copy(to, state);
	return true;
}

static void reach(struct graph *graph, size_t index, const struct machine_state *state)
{
	struct node *node = node_at(graph, index);

	if (!graph->flow->is_settled)
		node->is_dirty |= pass_on(&node->state, state);
}

static void run_from(struct graph *graph, size_t index)
{
	struct flow *flow = graph->flow;
	struct machine *machine = &flow->machine;

	node_at(graph, index)->is_dirty = false;
	state_copy(&machine->state, &node_at(graph, index)->state);
	for (;; index++) {
		const struct node *node = node_at(graph, index);

		machine->pc = node->instruction.pc;
		for (const GSList *link = node->declarations; link; link = link->next)
			machine_declare(machine, link->data);
		if (flow->is_settled)
			flow->visit(flow, &node->instruction);
		if (flow->run)
			flow->run(flow, &node->instruction);
		else
			machine_run(machine, &node->instruction);
		if (node->target != NOWHERE)
			reach(graph, node->target, &machine->state);
		else if (is_jump(node) &&
			 node->instruction.operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			graph->has_switch_changed |= pass_on(&graph->at_switch, &machine->state);
		if (!goes_on(graph, index))
			return;
		if (node[1].is_leader) {
			reach(graph, index + 1, &machine->state);
			return;
		}
	}
}

/* Code that no direct branch reaches is a case of a switch, if there is one. */
static void reach_cases(struct graph *graph)
{
	graph->has_switch_changed = false;
	FOR_EACH (struct node, node, graph->nodes) {
		node->is_switched_to |= node->is_leader && !node->state.slots &&
					node->instruction.decoded.mnemonic != ZYDIS_MNEMONIC_NOP;
		if (node->is_switched_to)
			node->is_dirty |= pass_on(&node->state, &graph->at_switch);
	}
}

static bool settle(struct graph *graph)
{
	for (unsigned round = 0; round < MOST_ROUNDS; round++) {
		bool has_run = false;

		for (size_t i = 0; i < graph->nodes->len; i++) {
			if (node_at(graph, i)->is_dirty) {
				has_run = true;
				run_from(graph, i);
			}
		}
		if (!has_run && !graph->has_switch_changed)
			return true;
		if (!has_run)
			reach_cases(graph);
	}
	return false;
}

static void node_clear(struct node *node)
{
	state_clear(&node->state);
	g_slist_free(node->declarations);
}

void flow_through(struct flow *flow)
{
	g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(struct node));
	struct graph graph = {flow, .nodes = nodes};
	Elf *elf = image_elf(flow->machine.module->image);
	GElf_Ehdr header;

	g_array_set_clear_func(nodes, (GDestroyNotify)node_clear);
	if (!elf || !gelf_getehdr(elf, &header) || !decode_all(&graph))
		return;
	flow->machine.is_fixed = header.e_type == ET_EXEC;

	struct node *entry = node_at(&graph, index_of(&graph, flow->machine.routine->entry));

	entry->is_leader = entry->is_dirty = true;
	state_init(&entry->state, true);
	link_nodes(&graph);
	add_declarations(&graph);
	flow->is_settled = settle(&graph);
	for (size_t i = 0; flow->is_settled && i < nodes->len; i++) {
		struct node *node = node_at(&graph, i);

		/* An exception's landing pad has only what DWARF says. */
		if (node->is_leader && !node->state.slots)
			state_init(&node->state, false);
		if (node->is_leader)
			run_from(&graph, i);
	}
	state_clear(&graph.at_switch);
	state_clear(&flow->machine.state);
}
