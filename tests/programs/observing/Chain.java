import java.io.File;
import java.util.concurrent.locks.ReentrantLock;

/** Calls down one chain of methods, to work until there is a file "worked", and then to wait until
 * there is a file "waited". Its test keeps them from being inlined, and `interpreted` from being
 * compiled. */
public class Chain {
    interface Step {
        long take(long value);
    }

    static final Step[] steps = {value -> value * 3, value -> value + 7, value -> value ^ 5};
    static final ReentrantLock lock = new ReentrantLock();
    static final long[] numbers = new long[512];
    static boolean waits;

    public static void main(String[] arguments) throws Exception {
        long sum = 0;
        for (int i = 0; i < 400 || !new File("worked").exists(); i++) {
            sum += outer(i);
        }
        Thread holder = new Thread(lock::lock);
        holder.start();
        holder.join();
        waits = true;
        while (!new File("waited").exists()) {
            outer(sum);
        }
    }

    static long outer(long value) throws Exception {
        for (int i = 0; i < (waits ? 1 : 200); i++) {
            value += interpreted(value, 1, 2, 3, 4, 5, 6, 7);
        }
        return value;
    }

    /** It has arguments on the stack, so that the adapters on both sides extend frames. */
    static long interpreted(long a, long b, long c, long d, long e, long f, long g, long h)
            throws Exception {
        return middle(a, b, c, d, e, f, g, h) + 1;
    }

    static long middle(long a, long b, long c, long d, long e, long f, long g, long h)
            throws Exception {
        for (int i = 0; i < (waits ? 1 : 100); i++) {
            a += inner(a + b + c + d + e + f + g + h);
        }
        return a;
    }

    static long inner(long value) throws Exception {
        if (waits) {
            lock.tryLock(300, java.util.concurrent.TimeUnit.MILLISECONDS);
        }
        System.arraycopy(numbers, 0, numbers, 256, (int) value & 255);
        for (Step step : steps) {
            value = step.take(value);
        }
        return value;
    }
}
