use recut_object::Verdict;

use super::project::{Edit, Rebuild};
use crate::markdown::{Table, Targets, duration, or_dash, ratio};
use crate::verdicts::Verdicts;

const MOST_NEEDLESS_COMPILES: usize = 2;
const LEAST_SPEED_UP: f64 = 5.0;
const MOST_SLICER_MILLIS_PER_10_MB: f64 = 50.0;

impl Rebuild {
    fn compile_seconds(&self) -> f64 {
        self.plain
            .as_ref()
            .map_or(self.cold_seconds, |plain| plain.seconds)
    }

    fn speed_up(&self) -> f64 {
        self.compile_seconds() / self.seconds
    }

    fn uses_excerpt(&self) -> bool {
        self.decision.reason.contains("no preprocessor ran")
    }

    fn slicer_millis(&self) -> f64 {
        self.decision.slicer_micros as f64 / 1e3
    }

    fn megabytes(&self) -> f64 {
        self.decision.preprocessed_bytes as f64 / 1e6
    }
}

pub fn table(rebuilds: &[Rebuild], from_cold: bool) -> Table {
    let compile = if from_cold { "Cold" } else { "Plain" };
    let mut table = Table::new(&[
        "Unit",
        "Uses it",
        "Rung",
        "Time",
        compile,
        "Speed-up",
        "Slicer ms",
        "MB",
        "Preprocessed",
        "Trials",
        "Object",
        "Reason",
    ]);
    for rebuild in rebuilds {
        let reused = rebuild.decision.reused();
        let verdict = rebuild.plain.as_ref().map(|plain| match &plain.verdict {
            Verdict::Identical => "identical".into(),
            Verdict::Equivalent => "equivalent".into(),
            Verdict::Different(how) => format!("**different**: {how}"),
        });
        table.row(&[
            &rebuild.unit,
            &if rebuild.uses_edit { "yes" } else { "no" },
            &rebuild.decision,
            &duration(rebuild.seconds),
            &or_dash(reused.then(|| duration(rebuild.compile_seconds()))),
            &or_dash(reused.then(|| ratio(rebuild.speed_up()))),
            &format!("{:.1}", rebuild.slicer_millis()),
            &format!("{:.1}", rebuild.megabytes()),
            &if rebuild.uses_excerpt() { "no" } else { "yes" },
            &rebuild.decision.trials,
            &or_dash(verdict),
            &if reused { "" } else { &rebuild.decision.reason },
        ]);
    }
    table
}

pub fn verdicts(rebuilds: &[Rebuild]) -> Verdicts {
    let mut verdicts = Verdicts::default();
    for plain in rebuilds.iter().filter_map(|rebuild| rebuild.plain.as_ref()) {
        verdicts.count(&plain.verdict);
    }
    verdicts
}

pub fn judge(title: &str, edit: Edit, rebuilds: &[Rebuild], targets: &mut Targets) {
    let compiled_among = |users: bool| {
        let group = || rebuilds.iter().filter(|rebuild| rebuild.uses_edit == users);
        (
            group().filter(|rebuild| !rebuild.decision.reused()).count(),
            group().count(),
        )
    };
    let ((users_compiled, users), (others_compiled, others)) =
        (compiled_among(true), compiled_among(false));
    targets.add(
        format!("{title}: its users compile, and at most {MOST_NEEDLESS_COMPILES} others"),
        format!("{users_compiled} of {users} users, {others_compiled} of {others} others"),
        users_compiled == users && others_compiled <= MOST_NEEDLESS_COMPILES,
    );
    if edit != Edit::AddOperator {
        return;
    }

    let reused = || rebuilds.iter().filter(|rebuild| rebuild.decision.reused());
    let least = reused().map(Rebuild::speed_up).reduce(f64::min);
    targets.add(
        format!("{title}: each hit at least {LEAST_SPEED_UP}x as fast as its compile"),
        or_dash(least.map(|least| format!("{} at worst", ratio(least)))),
        least.is_some_and(|least| least >= LEAST_SPEED_UP),
    );
    let per_10_mb = |rebuild: &Rebuild| 10.0 * rebuild.slicer_millis() / rebuild.megabytes();
    let most = reused().map(per_10_mb).reduce(f64::max);
    targets.add(
        format!("{title}: slicer under {MOST_SLICER_MILLIS_PER_10_MB} ms for 10 MB"),
        or_dash(most.map(|most| format!("{most:.1} ms at worst"))),
        most.is_some_and(|most| most < MOST_SLICER_MILLIS_PER_10_MB),
    );
}
