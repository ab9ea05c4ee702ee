//! Which rung answered, read from `recut stats --json`.

use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rung {
    Direct,
    Slice,
    Spliced,
    Compiled,
    Bypassed,
    LinkHit,
    LinkMiss,
}

impl Rung {
    const ALL: [Rung; 7] = [
        Rung::Direct,
        Rung::Slice,
        Rung::Spliced,
        Rung::Compiled,
        Rung::Bypassed,
        Rung::LinkHit,
        Rung::LinkMiss,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Rung::Direct => "direct",
            Rung::Slice => "slice",
            Rung::Spliced => "spliced",
            Rung::Compiled => "compiled",
            Rung::Bypassed => "bypassed",
            Rung::LinkHit => "link_hits",
            Rung::LinkMiss => "link_misses",
        }
    }
}

impl FromStr for Rung {
    type Err = Error;

    fn from_str(name: &str) -> Result<Rung> {
        let rung = Rung::ALL.into_iter().find(|rung| rung.name() == name);
        rung.ok_or_else(|| anyhow!("`{name}` is not a rung"))
    }
}

#[derive(Clone, Debug)]
pub struct Stats(pub serde_json::Value);

impl Stats {
    #[track_caller]
    pub fn counter(&self, name: &str) -> u64 {
        match self.0[name].as_u64() {
            Some(count) => count,
            None => panic!("no integer `{name}` in the stats: {}", self.0),
        }
    }

    pub fn count(&self, rung: Rung) -> u64 {
        self.counter(rung.name())
    }

    /// Without the links that went through the cache.
    pub fn requests(&self) -> u64 {
        let rungs = Rung::ALL.into_iter();
        let rungs = rungs.filter(|rung| !matches!(rung, Rung::LinkHit | Rung::LinkMiss));
        rungs.map(|rung| self.count(rung)).sum()
    }

    /// The rung that answered the one request made since `before`.
    pub fn rung_since(&self, before: &Stats) -> Result<Rung> {
        let mut moved = Rung::ALL
            .into_iter()
            .filter(|&rung| self.count(rung) != before.count(rung));
        match (moved.next(), moved.next()) {
            (Some(rung), None) if self.count(rung) == before.count(rung) + 1 => Ok(rung),
            _ => bail!(
                "a request must count exactly once\nbefore: {}\nafter:  {}",
                before.0,
                self.0
            ),
        }
    }
}
