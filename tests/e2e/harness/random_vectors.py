"""Vector instructions for random_code. Each function takes its Generator."""


def sse(g):
    vector, register = f"%xmm{g.random.randrange(16)}", g.gpr()
    place = g.memory()
    g.emit(g.pick([
        f"movups {place}, {vector}", f"movdqu {vector}, {place}", f"movhps {place}, {vector}",
        f"pinsrw $3, {place}, {vector}", f"pextrw $2, {vector}, {place}",
        f"movq {vector}, %{register}", f"ucomiss {place}, {vector}",
        f"movq {place}, %mm2; movq %mm2, %{register}; emms",
    ]), [register])


def avx2(g):
    numbers = g.random.sample(range(16), 3)
    width = g.pick("xy")
    data, mask, _ = (f"%{width}mm{number}" for number in numbers)
    g.emit(f"vpxor {g.memory()}, {mask}, {mask}")
    if g.random.random() < 0.5:
        move, place = g.pick(["vmaskmovps", "vpmaskmovq"]), g.memory()
        g.emit(g.pick([f"{move} {place}, {mask}, {data}", f"{move} {data}, {mask}, {place}"]))
        return
    sizes = g.pick(["dd", "dq", "qd", "qq"])
    data, mask = (f"%{'x' if sizes == 'qd' else width}mm{number}" for number in numbers[:2])
    index = f"%{'x' if sizes == 'dq' else width}mm{numbers[2]}"
    g.emit(f"vpmovsxb{sizes[0]} {g.memory()}, %ymm{numbers[2]}")
    place = f"{g.random.randint(-200, 200)}(%{g.pointer()},{index},{g.pick([1, 4, 8])})"
    g.emit_restartable(f"vpgather{sizes} {mask}, {place}, {data}")


def avx512(g):
    index_number = g.random.randrange(g.index_registers)
    numbers = [(index_number + g.random.randint(1, 31)) % 32, index_number]
    width, opmask = g.pick("xyz"), f"%k{g.random.randint(1, 7)}"
    data, masked = f"%{width}mm{numbers[0]}", f"{{{opmask}}}"
    g.emit(f"kmovq {g.memory()}, {opmask}")
    if g.random.random() < 0.6:
        place, element = g.memory(), g.pick([8, 16, 32, 64])
        g.emit(g.pick([
            f"vmovdqu{element} {place}, {data}{masked}",
            f"vmovdqu{element} {data}, {place}{masked}",
            f"vpcompressd {data}, {place}{masked}", f"vpexpandq {place}, {data}{masked}",
            f"vpbroadcastw {place}, {data}{masked}", f"vpmovqw {data}, {place}{masked}",
            f"vpcmpb $1, {place}, {data}, {opmask}{masked}",
        ]))
        return
    sizes, half = g.pick(["dd", "dq", "qd", "qq"]), "y" if width == "z" else "x"
    data = f"%{half if sizes == 'qd' else width}mm{numbers[0]}"
    index = f"%{half if sizes == 'dq' else width}mm{numbers[1]}"
    g.emit(f"vpmovsxb{sizes[0]} {g.memory()}, %zmm{numbers[1]}")
    place = f"{8 * g.random.randint(-50, 50)}(%{g.pointer()},{index},{g.pick([1, 4, 8])})"
    g.emit_restartable(g.pick([f"vpgather{sizes} {place}, {data}{masked}",
                               f"vpscatter{sizes} {data}, {place}{masked}"]))
