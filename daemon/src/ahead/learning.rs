//! What each request says about its unit.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bstr::ByteSlice;
use recut_cmdline::Call;
use recut_protocol::Options;

use super::approval::Approval;
use super::recipe::{Recipe, unit_id};
use super::units::{Keys, Known, MadeAhead, State, Unit};
use super::{Ahead, Job};
use crate::files::Vouch;

/// Build systems try the compiler on throwaway sources with these in their paths.
const THROWAWAY: [&str; 4] = [
    "/CMakeScratch/",
    "/CMakeTmp/",
    "/meson-private/",
    "/conftest.",
];

/// How a request has left its unit.
pub struct Lesson {
    pub keys: Keys,
    pub inputs: Arc<Vouch>,
    /// A result for those inputs is in the cache.
    pub is_stored: bool,
    pub compile_time: Option<Duration>,
}

impl Lesson {
    fn state(&self) -> State {
        let state = if self.is_stored {
            State::Ready
        } else {
            State::Left
        };
        state(Arc::clone(&self.inputs))
    }
}

impl Ahead {
    /// Takes note of a build's request. Without a lesson, the unit cannot be cached. Returns how
    /// its last result was made, if that was ahead and no build has asked since.
    pub fn learn_from_build(
        &self,
        call: &Call,
        options: &Options,
        may_be_stored: bool,
        lesson: Option<Lesson>,
    ) -> Option<Box<MadeAhead>> {
        let recipe = Recipe::of(call, options);
        let (id, source) = (recipe.id(), recipe.source_path());
        let approval = Approval::of(&call.program, &call.invocation);
        let is_throwaway = THROWAWAY.iter().any(|it| source.contains_str(it));
        let mut units = self.units.lock();
        let Some(lesson) = lesson.filter(|_| !is_throwaway) else {
            units.forget(&id);
            return None;
        };
        units.probed.insert(lesson.keys.probe);
        let known = Known {
            recipe: recipe.into(),
            approval,
            keys: Some(lesson.keys),
            database: units.all.get(&id).and_then(|it| it.known.database.clone()),
            asked_for: SystemTime::now(),
        };
        let unit = units.put(id, known, may_be_stored)?;
        unit.compile_time = lesson.compile_time;
        let made_ahead = unit.made_ahead.take();
        // Its folder may have become a repository.
        if unit.tree.as_deref() == Some(&call.folder) && !matches!(unit.state, State::Ready(_)) {
            units.unplaced.push(id);
        }
        units.set_state(&id, lesson.state());
        if units.needs_scan || !units.unplaced.is_empty() {
            self.bell.ring();
        }
        made_ahead
    }

    /// For a build that wants no work ahead. A unit that `recut watch` has named stays.
    pub fn unlearn(&self, call: &Call) {
        let id = unit_id(
            &call.folder,
            &call.invocation.source,
            &call.invocation.output,
        );
        let mut units = self.units.lock();
        let is_learned = |unit: &Unit| unit.known.database.is_none();
        if units.all.get(&id).is_some_and(is_learned) {
            units.forget(&id);
        }
    }

    pub fn learn_from_job(&self, job: &Job, lesson: Lesson, made: Option<MadeAhead>) {
        let mut units = self.units.lock();
        units.probed.insert(lesson.keys.probe);
        let is_current = |unit: &&Unit| {
            matches!(unit.state, State::Running) && unit.known.recipe == job.known.recipe
        };
        let Some(unit) = units.all.get(&job.id).filter(is_current) else {
            return;
        };
        let known = Known {
            keys: Some(lesson.keys),
            ..unit.known.clone()
        };
        let may_be_stored = unit.may_be_stored;
        if let Some(unit) = units.put(job.id, known, may_be_stored) {
            (unit.compile_time, unit.made_ahead) = (lesson.compile_time, made.map(Box::new));
        }
        if lesson.is_stored {
            units.set_state(&job.id, lesson.state());
        }
    }
}
