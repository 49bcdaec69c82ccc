import java.util.stream.IntStream;

/** Runs long enough for both JIT compilers, with null checks that the JVM turns into faults. */
public class Compiled {
    static int length(String text) {
        try {
            return text.length();
        } catch (NullPointerException expected) {
            return -1;
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        System.in.read();
        long sum = IntStream.range(0, 2_000_000).parallel()
            .mapToLong(i -> length(i % 100_000 == 99_999 ? null : Integer.toString(i))).sum();
        System.gc();
        System.out.println(sum);
    }
}
