"""Generates a program of random instruction blocks from a seed.

The program reads commands from stdin: two 64-bit words, a number of laps and a timer period in
microseconds (0 for none). After the laps it writes its whole state to stdout. Its stack and its
TLS lie in that state, so no address depends on the kernel.
"""

import contextlib
import random
import re
import struct
import subprocess

from .programs import UNDER_QEMU
from .random_vectors import avx2, avx512, sse

LEGACY = ["ax", "cx", "dx", "bx", "bp", "si", "di"]
GPRS = [f"r{name}" for name in LEGACY] + [f"r{number}" for number in range(8, 16)]
CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()
SUFFIXES = {1: "b", 2: "w", 4: "l", 8: "q"}
DATA_SIZE = 1 << 15
STATE_SIZE = DATA_SIZE + 8192
HIGH_ADDRESS = 0x6000_0000_0000
# Even with no tracer, QEMU 7.2's flags after these depend on where it splits the code.
UNSTEADY_IN_QEMU = re.compile("^bt|cmpxchg")

FRAME = """
.globl _start
_start: lea stack(%rip), %rsp
    mov $158, %eax; mov $0x1002, %edi; lea middle(%rip), %rsi; syscall  # arch_prctl: set fs
    mov $131, %eax; lea signal_stack(%rip), %rdi; xor %esi, %esi; syscall  # sigaltstack
    mov $13, %eax; mov $14, %edi; lea action(%rip), %rsi; xor %edx, %edx; mov $8, %r10d; syscall
next_command:
    xor %eax, %eax; xor %edi, %edi; lea laps(%rip), %rsi; mov $16, %edx; syscall
    test %rax, %rax; jz exit
    mov period(%rip), %rax; mov %rax, timer+24(%rip)
    mov $38, %eax; xor %edi, %edi; lea timer(%rip), %rsi; xor %edx, %edx; syscall  # setitimer
    .irp r,{gprs}; mov sum_\\r(%rip), %\\r; .endr
lap:
{blocks}
    decq laps(%rip); jnz lap
{save_vectors}
    mov $1, %eax; mov $1, %edi; lea state(%rip), %rsi; mov ${state_size}, %edx; syscall
    jmp next_command
exit: mov $60, %eax; syscall
# Keeps a wrong register or flag from being overwritten unseen.
add_to_sums: pushf
    .irp r,{gprs}; add %\\r, sum_\\r(%rip); .endr
    push %rax; mov 8(%rsp), %rax; add %rax, sum_flags(%rip); pop %rax; popf; ret
{functions}
# Sets the timer again. While no lap ends between signals it backs off, so that a slow tracer
# cannot starve the program.
handler: mov laps(%rip), %rcx; mov period(%rip), %rax
    cmp %rcx, laps_at_signal(%rip); jne 1f
    mov timer+24(%rip), %rax; cmp $400000, %rax; ja 1f; add %rax, %rax
1:  mov %rax, timer+24(%rip); mov %rcx, laps_at_signal(%rip)
    mov $38, %eax; xor %edi, %edi; lea timer(%rip), %rsi; xor %edx, %edx; syscall; ret
restorer: mov $15, %eax; syscall
handler_end:

.data
action: .quad handler, 0x1c000000, restorer, 0  # SA_RESTART, SA_ONSTACK, SA_RESTORER
signal_stack: .quad signal_stack_start, 0, 65536
timer: .zero 32
laps: .quad 0
period: .quad 0
laps_at_signal: .quad 0
{tables}
.balign 4096
state: .quad {data}
.set middle, state + {data_size} / 2
vectors: .zero 2176
.irp r,{gprs},flags; sum_\\r: .quad 0x123456789abcdef; .endr
.org state + {state_size} - 64
stack: .zero 64
.lcomm signal_stack_start, 65536
"""


def command(laps, timer_period=0):
    return struct.pack("2Q", laps, timer_period)


def sized(register, size):
    if size == 8:
        return f"%{register}"
    if register[1].isdigit():
        return f"%{register}" + {1: "b", 2: "w", 4: "d"}[size]
    name = register[1:]
    return "%" + {1: name.rstrip("x") + "l", 2: name, 4: f"e{name}"}[size]


