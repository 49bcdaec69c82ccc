/* Generates two functions that write once and twice, and names them as a JIT compiler does for
 * perf. */
#include "account.h"

int main(void)
{
	/* mov %rdi, (%rdi); ret; and the same with two moves. */
	static const uint8_t code[] = {0x48, 0x89, 0x3f, 0xc3, 0x48, 0x89,
				       0x3f, 0x48, 0x89, 0x3f, 0xc3};
	char *memory = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];
	long cell;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	CHECK(map && memory != MAP_FAILED);
	memcpy(memory, code, sizeof(code));
	fprintf(map, "%lx 4 JS:*once app.js:1\r\nno line of a map\n0x%lx 0x7 long Twice.run()\n",
		(uintptr_t)memory, (uintptr_t)memory + 4);
	fclose(map);
	((void (*)(long *))memory)(&cell);
	((void (*)(long *))(memory + 4))(&cell);
	SAY("%s", path);
	return 0;
}
