/*
 * What things are taken to cost, in cycles. These are the parts of typical latencies that a core
 * does not hide, and serve only to rank. trace-report-summary(1) repeats them.
 */
#pragma once

enum price {
	INSTRUCTIONS_PER_CYCLE = 3,
	/* Each on top of the one before. A prefetcher sees a stream coming. */
	PRICE_L1_MISS = 3,
	PRICE_L2_MISS = 8,
	PRICE_LAST_MISS = 40,
	PRICE_STREAMED_L1_MISS = 1,
	PRICE_STREAMED_L2_MISS = 2,
	PRICE_STREAMED_LAST_MISS = 8,
	PRICE_PAGE_WALK = 15,
	PRICE_REFAULT = 3000, /* a page that was given back is zeroed and mapped again */
	PRICE_LANE = 1,
	PRICE_TRANSFER = 70,
	/* Beyond the miss that it is. Most hand over data in bulk, which prefetchers follow. */
	PRICE_TRUE_TRANSFER = 4,
	/* A write to a line that another core keeps writing. Several go by between transfers. */
	PRICE_CONTENDED_WRITE = 10,
	PRICE_REMOTE = 20,
};
