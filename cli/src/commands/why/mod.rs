//! `recut why`: decisions in the user's terms.

mod build;
mod header;
mod unit;

use std::path::Path;

use anyhow::{Context, bail};
use bstr::BString;
use recut_protocol::{Answer, Command};

use super::daemon::{Daemon, out_of_turn};
use super::output::Output;
use crate::os;
use header::Change;

pub fn explain(
    daemon: &Daemon,
    file: Option<&Path>,
    json: bool,
    out: &mut Output,
) -> anyhow::Result<()> {
    let Some(file) = file else {
        let last = daemon.builds(1)?.pop().unwrap_or_default();
        match json {
            true => out.json(&build::object(&last)),
            false => build::describe(&last, out),
        }
        return Ok(());
    };
    // A link that fails leaves no output.
    let missing = || format!("cannot find {}", file.display());
    let real = os::resolve(file).with_context(missing)?;
    let source = BString::from(os::bytes(&real));
    let Answer::Decision(decision) = daemon.ask(Command::Why {
        source: source.clone(),
    })?
    else {
        return Err(out_of_turn());
    };
    match decision {
        Some(decision) if json => out.json(&unit::object(&decision)),
        Some(decision) => unit::describe(&decision, out),
        None if !real.exists() => bail!(missing()),
        None => match Change::last_of(&source, &daemon.builds(usize::MAX)?) {
            Some(change) if json => out.json(&change.object()),
            Some(change) => change.describe(out),
            None => bail!(
                "no compile of {} is on record, and no recent build has seen it change",
                file.display()
            ),
        },
    }
    Ok(())
}
