import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The JDK's side of the comparison: the twins of src/workloads.rs.
 *
 * <p>Takes a pool's name and a thread count. For each input line "WORKLOAD TASKS SIZE" it prints the
 * nanoseconds that one run took.
 */
public class Peers {
    static final int CAPACITY = 1 << 23;
    static ExecutorService pool;

    public static void main(String[] args) throws Exception {
        int threads = Integer.parseInt(args[1]);
        pool = switch (args[0]) {
            case "ThreadPoolExecutor" -> new ThreadPoolExecutor(
                threads, threads, 60, TimeUnit.SECONDS, new ArrayBlockingQueue<>(CAPACITY));
            case "ForkJoinPool" -> new ForkJoinPool(threads);
            case "Priority" -> new ThreadPoolExecutor(
                threads, threads, 60, TimeUnit.SECONDS, new PriorityBlockingQueue<>());
            case "Scheduled" -> {
                var scheduler = new ScheduledThreadPoolExecutor(threads);
                // Otherwise it keeps a cancelled task until its time comes.
                scheduler.setRemoveOnCancelPolicy(true);
                yield scheduler;
            }
            default -> throw new IllegalArgumentException(args[0]);
        };
        System.out.println("ready");
        try (var commands = new BufferedReader(new InputStreamReader(System.in))) {
            for (String line; (line = commands.readLine()) != null; ) {
                String[] words = line.split(" ");
                long took = time(words[0], Integer.parseInt(words[1]), Integer.parseInt(words[2]));
                // Collect now, so that no collection is timed that this run's garbage would cause.
                System.gc();
                System.out.println(took);
            }
        } finally {
            pool.shutdownNow();
        }
    }

    static long time(String workload, int tasks, int size) throws Exception {
        if (workload.equals("producers")) return producers(size, tasks);
        long began = System.nanoTime();
        switch (workload) {
            case "submit-then-get" -> checkSum(tasks, submitThenGet(tasks));
            case "round-trip" -> checkSum(tasks, roundTrip(tasks));
            case "tree" -> {
                var latch = new Latch(tasks);
                tree(latch, tasks);
                latch.done.await();
            }
            case "fan-out" -> fanOut(tasks, size);
            case "full", "cancel", "adjusted" -> Wide.run(workload, tasks, size);
            default -> Composition.run(workload, tasks, size);
        }
        return System.nanoTime() - began;
    }

    static final class Latch {
        final AtomicLong left;
        final CountDownLatch done = new CountDownLatch(1);

        Latch(int tasks) {
            left = new AtomicLong(tasks);
        }

        void countDown() {
            if (left.decrementAndGet() == 0) done.countDown();
        }
    }

    static Runnable counting(Latch latch, long index) {
        return () -> {
            if (index >= 0) latch.countDown();
        };
    }

    static void checkSum(long tasks, long sum) {
        if (sum != tasks * (tasks - 1) / 2) throw new AssertionError(sum);
    }

    static long producers(int count, int tasks) throws Exception {
        var latch = new Latch(tasks);
        var ready = new CyclicBarrier(count);
        List<FutureTask<Long>> producers = new ArrayList<>();
        for (int number = 0; number < count; number++) {
            int first = number;
            var producer = new FutureTask<>(() -> {
                ready.await();
                long began = System.nanoTime();
                for (int index = first; index < tasks; index += count) pool.execute(counting(latch, index));
                return began;
            });
            producers.add(producer);
            new Thread(producer).start();
        }
        latch.done.await();
        long ended = System.nanoTime();
        long began = ended;
        for (var producer : producers) began = Math.min(began, producer.get());
        return ended - began;
    }

    static Future<Long> yielding(long index) {
        return pool.submit(() -> index);
    }

    static long submitThenGet(int tasks) throws Exception {
        List<Future<Long>> handles = new ArrayList<>(tasks);
        for (int index = 0; index < tasks; index++) handles.add(yielding(index));
        return sum(handles);
    }

    static long sum(Iterable<Future<Long>> handles) throws Exception {
        long sum = 0;
        for (var handle : handles) sum += handle.get();
        return sum;
    }

    static long roundTrip(int tasks) throws Exception {
        long sum = 0;
        for (int index = 0; index < tasks; index++) sum += yielding(index).get();
        return sum;
    }

    static void tree(Latch latch, int size) {
        if (size == 0) return;
        pool.execute(() -> {
            tree(latch, size / 2);
            tree(latch, (size - 1) / 2);
            latch.countDown();
        });
    }

    static void fanOut(int tasks, int size) throws Exception {
        var latch = new Latch(tasks);
        for (int first = 0; first < tasks; first += size) {
            int children = Math.min(size, tasks - first);
            pool.execute(() -> {
                for (int index = 0; index < children; index++) pool.execute(counting(latch, index));
            });
        }
        latch.done.await();
    }
}
