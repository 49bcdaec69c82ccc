"""A trace reader that follows tracerd-trace(5), and shares no code with the real one."""

import collections
import ctypes
import io
import itertools
import json
import struct

MASK = 2**64 - 1
KINDS = {1: "read", 2: "write", 3: "prefetch", 4: "flush"}
HEADER = struct.Struct("<IHHIIQQQIIQQ")
Header = collections.namedtuple(
    "Header", "check type flags size thread checksum first_time last_time tid instructions lost "
    "last_window")
Operand = collections.namedtuple(
    "Operand", "kind shape size base offset extra lanes elements scale index_size")
# An event has its number as kind, its fields as address and its data as size.
Record = collections.namedtuple("Record", "time thread tid cpu window kind pc address size")

xxh64 = ctypes.CDLL("libxxhash.so.0").XXH64
xxh64.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
xxh64.restype = ctypes.c_uint64
unzstd = ctypes.CDLL("libzstd.so.1").ZSTD_decompress
unzstd.argtypes = [ctypes.c_char_p, ctypes.c_size_t] * 2
unzstd.restype = ctypes.c_size_t


def with_sign(number):
    return (number >> 1) ^ -(number & 1)


def as_signed(data):
    return int.from_bytes(data, "little", signed=True)


class Input(io.BytesIO):
    def more(self):
        return self.tell() < len(self.getbuffer())

    def u8(self):
        return self.read(1)[0]

    def varint(self):
        byte = self.u8()
        return byte if byte < 128 else byte - 128 + (self.varint() << 7)

    def signed(self):
        return with_sign(self.varint())

    def data(self):
        return self.read(self.varint() + 1)[:-1]


def sections(payload):
    source = Input(payload)
    found = []
    for _ in range(source.varint()):
        size, stored = source.varint(), source.read(source.varint())
        if len(stored) < size:
            buffer = ctypes.create_string_buffer(size)
            assert unzstd(buffer, size, stored, len(stored)) == size
            stored = buffer.raw
        found.append(Input(stored))
    return found + [Input() for _ in range(16 - len(found))]


def read_operand(source, pc):
    shape, kind = divmod(source.u8(), 8)
    size, base, offset = source.varint(), source.u8(), source.signed()
    return Operand(KINDS[kind], shape, size, base, offset + (pc if base == 255 else 0),
                   *(source.read(5) if shape else bytes(5)))


def read_instruction(source, end):
    first = source.u8()
    pc = (end + (source.signed() if first & 0x10 else 0)) & MASK
    length = len(source.read(first & 15))
    if first & 0x20:
        source.read(2)
    if first & 0x40:
        source.signed()
    if first & 0x80:
        source.varint()
    operands, values = divmod(source.varint(), 32)
    return (pc, length, [read_operand(source, pc) for _ in range(operands)]), values


