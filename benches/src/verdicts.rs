//! A count of what the object comparator said.

use std::fmt::{self, Display};
use std::ops::AddAssign;

use recut_object::Verdict;

#[derive(Default)]
pub struct Verdicts {
    pub identical: u64,
    pub equivalent: u64,
    pub different: u64,
}

impl Verdicts {
    pub fn count(&mut self, verdict: &Verdict) {
        match verdict {
            Verdict::Identical => self.identical += 1,
            Verdict::Equivalent => self.equivalent += 1,
            Verdict::Different(_) => self.different += 1,
        }
    }
}

impl AddAssign<&Self> for Verdicts {
    fn add_assign(&mut self, more: &Self) {
        self.identical += more.identical;
        self.equivalent += more.equivalent;
        self.different += more.different;
    }
}

impl Display for Verdicts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            identical,
            equivalent,
            different,
        } = self;
        write!(
            out,
            "{identical} identical, {equivalent} equivalent, {different} different"
        )
    }
}
