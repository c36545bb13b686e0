//! A `Box<dyn FnOnce() + Send>` that needs no allocation for a closure of up to five words.

use std::alloc::Layout;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;

use super::arena::{self, Origin};

type Storage = MaybeUninit<[usize; 5]>;

/// `storage` always holds a value of the type that `actions` was made for.
pub(crate) struct Closure {
    storage: Storage,
    actions: &'static Actions,
}

// Only `Send` values go in, and `&Closure` gives no access to them, so the `Send` and `Sync` that
// the compiler derives from the fields are sound.

struct Actions {
    call: unsafe fn(*mut Storage),
    drop: unsafe fn(*mut Storage),
}

/// Whether it needs no allocation.
pub(crate) const fn fits<F>() -> bool {
    size_of::<F>() <= size_of::<Storage>() && align_of::<F>() <= align_of::<Storage>()
}

/// The same work, in a closure that [`fits`].
#[inline(always)]
pub(crate) fn boxed(work: impl FnOnce() + Send) -> impl FnOnce() + Send {
    let large = Large::new(work);
    move || large.call()
}

impl Closure {
    #[inline(always)]
    pub(crate) fn new<F: FnOnce() + Send + 'static>(work: F) -> Self {
        // SAFETY: it borrows nothing.
        unsafe { Self::unbounded(work) }
    }

    /// For a caller that knows, though its types do not show it, that `work` borrows nothing.
    #[inline(always)]
    pub(super) unsafe fn unbounded<F: FnOnce() + Send>(work: F) -> Self {
        if fits::<F>() { Self::inline(work) } else { Self::inline(boxed(work)) }
    }

    #[inline(always)]
    fn inline<F: FnOnce() + Send>(work: F) -> Self {
        assert!(fits::<F>());
        let mut storage = Storage::uninit();
        // SAFETY: the assertion shows that the storage is large and aligned enough.
        unsafe { storage.as_mut_ptr().cast::<F>().write(work) };
        let actions = &Actions {
            // SAFETY: the storage holds an `F`, which `call` gives up.
            call: |storage| unsafe { storage.cast::<F>().read()() },
            // SAFETY: the storage holds an `F`, which `drop` gives up.
            drop: |storage| unsafe { storage.cast::<F>().drop_in_place() },
        };
        Self { actions, storage }
    }

    pub(crate) fn call(self) {
        // SAFETY: `ManuallyDrop` makes this the closure's last use.
        unsafe { InPlace::new(&mut ManuallyDrop::new(self)).call() };
    }
}

/// Owns a closure that lies elsewhere. It leaks the closure if it is not called.
pub(crate) struct InPlace<'a>(&'a mut Closure);

impl<'a> InPlace<'a> {
    /// Nothing else may use or drop `closure` from now on.
    #[inline(always)]
    pub(super) unsafe fn new(closure: &'a mut Closure) -> Self {
        Self(closure)
    }

    #[inline(always)]
    pub(crate) fn call(self) {
        // SAFETY: the actions match the storage, and this is its last use.
        unsafe { (self.0.actions.call)(&mut self.0.storage) }
    }
}

impl Drop for Closure {
    fn drop(&mut self) {
        // SAFETY: the actions match the storage, and this is its last use.
        unsafe { (self.actions.drop)(&mut self.storage) }
    }
}

/// A `Box` from the arena, for a closure that does not fit.
struct Large<F>(NonNull<Padded<F>>, Origin);

/// The arena takes nothing without a size, and cuts only what is aligned like a word.
#[repr(C)]
struct Padded<F>(F, MaybeUninit<usize>);

// SAFETY: it owns its closure.
unsafe impl<F: Send> Send for Large<F> {}

impl<F> Large<F> {
    #[inline(always)]
    fn new(work: F) -> Self {
        // SAFETY: the layout has a size, and begins with room for the closure.
        unsafe {
            let (memory, origin) = arena::allocate(Layout::new::<Padded<F>>());
            memory.cast().write(work);
            Self(memory.cast(), origin)
        }
    }

    #[inline(always)]
    fn call(self)
    where
        F: FnOnce(),
    {
        let this = ManuallyDrop::new(self);
        let _memory = Emptied::<F>(this.0, this.1);
        // SAFETY: `ManuallyDrop` makes this the last use of the closure.
        unsafe { this.0.cast::<F>().read()() }
    }
}

impl<F> Drop for Large<F> {
    fn drop(&mut self) {
        let _memory = Emptied::<F>(self.0, self.1);
        // SAFETY: this is the last use of the closure.
        unsafe { self.0.cast::<F>().drop_in_place() }
    }
}

/// Frees a [`Large`]'s memory after its last use, even if that panics.
struct Emptied<F>(NonNull<Padded<F>>, Origin);

impl<F> Drop for Emptied<F> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the memory came from `Large::new`, and its closure is gone.
        unsafe { arena::free(self.0.cast(), self.1, Layout::new::<Padded<F>>()) }
    }
}
