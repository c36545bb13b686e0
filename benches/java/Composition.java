import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.*;

/** The twins of src/composition.rs. Stages are the Async kind, which run on the pool as ours do. */
class Composition extends Peers {
    static void run(String workload, int tasks, int size) throws Exception {
        switch (workload) {
            case "chains" -> checkSum(tasks, chains(tasks, size));
            case "all-of" -> checkSum(tasks, allOf(tasks, size));
            case "any-of" -> anyOf(tasks, size);
            case "completed" -> checkSum(tasks, completed(tasks, size));
            case "map" -> checkSum(tasks, map(tasks, size));
            case "priorities" -> priorities(tasks, size);
            case "lanes" -> lanes(tasks, size);
            case "cancelled-timers" -> cancelledTimers(tasks, size);
            case "due-timers" -> checkSum(tasks, dueTimers(tasks, size));
            default -> throw new IllegalArgumentException(workload);
        }
    }

    static CompletableFuture<Long> supply(long index) {
        return CompletableFuture.supplyAsync(() -> index, pool);
    }

    static int scatter(long index, int limit) {
        return (int) (index * 7_919 % limit);
    }

    static long chains(int tasks, int size) throws Exception {
        List<Future<Long>> chains = new ArrayList<>();
        for (int first = 0; first < tasks; first += size) {
            var chain = supply(first);
            for (int index = first + 1; index < Math.min(tasks, first + size); index++) {
                long term = index;
                chain = chain.thenApplyAsync(sum -> sum + term, pool);
            }
            chains.add(chain);
        }
        return sum(chains);
    }

    static long allOf(int tasks, int size) {
        long sum = 0;
        for (int first = 0; first < tasks; first += size) {
            var group = new CompletableFuture<?>[Math.min(size, tasks - first)];
            for (int index = 0; index < group.length; index++) group[index] = supply(first + index);
            CompletableFuture.allOf(group).join();
            for (var member : group) sum += (Long) member.join();
        }
        return sum;
    }

    static void anyOf(int tasks, int size) throws Exception {
        var latch = new Latch(tasks);
        for (int first = 0; first < tasks; first += size) {
            var group = new CompletableFuture<?>[Math.min(size, tasks - first)];
            Arrays.setAll(group, index -> CompletableFuture.runAsync(counting(latch, index), pool));
            CompletableFuture.anyOf(group).join();
        }
        latch.done.await();
    }

    static long completed(int tasks, int size) throws Exception {
        var service = new ExecutorCompletionService<Long>(pool);
        long sum = 0;
        for (int first = 0; first < tasks; first += size) {
            int end = Math.min(tasks, first + size);
            for (int index = first; index < end; index++) {
                long value = index;
                service.submit(() -> value);
            }
            for (int index = first; index < end; index++) sum += service.take().get();
        }
        return sum;
    }

    static long map(int tasks, int size) throws Exception {
        var window = new ArrayDeque<Future<Long>>();
        long sum = 0;
        for (int index = 0; index < tasks; index++) {
            if (window.size() == size) sum += window.poll().get();
            window.add(yielding(index));
        }
        return sum + sum(window);
    }

    /** The number keeps the order within a level, as ours does. */
    record Prioritized(int priority, int number, Latch latch) implements Runnable, Comparable<Prioritized> {
        public void run() {
            latch.countDown();
        }

        public int compareTo(Prioritized other) {
            return priority != other.priority ? other.priority - priority : number - other.number;
        }
    }

    static void priorities(int tasks, int levels) throws Exception {
        var latch = new Latch(tasks);
        for (int index = 0; index < tasks; index++) pool.execute(new Prioritized(scatter(index, levels), index, latch));
        latch.done.await();
    }

    /** The usual way: each key keeps the future of its last task. */
    static void lanes(int tasks, int keys) throws Exception {
        var latch = new Latch(tasks);
        var last = new ConcurrentHashMap<Integer, CompletableFuture<Void>>();
        for (int index = 0; index < tasks; index++) {
            var task = counting(latch, index);
            last.compute(scatter(index, keys), (key, before) ->
                before == null ? CompletableFuture.runAsync(task, pool) : before.thenRunAsync(task, pool));
        }
        latch.done.await();
    }

    static Future<Long> schedule(long index, long micros) {
        return ((ScheduledExecutorService) pool).schedule(() -> index, micros, TimeUnit.MICROSECONDS);
    }

    static void cancelledTimers(int tasks, int size) {
        for (int first = 0; first < tasks; first += size) {
            List<Future<Long>> timers = new ArrayList<>(size);
            for (int index = first; index < Math.min(tasks, first + size); index++) {
                timers.add(schedule(index, (3_600_000L + scatter(index, 1_000_000)) * 1_000));
            }
            for (var timer : timers) if (!timer.cancel(false)) throw new AssertionError();
        }
    }

    static long dueTimers(int tasks, int size) throws Exception {
        long sum = 0;
        for (int first = 0; first < tasks; first += size) {
            List<Future<Long>> timers = new ArrayList<>(size);
            for (int index = first; index < Math.min(tasks, first + size); index++) timers.add(schedule(index, 1));
            sum += sum(timers);
        }
        return sum;
    }
}
