import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.util.concurrent.*;

/** The threads of a server, each named for its part. It ends with its standard input. */
public class Server {
    static final Object monitor = new Object();

    /** As Tomcat's, it puts a method of the program's above the pool's own. */
    static class Tasks extends LinkedBlockingQueue<Runnable> {
        @Override
        public Runnable take() throws InterruptedException {
            return super.take();
        }
    }

    static class Taker extends Thread {
        final BlockingQueue<Object> queue = new LinkedBlockingQueue<>();

        Taker(String name) {
            super(name);
        }

        @Override
        public void run() {
            try {
                Object taken = getName().equals("consumer") ? queue.take() : borrow();
            } catch (InterruptedException interrupted) {
                return;
            }
        }

        Object borrow() throws InterruptedException {
            return queue.take();
        }
    }

    static class Timer extends Thread {
        @Override
        public void run() {
            try {
                Thread.sleep(Long.MAX_VALUE);
            } catch (InterruptedException interrupted) {
                return;
            }
        }
    }

    static void enter() {
        synchronized (monitor) {
            monitor.notify();
        }
    }

    static void watchOneConnection(String name, boolean asks) throws Exception {
        ServerSocketChannel listener = ServerSocketChannel.open();
        listener.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        SocketChannel connection = SocketChannel.open(listener.getLocalAddress());
        if (asks) {
            connection.write(ByteBuffer.allocate(1));
        }
        Selector selector = Selector.open();
        connection.configureBlocking(false).register(selector, SelectionKey.OP_READ);
        new Thread(new FutureTask<>(() -> selector.select()), name).start();
    }

    public static void main(String[] arguments) throws Exception {
        watchOneConnection("resting", false);
        watchOneConnection("asking", true);
        Thread[] threads = {
            new Taker("consumer"), new Taker("borrower"),
            new Thread(Server::enter, "entrant"), new Thread(Server::enter, "entrant"), null,
            new Timer()
        };
        new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new Tasks(),
                task -> threads[4] = new Thread(task, "pooled")).prestartCoreThread();
        synchronized (monitor) {
            for (Thread thread : threads) {
                if (thread.getState() == Thread.State.NEW) {
                    thread.start();
                }
                while (thread.getState() == Thread.State.RUNNABLE) {
                    Thread.sleep(10);
                }
            }
            System.out.println("ready");
            System.in.read();
            System.exit(0);
        }
    }
}
