/*
 * A program whose every instruction a test can predict: 2 to start, laps of 16, and 3 to exit.
 * It runs 500 laps; with one argument 2^28 + 500, and with two without end.
 */
__asm__(".text; .globl _start\n"
	"_start: mov (%rsp), %rbx\n"
	"pc1: mov laps-8(,%rbx,8), %rbx\n"
	"lap: movzbl %bl, %eax\n"
	"lap1: mov %rbx, slots(,%rax,8)\n"
	"lap2: jmp lap3\n"
	"lap3: mov slots(%rip), %rdx\n"
	"lap4: .rept 10; nop; .endr\n"
	"lap14: dec %rbx\n"
	"lap15: jnz lap\n"
	"end: mov $60, %eax\n"
	"end1: xor %edi, %edi\n"
	"end2: syscall\n"
	"end3:\n"
	".data; laps: .quad 500, (1 << 28) + 500, 0\n"
	".bss; .balign 8; slots: .zero 2048\n");
