//! Checking what the cache would have delivered against a fresh compile.

use recut_object::Verdict;
use recut_protocol::{Ending, Outputs};
use recut_settings::Mode;

/// How `candidate` differs from what the plain compiler did, if it does.
pub fn difference(plain: &Ending, candidate: &Outputs, mode: Mode) -> Option<String> {
    let plain = match plain {
        Ending::Succeeded(outputs) => outputs,
        Ending::Failed => return Some("the compiler fails".to_owned()),
        Ending::OutputUnreadable | Ending::Disturbed => return None,
    };
    if mode == Mode::Splice {
        if let Some(how) = export_difference(&plain.object, &candidate.object) {
            return Some(how);
        }
    } else if let Verdict::Different(how) = recut_object::compare(&plain.object, &candidate.object)
    {
        return Some(format!("the object is different: {how}"));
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
        let cached = Outputs {
            object: "object".into(),
            ..Outputs::default()
        };
        let against = |plain: Outputs| difference(&Ending::Succeeded(plain), &cached, Mode::Code);
        assert_eq!(against(cached.clone()), None);
        assert!(
            against(Outputs {
                object: "other".into(),
                ..cached.clone()
            })
            .is_some()
        );
        assert!(
            against(Outputs {
                depfile: Some("a: b".into()),
                ..cached.clone()
            })
            .is_some()
        );
        assert!(
            against(Outputs {
                stderr: "warning".into(),
                ..cached.clone()
            })
            .is_some()
        );
        assert!(difference(&Ending::Failed, &cached, Mode::Code).is_some());
    }
}
