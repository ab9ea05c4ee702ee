//! The command that last made each object, so that a miss can be blamed on a change of flags.

use blake3::Hash;
use bstr::BString;
use recut_cmdline::Flag;
use recut_files::join;
use recut_protocol::Cause;
use recut_store::index::{Index, Keyspace};
use serde::{Deserialize, Serialize};

use crate::unit::TranslationUnit;

/// By the object's absolute path.
pub const LAST_COMMANDS: Keyspace = Keyspace {
    name: "commands",
    version: 1,
};

/// The values of preprocessor flags may be secret, and are left out.
#[derive(Serialize, Deserialize)]
pub struct LastCommand {
    program: BString,
    flags: Vec<BString>,
    toolchain: Hash,
    unit: Hash,
}

/// Stores the unit's command, and returns how it differs from the one at the previous miss.
pub fn replace(index: &Index, unit: &TranslationUnit) -> Option<Cause> {
    let invocation = &unit.call.invocation;
    let flags = invocation.compiler_flags().flat_map(Flag::words);
    let new = LastCommand {
        program: unit.call.program.clone(),
        flags: flags.cloned().collect(),
        toolchain: unit.toolchain.digests.exact,
        unit: unit.key,
    };
    let object = join(&unit.call.folder, &invocation.output);
    let old: Option<LastCommand> = index.get(LAST_COMMANDS, &object);
    index.put(LAST_COMMANDS, &object, &new);
    old.map_or(Some(Cause::NeverCompiled), |old| difference(old, new))
}

fn difference(old: LastCommand, new: LastCommand) -> Option<Cause> {
    let only_in = |one: &LastCommand, other: &LastCommand| -> Vec<BString> {
        let flags = one.flags.iter().filter(|flag| !other.flags.contains(flag));
        flags.cloned().collect()
    };
    let (removed, added) = (only_in(&old, &new), only_in(&new, &old));
    if old.program != new.program {
        let (old, new) = (old.program, new.program);
        Some(Cause::CompilerSwitched { old, new })
    } else if !removed.is_empty() || !added.is_empty() {
        Some(Cause::FlagsChanged { removed, added })
    } else if old.flags != new.flags {
        Some(Cause::FlagsReordered)
    } else if old.toolchain != new.toolchain {
        let program = new.program;
        Some(Cause::ToolchainChanged { program })
    } else {
        (old.unit != new.unit).then_some(Cause::OtherSettingChanged)
    }
}
