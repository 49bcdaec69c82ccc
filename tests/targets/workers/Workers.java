// Streams through a pipe and a socket, timed waits, exceptions from faults, and garbage.

import java.net.StandardProtocolFamily;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.nio.file.Files;
import java.util.*;
import java.util.concurrent.atomic.*;

public class Workers {
    static final int BLOCK = 300000, SHIFTS = 251, WAIT_MS = 3;
    static final ByteBuffer pattern = ByteBuffer.allocateDirect(BLOCK + SHIFTS);
    static final AtomicLong oddities = new AtomicLong();

    interface Worker {
        void lap(long number) throws Exception;
    }

    static void must(boolean holds, String what) {
        if (!holds)
            throw new AssertionError(what);
    }

    static ByteBuffer blockOf(long lap) {
        return pattern.slice((int) (lap % SHIFTS), BLOCK);
    }

    // A blocking channel makes one write(2), and passes its count on.
    static Worker writer(WritableByteChannel sink) {
        return lap -> {
            for (ByteBuffer rest = blockOf(lap); rest.hasRemaining();) {
                int size = sink.write(rest);
                if (rest.hasRemaining()) {
                    System.err.println("write gave " + size);
                    oddities.incrementAndGet();
                }
            }
        };
    }

    static Worker slowReader(ReadableByteChannel source) {
        ByteBuffer buffer = ByteBuffer.allocateDirect(BLOCK);
        return lap -> {
            buffer.clear();
            for (int end = BLOCK / 3; end <= BLOCK; end += BLOCK / 3) {
                for (buffer.limit(end); buffer.hasRemaining();)
                    must(source.read(buffer) > 0, "end of the stream");
                Thread.sleep(1);
            }
            must(buffer.flip().equals(blockOf(lap)), "wrong data");
        };
    }

    static Worker waiter(Selector selector) {
        return lap -> {
            long start = System.nanoTime();
            if (lap % 2 == 0)
                selector.select(WAIT_MS);
            else
                Thread.sleep(WAIT_MS);
            // After EINTR the library waits again for the rest, rounded down to milliseconds.
            must(System.nanoTime() - start >= (WAIT_MS - 1) * 1000000L, "early timeout");
        };
    }

    static void makeGarbage(long lap) throws Exception {
        long[][] arrays = new long[20][];
        long sum = 0;
        for (int i = 1; i < arrays.length; i++)
            (arrays[i] = new long[500])[i] = lap;
        for (int i = 0; i < arrays.length; i++) {
            try {
                sum += arrays[i][i];
            } catch (NullPointerException expected) {
                sum++;
            }
        }
        must(sum == 19 * lap + 1, "wrong sum");
        Thread.sleep(WAIT_MS);
    }

    public static void main(String[] arguments) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(99);
        });
        for (Random random = new Random(1); pattern.hasRemaining();)
            pattern.put((byte) random.nextInt());
        Pipe pipe = Pipe.open();
        var listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(null);
        var address = (java.net.UnixDomainSocketAddress) listener.getLocalAddress();
        var sender = SocketChannel.open(address);
        Files.delete(address.getPath());
        Worker[] workers = {
            writer(pipe.sink()), slowReader(pipe.source()), writer(sender),
            slowReader(listener.accept()), waiter(Selector.open()), Workers::makeGarbage,
        };
        List<AtomicLong> laps = new ArrayList<>();
        for (Worker worker : workers) {
            AtomicLong count = new AtomicLong();
            laps.add(count);
            new Thread(() -> {
                try {
                    for (;; count.incrementAndGet())
                        worker.lap(count.get());
                } catch (Exception error) {
                    throw new AssertionError(error);
                }
            }).start();
        }
        do {
            long[] goals = laps.stream().mapToLong(count -> count.get() + 2).toArray();
            for (int i = 0; i < goals.length; i++)
                while (laps.get(i).get() < goals[i])
                    Thread.sleep(1);
            System.out.println("alive " + oddities.get());
        } while (System.in.read() >= 0);
        Runtime.getRuntime().halt(0);
    }
}
