//! How settings are spelt in files and over HTTP.

use threadpool_engine::RejectionPolicy::{self, Abort, Block, CallerRuns, Discard, DiscardOldest};

use crate::manager::plain;

pub(crate) const POLICIES: &str = "one of AbortPolicy, DiscardPolicy, DiscardOldestPolicy, CallerRunsPolicy, BlockPolicy (or abort, discard, discard-oldest, caller-runs, block)";

/// Java's name for it.
pub(crate) fn policy_name(policy: RejectionPolicy) -> String {
    format!("{policy:?}Policy")
}

pub(crate) fn parse_policy(text: &str) -> Option<RejectionPolicy> {
    let text = plain(text);
    let is_named = |policy: &RejectionPolicy| {
        [plain(&policy_name(*policy)), plain(&format!("{policy:?}"))].contains(&text)
    };
    [Abort, Discard, DiscardOldest, CallerRuns, Block].into_iter().find(is_named)
}