class Generator:
    """Knows which registers point into the data and which are small, so that nothing faults."""

    def __init__(self, seed, features, index_registers, stops):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.low = seed % 2 == 0
        self.index_registers = index_registers
        self.lines, self.functions, self.tables = [], [], []
        self.pointers = {}  # how many times each was moved
        self.small = set()
        self.depth = self.labels = 0
        self.makers = 3 * [arithmetic, memory_arithmetic, move_pointer, use_flags] + [
            implicit_registers, stack, string, sse, *([rare] if stops else []),
            *([avx2] if "avx2" in features else []),
            *([avx512] if {"avx512bw", "avx512vl"} <= features else [])]

    def emit(self, line, writes=()):
        self.lines.append(f"    {line}")
        if UNDER_QEMU and UNSTEADY_IN_QEMU.search(line):
            self.lines.append("    cmp %rax, %rcx")
        for register in writes:
            self.pointers.pop(register, None)
            self.small.discard(register)

    def label(self, stem="label"):
        self.labels += 1
        return f"{stem}_{self.labels}"

    def emit_restartable(self, line, writes=()):
        """For an instruction that a signal can split."""
        self.emit(f"{self.label('restartable')}: {line}", writes)

    def table(self, contents):
        name = self.label("table")
        self.tables.append(f"{name}: {contents}")
        return name

    def gpr(self, *avoid):
        # A translator borrows the registers that system calls clobber.
        return self.pick([r for r in GPRS + 2 * ["rcx", "r10", "r11"] if r not in avoid])

    def point(self, register):
        place = f"middle+{self.random.randint(-2048, 2048)}"
        self.emit(self.pick([f"lea {place}(%rip), %{register}",
                             f"mov {self.table(f'.quad {place}')}(%rip), %{register}"]), [register])
        self.pointers[register] = 0
        return register

    def pointer(self, *avoid):
        known = [register for register in self.pointers if register not in avoid]
        reuse = known and self.random.random() < 0.85
        return self.pick(known) if reuse else self.point(self.gpr(*avoid))

    def index(self, *avoid):
        known = sorted(self.small - set(avoid))
        if known:
            return self.pick(known)
        register = self.gpr(*avoid)
        self.emit(f"movzbl {sized(self.gpr(), 1)}, {sized(register, 4)}", [register])
        self.small.add(register)
        return register

    def memory(self, *avoid):
        """An operand within the data. It may set registers first, but none of `avoid`."""
        offset = self.pick([0, self.random.randint(-128, 127), self.random.randint(-999, 999)])
        form = self.random.randrange(10)
        if form < 2:
            return f"middle+{offset}(%rip)"
        if form == 2:
            return f"%fs:{offset}" + self.pick(["", f"(,%{self.index(*avoid)},4)"])
        base = self.pointer(*avoid)
        size = 4 if self.low and form in (3, 4) else 8
        if form % 2:
            return f"{offset}({sized(base, size)})"
        index = self.index(base, *avoid)
        return f"{offset}({sized(base, size)},{sized(index, size)},{self.pick([1, 2, 4, 8])})"

    def forget(self):
        self.pointers.clear()
        self.small.clear()

    def run(self, longest=8):
        self.depth += 1
        for _ in range(self.random.randint(1, longest)):
            nest = self.depth < 3 and self.random.random() < 0.2
            self.pick([branch, branch, loop, call, switch] if nest else self.makers)(self)
        self.depth -= 1

    @contextlib.contextmanager
    def optional(self):
        """Code that may be skipped: afterwards, only what held on both paths is known."""
        pointers, small = dict(self.pointers), set(self.small)
        yield
        self.pointers = {r: max(n, pointers[r]) for r, n in self.pointers.items() if r in pointers}
        self.small &= small


def arithmetic(g):
    size, to, other = g.pick([1, 2, 4, 8, 8]), g.gpr(), g.gpr()
    operation = g.pick("add sub adc sbb xor or cmp test mov".split())
    source = g.pick([sized(other, size), f"${g.random.randint(-128, 127)}"])
    g.emit(g.pick([
        f"{operation} {source}, {sized(to, size)}",
        f"{g.pick('inc dec neg not'.split())} {sized(to, size)}",
        f"{g.pick('rol rcr shl sar'.split())} {g.pick(['$1', '$3', '%cl'])}, {sized(to, size)}",
        f"movabs ${g.random.getrandbits(63)}, %{to}",
        f"lea 9(%{to},%{other},2), {sized(to, max(size, 2))}",
    ]), [to])


