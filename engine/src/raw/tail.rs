//! The word at an injector's tail: a position and a number of permits, so that one update both
//! admits a task and finds it a slot.

use crate::sync::real_or_modelled;

const PERMIT_BITS: u32 = 20;
pub(super) const MOST_PERMITS: u64 = (1 << PERMIT_BITS) - 1;
/// Add this to move one position on.
pub(super) const STEP: u64 = 1 << PERMIT_BITS;
/// The word holds positions modulo this, which is more than any backlog that memory can hold.
const POSITIONS: u64 = 1 << (u64::BITS - PERMIT_BITS);
/// Just before the word wraps, so that every use tests the wrap.
pub(super) const FIRST_POSITION: u64 = real_or_modelled(POSITIONS - 1024, 0);

/// Whether a push has to take a permit.
#[derive(Clone, Copy)]
pub(crate) enum Fare {
    /// The task has been accepted already.
    Paid = 0,
    OnePermit = 1,
}

#[derive(Clone, Copy)]
pub(super) struct Tail(pub(super) u64);

impl Tail {
    pub(super) const FIRST: Self = Self(FIRST_POSITION << PERMIT_BITS);

    #[inline(always)]
    pub(super) fn permits(self) -> u64 {
        self.0 & MOST_PERMITS
    }

    #[inline(always)]
    pub(super) fn can_pay(self, fare: Fare) -> bool {
        self.permits() >= fare as u64
    }

    #[inline(always)]
    pub(super) fn wrapped_position(self) -> u64 {
        self.0 >> PERMIT_BITS
    }

    /// How far it is ahead of a position that it has reached.
    #[inline(always)]
    pub(super) fn lead_over(self, position: u64) -> u64 {
        self.wrapped_position().wrapping_sub(position) % POSITIONS
    }

    /// It must be able to pay.
    #[inline(always)]
    pub(super) fn after_push(self, fare: Fare) -> Self {
        Self(self.0.wrapping_add(STEP - fare as u64))
    }
}
