//! Memory for small cells and closures, cut from chunks of 1 KiB that the submitting thread allocates.
//!
//! One `malloc` and one `free` cost more than the rest of a submitted task. A chunk is freed with
//! its last cell, so a handle that is kept holds on to one chunk at most.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::AcqRel;

use super::spares::{BATCH, Spares};

/// A chunk begins with the number of its bytes that have not been given back.
type Header = AtomicUsize;

const SIZE: usize = 1024;
const CHUNK: Layout = Layout::new::<[Header; SIZE / size_of::<Header>()]>();

/// Which chunk a piece of memory was cut from: its distance from the chunk's start.
#[derive(Clone, Copy)]
pub(super) struct Origin(u16);

thread_local! {
    /// This thread's chunk, and how much of it has been cut.
    static CURRENT: Cell<(*mut u8, usize)> = const { Cell::new((ptr::null_mut(), SIZE)) };
    static SPARES: Cell<Spares> = const { Cell::new(Spares::NONE) };
    static AT_THREAD_EXIT: GivesUp = const { GivesUp };
}

#[inline(always)]
fn is_small(layout: Layout) -> bool {
    // loom's threads share one real thread, and so would share its chunk.
    !cfg!(loom) && layout.size() <= SIZE / 4 && layout.align() == CHUNK.align()
}

/// `layout` must be that of a type with a size, which is then a multiple of its alignment.
#[inline(always)]
pub(super) unsafe fn allocate(layout: Layout) -> (NonNull<u8>, Origin) {
    if !is_small(layout) {
        // SAFETY: passed on to the caller.
        return (unsafe { allocate_whole(layout) }, Origin(0));
    }
    let (chunk, cut) = CURRENT.get();
    if cut + layout.size() > SIZE {
        return start_chunk(layout.size());
    }
    CURRENT.set((chunk, cut + layout.size()));
    // SAFETY: the chunk has room left, so it exists, and that room has kept it alive.
    (unsafe { NonNull::new_unchecked(chunk.add(cut)) }, Origin(cut as u16))
}

/// `layout` must have a size.
unsafe fn allocate_whole(layout: Layout) -> NonNull<u8> {
    // SAFETY: passed on to the caller.
    NonNull::new(unsafe { alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout))
}

#[cold]
fn start_chunk(size: usize) -> (NonNull<u8>, Origin) {
    let start = size_of::<Header>();
    // SAFETY: a chunk has a size, and room for its header and one small piece. The
    // spares are this thread's alone.
    let (chunk, piece) = unsafe {
        let mut spares = if SPARES.get().count > 0 { SPARES.get() } else { Spares::take_batch() };
        let chunk = spares.pop().unwrap_or_else(|| allocate_whole(CHUNK));
        SPARES.set(spares);
        // Fetches all the cache lines at once. One by one, each would stall an atomic update.
        (0..SIZE).step_by(64).for_each(|line| chunk.add(line).write_volatile(0));
        chunk.cast().write(Header::new(SIZE - start));
        (chunk, chunk.add(start))
    };
    give_up(CURRENT.replace((chunk.as_ptr(), start + size)));
    if AT_THREAD_EXIT.try_with(|_| {}).is_err() {
        // The thread is ending, and nothing would give the chunk up later.
        drop(GivesUp);
    }
    (piece, Origin(start as u16))
}

/// The three must come from one call of [`allocate`], and the memory is not used again.
#[inline(always)]
pub(super) unsafe fn free(piece: NonNull<u8>, origin: Origin, layout: Layout) {
    // SAFETY: the same test as in `allocate` tells where the piece came from.
    unsafe {
        if is_small(layout) {
            give_back(piece.as_ptr().sub(origin.0.into()), layout.size());
        } else {
            dealloc(piece.as_ptr(), layout);
        }
    }
}

/// The caller owns `bytes` of the chunk, at least one.
#[inline(always)]
unsafe fn give_back(chunk: *mut u8, bytes: usize) {
    // SAFETY: those bytes keep the chunk alive, and whoever returns the last is its last user.
    // AcqRel: every use comes before the chunk is freed.
    unsafe {
        if (*chunk.cast::<Header>()).fetch_sub(bytes, AcqRel) == bytes {
            retire(chunk);
        }
    }
}

/// The caller must be the chunk's last user.
#[cold]
unsafe fn retire(chunk: *mut u8) {
    let mut spares = SPARES.get();
    spares.offer();
    // SAFETY: passed on to the caller.
    unsafe {
        if spares.count < BATCH && AT_THREAD_EXIT.try_with(|_| {}).is_ok() {
            spares.push(chunk)
        } else {
            dealloc(chunk, CHUNK)
        }
    }
    SPARES.set(spares);
}

fn give_up((chunk, cut): (*mut u8, usize)) {
    if cut < SIZE {
        // SAFETY: the pair has left `CURRENT`, which owned the uncut bytes.
        unsafe { give_back(chunk, SIZE - cut) };
    }
}

struct GivesUp;

impl Drop for GivesUp {
    fn drop(&mut self) {
        give_up(CURRENT.replace((ptr::null_mut(), SIZE)));
        let mut spares = SPARES.replace(Spares::NONE);
        // SAFETY: the list has left `SPARES`, and nothing else uses its chunks.
        unsafe {
            while let Some(chunk) = spares.pop() {
                dealloc(chunk.as_ptr(), CHUNK);
            }
        }
    }
}