def memory_arithmetic(g):
    size, register = g.pick([1, 2, 4, 8, 8]), g.gpr()
    operation = g.pick("add sub adc xor cmp mov mov".split())
    name, place, number = sized(register, size), g.memory(), g.random.getrandbits(min(8 * size, 31))
    g.emit(*g.pick([
        (f"{operation} {place}, {name}", [register]),
        (f"{operation} {name}, {place}", []),
        (f"{operation}{SUFFIXES[size]} ${number}, {place}", []),
        (f"{g.pick(['xchg', 'lock xadd', 'lock cmpxchg'])} {name}, {place}", [register, "rax"]),
        (f"imul $1000, {place}, %{register}", [register]),
        (f"{g.pick(['prefetchnta', 'nopl', 'incw'])} {place}", []),
    ]))


def move_pointer(g):
    base = g.pointer()
    moves, other, step = g.pointers[base], g.gpr(base), g.random.randint(-128, 127)
    line, to = g.pick([
        (f"add ${step}, %{base}", base), (f"sub ${step}, %{base}", base), (f"dec %{base}", base),
        (f"lea {step}(%{base}), %{other}", other), (f"mov %{base}, %{other}", other),
        (f"xchg %{base}, %{other}", other), (f"push %{base}; pop %{other}", other),
        (f"add %{g.index(base)}, %{base}", base), (f"mov ${step}, {sized(base, 1)}", base),
    ])
    g.emit(line, [to, base] if line.startswith("xchg") else [to])
    if moves < 20:
        g.pointers[to] = moves + 1


def use_flags(g):
    condition, to = g.pick(CONDITIONS), g.gpr()
    g.emit(g.pick([f"set{condition} {g.memory()}" if g.random.random() < 0.5 else "cmc",
                   f"cmov{condition} %{g.gpr()}, %{to}", f"adc $0, %{to}", "lahf"]), [to, "rax"])


def implicit_registers(g):
    place = f"middle+{16 * g.random.randint(-64, 64)}(%rip)"
    g.emit(g.pick([
        f"mulq {place}", f"lock cmpxchg16b {place}", f"shld %cl, %{g.gpr()}, {place}", "cqto",
        f"pcmpistri $0, {place}, %xmm1", f"add {place}, %ah", f"mov %bh, {place}",
        f"fildl {place}; fistpll 8+{place}",
    ]), ["rax", "rcx", "rdx"])


def stack(g):
    to, form = g.gpr(), g.random.randrange(5)
    if form == 0:
        g.emit(f"pushq {g.memory()}")
        g.run(2)
        g.emit(f"popq {g.memory()}")
    elif form == 1:
        g.emit("pushf")
        g.run(2)
        g.emit("popf")
    elif form == 2:
        red_zone = f"{-8 * g.random.randint(1, 16)}(%rsp)"
        g.emit(f"mov %{g.gpr()}, {red_zone}")
        memory_arithmetic(g)
        g.emit(f"add {red_zone}, %{to}", [to])
    elif form == 3:
        g.emit(f"push %{g.gpr()}; pushw $5; popw (%rsp); push (%rsp); pop (%rsp); pop %{to}", [to])
    else:
        g.emit(f"push %rbp; mov %rsp, %rbp; enter $16, ${g.random.randrange(4)}; leave; leave")


def string(g):
    g.point("rsi")
    g.point("rdi")
    operation = g.pick("movs stos lods cmps scas".split()) + g.pick("bwlq")
    prefix = g.pick(["", "rep", "repne" if operation[:4] in ("cmps", "scas") else "rep"])
    g.emit(f"mov ${g.pick([0, 1, 2, 9])}, %ecx; {g.pick(['cld', 'cld', 'std'])}", ["rcx"])
    g.emit_restartable(f"{prefix} {operation}", ["rax"])
    g.emit("cld")


