//! Checking what the cache would have delivered against a fresh compile.

use recut_object::{Verdict, differ_only_in_nondeterminism};
use recut_protocol::Ending;
use recut_settings::Mode;

use crate::outputs::{CompileOutputs, SideOutput};

/// How `candidate` differs from what the plain compiler did, if it does. Without a mode, the
/// objects are not compared.
pub fn difference(
    plain: &Ending<CompileOutputs>,
    candidate: &CompileOutputs,
    mode: Option<Mode>,
) -> Option<String> {
    let plain = match plain {
        Ending::Succeeded(outputs) => outputs,
        Ending::Failed => return Some("the compiler fails".to_owned()),
        Ending::OutputUnreadable | Ending::OutputTooLarge | Ending::Disturbed => return None,
    };
    let objects = mode.and_then(|mode| match mode {
        Mode::Splice => export_difference(&plain.object, &candidate.object),
        _ => object_difference(plain, candidate),
    });
    if let Some(how) = objects.or_else(|| side_difference(&plain.others, &candidate.others)) {
        return Some(how);
    }
    let others = [
        ("the depfile", plain.depfile == candidate.depfile),
        ("standard output", plain.stdout == candidate.stdout),
        ("standard error", plain.stderr == candidate.stderr),
    ];
    others
        .iter()
        .find(|(_, same)| !same)
        .map(|(what, _)| format!("{what} is different"))
}

/// Leaves assembler listings out of the comparison, as each names a temporary file. One may be on
/// standard output.
pub fn ignore_listing(plain: &mut Ending<CompileOutputs>, candidate: &CompileOutputs) {
    if let Ending::Succeeded(plain) = plain {
        plain.stdout.clone_from(&candidate.stdout);
        plain.others.clone_from(&candidate.others);
    }
}

fn object_difference(plain: &CompileOutputs, cached: &CompileOutputs) -> Option<String> {
    let is_stamped = || differ_only_in_nondeterminism(&plain.object, &cached.object);
    match recut_object::compare_split(plain.split_object(), cached.split_object()) {
        Verdict::Different(how) if plain.dwo() != cached.dwo() || !is_stamped() => {
            Some(format!("the object is different: {how}"))
        }
        _ => None,
    }
}

fn side_difference(plain: &[SideOutput], cached: &[SideOutput]) -> Option<String> {
    let agree = |one: &SideOutput, other: &SideOutput| match (&one.contents, &other.contents) {
        _ if one.path != other.path => false,
        // The first is compared with its object. GCC writes the time into the second.
        (Some(_), Some(_)) if one.is_dwo() || one.path.ends_with(b".gcm") => true,
        (Some(one), Some(other)) => one == other || differ_only_in_nondeterminism(one, other),
        (one, other) => one == other,
    };
    let only_in = |these: &[SideOutput], those: &[SideOutput]| {
        let is_alone = |this: &&SideOutput| !those.iter().any(|that| agree(this, that));
        Some(format!(
            "{} is different",
            these.iter().find(is_alone)?.path
        ))
    };
    only_in(plain, cached).or_else(|| only_in(cached, plain))
}

/// A spliced object's code is laid out differently, but it must offer the same definitions.
pub fn export_difference(plain: &[u8], spliced: &[u8]) -> Option<String> {
    let (Ok(plain), Ok(spliced)) = (recut_object::exports(plain), recut_object::exports(spliced))
    else {
        return Some("an object cannot be read".to_owned());
    };
    let only_in = |one: &[String], other: &[String]| {
        let extra = one
            .iter()
            .find(|export| other.binary_search(export).is_err())?;
        Some(extra.split(' ').next()?.to_owned())
    };
    let name = only_in(&plain, &spliced).or_else(|| only_in(&spliced, &plain))?;
    Some(format!("the exported symbols differ in {name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_output_is_compared() {
        let cached = CompileOutputs {
            object: "object".into(),
            ..CompileOutputs::default()
        };
        let mode = Some(Mode::Code);
        let against = |plain: CompileOutputs| difference(&Ending::Succeeded(plain), &cached, mode);
        assert_eq!(against(cached.clone()), None);
        assert!(
            against(CompileOutputs {
                object: "other".into(),
                ..cached.clone()
            })
            .is_some()
        );
        assert!(
            against(CompileOutputs {
                depfile: Some("a: b".into()),
                ..cached.clone()
            })
            .is_some()
        );
        assert!(
            against(CompileOutputs {
                stderr: "warning".into(),
                ..cached.clone()
            })
            .is_some()
        );
        let others = vec![SideOutput {
            path: "a.su".into(),
            contents: Some("main".into()),
        }];
        let with_others = CompileOutputs {
            others,
            ..cached.clone()
        };
        assert_eq!(against(with_others).unwrap(), "a.su is different");
        assert!(difference(&Ending::Failed, &cached, mode).is_some());
    }
}
