/** Threads wait in turn for a monitor, for 200 ms each. It prints the longest wait in milliseconds. */
public class Contended {
    static final Object monitor = new Object();
    static long longestNanos;

    static void enter() {
        long before = System.nanoTime();
        synchronized (monitor) {
            longestNanos = Math.max(longestNanos, System.nanoTime() - before);
        }
    }

    public static void main(String[] arguments) throws Exception {
        for (int round = 0; round < 5; round++) {
            Thread entrant = new Thread(Contended::enter);
            synchronized (monitor) {
                entrant.start();
                while (entrant.getState() != Thread.State.BLOCKED) {
                    Thread.sleep(1);
                }
                Thread.sleep(200);
            }
            entrant.join();
        }
        System.out.println(longestNanos / 1e6);
    }
}
