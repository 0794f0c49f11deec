/** As ../descend.c, in Java. The first rounds let the compiler do its work. */
public class Steady {
    static int step(int value) {
        for (int i = 0; i < 1000; i++)
            value = value * value + i;
        return value;
    }

    static int work(int steps, boolean counts) {
        long start = System.nanoTime(), last = start, interrupted = 0, fastest = Long.MAX_VALUE / 3;
        int value = steps;
        for (int i = 0; i < steps; i++) {
            value = step(value);
            long took = System.nanoTime() - last;
            last += took;
            fastest = Math.min(fastest, took);
            interrupted += took > 3 * fastest ? took - fastest : 0;
        }
        if (counts)
            System.out.println((last - start) / 1e9 + " " + interrupted / 1e9);
        return value;
    }

    static int descend(int depth, int steps, boolean counts) {
        return depth > 0 ? descend(depth - 1, steps, counts) + 1 : work(steps, counts);
    }

    public static void main(String[] arguments) {
        for (int round = 0; round < 100; round++)
            descend(200, 1000, false);
        descend(200, Integer.parseInt(arguments[0]), true);
    }
}
