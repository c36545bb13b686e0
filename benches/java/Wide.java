import java.util.concurrent.*;

/** The twins of src/wide.rs. */
class Wide extends Peers {
    static void run(String workload, int tasks, int size) throws Exception {
        var executor = (ThreadPoolExecutor) pool;
        switch (workload) {
            case "full" -> alwaysFull(executor.getCorePoolSize(), size, tasks);
            case "cancel" -> {
                for (int index = 0; index < tasks; index++) yielding(index).cancel(false);
            }
            case "adjusted" -> adjusted(executor, tasks);
            default -> throw new IllegalArgumentException(workload);
        }
    }

    static ThreadPoolExecutor small;

    static void alwaysFull(int threads, int policy, int tasks) {
        if (small == null) {
            small = new ThreadPoolExecutor(threads, threads, 60, TimeUnit.SECONDS, new ArrayBlockingQueue<>(16), body -> {
                var thread = new Thread(body);
                thread.setDaemon(true);
                return thread;
            });
        }
        small.setRejectedExecutionHandler(switch (policy) {
            case 0 -> new ThreadPoolExecutor.AbortPolicy();
            case 1 -> new ThreadPoolExecutor.DiscardPolicy();
            case 2 -> new ThreadPoolExecutor.DiscardOldestPolicy();
            case 3 -> new ThreadPoolExecutor.CallerRunsPolicy();
            default -> Wide::block;
        });
        for (int index = 0; index < tasks; index++) {
            try {
                small.execute(() -> {
                    for (long began = System.nanoTime(); System.nanoTime() - began < 2_000; ) {}
                });
            } catch (RejectedExecutionException expected) {
                // The cost of the refusal is what is measured.
            }
        }
    }

    static void block(Runnable task, ThreadPoolExecutor executor) {
        try {
            executor.getQueue().put(task);
        } catch (InterruptedException interrupted) {
            throw new AssertionError(interrupted);
        }
    }

    static void adjusted(ThreadPoolExecutor executor, int tasks) throws Exception {
        var latch = new Latch(tasks);
        int threads = executor.getCorePoolSize();
        for (int index = 0; index < tasks; index++) {
            if (index % 1_000 == 0) executor.setMaximumPoolSize(threads + index / 1_000 % 2);
            executor.execute(counting(latch, index));
        }
        latch.done.await();
        executor.setMaximumPoolSize(threads);
    }
}
