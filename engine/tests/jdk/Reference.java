import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** Applies each input line to a real ThreadPoolExecutor, lets it settle, and prints its state. */
public class Reference {
    final ThreadPoolExecutor pool;
    final Thread driver = Thread.currentThread();
    final List<Thread> threads = new CopyOnWriteArrayList<>();
    final ConcurrentSkipListMap<Integer, Semaphore> running = new ConcurrentSkipListMap<>();
    final AtomicInteger started = new AtomicInteger();
    int submitted, released, rejected, ranOnCaller, takenBack;

    public static void main(String[] args) throws Exception {
        var commands = new BufferedReader(new InputStreamReader(System.in));
        Reference reference = null;
        for (String line; (line = commands.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (words[0].equals("new")) reference = new Reference(Integer.parseInt(words[1]));
            String answer = reference.apply(words);
            while (!reference.isSettled()) Thread.yield();
            System.out.println(answer + " " + reference.state());
        }
        System.exit(0);
    }

    Reference(int capacity) {
        BlockingQueue<Runnable> queue = capacity == 0 ? new SynchronousQueue<>()
            : capacity < 0 ? new LinkedBlockingQueue<>() : new ArrayBlockingQueue<>(capacity);
        pool = new ThreadPoolExecutor(1, 1, 1, TimeUnit.HOURS, queue, body -> {
            var thread = new Thread(body);
            threads.add(thread);
            return thread;
        });
    }

    String apply(String[] words) {
        switch (words[0]) {
            case "new" -> {}
            case "sizes" -> {
                int core = Integer.parseInt(words[1]), max = Integer.parseInt(words[2]);
                if (max >= pool.getCorePoolSize()) pool.setMaximumPoolSize(max);
                pool.setCorePoolSize(core);
                pool.setMaximumPoolSize(max);
            }
            case "policy" -> setPolicy(words[1]);
            case "submit" -> {
                try {
                    pool.execute(gated(submitted++));
                } catch (RejectedExecutionException refused) {
                    return "refused";
                }
            }
            case "release" -> {
                running.remove(new ArrayList<>(running.keySet()).get(Integer.parseInt(words[1]))).release();
                released++;
            }
            case "prestart" -> {
                return String.valueOf(pool.prestartAllCoreThreads());
            }
            case "shutdown" -> pool.shutdown();
            case "shutdown-now" -> takenBack += pool.shutdownNow().size();
            default -> throw new IllegalArgumentException(words[0]);
        }
        return "ok";
    }

    void setPolicy(String name) {
        RejectedExecutionHandler policy = switch (name) {
            case "Abort" -> new ThreadPoolExecutor.AbortPolicy();
            case "Discard" -> new ThreadPoolExecutor.DiscardPolicy();
            case "DiscardOldest" -> new ThreadPoolExecutor.DiscardOldestPolicy();
            case "CallerRuns" -> new ThreadPoolExecutor.CallerRunsPolicy();
            default -> throw new IllegalArgumentException(name);
        };
        pool.setRejectedExecutionHandler((task, executor) -> {
            rejected++;
            policy.rejectedExecution(task, executor);
        });
    }

    Runnable gated(int number) {
        return () -> {
            if (Thread.currentThread() == driver) {
                ranOnCaller++;
                return;
            }
            var gate = new Semaphore(0);
            running.put(number, gate);
            started.incrementAndGet();
            gate.acquireUninterruptibly();
        };
    }

    /** Whether every task is somewhere, and every worker is at a gate or waiting at the queue. */
    boolean isSettled() {
        int busy = started.get() - released, size = pool.getPoolSize(), queued = pool.getQueue().size();
        threads.removeIf(thread -> thread.getState() == Thread.State.TERMINATED);
        return submitted == started.get() + queued + rejected + takenBack
            && busy == started.get() - released
            && pool.getCompletedTaskCount() == released
            && pool.getActiveCount() == busy
            && (queued == 0 || busy == size)
            && size <= Math.max(busy, pool.isShutdown() ? 0 : pool.getMaximumPoolSize())
            && threads.size() == size
            && threads.stream().filter(Reference::isAtQueue).count() == size - busy
            && (size > 0 || pool.isShutdown() == pool.isTerminated());
    }

    static boolean isAtQueue(Thread thread) {
        if (thread.isInterrupted()) return false;
        String blocker = String.valueOf(LockSupport.getBlocker(thread));
        return thread.getState() != Thread.State.RUNNABLE
            && (blocker.contains("ConditionObject") || blocker.contains("Queue$Transfer") || blocker.contains("Queue$Dual"));
    }

    String state() {
        String state = pool.isTerminated() ? "Terminated" : pool.isShutdown() ? "ShuttingDown" : "Running";
        return state + " " + List.of(pool.getCorePoolSize(), pool.getMaximumPoolSize(), pool.getPoolSize(),
            pool.getLargestPoolSize(), pool.getActiveCount(), pool.getQueue().size(), pool.getTaskCount(),
            pool.getCompletedTaskCount(), rejected, ranOnCaller, takenBack) + " running " + running.keySet();
    }
}
