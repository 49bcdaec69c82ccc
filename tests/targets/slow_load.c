/* A load that misses every cache, and leaves in its base register an address that it never reads.
 */
#include "target.h"

#define NODES (1 << 20)

struct node {
	_Alignas(128) char *next_plus_one;
} nodes[NODES];
volatile long steps;

APART static struct node *walk(struct node *node)
{
	for (long i = 0; i < NODES / 8; i++) {
		__asm__ volatile("slow: mov (%0), %0; mov %2, %1; dec %0"
				 : "+r"(node), "=m"(steps)
				 : "r"(i));
	}
	return node;
}

int main(void)
{
	for (size_t i = 0; i < NODES; i++)
		nodes[i].next_plus_one = (char *)&nodes[(i * 1664525 + 1013904223) % NODES] + 1;

	clock_t end = clock() + CLOCKS_PER_SEC / 4;

	for (struct node *node = nodes; clock() < end;)
		node = walk(node);
}
