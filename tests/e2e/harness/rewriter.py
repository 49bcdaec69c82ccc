"""Changes a trace and repairs its checksums and index, so that only its content can be wrong."""

import struct

from .manual_reader import HEADER, Header, Input, sections, xxh64

DEFINITIONS, RECORDS, INDEX, END = 2, 3, 6, 7
PREAMBLE_SIZE = 16


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


class Chunk:
    def __init__(self, header, parts):
        self.header, self.parts = header, parts

    def set_runs(self, runs):
        state = Input(self.parts[0])
        state.varint()
        self.parts[0] = varint(runs) + state.read()

    def payload(self):
        return varint(len(self.parts)) + b"".join(2 * varint(len(part)) + part
                                                  for part in self.parts)


class Rewriter:
    """`chunks` are all but the index and the end, with their sections decompressed."""

    def __init__(self, path):
        data = path.read_bytes()
        self.preamble, self.chunks = data[:PREAMBLE_SIZE], []
        offset = PREAMBLE_SIZE
        while (header := Header(*HEADER.unpack_from(data, offset))).type != INDEX:
            offset += HEADER.size + header.size
            payload = data[offset - header.size:offset]
            parts = [part.getvalue() for part in sections(payload)[:payload[0]]]
            self.chunks.append(Chunk(header, parts))

    def records(self):
        return [chunk for chunk in self.chunks if chunk.header.type == RECORDS]

    def write(self, path):
        data, index = bytearray(self.preamble), bytearray()

        def append(chunk):
            payload = chunk.payload()
            header = chunk.header._replace(size=len(payload),
                                           checksum=xxh64(payload, len(payload), 0))
            rest = HEADER.pack(*header)[4:]
            data.extend(struct.pack("<I", xxh64(rest, len(rest), len(data)) % 2**32))
            data.extend(rest + payload)
            return header

        for c in map(append, self.chunks):
            index += b"".join(map(varint, [
                c.type, c.flags, c.size, c.thread, c.first_time,
                (c.last_time - c.first_time) % 2**64, c.tid, c.instructions, c.lost,
                c.last_window]))
        blank = Header(*HEADER.unpack(bytes(HEADER.size)))
        end = Chunk(blank._replace(type=END), [struct.pack("<Q", len(data))])
        append(Chunk(blank._replace(type=INDEX), [bytes(index)]))
        append(end)
        path.write_bytes(data)
