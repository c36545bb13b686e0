//! The two process hooks that `std` does not offer.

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
