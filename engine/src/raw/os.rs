//! What `std` does not offer.

/// Runs `hook` when `main` returns or `exit` is called. False if the C library had no room for it.
pub(crate) fn at_exit(hook: extern "C" fn()) -> bool {
    // SAFETY: the hook is a plain function, and cannot unwind into C.
    unsafe { libc::atexit(hook) == 0 }
}

/// Runs `hook` in the child of each `fork`. It may only touch atomics and constant thread-locals.
#[cfg(unix)]
pub(crate) fn in_forked_child(hook: extern "C" fn()) -> bool {
    // SAFETY: the hook is a plain function, and cannot unwind into C.
    unsafe { libc::pthread_atfork(None, None, Some(hook)) == 0 }
}

#[cfg(not(unix))]
pub(crate) fn in_forked_child(_hook: extern "C" fn()) -> bool {
    true
}

/// Writes to standard error without `std`'s lock, which a stuck task or the exiting thread may hold.
pub(crate) fn write_to_stderr(text: &str) {
    // SAFETY: the pointer and the length are those of a live string.
    // There is nowhere to report a failure.
    unsafe { libc::write(2, text.as_ptr().cast(), text.len() as _) };
}

/// glibc keeps freed pages for as long as one live block lies above them, and a queue's newest does.
pub(crate) fn return_free_memory() {
    // SAFETY: it has no preconditions.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Asks for a cache line that is about to be read. Any address will do.
#[inline(always)]
pub(super) fn prefetch<T>(_address: *const T) {
    // SAFETY: the instruction changes nothing that a program can see, and never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetcht0 [{}]", in(reg) _address, options(nostack, readonly, preserves_flags))
    };
}

/// Asks for a cache line that is about to be written. Any address will do.
#[inline(always)]
pub(super) fn prefetch_to_write<T>(_address: *const T) {
    // SAFETY: as in `prefetch`.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _address, options(nostack, readonly, preserves_flags))
    };
}
