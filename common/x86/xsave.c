#include "common/x86/xsave.h"

#include <cpuid.h>
#include <glib.h>
#include <pthread.h>
#include <x86intrin.h>

#define CPUID_XSAVE_LEAF 0xd
#define CPUID_COMPONENT_ALIGNED 2
#define COMPACTED_ALIGNMENT 64

static struct x86_xsave_layout host;

__attribute__((target("xsave"))) static void read_host_layout(void)
{
	unsigned eax, ebx, ecx, edx;

	__cpuid(1, eax, ebx, ecx, edx);
	if (!(ecx & bit_OSXSAVE))
		return;
	host.enabled = _xgetbv(0);
	for (unsigned i = XSAVE_YMM_HIGH; i < XSAVE_COMPONENTS; i++) {
		if (!(host.enabled >> i & 1))
			continue;
		__cpuid_count(CPUID_XSAVE_LEAF, i, eax, ebx, ecx, edx);
		host.sizes[i] = eax;
		host.offsets[i] = ebx;
		if (ecx & CPUID_COMPONENT_ALIGNED)
			host.aligned |= UINT64_C(1) << i;
	}
}

const struct x86_xsave_layout *x86_xsave_layout(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_host_layout);
	return &host;
}

size_t x86_xsave_size(void)
{
	return x86_xsave_extent(x86_xsave_layout(), UINT64_MAX);
}

size_t x86_xsave_extent(const struct x86_xsave_layout *layout, uint64_t requested)
{
	size_t extent = XSAVE_FIXED_SIZE;

	for (unsigned i = XSAVE_YMM_HIGH; i < XSAVE_COMPONENTS; i++)
		if ((requested & layout->enabled) >> i & 1)
			extent = MAX(extent, layout->offsets[i] + layout->sizes[i]);
	return extent;
}

size_t x86_xsave_compacted_extent(const struct x86_xsave_layout *layout, uint64_t requested,
				  uint64_t present)
{
	size_t extent = XSAVE_FIXED_SIZE;
	size_t end = XSAVE_FIXED_SIZE;

	for (unsigned i = XSAVE_YMM_HIGH; i < XSAVE_COMPONENTS; i++) {
		if (!((present & layout->enabled) >> i & 1))
			continue;
		if (layout->aligned >> i & 1)
			end += -end % COMPACTED_ALIGNMENT;
		end += layout->sizes[i];
		if (requested >> i & 1)
			extent = end;
	}
	return extent;
}
