/* Where the XSAVE instructions put each state component. It differs between CPUs. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define XSAVE_COMPONENTS 63
#define XSAVE_STATE_BITS_AT 512	     /* XSTATE_BV */
#define XSAVE_COMPACTION_BITS_AT 520 /* XCOMP_BV */
#define XSAVE_IS_COMPACTED (UINT64_C(1) << 63)
#define XSAVE_FIXED_SIZE 576 /* the x87 and SSE area, and the header */

enum xsave_component {
	XSAVE_X87 = 0,
	XSAVE_SSE = 1,
	XSAVE_YMM_HIGH = 2,
	XSAVE_OPMASK = 5,
	XSAVE_ZMM_HIGH = 6,
	XSAVE_ZMM_16_31 = 7,
	XSAVE_KEYS = 9,
};

struct x86_xsave_layout {
	uint64_t enabled; /* XCR0 */
	uint64_t aligned; /* the components that start on 64 bytes in the compacted form */
	uint32_t offsets[XSAVE_COMPONENTS]; /* in the standard form; 0 for x87 and SSE */
	uint32_t sizes[XSAVE_COMPONENTS];
};

/* This CPU's, from CPUID. */
const struct x86_xsave_layout *x86_xsave_layout(void);

/* The size of a buffer for NT_X86_XSTATE on this CPU. */
size_t x86_xsave_size(void);

/* The bytes from the start of an area to the end of the last requested component. */
size_t x86_xsave_extent(const struct x86_xsave_layout *layout, uint64_t requested);
/* The same for a compacted area that has room for the components in `present`. */
size_t x86_xsave_compacted_extent(const struct x86_xsave_layout *layout, uint64_t requested,
				  uint64_t present);
