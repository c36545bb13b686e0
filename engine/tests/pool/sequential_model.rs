//! Seeded scripts, run on a pool of gated tasks and on a plain model of Java's rules.

use crate::prelude::*;

#[derive(Default)]
struct Model {
    core: usize,
    max: usize,
    capacity: usize,
    growth: Growth,
    policy: RejectionPolicy,
    closed: bool,
    threads: usize,
    running: Vec<usize>,
    queue: Vec<usize>,
    completed: u64,
    rejected: u64,
}

impl Model {
    /// Whether the submitter gets `Ok`.
    fn submit(&mut self, task: usize) -> bool {
        let free = self.running.len() < self.threads;
        let full = !free && self.queue.len() >= self.capacity;
        let grows =
            self.threads < self.max && (full || (!free && self.growth == Growth::ThreadsFirst));
        if self.closed {
            self.rejected += 1;
            return false;
        }
        if self.threads < self.core.max(1) || grows {
            self.threads += 1;
            self.running.push(task);
        } else if !full {
            self.queue.push(task);
        } else {
            self.rejected += 1;
            if self.policy == RejectionPolicy::DiscardOldest && !self.queue.is_empty() {
                self.queue.remove(0);
                self.queue.push(task);
            }
            return self.policy != RejectionPolicy::Abort;
        }
        true
    }

    fn finish(&mut self, task: usize) {
        self.running.retain(|other| *other != task);
        self.completed += 1;
        self.threads -= usize::from(self.threads > self.max);
    }

    fn adjust(&mut self, random: &mut fastrand::Rng) -> Adjustment {
        use RejectionPolicy::{Abort, Discard, DiscardOldest};
        self.max = random.usize(1..5);
        self.core = random.usize(0..=self.max);
        self.capacity = random.usize(0..4);
        self.growth = random.choice([Growth::QueueFirst, Growth::ThreadsFirst]).unwrap();
        self.policy = random.choice([Abort, Discard, DiscardOldest]).unwrap();
        let limit = if self.growth == Growth::ThreadsFirst { self.max } else { self.core };
        self.threads = self.threads.max(limit.min(self.running.len() + self.queue.len()));
        let change = Adjustment::new().core_threads(self.core).max_threads(self.max);
        change.queue_capacity(self.capacity).growth(self.growth).rejection(self.policy)
    }

    /// Lets the workers do what they would.
    fn settle(&mut self) {
        while self.running.len() < self.threads && !self.queue.is_empty() {
            self.running.push(self.queue.remove(0));
        }
        self.threads =
            self.threads.min(self.running.len().max(if self.closed { 0 } else { self.max }));
    }
}

fn run_script(seed: u64) {
    let (mut random, mut model) = (fastrand::Rng::with_seed(seed), Model::default());
    let pool = ThreadPool::builder("model").build().unwrap();
    pool.adjust(model.adjust(&mut random)).unwrap();
    let mut tasks: Vec<(Gate, Option<TaskHandle<()>>)> = Vec::new();

    for step in 0..60 {
        match random.u8(0..100) {
            0..50 => {
                let gate = Gate::default();
                let handle = pool.submit(gate.task()).ok();
                assert_eq!(handle.is_some(), model.submit(tasks.len()), "seed {seed}, step {step}");
                tasks.push((gate, handle));
            }
            50..80 if !model.running.is_empty() => {
                let task = *random.choice(&model.running).unwrap();
                tasks[task].0.open();
                tasks[task].1.take().unwrap().get().unwrap();
                model.finish(task);
            }
            80..88 if !model.queue.is_empty() => {
                let task = model.queue.remove(random.usize(..model.queue.len()));
                assert!(tasks[task].1.as_ref().unwrap().cancel(), "seed {seed}, step {step}");
            }
            88..98 => pool.adjust(model.adjust(&mut random)).unwrap(),
            98 => {
                pool.shutdown();
                model.closed = true;
            }
            _ => {}
        }
        model.settle();

        // Several workers take tasks only roughly in order, so the model follows their choice.
        let mut pending = [model.running.clone(), model.queue.clone()].concat();
        pending.sort_unstable();
        let has_started = |task: &usize| tasks[*task].0.arrivals() == 1;
        until(|| pending.iter().copied().filter(has_started).count() >= model.running.len());
        let (running, queue): (Vec<_>, Vec<_>) = pending.iter().copied().partition(has_started);
        assert_eq!(running.len(), model.running.len(), "seed {seed}, step {step}");
        (model.running, model.queue) = (running, queue);
        if model.closed {
            until(|| pool.status().pool_size <= model.threads);
        }

        let status = pool.status();
        assert_eq!(
            (load(&pool), status.completed_count, status.rejected_count),
            (
                (model.threads, model.running.len(), model.queue.len()),
                model.completed,
                model.rejected
            ),
            "seed {seed}, step {step}"
        );
        let unfinished = tasks
            .iter()
            .filter(|(_, handle)| handle.as_ref().is_some_and(|handle| !handle.is_done()));
        assert_eq!(unfinished.count(), pending.len(), "seed {seed}, step {step}");
    }
}

#[test]
fn the_pool_agrees_with_the_model() {
    let _watchdog = watchdog();
    (0..500).for_each(run_script);
}