def rare(g):
    form = g.random.randrange(8)
    if form == 0:
        g.point("rbx")
        g.emit("xlat", ["rax"])
    elif form == 1:
        g.emit("mov $102, %eax; syscall", ["rax", "rcx", "r11"])
    elif form == 2:
        g.point("rdi")
        g.emit(f"movq %{g.gpr()}, %mm3; maskmovq %mm3, %mm3; emms")
    else:
        bit = g.gpr()
        g.emit(f"movswq {sized(g.gpr(), 2)}, %{bit}", [bit])
        name = sized(bit, g.pick([2, 4, 8]))
        g.emit(f"{g.pick(['bt', 'bts', 'btc'])} {name}, {g.memory(bit)}")


def branch(g):
    end, short = g.label(), g.label()
    g.emit(g.pick(3 * [f"j{g.pick(CONDITIONS)} {end}"] + [
        f"{g.pick(['jrcxz', 'jecxz'])} {short}; jmp {end}; {short}:"]))
    with g.optional():
        g.run()
    g.emit(f"{end}:")


def loop(g):
    start, again, end = g.label(), g.label(), g.label()
    g.emit(f"mov ${g.random.randint(1, 3)}, %ecx; {start}: push %rcx")
    g.forget()
    g.run()
    g.emit(f"pop %rcx; {g.pick(['loop', 'loop', 'loope', 'loopne'])} {again}; jmp {end}", ["rcx"])
    g.emit(f"{again}: jmp {start}; {end}:")


def call(g):
    name, register, popped = g.label("function"), g.gpr(), g.pick([0, 0, 8])
    slot = f"{g.table(f'.quad {name}')}(%rip)"
    if popped:
        g.emit(f"pushq {slot}; call *(%rsp)")
    else:
        g.emit(g.pick([f"call {name}", f"call {name}", f"call *{slot}",
                       f"lea {name}(%rip), %{register}; call *%{register}",
                       f"lea {slot}, %{register}; call *(%{register})"]), [register])
    caller, g.lines = g.lines, [f"{name}:"]
    g.run()
    g.emit(f"ret ${popped}" if popped else "ret")
    g.functions += g.lines
    g.lines = caller


def switch(g):
    cases, base = [g.label(), g.label()], g.gpr()
    index = g.gpr(base)
    g.emit(f"mov $0, %{index}; set{g.pick(CONDITIONS)} {sized(index, 1)}")
    g.emit(f"lea {g.table('.quad ' + ','.join(cases))}(%rip), %{base}", [base, index])
    g.emit(f"jmp *(%{base},%{index},8); {cases[0]}:")
    with g.optional():
        g.run()
    g.emit(f"{cases[1]}:")


def save_vectors(features):
    if {"avx512bw", "avx512vl"} <= features:
        return [*(f"vmovdqu64 %zmm{n}, vectors+{64 * n}(%rip)" for n in range(32)),
                *(f"kmovq %k{n}, vectors+{2048 + 8 * n}(%rip)" for n in range(8))]
    move = "vmovdqu %y" if "avx2" in features else "movdqu %x"
    return [f"{move}mm{n}, vectors+{64 * n}(%rip)" for n in range(16)]


def build(directory, seed, features, blocks, index_registers=32, stops=True):
    """Assembles the program. Even seeds lie low and use 32-bit addresses; odd ones lie high.

    Without `stops`, it has no instruction at which the translator must stop the thread.
    """
    g = Generator(seed, features, index_registers, stops)
    for _ in range(blocks):
        g.run(16)
        g.emit("call add_to_sums")
    source, program = directory / f"random_{seed}.s", directory / f"random_{seed}"
    source.write_text(FRAME.format(
        gprs=",".join(GPRS), blocks="\n".join(g.lines), functions="\n".join(g.functions),
        tables="\n".join(g.tables), save_vectors="\n".join(save_vectors(features)),
        data=",".join(str(g.random.getrandbits(64)) for _ in range(DATA_SIZE // 8)),
        data_size=DATA_SIZE, state_size=STATE_SIZE))
    place = [] if g.low else [f"-Wl,-Ttext-segment={HIGH_ADDRESS:#x}"]
    subprocess.run(["gcc", "-static", "-nostdlib", "-no-pie", "-Wl,-z,noexecstack", *place,
                    "-o", program, source], check=True)
    return program