def accesses(operand, values):
    """(address, size) of each."""
    a = operand.offset + (0 if operand.base == 255 else values[operand.base])
    size = operand.size
    if operand.shape == 0:
        return [(a, size)]
    x = values[operand.extra]
    lanes = [i for i in range(operand.lanes) if x >> i & 1]
    if operand.shape == 1:
        return [(a, x)]
    if operand.shape == 2:
        e = x + operand.offset
        return [(a, e - a) if e > a else (e + size, a - e)]
    if operand.shape == 3:
        chosen = {i % operand.elements for i in lanes}
        groups = itertools.groupby(range(operand.elements), chosen.__contains__)
        runs = [list(group) for is_chosen, group in groups if is_chosen]
        return [(a + run[0] * size, len(run) * size) for run in runs]
    if operand.shape == 4:
        return [(a, size * len(lanes))]
    rest = struct.pack(f"<{len(values) - operand.extra}Q", *values[operand.extra:])
    if operand.shape == 5:
        width = operand.index_size
        return [(a + as_signed(rest[8 + i * width:][:width]) * operand.scale, size) for i in lanes]
    return [(a + size * (as_signed(rest[:size]) // (8 * size)), size)]


def predicted_paths(misses, literals, bits):
    first, second = [0] * 2**bits, [0] * 2**bits
    history = path = 0
    while True:
        hits, spelled = divmod(misses.varint(), 2) if misses.more() else (MASK, 0)
        for left in range(hits, -1, -1):
            i = (history * 0x9e3779b97f4a7c15 & MASK) >> (64 - bits)
            if left:
                path = first[i]
            else:
                path = path + literals.signed() if spelled else second[i]
                first[i], second[i] = path, first[i]
            history = (history << 16) + path & MASK
            yield path


def missed_deltas(misses, literals):
    """For each value its delta, or None if it is predicted."""
    last = before = 0
    while misses.more():
        hits, code = divmod(misses.u8(), 16)
        yield from itertools.repeat(None, hits + (misses.varint() if hits == 15 else 0))
        if code <= 8:
            last, before = with_sign(int.from_bytes(literals.read(code), "little")), last
        else:
            last, before = {9: last, 10: before, 11: 2 * last}[code], last
        yield last
    yield from itertools.repeat(None)


class ManualReader:
    def __init__(self, path):
        self.tids, self.mapping_paths, self.notes = [], [], {}
        self.paths, self.slots = [None], 0
        self.records, self.chunks, self.index, self.shapes = [], [], [], set()
        data = path.read_bytes()
        assert data[:16] in [b"\x89TRACERD" + struct.pack("<II", version, 1) for version in (1, 2)]
        offset = 16
        while offset < len(data):
            header = Header(*HEADER.unpack_from(data, offset))
            payload = data[offset + 64:offset + 64 + header.size]
            assert header.check == xxh64(data[offset + 4:offset + 64], 60, offset) % 2**32
            assert header.checksum == xxh64(payload, len(payload), 0)
            self.chunks.append((offset, header))
            self._take(header, sections(payload))
            offset += 64 + header.size
        self.records.sort(key=lambda record: record[:2])

    def _take(self, header, parts):
        if header.type == 1:
            self.header = json.load(parts[0])
        elif header.type == 3:
            self._take_records(header, parts)
        elif header.type == 5:
            self.footer = json.load(parts[0])
        elif header.type == 7:
            self.index_offset, = struct.unpack("<Q", parts[0].read())
        while header.type == 2 and parts[0].more():
            self._define(parts[0].varint(), Input(parts[0].read(parts[0].varint())))
        while header.type == 6 and parts[0].more():
            self.index.append([parts[0].varint() for _ in range(10)])

    def _define(self, type, body):
        if type == 1:
            self.tids.append([body.varint(), body.varint()][1])
        elif type == 2:
            for _ in range(6):
                body.varint()
            self.mapping_paths.append(body.data())
        elif type == 3:
            body.varint()
            instructions, values, end = [], 0, 0
            for _ in range(body.varint()):
                instruction, added = read_instruction(body, end)
                instructions.append(instruction)
                values, end = values + added, instruction[0] + instruction[1]
                self.paths.append((instructions[:], values, self.slots))
            self.slots += values + -values % 4
        elif type == 4:
            key = body.varint(), body.varint()
            self.notes[key] = body.data()

    def _runs(self, parts, bits):
        """For each run, the (kind, pc, address, size) of its records."""
        last, stride, last_delta = ([0] * (2**bits + 28) for _ in range(3))
        deltas = missed_deltas(parts[5], parts[6])
        for path in predicted_paths(parts[3], parts[4], bits):
            instructions, count, slot = self.paths[path]
            values, run = [], []
            for i in range(slot % 2**bits, slot % 2**bits + count):
                delta = next(deltas)
                delta = stride[i] if delta is None else delta
                low = (delta + 2**31) % 2**32 - 2**31
                if low == last_delta[i]:
                    stride[i] = low
                last_delta[i] = low
                last[i] = last[i] + delta & MASK
                values.append(last[i])
            for pc, length, operands in instructions:
                run.append(("instr", pc, pc, length))
                for operand in operands:
                    self.shapes.add(operand.shape)
                    run += [(operand.kind, pc, address & MASK, size)
                            for address, size in accesses(operand, values) if size]
            yield run

    def _take_records(self, header, parts):
        state, marks, times = parts[:3]
        left, bits, cpu, window = (state.varint() for _ in range(4))
        time, runs = header.first_time, self._runs(parts, bits)

        def add(*record):
            self.records.append(
                Record(time, header.thread, self.tids[header.thread], cpu - 1, window, *record))

        while left or marks.more():
            gap, kind = (marks.varint(), marks.varint()) if marks.more() else (left, None)
            left -= gap
            for run in itertools.islice(runs, gap):
                for record in run:
                    add(*record)
            if kind in (0, 1):
                time += times.varint()
                cpu = marks.varint() if kind else cpu
            elif kind:
                count, has_data = divmod(marks.varint(), 2)
                fields = [marks.signed() & MASK for _ in range(count)] + [0] * 16
                window = fields[0] if kind == 26 else window
                add(kind, 0, fields[:16], marks.data() if has_data else b"")
        assert (time, window) == (header.last_time, header.last_window)
