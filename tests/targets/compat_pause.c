/* A 32-bit program that waits for ever. */
__asm__(".text; .globl _start\n"
	"_start: mov $29, %eax\n"
	"int $0x80\n"
	"jmp _start\n");
